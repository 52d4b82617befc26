"""The parts that kernels share, against Python's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.core.merges import as_rules
from workbench.kernels.hashing import empty_slots, find_slot, index_records
from workbench.kernels.heap import drop_lowest, push
from workbench.kernels.jit import int64, kernel
from workbench.kernels.pair_encoding import RankedRules
from workbench.kernels.utf8 import decode_at
from workbench.support.arrays import byte_array, joined
from workbench.text.counts.piece_counts import fingerprint

pytestmark = pytest.mark.kernels

EDGE_BYTES = [0, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC1, 0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5, 0xFF]


@kernel
def number_of(slots, records, left, right):
    return slots[find_slot(slots, records, left, right)]


@kernel
def sort_by_heap(values, heap):
    size = int64(0)
    for value in values:
        size = push(heap, size, value)
    for at in range(len(values)):
        values[at] = heap[0]
        size = drop_lowest(heap, size)
    return size


@kernel
def decode(data, at, stop):
    return decode_at(data, at, stop)


def first_character(data):
    for end in range(1, len(data) + 1):
        try:
            return ord(data[:end].decode(errors="surrogatepass")), end
        except UnicodeDecodeError:
            continue
    return -1, 1


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=31))
def test_the_hash_table_is_a_dict(pairs):
    records = np.array([(0, 0), *pairs], [("left", np.int32), ("right", np.int32)])
    slots = empty_slots(len(pairs))
    index_records(slots, records)
    expected = {pair: number for number, pair in enumerate(pairs, 1)}
    for pair in np.ndindex(6, 6):
        assert number_of(slots, records, *pair) == expected.get(pair, 0)


@given(st.lists(st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1)))
def test_the_heap_sorts(values):
    array = np.array(values, np.int64)
    assert sort_by_heap(array, np.empty_like(array)) == 0
    assert array.tolist() == sorted(values)


def test_the_decoder_agrees_with_python_at_every_edge_of_utf8():
    for lead in range(256):
        for second in EDGE_BYTES:
            for rest in (b"\x80\x80", b"\xbf\xbf", b"\x7f\x80", b"\x80\xc0"):
                data = bytes([0, lead, second]) + rest
                for stop in range(2, 6):
                    code, size = first_character(data[1:stop])
                    assert decode(byte_array(data), 1, stop) == (code, 1 + size), (data, stop)


def test_the_fingerprint_never_changes():
    data, ends = joined([b"hello", " wörld".encode(), b"\xff" * 20])
    assert fingerprint(data, ends, np.array([3, 2**40, 1])) == 6079874993472165348


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=80))
def test_of_several_rules_for_one_pair_the_first_counts(pairs):
    rules = RankedRules(as_rules((left, right, 0, 0, id) for id, (left, right) in enumerate(pairs, 6)))
    merged = rules.merge(np.array(pairs, np.int32).ravel(), 2 * np.arange(1, len(pairs) + 1))
    assert merged.tolist() == [6 + pairs.index(pair) for pair in pairs]
