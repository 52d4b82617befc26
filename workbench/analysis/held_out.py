"""Splitting any kind of corpus into a part to train on and a part to measure on."""

from collections.abc import Mapping
from typing import Any, TypeVar

from workbench.analysis.inputs import has_documents, has_episodes
from workbench.core.run import HoldOut

Whole = TypeVar("Whole")


def split_by(corpus: Any, hold_out: HoldOut) -> tuple[Any, Any]:
    """Split any corpus into (training, held-out) exactly as a run's stored `HoldOut` says.

    The held-out part is None if nothing is held out, as of piece counts or of a single episode. Several robots are
    split one by one, and a robot that has a single episode is in both parts.
    """
    share, seed, by_group, keep_repeats = hold_out
    if share and has_documents(corpus):
        training, held_out = corpus.hold_out(share, seed=seed, by_group=by_group, keep_repeats=keep_repeats)
        return training, (held_out if held_out.preview(1) else None)
    if share and has_episodes(corpus) and len(corpus) > 1:
        return corpus.hold_out(share, seed=seed, keep_repeats=keep_repeats)
    splits = {name: split_by(each, hold_out) for name, each in corpus.items()} if isinstance(corpus, Mapping) else {}
    if all(held_out is None for _, held_out in splits.values()):
        return corpus, None
    return (
        {name: training for name, (training, _) in splits.items()},
        {name: training if held_out is None else held_out for name, (training, held_out) in splits.items()},
    )


def held_out_parts(corpus: Whole, share: float) -> tuple[Whole, Whole | None]:
    """Split a corpus for a new run into (training, held-out), or return (corpus, None) if a part would be empty.

    Of a few documents, the split by group may happen to leave one side empty. The corpus is then split as a whole.
    The training part's `held_out_by` says which split was made.
    """
    for by_group in (True, False):
        training, held_out = split_by(corpus, HoldOut(share, by_group=by_group))
        if held_out is not None and (not has_documents(training) or training.preview(1)):
            return training, held_out
    return corpus, None
