"""What the analyses take: the kinds of tokenizer and corpus, several robots one at a time, and text in batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import pandas as pd
from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes
from workbench.core.tokenizer import Tokenizer
from workbench.schemes import FAST_PLUS
from workbench.support.messages import warn
from workbench.support.progress import progress
from workbench.support.threads import batched
from workbench.support.utf8 import utf8_texts
from workbench.text.corpus.text_corpus import TextCorpus

if TYPE_CHECKING:
    from workbench.actions.fast_plus.tokenizer import FastPlusTokenizer
    from workbench.actions.sharing import SharedTokenizer
    from workbench.actions.tokenizer import ActionTokenizer
    from workbench.text.counts.piece_counts import PieceCounts
    from workbench.text.tokenizer import TextTokenizer

Actions: TypeAlias = Episodes | Iterable[ArrayLike]
Corpus: TypeAlias = "TextCorpus | PieceCounts | Iterable[str] | Actions | Mapping[str, Actions]"
Sample: TypeAlias = str | bytes | ArrayLike
ActionOrShared: TypeAlias = "ActionTokenizer | SharedTokenizer | FastPlusTokenizer"
Member: TypeAlias = tuple[str, Any, Any]
"""The name of a robot or of a corpus's group, the ordinary tokenizer that encodes it, and its data."""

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


def is_universal(tokenizer: object) -> "TypeGuard[FastPlusTokenizer]":
    """Tell whether a tokenizer is FAST+ before it has a robot."""
    return domain_of(tokenizer) == "universal"


def is_fast_plus(tokenizer: Tokenizer) -> "TypeGuard[ActionTokenizer | FastPlusTokenizer]":
    return tokenizer.scheme == FAST_PLUS.name


def stands_for_actions(tokenizer: Tokenizer) -> "TypeGuard[ActionOrShared]":
    """Tell whether the tokens are actions, whether of one robot, of several or of any."""
    return is_actions(tokenizer) or is_shared(tokenizer) or is_universal(tokenizer)


def has_documents(corpus: object) -> TypeGuard[TextCorpus]:
    """Tell whether a corpus holds documents. Piece counts are text too, but hold none."""
    return isinstance(corpus, TextCorpus)


def has_episodes(corpus: object) -> TypeGuard[Episodes]:
    return isinstance(corpus, Episodes)


def is_blank(corpus: object) -> bool:
    """Tell whether a corpus of documents holds no text at all. It may still hold empty documents."""
    return has_documents(corpus) and not any(text for _, text, _ in corpus.fragments())


def by_robot(tokenizer: object, corpus: object) -> list[Member]:
    """Pair each robot's recording with the robot's own tokenizer, so that the analyses see one robot at a time.

    A tokenizer that is not shared is paired with its whole corpus, under an empty name.
    """
    if is_universal(tokenizer):
        raise ValueError(tokenizer.encoder.whose_chunk)
    if not is_shared(tokenizer):
        return [("", tokenizer, corpus)]
    from workbench.actions.sharing import as_recordings  # This loads kernels that text has no use for.

    return [(name, tokenizer.for_robot(name), episodes) for name, episodes in as_recordings(corpus).items()]


def table_by_robot(table_of: Callable[[Any, Any], pd.DataFrame], tokenizer: object, corpus: object) -> pd.DataFrame:
    """Return `table_of(tokenizer, corpus)`, or for a shared vocabulary the robots' tables under a column `robot`."""
    if not is_shared(tokenizer):
        return table_of(tokenizer, corpus)
    tables = {name: table_of(own, episodes) for name, own, episodes in by_robot(tokenizer, corpus)}
    filled = {name: table for name, table in tables.items() if len(table)}  # An empty table would spoil the dtypes.
    return stacked(filled or tables, "robot")


def stacked(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Put tables one under another, with their names in a new first column."""
    return pd.concat(tables, names=[column]).reset_index(column).reset_index(drop=True)


def encodable_batches(corpus: TextCorpus, missing_bytes: bytes, n_chars: int, activity: str) -> Iterator[list[bytes]]:
    """Yield the documents as UTF-8, about `n_chars` characters at a time, without the bytes that a tokenizer lacks."""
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
        warn(f"bytes that a tokenizer lacks were left out: {n_left_out:,}")
