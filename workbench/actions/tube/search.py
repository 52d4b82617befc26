"""The kernel that looks for the fewest tokens whose path stays inside the tube.

It goes in rounds of one token. A *state* is where some tokens lead. From each state of a round it walks the trie as
far as the tube allows, and the `beam` states that get furthest make the next round. The first to reach the end wins.
Some move or carry always leads on, so it cannot fail. A beam as wide as the states of a round finds the optimum.
"""

import math
from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array

HALF_WIDTH = 3  # An error bound is this many levels. Finer levels gained nothing, and coarser ones lost up to a tenth.
NODE = np.dtype([("first_child", np.int32), ("move", np.int32), ("token", np.int32)])
STATE = np.dtype(
    [("progress", np.int64), ("level", np.int64), ("cost", np.float64), ("token", np.int32), ("previous", np.int32)]
)
WALK = np.dtype([("node", np.int64), ("place", np.int64), ("level", np.int64), ("cost", np.float64)])
SECTION = np.dtype([("target", np.float64), ("lowest", np.int64), ("highest", np.int64), ("ends_track", np.int64)])
_PLACE = 64  # A place adds this to a state's progress, and a carry adds one.


class Search(NamedTuple):
    """The trie of tokens, and the settings that stay the same throughout a search."""

    nodes: Array  # NODE. The children of node n are those from its `first_child` to that of node n + 1.
    beam: int
    n_steps: int  # the steps of a track
    reach: int  # the longest move, in levels
    least_carry_down: int  # the id of the least carry down. Larger carries have lower ids.
    least_carry_up: int  # the id of the least carry up. Larger carries have higher ids.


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
def lay_tube(targets: Array, n_steps: int, tube: Array) -> None:
    """Fill in the sections of one chunk."""
    for place in range(len(tube)):
        here = tube[place]
        here["target"] = targets[place]
        here["lowest"] = math.ceil(here["target"]) - HALF_WIDTH
        here["highest"] = math.floor(here["target"]) + HALF_WIDTH
        here["ends_track"] = (place + 1) % n_steps == 0


@inlined
def first_from(nodes: Array, start: int, stop: int, least_move: int) -> int:
    """Return the first of the siblings `start`..`stop` whose move is at least `least_move`, or else `stop`."""
    while start < stop:
        middle = (start + stop) >> 1
        if nodes[uint64(middle)]["move"] < least_move:
            start = middle + 1
        else:
            stop = middle
    return start


@inlined
def _walk(settings: Search, tube: Array, states: Array, origin: int, walks: Array, best: Array, n_best: int) -> int:
    """Offer every token that stays inside the tube from this state."""
    nodes = settings.nodes
    node = int64(0)
    place = states[origin]["progress"] // _PLACE
    level = states[origin]["level"]
    cost = states[origin]["cost"]
    n_walks = 0
    while True:
        here = tube[uint64(place)]
        stop = int64(nodes[uint64(node + 1)]["first_child"])
        child = first_from(nodes, int64(nodes[uint64(node)]["first_child"]), stop, here["lowest"] - level)
        while child < stop and level + nodes[uint64(child)]["move"] <= here["highest"]:
            reached = level + nodes[uint64(child)]["move"]
            miss = reached - here["target"]
            token = int64(nodes[uint64(child)]["token"])
            walk = walks[uint64(n_walks)]
            walk["node"] = child
            walk["place"] = place + 1
            walk["level"] = 0 if here["ends_track"] else reached
            walk["cost"] = cost + miss * miss
            if token >= 0:
                n_best = _offer(best, n_best, (place + 1) * _PLACE, walk["level"], walk["cost"], token, origin)
            has_children = nodes[uint64(child + 1)]["first_child"] > nodes[uint64(child)]["first_child"]
            n_walks += has_children and place + 1 < len(tube)
            child += 1
        if n_walks == 0:
            return n_best
        n_walks -= 1
        walk = walks[uint64(n_walks)]
        node = walk["node"]
        place = walk["place"]
        level = walk["level"]
        cost = walk["cost"]


@inlined
def _carry(settings: Search, target: float, states: Array, origin: int, best: Array, n_best: int) -> int:
    """Offer the carry that leaves the least, which is at most half of it. So the next one is smaller."""
    state = states[origin]
    gap = math.floor(target) - state["level"]
    size = 2 * settings.reach
    n_doublings = 0
    while 3 * size < 2 * abs(gap):
        size *= 2
        n_doublings += 1
    token = settings.least_carry_up + n_doublings if gap > 0 else settings.least_carry_down - n_doublings
    level = state["level"] + (size if gap > 0 else -size)
    return _offer(best, n_best, state["progress"] + 1, level, state["cost"], token, origin)


@inlined
def _search_chunk(settings: Search, tube: Array, states: Array, walks: Array, ids: Array) -> int:
    """Write the ids of one chunk, and return how many they are."""
    first = states[0]
    first["progress"] = 0
    first["level"] = 0
    first["cost"] = 0
    start = int64(0)
    stop = int64(1)
    n_tokens = 0
    while states[start]["progress"] < len(tube) * _PLACE:
        best = states[stop : stop + settings.beam]
        n_best = int64(0)
        for origin in range(start, stop):
            here = tube[states[origin]["progress"] // _PLACE]
            level = states[origin]["level"]
            if here["lowest"] - level > settings.reach or level - here["highest"] > settings.reach:
                n_best = _carry(settings, here["target"], states, origin, best, n_best)
            else:
                n_best = _walk(settings, tube, states, origin, walks, best, n_best)
        start = stop
        stop += n_best
        n_tokens += 1
    for position in range(n_tokens - 1, -1, -1):
        ids[position] = states[start]["token"]
        start = int64(states[start]["previous"])
    return n_tokens


@kernel
def search(
    settings: Search, targets: Array, tube: Array, states: Array, walks: Array, ids: Array, counts: Array
) -> None:
    """Fill in the joined `ids`, and the `counts` of each chunk's. `targets` is float64[chunks, places], in levels.

    The rest is room to work in. `tube` has a SECTION for each place,
    `states` a beam for each token of a chunk, and `walks` a tube's width for each atom of a token.
    """
    n_ids = 0
    for chunk in range(len(targets)):
        lay_tube(targets[chunk], settings.n_steps, tube)
        counts[chunk] = _search_chunk(settings, tube, states, walks, ids[n_ids:])
        n_ids += counts[chunk]
