"""The kernel that looks for the fewest tokens whose path stays inside the tube.

The tube has a *place* for each atom that a chunk could need: each start, each track's name and steps, and the end.
A start or a name is a tube of its own, which is one key wide. Where a track can rest to its last step, a way leads
straight to the next name.

The search goes in rounds of one token. A *state* is where some tokens lead. From each state of a round it walks the
trie as far as the tube allows, and the `beam` states that get furthest make the next round. The first to reach the end
wins. Some atom always leads on, so it cannot fail. A beam as wide as the states of a round finds the optimum.
"""

import math

import numpy as np

from workbench.actions.tube.alphabet import HALF_WIDTH, NAME_KEYS, START_KEYS, Reaches, nearest_start
from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array

# The children of node n are those from its `first_child` to that of node n + 1.
NODE = np.dtype([("key", np.int64), ("first_child", np.int32), ("token", np.int32)])
STATE = np.dtype(
    [("progress", np.int64), ("level", np.int64), ("cost", np.float64), ("token", np.int32), ("previous", np.int32)]
)
WALK = np.dtype([("node", np.int64), ("place", np.int64), ("level", np.int64), ("cost", np.float64)])
USE = np.dtype([("token", np.int64), ("place", np.int64), ("level", np.int64), ("next_place", np.int64)])
SECTION = np.dtype(
    [
        ("target", np.float64),
        ("lowest", np.int64),
        ("highest", np.int64),
        ("zero", np.int64),  # the key of the atom that adds nothing here
        ("reach", np.int64),  # the most that one atom adds here
        ("n_later", np.int64),  # the later steps of its track
        ("later_sum", np.float64),  # of their targets
        ("later_squares", np.float64),
        ("lowest_rest", np.int64),  # From here to the next, a level needs no further move of this track.
        ("highest_rest", np.int64),
        ("after_rest", np.int64),  # the place that follows then
    ]
)
_ANY = 1 << 62
_PLACE = 64  # A place adds this to a state's progress, and a carry adds one.


# The tube


@inlined
def lay_tube(reaches: Reaches, targets: Array, tube: Array) -> int:
    """Fill in the sections of one chunk `[tracks, steps]`, and return the place of its first atom."""
    n_tracks, n_steps = targets.shape
    if reaches.n_names == 0:
        for track in range(n_tracks):
            _lay_track(reaches, targets[track], int64(0), tube[track * n_steps :], (track + 1) * n_steps)
        return 0
    n_lead = int64(reaches.start > 0)
    following = len(tube) - 1
    _lay_mark(tube, following, NAME_KEYS + reaches.n_names, int64(0), int64(0), len(tube))
    for track in range(n_tracks - 1, -1, -1):
        origin = n_lead * nearest_start(targets[track, 0])
        name = n_lead * n_tracks + track * (1 + n_steps - n_lead)
        is_still = _lay_track(reaches, targets[track, n_lead:], origin, tube[name + 1 :], following)
        after_name = following if is_still else name + 1
        _lay_mark(tube, name, NAME_KEYS + track % reaches.n_names, int64(0), int64(0), after_name)
        if not is_still or n_tracks > reaches.n_names:  # Names that come round again cannot skip.
            following = name
        if n_lead:
            _lay_mark(tube, track, int64(START_KEYS), origin, reaches.start, track + 1)
    if not n_lead:
        return following
    tube[n_tracks - 1]["after_rest"] = following
    return 0


@inlined
def _lay_track(reaches: Reaches, targets: Array, origin: int, sections: Array, following: int) -> bool:
    """Fill in the steps of a track whose levels count from `origin`. Tell whether it could rest there throughout."""
    lowest, highest = int64(-_ANY), int64(_ANY)
    total = squares = 0.0
    for step in range(len(targets) - 1, -1, -1):
        here = sections[step]
        target = targets[step] - origin
        here["target"] = target
        here["lowest"] = math.ceil(target) - HALF_WIDTH
        here["highest"] = math.floor(target) + HALF_WIDTH
        here["zero"] = 0
        here["reach"] = reaches.move
        here["n_later"] = len(targets) - 1 - step
        here["later_sum"] = total
        here["later_squares"] = squares
        here["lowest_rest"] = lowest
        here["highest_rest"] = highest
        here["after_rest"] = following
        lowest = max(lowest, here["lowest"]) if reaches.n_names else _ANY  # Without names, every step is spelled.
        highest = min(highest, here["highest"])
        total += target
        squares += target * target
    return lowest <= 0 <= highest


@inlined
def _lay_mark(tube: Array, place: int, zero: int, level: int, reach: int, following: int) -> None:
    """Fill in a place that takes one start, one name or the end."""
    here = tube[place]
    here["target"] = zero + level
    here["lowest"] = zero + level
    here["highest"] = zero + level
    here["zero"] = zero
    here["reach"] = reach
    here["n_later"] = 0
    here["later_sum"] = 0
    here["later_squares"] = 0
    here["lowest_rest"] = -_ANY
    here["highest_rest"] = _ANY
    here["after_rest"] = following


# Walking the trie. A walk is a node that is still to be looked at, and where its atoms lead.


@inlined
def queue(walks: Array, n_walks: int, node: int, place: int, level: int, cost: float) -> None:
    walk = walks[uint64(n_walks)]
    walk["node"] = node
    walk["place"] = place
    walk["level"] = level
    walk["cost"] = cost


@inlined
def first_child_within(nodes: Array, node: int, least_key: int) -> tuple[int, int]:
    """Return the first of a node's children whose key is at least `least_key`, and where its children end."""
    start = int64(nodes[uint64(node)]["first_child"])
    stop = end = int64(nodes[uint64(node + 1)]["first_child"])
    while start < stop:
        middle = (start + stop) >> 1
        if nodes[uint64(middle)]["key"] < least_key:
            start = middle + 1
        else:
            stop = middle
    return start, end


@inlined
def take_atom(
    nodes: Array, child: int, tube: Array, place: int, level: int, cost: float, walks: Array, n_walks: int
) -> tuple[int, int, float, int]:
    """Queue the walks on from a child whose atom fits a place.

    Return the place, the level and the cost that a token reaches which ends there, and the number of walks.
    """
    here = tube[uint64(place)]
    level += nodes[uint64(child)]["key"]
    miss = level - here["target"]
    cost += miss * miss
    has_children = nodes[uint64(child + 1)]["first_child"] > nodes[uint64(child)]["first_child"]
    queue(walks, n_walks, child, place + 1, level, cost)
    n_walks += has_children and here["n_later"] > 0
    if not here["lowest_rest"] <= level <= here["highest_rest"]:
        return place + 1, level, cost, n_walks
    cost += level * (here["n_later"] * level - 2 * here["later_sum"]) + here["later_squares"]
    queue(walks, n_walks, child, here["after_rest"], int64(0), cost)
    n_walks += has_children and here["after_rest"] < len(tube)
    return here["after_rest"], int64(0), cost, n_walks


# The search


@inlined
def _offer(best: Array, n_best: int, progress: int, level: int, cost: float, token: int, previous: int) -> int:
    """Put a state among the best, which are in order, and return how many they are now."""
    last = best[max(n_best - 1, 0)]
    is_full = n_best == len(best)
    if is_full and (progress < last["progress"] or (progress == last["progress"] and cost >= last["cost"])):
        return n_best
    at = 0
    while at < n_best and (best[at]["progress"] != progress or best[at]["level"] != level):
        at += 1
    if at < n_best and best[at]["cost"] <= cost:
        return n_best
    if at == n_best:
        n_best += not is_full
        at = n_best - 1
    while at > 0:
        before = best[at - 1]
        if before["progress"] > progress or (before["progress"] == progress and before["cost"] <= cost):
            break
        best[at] = before
        at -= 1
    state = best[at]
    state["progress"] = progress
    state["level"] = level
    state["cost"] = cost
    state["token"] = token
    state["previous"] = previous
    return n_best


@inlined
def _walk(nodes: Array, tube: Array, states: Array, origin: int, walks: Array, best: Array, n_best: int) -> int:
    """Offer every token that stays inside the tube from this state."""
    state = states[origin]
    queue(walks, int64(0), int64(0), state["progress"] // _PLACE, state["level"], state["cost"])
    n_walks = int64(1)
    while n_walks:
        n_walks -= 1
        walk = walks[uint64(n_walks)]
        place, level, cost = walk["place"], walk["level"], walk["cost"]
        here = tube[uint64(place)]
        child, stop = first_child_within(nodes, walk["node"], here["lowest"] - level)
        while child < stop and level + nodes[uint64(child)]["key"] <= here["highest"]:
            next_place, reached, spent, n_walks = take_atom(nodes, child, tube, place, level, cost, walks, n_walks)
            token = int64(nodes[uint64(child)]["token"])
            if token >= 0:
                n_best = _offer(best, n_best, next_place * _PLACE, reached, spent, token, origin)
            child += 1
    return n_best


@inlined
def _carry(reaches: Reaches, target: int, states: Array, origin: int, best: Array, n_best: int) -> int:
    """Offer the carry that leaves the least, which is at most half of it. So the next one is smaller."""
    state = states[origin]
    gap = target - state["level"]
    size = 2 * reaches.move
    n_doublings = 0
    while 3 * size < 2 * abs(gap):
        size *= 2
        n_doublings += 1
    token = reaches.least_carry_up + n_doublings if gap > 0 else reaches.least_carry_down - n_doublings
    level = state["level"] + (size if gap > 0 else -size)
    return _offer(best, n_best, state["progress"] + 1, level, state["cost"], token, origin)


@inlined
def _search_chunk(
    nodes: Array, reaches: Reaches, beam: int, tube: Array, first_place: int, states: Array, walks: Array, uses: Array
) -> int:
    """Write the tokens of one chunk, and return how many they are."""
    first = states[0]
    first["progress"] = first_place * _PLACE
    first["level"] = 0
    first["cost"] = 0
    start = int64(0)
    stop = int64(1)
    n_tokens = 0
    while states[start]["progress"] < len(tube) * _PLACE:
        best = states[stop : stop + beam]
        n_best = int64(0)
        for origin in range(start, stop):
            here = tube[states[origin]["progress"] // _PLACE]
            key = here["zero"] + states[origin]["level"]
            if here["lowest"] - key > here["reach"] or key - here["highest"] > here["reach"]:
                n_best = _carry(reaches, math.floor(here["target"]) - here["zero"], states, origin, best, n_best)
            else:
                n_best = _walk(nodes, tube, states, origin, walks, best, n_best)
        start = stop
        stop += n_best
        n_tokens += 1
    for position in range(n_tokens - 1, -1, -1):
        use = uses[position]
        use["token"] = states[start]["token"]
        use["next_place"] = states[start]["progress"] // _PLACE
        start = int64(states[start]["previous"])
        use["place"] = states[start]["progress"] // _PLACE
        use["level"] = states[start]["level"]
    return n_tokens


@kernel
def search(
    nodes: Array,
    reaches: Reaches,
    beam: int,
    targets: Array,
    tube: Array,
    states: Array,
    walks: Array,
    uses: Array,
    counts: Array,
) -> None:
    """Fill in the joined `uses`, and the `counts` of each chunk's. `targets` is float64[chunks, tracks, steps].

    The rest is room to work in. `tube` has a SECTION for each place, and `states` a beam for each token of a chunk.
    """
    n_uses = 0
    for chunk in range(len(targets)):
        first_place = lay_tube(reaches, targets[chunk], tube)
        counts[chunk] = _search_chunk(nodes, reaches, beam, tube, first_place, states, walks, uses[n_uses:])
        n_uses += counts[chunk]
