"""What tokenizing does to actions: the errors, the bins in use, and the cells and motion that a token stands for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes, as_episodes, episodes_by_name
from workbench.actions.quantizer import BaseQuantizer, Trip
from workbench.analysis.inputs import (
    ActionOrShared,
    Actions,
    Corpus,
    is_fast_plus,
    is_shared,
    is_universal,
    stands_for_actions,
    table_by_robot,
)
from workbench.analysis.usage import measure, remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.messages import InputError, Setting

if TYPE_CHECKING:
    from workbench.actions.sharing import SharedTokenizer
    from workbench.actions.tokenizer import ActionTokenizer

Reconstructor: TypeAlias = "BaseQuantizer | ActionTokenizer"
"""Anything that can encode one robot's actions and decode them again."""

MAX_SPELLED_COLUMNS = 8  # With more columns than this, a token's own label is mostly blanks.


def quantizer_of(subject: Reconstructor) -> BaseQuantizer:
    if is_shared(subject):
        raise ValueError(f"an episode is one robot's, so pass for_robot(name), with one of {subject.robots}")
    if is_universal(subject):
        raise ValueError(subject.encoder.whose_chunk)
    return subject if isinstance(subject, BaseQuantizer) else subject.quantizer


def trip_through(subject: Reconstructor, episodes: Actions) -> Trip:
    """Encode and decode the episodes, and measure how far off they come back."""
    coder = _checked_alone(subject) if isinstance(subject, BaseQuantizer) else subject.encoder
    return coder.round_trip(episodes)


def _checked_alone(quantizer: BaseQuantizer) -> BaseQuantizer:
    """Refuse a quantizer whose cells are not those of its tokenizers, since its figures would be of none of them."""
    if quantizer.encoder_class and not quantizer.encoder_class.has_fixed_cells:
        raise ValueError(
            f"in the scheme {quantizer.scheme} the moves and their errors depend on the merges, "
            "so pass the tokenizer in place of its quantizer"
        )
    return quantizer


def fit_settings(quantizer: BaseQuantizer) -> dict[str, Any]:
    """Return the keywords that fit any scheme to a quantizer's task: its chunks, start, kinds, bounds and orders."""
    settings = {"horizon": quantizer.horizon, "needs_start": quantizer.needs_start, **quantizer.robot.declared()}
    if quantizer.bounds is not None:
        settings["max_error"] = quantizer.bounds
        if "order" in quantizer.settings_by_dimension():
            settings["order"] = quantizer.order
    return settings


def errors(quantizer: "Reconstructor | SharedTokenizer", episodes: Corpus) -> pd.DataFrame:
    """Return a row per dimension: its `order`, `max_error` and `bins`, the errors measured, and the cells clipped.

    Pass a quantizer or a tokenizer. In the tube scheme the errors depend on the merges, so a quantizer is refused.
    A column that a scheme has no use for is left out.
    Where kinds are declared, each error is in its `kind`'s own distance.
    A binary dimension's is the plain difference, and so is that of angles and rotations that the episodes contradict,
    as degrees do. A shared vocabulary has rows for each `robot`.

    >>> quantizer = wb.Quantizer([[0, 1, 2]], max_error=0.5, order=0, names=["x"])
    >>> wb.analysis.errors(quantizer, [[[0.25], [1.75]]])
      dimension  order  bins  max_error  worst_error  rms_error  n_clipped
    0         x      0     3        0.5         0.25       0.25          0
    """
    table = table_by_robot(_remembered_errors, quantizer, episodes)
    if "robot" in table and "kind" in table:  # The robots that declare no kinds have left gaps in that column.
        table.insert(2, "kind", table.pop("kind").fillna("value"))
    return table.copy()


def _remembered_errors(subject: Reconstructor, episodes: Actions) -> pd.DataFrame:
    if not isinstance(subject, BaseQuantizer) and subject.encoder.has_fixed_cells:
        subject = quantizer_of(subject)  # The merges change no error, so the tokenizers of a run share one table.
    return remembered("errors", subject, episodes, lambda: _measure_errors(subject, episodes))


def _measure_errors(subject: Reconstructor, episodes: Actions) -> pd.DataFrame:
    quantizer = quantizer_of(subject)
    _, distances, n_clipped = trip_through(subject, as_episodes(episodes))
    columns = {
        "dimension": quantizer.names,
        **({} if quantizer.robot.is_plain else {"kind": quantizer.kinds}),
        **quantizer.settings_by_dimension(),
        "worst_error": distances.max(axis=0),
        "rms_error": np.sqrt((distances**2).mean(axis=0)),
        "n_clipped": n_clipped,
    }
    return pd.DataFrame(columns)


def clamping(tokenizer: "ActionTokenizer", episodes: Actions) -> str:
    """Say what FAST+ loses by clamping on some episodes. It is empty if nothing is clamped, as in other schemes."""
    if not is_fast_plus(tokenizer):
        return ""
    table = errors(tokenizer, episodes)
    extents = np.ptp(np.concatenate(episodes_by_name(tokenizer.quantizer.names, episodes)), axis=0)
    table["share"] = table["worst_error"] / np.where(extents > 0, extents, np.nan)
    clamped = table[table["n_clipped"] > 0].sort_values("share", ascending=False)
    if clamped.empty:
        return ""
    worst = clamped.iloc[0]
    cost = f"{worst['share']:.0%} of the range" if worst["share"] > 0 else f"{worst['worst_error']:.3g} in the value"
    return (
        f"FAST+ clamps {clamped['n_clipped'].sum():,} of the coefficients, for which it has no tokens. Its own code "
        f"does not say so. Clamping costs up to {cost} of “{worst['dimension']}”."
    )


def errors_in_bounds(by_dimension: pd.DataFrame) -> dict[str, float]:
    """Sum up a table of `errors` without units: the worst as a multiple of its bound, and the cells clipped."""
    return {
        "worst_error_bounds": float((by_dimension["worst_error"] / by_dimension["max_error"]).max()),
        "n_clipped": int(by_dimension["n_clipped"].sum()),
    }


def bin_use(quantizer: Reconstructor, episodes: Actions) -> pd.DataFrame:
    """Count how often each `bin` of each dimension is used. Bins are counted from the level zero.

    The tube scheme has one row of moves for all dimensions. They depend on the merges, so it takes the tokenizer.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=0, names=["x"])
    >>> wb.analysis.bin_use(quantizer, [[[0], [0], [1]]])
      dimension  bin  uses
    0         x   -1     0
    1         x    0     2
    2         x    1     1
    """
    fitted = quantizer_of(quantizer)
    if not isinstance(quantizer, BaseQuantizer) and not quantizer.encoder.has_fixed_cells:
        moves = np.arange(*fitted.bins)
        uses = measure(quantizer, episodes).formed[moves]
        return pd.DataFrame({"dimension": fitted.column_names[0], "bin": moves - fitted.zeros[0], "uses": uses})
    return remembered("bins", _checked_alone(fitted), episodes, lambda: _count_bins(fitted, episodes)).copy()


def _count_bins(quantizer: BaseQuantizer, episodes: Actions) -> pd.DataFrame:
    cells = np.concatenate([cells for _, cells, _ in quantizer.quantize_episodes(episodes)])
    columns = quantizer.bin_uses(cells)
    tables = [pd.DataFrame({"dimension": name, "bin": bins, "uses": uses}) for name, bins, uses in columns]
    return pd.concat(tables, ignore_index=True)


def tiling(tokenizer: "ActionTokenizer", episode: ArrayLike, *, steps: range | None = None) -> pd.DataFrame:
    """Return a row per step and dimension: the `position` in the stream and the `id` of the token that covers it.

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
    names = quantizer_of(tokenizer).names
    (actions,) = episodes_by_name(names, Episodes([episode]))
    steps = steps_within(actions, steps)
    first_step, streams = streams_over(tokenizer, actions, steps)
    first_cell = (steps.start - first_step) * len(names)
    positions = tokenizer.encoder.cell_owners(streams)[first_cell : first_cell + len(steps) * len(names)]
    columns = {
        "step": np.repeat(steps, len(names)),
        "dimension": list(names) * len(steps),
        "position": positions,
        "id": np.where(positions < 0, -1, np.concatenate(streams)[positions]),
    }
    return pd.DataFrame(columns)


def steps_within(episode: Array, steps: range | None) -> range:
    """Check a caller's steps, and cut them off at the end of the episode. None means all of its steps."""
    if steps is None:
        return range(len(episode))
    if not isinstance(steps, range) or steps.step != 1 or not steps:
        raise InputError(Setting("steps"), f" is {steps!r:.60}; it must be some steps in a row, such as range(30, 60)")
    whole_number("the first of the steps", steps.start, 0, len(episode) - 1)
    return range(steps.start, min(steps.stop, len(episode)))


class EncodedChunk(NamedTuple):
    """One chunk of an episode: the steps that it spans, the action before it, and its ids."""

    steps: range
    start: Array
    ids: list[int]


def chunk_at(tokenizer: "ActionTokenizer", episode: Array, step: int) -> EncodedChunk:
    """Encode the chunk that holds a step, when the episode is cut up as it is for training and measuring."""
    first, (ids,) = streams_over(tokenizer, episode, range(step, step + 1))
    steps = range(first, first + (tokenizer.quantizer.horizon or len(episode)))
    return EncodedChunk(steps_within(episode, steps), episode[max(first - 1, 0)], ids)


def streams_over(tokenizer: "ActionTokenizer", episode: Array, steps: range) -> tuple[int, list[list[int]]]:
    """Encode the chunks that some steps touch. Return the step at which the first begins, and the ids of each."""
    horizon = tokenizer.quantizer.horizon or len(episode)
    first = steps.start // horizon * horizon
    stop = -(-steps.stop // horizon) * horizon
    n_before = min(first // horizon, 1)  # The chunk before gives the first its start.
    streams = tokenizer.encoder.episode_streams(episode[first - n_before * horizon : stop])
    return first, streams[n_before:]


def has_frequencies(tokenizer: ActionOrShared) -> "TypeGuard[ActionTokenizer]":
    """Tell whether a cell is a frequency, so that what a token means depends on its place in the chunk."""
    return tokenizer.scheme == "fast" or is_fast_plus(tokenizer)


def can_decode(tokenizer: "ActionTokenizer", id: int) -> bool:
    """Tell whether a robot has all the cells of a token. It may lack some of a shared vocabulary's."""
    _, columns, values = tokenizer.serializer.token_cells(id).T
    return bool(tokenizer.quantizer.is_usable(columns, values).all())


def cells_from_zero(tokenizer: ActionOrShared, id: int) -> Array:
    """Return a token's cells as rows of (step, dimension, bins from zero). A part of a coefficient has NaN bins."""
    return tokenizer.vocabulary.quantizer.cells_from_zero(tokenizer.serializer.token_cells(id))


def short_label(tokenizer: Tokenizer, id: int) -> str:
    """Label any token where only text fits.

    Actions of many dimensions name only those that they cover: "d3:1,0|d0:2" is dimensions 3 and 4, and a step later 0.
    """
    if not stands_for_actions(tokenizer) or len(tokenizer.vocabulary.quantizer.column_names) <= MAX_SPELLED_COLUMNS:
        return tokenizer.token_label(id)
    cells = cells_from_zero(tokenizer, id)
    steps = [cells[cells[:, 0] == step, 1:].tolist() for step in range(cells[:, 0].max() + 1)]
    return "|".join(_spelled_runs(sorted(step)) or "_" for step in steps)


def _spelled_runs(cells: Iterable[Sequence[int]]) -> str:
    """Spell sorted (dimension, bins), with the bins of neighbouring dimensions after the first one's number."""
    runs = []
    for _, members in groupby(enumerate(cells), lambda each: each[1][0] - each[0]):
        dims, bins = zip(*(cell for _, cell in members), strict=True)
        runs.append(f"d{dims[0]}:{','.join(map(str, bins))}")
    return ";".join(runs)


def motion(tokenizer: ActionOrShared, id: int, episodes: Actions | None = None) -> pd.DataFrame:
    """Return what a token adds to the actions, a column per dimension, from rest and with all other cells at zero.

    A FAST token means another motion at each place in a chunk. It is put where `episodes` use it most often, or else
    at the start, and `attrs["place"]` says where that is. A tube token is the same shape in any dimension, so it has
    one column, in error bounds. Any other shared token has the columns of each robot that can decode it.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1, names=["x"])
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=2, merges=[[2, 2]]))
    >>> wb.analysis.motion(tokenizer, 3)["x"].tolist()
    [1.0, 2.0]
    """
    quantizer = tokenizer.vocabulary.quantizer
    if is_shared(tokenizer) and quantizer.rows_are_steps:
        return _motion_by_robot(tokenizer, id)
    first_row, place = _usual_place(tokenizer, id, episodes) if has_frequencies(tokenizer) else (0, "")
    changes = quantizer.motion(tokenizer.serializer.token_cells(id), first_row)
    table = pd.DataFrame(changes, columns=quantizer.motion_names).rename_axis("step")
    table.attrs = {"place": place} if place else {}
    return table


def _motion_by_robot(shared: "SharedTokenizer", id: int) -> pd.DataFrame:
    n_steps = shared.serializer.token_cells(id)[:, 0].max() + 1
    robots = {name: shared.for_robot(name) for name in shared.robots}
    tables = [motion(own, id).add_prefix(f"{name}: ") for name, own in robots.items() if can_decode(own, id)]
    return pd.concat([pd.DataFrame(index=pd.RangeIndex(n_steps, name="step")), *tables], axis=1)


def _usual_place(tokenizer: "ActionTokenizer", id: int, episodes: Actions | None) -> tuple[int, str]:
    """Return the coefficient at which a FAST token most often begins, as a number and in words."""
    places = Counter[int]()
    if episodes is not None:
        ids, firsts = remembered("places", tokenizer, episodes, lambda: _places(tokenizer, episodes))
        places.update(firsts[ids == id].tolist())
    first, n_there = places.most_common(1)[0] if places else (0, 0)
    names = tokenizer.vocabulary.quantizer.names
    frequency, dim = divmod(first, len(names))
    where = f"From frequency {frequency} of {names[dim]}"
    if not places:
        return first, f"{where}, for want of a known use"
    uses = "every use" if n_there == places.total() else f"{n_there:,} of its {places.total():,} uses"
    return first, f"{where}, as in {uses}"


def _places(tokenizer: "ActionTokenizer", episodes: Actions) -> tuple[Array, Array]:
    """Return the id of each token of the encoding, and the cell of its chunk at which it begins."""
    recorded = episodes_by_name(quantizer_of(tokenizer).names, episodes)
    streams = [stream for episode in recorded for stream in tokenizer.encoder.episode_streams(episode)]
    lengths = [tokenizer.vocabulary.n_cells[stream] for stream in streams]
    return np.concatenate(streams), np.concatenate([np.cumsum(each) - each for each in lengths])
