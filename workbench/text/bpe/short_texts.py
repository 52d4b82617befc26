"""Encoding a short text in one call into compiled code, since each call costs as much as a few words do."""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from workbench.kernels import pair_encoding as ranked
from workbench.kernels.jit import kernel
from workbench.support.checks import Array
from workbench.text.bpe import encoder as encoding
from workbench.text.patterns import scanning as scanner

SHORT_BYTES = 1 << 12


def _compile(sources_digest: int) -> Callable[..., int]:
    """This calls kernels of other files. Numba's cache would miss their edits, but does notice a closure's values."""

    @kernel
    def encode(
        text: bytes,
        mode: int,
        classes: Array,
        byte_ids: Array,
        char_ids: Array,
        table: Array,
        made: Array,
        work: Array,
        ids: Array,
    ) -> int:
        segment_ends, ends, scratch = work[:1], work[1 : SHORT_BYTES + 2], work[SHORT_BYTES + 2 :]
        segment_ends[0] = sources_digest  # only so that the closure holds it
        segment_ends[0] = len(text)
        ends = ends[: scanner.scan(text, segment_ends, classes, mode, ends)]  # type: ignore[arg-type]
        if encoding.to_atoms(text, ends, byte_ids, char_ids, char_ids[:0], ids) < 0:  # type: ignore[arg-type]
            return -1
        return ranked.merge_all(ids, ends, table, made, len(text) < 0, scratch)

    return encode


_sources = b"".join(Path(module.__file__ or "").read_bytes() for module in (scanner, encoding, ranked))
_encode = _compile(int.from_bytes(hashlib.sha256(_sources).digest()[:7]))


class ShortEncoder(threading.local):
    """Each thread gets buffers of its own."""

    def __init__(self, encoder: encoding.PieceEncoder, mode: int) -> None:
        work, ids = (
            np.empty(SHORT_BYTES + 2 + len(ranked.scratch_for(SHORT_BYTES)), np.int64),
            np.empty(SHORT_BYTES, np.int32),
        )
        tables = scanner.character_classes(), encoder.byte_ids, encoder.char_ids, *encoder.rules.tables[:2]
        self._buffers = (mode, *tables, work, ids), ids.data

    def encode(self, text: bytes) -> list[int] | None:
        """At most SHORT_BYTES. Returns None if a byte has no token."""
        arguments, ids = self._buffers
        n_ids = _encode(text, *arguments)
        return None if n_ids < 0 else ids[:n_ids].tolist()
