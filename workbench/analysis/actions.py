"""What quantizing does to actions: its errors, and the bins that it uses."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.actions.chunks import Trip, quantized_chunks, round_trip
from workbench.actions.episodes import Episodes, as_episodes, episodes_by_name
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.cosine_grid import CosineGrid
from workbench.analysis.inputs import Actions, Corpus, OfActions, can_decode, is_shared, members, refuse_shared
from workbench.analysis.usage import remembered
from workbench.support.arrays import Array
from workbench.support.checks import whole_number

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


if TYPE_CHECKING:
    from workbench import ActionTokenizer, SharedTokenizer


class EncodedChunk(NamedTuple):
    steps: range  # of its episode
    start: Array
    ids: list[int]


def has_frequencies(tokenizer: OfActions) -> bool:
    """Whether a cell is a frequency, so that what a token means depends on its place in the chunk."""
    return isinstance(tokenizer.vocabulary.grid, CosineGrid)


def tiling(tokenizer: "ActionTokenizer", episode: ArrayLike, *, steps: range | None = None) -> pd.DataFrame:
    """A row per step and dimension: the `position` in the stream and the `id` of the token that covers it.

    `steps` picks some steps, as they are encoded within the whole episode. Positions then count from the first chunk
    that they touch. In FAST, a chunk's rows are frequencies rather than time steps, the lowest first.
    Both are -1 where a dimension needs no token, as a constant may not.

    >>> quantizer = wb.Quantizer([[0, 1]], max_error=0.5, order=0, names=["x"])
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[2], lookahead=2, merges=[[0, 1]]))
    >>> wb.analysis.tiling(tokenizer, [[0], [1], [1]])
       step dimension  position  id
    0     0         x         0   2
    1     1         x         0   2
    2     2         x         1   1
    """
    refuse_shared(tokenizer)
    (actions,) = episodes_by_name(tokenizer.quantizer.names, Episodes([episode]))
    steps = steps_within(actions, steps)
    n_dims = actions.shape[1]
    first_encoded, streams = _streams_over(tokenizer, actions, steps)
    first_cell = (steps.start - first_encoded) * n_dims
    positions = tokenizer.encoder.cell_owners(streams)[first_cell : first_cell + len(steps) * n_dims]
    columns = {
        "step": np.repeat(steps, n_dims),
        "dimension": list(tokenizer.quantizer.names) * len(steps),
        "position": positions,
        "id": np.where(positions < 0, -1, np.concatenate(streams)[positions]),
    }
    return pd.DataFrame(columns)


def steps_within(episode: Array, steps: range | None) -> range:
    """Those that the episode has."""
    if steps is None:
        return range(len(episode))
    if not isinstance(steps, range) or steps.step != 1 or not steps:
        raise ValueError(f"steps is {steps!r:.60}; it must be some steps in a row, such as range(30, 60)")
    whole_number("the first of the steps", steps.start, 0, len(episode) - 1)
    return range(steps.start, min(steps.stop, len(episode)))


def chunk_at(tokenizer: "ActionTokenizer", episode: Array, step: int) -> EncodedChunk:
    """The chunk that holds a step, when the episode is cut up as it is for training and measuring."""
    first, (ids,) = _streams_over(tokenizer, episode, range(step, step + 1))
    steps = range(first, first + (tokenizer.quantizer.horizon or len(episode)))
    return EncodedChunk(steps_within(episode, steps), episode[max(first - 1, 0)], ids)


def _streams_over(tokenizer: "ActionTokenizer", episode: Array, steps: range) -> tuple[int, list[list[int]]]:
    """The first step and the ids of the chunks that some steps touch."""
    horizon = tokenizer.quantizer.horizon or len(episode)
    first = steps.start // horizon * horizon
    stop = -(-steps.stop // horizon) * horizon
    n_before = min(first // horizon, 1)  # the chunk before gives the first its start
    streams = tokenizer.encoder.episode_streams(episode[first - n_before * horizon : stop])
    return first, streams[n_before:]


def motion(tokenizer: OfActions, id: int, episodes: "Actions | None" = None) -> pd.DataFrame:
    """What a token adds to the actions, a column per dimension, from rest and with all other cells at zero.

    A FAST token means another motion at each place in a chunk. It is put where `episodes` use it most often, or else
    at the start, and `attrs["place"]` says where that is. A tube token is the same shape in any dimension, so it has
    one column, in error bounds. Any other shared token has the columns of each robot that can decode it.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1, names=["x"])
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=2, merges=[[2, 2]]))
    >>> wb.analysis.motion(tokenizer, 3)["x"].tolist()
    [1.0, 2.0]
    """
    grid = tokenizer.vocabulary.grid
    cells = tokenizer.serializer.token_cells(id)
    if is_shared(tokenizer) and grid.rows_are_steps:
        return _motion_by_robot(tokenizer, id)
    first_row, place = 0, ""
    if has_frequencies(tokenizer):
        first_row, place = _usual_place(cast("ActionTokenizer", tokenizer), id, episodes)
    table = pd.DataFrame(grid.motion(cells, first_row), columns=grid.motion_names).rename_axis("step")
    if place:
        table.attrs["place"] = place
    return table


def _motion_by_robot(shared: "SharedTokenizer", id: int) -> pd.DataFrame:
    n_steps = shared.serializer.token_cells(id)[:, 0].max() + 1
    tables = [pd.DataFrame(index=pd.RangeIndex(n_steps, name="step"))]
    for name in shared.robots:
        if can_decode(shared.for_robot(name), id):
            tables.append(motion(shared.for_robot(name), id).add_prefix(f"{name}: "))
    return pd.concat(tables, axis=1)


def _usual_place(tokenizer: "ActionTokenizer", id: int, episodes: "Actions | None") -> tuple[int, str]:
    """The coefficient at which a FAST token most often begins, as a number and in words."""
    places = Counter[int]()
    if episodes is not None:
        ids, firsts = remembered("places", tokenizer, episodes, lambda: _places(tokenizer, episodes))
        places.update(firsts[ids == id].tolist())
    first, n_there = places.most_common(1)[0] if places else (0, 0)
    frequency, dim = divmod(first, len(tokenizer.quantizer.names))
    where = f"From frequency {frequency} of {tokenizer.quantizer.names[dim]}"
    if not places:
        return first, f"{where}, for want of a known use"
    if n_there == places.total():
        return first, f"{where}, as in every use"
    return first, f"{where}, as in {n_there:,} of its {places.total():,} uses"


def _places(tokenizer: "ActionTokenizer", episodes: Actions) -> tuple[Array, Array]:
    """For each token of the encoding, its id and the cell of its chunk at which it begins."""
    recorded = episodes_by_name(tokenizer.quantizer.names, episodes)
    streams = [stream for episode in recorded for stream in tokenizer.encoder.episode_streams(episode)]
    lengths = [tokenizer.vocabulary.lengths[stream] for stream in streams]
    return np.concatenate(streams), np.concatenate([np.cumsum(each) - each for each in lengths])
