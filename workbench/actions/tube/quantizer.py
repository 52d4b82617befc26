"""`TubeQuantizer`, whose one column of atoms spells a chunk's tracks one after another.

A chunk is usually written *briefly*: without the dimensions that never changed in the recording, and with those
that had only two values as switches. One that does not keep to that opens with the escape, and is written in full.
The quantizer's *layout* has these entries:

kinds    the kinds of the robot's dimensions
middle   the action in the middle of the fitted range
speeds   each dimension's longest usual move
values   [dimension, lower, higher] for each plain dimension that had at most two values
"""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.bounded import BoundedQuantizer, Survey
from workbench.actions.episodes import usual_horizon
from workbench.actions.flat_bpe import BPESerializer
from workbench.actions.quantizer import MARGIN
from workbench.actions.robot.bounds import has_two_values
from workbench.actions.robot.declaring import Dims, Rotations, Thresholds
from workbench.actions.robot.robot import Robot, Switch
from workbench.actions.tube.alphabet import HALF_WIDTH, MAX_ATOMS, MAX_BOUNDS, MIN_REACH, STARTS, Alphabet
from workbench.actions.tube.encoder import TubeEncoder
from workbench.actions.tube.grammar import Frame
from workbench.actions.tube.shapes import Shapes
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.checks import true_or_false, whole_number
from workbench.support.limits import MAX_HORIZON
from workbench.support.messages import Part, Setting

_MAX_FITTED_MOVE = 64  # error bounds
_MAX_FITTED_START = 512
_USUAL_BEAM = 16
_MAX_BEAM = 4096
_MAX_LEVEL = MAX_BOUNDS * HALF_WIDTH
_USED_SHARE = 1 - 2**-20  # Only this share of a bound is used, so that rounding stays within it.
_SWITCH_BOUND = 0.49  # An offset this near is still read as the right side.


class Tracks:
    """One way of writing a robot's chunks as tracks of levels.

    Each dimension has a track, except a quaternion's fourth and those that are `fixed` at some value.
    They come in order, but for those that are to be `last`.
    """

    def __init__(
        self, robot: Robot, bounds: tuple[float, ...], fixed: Mapping[int, float], last: Collection[int] = ()
    ) -> None:
        self.robot = robot
        dims = [dim for dim in range(robot.n_dims) if dim not in fixed and dim not in robot.idle_dims]
        self.dims = sorted(dims, key=lambda dim: dim in last)
        shares = robot.offset_bounds(bounds)
        shares[[switch.dim for switch in robot.switches]] = _SWITCH_BOUND
        self.units = shares[self.dims, None] * (_USED_SHARE / HALF_WIDTH)  # the size of each track's levels
        self.is_switch = np.isin(self.dims, [switch.dim for switch in robot.switches])
        self._fixed = fixed

    def __len__(self) -> int:
        return len(self.dims)

    def levels(self, actions: Array, bases: Array) -> Array:
        """Turn actions `[..., steps, dimensions]` into levels `[..., tracks, steps]`."""
        offsets = self.robot.offsets(actions, bases)[..., self.dims]
        return offsets.swapaxes(-1, -2) / self.units

    def actions(self, levels: Array, base: Array) -> Array:
        """Turn the levels of one chunk back into actions."""
        offsets = np.zeros((levels.shape[1], self.robot.n_dims))
        offsets[:, self.dims] = (levels * self.units).T
        actions = self.robot.actions(offsets, base)
        actions[:, list(self._fixed)] = list(self._fixed.values())
        return actions


class TubeQuantizer(BoundedQuantizer):
    """Writes a chunk one dimension after another, as moves in thirds of the dimension's error bound.

    The atoms are the same for every dimension and robot: a move of up to `reach` bounds, a start within `start_reach`
    bounds of the middle, a carry that adds to either, and `n_names` names that say which dimension comes next.
    So nothing is clipped. With merges, an `ActionTokenizer` searches for the fewest tokens that stay within the
    bound, keeping `beam` ways open. `layout` holds what `fit` learned of the dimensions. Make one with `fit`.

    >>> ramp = np.linspace(0, 1, 50)[:, None]
    >>> quantizer = wb.TubeQuantizer.fit([ramp], max_error=0.01, horizon=10)
    >>> jump = np.array([[0.0], [5000.0]])
    >>> cells = quantizer.quantize(jump, start=[0.0])
    >>> bool(np.abs(quantizer.dequantize(cells, start=[0.0]) - jump).max() <= 0.01)
    True
    """

    public_name = "TubeQuantizer"
    scheme = "tube"
    encoder_class = TubeEncoder
    lookahead = MAX_ATOMS
    motion_unit = "error bounds"
    _overflow_remedy = ("check its units",)
    horizon: int

    def __init__(
        self,
        *,
        max_error: ArrayLike,
        horizon: int,
        layout: Mapping[str, Any],
        reach: int = _MAX_FITTED_MOVE,
        beam: int = _USUAL_BEAM,
        needs_start: bool = True,
        names: Sequence[str] | None = None,
        fps: float | None = None,
        start_reach: int = 0,
        n_names: int = 0,
    ) -> None:
        horizon = whole_number(Setting("horizon"), horizon, 1, MAX_HORIZON)
        super().__init__(len(layout["middle"]), max_error, 1, horizon, names, fps)
        self.alphabet = Alphabet(reach, start_reach, n_names)
        self._take_layout(layout)
        self.counts_from_start = true_or_false(Setting("needs_start"), needs_start)
        self.needs_start = self.counts_from_start and len(self.robot.deltas) < len(self.names)
        self._beam = whole_number("beam", beam, 1, _MAX_BEAM)
        self.bins = (self.alphabet.size,)
        self.zeros = [self.alphabet.still]
        self.column_names = ["move"]
        self.motion_names = ("any dimension",)
        self._limits = MAX_BOUNDS * np.array(self.bounds)
        self._limits[np.isin(self.kinds, ("binary", "rotation"))] = np.inf

    @classmethod
    def fit(
        cls,
        episodes: Iterable[ArrayLike],
        *,
        max_error: ArrayLike | Sequence[float | None] | None = None,
        horizon: int | None = None,
        needs_start: bool = True,
        angles: Dims = None,
        rotations: Rotations = None,
        deltas: Dims = None,
        binary: Thresholds = None,
    ) -> Self:
        """Fit with the settings that `Quantizer.fit` describes. The horizon defaults to one second, or to 16 steps.

        Without a start, a batch of equal chunks of up to 256 steps that has no rate gives its own length.

        >>> wb.TubeQuantizer.fit(wb.load_actions(np.zeros((2, 40, 3)), fps=20)).horizon
        20
        """
        survey = Survey(episodes, max_error, angles=angles, rotations=rotations, deltas=deltas, binary=binary)
        if horizon is None:
            horizon = (None if needs_start else survey.batch_horizon) or usual_horizon(survey.episodes)
        layout = survey.layout() | {"speeds": _speeds(survey), "values": _only_values(survey)}
        trial = cls(**survey.arguments(), horizon=horizon, layout=layout, needs_start=needs_start)
        brief = trial.brief
        speeds = trial.speeds[brief.dims] / (brief.units[:, 0] * HALF_WIDTH)  # in error bounds
        fastest = speeds[~brief.is_switch].max(initial=0)
        furthest = 0.0 if needs_start else _furthest_start(survey, brief, horizon)
        reach = _even_reach(fastest, MIN_REACH, _MAX_FITTED_MOVE)
        start_reach = 0 if needs_start else _even_reach((1 + MARGIN / 2) * furthest, reach, _MAX_FITTED_START)
        sizes = {"reach": reach, "start_reach": start_reach, "n_names": len(trial.full)}
        longest_move = math.ceil(max(fastest, (1 + 2 * MARGIN) * furthest))
        return cls.with_habits(trial.arguments() | sizes, survey.habits._replace(longest_move=longest_move))

    def __repr__(self) -> str:
        width = max(len(name) for name in (*self.names, "dimension"))
        lines = [f"TubeQuantizer with {self.bins[0]:,} atoms, for chunks of {self.horizon} steps"]
        lines.append(f"{'dimension':{width}}  max_error  kind")
        for name, bound, kind in zip(self.names, self.max_error, self.kinds, strict=True):
            lines.append(f"{name:{width}}  {bound:9.3g}  {kind}")
        return "\n".join(lines)

    # Actions to atoms, and back

    def n_rows(self, n_steps: int) -> int:
        return n_steps * len(self.brief)

    def base(self, starts: Array) -> Array:
        """Return the actions that tracks count from."""
        return starts if self.counts_from_start else np.broadcast_to(self.middle, starts.shape)

    def targets(self, chunks: Array, starts: Array) -> tuple[list[tuple[list[int], Array, Array]], Array]:
        """Lay a stack of chunks out as tracks. Also return an array of its shape that marks what was clipped.

        For each way of writing that is used, this lists the ids that open a stream, the positions of its chunks in the
        stack, and the levels `[chunks, tracks, steps]` that the search aims at.
        """
        digits = [self.alphabet.digits[int(digit)] for digit in str(self.frame(chunks.shape[1]).stated_steps or "")]
        bases = self.base(starts)
        overflows = (np.abs(chunks) > self._limits) | (np.abs(bases) > self._limits)[:, None]
        chunks = np.clip(chunks, -self._limits, self._limits)
        is_full = np.zeros(len(chunks), bool)
        for dim, (low, high) in self._only_values.items():
            misses = np.minimum(np.abs(chunks[..., dim] - low), np.abs(chunks[..., dim] - high))
            is_full |= (misses > self.bounds[dim]).any(axis=1)
        found = []
        for opening, tracks in (([], self.brief), ([self.alphabet.escape], self.full)):
            numbers = np.flatnonzero(is_full == bool(opening))
            if len(numbers):
                levels = tracks.levels(chunks[numbers], bases[numbers])
                which, track, step = np.nonzero(np.abs(levels) > _MAX_LEVEL)
                overflows[numbers[which], step, np.array(tracks.dims)[track]] = True
                found.append((digits + opening, numbers, np.clip(levels, -_MAX_LEVEL, _MAX_LEVEL)))
        return found, overflows

    def search(self, shapes: Shapes, chunks: Array, starts: Array) -> tuple[list[list[int]], Array]:
        """Return the fewest of these tokens for each chunk of a stack, and which values were clipped."""
        streams: list[list[int]] = [[] for _ in chunks]
        found, overflows = self.targets(chunks, starts)
        for opening, numbers, levels in found:
            uses, ends = shapes.fewest_tokens(levels, self._beam)
            for number, stream in zip(numbers.tolist(), np.split(uses["token"], ends[:-1]), strict=True):
                streams[number] = opening + stream.tolist()
        return streams, overflows

    def frame(self, n_steps: int) -> Frame:
        """Return the shape in which chunks of that many steps are written."""
        n_lead, n_names = self.alphabet.n_lead_steps, self.alphabet.n_names
        stated_steps = n_steps if n_names and n_steps != self.horizon else 0
        n_escaped_tracks = len(self.full) if self.has_escape else 0
        return Frame(len(self.brief), n_escaped_tracks, n_lead, n_steps - n_lead, n_names, stated_steps)

    def to_cells(self, chunk: Array, start: Array) -> tuple[Array, Array]:
        (atoms,), (overflows,) = self.search(self._unmerged.shapes, chunk[None], start[None])
        return np.array(atoms)[:, None], overflows

    def to_actions(self, cells: Array, start: Array) -> Array:
        atoms = cells[:, 0].tolist()
        return self._unmerged.decode(atoms, start, self._unmerged.n_steps_of(atoms))

    @cached_property
    def _unmerged(self) -> TubeEncoder:
        return TubeEncoder(self, BPESerializer(bins=self.bins, lookahead=1).vocabulary)

    # The saved form and the layout

    def arguments(self) -> dict[str, Any]:
        return {
            "max_error": list(self.bounds),
            "horizon": self.horizon,
            "names": list(self.names),
            "fps": self.fps,
            "reach": self.alphabet.reach,
            "start_reach": self.alphabet.start_reach,
            "n_names": self.alphabet.n_names,
            "beam": self._beam,
            "needs_start": self.counts_from_start,
            "layout": self._layout(),
        }

    def _layout(self) -> dict[str, Any]:
        values = [[dim, low, high] for dim, (low, high) in self._only_values.items()]
        return super()._layout() | {"speeds": self.speeds.tolist(), "values": values}

    def _take_layout(self, layout: Mapping[str, Any]) -> None:
        super()._take_layout(layout)
        self.speeds = self._checked_action("speeds", layout["speeds"])
        self._only_values: dict[int, tuple[float, float]] = {}
        for given, low, high in layout["values"]:
            dim = whole_number("a dimension of values", given, 0, len(self.names) - 1)
            if self.kinds[dim] != "value" or not -np.inf < low <= high < np.inf:
                raise ValueError(f"dimension {dim} cannot have only the values {low!r:.30} and {high!r:.30}")
            self._only_values[dim] = (float(low), float(high))
        self.has_escape = bool(self._only_values)
        self.brief = self._brief_tracks()
        left_out = set(range(len(self.names))) - set(self.brief.dims)  # As the last, they change no other's name.
        self.full = Tracks(self.robot, self.bounds, {}, last=left_out if self.alphabet.n_names else ())

    def _brief_tracks(self) -> Tracks:
        values = self._only_values.items()
        fixed = {dim: low for dim, (low, high) in values if low == high}
        switches = [Switch(dim, low / 2 + high / 2, low, high) for dim, (low, high) in values if low < high]
        tracks = Tracks(replace(self.robot, switches=(*self.robot.switches, *switches)), self.bounds, fixed)
        if not tracks:
            raise ValueError("a layout needs some dimension that is not constant")
        return tracks

    # Several robots

    def with_atoms_of(self, others: Sequence[Self]) -> Self:
        reach = max(other.alphabet.reach for other in others)
        start_reach = max(other.alphabet.start_reach for other in others)
        n_names = max(other.alphabet.n_names for other in others)
        return self.replaced(reach=reach, start_reach=start_reach and max(start_reach, reach), n_names=n_names)

    @classmethod
    def newcomer_needs_start(cls, members: Sequence[Self]) -> bool:
        return members[0].counts_from_start

    # What atoms mean

    def identity(self, token_cells: Array) -> Hashable:
        atoms = token_cells[:, 2]
        kinds = self.alphabet.tokens["kind"][atoms].tolist()
        return "tube", *zip(kinds, self.alphabet.keys[atoms].tolist(), strict=True)

    def from_zero(self, columns: Any, cells: Any) -> Array:
        return self.alphabet.levels[cells]

    def motion(self, token_cells: Array, first_row: int) -> Array:
        """Starts are of one dimension each, and so are not added up."""
        atoms = token_cells[:, 2]
        levels = self.alphabet.levels[atoms]
        return (levels if self.alphabet.tokens["kind"][atoms[0]] == STARTS else np.cumsum(levels))[:, None] / HALF_WIDTH

    @property
    def padding_dims(self) -> list[int]:
        return [dim for dim, (low, high) in self._only_values.items() if low == high == 0]

    def settings_by_dimension(self) -> dict[str, Sequence[object]]:
        return {"max_error": self.bounds}

    def cause_of_atoms(self) -> tuple[Part, ...]:
        if max(self.alphabet.reach, self.alphabet.start_reach) <= _MAX_FITTED_MOVE:
            return ()
        cause = "Without a start, the error bound sets the number of atoms. For fewer, pass a larger "
        return cause, Setting("max_error")

    def _describe_overflow(self, step: int, dim: int) -> str:
        return (
            f"step {step}, {self.name_of(dim)}: the value is more than {MAX_BOUNDS:,} error bounds "
            "from zero or from where the chunk starts"
        )


def _speeds(survey: Survey) -> list[float]:
    """Return the longest move that each dimension's offset would make in a decoded chunk, with a margin."""
    before = np.concatenate([np.concatenate([episode[:1], episode[:-1]]) for episode in survey.episodes])
    fastest = np.abs(survey.robot.offsets(survey.frames[:, None], before)).max(axis=(0, 1))
    for rotation in survey.robot.rotations:
        fastest[rotation.axes] = np.linalg.norm(fastest[rotation.axes])
    return [float(f"{speed:.3g}") for speed in (1 + MARGIN) * fastest + 2.1 * np.array(survey.bounds)]


def _only_values(survey: Survey) -> list[list[float]]:
    """List each plain dimension that is constant or has two values, with the lower and the higher."""
    is_switch = survey.robot.is_value & has_two_values(survey.frames) & (survey.extents > 0)
    dims = sorted([*survey.constant_dims, *np.flatnonzero(is_switch).tolist()])
    return [[dim, float(survey.frames[:, dim].min()), float(survey.frames[:, dim].max())] for dim in dims]


def _furthest_start(survey: Survey, tracks: Tracks, horizon: int) -> float:
    """Return how many error bounds from the middle a chunk may begin: at any step, unless an episode is one chunk."""
    firsts = np.concatenate([episode[:1] if len(episode) == horizon else episode for episode in survey.episodes])
    return float(np.abs(tracks.levels(firsts[:, None], survey.middle)).max()) / HALF_WIDTH


def _even_reach(needed: float, least: int, most: int) -> int:
    """Return a reach that covers that many bounds if it may, and no more: a policy could sample any atom beyond."""
    return min(max(2 * math.ceil(needed / 2), least), most)
