"""Export: the tokenizer at the timeline's step, tables, and the session as code."""

import html
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as ui

from workbench import analysis
from workbench.loading import load_tokenizer
from workbench.schemes import EXPORT_FORMATS
from workbench.support.warnings import collecting_warnings
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.documents import TextCorpus
from workbench.text.tokenizer import TextTokenizer
from workbench.widgets.elements import Html, action, button, card, field, row
from workbench.widgets.session import Moment
from workbench.widgets.views.base import View

_OURS = "bpe.json"
_TABLES: dict[str, Callable[..., Any]] = {
    "vocabulary": analysis.vocabulary,
    "coverage": analysis.coverage,
    "compression": analysis.compression,
    "groups": analysis.by_group,
}


class ExportView(View):
    title = "Export"

    def build(self) -> list[Any]:
        self.folder = field(ui.Text, "Folder", None, value="tokenizer")
        self.format = field(ui.Dropdown, "Format", 140, options=[_OURS])
        self.table, self.code = field(ui.Dropdown, "Table", 140, options=list(_TABLES)), Html()
        save = button("Save", lambda: self.worker.submit(self.save), "Write, reload and check", primary=True)
        write = button("Write CSV", lambda: self.worker.submit(self.write_table))
        return [
            card(
                "Tokenizer", "at the timeline's step; it is reloaded and checked", row(self.folder, self.format, save)
            ),
            card("Tables", "as CSV, into the same folder", row(self.table, write)),
            card("This session as code", "", self.code, wide=True),
        ]

    def draw(self, moment: Moment) -> None:
        formats = (_OURS, *(EXPORT_FORMATS[moment.run.scheme] if self.session.tokenizer().export_formats else ()))
        if self.format.options != formats:
            self.format.options = formats
            self.format.value = _OURS
        self.code.value = f"{action('Copy as code', 'copy')}<pre>{html.escape(self.session.code())}</pre>"

    def save(self) -> None:
        """Write aside first, so that we know which files would be replaced."""
        tokenizer, format, folder, data = self.session.tokenizer(), self.format.value, self._folder(), self.session.data

        def write_to(place: Path) -> Path:
            return tokenizer.save_pretrained(place) if format == _OURS else tokenizer.export(place, format)

        with tempfile.TemporaryDirectory() as scratch, collecting_warnings():
            names = sorted(path.name for path in write_to(Path(scratch)).parent.iterdir())

        def write() -> None:
            _check(tokenizer, write_to(folder), data.judged if data else None)
            place = f"{folder.absolute()} ({', '.join(names)})"
            self.context.say(f"Saved {tokenizer.vocab_size:,} tokens to {place}; reloaded and checked.")

        self._unless_overwriting([folder / name for name in names], write)

    def write_table(self) -> None:
        moment, name = self.session.moment(), self.table.value
        assert moment
        if moment.data is None and name != "vocabulary":
            raise ValueError(f"The {name} table measures a corpus. Load one under Corpus.")
        corpus = moment.data and (moment.data.whole if name == "groups" else moment.data.judged)
        table, path = _TABLES[name](moment.tokenizer, corpus), self._folder() / f"{name}.csv"

        def write() -> None:
            self.context.say(f"Wrote {len(table):,} rows to {analysis.to_csv(table, path).absolute()}.")

        self._unless_overwriting([path], write)

    def _folder(self) -> Path:
        if not self.folder.value.strip():
            raise ValueError("Give a folder to save in first.")
        return Path(self.folder.value.strip().strip('"')).expanduser()

    def _unless_overwriting(self, paths: list[Path], write: Callable[[], None]) -> None:
        if existing := [path.name for path in paths if path.exists()]:
            self.context.ask(f"{paths[0].parent} already has {', '.join(existing)}.", {"Overwrite": write})
        else:
            write()


def _check(tokenizer: Any, path: Path, corpus: Any) -> None:
    """Raise unless the file reads back as the same tokens, and encodes a sample to the same ids."""
    added = tokenizer._vocabulary.added if isinstance(tokenizer, BPETokenizer) else None
    given = (
        {} if added is None else {"split": tokenizer.split, "special_tokens": {each.text: each.id for each in added}}
    )
    with collecting_warnings():
        again = load_tokenizer(path, **given)
    if isinstance(tokenizer, TextTokenizer):
        sample = (corpus.preview(50_000) if isinstance(corpus, TextCorpus) else "").encode()
        sample = (
            sample.translate(None, getattr(tokenizer, "missing_bytes", b""))
            + "".join(tokenizer.special_tokens).encode()
        )
        same = again._bytes == tokenizer._bytes and again.encode(sample) == tokenizer.encode(sample)
    else:
        levels = [getattr(each, "quantizer", None) for each in (again, tokenizer)]
        tables = [each and each._to_dict().get("levels") for each in levels]
        same = again._describe()[0] == tokenizer._describe()[0] and tables[0] == tables[1]
    if not same:
        raise ValueError(f"{path} was written, but does not read back as the same tokenizer. Do not use it.")
