"""Carrying a matrix of embeddings over from one vocabulary to another."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from workbench.support.arrays import joined
from workbench.text.definition import Definition
from workbench.text.vocabulary import TextVocabulary

Names = tuple[str, ...]
"""All the names that an added token has had, with the present one last."""


def transfer_embeddings(matrix: Any, old: Definition, new: Definition) -> Any:
    """Turn an array or a tensor with a row for each old id into one with a row for each new id."""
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
    """Average some rows, in more precision than half floats have."""
    if isinstance(rows, np.ndarray):
        return rows.mean(axis=0, dtype=np.float64)
    return (rows.float() if rows.element_size() < 4 else rows).mean(dim=0)


def _sources(old: Definition, new: TextVocabulary) -> list[list[int]]:
    """List, by new id, the old ids that it is or is made of. A gap has none, nor has a byte that `old` lacks."""
    sources: list[list[int]] = [[] for _ in range(new.size)]
    added_texts = {id: text for text, id in new.added.items()}
    old_by_names = {_names(old.vocabulary, text): id for text, id in old.vocabulary.added.items()}
    texts = {}  # the tokens that must be encoded with the old vocabulary
    for id in sorted(new.bytes_by_id, key=lambda id: int(new.lengths[id])):
        same = _same_added(old.vocabulary, old_by_names, _names(new, added_texts[id])) if id in added_texts else None
        same = _same_token(old.vocabulary, new, id) if same is None else same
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


def _names(vocabulary: TextVocabulary, text: str) -> Names:
    return *vocabulary.former_names.get(text, ()), text


def _same_added(old: TextVocabulary, old_by_names: Mapping[Names, int], names: Names) -> int | None:
    """Return the old id of the added token that this one was at an earlier stage, or else of one with a name of its."""
    by_history = (old_by_names.get(names[:n]) for n in range(len(names), 0, -1))
    by_name = map(old.added.get, reversed(names))
    return next((id for id in chain(by_history, by_name) if id is not None), None)


def _same_token(old: TextVocabulary, new: TextVocabulary, id: int) -> int | None:
    """Return the old id of a new token, or None if the old vocabulary lacks it."""
    if (id in new.retired or id in old.retired) and old.bytes_by_id.get(id) == new.bytes_by_id[id]:
        return id
    if id in new.tokens and new.alphabet.is_byte_level == old.alphabet.is_byte_level:
        token = new.tokens[id]
        return id if old.tokens.get(id) == token else old.ids.get(token)
    return old.ids.get(old.alphabet.marked(new.bytes_by_id[id]))
