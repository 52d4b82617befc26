"""One round of training: the pairs that might be merged next, and what each would gain.

Some chunks are parsed with the tokens so far, and the commonest neighbours become candidates. Counting those exactly
would miss most of their worth, since a token serves wherever it stays inside the tube. So a candidate gains at every
site where it gets further than any token does yet. In an alphabet without names, it gains by the square root of how
much further.

A *site* is where a token of the parse starts. A candidate *matches* there if it stays inside the tube.
"""

import heapq
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice

import numpy as np

from workbench.actions.tube.alphabet import MAX_ATOMS, Alphabet, Reaches, can_join
from workbench.actions.tube.search import first_child_within, lay_tube, queue, take_atom
from workbench.actions.tube.shapes import Shapes, in_blocks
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
_GAINS = np.sqrt(np.arange(MAX_ATOMS + 1) * _UNIT**2).astype(np.int16)  # the gain of getting 0, 1, ... further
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
        found = map_on_cores(lambda block: shapes.search(block, _BEAM), blocks)
        parsed = [(uses, np.cumsum(counts)) for uses, counts in found]

        n_candidates = max(self.n_planned * _CANDIDATES_PER_MERGE, _FEWEST_CANDIDATES)
        pairs = [*islice(_new_pairs(shapes, _neighbours(shapes, parsed)), n_candidates)]
        if wanted is not None and wanted not in pairs:
            pairs = [*_new_pairs(shapes, np.array([wanted, *pairs]))]
        self._pairs = pairs
        self._numbers = {pair: number for number, pair in enumerate(pairs)}
        self._match(shapes, blocks, parsed)

    def _match(self, shapes: Shapes, blocks: list[Array], parsed: list[tuple[Array, Array]]) -> None:
        """Find each candidate's matches in the parsed blocks, and queue the candidates by their gains."""
        extended = Shapes(shapes.alphabet, [*shapes.merges, *self._pairs])
        jobs = [(block, *parse) for block, parse in zip(blocks, parsed, strict=True)]
        found = list(map_on_cores(lambda job: _matches(extended, len(shapes.tokens), *job), jobs))
        site_edges = ends_of([0, *(len(uses) for uses, _ in parsed)])
        for matches, first_site in zip(found, site_edges, strict=False):
            matches["site"] += first_site
        joined = np.concatenate([matches.view(np.int64) for matches in found])
        order = np.argsort(joined.view(_MATCH)["candidate"], kind="stable")
        matches = joined[order].view(_MATCH)
        self._edges = ends_of([0, *np.bincount(matches["candidate"], minlength=len(self._pairs))])
        self._sites = matches["site"].copy()
        self._gains = _GAINS[np.minimum(matches["n_further"], 1) if shapes.alphabet.n_names else matches["n_further"]]
        self._gained = np.zeros(site_edges[-1], np.int16)  # the gain of each site so far
        totals = np.bincount(matches["candidate"], self._gains, len(self._pairs)).astype(np.int64)
        in_order = np.argsort(-totals, kind="stable")
        self._queue = list(zip((-totals[in_order]).tolist(), in_order.tolist(), strict=True))  # Gains only fall.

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
        return _further_gain(*self._matches_of(number), self._gained)

    def _matches_of(self, number: int) -> tuple[Array, Array]:
        own = slice(self._edges[number], self._edges[number + 1])
        return self._sites[own], self._gains[own]


@kernel
def _further_gain(sites: Array, gains: Array, gained: Array) -> int:
    """Sum what some matches gain beyond what their sites have gained."""
    total = int64(0)
    for at in range(len(sites)):
        total += max(gains[at] - gained[uint64(sites[at])], 0)
    return total


def _neighbours(shapes: Shapes, parsed: Sequence[tuple[Array, Array]]) -> Array:
    """Return int64[pairs, 2] of the tokens that follow each other: the commonest first, and of those the shortest."""
    size = len(shapes.tokens)
    keys = [np.delete(uses["token"][:-1] * size + uses["token"][1:], ends[:-1] - 1) for uses, ends in parsed]
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    lefts, rights = np.divmod(distinct, size)
    order = np.lexsort((shapes.n_atoms[lefts] + shapes.n_atoms[rights], -counts))
    return np.column_stack([lefts, rights])[order]


def _joinable(shapes: Shapes, pairs: Array) -> Iterator[Pair]:
    """Yield those of the pairs that make a token. Only the first few of many are ever wanted."""
    for first in range(0, len(pairs), _FEWEST_CANDIDATES):
        lefts, rights = pairs[first : first + _FEWEST_CANDIDATES].T
        is_token = can_join(shapes.tokens.take(lefts), shapes.tokens.take(rights))
        is_token &= shapes.n_atoms[lefts] + shapes.n_atoms[rights] <= MAX_ATOMS
        yield from zip(lefts[is_token].tolist(), rights[is_token].tolist(), strict=True)


def _new_pairs(shapes: Shapes, pairs: Array) -> Iterator[Pair]:
    """Yield those of the pairs that make a token which does not exist yet."""
    known = set(shapes.spellings)
    for left, right in _joinable(shapes, pairs):
        spelling = shapes.spellings[left] + shapes.spellings[right]
        if spelling not in known:
            known.add(spelling)
            yield left, right


def _matches(shapes: Shapes, first_id: int, block: Array, uses: Array, ends: Array) -> Array:
    """Find where the tokens from `first_id` on get further than the `uses` with which a block was parsed."""
    parse = shapes.alphabet.reaches, np.ascontiguousarray(block), uses, ends
    n_matches = _MATCHES_PER_SITE * len(uses)
    matches = np.empty(0, _MATCH)
    while n_matches > len(matches):
        matches = np.empty(n_matches, _MATCH)
        n_matches = _find_matches(shapes.trie, first_id, *parse, *shapes.room_for(block), matches)
    return matches[:n_matches]


@inlined
def _match_site(
    nodes: Array, first_id: int, tube: Array, walks: Array, uses: Array, site: int, matches: Array, n_matches: int
) -> int:
    """Add one site's matches. Those that find no room are only counted."""
    use = uses[site]
    queue(walks, int64(0), int64(0), use["place"], use["level"], 0.0)
    n_walks = int64(1)
    while n_walks:
        n_walks -= 1
        walk = walks[uint64(n_walks)]
        place, level = walk["place"], walk["level"]
        here = tube[uint64(place)]
        child, stop = first_child_within(nodes, walk["node"], here["lowest"] - level)
        while child < stop and level + nodes[uint64(child)]["key"] <= here["highest"]:
            next_place, _, _, n_walks = take_atom(nodes, child, tube, place, level, 0.0, walks, n_walks)
            if next_place > use["next_place"] and nodes[uint64(child)]["token"] >= first_id:
                match = matches[uint64(min(n_matches, len(matches) - 1))]
                match["site"] = site
                match["candidate"] = nodes[uint64(child)]["token"] - first_id
                match["n_further"] = min(next_place - use["next_place"], MAX_ATOMS)
                n_matches += 1
            child += 1
    return n_matches


@kernel
def _find_matches(
    nodes: Array,
    first_id: int,
    reaches: Reaches,
    targets: Array,
    uses: Array,
    ends: Array,
    tube: Array,
    walks: Array,
    matches: Array,
) -> int:
    """Fill in the matches of the trie's tokens from `first_id` on. Return their number, which may be more than fit."""
    n_matches = int64(0)
    for chunk in range(len(targets)):
        lay_tube(reaches, targets[chunk], tube)
        for site in range(ends[chunk - 1] if chunk else 0, ends[chunk]):
            is_carry = uses[site]["next_place"] == uses[site]["place"]
            if not is_carry:
                n_matches = _match_site(nodes, first_id, tube, walks, uses, site, matches, n_matches)
    return n_matches
