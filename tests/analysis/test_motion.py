import numpy as np
import pytest

import workbench as wb
from workbench import analysis
from workbench.support.messages import settings_in

EPISODE = np.array([[0, 1], [0, 1], [1, 1], [0, 1], [0, 1], [1, 0]], float)


@pytest.fixture(scope="module")
def tokenizer():
    """The episode's ids are 6, 3, 6, 2. Token 6 is two whole steps and the first cell of the third."""
    serializer = wb.SetBPESerializer(
        bins=[2, 2], lookahead=3, spatial_merges=[[0, 3]], temporal_merges=[[4, 1, 1], [4, 5, 1]]
    )
    return wb.ActionTokenizer(wb.Quantizer([[0, 1], [0, 1]], max_error=0.25, order=0, names=["x", "y"]), serializer)


def test_tiling_rates_and_examples(tokenizer):
    episodes = wb.load_actions([EPISODE], fps=30)
    assert analysis.tiling(tokenizer, EPISODE)["id"].tolist() == [6, 6, 6, 6, 6, 3, 6, 6, 6, 6, 6, 2]
    assert analysis.summary(tokenizer, episodes)["tokens_per_second"] == pytest.approx(4 / 6 * 30)
    assert analysis.compression(tokenizer, episodes)["n_tokens"].tolist() == [12, 8, 6, 4]
    assert analysis.examples(tokenizer, 2, episodes)[["episode", "step"]].values.tolist() == [[0, 5]]
    assert analysis.bin_use(tokenizer.quantizer, episodes)["uses"].tolist() == [4, 2, 1, 5]


def test_errors_count_what_is_clipped(tokenizer):
    table = analysis.errors(tokenizer.quantizer, [[[0.2, 1], [0, 3]]])
    assert table["worst_error"].tolist() == [0.2, 2]
    assert table["rms_error"].tolist() == pytest.approx([0.02**0.5, 2**0.5])
    assert table["n_clipped"].tolist() == [0, 1]


def test_motion_adds_up_moves():
    quantizer = wb.Quantizer([[-2, 0, 2]] * 2, max_error=1, order=[1, 2])
    serializer = wb.BPESerializer(bins=[3, 3], lookahead=2, merges=[[2, 5], [6, 6]])
    assert analysis.motion(wb.ActionTokenizer(quantizer, serializer), 7).values.tolist() == [[2, 2], [4, 6]]


def test_rate_distortion_is_on_equal_terms():
    training, held_out = wb.load_sample("actions")[:10].hold_out(0.2)
    table = analysis.rate_distortion(
        training, held_out, vocab_size=600, horizon=10, error_factors=[1], fast_scales=[10]
    )
    rows = table.set_index("scheme")
    assert rows["vocab_size"][["set_bpe", "bpe", "fast"]].tolist() == [600] * 3
    assert rows["rms_error_share"][["set_bpe", "bpe", "binning"]].nunique() == 1

    quantizer, chunks = wb.Quantizer.fit(training, horizon=10), list(held_out.chunks(10))
    cells = [quantizer.quantize(chunk.actions, chunk.start) for chunk in training.chunks(10, overlap=10)]
    flat = wb.ActionTokenizer(quantizer, wb.FlatBPETrainer(cells, bins=quantizer.bins).train(600).tokenizer())
    n_tokens = sum(len(flat.encode(chunk.actions, chunk.start, on_overflow="clip")) for chunk in chunks)
    seconds = sum(map(len, held_out)) / 20
    assert rows["tokens_per_second"]["bpe"] == pytest.approx(n_tokens / seconds)
    assert rows["tokens_per_second"]["binning"] == pytest.approx(len(chunks) * 70 / seconds)


def test_curves_of_recordings_with_and_without_a_rate_have_one_unit(tokenizer):
    timed = wb.load_actions([EPISODE], fps=30)
    figure = wb.plots.compression(tokenizer, {"timed": timed, "untimed": [EPISODE]})
    assert figure.layout.yaxis.title.text == "Tokens per step"
    assert [curve.y.tolist() for curve in figure.data] == [pytest.approx([12 / 6, 8 / 6, 6 / 6, 4 / 6])] * 2
    assert wb.plots.compression(tokenizer, timed).layout.yaxis.title.text == "Tokens per second"


def test_a_recording_whose_dimensions_are_in_another_order_is_matched_by_name(tokenizer):
    swapped = wb.load_actions([EPISODE[:, ::-1]], names=["y", "x"])
    for measure in (analysis.errors, analysis.compression):
        assert measure(tokenizer, swapped).equals(measure(tokenizer, [EPISODE]))


def test_a_further_setting_that_cannot_be_trained_is_left_out_with_its_reason():
    episodes = [episode[:, :2] * 10 for episode in wb.load_sample("actions")[:4]]
    with pytest.warns(UserWarning, match="left out: FAST at scale"):
        table = analysis.rate_distortion(episodes, vocab_size=1000, max_error=2e-5, order=2, error_factors=[1000])
    (reason,) = table.attrs["left_out"]
    assert "levels" in reason and "fast" in table["scheme"].tolist()


def test_a_budget_below_every_alphabet_is_refused():
    with pytest.raises(ValueError) as refusal:
        analysis.rate_distortion([EPISODE], [EPISODE], vocab_size=1)
    assert [(setting.name, setting.value) for setting in settings_in(refusal.value)] == [("vocab_size", 1)]
