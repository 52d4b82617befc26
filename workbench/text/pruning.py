"""Pruning: shrinking a vocabulary from its leaves, so that every remaining token stays reachable."""

import heapq
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from workbench.core.merges import are_pairs
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.messages import Setting
from workbench.text.vocabulary import TextVocabulary, renumbered


def prune(
    vocabulary: TextVocabulary, counts: Array, vocab_size: int, needed: set[int]
) -> tuple[TextVocabulary, dict[int, int]]:
    """Return the smaller vocabulary, numbered without gaps, and the new id of each old one that stays."""
    staying = _choose(vocabulary, counts, vocab_size, needed)
    new_ids = {id: id for id in staying if id < 0}
    new_ids |= {id: new_id for new_id, id in enumerate(sorted(staying - new_ids.keys()))}
    tokens = {new_ids[id]: token for id, token in vocabulary.tokens.items() if id in staying}
    added = {text: new_ids[id] for text, id in vocabulary.added.items()}
    scores = {new_ids[id]: score for id, score in vocabulary.scores.items() if id in staying}
    lookup = np.array([new_ids.get(id, -1) for id in range(vocabulary.size)])
    rules = renumbered(vocabulary.rules[lookup[vocabulary.rules["id"]] >= 0], lookup.take)
    smaller = replace(vocabulary, tokens=tokens, rules=rules, added=added, trailing=(), scores=scores, retired={})
    return smaller, new_ids


def _choose(vocabulary: TextVocabulary, counts: Array, vocab_size: int, needed: set[int]) -> set[int]:
    """Repeatedly drop the leaf whose loss adds the fewest tokens; among equals, the highest id.

    A dropped token's uses pass to its parts. Atoms, added tokens and the `needed` always stay.
    """
    uses = counts.tolist()
    staying = {*vocabulary.tokens, *vocabulary.added_ids}
    droppable = {id for id, token in vocabulary.tokens.items() if not vocabulary.alphabet.is_atom(token)}
    droppable -= {*vocabulary.added_ids, vocabulary.unknown_id, *needed}
    inputs = defaultdict[int, list[int]](list)  # the parts in all the rules that make each token
    pairs = vocabulary.rules[are_pairs(vocabulary.rules)]
    for left, right, id in pairs[["left", "right", "id"]].tolist():
        inputs[id] += [left, right]
    n_users = Counter(part for parts in inputs.values() for part in parts)

    def entry(id: int) -> tuple[int, int]:
        n_added = max(len(vocabulary.parts(id)) - 1, 1)
        return uses[id] * n_added, -id

    leaves = sorted(entry(id) for id in droppable if not n_users[id])
    vocab_size = whole_number(Setting("vocab_size"), vocab_size, len(staying) - len(droppable), len(staying))
    while len(staying) > vocab_size:
        if not leaves:
            raise ValueError(f"the tokens that must stay are built from the remaining {len(staying):,}; keep that many")
        id = -heapq.heappop(leaves)[1]
        staying.remove(id)
        for part in vocabulary.parts(id):
            uses[part] += uses[id]
        for part in inputs[id]:
            n_users[part] -= 1
            if not n_users[part] and part in droppable:
                heapq.heappush(leaves, entry(part))
    return staying
