"""What each robot pays for sharing a vocabulary."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import pandas as pd

from workbench.actions.episodes import Episodes
from workbench.analysis.distortion import errors, worst_in_bounds
from workbench.analysis.domains import Actions, is_shared
from workbench.analysis.robots import members, terms_of
from workbench.analysis.usage import measure, rates
from workbench.options import LOOKAHEAD
from workbench.schemes import scheme_named
from workbench.support.messages import collecting_warnings
from workbench.support.threads import map_on
from workbench.training import make_trainer

if TYPE_CHECKING:
    from workbench import SharedTokenizer


def sharing_costs(
    shared: "SharedTokenizer",
    training: Mapping[str, Actions],
    measured: Mapping[str, Actions],
    *,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """A row per `robot` of `measured`: its tokens and errors, against a vocabulary of its own.

    That is trained here, on the robot's part of `training`, with the same size and settings. `growth` is the share of
    tokens that sharing adds, and `own_vocab_size` is smaller where the robot's own data ran out of pairs.

    >>> arm = wb.load_sample("actions")
    >>> shared = wb.make_trainer({"arm": arm}, "tube").train(200).tokenizer()
    >>> wb.analysis.sharing_costs(shared, {"arm": arm}, {"arm": arm})[["robot", "growth"]]
      robot  growth
    0   arm     0.0
    """
    if not is_shared(shared):
        raise TypeError(f"sharing_costs needs a SharedTokenizer, not {shared!r:.60}")
    recordings = {name: episodes for name, _, episodes in members(shared, training)}
    robots = members(shared, measured)
    jobs = []
    for name, tokenizer, episodes in robots:
        if name not in recordings:
            raise ValueError(f"robot {name!r} is measured, but training has only {', '.join(recordings)}")
        settings = terms_of(tokenizer.quantizer)
        if LOOKAHEAD in scheme_named(shared.scheme).options:
            settings[LOOKAHEAD.name] = shared.serializer.lookahead
        jobs.append((recordings[name], episodes, shared.scheme, shared.vocab_size, settings))
    outcomes = map_on(executor, _alone, jobs, "Training each robot alone")

    rows = []
    for (name, tokenizer, episodes), (own_vocab_size, n_own_tokens) in zip(robots, outcomes, strict=True):
        usage = measure(tokenizer, episodes).usage
        misses = errors(tokenizer, episodes)
        row = {"robot": name, "n_dimensions": len(misses), **rates(usage, usage.n_tokens, episodes)}
        row |= {"worst_error_bounds": worst_in_bounds(misses), "n_clipped": misses["n_clipped"].sum()}
        row |= {"own_vocab_size": own_vocab_size, "own_tokens_per_step": n_own_tokens / usage.n_steps}
        rows.append(row | {"growth": usage.n_tokens / n_own_tokens - 1})
    return pd.DataFrame(rows)


def _alone(
    training: Episodes, measured: Episodes, scheme: str, vocab_size: int, settings: Mapping[str, Any]
) -> tuple[int, int]:
    """The size that was reached, and the tokens."""
    with collecting_warnings():  # the shared fit gave them, and the table tells of a size that is not reached
        trainer = make_trainer(training, scheme, planned_vocab_size=vocab_size, **settings)
        tokenizer = trainer.train(max(vocab_size, trainer.vocab_size)).tokenizer()
    return tokenizer.vocab_size, tokenizer.encoder.usage(measured).n_tokens
