"""Bits per byte, against the formula written out, and where comparisons show them."""

import math
from collections import Counter
from itertools import pairwise
from unittest import mock

import pytest

import workbench as wb
from workbench.text import streaming
from workbench.text.corpus import sources

PARAGRAPHS = list(wb.load_sample("paragraphs"))
TRAINING = ["", *PARAGRAPHS[:150], "", "\n".join(PARAGRAPHS[150:200])]
HELD_OUT = [*PARAGRAPHS[200:220], "", "Ünseen ☃ <e> text", " ".join(PARAGRAPHS[220:240])]


def naive(tokenizer, training, held_out):
    def bigrams(texts):
        return [pair for text in texts for pair in pairwise([None, *tokenizer.encode(text)])]

    seen = Counter(bigrams(training))
    n_after = Counter(context for context, _ in seen.elements())
    n_followers = Counter(context for context, _ in seen)
    n_predecessors = Counter(token for _, token in seen)
    bits = 0
    for context, token in bigrams(held_out):
        chance = (n_predecessors[token] + 1) / (len(seen) + tokenizer.vocab_size)
        if n_after[context]:
            chance = (max(seen[context, token] - 0.75, 0) + 0.75 * n_followers[context] * chance) / n_after[context]
        bits -= math.log2(chance)
    return bits / len("".join(held_out).encode())


@pytest.mark.parametrize("scheme", ["byte", "longest_match", "mistral-v1"])
def test_it_is_kneser_ney_wherever_blocks_end(scheme, model_files):
    if scheme == "mistral-v1":
        tokenizer = wb.load_tokenizer(model_files(scheme))
    else:
        tokenizer = wb.make_trainer(TRAINING, scheme).train(600).tokenizer()
    with mock.patch.object(sources, "READ_CHARS", 900), mock.patch.object(streaming, "BLOCK_BYTES", 500):
        bits = wb.analysis.bits_per_byte(tokenizer, iter(TRAINING), HELD_OUT)
    assert bits == pytest.approx(naive(tokenizer, TRAINING, HELD_OUT), rel=1e-12)


def test_an_empty_part_is_named():
    for name, parts in {"training": ([""], ["a"]), "held-out": (["a"], [""])}.items():
        with pytest.raises(ValueError, match=f"the {name} corpus is empty"):
            wb.analysis.bits_per_byte(wb.ByteTokenizer(), *parts)


def test_comparisons_have_them_and_state_their_limits():
    tokenizers = wb.analysis.sweep(TRAINING, {"split": ["gpt2", "ascii"]}, vocab_size=500)
    table = wb.analysis.compare(tokenizers, HELD_OUT, training=iter(TRAINING))
    expected = [naive(tokenizer, TRAINING, HELD_OUT) for tokenizer in tokenizers.values()]
    assert table["bits_per_byte"].tolist() == pytest.approx(expected)
    assert "bits_per_byte" not in wb.analysis.compare(tokenizers, HELD_OUT)
    findings = wb.analysis.findings(tokenizers["split=gpt2"], HELD_OUT, comparison=table)
    (sentence,) = (each for each in findings if "bits per byte" in each)
    assert f"{min(expected):.3f}" in sentence and "equal sizes" in sentence
    plain = wb.analysis.transitions(TRAINING, HELD_OUT, vocab_size=500, superwords_from=[400]).iloc[-1]
    assert plain["bits_per_byte"] == pytest.approx(expected[0])
