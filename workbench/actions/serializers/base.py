"""What Set-BPE and flat BPE serializers share: batches, decoding, masks and files."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, groupby
from pathlib import Path
from typing import Any, Self

import numpy as np

from workbench.actions.serializers import footprints
from workbench.actions.serializers.cells import ABSENT, as_atoms, checked_dims, is_stack
from workbench.core.artifact import MERGES_FILE, check_keys, parsing, read_json
from workbench.core.merges import as_rules
from workbench.core.run import Run
from workbench.core.tokenizer import Tokenizer, Usage
from workbench.support.checks import (
    MAX_HORIZON,
    Array,
    ConfigError,
    check_vocab_atoms,
    ends_of,
    frozen,
    id_list,
    whole_number,
)
from workbench.support.chips import Tokens
from workbench.support.threads import batched, map_on_cores

Dims = Iterable[int] | None
_MAX_SPELLED_CELLS = 256
_STEPS_PER_BLOCK = 1 << 14
_MISFITS = {
    footprints.INACTIVE: "covers an inactive dimension",
    footprints.OUT_OF_ORDER: "does not go on in dimension order from the earliest incomplete step",
    footprints.OVERLAPS: "covers a cell twice",
    footprints.TOO_LONG: "reaches past the end: the stream leaves a step incomplete, or exceeds the horizon",
}


class Serializer(Tokenizer):
    _atom_name = "cell"
    _keys: tuple[str, ...]

    def __init__(self, bins: tuple[int, ...], lookahead: int, merges: Mapping[str, Sequence[tuple[int, ...]]]) -> None:
        """`merges` has passed `checked_merges`."""
        self.bins, self.lookahead, self._merges = bins, lookahead, merges
        rows = [(left, right, *(offset or [0])) for rules in merges.values() for left, right, *offset in rules]
        super().__init__(as_rules((*row, 0, id) for id, row in enumerate(rows, sum(bins))), None)  # type: ignore[misc]
        lengths, spans, total = [1] * sum(bins), [1] * sum(bins), 0
        for rank, (left, right, offset) in enumerate(rows):
            lengths.append(lengths[left] + lengths[right])
            spans.append(max(spans[left], offset + spans[right]))
            total += lengths[-1]
            if spans[-1] > lookahead:
                raise ConfigError(f"{self._place(rank)} spans {spans[-1]} steps, more than {lookahead=}")
            if lengths[-1] > lookahead * len(bins):
                limit = f"{lookahead=} allows {lookahead * len(bins):,}"
                raise ConfigError(f"{self._place(rank)} covers {lengths[-1]:,} cells, overlapping or not, but {limit}")
            check_vocab_atoms(total, self._place(rank))
        self._lengths = frozen(np.array(lengths))
        cells = np.zeros(sum(lengths), footprints.CELL)
        cells["dim"][: sum(bins)] = np.repeat(np.arange(len(bins)), bins)
        cells["value"][: sum(bins)] = np.concatenate([np.arange(n) for n in bins])
        self._footprints = footprints.Footprints(cells, ends_of([0, *lengths]), self.scheme == "bpe")
        if (rank := footprints.expand(self._footprints, self._rules)) >= 0:
            raise ConfigError(f"{self._place(rank)} joins two tokens whose supports overlap")
        self._longest_span = int(cells["time"].max()) + 1

    @abstractmethod
    def _encode_atoms(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        """The ids of all episodes, and where each episode's end."""

    @property
    def vocab_size(self) -> int:
        return len(self._lengths)

    @property
    def token_cell_counts(self) -> Array:
        """The number of cells in each token."""
        return self._lengths

    def encode(self, cells: Any, active_dims: Dims = None) -> list[int]:
        """`cells` is full width with -1 where absent, or the leading dimensions, or one column per active dimension."""
        ids: list[int] = self._encode_atoms(*as_atoms([cells], self.bins, active_dims))[0].tolist()
        return ids

    def encode_batch(self, episodes: Iterable[Any], active_dims: Dims = None) -> list[list[int]]:
        """On all cores. The episodes may differ in length."""
        rows: list[list[int]] = []
        for ids, ends in self._encode_blocks(episodes, active_dims):
            rows += map(ids.tolist().__getitem__, map(slice, [0, *ends.tolist()], ends.tolist()))
        return rows

    def decode(self, ids: Any, active_dims: Dims = None) -> Array:
        """Full-width cells, with -1 where absent. The number of steps follows from the stream."""
        return self._decode([ids], self._columns(active_dims))[0]

    def decode_batch(self, streams: Iterable[Any], active_dims: Dims = None) -> Any:
        """One array `[streams, steps, dimensions]`, or a list of arrays if the streams differ in their steps."""
        columns = self._columns(active_dims)
        blocks = batched(enumerate(streams), lambda item: 16, _STEPS_PER_BLOCK)
        done = map_on_cores(lambda block: self._decode([ids for _, ids in block], columns, block[0][0]), blocks)
        return stacked(list(chain.from_iterable(done)))

    def next_token_mask(self, prefix: Any, horizon: int, active_dims: Dims = None) -> Array:
        """Which tokens may follow `prefix` in a chunk of `horizon` steps. All are False once it is complete."""
        columns = self._columns(active_dims)
        width = int(columns.max()) + 1
        ids, id_ends = self._checked_ids([prefix], None)
        within_reach = self._lengths[ids].sum() // width + self._longest_span
        ends = np.array([min(whole_number("horizon", horizon, 1, MAX_HORIZON), within_reach) * width])
        owners, _, cursor = self._lay(ids, id_ends, columns, ends, None)
        legal = np.zeros(self.vocab_size, bool)
        footprints.mark_legal(self._footprints, columns, width, owners, cursor, legal)
        return legal

    def token_cells(self, id: int) -> Array:
        """The cells that a token covers, as rows of (time offset, dimension, value)."""
        start, stop = self._footprints.edges[whole_number("id", id, 0, self.vocab_size - 1) :][:2]
        return np.array(self._footprints.cells[start:stop].tolist())

    def token_label(self, id: int) -> str:
        """An atom is `d2:5`. Other tokens are time steps between `|`: `5,0_` lacks its third cell, and `×2` repeats."""
        return self._spell(id, [f"d{dim}" for dim in range(len(self.bins))], [0] * len(self.bins))

    def tokenize(self, cells: Any, active_dims: Dims = None) -> Tokens:
        ids = self.encode(cells, active_dims)
        return Tokens(self._labels(ids), ids)

    def to_dict(self) -> dict[str, list[list[int]]]:
        return {key: list(map(list, rules)) for key, rules in self._merges.items()}

    @classmethod
    def from_dict(cls, payload: Any, *, bins: Sequence[int], lookahead: int) -> Self:
        check_keys(payload, cls._keys)
        return cls(bins=bins, lookahead=lookahead, **payload)  # type: ignore[arg-type]

    @classmethod
    def from_pretrained(cls, directory: str | os.PathLike[str], *, bins: Sequence[int], lookahead: int) -> Self:
        """Needs only `bpe.json`."""
        path = Path(directory) / MERGES_FILE
        with parsing(path):
            return cls.from_dict(read_json(path), bins=bins, lookahead=lookahead)

    @classmethod
    def _from_rules(cls, bins: Sequence[int], lookahead: int, rules: Array, run: Run | None) -> Self:
        rows = rules[["left", "right", "offset"]].tolist()
        lists = [row[:2] for row in rows if not row[2]], [row for row in rows if row[2]]
        payload = dict(zip(cls._keys, lists, strict=False))
        return cls.from_dict(payload, bins=bins, lookahead=lookahead)._trained(rules["count"], run)

    def _trained(self, counts: Any, run: Run | None) -> Self:
        """Finish building one that has a history."""
        rules = self._rules.copy()
        rules["count"] = counts
        self._rules, self._run = frozen(rules), run
        return self

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return self._from_rules(self.bins, self.lookahead, self._rules[:n_merges], run)

    def _describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.to_dict(), {"bins": self.bins, "lookahead": self.lookahead, "quantizer": None}

    def _place(self, rank: int) -> str:
        n_first = len(self._merges[self._keys[0]])
        return f"{self._keys[0]}[{rank}]" if rank < n_first else f"{self._keys[-1]}[{rank - n_first}]"

    def _spell(self, id: int, names: Sequence[str], zeros: Sequence[int]) -> str:
        start, stop = self._footprints.edges[whole_number("id", id, 0, self.vocab_size - 1) :][:2]
        cells = self._footprints.cells[start : min(stop, start + _MAX_SPELLED_CELLS)].tolist()
        if len(cells) == 1 and len(names) > 1:
            return f"{names[cells[0][1]]}:{cells[0][2] - zeros[cells[0][1]]}"
        rows = [["_"] * len(names) for _ in range(min(cells[-1][0] + 1, _MAX_SPELLED_CELLS))]
        spelled = [cell for cell in cells if cell[0] < len(rows)]
        for time, dim, value in spelled:
            rows[time][dim] = str(value - zeros[dim])
        steps = (",".join(row).replace("_,", "_").replace(",_", "_") for row in rows)
        runs = ((step, len(list(repeats))) for step, repeats in groupby(steps))
        label = ("|" if len(names) > 1 else ",").join(step + f"×{n}" * (n > 1) for step, n in runs)
        return label + "…" * bool(len(spelled) < stop - start)

    def _encode_blocks(self, episodes: Iterable[Any], active_dims: Dims = None) -> Iterator[tuple[Array, Array]]:
        dims = None if active_dims is None else checked_dims(active_dims, len(self.bins))

        def encode(block: tuple[int, Any]) -> tuple[Array, Array]:
            return self._encode_atoms(*as_atoms(block[1], self.bins, dims, first_number=block[0]))

        if is_stack(episodes):
            size = _STEPS_PER_BLOCK // episodes.shape[1] + 1
            return map_on_cores(encode, ((at, episodes[at : at + size]) for at in range(0, len(episodes), size)))
        blocks = list(batched(episodes, lambda each: len(each) if hasattr(each, "__len__") else 1, _STEPS_PER_BLOCK))
        return map_on_cores(encode, zip(accumulate(map(len, blocks), initial=0), blocks, strict=False))

    def _usage(self, corpus: Any) -> Usage:
        episodes, counts = list(corpus), np.zeros(self.vocab_size, np.int64)
        for ids, _ in self._encode_blocks(episodes):
            counts += np.bincount(ids, minlength=len(counts))
        return Usage(counts, int(counts.sum()), int(counts @ self._lengths), sum(map(len, episodes)))

    def _identity(self, id: int) -> bytes:
        return self._footprints.cells[self._footprints.edges[id] : self._footprints.edges[id + 1]].tobytes()

    def _columns(self, active_dims: Dims) -> Array:
        """For each dimension, its position among the active ones, or -1."""
        if active_dims is None:
            return np.arange(len(self.bins))
        dims, columns = sorted(checked_dims(active_dims, len(self.bins))), np.full(len(self.bins), -1)
        columns[dims] = range(len(dims))
        return columns

    def _checked_ids(self, streams: Sequence[Any], first: int | None) -> tuple[Array, Array]:
        lists = list(map(id_list, streams))
        for number, ids in enumerate(lists):
            if ids and not 0 <= min(ids) <= max(ids) < self.vocab_size:
                at = next(at for at, id in enumerate(ids) if not 0 <= id < self.vocab_size)
                raise ValueError(
                    f"{_stream(first, number)}position {at}: id {ids[at]} is outside 0–{self.vocab_size - 1}"
                )
        return np.fromiter(chain.from_iterable(lists), np.int64), ends_of(map(len, lists))

    def _lay(
        self, ids: Array, id_ends: Array, columns: Array, ends: Array, first: int | None
    ) -> tuple[Array, Array, int]:
        """For each place its token's position and its value, and the first place that is still uncovered."""
        owners, values = np.full(ends[-1], -1), np.empty(ends[-1], np.int64)
        width = int(columns.max()) + 1
        misfit, at = footprints.place(self._footprints, ids, id_ends, columns, width, owners, values, ends)
        if misfit:
            number = int(np.searchsorted(id_ends, at, "right"))
            position = at - (id_ends[number - 1] if number else 0)
            raise ValueError(f"{_stream(first, number)}position {position}: token {ids[at]} {_MISFITS[misfit]}")
        return owners, values, at

    def _decode(
        self, streams: Sequence[Any], columns: Array, first: int | None = None, owners: bool = False
    ) -> list[Array]:
        """The cells of each stream, or else the position of the token that covers each."""
        ids, id_ends = self._checked_ids(streams, first)
        for number in np.flatnonzero(np.diff(id_ends, prepend=0) == 0).tolist():
            raise ValueError(f"{_stream(first, number)}there are no ids to decode")
        width = int(columns.max()) + 1
        n_steps = np.diff(np.cumsum(self._lengths[ids])[id_ends - 1], prepend=0) // width
        step_ends = np.cumsum(n_steps)
        laid = self._lay(ids, id_ends, columns, step_ends * width, first)
        cells = np.full((step_ends[-1], len(self.bins)), ABSENT, np.int64)
        cells[:, columns >= 0] = (laid[0] if owners else laid[1]).reshape(-1, width)
        return list(map(cells.__getitem__, map(slice, (step_ends - n_steps).tolist(), step_ends.tolist())))


def stacked(arrays: list[Array]) -> Any:
    return np.array(arrays) if len(set(map(len, arrays))) == 1 else arrays


def _stream(first: int | None, number: int) -> str:
    return "" if first is None else f"stream {first + number}, "
