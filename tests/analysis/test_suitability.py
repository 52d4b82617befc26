"""Figures of actions that depend on whose tokenizer it is, and the verdict on a comparison."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench import analysis
from workbench.analysis.findings import Caution, verdict
from workbench.analysis.suitability import check_can_read, warn_of_misses, why_incomparable
from workbench.support.messages import Setting, settings_in

ARM = wb.load_sample("actions")
NAMED = wb.Episodes(list(ARM), ARM.fps, list("abcdefg"))


def trained(episodes, scheme="bpe", vocab_size=400):
    return wb.make_trainer(episodes, scheme, planned_vocab_size=vocab_size).train(vocab_size).tokenizer()


@pytest.fixture(scope="module")
def own():
    return trained(NAMED)


@pytest.fixture(scope="module")
def slow():
    """The tokenizer of a robot that has the same joints, and a twentieth of the range."""
    return trained(wb.Episodes([episode / 20 for episode in ARM], ARM.fps, NAMED.names))


@pytest.fixture(scope="module")
def tube():
    return trained(ARM, "tube")


def test_the_errors_and_moves_of_tube_are_those_of_its_tokens(tube):
    misses, ids = [], []
    for actions, start, n_steps in ARM[:4].chunks(tube.quantizer.horizon):
        stream = tube.encode(actions, start)
        misses.append((tube.decode(stream, start) - actions)[:n_steps])
        ids += stream
    rms = np.sqrt(np.mean(np.concatenate(misses) ** 2, axis=0))
    assert analysis.errors(tube, ARM[:4])["rms_error"].tolist() == pytest.approx(rms)
    moves = np.concatenate([tube.serializer.token_cells(id)[:, 2] for id in ids])
    assert (
        analysis.bin_use(tube, ARM[:4])["uses"].tolist()
        == np.bincount(moves, minlength=tube.quantizer.bins[0]).tolist()
    )


@pytest.mark.parametrize("measure", [analysis.errors, analysis.bin_use, wb.plots.reconstruction, wb.plots.bin_use])
def test_the_quantizer_of_tube_is_not_measured_alone(tube, measure):
    with pytest.raises(ValueError, match="pass the tokenizer"):
        measure(tube.quantizer, ARM[0])


def test_a_tokenizer_that_clips_is_not_ranked(own, slow):
    table = analysis.compare({"slow": slow, "early": own.truncate(20), "bare": own.truncate(0)}, NAMED)
    assert table["n_tokens"].isna().tolist() == table["incomparable"].notna().tolist() == [True, False, False]
    first, _, last = verdict(table)
    assert first.startswith("Of 2 tokenizers, “early” gives the shortest")
    assert last.startswith("“slow” is not ranked") and "clips" in last
    assert any(isinstance(each, Caution) and "clips" in each for each in analysis.findings(slow, NAMED))
    assert verdict(analysis.compare({"slow": slow}, NAMED)) == [last]


@pytest.mark.parametrize("scheme", ["set_bpe", "tube", "fast"])
def test_a_tokenizer_for_degrees_does_not_win_on_radians(scheme):
    joints = [episode[:, :6] for episode in ARM]
    training, held_out = wb.load_actions(joints, fps=ARM.fps).hold_out(0.2)
    in_degrees = wb.load_actions(list(map(np.degrees, training)), fps=ARM.fps)
    both = {"degrees": trained(in_degrees, scheme, 600), "radians": trained(training, scheme, 600)}
    foreign, own = (analysis.summary(each, held_out)["n_tokens"] for each in both.values())
    assert foreign < own
    table = analysis.compare(both, held_out)
    assert table.loc[table["n_tokens"].idxmin(), "name"] == "radians"


def test_dimensions_are_told_by_their_names(own):
    others = wb.Episodes(list(ARM), ARM.fps, list("tuvwxyz"))
    assert why_incomparable(own, others) == "it reads other dimensions: a, b, c, d and 3 more"
    with pytest.warns(UserWarning, match="taken by position"):
        check_can_read(own, others)
    turned = wb.Episodes([episode[:, ::-1] for episode in ARM], ARM.fps, NAMED.names[::-1])
    for alike in (NAMED, turned, wb.load_actions(list(others)), list(others)):
        assert why_incomparable(own, alike) is None
        check_can_read(own, alike)


def test_a_shared_vocabulary_is_judged_robot_by_robot():
    shared = trained({"arm": NAMED})
    assert why_incomparable(shared, {"arm": NAMED}) is None
    assert why_incomparable(shared, {"arm": [episode * 20 for episode in ARM]}).startswith("for “arm”")
    assert "mapping" in why_incomparable(shared, NAMED)


def test_what_cannot_be_read_is_refused_with_its_cause(own):
    text = wb.ByteTokenizer()
    cases = [
        (own, wb.TextCorpus(["a"]), "reads actions"),
        (own, {"arm": ARM}, "one robot"),
        (own, wb.load_actions([ARM[0][:, :2]]), "7 dimensions, and the recording has 2"),
        (own, wb.Episodes(list(ARM), ARM.fps, list("bacdefz")), "in another place"),
        (text, ARM, "reads text"),
        (text, wb.count_pieces(["a b"], split=None), "split"),
    ]
    for tokenizer, corpus, cause in cases:
        assert cause in why_incomparable(tokenizer, corpus)
        with pytest.raises(ValueError, match=cause):
            check_can_read(tokenizer, corpus)


def test_a_miss_is_warned_of_with_its_remedy(own, slow, tube):
    for tokenizer in (own, tube, trained(ARM, "fast", 600)):
        warn_of_misses(tokenizer, ARM)
    with pytest.warns(UserWarning, match="does not hold on the arm") as caught:
        warn_of_misses(slow, NAMED, "Pass ", Setting("held_out", 0), whose="the arm")
    assert settings_in(caught[0].message) == [Setting("held_out", 0)]


def test_a_verdict_allows_for_ties_and_for_one_row():
    table = pd.DataFrame({"name": list("abcd"), "n_tokens": [5001, 5000, 5000, 7500], "bytes_per_token": 2.0})
    assert verdict(table) == [
        "Of 4 tokenizers, “b” ties for the shortest encoding.",
        "“c” needs just as many tokens.",
        "“a” needs under 0.1% more tokens.",
        "“d” needs 50.0% more tokens.",
    ]
    assert verdict(table[:1]) == ["“a” gives 2.00 bytes per token; there is no other to rank it against."]


def test_the_drop_where_set_bpe_turns_temporal_is_no_gain_of_size():
    training, held_out = ARM.hold_out(0.1)
    tokenizer = trained(training, "set_bpe", 2048)
    n_spatial = tokenizer.run.phases[0].n_merges

    def length(n_merges):
        earlier = tokenizer.truncate(n_merges)
        chunks = held_out.chunks(tokenizer.quantizer.horizon)
        return sum(len(earlier.encode(actions, start)) for actions, start, _ in chunks)

    def advice(each):
        return next(sentence for sentence in analysis.findings(each, held_out) if sentence.startswith("Gains"))

    final = length(tokenizer.n_merges)
    assert length(n_spatial) > 1.2 * final and length(n_spatial + 300) < 1.03 * final
    assert advice(tokenizer).startswith("Gains flatten")
    assert advice(tokenizer.truncate(n_spatial + 40)).startswith("Gains have not flattened")
