"""Runs with a horizon train on overlapping chunks, as far as that pays."""

import json

import numpy as np
import pytest

import workbench as wb
from actions.robots import trained, wandering, windows

EPISODES = wandering()


def on_cells(quantizer, episodes, overlap, n_tokens):
    """What the trainer on cells makes of chunks with that overlap."""
    cells = [quantizer.quantize(actions, start) for actions, start, _ in episodes.chunks(quantizer.horizon, overlap)]
    halfway = (sum(quantizer.bins) + n_tokens) // 2
    serializer = wb.SetBPETrainer(cells, bins=quantizer.bins, spatial_vocab_size=halfway).train(n_tokens).tokenizer()
    return wb.ActionTokenizer(quantizer, serializer)


@pytest.mark.parametrize(
    ("n_steps", "overlap", "firsts"),
    [(10, 1, [0, 4, 8]), (10, 2, [0, 2, 4, 6]), (10, 3, [0, 1, 2, 4, 5, 6]), (7, 4, [0, 1, 2, 3]), (3, 4, [0])],
)
def test_chunks_start_evenly_until_one_reaches_the_end(n_steps, overlap, firsts):
    chunks = list(wb.load_actions([np.arange(n_steps)[:, None]]).chunks(4, overlap))
    assert [chunk.actions[0, 0] for chunk in chunks] == firsts
    assert [chunk.start[0] for chunk in chunks] == [max(first - 1, 0) for first in firsts]
    assert chunks[-1].actions[-1, 0] == n_steps - 1


@pytest.mark.parametrize(("horizon", "overlap"), [(4, 5), (4, 0), (None, 2)])
def test_no_more_chunks_share_a_step_than_a_chunk_has_steps(horizon, overlap):
    with pytest.raises(ValueError, match="overlap"):
        next(EPISODES.chunks(horizon, overlap))


def test_a_small_recording_gives_a_chunk_at_every_step():
    tokenizer = trained(EPISODES, "set_bpe", horizon=10)
    expected = on_cells(tokenizer.quantizer, EPISODES, 10, tokenizer.vocab_size)
    assert tokenizer.serializer.to_dict() == expected.serializer.to_dict()


def test_a_loaders_chunks_count_once():
    batch, _ = windows(EPISODES, 10, 10)
    first = wb.make_trainer(np.zeros_like(batch[..., :1]), "bpe", horizon=10).step()
    assert first.count == len(batch) * 9


def test_a_large_recording_gives_consecutive_chunks():
    first = wb.make_trainer(np.zeros((1, 600_000, 1)), "bpe", horizon=100).step()
    assert first.count == 6000 * 99


def test_a_run_resumes_with_the_overlap_that_it_stored(tmp_path):
    whole = trained(EPISODES, "bpe", horizon=10)
    whole.truncate(20).save_pretrained(tmp_path)
    assert (
        wb.resume(tmp_path, EPISODES).train(whole.vocab_size).tokenizer().serializer.merges == whole.serializer.merges
    )
    details = json.loads((tmp_path / "workbench.json").read_text())
    for overlap, cause in ((5, "not the corpus"), ("all", "overlap must be a whole number"), (11, "overlap is 11")):
        details["run"]["kept"]["overlap"] = overlap
        (tmp_path / "workbench.json").write_text(json.dumps(details))
        with pytest.raises(ValueError, match=cause):
            wb.resume(tmp_path, EPISODES)


@pytest.mark.parametrize(
    ("name", "share", "horizon", "most"),
    [("so101-v3", 0.3, 30, 0.9), ("cr5-banana-v2", 0.2, 10, 0.99), ("panda-npy", 0.22, 30, 0.9), ("g1-v2", 0.1, 30, 1)],
)
@pytest.mark.filterwarnings("ignore:stopped at", "ignore:.*clipped", "ignore:.*quaternion")
def test_it_saves_tokens_on_real_recordings(recordings, name, share, horizon, most):
    training, held_out = wb.load_actions(recordings / name).hold_out(share)
    chunks, starts = windows(held_out, horizon, 7)
    new = wb.make_trainer(training, horizon=horizon).train(2048).tokenizer()
    n_new, n_consecutive = (
        sum(map(len, each.encode_batch(chunks, starts, on_overflow="clip")))
        for each in (new, on_cells(new.quantizer, training, 1, 2048))
    )
    assert n_new <= most * n_consecutive
