"""Metrics on cases small enough to work out on paper, and against encoding again."""

import csv
import math

import numpy as np
import pandas as pd
import pytest
import tokenization_scorer
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench import analysis

# The pieces are "abc", " abc" twice and " d". The merges are ab (256), abc (257), " abc" (258) and " d" (259).
TEXT = wb.TextCorpus(["abc abc abc d"])


@pytest.fixture(scope="module")
def tokenizer():
    return wb.TextTrainer(TEXT).train(260).tokenizer()


def test_summary(tokenizer):
    entropy = math.log2(0.5**2.5 + 2 * 0.25**2.5) / -1.5
    assert analysis.summary(tokenizer, TEXT) == pytest.approx(
        {
            "vocab_size": 260,
            "n_tokens": 4,
            "bytes_per_token": 13 / 4,
            "fertility": 1,
            "byte_fallback": 0,
            "utilization": 3 / 260,
            "renyi_efficiency_seen": entropy / math.log2(3),
            "renyi_efficiency_vocab": entropy / math.log2(260),
            "n_intermediate": 6,  # a, b, c, d, the space, and ab
            "n_unused": 251,
            "n_unreachable": 0,
        }
    )


def test_special_tokens_and_fallback_bytes_count():
    tokenizer = wb.TextTrainer(["ab"], special_tokens=["<end>"]).train(258).tokenizer()
    metrics = analysis.summary(tokenizer, ["ab<end>é"])
    assert (metrics["n_tokens"], metrics["bytes_per_token"], metrics["byte_fallback"]) == (4, 9 / 4, 0.5)


def test_renyi_efficiency_is_that_of_tokenization_scorer():
    corpus = wb.TextCorpus([wb.load_sample().preview(20_000)])
    tokenizer = wb.TextTrainer(corpus).train(500).tokenizer()
    stream = " ".join(map(str, tokenizer.encode(next(iter(corpus)))))
    expected = tokenization_scorer.score(stream, metric="renyi", power=2.5)
    assert analysis.summary(tokenizer, corpus)["renyi_efficiency_seen"] == pytest.approx(expected)


def test_coverage_and_compression(tokenizer):
    table = analysis.coverage(tokenizer, TEXT)
    assert table["token"].tolist() == [" abc", "abc", " d"]
    assert table["coverage"].tolist() == pytest.approx([8 / 13, 11 / 13, 1])
    assert analysis.compression(tokenizer, TEXT)["n_tokens"].tolist() == [13, 10, 7, 5, 4]


def test_an_unreachable_token():
    serializer = wb.BPESerializer(bins=[3], lookahead=3, merges=[[0, 1], [1, 2], [0, 4]])  # 0 1 2 becomes 3 2
    table = analysis.vocabulary(serializer, [[[0], [1], [2]]])
    assert table["status"].tolist() == ["intermediate", "intermediate", "used", "used", "unused", "unreachable"]


@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match"])
@given(texts=st.lists(st.text("ab é漢", min_size=4, max_size=30), min_size=2, max_size=2))
def test_one_pass_equals_encoding_again_at_each_size(scheme, texts):
    trainer = wb.make_trainer(wb.TextCorpus(texts[:1]), scheme)
    for _ in range(8):
        trainer.step()
    tokenizer, corpus = trainer.tokenizer(), wb.TextCorpus(texts[1:])
    for row in analysis.compression(tokenizer, corpus).itertuples():
        earlier = trainer.tokenizer(row.n_merges)
        ids = earlier.encode(texts[1])
        assert (row.vocab_size, row.n_tokens) == (earlier.vocab_size, len(ids))
        table = analysis.coverage(tokenizer, corpus, n_merges=row.n_merges)
        assert dict(zip(table["id"], table["uses"], strict=True)) == {id: ids.count(id) for id in ids if id >= 0}


def test_groups_parity_and_gini(tokenizer):
    corpus = wb.TextCorpus({"short": ["abc"] * 10, "long": ["xyz"] * 10})
    table = analysis.by_group(tokenizer, corpus)
    assert table[["group", "n_tokens", "parity"]].values.tolist() == [["long", 30, 3], ["short", 10, 1]]
    assert analysis.by_group(tokenizer, corpus, reference="long")["parity"].tolist() == pytest.approx([1, 1 / 3])
    assert "parity" not in analysis.by_group(tokenizer, wb.TextCorpus({"a": ["abc"] * 10, "b": ["d"] * 20}))
    assert (analysis.gini([1, 3]), analysis.gini([2, 2, 2]), analysis.gini([0, 0, 0, 1])) == (0.25, 0, 0.75)
    assert "“long”: it needs 3.00 times the tokens of “short”" in " ".join(
        analysis.findings(tokenizer, corpus, groups=table)
    )


def test_trees_descendants_replay_and_examples(tokenizer):
    tree = analysis.merge_tree(tokenizer, 258)
    assert tree["token"].tolist() == [" abc", " ", "abc", "ab", "c", "a", "b"]
    assert tree["parent"].tolist() == [-1, 0, 0, 2, 2, 3, 3]
    assert tree["count"].tolist() == [2, 0, 3, 3, 0, 0, 0]
    assert analysis.merge_tree(tokenizer, 258, max_nodes=4)["collapsed"].tolist() == [False, False, True]
    assert analysis.descendants(tokenizer, ord("a"))["token"].tolist() == ["a", "ab", "abc", " abc"]
    assert analysis.descendants(tokenizer, ord("a"), n_merges=1)["token"].tolist() == ["a", "ab"]
    assert analysis.replay(tokenizer, "ab abc")[["token", "times"]].values.tolist() == [
        ["ab", 2],
        ["abc", 1],
        [" abc", 1],
    ]
    found = analysis.examples(tokenizer, 256, ["abc abd"])
    assert found[["before", "token", "after"]].values.tolist() == [["abc ", "ab", "d"]]


def test_findings_on_flattening():
    corpus = wb.TextCorpus(["ab " * 1000 + "cdefghijklmnopqrstuvwxyz"])
    trainer = wb.TextTrainer(corpus).train(258)
    assert "Gains have not flattened" in analysis.findings(trainer.tokenizer(), corpus)[1]
    assert "Gains flatten at about 258 tokens" in analysis.findings(trainer.train(272).tokenizer(), corpus)[1]


@pytest.mark.filterwarnings("ignore:stopped at")
def test_sweep_compare_and_overlap(tokenizer):
    trained = analysis.sweep(TEXT, {"vocab_size": [257, 260]}, vocab_size=1)
    assert analysis.compare(trained, TEXT)[["name", "n_tokens"]].values.tolist() == [
        ["vocab_size=257", 10],
        ["vocab_size=260", 4],
    ]
    assert analysis.overlap(trained).values.tolist() == [[1, 1], [257 / 260, 1]]
    mixed = analysis.sweep(TEXT, {"scheme": ["byte", "longest_match"]}, vocab_size=257, split="ascii")
    assert (mixed["scheme=byte"].split, mixed["scheme=longest_match"].scheme) == ("ascii", "longest_match")


def test_csv_keeps_formulas_as_text(tmp_path):
    tokens = ["=1+1", " =1", "-2", "@x", "'", 'a,"b"\n', "007"]
    path = analysis.to_csv(pd.DataFrame({"token": tokens, "n": -np.arange(7)}), tmp_path / "t.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert [row[0] for row in rows] == ["token", "'=1+1", "' =1", "'-2", "'@x", "''", 'a,"b"\n', "007"]
    assert rows[2][1] == -1


def test_groups_of_a_column_add_up_over_batches(tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.analysis.groups._BATCH_CHARS", 10)
    (tmp_path / "t.csv").write_text("kind,text\n" + "short,abc\nlong,xyz d\n" * 10)
    table = analysis.by_group(tokenizer, wb.load_text(tmp_path / "t.csv", group_by="kind"))
    assert table[["group", "n_tokens", "fertility"]].values.tolist() == [["long", 40, 2], ["short", 10, 1]]


def test_unknown_characters_are_reported():
    tokenizer = wb.LongestMatchTrainer(["abc"]).tokenizer()
    assert analysis.summary(tokenizer, ["abc漢"])["unknown"] == 0.25
    assert "25.00% of the tokens are unknown" in analysis.findings(tokenizer, ["abc漢"])[1]


def test_a_report_keeps_any_table_literal(tokenizer, tmp_path):
    report = wb.Report("<i>title</i>")
    report.add("<i>", pd.DataFrame({"id": ["<i>cell"], 7: [["<i>"]]}, index=["<i>row"]), "<i>")
    page = report.save(tmp_path, tokenizer, findings=["<i>"]).read_text("utf-8").split("<body>")[1]
    assert "<i>" not in page and "&lt;i&gt;row" in page and "&lt;i&gt;cell" in page


def test_a_sweep_keeps_values_that_are_spelled_alike():
    bases = [wb.TextTrainer([text]).train(258).tokenizer() for text in ("low lower", "high higher")]
    trained = analysis.sweep(["slow slower"], {"base": bases}, vocab_size=259)
    assert [each.token_label(256) for each in trained.values()] == ["lo", "gh"]
    assert list(analysis.sweep(TEXT, {"vocab_size": [257, 257]}, vocab_size=1)) == ["vocab_size=257"]


def test_every_run_of_a_sweep_gets_all_of_an_iterator():
    splits = {"split": ["gpt2", None]}
    for_all = wb.analysis.sweep(["low lower"], splits, vocab_size=258, special_tokens=iter(["<s>"]))
    in_grid = wb.analysis.sweep(["low lower"], splits | {"special_tokens": [iter(["<s>"])]}, vocab_size=258)
    assert [list(each.special_tokens) for each in [*for_all.values(), *in_grid.values()]] == [["<s>"]] * 4


@pytest.mark.parametrize("analyse", [wb.analysis.by_group, wb.analysis.compression_by_group, wb.plots.by_group])
@pytest.mark.parametrize("corpus", [["low"], {"en": ["low"]}, wb.count_pieces(["low"])])
def test_data_without_groups_is_told_what_has_them(analyse, corpus):
    with pytest.raises(TypeError, match="has no groups; pass a TextCorpus"):
        analyse(wb.ByteTokenizer(), corpus)


def test_what_reads_a_corpus_twice_takes_an_iterator():
    texts = ["low lower lowest"] * 3
    tokenizer = wb.TextTrainer(texts).train(260).tokenizer()
    both = {"one": tokenizer, "other": tokenizer.truncate(1)}
    assert wb.analysis.compression(tokenizer, iter(texts)).equals(wb.analysis.compression(tokenizer, texts))
    assert wb.analysis.compare(both, iter(texts)).equals(wb.analysis.compare(both, texts))
    assert wb.analysis.findings(tokenizer, iter(texts)) == wb.analysis.findings(tokenizer, texts)
    assert len(wb.analysis.sweep(iter(texts), {"split": ["gpt2", "qwen"]}, vocab_size=258)) == 2
