"""A trainer's steps, which are the truth, and its engine, which is a cache of the corpus after some of them.

The engine is moved forward by replaying steps, and back by undoing them. It is built anew if it cannot undo, and after
an interruption.
Ctrl-C may arrive between any two lines here, so each leaves a state from which training can go on.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, NamedTuple

import numpy as np

from workbench.core.merges import STEP, Merge, are_same, as_merges, as_rules, rules_of
from workbench.core.run import Ban, Run
from workbench.core.task import Engine, Made, Pair, Task
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.progress import progress

STEPS_PER_CALL = 512


class _Steps(NamedTuple):
    """How far a run has come, and how it was steered. It is replaced as a whole, in one assignment."""

    n_merges: int = 0
    forced: tuple[int, ...] = ()
    bans: tuple[Ban, ...] = ()


class _Cached(NamedTuple):
    engine: Engine
    n_done: int  # the steps that it has taken
    n_valid: int  # how many of those are still the run's
    bans: tuple[Ban, ...]  # the bans that it has been given


class History(Generic[Made]):
    """The steps of a run, and an engine that follows them.

    Hold `lock` around any call that takes or drops steps, and around reads that must agree with each other.
    """

    def __init__(self, task: Task[Made]) -> None:
        self.task = task
        self.lock = threading.RLock()
        self._steps = _Steps()
        self._hold_out = task.hold_out
        self._buffer = np.zeros(STEPS_PER_CALL, task.step_type)  # the steps, and room for more
        self._merges: list[Merge] = []  # a prefix of the rules, converted
        self._cached: _Cached | None = None
        self._could_retreat = True  # what an engine last answered

    @property
    def n_merges(self) -> int:
        return self._steps.n_merges

    @property
    def vocab_size(self) -> int:
        return self.task.initial_vocab_size + self.n_merges

    @property
    def rules(self) -> Array:
        """The rules so far. This may be a view, which later steps overwrite."""
        return rules_of(self._buffer[: self.n_merges])

    @property
    def bans(self) -> tuple[Ban, ...]:
        return self._steps.bans

    def merges(self) -> list[Merge]:
        forced_ids = set(self._buffer["id"][list(self._steps.forced)].tolist())
        self._merges += as_merges(self._buffer[len(self._merges) : self.n_merges], forced_ids, self.task.groups)
        return list(self._merges)

    def run(self) -> Run:
        task = self.task
        steps = self._buffer[: self.n_merges]
        return Run(
            phases=task.phases(steps),
            fingerprint=task.fingerprint,
            forced=self._steps.forced,
            bans=self.bans,
            n_base_merges=task.n_base_merges,
            groups=task.groups,
            served=tuple(steps["group"].tolist()) if task.groups else (),
            extras=task.extras,
            hold_out=self._hold_out,
        )

    def made(self, tokenizer: Tokenizer) -> bool:
        """Tell whether this tokenizer holds exactly the run so far."""
        with self.lock:
            if tokenizer.run is None or tokenizer.run != self.run():
                return False
            own_rules = tokenizer.vocabulary.rules[tokenizer.run.first_rank :]
            return are_same(own_rules, self.rules)

    def is_near(self, n_merges: int) -> bool:
        """Tell whether the candidates at that step are likely to take no more than a few steps, forward or back."""
        cached = self._cached
        if cached is None or abs(cached.n_done - n_merges) > STEPS_PER_CALL:
            return False
        return self._could_retreat or cached.n_done <= n_merges

    def is_banned(self, pair: Pair) -> bool:
        return any(ban[1:] == pair for ban in self.bans)

    def rank_of(self, pair: Pair) -> int | None:
        """Return the rank of the rule that merges a pair, among those of any base and then the run's own."""
        rules = np.concatenate([self.task.base_rules, self.rules])
        left, right, offset = pair
        ranks = np.flatnonzero((rules["left"] == left) & (rules["right"] == right) & (rules["offset"] == offset))
        return int(ranks[0]) if len(ranks) else None

    def best(self, n: int, n_merges: int) -> Array:
        with self._engine_at(n_merges) as engine:
            return engine.best(n)

    def advance(self, n_steps: int) -> Array:
        """Take up to that many of the best steps, and return them."""
        n_steps = min(n_steps, STEPS_PER_CALL, MAX_VOCAB_SIZE - self.vocab_size)
        with self._engine_at(self.n_merges) as engine:
            taken = engine.advance(n_steps, self.task.min_count)
            self._record(taken)
        return taken

    def force(self, pair: Pair) -> bool:
        """Merge this pair next. If it cannot be merged, change nothing and return False."""
        if self.vocab_size >= MAX_VOCAB_SIZE:
            return False
        with self._engine_at(self.n_merges) as engine:
            taken = engine.apply(as_rules([(*pair, 0, 0)]))
            self._record(taken, is_forced=len(taken) > 0)
        return len(taken) > 0

    def ban(self, pair: Pair) -> None:
        with self._engine_at(self.n_merges) as engine:
            engine.ban(*pair)
            self._steps = self._steps._replace(bans=(*self.bans, Ban(self.n_merges, *pair)))

    def rewind(self, n_merges: int) -> None:
        forced = tuple(step for step in self._steps.forced if step < n_merges)
        bans = tuple(ban for ban in self.bans if ban.n_merges < n_merges)
        if self._cached is not None:
            self._cached = self._cached._replace(n_valid=min(self._cached.n_valid, n_merges))
        del self._merges[n_merges:]
        self._steps = _Steps(n_merges, forced, bans)

    def change_task(self, task: Task[Made]) -> None:
        """Go on with another task. After the first step, it must have the same fingerprint."""
        self._cached = None
        self.task = task

    def plan(self, vocab_size: int) -> None:
        """A run that has no plan yet takes this size as its plan. Its steps so far stay as they are."""
        planned = self.task.planned_for(vocab_size, self.rules)
        if planned is not self.task:
            self.change_task(planned)

    def take_over(self, rules: Array, run: Run) -> None:
        """Go on from a saved run of the same corpus and settings, before any step. `rules` include its base's."""
        if run.fingerprint != self.task.fingerprint:
            raise _wrong_corpus(self.task.fingerprint, run)
        steps = run.steps_of(rules) if self.task.step_type == STEP else rules
        self._buffer = steps[run.first_rank :].copy()
        self._steps = _Steps(len(self._buffer), run.forced, run.bans)
        self._hold_out = run.hold_out

    def _record(self, taken: Array, *, is_forced: bool = False) -> None:
        start = self.n_merges
        stop = start + len(taken)
        if stop > len(self._buffer):
            self._buffer = np.resize(self._buffer, 2 * stop)
        self._buffer[start:stop] = taken
        forced = (*self._steps.forced, start) if is_forced else self._steps.forced
        self._steps = _Steps(stop, forced, self.bans)

    @contextmanager
    def _engine_at(self, n_merges: int) -> Iterator[Engine]:
        """Lend the engine. It is kept afterwards only if nothing was raised, Ctrl-C included."""
        engine, n_done = self._engine_before(n_merges)
        if n_done < n_merges:
            replay(engine, self._buffer[:n_merges], n_done)
            self._with_bans(engine, n_merges)
        n_before = self.n_merges
        yield engine
        n_done = n_merges + self.n_merges - n_before
        self._cached = _Cached(engine, n_done, n_done, self._bans_at(n_done))

    def _engine_before(self, n_merges: int) -> tuple[Engine, int]:
        """Return an engine that has taken at most that many steps and has the bans due there, and how many it took."""
        cached = self._cached
        self._cached = None
        if cached is not None:
            n_done = min(cached.n_valid, n_merges)
            if (cached.n_done, cached.bans) == (n_done, self._bans_at(n_done)):
                return cached.engine, n_done
            self._could_retreat = cached.engine.retreat(cached.n_done - n_done)
            if self._could_retreat:
                return self._with_bans(cached.engine, n_done), n_done
            del cached  # Its memory is freed before the next is built.
        return self._with_bans(self.task.new_engine(), 0), 0

    def _bans_at(self, n_merges: int) -> tuple[Ban, ...]:
        return tuple(ban for ban in self.bans if ban.n_merges <= n_merges)

    def _with_bans(self, engine: Engine, n_merges: int) -> Engine:
        for ban in self._bans_at(n_merges):
            engine.ban(ban.left, ban.right, ban.offset)
        return engine


def replay(engine: Engine, steps: Array, n_done: int = 0) -> None:
    """Take the rest of these steps with an engine that has taken `n_done` of them."""
    with progress("Replaying merges", len(steps) - n_done, " merges") as advance:
        while n_done < len(steps):
            n_taken = len(engine.apply(steps[n_done : n_done + STEPS_PER_CALL]))
            if n_taken == 0:
                raise ValueError(f"merge {n_done:,} does not occur in this corpus, so cannot be replayed")
            n_done += n_taken
            advance(n_taken)


def _wrong_corpus(fingerprint: str, run: Run) -> ValueError:
    if run.hold_out is None:
        cause = (
            "The run does not store its split. Pass the same training part, such as corpus.hold_out(0.1)[0], with "
            "by_group=False or keep_repeats=True if it needs them. CHANGELOG.md lists files that it may have misread"
        )
    elif run.hold_out.share:
        cause = f"The run was trained on corpus.{run.hold_out}[0]"
    else:
        cause = "The run was trained on all of the corpus that it was given"
    return ValueError(
        f"this is not the corpus that the run was trained on (fingerprint {fingerprint}, not {run.fingerprint}). "
        f"{cause}. Repeat any other step that made its data, such as deduplicated(). "
        "On another corpus, start a new run, or extend a text tokenizer with TextTrainer(corpus, base=...)"
    )
