"""The form that says what to load and how to train on it."""

import atexit
import shutil
import tempfile
from pathlib import Path
from typing import Any

import ipywidgets as ui

from workbench.actions.trainers.on_episodes import ACTION_SCHEMES
from workbench.samples import SAMPLES, load_sample
from workbench.schemes import SETTINGS, load_corpus
from workbench.text.bpe.trainer import TIES
from workbench.text.corpus.documents import TextCorpus
from workbench.text.pipeline.splitting import PATTERNS
from workbench.widgets.elements import Html, field, note, row, show_if

_SCHEMES = {
    "Byte-level BPE": "byte",
    "Character-level BPE": "char",
    "Longest match": "longest_match",
    "Set-BPE (actions)": "set_bpe",
    "Flat BPE (actions)": "bpe",
    "FAST (actions)": "fast",
}
_UPLOAD_NOTE = "Up to 10 MB, or 50 MB under `bpe-workbench lab`: a larger upload fails silently. Use Path instead."


def _numbers(widget: Any, kind: type) -> Any:
    """One number, or one per dimension."""
    try:
        numbers = [kind(part) for part in widget.value.split()]
    except ValueError:
        raise ValueError(f"{widget.description}: {widget.value!r} is not a number such as {kind(2.5)}") from None
    return numbers[0] if len(numbers) == 1 else numbers


def arguments(*values: object, **options: object) -> str:
    return ", ".join([*map(repr, values), *(f"{name}={value!r}" for name, value in options.items())])


class CorpusForm:
    def __init__(self) -> None:
        self.source = ui.ToggleButtons(options=["Sample", "Path", "Upload", "Paste"], style={"button_width": "auto"})
        self.sample = field(
            ui.Dropdown, "Sample corpus", None, options=[(title, name) for name, title in SAMPLES.items()]
        )
        self.path = field(ui.Text, "File, folder or glob", None, placeholder="books/*.txt, or a LeRobot folder")
        self.upload = ui.FileUpload(description="Choose a file")
        self.pasted = field(ui.Textarea, "Text to train on", None, rows=4)
        self.scheme = field(ui.Dropdown, "Scheme", 160, options=_SCHEMES)
        self.share = field(ui.BoundedIntText, "Held out (%)", 80, value=10, min=0, max=90)
        self._sources = {
            "Sample": row(self.sample),
            "Path": row(self.path),
            "Upload": row(self.upload, Html(value=note(_UPLOAD_NOTE))),
            "Paste": row(self.pasted),
        }
        self.reading = {
            "column": field(ui.Text, "Column", 120, placeholder="automatic"),
            "encoding": field(ui.Text, "Encoding", 90, placeholder="utf-8"),
            "group_by": field(ui.Text, "Group by column", 120, placeholder="by file"),
            "lines": field(ui.Dropdown, "A document is", 120, options={"a file or row": False, "a line": True}),
        }
        self.settings = {
            "split": field(ui.Dropdown, "Split", 110, options=[*PATTERNS, "none"]),
            "ties": field(ui.Dropdown, "Ties", 130, options=TIES),
            "special_tokens": field(ui.Text, "Special tokens", 140, placeholder="<|endoftext|> <pad>"),
            "min_frequency": field(ui.Text, "Least count", 76, placeholder="1"),
            "max_token_bytes": field(ui.Text, "Most bytes", 76, placeholder="any"),
            "word_level": field(ui.Dropdown, "Units", 120, options={"words": True, "documents": False}),
            "max_error": field(ui.Text, "Error bound (own units)", 145, placeholder="0.5% of each range"),
            "scale": field(ui.Text, "Scale", 70, placeholder="10"),
            "order": field(ui.Text, "Order (0, 1, 2)", 90, placeholder="automatic"),
            "horizon": field(ui.Text, "Chunk (steps)", 90, placeholder="automatic"),
            "lookahead": field(ui.Text, "Lookahead (steps)", 110, placeholder="8"),
            "spatial_vocab_size": field(ui.Text, "Spatial phase ends at", 130, placeholder="half the size"),
        }
        self.rows = [self.source, *self._sources.values(), row(*self.reading.values())]
        self.settings_row = row(self.scheme, self.share, *self.settings.values())
        self.sample.observe(self._match_sample, "value")
        for widget in (self.source, self.scheme):
            widget.observe(self._show_fields, "value")
        self._show_fields()

    def offer_current(self) -> None:
        """For a corpus that came from a cell."""
        if "Current" not in self.source.options:
            self.source.options = ["Current", *self.source.options]
            self.source.value = "Current"

    def load(self) -> tuple[Any, str]:
        """The corpus, and the code that loads it."""
        source, is_actions = self.source.value, self.scheme.value in ACTION_SCHEMES
        if source == "Sample":
            return load_sample(self.sample.value), f"wb.load_sample({self.sample.value!r})"
        if source == "Paste":
            if not self.pasted.value:
                raise ValueError("The corpus is empty: paste some text first.")
            return TextCorpus([self.pasted.value]), f"wb.TextCorpus({[self.pasted.value]!r})"
        path = named = self.path.value.strip().strip('"')
        if source == "Upload":
            if not self.upload.value:
                raise ValueError("Choose a file to upload first.")
            named = Path(self.upload.value[0]["name"]).name
            path = str(Path(tempfile.mkdtemp(prefix="bpe-upload-"), named))
            atexit.register(shutil.rmtree, Path(path).parent, ignore_errors=True)  # a corpus may outlive its panel
            Path(path).write_bytes(self.upload.value[0]["content"])
        options = {
            name: each.value for name, each in self.reading.items() if each.value and each.layout.display is None
        }
        code = f"wb.{'load_actions' if is_actions else 'load_text'}({arguments(named, **options)})"
        return load_corpus([path], self.scheme.value, **options), code

    def chosen_settings(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        chosen: dict[str, Any] = {}
        for name, widget in self.settings.items():
            if name not in SETTINGS[self.scheme.value]:
                continue
            if isinstance(widget, ui.Dropdown):
                chosen |= {name: None if widget.value == "none" else widget.value} if widget.index else {}
            elif widget.value.strip():
                kind = float if name in ("max_error", "scale") else int
                chosen[name] = widget.value.split() if name == "special_tokens" else _numbers(widget, kind)
        return chosen

    def _match_sample(self, _: object) -> None:
        if (self.sample.value == "actions") != (self.scheme.value in ACTION_SCHEMES):
            self.scheme.value = "set_bpe" if self.sample.value == "actions" else "byte"

    def _show_fields(self, _: object = None) -> None:
        for name, widget in self._sources.items():
            show_if(name == self.source.value, widget)
        for name, widget in self.reading.items():
            applies = name in ("column", "encoding") or self.scheme.value not in ACTION_SCHEMES
            show_if(applies and self.source.value in ("Path", "Upload"), widget)
        for name, widget in self.settings.items():
            show_if(name in SETTINGS[self.scheme.value], widget)
