"""`PieceCounts`: adding counts up, their fingerprint, and their file.

Pieces are always three arrays. `data` is uint8[bytes], the pieces joined. `ends` (in bytes) and `counts` are
int64[pieces].
"""

import io
import json
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import workbench
from workbench.core.run import HoldOut
from workbench.files.definitions import parsing
from workbench.files.finding import expanded
from workbench.files.saving import settled, write_files
from workbench.files.stored_arrays import UNNAMED, StoredArray, open_arrays
from workbench.kernels.hashing import stir
from workbench.kernels.jit import int64, kernel, uint64
from workbench.kernels.piece_table import PieceTable
from workbench.support.arrays import Array, byte_array, grown, parted
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_COUNT, MAX_FILE_BYTES, MAX_TRAINING_ATOMS
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.normalizers import normalizer_argument
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import PreTokenizer

_FORMAT_VERSION = 2
_MISFIT = "its pieces and counts do not fit together"
_TOO_MANY = "its counts exceed its size"


class PieceCounts:
    """The distinct pieces of a corpus and how often each occurs. Made by `count_pieces`.

    Counts can be saved, added with `+`, and given to `TextTrainer` in place of their corpus.
    Iterating gives (piece, count) pairs. `n_bytes` is the corpus's size.

    >>> dict(wb.count_pieces(["to be"]) + wb.count_pieces(["to"]))
    {b'to': 2, b' be': 1}
    """

    domain = "text"
    held_out_by = HoldOut()  # how its corpus was split off

    def __init__(
        self, data: Array, ends: Array, counts: Array, pipeline: Pipeline, n_bytes: int, n_special: int = 0
    ) -> None:
        self.data = byte_array(data.tobytes())  # The arrays are copied, since they may be views of a larger table.
        self.ends = ends.copy()
        self.counts = counts.copy()
        self.pipeline = pipeline  # the pipeline that made the pieces
        self.n_bytes = whole_number("the corpus's size in bytes", n_bytes, 0, MAX_COUNT)
        self.n_special = n_special  # the number of added tokens that were cut out

    def __len__(self) -> int:
        return len(self.ends)

    def __iter__(self) -> Iterator[tuple[bytes, int]]:
        return zip(parted(self.data, self.ends), self.counts.tolist(), strict=True)

    def __add__(self, other: "PieceCounts") -> "PieceCounts":
        if not isinstance(other, PieceCounts):
            return NotImplemented
        return total([self, other])

    def __radd__(self, other: int) -> "PieceCounts":
        return self if other == 0 else NotImplemented  # `sum` starts from 0.

    def __repr__(self) -> str:
        return f"<PieceCounts: {len(self):,} distinct pieces of {self.n_bytes:,} bytes>"

    def __reduce__(self) -> tuple[object, ...]:
        arguments = ("counts", self.data, self.ends, self.counts, self.pipeline.to_json(), self.n_bytes, self.n_special)
        return workbench.unpickle, arguments, {"held_out_by": self.held_out_by}

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one `.npz` file, and return its path.

        >>> wb.count_pieces(["to be"]).save("counts.npz").name
        'counts.npz'
        """
        header = {
            "format_version": _FORMAT_VERSION,
            "n_bytes": self.n_bytes,
            "n_special": self.n_special,
            "pipeline": self.pipeline.cutting_only().to_json(),
            "hold_out": self.held_out_by._asdict(),
        }
        content = io.BytesIO()
        encoded = byte_array(json.dumps(header).encode())
        np.savez_compressed(content, header=encoded, data=self.data, ends=self.ends, counts=self.counts)
        return write_files(Path(path).parent, {Path(path).name: content.getvalue()})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "PieceCounts":
        """Read what `save` wrote.

        >>> wb.PieceCounts.load(wb.count_pieces(["to be"]).save("counts.npz")).n_bytes
        5
        """
        path = expanded(path)
        with parsing(path), open_arrays(settled(path)) as stored:
            if UNNAMED in stored:
                raise ValueError("it is one array, not saved counts")
            header = _read_header(stored["header"])
            pipeline = Pipeline.from_json(header["pipeline"])
            max_bytes = header["n_bytes"] if pipeline.only_splits else MAX_COUNT  # Other stages may lengthen the text.
            arrays = _read_arrays(stored["data"], stored["ends"], stored["counts"], max_bytes)
            loaded = cls(*arrays, pipeline, header["n_bytes"], header["n_special"])
            loaded.held_out_by = HoldOut.from_json(header["hold_out"])
            return loaded


def restore_counts(
    data: Array, ends: Array, counts: Array, pipeline: dict[str, Any], n_bytes: int, n_special: int
) -> PieceCounts:
    """Make the counts that were pickled as this data."""
    return PieceCounts(data, ends, counts, Pipeline.from_json(pipeline), n_bytes, n_special)


def _read_header(stored: StoredArray) -> dict[str, Any]:
    """Read the header of a file of counts, and fill in what an older file leaves out."""
    whole_number("the size of its header", math.prod(stored.shape) * stored.dtype.itemsize, 0, MAX_FILE_BYTES)
    header = json.loads(stored.read().tobytes())
    if header["format_version"] not in range(1, _FORMAT_VERSION + 1):
        raise ValueError(f"format_version {header['format_version']} is unknown; update the workbench")
    if header["format_version"] == 1:
        header["pipeline"] = Pipeline.of(PreTokenizer.from_json(header["split"]), header["special_tokens"]).to_json()
    return {"hold_out": HoldOut()._asdict(), **header}


def _read_arrays(
    stored_data: StoredArray, stored_ends: StoredArray, stored_counts: StoredArray, max_bytes: int
) -> tuple[Array, Array, Array]:
    """Read saved pieces. Their headers are checked first, since a small file may unpack to gigabytes."""
    size = math.prod(stored_data.shape)
    if size > MAX_TRAINING_ATOMS:
        raise ValueError(
            f"its distinct pieces have {size:,} bytes, and the limit is {MAX_TRAINING_ATOMS:,}; "
            "count a part of the corpus"
        )
    shape = stored_ends.shape
    is_typed = stored_data.dtype == np.uint8 and stored_ends.dtype.itemsize == stored_counts.dtype.itemsize == 8
    is_shaped = len(stored_data.shape) == len(shape) == 1 and shape == stored_counts.shape and shape[0] <= size
    if not is_typed or not is_shaped:
        raise ValueError(_MISFIT)
    if size > max_bytes:
        raise ValueError(_TOO_MANY)

    data = stored_data.read()
    ends, counts = (own.read().astype(np.int64, casting="equiv") for own in (stored_ends, stored_counts))
    sizes = np.diff(ends, prepend=0)
    if (sizes < 1).any() or ends.max(initial=0) != size or (counts < 1).any():
        raise ValueError(_MISFIT)
    if np.dot(sizes.astype(float), counts) > max_bytes * (1 + 1e-9):
        raise ValueError(_TOO_MANY)
    data.tobytes().decode()  # This raises unless the pieces are UTF-8.
    return data, ends, counts


def check_made_by(counts: PieceCounts, pipeline: Pipeline) -> None:
    """Refuse counts unless this pipeline would have made their pieces."""
    own = counts.pipeline
    if _settings(own) != _settings(pipeline):
        raise ValueError(f"these counts were made with {_settings(own)!s:.400}, not with {_settings(pipeline)!s:.400}")
    for token, other in zip(_matched(own), _matched(pipeline), strict=True):
        if token.single_word != other.single_word or (own.normalizers and token.normalized != other.normalized):
            raise ValueError(f"these counts were made with another rule for {token.text!r}; pass the corpus itself")
        if counts.n_special and (token.lstrip, token.rstrip) != (other.lstrip, other.rstrip):
            raise ValueError(
                f"these counts were made with another rule for the white space around {token.text!r}; "
                "pass the corpus itself"
            )


def _settings(pipeline: Pipeline) -> dict[str, Any]:
    """Return the arguments of `count_pieces` that give this pipeline's pieces."""
    texts = [token.text for token in _matched(pipeline)]
    settings = {"split": pipeline.pre_tokenizer.to_json(), "special_tokens": texts}
    if pipeline.normalizers:
        settings["normalizer"] = normalizer_argument(pipeline.normalizers)
    return settings


def _matched(pipeline: Pipeline) -> list[AddedToken]:
    return sorted(token for token in pipeline.added if token.matched)  # Their order changes no piece.


def total(parts: Iterable[PieceCounts]) -> PieceCounts:
    """Add up one or more counts, holding only one of them at a time."""
    tally = Tally()
    pipelines: list[Pipeline] = []
    n_bytes = n_special = 0
    for part in parts:
        pipelines.append(part.pipeline)
        first, own = _settings(pipelines[0]), _settings(part.pipeline)
        if own != first:
            raise ValueError(f"counts made with {first} cannot be added to counts made with {own}")
        tally.add(part.data, part.ends, part.counts)
        n_bytes += part.n_bytes
        n_special += part.n_special
    return PieceCounts(*tally.arrays(), pipelines[0], n_bytes, n_special)


class Tally:
    """Counts that are still being added to."""

    def __init__(self) -> None:
        self._table = PieceTable()
        self._counts = np.zeros(0, np.int64)  # the count of each of the table's pieces, with room to spare

    def add(self, data: Array, ends: Array, counts: Array | None = None) -> None:
        """Add some pieces. Without `counts`, each counts once."""
        numbers = self._table.number(data, ends)
        self._counts = grown(self._counts, self._table.size)
        if counts is None:
            _count_each(self._counts, numbers)
        else:
            np.add.at(self._counts, numbers, counts)

    def arrays(self) -> tuple[Array, Array, Array]:
        """Return the `data`, `ends` and `counts` of the distinct pieces."""
        data, ends = self._table.pieces()
        return data, ends, self._counts[: self._table.size]


@kernel
def _count_each(counts: Array, numbers: Array) -> None:
    for number in numbers:
        counts[uint64(number)] += 1


def fingerprint_of(counts: PieceCounts) -> str:
    """Return the sixteen hexadecimal digits by which a run knows the counts that it was trained on."""
    return f"{fingerprint(counts.data, counts.ends, counts.counts) % 2**64:016x}"


@kernel
def fingerprint(data: Array, ends: Array, counts: Array) -> int:
    """Sum a signed 64-bit hash over pieces, so that their order does not matter. It must never change."""
    result = 0
    start = 0
    for piece in range(len(ends)):
        stop = ends[piece]
        value = stop - start
        for at in range(start, stop):
            value = stir(value + int64(data[uint64(at)]) + 1)
        result = int64(result + stir(value) * counts[piece])
        start = stop
    return result
