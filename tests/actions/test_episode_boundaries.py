"""Which columns are actions and where episodes end, in tables and arrays as their usual writers save them."""

from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import workbench as wb
from workbench.support.messages import Setting, settings_in

STEPS = np.random.default_rng(0).normal(size=(12, 2))
X, Y = STEPS.T
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def check(source, lengths, steps=STEPS, **options):
    episodes = wb.load_actions(source, **options)
    assert [len(episode) for episode in episodes] == lengths
    assert np.array_equal(np.concatenate(episodes), steps)
    return episodes


def refused_with(source, **advice):
    """The refusal must advise this argument."""
    ((name, value),) = advice.items()
    with pytest.raises(ValueError) as refusal:
        wb.load_actions(source)
    assert Setting(name, value) in settings_in(refusal.value)


def refused_without_names(source):
    with pytest.raises(ValueError, match=r"names=\['x', 'y'\]"):
        wb.load_actions(source)


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


@pytest.fixture(params=["csv", "parquet", "npz", "h5"])
def saved(request, tmp_path):
    """Saves the steps beside some other columns."""
    path = tmp_path / f"a.{request.param}"

    def save(**columns):
        columns = {name: np.array(column) for name, column in columns.items()}
        if request.param == "csv":
            pd.DataFrame({**columns, "x": X, "y": Y}).to_csv(path, index=False)
        elif request.param == "parquet":
            pd.DataFrame({**columns, "x": X, "y": Y}).to_parquet(path)
        elif request.param == "npz":
            np.savez(path, actions=STEPS, **columns)
        else:
            columns = {name: own.astype("S") if own.dtype.kind == "U" else own for name, own in columns.items()}
            save_hdf5(path, {"actions": STEPS, **columns})
        return path

    return save


def flags(*steps):
    return np.isin(range(12), steps)


RESTARTING = np.repeat([0, 1, 0, 1], 3)


@pytest.mark.parametrize(
    ("columns", "lengths"),
    [
        ({"episode": RESTARTING, "task": np.repeat(["a", "b"], 6)}, [3] * 4),
        ({"episode": RESTARTING, "task_index": np.repeat([0, 1], 6)}, [3] * 4),
        ({"episode": RESTARTING, "session": np.repeat([7, 8], 6)}, [3] * 4),
        ({"episode": RESTARTING, "step": [0, 1, 2] * 4}, [3] * 4),
        ({"episode": [0] * 12, "task": np.repeat(["a", "b"], 6), "frame": [*range(6)] * 2}, [6, 6]),
        ({"episode": np.repeat([0, 1], 6), "task": np.repeat(["a", "b"] * 2, 3), "frame": [*range(6)] * 2}, [6, 6]),
        ({"episode": [0] * 12, "task": np.repeat(["a", "b"], 6), "frame": range(12)}, [12]),
        ({"episode": np.repeat([0, 1], 6), "task": np.repeat(["a", "b", "c", "c"], 3)}, [6, 6]),
        ({"episode": [0] * 12, "task": np.repeat(["a", "b", "a"], 4)}, [12]),
        ({"episode": np.repeat([2**60, 2**60 + 1], 6)}, [6, 6]),
        ({"run_id": np.repeat([5, 3], 6)}, [6, 6]),
        ({"time": [0.001, 0.1, 0.2, 0.3, 0.004, 0.1, 0.2, 0.3, 0.0, 0.1, 0.2, 0.3]}, [4] * 3),
        ({"timestamp": 1e9 + np.arange(12), "step": [*range(1, 7)] * 2}, [6, 6]),
        ({"terminals": flags(2, 3), "timeouts": flags(8)}, [3, 1, 5, 3]),
        ({"terminals": flags(4, 11).astype("f4"), "rewards": X}, [5, 7]),
        ({"terminated": flags(2), "truncated": flags(8)}, [3, 6, 3]),
        ({"is_first": flags(0, 5)}, [5, 7]),
        ({"is_first": flags(0, 5), "episode": [0] * 12}, [5, 7]),
        ({"done": flags(9, 10, 11)}, [12]),
        ({"episode": np.repeat([0, 1], 6), "done": flags(2)}, [6, 6]),
    ],
)
def test_episodes_end_where_the_other_columns_say(saved, columns, lengths):
    check(saved(**columns), lengths)


PHASES = {"episode": np.repeat([0, 1], 6), "task": np.repeat(["a", "b"] * 2, 3)}
TWO_TASKS = {"episode": [0] * 12, "task": np.repeat(["a", "b"], 6)}


@pytest.mark.parametrize(
    ("columns", "options", "lengths"),
    [
        ({"episode": RESTARTING}, {"cut_at": "breaks"}, [3] * 4),
        (TWO_TASKS, {"episode_column": "episode"}, [12]),
        (TWO_TASKS, {"episode_column": ["episode", "task"]}, [6, 6]),
        (PHASES, {"episode_column": "episode"}, [6, 6]),
        (PHASES, {"episode_column": ["episode", "task"]}, [3] * 4),
        ({"step": [0, 1, 2, 3, 5, 4, 6, 7, 8, 9, 10, 11]}, {"cut_at": "breaks"}, [12]),
        ({"episode": np.repeat([0, 1], 6), "time": [0, 1, 3, 2, 4, 5] * 2}, {"cut_at": "breaks"}, [6, 6]),
        ({"level_1": [*range(6)] * 2}, {"cut_at": "breaks"}, [6, 6]),
        ({"level_1": [*range(6)] * 2}, {"cut_at": "files"}, [12]),
    ],
)
def test_what_can_be_cut_in_two_ways_is_refused_and_the_advice_settles_it(saved, columns, options, lengths):
    path = saved(**columns)
    refused_with(path, **options)
    with pytest.raises(ValueError, match="episode_column="):
        wb.load_actions(path)
    check(path, lengths, **options)


def test_a_named_episode_column_gathers_each_value(saved):
    path = saved(episode=RESTARTING)
    refused_with(path, episode_column="episode")
    check(path, [6, 6], np.concatenate([STEPS[RESTARTING == 0], STEPS[RESTARTING == 1]]), episode_column="episode")
    check(saved(level_0=np.repeat([0, 1], 6), level_1=[*range(6)] * 2), [6, 6], episode_column="level_0")


@pytest.mark.parametrize("steps", [[0, 3, 1, 4, 2, 5], [5, 4, 3, 2, 1, 0], [0, 2, 1, 3, 4, 5]])
def test_the_rows_of_a_numbered_episode_are_put_in_the_order_of_its_steps(saved, steps):
    order = np.argsort(steps)
    check(saved(episode=np.repeat([0, 1], 6), step=steps * 2), [6, 6], STEPS[[*order, *order + 6]])


def test_a_step_counter_outweighs_a_clock_that_jumps(saved):
    check(saved(step=range(12), time=[0, 1, 2, 3, 5, 4, 6, 7, 8, 9, 10, 11]), [12])


def test_naming_the_episode_column_keeps_phases_together(saved):
    path = saved(episode=[0] * 12, task=np.repeat(["a", "b"], 6))
    check(path, [12], episode_column="episode")
    with pytest.raises(ValueError, match="no column 'take'; pass episode_column= with one of"):
        wb.load_actions(path, episode_column="take")


def test_simulations_that_take_turns(saved):
    apart = np.concatenate([STEPS[::2], STEPS[1::2]])
    check(saved(env_id=[0, 1] * 6, episode=[0] * 12), [6, 6], apart)
    check(saved(env_id=[0, 1] * 6, done=flags(11, 10)), [6, 6], apart)


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(
    "options",
    [
        {"header": "episode,t,x,y", "delimiter": ","},
        {"header": "episode,t,x,y"},
        {"header": "episode t x y", "fmt": "%26.18e"},
        {"header": "episode, t, x, y", "delimiter": "\t"},
        {"header": "episode t x y", "comments": ""},
        {"header": "t is in seconds\nleft arm, 30 Hz, day 2, take 1\nepisode,t,x,y", "delimiter": ",", "footer": "end"},
        {"header": "episode;t;x;y", "delimiter": ";", "comments": "% ", "newline": "\r\n"},
    ],
)
def test_savetxt(name, options, tmp_path):
    np.savetxt(tmp_path / name, np.c_[np.repeat([0, 1], 6), np.arange(12), STEPS], **options)
    assert check(tmp_path / name, [6, 6]).names == ["x", "y"]


def test_comments(tmp_path):
    path = tmp_path / "a.csv"
    np.savetxt(path, STEPS, header="x,y", delimiter=",")
    check(path, [12], column=["# x", "y"])
    np.savetxt(path, STEPS, header="recorded on a Monday", delimiter=",")
    assert check(path, [12]).names == ["d0", "d1"]
    np.savetxt(path, STEPS, header="episode,x,y", delimiter=",")
    refused_with(path, header=False)
    check(path, [12], header=False)
    check(path, [12], column=["d0", "d1"])
    with path.open("w") as file:
        for half in np.split(STEPS, 2):
            np.savetxt(file, half, header="x,y", delimiter=",")
    refused_with(path, cut_at="files")
    check(path, [12], cut_at="files")
    with path.open("w") as file:
        for number, half in enumerate(np.split(STEPS, 2)):
            np.savetxt(file, np.c_[[number] * 6, half], header="episode,x,y", delimiter=",")
    check(path, [6, 6])
    path.write_text("0 1\n# a comment above the first step\n0.5 1.5\n")
    check(path, [1], [[0.5, 1.5]])


@pytest.mark.parametrize("name", ["# t", "#time", "level_0", "Unnamed: 0.1", "episode_step", "seed", "discount"])
def test_bookkeeping_is_no_action(name, tmp_path):
    table = pd.DataFrame({name: range(12), "x": X, "y": Y})
    table.to_csv(tmp_path / "a.csv")
    table.to_parquet(tmp_path / "a.parquet")
    assert check(tmp_path, [12, 12], np.tile(STEPS, (2, 1))).names == ["x", "y"]


@pytest.mark.parametrize("labels", [[1, 2], [3, 4], [0, 1]])
@pytest.mark.parametrize("others", [{}, {"episode": 0}])
@pytest.mark.parametrize("index", [False, True])
def test_numbers_as_a_header(labels, others, index, tmp_path):
    pd.DataFrame(STEPS, columns=labels).assign(**others).to_csv(tmp_path / "a.csv", index=index)
    assert check(tmp_path / "a.csv", [12]).names == list(map(str, labels))


@pytest.mark.parametrize("rows", [[[1, 2], [3, 4]], [[1, 2], [0.5, 4]], [[0], [0.5]]])
def test_a_first_row_that_may_be_either(rows, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    refused_with(path, header=True)
    check(path, [1], rows[1:], header=True)
    check(path, [2], rows, header=False)


def test_lines_around_a_commented_header(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("Values,,\n# episode,x,y\n0,1.5,2\n1,3,4\n")
    check(path, [1, 1], [[1.5, 2], [3, 4]])
    path.write_text("# episode,x,y\nn,m,mm\n0,1.5,2\n")
    with pytest.raises(ValueError, match="line 2, column 'x': 'm' is not a number"):
        wb.load_actions(path)
    path.write_text("x,y\n#DIV/0!,1\n1.5,2\n")
    with pytest.raises(ValueError, match="line 2, column 'x': '#DIV/0!' is not a number"):
        wb.load_actions(path)


def test_numbers_are_never_left_out_by_default(tmp_path):
    for text in ("x,,y\n1.5,2,3\n", "x,z,y\n1.5,2.5 mm,3\n"):
        (tmp_path / "a.csv").write_text(text)
        with pytest.raises(ValueError, match="column (2|'z').*column="):
            wb.load_actions(tmp_path / "a.csv")
        check(tmp_path / "a.csv", [1], [[1.5, 3]], column=["x", "y"])
    pd.DataFrame({"joints": list(STEPS), "grip": X}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="'joints'.*column="):
        wb.load_actions(tmp_path / "a.parquet")
    check(tmp_path / "a.parquet", [12], np.c_[STEPS, X], column=["joints", "grip"])
    pd.DataFrame({"tags": [["slow"]], "x": [Decimal("1.5")], "y": [3.0]}).to_parquet(tmp_path / "a.parquet")
    check(tmp_path / "a.parquet", [1], [[1.5, 3]])


def test_a_missing_episode_number_in_parquet(tmp_path):
    pq.write_table(pa.table({"episode": [0, None], "x": [1.0, 2.0]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="row 1: the 'episode' column is empty"):
        wb.load_actions(tmp_path / "a.parquet")


@pytest.mark.parametrize("suffix", ["h5", "npz"])
@pytest.mark.parametrize(
    "template",
    [
        "traj_{}/actions",
        "episode_{}/action",
        "{}/actions",
        "pick-{}/actions",
        "demos/lift/ep{}/actions",
        "data/lift/demo_{}/actions",
        "traj_{}",
        "actions/traj_{}",
    ],
)
def test_a_group_or_an_array_per_episode(template, suffix, tmp_path):
    arrays = {template.format(10): STEPS[8:], template.format(2): STEPS[4:8], template.format(0): STEPS[:4]}
    if template.endswith(("action", "actions")):
        for path in list(arrays):
            group = path.rpartition("/")[0]
            arrays |= {f"{group}/obs/0/x": np.zeros((5, 3)), f"{group}/dones": [0, 1, 0, 1]}
    path = tmp_path / f"a.{suffix}"
    save_hdf5(path, arrays) if suffix == "h5" else np.savez(path, **arrays)
    check(path, [4] * 3)
    check(path, [4] * 3, column=template.format("*"))
    check(path, [4], STEPS[4:8], column=template.format(2))


def test_groups_that_are_no_episodes(tmp_path):
    for left, right in (("left", "right"), ("robot0", "robot1")):
        path = save_hdf5(tmp_path / "a.h5", {f"{left}/actions": X[:, None], f"{right}/actions": Y[:, None]})
        with pytest.raises(ValueError, match=f"Pass column=.*'{left}/actions'"):
            wb.load_actions(path)
        check(path, [12], column="*/actions")
    check(save_hdf5(path, {"data/action": STEPS, "data/obs/x": X, "meta/episode_ends": [5, 12]}), [5, 7])
    check(save_hdf5(path, {"data/actions": STEPS, "data/terminals": flags(4), "infos/action_mean": X}), [5, 7])
    check(save_hdf5(path, {"actions": STEPS, "episode_ends": [5, 12]}), [5, 7])


def test_columns_and_tasks_of_groups(tmp_path):
    arrays = {
        f"{group}/cmd/{name}": column[rows]
        for group, rows in (("lift/demo_0", slice(5)), ("wipe/demo_0", slice(5, 12)))
        for name, column in (("x", X), ("y", Y))
    }
    path = save_hdf5(tmp_path / "a.h5", arrays)
    with pytest.raises(ValueError, match="lift/demo_0: which columns.*among 'cmd/x', 'cmd/y'$"):
        wb.load_actions(path)
    assert list(check(path, [5, 7], column="cmd/*").groups) == ["lift", "wipe"]
    check(save_hdf5(path, {"traj_0/actions": STEPS.reshape(6, 2, 2)}), [6], STEPS.reshape(6, 4))


def test_episodes_that_are_linked_from_other_files(tmp_path):
    save_hdf5(tmp_path / "part.h5", {"demo/actions": STEPS[5:]})
    links = {"data/demo_0/actions": STEPS[:5], "data/demo_1": h5py.ExternalLink("part.h5", "demo")}
    check(save_hdf5(tmp_path / "a.h5", links), [5, 7])
    (tmp_path / "part.h5").unlink()
    with pytest.raises(ValueError, match="'data/demo_1' is a link into part.h5.*allow_incomplete=True"):
        wb.load_actions(tmp_path / "a.h5")
    check(tmp_path / "a.h5", [5], STEPS[:5], allow_incomplete=True)


def test_names_beside_arrays_align_them(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["action"] = STEPS[:4]
        file["action"].attrs["names"] = ["x", "y"]
    np.savez(tmp_path / "b.npz", action=STEPS[4:8, ::-1], joint_names=["y", "x"])
    save_hdf5(tmp_path / "c.h5", {"action": STEPS[8:, ::-1], "joint_names": ["Y", "X"]})
    assert check(tmp_path, [4] * 3).names == ["x", "y"]


def test_recordings_that_cannot_be_matched_by_name(tmp_path):
    np.save(tmp_path / "a.npy", STEPS[:4])
    pd.DataFrame(STEPS[4:8], columns=["x", "y"]).to_csv(tmp_path / "b.csv")
    pd.DataFrame(STEPS[8:], columns=["x", "y"])[["y", "x"]].to_csv(tmp_path / "c.csv")
    refused_without_names(tmp_path)
    check(tmp_path, [4] * 3, names=["x", "y"])
    pd.DataFrame(STEPS[8:], columns=["u", "v"]).to_csv(tmp_path / "c.csv")
    with pytest.raises(ValueError, match=r"b.csv and c.csv name their dimensions differently.*by position.*names="):
        wb.load_actions(tmp_path)
    check(tmp_path, [4] * 3, names=["x", "y"])


def test_a_named_episode_column_comes_before_the_files_own_ends(tmp_path, recordings):
    np.savez(tmp_path / "a.npz", actions=STEPS, episode_ends=[6, 12], take=np.repeat([0, 1, 2], 4))
    check(tmp_path / "a.npz", [4] * 3, episode_column="take")
    with pytest.raises(ValueError, match="LeRobot dataset.*episode_column="):
        wb.load_actions(recordings / "so101-v3", episode_column="task_index")


def test_groups_that_name_their_dimensions_differently_are_matched_by_position_on_request(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["traj_0/actions"], file["traj_1/actions"] = STEPS[:5], STEPS[5:]
        file["traj_0/actions"].attrs["names"] = ["x", "y"]
    refused_without_names(tmp_path / "a.h5")
    check(tmp_path / "a.h5", [5, 7], names=["x", "y"])


def test_an_episode_column_that_cannot_apply_is_told(tmp_path, recordings):
    np.savez(tmp_path / "stacked.npz", actions=np.zeros((2, 3, 1)))
    np.savez(tmp_path / "cut.npz", actions=np.zeros((6, 1)), episode_ends=[3, 6])
    for path in (tmp_path / "stacked.npz", tmp_path / "cut.npz", recordings / "so101-v3", recordings / "pusht-zarr"):
        with pytest.warns(UserWarning, match="episodes of its own, so episode_column='take' was not used"):
            assert len(wb.load_actions(path, episode_column="take")) == len(wb.load_actions(path))


@pytest.mark.parametrize("shape", [(4, 2), (2, 2, 2)])
def test_a_masked_value_is_not_read_as_an_action(shape):
    values = np.ma.masked_equal(np.arange(8).reshape(shape), 3)
    with pytest.raises(ValueError, match="episode 0, step 1, dimension 1: nan is not a finite number"):
        wb.load_actions(values)
    assert np.concatenate(wb.load_actions(np.ma.array(values.data))).tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]


@pytest.mark.parametrize("name", ["episode_lengths", "traj_lengths", "Ep_Len"])
def test_an_array_of_lengths_parts_the_episodes(name, tmp_path):
    np.savez(tmp_path / "a.npz", actions=STEPS, **{name: [2, 4, 6]})
    check(tmp_path / "a.npz", [2, 4, 6])
    np.savez(tmp_path / "a.npz", actions=STEPS, **{name: [2, 4]})
    refused_with(tmp_path / "a.npz", cut_at="files")
    check(tmp_path / "a.npz", [12], cut_at="files")


def test_flags_that_do_not_fit_the_steps(tmp_path):
    np.savez(tmp_path / "a.npz", actions=STEPS, terminals=flags(4)[:-1], timeouts=flags(7))
    refused_with(tmp_path / "a.npz", cut_at="breaks")
    check(tmp_path / "a.npz", [8, 4], cut_at="breaks")
    np.savez(tmp_path / "a.npz", actions=STEPS, terminals=flags(4)[:-1], episode=np.repeat([0, 1], 6))
    check(tmp_path / "a.npz", [6, 6])


def test_padding_beyond_an_episodes_length_is_no_action(tmp_path):
    np.savez(tmp_path / "a.npz", actions=STEPS.reshape(2, 6, 2), episode_lengths=[4, 6])
    check(tmp_path / "a.npz", [4, 6], np.delete(STEPS, [4, 5], axis=0))
    check(tmp_path / "a.npz", [6, 6], axes="episodes,steps,dimensions")


@pytest.mark.parametrize("name", ["action_is_pad", "Action Is Pad"])
def test_a_flag_for_padding_is_no_action(name, tmp_path):
    pd.DataFrame({"action_0": X, "action_1": Y, name: False}).to_parquet(tmp_path / "a.parquet")
    check(tmp_path / "a.parquet", [12])


def test_a_run_on_episodes_that_were_cut_otherwise_opens_but_does_not_resume(tmp_path):
    """The first release went by the numbers alone, so that three files with two episodes each were three episodes."""
    wholes = np.random.default_rng(1).normal(size=(3, 40, 2)).cumsum(axis=1)
    for number, steps in enumerate(wholes):
        np.savez(tmp_path / f"{number}.npz", actions=steps, terminals=np.arange(40) % 20 == 19)
    present = check(tmp_path, [20] * 6, np.concatenate(wholes))
    trainer = wb.make_trainer(wb.load_actions(wholes), "bpe", order=1, max_error=0.5)
    trainer.train(trainer.vocab_size + 3).tokenizer().save_pretrained(tmp_path / "run")
    with pytest.raises(ValueError, match="corpus"):
        wb.resume(wb.load_tokenizer(tmp_path / "run"), present)


def test_a_flag_may_be_left_empty_where_it_is_not_raised(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,done\n1,1,\n2,1,1\n3,1,\n4,1,1\n")
    np.savez(tmp_path / "a.npz", actions=np.ones((4, 2)), terminals=[np.nan, 1, 0, 1])
    for name in ("a.csv", "a.npz"):
        assert list(map(len, wb.load_actions(tmp_path / name))) == [2, 2]


def test_a_clock_with_a_gap_is_refused_only_if_it_starts_again(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("time,x\n0,1\n,2\n2,3\n")
    assert list(map(len, wb.load_actions(path))) == [3]
    path.write_text("time,x\n0,1\n,2\n2,3\n0,4\n1,5\n")
    with pytest.raises(ValueError, match="'time' starts again, but has no number at step 1.*cut_at='files'"):
        wb.load_actions(path)
    assert list(map(len, wb.load_actions(path, cut_at="files"))) == [5]
    path.write_text("step,time,x\n0,0,1\n1,,2\n2,2,3\n0,0,4\n1,1,5\n")
    assert list(map(len, wb.load_actions(path))) == [3, 2]


SECONDS = pd.to_timedelta(np.r_[0:5, 0:7] * 20.5, unit="s")
MOMENTS = pd.Timestamp("1970-01-01") + SECONDS
CLOCKS = {
    "durations": SECONDS,
    "timestamps": MOMENTS,
    "times of day": MOMENTS.time,
    "hours": MOMENTS.strftime("%H:%M:%S.%f"),
    "minutes": MOMENTS.strftime("%M:%S,%f"),
    "ISO": MOMENTS.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
    "a spreadsheet's": MOMENTS.strftime("%d/%m/%Y %I:%M:%S %p"),
    "categories": pd.Categorical(MOMENTS.strftime("%H:%M:%S")),
}


@pytest.mark.parametrize("spelling", CLOCKS)
def test_a_clock_that_starts_again_ends_an_episode_however_it_is_spelled(spelling, tmp_path):
    table = pd.DataFrame({"time": CLOCKS[spelling], "x": X, "y": Y})
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_parquet(tmp_path / "a.parquet")
    for name in ("a.csv", "a.parquet"):
        check(tmp_path / name, [5, 7])
        check(tmp_path / name, [12], cut_at="files")


def test_arrays_of_times_end_episodes_too(tmp_path):
    texts = list(CLOCKS["hours"])
    for times in (SECONDS.to_numpy(), MOMENTS.to_numpy(), np.array(texts), np.array(texts, "S")):
        np.savez(tmp_path / "a.npz", actions=STEPS, time=times)
        check(tmp_path / "a.npz", [5, 7])
    check(save_hdf5(tmp_path / "a.h5", {"actions": STEPS, "time": texts}), [5, 7])


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %I:%M %p", "%b %d %H:%M"])
def test_a_dated_clock_runs_on_through_noon_and_midnight_and_is_refused_out_of_order(form, tmp_path):
    times = pd.date_range("2026-01-12 11:00", periods=12, freq="100min").strftime(form)
    path = tmp_path / "a.csv"
    pd.DataFrame({"time": times, "x": X, "y": Y}).to_csv(path, index=False)
    check(path, [12])
    pd.DataFrame({"time": np.roll(times, 9), "x": X, "y": Y}).to_csv(path, index=False)
    refused_with(path, cut_at="breaks")


def test_timestamps_join_an_episode_that_goes_on_in_a_shard_after_midnight(tmp_path):
    times = pd.date_range("2026-01-12 23:59:57", periods=12, freq="s")
    table = pd.DataFrame({"episode": [0] * 2 + [1] * 10, "time": times, "x": X, "y": Y})
    table[:6].to_csv(tmp_path / "a.csv", index=False)
    table[6:].to_csv(tmp_path / "b.csv", index=False)
    check(tmp_path, [2, 10])


def test_a_column_called_time_that_holds_none_cuts_nothing(tmp_path):
    for cells in (["day", "night"] * 6, [b"\xff"] * 12, [["0:01"]] * 12):
        pd.DataFrame({"time": cells, "action": STEPS.tolist()}).to_parquet(tmp_path / "a.parquet")
        check(tmp_path / "a.parquet", [12])


@pytest.mark.parametrize("lengths", [[10, 0, 30], [10, 20, 31], [10, 20.5, 30]])
def test_a_length_that_cannot_be_is_refused_and_not_ignored(lengths, tmp_path):
    np.savez(tmp_path / "a.npz", actions=np.ones((3, 30, 2)), episode_lengths=lengths)
    with pytest.raises(ValueError, match="from 1 to 30.*axes="):
        wb.load_actions(tmp_path / "a.npz")
    assert list(map(len, wb.load_actions(tmp_path / "a.npz", axes="episodes,steps,dimensions"))) == [30] * 3


@pytest.mark.parametrize(
    "paths",
    [
        ["open_gripper_0/actions", "pick_0/actions", "pick_1/actions"],
        ["take/actions", "take2/actions", "take3/actions"],
        ["runs/traj_0/actions", "runs/traj_1/actions", "runs/traj_final/actions"],
        ["actions/traj_0", "actions/traj_1", "actions/traj_1b"],
    ],
)
def test_no_episode_is_lost_for_its_name(paths, tmp_path):
    arrays = {path: np.full((5, 2), float(at)) for at, path in enumerate(paths)}
    np.savez(tmp_path / "a.npz", **arrays, **{"stats/action/mean": np.zeros(2)})
    assert sorted(episode[0, 0] for episode in wb.load_actions(tmp_path / "a.npz")) == [0, 1, 2]


def test_bare_columns_are_not_taken_for_episodes(tmp_path):
    np.savez(tmp_path / "a.npz", *np.ones((3, 100)))
    with pytest.raises(ValueError, match=r"a dimension or an episode.*column='arr_\*'"):
        wb.load_actions(tmp_path / "a.npz")
    assert wb.load_actions(tmp_path / "a.npz", column="arr_*")[0].shape == (100, 3)


def test_a_column_that_may_only_describe_the_actions_does_not_displace_them(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,action_id\n.1,.2,7\n.3,.4,7\n")
    with pytest.raises(ValueError, match="which columns are the actions"):
        wb.load_actions(tmp_path / "a.csv")


def test_first_steps_with_empty_cells_are_no_titles(tmp_path):
    (tmp_path / "a.csv").write_text("A title,,,\n0.1,,,\n0.2,,,\n1.5,2.5,1.5,2.5\n1.25,2.25,1.5,2.5\n")
    assert wb.load_actions(tmp_path / "a.csv", column="d0")[0].ravel().tolist() == [0.1, 0.2, 1.5, 1.25]
    with pytest.raises(ValueError, match="line 2, column 'd1'"):
        wb.load_actions(tmp_path / "a.csv")
