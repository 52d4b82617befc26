"""Weights, SuperBPE, parity-aware BPE and dropout."""

import json
import pickle
from collections import Counter
from unittest import mock

import naive_variants
import numpy as np
import pytest
import regex
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench.kernels import parity
from workbench.support import threads
from workbench.text.bpe import superwords
from workbench.text.counts import counting

TEXTS = st.lists(st.sampled_from(["a", "b", "ab", " ", " ", " a", "é", "1", ", "]), min_size=1, max_size=14).map(
    "".join
)
NAMES = ["x", "y", "z"]


def by_group(n_documents):
    return st.fixed_dictionaries({name: st.lists(TEXTS, min_size=n_documents, max_size=n_documents) for name in NAMES})


def pairs(tokenizer):
    return [(tokenizer.token_bytes(merge.left), tokenizer.token_bytes(merge.right)) for merge in tokenizer.merges]


@pytest.fixture(scope="module")
def languages():
    return {name: list(group) for name, group in wb.load_sample("languages").groups.items()}


@pytest.mark.kernels
@settings(max_examples=150)
@given(
    by_group(2),
    st.none() | by_group(1) | st.fixed_dictionaries(dict.fromkeys(NAMES, st.sampled_from([1, 1.5, 3]))),
    st.none() | st.integers(256, 264),
    st.sampled_from([1, 1, 2]),
    st.lists(st.tuples(st.sampled_from("step step step force ban rewind look reopen".split()), st.integers(0, 9))),
)
def test_any_steering_of_any_variant_equals_the_definition(groups, balance, superwords_from, least, moves):
    options = {"balance": balance, "superwords_from": superwords_from, "min_frequency": least}
    trainer = wb.TextTrainer(groups, **options)
    taken = []  # the steps, and the bans between them

    def model():
        run = naive_variants.Run(groups, **options)
        for kind, pair in taken:
            if kind == "ban":
                run.banned.add(pair)
            else:
                run.best()
                run.take(pair)
        return run

    for move, number in [*moves, *[("step", 0)] * 6]:
        run = model()
        best = run.best()
        candidates = trainer.candidates(number + 1)
        assert bool(candidates) == bool(best)
        if move == "rewind" and trainer.n_merges:
            trainer.rewind(number % trainer.n_merges)
            places = [at for at, (kind, _) in enumerate(taken) if kind == "step"]
            del taken[places[trainer.n_merges - 1] + 1 if trainer.n_merges else 0 :]
        elif move == "look":
            trainer.candidates(n_merges=number % (trainer.n_merges + 1))
        elif move == "reopen":
            trainer = pickle.loads(pickle.dumps(trainer))
        elif best and move in ("force", "ban"):
            chosen = candidates[-1]
            pair = tuple(trainer.tokenizer().token_bytes(id) for id in (chosen.left, chosen.right))
            getattr(trainer, move)(chosen.left, chosen.right)
            taken.append(("ban" if move == "ban" else "step", pair))
        elif best:
            merge = trainer.step()
            assert (merge.group, pairs(trainer.tokenizer())[-1], merge.count) == best
            assert merge == candidates[0] and merge.group == candidates[0].group
            taken.append(("step", best[1]))
    run = model()
    tokenizer = trainer.tokenizer()
    assert pairs(tokenizer) == run.pairs
    assert [merge.group for merge in tokenizer.merges] == [merge.group for merge in trainer.merges]
    assert tokenizer.encode(groups["x"][0]) == [run.ids[token] for word in run.words(groups["x"][:1]) for token in word]


@pytest.mark.kernels
@pytest.mark.parametrize("unit", ["byte", "char"])
@pytest.mark.parametrize("is_parallel", [False, True])
def test_going_back_in_a_balanced_run_builds_no_engine_but_one_for_the_first_phase(unit, is_parallel, languages):
    balance = languages if is_parallel else dict.fromkeys(languages, 1)
    trainer = wb.TextTrainer(languages, unit=unit, balance=balance, superwords_from=556)
    seen = []
    for _ in range(400):
        seen.append([(merge, merge.group) for merge in trainer.candidates(4)])
        trainer.step()
    with mock.patch.object(parity, "ParityEngine", wraps=parity.ParityEngine) as built:
        for n_merges in (399, 350, 351, 300, 301, 299, 320, 0, 120, 40, 41, 390):
            assert [(merge, merge.group) for merge in trainer.candidates(4, n_merges=n_merges)] == seen[n_merges]
    assert built.call_count == 1


@pytest.mark.parametrize("unit", ["byte", "char"])
def test_superwords_are_an_extension_under_the_wide_split(unit, multilingual, samples, tmp_path):
    options = {"unit": unit, "split": "o200k", "special_tokens": {"<s>": 0}}
    with mock.patch.object(counting, "_PART_BYTES", 20_000):
        trainer = wb.TextTrainer(multilingual, superwords_from=1500, **options).train(2000)
    words = wb.TextTrainer(multilingual, **options).train(1500).tokenizer()
    extended = wb.TextTrainer(multilingual, base=words, split=naive_variants.WIDE).train(2000).tokenizer()
    tokenizer = wb.load_tokenizer(trainer.tokenizer().save_pretrained(tmp_path))
    assert tokenizer.merges == extended.merges
    assert b" of the" in tokenizer.vocab and b" of the" not in words.vocab
    assert (tokenizer.split.pattern, tokenizer.truncate(words.n_merges).split) == (naive_variants.WIDE.pattern, "o200k")
    assert trainer.tokenizer(words.n_merges).split == "o200k"
    resumed = wb.resume(tmp_path, multilingual)
    assert resumed.rewind(1000).train(2100).merges == trainer.train(2100).merges
    if unit == "byte":
        peer = tokenizers.Tokenizer.from_file(str(tokenizer.export(tmp_path / "out", "huggingface")))
        assert [row.ids for row in peer.encode_batch(samples)] == list(map(tokenizer.encode, samples))


@pytest.mark.filterwarnings("ignore:the huggingface export cannot say that control")
@pytest.mark.parametrize("name", ["gpt2", "mistral-v1"])
def test_a_real_model_is_given_superwords(name, model_files, samples, tmp_path):
    base = wb.load_tokenizer(model_files(name))
    prose = wb.load_sample("prose")
    tokenizer = (
        wb.TextTrainer(prose, base=base, superwords_from=base.vocab_size).train(base.vocab_size + 99).tokenizer()
    )
    assert tokenizer.tokenize("one of the")[-1] == " of the"
    peer = tokenizers.Tokenizer.from_file(str(tokenizer.export(tmp_path, "huggingface")))
    texts = [text for text in samples if "</s>" not in text]
    assert [row.ids for row in peer.encode_batch(texts, add_special_tokens=False)] == list(map(tokenizer.encode, texts))


def test_the_second_phase_takes_a_sample_and_says_if_it_will_not_fit():
    prose = wb.load_sample("prose")
    whole = wb.TextTrainer(prose, superwords_from=900).train(901).merges[-1]
    n_bytes = prose.summary()["bytes"]
    sampled = wb.TextTrainer(prose, superwords_from=900, superwords_sample=n_bytes // 4).train(901).merges[-1]
    assert 0.1 < sampled.count / whole.count < 0.5
    with mock.patch.object(superwords, "available_bytes", return_value=600_000):
        with pytest.raises(ValueError, match="would not fit.*superwords_sample=80_000"):
            wb.TextTrainer(prose, superwords_from=900)
        assert wb.TextTrainer(prose, superwords_from=900, superwords_sample=80_000).train(910).vocab_size == 910


def test_superwords_need_the_same_running_text(tmp_path):
    with pytest.raises(ValueError, match="not its counts"):
        wb.TextTrainer(wb.count_pieces(["a b"]), superwords_from=300)
    with pytest.raises(ValueError, match="at least 256"):
        wb.TextTrainer(["a b"], superwords_from=100)
    (tmp_path / "a.txt").write_text("to be or not to be")
    trainer = wb.TextTrainer(wb.load_text(tmp_path), superwords_from=257).train(257)
    (tmp_path / "a.txt").write_text("to be")
    with pytest.raises(ValueError, match="has changed"):
        trainer.step()


@pytest.mark.parametrize("mode", ["parallel", "itself", "ratios"])
def test_parity_has_the_merges_of_tokenizers(mode, languages):
    training = {name: lines if mode == "itself" else lines[4:] for name, lines in languages.items()}
    parallel = {name: lines if mode == "itself" else lines[:4] for name, lines in languages.items()}
    ratios = {name: len("".join(lines).encode()) / 1000 for name, lines in parallel.items()}
    peer = tokenizers.Tokenizer(tokenizers.models.BPE())
    peer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    judges = (
        {"ratio": list(ratios.values())} if mode == "ratios" else {"dev_iterators": list(map(iter, parallel.values()))}
    )
    peer_trainer = tokenizers.trainers.ParityBpeTrainer(num_merges=2500, initial_alphabet=alphabet, show_progress=False)
    peer_trainer.train_from_iterator(peer, list(map(iter, training.values())), **judges)
    expected = json.loads(peer.to_str())["model"]["merges"]
    balance = ratios if mode == "ratios" else parallel
    ours = wb.TextTrainer(training, balance=balance, ties="huggingface").train(256 + len(expected)).tokenizer()
    names = ours.vocabulary.names
    assert len(expected) == 2500
    assert [[names[merge.left], names[merge.right]] for merge in ours.merges] == expected


@pytest.mark.parametrize("base", [None, "char", "gpt2", "mistral-v1"])
def test_each_balanced_step_serves_the_group_with_the_most_tokens(base, languages, model_files, tmp_path):
    parallel = {name.removesuffix(".txt"): lines[:5] for name, lines in languages.items()}
    options = {"unit": base or "byte"} if base in (None, "char") else {"base": wb.load_tokenizer(model_files(base))}
    trainer = wb.TextTrainer(languages, balance=parallel, **options)
    trainer.train(trainer.vocab_size + 200).tokenizer().save_pretrained(tmp_path)
    for step in range(0, 200, 33):
        tokenizer = trainer.tokenizer(step)
        costs = {f"{name}.txt": sum(map(len, tokenizer.encode_batch(lines))) for name, lines in parallel.items()}
        assert trainer.merges[step].group == max(costs, key=costs.get)
    resumed = wb.resume(tmp_path, dict(reversed(languages.items())), balance=parallel)
    size = trainer.vocab_size + 100
    served = [(merge, merge.group) for merge in trainer.train(size).merges]
    assert [(merge, merge.group) for merge in resumed.train(size).merges] == served


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"balance": {"en": ["a", "b"], "de": ["a"]}}, "not parallel: 'en' has 2 lines and 'de' has 1"),
        ({"balance": {"en": ["a"], "fr": ["a"]}}, "'fr', but the corpus has 'en', 'de'"),
        ({"balance": {"en": 1}}, "lacks the groups 'de'"),
        ({"balance": {"en": 1, "de": 0}}, "above 0"),
        ({"balance": {"en": 1, "de": 1}, "temperature": 0.5}, "no weights or temperature"),
        ({"weights": {"fr": 2}}, "'fr', but the corpus has"),
        ({"weights": {"en": float("nan")}}, "finite"),
        ({"weights": {"en": 0, "de": 0}}, "corpus is empty"),
        ({"weights": {"en": 1e30}}, "too far apart"),
        ({"temperature": -1}, "not negative"),
        ({"superwords_sample": 9}, "needs superwords_from"),
    ],
)
def test_settings_that_do_not_fit_the_groups_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        wb.TextTrainer({"en": ["one"], "de": ["eins"]}, **options)


@pytest.mark.parametrize("options", [{}, {"unit": "char"}, {"superwords_from": 400}])
def test_a_weight_is_a_repetition_and_is_kept_with_the_run(options, languages, tmp_path):
    repeats = {"hindi.txt": 5, "english.txt": 0}
    repeated = {name: lines * repeats.get(name, 1) for name, lines in languages.items()}
    expected = wb.TextTrainer(repeated, **options).train(600).merges
    wb.TextTrainer(languages, weights={"hindi": 5, "english": 0}, **options).train(500).tokenizer().save_pretrained(
        tmp_path
    )
    assert wb.resume(tmp_path, languages).train(600).merges == expected
    halves = wb.TextTrainer(languages, weights={name: repeats.get(name, 1) / 2 for name in languages}, **options)
    assert [(m.left, m.right, m.count) for m in halves.train(600).merges] == [
        (m.left, m.right, m.count // 2) for m in expected
    ]
    with pytest.raises(ValueError, match="not the corpus"):
        wb.resume(tmp_path, languages | {"hindi.txt": languages["arabic.txt"], "arabic.txt": languages["hindi.txt"]})


def test_under_a_temperature_a_share_is_a_power_of_the_size():
    groups = {"large": ["ab"] * 10_000, "small": ["cd"] * 70}
    counts = {name: wb.count_pieces(documents) for name, documents in groups.items()}
    for temperature in (0, 0.3, 1):
        for corpus in (groups, counts):
            large, small = wb.TextTrainer(corpus, temperature=temperature).candidates()
            assert (large.count, small.count) == pytest.approx((10_000, 10_000 * 0.007**temperature), rel=0.002)


@pytest.mark.kernels
@settings(max_examples=12)
@given(st.lists(st.text("ab", min_size=2, max_size=6), min_size=1, max_size=4), st.sampled_from([0.1, 0.5, 0.8]))
@pytest.mark.filterwarnings("ignore:stopped at")
def test_dropout_gives_each_outcome_with_its_chance(words, dropout):
    tokenizer = wb.TextTrainer(words).train(262).tokenizer()
    ranks = {pair: rank for rank, pair in enumerate(pairs(tokenizer))}
    chances = naive_variants.dropout_chances([char.encode() for char in words[0]], ranks, dropout)
    rows = tokenizer.encode_batch(words[:1] * 5000, dropout=dropout, seed=1)
    seen = Counter(tuple(row.tolist()) for row in rows)
    seen = {tuple(map(tokenizer.token_bytes, ids)): n / 5000 for ids, n in seen.items()}
    assert seen.keys() <= chances.keys()
    assert {outcome: seen.get(outcome, 0) for outcome in chances} == pytest.approx(dict(chances), abs=0.03)


@pytest.mark.parametrize("dropout", [0.1, 0.5])
def test_dropout_gives_the_mean_length_of_tokenizers(dropout, multilingual, tmp_path):
    ours = wb.TextTrainer(multilingual).train(4000).tokenizer()
    peer = tokenizers.Tokenizer.from_file(str(ours.export(tmp_path, "huggingface")))
    peer.model.dropout = dropout
    expected = sum(len(row.ids) for row in peer.encode_batch(multilingual))
    assert sum(map(len, ours.encode_batch(multilingual, dropout=dropout, seed=0))) == pytest.approx(expected, rel=0.01)


def test_dropout_follows_its_seed_on_any_number_of_threads(multilingual):
    tokenizer = wb.TextTrainer(multilingual, special_tokens=["<e>"]).train(2000).tokenizer()
    texts = [f"{text}<e>" for text in multilingual * 2]
    rows = [row.tolist() for row in tokenizer.encode_batch(texts, dropout=0.1, seed=7)]
    with mock.patch.object(threads, "_count_cores", return_value=1):
        assert [row.tolist() for row in tokenizer.encode_batch(texts, dropout=0.1, seed=np.int64(7))] == rows
    assert tokenizer.decode(rows) == texts
    assert rows[0] == tokenizer.encode(texts[0], dropout=0.1, seed=7) != tokenizer.encode(texts[0], dropout=0.1, seed=8)
    assert tokenizer.encode(texts[0], dropout=0.1) != tokenizer.encode(texts[0], dropout=0.1)
    assert tokenizer.encode(texts[0], dropout=1e-12) == tokenizer.encode(texts[0])
    assert tokenizer.encode("the<e>", dropout=1) == [*b"the", 1999]
    with pytest.raises(ValueError, match="from 0 to 1"):
        tokenizer.encode("a", dropout=1.5)


@pytest.mark.parametrize("options", [{}, {"superwords_from": 400}, {"superwords_from": 400, "superwords_sample": 9000}])
@pytest.mark.parametrize("is_itself", [True, False])
def test_a_saved_run_holds_no_parallel_text_and_resumes_with_it(options, is_itself, languages, tmp_path):
    training = {name: [*lines, f"Unrepeatable {name}"] for name, lines in languages.items()}
    parallel = training if is_itself else {name: lines[-6:] for name, lines in training.items()}
    trainer = wb.TextTrainer(training, balance=parallel, **options).train(420)
    trainer.tokenizer().save_pretrained(tmp_path)
    assert "Unrepeatable" not in (tmp_path / "workbench.json").read_text()
    assert (tmp_path / "workbench.json").stat().st_size < 3000
    assert b"Unrepeatable" not in pickle.dumps(trainer.tokenizer())

    with pytest.raises(ValueError, match="balance= is not"):
        wb.resume(tmp_path, training, balance={name: lines[:3] for name, lines in training.items()})
    resumed = [wb.resume(tmp_path, training, balance=parallel), pickle.loads(pickle.dumps(trainer))]
    if is_itself:
        resumed.append(wb.resume(tmp_path, training))
    else:
        with pytest.raises(ValueError, match="pass it as balance="):
            wb.resume(tmp_path, training)
    for each in resumed:
        assert each.train(460).merges == trainer.train(460).merges


def test_resume_takes_no_other_balance_than_the_run_had():
    groups = {"en": ["one"], "de": ["eins"]}
    by_ratios = wb.TextTrainer(groups, balance={"en": 1, "de": 2}).tokenizer()
    assert wb.resume(by_ratios, groups, balance={"en": 1, "de": 2}).step()
    for tokenizer in (by_ratios, wb.TextTrainer(groups).tokenizer()):
        for balance in ({"en": 1, "de": 3}, groups):
            with pytest.raises(ValueError, match="balance="):
                wb.resume(tokenizer, groups, balance=balance)


NUMBERS = ["it cost 100 in 2024, or 1234567 of them"] * 9
FROM_THE_RIGHT = regex.compile(r" ?\p{L}+|\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))|\s|[^\s\p{L}\p{N}]+")


def number_tokens(tokenizer):
    return [token for token in tokenizer.tokenize(NUMBERS[0]) if regex.search(r"\d", token)]


def trained_out(corpus, **options):
    trainer = wb.TextTrainer(corpus, **options)
    while trainer.step():
        pass
    return trainer.tokenizer()


@pytest.mark.filterwarnings("ignore:.*pattern")
@pytest.mark.parametrize("split", ["gpt2", "gpt2-digits", "qwen", "tekken", "o200k", "cl100k", FROM_THE_RIGHT])
def test_the_rule_for_digits_holds_in_both_phases(split, tmp_path):
    wide = trained_out(NUMBERS, split=split, superwords_from=260)
    assert "it cost" in wide.tokenize(NUMBERS[0])[0]
    assert number_tokens(wide) == number_tokens(trained_out(NUMBERS, split=split))
    wide.truncate(2).save_pretrained(tmp_path)
    assert wb.resume(tmp_path, NUMBERS).train(wide.vocab_size).merges == wide.merges


@pytest.mark.filterwarnings("ignore:this vocabulary lacks")
@pytest.mark.parametrize("name", ["SmolLM2-135M-Instruct", "mistral-v1"])
def test_a_model_with_single_digits_keeps_them_under_superwords(name, model_files):
    base = wb.load_tokenizer(model_files(name))
    wide = trained_out(NUMBERS, base=base, superwords_from=base.vocab_size)
    assert wide.vocab_size > base.vocab_size
    assert number_tokens(wide) == number_tokens(base) == [*"10020241234567"]


def test_a_rule_for_digits_that_superwords_cannot_follow_is_refused():
    with pytest.raises(ValueError, match="digits.*split="):
        wb.TextTrainer(NUMBERS, split=regex.compile(r"\p{N}{1,7}|\P{N}+"), superwords_from=260)


@pytest.mark.parametrize("sample", ["prose", "code"])
def test_dropout_costs_superwords_about_what_it_costs_words(sample, tmp_path):
    training, held_out = wb.TextCorpus([wb.load_sample(sample).preview(300_000)]).hold_out(0.1)
    plain = wb.TextTrainer(training).train(2500).tokenizer()
    wide = wb.TextTrainer(training, superwords_from=2000).train(2500).tokenizer()
    exported = wb.load_tokenizer(wide.export(tmp_path, "huggingface"))
    expected, *costs = (wb.analysis.dropout_costs(each, held_out, 0.1) for each in (plain, wide, exported))
    assert expected["growth"][1] > 0.08
    for table in costs:  # in tokens added, since a share would be of superwords' shorter encoding
        assert table["n_tokens"].diff()[1] == pytest.approx(expected["n_tokens"].diff()[1], rel=0.2)
    text = held_out.preview(5000)
    assert wide.encode(text, dropout=1e-12) == wide.encode(text)
    assert wide.encode(text, dropout=1) == list(text.encode())
    assert wide.decode(wide.encode(text, dropout=0.3)) == text


def test_superwords_judge_a_part_by_its_own_size(monkeypatch):
    corpus = wb.load_sample("prose")
    monkeypatch.setattr("workbench.text.bpe.superwords.available_bytes", lambda: 3 * corpus.size)
    assert wb.TextTrainer(corpus.hold_out(0.05)[1], superwords_from=300).train(310).vocab_size == 310
    with pytest.raises(ValueError, match="would not fit"):
        wb.TextTrainer(corpus, superwords_from=300)


def test_a_sample_that_holds_no_text_is_refused():
    groups = {"a": ["ab ab é" * 3], "b": ["cd ef ef"]}
    with pytest.raises(ValueError, match="superwords_sample"):
        wb.TextTrainer(groups, unit="char", temperature=0.5, superwords_from=258, superwords_sample=1).train(310)
