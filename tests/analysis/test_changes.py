"""Re-tokenization against a naive count, and one text through the stages or through several tokenizers."""

from collections import Counter

import pytest

import workbench as wb

LANGUAGES = list(wb.load_sample("languages"))
TEXTS = [*LANGUAGES[::4], "", "<s><s>the <|tool|> robot<s>", "  the \U00013000\U00013000 robot  "]


def placed_tokens(tokenizer, text):
    tokens = tokenizer.tokenize(text)
    return Counter(zip(tokens, (start for start, _ in tokens.byte_offsets), strict=True))


def check_against_naive(old, new):
    changed = [text for text in TEXTS if old.tokenize(text) != new.tokenize(text)]
    n_changed_tokens = sum((placed_tokens(old, text) - placed_tokens(new, text)).total() for text in changed)
    found = wb.analysis.retokenization(old, new, TEXTS)
    assert 0 < found.n_changed_documents == len(changed) < found.n_documents == len(TEXTS)
    assert found.n_changed_tokens == n_changed_tokens
    assert found.n_tokens_before == sum(len(old.encode(text)) for text in TEXTS)
    assert found.n_tokens_after == sum(len(new.encode(text)) for text in TEXTS)
    assert found.token_share == n_changed_tokens / found.n_tokens_before
    return found


@pytest.mark.parametrize("kind", ["byte", "char", "mistral-v1"])
def test_an_extension_a_pruning_and_a_new_special_token(kind, model_files):
    if kind == "mistral-v1":
        old = wb.load_tokenizer(model_files(kind))
    else:
        trainer = wb.TextTrainer(LANGUAGES[:75], unit=kind, normalizer="nfkd", special_tokens=["<s>"])
        old = trainer.train(500).tokenizer()
    extended = wb.TextTrainer(LANGUAGES[50:], base=old).train(old.vocab_size + 60).tokenizer()
    examples = check_against_naive(old, extended).examples
    assert len(examples) == 5
    assert all(len(before) > len(after) == 1 for before, after in examples.itertuples(index=False))
    check_against_naive(extended, extended.prune(LANGUAGES[:30], 400 if old.run else 4000)[0])
    examples = check_against_naive(old, old.with_special_tokens(["<|tool|>"])).examples
    assert any("<|tool|>" in after for after in examples["after"])


def test_other_ids_alone_are_no_change():
    old = wb.TextTrainer(["ab", "ab", "cd"]).train(258).tokenizer()
    smaller, _ = old.prune(["cd"], 257)
    assert old.encode("cd") != smaller.encode("cd")
    assert str(wb.analysis.retokenization(old, smaller, ["cd"])) == "No document changes: every token stays."


@pytest.mark.filterwarnings("ignore:.*lacks")
def test_bytes_that_the_base_lacks_are_left_out_with_a_warning(model_files):
    old = wb.load_tokenizer(model_files("SmolLM2-135M-Instruct"))
    new = wb.TextTrainer(["a\x04"], base=old).tokenizer()
    with pytest.warns(UserWarning, match="lacks were left out: 2"):
        assert wb.analysis.retokenization(old, new, ["a\x04\x04"]).n_tokens_before == 1


def test_what_cannot_be_compared_is_refused():
    plain = wb.ByteTokenizer()
    with pytest.raises(ValueError, match="on documents of text"):
        wb.analysis.retokenization(plain, plain, wb.count_pieces(["a"]))
    with pytest.raises(ValueError, match="the corpus is empty"):
        wb.analysis.retokenization(plain, plain, [""])
    with pytest.raises(TypeError, match="two BPE tokenizers"):
        wb.analysis.retokenization(plain, wb.LongestMatchTrainer(["abc"]).tokenizer(), ["a"])


@pytest.mark.parametrize("name", ["roberta-base", "ModernBERT-base"])
def test_the_stages_are_those_of_tokenizers(name, model_files, require_module):
    folder = model_files(name)
    peer = require_module("tokenizers").Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer = wb.load_tokenizer(folder)
    text = "Cafe\u0301's open, 24 hours"
    outputs = dict(wb.analysis.stages(tokenizer, text)[["stage", "output"]].itertuples(index=False))
    normalized = peer.normalizer.normalize_str(text) if peer.normalizer else text
    assert outputs["normalizer"] == outputs["decoder"] == [normalized]
    pieces = peer.pre_tokenizer.pre_tokenize_str(normalized)
    assert outputs["split"] == [normalized[start:stop] for _, (start, stop) in pieces]
    assert outputs["template"] == [tokenizer.token_label(id) for id in peer.encode(text).ids]


def test_added_tokens_keep_their_places_among_the_pieces():
    tokenizer = wb.TextTrainer(["a"], normalizer="lowercase", special_tokens=["<A>", "<B>"]).tokenizer()
    outputs = wb.analysis.stages(tokenizer, "<A><B>X Y<B>Z<A>")["output"].tolist()
    assert outputs[0] == ["<A>", "<B>", "X Y", "<B>", "Z", "<A>"]
    assert outputs[2] == ["<A>", "<B>", "x", " y", "<B>", "z", "<A>"]


def test_side_by_side_marks_tokens_and_not_ids(model_files):
    tokenizers = {name: wb.load_tokenizer(model_files(name)) for name in ("gpt2", "roberta-base", "ModernBERT-base")}
    table = wb.analysis.side_by_side(tokenizers, "the end   ")
    assert table[~table["differs"]]["token"].tolist() == ["the", " end"] * 3
    assert table[table["differs"]]["token"].tolist() == [" "] * 6 + ["   "]
    assert table["id"].tolist() == [id for each in tokenizers.values() for id in each.encode("the end   ")]
