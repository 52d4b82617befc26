"""A vocabulary of moves, compiled for the search."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from workbench.actions.tube.alphabet import Alphabet
from workbench.actions.tube.search import HALF_WIDTH, NODE, SECTION, STATE, WALK, Search, search
from workbench.support.arrays import Array, ends_of
from workbench.support.messages import ConfigError
from workbench.support.threads import map_on_cores

_PLACES_PER_BLOCK = 1 << 14
_ATOM = np.dtype(np.int16)


class Shapes:
    """Never changes. Of tokens that have the same atoms, the search uses the first."""

    def __init__(self, alphabet: Alphabet, merges: Iterable[tuple[int, int]] = ()) -> None:
        self.alphabet = alphabet
        self.merges = list(merges)
        spellings = [atom.tobytes() for atom in np.arange(alphabet.size, dtype=_ATOM)]
        for rank, parts in enumerate(self.merges):
            if any(part < alphabet.size and part not in alphabet.moves for part in parts):
                raise ConfigError(f"merges[{rank}] joins a carry or the escape, but only moves are merged")
            spellings.append(spellings[parts[0]] + spellings[parts[1]])
        self.spellings = spellings  # by id, its atoms as bytes
        self._atoms = np.frombuffer(b"".join(spellings), _ATOM)
        self._edges = ends_of([0, *map(len, spellings)]) // _ATOM.itemsize
        self.ranks = np.pad(alphabet.ranks, (0, len(self.merges)))  # by id, as the alphabet's
        self.n_places = np.where(self.ranks == 0, np.diff(self._edges), 0)  # by id

    def atoms_of(self, ids: Array) -> Array:
        starts = self._edges[ids]
        lengths = self._edges[ids + 1] - starts
        shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return self._atoms[shifts + np.arange(len(shifts))].astype(np.int64)

    def shadowed(self) -> list[int]:
        """The tokens that an earlier one has the same atoms as."""
        ids: list[int] = np.setdiff1d(np.flatnonzero(self.n_places), self.trie["token"]).tolist()
        return ids

    def fewest_tokens(self, targets: Array, beam: int) -> tuple[Array, Array]:
        """The ids of all chunks, and where each chunk's end. It works on all cores.

        `targets` are in levels, `[chunks, tracks, steps]`, and within the alphabet's limit. Of equally short streams,
        the one with the least squared error wins.
        """
        alphabet = self.alphabet
        carries = alphabet.moves.start - 1, alphabet.moves.stop
        settings = Search(self.trie, beam, targets.shape[2], alphabet.reach * HALF_WIDTH, *carries)
        size = _PLACES_PER_BLOCK // targets[0].size + 1
        blocks = [targets[first : first + size] for first in range(0, len(targets), size)]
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
        return (int(self.n_places.max()) + 1) * (2 * HALF_WIDTH + 1)

    @cached_property
    def trie(self) -> Array:
        """Nodes by depth, then by parent, then by move. A spare one at the end closes the last one's children."""
        tokens = np.flatnonzero(self.n_places)
        reached = np.zeros(len(tokens), np.int64)  # by token, the node of its atoms so far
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
