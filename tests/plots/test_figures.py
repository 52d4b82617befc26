import itertools

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench import plots

TEXT = wb.TextCorpus(["abc abc abc d"])


@pytest.fixture(scope="module")
def trainer():
    return wb.TextTrainer(TEXT).train(260)


def test_curves_and_bars_plot_the_numbers(trainer):
    tokenizer = trainer.tokenizer()
    curve = plots.compression(tokenizer, TEXT, n_merges=1)
    assert list(curve.data[0].x) == [256, 257, 258, 259, 260]
    assert list(curve.data[0].y) == pytest.approx([1, 1.3, 13 / 7, 2.6, 3.25])
    assert curve.layout.shapes[0].x0 == 257
    assert list(plots.coverage(tokenizer, TEXT).data[0].y) == pytest.approx([8 / 13, 11 / 13, 1])
    assert list(plots.rank_frequency(tokenizer, TEXT).data[0].y) == [2, 1, 1]
    assert list(plots.token_lengths(tokenizer, TEXT, n_merges=1).data[1].y) == [0.7, 0.3]
    bars = plots.candidates(trainer, 3, n_merges=0)
    assert (bars.layout.yaxis.ticktext, bars.data[0].x) == (("a + b", "b + c", "␣ + a"), (3, 3, 2))
    assert plots.coverage(tokenizer, TEXT).layout.title.text == "Tokens needed: 1 to cover 50%, and 3 for 90%"
    assert plots.overlap({"1": trainer.tokenizer(0), "2": tokenizer}).data[0].z[1][0] == 256 / 260


def test_a_tree_has_its_nodes_and_edges(trainer):
    edges, nodes = plots.merge_tree(trainer.tokenizer(), 258).data
    assert nodes.customdata == (258, 32, 257, 256, 99, 97, 98)
    assert (nodes.y, len(edges.x)) == ((0, 1, 1, 2, 2, 3, 3), 3 * 6)
    assert plots.forest(trainer.tokenizer(), "abc d").data[1].customdata[:2] == (257, 259)
    assert plots.descendants(trainer.tokenizer(), 97).data[1].customdata == (97, 256, 257, 258)


def test_a_deep_tree_collapses_without_overlap():
    tokenizer = wb.TextTrainer(["a" * 4096]).train(268).tokenizer()
    boxes = plots.merge_tree(tokenizer, 267).layout.annotations
    assert any("▸" in box.text for box in boxes)
    for one, other in itertools.combinations(boxes, 2):
        assert one.y != other.y or abs(one.x - other.x) >= len(one.text.split("<br>")[0])


def test_markup_in_tokens_and_names_stays_literal():
    corpus = wb.TextCorpus({"<b>$x$": ["<b>$x$%{x}"], "plain": ["x"]})
    trainer = wb.TextTrainer(corpus, split=None).train(265)
    tokenizer = trainer.tokenizer()
    figures = [
        plots.merge_tree(tokenizer, 264),
        plots.descendants(tokenizer, ord("<")),
        plots.coverage(tokenizer, corpus),
        plots.by_group(tokenizer, corpus),
        plots.candidates(trainer, n_merges=8),
        plots.compression({"<b>$x$": tokenizer}, corpus),
        plots.overlap({"<b>$x$": tokenizer}),
        plots.forest(tokenizer, "שלום <b>$x$"),
        plots.compression_by_group(tokenizer, corpus),
    ]
    for figure in figures:
        content = str(figure.to_dict())
        assert "&lt;" in content and "<b>" not in content and "$" not in content


def test_action_figures():
    quantizer = wb.Quantizer([[-2, 0, 2], [0, 1]], max_error=1, order=[1, 0], names=["x", "grip"])
    serializer = wb.SetBPESerializer(bins=[3, 2], lookahead=3, temporal_merges=[[2, 4, 2]])
    tokenizer, episode = wb.ActionTokenizer(quantizer, serializer), np.array([[0, 0], [2.5, 0], [2, 0], [2, 1]])
    assert plots.footprint(tokenizer, 5).data[0].z == ([1, None, None], [None, None, 1])
    assert [trace.y for trace in plots.motion(tokenizer, 5).data] == [(0, 2, 2, 2), (0, 0, 0, 1)]
    assert plots.tiling(tokenizer, episode).data[0].customdata == ([1, 5, 1, 1], [3, 3, 3, 5])
    assert [list(trace.y) for trace in plots.reconstruction(quantizer, episode).data[:2]] == [
        [0, 2.5, 2, 2],
        [0, 2, 2, 2],
    ]
    for subject in (quantizer, tokenizer):
        assert plots.bin_use(subject, [episode]).data[0].customdata == ([0, 3, 1], [0, 3, 1])

    columns = ["scheme", "setting", "tokens_per_step", "worst_error_bounds", "rms_error_share", "n_clipped"]
    traces = plots.rate_distortion(pd.DataFrame([["fast", 10, 3, 0.2, 0.1, 4]], columns=columns)).data
    assert [(each.x, each.y, each.marker.symbol) for each in traces if each.name == "FAST"] == [
        ((0.2,), (3,), ("circle-open",)),
        ((0.1,), (3,), ("circle-open",)),
    ]
