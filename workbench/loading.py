"""Opening a saved tokenizer, ours or another library's, from a path or from the hub.

The code for text and for actions is imported only once the files have shown which of the two they need.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from workbench.core.saved_form import DETAILS_FILE, FORMAT_VERSION, MERGES_FILE, SavedForm, check_pairing, read_details
from workbench.core.tokenizer import Tokenizer
from workbench.files.definitions import parsing, read_json
from workbench.files.finding import Location, expanded
from workbench.files.hub import download, inner_path, is_hub_name, refuse_revision
from workbench.files.manifest import MANIFEST
from workbench.files.saving import file_names, settled
from workbench.schemes import scheme_named
from workbench.support.checks import INHERITED
from workbench.support.memory import collector_paused
from workbench.support.messages import ConfigError, InputError, Part, Setting, parts_of

if TYPE_CHECKING:
    from workbench import (
        ActionTokenizer,
        BPESerializer,
        BPETokenizer,
        FastPlusTokenizer,
        LongestMatchTokenizer,
        SetBPESerializer,
        SharedTokenizer,
    )
    from workbench.text.formats.format import Supplied
    from workbench.text.pipeline.added_tokens import SpecialTokenSpec
    from workbench.text.pipeline.pre_tokenizers import PreTokenizer, SplitLike

    _OfActions = ActionTokenizer | SharedTokenizer | FastPlusTokenizer
    Opened = BPETokenizer | LongestMatchTokenizer | _OfActions | SetBPESerializer | BPESerializer

OURS = "ours"
_ACTIONCODEC2 = "actioncodec2"
_FAST_PLUS = "fast_plus"
_BARE_MERGES = "bare"

_CODEC_CONFIG = "config.yaml"
_CODEC_LEVELS = "primitives.npz"
_ROUTER_CONFIG = "router_config.yaml"
_PROCESSOR_CONFIG = "processor_config.json"
_AROUND_MERGES = {MERGES_FILE, DETAILS_FILE, _CODEC_CONFIG, _CODEC_LEVELS, _PROCESSOR_CONFIG}
_FAST_FILES = {_PROCESSOR_CONFIG, "tokenizer.json", "tokenizer_config.json"}
_FAST_SUBFOLDER = "bpe_tokenizer"

_TOKENIZER_SUFFIXES = (".json", ".txt", ".tsv", ".bpe", ".model", ".tiktoken")
_HUB_FILES = "|".join(
    [
        r"[^/]*(tokenizer|vocab|merges|bpe|tekken)[^/]*\.(json|txt|tsv|bpe)",
        r"[^/]*(tokenizer|piece|spm|bpe|tiktoken)[^/]*\.model(\.v\w+)?",  # weights may end in .model too
        r"[^/]*\.tiktoken",
        r"(workbench|encoder|config|special_tokens_map|added_tokens|chat_template)\.json",
        r"(chat_template|additional_chat_templates/[^/]*)\.jinja",
        r"(router_)?config\.yaml|primitives\.npz",  # these are ActionCodec2's
        r"processor_config\.json|bpe_tokenizer/tokenizer\.json",  # and these FAST's
    ]
)
_USUAL_HUB_FILES = ("tokenizer_config.json", "config.json")  # these state a model's roles and its template
_STAND_INS = {  # with the first file in the cache, those that match the pattern are not needed
    "tokenizer.json": r".*\.(txt|tsv|bpe|tiktoken|model(\.v\w+)?)|.*(vocab|tekken|encoder).*",
    DETAILS_FILE: f"(?!{MERGES_FILE}).*",
}


class OverruledError(InputError):
    """The caller gave a split or special tokens for a file that states others."""


def load_tokenizer(
    source: Location,
    *,
    split: "SplitLike" = INHERITED,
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
    format, path = recognise(_locate(source, revision, subfolder))
    if format == _BARE_MERGES and split is INHERITED:
        read_json(path)  # a broken file is the first thing to mend
        raise ConfigError(
            f"{path} holds merges only, and {DETAILS_FILE} is missing. For actions, use SetBPESerializer or "
            "BPESerializer.from_pretrained(folder, bins=, lookahead=); for text, pass ",
            Setting("split", ...),
        )
    supplied = _supplied(split, special_tokens)
    with collector_paused():
        if format == OURS:
            tokenizer = _open_ours(path.parent)
        elif format == _ACTIONCODEC2:
            tokenizer = _open_actioncodec2(path.parent)
        elif format == _FAST_PLUS:
            tokenizer = _open_fast_plus(path.parent)
        else:
            tokenizer = _open_text(format, path, supplied)
    if supplied:
        _refuse_overruled(tokenizer, format, path, supplied)
    return cast("Opened", tokenizer)


def restore_tokenizer(merges: dict[str, Any], details: dict[str, Any]) -> Tokenizer:
    """Make a tokenizer from the contents of our two files, which may be in any of our formats."""
    scheme = scheme_named(details["scheme"])
    saved = SavedForm(merges, details)
    if details.get("format_version", 1) < FORMAT_VERSION:  # the earliest pickles state none
        if scheme.domain == "text":
            from workbench.text.upgrade import upgrade
        else:
            from workbench.actions.upgrade import upgrade
        saved = upgrade(saved)
    return scheme.task.restore(saved)


def _locate(source: Location, revision: str | None, subfolder: Location | None) -> Path:
    """Return where the source lies on this machine. A model on the hub is fetched first."""
    inner = inner_path(subfolder, example="tokenizer")
    path = expanded(source)
    is_mistyped_file = path.suffix.lower() in _TOKENIZER_SUFFIXES and path.parent.is_dir()
    if is_hub_name(source) and not is_mistyped_file:
        return download(
            source,
            "model",
            _HUB_FILES,
            revision=revision,
            subfolder=inner,
            usual=_USUAL_HUB_FILES,
            stand_ins=_STAND_INS,
        )
    refuse_revision(revision, str(path))
    return path / inner


def recognise(path: Path) -> tuple[str, Path]:
    """Return the name of the format that a file or a folder is in, and the file to give its reader.

    Our own format and those for actions are told first, by their files' names. Anything else is for text.
    """
    if not path.is_dir() and not settled(path).is_file():
        raise FileNotFoundError(f"no tokenizer at {path}: there is no such file or folder")
    if path.name == MANIFEST:
        path = path.parent
    folder = path if path.is_dir() else path.parent
    present = set(file_names(folder))
    meant = present if path.is_dir() else {path.name}
    if meant & _AROUND_MERGES and not _has_foreign_merges(folder, present):
        descriptions = meant & {DETAILS_FILE, _CODEC_CONFIG} or present  # the one that is named wins
        if DETAILS_FILE in descriptions:
            return OURS, folder / DETAILS_FILE
        if _CODEC_CONFIG in descriptions and MERGES_FILE in present:
            return _ACTIONCODEC2, folder / _CODEC_CONFIG
        if MERGES_FILE in meant:
            return _BARE_MERGES, folder / MERGES_FILE
    config = (folder.parent if folder.name == _FAST_SUBFOLDER else folder) / _PROCESSOR_CONFIG
    if meant & _FAST_FILES and config.is_file() and "min_token" in read_json(config):
        return _FAST_PLUS, config
    if _ROUTER_CONFIG in meant:
        _refuse_router(folder)

    from workbench.text.formats.recognising import recognise_text

    format, path = recognise_text(path)
    return format.name, path


def _has_foreign_merges(folder: Path, present: set[str]) -> bool:
    """Tell whether the folder's `bpe.json` is another library's file that only has our name."""
    if MERGES_FILE not in present or present & {DETAILS_FILE, _CODEC_LEVELS}:
        return False

    from workbench.text.formats.folders import head_of
    from workbench.text.formats.recognising import formats_fitting

    return any(format.name != _BARE_MERGES for format in formats_fitting(head_of(folder / MERGES_FILE)))


def _refuse_router(folder: Path) -> None:
    profiles = sorted(path.parent.relative_to(folder).as_posix() for path in folder.glob(f"*/**/{_CODEC_CONFIG}"))
    if profiles:
        choices: list[Part] = [part for profile in profiles for part in (", ", Setting("subfolder", profile))]
        raise ConfigError(
            f"{folder} is an ActionCodec2 router, whose presets, resampling and interleaved ids we do not apply. "
            "Open one of its profiles: ",
            *choices[1:],
        )


def _open_ours(folder: Path) -> Tokenizer:
    details = read_details(folder)
    saved = SavedForm(read_json(folder / MERGES_FILE), details)
    with parsing(folder / DETAILS_FILE):
        scheme_named(details["scheme"])
    try:
        check_pairing(folder, saved)
    except ConfigError:
        _refuse_broken_merges(folder, saved)
        raise
    with parsing(folder / DETAILS_FILE):
        return restore_tokenizer(*saved)


def _refuse_broken_merges(folder: Path, saved: SavedForm) -> None:
    """Raise if merges that fail their checksum are broken in themselves, since that error gives the place."""
    try:
        with parsing(folder / MERGES_FILE):
            restore_tokenizer(*saved)
    except ConfigError as error:
        raise ConfigError(*parts_of(error), f"; the file does not match the checksum in {DETAILS_FILE}") from None


def _open_actioncodec2(folder: Path) -> Tokenizer:
    from workbench.actions.actioncodec2.folder import read

    saved = read(folder)
    with parsing(folder / MERGES_FILE):
        return restore_tokenizer(*saved)


def _open_fast_plus(folder: Path) -> Tokenizer:
    from workbench.actions.fast_plus.folder import read

    return read(folder)


def _open_text(format: str, path: Path, supplied: "Supplied | None") -> Tokenizer:
    from workbench.text.formats.format import Supplied
    from workbench.text.formats.recognising import FORMATS

    with parsing(path):
        definition = FORMATS[format].read(path, supplied or Supplied())
    if definition.scheme == "longest_match":
        from workbench.text.longest_match.tokenizer import LongestMatchTokenizer

        return LongestMatchTokenizer(definition)
    from workbench.text.bpe.tokenizer import BPETokenizer

    return BPETokenizer(definition)


def _supplied(split: "SplitLike", special_tokens: Sequence[str] | Mapping[str, int]) -> "Supplied | None":
    """Check the caller's split and special tokens, or return None if both were left out."""
    has_tokens = not (special_tokens is None or (isinstance(special_tokens, tuple) and not special_tokens))
    if split is INHERITED and not has_tokens:
        return None

    from workbench.text.formats.format import Supplied
    from workbench.text.pipeline.added_tokens import parse_special_tokens
    from workbench.text.pipeline.pre_tokenizers import PreTokenizer
    from workbench.text.vocabulary import LONGEST_MATCH_IDS, UNK

    return Supplied(
        pre_tokenizer=None if split is INHERITED else PreTokenizer.of(split),
        special_tokens=parse_special_tokens(special_tokens, lowest_id=LONGEST_MATCH_IDS[UNK]) if has_tokens else None,
    )


def _refuse_overruled(tokenizer: Any, format: str, path: Path, supplied: "Supplied") -> None:
    """Raise if the tokenizer has another split than the caller gave, or other special tokens, ids or roles."""
    if supplied.pre_tokenizer and not _has_split(tokenizer, format, supplied.pre_tokenizer):
        raise OverruledError(f"{path} states its own split, which differs; leave ", Setting("split", ...), " out")
    if supplied.special_tokens and not _has_special_tokens(tokenizer, supplied.special_tokens):
        raise OverruledError(
            f"{path} states its own special tokens, which differ; leave ",
            Setting("special_tokens", ...),
            " out, and add any others with with_special_tokens, or with edit's --add-special-token",
        )


def _has_split(tokenizer: Any, format: str, asked: "PreTokenizer") -> bool:
    if tokenizer.domain != "text":
        return not asked.steps
    if format == "sentencepiece" and not asked.steps:  # its only split is at word edges, which changes no id
        return True
    own = tokenizer.encoder.pipeline.pre_tokenizer
    if own.split == asked.split:
        return True
    try:  # a pattern that was exported comes back in another dialect, so the two are compared in that one
        return bool(own.pattern and asked.pattern and own.pattern.for_tokenizers() == asked.pattern.for_tokenizers())
    except ValueError:
        return False


def _has_special_tokens(tokenizer: Any, asked: "SpecialTokenSpec") -> bool:
    if tokenizer.domain != "text":
        return not asked.texts
    return tokenizer.encoder.definition.has_special_tokens(asked)
