"""Counting the distinct pieces of a corpus, which is all that BPE needs to know of it."""

import io
import json
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.artifact import parsing
from workbench.files.opening import open_arrays
from workbench.files.saving import settled, write_files
from workbench.kernels.jit import inlined, int64, kernel
from workbench.kernels.piece_table import PieceTable, grown
from workbench.support.checks import MAX_COUNT, Array, ends_of, whole_number
from workbench.support.progress import progress
from workbench.support.threads import batched, map_on, map_on_cores
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.pipeline.added_tokens import AddedToken, SpecialCutter, numbered
from workbench.text.pipeline.splitting import BLOCK_BYTES, Split, Splitter, byte_array

_COUNTS_VERSION = 1
_MAX_SHARDS = 64


@kernel
def _tally(counts: Array, numbers: Array) -> None:
    for number in numbers:
        counts[number] += 1


@inlined
def _stir(value: int) -> int:
    value *= 0x2545F4914F6CDD1D
    return value ^ value >> 29


@kernel
def _fingerprint(data: Array, ends: Array, counts: Array) -> int:
    """A sum over pieces, so their order does not matter. Saved runs hold it: it must never change."""
    total = start = 0
    for piece in range(len(ends)):
        value = ends[piece] - start
        for at in range(start, ends[piece]):
            value = _stir(value + int64(data[at]) + 1)
        total += _stir(value) * counts[piece]
        start = ends[piece]
    return total


class _Tally:
    """Counts under construction."""

    def __init__(self) -> None:
        self.table, self.counts = PieceTable(), np.zeros(0, np.int64)

    def add(self, data: Array, ends: Array, counts: Array | None = None) -> None:
        numbers = self.table.number(data, ends)
        self.counts = grown(self.counts, self.table.size)
        if counts is None:
            _tally(self.counts, numbers)
        else:
            np.add.at(self.counts, numbers, counts)

    def result(self) -> tuple[Array, Array, Array]:
        return *self.table.pieces(), self.counts[: self.table.size]


class PieceCounts:
    """The distinct pieces of a corpus and how often each occurs. Made by `count_pieces`.

    Counts can be saved, added with `+`, and given to `TextTrainer` in place of their corpus.
    Iterating gives (piece, count) pairs.
    """

    def __init__(
        self, pieces: tuple[Array, Array, Array], settings: dict[str, Any], n_bytes: int, n_special: int
    ) -> None:
        self._data, self._ends, self._counts = byte_array(pieces[0].tobytes()), pieces[1].copy(), pieces[2].copy()
        self._settings, self._n_special = settings, n_special
        self.n_bytes = whole_number("the corpus's size in bytes", n_bytes, 0, MAX_COUNT)

    def __len__(self) -> int:
        return len(self._ends)

    def __iter__(self) -> Iterator[tuple[bytes, int]]:
        data, ends = self._data.tobytes(), self._ends.tolist()
        return zip(map(data.__getitem__, map(slice, [0, *ends], ends)), self._counts.tolist(), strict=True)

    def __add__(self, other: "PieceCounts") -> "PieceCounts":
        return _total([self, other]) if isinstance(other, PieceCounts) else NotImplemented

    def __radd__(self, other: int) -> "PieceCounts":
        return self if other == 0 else NotImplemented  # for sum()

    def __reduce__(self) -> tuple[Any, ...]:
        return PieceCounts, ((self._data, self._ends, self._counts), self._settings, self.n_bytes, self._n_special)

    def __repr__(self) -> str:
        return f"<PieceCounts: {len(self):,} distinct pieces of {self.n_bytes:,} bytes>"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one `.npz` file."""
        about = {"format_version": _COUNTS_VERSION, "n_bytes": self.n_bytes, "n_special": self._n_special}
        header, content = byte_array(json.dumps(about | self._settings).encode()), io.BytesIO()
        np.savez_compressed(content, header=header, data=self._data, ends=self._ends, counts=self._counts)
        return write_files(Path(path).parent, {Path(path).name: content.getvalue()})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "PieceCounts":
        with parsing(Path(path)), open_arrays(settled(Path(path))) as saved:
            header = json.loads(saved["header"].tobytes())
            if header["format_version"] != _COUNTS_VERSION:
                raise ValueError(f"format_version {header['format_version']} is unknown; update the workbench")
            data = saved["data"].astype(np.uint8, casting="no")
            ends, counts = (saved[name].astype(np.int64, casting="equiv") for name in ("ends", "counts"))
            sizes = np.diff(ends, prepend=0)
            shaped = data.ndim == 1 and ends.shape == counts.shape == (len(ends),)
            if not shaped or (sizes < 1).any() or ends.max(initial=0) != len(data) or (counts < 1).any():
                raise ValueError("its pieces and counts do not fit together")
            if np.dot(sizes.astype(float), counts) > header["n_bytes"] * (1 + 1e-9):
                raise ValueError("its counts exceed its size")
            data.tobytes().decode()
            settings = settings_of(Splitter.from_json(header["split"]), numbered(header["special_tokens"], 0))
            return cls((data, ends, counts), settings, header["n_bytes"], header["n_special"])

    def _hash(self) -> str:
        return f"{_fingerprint(self._data, self._ends, self._counts) % 2**64:016x}"


def settings_of(splitter: Splitter, added: Sequence[AddedToken]) -> dict[str, Any]:
    return {"split": splitter.to_json(), "special_tokens": [token.text for token in added]}


def _total(parts: Iterable[PieceCounts]) -> PieceCounts:
    tally, settings, n_bytes, n_special = _Tally(), None, 0, 0
    for part in parts:
        if settings not in (None, part._settings):
            raise ValueError(f"counts made with {settings} cannot be added to counts made with {part._settings}")
        settings, n_bytes, n_special = part._settings, n_bytes + part.n_bytes, n_special + part._n_special
        tally.add(part._data, part._ends, part._counts)
    return PieceCounts(tally.result(), settings or {}, n_bytes, n_special)


def count_words(words: Iterable[tuple[bytes, int]], splitter: Splitter, added: Sequence[AddedToken]) -> PieceCounts:
    """Words are pieces as they stand, except that special tokens are cut out of them."""
    cutter, tally, pieces, n_bytes = SpecialCutter(added), _Tally(), [], 0
    for word, count in words:
        pieces += [(piece, count) for piece in cutter.cut(word)[0] if piece and count]
        n_bytes += len(word) * count
    texts, counts = [piece for piece, _ in pieces], np.array([count for _, count in pieces], np.int64)
    tally.add(byte_array(b"".join(texts)), ends_of(map(len, texts)), counts)
    return PieceCounts(tally.result(), settings_of(splitter, added), n_bytes, 0)


def count_corpus(corpus: TextCorpus, splitter: Splitter, added: Sequence[AddedToken]) -> PieceCounts:
    """Count on all cores, each thread in a table of its own."""
    cutter, tallies = SpecialCutter(added), dict[int, _Tally]()

    def count(texts: list[bytes]) -> tuple[int, int]:
        segments = [segment for text in texts for segment in cutter.cut(text)[0]] if added else texts
        if threading.get_ident() not in tallies:
            tallies[threading.get_ident()] = _Tally()
        tallies[threading.get_ident()].add(*splitter.pieces(segments)[:2])
        return sum(map(len, texts)), len(segments) - len(texts)

    n_bytes = n_special = 0
    texts = (text for _, text in splitter.blocks(corpus._fragments(), cutter))
    with progress("Counting pieces", corpus._size, "B") as advance:
        for size, n_found in map_on_cores(count, batched(texts, len, BLOCK_BYTES // 2)):
            n_bytes, n_special = n_bytes + size, n_special + n_found
            advance(size)
    total = tallies.popitem()[1] if tallies else _Tally()
    while tallies:
        total.add(*tallies.popitem()[1].result())
    return PieceCounts(total.result(), settings_of(splitter, added), n_bytes, n_special)


def counts_for(corpus: Any, splitter: Splitter, added: Sequence[AddedToken], *, reuse: bool) -> PieceCounts:
    """Counts of a corpus, or given counts checked. Training reads afresh; measuring may `reuse` them."""
    settings = settings_of(splitter, added)
    if isinstance(corpus, PieceCounts):
        if corpus._settings != settings:
            raise ValueError(f"these counts were made with {corpus._settings}, not with {settings}")
        return corpus
    corpus, key = as_corpus(corpus), json.dumps(settings)
    counts = corpus._counted.get(key) if reuse else None
    if counts is None:
        counts = count_corpus(corpus, splitter, added)
        corpus._counted.clear()
        corpus._counted[key] = counts
    return counts


def count_pieces(
    corpus: TextCorpus, *, split: Split = "gpt2", special_tokens: Sequence[str] = (), executor: Executor | None = None
) -> PieceCounts:
    """Read a corpus once. With an `executor`, its workers each read some of the files themselves."""
    corpus, splitter, added = as_corpus(corpus), Splitter(split), numbered(special_tokens, 0)
    if executor is None:
        return count_corpus(corpus, splitter, added)
    jobs = [(shard, splitter, added) for shard in corpus._shards(_MAX_SHARDS)]
    return _total(map_on(executor, count_corpus, jobs, "Counting shards"))
