"""Choosing, taking and undoing training steps on a `PairState`, whose file explains the layout.

The best pair has the highest count, and then wins the tie. Its heap is not the shared one, since a tie may be decided
by the tokens' bytes, which no single integer can hold. Undoing mirrors merging, in time that follows the counts.
"""

from workbench.kernels.intrinsics import prefetch
from workbench.kernels.jit import helper, inlined, int64, kernel, uint64
from workbench.kernels.pair_state import POSITIONS_PER_CALL, PairState, find_pair, run_of, sizes_to_starts, token_before
from workbench.support.arrays import Array

# Choosing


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


@inlined
def _is_own(state: PairState, pair: int) -> bool:
    """Tell whether a pair is of the part of the corpus that the heap serves."""
    return len(state.parts) == 0 or state.parts[uint64(pair)] == state.totals[0]["part"]


@helper
def offer(state: PairState, first_pair: int, stop_pair: int) -> None:
    """Put on the heap those of a range of pairs that reach the floor and may be merged."""
    heap = state.heap
    totals = state.totals[0]
    for pair in range(first_pair, stop_pair):
        record = state.pairs[pair]
        count = record["count"]
        if count < totals["floor"] or record["right"] == totals["end"] or not _is_own(state, pair):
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
                if highest < count < totals["floor"] and _is_own(state, pair):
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


# Merging


@helper
def give_id(state: PairState, symbol: int) -> int:
    totals = state.totals[0]
    id = totals["next_id"]
    totals["next_id"] = id + 1
    state.symbols[symbol]["id"] = id
    state.symbols[symbol]["tie_rank"] = id
    state.symbol_of_id[id] = symbol
    return id


@helper
def new_symbol(state: PairState, pair: int) -> int:
    totals = state.totals[0]
    spellings = state.spellings
    symbol = totals["n_symbols"]
    totals["n_symbols"] = symbol + 1
    made = state.symbols[symbol]
    made["pair"] = pair
    made["first_pair"] = totals["n_pairs"]
    made["spelling_start"] = totals["size"]
    for side in (state.pairs[pair]["left"], state.pairs[pair]["right"]):
        part = state.symbols[side]
        if len(spellings):
            for at in range(part["size"]):
                spellings[totals["size"] + at] = spellings[part["spelling_start"] + at]
        made["n_cells"] += part["n_cells"]
        made["size"] += part["size"]
        totals["size"] += part["size"]
    return symbol


@helper
def has_room(state: PairState, pair: int) -> bool:
    """Tell whether the pair's token would keep within the limits on size."""
    totals = state.totals[0]
    size = state.symbols[state.pairs[pair]["left"]]["size"] + state.symbols[state.pairs[pair]["right"]]["size"]
    return size <= min(totals["max_size"], totals["max_total_size"] - totals["size"])


@helper
def replace_pair(state: PairState, pair: int, made: int) -> int:
    """Replace every occurrence of a pair, from left to right, and give the new pairs their slices.

    Returns the weight of those that were replaced.
    """
    cells = state.cells
    pairs = state.pairs
    positions = state.positions
    births = state.births
    slice_ends = state.slice_ends
    totals = state.totals[0]
    end_mark = totals["end"]
    left_cells = state.symbols[pairs[pair]["left"]]["n_cells"]
    n_cells = state.symbols[made]["n_cells"]
    first_pair = totals["n_pairs"]
    n_pairs = first_pair
    n_births = 0
    replaced = 0
    run = int64(0)
    stop = slice_ends[pair]
    for index in range(slice_ends[pair - 1], stop):
        if index + 16 < stop:
            prefetch(cells, positions[uint64(index + 16)])
        if index + 6 < stop:
            soon = positions[uint64(index + 6)]
            prefetch(pairs, cells[uint64(soon + left_cells)])
            prefetch(pairs, cells[uint64(token_before(cells, soon))])
        position = positions[uint64(index)]
        if cells[uint64(position)] != pair:
            continue
        if position >= state.run_ends[uint64(run)]:
            run = run_of(state.run_ends, position, run)
        weight = state.run_weights[uint64(run)]
        replaced += weight

        # The token before forms a pair with the new one, unless it ends another sequence.
        before = uint64(token_before(cells, position))
        old = pairs[uint64(cells[before])]
        if old["right"] != end_mark:
            neighbour = uint64(old["left"])
            new = state.pair_before[neighbour]
            if new < first_pair:
                new = n_pairs
                n_pairs += 1
                state.pair_before[neighbour] = new
                state.origins[new] = cells[before]
                pairs[new]["left"] = neighbour
                pairs[new]["right"] = made
            old["count"] -= weight
            pairs[uint64(new)]["count"] += weight
            cells[before] = new
            births[uint64(n_births)]["pair"] = new
            births[uint64(n_births)]["position"] = before
            slice_ends[uint64(new)] += 1
            n_births += 1

        # The new token forms a pair with what follows. A pair with END needs no positions.
        second = uint64(position + left_cells)
        old = pairs[uint64(cells[second])]
        neighbour = uint64(old["right"])
        new = state.pair_after[neighbour]
        if new < first_pair:
            new = n_pairs
            n_pairs += 1
            state.pair_after[neighbour] = new
            state.origins[new] = cells[second]
            pairs[new]["left"] = made
            pairs[new]["right"] = neighbour
        old["count"] -= weight
        pairs[uint64(new)]["count"] += weight
        cells[uint64(position)] = new
        births[uint64(n_births)]["pair"] = new
        births[uint64(n_births)]["position"] = position
        is_listed = old["right"] != end_mark  # It is added and not tested, to save a branch.
        slice_ends[uint64(new)] += is_listed
        n_births += is_listed

        cells[second] = -1
        cells[uint64(position + n_cells - 1)] = 1 - n_cells

    pairs[pair]["count"] -= replaced
    totals["n_pairs"] = n_pairs
    sizes_to_starts(slice_ends, first_pair, n_pairs)
    for birth in births[:n_births]:
        born = uint64(birth["pair"])
        positions[uint64(slice_ends[born])] = birth["position"]
        slice_ends[born] += 1
    offer(state, first_pair, n_pairs)
    return replaced


@kernel
def take_steps(state: PairState, rules: Array, given: bool, min_count: int, taken: Array) -> int:
    """Take steps, the `given` ones or else the best, and fill in `rules`. Returns how many were taken.

    `taken` is int64[1], as room to work in.
    """
    totals = state.totals[0]
    symbols = state.symbols
    waiting = state.waiting
    n_positions = 0
    for step in range(len(rules)):
        rule = rules[step]
        n_admitted = totals["n_admitted"]
        char_count = waiting[n_admitted]["count"] if n_admitted < len(waiting) else 0
        if given:
            pair = taken[0] if find_pair(state, rule["left"], rule["right"], taken) else 0
            admit = char_count > 0 and rule["left"] == waiting[n_admitted]["left"]
        else:
            pair = taken[0] if take_best(state, taken) else 0
            admit = char_count >= max(state.pairs[pair]["count"], min_count)
        chosen = state.pairs[pair]
        can_merge = chosen["count"] >= min_count and has_room(state, pair)
        if not given and (admit or not can_merge):
            offer(state, pair, pair + 1)  # The pair goes back on the heap.

        if admit:
            first_waiting = totals["end"] - len(waiting)
            rules[step] = waiting[n_admitted]
            rule["id"] = give_id(state, first_waiting + n_admitted)
            totals["n_admitted"] += 1
            continue

        if not can_merge:
            return step
        made = new_symbol(state, pair)
        rule["left"] = symbols[chosen["left"]]["id"]
        rule["right"] = symbols[chosen["right"]]["id"]
        rule["count"] = chosen["count"]
        rule["id"] = give_id(state, made)
        replace_pair(state, pair, made)
        n_positions += state.slice_ends[pair] - state.slice_ends[pair - 1]
        if n_positions > POSITIONS_PER_CALL:
            return step + 1
    return len(rules)


# Undoing


@helper
def _hand_back(state: PairState, position: int, weight: int) -> None:
    """Give a token's first cell the pair that its present one took the place of."""
    pair = state.cells[position]
    state.pairs[pair]["count"] -= weight
    state.cells[position] = state.origins[pair]
    state.pairs[state.origins[pair]]["count"] += weight


@helper
def take_apart(state: PairState, pair: int, made: int) -> int:
    """Undo `replace_pair` of the latest symbol, from right to left. Returns the weight of those that came back."""
    cells = state.cells
    pairs = state.pairs
    left_cells = state.symbols[pairs[pair]["left"]]["n_cells"]
    right_cells = state.symbols[pairs[pair]["right"]]["n_cells"]
    restored = 0
    for index in range(state.slice_ends[pair] - 1, state.slice_ends[pair - 1] - 1, -1):
        position = state.positions[index]
        if cells[position] <= 0 or pairs[cells[position]]["left"] != made:
            continue
        weight = state.run_weights[run_of(state.run_ends, position, int64(0))]
        second = position + left_cells
        cells[second + right_cells - 1] = 1 - right_cells
        cells[second] = cells[position]
        _hand_back(state, second, weight)
        cells[position] = pair
        restored += weight
        before = token_before(cells, position)
        if pairs[cells[before]]["right"] == made:
            _hand_back(state, before, weight)
    pairs[pair]["count"] += restored
    return restored


@helper
def forget_symbol(state: PairState, made: int) -> None:
    """Leave no trace of the latest symbol and of the pairs that were born with it."""
    totals = state.totals[0]
    symbol = state.symbols[made]
    for pair in range(symbol["first_pair"], totals["n_pairs"]):
        record = state.pairs[pair]
        state.pair_before[record["left"]] = 0
        state.pair_after[record["right"]] = 0
        state.slice_ends[pair] = 0
    totals["n_pairs"] = symbol["first_pair"]
    totals["n_symbols"] = made
    totals["size"] -= symbol["size"]
    symbol["n_cells"] = 0
    symbol["size"] = 0


@kernel
def undo_steps(state: PairState, n_steps: int, waiting_rank: int, last_count: Array) -> int:
    """Undo steps and return how many, with the last one's count in `last_count`, int64[1]. The heap is left stale."""
    totals = state.totals[0]
    n_positions = 0
    for step in range(n_steps):
        totals["next_id"] -= 1
        made = state.symbol_of_id[totals["next_id"]]
        if made < totals["end"]:  # an admitted character
            totals["n_admitted"] -= 1
            state.symbols[made]["id"] = -1
            state.symbols[made]["tie_rank"] = waiting_rank + made
            continue
        pair = state.symbols[made]["pair"]
        take_apart(state, pair, made)
        forget_symbol(state, made)
        last_count[0] = state.pairs[pair]["count"]
        n_positions += state.slice_ends[pair] - state.slice_ends[pair - 1]
        if n_positions > POSITIONS_PER_CALL:
            return step + 1
    return n_steps
