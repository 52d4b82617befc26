"""Counting the distinct pieces of a corpus, on all cores or on an executor."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from itertools import chain
from operator import attrgetter

import numpy as np

from workbench.support.progress import progress
from workbench.support.threads import batched, map_on, map_on_cores
from workbench.text.corpus.columns import refuse_stray_groups
from workbench.text.corpus.contents import Contents
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.pieces.counts import Counted, PieceCounts, check_made_by, total
from workbench.text.pieces.tally import Tally
from workbench.text.pipeline.added_tokens import SpecialTokens
from workbench.text.pipeline.block import END_OF_TEXT, Block
from workbench.text.pipeline.normalizers import Normalizer
from workbench.text.pipeline.pipeline import BLOCK_BYTES, Pipeline
from workbench.text.pipeline.splitting import Split
from workbench.text.pipeline.streaming import Portion, cut_within, portions

_MAX_SHARDS = 64
_PART_BYTES = 1 << 23


def count_pieces(
    corpus: TextCorpus | Iterable[str],
    *,
    split: Split = "gpt2",
    special_tokens: SpecialTokens = (),
    normalizer: Normalizer = None,
    executor: Executor | None = None,
) -> PieceCounts:
    """Read a corpus once, and count its pieces. An iterator is streamed, not held.

    With an `executor`, its workers each read some files, or a part of a large one. An iterator is still counted here.
    The counts keep only the texts of `special_tokens`, so state any ids and roles to the trainer.

    >>> dict(wb.count_pieces(["to be, to be"]))
    {b'to': 1, b' be': 2, b',': 1, b' to': 1}
    """
    pipeline = Pipeline.of(split, special_tokens, normalizer)
    contents = as_corpus(corpus, is_read_once=True).contents
    if executor is None or contents.is_read_once:
        return _count(contents, pipeline)
    n_dropped = 0  # spaces between shards, which the pipeline puts back

    def cut_document(window: bytes) -> tuple[int, int]:
        nonlocal n_dropped
        end, rest = cut_within(pipeline, window)
        n_dropped += rest - end
        return end, rest

    shards = contents.shards(_MAX_SHARDS, cut_document)
    counts = total(map_on(executor, _count, [(shard, pipeline) for shard in shards], "Counting shards"))
    counts.n_bytes += n_dropped
    return counts


def counts_for(corpus: TextCorpus | PieceCounts | Iterable[str], pipeline: Pipeline, *, reuse: bool) -> PieceCounts:
    """Counts of a corpus, or given counts checked. Training reads afresh; measuring may `reuse` the latest."""
    if isinstance(corpus, PieceCounts):
        check_made_by(corpus, pipeline)
        return corpus
    contents = as_corpus(corpus, is_read_once=True).contents
    counts = contents.counted.get(pipeline.key) if reuse else None
    if counts is None:
        counts = _count(contents, pipeline)
        contents.counted.clear()
        contents.counted[pipeline.key] = counts
    return counts


def count_words(words: Iterable[tuple[bytes, int]], pipeline: Pipeline) -> PieceCounts:
    """Words are normalized, and special tokens are cut out of them. One that the split would cut is refused."""
    counted = [(word, count) for word, count in words if count]
    texts = [word for word, _ in counted]
    if not texts:
        return PieceCounts(Counted(*Tally().result(), pipeline, n_special=0), 0)
    if _is_cut(texts, pipeline):
        word = next(text for text in texts if _is_cut([text], pipeline))
        parts = [part.decode() for part in pipeline.pieces([word]).segments()]
        raise ValueError(
            f"the split cuts {word.decode()!r:.60} into {parts!r:.100}, so encoding would never give it as a token. "
            "Add its pieces, choose a split= that keeps it whole, or make it a token with with_special_tokens"
        )
    block = pipeline.pieces(texts)
    word_ends = block.marks.places[block.marks.numbers == END_OF_TEXT]
    counts = np.array([count for _, count in counted], np.int64)
    tally = Tally()
    tally.add(block.data, block.ends, counts[np.searchsorted(word_ends, block.ends)])
    n_bytes = sum(len(word) * count for word, count in counted)
    return PieceCounts(Counted(*tally.result(), pipeline, n_special=0), n_bytes)


def _is_cut(texts: list[bytes], pipeline: Pipeline) -> bool:
    return len(pipeline.pieces(texts).ends) > len(pipeline.normalized(texts).ends)


def count_groups(contents: Contents, pipeline: Pipeline) -> dict[str, PieceCounts]:
    """In the order in which the groups are first met."""
    groups = _count_by(contents, pipeline, attrgetter("group"))
    if contents.has_group_column:
        refuse_stray_groups(groups)
    return groups


def count_in_parts(
    contents: Contents, pipeline: Pipeline, multipliers: Mapping[str, int], n_bytes: int | None
) -> Iterator[Counted]:
    """Counts of one part after another, for long pieces that hardly repeat. Raises unless it reads `n_bytes`."""

    def cut(batch: list[Portion]) -> list[tuple[Block, int, int]]:
        groups = _grouped(batch, lambda portion: portion.group if multipliers else "")
        return [(_pieces(own, pipeline), multipliers.get(name, 1), _size(own)) for name, own in groups.items()]

    tally = Tally()
    n_read = n_held = 0
    with progress("Counting superwords", contents.size, "B") as advance:
        for block, multiplier, size in chain.from_iterable(map_on_cores(cut, _batches(contents, pipeline))):
            if multiplier:
                tally.add(block.data, block.ends, None if multiplier == 1 else np.full(len(block.ends), multiplier))
            n_read += size
            n_held += size
            advance(size)
            if n_held > _PART_BYTES:
                yield Counted(*tally.result(), pipeline, n_special=0)
                tally = Tally()
                n_held = 0
    if n_bytes not in (None, n_read):
        raise ValueError(f"the corpus has changed since training began: it had {n_bytes:,} bytes, and has {n_read:,}")
    yield Counted(*tally.result(), pipeline, n_special=0)


def _count(contents: Contents, pipeline: Pipeline) -> PieceCounts:
    counts = _count_by(contents, pipeline, lambda portion: "")
    return counts[""] if counts else count_words([], pipeline)


def _count_by(contents: Contents, pipeline: Pipeline, name_of: Callable[[Portion], str]) -> dict[str, PieceCounts]:
    """On all cores, each thread in tables of its own."""
    tallies: dict[str, dict[int, Tally]] = {}

    def count(batch: list[Portion]) -> list[tuple[str, int, int]]:
        sizes = []
        for name, own in _grouped(batch, name_of).items():
            by_thread = tallies.setdefault(name, {})
            if threading.get_ident() not in by_thread:
                by_thread[threading.get_ident()] = Tally()
            pieces = _pieces(own, pipeline)
            by_thread[threading.get_ident()].add(pieces.data, pieces.ends)
            sizes.append((name, _size(own), pieces.n_added))
        return sizes

    n_bytes = Counter[str]()
    n_special = Counter[str]()
    with progress("Counting pieces", contents.size, "B") as advance:
        for name, size, n_found in chain.from_iterable(map_on_cores(count, _batches(contents, pipeline))):
            n_bytes[name] += size
            n_special[name] += n_found
            advance(size)
    counts = {}
    for name, size in n_bytes.items():
        by_thread = tallies.pop(name)
        tally = by_thread.popitem()[1]
        while by_thread:
            tally.add(*by_thread.popitem()[1].result())
        counts[name] = PieceCounts(Counted(*tally.result(), pipeline, n_special[name]), size)
    return counts


def _batches(contents: Contents, pipeline: Pipeline) -> Iterator[list[Portion]]:
    return batched(portions(pipeline, contents.fragments()), attrgetter("n_bytes"), BLOCK_BYTES // 2)


def _grouped(batch: list[Portion], name_of: Callable[[Portion], str]) -> dict[str, list[Portion]]:
    groups = defaultdict[str, list[Portion]](list)
    for portion in batch:
        groups[name_of(portion)].append(portion)
    return groups


def _pieces(batch: list[Portion], pipeline: Pipeline) -> Block:
    return pipeline.pieces([portion.text for portion in batch])


def _size(batch: list[Portion]) -> int:
    return sum(portion.n_bytes for portion in batch)
