"""The kernel that finds where candidates would get further than the tokens that a parse used.

A *site* is where a token of the parse starts. A candidate *matches* there if it stays inside the tube.
"""

from typing import NamedTuple

import numpy as np

from workbench.actions.tube.search import first_from, lay_tube
from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array

MATCH = np.dtype([("site", np.int32), ("candidate", np.uint16), ("n_further", np.uint16)])


class Parse(NamedTuple):
    targets: Array  # float64[chunks, places]
    n_steps: int  # of a track
    n_places: Array  # by site, of the token there
    moves: Array  # the levels that each atom of each of those tokens adds


@inlined
def _match(
    nodes: Array, first_id: int, tube: Array, walks: Array, used_end: int, site: int, matches: Array, n_matches: int
) -> int:
    """From the first of `walks`. Matches that find no room are only counted."""
    n_walks = 1
    while n_walks:
        n_walks -= 1
        node = walks[uint64(n_walks)]["node"]
        place = walks[uint64(n_walks)]["place"]
        level = walks[uint64(n_walks)]["level"]
        here = tube[uint64(place)]
        stop = int64(nodes[uint64(node + 1)]["first_child"])
        child = first_from(nodes, int64(nodes[uint64(node)]["first_child"]), stop, here["lowest"] - level)
        while child < stop and level + nodes[uint64(child)]["move"] <= here["highest"]:
            if place >= used_end and nodes[uint64(child)]["token"] >= first_id:
                match = matches[uint64(min(n_matches, len(matches) - 1))]
                match["site"] = site
                match["candidate"] = nodes[uint64(child)]["token"] - first_id
                match["n_further"] = place + 1 - used_end
                n_matches += 1
            walk = walks[uint64(n_walks)]
            walk["node"] = child
            walk["place"] = place + 1
            walk["level"] = 0 if here["ends_track"] else level + nodes[uint64(child)]["move"]
            has_children = nodes[uint64(child + 1)]["first_child"] > nodes[uint64(child)]["first_child"]
            n_walks += has_children and place + 1 < len(tube)
            child += 1
    return n_matches


@kernel
def find_matches(nodes: Array, first_id: int, parse: Parse, tube: Array, walks: Array, matches: Array) -> int:
    """Returns how many there are, which may be more than fit. The trie's tokens from `first_id` on are candidates."""
    n_matches = int64(0)
    site = int64(0)
    atom = int64(0)
    for chunk in range(len(parse.targets)):
        lay_tube(parse.targets[chunk], parse.n_steps, tube)
        place = int64(0)
        level = int64(0)
        while place < len(tube):
            used_end = place + parse.n_places[site]
            if used_end == place:
                level += parse.moves[atom]
                atom += 1
            else:
                walks[0]["node"] = 0
                walks[0]["place"] = place
                walks[0]["level"] = level
                n_matches = _match(nodes, first_id, tube, walks, used_end, site, matches, n_matches)
            while place < used_end:
                level = 0 if tube[place]["ends_track"] else level + parse.moves[atom]
                atom += 1
                place += 1
            site += 1
    return n_matches
