"""Rows of ids as the padded tensors that a model takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number


def checked_id(name: str, id: object) -> int:
    return whole_number(name, id, -(2**62), 2**62)


def padded_batch(
    rows: Sequence[Array],
    *,
    head: Sequence[int],
    tail: Sequence[int],
    pad_id: int,
    max_length: int | None,
    return_tensors: str,
) -> dict[str, Any]:
    """Each row is cut so that it fits `max_length` with the ids of `head` before it and of `tail` after it."""
    one_of("return_tensors", return_tensors, ("np", "pt"))
    n_wrapping = len(head) + len(tail)
    if max_length is not None:
        max_length = whole_number("max_length, which counts BOS and EOS,", max_length, max(n_wrapping, 1), 2**62)
        rows = [row[: max_length - n_wrapping] for row in rows]
    lengths = np.array([len(row) + n_wrapping for row in rows], np.int64)
    input_ids = np.full((len(rows), lengths.max(initial=0)), pad_id, np.int64)
    for padded, row in zip(input_ids, rows, strict=True):
        stop = len(head) + len(row)
        padded[: len(head)] = head
        padded[len(head) : stop] = row
        padded[stop : stop + len(tail)] = tail
    is_real = np.arange(input_ids.shape[1]) < lengths[:, None]
    batch = {"input_ids": input_ids, "attention_mask": is_real.astype(np.int64), "lengths": lengths}
    return batch if return_tensors == "np" else _as_tensors(batch)


def _as_tensors(batch: dict[str, Array]) -> dict[str, Any]:
    try:
        import torch
    except ImportError:
        raise ImportError('return_tensors="pt" needs PyTorch; install torch, or use "np"') from None
    return {name: torch.from_numpy(values) for name, values in batch.items()}
