"""How text tokenizers encode: a text stage by stage, several tokenizers side by side, their settings, and dropout."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from workbench import options
from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import EMPTY_CORPUS, encodable_batches, is_text
from workbench.core.tokenizer import Tokenizer, Tokens
from workbench.support.messages import InputError, Setting
from workbench.support.utf8 import utf8
from workbench.support.visible import label_of
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.pipeline.block import END_OF_TEXT, Block
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import WordEdges
from workbench.text.tokenizer import TextTokenizer

_NOT_SET = "–"
_BATCH_CHARS = 1 << 24


def stages(tokenizer: Tokenizer, text: str | bytes = "") -> pd.DataFrame:
    """Return a row for each `stage` of a text tokenizer: its `rule` in words, and its `output` for a text as a list.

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
    tokenizer = _checked_text(tokenizer)
    pipeline = tokenizer.encoder.pipeline
    data = utf8(text)
    ids = tokenizer.encoder.encode(data, True)
    head, tail = tokenizer.encoder.definition.wrapping_ids
    cut = pipeline.token_matchers[0].cut(Block.of([data]), True)
    decoded = tokenizer.decode(ids)
    decoder_rule = "joins the bytes" if pipeline.decoders is None else _in_turn(each.kind for each in pipeline.decoders)
    rows = [
        ("added tokens", _added_rule(pipeline), _parts(pipeline, cut)),
        ("normalizer", _in_turn(pipeline.normalizers), _parts(pipeline, pipeline.normalized([data]))),
        ("split", _split_rule(pipeline), _parts(pipeline, pipeline.pieces([data]))),
        ("merges", _merges_rule(tokenizer), tokenizer.vocabulary.labels(ids)),
        ("template", _template_rule(pipeline), tokenizer.vocabulary.labels(head + ids + tail)),
        ("decoder", decoder_rule, [decoded] if decoded else []),
    ]
    return TokenTable([(stage, rule or "none", out) for stage, rule, out in rows], columns=["stage", "rule", "output"])


def _checked_text(tokenizer: Tokenizer) -> TextTokenizer:
    if not is_text(tokenizer):
        raise TypeError(f"only a text tokenizer reads text, and {tokenizer!r:.80} is none")
    return tokenizer


def _parts(pipeline: Pipeline, block: Block) -> list[str]:
    """Return the segments of one text, with its added tokens between them."""
    parts = list(map(label_of, block.segments()))
    marks = zip(block.segments_at(block.marks.places).tolist(), block.marks.numbers.tolist(), strict=True)
    for n_before, number in reversed(list(marks)):
        if number != END_OF_TEXT:
            parts.insert(n_before, pipeline.added[number].text)
    return parts


def _in_turn(steps: Iterable[object]) -> str:
    return " → ".join(map(str, steps))


def _added_rule(pipeline: Pipeline) -> str:
    counts = {
        "special": sum(token.special for token in pipeline.added),
        "not special": sum(not token.special for token in pipeline.added),
        "of them never read from text": sum(not token.matched for token in pipeline.added),
    }
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)


def _split_rule(pipeline: Pipeline) -> str:
    pattern = pipeline.pre_tokenizer.pattern
    if pattern is not None:
        return pattern.name or f"/{pattern.text}/"
    steps = pipeline.pre_tokenizer.steps
    return _in_turn("only where no token spans" if isinstance(step, WordEdges) else step for step in steps)


def _merges_rule(tokenizer: TextTokenizer) -> str:
    if tokenizer.scheme == "longest_match":
        return "the longest token that matches"
    vocabulary = tokenizer.vocabulary
    alphabet = vocabulary.alphabet
    atoms = "bytes" if tokenizer.encoder.definition.unit == "byte" else "characters"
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
    return " ".join([*head, "…", *tail]) if head or tail else ""


def side_by_side(tokenizers: Mapping[str, Tokenizer], text: str | bytes) -> pd.DataFrame:
    """Return a row for each token of each named tokenizer, with the bytes of the text from `start` to `stop`.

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
        tokens = _checked_text(tokenizer).tokenize(text)
        placed = [(label, *span) for label, span in zip(tokens, tokens.byte_offsets, strict=True)]
        n_sharing.update(set(placed))
        rows += [(name, id, *token) for id, token in zip(tokens.ids, placed, strict=True)]
    marked = [(*row, n_sharing[row[2:]] < len(tokenizers)) for row in rows]
    table = TokenTable(marked, columns=["name", "id", "token", "start", "stop", "differs"])
    table["token"] = pd.Series([label for _, _, label, _, _ in rows], dtype=object)  # Only objects keep their bytes.
    return table


def settings_table(tokenizers: Mapping[str, BPETokenizer]) -> pd.DataFrame:
    """Return a column for each named tokenizer, and a row for each setting that any of them has, in words."""
    table = pd.DataFrame({name: _settings(tokenizer) for name, tokenizer in tokenizers.items()})
    return table[(table != _NOT_SET).any(axis=1)]


def _settings(tokenizer: BPETokenizer) -> dict[str, str]:
    config = tokenizer.config
    settings = {
        "Vocabulary": _count(tokenizer.vocab_size),
        "Merges": _count(tokenizer.n_merges),
        "Special tokens": _count(len(tokenizer.special_tokens)),
        "Other added tokens": _count(len(tokenizer.vocabulary.added) - len(tokenizer.special_tokens)),
        "Retired tokens": _count(len(tokenizer.retired_ids)),
        "Missing bytes": _count(len(tokenizer.missing_bytes)),
    }
    for role in options.ROLES:
        text = config[role.name]
        settings[role.label] = _NOT_SET if text is None else f"{text} ({tokenizer.vocabulary.added[text]})"
    return settings | {
        "Template": _template_rule(tokenizer.encoder.pipeline) or _NOT_SET,
        "Longest input": _count(config["max_length"]),
        "Chat template": _chat_template(config["chat_template"]),
    }


def _count(count: int | None) -> str:
    return f"{count:,}" if count else _NOT_SET


def _chat_template(source: str | Mapping[str, str] | None) -> str:
    if isinstance(source, str):
        return f"{len(source):,} characters"
    return _NOT_SET if source is None else ", ".join(source)


def dropout_costs(
    tokenizer: Tokenizer,
    corpus: TextCorpus | Iterable[str],
    dropout: float | Iterable[float] = (0.05, 0.1, 0.2),
    *,
    seed: int = 0,
) -> pd.DataFrame:
    """Draw the corpus once at each chance, and first at 0. `growth` is the share by which a draw is longer than that.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> wb.analysis.dropout_costs(tokenizer, ["low"], 1)
       dropout  n_tokens  bytes_per_token  growth
    0      0.0         1              3.0     0.0
    1      1.0         3              1.0     2.0
    """
    bpe = _checked_for_dropout(tokenizer)
    given = list(dropout) if isinstance(dropout, Iterable) and not isinstance(dropout, str) else [dropout]
    for chance in given:
        bpe.encode("", dropout=chance, seed=seed)  # This checks both settings before the corpus is read.
    chances = sorted({0.0, *map(float, given)})
    batches = encodable_batches(as_corpus(corpus), bpe.vocabulary.missing_bytes, _BATCH_CHARS, "Drawing under dropout")
    totals = np.zeros(len(chances), np.int64)
    n_bytes = 0
    for number, texts in enumerate(batches):
        totals += [sum(map(len, bpe.encode_batch(texts, dropout=chance, seed=seed + number))) for chance in chances]
        n_bytes += sum(map(len, texts))
    if not totals[0]:
        raise ValueError(EMPTY_CORPUS)
    growth = totals / totals[0] - 1
    return pd.DataFrame({"dropout": chances, "n_tokens": totals, "bytes_per_token": n_bytes / totals, "growth": growth})


def drawn_tokens(tokenizer: Tokenizer, text: str, dropout: float, seed: int | None = None) -> Tokens:
    """Return the tokens of one draw of a text under dropout."""
    ids = _checked_for_dropout(tokenizer).encode(text, dropout=dropout, seed=seed)
    return Tokens(tokenizer.vocabulary.labels(ids), ids)


def _checked_for_dropout(tokenizer: Tokenizer) -> BPETokenizer:
    if not isinstance(tokenizer, BPETokenizer):
        raise InputError(
            Setting("dropout"), f" skips the merges of a BPE of text, and this is a {tokenizer.scheme} tokenizer"
        )
    return tokenizer
