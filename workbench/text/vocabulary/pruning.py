"""Shrinking a vocabulary from its leaves, so that every remaining token stays reachable."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

from workbench.core.merges import ADMIT, as_rules
from workbench.support.checks import Array, whole_number
from workbench.text.vocabulary.table import Vocabulary


def prune(
    vocabulary: Vocabulary,
    counts: Array,
    parts_of: Callable[[int], tuple[int, ...]],
    is_atom: Callable[[bytes], bool],
    vocab_size: int,
) -> tuple[Vocabulary, dict[int, int]]:
    """Repeatedly drop the leaf whose loss adds the fewest tokens; among equals, the highest id.

    A dropped token's uses pass to its parts. Atoms and special tokens always stay.
    """
    rules, uses = vocabulary.rules.tolist(), counts.tolist()
    ids = {*vocabulary.tokens, *(token.id for token in vocabulary.added)}
    droppable = {id for id, token in vocabulary.tokens.items() if not is_atom(token)}
    droppable -= {token.id for token in vocabulary.added}
    inputs = defaultdict[int, list[int]](list)
    for left, right, _, _, id in rules:
        inputs[id] += [] if left == ADMIT else [left, right]
    n_users = Counter(part for parts in inputs.values() for part in parts)

    def entry(id: int) -> tuple[int, int]:
        return uses[id] * max(len(parts_of(id)) - 1, 1), -id

    leaves = sorted(entry(id) for id in droppable if not n_users[id])
    vocab_size = whole_number("vocab_size", vocab_size, len(ids) - len(droppable), len(ids))
    while len(ids) > vocab_size:
        if not leaves:
            raise ValueError(f"special tokens are built from the remaining {len(ids):,} tokens; keep that many")
        id = -heapq.heappop(leaves)[1]
        ids.remove(id)
        for part in parts_of(id):
            uses[part] += uses[id]
        for part in inputs[id]:
            n_users[part] -= 1
            if not n_users[part] and part in droppable:
                heapq.heappush(leaves, entry(part))

    new_ids = {id: id for id in ids if id < 0}
    new_ids |= {id: number for number, id in enumerate(sorted(ids - new_ids.keys()))}
    kept_rules = as_rules(
        (left, right, 0, count, new_ids[id])
        if left == ADMIT
        else (new_ids[left], new_ids[right], 0, count, new_ids[id])
        for left, right, _, count, id in rules
        if id in ids
    )
    tokens = {new_ids[id]: token for id, token in vocabulary.tokens.items() if id in ids}
    added = tuple(token._replace(id=new_ids[token.id]) for token in vocabulary.added)
    return replace(vocabulary, tokens=tokens, rules=kept_rules, added=added), new_ids
