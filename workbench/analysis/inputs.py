"""What the analyses take: the kinds of tokenizer and corpus, several robots one at a time, and held-out parts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard, TypeVar, cast

import pandas as pd
from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes
from workbench.core.run import HoldOut
from workbench.core.tokenizer import Tokenizer
from workbench.support.messages import warn
from workbench.support.progress import progress
from workbench.support.threads import batched
from workbench.support.utf8 import utf8_texts
from workbench.text.corpus.text_corpus import TextCorpus

if TYPE_CHECKING:
    from workbench.actions.sharing import SharedTokenizer
    from workbench.actions.tokenizer import ActionTokenizer
    from workbench.text.counts.piece_counts import PieceCounts
    from workbench.text.tokenizer import TextTokenizer

Actions: TypeAlias = Episodes | Iterable[ArrayLike]
Corpus: TypeAlias = "TextCorpus | PieceCounts | Iterable[str] | Actions | Mapping[str, Actions]"
Sample: TypeAlias = str | bytes | ArrayLike
ActionOrShared: TypeAlias = "ActionTokenizer | SharedTokenizer"
Whole = TypeVar("Whole")

EMPTY_CORPUS = "the corpus is empty: there is nothing to measure"


def domain_of(subject: object) -> str | None:
    """Return what one of our tokenizers or corpora holds, or None for plain data such as a list or a table."""
    return getattr(type(subject), "domain", None)  # The class is asked, since a table may have such a column.


def is_text(tokenizer: Tokenizer) -> "TypeGuard[TextTokenizer]":
    return tokenizer.domain == "text"


def is_actions(tokenizer: Tokenizer) -> "TypeGuard[ActionTokenizer]":
    """Tell whether a tokenizer encodes one robot's actions. A serializer alone does not: it takes cells."""
    return tokenizer.domain == "actions"


def is_shared(tokenizer: object) -> "TypeGuard[SharedTokenizer]":
    return domain_of(tokenizer) == "robots"


def stands_for_actions(tokenizer: Tokenizer) -> "TypeGuard[ActionOrShared]":
    """Tell whether the tokens are actions, whether of one robot or of several."""
    return is_actions(tokenizer) or is_shared(tokenizer)


def has_documents(corpus: object) -> TypeGuard[TextCorpus]:
    """Tell whether a corpus holds documents. Piece counts are text too, but hold none."""
    return isinstance(corpus, TextCorpus)


def has_episodes(corpus: object) -> TypeGuard[Episodes]:
    return isinstance(corpus, Episodes)


def is_blank(corpus: object) -> bool:
    """Tell whether a corpus of documents holds no text at all. It may still hold empty documents."""
    return has_documents(corpus) and not any(text for _, text, _ in corpus.fragments())


class Member(NamedTuple):
    """A robot's recording or a group of a corpus, with the ordinary tokenizer that encodes it."""

    name: str
    tokenizer: Any
    corpus: Any


def by_robot(tokenizer: object, corpus: object) -> list[Member]:
    """Pair each robot's recording with the robot's own tokenizer, so that the analyses see one robot at a time.

    A tokenizer that is not shared is paired with its whole corpus, under an empty name.
    """
    if not is_shared(tokenizer):
        return [Member("", tokenizer, corpus)]
    from workbench.actions.sharing import as_recordings  # This loads kernels that text has no use for.

    return [Member(name, tokenizer.for_robot(name), episodes) for name, episodes in as_recordings(corpus).items()]


def table_by_robot(table_of: Callable[[Any, Any], pd.DataFrame], tokenizer: object, corpus: object) -> pd.DataFrame:
    """Return `table_of(tokenizer, corpus)`, or for a shared vocabulary the robots' tables under a column `robot`."""
    if not is_shared(tokenizer):
        return table_of(tokenizer, corpus)
    tables = {name: table_of(own, episodes) for name, own, episodes in by_robot(tokenizer, corpus)}
    filled = {name: table for name, table in tables.items() if len(table)}  # An empty table would spoil the dtypes.
    return pd.concat(filled or tables, names=["robot"]).reset_index("robot").reset_index(drop=True)


def refuse_shared(tokenizer: object) -> None:
    """Raise if a shared vocabulary is given where the tokenizer of one episode's robot is needed."""
    if is_shared(tokenizer):
        raise ValueError(f"an episode is one robot's, so pass for_robot(name), with one of {tokenizer.robots}")


def encodable_batches(
    corpus: TextCorpus, missing_bytes: bytes, *, n_chars: int, activity: str, warning: str
) -> Iterator[list[bytes]]:
    """Yield the documents as UTF-8, about `n_chars` characters at a time, without the bytes that a tokenizer lacks.

    If any were left out, the `warning` is issued at the end with their number.
    """
    n_left_out = 0
    with progress(activity, corpus.size, "B") as advance:
        for documents in batched(corpus, len, n_chars):
            given = list(utf8_texts(documents))
            texts = [text.translate(None, missing_bytes) for text in given]
            yield texts
            n_given = sum(map(len, given))
            n_left_out += n_given - sum(map(len, texts))
            advance(n_given)
    if n_left_out:
        warn(f"{warning}: {n_left_out:,}")


def split_by(corpus: Whole, hold_out: HoldOut) -> tuple[Whole, Whole | None]:
    """Split any corpus into (training, held-out) exactly as a run's stored `HoldOut` says.

    The held-out part is None if nothing is held out, as of piece counts or of a single episode. Several robots are
    split one by one, and a robot that has a single episode is in both parts.
    """
    share, seed, by_group, keep_repeats = hold_out
    parts: tuple[object, object] = corpus, None
    if share and has_documents(corpus):
        training, held_out = corpus.hold_out(share, seed=seed, by_group=by_group, keep_repeats=keep_repeats)
        parts = training, (held_out if held_out.preview(1) else None)
    elif share and has_episodes(corpus) and len(corpus) > 1:
        parts = corpus.hold_out(share, seed=seed, keep_repeats=keep_repeats)
    elif isinstance(corpus, Mapping):
        parts = _split_robots(corpus, hold_out)
    return cast(tuple[Whole, Whole | None], parts)


def _split_robots(recordings: Mapping[str, object], hold_out: HoldOut) -> tuple[object, object]:
    splits = {name: split_by(episodes, hold_out) for name, episodes in recordings.items()}
    if all(held_out is None for _, held_out in splits.values()):
        return recordings, None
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


def held_out_share(training: TextCorpus, held_out: TextCorpus) -> float:
    """Return the share of the bytes that a split of text turned out to hold out."""
    n_held_out = held_out.summary()["bytes"]
    return n_held_out / (training.summary()["bytes"] + n_held_out)
