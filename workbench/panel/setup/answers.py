"""The set-up's answers as a whole: its data, what it starts from, and its settings. A start reads nothing else."""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import TypeVar

from workbench import options
from workbench.options import BALANCE, NEEDS_START, ORDER, RESAMPLE, Option, syntax
from workbench.panel.fields import Field, Location, Menu, Text, Tick, Toggles, Typed, as_choices
from workbench.panel.setup.keywords import Keywords, joined, read_keywords, read_words
from workbench.panel.setup.source import CELL, NOTHING, Source
from workbench.panel.state import SET_UP, State, set_up_of
from workbench.panel.wording import KEYWORDS_LABEL
from workbench.schemes import SCHEMES, schemes_for
from workbench.support.messages import InputError, Setting

Value = TypeVar("Value")

SAVED_RUN = "A saved run"
MODEL = "A model"
START = f"{SET_UP}start"
SHARE = Text("Held out (%)", "10", f"{SET_UP}share", width=90)
RUN_SHARE = Text("Held out (%)", name=f"{SET_UP}run's share", hint="as the run did", width=110)
OTHER = Location("Or measure on other files", name=f"{SET_UP}other", hint="optional; they are read in the same way")
OPENED = Location("Folder, file or hub name", name=f"{SET_UP}opened", hint="tokenizer, or openai-community/gpt2")
ONLY_MEASURE = Tick("Only measure it on the data, and train nothing", name=f"{SET_UP}only measure")
KEYWORDS = Text(KEYWORDS_LABEL, name=f"{SET_UP}keywords")
PURPOSES = {
    "policy": "A policy in openpi or LeRobot",
    "own": "My own code, which has the previous action",
    "actioncodec2": "ActionCodec2",
}
FORMATS_BY_PURPOSE = {"policy": "processor", "actioncodec2": "actioncodec2"}
PURPOSE = Menu("What is it for?", name=f"{SET_UP}purpose", choices={"": "Choose…", **PURPOSES})
AS_LOADED = Tick("The data is as my policy's loader gives it, after any normalising", name=f"{SET_UP}as loaded")

_SPLITTING = ("seed", "by_group", "keep_repeats")
_FOR_ROBOT = ("horizon", "scaling")  # FAST+ takes these along with the data.
_ASKED_ELSEWHERE = ("scheme", "held_out", "base", "vocab_size")


def scheme_menu(domain: str) -> Menu:
    titles = {scheme.name: scheme.title[:1].upper() + scheme.title[1:] for scheme in schemes_for(domain)}
    return Menu("Scheme", name=f"{SET_UP}scheme for {domain}", choices=titles)


class SetUp:
    """The set-up with some answers. Which fields it has depends on those, and what is not on show does not apply.

    Each keyword that is typed as Python goes to the first call that takes it: opening, reading, splitting or training.
    """

    def __init__(self, state: State, typed: Typed) -> None:
        self.cell = state.cell
        self.answers = set_up_of(typed)
        starts = as_choices(NOTHING, SAVED_RUN, MODEL, *([CELL] if self.cell.tokenizer or self.cell.trainer else []))
        self.toggles = Toggles("Start from", name=START, choices=starts)
        self.start = self[self.toggles]
        self.has_path = self.start in (SAVED_RUN, MODEL)
        self.resumes = self.start == SAVED_RUN or (self.start == CELL and self.cell.trainer is not None)
        self.only_measures = self.start != NOTHING and self[ONLY_MEASURE]
        self.share_field = RUN_SHARE if self.resumes else SHARE
        self.other = "" if self.only_measures else self[OTHER]

        self._keywords: Keywords = {}
        with suppress(ValueError):  # `check` refuses what is half typed.
            self._keywords = read_keywords(self[KEYWORDS])
        self.opening = self._take(option.name for option in options.OPENING if self.has_path)
        self.source = Source(state, self.answers, dict(self._keywords), is_optional=self.only_measures)
        self._take(self.source.pasted)
        self.splitting = self._take(() if self.only_measures else _SPLITTING)
        self.for_robot = self._take(_FOR_ROBOT if self.only_measures else ())
        self.fps = self._take([RESAMPLE.name] if self.source.domain == "actions" else []).get(RESAMPLE.name)

        self.scheme = SCHEMES[self[scheme_menu(self.source.domain)]] if self.start == NOTHING else None
        self.has_kinds = self.scheme is not None and options.ANGLES in self.scheme.options
        self.asks_purpose = self.scheme is not None and self.scheme.domain == "actions"
        self.purpose = self[PURPOSE] if self.asks_purpose else ""
        self.fields = {option: self._field_of(option) for option in self._common_options() if option.label}

    def __getitem__(self, field: Field[Value]) -> Value:
        return field.read(self.answers)

    @property
    def opened_name(self) -> str:
        if self.start == CELL:
            return "the cell's run" if self.resumes else "the cell's tokenizer"
        return self[OPENED] if self.has_path else ""

    @property
    def labels(self) -> dict[str, str]:
        """The labels of the settings that have a field on show, for messages."""
        shown = [*self.source.fields, *self.fields, *([options.COLUMN] if self.source.found.columns else [])]
        return {option.name: option.label for option in shown}

    @property
    def run_answers(self) -> tuple[object, ...]:
        """All that is on show, but for the other files to measure on. Equal answers give the same run."""
        source = self.source
        data = (source.kind, source.location, source.own_answers, self.only_measures or self[self.share_field])
        settings = (self.scheme, self.purpose, self[KEYWORDS], *(self[field] for field in self.fields.values()))
        return *data, self.start, self.opened_name, *settings

    @property
    def lacks_purpose(self) -> bool:
        """Whether a robot's tokenizer is to be trained, and nothing says if it may count from a start."""
        return self.asks_purpose and not self.purpose and self._start_option.name not in self._keywords

    def check(self) -> None:
        """Raise if an answer is missing, cannot be read, or would not apply."""
        read_keywords(self[KEYWORDS])
        self.source.check()
        if self.has_path and not self[OPENED]:
            raise ValueError("Give the folder, the file or the hub name to start from.")
        if self.source.reading() and not self.source.has_files and not self.other:
            raise ValueError(f"{next(iter(self.source.pasted))}= does not apply, since no files are read.")
        if self.purpose == "policy" and not self[AS_LOADED]:
            raise ValueError("Under Settings, confirm that the data is as your policy's loader gives it.")
        self.share()
        self.settings()

    def share(self) -> float | None:
        """Return the share to hold out, or None for the split that a saved run stores."""
        typed = "0" if self.only_measures else self[self.share_field].replace("%", "").strip()
        if not typed:
            return None if self.resumes else 0
        with suppress(InvalidOperation):
            if 0 <= (share := Decimal(typed.replace(",", ".")) / 100) < 1:
                return float(share)
        raise InputError(Setting("held_out"), f" is {typed!r:.60}, but must be from 0 to below 100.")

    def settings(self) -> Keywords:
        """Return the keywords of the trainer, but for those of single dimensions."""
        for name in self._keywords:
            if name in _ASKED_ELSEWHERE:
                raise InputError(f"Leave {name}= out of “{KEYWORDS_LABEL}”: it has its own field, ", Setting(name), ".")
            if self.only_measures:
                raise ValueError(f"{name}= does not apply, since nothing is trained.")
            if self.resumes and name != BALANCE.name:
                raise ValueError(f"{name}= does not apply, since a saved run goes on with the settings that it has.")
        chosen = {}
        for option, field in self.fields.items():
            if typed := self[field].strip():
                chosen[option.name] = option.parse(read_words(typed) if option.syntax is syntax.TOKENS else typed)
        by_purpose = {(NEEDS_START, "policy"): False, (ORDER, "own"): 1}
        if (self._start_option, self.purpose) in by_purpose:
            chosen[self._start_option.name] = by_purpose[self._start_option, self.purpose]
        return joined(chosen, self._keywords)

    @property
    def _start_option(self) -> Option:
        """The setting that decides whether tokens count from a start. FAST's do only in the order 1."""
        return ORDER if self.scheme and NEEDS_START not in self.scheme.options else NEEDS_START

    def _take(self, names: Iterable[str]) -> Keywords:
        return {name: self._keywords.pop(name) for name in names if name in self._keywords}

    def _common_options(self) -> Iterable[Option]:
        if self.scheme:
            return self.scheme.options
        if self.only_measures or self.source.domain == "actions":
            return ()
        return (BALANCE,) if self.resumes else (BALANCE, options.SUPERWORDS_FROM)

    def _field_of(self, option: Option) -> Field[str]:
        """Make an option's field, which is empty at its default. An error bound stays with its recording."""
        name = (self.source.scope if option is options.MAX_ERROR else SET_UP) + option.name
        choices = {"true": "yes", "false": "no"} if option.syntax is syntax.FLAG else as_choices(*option.choices)
        default = option.default
        if option is options.HORIZON and self.scheme:
            default = "whole episodes" if options.LOOKAHEAD in self.scheme.options else "one second"
        if option in options.COUNTING and self.source.holds_counts:
            default = "as it was counted"
        if not choices:
            return Text(option.label, name=name, hint=default or option.syntax.example)
        others = {value: label for value, label in choices.items() if label != default}
        return Menu(option.label, name=name, choices={"": default} | others)


def as_percent(share: float) -> str:
    """Write a share so that its field gives back the very same number."""
    return f"{(Decimal(repr(float(share))) * 100).normalize():f}"
