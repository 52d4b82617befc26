"""The training kernel of longest-match BPE.

Every token is an earlier token plus a character, so the vocabulary is a trie and a candidate is an
edge that the trie lacks. Each place where a token starts is in the linked list of the candidate
that it stands for. A step cuts the text again only from those places, until the cuts meet the old ones.
"""

import heapq
from typing import NamedTuple

import numpy as np

from workbench.core.merges import as_rules
from workbench.kernels.jit import helper, inlined, int64, kernel
from workbench.support.checks import MAX_COUNT, MAX_VOCAB_ATOMS, Array

END = 0  # the character after each unit; real characters have their ids, from 1
_NO_START, _NO_CANDIDATE = -1, 0
_EDGE = np.dtype(
    [("count", np.int64)] + [(name, np.int32) for name in ("token", "char", "made", "head", "first", "is_raised")]
)


class _State(NamedTuple):
    chars: Array  # place 0 holds END, and stands for "no place" in the lists
    weights: Array
    edge_at: Array  # by place
    following: Array
    preceding: Array
    edges: Array  # `first` is at or before the first place of a candidate
    table: Array
    raised: Array  # the edges that gained a place in this step
    sizes: Array  # how many edges there are, and how many are raised


@inlined
def _slot(state: _State, token: int, char: int) -> int:
    table, edges = state.table, state.edges
    slot = ((token * 0x9E3779B1 + char) * 0x2545F4914F6CDD1D >> 32) & (len(table) - 1)
    while table[slot] and (edges[table[slot]]["token"] != token or edges[table[slot]]["char"] != char):
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _edge(state: _State, token: int, char: int) -> int:
    slot = _slot(state, token, char)
    if state.table[slot] == 0:
        state.table[slot] = number = state.sizes[0]
        state.sizes[0] += 1
        edge = state.edges[number]
        edge["token"], edge["char"], edge["first"] = token, char, len(state.chars)
    return state.table[slot]


@kernel
def _rehash(state: _State) -> None:
    for number in range(1, state.sizes[0]):
        state.table[_slot(state, state.edges[number]["token"], state.edges[number]["char"])] = number


@helper
def _move(state: _State, place: int, number: int) -> None:
    """Take a place out of its candidate's list, and put it in another's, or in none."""
    following, preceding = state.following, state.preceding
    if state.edge_at[place] > 0:
        old = state.edges[state.edge_at[place]]
        old["count"] -= state.weights[place]
        following[preceding[place]], preceding[following[place]] = following[place], preceding[place]
        if old["head"] == place:
            old["head"] = following[place]
    state.edge_at[place] = number
    if number > 0:
        new = state.edges[number]
        following[place], preceding[place], preceding[new["head"]] = new["head"], 0, place
        new["head"], new["first"] = place, min(new["first"], place)
        new["count"] += state.weights[place]
        if not new["is_raised"]:
            new["is_raised"], state.raised[state.sizes[1]] = 1, number
            state.sizes[1] += 1


@kernel
def _cut_again(state: _State, places: Array, n_done: int, place: int, number: int) -> tuple[int, int]:
    """Cut from each of the places that still stands for edge `number`.

    Returns early when it needs room, with the number of places done and the place to go on from.
    """
    while place or n_done < len(places):
        if place == 0:
            place = places[n_done] if state.edge_at[places[n_done]] == number else 0
            n_done += 1
            continue
        if state.sizes[0] == len(state.edges):
            break
        token, stop, edge = int64(state.chars[place]), place + 1, _NO_CANDIDATE
        while state.chars[stop] != END:
            edge = _edge(state, token, int64(state.chars[stop]))
            if state.edges[edge]["made"] == 0:
                break
            _move(state, stop, int64(_NO_START))
            token, stop, edge = int64(state.edges[edge]["made"]), stop + 1, _NO_CANDIDATE
        _move(state, place, int64(edge))
        place = stop if state.chars[stop] != END and state.edge_at[stop] == _NO_START else 0
    return n_done, place


@kernel
def _list_places(state: _State, number: int, places: Array) -> int:
    place, n_places = state.edges[number]["head"], 0
    while place:
        places[n_places] = place
        place, n_places = state.following[place], n_places + 1
    return n_places


class LongestMatchEngine:
    """The highest count wins, then the candidate that is met first."""

    def __init__(self, chars: Array, weights: Array, sizes: list[int]) -> None:
        """`chars` starts and ends with END. `sizes` has each id's length in bytes."""
        self._sizes, self._total_size = list(sizes), sum(sizes)
        self._heap: list[tuple[int, int, int]] = []  # (-count, first place, edge): each a bound on the truth
        self._floor = MAX_COUNT  # candidates with a lower count are left off the heap
        self._banned: set[int] = set()
        self._places = np.empty(len(chars), np.int64)
        links = np.zeros((2, len(chars)), np.int32)
        edge_at, edges = np.full(len(chars), _NO_START, np.int32), np.zeros(1, _EDGE)
        self._state = _State(
            chars, weights, edge_at, links[0], links[1], edges, edge_at[:0], edge_at[:0], np.array([1, 0])
        )
        self._cut(np.flatnonzero(chars[:-1] == END) + 1, _NO_START)

    def _make_room(self) -> None:
        state, size = self._state, 4 * len(self._state.edges)
        if state.sizes[0] == len(state.edges):
            edges = np.zeros(size, _EDGE)
            edges[: len(state.edges)] = state.edges
            self._state = state._replace(
                edges=edges, table=np.zeros(2 * size, np.int32), raised=np.resize(state.raised, size)
            )
            _rehash(self._state)

    def _cut(self, places: Array, number: int) -> None:
        n_done = place = 0
        while place or n_done < len(places):
            self._make_room()
            n_done, place = _cut_again(self._state, places, n_done, place, number)
        state = self._state
        raised, state.sizes[1] = state.raised[: state.sizes[1]], 0
        state.edges["is_raised"][raised] = 0
        self._offer(raised[state.edges["count"][raised] >= self._floor])

    def _offer(self, numbers: Array) -> None:
        edges = self._state.edges[numbers]
        for entry in zip((-edges["count"]).tolist(), edges["first"].tolist(), numbers.tolist(), strict=True):
            heapq.heappush(self._heap, entry)

    def _lower_floor(self) -> None:
        counts = self._state.edges["count"][: self._state.sizes[0]]
        below = counts < self._floor
        self._floor = max(int(counts[below].max()) * 3 // 4, 1)
        self._offer(np.flatnonzero(below & (counts >= self._floor)))

    def _places_of(self, number: int) -> Array:
        return self._places[: _list_places(self._state, number, self._places)]

    def _find(self, token: int, char: int) -> int:
        self._make_room()
        return _edge(self._state, token, char)

    def best(self, n: int) -> Array:
        edges, found = self._state.edges, dict[int, tuple[int, int, int]]()
        while len(found) < n and (self._heap or self._floor > 1):
            if not self._heap:
                self._lower_floor()
                continue
            entry = heapq.heappop(self._heap)
            number, edge = entry[2], edges[entry[2]]
            if edge["count"] < self._floor or number in found or number in self._banned:
                continue
            if -entry[0] == edge["count"] and self._state.edge_at[edge["first"]] != number:
                edge["first"] = self._places_of(number).min()
            current = -int(edge["count"]), int(edge["first"]), number
            if current == entry:
                found[number] = entry
            else:
                heapq.heappush(self._heap, current)
        for entry in found.values():
            heapq.heappush(self._heap, entry)
        return as_rules(
            (edge["token"], edge["char"], 0, edge["count"], len(self._sizes)) for edge in edges[list(found)]
        )

    def advance(self, n_steps: int, min_count: int) -> Array:
        return self.apply(self.best(min(n_steps, 1)))

    def apply(self, rules: Array) -> Array:
        for token, char, *_ in rules[:1].tolist():
            number = self._find(token, char)
            count, id = int(self._state.edges[number]["count"]), len(self._sizes)
            if count and self._total_size + self._sizes[token] + self._sizes[char] <= MAX_VOCAB_ATOMS:
                self._state.edges[number]["made"] = id
                self._sizes.append(self._sizes[token] + self._sizes[char])
                self._total_size += self._sizes[-1]
                self._cut(np.sort(self._places_of(number)), number)
                return as_rules([(token, char, 0, count, id)])
        return as_rules()

    def ban(self, left: int, right: int, offset: int) -> None:
        self._banned.add(self._find(left, right))
