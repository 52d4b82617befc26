"""`Block`: some texts on their way through a pipeline. A stage takes a block and returns another.

All places are int64 offsets into bytes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import kernel, uint64
from workbench.support.arrays import Array, byte_array, frozen, joined, parted

END_OF_TEXT = -1

Spans = tuple[Array, Array]
"""The starts and the stops of some spans of bytes."""


class Marks(NamedTuple):
    """The things that stand between segments, in order: added tokens, and the end of each text."""

    places: Array  # the offsets in the block's data, where a mark takes no room
    numbers: Array  # the number of each added token, or END_OF_TEXT
    starts: Array  # the offsets in the original texts, joined
    stops: Array


class _Edits(NamedTuple):
    """The spans that one stage replaced."""

    new: Spans
    old_stops: Array
    origins: Spans  # the old bytes that the new ones stand for

    def trace(self, places: Array) -> Spans:
        """Return the old bytes that each of these new bytes stands for."""
        new_starts, new_stops = self.new
        latest = np.searchsorted(new_starts, places, "right") - 1
        moved = places + np.where(latest < 0, 0, self.old_stops[latest] - new_stops[latest])
        is_new = (latest >= 0) & (places < new_stops[latest])
        starts = np.where(is_new, self.origins[0][latest], moved)
        stops = np.where(is_new, self.origins[1][latest], moved + 1)
        return starts, stops


class Block(NamedTuple):
    """Texts held as segments, which stages treat one by one. After the last stage the segments are the pieces."""

    data: Array  # read-only uint8: the segments, joined
    ends: Array  # the end of each segment, none of which is empty
    marks: Marks
    history: tuple[_Edits, ...] = ()  # the edits of each stage, which lead back to the original texts

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> "Block":
        data, text_ends = joined(texts)
        marks = Marks(text_ends, np.full(len(texts), END_OF_TEXT), text_ends, text_ends)
        return cls(data, _without_empty(text_ends), marks)

    @property
    def starts(self) -> Array:
        return np.concatenate([[0], self.ends])[:-1]

    @property
    def n_added(self) -> int:
        return int((self.marks.numbers != END_OF_TEXT).sum())

    def segments(self) -> list[bytes]:
        return parted(self.data, self.ends)

    def texts(self) -> list[bytes]:
        """Return what is left of each text, without its added tokens."""
        return parted(self.data, self.marks.places[self.marks.numbers == END_OF_TEXT])

    def segments_at(self, places: Array) -> Array:
        """Return the number of the segment that holds each of these bytes."""
        return np.searchsorted(self.ends, places, "right")

    def original(self, starts: Array, stops: Array) -> Spans:
        """Return where spans of the data, none of them empty, came from in the original texts."""
        for edits in reversed(self.history):
            starts = edits.trace(starts)[0]
            stops = edits.trace(stops - 1)[1]
        return starts, stops

    def opens_text(self) -> Array:
        """Tell for each segment whether it comes from the very start of its text."""
        starts = self.starts
        text_ends = self.marks.stops[self.marks.numbers == END_OF_TEXT]
        original_starts, _ = self.original(starts, starts + 1)
        return (original_starts == 0) | np.isin(original_starts, text_ends)

    def cut_at(self, places: Array) -> "Block":
        """Return the block with segments that end at these places too."""
        ends = np.concatenate([self.ends, places])
        ends.sort(kind="stable")  # This merges the two sorted runs.
        return self._replace(ends=_without_empty(ends))

    def marked(self, places: Array, numbers: Array, spans: Spans) -> "Block":
        """Return the block with added tokens at these places, each after the marks that stand there already."""
        positions = np.searchsorted(self.marks.places, places, "right")
        new = Marks(places, numbers, *self.original(*spans))
        marks = Marks(*(np.insert(old, positions, values) for old, values in zip(self.marks, new, strict=True)))
        return self.cut_at(places)._replace(marks=marks)

    def without(self, spans: Spans) -> "Block":
        """Return the block without these spans, which are in order and each lie within a segment."""
        starts, stops = spans
        is_real = starts < stops
        starts = starts[is_real]
        return self.replacing((starts, stops[is_real]), self.segments_at(starts), b"")

    def replacing(self, spans: Spans, segments: Array, content: bytes, origins: Spans | None = None) -> "Block":
        """Return the block with the same content in place of each span."""
        contents = byte_array(content * len(segments))
        return self.edited(spans, segments, contents, np.full(len(segments), len(content)), origins)

    def edited(
        self, spans: Spans, segments: Array, contents: Array, sizes: Array, origins: Spans | None = None
    ) -> "Block":
        """Return the block with the next `sizes[n]` bytes of read-only `contents` in place of span n.

        Span n lies in `segments[n]`. The new bytes stand for `origins`, or by default for the bytes that they replace.
        """
        starts, stops = map(np.ascontiguousarray, spans)
        if len(starts) == 0:
            return self
        growth = np.concatenate([[0], np.cumsum(sizes - (stops - starts))])  # the growth before each edit, and in all
        data = np.empty(len(self.data) + growth[-1], np.uint8)
        _rewrite(self.data, starts, stops, contents, sizes, data)
        n_edits = np.cumsum(np.bincount(segments, minlength=len(self.ends)))  # a running count, by segment
        ends = self.ends + growth[n_edits]
        places = np.concatenate([[0], ends])[self.segments_at(self.marks.places)]
        edits = _Edits((starts + growth[:-1], stops + growth[1:]), stops, origins or spans)
        return Block(frozen(data), _without_empty(ends), self.marks._replace(places=places), (*self.history, edits))


def _without_empty(ends: Array) -> Array:
    is_new = ends > 0
    is_new[1:] = ends[1:] > ends[:-1]
    return ends[is_new]


@kernel
def _rewrite(data: Array, starts: Array, stops: Array, contents: Array, sizes: Array, rewritten: Array) -> None:
    """Copy `data` to `rewritten`, with the next `sizes[n]` bytes of `contents` in place of span n."""
    read = 0
    n_taken = 0
    n_written = 0
    for edit in range(len(starts) + 1):
        kept_stop = starts[edit] if edit < len(starts) else len(data)
        for at in range(read, kept_stop):
            rewritten[uint64(n_written)] = data[uint64(at)]
            n_written += 1
        if edit < len(starts):
            for _ in range(sizes[edit]):
                rewritten[uint64(n_written)] = contents[uint64(n_taken)]
                n_written += 1
                n_taken += 1
            read = stops[edit]
