"""SentencePiece has scores in place of merges: it joins the neighbours that spell the best-scored piece.

A stretch of text that ends up as one piece is merged as it would be alone, so only one pair ever forms a piece.
That pair is its rule, and the rules go by score. Among equal scores the leftmost pair goes first, whatever its rule.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from workbench.core.merges import as_rules
from workbench.kernels.pair_encoding import RankedRules
from workbench.support.arrays import Array
from workbench.text.vocabulary import TextVocabulary


def rules_from_scores(pieces: Mapping[int, str], scores: Mapping[int, float]) -> Array:
    """For the pieces that merging can make, from characters that are all pieces too."""
    char_ids = {piece: id for id, piece in pieces.items() if len(piece) == 1}
    chars = set(char_ids)
    pieces = {id: piece for id, piece in pieces.items() if chars.issuperset(piece)}
    ids_by_size = defaultdict[int, list[int]](list)
    for id, piece in pieces.items():
        ids_by_size[len(piece)].append(id)
    score_of = np.zeros(max(pieces, default=0) + 1)
    score_of[list(pieces)] = [scores.get(id, 0) for id in pieces]  # a character needs none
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


def pieces_with_missing_characters(vocabulary: TextVocabulary) -> list[int]:
    """The model's pieces that have a character which is none of its pieces. They have no rule."""
    scores = vocabulary.scores
    if not scores:
        return []
    unmade = vocabulary.tokens.keys() - set(vocabulary.rules["id"].tolist())
    texts = {id: vocabulary.tokens[id].decode() for id in unmade & scores.keys()}
    texts = {id: text for id, text in texts.items() if not vocabulary.alphabet.is_byte_piece(text.encode())}
    characters = {*texts.values(), *vocabulary.added}
    return sorted(id for id, text in texts.items() if not characters.issuperset(text))


def with_missing_characters(vocabulary: TextVocabulary) -> TextVocabulary | None:
    """The vocabulary as SentencePiece merges it, if that is through characters that are no pieces.

    Those characters get ids after the last one, and every piece gets its rule.
    """
    odd_ids = pieces_with_missing_characters(vocabulary)
    if not odd_ids:
        return None
    characters = {char for id in odd_ids for char in vocabulary.tokens[id].decode()}.difference(vocabulary.added)
    missing = sorted({char.encode() for char in characters} - vocabulary.ids.keys())
    tokens = {**vocabulary.tokens, **dict(enumerate(missing, vocabulary.size))}
    texts = {id: token.decode() for id, token in tokens.items() if not vocabulary.alphabet.is_byte_piece(token)}
    pieces = {id: text for id, text in texts.items() if id in vocabulary.scores or len(text) == 1}
    later_rules = vocabulary.rules[~np.isin(vocabulary.rules["id"], list(vocabulary.scores))]
    rules = np.concatenate([rules_from_scores(pieces, vocabulary.scores), later_rules])
    return replace(vocabulary, tokens=tokens, rules=rules)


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
