"""Finding the part of a corpus that a saved run was trained on."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from workbench.analysis.inputs import Corpus, has_documents, has_episodes, held_out_parts
from workbench.analysis.usage import measure
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.support.messages import collecting_warnings, warn
from workbench.support.progress import progress
from workbench.training import resume

_USUAL_SHARES = (0.1, 0)
_N_COMPARED = 64
_PERCENTS = sorted(range(1, 91), key=lambda percent: percent % 5 > 0)  # the round ones first
_SEARCHED_BYTES = 100 << 20  # in all, for shares that nothing points to
_NEAR_POINTS = 3  # how far a split's true share may be from the one that was asked for
_NEAR_POINTS_IF_ROUND = 15  # a few episodes, or an earlier release's split, miss by more


class Resumption(NamedTuple):
    trainer: Trainer[Tokenizer]
    share: float  # that was held out


def resume_on_part(
    tokenizer: Tokenizer, corpus: Corpus, likely: Iterable[float] = (), balance: object = None
) -> Resumption | None:
    """The run, if it was trained on the corpus less some whole percentage. The `likely` shares are tried first."""
    if tokenizer.run is None:
        return None
    tried = set()
    with progress("Looking for the run's split", None, " shares") as advance:
        for share in chain(likely, _USUAL_SHARES, _shares_by_counts(tokenizer, corpus), _affordable_shares(corpus)):
            if share not in tried and (found := _resumed_with(share, tokenizer, corpus, balance)):
                return found
            tried.add(share)
            advance(1)
    return None


def _resumed_with(share: float, tokenizer: Tokenizer, corpus: Corpus, balance: object) -> Resumption | None:
    try:
        training, held_out = held_out_parts(corpus, share)
        with collecting_warnings() as notes:
            trainer = resume(tokenizer, training, balance=balance)
    except ValueError:
        return None
    for note in notes:
        warn(*note.args)
    return Resumption(trainer, 0 if held_out is None else share)


def _affordable_shares(corpus: Corpus) -> list[float]:
    """For runs whose counts tell nothing, as under weights, tube or longest match."""
    n_bytes = _size(corpus)
    return [percent / 100 for percent in _PERCENTS[: _SEARCHED_BYTES // n_bytes]] if n_bytes else []


def _size(corpus: Corpus) -> int:
    """In bytes; 0 for counts, which cannot be split."""
    if isinstance(corpus, Mapping):
        return sum(map(_size, corpus.values()))
    if has_episodes(corpus):
        return sum(episode.nbytes for episode in corpus)
    return corpus.contents.size if has_documents(corpus) else 0


def _shares_by_counts(tokenizer: Tokenizer, corpus: Corpus) -> Iterator[float]:
    """A run's counts record its split: they fall short of the whole corpus's by about the share that was held out."""
    assert tokenizer.run
    rules = tokenizer.vocabulary.rules[tokenizer.run.first_rank :]
    rules = rules[rules["left"] != rules["right"]][:_N_COMPARED]  # the count of a doubled token includes overlaps
    try:
        on_whole = measure(tokenizer, corpus).formed[rules["id"]]
    except ValueError:
        return
    is_part_of_it = (rules["count"] <= on_whole).sum() > 0.8 * len(rules)
    if not is_part_of_it:
        return
    estimate = 100 * (1 - rules["count"].sum() / on_whole.sum())
    percents = sorted(_PERCENTS, key=lambda percent: (percent % 5 > 0, abs(percent - estimate)))
    for percent in percents:
        if abs(percent - estimate) <= (_NEAR_POINTS if percent % 5 else _NEAR_POINTS_IF_ROUND):
            yield percent / 100
