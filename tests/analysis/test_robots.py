"""Tables and figures for the tube scheme, for kinds of dimension, and for a vocabulary that robots share."""

import html

import numpy as np
import pytest

import workbench as wb
from workbench import analysis, plots
from workbench.analysis.actions import fit_settings
from workbench.analysis.findings import Caution
from workbench.analysis.held_out import held_out_parts
from workbench.plots.tokens import NOT_DECODABLE, token_html

ARM = wb.load_sample("actions")[:8]
WRIST = wb.load_actions([episode[:, :2] * 10 for episode in ARM], fps=20)
ROBOTS = {"arm": ARM, "wrist": WRIST}
BOUNDS = {"arm": 0.01, "wrist": 0.05}
SIZE = 500


def trained(corpus, scheme, **settings):
    return wb.make_trainer(corpus, scheme, horizon=10, planned_vocab_size=SIZE, **settings).train(SIZE).tokenizer()


@pytest.fixture(scope="module", params=["tube", "set_bpe"])
def shared(request):
    return trained(ROBOTS, request.param, max_error=BOUNDS)


def ids_of(tokenizer, episodes):
    return [id for chunk in episodes.chunks(10) for id in tokenizer.encode(chunk.actions, chunk.start)]


def all_ids(shared):
    return [id for name, episodes in ROBOTS.items() for id in ids_of(shared.for_robot(name), episodes)]


def test_totals_are_those_of_each_robots_encoding(shared):
    uses = np.bincount(all_ids(shared), minlength=SIZE)
    assert analysis.vocabulary(shared, ROBOTS)["uses"].tolist() == uses.tolist()
    n_seconds = 2 * sum(map(len, ARM)) / 20
    assert analysis.summary(shared, ROBOTS)["tokens_per_second"] == pytest.approx(uses.sum() / n_seconds)
    row = analysis.compression(shared, ROBOTS).iloc[5]
    assert row["n_tokens"] == len(all_ids(shared.truncate(int(row["n_merges"]))))
    by_robot = analysis.by_group(shared, ROBOTS).set_index("group")["n_tokens"]
    assert by_robot["wrist"] == len(ids_of(shared.for_robot("wrist"), WRIST)) == uses.sum() - by_robot["arm"]


def test_errors_are_each_robots_own(shared):
    wrist = shared.for_robot("wrist")
    misses = [
        np.abs(wrist.decode(wrist.encode(chunk.actions, chunk.start), chunk.start) - chunk.actions)[: chunk.n_steps]
        for chunk in WRIST.chunks(10)
    ]
    table = analysis.errors(shared, ROBOTS)
    assert table["robot"].tolist() == ["arm"] * 7 + ["wrist"] * 2
    assert table["rms_error"].tolist()[7:] == pytest.approx(np.sqrt((np.concatenate(misses) ** 2).mean(axis=0)))
    assert 0.9 < analysis.summary(shared, ROBOTS)["worst_error_bounds"] <= 1


@pytest.mark.filterwarnings("ignore:stopped at")  # Alone, the wrist runs out of pairs.
def test_sharing_is_weighed_against_training_alone(shared):
    training, measured = held_out_parts(ROBOTS, 0.25)
    table = analysis.sharing_costs(shared, training, {"wrist": measured["wrist"]})
    order = {"order": shared.for_robot("wrist").quantizer.order} if shared.scheme == "set_bpe" else {}
    alone = trained(training["wrist"], shared.scheme, max_error=0.05, **order)
    growth = len(ids_of(shared.for_robot("wrist"), measured["wrist"])) / len(ids_of(alone, measured["wrist"])) - 1
    assert table["growth"].tolist() == [pytest.approx(growth)]
    assert f"“wrist” {growth:+.1%}." in " ".join(analysis.findings(shared, measured, sharing=table))
    with pytest.raises(ValueError, match="'wrist' is measured, but training has only arm"):
        analysis.sharing_costs(shared, {"arm": ARM}, ROBOTS)


def test_a_robot_with_one_episode_is_said_to_be_measured_on_it(shared):
    whole = {"arm": ARM, "wrist": WRIST[:1]}
    _, measured = held_out_parts(whole, 0.5)
    cautions = [each for each in analysis.findings(shared, measured, whole=whole) if isinstance(each, Caution)]
    assert "Nothing of “wrist” was held out, so its figures are of the training data." in cautions
    assert not any("“arm”" in each for each in cautions)


def test_a_robot_that_declares_no_kinds_has_values_beside_one_that_does():
    robots = {"wrist": WRIST, "arm": ARM}
    table = analysis.errors(wb.make_trainer(robots, "tube", angles={"arm": [5]}).tokenizer(), robots)
    assert table.columns[:3].tolist() == ["robot", "dimension", "kind"]
    assert table["kind"].tolist() == ["value"] * 7 + ["angle", "value"]


def test_every_token_has_a_picture_for_all_robots_and_for_each(shared):
    for tokenizer in (shared, shared.for_robot("wrist")):
        assert all("<svg" in token_html(tokenizer, id) for id in range(SIZE))
    id = max(ids_of(shared.for_robot("wrist"), WRIST))
    assert plots.merge_tree(shared, id).data[1].customdata[0] == id
    assert plots.footprint(shared, id).data and plots.descendants(shared, id).data
    assert "wrist" in analysis.examples(shared, id, ROBOTS)["robot"].tolist()
    assert [curve.name for curve in plots.compression(shared, {"all": ROBOTS, "one": {"arm": ARM}}).data] == [
        "all",
        "one",
    ]
    assert [curve.name for curve in plots.compression_by_group(shared, ROBOTS).data] == ["arm", "wrist"]
    assert len(plots.compression(shared, ROBOTS).data) == 1


@pytest.mark.parametrize("draw", [plots.tiling, plots.reconstruction, plots.bin_use, plots.forest])
def test_an_episode_needs_its_robot(shared, draw):
    with pytest.raises(ValueError, match=r"for_robot\(name\)"):
        draw(shared, ARM[0])


def test_a_shared_motion_is_that_of_each_robot_that_has_its_cells():
    shared = trained(ROBOTS, "set_bpe", max_error=BOUNDS, order=1)
    wrist = shared.for_robot("wrist")
    id = next(id for id in range(SIZE) if shared.token_label(id).endswith("0:1"))
    first = analysis.motion(shared, id).iloc[0]
    assert first["arm: x"] == pytest.approx(0.02, rel=0.01)
    assert first[f"wrist: {WRIST.names[0]}"] == pytest.approx(0.1, rel=0.01)

    of_gripper = sum(shared.serializer.bins) - 1
    assert all(name.startswith("arm: ") for name in analysis.motion(shared, of_gripper))
    assert plots.motion(wrist, of_gripper).layout.annotations[0].text == NOT_DECODABLE
    assert NOT_DECODABLE in html.unescape(token_html(wrist, of_gripper))


def test_a_tubes_tiles_and_motions_add_up_to_what_it_decodes():
    tokenizer = trained(WRIST, "tube", max_error=0.05)
    chunk = WRIST[0][:10]
    decoded = tokenizer.decode(tokenizer.encode(chunk, chunk[0]), chunk[0])
    for dim, (_, cells) in enumerate(analysis.tiling(tokenizer, chunk).groupby("dimension")):
        tiles = cells[cells["id"] >= 0].groupby("position")["id"].agg(["first", "size"])
        motions = [analysis.motion(tokenizer, id).iloc[:n_steps, 0] for id, n_steps in tiles.to_numpy()]
        moves = np.concatenate([*(np.diff(motion, prepend=0) for motion in motions), np.zeros(10)])[:10]
        assert moves.cumsum() * 0.05 + chunk[0, dim] == pytest.approx(decoded[:, dim], abs=1e-4)
    assert plots.reconstruction(tokenizer, chunk).data[1].y == pytest.approx(decoded[:, 0])


def test_another_scheme_gets_the_same_terms_but_not_the_tubes_order():
    kinds = {"angles": [5], "binary": {6: 0.5}}
    tube = wb.make_trainer(ARM, "tube", horizon=10, max_error=0.01, needs_start=False, **kinds).quantizer
    assert fit_settings(tube) == {"horizon": 10, "needs_start": False, "max_error": (0.01,) * 7, **kinds}
    assert fit_settings(wb.Quantizer.fit(WRIST, order=[0, 2]))["order"] == (0, 2)
