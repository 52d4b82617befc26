"""The quantizer of FAST+ for one robot, whose cells are the bytes of a chunk's coefficients."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.checks import as_array, checked_actions, positive
from workbench.actions.fast import cosine_transform, inverse_cosine_transform
from workbench.actions.fast_plus.encoder import FastPlusEncoder
from workbench.actions.fast_plus.spelling import CODES, Spelling, utf8_of
from workbench.actions.quantizer import MARGIN, BaseQuantizer
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number
from workbench.support.limits import MAX_HORIZON
from workbench.support.messages import Part, Setting

SCALINGS = {"quantiles": "with the 1st and 99th percentiles as ±1", "standard": "as standard scores"}


class FastPlusQuantizer(BaseQuantizer):
    """Takes the orthonormal DCT-II along time, multiplies by `scale`, rounds, and clamps at `min_token`.

    With a `scaling`, each dimension first has its `centre` taken away, and is divided by its `spread`.
    The cells are one column. A chunk has more of them the larger its coefficients are.
    """

    public_name = "FastPlusQuantizer"
    scheme = "fast_plus"
    encoder_class = FastPlusEncoder
    clipping = "clamped, since FAST+ has no lower coefficient"
    horizon: int
    _overflow_remedy = ("normalise the actions as they were for fitting it",)

    def __init__(
        self,
        *,
        alphabet: Iterable[str],
        scale: float,
        min_token: int,
        horizon: int,
        scaling: str | None,
        centre: Sequence[float] | Array,
        spread: Sequence[float] | Array,
        names: Sequence[str] | None = None,
        fps: float | None = None,
    ) -> None:
        self.middle, self._spread = checked_actions([centre, spread], "the scaling")
        super().__init__(len(centre), 0, whole_number(Setting("horizon"), horizon, 1, MAX_HORIZON), names, fps)
        positive("the least spread", self._spread.min())
        self.spelling = Spelling(alphabet, min_token)
        self.scale = positive("scale", scale)
        self.scaling = None if scaling is None else one_of(Setting("scaling"), scaling, SCALINGS)
        self.bins = (len(self.spelling.alphabet),)
        self.column_names = ["coefficient"]

    @classmethod
    def fit(cls, episodes: Iterable[ArrayLike], *args: Any, **settings: Any) -> NoReturn:
        raise NotImplementedError("FAST+ is opened, and never fitted")

    def __repr__(self) -> str:
        shape = f"{self.horizon} × {len(self.names)}"
        return f"<FastPlusQuantizer: chunks of {shape}, scale {self.scale:g}, {self.describe_scaling()}>"

    def describe_scaling(self) -> str:
        return "as they are given" if self.scaling is None else SCALINGS[self.scaling]

    def arguments(self) -> dict[str, Any]:
        return {
            "alphabet": list(self.spelling.alphabet),
            "scale": self.scale,
            "min_token": self.spelling.min_token,
            "horizon": self.horizon,
            "scaling": self.scaling,
            "centre": self.middle.tolist(),
            "spread": self._spread.tolist(),
            "names": list(self.names),
            "fps": self.fps,
        }

    # Chunks to cells, and back

    def float_type(self, given: np.dtype[Any]) -> type[np.floating[Any]]:
        """The original transforms single precision as it is, which now and then rounds to another coefficient."""
        return np.float32 if given in (np.float16, np.float32) else np.float64

    def checked_chunk(self, actions: ArrayLike) -> Array:
        return super().checked_chunk(actions).astype(self.float_type(as_array(actions).dtype), copy=False)

    def to_codes(self, chunks: Sequence[Array]) -> tuple[Array, Array]:
        """Return the codes `[chunks, coefficients]`, and `[chunks, frequencies, dimensions]` that marks the clipped."""
        wanted = self._wanted_codes(chunks)
        codes = self.spelling.nearest_codes(wanted)
        return codes.reshape(len(chunks), -1), codes != wanted

    def _wanted_codes(self, chunks: Sequence[Array]) -> Array:
        if others := set(map(len, chunks)) - {self.horizon}:
            raise ValueError(f"a chunk has {min(others)} steps, but for_robot gave this FAST+ exactly {self.horizon}")
        values = np.array(chunks)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.scaling:
                values = (values - self.middle) / self._spread
            return np.rint(cosine_transform(values) * self.scale) - self.spelling.min_token

    def to_cells(self, chunk: Array, start: Array) -> tuple[Array, Array]:
        codes, (overflows,) = self.to_codes([chunk])
        return self.spelling.atom_of_byte[utf8_of(codes)].astype(np.int64).reshape(-1, 1), overflows

    def to_actions(self, cells: Array, start: Array) -> Array:
        return self.actions_of(self.spelling.bytes_of(cells[:, 0]))

    def actions_of(self, data: bytes) -> Array:
        """Return the chunk that a stream's bytes spell. Raise unless they spell exactly one."""
        coefficients = self.spelling.coefficients(data)
        if len(coefficients) != self.n_rows(self.horizon):
            shape = f"{self.horizon} × {len(self.names)}"
            raise ValueError(f"the stream has {len(coefficients)} coefficients, but a chunk has {shape}")
        return self._changes(coefficients) + self.middle

    def _changes(self, coefficients: Array) -> Array:
        return inverse_cosine_transform(coefficients.reshape(self.horizon, -1) / self.scale) * self._spread

    def n_rows(self, n_steps: int) -> int:
        """Count the coefficients. Each takes from one to four cells."""
        return n_steps * len(self.names)

    def codes_within(self, reach: float | None) -> range:
        """Return the codes that values within ±`reach` can have, with a margin. A constant chunk has the largest."""
        if reach is None:
            return CODES
        largest = math.ceil(min((1 + 2 * MARGIN) * reach * self.scale * math.sqrt(self.horizon), len(CODES)))
        zero = -self.spelling.min_token
        return range(max(zero - largest, 0), min(zero + largest + 1, CODES.stop))

    # Chunks that do not fit

    def refused(self, chunk: Array, overflows: Array) -> Array:
        """The clamp is a part of FAST+, and of every policy's ids. A coefficient that it lacks the bytes for is not."""
        wanted = np.maximum(self._wanted_codes([chunk])[0], 0)
        return self.spelling.nearest_codes(wanted) != wanted

    def _describe_overflow(self, step: int, dim: int) -> str:
        return f"frequency {step}, {self.name_of(dim)}: this FAST has no tokens for the coefficient"

    @property
    def padding_dims(self) -> list[int]:
        return []

    def cause_of_atoms(self) -> tuple[Part, ...]:
        return ()

    # Measuring and showing

    def settings_by_dimension(self) -> dict[str, Sequence[object]]:
        return {}

    def bin_uses(self, cells: Array) -> Iterator[tuple[str, Array, Array]]:
        """The bins are the coefficients from the least that is used to the greatest."""
        coefficients = self.spelling.coefficients(self.spelling.bytes_of(cells[:, 0]))
        least = coefficients.min()
        yield self.column_names[0], np.arange(least, coefficients.max() + 1), np.bincount(coefficients - least)

    def identity(self, token_cells: Array) -> Hashable:
        return tuple(self._parts(token_cells))

    def cells_from_zero(self, token_cells: Array) -> Array:
        """People are shown coefficients, with NaN for each byte of one that goes on in another token."""
        parts = enumerate(self._parts(token_cells))
        return np.array([(at, 0, part if isinstance(part, int) else np.nan) for at, part in parts])

    def motion(self, token_cells: Array, first_row: int) -> Array:
        """It is that of the token's whole coefficients, as far as the chunk has room for them."""
        coefficients = np.zeros(self.n_rows(self.horizon))
        own = [part for part in self._parts(token_cells) if isinstance(part, int)][: len(coefficients) - first_row]
        coefficients[first_row : first_row + len(own)] = own
        return self._changes(coefficients)

    def _parts(self, token_cells: Array) -> list[int | bytes]:
        return self.spelling.parts(self.spelling.bytes_of(token_cells[:, 2]))
