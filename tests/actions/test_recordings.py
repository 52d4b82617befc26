"""Public recordings, from loading to ids and back."""

import hashlib

import numpy as np
import pytest

import workbench as wb

RECORDINGS = [  # location, column, episodes, steps, dimensions, fps, first name
    ("so101-v3", None, 7, 2537, 6, 30, "shoulder_pan.pos"),
    ("cr5-banana-v2", None, 81, 18039, 7, 10, "joint_0_vel"),
    ("g1-v2", None, 100, 35965, 26, 30, "kLeftShoulderPitch"),
    ("franka-sim-v2", ["action.joints", "action.gripper_*"], 4, 1667, 14, 30, "action.joints[0]"),
    ("robosuite-v10/[dlnps]*/*/demo.hdf5", None, 5, 3723, 7, None, "d0"),
    ("robosuite-v10/wipe", None, 1, 174, 6, None, "d0"),
    ("pusht-zarr", None, 206, 25650, 2, None, "d0"),
    ("panda-npy", None, 18, 18000, 7, None, "d0"),
    ("franka-csv", "joint*_cmd", 1, 284, 7, None, "joint0_cmd"),
]
DIGESTS = {
    "so101-v3": "858fb1636a13df75",
    "cr5-banana-v2": "ccbd241a83527bb4",
    "g1-v2": "56bac4a0b83387f7",
    "franka-sim-v2": "0109d8a20f7d04a7",
    "robosuite-v10/[dlnps]*/*/demo.hdf5": "c3a138a1822cffd7",
    "robosuite-v10/wipe": "d1c245818d47bc86",
    "pusht-zarr": "93bbec41c59172ca",
    "panda-npy": "fe83d49d291603dd",
    "franka-csv": "7b1f74a0711cfa67",
}


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda recording: recording[0])
def test_the_episodes_never_change(recordings, recording):
    """A saved run resumes only on the very episodes that it began with."""
    location, column, *_ = recording
    episodes = wb.load_actions(recordings / location, column=column)
    digest = hashlib.sha256(repr((episodes.names, list(map(len, episodes)), list(episodes.groups))).encode())
    digest.update(np.concatenate(episodes).astype("<f8").tobytes())
    assert digest.hexdigest()[:16] == DIGESTS[location]


@pytest.mark.filterwarnings("ignore:the dimensions .* have the norm 1")
@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda recording: recording[0])
def test_every_order_keeps_its_bound_and_cells_round_trip(recordings, recording):
    location, column, *facts = recording
    episodes = wb.load_actions(recordings / location, column=column)
    assert [len(episodes), sum(map(len, episodes)), len(episodes.names), episodes.fps, episodes.names[0]] == facts
    for order in range(3):
        quantizer = wb.Quantizer.fit(episodes, order=order)
        cells = [quantizer.quantize(episode, start=episode[0]) for episode in episodes]
        for episode, own in zip(episodes, cells, strict=True):
            assert (np.abs(quantizer.dequantize(own, start=episode[0]) - episode) <= quantizer.max_error).all()
        shape, n_atoms = {"bins": quantizer.bins}, sum(quantizer.bins)
        for trainer in (
            wb.SetBPETrainer(cells, **shape, spatial_vocab_size=n_atoms + 20),
            wb.FlatBPETrainer(cells, **shape),
        ):
            serializer = trainer.train(n_atoms + 60).tokenizer()
            streams = serializer.encode_batch(cells)
            assert sum(map(len, streams)) < sum(map(np.size, cells))
            assert all(map(np.array_equal, serializer.decode_batch(streams), cells))


@pytest.mark.parametrize("order", [None, 1, 2])
def test_a_horizon_covers_chunks_that_start_anywhere(recordings, order):
    episodes = wb.load_actions(recordings / "so101-v3")
    quantizer = wb.Quantizer.fit(episodes, order=order, horizon=30)
    chunks = [(episode[at + 1 : at + 31], episode[at]) for episode in episodes for at in range(len(episode) - 1)]
    assert sum(quantizer.count_overflows(*chunk) for chunk in chunks) == 0


def test_values_equal_those_that_pandas_reads(recordings):
    import pandas as pd

    table, episodes = pd.read_parquet(recordings / "so101-v3/data"), wb.load_actions(recordings / "so101-v3")
    assert np.array_equal(np.concatenate(episodes), np.stack(table["action"]))
    assert list(map(len, episodes)) == table.groupby("episode_index").size().tolist()
    assert list(episodes.groups) == ["soarm_grasp"]


def test_ambiguous_recordings_are_refused(recordings):
    with pytest.raises(ValueError, match="Pass column=.*'action.joints'"):
        wb.load_actions(recordings / "franka-sim-v2")
    with pytest.raises(ValueError, match=r"door/panda/demo.hdf5\) has 7 dimensions, .*wipe/panda/demo.hdf5\) has 6"):
        wb.load_actions(recordings / "robosuite-v10")
