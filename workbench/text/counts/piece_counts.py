"""The distinct pieces of a corpus and their counts, which is all that BPE needs to know of it."""

import io
import json
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import workbench
from workbench.core.run import HoldOut
from workbench.files.definitions import parsing
from workbench.files.finding import expanded
from workbench.files.saving import settled, write_files
from workbench.files.stored_arrays import StoredArray, StoredNpz, open_arrays
from workbench.support.arrays import Array, byte_array, parted
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_COUNT, MAX_FILE_BYTES, MAX_TRAINING_ATOMS
from workbench.text.pieces.tally import Tally
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.normalizers import as_argument
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.splitting import Splitter

_FORMAT_VERSION = 2  # the newest that we read


class Counted(NamedTuple):
    """What `PieceCounts` holds."""

    data: Array  # uint8: the pieces, joined
    ends: Array
    counts: Array
    pipeline: Pipeline  # that made the pieces
    n_special: int  # how many added tokens were cut out


class PieceCounts:
    """The distinct pieces of a corpus and how often each occurs. Made by `count_pieces`.

    Counts can be saved, added with `+`, and given to `TextTrainer` in place of their corpus.
    Iterating gives (piece, count) pairs, and `n_bytes` is the corpus's size.

    >>> dict(wb.count_pieces(["to be"]) + wb.count_pieces(["to"]))
    {b'to': 2, b' be': 1}
    """

    domain = "text"
    held_out_by = HoldOut()
    contents = None  # unlike a corpus, it has no documents

    def __init__(self, counted: Counted, n_bytes: int) -> None:
        data = byte_array(counted.data.tobytes())
        self.counted = counted._replace(data=data, ends=counted.ends.copy(), counts=counted.counts.copy())
        self.n_bytes = whole_number("the corpus's size in bytes", n_bytes, 0, MAX_COUNT)

    def __len__(self) -> int:
        return len(self.counted.ends)

    def __iter__(self) -> Iterator[tuple[bytes, int]]:
        return zip(parted(self.counted.data, self.counted.ends), self.counted.counts.tolist(), strict=True)

    def __add__(self, other: "PieceCounts") -> "PieceCounts":
        if not isinstance(other, PieceCounts):
            return NotImplemented
        return total([self, other])

    def __radd__(self, other: int) -> "PieceCounts":
        return self if other == 0 else NotImplemented  # for sum()

    def __reduce__(self) -> tuple[object, ...]:
        data, ends, counts, pipeline, n_special = self.counted
        return workbench.unpickle, ("counts", data, ends, counts, pipeline.to_json(), self.n_bytes, n_special)

    def __repr__(self) -> str:
        return f"<PieceCounts: {len(self):,} distinct pieces of {self.n_bytes:,} bytes>"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one `.npz` file, and return its path.

        >>> wb.count_pieces(["to be"]).save("counts.npz").name
        'counts.npz'
        """
        data, ends, counts, pipeline, n_special = self.counted
        about: dict[str, Any] = {"format_version": 1, "n_bytes": self.n_bytes, "n_special": n_special}
        if pipeline.cutting_only().format_version == 1:
            about |= _settings(pipeline)
        else:
            about |= {"format_version": 2, "pipeline": pipeline.cutting_only().to_json()}
        header = byte_array(json.dumps(about).encode())
        content = io.BytesIO()
        np.savez_compressed(content, header=header, data=data, ends=ends, counts=counts)
        return write_files(Path(path).parent, {Path(path).name: content.getvalue()})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "PieceCounts":
        """Read what `save` wrote.

        >>> wb.PieceCounts.load(wb.count_pieces(["to be"]).save("counts.npz")).n_bytes
        5
        """
        path = expanded(path)
        with parsing(path), open_arrays(settled(path)) as saved:
            if isinstance(saved, np.ndarray):
                raise ValueError("it is one array, not saved counts")
            stored = StoredNpz(saved)
            header = _read_header(stored["header"])
            if header["format_version"] not in range(1, _FORMAT_VERSION + 1):
                raise ValueError(f"format_version {header['format_version']} is unknown; update the workbench")
            keeps_size = header["format_version"] == 1  # other stages may lengthen the text
            max_bytes = header["n_bytes"] if keeps_size else MAX_COUNT
            _check_shapes(stored["data"], stored["ends"], stored["counts"], max_bytes)
            data = saved["data"].astype(np.uint8, casting="no")
            ends = saved["ends"].astype(np.int64, casting="equiv")
            counts = saved["counts"].astype(np.int64, casting="equiv")
            if header["format_version"] == 1:
                pipeline = Pipeline.of(Splitter.from_json(header["split"]), header["special_tokens"])
            else:
                pipeline = Pipeline.from_json(header["pipeline"])
            _check_arrays(data, ends, counts, max_bytes)
            return cls(Counted(data, ends, counts, pipeline, header["n_special"]), header["n_bytes"])


def restore_counts(
    data: Array, ends: Array, counts: Array, pipeline: dict[str, Any], n_bytes: int, n_special: int
) -> PieceCounts:
    return PieceCounts(Counted(data, ends, counts, Pipeline.from_json(pipeline), n_special), n_bytes)


def _read_header(header: StoredArray) -> Any:
    whole_number("the size of its header", math.prod(header.shape) * header.dtype.itemsize, 0, MAX_FILE_BYTES)
    return json.loads(header.read().tobytes())


def _check_shapes(data: StoredArray, ends: StoredArray, counts: StoredArray, n_bytes: int) -> None:
    """Before any is read, since a small file may unpack to gigabytes."""
    size = math.prod(data.shape)
    if size > MAX_TRAINING_ATOMS:
        raise ValueError(
            f"its distinct pieces have {size:,} bytes, and the limit is {MAX_TRAINING_ATOMS:,}; "
            "count a part of the corpus"
        )
    is_typed = data.dtype == np.uint8 and ends.dtype.itemsize == counts.dtype.itemsize == 8
    is_shaped = len(data.shape) == len(ends.shape) == 1 and ends.shape == counts.shape and ends.shape[0] <= size
    if not is_typed or not is_shaped:
        raise ValueError("its pieces and counts do not fit together")
    if size > n_bytes:
        raise ValueError("its counts exceed its size")


def _check_arrays(data: Array, ends: Array, counts: Array, n_bytes: int) -> None:
    sizes = np.diff(ends, prepend=0)
    if (sizes < 1).any() or ends.max(initial=0) != len(data) or (counts < 1).any():
        raise ValueError("its pieces and counts do not fit together")
    if np.dot(sizes.astype(float), counts) > n_bytes * (1 + 1e-9):
        raise ValueError("its counts exceed its size")
    data.tobytes().decode()  # raises unless it is UTF-8


def _settings(pipeline: Pipeline) -> dict[str, Any]:
    """As the saved file and messages state them."""
    settings = {"split": pipeline.splitter.to_json(), "special_tokens": [token.text for token in _matched(pipeline)]}
    if pipeline.normalizers:
        settings["normalizer"] = as_argument(pipeline.normalizers)
    return settings


def _matched(pipeline: Pipeline) -> list[AddedToken]:
    return [token for token in pipeline.added if token.matched]


def check_made_by(counts: PieceCounts, pipeline: Pipeline) -> None:
    """Raise unless this pipeline would have made these pieces."""
    own = counts.counted.pipeline
    if _settings(own) != _settings(pipeline):
        raise ValueError(f"these counts were made with {_settings(own)!s:.400}, not with {_settings(pipeline)!s:.400}")
    for token, other in zip(_matched(own), _matched(pipeline), strict=True):
        if token.single_word != other.single_word or (own.normalizers and token.normalized != other.normalized):
            raise ValueError(f"these counts were made with another rule for {token.text!r}; pass the corpus itself")
        if counts.counted.n_special and (token.lstrip, token.rstrip) != (other.lstrip, other.rstrip):
            raise ValueError(
                f"these counts were made with another rule for the white space around {token.text!r}; "
                "pass the corpus itself"
            )


def total(parts: Iterable[PieceCounts]) -> PieceCounts:
    """The sum of one or more."""
    tally = Tally()
    pipelines: list[Pipeline] = []
    n_bytes = n_special = 0
    for part in parts:
        pipelines.append(part.counted.pipeline)
        first, own = _settings(pipelines[0]), _settings(pipelines[-1])
        if own != first:
            raise ValueError(f"counts made with {first} cannot be added to counts made with {own}")
        tally.add(part.counted.data, part.counted.ends, part.counted.counts)
        n_bytes += part.n_bytes
        n_special += part.counted.n_special
    return PieceCounts(Counted(*tally.result(), pipelines[0], n_special), n_bytes)
