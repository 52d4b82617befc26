"""One vocabulary for several robots."""

import pickle

import numpy as np
import pytest

import workbench as wb
from actions.robots import BOUNDED, gripper, sampled, trained, wandering, windows, with_columns
from workbench.support.messages import Setting, settings_in

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ROBOTS = {
    "arm": with_columns(wandering(n_dims=4), gripper),
    "cart": wb.load_actions([500 * own for own in wandering(seed=1, n_dims=2)], fps=20),
}
BOUNDS = {"arm": 0.01, "cart": [1, 20]}


@pytest.fixture(scope="module", params=BOUNDED)
def shared(request):
    return trained(ROBOTS, request.param, 80, horizon=10, max_error=BOUNDS)


@pytest.mark.parametrize("name", ROBOTS)
def test_each_robot_keeps_its_own_bound_in_the_shared_ids(shared, name):
    tokenizer = shared.for_robot(name)
    chunks, starts = windows(ROBOTS[name], 10, 3)
    streams = tokenizer.encode_batch(chunks, starts)
    assert isinstance(tokenizer, wb.ActionTokenizer) and tokenizer.vocab_size == shared.vocab_size
    assert (np.abs(tokenizer.decode_batch(streams, starts) - chunks) <= BOUNDS[name]).all()
    assert sum(map(len, streams)) < 0.8 * chunks.size


@pytest.mark.parametrize("name", ROBOTS)
def test_masks_allow_only_what_the_robot_can_decode(shared, name):
    tokenizer = shared.for_robot(name)
    random = np.random.default_rng(0)
    for _ in range(20):
        decoded = tokenizer.decode(sampled(tokenizer, random), ROBOTS[name][0][0])
        assert decoded.shape == (10, len(ROBOTS[name].names))
        assert name == "cart" or set(decoded[:, 4]) <= {-1, 1}


def test_the_whole_and_each_robot_are_saved_and_the_run_resumes(shared, tmp_path):
    shared.truncate(50).save_pretrained(tmp_path / "all")
    shared.for_robot("cart").save_pretrained(tmp_path / "cart")
    trainer = wb.resume(tmp_path / "all", dict(reversed(ROBOTS.items())))
    resumed = pickle.loads(pickle.dumps(trainer)).train(shared.vocab_size).tokenizer()
    chunks, starts = windows(ROBOTS["cart"], 10, 30)
    expected = shared.for_robot("cart").encode_batch(chunks, starts)
    assert resumed.for_robot("cart").encode_batch(chunks, starts) == expected
    assert wb.load_tokenizer(tmp_path / "cart").encode_batch(chunks, starts) == expected
    with pytest.raises(ValueError, match="had the robots arm, cart, not arm"):
        wb.resume(tmp_path / "all", {"arm": ROBOTS["arm"]})


@pytest.mark.filterwarnings("ignore:the shared vocabulary has fewer levels")
def test_a_robot_that_was_left_out_gets_a_tokenizer(shared):
    newcomer = wandering(seed=5, n_dims=3)
    tokenizer = shared.for_robot(newcomer, max_error=0.02)
    chunks, starts = windows(newcomer, 10, 9)
    assert np.abs(tokenizer.decode_batch(tokenizer.encode_batch(chunks, starts), starts) - chunks).max() <= 0.02


def test_set_bpe_tells_a_newcomer_what_it_lacks():
    shared = trained(ROBOTS, "set_bpe", 10, horizon=10)
    with pytest.warns(UserWarning, match="fewer levels than this robot wants for d0"):
        shared.for_robot(wandering(n_dims=1), max_error=1e-4)
    with pytest.raises(ValueError, match="9 dimensions, but the vocabulary has columns for 5"):
        shared.for_robot(wandering(n_dims=9))


def test_the_whole_is_measured_on_all_robots_but_encodes_for_none(shared):
    counts = [wb.analysis.summary(shared.for_robot(name), episodes)["n_tokens"] for name, episodes in ROBOTS.items()]
    assert wb.analysis.summary(shared, ROBOTS)["n_tokens"] == sum(counts)
    with pytest.raises(ValueError, match="for_robot"):
        shared.tokenize(ROBOTS["arm"][0])
    with pytest.raises(ValueError, match="arm.*cart"):
        shared.for_robot("crane")


def test_settings_are_for_all_or_by_robot():
    quantizers = wb.make_trainer(ROBOTS, "tube", binary={"arm": {4: 0}}, deltas=[0], horizon={"cart": 5}).quantizers
    assert quantizers["arm"].kinds == ("delta", "value", "value", "value", "binary")
    assert (quantizers["cart"].kinds, quantizers["cart"].horizon, quantizers["arm"].horizon) == (
        ("delta", "value"),
        5,
        20,
    )
    with pytest.raises(ValueError, match="a robot in max_error"):
        wb.make_trainer(ROBOTS, max_error={"crane": 1})
    with pytest.raises(ValueError, match="robot 'cart': a dimension of angles"):
        wb.make_trainer(ROBOTS, "tube", angles=[3])
    with pytest.raises(ValueError, match="FAST takes one robot"):
        wb.make_trainer(ROBOTS, "fast")


def test_unlike_rates_are_warned_of():
    with pytest.warns(UserWarning, match=r"rates differ \(arm 20, cart 5 fps\)"):
        wb.make_trainer({"arm": ROBOTS["arm"], "cart": ROBOTS["cart"].resampled(5)}, "tube")


def test_every_robot_gets_all_of_an_iterator():
    walks = np.random.default_rng(0).normal(size=(2, 1, 20, 2))
    recordings = {"left": wb.load_actions(walks[0]), "right": wb.load_actions(walks[1])}
    quantizers = wb.make_trainer(recordings, "tube", deltas=iter([0])).quantizers
    assert [list(each.kinds) for each in quantizers.values()] == [["delta", "value"]] * 2


@pytest.mark.parametrize("scheme", BOUNDED)
def test_a_newcomer_needs_no_start_even_if_the_first_robot_has_only_deltas(scheme):
    shared = trained(ROBOTS, scheme, 0, horizon=10, needs_start=False, deltas={"arm": range(4)})
    assert not shared.for_robot(ROBOTS["cart"]).quantizer.needs_start


def test_advice_to_one_robot_is_written_for_it_alone():
    turning = wb.load_actions([np.angle(np.exp(0.1j * np.arange(400)))[:, None]], fps=20)
    robots = {"cart": ROBOTS["cart"], "turret": turning}
    with pytest.warns(UserWarning, match=r"robot 'turret': .*pass angles=\{'turret': \[0\]\}") as caught:
        wb.make_trainer(robots, "tube")
    assert settings_in(caught[0].message) == [Setting("angles", [0], robot="turret")]
    assert wb.make_trainer(robots, "tube", angles={"turret": [0]}).quantizers["cart"].kinds == ("value", "value")
