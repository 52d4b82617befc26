"""Export: the tokenizer at the timeline's step, tables, and the session as code."""

import html
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import ipywidgets as ui
import pandas as pd

from workbench import analysis
from workbench.actions.processor_folder import check_needs_no_start
from workbench.analysis.inputs import has_documents, is_actions, is_shared, is_text
from workbench.core.tokenizer import Tokenizer
from workbench.files.finding import expanded
from workbench.files.saving import file_names
from workbench.options.syntax import separator_id
from workbench.panel.data import Corpus, Data
from workbench.panel.elements import Html, action, button, card, field, note, row, show_if, typed_path
from workbench.panel.read_back import check_reads_back
from workbench.panel.session import Moment
from workbench.panel.views.base import View
from workbench.panel.wording import in_labels
from workbench.panel.worker import Work
from workbench.support.messages import collecting_warnings
from workbench.text.token_files import describe_ids, offsets_path

_OURS = "bpe.json"
_CHECKED_CHARS = 50_000
_TABLES: dict[str, Callable[..., pd.DataFrame]] = {
    "vocabulary": analysis.vocabulary,
    "coverage": analysis.coverage,
    "compression": analysis.compression,
    "groups": analysis.by_group,
}
_PARTS: dict[str, Callable[[Data], Corpus | None]] = {
    "training part": lambda data: data.training,
    "held-out data": lambda data: data.held_out,
    "whole corpus": lambda data: data.corpus,
}


class ExportView(View):
    title = "Export"

    def build(self) -> list[ui.Widget]:
        self.folder = field(ui.Text, "Folder", None, value="tokenizer")
        self.format = field(ui.Dropdown, "Format", 140, options=[_OURS])
        self.table = field(ui.Dropdown, "Table", 140, options=list(_TABLES))
        self.about = Html()
        self.code = Html()
        self.redraw_on(self.format)
        save = button("Save", self.job(self.save), "Write, reload and check", primary=True)
        saving = row(self.folder, self.format, save)
        writing = row(self.table, button("Write CSV", self.job(self.write_table)))
        self.ids_file = field(ui.Text, "File of ids", None, value="train.bin")
        self.part = field(ui.Dropdown, "Of", 150, options=list(_PARTS))
        self.separator = field(ui.Text, "After each document", 190, placeholder="nothing, or eos, a token, an id")
        encoding = row(self.ids_file, self.part, self.separator, button("Encode", self.job(self.encode)))
        self._encoding_card = card("Corpus as ids", "to train a model on, into the same folder", encoding, wide=True)
        return [
            card("Tokenizer", "at the timeline's step; it is reloaded and checked", saving, self.about),
            card("Tables", "as CSV, into the same folder", writing),
            self._encoding_card,
            card("This session as code", "", self.code, wide=True),
        ]

    def draw(self, moment: Moment) -> None:
        show_if(is_text(moment.full) and moment.data and has_documents(moment.data.corpus), self._encoding_card)
        code = html.escape(self.session.code())
        self.code.value = f"{action('Copy as code', 'copy')}<pre>{code}</pre>"

    def draw_later(self, moment: Moment) -> None:
        tokenizer = self._tokenizer(as_one_robot=True)
        formats = (_OURS, *tokenizer.export_formats)
        if self.format.options != formats:
            chosen = self.format.value
            self.format.options = formats
            self.format.value = chosen if chosen in formats else _OURS
        self.about.value = "".join(map(note, self._remarks(tokenizer)))

    def save(self) -> None:
        format = self.format.value
        tokenizer = self._tokenizer(as_one_robot=format != _OURS)
        whose = f" for {self.session.robot}" if self.session.robot and format != _OURS else ""
        folder = self._folder()
        names = _file_names(tokenizer, format)

        def write() -> None:
            path = _write(tokenizer, folder, format)
            check_reads_back(tokenizer, path, self._text_to_check())
            place = f"{folder.absolute()} ({', '.join(names)})"
            self.context.say(f"Saved {tokenizer.vocab_size:,} tokens{whose} to {place}; reloaded and checked.")

        self._unless_overwriting(folder, names, write)

    def write_table(self) -> None:
        name = self.table.value
        table = self._measure(name)
        path = self._folder() / f"{name}.csv"

        def write() -> None:
            written = analysis.to_csv(table, path)
            self.context.say(f"Wrote {len(table):,} rows to {written.absolute()}.")

        self._unless_overwriting(path.parent, [path.name], write)

    def encode(self) -> None:
        moment = self.session.moment()
        assert moment and moment.data
        tokenizer = moment.tokenizer
        corpus = _PARTS[self.part.value](moment.data)
        if not is_text(tokenizer) or not has_documents(corpus):
            raise ValueError(f"There is no text in the {self.part.value}. Choose another part, or load it again.")
        if not typed_path(self.ids_file):
            raise ValueError("Name the file of ids first.")
        typed = self.separator.value.strip()
        separator = separator_id(tokenizer, typed) if typed else None
        path = (self._folder() / expanded(typed_path(self.ids_file))).absolute()

        def write() -> None:
            self.context.say(f"{describe_ids(tokenizer.encode_to_file(corpus, path, separator=separator))}.")

        self._unless_overwriting(path.parent, [path.name, offsets_path(path).name], write)

    def _tokenizer(self, *, as_one_robot: bool) -> Tokenizer:
        tokenizer = self.session.tokenizer()
        assert tokenizer
        return tokenizer.for_robot(self.session.robot) if is_shared(tokenizer) and as_one_robot else tokenizer

    def _remarks(self, tokenizer: Tokenizer) -> Iterator[str]:
        if self.session.robot:
            yield f"{_OURS} holds every robot and the run. Any other format holds {self.session.robot} alone."
        if self.format.value == "processor":
            yield "Open it with AutoProcessor.from_pretrained(folder, trust_remote_code=True)."
        elif is_actions(tokenizer):
            try:
                check_needs_no_start(tokenizer.quantizer)
            except ValueError as error:
                yield f"There is no format “processor”, for AutoProcessor: {in_labels(error)}."

    def _text_to_check(self) -> str:
        """A tokenizer is saved even if its corpus can no longer be read."""
        data = self.session.data
        try:
            return data.judged_text(_CHECKED_CHARS) if data else ""
        except (OSError, ValueError):
            return ""

    def _measure(self, name: str) -> pd.DataFrame:
        moment = self.session.moment()
        assert moment
        if moment.data is None:
            if name != "vocabulary":
                raise ValueError(f"The {name} table measures a corpus. Load one under Corpus.")
            return analysis.vocabulary(moment.tokenizer)
        corpus = moment.data.whole if name == "groups" else moment.data.judged
        return _TABLES[name](moment.tokenizer, corpus)

    def _folder(self) -> Path:
        if not self.folder.value.strip():
            raise ValueError("Give a folder to save in first.")
        return expanded(typed_path(self.folder))

    def _unless_overwriting(self, folder: Path, names: list[str], write: Work) -> None:
        existing = [name for name in names if (folder / name).exists()]
        if existing:
            self.context.ask(f"{folder} already has {', '.join(existing)}.", {"Overwrite": write})
        else:
            write()


def _write(tokenizer: Tokenizer, folder: Path, format: str) -> Path:
    if format == _OURS:
        return tokenizer.save_pretrained(folder)
    return tokenizer.export(folder, format)


def _file_names(tokenizer: Tokenizer, format: str) -> list[str]:
    """Return the files that saving would write, found by writing them aside."""
    with tempfile.TemporaryDirectory() as scratch, collecting_warnings():
        main_file = _write(tokenizer, Path(scratch), format)
        return file_names(main_file.parent)
