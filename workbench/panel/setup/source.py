"""The first question: where the data comes from, and how it is read."""

import os
from pathlib import Path

from workbench import options
from workbench.actions.recordings.columns import as_patterns
from workbench.actions.recordings.loading import load_actions
from workbench.analysis.inputs import domain_of, has_documents
from workbench.files.finding import describe_files, kind_of
from workbench.options import COLUMN, EPISODE_COLUMN, FPS, GROUP_BY, Option
from workbench.panel.data import Corpus
from workbench.panel.fields import Field, Lines, Location, Menu, Text, Tick, Toggles, Typed, as_choices
from workbench.panel.script import Script
from workbench.panel.setup.dimensions import Dimensions
from workbench.panel.setup.keywords import Keywords, joined
from workbench.panel.setup.preview import Preview, preview
from workbench.panel.state import SET_UP, State
from workbench.samples import SAMPLES, load_sample
from workbench.support.caching import cached_property
from workbench.text.corpus.loading import load_text
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.piece_counts import PieceCounts

CELL = "From the cell"
NOTHING = "Nothing"
SOURCE = f"{SET_UP}source"
LOCATIONS: dict[str, Field[str]] = {
    "Sample": Menu("Sample", name=f"{SET_UP}sample", choices=SAMPLES),
    "Path": Location("File, folder or glob", name=f"{SET_UP}path", hint="books/*.txt, or a LeRobot folder"),
    "Upload": Location("Upload", name=f"{SET_UP}upload"),
    "Paste": Lines("Text", name=f"{SET_UP}pasted", n_rows=4),
}
_FILL_IN = "Fill in what you gave the panel; wrap plain data in wb.TextCorpus or wb.load_actions."
_OWN = f"{SET_UP}of "  # The scope of every source begins with this.
_OF_TABLES = (COLUMN.name, GROUP_BY.name, options.QUOTED.name)


class Source:
    """The chosen data. Its own fields are stored under its `scope`, so other data starts with none of their answers."""

    def __init__(self, state: State, answers: Typed, keywords: Keywords, *, is_optional: bool) -> None:
        self._state = state
        self._answers = answers
        self._keywords = keywords
        others = [
            kind for kind, is_offered in ((CELL, state.cell.corpus is not None), (NOTHING, is_optional)) if is_offered
        ]
        self.toggles = Toggles("Data", name=SOURCE, choices=as_choices(*LOCATIONS, *others))
        self.kind = self.toggles.read(answers)
        self.location = LOCATIONS[self.kind].read(answers) if self.kind in LOCATIONS else ""
        self.has_files = self.kind in ("Path", "Upload")
        subfolder = keywords.get(options.SUBFOLDER.name)
        place = os.path.join(self.location, str(subfolder)) if subfolder else self.location
        self.scope = f"{_OWN}{self.kind} {'' if self.kind == 'Paste' else place!r} "
        self.own_answers = {key: typed for key, typed in answers.items() if key.startswith(self.scope)}
        self.found = Preview("")
        if self.has_files and self.location:
            self.found = state.remember(preview, place, str(keywords.get("encoding", "utf-8")), keywords.get("header"))
        self.domain_menu = Menu("Read it as", name=f"{self.scope}as", width=100, choices=as_choices(*self._domains()))
        self.domain = self.domain_menu.read(answers)

    @property
    def name(self) -> str:
        if self.kind == CELL:
            return name_of_given(self._state.cell.corpus)
        names = {"Sample": f"the sample “{self.location}”", "Paste": "the pasted text", "Path": self.location}
        return names.get(self.kind) or Path(self.location).name

    @property
    def holds_counts(self) -> bool:
        """Whether the data is counted pieces, which have been cut already."""
        if self.kind == CELL:
            return isinstance(self._state.cell.corpus, PieceCounts)
        return self.has_files and _are_counts(self.location, self.domain)

    @cached_property
    def fields(self) -> dict[Option, Field[str]]:
        """The fields for reading the files, where those leave a choice. An empty one leaves it to the reader."""
        found = self.found
        if self.domain == "text":
            usual = next(iter(found.chosen("text", None)), "Choose…")
            offers = [(COLUMN, usual, found.text_columns()), (GROUP_BY, "its file", found.labels("text"))]
        else:
            offers = [(EPISODE_COLUMN, found.episode_column() or "none", found.labels("actions"))]
        fields: dict[Option, Field[str]] = {}
        for option, usual, columns in offers:
            choices = {"": usual} | {column: column for column in columns if column != usual}
            if columns:
                fields[option] = Menu(option.label, name=self.scope + option.name, width=150, choices=choices)
        if self.domain == "actions" and self.has_files:
            hint = f"{found.fps:g}, as it states" if found.fps else "optional"
            fields[FPS] = Text(FPS.label, name=self.scope + FPS.name, hint=hint, width=120)
        return fields

    @cached_property
    def ticks(self) -> dict[str, Tick]:
        """A tick for each column that could hold actions. At first those are ticked that the reader would take."""
        chosen = self.fields[EPISODE_COLUMN].read(self._answers) if EPISODE_COLUMN in self.fields else ""
        marking = as_patterns(chosen or self._keywords.get(EPISODE_COLUMN.name) or None)
        usual = self.found.chosen("actions", self._keywords.get(COLUMN.name), marking)
        offered = [name for name in self.found.action_columns() if name not in marking and self.domain == "actions"]
        return {name: Tick(name, "yes" if name in usual else "no", f"{self.scope}column {name}") for name in offered}

    @cached_property
    def dimensions(self) -> Dimensions:
        ticked = tuple(name for name, tick in self.ticks.items() if tick.read(self._answers))
        return Dimensions(self.scope, ticked, self.own_answers)

    @property
    def pasted(self) -> Keywords:
        """Those of the keywords typed as Python that are the reader's."""
        names = [option.name for option in options.READING[self.domain]] + (
            ["names"] if self.domain == "actions" else []
        )
        return {name: value for name, value in self._keywords.items() if name in names}

    def reading(self) -> Keywords:
        """Return the keywords of `load_text` or `load_actions`."""
        typed = {option: field.read(self._answers) for option, field in self.fields.items()}
        chosen = {option.name: option.parse(text) for option, text in typed.items() if text.strip()}
        if self.ticks and not self.dimensions.columns and COLUMN.name not in self._keywords:
            raise ValueError("Nothing is ticked. Tick what holds the actions.")
        if any(tick.text_in(self._answers) != tick.default for tick in self.ticks.values()):
            chosen[COLUMN.name] = list(self.dimensions.columns)
        return joined(chosen, self.pasted)

    def is_of_another(self, key: str) -> bool:
        """Tell whether a field belongs to other data than this."""
        locations = [field.key for kind, field in LOCATIONS.items() if kind != self.kind]
        return key in locations or (key.startswith(_OWN) and not key.startswith(self.scope))

    def check(self) -> None:
        if self.kind in LOCATIONS and not self.location:
            missing = {"Path": "Give a file, a folder or a glob first.", "Paste": "Paste some text first."}
            raise ValueError(missing.get(self.kind, self._state.upload.why_none))

    def read(self, script: Script) -> Corpus:
        """Read the data, with all its dimensions."""
        if self.kind == CELL:
            return script.blank("corpus", self._state.cell.corpus, _FILL_IN)
        if self.kind == "Sample":
            return script.call("corpus", load_sample, self.location)
        if self.kind == "Paste":
            return script.call("corpus", TextCorpus, [self.location])
        return read_files(script, self.location, self.domain, self.reading())

    def read_alike(self, location: str) -> Corpus:
        """Read other files as these are read. Plain text has no columns to choose among."""
        is_plain = self.domain == "text" and not preview(location, str(self._keywords.get("encoding", "utf-8"))).columns
        reading = {name: value for name, value in self.reading().items() if not (is_plain and name in _OF_TABLES)}
        return read_files(Script(), location, self.domain, reading)

    def _domains(self) -> tuple[str, ...]:
        if self.has_files:
            return self.found.domains or ("text", "actions")
        if self.kind == CELL:
            return ("text",) if domain_of(self._state.cell.corpus) == "text" else ("actions",)
        return ("actions",) if (self.kind, self.location) == ("Sample", "actions") else ("text",)


def _are_counts(location: str, domain: str) -> bool:
    return domain == "text" and kind_of(Path(location)) == ".npz"


def read_files(script: Script, location: str, domain: str, reading: Keywords) -> Corpus:
    if _are_counts(location, domain):
        if reading:
            raise ValueError(f"{next(iter(reading))}= does not apply, since {location} holds counts and no text.")
        return script.call("corpus", PieceCounts.load, location)
    return script.call("corpus", load_text if domain == "text" else load_actions, location, **reading)


def name_of_given(corpus: Corpus, whose: str = "the cell's") -> str:
    """Name a corpus from a cell."""
    if not has_documents(corpus):
        kinds = {"text": "counts", "actions": "recording", None: "robots"}
        return f"{whose} {kinds[domain_of(corpus)]}"
    name = describe_files(corpus.files) if corpus.files else f"{whose} {corpus.size:,} characters"
    if not corpus.sides:
        return name
    _, is_held_out = corpus.sides[-1]
    return f"the {'held-out' if is_held_out else 'training'} part of {name}"
