"""`decode_prefix`: the steps that no continuation can change, and all of those."""

import functools

import numpy as np
import pytest

import workbench as wb
from actions.robots import BOUNDED, gripper, padding, trained, wandering, windows, with_columns

EPISODES = with_columns(wandering(n_dims=6), gripper, padding)
CHUNKS, STARTS = windows(EPISODES, 6, 57)
KINDS = {"deltas": [0], "angles": [1], "rotations": {(3, 4, 5): "rotvec"}, "binary": {6: 0}}
VARIANTS = [{}, {"needs_start": False}, KINDS, KINDS | {"needs_start": False}]
CASES = [
    *((scheme, settings) for scheme in BOUNDED for settings in VARIANTS),
    ("set_bpe", {"order": 2}),
    ("fast", {}),
    ("fast", {"order": 1}),
]


@functools.cache
def plain(scheme):
    return trained(EPISODES, scheme, horizon=6, **({} if scheme == "fast" else {"needs_start": False}))


def completed(tokenizer, prefix, random):
    ids = list(prefix)
    while (legal := tokenizer.next_token_mask(ids)).any():
        ids.append(int(random.choice(np.flatnonzero(legal))))
    return ids


@pytest.mark.kernels
@pytest.mark.parametrize(("scheme", "settings"), CASES)
def test_no_continuation_changes_a_step_that_was_given(scheme, settings):
    tokenizer = trained(EPISODES, scheme, horizon=6, **settings)
    random = np.random.default_rng(0)
    for chunk, start in zip(CHUNKS[:3], STARTS, strict=False):
        ids = tokenizer.encode(chunk, start)
        known = [tokenizer.decode_prefix(ids[:n], start) for n in range(len(ids) + 1)]
        assert known[0].shape == (0, 8) and np.array_equal(known[-1], tokenizer.decode(ids, start))
        assert sorted(map(len, known)) == list(map(len, known))
        for n, steps in enumerate(known):
            other = tokenizer.decode(completed(tokenizer, ids[:n], random), start)
            assert np.allclose(other[: len(steps)], steps, rtol=0, atol=1e-12)


@pytest.mark.parametrize("scheme", [*BOUNDED, "fast"])
@pytest.mark.parametrize("needs_start", [True, False])
def test_some_continuation_changes_the_first_step_that_was_not_given(scheme, needs_start):
    settings = {"order": int(needs_start)} if scheme == "fast" else {"needs_start": needs_start}
    episodes = wandering(n_dims=2)
    tokenizer = trained(episodes, scheme, horizon=6, **settings)
    start, random = episodes[0][9], np.random.default_rng(0)
    ids = tokenizer.encode(episodes[0][10:16], start)
    for n in range(len(ids)):
        n_known = len(tokenizer.decode_prefix(ids[:n], start))
        others = [tokenizer.decode(completed(tokenizer, ids[:n], random), start) for _ in range(12)]
        assert n_known == 6 or np.ptp(others, axis=0)[n_known].any()


@pytest.mark.parametrize("scheme", ["set_bpe", "bpe"])
def test_without_a_horizon_a_stream_goes_on_unless_one_is_given(scheme):
    tokenizer = trained(EPISODES, scheme)
    episode = EPISODES[0]
    ids = tokenizer.encode(episode, episode[0])
    whole = tokenizer.decode(ids, episode[0])
    for n in range(0, len(ids), 7):
        steps = tokenizer.decode_prefix(ids[:n], episode[0])
        assert np.array_equal(steps, whole[: len(steps)])
    assert np.array_equal(tokenizer.decode_prefix(ids, episode[0]), whole)
    with pytest.raises(ValueError, match="past the end"):
        tokenizer.decode_prefix(ids, episode[0], horizon=100)


@pytest.mark.parametrize("scheme", BOUNDED)
def test_another_length_is_asked_for(scheme):
    ids = plain(scheme).encode(EPISODES[0][:9])
    assert np.array_equal(plain(scheme).decode_prefix(ids, horizon=9), plain(scheme).decode(ids, horizon=9))
    with pytest.raises(ValueError, match="position"):
        plain(scheme).decode_prefix(ids)


@pytest.mark.parametrize("scheme", [*BOUNDED, "fast"])
def test_what_no_chunk_begins_with_is_refused(scheme):
    ids = plain(scheme).encode(CHUNKS[0])
    for subject in (plain(scheme), wb.ActionProcessor(plain(scheme))):
        for broken in ([*ids, ids[-1]], [ids[0], -1], [10**6]):
            with pytest.raises(ValueError, match=f"position {len(broken) - 1}"):
                subject.decode_prefix(broken)
        with pytest.raises(ValueError, match="whole number"):
            subject.decode_prefix([ids])


def test_it_asks_for_a_start_that_it_needs():
    with pytest.raises(ValueError, match="start="):
        trained(EPISODES, "set_bpe", 0, horizon=6).decode_prefix([])


@pytest.mark.parametrize("scheme", [*BOUNDED, "fast"])
def test_the_processor_gives_the_same_steps_in_any_width(scheme):
    processor = wb.ActionProcessor(plain(scheme))
    (ids,) = processor(CHUNKS[1])
    for n in range(len(ids) + 1):
        steps = processor.decode_prefix(np.array(ids[:n], int), action_dim=32)
        assert np.array_equal(steps, np.pad(plain(scheme).decode_prefix(ids[:n]), ((0, 0), (0, 24))))
    assert processor.counts["decoded"] == 0


def test_the_processor_stops_a_jump_that_the_recording_never_made():
    ids = plain("tube").encode(CHUNKS[0] + [1000, 0, 0, 0, 0, 0, 0, 0])
    assert plain("tube").decode_prefix(ids)[0, 0] > 900
    with pytest.raises(ValueError, match="jumps further"):
        wb.ActionProcessor(plain("tube")).decode_prefix(ids[:1])
