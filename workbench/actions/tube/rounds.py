"""One round of training: the pairs that might be merged next, and what each would gain.

Some chunks are parsed with the tokens so far, and the commonest neighbours become candidates. Counting those exactly
would miss most of their worth, since a token serves wherever it stays inside the tube. So a candidate gains at every
site where it gets further than any token does yet: by the square root of how much further.
"""

import heapq
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np

from workbench.actions.tube.matching import MATCH, Parse, find_matches
from workbench.actions.tube.search import SECTION, WALK
from workbench.actions.tube.shapes import Shapes
from workbench.support.arrays import Array, ends_of
from workbench.support.threads import map_on_cores

Pair = tuple[int, int]

MAX_PLACES = 512  # of a token
_BEAM = 2
_UNIT = 16  # the gain of getting one place further
_GAINS = np.sqrt(np.arange(MAX_PLACES + 1) * _UNIT**2).astype(np.int16)  # by how many places further
_PLACES_PER_BLOCK = 1 << 16
_MATCHES_PER_SITE = 16  # a first guess


class Round:
    def __init__(self, shapes: Shapes, samples: Sequence[Array], n_candidates: int, wanted: Pair | None = None) -> None:
        """Each of `samples` is `[chunks, tracks, steps]`, in levels. `wanted` is a candidate too, if it can be."""
        blocks = [block for sample in samples for block in _blocks(sample)]
        parsed = list(map_on_cores(lambda block: shapes.fewest_tokens(block, _BEAM), blocks))
        pairs = [*islice(_new_pairs(shapes, _neighbours(shapes, parsed)), n_candidates)]
        if wanted is not None and wanted not in pairs:
            pairs = [*_new_pairs(shapes, [wanted, *pairs])]
        self._pairs = pairs
        self._numbers = {pair: number for number, pair in enumerate(pairs)}

        extended = Shapes(shapes.alphabet, [*shapes.merges, *pairs])
        jobs = zip(blocks, (ids for ids, _ in parsed), strict=True)
        found = list(map_on_cores(lambda job: _matches(extended, len(shapes.ranks), *job), jobs))
        site_edges = ends_of([0, *(len(ids) for ids, _ in parsed)])
        for matches, first_site in zip(found, site_edges, strict=False):
            matches["site"] += first_site
        joined = np.concatenate([matches.view(np.int64) for matches in found])
        order = np.argsort(joined.view(MATCH)["candidate"], kind="stable")
        matches = joined[order].view(MATCH)
        self._edges = ends_of([0, *np.bincount(matches["candidate"], minlength=len(pairs))])
        self._sites = matches["site"]
        self._gains = _GAINS[matches["n_further"]]
        self._gained = np.zeros(site_edges[-1], np.int16)  # by site, through this round's merges
        totals = np.bincount(matches["candidate"], self._gains, len(pairs)).astype(np.int64)
        self._queue = sorted((-total, number) for number, total in enumerate(totals.tolist()))  # gains only fall

    def gain(self, pair: Pair) -> float:
        """Now. It is 0 for what is no candidate."""
        return self._gain(self._numbers[pair]) / _UNIT if pair in self._numbers else 0

    def best(self, n: int, banned: Collection[Pair]) -> list[Pair]:
        """Best first, of those that gain. The commoner pair wins a tie."""
        settled = []
        pairs: list[Pair] = []
        while self._queue and len(pairs) < n:
            entry = heapq.heappop(self._queue)
            number = entry[1]
            current = (-self._gain(number), number)
            if current[0] == 0:
                continue
            if current != entry:
                heapq.heappush(self._queue, current)
                continue
            settled.append(entry)
            if self._pairs[number] not in banned:
                pairs.append(self._pairs[number])
        for entry in settled:
            heapq.heappush(self._queue, entry)
        return pairs

    def take(self, pair: Pair) -> None:
        sites, gains = self._matches_of(self._numbers[pair])
        self._gained[sites] = np.maximum(self._gained[sites], gains)

    def _gain(self, number: int) -> int:
        sites, gains = self._matches_of(number)
        return int(np.maximum(gains - self._gained[sites], 0).sum())

    def _matches_of(self, number: int) -> tuple[Array, Array]:
        own = slice(self._edges[number], self._edges[number + 1])
        return self._sites[own], self._gains[own]


def _blocks(sample: Array) -> list[Array]:
    size = _PLACES_PER_BLOCK // sample[0].size + 1
    return [sample[first : first + size] for first in range(0, len(sample), size)]


def _neighbours(shapes: Shapes, parsed: Sequence[tuple[Array, Array]]) -> Iterator[Pair]:
    """The pairs of tokens that follow each other: the commonest first, and of those the shortest."""
    size = len(shapes.ranks)
    keys = [np.delete(ids[:-1] * np.int64(size) + ids[1:], ends[:-1] - 1) for ids, ends in parsed]
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    lefts, rights = np.divmod(distinct, size)
    order = np.lexsort((shapes.n_places[lefts] + shapes.n_places[rights], -counts))
    return zip(lefts[order].tolist(), rights[order].tolist(), strict=True)


def _new_pairs(shapes: Shapes, pairs: Iterator[Pair] | list[Pair]) -> Iterator[Pair]:
    """Those that join moves into a token that there is not yet."""
    known = set(shapes.spellings)
    n_places = shapes.n_places.tolist()
    for left, right in pairs:
        spelling = shapes.spellings[left] + shapes.spellings[right]
        are_moves = n_places[left] and n_places[right]
        if are_moves and n_places[left] + n_places[right] <= MAX_PLACES and spelling not in known:
            known.add(spelling)
            yield left, right


def _matches(shapes: Shapes, first_id: int, block: Array, ids: Array) -> Array:
    targets = np.ascontiguousarray(block).reshape(len(block), -1)
    parse = Parse(targets, block.shape[2], shapes.n_places[ids], shapes.alphabet.levels[shapes.atoms_of(ids)])
    tube = np.empty(targets.shape[1], SECTION)
    walks = np.empty(shapes.most_walks, WALK)
    n_matches = _MATCHES_PER_SITE * len(ids)
    matches = np.empty(0, MATCH)
    while n_matches > len(matches):
        matches = np.empty(n_matches, MATCH)
        n_matches = find_matches(shapes.trie, first_id, parse, tube, walks, matches)
    return matches[:n_matches]
