"""Stepping, rewinding and steering, for every scheme."""

from typing import Generic, Self

import workbench
from workbench.core.history import History
from workbench.core.merges import Merge, as_merges
from workbench.core.run import Ban
from workbench.core.task import Made, Pair, Task
from workbench.core.vocabulary import step_number
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_ATOMS, MAX_VOCAB_SIZE
from workbench.support.messages import InputError, Setting, warn
from workbench.support.progress import progress


class Trainer(Generic[Made]):
    """What every trainer can do. Threads may share one.

    `stop_reason` says why the last step could not be taken, if so. `run_history` serves this
    library's upper layers, and is not public.

    >>> isinstance(wb.make_trainer(["some text"]), wb.Trainer)
    True
    """

    def __init__(self, task: Task[Made]) -> None:
        self.run_history = History(task)
        self.stop_reason: str | None = None

    @property
    def n_merges(self) -> int:
        """The steps taken so far, admitted characters included."""
        return self.run_history.n_merges

    @property
    def vocab_size(self) -> int:
        """The size so far, special tokens included."""
        return self.run_history.vocab_size

    @property
    def merges(self) -> list[Merge]:
        """The steps taken so far, in order."""
        with self.run_history.lock:
            return self.run_history.merges()

    @property
    def bans(self) -> list[Ban]:
        """The banned pairs, each as (n_merges, left, right, offset)."""
        return list(self.run_history.bans)

    def candidates(self, n: int = 10, *, n_merges: int | None = None) -> list[Merge]:
        """The `n` best next merges, best first: now, or as they were after `n_merges` steps.

        >>> [merge.count for merge in wb.TextTrainer(["ababab"]).candidates()]
        [3, 2]
        """
        n = whole_number("n", n, 0, 2**40)
        with self.run_history.lock:
            best = self.run_history.best(n, step_number(n_merges, self.n_merges))
        return as_merges(best[best["count"] >= self.run_history.task.min_count], groups=self.run_history.task.groups)

    def step(self) -> Merge | None:
        """Take the best step. Returns None when there is none; `stop_reason` then says why.

        >>> trainer = wb.TextTrainer(["ab"])
        >>> trainer.step().id
        256
        >>> trainer.step(), trainer.stop_reason
        (None, 'no pair is left to merge')
        """
        with self.run_history.lock:
            taken = self._advance(1)
        return as_merges(taken, groups=self.run_history.task.groups)[0] if len(taken) else None

    def train(self, vocab_size: int) -> Self:
        """Step until the vocabulary has this size, special tokens included. Warns if it has to stop short.

        >>> wb.TextTrainer(wb.load_sample()).train(300).n_merges
        44
        """
        vocab_size = self._checked_size(vocab_size)
        with progress("Merging", vocab_size - self.vocab_size, " merges") as advance:
            while True:
                with self.run_history.lock:  # Threads with one goal must not pass it together.
                    n_wanted = vocab_size - self.vocab_size
                    if n_wanted <= 0:
                        break
                    self.run_history.plan(vocab_size)
                    n_taken = len(self._advance(n_wanted))
                if n_taken == 0:
                    warn(f"stopped at {self.vocab_size:,} of {vocab_size:,} tokens: {self.stop_reason}")
                    break
                advance(n_taken)
        return self

    def plan(self, vocab_size: int) -> Self:
        """Plan the phases for this size, as the first `train` would. It changes only Set-BPE that has no plan yet.

        >>> trainer = wb.make_trainer(wb.load_sample("actions")).plan(400)
        >>> trainer.train(400).merges[-1].offset > 0
        True
        """
        with self.run_history.lock:
            self.run_history.plan(whole_number(Setting("vocab_size"), vocab_size, 0, 2 * MAX_VOCAB_SIZE))
        return self

    def rewind(self, n_merges: int) -> Self:
        """Keep the first `n_merges` steps. Bans made after the last of them are lifted.

        >>> wb.TextTrainer(["low lower lowest"]).train(260).rewind(1).vocab_size
        257
        """
        with self.run_history.lock:
            self.run_history.rewind(step_number(n_merges, self.n_merges))
            self.stop_reason = None
        return self

    def force(self, left: int, right: int, offset: int = 0) -> Merge:
        """Merge this pair of ids next, whatever its rank. It must occur, so that the new token is reachable.

        Only Set-BPE has an `offset`: the time steps from `left` to `right`.

        >>> wb.TextTrainer(["ababab"]).force(ord("b"), ord("a")).count
        2
        """
        with self.run_history.lock:
            pair = self._checked_pair(left, right, offset)
            if self.run_history.is_banned(pair):
                raise ValueError(f"the pair ({left}, {right}) is banned; rewind to before the ban to merge it")
            if not self.run_history.force(pair):
                raise ValueError(
                    f"the pair ({left}, {right}) cannot be merged at this step: it does not occur in "
                    "the corpus as it is tokenized now, or its token would pass a limit"
                )
            self.stop_reason = None
            return self.merges[-1]

    def ban(self, left: int, right: int, offset: int = 0) -> None:
        """Pass over this pair of ids from now on. Rewinding to this step lifts the ban.

        A pair that is merged already is refused, since its token would stay.

        >>> trainer = wb.TextTrainer(["ababab"])
        >>> trainer.ban(ord("a"), ord("b"))
        >>> trainer.step().left == ord("b")
        True
        """
        with self.run_history.lock:
            pair = self._checked_pair(left, right, offset)
            self._refuse_merged(pair)
            if not self.run_history.is_banned(pair):
                self.run_history.ban(pair)

    def tokenizer(self, n_merges: int | None = None) -> Made:
        """The tokenizer as it is now, or as it was after `n_merges` steps. Training on leaves it unchanged.

        >>> trainer = wb.TextTrainer(["low lower lowest"]).train(258)
        >>> trainer.tokenizer().tokenize("low"), trainer.tokenizer(0).tokenize("low")
        (['low'], ['l', 'o', 'w'])
        """
        with self.run_history.lock:
            n_merges = step_number(n_merges, self.n_merges)
            rules = self.run_history.rules[:n_merges].copy()
            run = self.run_history.run().truncate(n_merges)
            task = self.run_history.task
        return task.build(rules, run)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.n_merges:,} merges, {self.vocab_size:,} tokens>"

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the saved run and the corpus that it resumes from."""
        with self.run_history.lock:
            arguments = ("resume", self.tokenizer(), self.run_history.task.prepared)
            return workbench.unpickle, arguments, {"stop_reason": self.stop_reason}

    def _checked_size(self, vocab_size: int) -> int:
        vocab_size = whole_number(Setting("vocab_size"), vocab_size, 0, MAX_VOCAB_SIZE)
        task = self.run_history.task
        task.check_room("vocab_size", vocab_size)
        if vocab_size < self.vocab_size:
            raise InputError(
                Setting("vocab_size"),
                f" {vocab_size:,} is below the current {self.vocab_size:,}; "
                f"use rewind({vocab_size - task.initial_vocab_size}) to go back",
            )
        return vocab_size

    def _checked_pair(self, left: int, right: int, offset: int) -> Pair:
        task = self.run_history.task
        last_id = task.last_id(self.n_merges)
        left = whole_number("left", left, 0, last_id)
        right = whole_number("right", right, 0, last_id)
        return task.as_pair(left, right, offset)

    def _refuse_merged(self, pair: Pair) -> None:
        rank = self.run_history.rank_of(pair)
        if rank is None:
            return
        n_merges = rank - (self.run_history.task.n_base_merges or 0)
        if n_merges < 0:
            raise InputError(
                f"the pair {pair[:2]} is a merge of ",
                Setting("base", ...),
                ", whose tokens all stay; prune drops tokens",
            )
        raise ValueError(f"the pair {pair[:2]} is merged already; call rewind({n_merges}), and ban it there")

    def _advance(self, n_steps: int) -> Array:
        taken = self.run_history.advance(n_steps)
        self.stop_reason = None if len(taken) else self._explain_stop()
        return taken

    def _explain_stop(self) -> str:
        best = self.run_history.best(1, self.n_merges)
        min_count = self.run_history.task.min_count
        if len(best) == 0:
            return "no pair is left to merge"
        if best["count"][0] < min_count:
            return f"the best pair has a count of {best['count'][0]:,}, below min_frequency={min_count:,}"
        return f"a vocabulary is limited to {MAX_VOCAB_SIZE:,} tokens and {MAX_VOCAB_ATOMS:,} atoms in all"
