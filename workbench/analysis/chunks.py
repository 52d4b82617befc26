"""What a chunk costs a policy: the most tokens that one takes, and how many come before the robot can move."""

from bisect import bisect_right
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from workbench.actions.episodes import Chunk, episodes_by_name, overlap_within, usual_horizon
from workbench.analysis.inputs import ActionOrShared, Actions, Corpus, by_robot
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_COUNT
from workbench.support.messages import Setting

if TYPE_CHECKING:
    from workbench.actions.tokenizer import ActionTokenizer

USUAL_TOKEN_BUDGET = 256  # LeRobot cuts a chunk's tokens here.
_MAX_VALUES = 1 << 22  # Beyond this many, chunks do not start at every step.
_MAX_STREAMED_CHUNKS = 500


def chunk_costs(
    tokenizer: ActionOrShared,
    episodes: Corpus,
    *,
    whole: "Corpus | None" = None,
    token_budget: int = USUAL_TOKEN_BUDGET,
) -> pd.DataFrame:
    """Return a row, or one for each `robot`, with what a policy pays for a chunk of `n_steps`.

    `mean_tokens` and `first_step_tokens`, after which `decode_prefix` gives a step, are means over `episodes`.
    If those are a held-out part, give the `whole`, since a policy must have room for all of it. Of that,
    `n_chunks` are encoded: `longest_tokens` is the most that one takes, and `n_over_budget` take more than
    `token_budget`. They start at every step that a whole chunk follows, unless that makes over four million values.
    A tokenizer without a horizon is measured on chunks of a second.

    >>> quantizer = wb.Quantizer([[0, 1]], max_error=0.5, order=0, horizon=2)
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[2], lookahead=2, merges=[[0, 1]]))
    >>> costs = wb.analysis.chunk_costs(tokenizer, [[[0], [1], [1]]], token_budget=1)
    >>> costs[["mean_tokens", "first_step_tokens", "longest_tokens", "n_over_budget"]]
       mean_tokens  first_step_tokens  longest_tokens  n_over_budget
    0          1.5                1.0               2              1
    """
    token_budget = whole_number(Setting("token_budget"), token_budget, 1, MAX_COUNT)
    wholes = {name: part for name, _, part in by_robot(tokenizer, episodes if whole is None else whole)}
    rows = []
    for name, own, part in by_robot(tokenizer, episodes):
        if name not in wholes:
            raise ValueError(f"whole lacks the robot {name!r}")
        rows.append(({"robot": name} if name else {}) | _costs(own, part, wholes[name], token_budget))
    return pd.DataFrame(rows)


def _costs(tokenizer: "ActionTokenizer", episodes: Actions, whole: Actions, token_budget: int) -> dict[str, object]:
    chunks, streams = _encoded(tokenizer, episodes)
    all_streams = streams if whole is episodes else _encoded(tokenizer, whole)[1]
    lengths = np.array(list(map(len, all_streams)))
    n_steps = len(chunks[0].actions)
    streamed = range(0, len(chunks), len(chunks) // _MAX_STREAMED_CHUNKS + 1)
    waits = [tokens_for_step(tokenizer, streams[at], chunks[at].start, n_steps, 0) for at in streamed]
    return {
        "n_steps": n_steps,
        "needs_start": tokenizer.quantizer.needs_start,
        "mean_tokens": np.mean(list(map(len, streams))),
        "first_step_tokens": np.mean(waits),
        "n_chunks": len(lengths),
        "longest_tokens": lengths.max(),
        "token_budget": token_budget,
        "n_over_budget": np.count_nonzero(lengths > token_budget),
    }


def _encoded(tokenizer: "ActionTokenizer", episodes: Actions) -> tuple[list[Chunk], list[list[int]]]:
    """Cut overlapping chunks, and encode them. What lies beyond the fitted range is clipped."""
    recording = episodes_by_name(tokenizer.quantizer.names, episodes)
    horizon = tokenizer.quantizer.horizon or usual_horizon(recording)
    chunks = list(recording.chunks(horizon, overlap_within(_MAX_VALUES, [recording], [horizon])))
    tokenizer.quantizer.checked_chunk(chunks[0].actions)  # All steps are equally wide.
    streams, _ = tokenizer.encoder.encode([chunk.actions for chunk in chunks], [chunk.start for chunk in chunks])
    return chunks, streams


def tokens_for_step(tokenizer: "ActionTokenizer", ids: list[int], start: Array, n_steps: int, step: int) -> int:
    """Count the ids of a chunk of `n_steps` that must arrive before `decode_prefix` gives one of its steps."""
    return bisect_right(
        range(len(ids)), step, key=lambda n: len(tokenizer.decode_prefix(ids[:n], start, horizon=n_steps))
    )
