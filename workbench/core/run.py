"""The record of how a tokenizer was trained: enough to resume or replay the run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np

import workbench
from workbench.core.merges import as_steps
from workbench.support.arrays import Array
from workbench.support.checks import true_or_false, whole_number
from workbench.support.limits import MAX_VOCAB_SIZE

Settings = Mapping[str, Any]


class Ban(NamedTuple):
    """A pair that was banned when `n_merges` steps had been taken."""

    n_merges: int
    left: int
    right: int
    offset: int

    def __reduce__(self) -> tuple[object, ...]:
        return workbench.unpickle, ("ban", *self)


class HoldOut(NamedTuple):
    """The arguments of the call to `hold_out` whose training part a corpus is. A share of 0 means a whole corpus."""

    share: float = 0.0
    seed: int = 0
    by_group: bool = True
    keep_repeats: bool = False

    @classmethod
    def of(cls, share: float, seed: object, by_group: bool = True, keep_repeats: bool = False) -> "HoldOut":
        """Record a call. A seed that is no whole number cannot be stored, so its part counts as a whole corpus."""
        if type(seed) is not int or abs(seed) > 2**64:
            return cls()
        return cls(float(share), seed, bool(by_group), bool(keep_repeats))

    def __str__(self) -> str:
        """Write the call as a person would, without the arguments that are at their defaults."""
        keywords = {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}
        arguments = [str(keywords.pop("share", 0)), *(f"{name}={value}" for name, value in keywords.items())]
        return f"hold_out({', '.join(arguments)})"

    def __reduce__(self) -> tuple[object, ...]:
        return workbench.unpickle, ("hold_out", *self)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "HoldOut":
        if not 0 <= saved["share"] < 1:
            raise ValueError(f"hold_out.share is {saved['share']}, outside 0–1")
        return cls(
            share=float(saved["share"]),
            seed=whole_number("hold_out.seed", saved["seed"], -(2**64), 2**64),
            by_group=true_or_false("hold_out.by_group", saved["by_group"]),
            keep_repeats=true_or_false("hold_out.keep_repeats", saved["keep_repeats"]),
        )


def hold_out_of(corpus: object) -> HoldOut:
    """Return the `held_out_by` of a corpus, or the one that all the split robots of a mapping share."""
    if hasattr(type(corpus), "held_out_by"):  # The class is asked, since a table may have such a column.
        return cast(Any, corpus).held_out_by
    if not isinstance(corpus, Mapping):
        return HoldOut()
    calls = set(map(hold_out_of, corpus.values())) - {HoldOut()}
    return calls.pop() if len(calls) == 1 else HoldOut()


class Phase(NamedTuple):
    """Consecutive steps under one set of rules. One that is still to come has no steps."""

    name: str
    n_merges: int
    settings: Settings
    planned_size: int | None = None  # the vocabulary size from which it is due, if it follows another


PhasesOf = Callable[[Settings, Array], tuple[Phase, ...]]
"""How a scheme divides the rules of a run that has these settings."""


def single_phase(settings: Settings, rules: Array) -> tuple[Phase, ...]:
    return (Phase("merges", len(rules), settings),)


@dataclass(frozen=True)
class Run:
    """The steps that made the last `n_merges` rules of a tokenizer. Steps count from 0, after any base's rules."""

    phases: tuple[Phase, ...]
    fingerprint: str  # a digest of what it was trained on
    forced: tuple[int, ...] = ()
    bans: tuple[Ban, ...] = ()
    n_base_merges: int | None = None  # the rules of the tokenizer that it extends; None if it began from atoms
    groups: tuple[str, ...] = ()  # the names of a balanced run's groups
    served: tuple[int, ...] = ()  # the group that each step of a balanced run served, or -1 if it was forced
    extras: Mapping[str, Any] = field(default_factory=dict)  # what else its scheme needs to resume; "kept" in a file
    hold_out: HoldOut | None = None  # how its corpus was split off; None if it began before runs stored that

    @property
    def n_merges(self) -> int:
        return sum(phase.n_merges for phase in self.phases)

    @property
    def first_rank(self) -> int:
        """The rank of its first step among the tokenizer's rules."""
        return self.n_base_merges or 0

    @property
    def settings(self) -> dict[str, Any]:
        """The settings of all phases, by the names that `make_trainer` takes."""
        return {name: value for phase in self.phases for name, value in phase.settings.items()}

    @property
    def next_phase(self) -> Phase | None:
        """The first of the phases that have not begun, the opening one aside."""
        upcoming = None
        for phase in reversed(self.phases[1:]):
            if phase.n_merges:
                break
            upcoming = phase
        return upcoming

    def phase_of(self, step: int) -> Phase:
        for phase in self.phases:
            if step < phase.n_merges:
                return phase
            step -= phase.n_merges
        raise IndexError("the run has not taken that step")

    def steps_of(self, rules: Array) -> Array:
        """Return its tokenizer's rules as steps. A base's have phase 0 and no group."""
        steps = as_steps(rules)
        own = steps[self.first_rank :]
        own["phase"] = np.repeat(range(len(self.phases)), [phase.n_merges for phase in self.phases])
        if self.groups:
            own["group"] = self.served
        return steps

    def truncate(self, n_merges: int) -> "Run":
        phases = []
        n_left = n_merges
        for phase in self.phases:
            phases.append(phase._replace(n_merges=min(phase.n_merges, n_left)))
            n_left -= phases[-1].n_merges
        forced = tuple(step for step in self.forced if step < n_merges)
        bans = tuple(ban for ban in self.bans if ban.n_merges <= n_merges)
        return replace(self, phases=tuple(phases), forced=forced, bans=bans, served=self.served[:n_merges])

    def to_json(self) -> dict[str, Any]:
        saved = {
            "settings": self.settings,
            "fingerprint": self.fingerprint,
            "n_merges": self.n_merges,
            "forced": list(self.forced),
            "bans": [list(ban) for ban in self.bans],
        }
        if self.groups:
            saved |= {"groups": list(self.groups), "served": list(self.served)}
        if self.extras:
            saved["kept"] = dict(self.extras)
        if self.hold_out is not None:
            saved["hold_out"] = self.hold_out._asdict()
        return saved

    @classmethod
    def from_json(
        cls, saved: Mapping[str, Any] | None, rules: Array, phases_of: PhasesOf = single_phase
    ) -> "Run | None":
        """Read a saved run, trusting nothing in it. `rules` are all those of the tokenizer."""
        if saved is None:
            return None
        n_merges = whole_number("run.n_merges", saved["n_merges"], 0, len(rules))
        n_base_merges = len(rules) - n_merges
        settings = dict(saved["settings"])
        extends = settings.pop("extends", False)
        if n_base_merges and not extends:
            raise ValueError(f"the run has {n_merges:,} of the {len(rules):,} merges, but extends nothing")
        groups = tuple(map(str, saved.get("groups", ())))
        served = tuple(whole_number("a step's group", group, -1, len(groups) - 1) for group in saved.get("served", ()))
        if len(served) != (n_merges if groups else 0):
            raise ValueError(f"the run names the groups of {len(served):,} of its {n_merges:,} steps")
        return cls(
            phases=phases_of(settings, rules[n_base_merges:]),
            fingerprint=str(saved["fingerprint"]),
            forced=tuple(whole_number("a forced step", step, 0, n_merges - 1) for step in saved["forced"]),
            bans=tuple(map(_saved_ban, saved["bans"])),
            n_base_merges=n_base_merges if extends else None,
            groups=groups,
            served=served,
            extras=dict(saved.get("kept", {})),
            hold_out=HoldOut.from_json(saved["hold_out"]) if "hold_out" in saved else None,
        )


def _saved_ban(entries: list[object]) -> Ban:
    return Ban(*(whole_number("a ban's entry", entry, 0, MAX_VOCAB_SIZE) for entry in entries))
