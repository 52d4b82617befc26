"""Times that are no plain numbers, such as `00:01.5` or a column of timestamps, as counts that can cut episodes."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from workbench.support.arrays import Array

if TYPE_CHECKING:
    import pyarrow

_FIELD = r"\d+(?:[.,]\d+)?"
_CLOCK = (
    r"^\s*(?:(?P<days>\d+) days?,? *|(?P<date>\S.*?[T ]))??"
    rf"(?P<hours>\d+):(?P<minutes>{_FIELD})(?::(?P<seconds>{_FIELD}))? ?(?P<half>[AaPp]\.?[Mm])?"
)
"""A pattern for Arrow. Minutes and seconds alone are read as hours and minutes, which keeps their order."""


def clocks_among(columns: Mapping[str, "pyarrow.ChunkedArray | Array"]) -> dict[str, Array]:
    """Turn the columns that hold times into floats that rise as the times do. A cell that holds none is NaN."""
    counts = {name: _counts(column) for name, column in columns.items()}
    return {name: own for name, own in counts.items() if own is not None and not np.isnan(own).all()}


def _counts(column: "pyarrow.ChunkedArray | Array") -> Array | None:
    import pyarrow

    try:
        cells = pyarrow.array(column) if isinstance(column, np.ndarray) else column.combine_chunks()
        if not pyarrow.types.is_temporal(cells.type):
            cells = _iso_parsed(cells.cast("string"))
    except pyarrow.ArrowException:  # The cells are neither times nor text.
        return None
    if cells.type == "string":
        return _seconds(cells)
    return cells.cast(f"int{cells.type.bit_width}").to_numpy(zero_copy_only=False).astype(float)


def _iso_parsed(texts: "pyarrow.Array") -> "pyarrow.Array":
    """Return the texts as timestamps if all follow ISO 8601, and else as they are."""
    import pyarrow

    for zone in (None, "UTC"):
        with suppress(pyarrow.ArrowInvalid):
            texts[:1].cast(pyarrow.timestamp("ns", zone))  # A cast is slow to fail.
            return texts.cast(pyarrow.timestamp("ns", zone))
    return texts


def _seconds(texts: "pyarrow.Array") -> Array | None:
    """Read other clocks. A date is not parsed, since `01/02` is unclear: each new one counts as the next day.

    That holds only within one file, so dated clocks are left out unless they go back there.
    """
    import pyarrow.compute as pc

    found = pc.extract_regex(texts, _CLOCK)

    def number(name: str) -> Array:
        digits = pc.replace_substring(pc.struct_field(found, name), ",", ".")
        return pc.utf8_lpad(digits, 1, "0").cast("float64").to_numpy(zero_copy_only=False)

    def are(halves: str) -> Array:
        return pc.match_substring_regex(found.field("half"), halves, ignore_case=True).to_numpy(zero_copy_only=False)

    dates = found.field("date").dictionary_encode()
    days = number("days") + dates.indices.to_numpy()
    hours = np.where(are("a|p"), number("hours") % 12 + 12 * are("p"), number("hours"))
    seconds = ((days * 24 + hours) * 60 + number("minutes")) * 60 + number("seconds")
    is_dated = any(dates.dictionary.to_pylist())
    return None if is_dated and not (np.diff(seconds[np.isfinite(seconds)]) < 0).any() else seconds
