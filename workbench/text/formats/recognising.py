"""The table of formats for text, and telling which of them a file or a folder is in."""

import codecs
from itertools import takewhile
from pathlib import Path
from typing import NoReturn

from workbench.files.opening import refuse_lfs_pointer
from workbench.files.saving import file_names, settled
from workbench.support.messages import ConfigError, parts_of
from workbench.text.formats import bpe_json, gpt2, huggingface, sentencepiece, tekken, tiktoken, tsv, uni, vocab_json
from workbench.text.formats.folders import are_copies, head_of, heads_in
from workbench.text.formats.format import Format
from workbench.text.formats.huggingface.config import CONFIG_FILE, MODEL_CONFIG_FILE

_TOLD_BY_CONTENT = (
    huggingface.FORMAT,
    tekken.FORMAT,
    sentencepiece.FORMAT,
    gpt2.FORMAT,
    tiktoken.FORMAT,
    uni.FORMAT,
    uni.GPT2_FORMAT,
    tsv.FORMAT,
    bpe_json.FORMAT,
)
_COUNTS = vocab_json.FORMAT  # any table of numbers passes for it, so it is the last resort

FORMATS = {format.name: format for format in (*_TOLD_BY_CONTENT, _COUNTS)}
"""The formats by name. Those that say most come first, and win in a folder that holds several."""

_WRAPPINGS = {
    (b"\x1f\x8b", b"PK\x03\x04"): "is compressed or an archive; unpack it",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is UTF-16 text; save it as UTF-8",
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): "is a web page; download the raw file",
}


def recognise_text(path: Path) -> tuple[Format, Path]:
    """Return the format of a file or a folder, and the file to give its reader."""
    if path.is_dir():
        path = _main_file(path)
    elif path.name.lower() == CONFIG_FILE:
        path = _main_file(path.parent)
    return _format_of(path) or _refuse(path, [path]), path


def formats_fitting(head: bytes) -> list[Format]:
    """List the formats whose main file may start so. A table of tokens fits none, whatever keys its tokens spell."""
    return [] if _COUNTS.looks_like(head) else [format for format in _TOLD_BY_CONTENT if format.looks_like(head)]


def saying_more(format: Format) -> list[Format]:
    """List the formats that win over this one in a folder. One that has the same reader does not."""
    return list(takewhile(lambda each: each.read is not format.read, FORMATS.values()))


def _format_of(path: Path) -> Format | None:
    """Tell a file's format by its content. Its name settles a tie, and picks the reader that says how it is broken."""
    head = head_of(path)
    fitting = formats_fitting(head) + [format for format in _TOLD_BY_CONTENT if format.is_companion(path)]
    named = [format for format in _TOLD_BY_CONTENT if format.is_usual_name(path.name)]
    if formats := [format for format in fitting if format in named] or fitting or named:
        return formats[0]
    return _COUNTS if _COUNTS.looks_like(head) or _COUNTS.is_usual_name(path.name) else None


def _main_file(folder: Path) -> Path:
    """Choose a file under its format's usual name, or else the one whose format says most."""
    names = file_names(folder)
    named = {format: [folder / name for name in names if format.is_main_name(name)] for format in FORMATS.values()}
    models = named.pop(sentencepiece.FORMAT)  # rank files have these names too, so they tell no format
    json_files = named.pop(_COUNTS)
    only_json = json_files[0] if len(json_files) == 1 else None
    if usual := next(filter(None, named.values()), None):
        sound = [path for path in usual if formats_fitting(head_of(path))]
        return _unless_beside_better(_only_one(sound or usual))
    if only_json and _holds_counts(only_json):  # to be the only JSON file is the usual name of a table of counts
        return _unless_beside_better(only_json)
    if found := _files_by_format(folder):
        format, paths = next(iter(found.items()))
        if format is _COUNTS and (CONFIG_FILE in names or MODEL_CONFIG_FILE in names):
            raise ConfigError(f"{folder} has a model's vocabulary, {paths[0].name}, but no merges, so it is not BPE")
        return _only_one([path for path in paths if path in models and format is sentencepiece.FORMAT] or paths)
    if models:  # no content fits, but a name may pick a reader that can say what is wrong
        return models[0]
    if only_json and only_json.name != CONFIG_FILE:
        return only_json
    _refuse(folder, [path for path, _ in heads_in(folder)])


def _holds_counts(path: Path) -> bool:
    return path.name != "added_tokens.json" and _COUNTS.looks_like(head_of(path)) and _format_of(path) is _COUNTS


def _files_by_format(folder: Path) -> dict[Format, list[Path]]:
    """Sort a folder's main files into formats by their content alone, in the order of the table."""
    files: dict[Format, list[Path]] = {format: [] for format in FORMATS.values()}
    for path, head in heads_in(folder):
        if formats := [_COUNTS] if _COUNTS.looks_like(head) else formats_fitting(head):
            files[formats[0]].append(path)
    return {format: paths for format, paths in files.items() if paths}


def _unless_beside_better(path: Path) -> Path:
    """Return the path, unless a file that says more lies beside it under an unusual name, since either may be meant."""
    better_formats = saying_more(_format_of(path) or huggingface.FORMAT)
    files = _files_by_format(path.parent) if better_formats else {}
    if better := [other.name for format in better_formats for other in files.get(format, ()) if other != path]:
        raise ConfigError(f"{path.parent} holds several tokenizers; name {better[0]}, which says more, or {path.name}")
    return path


def _only_one(paths: list[Path]) -> Path:
    if not are_copies(paths):
        names = ", ".join(path.name for path in paths[:20])
        raise ConfigError(f"{paths[0].parent} holds several tokenizers; name one of {names}")
    return paths[0]


def _refuse(place: Path, files: list[Path]) -> NoReturn:
    """Raise that no format fits, with the likely reason if one of the files shows it."""
    known = ", ".join(["ours", *(name for name in FORMATS if name != bpe_json.FORMAT.name), "actioncodec2"])
    message = f"{place} is not a tokenizer in any format that we read: {known}"
    for path in files:
        try:
            refuse_lfs_pointer(settled(path))
        except ValueError as error:
            raise ConfigError(f"{message}. ", *parts_of(error)) from None
        for starts, problem in _WRAPPINGS.items():
            if head_of(path).lstrip().startswith(starts):
                raise ConfigError(f"{message}. {path.name} {problem}")
    raise ConfigError(message)
