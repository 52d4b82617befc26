"""Taking back training steps on a `PairState`, in time that follows their counts. It mirrors `pair_merging.py`."""

from workbench.kernels.jit import helper, int64, kernel
from workbench.kernels.pair_state import POSITIONS_PER_CALL, PairState, run_of, token_before
from workbench.support.arrays import Array


@helper
def _hand_back(state: PairState, position: int, weight: int) -> None:
    """Give a token's first cell the pair that its present one took the place of."""
    pair = state.cells[position]
    state.pairs[pair]["count"] -= weight
    state.cells[position] = state.origins[pair]
    state.pairs[state.origins[pair]]["count"] += weight


@helper
def _take_apart(state: PairState, made: int) -> None:
    """Undo the latest merge, from right to left."""
    cells = state.cells
    pairs = state.pairs
    pair = state.symbols[made]["pair"]
    left_cells = state.symbols[pairs[pair]["left"]]["n_cells"]
    right_cells = state.symbols[pairs[pair]["right"]]["n_cells"]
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
        pairs[pair]["count"] += weight
        before = token_before(cells, position)
        if pairs[cells[before]]["right"] == made:
            _hand_back(state, before, weight)


@helper
def _forget(state: PairState, made: int) -> None:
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
        _take_apart(state, made)
        _forget(state, made)
        last_count[0] = state.pairs[pair]["count"]
        n_positions += state.slice_ends[pair] - state.slice_ends[pair - 1]
        if n_positions > POSITIONS_PER_CALL:
            return step + 1
    return n_steps
