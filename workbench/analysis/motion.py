"""Actions: what quantizing costs, and what tokens stand for."""

from typing import Any

import numpy as np
import pandas as pd

from workbench.actions.episodes import as_episodes
from workbench.actions.quantizers.fast import FastQuantizer
from workbench.actions.quantizers.levels import BaseQuantizer, Quantizer
from workbench.actions.tokenizer import ActionTokenizer, quantized_chunks
from workbench.analysis.usage import remembered
from workbench.support.checks import Array


def round_trip(quantizer: BaseQuantizer, episodes: Any) -> tuple[Array, Array]:
    """All steps after a trip through the quantizer, in its chunks, and the cells clipped in each dimension."""
    steps, n_clipped = [], np.zeros(len(quantizer.names), np.int64)
    for chunk, cells, clipped in quantized_chunks(quantizer, episodes):
        steps.append(quantizer.dequantize(cells, chunk.start)[: chunk.n_steps])
        n_clipped += clipped
    return np.concatenate(steps), n_clipped


def errors(quantizer: BaseQuantizer, episodes: Any) -> pd.DataFrame:
    """A row per dimension: its `order`, `max_error` and `bins`, the errors measured, and the cells clipped."""

    def compute() -> pd.DataFrame:
        given = as_episodes(episodes)
        reconstructed, n_clipped = round_trip(quantizer, given)
        misses = np.abs(reconstructed - np.concatenate(given))
        columns: dict[str, Any] = {"dimension": quantizer.names, "order": quantizer.order}
        if isinstance(quantizer, Quantizer):
            columns |= {"bins": quantizer.bins, "max_error": quantizer.max_error}
        measured = {"worst_error": misses.max(0), "rms_error": np.sqrt((misses**2).mean(0)), "n_clipped": n_clipped}
        return pd.DataFrame(columns | measured)

    return remembered("errors", quantizer, episodes, compute).copy()


def bin_use(quantizer: BaseQuantizer, episodes: Any) -> pd.DataFrame:
    """How often each `bin` of each dimension is used. Bins are counted from the level zero."""

    def compute() -> pd.DataFrame:
        cells = np.concatenate([cells for _, cells, _ in quantized_chunks(quantizer, episodes)])
        names, zeros = quantizer.names if isinstance(quantizer, Quantizer) else ["coefficient"], quantizer._zeros
        tables = (
            {"dimension": name, "bin": np.arange(n_bins) - zero, "uses": np.bincount(column, minlength=n_bins)}
            for name, n_bins, zero, column in zip(names, quantizer.bins, zeros, cells.T, strict=True)
        )
        return pd.concat(map(pd.DataFrame, tables), ignore_index=True)

    return remembered("bins", quantizer, episodes, compute).copy()


def episode_streams(tokenizer: ActionTokenizer, episode: Any) -> list[list[int]]:
    """The ids of each chunk of one episode."""
    return tokenizer.serializer.encode_batch(
        [cells for _, cells, _ in quantized_chunks(tokenizer.quantizer, [episode])]
    )


def cell_owners(tokenizer: ActionTokenizer, streams: list[list[int]]) -> Array:
    """For each cell, row by row, the position in the joined streams of the token that covers it."""
    owners = tokenizer.serializer._decode(streams, tokenizer.serializer._columns(None), owners=True)
    return np.concatenate(owners).ravel()


def tiling(tokenizer: ActionTokenizer, episode: Any) -> pd.DataFrame:
    """A row per step and dimension: the `position` in the stream and the `id` of the token that covers it.

    In FAST, a chunk's rows are frequencies rather than time steps, the lowest first.
    """
    streams, (n_steps, n_dims) = episode_streams(tokenizer, episode), np.shape(episode)
    positions = cell_owners(tokenizer, streams)[: n_steps * n_dims]
    columns = {"step": np.repeat(np.arange(n_steps), n_dims), "dimension": list(tokenizer.quantizer.names) * n_steps}
    return pd.DataFrame(columns | {"position": positions, "id": np.concatenate(streams)[positions]})


def motion(tokenizer: ActionTokenizer, id: int) -> pd.DataFrame:
    """What a token adds to the actions, a column per dimension, from rest and with all other cells at zero.

    A FAST token is put at the start of a chunk, among the lowest frequencies.
    """
    quantizer, (times, dims, values) = tokenizer.quantizer, tokenizer.serializer.token_cells(id).T
    start = np.zeros(len(quantizer.names))
    n_rows = quantizer.horizon * len(start) if isinstance(quantizer, FastQuantizer) else times.max() + 1
    rest = np.tile(quantizer._zeros, (n_rows, 1))
    cells = rest.copy()
    cells[times, dims] = values
    table = pd.DataFrame(
        quantizer.dequantize(cells, start) - quantizer.dequantize(rest, start), columns=quantizer.names
    )
    return table.rename_axis("step")
