"""Tables that lie in several files: shards that cut through episodes, and Delta tables."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import workbench as wb
from workbench.cli import main

STEPS = np.random.default_rng(0).normal(size=(12, 2))
NUMBERS = np.repeat([0, 1, 2], 4)
COUNTS = np.tile(range(4), 3)
WHOLE = STEPS.reshape(3, 4, 2).tolist()
APART = [part.tolist() for part in np.split(STEPS, [4, 6, 8])]
HALVES = STEPS.reshape(2, 6, 2).tolist()
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def values(source, **options):
    return [episode.tolist() for episode in wb.load_actions(source, **options)]


@pytest.fixture(params=["csv", "parquet", "npz"])
def sharded(request, tmp_path):
    """Saves the steps and some other columns in several files, by default in two halves."""

    def save(shards=(slice(6), slice(6, 12)), **columns):
        for number, rows in enumerate(shards):
            path = tmp_path / f"part-{number}.{request.param}"
            own = {name: np.array(column)[rows] for name, column in columns.items()}
            table = pd.DataFrame(STEPS[rows], columns=["x", "y"]).assign(**own)
            if request.param == "npz":
                np.savez(path, actions=STEPS[rows], **own)
            else:
                getattr(table, f"to_{request.param}")(path, index=False)
        return tmp_path

    return save


@pytest.mark.parametrize(
    "columns",
    [
        {"episode": NUMBERS, "step": COUNTS},
        {"episode": NUMBERS, "timestamp": COUNTS / 30},
        {"episode": NUMBERS, "timestamp": 1e9 + np.arange(12) / 30 + 60 * NUMBERS},
        {"done": COUNTS == 3, "time": np.arange(12)},
    ],
)
def test_an_episode_goes_on_in_the_next_file_if_its_count_does(sharded, columns):
    folder = sharded(**columns)
    assert values(folder) == WHOLE
    assert values(folder, cut_at="breaks") == APART


@pytest.mark.parametrize(
    "shards",
    [
        [slice(at, at + 1) for at in range(12)],
        [slice(0, 12, 2), slice(1, 12, 2)],
        [slice(6, 12), slice(6)],
    ],
    ids=["a row each", "dealt out", "out of order"],
)
def test_numbered_steps_are_gathered_from_any_files(sharded, shards):
    assert sorted(values(sharded(shards, episode=NUMBERS, step=COUNTS))) == sorted(WHOLE)


def test_parallel_simulations_go_on_each_for_itself(sharded):
    folder = sharded(env_id=[0, 1] * 6, episode=[0] * 12, time=np.arange(12) // 2)
    assert values(folder) == [STEPS[::2].tolist(), STEPS[1::2].tolist()]


@pytest.mark.parametrize(
    ("columns", "joined", "apart"),
    [
        ({"episode": NUMBERS}, WHOLE, APART),
        ({"terminals": COUNTS == 3}, WHOLE, APART),
        ({"is_first": COUNTS == 0}, WHOLE, APART),
        ({"step": range(12)}, [STEPS.tolist()], HALVES),
    ],
)
def test_a_seam_that_nothing_settles_is_refused(sharded, columns, joined, apart):
    folder = sharded(**columns)
    with pytest.raises(ValueError, match="part-0.*part-1.*cut_at='columns'.*cut_at='breaks'"):
        wb.load_actions(folder)
    assert values(folder, cut_at="columns") == joined
    assert values(folder, cut_at="breaks") == apart


@pytest.mark.parametrize("columns", [{"frame": COUNTS}, {"time": COUNTS / 30}])
def test_a_shard_without_numbers_that_begins_within_an_episode(sharded, columns):
    folder = sharded(**columns)
    with pytest.raises(ValueError, match="part-1.*cut_at='columns'"):
        wb.load_actions(folder)
    assert values(folder, cut_at="columns") == WHOLE


def test_naming_the_episode_column_joins_its_values(sharded):
    folder = sharded(episode=NUMBERS)
    with pytest.raises(ValueError, match="episode_column="):
        wb.load_actions(folder)
    assert values(folder, episode_column="episode") == WHOLE


@pytest.mark.parametrize(
    ("columns", "n_episodes"),
    [
        ({"episode": [0] * 12}, 2),
        ({"episode": np.repeat([0, 1, 0, 1], 3)}, 4),
        ({"episode": np.repeat([0, 1, 1, 2], 3), "step": [0, 1, 2] * 4}, 4),
        ({"episode": [0] * 12, "timestamp": np.arange(12) + np.repeat([0, 900], 6)}, 2),
        ({"timestamp": range(12)}, 2),
        ({"done": np.arange(12) % 3 == 2}, 4),
        ({"is_first": np.arange(12) % 3 == 0}, 4),
        ({"terminals": np.arange(12) == 11}, 2),
    ],
)
def test_files_with_episodes_of_their_own_stay_apart(sharded, columns, n_episodes):
    folder = sharded(**columns)
    expected = STEPS.reshape(n_episodes, -1, 2).tolist()
    assert values(folder) == expected
    if "episode" in columns:
        assert values(folder, episode_column="episode") == expected


def test_the_files_of_an_episodes_partition(tmp_path):
    table = pa.table({"episode": NUMBERS, "step": COUNTS, "x": STEPS[:, 0], "y": STEPS[:, 1]})
    pq.write_to_dataset(table, tmp_path, ["episode"], max_rows_per_file=3, row_group_size=3)
    assert values(tmp_path) == WHOLE


def test_the_command_line_can_follow_the_advice(sharded, tmp_path_factory):
    folder, out = sharded(episode=NUMBERS), tmp_path_factory.mktemp("out")
    command = [
        "train",
        str(folder),
        "--scheme",
        "bpe",
        "--max-error",
        "2",
        "--order",
        "0",
        "--vocab-size",
        "7",
        "--out",
        str(out),
    ]
    assert "--cut-at 'columns'" in CliRunner().invoke(main, command).output
    result = CliRunner().invoke(main, [*command, "--cut-at", "columns"])
    assert result.exit_code == 0, result.output
    saved = wb.load_tokenizer(out)
    assert wb.resume(saved, wb.load_actions(WHOLE, names=saved.quantizer.names)).vocab_size == saved.vocab_size


@pytest.fixture
def delta(tmp_path):
    """Three files with an episode each. The second lies in a partition whose name the log has to escape."""
    for name, episode in zip(["a", "side=left arm/b", "c"], WHOLE, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"action": episode}), tmp_path / f"{name}.parquet")
    (tmp_path / "_delta_log").mkdir()

    def commit(version, *actions):
        (tmp_path / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))

    return commit


A, B, C = ({"path": f"{name}.parquet"} for name in ("a", "side=left%20arm/b", "c"))


def test_a_delta_table_is_its_present_files(delta, tmp_path):
    delta(0, {"commitInfo": {}}, {"add": A}, {"add": B})
    assert values(tmp_path) == WHOLE[:2]  # the third was never committed
    delta(1, {"add": C}, {"remove": B})
    assert values(tmp_path) == values(tmp_path / "**/*.parquet") == WHOLE[::2]
    assert values(tmp_path / "side=left arm/b.parquet") == WHOLE[1:2]
    with pytest.raises(ValueError, match="found no recording"):
        wb.load_actions(tmp_path, subfolder="side=left arm")
    delta(2, {"add": B}, {"remove": A}, {"remove": C})
    assert values(tmp_path) == WHOLE[1:2]


def test_a_delta_log_that_starts_at_a_checkpoint(delta, tmp_path):
    delta(11, {"remove": A})
    with pytest.raises(ValueError, match="lacks version 0"):
        wb.load_actions(tmp_path)
    pq.write_table(pa.table({"add": [A, None, C]}), tmp_path / f"_delta_log/{10:020}.checkpoint.parquet")
    assert values(tmp_path) == WHOLE[2:]


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"add": A | {"deletionVector": {"cardinality": 1}}}, "deletion vector"),
        ({"add": {"path": "d.parquet"}}, "lacks its file 'd.parquet'"),
        ({"add": {"size": 1}}, "damaged log"),
    ],
)
def test_a_delta_log_that_cannot_be_applied_is_refused(action, cause, delta, tmp_path):
    delta(0, {"add": A})
    delta(1, action, {"remove": A}, {"add": C})
    with pytest.raises(ValueError, match=f"{cause}.*name the files"):
        wb.load_actions(tmp_path)
    assert values([tmp_path / "a.parquet", tmp_path / "c.parquet"]) == WHOLE[::2]
