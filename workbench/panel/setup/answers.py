"""The set-up's fields, and the plan that their answers make. A start reads the plan and nothing else."""

import os
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from workbench import options
from workbench.analysis.inputs import domain_of
from workbench.options import Option, syntax
from workbench.panel.fields import Field, Lines, Location, Menu, Text, Tick, Toggles, Typed, as_choices
from workbench.panel.setup.dimensions import Dimensions
from workbench.panel.setup.keywords import read_keywords, read_words
from workbench.panel.setup.preview import Preview, preview
from workbench.panel.state import SET_UP, State
from workbench.panel.wording import KEYWORDS_LABEL
from workbench.samples import SAMPLES
from workbench.schemes import SCHEMES, Scheme, schemes_for
from workbench.support.messages import InputError, Setting

Value = TypeVar("Value")
Keywords = dict[str, Any]

CELL = "From the cell"
NOTHING = "Nothing"
SAVED_RUN = "A saved run"
MODEL = "A model"

SOURCE_KEY = f"{SET_UP}source"
START_KEY = f"{SET_UP}start"
SAMPLE = Menu("Sample", name=f"{SET_UP}sample", choices=SAMPLES)
PATH = Location("File, folder or glob", name=f"{SET_UP}path", hint="books/*.txt, or a LeRobot folder")
UPLOADED = Location("Upload", name=f"{SET_UP}upload")
PASTED = Lines("Text", name=f"{SET_UP}pasted", n_rows=4)
SHARE = Text("Held out (%)", "10", f"{SET_UP}share", width=90)
RUN_SHARE = Text("Held out (%)", name=f"{SET_UP}run's share", hint="as the run did", width=110)
OTHER = Location("Or measure on other files", name=f"{SET_UP}other", hint="optional; they are read in the same way")
OPENED = Location("Folder, file or hub name", name=f"{SET_UP}opened", hint="openai-community/gpt2")
ONLY_MEASURE = Tick("Only measure it on the data, and train nothing", name=f"{SET_UP}only measure")
KEYWORDS = Text(KEYWORDS_LABEL, name=f"{SET_UP}keywords")
PURPOSES = {
    "policy": "A policy in openpi or LeRobot",
    "own": "My own code, which has the previous action",
    "actioncodec2": "ActionCodec2",
}
FORMATS_BY_PURPOSE = {"policy": "processor", "actioncodec2": "actioncodec2"}
PURPOSE = Menu("What is it for?", name=f"{SET_UP}purpose", choices={"": "Choose…", **PURPOSES})

_SPLITTING = ("seed", "by_group", "keep_repeats")
_ASKED_ELSEWHERE = ("scheme", "held_out", "base", "vocab_size")
_FOR_A_MODEL = (options.BALANCE, options.SUPERWORDS_FROM)


class Plan(NamedTuple):
    """All that the set-up asks for. What is not on show is not in it."""

    source: str
    location: str  # the sample's name, the path, or the pasted text
    domain: str
    reading: Keywords
    dimensions: Dimensions
    fps: float | None  # the rate to resample to
    share: float | None  # None stands for the split that a saved run stores.
    splitting: Keywords
    start: str
    opened: str
    opening: Keywords
    only_measures: bool
    scheme: str | None  # None where a run or a model brings its own
    purpose: str
    settings: Keywords
    other: str  # the path of what is measured on, if that is no part of the data


class SetUp:
    """The set-up with some answers. Which fields it has depends on those, and on what the path holds."""

    def __init__(self, state: State, answers: Typed | None = None) -> None:
        self._state = state
        self.answers = state.answers if answers is None else answers

    def __getitem__(self, field: Field[Value]) -> Value:
        return field.read(self.answers)

    # Start from

    @cached_property
    def start_field(self) -> Toggles:
        from_cell = [CELL] if self._state.cell.tokenizer else []
        return Toggles("Start from", name=START_KEY, choices=as_choices(NOTHING, SAVED_RUN, MODEL, *from_cell))

    @property
    def start(self) -> str:
        return self[self.start_field]

    @property
    def only_measures(self) -> bool:
        return self.start != NOTHING and self[ONLY_MEASURE]

    # Data

    @cached_property
    def source_field(self) -> Toggles:
        from_cell = [] if self._state.cell.corpus is None else [CELL]
        sources = ["Sample", "Path", "Upload", "Paste", *from_cell, *([NOTHING] if self.only_measures else [])]
        return Toggles("Data", name=SOURCE_KEY, choices=as_choices(*sources))

    @property
    def source(self) -> str:
        return self[self.source_field]

    @property
    def has_files(self) -> bool:
        return self.source in ("Path", "Upload")

    @cached_property
    def location(self) -> str:
        fields: dict[str, Field[str]] = {"Sample": SAMPLE, "Path": PATH, "Upload": UPLOADED, "Paste": PASTED}
        return self[fields[self.source]] if self.source in fields else ""

    @cached_property
    def found(self) -> Preview:
        """What the path holds."""
        if not self.has_files or not self.location:
            return Preview("")
        encoding = self._keywords.get(options.ENCODING.name, "utf-8")
        return self._state.remember(preview, self._place, str(encoding), self._keywords.get(options.HEADER.name))

    @cached_property
    def domain_field(self) -> Menu:
        """Whether files hold text or actions. It is asked only where they could be either."""
        return Menu("Read it as", name=f"{self._scope}domain", width=100, choices=as_choices(*self._domains()))

    @property
    def domain(self) -> str:
        return self[self.domain_field]

    @property
    def share_field(self) -> Text:
        return RUN_SHARE if self.start == SAVED_RUN else SHARE

    @cached_property
    def reading_fields(self) -> dict[Option, Field[str]]:
        """The fields for reading the files, where those leave a choice."""
        found = self.found
        if self.domain == "text":
            usual = {options.COLUMN: found.chosen("text", None), options.GROUP_BY: ["its file"]}
            offers = {options.COLUMN: found.text_columns(), options.GROUP_BY: found.labels("text")}
        else:
            usual = {options.EPISODE_COLUMN: [found.episode_column() or "none"]}
            offers = {options.EPISODE_COLUMN: found.labels("actions")}
        fields: dict[Option, Field[str]] = {}
        for option, columns in offers.items():
            choices = {"": next(iter(usual[option]), "Choose…")} | as_choices(*columns)
            choices.pop(choices[""], None)
            if columns:
                fields[option] = Menu(option.label, name=self._scope + option.name, width=150, choices=choices)
        if self.domain == "actions" and self.has_files:
            hint = f"{found.fps:g}, as it states" if found.fps else "optional"
            fields[options.FPS] = Text(options.FPS.label, name=f"{self._scope}fps", hint=hint, width=120)
        return fields

    @cached_property
    def column_ticks(self) -> dict[str, Tick]:
        """A tick for each column that could hold actions. At first those are ticked that the reader would take."""
        if self.domain != "actions":
            return {}
        stated = self.stated_reading
        episode_columns = stated.get(options.EPISODE_COLUMN.name) or []
        episode_columns = [episode_columns] if isinstance(episode_columns, str) else episode_columns
        usual = self.found.chosen("actions", stated.get(options.COLUMN.name), episode_columns)
        offered = [name for name in self.found.action_columns() if name not in episode_columns]
        return {name: Tick(name, "yes" if name in usual else "no", f"{self._scope}column {name}") for name in offered}

    @cached_property
    def dimensions(self) -> Dimensions:
        ticked = tuple(
            name for name in self.found.columns if name in self.column_ticks and self[self.column_ticks[name]]
        )
        own = {key: typed for key, typed in self.answers.items() if key.startswith(self._scope)}
        return Dimensions(self._scope, ticked, own)

    @cached_property
    def stated_reading(self) -> Keywords:
        """The keywords of the reader as far as they can be read, but for the ticks."""
        return self._pasted_reading() | self._values_of(self.reading_fields, lenient=True)

    def reading(self) -> Keywords:
        """Return the keywords of `load_text` or `load_actions`."""
        chosen = self._values_of(self.reading_fields)
        if any(tick.text_in(self.answers) != tick.default for tick in self.column_ticks.values()):
            if not self.dimensions.columns:
                raise ValueError("Nothing is ticked. Tick what holds the actions.")
            chosen[options.COLUMN.name] = list(self.dimensions.columns)
        return joined(chosen, self._pasted_reading())

    # Settings

    @cached_property
    def scheme_field(self) -> Menu:
        titles = {scheme.name: scheme.title[:1].upper() + scheme.title[1:] for scheme in schemes_for(self.domain)}
        return Menu("Scheme", name=f"{SET_UP}scheme for {self.domain}", choices=titles)

    @property
    def scheme(self) -> Scheme | None:
        """The scheme of a new run. A saved run and a model bring their own."""
        return SCHEMES[self[self.scheme_field]] if self.start == NOTHING else None

    @property
    def asks_purpose(self) -> bool:
        return self.scheme is not None and self.domain == "actions"

    @property
    def has_kinds(self) -> bool:
        """Whether a scheme is to be trained that takes the kinds and the bounds of dimensions."""
        return self.scheme is not None and options.ANGLES in self.scheme.options

    @property
    def common_bound(self) -> Any:
        """The error bound of the dimensions that have none of their own, as far as it can be read."""
        return (self._keywords | self._values_of(self.setting_fields, lenient=True)).get(options.MAX_ERROR.name)

    @cached_property
    def setting_fields(self) -> dict[Option, Field[str]]:
        """The fields of the common settings that apply. An error bound stays with its recording."""
        if self.scheme:
            offered: Iterable[Option] = self.scheme.options
        elif self.only_measures or self.domain == "actions":
            offered = ()
        else:
            offered = (options.BALANCE,) if self.start == SAVED_RUN else _FOR_A_MODEL
        scopes = {options.MAX_ERROR: self._scope}
        return {option: _field_of(option, scopes.get(option, SET_UP)) for option in offered if option.label}

    @property
    def hidden_labels(self) -> dict[str, None]:
        """The settings whose fields are not on show, so that a message must write them as Python."""
        shown = {*self.reading_fields, *self.setting_fields, *([options.COLUMN] if self.column_ticks else [])}
        every = {option for scheme in SCHEMES.values() for option in (*scheme.options, *options.READING[scheme.domain])}
        return {option.name: None for option in every - shown if option.label}

    # The plan

    def plan(self) -> Plan:
        """Read all the answers, or raise if one is missing, cannot be read, or would not apply."""
        keywords = read_keywords(self[KEYWORDS])
        self._check_given()
        reading = self.reading()
        opening = self._pasted(self._opening_names)
        splitting = {} if self.only_measures else self._pasted(_SPLITTING)
        rate = self._pasted([options.RESAMPLE.name] * (self.domain == "actions"))
        rest = {
            name: value for name, value in keywords.items() if name not in {**reading, **opening, **splitting, **rate}
        }
        other = "" if self.only_measures else self[OTHER]
        self._check_applies(rest, reading, other)
        purpose = self[PURPOSE] if self.asks_purpose else ""
        return Plan(
            source=self.source,
            location=self.location,
            domain=self.domain,
            reading=reading,
            dimensions=self.dimensions,
            fps=rate.get(options.RESAMPLE.name),
            share=0 if self.only_measures else self._share(),
            splitting=splitting,
            start=self.start,
            opened=self[OPENED] if self.start in (SAVED_RUN, MODEL) else "",
            opening=opening,
            only_measures=self.only_measures,
            scheme=self.scheme.name if self.scheme else None,
            purpose=purpose,
            settings=joined(self._values_of(self.setting_fields) | self._settings_for(purpose), rest),
            other=other,
        )

    def _check_given(self) -> None:
        if not self.location and self.source not in (CELL, NOTHING):
            missing = {"Path": "Give a file, a folder or a glob first.", "Paste": "Paste some text first."}
            raise ValueError(missing.get(self.source, self._state.upload.why_none))
        if self.start in (SAVED_RUN, MODEL) and not self[OPENED]:
            raise ValueError("Give the folder, the file or the hub name to start from.")

    def _check_applies(self, settings: Keywords, reading: Keywords, other: str) -> None:
        for name in settings:
            if name in _ASKED_ELSEWHERE:
                raise InputError(f"Leave {name}= out of “{KEYWORDS_LABEL}”: it has its own field, ", Setting(name), ".")
            if self.only_measures:
                raise ValueError(f"{name}= does not apply, since nothing is trained.")
            if self.start == SAVED_RUN and name != options.BALANCE.name:
                raise ValueError(f"{name}= does not apply, since a saved run goes on with the settings that it has.")
        if reading and not self.has_files and not other:
            raise ValueError(f"{next(iter(reading))}= does not apply, since no files are read.")

    def _settings_for(self, purpose: str) -> Keywords:
        """A policy's processor is given no start to count from. FAST counts from one only in the order 1."""
        if self.scheme and options.NEEDS_START not in self.scheme.options:
            return {options.ORDER.name: 1} if purpose == "own" else {}
        return {options.NEEDS_START.name: False} if purpose == "policy" else {}

    def _share(self) -> float | None:
        typed = self[self.share_field].replace("%", "").strip()
        if not typed:
            return None if self.start == SAVED_RUN else 0
        with suppress(InvalidOperation):
            if 0 <= (share := Decimal(typed.replace(",", ".")) / 100) < 1:
                return float(share)
        raise InputError(Setting("held_out"), f" is {typed!r:.60}, but must be from 0 to below 100.")

    def _values_of(self, fields: dict[Option, Field[str]], *, lenient: bool = False) -> Keywords:
        """Read the fields that are not at their defaults. While the user types, a `lenient` reading skips bad ones."""
        values = {}
        for option, field in fields.items():
            typed = self[field].strip() if isinstance(field, Text) else self[field]
            if typed:
                with suppress(*([ValueError] if lenient else [])):
                    values[option.name] = option.parse(read_words(typed) if option.syntax is syntax.TOKENS else typed)
        return values

    def _domains(self) -> tuple[str, ...]:
        if self.has_files:
            return self.found.domains or ("text", "actions")
        corpus = self._state.cell.corpus
        if self.source == CELL:
            return ("text",) if domain_of(corpus) == "text" else ("actions",)
        return ("actions",) if (self.source, self.location) == ("Sample", "actions") else ("text",)

    @cached_property
    def _keywords(self) -> Keywords:
        """The keywords as far as they can be read. `plan` refuses what is half typed."""
        with suppress(ValueError):
            return read_keywords(self[KEYWORDS])
        return {}

    def _pasted(self, names: Iterable[str]) -> Keywords:
        return {name: self._keywords[name] for name in names if name in self._keywords}

    def _pasted_reading(self) -> Keywords:
        names = [option.name for option in options.READING[self.domain]] + ["names"] * (self.domain == "actions")
        return self._pasted(name for name in names if name not in self._opening_names)

    @property
    def _opening_names(self) -> list[str]:
        """The keywords that go to the tokenizer that is opened, and so not to the recording or the trainer."""
        return [option.name for option in options.OPENING] if self.start in (SAVED_RUN, MODEL) else []

    @property
    def _place(self) -> str:
        subfolder = None if self._opening_names else self._keywords.get(options.SUBFOLDER.name)
        return os.path.join(self.location, str(subfolder)) if subfolder else self.location

    @cached_property
    def _scope(self) -> str:
        """What the keys of one source's own fields begin with. Another source starts with none of their answers."""
        return f"{SET_UP}{self.source} {'' if self.source == 'Paste' else self._place!r} "


def joined(in_fields: Keywords, as_python: Keywords) -> Keywords:
    """Join what the fields say with what is typed as Python, unless the two disagree."""
    for name in in_fields.keys() & as_python.keys():
        if in_fields[name] != as_python[name]:
            raise ValueError(
                f"The fields say {name}={in_fields[name]!r:.60}, and “{KEYWORDS_LABEL}” says {as_python[name]!r:.60}. "
                "Leave one of them out."
            )
    return in_fields | as_python


def as_percent(share: float) -> str:
    """Write a share so that its field gives back the very same number."""
    return f"{(Decimal(repr(float(share))) * 100).normalize():f}"


def _field_of(option: Option, scope: str) -> Field[str]:
    """Make an option's field, which is empty while the option is at its default."""
    name = scope + option.name
    if option.syntax is syntax.FLAG:
        choices = {"true": "yes", "false": "no"}
    elif option.choices:
        choices = as_choices(*option.choices)
    else:
        return Text(option.label, name=name, hint=option.default or option.syntax.example)
    default = option.default or "no"
    others = {value: label for value, label in choices.items() if label != default}
    return Menu(option.label, name=name, choices={"": default} | others)
