"""One text on its way through a tokenizer's stages, or through several tokenizers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import is_text
from workbench.core.tokenizer import Tokenizer, Tokens
from workbench.support.messages import warn
from workbench.support.progress import progress
from workbench.support.threads import batched
from workbench.support.utf8 import utf8
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.pipeline.block import END_OF_TEXT, Block
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.word_edges import WordEdges

if TYPE_CHECKING:
    from workbench.text.tokenizer import TextTokenizer

_NONE = "none"


def stages(tokenizer: Tokenizer, text: str | bytes = "") -> pd.DataFrame:
    """A row for each `stage` of a text tokenizer, with its `rule` in words, and its `output` for a text as a list.

    The stages are "added tokens", which are cut out first, "normalizer", "split", "merges", "template" and "decoder".
    The decoder is given the text's ids without the template's.

    >>> trainer = wb.TextTrainer(["low lower"], normalizer="lowercase", special_tokens=["<s>"])
    >>> tokenizer = trainer.train(259).tokenizer().with_config(add_bos=True)
    >>> wb.analysis.stages(tokenizer, "Slow!")[["stage", "output"]]
              stage            output
    0  added tokens           [Slow!]
    1    normalizer           [slow!]
    2         split         [slow, !]
    3        merges       [s, low, !]
    4      template  [<s>, s, low, !]
    5       decoder           [slow!]
    """
    tokenizer = _of_text(tokenizer)
    pipeline = tokenizer.encoder.pipeline
    data = utf8(text)
    ids = tokenizer.encoder.encode(data, True)
    head, tail = tokenizer.encoder.definition.wrapping_ids
    cut = pipeline.cutters[0].cut(Block.of([data]), True)
    decoded = tokenizer.decode(ids)
    rows = [
        ("added tokens", _added_rule(pipeline), _parts(pipeline, cut)),
        ("normalizer", _in_turn(pipeline.normalizers), _parts(pipeline, pipeline.normalized([data]))),
        ("split", _split_rule(pipeline), _parts(pipeline, pipeline.pieces([data]))),
        ("merges", _merges_rule(tokenizer), tokenizer.vocabulary.labels(ids)),
        ("template", _template_rule(pipeline), tokenizer.vocabulary.labels(head + ids + tail)),
        ("decoder", _decoder_rule(pipeline), [decoded] if decoded else []),
    ]
    return TokenTable(rows, columns=["stage", "rule", "output"])


def side_by_side(tokenizers: Mapping[str, Tokenizer], text: str | bytes) -> pd.DataFrame:
    """A row for each token of each named tokenizer, with the bytes of the text from `start` to `stop`.

    A token `differs` unless all the tokenizers have the same one there, under whatever id.

    >>> trainer = wb.TextTrainer(["low lower"]).train(258)
    >>> wb.analysis.side_by_side({"early": trainer.tokenizer(1), "late": trainer.tokenizer()}, "slow")
        name   id token  start  stop  differs
    0  early  115     s      0     1    False
    1  early  256    lo      1     3     True
    2  early  119     w      3     4     True
    3   late  115     s      0     1    False
    4   late  257   low      1     4     True
    """
    rows = []
    n_sharing = Counter[tuple[str, int, int]]()
    for name, tokenizer in tokenizers.items():
        tokens = _of_text(tokenizer).tokenize(text)
        placed = [(label, *span) for label, span in zip(tokens, tokens.byte_offsets, strict=True)]
        n_sharing.update(set(placed))
        rows += [(name, id, *token) for id, token in zip(tokens.ids, placed, strict=True)]
    marked = [(*row, n_sharing[row[2:]] < len(tokenizers)) for row in rows]
    return TokenTable(marked, columns=["name", "id", "token", "start", "stop", "differs"])


def drawn_tokens(tokenizer: Tokenizer, text: str, dropout: float, seed: int | None = None) -> Tokens:
    """One draw under dropout."""
    ids = with_merges(tokenizer).encode(text, dropout=dropout, seed=seed)
    return Tokens(tokenizer.vocabulary.labels(ids), ids)


def with_merges(tokenizer: Tokenizer) -> BPETokenizer:
    """The tokenizer, if it takes dropout."""
    if not isinstance(tokenizer, BPETokenizer):
        raise ValueError(f"dropout skips the merges of a BPE of text, and this is a {tokenizer.scheme} tokenizer")
    return tokenizer


def _of_text(tokenizer: Tokenizer) -> "TextTokenizer":
    if not is_text(tokenizer):
        raise TypeError(f"only a text tokenizer reads text, and {tokenizer!r:.80} is none")
    return tokenizer


def _parts(pipeline: Pipeline, block: Block) -> list[str]:
    """The segments of one text, with its added tokens between them."""
    parts = [segment.decode(errors="backslashreplace") for segment in block.segments()]
    marks = zip(block.segments_at(block.marks.places).tolist(), block.marks.numbers.tolist(), strict=True)
    for n_before, number in reversed(list(marks)):
        if number != END_OF_TEXT:
            parts.insert(n_before, pipeline.added[number].text)
    return parts


def _in_turn(steps: Iterable[object]) -> str:
    return " → ".join(map(str, steps)) or _NONE


def _added_rule(pipeline: Pipeline) -> str:
    counts = {
        "special": sum(token.special for token in pipeline.added),
        "not special": sum(not token.special for token in pipeline.added),
        "of them never read from text": sum(not token.matched for token in pipeline.added),
    }
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count) or _NONE


def _split_rule(pipeline: Pipeline) -> str:
    pattern = pipeline.splitter.pattern
    if pattern is not None:
        return pattern.name or f"/{pattern.text}/"
    steps = pipeline.splitter.steps
    return _in_turn("only where no token spans" if isinstance(step, WordEdges) else step for step in steps)


def _merges_rule(tokenizer: "TextTokenizer") -> str:
    if tokenizer.scheme == "longest_match":
        return "the longest token that matches"
    vocabulary = tokenizer.vocabulary
    alphabet = vocabulary.alphabet
    atoms = "bytes" if tokenizer.scheme == "byte" else "characters"
    clauses = {
        f"{tokenizer.n_merges:,}, from {atoms}": True,
        "ranked by score": vocabulary.scores,
        "falling back to bytes": alphabet.byte_fallback,
        f"with the prefix {alphabet.prefix}": alphabet.prefix,
        f"with the suffix {alphabet.suffix}": alphabet.suffix,
        "unless the piece is a token": vocabulary.ignore_merges,
    }
    return ", ".join(clause for clause, holds in clauses.items() if holds)


def _template_rule(pipeline: Pipeline) -> str:
    head, tail = pipeline.wrapping
    return " ".join([*head, "…", *tail]) if head or tail else _NONE


def _decoder_rule(pipeline: Pipeline) -> str:
    if pipeline.decoders is None:
        return "joins the bytes"
    return _in_turn(decoder.kind for decoder in pipeline.decoders)


_BATCH_CHARS = 1 << 24


def dropout_costs(
    tokenizer: Tokenizer,
    corpus: TextCorpus | Iterable[str],
    dropout: float | Iterable[float] = (0.05, 0.1, 0.2),
    *,
    seed: int = 0,
) -> pd.DataFrame:
    """One draw of the corpus at each chance, and first at 0. `growth` is the share by which it is longer than that.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> wb.analysis.dropout_costs(tokenizer, ["low"], 1)
       dropout  n_tokens  bytes_per_token  growth
    0      0.0         1              3.0     0.0
    1      1.0         3              1.0     2.0
    """
    bpe = with_merges(tokenizer)
    given = list(dropout) if isinstance(dropout, Iterable) and not isinstance(dropout, str) else [dropout]
    for chance in given:
        bpe.encode("", dropout=chance, seed=seed)  # which checks both, before the corpus is read
    chances = sorted({0.0, *map(float, given)})
    corpus = as_corpus(corpus)
    totals = np.zeros(len(chances), np.int64)
    n_bytes = n_given = 0
    with progress("Drawing under dropout", corpus.contents.size, "B") as advance:
        for number, documents in enumerate(batched(corpus, len, _BATCH_CHARS)):
            texts = [utf8(document) for document in documents]
            n_given += sum(map(len, texts))
            texts = [text.translate(None, bpe.vocabulary.missing_bytes) for text in texts]
            for place, chance in enumerate(chances):
                totals[place] += sum(map(len, bpe.encode_batch(texts, dropout=chance, seed=seed + number)))
            size = sum(map(len, texts))
            n_bytes += size
            advance(size)
    if not totals[0]:
        raise ValueError("the corpus is empty: there is nothing to measure")
    if n_given > n_bytes:
        warn(f"bytes that the tokenizer lacks were left out: {n_given - n_bytes:,}")
    growth = totals / totals[0] - 1
    return pd.DataFrame({"dropout": chances, "n_tokens": totals, "bytes_per_token": n_bytes / totals, "growth": growth})
