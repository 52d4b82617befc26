"""Folders as ActionCodec2 writes them: rotations, deltas, its ways to select levels, scaling and clipping."""

import json
import pickle
import warnings
from itertools import product

import naive
import naive_components
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:chunks begin at rest")
LIMIT = 0.02


def additive(input_order=0, primitive_order=1, selection="smooth", **changes):
    return {
        "dims": [0, 1, 2],
        "space": "additive",
        "input_order": input_order,
        "primitive_order": primitive_order,
        "input_transform": {"scale": 1.0, "clip": False},
        "constraints": {"order_0": {"min": -2, "max": 2}, "order_2": {"min": -0.08, "max": 0.08}},
        "distortion_limit": LIMIT,
        "primitive_selection": selection,
    } | changes


def so3(input_order=0, primitive_order=1, selection="smooth", form="rotation_vector", side="right", **changes):
    turning = {"space": "so3", "representation": form, "multiplication": side}
    return additive(input_order, primitive_order, selection) | turning | changes


def gripper(dim):
    clipped = {"input_transform": {"scale": 1.0, "clip": True}, "constraints": {"order_0": {"min": 0, "max": 1}}}
    return additive(0, 0, "nearest", dims=[dim], distortion_limit=0.5, **clipped)


def levels_of(component):
    if component["distortion_limit"] == 0.5:
        return np.float32([0, 1])
    if component["space"] == "so3":
        return np.arange(-20, 21) * 0.0227
    return np.float32(np.arange(-60, 61) * 0.0371)


def folder_of(folder, merges=None, **components):
    folder.mkdir(parents=True, exist_ok=True)
    levels = {f"dimension_{dim:04d}": levels_of(each) for each in components.values() for dim in each["dims"]}
    config = {
        "model_type": "actioncodec2_unified",
        "config_version": 1,
        "physical": {"input_dim": len(levels), "components": components},
        "set_bpe": {"lookahead": 8, "allow_cross_component_merge": False},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    (folder / "bpe.json").write_text(json.dumps(merges or {"spatial_merges": [], "temporal_merges": []}))
    np.savez(folder / "primitives.npz", **levels)
    return folder


def shaky(seed, component, n_steps=25):
    """Moves that often reverse, in the component's input order."""
    moves = np.random.default_rng(seed).normal(0, 0.02, (n_steps, 3))
    return {0: moves.cumsum(axis=0), 1: moves, 2: np.diff(moves, axis=0, prepend=0)}[component["input_order"]]


def check_agreement(folder, component, chunk, on_overflow="raise"):
    tokenizer = wb.load_tokenizer(folder_of(folder, arm=component))
    cells, expected = naive_components.quantize(component, [levels_of(component)] * 3, chunk)
    ids = tokenizer.encode(chunk, np.zeros(3), on_overflow=on_overflow)
    assert ids == naive.set_encode(cells.tolist(), tokenizer.quantizer.bins, [])
    assert tokenizer.decode(ids, np.zeros(3)) == pytest.approx(expected, rel=1e-6, abs=1e-6)
    return tokenizer


ORDERS_AND_SELECTIONS = [(1, "nearest"), (1, "smooth"), (2, "nearest"), (2, "smooth")]


@pytest.mark.kernels
@pytest.mark.parametrize("input_order", [0, 1, 2])
@pytest.mark.parametrize(("order", "selection"), [(0, "nearest"), *ORDERS_AND_SELECTIONS])
def test_additive_components(input_order, order, selection, tmp_path):
    component = additive(input_order, order, selection)
    check_agreement(tmp_path, component, shaky(0, component, 200))


@pytest.mark.kernels
@pytest.mark.parametrize("input_order", [0, 1])
@pytest.mark.parametrize(("order", "selection"), [*ORDERS_AND_SELECTIONS, (1, "momentum_lazy")])
def test_rotations(input_order, order, selection, tmp_path):
    for seed, (form, side) in enumerate(product(["rotation_vector", "euler_xyz"], ["left", "right"])):
        component = so3(input_order, order, selection, form, side)
        drift = np.array([0.05, -0.03, 0.04]) * (1 if input_order else np.arange(25)[:, None])
        check_agreement(tmp_path, component, shaky(seed, component) + drift)


def test_ties_fall_as_in_float32(tmp_path):
    component = additive(0, 0, "nearest")
    levels = np.float64(levels_of(component))
    halfway = ((levels[1:] + levels[:-1]) / 2).reshape(-1, 3)
    check_agreement(tmp_path, component, halfway + 1e-10)


@pytest.mark.parametrize("make", [additive, so3])
def test_scaled_input(make, tmp_path):
    scale = np.pi / 180
    component = make(input_transform={"scale": scale, "clip": False})
    tokenizer = check_agreement(tmp_path, component, shaky(1, component) / scale)
    assert tokenizer.quantizer.max_error == pytest.approx([LIMIT if make is so3 else np.degrees(LIMIT)] * 3)


@pytest.mark.parametrize(
    "component",
    [
        additive(constraints={"order_0": {"min": -0.1, "max": 0.1}}),
        additive(1, input_transform={"scale": 1, "clip": True}, constraints={"order_1": {"min": -0.1, "max": 0.1}}),
        so3(1, 1),
        so3(1, 2),
        so3(1, 2, form="euler_xyz"),
    ],
)
def test_what_actioncodec2_clips_in_silence_is_reported(component, tmp_path):
    chunk = shaky(2, component)
    chunk[9] += [0.6, -0.5, 0.4]
    with pytest.warns(UserWarning, match="cells were clipped"):
        tokenizer = check_agreement(tmp_path, component, chunk, "clip")
    with pytest.raises(ValueError, match=r"step \d, dimension \d \(arm\[\d\]\).* the component 'arm'.*on_overflow"):
        tokenizer.encode(chunk, np.zeros(3))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("make", [additive, so3])
def test_a_value_beyond_float32_is_refused(make, tmp_path):
    tokenizer = wb.load_tokenizer(folder_of(tmp_path, arm=make()))
    with pytest.raises(ValueError, match="step 1, dimension 0"):
        tokenizer.encode([[0, 0, 0], [1e200, 0, 0]], np.zeros(3))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("form", ["rotation_vector", "euler_xyz"])
@pytest.mark.parametrize("start", [[3.1, 0.2, -0.1], [0.3, np.pi / 2, -0.4], [-3.1, -np.pi / 2, 3.1]])
@pytest.mark.filterwarnings("ignore:Gimbal lock")
def test_a_rotation_counts_from_the_start_also_at_half_a_turn_and_in_gimbal_lock(start, form, side, tmp_path):
    component = so3(form=form, side=side)
    tokenizer = wb.load_tokenizer(folder_of(tmp_path, arm=component))
    seen = np.vstack([np.zeros(3), shaky(3, component)])
    first, turns = (naive_components.rotations(component, each) for each in (start, seen))
    path = naive_components.then(component, first, turns)
    ids = tokenizer.encode(naive_components.written(component, path), start)
    assert ids == tokenizer.encode(seen, np.zeros(3))
    decoded = naive_components.rotations(component, tokenizer.decode(ids, start))
    assert (decoded.inv() * path).magnitude().max() <= LIMIT + 1e-6


@pytest.fixture
def hand(tmp_path):
    """Positions, turns per step and a gripper, not in the order of their dimensions, with merges."""
    components = {"turn": so3(1, dims=[3, 4, 5]), "grip": gripper(6), "move": additive()}
    still = [60, 121 + 60, 3 * 121 + 20]
    merges = {"spatial_merges": [still[:2], [488, still[2]]], "temporal_merges": [[487, 487, 1]]}
    chunk = np.column_stack([shaky(4, components["move"]), shaky(5, components["turn"]), np.arange(25) > 9])
    return wb.load_tokenizer(folder_of(tmp_path / "hand", merges, **components)), components, merges, chunk


def test_a_whole_folder_with_merges(hand):
    tokenizer, components, merges, chunk = hand
    cells = np.empty(chunk.shape, int)
    for each in components.values():
        dims = each["dims"]
        cells[:, dims] = naive_components.quantize(each, [levels_of(each)] * len(dims), chunk[:, dims])[0]
    rules = [(*rule, 0)[:3] for each in merges.values() for rule in each]
    ids = tokenizer.encode(chunk, np.zeros(7))
    assert ids == naive.set_encode(cells.tolist(), tokenizer.quantizer.bins, rules)
    assert {488, 490} <= set(ids)
    assert tokenizer.quantizer.kinds == ("value",) * 3 + ("rotation",) * 3 + ("value",)
    assert tokenizer.quantizer.names[2:] == ("move[2]", "turn[0]", "turn[1]", "turn[2]", "grip")
    shift = np.array([5, 6, 7, 0, 0, 0, 0])
    assert tokenizer.encode(chunk + shift, shift + [0, 0, 0, 1, 1, 1, 1]) == ids
    assert tokenizer.decode(ids, shift) == pytest.approx(tokenizer.decode(ids, np.zeros(7)) + shift)
    with pytest.raises(ValueError, match=r"pass start=.*np\.zeros\(7\)"):
        tokenizer.decode(ids)


def test_it_is_saved_pickled_and_exported_whole(hand, tmp_path):
    tokenizer, _, _, chunk = hand
    tokenizer.save_pretrained(tmp_path / "saved")
    assert json.loads((tmp_path / "saved" / "workbench.json").read_text())["format_version"] == 6
    with warnings.catch_warnings(action="error"):
        tokenizer.export(tmp_path / "exported", "actioncodec2")
    copies = [wb.load_tokenizer(tmp_path / name) for name in ("saved", "exported")]
    ids = tokenizer.encode(chunk, chunk[0])
    for copy in (*copies, pickle.loads(pickle.dumps(tokenizer))):
        assert repr(copy.quantizer) == repr(tokenizer.quantizer)
        assert copy.encode(chunk, chunk[0]) == ids
        assert np.array_equal(copy.decode(ids, chunk[0]), tokenizer.decode(ids, chunk[0]))
    with np.load(tmp_path / "hand/primitives.npz") as before, np.load(tmp_path / "exported/primitives.npz") as after:
        assert {name: before[name].tobytes() for name in before} == {name: after[name].tobytes() for name in after}


def test_its_quantizer_pickles_and_is_not_made_by_hand(hand, tmp_path):
    tokenizer, _, _, chunk = hand
    copy = pickle.loads(pickle.dumps(tokenizer.quantizer))
    assert isinstance(copy, wb.Quantizer)
    assert np.array_equal(copy.quantize(chunk, chunk[0]), tokenizer.quantizer.quantize(chunk, chunk[0]))
    tokenizer.save_pretrained(tmp_path / "saved")
    with pytest.raises(ValueError, match="load_tokenizer"):
        wb.Quantizer(**json.loads((tmp_path / "saved" / "workbench.json").read_text())["quantizer"])


def test_a_bad_merge_is_blamed_on_its_own_file(tmp_path):
    folder_of(tmp_path, {"spatial_merges": [[0, 1]], "temporal_merges": []}, arm=additive())
    with pytest.raises(wb.ConfigError, match=r"bpe.json: spatial_merges\[0\]"):
        wb.load_tokenizer(tmp_path)


def test_it_cannot_be_resumed_and_is_not_taken_for_text(hand):
    tokenizer, _, _, chunk = hand
    with pytest.raises(ValueError, match="no training run; start a new one with make_trainer"):
        wb.resume(tokenizer, [chunk])


def test_errors_are_those_of_the_orientation_that_the_turns_lead_to(hand):
    tokenizer, components, _, chunk = hand
    decoded = tokenizer.decode(tokenizer.encode(chunk, chunk[0]), chunk[0])
    wanted, reached = (naive_components.path_of(components["turn"], each[:, 3:6]) for each in (chunk, decoded))
    errors = wb.analysis.errors(tokenizer, [chunk])
    assert errors["worst_error"][3:6].tolist() == pytest.approx([(wanted.inv() * reached).magnitude().max()] * 3)
    assert (errors["worst_error"] <= errors["max_error"]).all()


def test_deltas_need_no_start_do_not_drift_and_hold_at_zero(tmp_path):
    tokenizer = wb.load_tokenizer(folder_of(tmp_path, move=additive(1), turn=so3(1, dims=[3, 4, 5])))
    ids = tokenizer.encode(np.full((50, 6), 0.009))
    decoded = tokenizer.decode(ids)
    assert decoded[:, :3].sum(axis=0) == pytest.approx([0.45] * 3, abs=LIMIT)
    reached = naive_components.path_of(so3(1), decoded[:, 3:])[-1]
    assert (reached.inv() * Rotation.from_rotvec([0.45] * 3)).magnitude() <= LIMIT
    with pytest.warns(UserWarning, match="hold still"):
        (held,) = tokenizer.decode_batch([tokenizer.encode(np.full((2, 6), 0.1))], horizon=5, on_invalid="hold")
    assert held[:2].all() and not held[2:].any()
    assert tokenizer.export_formats == ("actioncodec2", "processor")


def test_second_order_says_what_it_assumes(tmp_path):
    with pytest.warns(UserWarning, match="begin at rest in 'arm'.*zeros as `previous_first_order`"):
        wb.load_tokenizer(folder_of(tmp_path, arm=so3(0, 2)))


@pytest.mark.parametrize(
    ("component", "reason"),
    [
        (additive(space="se3"), "space is 'se3'"),
        (additive(selection="viterbi"), "primitive_selection is 'viterbi'"),
        (additive(selection="momentum_lazy"), "primitive_selection is 'momentum_lazy'"),
        (additive(dead_zone=0.1), "'dead_zone' is unknown"),
        (additive(input_transform={"offset": 1}), "'offset' is unknown"),
        (additive(input_transform={"scale": [1, 2]}), "scale must be a finite number, or a list of 3"),
        (additive(1, input_transform={"clip": True}), "clip needs constraints.order_1"),
        (additive(3), "input_order is 3"),
        (additive(space="so3"), "lacks 'representation'"),
        (so3(form="quaternion_xyzw"), "representation is 'quaternion_xyzw'"),
        (so3(dims=[0, 1]), "so3 takes 3 dimensions"),
        (so3(0, 0), "primitive_order is 0"),
        (so3(distortion_limit=[0.1, 0.2, 0.1]), "one angle"),
        (so3(distortion_limit=0.4), "would try 68,921 turns"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(component, reason, tmp_path):
    with pytest.raises(wb.ConfigError, match=f"config.yaml: .*component 'arm'.*{reason}"):
        wb.load_tokenizer(folder_of(tmp_path, arm=component))


def test_levels_without_zero_open_at_the_level_of_cells(tmp_path):
    folder_of(tmp_path, grip=gripper(0))
    np.savez(tmp_path / "primitives.npz", dimension_0000=np.float32([-1, 1]))
    with pytest.warns(UserWarning, match="lack zero, so this opens at the level of cells"):
        assert wb.load_tokenizer(tmp_path).encode([[1]]) == [1]


def test_a_router_is_refused_with_the_profiles_that_open(tmp_path):
    folder_of(tmp_path / "profiles" / "eef", arm=so3())
    (tmp_path / "router_config.yaml").write_text("model_type: actioncodec2_router\n")
    with pytest.raises(wb.ConfigError, match="is an ActionCodec2 router.*subfolder='profiles/eef'"):
        wb.load_tokenizer(tmp_path)
    assert wb.load_tokenizer(tmp_path, subfolder="profiles/eef").quantizer.kinds == ("rotation",) * 3
