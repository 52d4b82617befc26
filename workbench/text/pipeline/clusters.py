"""Mapping characters in a block, with Python called once, on only the clusters of characters that may change."""

from collections.abc import Callable

import numpy as np

from workbench.kernels.intrinsics import load_word
from workbench.kernels.jit import int64, kernel
from workbench.kernels.utf8 import decode_at
from workbench.support.arrays import Array, byte_array
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.characters import look_up

# A table gives each code point one of these roles. A stray byte is inert.
INERT = 0  # is never part of a cluster
PLAIN = 1  # stays as it is, unless something attaches to it
CHANGES = 2
ATTACHES = 3  # belongs to the cluster of the character before it

_HIGH_BITS = ~0x7F7F7F7F7F7F7F7F  # of a word's eight bytes


def map_clusters(block: Block, roles: Array, mapping: Callable[[str], str]) -> Block:
    """`mapping` is given the clusters with a NUL after each, and must keep those."""
    starts = np.empty(len(block.data), np.int64)
    stops = np.empty(len(block.data), np.int64)
    n_clusters = _find_clusters(block.data, block.ends, roles, starts, stops)
    if n_clusters == 0:
        return block
    starts = starts[:n_clusters]
    stops = stops[:n_clusters]
    listed = np.zeros((stops - starts).sum() + n_clusters, np.uint8)
    _list_clusters(block.data, starts, stops, listed)
    text = listed.tobytes().decode()
    mapped_text = mapping(text)
    if mapped_text == text:
        return block
    mapped = byte_array(mapped_text.encode())
    sizes = np.diff(np.flatnonzero(mapped == 0), prepend=-1) - 1
    is_changed = sizes != stops - starts
    _compare_clusters(block.data, starts, mapped, sizes, is_changed)
    contents = byte_array(mapped[np.repeat(is_changed, sizes + 1) & (mapped != 0)].tobytes())
    starts = starts[is_changed]
    return block.edited((starts, stops[is_changed]), block.segments_at(starts), contents, sizes[is_changed])


@kernel
def _find_clusters(data: Array, ends: Array, roles: Array, starts: Array, stops: Array) -> int:
    """Fills in `starts` and `stops`, and returns how many there are."""
    ascii_stays = True
    for byte in range(0x80):
        ascii_stays &= roles[byte] < CHANGES
    n_found = 0
    at = int64(0)
    for stop in ends:
        base = -1  # where the cluster would start that the next character may attach to
        while at < stop:
            while ascii_stays and at + 8 <= stop and load_word(data, at) & _HIGH_BITS == 0:
                at += 7  # the eighth may be a cluster's base
            code, end = decode_at(data, at, stop)
            role = look_up(roles, code)
            if role != ATTACHES or base < 0:
                base = -1 if role == INERT else at
            if role >= CHANGES:
                if n_found == 0 or starts[n_found - 1] != base:
                    starts[n_found] = base
                    n_found += 1
                stops[n_found - 1] = end
            at = end
    return n_found


@kernel
def _list_clusters(data: Array, starts: Array, stops: Array, listed: Array) -> None:
    n_written = 0
    for cluster in range(len(starts)):
        for at in range(starts[cluster], stops[cluster]):
            listed[n_written] = data[at]
            n_written += 1
        n_written += 1


@kernel
def _compare_clusters(data: Array, starts: Array, mapped: Array, sizes: Array, is_changed: Array) -> None:
    """Sets `is_changed` for the clusters that kept their size, but not their bytes."""
    mapped_start = 0
    for cluster in range(len(starts)):
        if not is_changed[cluster]:
            for at in range(sizes[cluster]):
                is_changed[cluster] |= data[starts[cluster] + at] != mapped[mapped_start + at]
        mapped_start += sizes[cluster] + 1
