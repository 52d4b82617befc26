"""The atoms of the tube scheme, and its tokens, each of which is a shape of motion. There are three kinds of atom.

move     goes up or down by some levels, and takes one place
carry    adds a power of two times `2 * reach` to the next move, and takes no place. Several come largest first.
escape   may only open a stream, and says that the chunk is written in full, as `quantizer.py` explains

Ids rise with the levels that atoms add, and the escape is last. Only moves are merged.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from workbench.actions.tube.search import HALF_WIDTH, NODE, SECTION, STATE, WALK, Search, search
from workbench.support.arrays import Array, ends_of, frozen
from workbench.support.checks import whole_number
from workbench.support.threads import map_on_cores

MAX_BOUNDS = 10**8  # A value may lie this far from zero and from its base. Further out, rounding breaks the bound.
MAX_PLACES = 512  # Training makes no token of more places.
_MAX_REACH = 4096  # error bounds
_FINE_BOUNDS = 4  # Up to here every level has a move, and beyond it just enough have one to meet any tube.
_PLACES_PER_BLOCK = 1 << 14
_ATOM = np.dtype(np.int16)


class Alphabet:
    """The atoms, which are the same for every dimension of every robot."""

    def __init__(self, reach: int) -> None:
        """`reach` is the longest single move, in error bounds."""
        self.reach = whole_number("reach", reach, 2 * _FINE_BOUNDS, _MAX_REACH)
        if reach % 2:
            raise ValueError(f"reach is {reach}, but must be even")
        fine = np.arange(1, _FINE_BOUNDS * HALF_WIDTH)
        coarse = np.arange(_FINE_BOUNDS, reach + 1, 2) * HALF_WIDTH
        self.n_carries = (2 * MAX_BOUNDS // reach).bit_length()  # the carries of one sign
        carries = 2 * reach * HALF_WIDTH << np.arange(self.n_carries, dtype=np.int64)
        rising = np.concatenate([fine, coarse, carries])
        self.levels = frozen(np.concatenate([-rising[::-1], [0], rising, [0]]))  # the levels that each atom adds
        self.size = len(self.levels)
        self.still = len(rising)
        self.escape = self.size - 1
        self.moves = range(self.n_carries, self.escape - self.n_carries)
        ranks = np.zeros(self.size, np.int64)
        ranks[: self.moves.start] = np.arange(self.n_carries, 0, -1)
        ranks[self.moves.stop :] = np.arange(1, self.n_carries + 2)
        self.ranks = frozen(ranks)  # A move has rank 0, carries rise from 1 by size, and the escape is highest.


class Shapes:
    """The tokens, compiled for the search. If several have the same atoms, the search uses the first."""

    def __init__(self, alphabet: Alphabet, merges: Iterable[tuple[int, int]] = ()) -> None:
        self.alphabet = alphabet
        self.merges = list(merges)
        spellings = [atom.tobytes() for atom in np.arange(alphabet.size, dtype=_ATOM)]
        for left, right in self.merges:
            spellings.append(spellings[left] + spellings[right])
        self.spellings = spellings  # each token's atoms, as bytes
        self._atoms = np.frombuffer(b"".join(spellings), _ATOM)
        self._edges = ends_of([0, *map(len, spellings)]) // _ATOM.itemsize
        self.ranks = np.pad(alphabet.ranks, (0, len(self.merges)))  # A merged token is a run of moves, so has rank 0.
        self.n_places = np.where(self.ranks == 0, np.diff(self._edges), 0)

    def atoms_of(self, ids: Array) -> Array:
        starts = self._edges[ids]
        lengths = self._edges[ids + 1] - starts
        shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return self._atoms[shifts + np.arange(len(shifts))].astype(np.int64)

    def shadowed(self) -> list[int]:
        """Return the tokens that have the same atoms as an earlier one."""
        return np.setdiff1d(np.flatnonzero(self.n_places), self.trie["token"]).tolist()

    def fewest_tokens(self, targets: Array, beam: int) -> tuple[Array, Array]:
        """Return the ids of all chunks, and where each chunk ends among them. It works on all cores.

        `targets` are in levels, `[chunks, tracks, steps]`, and within the alphabet's limit. Of equally short streams,
        the one with the least squared error wins.
        """
        alphabet = self.alphabet
        carries = alphabet.moves.start - 1, alphabet.moves.stop
        settings = Search(self.trie, beam, targets.shape[2], alphabet.reach * HALF_WIDTH, *carries)
        blocks = in_blocks(targets, _PLACES_PER_BLOCK)
        ids, counts = zip(*map_on_cores(lambda block: self._search(settings, block), blocks), strict=True)
        return np.concatenate(ids), np.cumsum(np.concatenate(counts))

    def _search(self, settings: Search, targets: Array) -> tuple[Array, Array]:
        may_carry = np.abs(np.diff(targets, prepend=0)) > settings.reach - HALF_WIDTH
        most_tokens = targets[0].size + may_carry.sum(axis=(1, 2)) * self.alphabet.n_carries
        states = np.empty((most_tokens.max() + 1) * settings.beam, STATE)
        walks = np.empty(self.most_walks, WALK)
        ids = np.empty(most_tokens.sum(), np.int32)
        counts = np.empty(len(targets), np.int64)
        places = np.array(targets, np.float64, order="C").reshape(len(targets), -1)
        search(settings, places, np.empty(places.shape[1], SECTION), states, walks, ids, counts)
        return ids[: counts.sum()], counts

    @cached_property
    def most_walks(self) -> int:
        """The room that a walk through the trie needs."""
        return (int(self.n_places.max()) + 1) * (2 * HALF_WIDTH + 1)

    @cached_property
    def trie(self) -> Array:
        """The nodes by depth, then by parent, then by move. A spare one at the end closes the last one's children."""
        tokens = np.flatnonzero(self.n_places)
        reached = np.zeros(len(tokens), np.int64)  # the node of each token's atoms so far
        parents: list[Array] = []
        atoms, ends = [], []
        n_nodes = 1
        while len(tokens):
            depth = len(parents)
            keys = reached * self.alphabet.size + self._atoms[self._edges[tokens] + depth]
            distinct, numbers = np.unique(keys, return_inverse=True)
            parents.append(distinct // self.alphabet.size)
            atoms.append(distinct % self.alphabet.size)
            reached = n_nodes + numbers
            n_nodes += len(distinct)
            goes_on = self.n_places[tokens] > depth + 1
            ends.append(np.stack([reached[~goes_on], tokens[~goes_on]]))
            tokens, reached = tokens[goes_on], reached[goes_on]
        nodes = np.zeros(n_nodes + 1, NODE)
        nodes["first_child"] = 1 + np.searchsorted(np.concatenate(parents), np.arange(n_nodes + 1))
        nodes["move"][1:-1] = self.alphabet.levels[np.concatenate(atoms)]
        nodes["token"] = -1
        end_nodes, end_tokens = np.concatenate(ends, axis=1)
        distinct, firsts = np.unique(end_nodes, return_index=True)
        nodes["token"][distinct] = end_tokens[firsts]
        return nodes


def in_blocks(stack: Array, n_places: int) -> list[Array]:
    """Cut a stack of chunks into blocks that each have just over that many places."""
    size = n_places // stack[0].size + 1
    return [stack[first : first + size] for first in range(0, len(stack), size)]
