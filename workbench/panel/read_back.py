"""Whether a file that was just written holds the tokenizer that it was written from."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from workbench.analysis.inputs import is_shared, is_universal
from workbench.core.tokenizer import Tokenizer
from workbench.loading import OURS, load_tokenizer, recognise
from workbench.support.messages import collecting_warnings
from workbench.text.bpe.tokenizer import BPETokenizer

if TYPE_CHECKING:
    from workbench.actions.cells.serializer import Serializer
    from workbench.actions.tokenizer import ActionTokenizer
    from workbench.text.tokenizer import TextTokenizer

_WITH_TEMPLATE = (OURS, "huggingface")
_WITH_STAGES = (*_WITH_TEMPLATE, "sentencepiece")
_AWKWARD = " The  CAFE\u0301\u2019s \ufb01rst 12345\t\u4f60\u597d\r\n\n"  # Normalizers and splits differ on this.


def check_reads_back(tokenizer: Tokenizer, path: Path, text: str) -> None:
    """Raise unless the file has the same tokens and, for a text tokenizer, treats `text` alike.

    What a format has no place for is not checked: the export warns of that.
    """
    with collecting_warnings():
        if tokenizer.domain == "text":
            is_same = _text_reads_back(cast("TextTokenizer", tokenizer), path, text + _AWKWARD)
        else:
            is_same = _action_tables(load_tokenizer(path)) == _action_tables(tokenizer)
    if not is_same:
        raise ValueError(f"{path} was written, but does not read back as the same tokenizer. Do not use it.")


def _text_reads_back(tokenizer: "TextTokenizer", path: Path, text: str) -> bool:
    format, _ = recognise(path)
    vocabulary = tokenizer.vocabulary
    if format in _WITH_STAGES or not isinstance(tokenizer, BPETokenizer):
        opened = load_tokenizer(path)
    else:
        opened = load_tokenizer(path, split=tokenizer.split, special_tokens=vocabulary.added)
    again = cast("TextTokenizer", opened)
    if again.domain != "text" or again.vocabulary.bytes_by_id != vocabulary.bytes_by_id:
        return False
    if format not in _WITH_STAGES and isinstance(again, BPETokenizer):
        again = BPETokenizer(replace(again.encoder.definition, pipeline=tokenizer.encoder.pipeline))

    added = [token for token in tokenizer.encoder.pipeline.added if token.matched]
    if format == "sentencepiece":
        added = [token for token in added if token.verbatim]
    sample = (text + "".join(token.text for token in added)).encode().translate(None, vocabulary.missing_bytes)
    ids = tokenizer.encode(sample)
    if again.encode(sample) != ids or again.decode(ids) != tokenizer.decode(ids):
        return False
    return format not in _WITH_TEMPLATE or _model_settings(again) == _model_settings(tokenizer)


def _model_settings(tokenizer: "TextTokenizer") -> tuple[object, ...]:
    """Return the ids around a text, and the roles, the chat template and the length."""
    return tokenizer.encode("", add_special_tokens=True), dict(getattr(tokenizer, "config", {}))


def _action_tables(tokenizer: Tokenizer) -> tuple[object, object] | None:
    """Return the merges, and the levels of any quantizer, or all its settings where it has no levels."""
    if tokenizer.domain == "text":
        return None
    if is_shared(tokenizer):
        return tokenizer.robots, [_action_tables(tokenizer.for_robot(robot)) for robot in tokenizer.robots]
    if is_universal(tokenizer):
        return _action_tables(tokenizer.stand_in)
    if tokenizer.domain == "cells":
        return cast("Serializer", tokenizer).to_dict(), None
    whole = cast("ActionTokenizer", tokenizer)
    arguments = whole.quantizer.arguments()
    return whole.serializer.to_dict(), arguments.get("levels", arguments)
