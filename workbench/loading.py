"""Opening a saved tokenizer, ours or another library's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from workbench.actions.formats import ACTIONCODEC2
from workbench.core.saved_form import DETAILS_FILE, FORMAT_VERSION, MERGES_FILE, SavedForm, check_pairing, read_details
from workbench.core.tokenizer import Tokenizer
from workbench.files.definitions import parsing, read_json
from workbench.files.finding import Location, expanded
from workbench.files.hub import download, inner_path, is_hub_name, refuse_revision
from workbench.recognising import OURS, recognise
from workbench.schemes import scheme_named
from workbench.support.checks import INHERITED
from workbench.support.memory import collector_paused
from workbench.support.messages import ConfigError
from workbench.text.formats import BARE_MERGES, FORMATS

if TYPE_CHECKING:
    from workbench import (
        ActionTokenizer,
        BPESerializer,
        BPETokenizer,
        LongestMatchTokenizer,
        SetBPESerializer,
        SharedTokenizer,
    )
    from workbench.text.formats.reading import Given
    from workbench.text.pipeline.splitting import Split

    Opened = BPETokenizer | LongestMatchTokenizer | ActionTokenizer | SharedTokenizer | SetBPESerializer | BPESerializer

_TOKENIZER_SUFFIXES = (".json", ".txt", ".tsv", ".bpe", ".model", ".tiktoken")
_HUB_FILES = "|".join(
    [
        r"[^/]*(tokenizer|vocab|merges|bpe|tekken)[^/]*\.(json|txt|tsv|bpe)",
        r"[^/]*(tokenizer|piece|spm|bpe|tiktoken)[^/]*\.model(\.v\w+)?",  # weights may end in .model too
        r"[^/]*\.tiktoken",
        r"(workbench|encoder|config|special_tokens_map|added_tokens|chat_template)\.json",
        r"(chat_template|additional_chat_templates/[^/]*)\.jinja",
        r"(router_)?config\.yaml|primitives\.npz",  # ActionCodec2's
    ]
)
_USUAL = ("tokenizer_config.json", "config.json")  # which state a model's roles and its template
_STAND_INS = {
    "tokenizer.json": r".*\.(txt|tsv|bpe|tiktoken|model(\.v\w+)?)|.*(vocab|tekken|encoder).*",  # its other forms
    DETAILS_FILE: f"(?!{MERGES_FILE}).*",
}


class OverruledError(ValueError):
    """The caller gave a split or special tokens for a file that states others."""


def load_tokenizer(
    source: Location,
    *,
    split: "Split" = INHERITED,
    special_tokens: Sequence[str] | Mapping[str, int] = (),
    revision: str | None = None,
    subfolder: Location | None = None,
) -> "Opened":
    """Open a folder or file in our format or another library's, or a model by its name on the hub.

    Args:
        source: A folder, a file under any name, or `owner/name` on the hub if no such path exists.
        split: For a format that holds none. By default it is the model's, if the files beside it or a well-known rank
            file tell which, and otherwise "gpt2", if the tokens fit that.
        special_tokens: For a format that marks none: a list, or a map to ids. They replace a well-known rank file's.
        revision: A branch, tag or commit on the hub.
        subfolder: Where the tokenizer lies within the folder or the hub's repository.

    >>> _ = wb.ByteTokenizer().export("exported", format="huggingface")
    >>> wb.load_tokenizer("exported").encode("hi")
    [104, 105]
    """
    place = _locate(source, revision, inner_path(subfolder, example="tokenizer"))
    format, path = recognise(place)
    if format == BARE_MERGES.name and split is INHERITED:
        read_json(path)  # a broken file is the first thing to mend
        raise ConfigError(
            f"{path} holds merges only, and {DETAILS_FILE} is missing. For actions, use SetBPESerializer or "
            "BPESerializer.from_pretrained(folder, bins=, lookahead=); for text, pass split="
        )
    states_tokens = not (special_tokens is None or (isinstance(special_tokens, tuple) and not special_tokens))
    with collector_paused():
        if format == OURS and split is INHERITED and not states_tokens:
            return cast("Opened", _open_ours(path.parent))
        given = _given(split, special_tokens if states_tokens else None)
        tokenizer = _open(format, path, given)
    _refuse_overruled(tokenizer, format, path, given)
    return tokenizer


def _given(split: "Split", special_tokens: Sequence[str] | Mapping[str, int] | None) -> "Given":
    """The text pipeline is imported only here, so that an action tokenizer opens with NumPy and Numba alone."""
    from workbench.text.formats.reading import Given
    from workbench.text.pipeline.added_tokens import asked_for
    from workbench.text.pipeline.splitting import Splitter
    from workbench.text.vocabulary import SPECIAL_IDS, UNK

    return Given(
        split="gpt2" if split is INHERITED else Splitter.of(split).split,
        special_tokens=asked_for(special_tokens, lowest_id=SPECIAL_IDS[UNK]),
        states_split=split is not INHERITED,
        states_tokens=special_tokens is not None,
    )


def _refuse_overruled(tokenizer: Any, format: str, path: Path, given: "Given") -> None:
    """Raise if it has another split than the caller gave, or other special tokens, ids or roles."""
    if given.states_split and not _is_split_so(tokenizer, format, given.split):
        raise OverruledError(f"{path} states its own split, which differs; leave split= out")
    if tokenizer.domain == "text":
        has_them = tokenizer.encoder.definition.has_special_tokens(given.special_tokens)
    else:
        has_them = not given.special_tokens.texts
    if not has_them:
        raise OverruledError(
            f"{path} states its own special tokens, which differ; leave special_tokens= out, "
            "and add any others with with_special_tokens, or with edit's --add-special-token"
        )


def _is_split_so(tokenizer: Any, format: str, split: "Split") -> bool:
    """A pattern that was exported comes back in another dialect, so the two are compared in that one."""
    from workbench.text.pipeline.splitting import Splitter

    own = getattr(tokenizer, "split", None)
    if own == split or (format == "sentencepiece" and split is None):  # whose word edges change no id
        return True
    own_pattern = tokenizer.encoder.pipeline.splitter.pattern if tokenizer.domain == "text" else None
    pattern = Splitter.of(split).pattern
    try:
        return bool(own_pattern and pattern and own_pattern.for_tokenizers() == pattern.for_tokenizers())
    except ValueError:
        return False


def restore_tokenizer(merges: dict[str, Any], details: dict[str, Any]) -> Tokenizer:
    """From the contents of our two files."""
    scheme = scheme_named(details["scheme"])
    saved = SavedForm(merges, details)
    if details.get("format_version", 1) < FORMAT_VERSION:  # the earliest pickles state none
        saved = _upgraded(saved, scheme.domain)
    return scheme.task.restore(saved)


def _upgraded(saved: SavedForm, domain: str) -> SavedForm:
    """Fill in what an older format left out, so that no other code need know that there was one."""
    if domain == "text":
        from workbench.text.upgrade import upgrade
    else:
        from workbench.actions.upgrade import upgrade
    return upgrade(saved)


def _locate(source: Location, revision: str | None, subfolder: str) -> Path:
    path = expanded(source)
    is_mistyped_file = path.suffix.lower() in _TOKENIZER_SUFFIXES and path.parent.is_dir()
    if is_hub_name(source) and not is_mistyped_file:
        return download(
            source, "model", _HUB_FILES, revision=revision, subfolder=subfolder, usual=_USUAL, stand_ins=_STAND_INS
        )
    refuse_revision(revision, str(path))
    return path / subfolder


def _open(format: str, path: Path, given: "Given") -> Any:
    if format == OURS:
        return _open_ours(path.parent)
    if format == ACTIONCODEC2.name:
        from workbench.actions.tokenizer import ActionTokenizer

        quantizer, serializer = ACTIONCODEC2.code.read(path.parent)
        return ActionTokenizer(quantizer, serializer) if quantizer else serializer
    code = next(each.code for each in FORMATS if each.name == format)
    with parsing(path):
        definition = code.read(path, given)
    scheme_code: Any = scheme_named(definition.scheme).task
    return scheme_code.from_definition(definition)


def _open_ours(folder: Path) -> Tokenizer:
    details = read_details(folder)
    saved = SavedForm(read_json(folder / MERGES_FILE), details)
    with parsing(folder / DETAILS_FILE):
        scheme_named(details["scheme"])
    try:
        check_pairing(folder, saved)
    except ConfigError:
        _explain_merges(folder, saved)
        raise
    with parsing(folder / DETAILS_FILE):
        return restore_tokenizer(*saved)


def _explain_merges(folder: Path, saved: SavedForm) -> None:
    """Where the checksum fails, say what is wrong with the merges themselves, if anything is."""
    try:
        with parsing(folder / MERGES_FILE):
            restore_tokenizer(*saved)
    except ConfigError as error:
        raise ConfigError(f"{error}; the file does not match the checksum in {DETAILS_FILE}") from None
