"""What every quantizer does: it turns a chunk of actions into integer cells, and cells back into actions.

A chunk is `[steps, dimensions]`, and its cells are `[rows, columns]`. In Set-BPE and flat BPE a row is a step and a
column is a dimension. FAST and tube write a whole chunk into one column.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

import workbench
from workbench.actions.checks import as_array, by_name, checked_actions, checked_fps, checked_names, per_dimension
from workbench.actions.episodes import Chunk, episodes_by_name
from workbench.actions.habits import Habits
from workbench.actions.robot.declaring import as_borne_out
from workbench.actions.robot.robot import Robot
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.checks import one_of, whole_number
from workbench.support.limits import MAX_DIMENSIONS, MAX_HORIZON
from workbench.support.messages import InputError, Part, Setting, warn
from workbench.support.threads import batched

if TYPE_CHECKING:
    from workbench.actions.encoder import ActionEncoder

Starts = Sequence[Sequence[float]] | Sequence[Array] | Array | None
"""One action for each chunk of a batch."""

MARGIN = 0.25  # Fitting leaves this share of the range on each side, for unseen data.
DEFAULT_LOOKAHEAD = 8  # steps
_VALUES_PER_STACK = 1 << 16
_PUBLIC_CALLS = ("count_overflows", "dequantize", "fit", "quantize")
_PUBLIC_VALUES = ("bins", "fps", "horizon", "kinds", "levels", "max_error", "names", "needs_start", "order", "scale")


class Trip(NamedTuple):
    """All recorded steps after encoding and decoding."""

    reconstructed: Array  # [steps, dimensions], with angles and quaternions written as the recording writes them
    distances: Array  # [steps, dimensions], in each kind's own measure
    n_clipped: Array  # [dimensions]

    @classmethod
    def measure(cls, robot: Robot, outcomes: Sequence[tuple[Chunk, Array, Array]]) -> Self:
        """Join the outcomes, each of which is a chunk, what it decoded to, and which of its values were clipped."""
        if robot.angles or robot.rotations:
            robot = as_borne_out(robot, np.concatenate([chunk.actions for chunk, _, _ in outcomes]))
        reconstructed, distances = [], []
        n_clipped = np.zeros(robot.n_dims, np.int64)
        for chunk, decoded, overflows in outcomes:
            recorded, decoded = chunk.actions[: chunk.n_steps], decoded[: chunk.n_steps]
            reconstructed.append(robot.aligned(decoded, recorded))
            distances.append(robot.distances(decoded, recorded))
            n_clipped += overflows.sum(axis=0)
        return cls(np.concatenate(reconstructed), np.concatenate(distances), n_clipped)


class BaseQuantizer(ABC):
    """The first stage of an `ActionTokenizer`, and the only one that loses anything. It never changes.

    Tab completion and the manual show what is public. The other members serve the rest of this library.
    """

    public_name: ClassVar[str]  # the class's name in `workbench`, which pickles hold
    scheme: ClassVar[str | None] = None  # the scheme that flat BPE becomes with this quantizer, if it has a name
    encoder_class: "ClassVar[type[ActionEncoder] | None]" = None  # its own encoder, if it does more than merge cells
    lookahead = DEFAULT_LOOKAHEAD  # the rows of cells that a token of a new run may span, unless the caller says
    rows_are_steps: ClassVar[bool] = False
    motion_unit: ClassVar[str] = "own units"
    clipping: ClassVar[str] = "clipped to the fitted range"  # what becomes of cells that do not fit
    _overflow_remedy: tuple[Part, ...] = ("fit on more data and with the ", Setting("horizon", ...), " of your chunks")

    bins: tuple[int, ...]  # the number of cells in each column
    zeros: list[int]  # each column's cell that stands for zero
    column_names: list[str]
    active_columns: list[int] | None = None  # the columns that have cells, where some have none
    n_lead_rows = 0  # the rows that come before those of the steps
    middle: Array  # the action in the middle of the fitted range
    bounds: tuple[float, ...] | None = None  # each dimension's greatest error, where that is guaranteed

    def __init__(
        self, n_dims: int, order: ArrayLike, horizon: int | None, names: Sequence[str] | None, fps: float | None
    ) -> None:
        whole_number("the number of dimensions", n_dims, 1, MAX_DIMENSIONS)
        self.order = tuple(map(checked_order, per_dimension(Setting("order"), order, n_dims)))
        self.horizon = None if horizon is None else whole_number(Setting("horizon"), horizon, 1, MAX_HORIZON)
        self.names = tuple(checked_names(names, n_dims))
        self.motion_names = self.names  # the names of the columns of `motion`
        self.fps = checked_fps(fps)
        self.needs_start = any(self.order)
        self.robot = Robot(n_dims)
        self.habits = Habits()

    @classmethod
    def with_habits(cls, arguments: Mapping[str, Any], habits: Habits) -> Self:
        """Make a quantizer from its constructor's arguments, and give it the habits of its recording."""
        quantizer = cls(**arguments)
        quantizer.habits = habits
        return quantizer

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kind of each dimension, such as "value" or "angle"."""
        return tuple(self.robot.kinds)

    def quantize(self, actions: ArrayLike, start: ArrayLike | None = None, *, on_overflow: str = "raise") -> Array:
        """Turn `[steps, dimensions]` into integer cells. Orders above 0 need `start`, the action before the first.

        What lies beyond the fitted range raises, or with `on_overflow="clip"` is clipped and counted in a warning.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> quantizer.quantize([[6.0], [6.2], [5.0]], start=[5.0]).tolist()
        [[2], [1], [0]]
        """
        chunk = self.checked_chunk(actions)
        cells, overflows = self.to_cells(chunk, self.checked_start(start))
        self.report_misfits([chunk], [overflows], on_overflow)
        return cells

    def count_overflows(self, actions: ArrayLike, start: ArrayLike | None = None) -> int:
        """Count the cells that `on_overflow="clip"` would clip.

        >>> wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=0).count_overflows([[0.9], [7.0]])
        1
        """
        _, overflows = self.to_cells(self.checked_chunk(actions), self.checked_start(start))
        return int(overflows.sum())

    def dequantize(self, cells: ArrayLike, start: ArrayLike | None = None) -> Array:
        """Return the actions `[steps, dimensions]` that cells stand for. `start` must be the one that `quantize` had.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> quantizer.dequantize([[2], [1], [0]], start=[5.0]).tolist()
        [[6.0], [6.0], [5.0]]
        """
        return self.to_actions(self._checked_cells(cells), self.checked_start(start))

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name in _PUBLIC_CALLS + _PUBLIC_VALUES or name.startswith("_")]

    def __reduce__(self) -> tuple[object, ...]:
        return workbench.unpickle, ("quantizer", self.public_name, self.arguments(), self.habits.to_json())

    def to_json(self) -> dict[str, object]:
        """Return this quantizer's entries of `workbench.json`."""
        return {"quantizer": self.arguments(), "habits": self.habits.to_json()}

    # What each quantizer supplies

    @classmethod
    @abstractmethod
    def fit(cls, episodes: Iterable[ArrayLike], *args: Any, **settings: Any) -> Self:
        """Make the quantizer that covers a recording."""

    @abstractmethod
    def to_cells(self, chunk: Array, start: Array) -> tuple[Array, Array]:
        """Return the cells of a checked chunk and start, and `[steps, dimensions]` that marks what was clipped."""

    @property
    def takes_stacks(self) -> bool:
        """Whether `to_cells` also takes many chunks and starts at once, along a first axis."""
        return False

    @abstractmethod
    def to_actions(self, cells: Array, start: Array) -> Array:
        """Return the actions that checked cells stand for."""

    @abstractmethod
    def n_rows(self, n_steps: int) -> int:
        """Count the rows of cells in a chunk of that many steps."""

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments as plain data. Files hold them in this order."""

    @abstractmethod
    def identity(self, token_cells: Array) -> Hashable:
        """Return what a token's rows of (time, column, cell) stand for, whichever quantizer numbered them."""

    @property
    @abstractmethod
    def padding_dims(self) -> list[int]:
        """The dimensions that were zero in all of the recording."""

    @abstractmethod
    def cause_of_atoms(self) -> tuple[Part, ...]:
        """Return a sentence that ends with the setting that makes the atoms so many, or no parts if none does."""

    @abstractmethod
    def _describe_overflow(self, step: int, dim: int) -> str:
        """Name this place of a chunk, and say why its value does not fit."""

    # Checking a caller's values

    def checked_chunk(self, actions: ArrayLike) -> Array:
        chunk = checked_actions(by_name(self.names, actions, "the chunk"), "the chunk")
        if chunk.shape[1] != len(self.names):
            raise ValueError(f"the chunk has {chunk.shape[1]} dimensions, but the quantizer has {len(self.names)}")
        return chunk

    def checked_chunks(self, given: Sequence[Any]) -> list[Array]:
        """Arrays that are all alike are checked at once, since that can take longer than encoding them."""
        if set(map(type, given)) == {np.ndarray} and len({(chunk.shape, chunk.dtype) for chunk in given}) == 1:
            stack = np.array(given, self.checked_chunk(given[0]).dtype, order="C")
            if np.isfinite(stack).all():
                return list(stack)
        return list(map(self.checked_chunk, given))

    def float_type(self, given: np.dtype[Any]) -> type[np.floating[Any]]:
        """Return the type in which chunks of the given one are quantized."""
        return np.float64

    def checked_start(self, start: ArrayLike | None) -> Array:
        """Return the start as an action. Where none is needed or given, the middle of the range stands in."""
        if start is not None:
            return self._checked_action("start", start)
        if self.needs_start:
            raise InputError(
                "this quantizes moves, so pass start=: the action before the chunk, or its first. "
                "One that is fitted with ",
                Setting("needs_start", False),
                " does without",
            )
        return self.middle

    def checked_starts(self, given: Starts, n_chunks: int) -> list[Array]:
        if given is None:
            return [self.checked_start(None) for _ in range(n_chunks)]
        starts = as_array(by_name(self.names, given, "start"))
        if starts.ndim != 2 or len(starts) != n_chunks:
            raise ValueError(f"start must hold one action for each of the {n_chunks:,} chunks")
        return [self.checked_start(start) for start in starts]

    def _checked_action(self, name: str, action: ArrayLike) -> Array:
        values = np.array(as_array(by_name(self.names, action, name)), np.float64)
        if values.shape != (len(self.names),) or not np.isfinite(values).all():
            raise ValueError(f"{name} must be {len(self.names)} finite numbers, not {action!r:.100}")
        return values

    def _checked_cells(self, given: ArrayLike) -> Array:
        cells = np.asarray(given)
        if cells.dtype.kind not in "iu" or cells.ndim != 2 or cells.shape[1] != len(self.bins):
            raise ValueError(f"expected integer cells as [steps, {len(self.bins)}], not {cells.dtype} {cells.shape}")
        return self.within_limits(np.array(cells, np.int64, order="C"))

    def within_limits(self, cells: Array) -> Array:
        """Return cells `[rows, columns]`, having checked that this robot can have each."""
        lowest, highest = self.cell_limits
        is_outside = (cells < lowest) | (cells > highest)
        if is_outside.any():
            step, dim = np.argwhere(is_outside)[0]
            usable = f"{lowest[dim]}–{highest[dim]}"
            raise ValueError(f"step {step}, dimension {dim}: cell {cells[step, dim]} is outside {usable}")
        return cells

    @cached_property
    def cell_limits(self) -> tuple[Array, Array]:
        """The lowest and the highest cell that this robot can have in each column. An inactive column has only -1."""
        return np.zeros(len(self.bins), np.int64), np.array(self.bins) - 1

    @property
    def zero_atoms(self) -> Array:
        """The atom of each column's cell that stands for zero."""
        return np.cumsum([0, *self.bins[:-1]]) + self.zeros

    def is_usable(self, columns: Array, cells: Array) -> Array:
        """Tell for each cell whether this robot can have it in that column. A shared vocabulary has others too."""
        lowest, highest = self.cell_limits
        return (lowest[columns] <= cells) & (cells <= highest[columns])

    # Chunks that do not fit

    def report_misfits(self, chunks: Sequence[Array], overflows: Sequence[Array], on_overflow: str) -> None:
        """Raise or warn if anything was clipped, and warn of chunks that seem to be in other units."""
        one_of("on_overflow", on_overflow, ("raise", "clip"))
        self.habits.warn_of_units(chunks)
        n_clipped = sum(map(np.count_nonzero, overflows))
        if n_clipped and on_overflow == "raise":
            self.refuse_overflows(chunks, overflows, 'pass on_overflow="clip"')
        if n_clipped:
            warn(f"{n_clipped:,} of {sum(own.size for own in overflows):,} cells were {self.clipping}")

    def refuse_overflows(self, chunks: Sequence[Array], overflows: Sequence[Array], how_to_clip: str) -> None:
        """Raise for the first value of some chunks that lies beyond the fitted range."""
        for number, (chunk, own) in enumerate(zip(chunks, overflows, strict=True)):
            if np.count_nonzero(own) and (refused := self.refused(chunk, own)).any():
                step, dim = np.argwhere(refused)[0]
                which = f"chunk {number}, " if len(chunks) > 1 else ""
                remedy = *self._overflow_remedy, ", or ", how_to_clip
                raise InputError(which, self._describe_overflow(step, dim), "; ", *remedy)

    def refused(self, chunk: Array, overflows: Array) -> Array:
        """Mark those of a chunk's overflows that are clipped only on request."""
        return overflows

    def name_of(self, dim: int) -> str:
        return f"dimension {dim} ({self.names[dim]})"

    # Measuring and showing

    def chunks_of(self, episodes: object, overlap: int = 1) -> Iterator[Chunk]:
        """Cut episodes into chunks of this quantizer's horizon, with the dimensions in its order."""
        recording = episodes_by_name(self.names, episodes)
        self.checked_chunk(recording[0][:1])  # All steps are equally wide.
        return recording.chunks(self.horizon, overlap)

    def quantize_episodes(self, episodes: object, overlap: int = 1) -> Iterator[tuple[Chunk, Array, Array]]:
        """Yield each chunk of some episodes, its cells, and which of its values were clipped."""
        for chunks in batched(self.chunks_of(episodes, overlap), lambda chunk: chunk.actions.size, _VALUES_PER_STACK):
            actions, starts, _ = zip(*chunks, strict=True)
            for chunk, quantized in zip(chunks, self.each_to_cells(actions, starts), strict=True):
                yield chunk, *quantized

    def each_to_cells(self, chunks: Sequence[Array], starts: Sequence[Array]) -> Iterator[tuple[Array, Array]]:
        """Yield `to_cells` of each chunk. It is given copies, since read-only arrays would compile kernels anew."""
        for _, alike in groupby(zip(chunks, starts, strict=True), lambda pair: len(pair[0])):
            own_chunks, own_starts = map(np.array, zip(*alike, strict=True))
            if self.takes_stacks:
                yield from zip(*self.to_cells(own_chunks, own_starts), strict=True)
            else:
                yield from map(self.to_cells, own_chunks, own_starts)

    def round_trip(self, episodes: object) -> Trip:
        quantized = self.quantize_episodes(episodes)
        outcomes = [(chunk, self.dequantize(cells, chunk.start), overflows) for chunk, cells, overflows in quantized]
        return Trip.measure(self.robot, outcomes)

    def settings_by_dimension(self) -> dict[str, Sequence[object]]:
        """Return the settings that matter in this scheme, as columns for a table of the dimensions."""
        return {"order": self.order}

    def from_zero(self, columns: Any, cells: Any) -> Array:
        """Return cells as people are shown them: in levels from the one that stands for zero."""
        return cells - np.array(self.zeros)[columns]

    def cells_from_zero(self, token_cells: Array) -> Array:
        """Return a token's rows of (time, column, cell) as people are shown them."""
        steps, columns, cells = token_cells.astype(np.int64).T
        return np.stack([steps, columns, self.from_zero(columns, cells)], axis=1)

    def bin_uses(self, cells: Array) -> Iterator[tuple[str, Array, Array]]:
        """Yield each column's name, its bins counted from zero, and how often some rows of cells use each."""
        for name, column, n_bins, zero in zip(self.column_names, cells.T, self.bins, self.zeros, strict=True):
            uses = np.bincount(column + 1, minlength=n_bins + 1)[1:]  # An absent cell is -1.
            yield name, np.arange(n_bins) - zero, uses

    def motion(self, token_cells: Array, first_row: int) -> Array:
        """Return what a token that begins in that row adds to a chunk at rest, by step and in `motion_unit`."""
        rows, columns, cells = token_cells.T
        n_rows = rows.max() + 1 if self.rows_are_steps else self.n_rows(self.horizon or 0)
        at_rest = np.tile(self.zeros, (n_rows, 1))
        with_token = at_rest.copy()
        with_token[first_row + rows, columns] = cells
        start = np.zeros(len(self.names))
        return self.dequantize(with_token, start) - self.dequantize(at_rest, start)


def checked_order(order: object) -> int:
    return whole_number(Setting("order"), order, 0, 2)
