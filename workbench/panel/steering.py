"""Going back to a step of a run, to go on from there in another way. What fails leaves the run as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from workbench.core.run import Ban, Run
from workbench.core.task import Pair
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.support.arrays import Array

Verb = Literal["force", "ban"]


class Steering(NamedTuple):
    n_merges: int  # the number of the run's own merges before it
    verb: Verb
    pair: Pair


def steerings_of(run: Run, rules: Array) -> list[Steering]:
    """List a run's bans and forced merges in order, a step's bans first. `rules` include those of any base."""
    steerings = [Steering(ban.n_merges, "ban", (ban.left, ban.right, ban.offset)) for ban in run.bans]
    for step in run.forced:
        left, right, offset, _, _ = rules[run.first_rank + step].item()
        steerings.append(Steering(step, "force", (left, right, offset)))
    return sorted(steerings, key=lambda each: (each.n_merges, each.verb))


def steer_at(trainer: Trainer[Tokenizer], n_merges: int, verb: Verb, pair: Pair, *, is_trial: bool = False) -> None:
    """Drop the steps after `n_merges`, keeping the bans made there, and force or ban. A trial only raises or not."""
    with _branch(trainer, n_merges, lifted=None, is_trial=is_trial):
        _refuse_settled(trainer, pair)
        if verb == "force":
            trainer.force(*pair)
        else:
            trainer.ban(*pair)


def lift_ban(trainer: Trainer[Tokenizer], ban: Ban) -> None:
    """Go back to the step at which a ban was made, with every other ban that was in force there."""
    if ban not in trainer.bans:
        raise ValueError("That ban has been lifted already.")
    with _branch(trainer, ban.n_merges, lifted=ban, is_trial=False):
        pass


def _refuse_settled(trainer: Trainer[Tokenizer], pair: Pair) -> None:
    history = trainer.run_history
    left, right, offset = history.task.as_pair(*pair)
    if history.is_banned((left, right, offset)):
        raise ValueError("That pair is banned already. Lift its ban to merge it.")
    rank = history.rank_of((left, right, offset))
    if rank is not None:
        is_own = rank >= (history.task.n_base_merges or 0)
        remedy = f"To steer it, go back to merge {rank:,}." if is_own else "That is in the tokenizer that is extended."
        raise ValueError(f"That pair was merged already, as merge {rank + 1:,}. {remedy}")


@contextmanager
def _branch(trainer: Trainer[Tokenizer], n_merges: int, lifted: Ban | None, *, is_trial: bool) -> Iterator[None]:
    """Within the block the run ends at that step. It is whole again afterwards if anything is raised, Pause too."""
    history = trainer.run_history
    with history.lock:
        if n_merges == trainer.n_merges and lifted is None and not is_trial:
            yield
            return
        whole = trainer.tokenizer()
        assert whole.run
        is_settled = False
        try:
            made_there = [ban for ban in trainer.bans if ban.n_merges == n_merges and ban != lifted]
            trainer.rewind(n_merges)
            for ban in made_there:
                history.ban((ban.left, ban.right, ban.offset))
            yield
            is_settled = not is_trial
        finally:
            if not is_settled:
                trainer.rewind(n_merges)
                history.take_over(whole.vocabulary.rules, whole.run)
