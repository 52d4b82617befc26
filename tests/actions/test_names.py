"""Whatever names its dimensions is matched by those names, and gives what a plain array in the right order gives."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import workbench as wb
from actions.robots import BOUNDED, trained, wandering

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
NAMES = ["x", "y", "z"]
SHUFFLED = ["z", "x", "y"]
EPISODES = wb.load_actions(wandering(), names=NAMES)
FRAMES = [pd.DataFrame(episode, columns=NAMES)[SHUFFLED] for episode in EPISODES]
OTHERWISE = wb.load_actions([frame.to_numpy() for frame in FRAMES], names=SHUFFLED, fps=EPISODES.fps)


@pytest.fixture(scope="module", params=[*BOUNDED, "fast"])
def tokenizer(request):
    return trained(EPISODES, request.param, 20, horizon=10, **({"order": 1} if request.param == "fast" else {}))


def test_chunks_and_starts_are_matched(tokenizer):
    chunk, start = FRAMES[0][20:30], FRAMES[0].iloc[19]
    ids = tokenizer.encode(EPISODES[0][20:30], EPISODES[0][19])
    rows = [row for _, row in chunk.iterrows()]
    for given in (chunk, chunk.rename(columns=str.upper), rows, pa.table(chunk.to_dict("list"))):
        assert tokenizer.encode(given, start) == ids
    assert tokenizer.encode_batch([chunk], [start]) == tokenizer.encode_batch([chunk], FRAMES[0][19:20]) == [ids]
    assert tokenizer.encode_batch(wb.load_actions([chunk]), [start]) == [ids]
    decoded = tokenizer.decode(ids, EPISODES[0][19])
    assert np.array_equal(tokenizer.decode(ids, start), decoded)
    assert np.array_equal(tokenizer.decode_batch([ids], [start]), [decoded])
    quantize = tokenizer.quantizer.quantize
    assert np.array_equal(quantize(chunk, start), quantize(EPISODES[0][20:30], EPISODES[0][19]))


def test_names_that_say_nothing_go_by_position_and_half_a_match_is_refused(tokenizer):
    chunk, start = EPISODES[0][20:30], EPISODES[0][19]
    for columns in (None, ["a", "b", "c"], ["x", "y", "height"]):
        assert tokenizer.encode(pd.DataFrame(chunk, columns=columns), start) == tokenizer.encode(chunk, start)
    with pytest.raises(ValueError, match="'x' in another place"):
        tokenizer.encode(pd.DataFrame(chunk, columns=["time", "x", "y"]), start)


def test_tables_and_figures_are_matched(tokenizer):
    for given in (OTHERWISE, FRAMES):
        assert wb.analysis.errors(tokenizer, given).equals(wb.analysis.errors(tokenizer, EPISODES))
    assert wb.analysis.summary(tokenizer, OTHERWISE) == wb.analysis.summary(tokenizer, EPISODES)
    last = tokenizer.vocab_size - 1
    assert wb.analysis.motion(tokenizer, last, OTHERWISE).equals(wb.analysis.motion(tokenizer, last, EPISODES))
    for plot in (wb.plots.reconstruction, wb.plots.tiling):
        assert plot(tokenizer, FRAMES[0]).to_json() == plot(tokenizer, EPISODES[0]).to_json()


def test_a_run_resumes_on_its_dimensions_in_another_order(tokenizer):
    assert wb.resume(tokenizer, OTHERWISE).step() == wb.resume(tokenizer, EPISODES).step()


def test_several_robots_are_matched():
    shared = trained({"arm": EPISODES, "cart": wandering(1, n_dims=2)}, "tube", 5)
    robots = {"arm": OTHERWISE, "cart": wandering(1, n_dims=2)}
    assert wb.resume(shared, robots).tokenizer().serializer.merges == shared.serializer.merges
    assert wb.analysis.errors(shared, {"arm": OTHERWISE}).equals(wb.analysis.errors(shared, {"arm": EPISODES}))
    newcomer = shared.for_robot(FRAMES)
    assert newcomer.quantizer.names == tuple(SHUFFLED)


def test_tables_give_their_names_to_episodes_and_settings_follow_them():
    episodes = wb.load_actions([FRAMES[0][NAMES], *FRAMES[1:]])
    assert episodes.names == NAMES
    assert np.array_equal(list(episodes), list(EPISODES))
    bounds, orders = pd.Series({"z": 0.3, "x": 0.1, "y": 0.2}), pd.Series({"z": 2, "x": 0, "y": 1})
    quantizer = wb.Quantizer.fit(episodes, max_error=bounds, order=orders)
    assert (quantizer.max_error, quantizer.order) == ((0.1, 0.2, 0.3), (0, 1, 2))


def test_names_that_only_shuffle_a_recordings_own_are_refused(tmp_path):
    table = pd.DataFrame({"lift": [0.0, 1.0, 2.0], "grip": [5.0, 6.0, 7.0]})
    table.to_csv(tmp_path / "arm.csv", index=False)
    for source in ([table], tmp_path / "arm.csv"):
        with pytest.raises(ValueError, match="names=.*column="):
            wb.load_actions(source, names=["grip", "lift"])
    assert wb.load_actions(tmp_path / "arm.csv", column=["grip", "lift"])[0][0].tolist() == [5, 0]


def test_a_processor_matches_a_table_anywhere_in_a_batch():
    table = pd.DataFrame({"lift": np.linspace(0, 1, 10), "grip": np.linspace(9, 5, 10)})
    processor = wb.ActionProcessor(wb.make_trainer([table], "tube", needs_start=False).tokenizer())
    plain, named = processor([table.to_numpy(), table[["grip", "lift"]]])
    assert named == plain
