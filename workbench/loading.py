"""Recognising a saved tokenizer, and handing it to text or actions."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workbench.actions.formats import actioncodec2
from workbench.actions.tokenizer import ActionTokenizer, restore_actions
from workbench.core.artifact import DETAILS_FILE, MERGES_FILE, check_pairing, parsing, read_details, read_json
from workbench.files.opening import Location
from workbench.files.saving import file_names, settled
from workbench.support.checks import ConfigError, one_of
from workbench.support.extras import download, is_hub_name
from workbench.support.warnings import warn
from workbench.text import formats
from workbench.text.bpe.tokenizer import BPETokenizer, bytes_only, restore_bpe
from workbench.text.formats.reading import Given, assemble
from workbench.text.longest_match.tokenizer import restore_longest_match
from workbench.text.pipeline.splitting import INHERITED, Split, Splitter
from workbench.text.vocabulary.table import BYTES, describe, read_merges, restore

_RESTORERS: dict[str, Any] = {
    **dict.fromkeys(["byte", "char"], restore_bpe),
    "longest_match": restore_longest_match,
    **dict.fromkeys(["set_bpe", "bpe", "fast"], restore_actions),
}
_OWN_FILES = {DETAILS_FILE: "workbench", actioncodec2.CONFIG_FILE: "actioncodec2"}
_HUB_FILES = [
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
    "merges.txt",
    "*.tiktoken",
    MERGES_FILE,
    DETAILS_FILE,
]


def load_tokenizer(
    source: Location, *, split: Split = INHERITED, special_tokens: Sequence[str] | Mapping[str, int] = ()
) -> Any:
    """Open a folder or file in our format or another library's, or a model by its name on the hub.

    `split` ("gpt2") and `special_tokens` (a list, or a map to ids) supply what a format lacks.
    """
    path = download(str(source), "model", _HUB_FILES) if is_hub_name(source) else Path(os.path.expanduser(source))
    format, path = _recognise(path)
    given = Given("gpt2" if split is INHERITED else Splitter(split).split, special_tokens or ())
    if format == "bare" and split is not INHERITED:
        return _bare_text_merges(path, given)
    if format == "bare":
        read_json(path)
        raise ConfigError(
            f"{path} holds merges only, and {DETAILS_FILE} is missing. For actions, use SetBPESerializer or "
            "BPESerializer.from_pretrained(folder, bins=, lookahead=); for text, pass split="
        )
    tokenizer: Any
    if format == "actioncodec2":
        quantizer, serializer = actioncodec2.read(path.parent)
        tokenizer = ActionTokenizer(quantizer, serializer) if quantizer else serializer
    else:
        tokenizer = _own(path.parent) if format == "workbench" else formats.read(path, format, given)
    lacking = {*given.special_tokens} - {*getattr(tokenizer, "special_tokens", ())}
    if lacking or (split is not INHERITED and getattr(tokenizer, "split", INHERITED) != given.split):
        warn(f"{path} states its own split and special tokens; those that you passed are not used")
    return tokenizer


def _recognise(path: Path) -> tuple[str, Path]:
    if not path.is_dir() and not settled(path).is_file():
        raise FileNotFoundError(f"no tokenizer at {path}: there is no such file or folder")
    folder = path if path.is_dir() else path.parent
    beside = file_names(folder)
    names = beside if path.is_dir() else [path.name]
    if {MERGES_FILE, DETAILS_FILE, actioncodec2.CONFIG_FILE, "primitives.npz"} & {*names}:
        stated = [name for name in _OWN_FILES if name in names] or [name for name in _OWN_FILES if name in beside]
        if stated and (stated[0] == DETAILS_FILE or MERGES_FILE in beside):
            return _OWN_FILES[stated[0]], folder / stated[0]
        if MERGES_FILE in names:
            return "bare", folder / MERGES_FILE
    for format, module in formats.FORMATS.items():
        main, *others = ([name for name in names if re.fullmatch(each, name, re.IGNORECASE)] for each in module.FILES)
        if format == "gpt2" and not any(name.lower() == "merges.txt" for name in beside):
            continue  # a vocab.json on its own is for longest match
        if len(main) > 1:
            raise ValueError(f"{folder} holds several tokenizers, or none; name one of {', '.join(main[:20])}")
        for name in main or [name for found in others for name in found if not path.is_dir()]:
            return format, folder / name
    raise ConfigError(
        f"{path} is not a tokenizer in any format that we read: {', '.join(['ours', *formats.FORMATS])}, actioncodec2"
    )


def _own(folder: Path) -> Any:
    details, merges = read_details(folder), read_json(folder / MERGES_FILE)
    with parsing(folder / DETAILS_FILE):
        restorer = _RESTORERS[one_of("scheme", details["scheme"], _RESTORERS)]
    try:
        check_pairing(folder, merges, details)
    except ConfigError:  # say what is wrong with the merges themselves, if anything is
        try:
            with parsing(folder / MERGES_FILE):
                restorer(merges, details)
        except ConfigError as error:
            raise ConfigError(f"{error}; the file does not match the checksum in {DETAILS_FILE}") from None
        raise
    with parsing(folder / DETAILS_FILE):
        return restorer(merges, details)


def _bare_text_merges(path: Path, given: Given) -> BPETokenizer:
    with parsing(path):
        merges = read_json(path)
        details = describe(bytes_only(), BYTES)[1] | {"counts": [0] * len(read_merges(merges, len(BYTES)))}
        vocabulary = restore(merges, details, BYTES)
        return assemble(vocabulary.tokens, vocabulary.rules.tolist(), given)
