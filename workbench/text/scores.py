"""SentencePiece's scores as ranked rules. It has no merges, but joins the neighbours that spell the best-scored piece.

A stretch of text that ends up as one piece is merged as it would be alone, so only one pair ever forms a piece.
That pair is its rule, and the rules go by score. Among equal scores the leftmost pair goes first, whatever its rule.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from workbench.core.merges import as_rules
from workbench.kernels.pair_encoding import RankedRules
from workbench.support.arrays import Array, joined
from workbench.support.caching import cached_property
from workbench.text.piece_encoder import NO_SPANS, PieceEncoder
from workbench.text.vocabulary import TextVocabulary


def rules_from_scores(pieces: Mapping[int, str], scores: Mapping[int, float]) -> Array:
    """Find the rule of each piece that merging can make, from characters that are all pieces too."""
    char_ids = {piece: id for id, piece in pieces.items() if len(piece) == 1}
    chars = set(char_ids)
    pieces = {id: piece for id, piece in pieces.items() if chars.issuperset(piece)}
    ids_by_size = defaultdict[int, list[int]](list)
    for id, piece in pieces.items():
        ids_by_size[len(piece)].append(id)
    score_of = np.zeros(max(pieces, default=0) + 1)
    score_of[list(pieces)] = [scores.get(id, 0) for id in pieces]  # A character needs no score.
    rules = as_rules()
    for size in sorted(ids_by_size.keys() - {1}):  # Only the rules of shorter pieces can take part.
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
        rules = np.concatenate([new, rules])  # Among equal scores the longest comes first.
        rules = rules[np.argsort(-score_of[rules["id"]], kind="stable")]
    return rules


def pieces_with_missing_characters(vocabulary: TextVocabulary) -> list[int]:
    """List the model's pieces that have a character which is none of its pieces. They have no rule."""
    scores = vocabulary.scores
    if not scores:
        return []
    unmade = vocabulary.tokens.keys() - set(vocabulary.rules["id"].tolist())
    texts = {id: vocabulary.tokens[id].decode() for id in unmade & scores.keys()}
    texts = {id: text for id, text in texts.items() if not vocabulary.alphabet.is_byte_piece(text.encode())}
    characters = {*texts.values(), *vocabulary.added}
    return sorted(id for id, text in texts.items() if not characters.issuperset(text))


def with_missing_characters(vocabulary: TextVocabulary) -> TextVocabulary | None:
    """Return the vocabulary as SentencePiece merges it, or None unless that is through characters that are no pieces.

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
    """Return each rule's turn, by rank, or None if the order of the rules can stand in for the turns that they share.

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
    """Number the runs of equal scores. A rule without a score has a turn to itself."""
    return np.cumsum(np.diff(scores, prepend=np.nan) != 0) - 1


def scored_encoder(vocabulary: TextVocabulary) -> PieceEncoder:
    """Compile a vocabulary that has scores."""
    complete = with_missing_characters(vocabulary)
    if complete is None:
        return PieceEncoder(vocabulary, shared_turns(vocabulary))
    return _ThroughMissingCharacters(vocabulary, complete)


class _ThroughMissingCharacters(PieceEncoder):
    """An encoder that merges under the `complete` vocabulary, and spells out the missing characters that remain."""

    ends_with_merging = False

    def __init__(self, vocabulary: TextVocabulary, complete: TextVocabulary) -> None:
        self._complete = PieceEncoder(complete, shared_turns(complete))
        self._complete_tokens = complete.tokens
        super().__init__(vocabulary, shared_turns(vocabulary))

    def encode(self, data: Array, ends: Array, *, skips_missing: bool = False) -> Array:
        return self._spelled_out(self._complete.encode(data, ends), NO_SPANS, ends)[0]

    def encode_with_spans(self, data: Array, ends: Array) -> tuple[Array, Array]:
        return self._spelled_out(*self._complete.encode_with_spans(data, ends), ends)

    @cached_property
    def unmerged(self) -> list[int]:
        return self._complete.unmerged

    def _spelled_out(self, ids: Array, spans: Array, ends: Array) -> tuple[Array, Array]:
        """Replace each missing character by its byte pieces or the unknown token, and update `ends`."""
        is_missing = ids >= self._vocabulary.size
        if not is_missing.any():
            return ids, spans
        data, char_ends = joined([self._complete_tokens[id] for id in ids[is_missing].tolist()])
        spellings = self.atoms(data, char_ends)
        n_copies = np.ones(len(ids), np.int64)
        n_copies[is_missing] = np.diff(char_ends, prepend=0)
        ids = np.repeat(ids, n_copies)
        ids[np.repeat(is_missing, n_copies)] = spellings
        ends[:] = np.append(0, np.cumsum(n_copies))[ends]
        spans = np.repeat(spans, n_copies, axis=0) if len(spans) else spans
        return _fused(self._vocabulary.unknown_id, ids, spans, ends)


def _fused(unknown_id: int | None, ids: Array, spans: Array, ends: Array) -> tuple[Array, Array]:
    """Make one token of each run of unknown tokens within a piece, and update `ends`."""
    is_first = np.append(True, (ids[1:] != unknown_id) | (ids[:-1] != unknown_id))
    is_first[ends[ends < len(ids)]] = True
    ends[:] = np.append(0, np.cumsum(is_first))[ends]
    if len(spans):
        firsts = np.flatnonzero(is_first)
        spans = np.column_stack([spans[firsts, 0], np.maximum.reduceat(spans[:, 1], firsts)])
    return ids[is_first], spans
