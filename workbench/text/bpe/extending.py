"""Extending an imported vocabulary without making a token that it already has."""

from typing import Any

import numpy as np

from workbench.core.merges import ADMIT
from workbench.core.task import Engine
from workbench.support.arrays import Array, joined
from workbench.text.definition import Definition
from workbench.text.vocabulary import TextVocabulary


class AvoidingDuplicates:
    """An engine that passes over the pairs that spell a `taken` token, which the base has but cannot merge to."""

    def __init__(self, engine: Engine, base: TextVocabulary, taken: set[bytes]) -> None:
        self._engine = engine
        self._tokens = dict(base.tokens)
        self._alphabet = base.alphabet
        self._taken = taken

    def ban(self, left: int, right: int, offset: int) -> None:
        self._engine.ban(left, right, offset)

    def best(self, n: int) -> Array:
        while True:
            best = self._engine.best(n)
            duplicates = [pair for pair in best[["left", "right"]].tolist() if self._spelling(*pair) in self._taken]
            if not duplicates:
                return best
            for left, right in duplicates:
                self.ban(left, right, 0)

    def advance(self, n_steps: int, min_count: int) -> Array:
        self.best(1)
        return self._noted(self._engine.advance(min(n_steps, 1), min_count))

    def apply(self, rules: Array) -> Array:
        if len(rules) == 0:
            return rules
        left, right = rules[0].item()[:2]
        token = self._spelling(left, right)
        if token is None or token in self._taken:
            return rules[:0]
        return self._noted(self._engine.apply(rules[:1]))

    def _noted(self, applied: Array) -> Array:
        for left, right, id in applied[["left", "right", "id"]].tolist():
            token = self._tokens[id] = self._spelling(left, right) or b""
            if self._alphabet.has_affixes:  # only then can two pairs spell one token
                self._taken.add(token)
        return applied

    def retreat(self, n_steps: int) -> bool:
        for _ in range(n_steps):
            self._taken.discard(self._tokens.popitem()[1])
        return self._engine.retreat(n_steps)

    def _spelling(self, left: int, right: int) -> bytes | None:
        """None if a part is no ordinary token."""
        if left == ADMIT:
            return chr(right).encode()
        if left in self._tokens and right in self._tokens:
            return self._alphabet.joined(self._tokens[left], self._tokens[right])
        return None


def transferred(matrix: Any, old: Definition, new: Definition) -> Any:
    """`matrix` is an array or a tensor with a row for each old id. So is the result, for each new id."""
    is_tensor = hasattr(matrix, "detach")
    matrix = matrix.detach() if is_tensor else np.asarray(matrix)
    size = old.vocabulary.size
    if matrix.ndim == 0 or len(matrix) < size:
        raise ValueError(f"the matrix has shape {tuple(matrix.shape)}, but needs a row for each of {size:,} old ids")
    if not (matrix.is_floating_point() if is_tensor else matrix.dtype.kind in "fV"):
        raise ValueError(f"the matrix holds {matrix.dtype}, in which a mean would be rounded; give it as floats")
    sources = _sources(old, new.vocabulary)
    rows = matrix[[parts[0] if parts else 0 for parts in sources]]
    mean_of_all = None
    for id, parts in enumerate(sources):
        if len(parts) > 1:
            rows[id] = _mean(matrix[parts])
        elif not parts:
            mean_of_all = _mean(matrix[:size]) if mean_of_all is None else mean_of_all
            rows[id] = mean_of_all
    return rows


def _mean(rows: Any) -> Any:
    """Summed in more precision than half floats have."""
    if isinstance(rows, np.ndarray):
        return rows.mean(axis=0, dtype=np.float64)
    return (rows.float() if rows.element_size() < 4 else rows).mean(dim=0)


def _sources(old: Definition, new: TextVocabulary) -> list[list[int]]:
    """By new id, the old ids that it is, or is made of. A gap has none, nor has a byte that the old one lacks."""
    sources: list[list[int]] = [[] for _ in range(new.size)]
    added_texts = {id: text for text, id in new.added.items()}
    texts = {}  # of the tokens that are to be encoded with the old vocabulary
    for id in sorted(new.bytes_by_id, key=lambda id: int(new.lengths[id])):
        same = _same_token(old.vocabulary, new, id, added_texts.get(id))
        if same is not None:
            sources[id] = [same]
        elif new.alphabet.has_affixes and new.alphabet == old.vocabulary.alphabet and new.parts(id):
            sources[id] = [source for part in new.parts(id) for source in sources[part]]
        else:
            text = new.alphabet.bare(new.bytes_by_id[id]).translate(None, old.vocabulary.missing_bytes)
            texts[id] = old.vocabulary.alphabet.marked(text)
    data, ends = joined(list(texts.values()))
    ids = old.piece_encoder.encode(data, ends, skips_missing=True).tolist()
    for id, start, stop in zip(texts, [0, *ends.tolist()], ends.tolist(), strict=False):
        sources[id] = ids[start:stop]
    return sources


def _same_token(old: TextVocabulary, new: TextVocabulary, id: int, added_text: str | None) -> int | None:
    if added_text is not None and added_text in old.added:
        return old.added[added_text]
    if id in new.tokens and new.alphabet.is_byte_level == old.alphabet.is_byte_level:
        token = new.tokens[id]
        return id if old.tokens.get(id) == token else old.ids.get(token)
    return old.ids.get(old.alphabet.marked(new.bytes_by_id[id]))
