"""LeRobot datasets against their meta, zipped and unfinished files, large tables, and files past the limits."""

import io
import json
import shutil
import subprocess
import sys
import tracemalloc
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

import workbench as wb
from workbench.files import delimited

STEPS = np.random.default_rng(0).normal(size=(6, 14))
EPISODES = [STEPS[:3].tolist(), STEPS[3:].tolist()]
NAMES = [f"j{at}" for at in range(14)]
PATHS = {
    2: "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
    3: "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
}
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
both_versions = pytest.mark.parametrize("version", [2, 3])


def values(source, **options):
    return [episode.tolist() for episode in wb.load_actions(source, **options)]


def lerobot(folder, version, action=None, names=NAMES, robot="arm"):
    """Two episodes, each in a file of its own. Returns those files."""
    (folder / "meta/episodes/chunk-000").mkdir(parents=True)
    (folder / "data/chunk-000").mkdir(parents=True)
    features = {"action": {"dtype": "float64", "names": names}}
    info = {"fps": 30, "robot_type": robot, "total_episodes": 2, "data_path": PATHS[version], "features": features}
    (folder / "meta/info.json").write_text(json.dumps(info))
    listed = pd.DataFrame({"episode_index": [0, 1], "length": 3})
    if version == 2:
        listed.to_json(folder / "meta/episodes.jsonl", orient="records", lines=True)
    else:
        listed = listed.assign(**{"data/chunk_index": 0, "data/file_index": [0, 1]})
        listed.to_parquet(folder / "meta/episodes/chunk-000/file-000.parquet")
    action = STEPS.tolist() if action is None else action
    table = pa.table({"action": action, "episode_index": [0, 0, 0, 1, 1, 1], "frame_index": [0, 1, 2] * 2})
    files = [PATHS[version].format(episode_chunk=0, chunk_index=0, episode_index=at, file_index=at) for at in (0, 1)]
    for at, file in enumerate(files):
        pq.write_table(table[3 * at : 3 * at + 3], folder / file)
    return [folder / file for file in files]


@pytest.mark.parametrize(
    "action",
    [
        STEPS.reshape(6, 2, 7).tolist(),
        pa.array(STEPS.reshape(6, 2, 7).tolist(), pa.list_(pa.list_(pa.float64(), 7), 2)),
        STEPS.reshape(6, 1, 2, 7).tolist(),
        pa.FixedShapeTensorArray.from_numpy_ndarray(STEPS.reshape(6, 2, 7)),
    ],
    ids=["lists", "fixed lists", "deeper", "tensor"],
)
def test_a_feature_of_two_arms(action, tmp_path):
    files = lerobot(tmp_path, 3, action, names={"left": NAMES[:7], "right": NAMES[:7]})
    assert values(tmp_path) == values(files) == EPISODES
    assert wb.load_actions(tmp_path).names[6:8] == ["left.j6", "right.j0"]


@both_versions
def test_an_episode_twice_in_a_file(version, tmp_path):
    first, _ = lerobot(tmp_path, version)
    pd.concat([pd.read_parquet(first)] * 2).to_parquet(first)
    with pytest.raises(ValueError, match=f"one file holds twice the same frames of episode 0 .*{first.name}"):
        wb.load_actions(tmp_path)


@both_versions
@pytest.mark.parametrize("kept", [[0, 2], [0, 1], [1, 2]])
def test_missing_frames(version, kept, tmp_path):
    _, second = lerobot(tmp_path, version)
    pd.read_parquet(second).iloc[kept].to_parquet(second)
    with pytest.raises(ValueError, match="episode 1.*allow_incomplete=True"):
        wb.load_actions(tmp_path)
    assert values(tmp_path, allow_incomplete=True) == [EPISODES[0], STEPS[3:][kept].tolist()]


def test_gaps_are_read_only_if_the_meta_counts_no_more_frames(tmp_path):
    _, second = lerobot(tmp_path, 2)
    pd.read_parquet(second).assign(frame_index=[0, 4, 5]).to_parquet(second)
    with pytest.warns(UserWarning, match="frame_index has gaps in episode 1"):
        assert values(tmp_path) == EPISODES
    (tmp_path / "meta/episodes.jsonl").unlink()
    with pytest.raises(ValueError, match="gaps in episode 1.*allow_incomplete=True"):
        wb.load_actions(tmp_path)


@pytest.mark.parametrize("n_rows_in_first", [3, 4])
def test_an_episode_is_found_although_the_meta_names_the_file_before(n_rows_in_first, tmp_path):
    first, second = lerobot(tmp_path, 3)
    rows = pd.read_parquet(tmp_path / "data")
    rows[:n_rows_in_first].to_parquet(first)
    rows[n_rows_in_first:].to_parquet(second)
    listing = tmp_path / "meta/episodes/chunk-000/file-000.parquet"
    pd.read_parquet(listing).assign(**{"data/file_index": 0}).to_parquet(listing)
    assert values(tmp_path) == EPISODES


def test_a_meta_that_lists_fewer_episodes_than_it_declares(tmp_path):
    _, second = lerobot(tmp_path, 2)
    (tmp_path / "meta/episodes.jsonl").write_text('{"episode_index": 0, "length": 3}')
    with pytest.raises(ValueError, match="declares 2 episodes, but lists 1.*allow_incomplete=True"):
        wb.load_actions(tmp_path)
    with pytest.warns(UserWarning, match=second.name):
        assert values(tmp_path, allow_incomplete=True) == EPISODES[:1]


def test_a_feature_of_several_vectors_is_a_step_if_the_meta_names_its_numbers(tmp_path):
    lerobot(tmp_path / "named", 3, STEPS.reshape(6, 7, 2).tolist())
    assert values(tmp_path / "named") == EPISODES
    lerobot(tmp_path / "chunks", 3, STEPS.reshape(6, 7, 2).tolist(), names=["x", "y"])
    with pytest.raises(ValueError, match="axes='episodes,steps,dimensions'"):
        wb.load_actions(tmp_path / "chunks")
    chunks = wb.load_actions(tmp_path / "chunks", axes="episodes,steps,dimensions")
    assert np.array_equal(chunks, STEPS.reshape(6, 7, 2)) and chunks.names == ["x", "y"]
    assert values(tmp_path / "chunks", axes="steps,dimensions") == EPISODES


@both_versions
def test_the_meta_decides_what_belongs(version, tmp_path):
    first, second = lerobot(tmp_path, version)
    rows = pd.read_parquet(second)
    strays = [second.with_stem(second.stem[:-1] + "2"), first.with_stem("backup")]
    rows.assign(episode_index=2).to_parquet(strays[0])
    strays[1].write_bytes(b"half a file")
    with pytest.warns(UserWarning, match="files that its meta does not list: .*backup.*2.parquet"):
        assert values(tmp_path) == EPISODES
    for stray in strays:
        stray.unlink()

    pd.concat([pd.read_parquet(first), rows, rows.assign(episode_index=7)]).to_parquet(first)
    with pytest.warns(UserWarning, match="rows that its meta does not list, of episodes 1, 7"):
        assert values(tmp_path) == EPISODES
    first.unlink()
    with pytest.raises(ValueError, match="it lacks episode 0.*allow_incomplete=True"):
        wb.load_actions(tmp_path)
    assert values(tmp_path, allow_incomplete=True) == EPISODES[1:]


def test_datasets_are_aligned_and_robots_told_apart(tmp_path):
    lerobot(tmp_path / "a", 2)
    lerobot(tmp_path / "b", 3, STEPS[:, ::-1].tolist(), NAMES[::-1])
    assert values(tmp_path) == EPISODES * 2
    lerobot(tmp_path / "c", 3, robot="crane")
    with pytest.warns(UserWarning, match=r"different robots \('arm' in a, 'crane' in c\)"):
        assert values(tmp_path) == EPISODES * 3


@both_versions
def test_zipped_zarr(version, tmp_path):
    (tmp_path / "zips").mkdir()
    with zarr.storage.ZipStore(tmp_path / "zips/a.zarr.zip", mode="w") as zipped:
        for store in (zipped, tmp_path / "b.zarr"):
            root = zarr.open_group(store, mode="w", zarr_format=version)
            root.create_array("data/action", shape=STEPS.shape, dtype=STEPS.dtype, chunks=(4, 14))[:] = STEPS
            root.create_array("meta/episode_ends", shape=2, dtype=int)[:] = [3, 6]
    shutil.make_archive(tmp_path / "zips/b.zarr", "zip", tmp_path, "b.zarr")
    assert values(tmp_path / "zips") == EPISODES * 2
    assert values(shutil.make_archive(tmp_path / "c", "zip", tmp_path / "b.zarr")) == EPISODES
    with pytest.raises(ValueError, match="is a zip file, but not of one zarr replay buffer; unpack it"):
        wb.load_actions(shutil.make_archive(tmp_path / "d", "zip", tmp_path / "zips"))
    (tmp_path / "c.zip").write_bytes((tmp_path / "c.zip").read_bytes()[:-30])
    with pytest.raises(ValueError, match="c.zip is a truncated or damaged zip file"):
        wb.load_actions(tmp_path / "c.zip")


WRITER = """
import sys, h5py
path, mode = sys.argv[1:]
with h5py.File(path, "w", libver="earliest" if mode in ("flushed", "unflushed") else "latest") as file:
    file["action"] = [[1.0, 2.0]]
    if mode == "swmr":
        file.swmr_mode = True
    if mode != "unflushed":
        file.flush()
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("mode", ["flushed", "swmr", "unflushed", "latest"])
def test_an_hdf5_file_that_is_still_being_written(mode, tmp_path):
    path = tmp_path / "a.h5"
    with subprocess.Popen([sys.executable, "-c", WRITER, path, mode], stdin=-1, stdout=-1) as writer:
        writer.stdout.readline()
        if mode in ("flushed", "swmr"):
            with pytest.raises(ValueError, match="a.h5 is still being written.*allow_incomplete=True"):
                wb.load_actions(path)
            assert values(path, allow_incomplete=True) == [[[1, 2]]]
        else:
            with pytest.raises(ValueError, match="a.h5 is still being written; load it once"):
                wb.load_actions(path)
        writer.communicate(b"\n")
    assert values(path) == [[[1, 2]]]


@pytest.mark.parametrize(("mode", "remedy"), [("swmr", "allow_incomplete=True"), ("latest", "h5clear -s")])
def test_an_hdf5_file_whose_writer_crashed(mode, remedy, tmp_path):
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "a.h5", mode], stdin=-1, stdout=-1) as writer:
        writer.stdout.readline()
        writer.kill()
    with pytest.raises(ValueError, match=f"a.h5 is still being written.*{remedy}"):
        wb.load_actions(tmp_path / "a.h5")


def test_what_spark_and_excel_leave_in_a_folder(tmp_path):
    table = pa.table({"action": STEPS.tolist(), "episode": [0, 0, 0, 1, 1, 1]})
    (tmp_path / "_temporary/0").mkdir(parents=True)
    for name in ("part-0.snappy.parquet", "_temporary/0/part-1.parquet"):
        pq.write_table(table, tmp_path / name)
    pq.write_metadata(table.schema, tmp_path / "_metadata")
    for name in ("_SUCCESS", "notes.xlsm", "~$log.csv"):
        (tmp_path / name).write_bytes(b"PK\3\4")
    (tmp_path / "wrist.mp4").write_bytes(bytes(100_000))
    assert values(tmp_path) == EPISODES
    (tmp_path / "notes.xlsm").write_bytes(bytes(100_000))
    with pytest.raises(ValueError, match=r"'notes.xlsm' cannot be read.*\*.parquet"):
        wb.load_actions(tmp_path)
    assert values(tmp_path / "*.parquet") == values(tmp_path / "**/*.parquet") == EPISODES
    (tmp_path / "notes.xlsm").rename(tmp_path / "part-0.xlsm")  # as if the table had been saved from it
    assert values(tmp_path) == EPISODES
    with pytest.raises(ValueError, match="part-0.xlsm is a spreadsheet; save its sheet as CSV"):
        wb.load_actions(tmp_path / "part-0.xlsm")


@pytest.mark.parametrize(
    ("late_row", "expected"),
    [
        ("1,a,0.1,1e-320", [0.1, 1e-320]),
        ('"1"," a","+.5", 7 ', [0.5, 7]),
        (",,,\n\n1.0,a,1,2", [1, 2]),
        ("1,a,True,−2,,", [1, -2]),
        ('1,"a\n1,a,9,9",1,2', [1, 2]),
        ('1,"a,1,2', "unexpected end of data"),
        ('1,a,1,"2', "unexpected end of data"),
        ("1,a,,2", "line 202, column 'x': '' is not a number"),
        ("1,a,0x10,2", "line 202, column 'x': '0x10' is not a number"),
        ('1,a,"1,5",2', "line 202: '1,5' may have a decimal comma"),
        ("1,a,1,2,3", "line 202: 5 cells"),
    ],
)
def test_a_row_far_down_a_table(late_row, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 500)
    steps = np.random.default_rng(1).normal(size=(200, 2)).tolist()
    rows = [f"0,a,{x!r},{y!r}" for x, y in steps]
    (tmp_path / "a.csv").write_text("\n".join(["episode,note,x,y", *rows, late_row, "2,a,3,4"]), encoding="utf-8")
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            wb.load_actions(tmp_path / "a.csv", column=["x", "y"])
    else:
        assert values(tmp_path / "a.csv", column=["x", "y"]) == [steps, [expected], [[3, 4]]]


def refused_cheaply(load, path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def save_headers(path, shapes, dtype="<f8"):
    """An `.npz` file that declares arrays, and holds none of their numbers."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, shape in shapes.items():
            header = io.BytesIO()
            np.lib.format.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
            archive.writestr(f"{name}.npy", header.getvalue())


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"actions": (20_000, 5_000)}, "the number of dimensions is 5,000, and the limit is 4,096"),
        ({"actions": (10**8, 7)}, "700,000,000 numbers as its actions, and the limit is 500,000,000"),
        ({f"traj_{at}/actions": (10**7, 7) for at in range(8)}, "560,000,000 numbers"),
        ({"actions": (500, 480, 640, 3)}, "not numbers by step"),
    ],
)
def test_recordings_past_the_limits_are_refused_unread(shapes, message, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, shape in shapes.items():
            file.create_dataset(name, shape, "f4", chunks=True)
    save_headers(tmp_path / "a.npz", shapes)
    for name in ("a.h5", "a.npz"):
        refused_cheaply(wb.load_actions, tmp_path / name, f"{name}.*{message}")


@pytest.fixture
def exported(tmp_path):
    tokenizer = wb.make_trainer(wb.load_actions(np.tile(STEPS, 3)), "bpe", order=0).tokenizer()
    tokenizer.export(tmp_path, "actioncodec2")
    wb.load_tokenizer(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        ((10**8,), "<f8", "levels in dimension_0000 is 100.?000.?000.*65,536"),
        ((65_536,), "<f8", "levels in all is 2.?752.?512.*2,000,000"),
        ((3, 10**8), "<f8", "not a row of levels"),
        ((3,), "<U100000000", "not a row of levels"),
    ],
)
def test_levels_past_the_limits_are_refused_unread(shape, dtype, message, exported):
    save_headers(exported / "primitives.npz", {f"dimension_{dim:04d}": shape for dim in range(42)}, dtype)
    refused_cheaply(wb.load_tokenizer, exported, f"primitives.npz.*{message}")


def nested(first, template):
    lines = [f"a{at}: &a{at} " + template.format(", ".join([f"*a{at - 1}"] * 10)) for at in range(1, 10)]
    return "\n".join([f"a0: &a0 {first}", *lines, ""])


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (nested("[1, 2]", "[{}]"), "aliases written out"),
        (nested("{x: 1}", "{{<<: [{}]}}"), "aliases written out"),
        ("a: &a [*a]\n", "aliases written out"),
        (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 1000}]\n", "aliases written out"),
        ("a: " + "[" * 200 + "]" * 200 + "\n", "nested too deeply"),
        ("#" * 2**22 + "\n", "its size in bytes"),
    ],
    ids=["lists", "merges", "itself", "long text", "deep", "large"],
)
def test_a_configuration_past_the_limits(extra, message, exported):
    config = exported / "config.yaml"
    config.write_text(extra + config.read_text())
    refused_cheaply(wb.load_tokenizer, exported, f"config.yaml.*{message}")


def test_ordinary_aliases_are_read(exported):
    config = exported / "config.yaml"
    text = config.read_text().replace("space: additive", "space: *usual")
    config.write_text("usual: &usual additive\n" + text)
    assert len(wb.load_tokenizer(exported).quantizer.bins) == 42
