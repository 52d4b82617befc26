"""Angles, rotations, deltas and switches, against SciPy and plain arithmetic."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

import workbench as wb
from actions.robots import BOUNDED, gripper, sampled, trained, wandering, windows, with_columns

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
every_way = pytest.mark.parametrize(("scheme", "needs_start"), [(s, n) for s in BOUNDED for n in (True, False)])
WRONG_KINDS = Path(__file__).parents[1] / "fixtures" / "wrong_kinds"
FORMS = {
    "quat_xyzw": (Rotation.as_quat, Rotation.from_quat),
    "quat_wxyz": (
        lambda turns: np.roll(turns.as_quat(), 1, 1),
        lambda values: Rotation.from_quat(np.roll(values, -1, 1)),
    ),
    "rotvec": (Rotation.as_rotvec, Rotation.from_rotvec),
}


def wrapped(angles):
    return np.angle(np.exp(1j * angles))


def near_pi():
    return wb.load_actions([wrapped(np.pi + 0.3 * own) for own in wandering(n_dims=2)], fps=20)


def turning(form, flips=True):
    """Make episodes around a half turn, where rotation vectors jump. Quaternions change their sign at random."""
    random = np.random.default_rng(0)
    half_turn = Rotation.from_rotvec([0, np.pi, 0])
    episodes = [FORMS[form][0](half_turn * Rotation.from_rotvec(np.array(own))) for own in wandering()]
    if flips and form != "rotvec":
        episodes = [own * random.choice([-1, 1], (len(own), 1)) for own in episodes]
    return wb.load_actions(episodes, fps=20)


def round_trip(tokenizer, episodes):
    chunks, starts = windows(episodes, 10, 7)
    given = starts if tokenizer.quantizer.needs_start else None
    return chunks, tokenizer.decode_batch(tokenizer.encode_batch(chunks, given), given)


@every_way
def test_angles_are_bounded_around_the_circle(scheme, needs_start):
    tokenizer = trained(near_pi(), scheme, 20, horizon=10, angles=[0, "d1"], needs_start=needs_start)
    chunks, decoded = round_trip(tokenizer, near_pi())
    assert max(tokenizer.quantizer.max_error) < 0.003  # of the arc that is used, not of the circle
    assert (np.abs(wrapped(decoded - chunks)) <= tokenizer.quantizer.max_error).all()
    assert np.abs(decoded).max() <= np.pi
    table = wb.analysis.errors(tokenizer, near_pi())
    assert (table["worst_error"] <= table["max_error"]).all() and set(table["kind"]) == {"angle"}


@every_way
@pytest.mark.parametrize("form", FORMS)
def test_rotations_are_bounded_by_their_angle(scheme, needs_start, form):
    episodes = turning(form)
    width = len(episodes.names)
    kinds = {"rotations": {tuple(range(width)): form}}
    tokenizer = trained(episodes, scheme, 10, horizon=10, max_error=0.02, needs_start=needs_start, **kinds)
    chunks, decoded = (each.reshape(-1, width) for each in round_trip(tokenizer, episodes))
    read = FORMS[form][1]
    assert 0.01 < (read(chunks).inv() * read(decoded)).magnitude().max() <= 0.02
    assert width == 3 or np.allclose(np.linalg.norm(decoded, axis=1), 1, atol=1e-12)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_rotations_and_angles_at_each_order(order):
    episodes = wb.load_actions([np.hstack(parts) for parts in zip(turning("quat_xyzw"), near_pi(), strict=True)])
    kinds = {"rotations": {(0, 1, 2, 3): "quat_xyzw"}, "angles": [4, 5]}
    tokenizer = trained(episodes, "bpe", 5, horizon=10, max_error=0.01, order=order, needs_start=order != 2, **kinds)
    chunks, decoded = (each.reshape(-1, 6) for each in round_trip(tokenizer, episodes))
    assert (Rotation.from_quat(chunks[:, :4]).inv() * Rotation.from_quat(decoded[:, :4])).magnitude().max() <= 0.01
    assert np.abs(wrapped(chunks - decoded)[:, 4:]).max() <= 0.01


@pytest.mark.parametrize("scheme", BOUNDED)
def test_a_quaternions_sign_changes_no_id(scheme):
    flipped, steady = turning("quat_xyzw"), turning("quat_xyzw", flips=False)
    tokenizer = trained(flipped, scheme, 10, horizon=10, rotations={(0, 1, 2, 3): "quat_xyzw"})
    assert tokenizer.encode_batch(*windows(flipped, 10, 9)) == tokenizer.encode_batch(*windows(steady, 10, 9))


@every_way
def test_deltas_are_bounded_in_their_sum(scheme, needs_start):
    episodes = wb.load_actions([0.01 * own for own in wandering(n_dims=1)])
    tokenizer = trained(episodes, scheme, 10, horizon=50, max_error=0.001, deltas=[0], needs_start=needs_start)
    creep = np.full((50, 1), 0.0009)
    assert np.abs(np.cumsum(tokenizer.decode(tokenizer.encode(creep)) - creep)).max() <= 0.001


@every_way
def test_a_switch_has_two_values_whatever_lies_between(scheme, needs_start):
    arrays = [own.copy() for own in with_columns(wandering(), lambda own: (gripper(own) + 1) / 2)]
    arrays[0][15, 3] = 0.5
    tokenizer = trained(wb.load_actions(arrays), scheme, 20, horizon=10, binary={3: 0.5}, needs_start=needs_start)
    chunks, decoded = round_trip(tokenizer, arrays)
    assert np.array_equal(decoded[..., 3], chunks[..., 3] >= 0.5)
    assert scheme == "tube" or tokenizer.quantizer.bins[3] == 2


@pytest.mark.parametrize("scheme", BOUNDED)
def test_kinds_are_saved_and_resume(scheme, tmp_path):
    tokenizer = trained(near_pi(), scheme, 20, horizon=10, angles=[0, 1], needs_start=False)
    tokenizer.truncate(12).save_pretrained(tmp_path)
    assert json.loads((tmp_path / "workbench.json").read_text())["format_version"] == 6
    resumed = wb.resume(tmp_path, near_pi()).train(tokenizer.vocab_size).tokenizer()
    chunks, _ = windows(near_pi(), 10, 20)
    assert resumed.encode_batch(chunks) == tokenizer.encode_batch(chunks)
    assert tokenizer.decode(sampled(resumed, np.random.default_rng(0))).shape == (10, 2)


def test_what_looks_undeclared_is_warned_of_with_its_remedy():
    with pytest.warns(UserWarning, match=r"pass angles=\[0, 1\]"):
        wb.Quantizer.fit(near_pi())
    with pytest.warns(UserWarning, match=r"pass rotations=\{\(0, 1, 2, 3\): 'quat_xyzw'\}"):
        wb.TubeQuantizer.fit(turning("quat_xyzw", flips=False))


def test_fast_warns_of_kinds_with_a_remedy_that_it_can_take():
    with pytest.warns(UserWarning, match=r"\[0, 1\] jump by a whole turn.*unwrap them, or use .*tube") as caught:
        wb.make_trainer(near_pi(), "fast")
    assert not any("pass " in str(each.message) for each in caught)
    with pytest.warns(UserWarning, match=r"\(0, 1, 2, 3\) have the norm 1.*FAST knows no kinds"):
        wb.FastQuantizer.fit(turning("quat_xyzw", flips=True))
    with warnings.catch_warnings(action="error"):
        wb.FastQuantizer.fit([np.unwrap(episode, axis=0) for episode in near_pi()])


def test_a_glitch_that_sets_a_bound_is_warned_of(recordings):
    episodes = wb.load_actions(recordings / "so101-v3")
    usual = wb.Quantizer.fit(episodes).max_error
    arrays = [own.copy() for own in episodes]
    arrays[2][100, 0] = 2000
    with pytest.warns(UserWarning, match=r"episode 2, step 100.*pass max_error=\[" + str(usual[0])):
        wb.Quantizer.fit(arrays)
    wb.Quantizer.fit(arrays, max_error=usual)


def test_a_rotation_vector_at_half_a_turn_is_not_taken_for_an_angle():
    wobbles = Rotation.from_rotvec(0.1 * wandering()[0])
    down = Rotation.from_rotvec(np.pi * np.array([0.1, 0.98, -0.17]) / np.linalg.norm([0.1, 0.98, -0.17])) * wobbles
    positions = wandering(1)[0]
    with pytest.warns(UserWarning, match=r"pass rotations=\{\(3, 4, 5\): 'rotvec'\}") as caught:
        wb.Quantizer.fit([np.hstack([positions, down.as_rotvec()])])
    assert len(caught) == 1
    with pytest.warns(UserWarning, match=r"pass angles=\[3\]") as caught:
        wb.Quantizer.fit([np.hstack([positions, (Rotation.from_rotvec([np.pi, 0, 0]) * wobbles).as_euler("xyz")])])
    assert len(caught) == 1


def test_wrapped_degrees_are_warned_of():
    with pytest.warns(UserWarning, match=r"convert them to radians and pass angles=\[0, 1\]"):
        wb.Quantizer.fit([np.degrees(own) for own in near_pi()])


def test_a_lost_frame_neither_hides_a_quaternion_nor_passes_for_one():
    arrays = [own.copy() for own in turning("quat_xyzw", flips=False)]
    arrays[1][7] = 0
    with pytest.warns(UserWarning, match="as a quaternion has"):
        wb.Quantizer.fit(arrays, max_error=0.01)
    with pytest.raises(ValueError, match=f"zero in 1 of .* first in frame {len(arrays[0]) + 7}"):
        wb.Quantizer.fit(arrays, rotations={(0, 1, 2, 3): "quat_xyzw"})


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("kinds", [{}, {"angles": [0, 1, 2]}, {"rotations": {(0, 1, 2): "rotvec"}}])
def test_a_short_glitch_in_any_kind_is_warned_of_with_the_usual_bounds(kinds, length):
    arrays = [0.05 * own for own in wandering()]
    if "angles" in kinds:
        arrays = [np.angle(np.exp(1j * (own + np.pi))) for own in arrays]
    usual = wb.Quantizer.fit(arrays, **kinds).max_error
    arrays[2][40 : 40 + length, 1] = 1.5
    with pytest.warns(UserWarning, match=r"episode 2, step 4[012]\) makes the default bound") as caught:
        wb.Quantizer.fit(arrays, **kinds)
    mended = json.loads(str(caught[0].message).split("max_error=")[1])
    assert mended == pytest.approx(usual, rel=0.05)
    wb.Quantizer.fit(arrays, max_error=mended, **kinds)


@pytest.mark.parametrize("name", ["so101-v3", "cr5-banana-v2", "g1-v2", "pusht-zarr"])
def test_sound_recordings_raise_no_suspicion(recordings, name):
    episodes = wb.load_actions(recordings / name)
    with warnings.catch_warnings(record=True, action="always") as caught:
        wb.TubeQuantizer.fit(episodes)
    assert [str(each.message) for each in caught] == []


def test_a_real_roll_at_pi_takes_few_bins(recordings):
    with warnings.catch_warnings(record=True, action="always") as caught:
        episodes = wb.load_actions(recordings / "franka-sim-v2", column="action.ee*")
        wb.Quantizer.fit(episodes)
    (advice,) = [str(each.message) for each in caught if "angles=" in str(each.message)]
    angles = json.loads(advice.split("angles=")[1])
    plain, declared = (fit_quietly(episodes, max_error=0.005, **kinds) for kinds in ({}, {"angles": angles}))
    assert declared.bins[angles[0]] * 50 < plain.bins[angles[0]]


def fit_quietly(episodes, **settings):
    with warnings.catch_warnings(action="ignore"):
        return wb.Quantizer.fit(episodes, **settings)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"angles": [7]}, "a dimension of angles"),
        ({"angles": 1}, "must list dimensions"),
        ({"angles": [0], "deltas": [0]}, "declared twice"),
        ({"rotations": {(0, 1, 2): "quat_xyzw"}}, "has 4 dimensions"),
        ({"rotations": {(0, 1, 2): "euler"}}, "form of a rotation"),
        ({"rotations": {(0, 1, 2): "rotvec"}, "max_error": [1, 2, 3]}, "one bound"),
        ({"rotations": {(0, 1, 2): "rotvec"}, "order": [0, 1, 1]}, "one order"),
        ({"binary": [0]}, "must be a mapping"),
        ({"binary": {0: 5}}, "leaves one side empty"),
        ({"needs_start": "no"}, "True or False"),
    ],
)
def test_bad_declarations_are_refused(kinds, message):
    with pytest.raises(ValueError, match=message):
        wb.Quantizer.fit(wandering(), **kinds)


DECLARING = {
    "levels": wb.Quantizer.fit,
    "tube": wb.TubeQuantizer.fit,
    "shared": lambda episodes, **kinds: wb.make_trainer({"arm": episodes}, **kinds),
    "resampled": lambda episodes, **kinds: episodes.resampled(10, **kinds),
}


@pytest.mark.parametrize("declare", DECLARING.values(), ids=DECLARING)
@pytest.mark.parametrize(
    ("make", "kinds", "cause"),
    [
        (lambda own: 100 * own, {"angles": [0]}, "angles: dimension 0.*degrees"),
        (lambda own: 5 * own, {"angles": [0]}, "angles: dimension 0.*degrees"),
        (lambda own: 60 + own, {"angles": [0]}, "angles: dimension 0.*degrees"),
        (lambda own: 30 * own, {"rotations": {(0, 1, 2): "rotvec"}}, "rotations: .*degrees"),
        (lambda own: np.hstack([own, own]), {"rotations": {(0, 1, 2, 3): "quat_xyzw"}}, "rotations: .*norm"),
        (lambda own: own, {"binary": {1: 0}}, "binary: dimension 1"),
        (lambda own: np.sin(1e4 * own), {"binary": {1: 0}}, "binary: dimension 1"),
        (lambda own: np.where(np.abs(own) > 0.3, own, 0), {"binary": {1: 0.1}}, "binary: dimension 1"),
    ],
)
def test_a_kind_that_the_recording_contradicts_is_refused(declare, make, kinds, cause):
    with pytest.raises(ValueError, match=cause):
        declare(wb.load_actions([make(own) for own in wandering()], fps=20), **kinds)


@pytest.mark.parametrize("name", ["so101-v3", "cr5-banana-v2", "g1-v2", "panda-npy"])
def test_no_real_joint_passes_for_binary(recordings, name):
    episodes = wb.load_actions(recordings / name, fps=30)
    for dim, values in enumerate(np.concatenate(episodes).T[:6]):
        for threshold in (np.median(values), (values.min() + values.max()) / 2):
            with pytest.raises(ValueError, match=f"binary: dimension {dim}"):
                wb.TubeQuantizer.fit(episodes, binary={dim: threshold})


@pytest.mark.parametrize("middle", [0, np.pi, -np.pi, 2, -5])
def test_angles_within_any_one_turn_come_back_as_they_were_recorded(middle):
    episodes = [middle + own for own in wandering()]
    chunks, decoded = round_trip(trained(episodes, "tube", 0, horizon=10, max_error=0.01, angles=[0, 1]), episodes)
    assert np.abs(decoded - chunks).max() <= 0.01


@pytest.mark.parametrize("scheme", BOUNDED)
@pytest.mark.parametrize(("noise", "steepness"), [(0.02, 1e9), (0, 10), (0.01, 30)])
def test_a_gripper_may_be_noisy_or_slow_and_its_true_error_is_shown(scheme, noise, steepness):
    random = np.random.default_rng(0)
    episodes = [np.clip(0.5 + steepness * own, 0, 1) + random.normal(0, noise, own.shape) for own in wandering()]
    tokenizer = trained(episodes, scheme, 0, horizon=10, binary={0: 0.5})
    chunks, starts = windows(episodes, 10, 10)
    misses = np.abs(tokenizer.decode_batch(tokenizer.encode_batch(chunks, starts), starts) - chunks)[..., 0]
    row = wb.analysis.errors(tokenizer, episodes).iloc[0]
    assert (row["worst_error"], row["rms_error"]) == pytest.approx((misses.max(), np.sqrt(np.mean(misses**2))))
    assert misses.max() > 0.02 and row["n_clipped"] == 0


def test_a_gripper_that_drifts_is_binary_within_a_stated_bound():
    episodes = wb.load_actions([np.sign(own[:, :1]) + 0.1 * own[:, 1:2] for own in wandering()], fps=20)
    for declare in DECLARING.values():
        with pytest.raises(ValueError, match="max_error"):
            declare(episodes, binary={0: 0})
        declare(episodes, binary={0: 0}, max_error=0.1)
    settings = {"vocab_size": 150, "horizon": 10, "error_factors": [0.1], "fast_scales": [10]}
    table = wb.analysis.rate_distortion(episodes, binary={0: 0}, max_error=0.1, **settings)
    assert table["worst_error_share"].min() > 0.01


@pytest.mark.parametrize("scheme", ["tube", "set_bpe"])
def test_a_saved_run_whose_kinds_are_now_refused_keeps_its_ids_and_shows_its_true_errors(scheme):
    """The fixtures were saved by the release that only warned of this."""
    expected = json.loads((WRONG_KINDS / "expected.json").read_text())
    episode = np.array(expected["episode"])
    tokenizer = wb.load_tokenizer(WRONG_KINDS / scheme)
    chunks, starts = windows([episode], 10, 10)
    streams = tokenizer.encode_batch(chunks, starts)
    step = wb.resume(tokenizer, [episode]).step()
    assert [streams, [step.left, step.right]] == expected[scheme]

    decoded = np.concatenate(tokenizer.decode_batch(streams, starts))
    worst = np.abs(decoded - episode).max(axis=0)
    assert wb.analysis.errors(tokenizer, [episode])["worst_error"].tolist() == pytest.approx(worst)
    assert wb.plots.reconstruction(tokenizer, episode).data[1].y == pytest.approx(decoded[:, 0])
    assert worst[0] > 50


@pytest.mark.parametrize(
    ("episodes", "declared", "plain"),
    [
        (near_pi(), {"angles": [0, 1]}, {"angles": []}),
        (turning("quat_xyzw"), {"rotations": {(0, 1, 2, 3): "quat_xyzw"}}, {"rotations": {}}),
    ],
)
def test_resampling_does_not_interpolate_across_a_wrap_unasked(episodes, declared, plain):
    ((name, none),) = plain.items()
    with pytest.raises(ValueError, match=re.escape(f"{name}={none}")):
        episodes.resampled(15)
    assert len(episodes.resampled(15, **declared)[0]) == 90
    with pytest.warns(UserWarning, match="plain numbers"):
        assert np.allclose(episodes.resampled(40, **plain)[0][1], episodes[0][:2].mean(axis=0))
    with pytest.warns(UserWarning, match="plain numbers"):
        assert np.array_equal(episodes.resampled(10)[0], episodes[0][::2])


@pytest.mark.parametrize("fps", [7, 10, 50])
def test_resampling_respects_each_kind(fps):
    turns, angles, values = turning("quat_xyzw")[0], near_pi()[0][:, 0], wandering()[0]
    episodes = wb.load_actions([np.column_stack([turns, angles, values[:, :2], gripper(values)])], fps=20)
    resampled = episodes.resampled(fps=fps, rotations={(0, 1, 2, 3): "quat_xyzw"}, angles=[4], deltas=[5])
    (new,) = resampled
    steps = np.arange(120)
    times = np.minimum(np.arange(len(new)) * 20 / fps, 119)
    assert (resampled.fps, len(new)) == (fps, 6 * fps)
    assert (
        Slerp(steps, Rotation.from_quat(turns))(times).inv() * Rotation.from_quat(new[:, :4])
    ).magnitude().max() < 1e-9
    assert np.abs(wrapped(new[:, 4] - np.interp(times, steps, np.unwrap(angles)))).max() < 1e-9
    assert new[:, 5].sum() == pytest.approx(values[:, 0].sum())
    assert np.allclose(new[:, 6], np.interp(times, steps, values[:, 1]))
    assert set(new[:, 7]) == {-1, 1}


def test_resampling_needs_a_rate():
    with pytest.raises(ValueError, match="load them with fps="):
        wb.load_actions(np.zeros((2, 5, 1))).resampled(fps=10)
