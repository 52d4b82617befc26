"""What `hold_out` sets aside is new, or else it refuses."""

import numpy as np
import pytest

import workbench as wb
from actions.robots import trained, wandering, windows

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
EPISODES = wandering(n_episodes=12)
QUICK = {"vocab_size": 200, "horizon": 10, "error_factors": [1], "fast_scales": [10]}


def contents(episodes):
    return [episode.tobytes() for episode in episodes]


@pytest.mark.parametrize("stride", [1, 5, 15])
@pytest.mark.parametrize("form", ["as cut", "shuffled", "from their own start"])
def test_overlapping_chunks_are_refused(stride, form):
    chunks = windows(EPISODES, 20, stride)[0].astype(np.float32)
    if form == "shuffled":
        np.random.default_rng(0).shuffle(chunks)
    if form == "from their own start":
        chunks -= chunks[:, :1].copy()
    with pytest.raises(ValueError, match="overlapping chunks"):
        wb.load_actions(chunks).hold_out(0.1)


def test_a_run_on_overlapping_chunks_resumes_as_the_error_says():
    chunks = wb.load_actions(windows(EPISODES[:2], 10)[0])
    with pytest.raises(ValueError, match=r"keep_repeats=True"):
        chunks.hold_out(0.1)
    training, held_out = chunks.hold_out(0.1, keep_repeats=True)
    numbers = [number for number, chunk in enumerate(contents(chunks)) if chunk in contents(held_out)]
    assert numbers[:5] == [25, 35, 40, 52, 56]  # as every release has split them
    assert wb.resume(trained(training, "bpe", 3), training).n_merges == 3


def test_the_schemes_are_ranked_on_new_chunks_or_not_at_all():
    training, held_out = (windows(part, 10, 2)[0] for part in EPISODES[:3].hold_out(0.3))
    with pytest.raises(ValueError, match="measured="):
        wb.analysis.rate_distortion(training, **QUICK)
    assert "the held-out episodes" in wb.analysis.rate_distortion(training, held_out, **QUICK).attrs["caption"]
    assert "memorised" in wb.analysis.rate_distortion(training[::2], training[1::2], **QUICK).attrs["caption"]


def test_copies_are_not_held_out_and_the_training_part_stays():
    cut_short = [episode[:70] for episode in EPISODES[4:8]]
    episodes = wb.load_actions([*EPISODES, *EPISODES[:4], *cut_short])
    n_dropped = 0
    for seed in range(5):
        training, held_out = episodes.hold_out(0.4, seed=seed)
        same_training, all_held_out = episodes.hold_out(0.4, seed=seed, keep_repeats=True)
        seen = contents(episode[:70] for episode in training)
        assert contents(training) == contents(same_training)
        assert contents(held_out) == contents(each for each in all_held_out if each[:70].tobytes() not in seen)
        n_dropped += len(all_held_out) - len(held_out)
    assert n_dropped


def test_nothing_but_copies_is_refused():
    with pytest.raises(ValueError, match="has a copy"):
        wb.load_actions([EPISODES[0]] * 5).hold_out(0.2)


def test_what_new_episodes_would_share_too_is_no_repeat():
    homing, rest = EPISODES[0][:60], np.zeros((60, 3))
    scripted = [np.vstack([rest, homing, episode, rest]) for episode in EPISODES[1:]]
    side_by_side = windows(EPISODES, 10, 10)[0]
    switching = np.random.default_rng(0).integers(0, 2, (100, 60, 1))
    for arrays in (scripted, side_by_side, switching, [rest] * 10, np.arange(200.0).reshape(10, 10, 2)):
        assert sum(map(len, wb.load_actions(arrays).hold_out(0.3))) == len(arrays)


@pytest.mark.parametrize("name", ["so101-v3", "cr5-banana-v2", "g1-v2", "pusht-zarr", "panda-npy"])
def test_real_episodes_are_all_new_and_their_chunks_are_not(recordings, name):
    episodes = wb.load_actions(recordings / name)
    assert sum(map(len, episodes.hold_out(0.5))) == len(episodes)
    with pytest.raises(ValueError, match="overlapping chunks"):
        wb.load_actions(windows(episodes[:5], 30)[0]).hold_out(0.1)


def test_whole_episodes_of_key_presses_are_no_overlapping_chunks():
    rng = np.random.default_rng(0)
    keys = np.vstack([np.eye(2), -np.eye(2)])
    episodes = [np.repeat(keys[rng.integers(0, 4, 60)], rng.integers(1, 4, 60), axis=0) for _ in range(200)]
    assert list(map(len, wb.load_actions(episodes).hold_out(0.1))) == [180, 20]


def test_a_training_part_keeps_its_split_in_another_form():
    episodes = wb.load_sample("actions")
    training, held_out = episodes.hold_out(0.2, seed=np.int64(3))
    assert training[0] in episodes and held_out[0] not in training
    slower = training.with_dimensions(["x", "y"]).resampled(10)
    tokenizer = wb.make_trainer(slower, "bpe").tokenizer()
    with pytest.raises(ValueError, match=r"hold_out\(0.2, seed=3\)"):
        wb.resume(tokenizer, episodes.with_dimensions(["x", "y"]).resampled(10))
