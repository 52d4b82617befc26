"""Export: the tokenizer at the timeline's step, tables, the corpus as ids, and the session as code."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from workbench import analysis
from workbench.analysis.findings import GROUPS_NEED_HELD_OUT
from workbench.analysis.inputs import has_documents, is_shared, is_text
from workbench.core.saved_form import MERGES_FILE
from workbench.core.tokenizer import Tokenizer
from workbench.files.finding import expanded
from workbench.files.saving import file_names
from workbench.options.syntax import framing_id
from workbench.panel.drawing import WIDE, Card, slow
from workbench.panel.elements import button, note, preformatted, row, tag, text
from workbench.panel.fields import Location, Menu, Text, Typed, as_choices
from workbench.panel.read_back import check_reads_back
from workbench.panel.script import as_code
from workbench.panel.session import Moment
from workbench.panel.setup.answers import FORMATS_BY_PURPOSE, PURPOSE
from workbench.panel.state import State, job
from workbench.panel.wording import in_labels
from workbench.panel.worker import Work
from workbench.support.messages import collecting_warnings
from workbench.text.formats import BPE_EXPORTS, LONGEST_MATCH_EXPORTS
from workbench.text.token_files import describe_ids, offsets_path

_OURS = MERGES_FILE
_USES = {
    _OURS: "Opening it here again. It holds everything, and its run can go on.",
    "huggingface": "transformers' AutoTokenizer, and whatever reads tokenizer.json",
    "sentencepiece": "The sentencepiece library",
    "gpt2": "Programs that read vocab.json and merges.txt",
    "tiktoken": "tiktoken, as a rank file",
    "uni": "uni-tokenizer",
    "uni-gpt2": "uni-tokenizer, in GPT-2's spelling",
    "tsv": "Reading the vocabulary and the merges as tables",
    "vocab-json": "Programs that match the longest token of a list",
    "processor": "openpi and LeRobot: AutoProcessor.from_pretrained(folder, trust_remote_code=True)",
    "actioncodec2": "The ActionCodec2 library",
}
_TABLES: dict[str, Callable[..., pd.DataFrame]] = {
    "vocabulary": analysis.vocabulary,
    "coverage": analysis.coverage,
    "compression": analysis.compression,
    "groups": analysis.by_group,
}
_PARTS = {"training": "training part", "held_out": "held-out part", "corpus": "whole corpus"}
_CHECKED_CHARS = 50_000

FOLDER = Location("Folder", "tokenizer")
TABLE = Menu("Table", width=140, choices=as_choices(*_TABLES))
IDS_FILE = Location("File of ids", "train.bin")
PART = Menu("Of", width=130, choices=_PARTS)
SEPARATOR = Text("After each document", hint="nothing, or eos, a token, an id", width=190)


def cards(state: State, moment: Moment) -> Iterator[Card]:
    data = moment.data
    saving = row(FOLDER, _format_field(moment), button("Save", save, style="wb-primary"))
    hint = "at the timeline's step; it is reloaded and checked"
    yield Card("Tokenizer", hint, saving, slow(_formats, moment), style=WIDE)
    measured = f"measured on {data.measured_name}, " if data else ""
    yield Card(
        "Tables", f"{measured}as CSV in the same folder", row(TABLE, button("Write CSV", write_table)), style=WIDE
    )
    if data and is_text(moment.full) and has_documents(data.corpus):
        encoding = row(IDS_FILE, PART, SEPARATOR, button("Encode", encode))
        yield Card("Corpus as ids", f"of {data.name}, to train a model on, in the same folder", encoding, style=WIDE)
    yield Card("This session as code", "", slow(_code, moment, state.files_version), style=WIDE)


def _format_field(moment: Moment) -> Menu:
    """Offer the formats of this kind of tokenizer, and at first the one that it was trained for."""
    others: tuple[str, ...]
    if moment.native.domain == "text":
        others = LONGEST_MATCH_EXPORTS if moment.full.scheme == "longest_match" else BPE_EXPORTS
    else:
        others = () if moment.native.domain == "cells" else tuple(FORMATS_BY_PURPOSE.values())
    purpose = PURPOSE.read(moment.session.answers) if moment.session.settings else ""
    usual = FORMATS_BY_PURPOSE.get(purpose, _OURS)
    return Menu("Format", usual, width=140, choices=as_choices(_OURS, *others))


def _formats(moment: Moment) -> str:
    """Say what each format is for, and of those that cannot hold this tokenizer, why."""
    rows = []
    for format in _format_field(moment).choices:
        refusal = ""
        try:
            if format != _OURS:
                _for_format(moment, format).check_format(format)
        except ValueError as error:
            refusal = note(f"Not for this tokenizer: {in_labels(error)}")
        cells = tag("th", format) + tag("td", text(_USES[format]) + refusal)
        rows.append(tag("tr", cells, class_="wb-refused" if refusal else None))
    robots = f"{_OURS} holds every robot. Any other format holds {moment.robot} alone." if moment.robot else ""
    return tag("table", "".join(rows), class_="wb-table wb-prose") + note(robots)


def _code(moment: Moment, files_version: int) -> str:
    """Write the code. Any job may have saved over a tokenizer that it opens."""
    code = as_code(moment.lines())
    return tag("div", tag("button", "Copy as code", class_="wb-small wb-copy") + preformatted(code))


def _for_format(moment: Moment, format: str) -> Tokenizer:
    tokenizer = moment.result
    return tokenizer.for_robot(moment.robot) if is_shared(tokenizer) and format != _OURS else tokenizer


@job
def save(state: State, typed: Typed) -> None:
    moment = state.now()
    format = _format_field(moment).read(typed)
    tokenizer = _for_format(moment, format)
    folder = _folder(typed)

    def write_to(place: Path) -> Path:
        return tokenizer.save_pretrained(place) if format == _OURS else tokenizer.export(place, format)

    with tempfile.TemporaryDirectory() as scratch, collecting_warnings():
        names = file_names(write_to(Path(scratch)).parent)

    def write() -> None:
        check_reads_back(tokenizer, write_to(folder), _text_to_check(moment))
        if format == _OURS:
            state.saved, state.saved_in = tokenizer, folder.resolve()
        elif folder.resolve() == state.saved_in:  # An export may take the place of what was saved there.
            state.saved = None
        whose = f" for {moment.robot}" if tokenizer is not moment.result else ""
        place = f"{folder.absolute()} ({', '.join(names)})"
        state.say(f"Saved {tokenizer.vocab_size:,} tokens{whose} to {place}; reloaded and checked.")

    _unless_overwriting(state, folder, names, write)


@job
def write_table(state: State, typed: Typed) -> None:
    moment = state.now()
    name, data = TABLE.read(typed), moment.data
    if data is None and name != "vocabulary":
        raise ValueError(f"The {name} table measures a corpus. Choose one under Set up.")
    if data and name == "groups" and not data.is_unseen:
        raise ValueError(GROUPS_NEED_HELD_OUT)
    table = _TABLES[name](moment.tokenizer, data.measured if data else None)
    path = _folder(typed) / f"{name}.csv"

    def write() -> None:
        state.say(f"Wrote {len(table):,} rows to {analysis.to_csv(table, path).absolute()}.")

    _unless_overwriting(state, path.parent, [path.name], write)


@job
def encode(state: State, typed: Typed) -> None:
    moment = state.now()
    tokenizer = moment.tokenizer
    corpus = getattr(moment.data, PART.read(typed))
    if not has_documents(corpus):
        raise ValueError(f"There is no {_PARTS[PART.read(typed)]}. Choose another part.")
    if not IDS_FILE.read(typed):
        raise ValueError("Name the file of ids first.")
    words = SEPARATOR.read(typed).strip()
    separator = framing_id("separator", tokenizer, words) if words else None
    path = (_folder(typed) / expanded(IDS_FILE.read(typed))).absolute()

    def write() -> None:
        state.say(f"{describe_ids(tokenizer.encode_to_file(corpus, path, separator=separator))}.")

    _unless_overwriting(state, path.parent, [path.name, offsets_path(path).name], write)


def _text_to_check(moment: Moment) -> str:
    """Return the start of the measured text. A tokenizer is saved even if that can no longer be read."""
    with suppress(OSError, ValueError):
        if moment.data and has_documents(moment.data.measured):
            return moment.data.measured.preview(_CHECKED_CHARS)
    return ""


def _folder(typed: Typed) -> Path:
    if not FOLDER.read(typed):
        raise ValueError("Give a folder to save in first.")
    return expanded(FOLDER.read(typed))


def _unless_overwriting(state: State, folder: Path, names: list[str], write: Work) -> None:
    if existing := [name for name in names if (folder / name).exists()]:
        state.ask(f"{folder} already has {', '.join(existing)}.", {"Overwrite": write})
    else:
        write()
