"""Taking training steps on a `PairState`, whose file explains the layout."""

from workbench.kernels.intrinsics import prefetch
from workbench.kernels.jit import helper, int64, kernel, uint64
from workbench.kernels.pair_candidates import offer, take_best
from workbench.kernels.pair_state import POSITIONS_PER_CALL, PairState, find_pair, run_of, sizes_to_starts, token_before
from workbench.support.arrays import Array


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
