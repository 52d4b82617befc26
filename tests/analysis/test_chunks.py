"""What a chunk costs a policy, against counting by hand."""

import numpy as np
import pytest

import workbench as wb
from actions.robots import trained, wandering, windows

EPISODES = wandering()
TRAINING, HELD_OUT = EPISODES[:4], EPISODES[4:]


def waits(tokenizer, ids, start, n_steps):
    """The tokens after which each step is known, found by trying every prefix."""
    n_known = [len(tokenizer.decode_prefix(ids[:n], start, horizon=n_steps)) for n in range(len(ids) + 1)]
    return [next(n for n, known in enumerate(n_known) if known > step) for step in range(n_steps)]


@pytest.mark.parametrize(("scheme", "horizon"), [("set_bpe", 10), ("set_bpe", None), ("tube", 10), ("fast", 10)])
@pytest.mark.filterwarnings("ignore:.*clipped")
def test_the_costs_are_those_of_a_chunk_at_every_step(scheme, horizon):
    tokenizer = trained(TRAINING, scheme, horizon=horizon)
    n_steps = horizon or 20
    (chunks, starts), everything = windows(HELD_OUT, n_steps), windows(EPISODES, n_steps)
    streams = tokenizer.encode_batch(chunks, starts, on_overflow="clip")
    lengths = np.array(list(map(len, tokenizer.encode_batch(*everything, on_overflow="clip"))))
    budget = int(np.median(lengths))
    first_waits = [waits(tokenizer, ids, start, n_steps)[0] for ids, start in zip(streams, starts, strict=True)]

    (row,) = wb.analysis.chunk_costs(tokenizer, HELD_OUT, whole=EPISODES, token_budget=budget).to_dict("records")
    assert row == {
        "n_steps": n_steps,
        "needs_start": scheme != "fast",
        "mean_tokens": np.mean(list(map(len, streams))),
        "first_step_tokens": np.mean(first_waits),
        "n_chunks": len(lengths),
        "longest_tokens": lengths.max(),
        "token_budget": budget,
        "n_over_budget": (lengths > budget).sum(),
    }


def test_a_chunk_over_the_budget_is_a_caution_that_names_its_robot(tmp_path):
    robots = {"arm": EPISODES, "cart": wandering(1, n_dims=1)}
    shared = trained(robots, "set_bpe", horizon=10)
    table = wb.analysis.chunk_costs(shared, robots)
    assert table["robot"].tolist() == ["arm", "cart"] and (table["token_budget"] == 256).all()
    tight = wb.analysis.chunk_costs(shared, robots, token_budget=int(table["longest_tokens"][1]))
    report = wb.Report("Title")
    page = report.save(tmp_path, shared, findings=wb.analysis.findings(shared, robots, chunks=tight)).read_text("utf-8")
    assert '<li class="wb-caution">The longest of 666 chunks of “arm”' in page
    assert "<li>The longest of 666 chunks of “cart”" in page


def test_a_budget_is_a_whole_number():
    with pytest.raises(ValueError, match="token_budget"):
        wb.analysis.chunk_costs(trained(TRAINING, "bpe", 0), HELD_OUT, token_budget=0)


@pytest.mark.parametrize("scheme", ["set_bpe", "tube", "fast"])
def test_the_figure_has_the_wait_for_each_step_and_only_the_known_ones_are_strong(scheme):
    tokenizer = trained(TRAINING, scheme, horizon=10)
    episode = TRAINING[0]
    expected = waits(tokenizer, tokenizer.encode(episode[20:30], episode[19]), episode[19], 10)
    bars, *curves = wb.plots.streaming(tokenizer, episode, step=25, n_tokens=expected[3]).data
    is_known = [wait <= expected[3] for wait in expected]
    assert (bars.x0, list(bars.y)) == (20, expected)
    assert [opacity == 1 for opacity in bars.marker.opacity] == is_known == np.isfinite(curves[-1].y).tolist()
