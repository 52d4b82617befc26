"""One round of training: the pairs that might be merged next, and what each would gain.

Some chunks are parsed with the tokens so far, and the commonest neighbours become candidates. Counting those exactly
would miss most of their worth, since a token serves wherever it stays inside the tube. So a candidate gains at every
site where it gets further than any token does yet: by the square root of how much further.

A *site* is where a token of the parse starts. A candidate *matches* there if it stays inside the tube.
"""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from workbench.actions.tube.search import SECTION, WALK, first_from, lay_tube
from workbench.actions.tube.shapes import MAX_PLACES, Alphabet, Shapes, in_blocks
from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array, ends_of
from workbench.support.threads import map_on_cores

Pair = tuple[int, int]
Sampler = Callable[[int, int], tuple[list[Array], float]]
"""A sampler takes a number of places and a seed. It returns some chunks, and how many times larger the corpus is."""

# Saved runs resume to the same merges only while these stay as they are.
_MERGES_BEFORE_PER_MERGE = 7
_MERGES_PER_ROUND = (4, 2000)  # the fewest and the most
_CANDIDATES_PER_MERGE = 20
_FEWEST_CANDIDATES = 500
_PLACES_PER_MERGE = 600
_PLACES_PER_ROUND = (20_000, 1_000_000)

_MATCH = np.dtype([("site", np.int32), ("candidate", np.uint16), ("n_further", np.uint16)])
_BEAM = 2
_UNIT = 16  # the gain of getting one place further
_GAINS = np.sqrt(np.arange(MAX_PLACES + 1) * _UNIT**2).astype(np.int16)  # the gain of getting 0, 1, ... further
_PLACES_PER_BLOCK = 1 << 16
_MATCHES_PER_SITE = 16  # a first guess


class Round:
    """Some candidates with their matches in a sample, and what the pairs taken so far have gained at each site."""

    def __init__(self, alphabet: Alphabet, merges: Sequence[Pair], sampler: Sampler, wanted: Pair | None) -> None:
        """Work out the round that starts after these merges. `wanted` is a candidate too, if it can be."""
        self.start = len(merges)
        self.wanted = wanted
        self.n_planned = int(np.clip(self.start // _MERGES_BEFORE_PER_MERGE, *_MERGES_PER_ROUND))
        samples, self._scale = sampler(int(np.clip(self.start * _PLACES_PER_MERGE, *_PLACES_PER_ROUND)), self.start)
        shapes = Shapes(alphabet, merges)
        blocks = [block for sample in samples for block in in_blocks(sample, _PLACES_PER_BLOCK)]
        parsed = list(map_on_cores(lambda block: shapes.fewest_tokens(block, _BEAM), blocks))

        n_candidates = max(self.n_planned * _CANDIDATES_PER_MERGE, _FEWEST_CANDIDATES)
        pairs = [*islice(_new_pairs(shapes, _neighbours(shapes, parsed)), n_candidates)]
        if wanted is not None and wanted not in pairs:
            pairs = [*_new_pairs(shapes, [wanted, *pairs])]
        self._pairs = pairs
        self._numbers = {pair: number for number, pair in enumerate(pairs)}
        self._match(shapes, blocks, [ids for ids, _ in parsed])

    def _match(self, shapes: Shapes, blocks: list[Array], parses: list[Array]) -> None:
        """Find each candidate's matches in the parsed blocks, and queue the candidates by their gains."""
        extended = Shapes(shapes.alphabet, [*shapes.merges, *self._pairs])
        jobs = zip(blocks, parses, strict=True)
        found = list(map_on_cores(lambda job: _matches(extended, len(shapes.ranks), *job), jobs))
        site_edges = ends_of([0, *map(len, parses)])
        for matches, first_site in zip(found, site_edges, strict=False):
            matches["site"] += first_site
        joined = np.concatenate([matches.view(np.int64) for matches in found])
        order = np.argsort(joined.view(_MATCH)["candidate"], kind="stable")
        matches = joined[order].view(_MATCH)
        self._edges = ends_of([0, *np.bincount(matches["candidate"], minlength=len(self._pairs))])
        self._sites = matches["site"]
        self._gains = _GAINS[matches["n_further"]]
        self._gained = np.zeros(site_edges[-1], np.int16)  # the gain of each site so far
        totals = np.bincount(matches["candidate"], self._gains, len(self._pairs)).astype(np.int64)
        self._queue = sorted((-total, number) for number, total in enumerate(totals.tolist()))  # Gains only fall.

    def count(self, pair: Pair) -> int:
        """Estimate what a pair would gain now in the whole corpus. That is 0 only if it gains nothing in the sample."""
        gain = self._gain(self._numbers[pair]) if pair in self._numbers else 0
        return max(round(gain / _UNIT * self._scale), 1) if gain else 0

    def best(self, n: int, banned: Collection[Pair]) -> list[Pair]:
        """Return up to `n` pairs that gain, the best first. The commoner pair wins a tie."""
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


def _neighbours(shapes: Shapes, parsed: Sequence[tuple[Array, Array]]) -> Iterator[Pair]:
    """Yield the pairs of tokens that follow each other: the commonest first, and of those the shortest."""
    size = len(shapes.ranks)
    keys = [np.delete(ids[:-1] * np.int64(size) + ids[1:], ends[:-1] - 1) for ids, ends in parsed]
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    lefts, rights = np.divmod(distinct, size)
    order = np.lexsort((shapes.n_places[lefts] + shapes.n_places[rights], -counts))
    return zip(lefts[order].tolist(), rights[order].tolist(), strict=True)


def _new_pairs(shapes: Shapes, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Yield those of the pairs that join moves into a token that does not exist yet."""
    known = set(shapes.spellings)
    n_places = shapes.n_places.tolist()
    for left, right in pairs:
        spelling = shapes.spellings[left] + shapes.spellings[right]
        are_moves = n_places[left] and n_places[right]
        if are_moves and n_places[left] + n_places[right] <= MAX_PLACES and spelling not in known:
            known.add(spelling)
            yield left, right


def _matches(shapes: Shapes, first_id: int, block: Array, ids: Array) -> Array:
    """Find where the tokens from `first_id` on get further than the `ids` with which a block was parsed."""
    targets = np.ascontiguousarray(block).reshape(len(block), -1)
    parse = _Parse(targets, block.shape[2], shapes.n_places[ids], shapes.alphabet.levels[shapes.atoms_of(ids)])
    tube = np.empty(targets.shape[1], SECTION)
    walks = np.empty(shapes.most_walks, WALK)
    n_matches = _MATCHES_PER_SITE * len(ids)
    matches = np.empty(0, _MATCH)
    while n_matches > len(matches):
        matches = np.empty(n_matches, _MATCH)
        n_matches = _find_matches(shapes.trie, first_id, parse, tube, walks, matches)
    return matches[:n_matches]


class _Parse(NamedTuple):
    """A block of chunks, and the tokens with which it was parsed."""

    targets: Array  # float64[chunks, places]
    n_steps: int  # the steps of a track
    n_places: Array  # the places of the token at each site
    moves: Array  # the levels that each atom of each of those tokens adds


@inlined
def _match_site(
    nodes: Array, first_id: int, tube: Array, walks: Array, used_end: int, site: int, matches: Array, n_matches: int
) -> int:
    """Add one site's matches, starting from the first of `walks`. Matches that find no room are only counted."""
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
def _find_matches(nodes: Array, first_id: int, parse: _Parse, tube: Array, walks: Array, matches: Array) -> int:
    """Fill in the matches of the trie's tokens from `first_id` on. Return their number, which may be more than fit."""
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
                n_matches = _match_site(nodes, first_id, tube, walks, used_end, site, matches, n_matches)
            while place < used_end:
                level = 0 if tube[place]["ends_track"] else level + parse.moves[atom]
                atom += 1
                place += 1
            site += 1
    return n_matches
