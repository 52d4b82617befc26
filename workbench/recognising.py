"""Telling which format a file or a folder is in. `text/formats` says what each format supplies for it."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, NoReturn

from workbench.actions.formats import ACTIONCODEC2
from workbench.core.records import Format
from workbench.core.saved_form import DETAILS_FILE, MERGES_FILE
from workbench.files.manifest import MANIFEST
from workbench.files.opening import refuse_lfs_pointer
from workbench.files.saving import file_names, settled
from workbench.support.messages import ConfigError
from workbench.text.formats import BARE_MERGES, FORMATS, TELLING_FORMATS, VOCAB_JSON
from workbench.text.formats.sniffing import head_of, heads_in, is_token_table, without_copies

OURS = "ours"

_CODEC_CONFIG = "config.yaml"
_ROUTER_CONFIG = "router_config.yaml"
_DESCRIBING_FILES = {DETAILS_FILE: OURS, _CODEC_CONFIG: ACTIONCODEC2.name}
_NEAR_MERGES = {MERGES_FILE, DETAILS_FILE, _CODEC_CONFIG, "primitives.npz", "processor_config.json"}
_SETTINGS_FILE = "tokenizer_config.json"
_SHARED_SUFFIX = ".model"  # of SentencePiece models and rank files alike, so it tells no format
_WRAPPINGS = {
    (b"\x1f\x8b", b"PK\x03\x04"): "is compressed or an archive; unpack it",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is UTF-16 text; save it as UTF-8",
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): "is a web page; download the raw file",
}


class Found(NamedTuple):
    format: str
    path: Path  # of the file to give its reader


def recognise(path: Path) -> Found:
    if not path.is_dir() and not settled(path).is_file():
        raise FileNotFoundError(f"no tokenizer at {path}: there is no such file or folder")
    if path.name == MANIFEST:
        path = path.parent
    folder = path if path.is_dir() else path.parent
    beside = file_names(folder)
    if found := _around_merges(folder, beside if path.is_dir() else [path.name], beside):
        return found
    if _ROUTER_CONFIG in (beside if path.is_dir() else [path.name]):
        _refuse_router(folder)
    if path.is_dir() or path.name.lower() == _SETTINGS_FILE:
        path = _main_file(folder, beside)
    format = _format_of(path) or _refuse(path, [path])
    return Found(format.name, path)


def _around_merges(folder: Path, names: list[str], beside: list[str]) -> Found | None:
    """The formats that have a `bpe.json`. A describing file that the user named wins over one that lies beside."""
    if _NEAR_MERGES.isdisjoint(names):
        return None
    stands_alone = MERGES_FILE in beside and DETAILS_FILE not in beside
    if stands_alone and _by_content(head_of(folder / MERGES_FILE)) not in ([], [BARE_MERGES]):
        return None  # another library's file, under our name
    describing = [name for name in _DESCRIBING_FILES if name in names]
    describing = describing or [name for name in _DESCRIBING_FILES if name in beside]
    if describing and (describing[0] == DETAILS_FILE or MERGES_FILE in beside):
        return Found(_DESCRIBING_FILES[describing[0]], folder / describing[0])
    return Found(BARE_MERGES.name, folder / MERGES_FILE) if MERGES_FILE in names else None


def _format_of(path: Path) -> Format | None:
    """The content decides. The name settles a tie, and picks the reader that will say how a file is broken."""
    head = head_of(path)
    fitting = _by_content(head)
    fitting += [format for format in TELLING_FORMATS if hasattr(format.code, "claims") and format.code.claims(path)]
    named = [format for format in TELLING_FORMATS if _matching(format.code.FILES, [path.name])]
    if formats := [format for format in fitting if format in named] or fitting or named:
        return formats[0]
    return VOCAB_JSON if VOCAB_JSON.code.looks_like(head) or _matching(VOCAB_JSON.code.FILES, [path.name]) else None


def _by_content(head: bytes) -> list[Format]:
    if is_token_table(head):  # whose tokens may spell any format's keys
        return []
    return [format for format in TELLING_FORMATS if format.code.looks_like(head)]


def _main_file(folder: Path, names: list[str]) -> Path:
    """A file under its format's usual name, or else the one whose format says most."""
    if usual := _under_usual_name(folder, names):
        _refuse_beside_better(usual)
        return usual
    files = _files_by_format(folder)
    for format in TELLING_FORMATS:
        if paths := files[format]:
            usual_names = _matching(format.code.FILES[:1], names)
            return _only_one(folder, [path for path in paths if path.name in usual_names] or paths)
    if tables := files[VOCAB_JSON]:
        if _SETTINGS_FILE in names or "config.json" in names:
            raise ConfigError(f"{folder} has a model's vocabulary, {tables[0].name}, but no merges, so it is not BPE")
        return _only_one(folder, tables)
    if broken := [name for format in TELLING_FORMATS for name in _matching(format.code.FILES[:1], names)]:
        return folder / broken[0]
    json_files = _matching(VOCAB_JSON.code.FILES, names)
    if len(json_files) == 1 and json_files != [_SETTINGS_FILE]:
        return folder / json_files[0]
    _refuse(folder, [path for path, _ in heads_in(folder)])


def _under_usual_name(folder: Path, names: list[str]) -> Path | None:
    for format in TELLING_FORMATS:
        paths = [folder / name for name in _matching(format.code.FILES[:1], names)]
        if paths and paths[0].suffix.lower() != _SHARED_SUFFIX:
            sound = [path for path in paths if _by_content(head_of(path))]
            return _only_one(folder, sound or paths)
    json_files = _matching(VOCAB_JSON.code.FILES, names)
    if len(json_files) == 1 and json_files != ["added_tokens.json"]:
        path = folder / json_files[0]
        if is_token_table(head_of(path)) and _format_of(path) is VOCAB_JSON:
            return path
    return None


def _refuse_beside_better(path: Path) -> None:
    format = _format_of(path) or FORMATS[0]
    if better_formats := FORMATS[: FORMATS.index(format)]:
        files = _files_by_format(path.parent)
        if better := [other.name for each in better_formats for other in files[each] if other != path]:
            raise ConfigError(
                f"{path.parent} holds several tokenizers; name {better[0]}, which says more, or {path.name}"
            )


def _files_by_format(folder: Path) -> dict[Format, list[Path]]:
    """The main files in a folder, by content alone."""
    files: dict[Format, list[Path]] = {format: [] for format in FORMATS}
    for path, head in heads_in(folder):
        if formats := [VOCAB_JSON] if VOCAB_JSON.code.looks_like(head) else _by_content(head):
            files[formats[0]].append(path)
    return files


def _only_one(folder: Path, paths: list[Path]) -> Path:
    if len(without_copies(paths)) > 1:
        names = ", ".join(path.name for path in paths[:20])
        raise ConfigError(f"{folder} holds several tokenizers; name one of {names}")
    return paths[0]


def _refuse_router(folder: Path) -> None:
    profiles = sorted(path.parent.relative_to(folder).as_posix() for path in folder.glob(f"*/**/{_CODEC_CONFIG}"))
    if profiles:
        raise ConfigError(
            f"{folder} is an ActionCodec2 router, whose presets, resampling and interleaved ids we do not apply. "
            f"Open one of its profiles: {', '.join(f'subfolder={profile!r}' for profile in profiles)}"
        )


def _refuse(place: Path, files: list[Path]) -> NoReturn:
    known = ", ".join([OURS, *(format.name for format in FORMATS if format is not BARE_MERGES), ACTIONCODEC2.name])
    message = f"{place} is not a tokenizer in any format that we read: {known}"
    for path in files:
        try:
            refuse_lfs_pointer(settled(path))
        except ValueError as error:
            raise ConfigError(f"{message}. {error}") from None
        for starts, problem in _WRAPPINGS.items():
            if head_of(path).lstrip().startswith(starts):
                raise ConfigError(f"{message}. {path.name} {problem}")
    raise ConfigError(message)


def _matching(patterns: Iterable[str], names: list[str]) -> list[str]:
    return [name for name in names if any(re.fullmatch(pattern, name, re.IGNORECASE) for pattern in patterns)]
