"""The training kernel of longest-match BPE.

Every token is an earlier token plus a character, so the vocabulary is a trie and a candidate is an
edge that the trie lacks. Each place where a token starts is in the linked list of the candidate
that it stands for. A step cuts the text again only from those places, until the cuts meet the old ones.
Going back does the same from the places of the tokens that are dropped. So that all of those are in a list,
a token that ends its unit stands for its edge to END, which is no candidate.
"""

import heapq
from typing import NamedTuple

import numpy as np

from workbench.core.merges import as_rules
from workbench.kernels.hashing import empty_slots, find_slot, index_records
from workbench.kernels.jit import helper, int64, kernel
from workbench.support.arrays import Array
from workbench.support.limits import MAX_COUNT, MAX_VOCAB_ATOMS

END = 0  # the character after each unit; real characters have their ids, from 1
_NO_START = 0  # In `edge_at`, this says that no token starts here.
_UNCUT = -1  # In `edge_at`, this says that a unit starts here, and has not been cut yet.
_N_EDGES, _N_RAISED = range(2)
_EDGE = np.dtype(
    [
        ("count", np.int64),
        ("left", np.int32),  # a token
        ("right", np.int32),  # a character
        ("made", np.int32),  # the token that it leads to; 0 for a candidate
        ("head", np.int32),  # the head of its list of places
        ("first", np.int32),  # a place at or before its first
        ("is_raised", np.int32),
    ]
)

_Entry = tuple[int, int, int]
"""An entry of the heap is (-count, first place, edge), a bound on the truth. The shared heap is too narrow for it."""


class _State(NamedTuple):
    """The arrays that the kernels work on. A place is the position of a character among all units."""

    chars: Array  # int32[places]. Place 0 holds END, and stands for "no place" in the lists.
    weights: Array  # int64[places]
    edge_at: Array  # int32[places]
    following: Array  # int32[places]: the next place in the same list
    preceding: Array  # int32[places]
    edges: Array  # _EDGE[room]
    slots: Array  # a hash table of the edges
    raised: Array  # int32[room]: the edges that gained a place in this step
    sizes: Array  # int64[2], at _N_EDGES and _N_RAISED


@kernel
def _edge(state: _State, token: int, char: int) -> int:
    """Return the number of an edge, which is added if it is new."""
    slot = find_slot(state.slots, state.edges, token, char)
    if state.slots[slot] == 0:
        number = state.sizes[_N_EDGES]
        state.sizes[_N_EDGES] = number + 1
        state.slots[slot] = number
        edge = state.edges[number]
        edge["left"] = token
        edge["right"] = char
        edge["first"] = len(state.chars)
    return state.slots[slot]


@helper
def _move(state: _State, place: int, number: int) -> None:
    """Take a place out of its candidate's list, and put it in another's, or in none."""
    following = state.following
    preceding = state.preceding
    if state.edge_at[place] > 0:
        old = state.edges[state.edge_at[place]]
        old["count"] -= state.weights[place]
        before = preceding[place]
        after = following[place]
        following[before] = after
        preceding[after] = before
        if old["head"] == place:
            old["head"] = after
    state.edge_at[place] = number
    if number > 0:
        new = state.edges[number]
        following[place] = new["head"]
        preceding[place] = 0
        preceding[new["head"]] = place
        new["head"] = place
        new["first"] = min(new["first"], place)
        new["count"] += state.weights[place]
        if not new["is_raised"]:
            new["is_raised"] = 1
            state.raised[state.sizes[_N_RAISED]] = number
            state.sizes[_N_RAISED] += 1


@kernel
def _cut_again(state: _State, places: Array, n_done: int, place: int) -> tuple[int, int]:
    """Cut from each of the ascending int64 `places` where a token still starts.

    Return early when it needs room, with the number of places done and the place to go on from.
    """
    while place or n_done < len(places):
        if place == 0:
            if state.edge_at[places[n_done]] != _NO_START:
                place = places[n_done]
            n_done += 1
            continue
        if state.sizes[_N_EDGES] == len(state.edges):
            break
        token = int64(state.chars[place])
        stop = place + 1
        while True:
            edge = _edge(state, token, int64(state.chars[stop]))
            token = int64(state.edges[edge]["made"])
            if token == 0:
                break
            _move(state, stop, int64(_NO_START))
            stop += 1
        _move(state, place, int64(edge))
        has_met_old_cut = state.chars[stop] == END or state.edge_at[stop] != _NO_START
        place = 0 if has_met_old_cut else stop
    return n_done, place


@kernel
def _list_places(state: _State, numbers: Array, places: Array) -> int:
    n_places = 0
    for number in numbers:
        place = state.edges[number]["head"]
        while place:
            places[n_places] = place
            n_places += 1
            place = state.following[place]
    return n_places


def _candidate_counts(edges: Array) -> Array:
    return np.where(edges["right"] == END, 0, edges["count"])


class LongestMatchEngine:
    """The engine of longest match. The highest count wins, and then the candidate that is met first."""

    def __init__(self, chars: Array, weights: Array, sizes: list[int]) -> None:
        """Cut the units into single characters.

        `chars` (int32) starts and ends with END, `weights` (int64) has one for each, and `sizes` has each id's bytes.
        """
        self._sizes = list(sizes)
        self._total_size = sum(sizes)
        self._heap: list[_Entry] = []
        self._floor = MAX_COUNT  # Candidates with a lower count are left off the heap.
        self._banned: set[int] = set()
        self._places = np.empty(len(chars), np.int64)
        self._state = _State(
            chars=chars,
            weights=weights,
            edge_at=np.zeros(len(chars), np.int32),
            following=np.zeros(len(chars), np.int32),
            preceding=np.zeros(len(chars), np.int32),
            edges=np.zeros(1, _EDGE),
            slots=empty_slots(0),
            raised=np.zeros(0, np.int32),
            sizes=np.array([1, 0], np.int64),
        )
        unit_starts = np.flatnonzero(chars[:-1] == END) + 1
        self._state.edge_at[unit_starts] = _UNCUT
        self._cut(unit_starts)

    def _make_room(self) -> None:
        """Make room for at least one more edge."""
        state = self._state
        n_edges = len(state.edges)
        if state.sizes[_N_EDGES] < n_edges:
            return
        room = 4 * n_edges
        edges = np.zeros(room, _EDGE)
        edges[:n_edges] = state.edges
        slots = empty_slots(room - 1)
        index_records(slots, state.edges)
        self._state = state._replace(edges=edges, slots=slots, raised=np.resize(state.raised, room))

    def _cut(self, places: Array) -> None:
        n_done = 0
        place = 0
        while place or n_done < len(places):
            self._make_room()
            n_done, place = _cut_again(self._state, places, n_done, place)
        state = self._state
        raised = state.raised[: state.sizes[_N_RAISED]]
        state.sizes[_N_RAISED] = 0
        state.edges["is_raised"][raised] = 0
        reach_floor = _candidate_counts(state.edges[raised]) >= self._floor
        self._offer(raised[reach_floor])

    def _offer(self, numbers: Array) -> None:
        edges = self._state.edges[numbers]
        bounds = (-edges["count"]).tolist()
        firsts = edges["first"].tolist()
        for entry in zip(bounds, firsts, numbers.tolist(), strict=True):
            heapq.heappush(self._heap, entry)

    def _lower_floor(self) -> None:
        counts = _candidate_counts(self._state.edges[: self._state.sizes[_N_EDGES]])
        below = counts < self._floor
        highest = int(counts[below].max())
        self._floor = max(highest * 3 // 4, 1)
        self._offer(np.flatnonzero(below & (counts >= self._floor)))

    def _places_of(self, numbers: Array | list[int]) -> Array:
        n_places = _list_places(self._state, np.asarray(numbers, np.int64), self._places)
        return self._places[:n_places]

    def _find(self, token: int, char: int) -> int:
        self._make_room()
        return _edge(self._state, token, char)

    def _tightened(self, entry: _Entry) -> _Entry:
        """Return a closer bound, or the entry if it is exact. The first place is sought only if the count is right."""
        bound, _, number = entry
        edge = self._state.edges[number]
        count = int(edge["count"])
        if -bound == count and self._state.edge_at[edge["first"]] != number:
            edge["first"] = self._places_of([number]).min()
        return -count, int(edge["first"]), number

    def best(self, n: int) -> Array:
        edges = self._state.edges
        counts = edges["count"]
        found: dict[int, _Entry] = {}
        while len(found) < n and (self._heap or self._floor > 1):
            if not self._heap:
                self._lower_floor()
                continue
            entry = heapq.heappop(self._heap)
            number = entry[2]
            if counts[number] < self._floor or number in found or number in self._banned:
                continue
            tightened = self._tightened(entry)
            if tightened == entry:
                found[number] = entry
            else:
                heapq.heappush(self._heap, tightened)
        for entry in found.values():
            heapq.heappush(self._heap, entry)
        next_id = len(self._sizes)
        chosen = edges[list(found)]
        return as_rules((edge["left"], edge["right"], 0, edge["count"], next_id) for edge in chosen)

    def advance(self, n_steps: int, min_count: int) -> Array:
        return self.apply(self.best(min(n_steps, 1)))

    def apply(self, rules: Array) -> Array:
        """Take only the first of the rules."""
        if len(rules) == 0:
            return as_rules()
        token, char, *_ = rules[0].tolist()
        number = self._find(token, char)
        edge = self._state.edges[number]
        count = int(edge["count"])
        if count == 0 or char == END:
            return as_rules()
        size = self._sizes[token] + self._sizes[char]
        if self._total_size + size > MAX_VOCAB_ATOMS:
            return as_rules()
        id = len(self._sizes)
        edge["made"] = id
        self._sizes.append(size)
        self._total_size += size
        self._cut(np.sort(self._places_of([number])))
        return as_rules([(token, char, 0, count, id)])

    def retreat(self, n_steps: int) -> bool:
        for _ in range(n_steps):
            self._total_size -= self._sizes.pop()
        first_dropped = len(self._sizes)
        edges = self._state.edges[: self._state.sizes[_N_EDGES]]
        edges["made"][edges["made"] >= first_dropped] = 0
        self._banned.clear()
        self._heap.clear()
        self._floor = MAX_COUNT
        of_dropped_tokens = np.flatnonzero(edges["left"] >= first_dropped)
        self._cut(np.sort(self._places_of(of_dropped_tokens)))
        return True

    def ban(self, left: int, right: int, offset: int) -> None:
        self._banned.add(self._find(left, right))
