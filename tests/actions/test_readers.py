"""`load_actions`, on small files of every kind."""

import gzip
import json
import os
import re
import runpy
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr

import workbench as wb

EPISODES = [[[0.5, -1.25], [1.5, 2.0]], [[3.0, 4.75]]]
STEPS = np.concatenate(EPISODES)
TABLE = "episode,x,y\n0,0.5,-1.25\n0,1.5,2.0\n1,3.0,4.75\n"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def values(source, **options):
    return [episode.tolist() for episode in wb.load_actions(source, **options)]


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def refused(source, message, **options):
    with pytest.raises(ValueError, match=".*".join(map(re.escape, message.split("…")))):
        wb.load_actions(source, **options)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", "\t").rstrip(),
        TABLE.replace(",", ";").replace(".", ",").replace("-", "−"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Arm log, second try\n\n" + TABLE.replace("\n1", "\n,,\n\n1"),
        TABLE.replace("\n", ",\n").replace(",", ", "),
        TABLE.replace("episode", "Episode ID").replace("0.5", '"5E-1"'),
        "x,demo,y\n0.5,b,-1.25\n3,a,4.75\n1.5,b,2\n",
        ",Time (s),t_ms,frame_index,header.seq,episode_index,trial,x,y,is_last\n"
        "0,0.0,0,0,0,0,1,0.5,-1.25,False\n1,0.1,100,1,1,0,1,1.5,2,True\n2,0.0,0,0,2,1,1,3,4.75,True\n",
    ],
)
def test_csv_as_people_save_it(text, tmp_path):
    path = written(tmp_path / "bras à [u8].Csv", text)
    assert (values(path), wb.load_actions(path).names) == (EPISODES, ["x", "y"])


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("0.5,1\n1.5,2\n", ["d0", "d1"], [[[0.5, 1], [1.5, 2]]]),
        ("x\n0.5\n", ["x"], [[[0.5]]]),
        ("x,y\n0,1\n5,6\n", ["x", "y"], [[[0, 1], [5, 6]]]),
        (",0,1\n0,0.5,1\n", ["0", "1"], [[[0.5, 1]]]),
        ("episode,0,1\n0,0.5,1\n", ["0", "1"], [[[0.5, 1]]]),
        ("t,t_x,grip\n0,0.5,True\n1,1.5,FALSE\n", ["t_x", "grip"], [[[0.5, 1], [1.5, 0]]]),
        ("state_0,action_0,action_1,note\n9,0.5,1,fine\n", ["action_0", "action_1"], [[[0.5, 1]]]),
    ],
)
def test_csv_headers(text, names, expected, tmp_path):
    path = written(tmp_path / "a.csv", text)
    assert (values(path), wb.load_actions(path).names) == (expected, names)


def test_csv_options(tmp_path):
    text = "run,Task,time,j0_cmd,j1_cmd,j0_pos\n7,NA,0,1,2,3\n8,007,0,4,5,6\n"
    path = written(tmp_path / "a.csv.gz", gzip.compress(text.encode("utf-16")))
    refused(path, "a.csv.gz…encoding=")
    options = {"encoding": "utf-16", "episode_column": "RUN"}
    assert values(path, column="J*_cmd", **options) == [[[1, 2]], [[4, 5]]]
    assert values(path, column=["j0_pos", "time"], **options) == [[[3, 0]], [[6, 0]]]
    refused(path, "no column 'grip'…'j0_cmd', 'j1_cmd', 'j0_pos'", column="grip", **options)
    episodes = wb.load_actions(path, fps=5, names=np.array(["a", "b", "c"]), **options)
    assert (episodes.fps, episodes.names, list(episodes.groups)) == (5, ["a", "b", "c"], ["NA", "007"])


def test_columns_without_numbers_are_reported(tmp_path):
    with pytest.warns(UserWarning, match="a.csv: passed over 'y', 'grip'"):
        assert values(written(tmp_path / "a.csv", "x,y,z,grip\n1.5,,2.5,open\n")) == [[[1.5, 2.5]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a.csv has no rows"),
        ("x,y\n", "a.csv has no rows"),
        (TABLE.replace("2.0", ""), "a.csv, line 3, column 'y': '' is not a number"),
        (TABLE.replace("2.0", "n/a"), "line 3, column 'y': 'n/a' is not a number"),
        (TABLE.replace("4.75", "NaN"), "episode 1 (a.csv), step 0, dimension 1: nan is not a finite number"),
        (TABLE.replace("1.5", "-inf"), "episode 0 (a.csv), step 1, dimension 0: -inf"),
        (TABLE.replace("\n1", "\n"), "line 4: the 'episode' column is empty"),
        (TABLE.replace("2.0", "2,0"), "line 3: 4 cells, but the header has 3"),
        ("time,x,y\ns,m,mm\n0,0.5,1\n", "line 2, column 'x': 'm' is not a number"),
        ("x;y\n1,250;3\n", "line 2: '1,250' may have a decimal comma or a thousands separator"),
        ("1,46 -0,85\n0,04 1,29\n", "line 1, column 'd1': '46 -0' is not a number"),
        ("x,x\n1.5,2\n", "several columns named 'x'"),
        ("demo,trial,x\n1,1,2\n", "episode_column= with one of 'demo', 'trial'"),
        ("time,index\n1.5,2\n", "which columns are the actions?…'time', 'index'"),
    ],
)
def test_csv_is_refused_with_the_cause(text, message, tmp_path):
    refused(written(tmp_path / "a.csv", text), message)


def test_a_folder_of_tables(tmp_path):
    written(tmp_path / "run10.csv", "Y,X\n4.75,3\n")
    written(tmp_path / "run2.TSV", "x\ty\n0.5\t-1.25\n1.5\t2\n")
    for clutter in (".DS_Store", ".ipynb_checkpoints/run2.csv", "._run2.csv", "photo.png"):
        written(tmp_path / clutter, b"\xff\0")
    assert (
        values(tmp_path) == values(tmp_path / "run*") == values(iter(sorted(tmp_path.glob("run*"))[::-1])) == EPISODES
    )
    assert list(wb.load_actions(tmp_path).groups) == ["run2.TSV", "run10.csv"]
    refused(tmp_path / "photo.png", "photo.png is no recording")
    refused(tmp_path / "*.png", "found no recording")
    refused([tmp_path, written(tmp_path / "other.csv", "a,b\n1.5,2\n")], "name their dimensions differently")
    refused([tmp_path / "run10.csv", written(tmp_path / "b.csv", "x\n1\n")], "(run10.csv) has 2 dim…(b.csv) has 1")


def test_parquet_tables(tmp_path):
    table = pd.DataFrame({"timestamp": [0, 0.1, 0], "episode": ["b", "b", "a"], "task": ["up", "up", "down"]})
    table.assign(x=STEPS[:, 0], y=STEPS[:, 1]).set_axis([7, 3, 9]).to_parquet(tmp_path / "a.parquet")
    table.assign(action=list(STEPS), state=list(-STEPS)).to_parquet(tmp_path / "b.parquet")
    refused(tmp_path, "no names in 'b.parquet'…names=")
    assert values(tmp_path, names=["x", "y"]) == EPISODES * 2
    assert list(wb.load_actions(tmp_path, names=["x", "y"]).groups) == ["up", "down"]
    table.assign(action=[[1.0], [1.0, 2.0], [3.0]]).to_parquet(tmp_path / "b.parquet")
    refused(tmp_path, "b.parquet: the rows of 'action' differ in width")
    table.assign(action=[[1], [2], [None]]).to_parquet(tmp_path / "b.parquet")
    refused(tmp_path / "b.parquet", "episode 1 (b.parquet), step 0, dimension 0: nan")


def test_numpy_files(tmp_path):
    np.save(tmp_path / "one.npy", STEPS)
    np.save(tmp_path / "many.npy", np.stack([STEPS, -STEPS]).astype(">f4"))
    assert values(tmp_path) == [STEPS.tolist(), (-STEPS).tolist(), STEPS.tolist()]
    for arrays in (
        {"episode_10": EPISODES[1], "episode_2": EPISODES[0]},
        {"actions": STEPS, "episode_ends": [2, 3], "notes": np.array([{}])},
        {"actions": STEPS, "episode_index": [0, 0, 1], "obs": STEPS},
    ):
        np.savez(tmp_path / "a.npz", **arrays)
        assert values(tmp_path / "a.npz") == EPISODES
    for arrays, message in (
        ({"actions": STEPS, "episode_ends": [2, 4]}, "episode_ends must"),
        ({"actions": STEPS, "episode": [0, 1]}, "'episode' has 2 entries for 3 steps"),
        ({"left": STEPS, "right": STEPS}, "Pass column=…'left', 'right'"),
    ):
        np.savez(tmp_path / "a.npz", **arrays)
        refused(tmp_path / "a.npz", message)


def test_objects_are_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", actions=np.array([Trap()]))
    refused(tmp_path / "a.npy", "a.npy holds Python objects")
    refused(tmp_path / "a.npz", "a.npz holds Python objects")
    assert not (tmp_path / "unpickled").exists()


def test_hdf5_layouts(tmp_path):
    with h5py.File(tmp_path / "robomimic.hdf5", "w") as file:
        file["data/demo_10/actions"], file["data/demo_2/actions"] = EPISODES[::-1]
        file["data/demo_10/obs/x"], file["data/demo_2/obs/x"], file["mask/train"] = [9], [7, 8], [b"demo_2"]
        file["data"].attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": 20}})
    assert (values(tmp_path), wb.load_actions(tmp_path).fps) == (EPISODES, 20)
    assert values(tmp_path, column="obs/x") == [[[7], [8]], [[9]]]
    for number, episode in enumerate(EPISODES):
        with h5py.File(written(tmp_path / f"aloha/episode_{number}.hdf5", b""), "w") as file:
            file["action"], file["base_action"], file["observations/qpos"] = episode, [[0]], [[0]]
    assert values(tmp_path / "aloha") == EPISODES
    with h5py.File(tmp_path / "buffer.h5", "w") as file:
        file["data/action"], file["meta/episode_ends"] = STEPS, [2, 3]
    assert values(tmp_path / "buffer.h5", column="data/action") == EPISODES


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_replay_buffers(version, tmp_path):
    root = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=version)
    root["data/action"] = STEPS
    refused(tmp_path, "a.zarr is no replay buffer")
    root["meta/episode_ends"] = np.array([2, 3])
    written(tmp_path / "a.zarr/data/words/.zarray", json.dumps({"dtype": "|O", "filters": [{"id": "pickle"}]}))
    assert values(tmp_path) == EPISODES
    refused(tmp_path, "words…nothing is ever unpickled", column="words")
    written(tmp_path / "a.zarr/data/action" / ("0.0" if version == 2 else "c/0/0"), LFS_POINTER)
    refused(tmp_path, "action cannot be read as a zarr array")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.h5", "a.parquet", "a.csv.gz"])
def test_truncated_files_and_lfs_pointers(name, tmp_path):
    np.save(tmp_path / "a.npy", STEPS)
    np.savez(tmp_path / "a.npz", action=STEPS)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["action"] = STEPS
    pd.DataFrame(STEPS).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame(STEPS).to_csv(tmp_path / "a.csv.gz")
    assert values(tmp_path / name) == [STEPS.tolist()]
    whole = (tmp_path / name).read_bytes()
    for size in (0, 5, len(whole) // 2, len(whole) - 5):
        refused(written(tmp_path / name, whole[:size]), name)
    refused(written(tmp_path / name, LFS_POINTER), f"{name} is a Git LFS pointer")


def lerobot(folder, version=3, names=("x", "y")):
    features = {"action": {"dtype": "float32", "shape": [2], "names": names}, "observation.top": {"dtype": "video"}}
    written(folder / "meta/info.json", json.dumps({"fps": 30, "total_episodes": 2, "features": features}))
    numbers = {"episode_index": [0, 0, 1], "frame_index": [0, 1, 0], "task_index": [1, 1, 0]}
    table = pd.DataFrame({"action": list(STEPS.astype("f4")), "picture": [b"\x80"] * 3, **numbers})
    tasks = pd.DataFrame({"task_index": [0, 1]}, index=["wipe", "lift"])
    if version == 2:
        tasks.reset_index(names="task").to_json(folder / "meta/tasks.jsonl", orient="records", lines=True)
        files = {"episode_000000": table[:2], "episode_000001": table[2:]}
    else:
        tasks.to_parquet(folder / "meta/tasks.parquet")
        files = {"file-000": table[::-1]}
    for name, rows in files.items():
        rows.to_parquet(written(folder / f"data/chunk-000/{name}.parquet", b""))
    return folder


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("names", [["x", "y"], [["x", "y"]], {"motors": ["x", "y"]}, {"y": 1, "x": 0}, None, ["all"]])
def test_lerobot_folders(version, names, tmp_path):
    episodes = wb.load_actions(lerobot(tmp_path, version, names))
    assert ([each.tolist() for each in episodes], episodes.fps) == (EPISODES, 30)
    assert episodes.names == (["d0", "d1"] if names in (None, ["all"]) else ["x", "y"])
    assert list(episodes.groups) == ["lift", "wipe"]


def test_damaged_lerobot_folders(tmp_path):
    first = lerobot(tmp_path, 2) / "data/chunk-000/episode_000000.parquet"
    copy = shutil.copy(first, first.with_stem("episode_000000 (1)"))
    refused(tmp_path, "several files hold the same frames of episode 0")
    first.unlink()
    refused(written(copy, LFS_POINTER).parents[2], "(1).parquet is a Git LFS pointer")
    copy.unlink()
    refused(tmp_path, "declares 2 episodes, but holds 1…allow_incomplete=True")
    assert values(tmp_path, allow_incomplete=True) == EPISODES[1:]
    written(tmp_path / "meta/info.json", '{"fps": 30}')
    refused(tmp_path, "info.json: 'features' is missing")


def test_a_subfolder_is_read_alone(tmp_path):
    lerobot(tmp_path / "left/arm")
    written(tmp_path / "right/a.csv", "x\n1.5\n")
    assert values(tmp_path, subfolder="left/arm") == values([str(tmp_path)], subfolder=Path("left")) == EPISODES
    refused(tmp_path, "subfolder=…must lie within", subfolder="../left")
    refused(tmp_path, "revision='v3.0' is for a name on the hub", revision="v3.0")
    refused(STEPS, "subfolder= is for files", subfolder="left")
    with pytest.raises(FileNotFoundError, match="middle"):
        wb.load_actions(tmp_path, subfolder="middle")


def test_a_mistyped_file_is_not_looked_up_on_the_hub(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(FileNotFoundError, match="no file or folder matches 'recordngs/a.csv'"):
        wb.load_actions("recordngs/a.csv")


def test_arrays_in_memory():
    assert values(EPISODES) == values(map(np.array, EPISODES)) == values(wb.load_actions(EPISODES)) == EPISODES
    assert values(STEPS) == values(STEPS.tolist()) == values(STEPS[None]) == [STEPS.tolist()]
    refused([], "the corpus is empty")
    refused([STEPS, STEPS[:0]], "episode 1 holds float64 in the shape (0, 2)")
    refused([STEPS, STEPS[:, :1]], "episode 0 has 2 dimensions, but episode 1 has 1")
    refused([STEPS, [[0, 0], [0, np.nan]]], "episode 1, step 1, dimension 1: nan")
    refused(STEPS, "arrays have no named columns", column="x")
    refused(STEPS, "fps is 0", fps=0)
    refused(STEPS, "1 names for 2 dimensions", names=["x"])
    with pytest.raises(TypeError, match="not a DataFrame; pass the values of its action columns"):
        wb.load_actions(pd.DataFrame({"x": [1.0]}))


def test_holding_out_and_chunks():
    episodes = wb.load_actions([[[number], [number + 0.5], [-1]] for number in range(20)], fps=2, names=["x"])
    kept, held = episodes.hold_out(0.25)
    firsts = [[each[0, 0] for each in part] for part in (kept, held, episodes.hold_out(0.25, seed=1)[1])]
    assert (len(held), held.fps, held.names, sorted(firsts[0] + firsts[1])) == (5, 2, ["x"], list(range(20)))
    assert firsts[2] != firsts[1] == [each[0, 0] for each in episodes.hold_out(0.25)[1]]
    chunks = [(actions.tolist(), start.tolist(), n_steps) for actions, start, n_steps in episodes[3:4].chunks(2)]
    assert chunks == [([[3], [3.5]], [3], 2), ([[-1], [-1]], [3.5], 1)]
    with pytest.raises(ValueError, match="a single episode cannot be split"):
        episodes[:1].hold_out()


def test_the_samples():
    data, episodes = Path(__file__).parents[2] / "data", wb.load_sample("actions")
    assert runpy.run_path(str(data / "make_pick_and_place.py"))["table"]() == (data / "pick_and_place.csv").read_text()
    assert (episodes.fps, episodes.names) == (20, ["x", "y", "z", "roll", "pitch", "yaw", "gripper"])
    assert list(map(len, episodes.groups.values())) == [14] * 3
    assert [len(path.read_text("utf-8").splitlines()) for path in (data / "languages").iterdir()] == [25] * 8


@pytest.mark.parametrize("shape", [(5,), (5, 1)])
def test_the_one_dimension_of_an_unnamed_array_is_numbered(tmp_path, shape):
    np.save(tmp_path / "one.npy", np.zeros(shape))
    np.savez(tmp_path / "two.npz", episode_0=np.zeros(shape), episode_1=np.ones(shape))
    assert wb.load_actions(tmp_path / "one.npy").names == ["d0"]
    assert wb.load_actions(tmp_path / "two.npz").names == ["d0"]


def test_episodes_take_one_group_each():
    arrays = np.zeros((3, 4, 2))
    groups = wb.Episodes(arrays, groups=np.array(["pick", "place", "pick"])).groups
    assert {name: len(members) for name, members in groups.items()} == {"pick": 2, "place": 1}
    for wrong in (["pick"], ["a", "b", "c", "d"], "arm"):
        with pytest.raises(ValueError, match="a name for each of the 3 episodes"):
            wb.Episodes(arrays, groups=wrong)
