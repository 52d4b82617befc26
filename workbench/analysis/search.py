"""Finding tokens by their text or their id."""

import numpy as np

from workbench.analysis.domains import stands_for_actions
from workbench.analysis.pictures import short_label
from workbench.analysis.usage import remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.visible import from_signs

_MAX_ID_DIGITS = 17  # so that a typed id fits in 64 bits
_EXACT, _OTHER_SPACING, _OTHER_CASE, _PART = range(4)


def matches(tokenizer: Tokenizer, ids: Array, query: str) -> Array:
    """The places in `ids` of what a search finds: the very token, then other spacings and cases, then all that hold it.

    Equal matches keep their order. "id:123" finds an id, and ␣, ↵, ⇥ and ␍ stand for white space too.
    """
    number = query.removeprefix("id:")
    if query.startswith("id:") and number.strip().isdecimal():
        return np.flatnonzero(ids == int(number.strip()[:_MAX_ID_DIGITS]))
    labels, folded = remembered("searched", tokenizer, tokenizer, lambda: _labels(tokenizer))
    spellings = {query, from_signs(query)}
    folded_spellings = {each.casefold() for each in spellings}
    words = {each.strip() for each in spellings}
    folded_words = {each.casefold() for each in words}
    found = []
    for place, id in enumerate(ids.tolist()):
        if not any(each in folded[id] for each in folded_spellings):
            continue
        if labels[id] in spellings:
            found.append((_EXACT, place))
        elif labels[id].strip() in words:
            found.append((_OTHER_SPACING, place))
        else:
            found.append((_OTHER_CASE if folded[id].strip() in folded_words else _PART, place))
    return np.array([place for _, place in sorted(found)], int)


def _labels(tokenizer: Tokenizer) -> tuple[list[str], list[str]]:
    """By id: as they are shown, and without case."""
    labels = list(tokenizer.vocabulary.all_labels)
    for id in tokenizer.vocabulary.added_ids:
        labels[id] = tokenizer.token_label(id)
    if stands_for_actions(tokenizer):
        labels = [short_label(tokenizer, id) for id in range(len(labels))]
    return labels, [label.casefold() for label in labels]
