"""Lists, searches and findings that could mislead."""

import html
import pickle
import re

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench import analysis
from workbench.analysis.actions import short_label
from workbench.analysis.coverage import waste
from workbench.analysis.examples import search_tokens
from workbench.analysis.findings import Caution
from workbench.plots.tokens import token_html

PROSE = wb.load_sample("prose")
LANGUAGES = wb.load_sample("languages")


@pytest.fixture(scope="module")
def tokenizer():
    return wb.TextTrainer(PROSE).train(1500).tokenizer()


def cautions(*arguments, **options):
    return [each for each in analysis.findings(*arguments, **options) if isinstance(each, Caution)]


@pytest.mark.parametrize("letter", "etr")
def test_a_letter_that_is_mostly_merged_has_examples(letter):
    corpus = wb.TextCorpus(["tree " * 3000 + f"1{letter}2 3{letter}4"])
    tokenizer = wb.TextTrainer(corpus).train(260).tokenizer()
    found = analysis.examples(tokenizer, ord(letter), corpus)
    assert [(row.before[-1], row.token, row.after[0]) for row in found.itertuples()] == [
        ("1", letter, "2"),
        ("3", letter, "4"),
    ]
    assert all(ord(letter) in tokenizer.encode(passage) for passage in found.attrs["passages"])


def test_waste_is_judged_by_use_on_the_whole_of_a_small_corpus(tokenizer):
    _, held_out = PROSE.hold_out(0.05)
    uses = np.bincount(np.concatenate(tokenizer.encode_batch(PROSE)), minlength=1500)
    found = waste(tokenizer, held_out, PROSE)
    assert sorted(np.concatenate(list(found.ids.values()))) == np.flatnonzero(uses < 5).tolist()
    assert found.n_tokens == uses.sum()
    assert found.ids["atoms"].max() < 256 <= min(found.ids["rare"].min(), found.ids["intermediate"].min())


def test_findings_say_when_the_data_is_too_small():
    tiny = wb.TextCorpus([f"one two thre{at}" for at in range(10)])
    small, rough = cautions(wb.ByteTokenizer(), tiny.hold_out(0.1)[1], whole=tiny)
    assert "Too little data" in small and "only 130 tokens" in small and "2,600" in small
    assert "only 13 tokens" in rough
    assert cautions(wb.ByteTokenizer(), PROSE.hold_out(0.2)[1], whole=PROSE) == []
    (seen,) = cautions(wb.ByteTokenizer(), PROSE, whole=PROSE)
    assert seen.startswith("Nothing was held out")


def test_findings_tell_what_superwords_and_balance_did():
    wide = wb.TextTrainer(PROSE, superwords_from=500).train(600).tokenizer()
    share = np.mean(np.concatenate(wide.encode_batch(PROSE)) >= 500)
    assert f"The 100 that were learned since make up {share:.1%} of" in " ".join(analysis.findings(wide, PROSE))
    fair = wb.TextTrainer(LANGUAGES, balance=LANGUAGES).train(400)
    served = pd.Series([merge.group for merge in fair.merges]).value_counts()
    expected = f"“{served.index[0]}” had the most: {served.iloc[0]} of 144."
    assert expected in " ".join(analysis.findings(fair.tokenizer(), LANGUAGES))


def test_dropout_costs_are_those_of_encoding(tokenizer):
    texts = ["one of the reasons", "and another"]
    table = analysis.dropout_costs(tokenizer, texts, [1, 0.3], seed=5)
    lengths = [sum(map(len, tokenizer.encode_batch(texts, dropout=chance, seed=5))) for chance in (0, 0.3, 1)]
    assert table["n_tokens"].tolist() == lengths and lengths[0] < lengths[1] < lengths[2] == 29
    with pytest.raises(ValueError, match="dropout"):
        analysis.dropout_costs(tokenizer, texts, 1.5)
    with pytest.raises(ValueError, match="longest_match"):
        analysis.dropout_costs(wb.make_trainer(texts, "longest_match").tokenizer(), texts)


@pytest.mark.parametrize(
    ("query", "first"),
    [("the", ["the", " the", " The", "The"]), (" the", [" the", " The"]), ("␣the", [" the"]), ("↵", ["\n"])],
)
def test_a_search_finds_the_very_token_first(query, first):
    tokenizer = wb.TextTrainer(["the\nThe\n then the The their other"]).train(267).tokenizer()
    ids = np.arange(tokenizer.vocab_size)[::-1]
    labels = [tokenizer.token_label(id) for id in ids[search_tokens(tokenizer, ids, query)]]
    assert labels[: len(first)] == first


def test_a_search_finds_the_negative_ids_of_longest_match():
    tokenizer = wb.LongestMatchTrainer(["the then"]).tokenizer()
    ids = np.array(sorted(tokenizer.vocab.values()))
    for id in ids.tolist():
        assert ids[search_tokens(tokenizer, ids, tokenizer.token_label(id))[0]] == id


def test_a_group_of_empty_documents_has_no_curve():
    corpus = wb.TextCorpus({"blank": [""], "full": ["text"]})
    assert analysis.compression_by_group(wb.ByteTokenizer(), corpus)["group"].tolist() == ["full"]
    with pytest.raises(ValueError, match="corpus is empty"):
        analysis.transitions(corpus, [""], vocab_size=258)


def test_the_list_of_descendants_is_whole(tokenizer):
    everything = analysis.descendants(tokenizer, ord("e"), max_nodes=10**6, n_merges=1200)["id"][1:]
    assert len(everything) > 500
    assert sorted(tokenizer.vocabulary.descendant_ids([ord("e")], 1200)) == sorted(everything)


def test_a_table_shows_white_space_and_keeps_the_tokens():
    table = analysis.coverage(wb.ByteTokenizer(), ["   \n\n\t"])
    for shown in (table.head(3), table.set_index("token")):
        assert re.findall("<t[dh]>([␣↵⇥])</t[dh]>", shown._repr_html_()) == ["␣", "↵", "⇥"]
    assert table["token"].tolist() == [" ", "\n", "\t"]
    assert b"workbench" not in pickle.dumps(table)


def test_a_picture_has_a_tokens_cells_where_they_lie():
    names = [f"<joint {number}>" for number in range(20)]
    quantizer = wb.Quantizer([[-1, 0, 1]] * 20, max_error=0.5, order=1, names=names)
    serializer = wb.SetBPESerializer(bins=[3] * 20, lookahead=2, spatial_merges=[], temporal_merges=[[11, 30, 1]])
    tokenizer = wb.ActionTokenizer(quantizer, serializer)
    picture = token_html(tokenizer, 60)
    cells = re.findall(r'<rect x="([\d.]+)" y="([\d.]+)"[^>]*fill="(#\w+)"', picture)
    places = [(float(x) / 8, round(float(y) / 1.8, 2), fill) for x, y, fill in cells]
    assert places == [(0, 3, "#e8710a"), (1, 10, "#2f7ed8")]
    assert "<joint" not in picture and "<joint 3> +1\n<joint 10> -1" in html.unescape(picture)
    assert short_label(tokenizer, 60) == "d3:1|d10:-1"
    with pytest.raises(ValueError, match="61"):
        wb.plots.tokens(tokenizer, [61])


def test_a_forest_wraps_and_says_what_it_leaves_out(tokenizer):
    sentence = "one of the reasons " * 5
    n_tokens = len(tokenizer.encode(sentence))
    whole = wb.plots.forest(tokenizer, sentence, max_tokens=n_tokens, max_width=60)
    assert whole.layout.title.text is None and whole.layout.meta["min_width"] < 460
    assert sum(box.bgcolor == "#c25a00" for box in whole.layout.annotations) >= 20
    assert wb.plots.forest(tokenizer, sentence).layout.title.text == f"The first 16 of {n_tokens} tokens"


def test_a_small_vocabulary_stays_readable_beside_a_large_one():
    large = wb.TextTrainer(PROSE).train(3000)
    pair = {"small": large.tokenizer(20), "large": large.tokenizer(), "nearly": large.tokenizer(2740)}
    assert wb.plots.compression(pair, PROSE).layout.xaxis.type == "log"
    labels = [html.unescape(each.text) for each in wb.plots.overlap(pair).layout.annotations]
    assert labels[3:6] == ["9%", "100%", ">99%"]


def test_the_end_of_a_single_log_is_held_out_and_every_curve_crosses_the_bound():
    generator = np.random.default_rng(0)
    log = np.cumsum(generator.uniform(-1, 1, (500, 2)), axis=0)
    log[400:] = log[399] + log[:100][::-1] - log[99]  # backwards, so that no chunk comes again
    terms = {"vocab_size": 600, "horizon": 10, "max_error": 0.1}
    table = analysis.rate_distortion([log], **terms)
    pd.testing.assert_frame_equal(table, analysis.rate_distortion([log[:400]], [log[400:]], **terms))
    assert "the last 100 of the log's 500 steps" in table.attrs["caption"]
    assert table.groupby("scheme")["within_bound"].nunique().tolist() == [2] * 5
    assert [shape.x0 for shape in wb.plots.rate_distortion(table).layout.shapes] == [1]


def test_a_fast_token_is_drawn_at_the_frequency_where_it_is_used():
    wave = np.cos(np.pi * 3 * (np.arange(10) + 0.5) / 10)[:, None]
    episodes = wb.load_actions([wave, -wave, wave])
    tokenizer = wb.make_trainer(episodes, "fast", horizon=10, order=0).tokenizer()
    motion = analysis.motion(tokenizer, tokenizer.encode(wave)[3], episodes)
    assert motion.iloc[:, 0].to_numpy() == pytest.approx(wave[:, 0], abs=0.05)
    assert motion.attrs["place"].startswith("From frequency 3 ")


def test_a_tiling_has_one_colour_for_each_token_and_whole_names():
    names = [f"action.joints[{number}]" for number in range(7)]
    episodes = wb.Episodes(list(wb.load_sample("actions")[:3]), 20, names)
    tokenizer = wb.make_trainer(episodes, "tube").train(250).tokenizer()
    pairs = set()
    for episode in episodes:
        figure = wb.plots.tiling(tokenizer, episode)
        tiles = figure.data[0]
        for id, shade in zip(np.ravel(tiles.customdata), np.ravel(tiles.z), strict=True):
            assert np.isnan(shade) == (id < 0)
            if id >= 0:
                pairs.add((id, tiles.colorscale[2 * int(shade)][1]))
    ids, colours = zip(*pairs, strict=True)
    assert len(pairs) == len(set(ids)) == len(set(colours)) > 50
    assert list(figure.layout.yaxis.ticktext) == names
    assert [each.text for each in wb.plots.reconstruction(tokenizer, episodes[0]).layout.annotations] == names


def test_examples_of_an_id_that_does_not_exist_are_refused():
    episodes = wb.load_actions([[[0.0], [1.0]]])
    with pytest.raises(ValueError, match="99"):
        wb.analysis.examples(wb.make_trainer(episodes, "bpe").tokenizer(), 99, episodes)


def test_dropout_costs_tell_of_bytes_that_they_leave_out(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "aa": 1}')
    (tmp_path / "merges.txt").write_text("a a\n")
    with pytest.warns(UserWarning):
        tokenizer = wb.load_tokenizer(tmp_path)
    with pytest.warns(UserWarning, match="were left out: 2"):
        assert wb.analysis.dropout_costs(tokenizer, ["aabb"], 1)["n_tokens"].tolist() == [1, 2]


def test_only_groups_that_say_the_same_thing_are_ranked():
    languages = {name: list(group) for name, group in wb.load_sample("languages").groups.items()}
    code = wb.load_sample("code").preview(20_000)
    corpus = wb.TextCorpus({"code": [code], **languages})
    training, held_out = corpus.hold_out(0.2)
    tokenizer = wb.TextTrainer(training).train(600).tokenizer()
    table = wb.analysis.by_group(tokenizer, held_out)
    costs = {name: sum(map(len, tokenizer.encode_batch(held_out.groups[name]))) for name in languages}
    assert table["group"].tolist() == [*sorted(costs, key=costs.get, reverse=True), "code"]
    assert table["parity"].isna().tolist() == [False] * 8 + [True]
    assert wb.analysis.gini(table["parity"]) == pytest.approx(wb.analysis.gini(list(costs.values())))
    said = " ".join(wb.analysis.findings(tokenizer, held_out, groups=table))
    assert f"worst-served group is “{max(costs, key=costs.get)}”" in said
    assert "code" not in wb.plots.by_group(table).layout.yaxis.ticktext
    assert len(wb.plots.compression_by_group(tokenizer, held_out).data) == 8


def test_shards_of_equal_length_are_not_taken_for_translations():
    lines = [line for line in wb.load_sample("prose").preview(100_000).splitlines() if line.strip()]
    corpus = wb.TextCorpus({f"shard {at}": lines[200 * at : 200 * at + 200] for at in range(4)})
    tokenizer = wb.TextTrainer(corpus).train(300).tokenizer()
    table = wb.analysis.by_group(tokenizer, corpus)
    assert "parity" not in table and table["group"].tolist() == list(corpus.groups)
    assert "worst" not in " ".join(wb.analysis.findings(tokenizer, corpus, groups=table))
    assert "gini" not in wb.analysis.compare({"one": tokenizer}, corpus)


def test_a_comparison_says_what_the_shortest_encoding_costs():
    prose = wb.load_sample("prose")
    trainer = wb.TextTrainer(prose).train(900)
    table = wb.analysis.compare({"small": trainer.tokenizer(44), "large": trainer.tokenizer()}, prose)
    shortest, other, *_ = wb.analysis.findings(trainer.tokenizer(), prose, comparison=table)
    assert "“large” gives the shortest encoding, with a vocabulary of 900" in shortest
    growth = table["n_tokens"][0] / table["n_tokens"][1] - 1
    assert other == f"“small” needs {growth:.1%} more tokens, with a vocabulary of 300."
