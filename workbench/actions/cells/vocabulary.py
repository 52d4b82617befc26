"""A vocabulary whose tokens cover cells, which every action scheme has.

The cells that a token covers are its *footprint*: records of time, dimension and value, in order of time and then of
dimension. Time counts steps from the token's first. A flat token leaves no gap, and a token of Set-BPE may.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.cells.atoms import Dims, as_atoms, checked_dims, first_atoms, is_stack
from workbench.actions.cells.masks import TOKEN, Table
from workbench.core.vocabulary import Encoder, Usage, Vocabulary
from workbench.kernels.jit import kernel
from workbench.support.arrays import Array, ends_of, frozen
from workbench.support.caching import cached_property
from workbench.support.checks import check_vocab_atoms, id_list, whole_number
from workbench.support.limits import MAX_VOCAB_ATOMS
from workbench.support.messages import ConfigError
from workbench.support.threads import batched, map_on_cores

_CELL = np.dtype([("time", np.int32), ("dim", np.int16), ("value", np.uint16)])
_ABOVE_ANY_DIM = 1 << 16
_STEPS_PER_BLOCK = 1 << 14
_MAX_SPELLED = 256  # A label spells at most this many cells, and this many steps.

_Block = tuple[int, Iterable[ArrayLike]]
"""The number of an episode, and some episodes from it on."""


class Footprints(NamedTuple):
    """The footprints of all tokens, as kernels take them."""

    cells: Array  # _CELL[the cells of all tokens]
    edges: Array  # int64[tokens + 1]. Token t has cells[edges[t]:edges[t + 1]].
    is_flat: bool


class CellVocabulary(Vocabulary, Encoder):
    """The atoms are each dimension's bins in turn, and every rule makes the next id. It is its own encoder."""

    atom_name = "cell"
    is_flat: ClassVar[bool]  # whether a token's cells follow each other, row by row

    def __init__(self, bins: tuple[int, ...], lookahead: int, rules: Array) -> None:
        """Take a checked shape, and rules that join tokens which exist by then. What those cover is checked here."""
        self.bins = bins
        self.lookahead = lookahead
        self.n_atoms = sum(bins)
        self.rules = frozen(rules.copy())
        self.footprints = self._checked_footprints()

    @property
    def vocabulary(self) -> "CellVocabulary":  # type: ignore[override]
        return self

    # What each kind of vocabulary supplies

    @abstractmethod
    def _encode_atoms(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        """Merge what `as_atoms` gives. Return the ids of all episodes, and where each episode ends among them."""

    @abstractmethod
    def _encode_footprints(self) -> tuple[Array, Array]:
        """Do as `_encode_atoms` does, with each token's own cells as an episode."""

    @abstractmethod
    def _name_of_rule(self, rank: int) -> str:
        """Say where `bpe.json` holds a rule."""

    # Encoding

    def encode(self, cells: ArrayLike, active_dims: Dims = None) -> list[int]:
        ids, _ = self._encode_atoms(*as_atoms([cells], self.bins, active_dims))
        return ids.tolist()

    def encode_batch(self, episodes: Iterable[ArrayLike], active_dims: Dims = None) -> list[list[int]]:
        streams: list[list[int]] = []
        for ids, ends in self._encode_on_cores(episodes, active_dims):
            joined = ids.tolist()
            streams += [joined[start:stop] for start, stop in pairwise([0, *ends.tolist()])]
        return streams

    def sample_ids(self, sample: ArrayLike) -> list[int]:
        return self.encode(sample)

    def usage(self, corpus: Iterable[ArrayLike]) -> Usage:
        episodes = list(corpus)
        counts = np.zeros(self.size, np.int64)
        for ids, _ in self._encode_on_cores(episodes, None):
            counts += np.bincount(ids, minlength=self.size)
        return self.usage_of(counts, sum(map(_n_steps, episodes)))

    def usage_of(self, counts: Array, n_steps: int) -> Usage:
        return Usage(counts, n_tokens=int(counts.sum()), n_atoms=int(counts @ self.lengths), n_steps=n_steps)

    def _encode_on_cores(self, episodes: Iterable[ArrayLike], active_dims: Dims) -> Iterator[tuple[Array, Array]]:
        dims = checked_dims(active_dims, len(self.bins))

        def encode(block: _Block) -> tuple[Array, Array]:
            first_number, members = block
            return self._encode_atoms(*as_atoms(members, self.bins, dims, first_number=first_number))

        return map_on_cores(encode, _blocks(episodes))

    def _find_unreachable(self) -> list[int]:
        ids, ends = self._encode_footprints()
        return np.flatnonzero(ids[ends - 1] != np.arange(self.size)).tolist()

    # Tokens

    def checked_id(self, id: int) -> int:
        return whole_number("id", id, 0, self.size - 1)

    def checked_ids(self, stream: object, name: str = "") -> list[int]:
        """Return a stream as a list of ids that exist. An error begins with the stream's `name`."""
        ids = id_list(stream)
        size = self.size
        if ids and not 0 <= min(ids) <= max(ids) < size:
            at = next(at for at, id in enumerate(ids) if not 0 <= id < size)
            raise ValueError(f"{name}position {at}: id {ids[at]} is outside 0–{size - 1}")
        return ids

    def footprint(self, id: int) -> Array:
        cells, edges, _ = self.footprints
        return cells[edges[id] : edges[id + 1]]

    def token_cells(self, id: int) -> Array:
        """Return a token's footprint as plain rows of (time, dimension, value)."""
        return np.array(self.footprint(id).tolist())

    def footprint_atoms(self) -> Array:
        """Return the atom of each cell of each token in turn, as int32."""
        cells = self.footprints.cells
        atoms: Array = first_atoms(self.bins)[cells["dim"]] + cells["value"]
        return atoms.astype(np.int32)

    def identity(self, id: int) -> bytes:
        return self.footprint(id).tobytes()

    def labels(self, ids: Iterable[int]) -> list[str]:
        names = [f"d{dim}" for dim in range(len(self.bins))]
        zeros = [0] * len(self.bins)
        return [spell(self.footprint(id), names, zeros) for id in ids]

    def mask_table(self, is_usable: Array, is_offered: Array) -> Table:
        """Compile the tokens for masks, from two flags for each atom. A place is a cell of an active dimension.

        A dimension is active if it has a usable atom. A mask allows only tokens whose atoms are all offered.
        """
        cells, edges, is_flat = self.footprints
        firsts, lasts = edges[:-1], edges[1:] - 1
        atoms = self.footprint_atoms()
        is_active = np.bincount(cells["dim"][: self.n_atoms], is_usable) > 0
        width = int(is_active.sum())
        columns = np.maximum(np.cumsum(is_active) - 1, 0)[cells["dim"]]
        places = cells["time"] * np.int64(width) + columns

        tokens = np.zeros(self.size, TOKEN)
        tokens["n_places"] = self.lengths
        tokens["extent"] = places[lasts] - places[firsts] + 1
        fits = np.logical_and.reduceat(is_usable[atoms], firsts)
        if is_flat:
            fits &= tokens["extent"] == tokens["n_places"]
        else:
            tokens["n_bits"] = cells["time"][lasts] + 1
            tokens["first_bits"] = np.cumsum(tokens["n_bits"]) - tokens["n_bits"]
        tokens["column"] = np.where(fits, columns[firsts], -1)

        bits = np.zeros(tokens["n_bits"].sum(), np.int64)
        if not is_flat:
            rows = np.repeat(tokens["first_bits"], self.lengths) + cells["time"]
            np.bitwise_or.at(bits, rows, 1 << columns)
        return Table.of(tokens, bits, width, np.logical_and.reduceat(is_offered[atoms], firsts))

    # Expanding the rules

    @cached_property
    def lengths(self) -> Array:
        """The cells of each token. They are checked first, so that no footprint is expanded past the limits."""
        lookahead = self.lookahead
        max_length = lookahead * len(self.bins)
        lengths = [1] * self.n_atoms
        spans = [1] * self.n_atoms
        total = 0
        for rank, (left, right, offset, _, _) in enumerate(self.rules.tolist()):
            length = lengths[left] + lengths[right]
            span = max(spans[left], offset + spans[right])
            total += length
            if span > lookahead:
                raise ConfigError(f"{self._name_of_rule(rank)} spans {span} steps, more than {lookahead=}")
            if length > max_length:
                raise ConfigError(
                    f"{self._name_of_rule(rank)} covers {length:,} cells, overlapping or not, "
                    f"but {lookahead=} allows {max_length:,}"
                )
            if total > MAX_VOCAB_ATOMS:  # Naming every rule would take longer than all the rest.
                check_vocab_atoms(total, self._name_of_rule(rank))
            lengths.append(length)
            spans.append(span)
        return frozen(np.array(lengths))

    def _checked_footprints(self) -> Footprints:
        edges = ends_of([0, *self.lengths.tolist()])
        cells = np.zeros(edges[-1], _CELL)
        cells["dim"][: self.n_atoms] = np.repeat(np.arange(len(self.bins)), self.bins)
        cells["value"][: self.n_atoms] = np.concatenate([np.arange(n_bins) for n_bins in self.bins])
        table = Footprints(cells, edges, self.is_flat)
        bad_rank = _expand(table, self.rules)
        if bad_rank >= 0:
            raise ConfigError(f"{self._name_of_rule(bad_rank)} joins two tokens whose supports overlap")
        return table


@kernel
def _expand(footprints: Footprints, rules: Array) -> int:
    """Fill in the cells of merged tokens. Return the rank of a rule whose parts overlap, or -1."""
    cells = footprints.cells
    edges = footprints.edges
    for rank in range(len(rules)):
        rule = rules[rank]
        left, left_stop = edges[rule["left"]], edges[rule["left"] + 1]
        right, right_stop = edges[rule["right"]], edges[rule["right"] + 1]
        offset = rule["offset"]
        if footprints.is_flat:
            last = cells[left_stop - 1]
            starts_new_step = cells[right]["dim"] <= last["dim"]
            offset = last["time"] + starts_new_step
        for at in range(edges[rule["id"]], edges[rule["id"] + 1]):
            if right == right_stop:
                order = -1  # It is negative if the left part's next cell comes first.
            elif left == left_stop:
                order = 1
            else:
                steps_apart = cells[left]["time"] - cells[right]["time"] - offset
                dims_apart = cells[left]["dim"] - cells[right]["dim"]
                order = steps_apart * _ABOVE_ANY_DIM + dims_apart
            if order == 0:
                return rank
            if order < 0:
                cells[at] = cells[left]
                left += 1
            else:
                cells[at] = cells[right]
                cells[at]["time"] += offset
                right += 1
    return -1


def _blocks(episodes: Iterable[ArrayLike]) -> list[_Block]:
    if is_stack(episodes):
        size = _STEPS_PER_BLOCK // episodes.shape[1] + 1
        return [(first, episodes[first : first + size]) for first in range(0, len(episodes), size)]
    blocks: list[_Block] = []
    first_number = 0
    for members in batched(episodes, _n_steps, _STEPS_PER_BLOCK):
        blocks.append((first_number, members))
        first_number += len(members)
    return blocks


def _n_steps(episode: object) -> int:
    """Count the steps of an episode that may not have been checked yet."""
    return len(episode) if hasattr(episode, "__len__") else 1


def spell(footprint: Array, names: Sequence[str], zeros: Sequence[int]) -> str:
    """Write a token's cells as a label, with each dimension's name, and its values counted from its zero."""
    cells = footprint[:_MAX_SPELLED].tolist()
    if len(cells) == 1 and len(names) > 1:
        _, dim, value = cells[0]
        return f"{names[dim]}:{value - zeros[dim]}"

    last_time = cells[-1][0]
    n_steps = min(last_time + 1, _MAX_SPELLED)
    spelled = [(time, dim, value) for time, dim, value in cells if time < n_steps]
    rows = [["_"] * len(names) for _ in range(n_steps)]
    for time, dim, value in spelled:
        rows[time][dim] = str(value - zeros[dim])

    separator = "|" if len(names) > 1 else ","
    label = separator.join(with_repeats_counted([_spell_step(row) for row in rows]))
    if len(spelled) < len(footprint):
        label += "…"
    return label


def _spell_step(row: list[str]) -> str:
    """Join the cells of a step. A gap needs no comma beside it."""
    return ",".join(row).replace("_,", "_").replace(",_", "_")


def with_repeats_counted(steps: list[str]) -> list[str]:
    runs = []
    for step, repeats in groupby(steps):
        n_repeats = len(list(repeats))
        runs.append(f"{step}×{n_repeats}" if n_repeats > 1 else step)
    return runs
