"""What the pictures must get across: their keys, the direction of time and of text, and whose bound a chart has."""

import re

import numpy as np
import pytest

import workbench as wb
from workbench import plots
from workbench.analysis.actions import fit_settings
from workbench.plots.tokens import key_to_pictures, token_html
from workbench.plots.trees import key_to_trees, merge_tree_html

EPISODES = wb.load_sample("actions")[:4]
HEBREW = "שלום"


@pytest.fixture(scope="module")
def words():
    """A tokenizer in which each of these words is one token."""
    with pytest.warns(UserWarning, match="no pair is left"):
        return wb.TextTrainer([f" {HEBREW} עולם מרחבא مرحبا low lower slow"]).train(400).tokenizer()


@pytest.fixture(scope="module", params=["set_bpe", "bpe", "fast", "tube"])
def of_actions(request):
    trainer = wb.make_trainer(EPISODES, request.param, horizon=10, planned_vocab_size=500)
    return trainer.train(max(500, trainer.vocab_size + 50)).tokenizer()


def key_of(figure):
    return figure.layout.xaxis.title.text.replace("<br>", " ")


def from_the_left(tokenizer, figure, level):
    nodes = figure.data[1]
    placed = sorted(zip(nodes.x, nodes.y, nodes.customdata, strict=True))
    return [tokenizer.token_label(id) for _, y, id in placed if y == level]


def test_the_key_to_text_names_only_signs_that_can_occur(words):
    assert all(sign in key_to_pictures(words) for sign in ("␣", "↵", r"\xd0"))
    assert "\\x" not in key_to_pictures(wb.make_trainer(["ab"], "longest_match").tokenizer())
    assert "␣ is" in plots.tokens(words, [32]).data and "␣ is" not in plots.tokens(words, [97]).data
    assert r"\xd7 is" in plots.tokens(words, [0xD7]).data


def test_a_typed_escape_is_text_that_needs_no_key_and_reads_from_the_left():
    tokenizer = wb.TextTrainer([r"\xde"], split=None).train(259).tokenizer()
    tree = plots.merge_tree(tokenizer, 258)
    assert tree.layout.annotations[0].text.startswith(r"\xde") and "one byte" not in key_of(tree)
    assert "".join(from_the_left(tokenizer, tree, 1)) == r"\xde"


def test_a_tree_has_its_key_unless_the_page_shows_it(words):
    (id,) = words.encode(" low")
    for figure in (plots.merge_tree(words, id), plots.forest(words, " low")):
        assert key_of(figure) == f"{key_to_trees(words)} ␣ is a space."


def test_the_key_to_a_tree_suits_its_scheme(of_actions):
    key = key_to_trees(of_actions)
    assert ("+2t" in key) == (of_actions.scheme == "set_bpe")
    assert ("|" in key) == (of_actions.scheme in ("set_bpe", "bpe"))
    assert ("frequencies" in key) == (of_actions.scheme == "fast")
    assert key_of(plots.merge_tree(of_actions, of_actions.vocab_size - 1)) == key


def test_the_key_to_a_model_without_counts_has_none(tmp_path, words):
    words.export(tmp_path, format="huggingface")
    assert "×" in key_to_trees(words) and "×" not in key_to_trees(wb.load_tokenizer(tmp_path / "tokenizer.json"))


@pytest.mark.parametrize("of_actions", ["set_bpe", "bpe", "fast"], indirect=True)
def test_a_picture_and_a_footprint_have_their_cells_in_the_same_places(of_actions):
    for id in range(of_actions.vocab_size - 20, of_actions.vocab_size):
        grid = np.array(plots.footprint(of_actions, id).data[0].z, float)
        cells = re.findall(r'<rect x="(\S+)" y="(\S+)" width="(\S+)" height="(\S+)"', token_html(of_actions, id))
        x, y, width, height = np.array(cells, float).T
        rows, columns = np.nonzero(~np.isnan(grid.T))[::-1]
        assert x / width * 0.88 == pytest.approx(columns, rel=0.01)
        assert y / height * 0.88 == pytest.approx(rows, rel=0.01)


def test_fast_stacks_a_chunk_s_tokens_over_the_steps_that_it_lasts():
    tokenizer = wb.make_trainer(EPISODES, "fast", horizon=10, order=1).train(500).tokenizer()
    episode = EPISODES[0]
    stacks = plots.tiling(tokenizer, episode, steps=range(25, 45)).data[0]
    assert list(stacks.x) == [19.5, 29.5, 39.5, 49.5]
    for first, column in zip((20, 30, 40), np.transpose(stacks.customdata), strict=True):
        assert column[column >= 0].tolist() == tokenizer.encode(episode[first : first + 10], start=episode[first - 1])


def test_a_reconstruction_is_what_the_tokens_decode_to(of_actions):
    episode = EPISODES[0][:40]
    decoded = []
    for first in range(0, 40, 10):
        start = episode[max(first - 1, 0)]
        decoded.append(of_actions.decode(of_actions.encode(episode[first : first + 10], start=start), start=start))
    drawn = [trace.y for trace in plots.reconstruction(of_actions, episode).data[1::2]]
    assert np.transpose(drawn) == pytest.approx(np.concatenate(decoded))


@pytest.mark.parametrize(("word", "is_leftward"), [(f" {HEBREW}", True), (" مرحبا", True), (" lower", False)])
def test_a_token_s_parts_stand_as_they_are_read(words, word, is_leftward):
    (id,) = words.encode(word)
    nodes = plots.merge_tree(words, id, max_width=200).data[1]
    leaves = [token for _, token in sorted(zip(nodes.x, nodes.customdata, strict=True)) if token < 256]
    assert bytes(leaves[::-1] if is_leftward else leaves) == word.encode()
    boxes = re.findall(r'data-action="(\d+)"[^>]*left:(\d+)px', merge_tree_html(words, id, max_width=200))
    assert [int(token) for token, _ in sorted(boxes, key=lambda box: int(box[1])) if int(token) < 256] == leaves


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f" {HEBREW} עולם", [" עולם", f" {HEBREW}"]),
        (f" {HEBREW} low slow עולם", [" עולם", " low", " slow", f" {HEBREW}"]),
        (f" low {HEBREW} עולם slow", [" low", " עולם", f" {HEBREW}", " slow"]),
        (f" {HEBREW} 12!", ["!", "1", "2", " ", f" {HEBREW}"]),
        ("aא!", ["a", r"\x90", r"\xd7", "!"]),
        (r"a\xde", ["a", "\\", "x", "d", "e"]),
    ],
)
def test_a_forest_runs_as_its_text_does(words, text, expected):
    tokenizer = wb.ByteTokenizer() if text.startswith("a") else words
    assert from_the_left(tokenizer, plots.forest(tokenizer, text), 0) == expected


def test_a_forest_from_the_right_goes_on_at_the_right(words):
    nodes = plots.forest(words, f" {HEBREW}" * 3, max_width=100).data[1]
    (first, top), (second, _), (third, lower) = list(zip(nodes.x, nodes.y, strict=True))[:3]
    assert second < first == pytest.approx(third) and lower > top


def test_each_descendant_stands_under_a_part_of_it_and_says_what_it_joins():
    tokenizer = wb.TextTrainer(["ab", "ab", "ab", "ac", "ac", "abd"]).train(259).tokenizer()
    figure = plots.descendants(tokenizer, ord("a"))
    labels, bands, _, captions = figure.data
    assert labels.text == ("a", "ab = a + b", "abd = ab + d", "ac = a + c")
    assert (bands.customdata, list(bands.base / bands.base[1])) == ((97, 256, 258, 257), [0, 1, 2, 1])
    assert [text for text in captions.text if text] == ["#1 ×4", "#3 ×1", "#2 ×2"]
    assert "more" not in key_of(plots.descendants(tokenizer, ord("a"), max_nodes=4))
    cut = plots.descendants(tokenizer, ord("a"), max_nodes=3)
    assert cut.data[1].customdata == (97, 256, 257) and "more" in key_of(cut)


def test_of_many_groups_only_the_costliest_and_the_cheapest_are_picked_out():
    corpus = wb.TextCorpus({f"g{n}": ["x" * n * (line + 1) for line in range(10)] for n in range(1, 13)})
    figure = plots.compression_by_group(wb.ByteTokenizer(), corpus)
    assert [curve.y[-1] for curve in figure.data] == [55 * n for n in range(12, 0, -1)]
    assert [curve.hovertemplate.split("<")[0] for curve in figure.data] == [f"g{n}" for n in range(12, 0, -1)]
    named = [curve for curve in figure.data if curve.showlegend is not False]
    assert [curve.name for curve in named] == ["g12", "g11", "g10", "6 others", "g3", "g2", "g1"]
    assert len({curve.line.color for curve in named}) == len({curve.line.color for curve in figure.data}) == 7
    assert "12.00 times" in figure.layout.title.text


def test_the_bins_of_any_tokenizer_are_those_of_its_table(of_actions):
    drawn = np.array(plots.bin_use(of_actions, EPISODES).data[0].customdata)
    assert drawn.sum() == wb.analysis.bin_use(of_actions, EPISODES)["uses"].sum() > 0


def test_an_overlap_names_its_rows_and_its_columns(words):
    layout = plots.overlap({"bytes": words.truncate(0), "words": words}).layout
    assert layout.xaxis.ticktext == layout.yaxis.ticktext == ("bytes", "words")


@pytest.mark.parametrize(
    ("scheme", "options", "is_default"), [("fast", {}, True), ("tube", {}, True), ("tube", {"max_error": 0.02}, False)]
)
def test_a_rate_chart_says_whose_bound_it_has(scheme, options, is_default):
    quantizer = wb.make_trainer(EPISODES, scheme, **options).tokenizer().quantizer
    table = wb.analysis.rate_distortion(EPISODES, error_factors=[4], fast_scales=[2], **fit_settings(quantizer))
    caption = table.attrs["caption"]
    assert ("is the default, 0.5%" in caption, "was given: 0.02." in caption) == (is_default, not is_default)
    assert ("default" in plots.rate_distortion(table).layout.xaxis.title.text) == is_default
    assert "your" not in caption


def test_candidates_that_are_bytes_have_their_key_and_stay_in_order():
    layout = plots.candidates(wb.TextTrainer(["ש" * 3]), 1).layout
    assert layout.yaxis.ticktext == (r"\xd7 + \xa9",) and r"\xd7 is one byte" in layout.xaxis.title.text
