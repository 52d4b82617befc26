"""Opening Parquet files, with errors that name them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.files.opening import refuse_lfs_pointer

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_BUFFER_BYTES = 1 << 16  # without a buffer, a row group's whole column is read at once


@contextmanager
def open_parquet(path: Path) -> Iterator["ParquetFile"]:
    """Damage that shows only while the caller reads is reported in the same way."""
    import pyarrow
    import pyarrow.parquet

    refuse_lfs_pointer(path)
    with path.open("rb") as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise ValueError(f"{path} is a truncated or damaged Parquet file ({error})") from None
