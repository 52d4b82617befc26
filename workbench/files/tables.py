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


if TYPE_CHECKING:
    from pyarrow import RecordBatch

_FILE_FORMAT_START = b"ARROW1"


@contextmanager
def open_arrow(path: Path) -> Iterator[tuple[list[str], Iterator["RecordBatch"]]]:
    """The columns' names and the batches, in the file format (Feather) or the stream format (datasets)."""
    import pyarrow

    refuse_lfs_pointer(path)
    with path.open("rb") as file:
        is_stream = file.read(len(_FILE_FORMAT_START)) != _FILE_FORMAT_START
        file.seek(0)
        try:
            if is_stream:
                reader = pyarrow.ipc.open_stream(file)
                batches = iter(reader)
            else:
                reader = pyarrow.ipc.open_file(file)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            yield reader.schema.names, map(_validated, batches)
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise ValueError(f"{path} is a truncated or damaged Arrow file ({error})") from None


def _validated(batch: "RecordBatch") -> "RecordBatch":
    """Arrow trusts a file's offsets, and would read outside its buffers."""
    batch.validate(full=True)
    return batch
