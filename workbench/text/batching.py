"""Rows of ids as the padded tensors that a model takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.support.checks import Array, one_of, whole_number


def padded_batch(
    rows: Sequence[Array],
    max_length: int | None,
    pad_id: int,
    bos_id: int | None,
    eos_id: int | None,
    return_tensors: str,
) -> dict[str, Any]:
    one_of("return_tensors", return_tensors, ("np", "pt"))
    pad, head, tail = (
        [] if id is None else [whole_number(name, id, -(2**62), 2**62)]
        for name, id in {"pad_id": pad_id, "bos_id": bos_id, "eos_id": eos_id}.items()
    )
    if max_length is not None:
        n_wrapping = len(head) + len(tail)
        room = whole_number("max_length, which counts BOS and EOS,", max_length, max(n_wrapping, 1), 2**62) - n_wrapping
        rows = [row[:room] for row in rows]
    lengths = np.array([len(head) + len(row) + len(tail) for row in rows], np.int64)
    input_ids = np.full((len(rows), lengths.max(initial=0)), pad[0], np.int64)
    for padded, row, length in zip(input_ids, rows, lengths, strict=True):
        stop = length - len(tail)
        padded[: len(head)], padded[len(head) : stop], padded[stop:length] = head, row, tail
    attention_mask = (np.arange(input_ids.shape[1]) < lengths[:, None]).astype(np.int64)
    batch = {"input_ids": input_ids, "attention_mask": attention_mask, "lengths": lengths}
    if return_tensors == "np":
        return batch
    try:
        import torch
    except ImportError:
        raise ImportError('return_tensors="pt" needs PyTorch; install torch, or use "np"') from None
    return {name: torch.from_numpy(values) for name, values in batch.items()}
