import json
from copy import deepcopy
from pathlib import Path

import naive
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench.text.corpus import sources

VECTORS = (Path(__file__).parents[1] / "vectors" / "longest-match.jsonl").read_text("utf-8").splitlines()
alphabets = st.sampled_from(["ab", "ab ", "aé中", "a\n😀b"])
corpora = alphabets.flatmap(lambda symbols: st.lists(st.text(symbols, min_size=1, max_size=40), min_size=1, max_size=4))


def learned(tokenizer, merges):
    return [(tokenizer.decode([merge.left, merge.right]), merge.count) for merge in merges]


@pytest.mark.filterwarnings("ignore:stopped at")
@pytest.mark.parametrize("number", range(len(VECTORS)))
def test_vectors(number, tmp_path, monkeypatch):
    case = json.loads(VECTORS[number])
    monkeypatch.setattr(sources, "READ_CHARS", 7)
    ours = wb.LongestMatchTrainer(case["corpus"], word_level=case["word_level"]).train(case["vocab_size"]).tokenizer()
    ours.save_pretrained(tmp_path / "ours")
    ours.export(tmp_path / "json", "vocab-json")
    for tokenizer in (ours, wb.load_tokenizer(tmp_path / "ours"), wb.load_tokenizer(tmp_path / "json")):
        assert learned(tokenizer, tokenizer.merges) == list(map(tuple, case["learned"]))
        assert list(map(tokenizer.encode, case["test"])) == case["test_ids"]


@pytest.mark.kernels
@settings(max_examples=150)
@given(
    corpora,
    st.booleans(),
    st.lists(st.tuples(st.sampled_from("ssssssffbbr"), st.integers(0, 9)), min_size=8, max_size=30),
)
def test_steps_and_steering_equal_the_definition(documents, word_level, moves):
    model, trainer = naive.LongestMatch(documents, word_level), wb.LongestMatchTrainer(documents, word_level=word_level)
    earlier = [deepcopy(model)]  # the definition after each step
    for move, number in moves:
        if move == "r":
            trainer.rewind(max(trainer.n_merges - number, 0))
            del earlier[trainer.n_merges + 1 :]
            model = deepcopy(earlier[-1])
        expected, found = model.candidates()[:6], trainer.candidates(6)
        assert learned(trainer.tokenizer(), found) == expected
        if not expected:
            assert trainer.step() is None
            break
        chosen = 0 if move == "s" else number % len(found)
        if move == "b":
            trainer.ban(found[chosen].left, found[chosen].right)
            model.banned.add(expected[chosen][0])
        else:
            trainer.step() if move == "s" else trainer.force(found[chosen].left, found[chosen].right)
            model.take(expected[chosen])
            earlier.append(deepcopy(model))
    tokenizer, text = trainer.tokenizer(), "ß<|EOS|>".join([*documents, documents[0][::-1]])
    assert learned(tokenizer, trainer.merges) == model.learned
    assert tokenizer.vocab_size == trainer.vocab_size == len(model.tokens) + 4
    assert tokenizer.encode(text) == tokenizer.encode_batch([text])[0].tolist() == model.encode(text)
    assert learned(tokenizer, wb.resume(tokenizer, documents).candidates(6)) == model.candidates()[:6]


def test_rewinding_and_resuming_change_nothing(multilingual):
    trainer = wb.LongestMatchTrainer(multilingual[::5])
    size = trainer.vocab_size + 300
    merges = trainer.train(size).merges
    assert wb.resume(trainer.tokenizer(100), multilingual[::5]).train(size).merges == merges
    assert trainer.rewind(50).train(size).merges == merges
    assert trainer.candidates(1, n_merges=299) == merges[299:]
    assert trainer.run_history.is_near(0)  # It went back without replaying.


def test_the_end_of_a_word_cannot_be_merged():
    trainer = wb.LongestMatchTrainer(["abc abc"])
    with pytest.raises(ValueError, match="cannot be merged"):
        trainer.force(3, 0)


def test_special_ids_padding_and_offsets(tmp_path):
    tokenizer = wb.LongestMatchTrainer(["abc abc"]).train(101).tokenizer()
    assert tokenizer.encode("abcé", pad_to_tokens=6) == [-1, 97, -999, -2, 0, 0]
    assert tokenizer.decode([-1, 97, -999, -2, 0]) == "<|SOS|>abc<|UNK|><|EOS|><|PAD|>"
    assert tokenizer.tokenize("é中abc").offsets == [(0, 1), (1, 2), (2, 5)]
    with pytest.raises(ValueError, match="needs 4 tokens"):
        tokenizer.encode("abcé", pad_to_tokens=3)
    tokenizer.with_non_negative_ids().save_pretrained(tmp_path)
    embeddable = wb.load_tokenizer(tmp_path)
    assert embeddable.batch(["abcé", ""])["input_ids"].tolist() == [[98, 97, 100, 99], [98, 99, 0, 0]]
    assert embeddable.vocab_size == 101
    with pytest.raises(ValueError, match="ids would change"):
        embeddable.export(tmp_path, "vocab-json")


def test_vocab_json_may_hold_special_tokens_and_tokens_with_no_parts(tmp_path):
    (tmp_path / "v.json").write_text('{"<|PAD|>": 0, "a": 9, "<|UNK|>": 0, "xyz": 2, "aa": 1}')
    wb.load_tokenizer(tmp_path / "v.json").save_pretrained(tmp_path / "saved")
    assert wb.load_tokenizer(tmp_path / "saved").encode("aaaxyzxy") == [3, 1, 2, -999, -999]


def test_a_million_in_a_row():
    tokenizer = wb.LongestMatchTrainer(["a" * 1_000_000]).train(99 + 9).tokenizer()
    assert tokenizer.encode("a" * 1_000_000) == [tokenizer.vocab["a" * 10]] * 100_000


def test_an_empty_corpus_is_refused():
    with pytest.raises(ValueError, match="corpus is empty"):
        wb.LongestMatchTrainer(["", "<|EOS|>"])


def test_a_run_resumes_with_the_ids_that_it_was_saved_with(tmp_path):
    corpus = ["the other mother, then the theatre"]
    trainer = wb.LongestMatchTrainer(corpus).train(103)
    saved = trainer.tokenizer().with_non_negative_ids()
    saved.save_pretrained(tmp_path)
    resumed = wb.resume(tmp_path, corpus)
    assert resumed.tokenizer().vocab == saved.vocab
    assert resumed.train(106).tokenizer().vocab == trainer.train(106).tokenizer().with_non_negative_ids().vocab
    assert min(resumed.tokenizer().vocab.values()) == 0
