"""SentencePiece has scores in place of merges: it joins the neighbours that spell the best-scored piece.

A stretch of text that ends up as one piece is merged as it would be alone, so only one pair ever forms a piece.
That pair is its rule, and the rules go by score. Among equal scores the leftmost pair goes first, whatever its rule.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from workbench.core.merges import as_rules
from workbench.kernels.pair_encoding import RankedRules
from workbench.support.arrays import Array
from workbench.text.vocabulary.table import TextVocabulary


def rules_from_scores(pieces: Mapping[int, str], scores: Mapping[int, float]) -> Array:
    """For the pieces that merging can make, from characters that are all pieces too."""
    char_ids = {piece: id for id, piece in pieces.items() if len(piece) == 1}
    chars = set(char_ids)
    pieces = {id: piece for id, piece in pieces.items() if chars.issuperset(piece)}
    ids_by_size = defaultdict[int, list[int]](list)
    for id, piece in pieces.items():
        ids_by_size[len(piece)].append(id)
    score_of = np.zeros(max(pieces, default=0) + 1)
    score_of[list(pieces)] = [scores[id] for id in pieces]
    rules = as_rules()
    for size in sorted(ids_by_size.keys() - {1}):  # only the rules of shorter pieces can take part
        ids = np.array(ids_by_size[size])
        text = "".join(pieces[id] for id in ids_by_size[size])
        ends = np.arange(1, len(ids) + 1) * size
        ranked = RankedRules(rules, _turns(score_of[rules["id"]]))
        parts = ranked.merge(np.fromiter(map(char_ids.__getitem__, text), np.int32), ends)
        has_two_parts = np.diff(ends, prepend=0) == 2
        new = np.zeros(has_two_parts.sum(), rules.dtype)
        new["left"] = parts[ends[has_two_parts] - 2]
        new["right"] = parts[ends[has_two_parts] - 1]
        new["id"] = ids[has_two_parts]
        rules = np.concatenate([new, rules])  # so among equal scores the longest comes first
        rules = rules[np.argsort(-score_of[rules["id"]], kind="stable")]
    return rules


def shared_turns(vocabulary: TextVocabulary) -> Array | None:
    """By rank, each rule's turn, where rules share one and their order cannot stand in for that.

    It can for runs of one character, such as indents: the longest first is the leftmost first.
    """
    if not vocabulary.scores:
        return None
    ids = vocabulary.rules["id"]
    turns = _turns(np.array([vocabulary.scores.get(id, np.nan) for id in ids.tolist()]))
    is_shared = np.bincount(turns)[turns] > 1
    chars_by_turn = defaultdict[int, set[str]](set)
    for turn, id in zip(turns[is_shared].tolist(), ids[is_shared].tolist(), strict=True):
        chars_by_turn[turn].update(vocabulary.tokens[id].decode())
    return turns if any(len(chars) > 1 for chars in chars_by_turn.values()) else None


def _turns(scores: Array) -> Array:
    """A rule without a score has a turn to itself."""
    return np.cumsum(np.diff(scores, prepend=np.nan) != 0) - 1
