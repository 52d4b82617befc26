"""Exporting a text tokenizer: checking the format, writing its files, and minding other tokenizers in the folder."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer_folder import Saved, identity_of, without_settings, write_tokenizer
from workbench.files.finding import expanded
from workbench.files.manifest import MANIFEST, read_manifest
from workbench.files.saving import file_names, settled, write_files
from workbench.support.memory import collector_paused
from workbench.support.messages import InputError, Part, Setting, collecting_warnings, parts_of, warn
from workbench.text.definition import Definition
from workbench.text.formats import BPE_EXPORTS, LONGEST_MATCH_EXPORTS, huggingface
from workbench.text.formats.folders import head_of
from workbench.text.formats.format import Caveat, Format, Supplied
from workbench.text.formats.recognising import FORMATS, saying_more
from workbench.text.pipeline.pre_tokenizers import PreTokenizer
from workbench.text.saved_form import describe

_USUAL_NAME = "tokenizer"


def fitting(definition: Definition) -> tuple[str, ...]:
    """Return the names of the formats that can hold the tokenizer."""
    names = []
    for name in (*BPE_EXPORTS, *LONGEST_MATCH_EXPORTS):
        with suppress(ValueError):
            check(definition, name)
            names.append(name)
    return tuple(names)


def check(definition: Definition, format_name: str) -> None:
    """Raise ValueError, with the reason, if the format cannot hold the tokenizer."""
    if format_name not in (LONGEST_MATCH_EXPORTS if definition.scheme == "longest_match" else BPE_EXPORTS):
        raise ValueError(f"the format {format_name!r} cannot hold this {definition.scheme} tokenizer")
    if format_name != "uni" and definition.vocabulary.alphabet.is_byte_level and definition.vocabulary.n_admitted:
        raise InputError(
            "admitted characters among bytes would change their ids, except with ", Setting("format", "uni")
        )
    FORMATS[format_name].check(definition)


def export(definition: Definition, folder: Path, format_name: str, name: str, saved: Callable[[], Saved]) -> Path:
    """Write the format's files, and return the path of the main one.

    `saved` gives the tokenizer's own two files, which take the place of another tokenizer's in the folder.
    """
    try:
        check(definition, format_name)
    except ValueError as error:
        fits = ", ".join(fitting(definition))
        advice = f"; use save_pretrained, or one of {fits}" if fits else "; only save_pretrained can hold it"
        raise InputError(*parts_of(error), advice) from None
    if not re.fullmatch(r"[^/\\\0]+", name):
        raise InputError(Setting("name", name), " must be part of a file's name, not a path")
    format = FORMATS[format_name]
    folder = expanded(folder)
    contents = format.write(definition, name)
    caveats = list(format.caveats(definition))
    if format is huggingface.FORMAT and folder.is_dir():
        caveats += huggingface.config.check_folder(definition, folder)
    if format.takes_name and name != _USUAL_NAME:  # names let several tokenizers share a folder
        _warn_of_caveats(format, caveats)
        return write_files(folder, contents)
    others = _other_tokenizers(definition, folder, replaced=contents)
    _refuse_being_hidden(format, folder, others)
    _warn_of_caveats(format, caveats)
    with collector_paused():
        own = identity(definition, describe(definition))
    path = write_tokenizer(folder, contents, own if format.holds_settings else without_settings(own), saved=saved)
    _warn_of_remaining(folder, others)
    return path


def identity(definition: Definition, saved: SavedForm) -> str:
    """Return the tokenizer's identity. It follows behaviour, so it is the same after an export is opened again."""
    pipeline = definition.pipeline
    settings = [
        pipeline.key,
        dict(definition.vocabulary.added),
        pipeline.wrapping,
        dict(pipeline.exported_roles),
        pipeline.chat_template,
        pipeline.max_length,
    ]
    return identity_of(saved, settings)


def warn_of_other_tokenizers(definition: Definition, folder: Path) -> None:
    """Warn if the user has another tokenizer in a folder that we saved into, since another program may prefer it."""
    _warn_of_remaining(folder, _other_tokenizers(definition, folder))


def _warn_of_caveats(format: Format, caveats: list[Caveat]) -> None:
    parts: list[Part] = []
    for caveat in caveats:
        parts += ["; it " if parts else f"the {format.name} export ", *caveat]
    if parts:
        warn(*parts)


def _other_tokenizers(definition: Definition, folder: Path, replaced: Collection[str] = ()) -> dict[str, Format]:
    """Find the user's files that have a usual name and hold other merges, apart from those about to be `replaced`."""
    others = {}
    for name in _users_files(folder):
        path = folder / name
        named = [FORMATS[each] for each in BPE_EXPORTS if FORMATS[each].is_main_name(name) and name not in replaced]
        formats = [format for format in named if format.looks_like(head_of(path))]
        if formats and not _has_merges_of(definition, formats[0], path):
            others[name] = formats[0]
    return others


def _users_files(folder: Path) -> list[str]:
    ours = read_manifest(settled(folder / MANIFEST))
    return [name for name in file_names(folder) if name not in ours]


def _has_merges_of(definition: Definition, format: Format, path: Path) -> bool:
    try:
        with collecting_warnings():
            other = format.read(path, Supplied(PreTokenizer.of("gpt2"))).vocabulary
    except (ValueError, LookupError, TypeError, OSError, ImportError):
        return False
    own = definition.vocabulary
    made = {*own.rules["id"].tolist(), *other.rules["id"].tolist()}
    return all(own.bytes_by_id.get(id) == other.bytes_by_id.get(id) for id in made)


def _refuse_being_hidden(format: Format, folder: Path, others: dict[str, Format]) -> None:
    """Raise if the folder would open as one of the other tokenizers, because that one's format says more."""
    if hiding := [name for better in saying_more(format) for name in others if others[name] is better]:
        raise ValueError(
            f"{folder} would still open as its {hiding[0]}, which holds another tokenizer; export into another folder"
        )


def _warn_of_remaining(folder: Path, others: Iterable[str]) -> None:
    """Warn of those of the other tokenizers' files that the save has left in the folder as the user's."""
    users_files = _users_files(folder)
    if remaining := [name for name in others if name in users_files]:
        warn(f"{folder} also has another tokenizer, which is left as it is: {', '.join(remaining)}")
