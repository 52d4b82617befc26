"""What quantizing does to actions: its errors, and the bins that it uses."""

from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np
import pandas as pd

from workbench.actions.chunks import Trip, quantized_chunks, round_trip
from workbench.actions.episodes import as_episodes
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.analysis.domains import Actions, Corpus, is_shared
from workbench.analysis.robots import members, refuse_shared
from workbench.analysis.usage import remembered

if TYPE_CHECKING:
    from workbench import ActionTokenizer, SharedTokenizer


Reconstructor: TypeAlias = "BaseQuantizer | ActionTokenizer"


def quantizer_of(subject: Reconstructor) -> BaseQuantizer:
    refuse_shared(subject)
    return subject if isinstance(subject, BaseQuantizer) else subject.quantizer


def trip_through(subject: Reconstructor, episodes: Actions) -> Trip:
    if isinstance(subject, BaseQuantizer):
        return round_trip(subject, episodes)
    return subject.encoder.round_trip(episodes)


def _decider(subject: Reconstructor) -> Reconstructor:
    """What the reconstruction depends on: the quantizer alone, unless the merges shape it too."""
    if isinstance(subject, BaseQuantizer) or not subject.encoder.codec.has_fixed_cells:
        return subject
    return subject.quantizer


def errors(quantizer: "Reconstructor | SharedTokenizer", episodes: Corpus) -> pd.DataFrame:
    """A row per dimension: its `order`, `max_error` and `bins`, the errors measured, and the cells clipped.

    Pass a quantizer or a tokenizer; in the tube scheme only the tokenizer gives the errors of its tokens. A column
    that a scheme has no use for is left out. Where kinds are declared, each error is in its `kind`'s own distance.
    A binary dimension's is the plain difference, and so is that of angles and rotations that the episodes contradict,
    as degrees do. A shared vocabulary has rows for each `robot`.

    >>> quantizer = wb.Quantizer([[0, 1, 2]], max_error=0.5, order=0, names=["x"])
    >>> wb.analysis.errors(quantizer, [[[0.25], [1.75]]])
      dimension  order  bins  max_error  worst_error  rms_error  n_clipped
    0         x      0     3        0.5         0.25       0.25          0
    """
    if is_shared(quantizer):
        tables = {name: errors(own, recording) for name, own, recording in members(quantizer, episodes)}
        if any("kind" in table for table in tables.values()):
            for table in (table for table in tables.values() if "kind" not in table):
                table.insert(1, "kind", "value")
        return pd.concat(tables, names=["robot"]).reset_index("robot").reset_index(drop=True)
    subject = _decider(cast(Reconstructor, quantizer))
    return remembered("errors", subject, episodes, lambda: _measure_errors(subject, episodes)).copy()


def worst_in_bounds(by_dimension: pd.DataFrame) -> float:
    """From the table of `errors`: the worst, as a multiple of its dimension's bound."""
    return float((by_dimension["worst_error"] / by_dimension["max_error"]).max())


def _measure_errors(subject: Reconstructor, episodes: Corpus) -> pd.DataFrame:
    grid = quantizer_of(subject).grid
    _, misses, n_clipped = trip_through(subject, as_episodes(episodes))
    columns: dict[str, object] = {"dimension": grid.names}
    if not grid.robot.is_plain:
        columns["kind"] = grid.robot.kinds
    columns |= grid.settings_by_dimension()
    columns["worst_error"] = misses.max(axis=0)
    columns["rms_error"] = np.sqrt((misses**2).mean(axis=0))
    columns["n_clipped"] = n_clipped
    return pd.DataFrame(columns)


def bin_use(quantizer: BaseQuantizer, episodes: Actions) -> pd.DataFrame:
    """How often each `bin` of each dimension is used. Bins are counted from the level zero.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=0, names=["x"])
    >>> wb.analysis.bin_use(quantizer, [[[0], [0], [1]]])
      dimension  bin  uses
    0         x   -1     0
    1         x    0     2
    2         x    1     1
    """
    quantizer = quantizer_of(quantizer)
    return remembered("bins", quantizer, episodes, lambda: _count_bins(quantizer, episodes)).copy()


def _count_bins(quantizer: BaseQuantizer, episodes: Actions) -> pd.DataFrame:
    cells = np.concatenate([cells for _, cells, _ in quantized_chunks(quantizer, episodes)])
    tables = []
    for column, n_bins in enumerate(quantizer.bins):
        columns = {
            "dimension": quantizer.grid.column_names[column],
            "bin": np.arange(n_bins) - quantizer.grid.zeros[column],
            "uses": np.bincount(cells[:, column] + 1, minlength=n_bins + 1)[1:],
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
