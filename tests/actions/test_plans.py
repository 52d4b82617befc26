"""Where Set-BPE turns temporal when nobody says, which orders are chosen, and what too many atoms are blamed on."""

import pickle

import numpy as np
import pytest

import workbench as wb
from actions.robots import wandering
from workbench.support.messages import Setting, settings_in

pytestmark = pytest.mark.filterwarnings("error")


def n_spatial(trainer):
    return sum(merge.offset == 0 for merge in trainer.merges)


def stepped(trainer, n_steps):
    for _ in range(n_steps):
        trainer.step()
    return trainer


@pytest.fixture(scope="module", params=["one robot", "two robots"])
def corpus(request):
    return wandering() if request.param == "one robot" else {"arm": wandering(), "cart": wandering(1, n_dims=2)}


def test_the_first_train_is_the_plan(corpus):
    trainer = wb.make_trainer(corpus)
    n_atoms = trainer.vocab_size
    trainer.candidates()
    trainer.train(n_atoms).train(n_atoms + 40)  # a call that asks for no step plans nothing
    assert n_spatial(trainer) == 20
    stated = wb.make_trainer(corpus, planned_vocab_size=n_atoms + 40).train(n_atoms + 60)
    assert trainer.train(n_atoms + 60).merges == stated.merges
    assert stepped(trainer.rewind(3), 57).merges == stated.merges
    assert trainer.rewind(0).train(n_atoms + 60).merges == stated.merges


def test_a_stated_plan_stays(corpus):
    trainer = wb.make_trainer(corpus, planned_vocab_size=4096)
    assert n_spatial(trainer.train(trainer.vocab_size + 40)) == 40


@pytest.mark.parametrize(("n_steps", "expected"), [(5, 20), (30, 30)])
def test_a_plan_and_the_want_of_one_are_saved(corpus, n_steps, expected, tmp_path):
    trainer = wb.make_trainer(corpus)
    size = trainer.vocab_size + 40
    stepped(trainer, n_steps).tokenizer().save_pretrained(tmp_path / "unplanned")
    copies = [wb.resume(tmp_path / "unplanned", corpus), pickle.loads(pickle.dumps(trainer))]
    assert n_spatial(trainer.train(size)) == expected
    assert [copy.train(size).merges for copy in copies] == [trainer.merges] * 2

    trainer.tokenizer(2).save_pretrained(tmp_path / "planned")
    assert wb.resume(tmp_path / "planned", corpus).train(size + 30).merges == trainer.train(size + 30).merges


def test_a_real_recording_gets_temporal_merges(recordings):
    trainer = wb.make_trainer(wb.load_actions(recordings / "cr5-banana-v2"), "set_bpe").train(1024)
    assert n_spatial(trainer) == trainer.n_merges // 2


@pytest.mark.parametrize("kinds", [{}, {"needs_start": False}, {"angles": [0], "deltas": [1]}])
def test_order_2_is_never_a_default(kinds):
    times = np.arange(400)[:, None] + np.array([0, 50])
    smooth = [np.sin(times / 40) * [3, 1]]  # whose velocity changes far less than it varies
    assert wb.Quantizer.fit(smooth, max_error=1e-4, **kinds).order == (1, 1)
    assert wb.Quantizer.fit(smooth, max_error=1e-4, order=2, **kinds).order == (2, 2)


@pytest.mark.parametrize(
    ("scheme", "settings", "cause", "too_fine", "coarser"),
    [
        ("set_bpe", {}, "max_error", 1e-4, 1e-2),
        ("bpe", {}, "max_error", 1e-4, 1e-2),
        ("tube", {"needs_start": False}, "max_error", 1e-4, 1e-2),
        ("fast", {}, "scale", 100, 10),
    ],
)
def test_too_many_atoms_are_blamed_on_their_cause(scheme, settings, cause, too_fine, coarser):
    with pytest.raises(ValueError) as raised:
        wb.make_trainer(wandering(), scheme, **settings, **{cause: too_fine}).train(256)
    assert settings_in(raised.value) == [Setting("vocab_size", 256), Setting(cause)]
    assert wb.make_trainer(wandering(), scheme, **settings, **{cause: coarser}).train(256).vocab_size == 256


def test_too_many_atoms_name_their_robot():
    robots = {"arm": wandering(), "cart": wandering(1)}
    with pytest.raises(ValueError, match="max_error for the robot 'cart'"):
        wb.make_trainer(robots, max_error={"cart": 1e-4}).train(256)
    with pytest.raises(ValueError, match="spatial_vocab_size.*max_error"):
        wb.make_trainer(wandering(), max_error=1e-4, spatial_vocab_size=256)
