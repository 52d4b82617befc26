"""Stepping, rewinding and steering, for every scheme.

The list of steps is the truth. An engine is a cache of the corpus after some of those steps: it is
moved forward by replaying them, and built anew to go back or after an interruption.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from workbench.core.merges import RULE, Merge, as_merges, as_rules
from workbench.core.run import Ban, Run
from workbench.core.tokenizer import Tokenizer
from workbench.support.checks import MAX_VOCAB_ATOMS, MAX_VOCAB_SIZE, Array, whole_number
from workbench.support.progress import progress
from workbench.support.warnings import warn

Made = TypeVar("Made", bound=Tokenizer)
_STEPS_PER_CALL = 512


class Engine(Protocol):
    """Every call does a bounded amount of work, so it may take fewer steps than asked."""

    def advance(self, n_steps: int, min_count: int) -> Array:
        """Take the best steps and return them. Returns none only if none can be taken."""

    def apply(self, rules: Array) -> Array:
        """Take the given steps and return them, counted. Returns none if the first cannot be taken."""

    def best(self, n: int) -> Array: ...

    def ban(self, left: int, right: int, offset: int) -> None: ...


class Trainer(ABC, Generic[Made]):
    """What every trainer can do. `stop_reason` says why the last step could not be taken, if so."""

    def __init__(self, initial_vocab_size: int, settings: dict[str, Any], min_count: int = 1) -> None:
        self._initial_vocab_size, self._settings, self._min_count = initial_vocab_size, settings, min_count
        self._rules, self._n_merges = np.zeros(_STEPS_PER_CALL, RULE), 0
        self._merges: list[Merge] = []  # a prefix of the rules, converted
        self._forced: list[int] = []
        self._bans: list[Ban] = []
        self._engine: tuple[Engine, int] | None = None
        self._lock = threading.RLock()
        self.stop_reason: str | None = None

    @abstractmethod
    def _new_engine(self) -> Engine: ...

    @abstractmethod
    def _build(self, rules: Array, run: Run) -> Made: ...

    @abstractmethod
    def _hash_corpus(self) -> str: ...

    @abstractmethod
    def _corpus(self) -> Any:
        """What was trained on, for the panel to measure, or None if it cannot."""

    @cached_property
    def _fingerprint(self) -> str:
        return self._hash_corpus()

    @property
    def n_merges(self) -> int:
        """The steps taken so far, admitted characters included."""
        return self._n_merges

    @property
    def vocab_size(self) -> int:
        """The size so far, special tokens included."""
        return self._initial_vocab_size + self._n_merges

    @property
    def merges(self) -> list[Merge]:
        with self._lock:
            forced_ids = set(self._rules["id"][self._forced].tolist())
            self._merges += as_merges(self._rules[len(self._merges) : self._n_merges], forced_ids)
            return list(self._merges)

    @property
    def bans(self) -> list[Ban]:
        return list(self._bans)

    def candidates(self, n: int = 10, *, n_merges: int | None = None) -> list[Merge]:
        """The best next merges, best first: now, or as they were after `n_merges` steps."""
        n = whole_number("n", n, 0, 2**40)
        with self._lock, self._engine_at(self._step_number(n_merges)) as engine:
            best = engine.best(n)
        return as_merges(best[best["count"] >= self._min_count])

    def step(self) -> Merge | None:
        """Take the best step. Returns None when there is none; `stop_reason` then says why."""
        taken = self._advance(1)
        return as_merges(taken)[0] if len(taken) else None

    def train(self, vocab_size: int) -> Self:
        """Step until the vocabulary has this size. Warns if it has to stop short."""
        vocab_size = whole_number("vocab_size", vocab_size, 0, MAX_VOCAB_SIZE)
        if vocab_size < self._initial_vocab_size:
            raise ValueError(
                f"vocab_size {vocab_size:,} is smaller than the alphabet and special tokens; "
                f"ask for at least {self._initial_vocab_size:,}"
            )
        if vocab_size < self.vocab_size:
            raise ValueError(
                f"vocab_size {vocab_size:,} is below the current {self.vocab_size:,}; "
                f"use rewind({vocab_size - self._initial_vocab_size}) to go back"
            )
        with progress("Merging", vocab_size - self.vocab_size, " merges") as advance:
            while self.vocab_size < vocab_size:
                taken = self._advance(min(vocab_size - self.vocab_size, _STEPS_PER_CALL))
                if len(taken) == 0:
                    message = f"stopped at {self.vocab_size:,} of {vocab_size:,} tokens: {self.stop_reason}"
                    warn(message)
                    break
                advance(len(taken))
        return self

    def rewind(self, n_merges: int) -> Self:
        """Keep the first `n_merges` steps. Bans made after the last of them are lifted."""
        with self._lock:
            n_merges = self._step_number(n_merges)
            forced = [step for step in self._forced if step < n_merges]
            bans = [ban for ban in self._bans if ban.n_merges < n_merges]
            if bans != self._bans or (self._engine and self._engine[1] > n_merges):
                self._engine = None
            del self._merges[n_merges:]
            self._n_merges, self._forced, self._bans, self.stop_reason = n_merges, forced, bans, None
        return self

    def force(self, left: int, right: int, offset: int = 0) -> Merge:
        """Merge this pair next, whatever its rank. It must occur, so that the new token is reachable."""
        with self._lock:
            pair = self._checked_pair(left, right, offset)
            if any(ban[1:] == pair for ban in self._bans):
                raise ValueError(f"the pair ({left}, {right}) is banned; rewind to before the ban to merge it")
            with self._engine_at(self._n_merges) as engine:
                taken = engine.apply(as_rules([(*pair, 0, 0)] * (self.vocab_size < MAX_VOCAB_SIZE)))
                self._record(taken)
            if len(taken) == 0:
                raise ValueError(
                    f"the pair ({left}, {right}) cannot be merged at this step: it does not occur in "
                    "the corpus as it is tokenized now, or its token would pass a limit"
                )
            self._forced.append(self._n_merges - 1)
            return self.merges[-1]

    def ban(self, left: int, right: int, offset: int = 0) -> None:
        """Pass over this pair from now on. Rewinding to this step lifts the ban."""
        with self._lock:
            pair = self._checked_pair(left, right, offset)
            if all(ban[1:] != pair for ban in self._bans):
                with self._engine_at(self._n_merges) as engine:
                    engine.ban(*pair)
                    self._bans.append(Ban(self._n_merges, *pair))

    def tokenizer(self, n_merges: int | None = None) -> Made:
        """The tokenizer as it is now, or as it was after `n_merges` steps. Training on leaves it unchanged."""
        with self._lock:
            n_merges = self._step_number(n_merges)
            rules, run = self._rules[:n_merges].copy(), self._run(n_merges)
        return self._build(rules, run)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._n_merges:,} merges, {self.vocab_size:,} tokens>"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_engine": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())

    def _take_over(self, rules: Array, run: Run) -> None:
        """Go on from a saved run of the same corpus and settings."""
        if run.fingerprint != self._fingerprint:
            raise ValueError(
                f"this is not the corpus that the run was trained on (fingerprint {self._fingerprint}, "
                f"not {run.fingerprint}). The panel and reports train on corpus.hold_out(0.1)[0]. "
                "To go on with another text, use TextTrainer(corpus, base=tokenizer)"
            )
        self._rules, self._n_merges = rules.copy(), len(rules)
        self._forced, self._bans, self._engine = list(run.forced), list(run.bans), None

    def _run(self, n_merges: int) -> Run:
        run = Run(self._settings, self._fingerprint, self._n_merges, tuple(self._forced), tuple(self._bans))
        return run.truncate(n_merges)

    def _step_number(self, n_merges: int | None) -> int:
        return self._n_merges if n_merges is None else whole_number("n_merges", n_merges, 0, self._n_merges)

    def _last_id(self) -> int:
        """The highest id that can be part of a pair. Any above it will be given to later merges."""
        return self.vocab_size - 1

    def _checked_pair(self, left: int, right: int, offset: int) -> tuple[int, int, int]:
        last_id = self._last_id()
        return self._as_rule(whole_number("left", left, 0, last_id), whole_number("right", right, 0, last_id), offset)

    def _as_rule(self, left: int, right: int, offset: int) -> tuple[int, int, int]:
        return left, right, whole_number("offset, which only Set-BPE has,", offset, 0, 0)

    @contextmanager
    def _engine_at(self, n_merges: int) -> Iterator[Engine]:
        """Lend the engine. It is kept afterwards only if nothing was raised, Ctrl-C included."""
        kept, self._engine = self._engine, None
        if kept is None or kept[1] > n_merges:
            kept = None  # free its memory first
            engine = self._new_engine()
            self._catch_up(engine, 0, n_merges)
        else:
            engine = kept[0]
            if kept[1] < n_merges:
                self._catch_up(engine, kept[1], n_merges)
        n_before = self._n_merges
        yield engine
        self._engine = engine, n_merges + self._n_merges - n_before

    def _catch_up(self, engine: Engine, n_done: int, n_merges: int) -> None:
        with progress("Replaying merges", n_merges - n_done, " merges") as advance:
            while n_done < n_merges:
                wanted = self._rules[n_done : min(n_merges, n_done + _STEPS_PER_CALL)]
                n_taken = len(engine.apply(wanted))
                if n_taken == 0:
                    raise ValueError(f"merge {n_done:,} does not occur in this corpus, so cannot be replayed")
                n_done += n_taken
                advance(n_taken)
        for ban in self._bans:
            if ban.n_merges <= n_merges:
                engine.ban(ban.left, ban.right, ban.offset)

    def _advance(self, n_steps: int) -> Array:
        with self._lock, self._engine_at(self._n_merges) as engine:
            taken = engine.advance(min(n_steps, MAX_VOCAB_SIZE - self.vocab_size), self._min_count)
            self._record(taken)
            if len(taken) == 0:
                self.stop_reason = self._explain_stop(engine.best(1))
        return taken

    def _record(self, taken: Array) -> None:
        stop = self._n_merges + len(taken)
        if stop > len(self._rules):
            self._rules = np.resize(self._rules, 2 * stop)
        self._rules[self._n_merges : stop] = taken
        self._n_merges, self.stop_reason = stop, None

    def _explain_stop(self, best: Array) -> str:
        if len(best) == 0:
            return "no pair is left to merge"
        if best["count"][0] < self._min_count:
            return f"the best pair has a count of {best['count'][0]:,}, below min_frequency={self._min_count:,}"
        return f"a vocabulary is limited to {MAX_VOCAB_SIZE:,} tokens and {MAX_VOCAB_ATOMS:,} atoms in all"
