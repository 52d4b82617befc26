"""The table of a recording's dimensions: what is chosen there stays with the dimension that it was chosen for."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from panel.contents import same
from panel.driver import words
from panel.recordings import ARM, turning

import workbench as wb

NAMES = ["yaw", "qx", "qy", "qz", "qw", "grip"]
WRIST = wb.load_actions(turning(), names=NAMES)


def save_table(path, episodes):
    tables = [pd.DataFrame(own, columns=episodes.names).assign(episode=at) for at, own in enumerate(episodes)]
    pd.concat(tables).to_csv(path, index=False)


@pytest.fixture
def driver(drive):
    save_table("wrist.csv", WRIST)
    driver = drive(["some text"], held_out=0, views=["corpus", "export"])
    driver.choose_path("wrist.csv")
    driver.fill("What is it for?", "own")
    return driver


@pytest.fixture(params=["table", "cell"])
def named(request, drive):
    """A panel on `WRIST`, whose rows are a table's columns, or else the dimensions of one array."""
    if request.param == "table":
        return request.getfixturevalue("driver")
    driver = drive(WRIST, held_out=0, views=["corpus", "export"])
    driver.fill("What is it for?", "own")
    return driver


def use(driver, name, is_used):
    driver.fill(name if driver.control(name) else f"Use {name}", is_used)


def started(driver):
    """Start, and return the quantizer."""
    driver.click("Start")
    assert "Started" in driver.message, driver.message
    return driver.panel.tokenizer.quantizer


def marked(quantizer):
    return {name: kind for name, kind in zip(quantizer.names, quantizer.kinds, strict=True) if kind != "value"}


def test_each_row_has_its_range_whether_it_is_used_or_not(named):
    values = np.concatenate(WRIST)
    ranges = {name: f"{own.min():.4g} to {own.max():.4g}" for name, own in zip(NAMES, values.T, strict=True)}
    assert named.dimensions == ranges
    use(named, "qx", False)
    assert named.dimensions == ranges


def test_marks_follow_the_name_when_others_are_left_out(named):
    named.fill("Kind of qy", "deltas")
    named.fill("Bound of qy", 0.02)
    named.fill("Kind of grip", "binary")
    named.fill("Threshold of grip", 12)
    named.fill("Kind of yaw", "angles")
    use(named, "yaw", False)
    use(named, "qx", False)
    started(named)
    used = wb.load_actions(turning()[..., 2:], names=NAMES[2:])
    expected = wb.make_trainer(used, deltas=[0], binary={3: 12}, max_error=[0.02, None, None, None]).tokenizer()
    blanks = {"corpus": WRIST} if "the cell" in named.subject else {}
    assert same(named.panel.tokenizer.quantizer, expected.quantizer, named.run_code(**blanks)["tokenizer"].quantizer)

    named.tab("Set up")
    use(named, "yaw", True)
    assert marked(started(named)) == {"yaw": "angle", "qy": "delta", "grip": "binary"}


@pytest.mark.parametrize(
    ("field", "typed"), [("More, as Python", "max_error=[0.1, 0.02, 0.03]"), ("Error bound", "0.1, 0.02, 0.03")]
)
def test_bounds_that_were_given_by_position_stay_with_their_dimensions(named, field, typed):
    named.fill("Pattern", "yaw qx qy")
    named.click("Only these")
    named.fill(field, typed)
    use(named, "yaw", False)
    use(named, "qw", True)
    quantizer = started(named)
    assert quantizer.names == ("qx", "qy", "qw") and list(quantizer.max_error[:2]) == [0.02, 0.03]


@pytest.mark.parametrize("common", ["0.05", "0.05, 0.05, 0.05, 0.05, 0.05, 1"])
def test_a_rows_bound_overrides_the_common_one(named, common):
    named.fill("Error bound", common)
    named.fill("Bound of grip", 2)
    assert list(started(named).max_error) == [0.05] * 5 + [2]


@pytest.mark.parametrize("other", ["same names", "other order", "unnamed"])
def test_nothing_is_carried_to_another_recording(driver, other):
    np.save("first.npy", turning())
    np.save("other.npy", turning()[..., ::-1])
    save_table("other.csv", WRIST if other == "same names" else WRIST.with_dimensions(NAMES[::-1]))
    first, second, names = (
        ("first.npy", "other.npy", ["d0", "d1"]) if other == "unnamed" else ("wrist.csv", "other.csv", NAMES)
    )
    driver.choose_path(first)
    driver.fill(f"Kind of {names[0]}", "angles")
    driver.fill(f"Bound of {names[0]}", 0.5)
    use(driver, names[1], False)
    driver.fill("Error bound", 0.3)
    driver.fill("Steps per second", 30)
    driver.fill("More, as Python", "binary={4: 25}")
    driver.choose_path(second)
    with pytest.warns(UserWarning, match="wrap|quaternion"):
        expected = wb.make_trainer(wb.load_actions(second)).tokenizer().quantizer
    assert same(started(driver), expected) and driver.panel.corpus.fps is None


def test_the_mark_of_an_unnamed_dimension_is_not_carried_to_another_column(driver):
    np.savez("both.npz", left=turning()[..., :2], right=turning()[..., 1:3])
    driver.choose_path("both.npz")
    driver.fill("left", True)
    driver.fill("right", False)
    first = next(iter(driver.dimensions))
    driver.fill(f"Kind of {first}", "angles")
    assert started(driver).kinds[0] == "angle"
    driver.fill("right", True)
    driver.fill("left", False)
    assert marked(started(driver)) == {} and np.array_equal(driver.panel.corpus[0], turning()[0, :, 1:3])


def test_the_mark_of_a_column_without_a_heading_does_not_move_to_its_neighbour(driver):
    np.savetxt("bare.csv", turning()[0, :, :3], delimiter=",")
    driver.choose_path("bare.csv")
    driver.fill("More, as Python", "header=False")
    first = next(iter(driver.dimensions))
    driver.fill(next(label for label in driver.labels("1. Data") if label.startswith("Kind of")), "angles")
    assert started(driver).kinds[0] == "angle"
    use(driver, first, False)
    assert marked(started(driver)) == {} and np.allclose(driver.panel.corpus[0], turning()[0, :, 1:3])


@pytest.mark.parametrize(
    ("pattern", "used"), [("q?", NAMES[1:5]), ("w", ["yaw", "qw"]), ("*x, gr*", ["qx", "grip"]), ("yaw", ["yaw"])]
)
def test_a_pattern_chooses_the_dimensions(named, pattern, used):
    named.fill("Pattern", pattern)
    named.click("Only these")
    assert list(started(named).names) == used
    assert np.allclose(named.panel.corpus[1], turning()[1][:, [NAMES.index(name) for name in used]])


def test_none_is_refused_and_all_comes_back(named):
    before = named.panel.trainer
    named.click("None")
    named.click("Start")
    assert "Tick" in named.error and named.panel.trainer is before and list(named.dimensions) == NAMES
    named.click("All")
    assert list(started(named).names) == NAMES


def test_the_advice_on_kinds_can_be_pasted_and_moves_into_the_table(named):
    advice = re.findall(r"angles=\[.*?\]|rotations=\{.*?\}", named.doubts)
    assert len(advice) == 2
    named.fill("More, as Python", f"{', '.join(advice)}, horizon=10.")
    assert named.value("More, as Python") == "horizon=10" and named.doubts == ""
    assert [named.value(f"Kind of {name}") for name in NAMES] == ["angles", *"xyzw", "value"]
    expected = wb.make_trainer(WRIST, angles=[0], rotations={(1, 2, 3, 4): "quat_xyzw"}, horizon=10).tokenizer()
    assert same(started(named), expected.quantizer)


@pytest.mark.parametrize(
    "kinds",
    [
        {"binary": {4: 12.5}},
        {"deltas": [0, "qy"]},
        {"rotations": {(0, 1, 2): "rotvec"}},
        {"rotations": {(0, 1, 2, 3): "quat_wxyz"}},
    ],
    ids=str,
)
def test_a_pasted_position_counts_the_dimensions_in_use(named, kinds):
    use(named, "yaw", False)
    named.fill("More, as Python", ", ".join(f"{name}={value}" for name, value in kinds.items()))
    assert named.value("More, as Python") == ""
    quantizer = started(named)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The kinds are not the recording's own, which the library remarks on.
        expected = wb.make_trainer(wb.load_actions(turning()[..., 1:], names=NAMES[1:]), **kinds).tokenizer()
    assert same(quantizer, expected.quantizer)


def test_pasted_rotations_are_not_grouped_anew(drive):
    episodes = ARM.with_dimensions(ARM.names[:6])
    rotations = {(0, 2, 4): "rotvec", (1, 3, 5): "rotvec"}
    driver = drive(episodes, held_out=0, views="corpus")
    driver.fill("What is it for?", "own")
    driver.fill("More, as Python", f"rotations={rotations}")
    assert same(started(driver), wb.make_trainer(episodes, rotations=rotations).tokenizer().quantizer)


def test_a_part_of_a_rotation_is_refused(named):
    before = named.panel.trainer
    named.fill("More, as Python", "rotations={(1, 2, 3, 4): 'quat_xyzw'}")
    use(named, "qz", False)
    assert "quaternion" in named.doubts
    named.click("Start")
    assert "quaternion" in named.error and named.panel.trainer is before


def test_kinds_are_refused_for_a_scheme_that_has_none(named):
    named.fill("Scheme", "fast")
    assert named.control("Kind of yaw") is None
    named.fill("More, as Python", "angles=[0]")
    named.click("Start")
    assert "angles" in named.error


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("qx", False),
        ("Kind of yaw", "angles"),
        ("Bound of yaw", 0.1),
        ("Threshold of grip", 12),
        ("Error bound", 0.1),
        ("Steps per second", 30),
        ("Chunk (steps)", 10),
        ("What is it for?", "policy"),
    ],
)
def test_training_asks_about_any_change_to_a_recordings_set_up(driver, field, value):
    driver.fill("Kind of grip", "binary")
    started(driver)
    driver.fill("Pattern", "q*")
    driver.click("Step")
    assert driver.panel.trainer.n_merges == 1
    driver.fill(field, value)
    driver.click("Step")
    assert "Start was not pressed" in driver.message and driver.panel.trainer.n_merges == 1


def test_another_recording_is_measured_on_with_the_dimensions_in_use(drive):
    save_table("first.csv", ARM[:3])
    save_table("second.csv", ARM[3:].with_dimensions(ARM.names[::-1]))
    driver = drive(["some text"], held_out=0, views=["corpus", "coverage"])
    driver.choose_path("first.csv")
    driver.fill("What is it for?", "own")
    use(driver, "y", False)
    started(driver)
    driver.click("×100")
    trainer = driver.panel.trainer
    driver.fill("Or measure on other files", "second.csv")
    driver.click("Start")
    assert driver.panel.trainer is trainer and driver.subject == "Trained on first.csv Measured on second.csv"
    measured = ARM[3:].with_dimensions(name for name in ARM.names if name != "y")
    n_tokens = sum(len(trainer.tokenizer().encode(episode, episode[0])) for episode in measured)
    driver.tab("Coverage")
    assert f"The encoding has {n_tokens:,} tokens." in words(driver.card("At this step"))

    driver.tab("Set up")
    driver.fill("Or measure on other files", "./first.csv")
    driver.click("Start")
    assert "trained on" in driver.error and "second.csv" in driver.subject


def test_the_commands_of_a_real_table_are_chosen_by_a_pattern(driver, recordings):
    (path,) = (recordings / "franka-csv").glob("*.csv")
    driver.choose_path(path)
    driver.fill("Pattern", "joint*_cmd")
    driver.click("Only these")
    driver.fill("Kind of joint6_cmd", "angles")
    use(driver, "joint0_pos", True)
    quantizer = started(driver)
    assert marked(quantizer) == {"joint6_cmd": "angle"}
    assert sorted(quantizer.names) == sorted(["joint0_pos", *(f"joint{number}_cmd" for number in range(7))])
    assert np.allclose(np.concatenate(driver.panel.corpus), pd.read_csv(path)[list(quantizer.names)])


def test_a_mark_in_a_real_dataset_stays_on_its_joint_when_a_column_is_added(driver, recordings):
    actions = wb.load_actions(recordings / "so101-v3")
    driver.choose_path(recordings / "so101-v3")
    driver.fill(f"Kind of {actions.names[1]}", "deltas")
    driver.fill("observation.state", True)
    quantizer = started(driver)
    assert len(quantizer.names) == 2 * len(actions.names)
    (name,) = marked(quantizer)
    assert np.array_equal(driver.panel.corpus[0][:, quantizer.names.index(name)], actions[0][:, 1])


@pytest.mark.parametrize("names", [["gripper", "x"], "yaw", ARM.names])
def test_with_dimensions_keeps_all_else_of_the_episodes(names):
    chosen = ARM.with_dimensions(names)
    wanted = [names] if isinstance(names, str) else names
    assert (chosen.names, chosen.fps) == (wanted, ARM.fps)
    assert {group: len(part) for group, part in chosen.groups.items()} == {
        group: len(part) for group, part in ARM.groups.items()
    }
    for own, whole in zip(chosen, ARM, strict=True):
        assert np.array_equal(own, pd.DataFrame(whole, columns=ARM.names)[wanted])


@pytest.mark.parametrize(("names", "cause"), [(["x", "elbow"], "elbow"), (["x", "x"], "twice"), ([], "dimension")])
def test_with_dimensions_refuses_names_that_choose_no_set_of_them(names, cause):
    with pytest.raises(ValueError, match=cause):
        ARM.with_dimensions(names)


def test_a_list_of_orders_follows_the_names(driver):
    driver.fill("More, as Python", "order=[0, 1, 0, 0, 1, 0]")
    driver.fill("yaw", False)
    driver.click("Start")
    assert list(driver.panel.tokenizer.quantizer.order) == [1, 0, 0, 1, 0]
