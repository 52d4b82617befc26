"""`n_merges=` gives what the truncated tokenizer gives, whatever the tokenizer."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench import analysis, plots

IMPORTED = Path(__file__).parents[1] / "fixtures" / "text" / "imported"
TRAINING = ["the other é漢 then the<end> these é漢é hot thethe"] * 2
TEXT = wb.TextCorpus({"one": ["the other hot he abc bc abcd"], "two": ["then th thethe cab ab"]})
MIXED = wb.TextCorpus({"one": ["the other é漢 ü<end> hot"], "two": ["then é漢é thethe abc"]})


def imported(folder, merges, ids, ignore_merges=False):
    """A `tokenizer.json` that has the bytes at 0–255, these further ids, and a special token at 600."""
    path = wb.TextTrainer(["a"]).tokenizer().export(folder, "huggingface")
    content = json.loads(path.read_text("utf-8"))
    content["model"]["vocab"] |= {**ids, "<end>": 600}
    content["model"] |= {"merges": [merge.split() for merge in merges], "ignore_merges": ignore_merges}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    content["added_tokens"] = [{"id": 600, "content": "<end>", **flags}]
    path.write_text(json.dumps(content), "utf-8")
    return wb.load_tokenizer(path)


def with_gaps(folder):
    return imported(folder, ["t h", "a b", "th e", "ab c"], {"th": 500, "ab": 300, "the": 257, "abc": 400, "zz": 310})


def trained(corpus, scheme, n_merges, **settings):
    trainer = wb.make_trainer(corpus, scheme, **settings)
    return trainer.train(trainer.vocab_size + n_merges).tokenizer()


def episodes():
    steps = np.arange(24).reshape(-1, 1)
    return wb.load_actions([np.sin(steps / [3, 5] + phase) for phase in range(3)], fps=4)


def on_actions(scheme, **settings):
    return trained(episodes(), scheme, 6, horizon=4, **settings), episodes()


CASES = {
    "byte": lambda folder: (trained(TRAINING, "byte", 8, special_tokens=["<end>"]), MIXED),
    "char": lambda folder: (trained(TRAINING, "char", 10, special_tokens=["<end>"]), MIXED),
    "extended": lambda folder: (trained(TRAINING, "byte", 4, base=trained(TEXT, "byte", 3)), MIXED),
    "extended_char": lambda folder: (trained(TRAINING, "char", 8, base=trained(TEXT, "char", 3)), MIXED),
    "gaps": lambda folder: (with_gaps(folder), MIXED),
    "extended_gaps": lambda folder: (trained(TRAINING, "byte", 3, base=with_gaps(folder)), MIXED),
    "used_before_made": lambda folder: (
        imported(folder, ["ab c", "t h", "a b", "th e"], {"abc": 256, "th": 300, "ab": 500, "the": 258}),
        TEXT,
    ),
    "made_twice": lambda folder: (
        imported(folder, ["b c", "a b", "ab c", "a bc"], {"bc": 256, "ab": 257, "abc": 258}),
        wb.TextCorpus({"one": ["ab bc"], "two": ["c"]}),
    ),
    "ignore_merges": lambda folder: (
        imported(folder, ["b c", "a b", "ab c"], {"bc": 256, "ab": 270, "abc": 258, "the": 280}, ignore_merges=True),
        TEXT,
    ),
    "fixture": lambda folder: (wb.load_tokenizer(IMPORTED), wb.TextCorpus({"one": ["the other"], "two": ["hot he"]})),
    "longest_match": lambda folder: (trained(TRAINING, "longest_match", 6), MIXED),
    "non_negative": lambda folder: (trained(TRAINING, "longest_match", 6).with_non_negative_ids(), MIXED),
    "set_bpe": lambda folder: on_actions("set_bpe", max_error=0.2),
    "bpe": lambda folder: on_actions("bpe", max_error=0.2),
    "fast": lambda folder: on_actions("fast", scale=2),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    return CASES[request.param](tmp_path_factory.mktemp("imported"))


def test_tables_equal_those_of_the_truncated_tokenizer(case):
    tokenizer, corpus = case
    for n_merges in range(tokenizer.n_merges + 1):
        earlier = tokenizer.truncate(n_merges)
        assert analysis.summary(tokenizer, corpus, n_merges=n_merges) == analysis.summary(earlier, corpus)
        for table in (analysis.vocabulary, analysis.coverage, analysis.by_group):
            pd.testing.assert_frame_equal(table(tokenizer, corpus, n_merges=n_merges), table(earlier, corpus))
        tokens = analysis.vocabulary(earlier)
        pd.testing.assert_frame_equal(analysis.vocabulary(tokenizer, n_merges=n_merges), tokens)
        ever_merged = set(analysis.merge_tree(tokenizer, tokens.query("length > 1")["id"].tolist())["id"])
        for id in ever_merged.intersection(tokens["id"]):
            found = analysis.descendants(tokenizer, id, n_merges=n_merges)
            assert found.to_dict() == analysis.descendants(earlier, id).to_dict()


def test_figures_equal_those_of_the_truncated_tokenizer(case):
    tokenizer, corpus = case
    earlier = tokenizer.truncate(2)
    for draw in (plots.coverage, plots.rank_frequency, plots.token_lengths, plots.by_group):
        assert draw(tokenizer, corpus, n_merges=2).to_json() == draw(earlier, corpus).to_json()
    mark = plots.compression(tokenizer, corpus, n_merges=2).layout.shapes[0]
    assert mark.x0 == analysis.summary(earlier, corpus)["vocab_size"]


def test_the_curve_counts_the_tokens_that_exist(case):
    tokenizer, corpus = case
    for row in analysis.compression(tokenizer, corpus).itertuples():
        earlier = tokenizer.truncate(row.n_merges)
        n_existing = len(earlier.vocab) if earlier.domain == "text" else earlier.vocab_size
        metrics = analysis.summary(earlier, corpus)
        assert (row.vocab_size, row.n_tokens) == (n_existing, metrics["n_tokens"])
        assert metrics["vocab_size"] == n_existing


def test_gaps_in_the_ids_are_not_tokens(tmp_path):
    tokenizer = with_gaps(tmp_path)
    assert tokenizer.truncate(1).vocab_size == 601
    metrics = analysis.summary(tokenizer, ["th"], n_merges=1)
    assert (metrics["vocab_size"], metrics["utilization"]) == (259, 1 / 259)  # the bytes, th, zz and <end>


def test_a_token_that_is_not_made_yet_has_no_descendants():
    tokenizer = trained(["low lower lowest"], "byte", 3)
    assert analysis.descendants(tokenizer, 257, n_merges=1)["token"].tolist() == ["low"]


def test_candidates_equal_those_of_a_shorter_run():
    longer = wb.TextTrainer(TRAINING).train(262)
    shorter = wb.TextTrainer(TRAINING).train(258)
    pd.testing.assert_frame_equal(analysis.candidates(longer, n_merges=2), analysis.candidates(shorter))
