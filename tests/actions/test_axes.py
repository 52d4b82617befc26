"""Chunks in a table's rows, and arrays with a column for each step, in everything that can hold them."""

import re

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

import workbench as wb
from workbench.support.messages import Setting, settings_in

CHUNKS = np.random.default_rng(0).normal(size=(5, 30, 6))
STEPS = np.random.default_rng(1).normal(size=(739, 3))
BY_STEP, BY_DIMENSION, BY_EPISODE = "steps,dimensions", "dimensions,steps", "episodes,steps,dimensions"
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def settled(source, axes, expected):
    """The source must be refused with this advice, and give these episodes once it is followed."""
    with pytest.raises(ValueError) as refusal:
        wb.load_actions(source)
    assert Setting("axes", axes) in settings_in(refusal.value)
    episodes = wb.load_actions(source, axes=axes)
    assert [each.tolist() for each in episodes] == [each.tolist() for each in expected]
    return episodes


def parquet(folder, **columns):
    pq.write_table(pa.table(columns), folder / "a.parquet")


def hdf5(folder, arrays):
    with h5py.File(folder / "a.h5", "w") as file:
        file.update(arrays)


def replay_buffer(folder, actions):
    root = zarr.open_group(folder / "a.zarr", mode="w")
    root["data/action"], root["meta/episode_ends"] = actions, np.array([len(actions)])


ROW_WRITERS = {
    "lists": lambda folder, rows: parquet(folder, action=rows.tolist()),
    "tensors": lambda folder, rows: parquet(folder, action=pa.FixedShapeTensorArray.from_numpy_ndarray(rows)),
    "numbered": lambda folder, rows: parquet(folder, action=rows.tolist(), episode=[0] * 5, frame=range(5)),
    "group": lambda folder, rows: hdf5(folder, {"data/demo_0/actions": rows}),
    "episode's array": lambda folder, rows: np.savez(folder / "a.npz", episode_0=rows),
    "ends": lambda folder, rows: np.savez(folder / "a.npz", actions=rows, episode_ends=[5]),
    "zarr": replay_buffer,
}


@pytest.mark.parametrize("writer", ROW_WRITERS)
def test_a_chunk_in_each_row(writer, tmp_path):
    ROW_WRITERS[writer](tmp_path, CHUNKS)
    settled(tmp_path, BY_EPISODE, CHUNKS)
    settled(tmp_path, BY_STEP, [CHUNKS.reshape(5, 180)])
    assert np.array_equal(wb.load_actions(tmp_path, axes=BY_DIMENSION), CHUNKS.swapaxes(1, 2))


@pytest.mark.parametrize("writer", ROW_WRITERS)
def test_two_arms_in_each_row_are_one_step(writer, tmp_path):
    ROW_WRITERS[writer](tmp_path, CHUNKS[:, :2].copy())
    assert np.array_equal(wb.load_actions(tmp_path), [CHUNKS[:, :2].reshape(5, 12)])


def test_episodes_of_any_length_in_the_rows(tmp_path):
    episodes = [STEPS[:4], STEPS[4:6]]
    parquet(tmp_path, actions=[each.tolist() for each in episodes], task=["up", "down"])
    assert list(settled(tmp_path, BY_EPISODE, episodes).groups) == ["up", "down"]
    parquet(tmp_path, episode=[0, 1], actions=[STEPS[:4, 0], STEPS[4:8, 0]])
    settled(tmp_path, BY_EPISODE, [STEPS[:4, :1], STEPS[4:8, :1]])
    settled(tmp_path, BY_STEP, [STEPS[:4, :1].T, STEPS[4:8, :1].T])
    parquet(tmp_path, x=[each[:, 0] for each in episodes], y=[each[:, 1] for each in episodes])
    read = wb.load_actions(tmp_path, column=["x", "y"], axes=BY_EPISODE)
    assert read.names == ["x", "y"] and np.array_equal(np.concatenate(read), STEPS[:6, :2])


COLUMN_WRITERS = {
    "npy": lambda folder, table: np.save(folder / "a.npy", table),
    "stacked": lambda folder, table: np.save(folder / "a.npy", table[None]),
    "npz": lambda folder, table: np.savez(folder / "a.npz", actions=table),
    "numbered": lambda folder, table: np.savez(folder / "a.npz", actions=table, episode=[0] * 739),
    "flagged": lambda folder, table: np.savez(folder / "a.npz", actions=table, terminals=[False] * 739),
    "hdf5": lambda folder, table: hdf5(folder, {"action": table}),
    "group": lambda folder, table: hdf5(folder, {"traj_0/actions": table}),
    "savetxt": lambda folder, table: np.savetxt(folder / "a.csv", table, delimiter=","),
    "pandas": lambda folder, table: pd.DataFrame(table).to_csv(folder / "a.csv"),
    "no index": lambda folder, table: pd.DataFrame(table).to_csv(folder / "a.csv", index=False),
    "columns": lambda folder, table: pd.DataFrame(table).to_parquet(folder / "a.parquet"),
    "lists": lambda folder, table: parquet(folder, action=table.tolist()),
}


@pytest.mark.parametrize("writer", COLUMN_WRITERS)
def test_a_column_for_each_step(writer, tmp_path):
    COLUMN_WRITERS[writer](tmp_path, STEPS.T)
    settled(tmp_path, BY_DIMENSION, [STEPS])


def test_a_table_on_its_side_keeps_its_names_and_episodes(tmp_path):
    table = pd.DataFrame(STEPS, columns=["x", "y", "z"]).assign(time=range(739), episode=np.arange(739) // 400)
    table.T.to_csv(tmp_path / "a.csv", header=False)
    with pytest.warns(UserWarning, match="'d0', with no numbers"):  # the first reading, which is then refused
        assert settled(tmp_path, BY_DIMENSION, [STEPS[:400], STEPS[400:]]).names == ["x", "y", "z"]


def test_transposed_episodes_of_any_length(tmp_path):
    episodes = [np.tile(STEPS, (7, 1)), STEPS[:40]]  # the first has more steps than there may be dimensions
    settled([each.T for each in episodes], BY_DIMENSION, episodes)
    for number, episode in enumerate(episodes):
        np.save(tmp_path / f"{number}.npy", episode.T)
    settled(tmp_path, BY_DIMENSION, episodes)


@pytest.mark.parametrize("arrays", [STEPS.T, STEPS.T.tolist(), [STEPS.T], STEPS.T[None]], ids=range(4))
def test_transposed_arrays_in_memory(arrays):
    settled(arrays, BY_DIMENSION, [STEPS])
    settled(arrays, BY_STEP, [STEPS.T])


@pytest.mark.parametrize("scheme", ["set_bpe", "bpe", "tube", "fast"])
def test_a_trainer_refuses_a_transposed_array(scheme):
    for arrays in (STEPS.T, STEPS.T[None], [STEPS.T]):
        with pytest.raises(ValueError, match=f"load_actions axes={BY_DIMENSION!r}"):
            wb.make_trainer(arrays, scheme)
    trainer = wb.make_trainer(wb.load_actions(STEPS.T, axes=BY_DIMENSION), scheme)
    assert len(trainer.tokenizer().quantizer.names) == 3


def test_a_wide_robot_is_read_where_something_shows_its_steps(tmp_path):
    steps = STEPS[:100].T
    names = [f"muscle{at}" for at in range(100)]
    pd.DataFrame(steps, columns=names).to_csv(tmp_path / "a.csv")
    np.savez(tmp_path / "b.npz", actions=steps, names=names)
    np.savez(tmp_path / "c.npz", actions=steps, time=range(3))
    for path in tmp_path.iterdir():
        assert np.array_equal(wb.load_actions(path), [steps])
    assert np.array_equal(wb.load_actions(steps, names=names), [steps])
    assert len(wb.load_actions([steps, np.zeros((100, 100))])) == 2
    assert wb.load_actions(wb.load_actions(steps, axes=BY_STEP), fps=5).fps == 5


def test_axes_that_cannot_apply(tmp_path):
    pd.DataFrame(STEPS, columns=["x", "y", "z"]).to_csv(tmp_path / "a.csv")
    pd.DataFrame(STEPS, columns=["x", "y", "z"]).to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="leave axes= out"):
            wb.load_actions(path, axes=BY_EPISODE)
    (tmp_path / "a.csv").write_text("name\nx\ny\n")
    with pytest.raises(ValueError, match="a.csv has no columns of numbers"):
        wb.load_actions(tmp_path / "a.csv", axes=BY_DIMENSION)
    with pytest.raises(ValueError, match="axes is 'rows'"):
        wb.load_actions(STEPS, axes="rows")


def test_a_chunk_with_a_list_for_each_dimension(tmp_path):
    path = tmp_path / "chunks.parquet"
    pq.write_table(pa.table({f"action_{dim}": CHUNKS[:, :, dim].tolist() for dim in range(6)}), path)
    with pytest.raises(ValueError, match=re.escape(f"axes={BY_EPISODE!r}")):
        wb.load_actions(path, column="action_*")
    assert np.array_equal(wb.load_actions(path, column="action_*", axes=BY_EPISODE), CHUNKS)
