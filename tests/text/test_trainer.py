import copy
import pickle
import warnings
from dataclasses import replace

import naive
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench.schemes import SCHEMES
from workbench.text.bpe.trainer import BPETask

TIES = ["lowest-ids", "huggingface", "greatest-bytes"]
alphabets = st.sampled_from(["ab", "ab ", "a\n!", "aé中", "éè ", "a😀ü~"])
corpora = alphabets.flatmap(lambda symbols: st.lists(st.text(symbols, min_size=1, max_size=60), min_size=2, max_size=5))
options = st.fixed_dictionaries(
    {
        "unit": st.sampled_from(["byte", "char"]),
        "ties": st.sampled_from(TIES),
        "min_frequency": st.sampled_from([None, None, 2, 3]),
        "max_token_bytes": st.sampled_from([None, None, 1, 2, 3, 5]),
    }
)


def steps(merges):
    return [(merge.left, merge.char or merge.right, merge.count) for merge in merges]


def trained(trainer, n_merges):
    with warnings.catch_warnings(action="ignore"):
        return trainer.train(trainer.vocab_size - trainer.n_merges + n_merges)


@pytest.mark.kernels
@settings(max_examples=300)
@given(corpora, options, st.sampled_from(["gpt2", "o200k", None]))
def test_merges_and_ids_equal_the_definition(documents, options, split):
    unseen, specials = documents.pop() + "<e>" + documents[0] * 3, ["<e>"]
    expected = naive.BPE(naive.count(documents, split), **options).train(30)
    tokenizer = trained(wb.TextTrainer(documents, split=split, special_tokens=specials, **options), 30).tokenizer()
    assert steps(tokenizer.merges) == expected.steps
    ids = expected.encode(unseen, split, specials)
    assert tokenizer.encode(unseen) == tokenizer.encode_batch(["", unseen])[1].tolist() == ids
    assert tokenizer.decode(ids) == unseen


@pytest.mark.kernels
@settings(max_examples=150)
@given(corpora, options, st.lists(st.tuples(st.sampled_from("sstfbrc"), st.integers(0, 99)), min_size=5, max_size=25))
def test_any_steering_equals_the_definition(documents, options, moves):
    """Step, train, force, ban, rewind and look back, in any order; then resume."""
    counts, trainer, bans = naive.count(documents, None), wb.TextTrainer(documents, split=None, **options), []

    def replay(taken):
        model = naive.BPE(counts, **options)
        for step in taken:
            model.take(step)
        model.banned = {pair for when, pair in bans if when <= len(taken)}
        return model

    model = replay([])
    for move, number in moves:
        pairs, earlier = sorted(model.pair_counts().items()), number % (len(model.steps) + 1)
        if move == "s":
            trainer.step()
            model.train(len(model.steps) + 1)
        elif move == "t":
            trained(trainer, trainer.n_merges + number % 5)
            model.train(len(model.steps) + number % 5)
        elif move == "r":
            trainer.rewind(earlier)
            bans = [(when, pair) for when, pair in bans if when < earlier]
            model = replay(model.steps[:earlier])
        elif move == "c":
            assert steps(trainer.candidates(4, n_merges=earlier)) == replay(model.steps[:earlier]).candidates()[:4]
        elif pairs:
            pair, count = pairs[number % len(pairs)]
            if move == "f":
                assert trainer.force(*pair).forced
                model.take((*pair, count))
            else:
                trainer.ban(*pair)
                bans.append((len(model.steps), pair))
                model.banned.add(pair)
        assert steps(trainer.merges) == model.steps
        assert steps(trainer.candidates(number % 7)) == model.candidates()[: number % 7]
    assert trainer.tokenizer().encode(documents[0]) == model.encode(documents[0], None)
    resumed = trained(wb.resume(trainer.tokenizer(), documents), len(model.steps) + 5)
    assert steps(resumed.merges) == model.train(len(model.steps) + 5).steps


@pytest.mark.parametrize("unit", ["byte", "char"])
def test_stepping_staging_rewinding_resuming_and_order_change_nothing(unit, multilingual, tmp_path):
    def new(documents=multilingual):
        return wb.TextTrainer(documents, unit=unit, split="o200k", special_tokens=["<e>"])

    whole, stepper = new().train(2000), new()
    merges = whole.merges
    assert [stepper.step() for _ in merges] == merges
    assert new().train(300).train(300).train(1111).train(2000).merges == merges
    assert new(multilingual[::-1]).train(2000).merges == merges
    whole.tokenizer(n_merges=700).save_pretrained(tmp_path)
    assert wb.resume(tmp_path, multilingual).train(2000).merges == merges
    assert (
        wb.load_tokenizer(tmp_path).vocab == whole.tokenizer().truncate(700).vocab == new().train(957).tokenizer().vocab
    )
    assert whole.rewind(600).train(2000).merges == merges
    with pytest.raises(ValueError, match="not the corpus"):
        wb.resume(tmp_path, multilingual[1:])


def test_steering_survives_a_save(tmp_path):
    corpus = ["aaaa bcd bcd xy"]
    trainer = wb.TextTrainer(corpus)
    trainer.force(*b"xy")
    trainer.ban(*b"aa")
    trainer.tokenizer().save_pretrained(tmp_path)
    resumed = wb.resume(tmp_path, corpus)
    assert resumed.merges[0].forced and resumed.bans == trainer.bans
    assert steps([resumed.step()]) == [(*b" b", 2)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda trainer: trainer.force(*b"zz"), "does not occur"),
        (lambda trainer: trainer.force(97, 999), "right is 999"),
        (lambda trainer: trainer.ban(257, 97), "left is 257"),  # the special token now, and the next merge's id
        (lambda trainer: trainer.ban(*b"cd") or trainer.force(*b"cd"), "banned"),
        (lambda trainer: trainer.force(*b"cd", 1), "offset"),
        (lambda trainer: trainer.rewind(2), "n_merges is 2"),
        (lambda trainer: trainer.tokenizer(n_merges=-1), "n_merges is -1"),
        (lambda trainer: trainer.train(100), "smaller than the alphabet.*257"),
        (lambda trainer: trainer.train(257), r"rewind\(0\)"),
        (lambda trainer: trainer.train(300.0), "whole number"),
        (lambda trainer: trainer.add_words({"a": 1}), "before the first step"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(call, message):
    trainer = wb.TextTrainer(["abab cd"], special_tokens=["<e>"]).train(258)
    with pytest.raises(ValueError, match=message):
        call(trainer)
    assert steps(trainer.merges) == [(*b"ab", 2)]
    assert steps([trainer.step()]) == [(*b" c", 1)]


@pytest.mark.parametrize("documents", [[], [""], ["<e><e>"]])
def test_an_empty_corpus_is_refused(documents):
    with pytest.raises(ValueError, match="corpus is empty"):
        wb.TextTrainer(documents, special_tokens=["<e>"])


@pytest.mark.parametrize(("least", "n_merges", "reason"), [(None, 2, "no pair is left"), (2, 1, "min_frequency=2")])
def test_stopping_short_says_why(least, n_merges, reason):
    trainer = wb.TextTrainer(["abab"], min_frequency=least)
    with pytest.warns(UserWarning, match=reason):
        trainer.train(300)
    assert (trainer.n_merges, trainer.step(), trainer.candidates()) == (n_merges, None, [])
    assert reason in trainer.stop_reason


def test_added_words_join_the_corpus_and_count_in_64_bits():
    trainer = wb.TextTrainer(["cd"], split=None)
    trainer.add_words({"ab": 2**40, "cd": 2**40, "ef": 2**31 + 1, "gh": 0})
    trainer.add_words([("x y", 5)])
    assert steps(trainer.candidates()) == [
        (*b"cd", 2**40 + 1),
        (*b"ab", 2**40),
        (*b"ef", 2**31 + 1),
        (*b" y", 5),
        (*b"x ", 5),
    ]
    with pytest.raises(ValueError, match="outside"):
        trainer.add_words({"abcd": 2**61})
    with pytest.raises(ValueError, match="corpus is empty"):
        wb.TextTrainer().step()


@pytest.mark.parametrize(
    ("char", "split"), [("a", "gpt2"), ("^", "o200k"), (" ", "cl100k"), ("1", "gpt2"), ("A", "o200k")]
)
def test_a_million_in_a_row(char, split):
    """Quadratic work would not finish."""
    text = char * 1_000_000
    tokenizer = wb.TextTrainer([text], split=split, ties="greatest-bytes").train(256 + 19).tokenizer()
    ids = tokenizer.encode(text)
    assert len(ids) == (1_000_000).bit_count()
    assert tokenizer.decode(ids) == text


def test_blank_lines_and_crlf_can_be_learned():
    tokenizer = wb.TextTrainer(["a\n\nb\r\n" * 3], split="cl100k").train(258).tokenizer()
    assert tokenizer.tokenize("a\n\nb\r\n") == ["a", "\n\n", "b", "\r\n"]


def test_a_pair_that_is_merged_already_cannot_be_banned():
    trainer = wb.TextTrainer(["abab abc"]).train(258)
    with pytest.raises(ValueError, match=r"rewind\(0\)"):
        trainer.ban(*b"ab")
    extension = wb.TextTrainer(["abab abc"], base=trainer.tokenizer())
    with pytest.raises(ValueError, match="base="):
        extension.ban(*b"ab")
    assert trainer.bans == extension.bans == []
    trainer.rewind(0).ban(*b"ab")
    assert b"ab" not in trainer.train(258).tokenizer().vocab


@pytest.mark.parametrize("name", [None, "gpt2", "mistral-v1"])
def test_a_word_that_the_split_cuts_is_refused_and_any_other_is_reached(name, model_files):
    base = name and wb.load_tokenizer(model_files(name))
    trainer = wb.TextTrainer(base=base)
    with pytest.raises(ValueError, match="' IL-6'.*split="):
        trainer.add_words({"fine": 1, " IL-6": 9})
    trainer.add_words({"zqxjv": 9})
    while trainer.step():
        pass
    assert len(trainer.tokenizer().encode("zqxjv")) == 1


class OncePerPiece(BPETask):
    unit = "byte"

    def new_engine(self):
        pieces = copy.copy(self.counted.pieces)
        pieces.counts = pieces.counts.clip(max=1)
        return BPETask.new_engine(replace(self, counted=replace(self.counted, pieces=pieces)))


def test_a_subclass_of_the_task_is_a_scheme(monkeypatch, tmp_path):
    monkeypatch.setitem(SCHEMES, "once", replace(SCHEMES["byte"], name="once", import_task=lambda: OncePerPiece))
    corpus = ["éé"] * 9 + ["low", "lower", "lowest"]
    trainer = wb.make_trainer(corpus, "once").train(257)
    assert trainer.merges[0].count == 3
    trainer.tokenizer().with_special_tokens(["<e>"]).save_pretrained(tmp_path)
    resumed = wb.resume(tmp_path, corpus).train(261)
    assert (resumed.tokenizer().scheme, resumed.merges) == ("once", trainer.train(260).merges)
    assert pickle.loads(pickle.dumps(resumed)).rewind(0).step().count == 3
    extended = wb.TextTrainer(corpus, base=wb.load_tokenizer(tmp_path)).train(259).tokenizer()
    assert (extended.scheme, wb.resume(extended, corpus).n_merges) == ("byte", 1)
