"""The tube scheme's grid: one column of atoms, which spell a chunk's tracks one after another.

A chunk is usually written *briefly*: without the dimensions that never changed in the recording, and with those
that had only two values as switches. One that does not keep to that opens with the escape, and is written in full.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.checks import per_dimension, positive
from workbench.actions.quantizers.grid import Grid
from workbench.actions.robot.bounds import check_rotation_bounds
from workbench.actions.robot.declaring import restore_robot
from workbench.actions.robot.robot import Switch
from workbench.actions.spelling import with_repeats_counted
from workbench.actions.tube.alphabet import MAX_BOUNDS, Alphabet
from workbench.actions.tube.search import HALF_WIDTH
from workbench.actions.tube.shapes import Shapes
from workbench.actions.tube.tracks import Tracks
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.messages import ConfigError

USUAL_REACH = 64  # in error bounds
_MAX_BEAM = 4096
_MAX_LEVEL = MAX_BOUNDS * HALF_WIDTH


class Targets(NamedTuple):
    """Of those chunks of a stack that are written one way."""

    is_full: bool
    numbers: Array  # in the stack
    levels: Array  # [chunks, tracks, steps]


class TubeGrid(Grid):
    rows_are_steps = False
    format_version = 2
    atom_name = "move"
    overflow_remedy = "check its units"
    motion_unit = "error bounds"
    bounds: tuple[float, ...]
    horizon: int

    def __init__(
        self,
        max_error: ArrayLike,
        horizon: int,
        names: Sequence[str] | None,
        fps: float | None,
        reach: int,
        beam: int,
        needs_start: bool,
        layout: Mapping[str, Any],
    ) -> None:
        n_dims = len(layout["middle"])
        super().__init__(n_dims, 1, whole_number("horizon", horizon, 1, 2**62), names, fps)
        self.bounds = tuple(positive("max_error", bound) for bound in per_dimension("max_error", max_error, n_dims))
        self.robot = restore_robot(layout["kinds"], self.names)
        check_rotation_bounds(self.robot, self.bounds)
        self.middle = self.checked_action("middle", layout["middle"])
        self.speeds = self.checked_action("speeds", layout["speeds"])  # by dimension, its longest usual move
        self.counts_from_start = bool(needs_start)
        self.needs_start = self.counts_from_start and len(self.robot.deltas) < n_dims
        self.beam = whole_number("beam", beam, 1, _MAX_BEAM)
        self.alphabet = Alphabet(reach)
        self.bins = (self.alphabet.size,)
        self.zeros = [self.alphabet.still]
        self.column_names = ["move"]
        self._habitual = self._checked_habitual(layout["values"])
        self._limits = MAX_BOUNDS * np.array(self.bounds)
        self._limits[np.isin(self.robot.kinds, ("binary", "rotation"))] = np.inf
        self.full = Tracks(self.robot, self.bounds, {})
        self.brief = self._brief_tracks()

    @property
    def motion_names(self) -> Sequence[str]:
        return ["any dimension"]

    @property
    def zero_dims(self) -> list[int]:
        return [dim for dim, (low, high) in self._habitual.items() if low == high == 0]

    @property
    def speeds_in_bounds(self) -> Array:
        """Of the tracks of a brief chunk that are no switches."""
        speeds: Array = self.speeds[self.brief.dims] / (self.brief.units[:, 0] * HALF_WIDTH)
        return speeds[~np.isin(self.brief.dims, [switch.dim for switch in self.brief.robot.switches])]

    def n_rows(self, n_steps: int) -> int:
        return n_steps * len(self.brief)

    def check_horizon(self, n_steps: int) -> None:
        """Any will do."""

    def scheme_with(self, serializer_scheme: str, is_flat: bool) -> str:
        if not is_flat:
            raise ConfigError("the tube scheme merges neighbouring moves, so it takes a BPESerializer")
        return "tube"

    def identity(self, token_cells: Array) -> Hashable:
        atoms = token_cells[:, 2]
        return "tube", *zip(
            self.alphabet.levels[atoms].tolist(), (self.alphabet.ranks[atoms] > 0).tolist(), strict=True
        )

    def settings_by_dimension(self) -> dict[str, Sequence[object]]:
        return {"max_error": self.bounds}

    def from_zero(self, columns: Any, cells: Any) -> Array:
        levels: Array = self.alphabet.levels[cells]
        return levels

    def label(self, footprint: Array) -> str:
        """Its moves, in levels."""
        atoms = footprint["value"]
        moves = [f"{level:+}" if level else "0" for level in self.alphabet.levels[atoms].tolist()]
        if atoms[0] == self.alphabet.escape:
            return "escape"
        if self.alphabet.ranks[atoms[0]]:
            return f"carry {moves[0]}"
        return ",".join(with_repeats_counted(moves))

    def motion(self, token_cells: Array, first_row: int) -> Array:
        return np.cumsum(self.alphabet.levels[token_cells[:, 2]])[:, None] / HALF_WIDTH

    def cause_of_atoms(self) -> str | None:
        if self.alphabet.reach <= USUAL_REACH:
            return None
        return "Without a start, the error bound sets the number of atoms. For fewer, pass a larger max_error"

    def describe_overflow(self, step: int, dim: int) -> str:
        return (
            f"step {step}, dimension {dim} ({self.names[dim]}): the value is more than {MAX_BOUNDS:,} error bounds "
            "from zero or from where the chunk starts"
        )

    def arguments(self) -> dict[str, object]:
        layout = {
            "kinds": self.robot.to_json(),
            "middle": self.middle.tolist(),
            "speeds": self.speeds.tolist(),
            "values": [[dim, *values] for dim, values in self._habitual.items()],
        }
        return {
            "max_error": list(self.bounds),
            "horizon": self.horizon,
            "names": list(self.names),
            "fps": self.fps,
            "reach": self.alphabet.reach,
            "beam": self.beam,
            "needs_start": self.counts_from_start,
            "layout": layout,
        }

    def base(self, starts: Array) -> Array:
        """What tracks count from."""
        return starts if self.counts_from_start else np.broadcast_to(self.middle, starts.shape)

    def targets(self, chunks: Array, starts: Array) -> tuple[list[Targets], Array]:
        """Of a stack of chunks. The second is shaped as they are, and says which values had to be clipped."""
        bases = self.base(starts)
        overflows = (np.abs(chunks) > self._limits) | (np.abs(bases) > self._limits)[:, None]
        chunks = np.clip(chunks, -self._limits, self._limits)
        is_full = np.zeros(len(chunks), bool)
        for dim, (low, high) in self._habitual.items():
            misses = np.minimum(np.abs(chunks[..., dim] - low), np.abs(chunks[..., dim] - high))
            is_full |= (misses > self.bounds[dim]).any(axis=1)
        found = []
        for way, tracks in ((False, self.brief), (True, self.full)):
            numbers = np.flatnonzero(is_full == way)
            if len(numbers):
                levels = tracks.levels(chunks[numbers], bases[numbers])
                which, track, step = np.nonzero(np.abs(levels) > _MAX_LEVEL)
                overflows[numbers[which], step, np.array(tracks.dims)[track]] = True
                found.append(Targets(way, numbers, np.clip(levels, -_MAX_LEVEL, _MAX_LEVEL)))
        return found, overflows

    def search(self, shapes: Shapes, chunks: Array, starts: Array) -> tuple[list[list[int]], Array]:
        """The ids of each chunk of a stack in a vocabulary, and which values had to be clipped."""
        streams: list[list[int]] = [[] for _ in chunks]
        found, overflows = self.targets(chunks, starts)
        for is_full, numbers, levels in found:
            ids, ends = shapes.fewest_tokens(levels, self.beam)
            opening = [self.alphabet.escape] if is_full else []
            for number, stream in zip(numbers.tolist(), np.split(ids, ends[:-1]), strict=True):
                streams[number] = opening + stream.tolist()
        return streams, overflows

    def moves_of(self, atoms: Array) -> tuple[Tracks, Array]:
        """How some atoms are written, and the levels that each of their places adds, with its carries."""
        is_full = len(atoms) > 0 and atoms[0] == self.alphabet.escape
        reached = np.cumsum(self.alphabet.levels[atoms])[self.alphabet.ranks[atoms] == 0]
        return self.full if is_full else self.brief, np.diff(reached, prepend=0)

    @property
    def has_escape(self) -> bool:
        return bool(self._habitual)

    @cached_property
    def _atoms_alone(self) -> Shapes:
        return Shapes(self.alphabet)

    def _checked_habitual(self, entries: Sequence[Sequence[Any]]) -> dict[int, tuple[float, float]]:
        """By plain dimension that had at most two values, the lower and the higher."""
        habitual = {}
        for dim, low, high in entries:
            dim = whole_number("a dimension of values", dim, 0, len(self.names) - 1)
            if self.robot.kinds[dim] != "value" or not -np.inf < low <= high < np.inf:
                raise ValueError(f"dimension {dim} cannot have only the values {low!r:.30} and {high!r:.30}")
            habitual[dim] = (float(low), float(high))
        return habitual

    def _brief_tracks(self) -> Tracks:
        fixed = {dim: low for dim, (low, high) in self._habitual.items() if low == high}
        switches = [
            Switch(dim, low / 2 + high / 2, low, high) for dim, (low, high) in self._habitual.items() if low < high
        ]
        tracks = Tracks(replace(self.robot, switches=(*self.robot.switches, *switches)), self.bounds, fixed)
        if not tracks:
            raise ValueError("a layout needs some dimension that is not constant")
        return tracks

    def quantize_checked(self, actions: Array, start: Array) -> tuple[Array, Array]:
        (atoms,), (overflows,) = self.search(self._atoms_alone, actions[None], start[None])
        return np.array(atoms)[:, None], overflows

    def _dequantize(self, cells: Array, start: Array) -> Array:
        atoms = cells[:, 0]
        ranks = self.alphabet.ranks[atoms]
        if (atoms[int(self.has_escape) :] == self.alphabet.escape).any():
            raise ValueError("the stream holds an escape where none can be")
        if len(atoms) == 0 or ranks[-1] or ((ranks[1:] >= ranks[:-1]) & (ranks[:-1] > 0)).any():
            raise ValueError("the stream holds a carry that neither a smaller one nor a move follows")
        tracks, moves = self.moves_of(atoms)
        if len(moves) % len(tracks):
            raise ValueError(f"the stream holds {len(moves):,} moves, which {len(tracks)} tracks cannot share evenly")
        return tracks.actions(np.cumsum(moves.reshape(len(tracks), -1), axis=1), self.base(start))
