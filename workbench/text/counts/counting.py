"""Counting the distinct pieces of a corpus, on all cores or on an executor."""

import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from itertools import chain
from typing import TypeVar

import numpy as np

from workbench.files.column_names import listed
from workbench.support.messages import InputError, Setting
from workbench.support.progress import progress
from workbench.support.threads import map_on, map_on_cores
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.counts.piece_counts import PieceCounts, Tally, check_made_by, total
from workbench.text.pipeline.added_tokens import SpecialTokensLike
from workbench.text.pipeline.block import END_OF_TEXT, Block
from workbench.text.pipeline.chunking import TextChunk, chunk_batches, find_safe_cut
from workbench.text.pipeline.normalizers import NormalizerLike
from workbench.text.pipeline.pipeline import BLOCK_BYTES, Pipeline
from workbench.text.pipeline.pre_tokenizers import SplitLike

_Result = TypeVar("_Result")

_MAX_SHARDS = 64
_PART_BYTES = 1 << 23
_ALL = ""  # This stands for a group's name where groups are not told apart.


def count_pieces(
    corpus: TextCorpus | Iterable[str],
    *,
    split: SplitLike = "gpt2",
    special_tokens: SpecialTokensLike = (),
    normalizer: NormalizerLike = None,
    executor: Executor | None = None,
) -> PieceCounts:
    """Read a corpus once, and count its pieces. An iterator is streamed, not held.

    With an `executor`, its workers each read some files, or a part of a large one. An iterator is still counted here.
    The counts keep only the texts of `special_tokens`, so state any ids and roles to the trainer.

    >>> dict(wb.count_pieces(["to be, to be"]))
    {b'to': 1, b' be': 2, b',': 1, b' to': 1}
    """
    pipeline = Pipeline.of(split, special_tokens, normalizer)
    return _count(as_corpus(corpus, is_read_once=True), pipeline, executor)


def counts_for(corpus: TextCorpus | PieceCounts | Iterable[str], pipeline: Pipeline, *, reuse: bool) -> PieceCounts:
    """Count a corpus, or check counts that are given. Training reads afresh, and measuring may `reuse` the latest.

    The corpus remembers these counts, so they must not reach a user, who could change them.
    """
    if isinstance(corpus, PieceCounts):
        check_made_by(corpus, pipeline)
        return corpus
    corpus = as_corpus(corpus, is_read_once=True)
    counted = corpus.edition.counted
    counts = counted.get(pipeline.key) if reuse else None
    if counts is None:
        counted.clear()  # The earlier counts need not be held while these are made.
        counts = counted[pipeline.key] = _count(corpus, pipeline)
    return counts


def _count(corpus: TextCorpus, pipeline: Pipeline, executor: Executor | None = None) -> PieceCounts:
    if executor is not None and not corpus.is_read_once:
        counts = _count_on(executor, corpus, pipeline)
    else:
        groups = _count_on_cores(corpus, pipeline, by_group=False)
        counts = groups[_ALL] if groups else count_words([], pipeline)
    counts.held_out_by = corpus.held_out_by
    return counts


def _count_on(executor: Executor, corpus: TextCorpus, pipeline: Pipeline) -> PieceCounts:
    n_dropped = 0  # the spaces between shards, which the pipeline puts back

    def cut_document(window: bytes) -> tuple[int, int]:
        nonlocal n_dropped
        end, rest = find_safe_cut(pipeline, window)
        n_dropped += rest - end
        return end, rest

    jobs = [(shard, pipeline) for shard in corpus.shards(_MAX_SHARDS, cut_document)]
    counts = total(map_on(executor, _count, jobs, "Counting shards"))
    counts.n_bytes += n_dropped
    return counts


def count_groups(corpus: TextCorpus, pipeline: Pipeline) -> dict[str, PieceCounts]:
    """Count each group apart. The groups come in the order in which they are first met."""
    groups = _count_on_cores(corpus, pipeline, by_group=True)
    if corpus.has_group_column:
        _refuse_stray_groups(groups)
    return groups


def _refuse_stray_groups(names: Collection[str]) -> None:
    """Refuse groups of mislabelled rows, which under a temperature or a balance would weigh nearly as much as any."""
    in_column = ("the ", Setting("group_by", ...), " column, or train on corpus.groups to take them as they are")
    if str(None) in names or "" in names:
        raise InputError("some rows name no group; fill in ", *in_column)
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")].append(name)
    if alike := [name for same in spellings.values() if len(same) > 1 for name in same]:
        raise InputError(f"the groups {listed(alike)} are nearly alike; spell them alike in ", *in_column)


def _count_on_cores(corpus: TextCorpus, pipeline: Pipeline, *, by_group: bool) -> dict[str, PieceCounts]:
    """Count on all cores. Each thread has tallies of its own, which are added up at the end."""
    tallies: dict[str, dict[int, Tally]] = {}

    def count(name: str, pieces: Block) -> int:
        by_thread = tallies.setdefault(name, defaultdict(Tally))
        by_thread[threading.get_ident()].add(pieces.data, pieces.ends)
        return pieces.n_added

    n_bytes = Counter[str]()
    n_special = Counter[str]()
    with progress("Counting pieces", corpus.size, "B") as advance:
        for name, size, n_found in _map_pieces(count, corpus, pipeline, by_group=by_group):
            n_bytes[name] += size
            n_special[name] += n_found
            advance(size)
    counts = {}
    for name, size in n_bytes.items():
        by_thread = tallies.pop(name)
        _, tally = by_thread.popitem()
        while by_thread:
            tally.add(*by_thread.popitem()[1].arrays())
        counts[name] = PieceCounts(*tally.arrays(), pipeline, size, n_special[name])
    return counts


def count_in_parts(
    corpus: TextCorpus, pipeline: Pipeline, multipliers: Mapping[str, int], n_bytes: int | None
) -> Iterator[PieceCounts]:
    """Count one part of a corpus after another, because superwords' long pieces hardly repeat.

    Any `multipliers` weight the groups. If `n_bytes` is given, a corpus of another size is refused.
    """
    tally = Tally()
    n_read = n_tallied = 0
    blocks = _map_pieces(lambda _, pieces: pieces, corpus, pipeline, by_group=bool(multipliers))
    with progress("Counting superwords", corpus.size, "B") as advance:
        for name, size, pieces in blocks:
            if multiplier := multipliers.get(name, 1):
                tally.add(pieces.data, pieces.ends, None if multiplier == 1 else np.full(len(pieces.ends), multiplier))
            n_read += size
            n_tallied += size
            advance(size)
            if n_tallied > _PART_BYTES:
                part = PieceCounts(*tally.arrays(), pipeline, n_tallied)
                tally, n_tallied = Tally(), 0
                yield part
                del part  # Only one part is ever in memory.
    if n_bytes not in (None, n_read):
        raise ValueError(f"the corpus has changed since training began: it had {n_bytes:,} bytes, and has {n_read:,}")
    yield PieceCounts(*tally.arrays(), pipeline, n_tallied)


def _map_pieces(
    use: Callable[[str, Block], _Result], corpus: TextCorpus, pipeline: Pipeline, *, by_group: bool
) -> Iterator[tuple[str, int, _Result]]:
    """Split the corpus into pieces on all cores, a block at a time, and `use` each block on the core that made it.

    Yield each block's group, the number of bytes that it came from, and what `use` returned.
    """

    def split(batch: list[TextChunk]) -> list[tuple[str, int, _Result]]:
        groups = defaultdict[str, list[bytes]](list)
        n_bytes = defaultdict[str, int](int)
        for group, text, _, n_dropped in batch:
            name = group if by_group else _ALL
            groups[name].append(text)
            n_bytes[name] += len(text) + n_dropped
        return [(name, n_bytes[name], use(name, pipeline.pieces(texts))) for name, texts in groups.items()]

    return chain.from_iterable(map_on_cores(split, chunk_batches(pipeline, corpus.fragments(), BLOCK_BYTES // 2)))


def count_words(words: Iterable[tuple[bytes, int]], pipeline: Pipeline) -> PieceCounts:
    """Make counts of words that come with their own. One that the split would cut is refused.

    The words are normalized, and special tokens are cut out of them.
    """
    occurring = [(word, count) for word, count in words if count]
    texts = [word for word, _ in occurring]
    tally = Tally()
    if texts:
        _refuse_cut_words(texts, pipeline)
        pieces = pipeline.pieces(texts)
        word_ends = pieces.marks.places[pieces.marks.numbers == END_OF_TEXT]
        counts = np.array([count for _, count in occurring], np.int64)
        tally.add(pieces.data, pieces.ends, counts[np.searchsorted(word_ends, pieces.ends)])
    return PieceCounts(*tally.arrays(), pipeline, sum(len(word) * count for word, count in occurring))


def _refuse_cut_words(words: list[bytes], pipeline: Pipeline) -> None:
    def is_any_cut(texts: list[bytes]) -> bool:
        return len(pipeline.pieces(texts).ends) > len(pipeline.normalized(texts).ends)

    if is_any_cut(words):
        word = next(word for word in words if is_any_cut([word]))
        parts = [part.decode() for part in pipeline.pieces([word]).segments()]
        raise InputError(
            f"the split cuts {word.decode()!r:.60} into {parts!r:.100}, so encoding would never give it as a token. "
            "Add its pieces, choose a ",
            Setting("split", ...),
            " that keeps it whole, or make it a token with with_special_tokens",
        )
