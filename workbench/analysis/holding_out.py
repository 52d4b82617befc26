"""Setting a part of any corpus aside, to measure on."""

from collections.abc import Iterable, Mapping
from typing import TypeVar, cast

from workbench.analysis.domains import Corpus, has_documents, has_episodes
from workbench.support.arrays import Array

Whole = TypeVar("Whole")


def held_out_parts(corpus: Whole, share: float) -> tuple[Whole, Whole | None]:
    """(training, held-out), or (corpus, None) for a share of 0 or a corpus that is too small to split.

    Several robots are split one by one, and one that has a single episode is in both parts.
    """
    if not share:
        return corpus, None
    if has_documents(corpus):
        for by_group in (True, False):  # of a few documents, either split may happen to hold out none
            texts = corpus.hold_out(share, by_group=by_group)
            if all(part.preview(1) for part in texts):
                return cast(tuple[Whole, Whole], texts)
    elif has_episodes(corpus) and len(corpus) > 1:
        return cast(tuple[Whole, Whole], corpus.hold_out(share))
    elif isinstance(corpus, Mapping):
        parts = {name: held_out_parts(episodes, share) for name, episodes in corpus.items()}
        if any(held is not None for _, held in parts.values()):
            training = {name: kept for name, (kept, _) in parts.items()}
            held_out = {name: kept if held is None else held for name, (kept, held) in parts.items()}
            return cast(tuple[Whole, Whole], (training, held_out))
    return corpus, None


def held_out_share(training: Corpus, held_out: Corpus) -> float:
    """Of the bytes or of the time steps, as the split turned out."""
    sizes = []
    for part in (training, held_out):
        sizes.append(part.summary()["bytes"] if has_documents(part) else sum(map(len, cast(Iterable[Array], part))))
    return sizes[1] / sum(sizes)
