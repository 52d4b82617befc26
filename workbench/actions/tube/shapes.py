"""The tokens of the tube scheme, each of which is a shape of motion, compiled for the search and for the grammar."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from workbench.actions.tube.alphabet import HALF_WIDTH, MOVES, STARTS, TOKEN, Alphabet, can_join
from workbench.actions.tube.search import NODE, SECTION, STATE, USE, WALK, search
from workbench.support.arrays import Array, ends_of
from workbench.support.messages import ConfigError
from workbench.support.threads import map_on_cores

_PLACES_PER_BLOCK = 1 << 14
_ATOM = np.dtype(np.int16)


class Shapes:
    """An alphabet with its merges. If several tokens have the same atoms, the search uses the first."""

    def __init__(self, alphabet: Alphabet, merges: Iterable[tuple[int, int]] = ()) -> None:
        self.alphabet = alphabet
        self.merges = list(merges)
        spellings = [atom.tobytes() for atom in np.arange(alphabet.size, dtype=_ATOM)]
        tokens = alphabet.tokens.tolist()
        for rank, (left, right) in enumerate(self.merges):
            if not can_join(tokens[left], tokens[right]):
                raise ConfigError(f"merges[{rank}] makes neither a run of starts, nor one of moves that a name may end")
            kind, number, name = tokens[right]
            tokens.append((kind, tokens[left][1] + number, name))
            spellings.append(spellings[left] + spellings[right])
        self.spellings = spellings  # each token's atoms, as bytes
        self.tokens = np.array(tokens, TOKEN)
        self._atoms = np.frombuffer(b"".join(spellings), _ATOM)
        self.edges = ends_of([0, *map(len, spellings)]) // _ATOM.itemsize
        self.levels = alphabet.levels[self._atoms]  # Token t adds levels[edges[t]:edges[t + 1]].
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
        tokens = np.flatnonzero(self.n_atoms)
        reached = np.zeros(len(tokens), np.int64)  # the node of each token's atoms so far
        parents: list[Array] = []
        atoms, ends = [], []
        n_nodes = 1
        while len(tokens):
            depth = len(parents)
            branches = reached * self.alphabet.size + self._atoms[self.edges[tokens] + depth]
            distinct, numbers = np.unique(branches, return_inverse=True)
            parents.append(distinct // self.alphabet.size)
            atoms.append(distinct % self.alphabet.size)
            reached = n_nodes + numbers
            n_nodes += len(distinct)
            goes_on = self.n_atoms[tokens] > depth + 1
            ends.append(np.stack([reached[~goes_on], tokens[~goes_on]]))
            tokens, reached = tokens[goes_on], reached[goes_on]
        nodes = np.zeros(n_nodes + 1, NODE)
        nodes["first_child"] = 1 + np.searchsorted(np.concatenate(parents), np.arange(n_nodes + 1))
        nodes["key"][1:-1] = self.alphabet.keys[np.concatenate(atoms)]
        nodes["token"] = -1
        end_nodes, end_tokens = np.concatenate(ends, axis=1)
        distinct, firsts = np.unique(end_nodes, return_index=True)
        nodes["token"][distinct] = end_tokens[firsts]
        return nodes


def in_blocks(stack: Array, n_places: int) -> list[Array]:
    """Cut a stack of chunks into blocks that each have just over that many places."""
    size = n_places // stack[0].size + 1
    return [stack[first : first + size] for first in range(0, len(stack), size)]
