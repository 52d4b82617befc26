"""Keeping what is trained on out of the held-out side, however often the corpus repeats it.

A held-out passage is a repeat if most of it is in lines that are also on the training side. It then goes to neither
side. Where all passages are like that, as filled-in forms are, one new line is enough to keep a passage.
"""

import random
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

import numpy as np

from workbench.support.arrays import Array
from workbench.support.threads import batched
from workbench.text.corpus.holding_out import GOLDEN

_BATCH_CHARS = 1 << 20

Moves = dict[int, dict[int, bool | None]]
"""The passages that go against the draw, by source and number: True is held out, False training, and None neither."""


Passage = tuple[int, int, str, str, bool]
"""The number of a source, a passage's number within it, its group, its text, and whether it is held out."""

Reader = Callable[[], Iterator[Passage]]
"""A function that streams all the passages of a corpus, from its start."""


def find_moves(read: Reader, share: float, seed: int, parallel_groups: Callable[[], Collection[str]]) -> Moves:
    """Find the moves that leave only new text on the held-out side.

    The training side stays as it was drawn, unless that would leave nothing to hold out. Then the distinct passages
    are drawn instead, so that all copies of one fall on the same side.
    """
    moves, is_any_left = _without_repeats(read, parallel_groups)
    if is_any_left or not moves:
        return moves
    redrawn = _drawn_by_text(read, share, seed)
    dropped, is_any_left = _without_repeats(partial(_moved, read, redrawn), parallel_groups)
    if not is_any_left:
        return moves
    return {source: redrawn.get(source, {}) | dropped.get(source, {}) for source in redrawn.keys() | dropped.keys()}


def _without_repeats(read: Reader, parallel_groups: Callable[[], Collection[str]]) -> tuple[Moves, bool]:
    """Return the moves that drop repeats, and whether any held-out text is left.

    The corpus is read twice, so that only the hashes of the held-out lines are in memory.
    """
    hashes = array("q")
    lengths = array("q")
    held = array("q")  # five numbers for each held-out passage, as they are unpacked below
    groups: dict[str, int] = {}
    n_by_group = Counter[str]()
    for source, number, group, text, is_held_out in read():
        if is_held_out and (lines := list(_lines(text))):
            held.extend([source, number, groups.setdefault(group, len(groups)), n_by_group[group], len(hashes)])
            hashes.extend(map(hash, lines))
            lengths.extend(map(len, lines))
            n_by_group[group] += 1
    if not held:
        return {}, False
    sources, numbers, group_numbers, turns, first_lines = np.array(held).reshape(-1, 5).T
    is_seen = _are_in(np.array(hashes), (text for _, _, _, text, is_held_out in read() if not is_held_out))
    is_repeat = 2 * np.add.reduceat(is_seen * lengths, first_lines) > np.add.reduceat(lengths, first_lines)
    if is_repeat.all():
        is_repeat = np.logical_and.reduceat(is_seen, first_lines)
    if is_repeat.any() and len(groups) > 1:  # Translations must go on holding out the same lines.
        is_parallel = np.isin(group_numbers, [groups[group] for group in parallel_groups() if group in groups])
        is_repeat |= is_parallel & np.isin(turns, turns[is_repeat & is_parallel])
    moves: Moves = defaultdict(dict)
    for source, number in zip(sources[is_repeat].tolist(), numbers[is_repeat].tolist(), strict=True):
        moves[source][number] = None
    return dict(moves), not is_repeat.all()


def _lines(text: str) -> Iterator[str]:
    return filter(None, map(str.strip, text.split("\n")))


def _are_in(hashes: Array, texts: Iterable[str]) -> Array:
    """Tell for each hash whether it is that of a line of these texts."""
    distinct, places = np.unique(hashes, return_inverse=True)
    is_found = np.zeros(len(distinct), bool)
    for batch in batched(texts, len, _BATCH_CHARS):
        met = np.sort(np.fromiter(map(hash, _lines("\n".join(batch))), np.int64))
        nearest = np.searchsorted(distinct, met).clip(max=len(distinct) - 1)
        is_found[nearest[distinct[nearest] == met]] = True
    return is_found[places]


def _drawn_by_text(read: Reader, share: float, seed: int) -> Moves:
    """Draw a side for each distinct text, and return the moves that take all its copies there."""
    phase = random.Random(seed).random()
    sides: dict[int, bool] = {}  # whether a text is held out, by its hash
    n_distinct = Counter[str]()
    moves: Moves = defaultdict(dict)
    for source, number, group, text, is_held_out in read():
        key = hash(text.strip())
        if key not in sides:
            sides[key] = (phase + n_distinct[group] * GOLDEN) % 1 < share
            n_distinct[group] += 1
        if sides[key] != is_held_out:
            moves[source][number] = sides[key]
    return dict(moves)


def _moved(read: Reader, moves: Moves) -> Iterator[Passage]:
    for source, number, group, text, is_held_out in read():
        yield source, number, group, text, bool(moves.get(source, {}).get(number, is_held_out))
