"""Finding the best pairs to merge: the highest count first, then the winner of the tie.

This is not the shared heap: a tie may be decided by the tokens' bytes, which no single integer can hold.
"""

from workbench.kernels.jit import helper, inlined, int64, kernel
from workbench.kernels.pair_state import PairState
from workbench.support.arrays import Array


@inlined
def _compare(symbols: Array, spellings: Array, first: int, second: int) -> int:
    """Return a negative number if the first symbol wins a tie."""
    one = symbols[first]
    other = symbols[second]
    if len(spellings) == 0:
        return one["tie_rank"] - other["tie_rank"]
    for at in range(min(one["size"], other["size"])):
        byte = spellings[one["spelling_start"] + at]
        other_byte = spellings[other["spelling_start"] + at]
        if byte != other_byte:
            return -1 if byte > other_byte else 1
    return other["size"] - one["size"]


@helper
def _wins_tie(pairs: Array, symbols: Array, spellings: Array, pair: int, other: int) -> bool:
    first = pairs[pair]["left"]
    second = pairs[other]["left"]
    if first == second:
        first = pairs[pair]["right"]
        second = pairs[other]["right"]
    return _compare(symbols, spellings, first, second) < 0


@inlined
def _beats(state: PairState, count: int, pair: int, at: int) -> bool:
    """Tell whether a pair with this count belongs above the heap's entry `at`."""
    entry = state.heap[at]
    if count != entry["count"]:
        return count > entry["count"]
    return _wins_tie(state.pairs, state.symbols, state.spellings, pair, entry["pair"])


@helper
def offer(state: PairState, first_pair: int, stop_pair: int) -> None:
    """Put on the heap those of a range of pairs that reach the floor and may be merged."""
    heap = state.heap
    totals = state.totals[0]
    for pair in range(first_pair, stop_pair):
        record = state.pairs[pair]
        count = record["count"]
        if count < totals["floor"] or record["right"] == totals["end"]:
            continue
        size = state.symbols[record["left"]]["size"] + state.symbols[record["right"]]["size"]
        if size > totals["max_size"]:
            continue
        at = totals["n_entries"]
        totals["n_entries"] += 1
        while at:
            parent = (at - 1) >> 1
            if not _beats(state, count, pair, parent):
                break
            heap[at] = heap[parent]
            at = parent
        heap[at]["count"] = count
        heap[at]["pair"] = pair


@helper
def _drop_top(state: PairState) -> None:
    heap = state.heap
    totals = state.totals[0]
    totals["n_entries"] -= 1
    size = totals["n_entries"]
    count = heap[size]["count"]
    pair = heap[size]["pair"]
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            sibling = heap[child + 1]
            if _beats(state, sibling["count"], sibling["pair"], child):
                child += 1
        if _beats(state, count, pair, child):
            break
        heap[at] = heap[child]
        at = child
    heap[at]["count"] = count
    heap[at]["pair"] = pair


@kernel
def take_best(state: PairState, taken: Array) -> int:
    """Move the best pairs from the heap into `taken`, int64[wanted], and return how many there were."""
    totals = state.totals[0]
    n_taken = 0
    while n_taken < len(taken):
        if totals["n_entries"]:
            count = state.heap[0]["count"]
            pair = state.heap[0]["pair"]
            _drop_top(state)
            if count == state.pairs[pair]["count"]:
                taken[n_taken] = pair
                n_taken += 1
            else:
                offer(state, pair, pair + 1)
        elif totals["floor"] > 1:
            highest = 0
            for pair in range(totals["n_pairs"]):
                count = state.pairs[pair]["count"]
                if highest < count < totals["floor"]:
                    highest = count
            totals["floor"] = max(highest // 4, 1)
            offer(state, int64(1), totals["n_pairs"])
            n_taken = 0  # The pairs taken so far are back on the heap.
        else:
            break
    return n_taken


@kernel
def refill(state: PairState, floor: int) -> None:
    """Make the heap anew, after counts have risen."""
    totals = state.totals[0]
    totals["n_entries"] = 0
    totals["floor"] = floor
    offer(state, int64(1), totals["n_pairs"])


@kernel
def put_back(state: PairState, taken: Array) -> None:
    for pair in taken:
        offer(state, pair, pair + 1)
