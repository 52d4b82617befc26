"""The tokens of the tube scheme, each of which is a shape of motion, compiled for the search and for the grammar."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from workbench.actions.tube.alphabet import HALF_WIDTH, MOVES, STARTS, Alphabet, can_join
from workbench.actions.tube.search import NODE, SECTION, STATE, USE, WALK, search
from workbench.kernels.jit import helper, kernel
from workbench.support.arrays import Array, ends_of
from workbench.support.caching import cached_property
from workbench.support.messages import ConfigError
from workbench.support.threads import map_on_cores

_PLACES_PER_BLOCK = 1 << 14
_ATOM = np.dtype(">i2")  # Spellings then sort as their atoms do.


class Shapes:
    """An alphabet with its merges. If several tokens have the same atoms, the search uses the first."""

    def __init__(self, alphabet: Alphabet, merges: Iterable[tuple[int, int]] = ()) -> None:
        self.alphabet = alphabet
        self.merges = list(merges)
        spellings = np.arange(alphabet.size, dtype=_ATOM).view(f"V{_ATOM.itemsize}").tolist()
        for left, right in self.merges:
            spellings.append(spellings[left] + spellings[right])
        self.spellings: list[bytes] = spellings  # each token's atoms
        self._atoms = np.frombuffer(b"".join(spellings), _ATOM).astype(np.int16)
        self.edges = ends_of([0, *map(len, spellings)]) // _ATOM.itemsize
        self.levels = alphabet.levels[self._atoms]  # Token t adds levels[edges[t]:edges[t + 1]].
        self.tokens = alphabet.tokens[self._atoms[self.edges[1:] - 1]]  # A token has its last atom's kind and name.
        self.tokens["number"] = np.add.reduceat(alphabet.tokens["number"][self._atoms], self.edges[:-1])
        lefts, rights = np.fromiter(chain.from_iterable(self.merges), np.int64).reshape(-1, 2).T
        if not (are_tokens := can_join(self.tokens[lefts], self.tokens[rights])).all():
            rank = are_tokens.argmin()
            raise ConfigError(f"merges[{rank}] makes neither a run of starts, nor one of moves that a name may end")
        can_merge = np.isin(self.tokens["kind"], (MOVES, STARTS))
        self.n_atoms = np.where(can_merge, np.diff(self.edges), 0)  # of the tokens that the search may take at will

    def shadowed(self) -> list[int]:
        """Return the tokens that have the same atoms as an earlier one."""
        return np.setdiff1d(np.flatnonzero(self.n_atoms), self.trie["token"]).tolist()

    def fewest_tokens(self, targets: Array, beam: int) -> tuple[Array, Array]:
        """Return a USE for each token of all chunks, and where each chunk ends among them. It works on all cores.

        `targets` are in levels, `[chunks, tracks, steps]`, and within the alphabet's limit. Of equally short streams,
        the one with the least squared error wins.
        """
        blocks = in_blocks(targets, _PLACES_PER_BLOCK)
        uses, counts = zip(*map_on_cores(lambda block: self.search(block, beam), blocks), strict=True)
        return np.concatenate(uses), np.cumsum(np.concatenate(counts))

    def search(self, targets: Array, beam: int) -> tuple[Array, Array]:
        """Return the USEs of `fewest_tokens`, and how many each chunk has. It works in this thread."""
        reaches = self.alphabet.reaches
        tube, walks = self.room_for(targets)
        may_carry = np.abs(np.diff(targets, prepend=0)) > reaches.move - HALF_WIDTH
        most_tokens = len(tube) + may_carry.sum(axis=(1, 2)) * self.alphabet.n_carries
        states = np.empty((most_tokens.max() + 1) * beam, STATE)
        uses = np.empty(most_tokens.sum(), USE)
        counts = np.empty(len(targets), np.int64)
        search(self.trie, reaches, beam, np.array(targets, np.float64, order="C"), tube, states, walks, uses, counts)
        return uses[: counts.sum()], counts

    def room_for(self, targets: Array) -> tuple[Array, Array]:
        """Make the sections for one of these chunks, and the room that a walk through the trie needs."""
        _, n_tracks, n_steps = targets.shape
        n_names = n_tracks + 1 if self.alphabet.n_names else 0
        return np.empty(n_tracks * n_steps + n_names, SECTION), np.empty(self._most_walks, WALK)

    @cached_property
    def _most_walks(self) -> int:
        """At each depth, every move within a tube's width may lead both on and to a name."""
        return (int(self.n_atoms.max()) + 1) * (2 * HALF_WIDTH + 1) * 2

    @cached_property
    def trie(self) -> Array:
        """The nodes by depth, then by parent, then by key. A spare one at the end closes the last one's children."""
        in_order = np.array(sorted(np.flatnonzero(self.n_atoms).tolist(), key=self.spellings.__getitem__))
        nodes = np.zeros(self.n_atoms.sum() + 2, NODE)
        cursors = np.zeros(self.n_atoms.max() + 2, np.int64)
        n_nodes = _lay_trie(self.alphabet.keys[self._atoms], self.edges, in_order, cursors, nodes)
        return nodes[: n_nodes + 1].copy()


@helper
def _n_shared(keys: Array, edges: Array, token: int, other: int) -> int:
    """Count the first atoms that two tokens have in common."""
    most = min(edges[token + 1] - edges[token], edges[other + 1] - edges[other])
    n_shared = 0
    while n_shared < most and keys[edges[token] + n_shared] == keys[edges[other] + n_shared]:
        n_shared += 1
    return n_shared


@kernel
def _lay_trie(keys: Array, edges: Array, in_order: Array, cursors: Array, nodes: Array) -> int:
    """Fill in the nodes of tokens that are sorted by their atoms, and return how many there are.

    A token adds a node for each atom after those that it shares with the one before. `cursors` is int64[depths + 2].
    """
    for number, token in enumerate(in_order):
        n_shared = _n_shared(keys, edges, token, in_order[number - 1]) if number else 0
        for depth in range(n_shared, edges[token + 1] - edges[token]):
            cursors[depth + 1] += 1
    cursors[0] = 1
    for depth in range(1, len(cursors)):  # Each cursor then stands at the first node of its depth.
        cursors[depth] += cursors[depth - 1]

    nodes[0]["first_child"] = 1
    nodes[0]["token"] = -1
    for number, token in enumerate(in_order):
        n_shared = _n_shared(keys, edges, token, in_order[number - 1]) if number else 0
        n_atoms = edges[token + 1] - edges[token]
        for depth in range(n_shared, n_atoms):
            node = nodes[cursors[depth]]
            node["key"] = keys[edges[token] + depth]
            node["first_child"] = cursors[depth + 1]
            node["token"] = token if depth == n_atoms - 1 else -1
            cursors[depth] += 1
    n_nodes = cursors[len(cursors) - 1]
    nodes[n_nodes]["first_child"] = n_nodes
    nodes[n_nodes]["token"] = -1
    return n_nodes


def in_blocks(stack: Array, n_places: int) -> list[Array]:
    """Cut a stack of chunks into blocks that each have just over that many places."""
    size = n_places // stack[0].size + 1
    return [stack[first : first + size] for first in range(0, len(stack), size)]
