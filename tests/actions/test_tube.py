"""The scheme tube: its bound, its search against a naive one, and its runs."""

import json
import pickle

import numpy as np
import pytest

import workbench as wb
from actions.robots import gripper, padding, sampled, trained, wandering, windows, with_columns

EPISODES = wandering()


@pytest.fixture(scope="module")
def tokenizer():
    return trained(EPISODES, "tube", 150, horizon=12)


def worst(tokenizer, chunk, start):
    decoded = tokenizer.decode(tokenizer.encode(chunk, start), start, horizon=len(chunk))
    return (np.abs(decoded - chunk) / tokenizer.quantizer.max_error).max()


def test_the_bound_holds_on_other_data_and_a_batch_is_its_chunks(tokenizer):
    chunks, starts = windows(wandering(seed=1), 12, 5)
    streams = tokenizer.encode_batch(chunks, starts)
    assert streams == [tokenizer.encode(chunk, start) for chunk, start in zip(chunks, starts, strict=True)]
    assert (np.abs(tokenizer.decode_batch(streams, starts) - chunks) <= tokenizer.quantizer.max_error).all()


def test_chunks_of_several_lengths_keep_their_order(tokenizer):
    chunks = [EPISODES[0][1 : 1 + n] for n in (5, 1, 30, 5)]
    start = EPISODES[0][0]
    assert tokenizer.encode_batch(chunks, [start] * 4) == [tokenizer.encode(chunk, start) for chunk in chunks]


@pytest.mark.parametrize("size", [0.1, 10, 1e3, 1e5])
def test_the_bound_holds_for_jumps_far_outside_the_range(tokenizer, size):
    random = np.random.default_rng(0)
    for _ in range(20):
        assert worst(tokenizer, random.uniform(-size, size, (12, 3)), random.uniform(-size, size, 3)) <= 1


@pytest.mark.parametrize("value", [1e7, -1e300])
def test_beyond_the_limit_it_refuses_or_clips_aloud(tokenizer, value):
    chunk = np.zeros((12, 3))
    chunk[4, 1] = value
    with pytest.raises(ValueError, match="step 4, dimension 1 .* more than 100,000,000 error bounds"):
        tokenizer.encode(chunk, np.zeros(3))
    with pytest.warns(UserWarning, match="1 of 36 cells were clipped"):
        ids = tokenizer.encode(chunk, np.zeros(3), on_overflow="clip")
    misses = np.abs(tokenizer.decode(ids, np.zeros(3)) - chunk) > tokenizer.quantizer.max_error
    assert np.argwhere(misses).tolist() == [[4, 1]]


def fewest_tokens(tokenizer, chunk, start):
    """Find the fewest by trying every token from every place and level, knowing only what each token's motion is."""
    shapes = [wb.analysis.motion(tokenizer, id).to_numpy()[:, 0] for id in range(tokenizer.vocab_size)]
    moves = [np.rint(3 * np.diff(shape, prepend=0)) for shape in shapes if abs(shape[0]) <= 64]
    del moves[tokenizer.quantizer.bins[0] - 1 - 2 * 22]  # the escape; 22 carries of each sign are left out above
    targets = (3 * (chunk - start) / tokenizer.quantizer.max_error).T.ravel() / (1 - 2**-20)
    states, n_tokens = {(0, 0)}, 0
    while not any(place == len(targets) for place, _ in states):
        reached = set()
        for first, first_level in states:
            for token in moves:
                level = first_level
                for place, move in enumerate(token, first):
                    if place == len(targets) or abs(level + move - targets[place]) > 3:
                        break
                    level = 0 if (place + 1) % len(chunk) == 0 else level + move
                else:
                    reached.add((first + len(token), level))
        states, n_tokens = reached, n_tokens + 1
    return n_tokens


def test_a_wide_beam_finds_the_fewest_tokens_and_the_usual_one_comes_close(tokenizer, tmp_path):
    tokenizer.save_pretrained(tmp_path)
    wide = wb.TubeQuantizer(**json.loads((tmp_path / "workbench.json").read_text())["quantizer"] | {"beam": 500})
    chunks, starts = windows(wandering(seed=2, n_episodes=2), 6, 20)
    fewest = [fewest_tokens(tokenizer, chunk, start) for chunk, start in zip(chunks, starts, strict=True)]
    assert list(map(len, wb.ActionTokenizer(wide, tokenizer.serializer).encode_batch(chunks, starts))) == fewest
    assert sum(map(len, tokenizer.encode_batch(chunks, starts))) <= 1.02 * sum(fewest)


def test_whatever_follows_the_masks_decodes_and_every_encoding_follows_them(tokenizer):
    random = np.random.default_rng(0)
    for _ in range(30):
        assert tokenizer.decode(sampled(tokenizer, random), np.zeros(3)).shape == (12, 3)
    jumpy = random.uniform(-1e4, 1e4, (12, 3))
    for_jumps = trained([EPISODES[0], jumpy], "tube", horizon=12, max_error=0.01)
    for own, chunk in ((tokenizer, EPISODES[0][1:13]), (for_jumps, jumpy)):
        ids = own.encode(chunk, EPISODES[0][0])
        assert all(own.next_token_mask(ids[:n])[ids[n]] for n in range(len(ids)))


@pytest.mark.parametrize("needs_start", [True, False])
@pytest.mark.parametrize("max_error", [0.01, 1e-5])
def test_masks_offer_no_jump_far_beyond_the_recordings_and_holding_stops_at_one(needs_start, max_error, tmp_path):
    episodes = with_columns(EPISODES, gripper)
    trained(episodes, "tube", 20, horizon=12, max_error=max_error, needs_start=needs_start).save_pretrained(tmp_path)
    tokenizer = wb.load_tokenizer(tmp_path)
    chunks, starts = windows(episodes, 12, 29)
    for ids in tokenizer.encode_batch(chunks, starts):
        assert all(tokenizer.next_token_mask(ids[:n])[ids[n]] for n in range(len(ids)))
    random = np.random.default_rng(0)
    decoded = tokenizer.decode_batch([sampled(tokenizer, random) for _ in starts], starts)
    assert np.abs(np.diff(decoded[..., :3], axis=1)).max() < 8  # the motion stays within ±1

    chunks[1, 5:, 0] += 1000
    with pytest.warns(UserWarning, match=r"1 of 2 streams \(1\) .* jump further"):
        decoded = tokenizer.decode_batch(tokenizer.encode_batch(chunks[:2], starts[:2]), starts[:2], on_invalid="hold")
    assert np.abs(decoded[0] - chunks[0]).max() <= max_error and np.abs(decoded[1]).max() < 2
    ids = tokenizer.encode(chunks[1], starts[1])
    assert np.abs(tokenizer.decode(ids, starts[1]) - chunks[1]).max() <= max_error


def test_constants_cost_nothing_and_still_keep_the_bound_when_they_move():
    episodes = with_columns(EPISODES, gripper, padding)
    tokenizer = trained(episodes, "tube", horizon=12)
    start, chunk = episodes[0][0], episodes[0][1:13].copy()
    ids = tokenizer.encode(chunk, start)
    assert tokenizer.vocabulary.lengths[ids].sum() == 12 * 4
    assert np.array_equal(tokenizer.decode(ids, start)[:, 3:], chunk[:, 3:])
    for dim in (3, 4):
        strange = chunk.copy()
        strange[5, dim] = 0.3
        assert worst(tokenizer, strange, start) <= 1
        assert tokenizer.tokenize(strange, start)[0] == "escape"
        assert tokenizer.is_valid(tokenizer.encode(strange, start))


def test_a_recording_that_never_moves_trains():
    tokenizer = trained(wb.load_actions(np.ones((2, 30, 2))), "tube", 2, horizon=8)
    assert worst(tokenizer, np.ones((8, 2)), np.ones(2)) <= 1


def test_streams_that_make_no_sense_are_refused(tokenizer):
    labels = [tokenizer.token_label(id) for id in range(130)]
    still, escape, small, large = map(labels.index, ["0", "escape", "carry +384", "carry +768"])
    assert tokenizer.is_valid([large, small] + [still] * 36)
    for ids in ([small, large], [small, small], [escape], [still, escape]):
        assert not tokenizer.is_valid(ids + [still] * (36 - ids.count(still)))
    assert not tokenizer.is_valid([still] * 36 + [small])
    with pytest.raises(ValueError, match="35 moves, which 3 tracks cannot share"):
        tokenizer.decode([still] * 35, np.zeros(3))


def test_stepping_rewinding_and_resuming_give_the_same_merges(tokenizer, tmp_path):
    trainer = wb.make_trainer(EPISODES, "tube", horizon=12)
    for _ in range(40):
        assert trainer.candidates(1)[0] == trainer.step()
    trainer.rewind(33).train(tokenizer.vocab_size)
    assert trainer.tokenizer().serializer.merges == tokenizer.serializer.merges
    tokenizer.truncate(57).save_pretrained(tmp_path)
    resumed = wb.resume(tmp_path, EPISODES).train(tokenizer.vocab_size)
    assert resumed.merges == trainer.merges
    with pytest.raises(ValueError, match="corpus"):
        wb.resume(tmp_path, EPISODES[1:])


def test_steering_is_kept_by_saving_and_pickling(tmp_path):
    trainer = wb.make_trainer(EPISODES, "tube", horizon=12).train(140)
    best, _, third = trainer.candidates(3)
    trainer.ban(best.left, best.right)
    trainer.force(third.left, third.right)
    trainer.train(160).tokenizer().save_pretrained(tmp_path)
    copies = [wb.resume(tmp_path, EPISODES), pickle.loads(pickle.dumps(trainer))]
    merges = trainer.train(200).tokenizer().serializer.merges
    assert merges[10] == (third.left, third.right) and (best.left, best.right) not in merges
    assert all(copy.train(200).tokenizer().serializer.merges == merges for copy in copies)


def test_it_is_saved_as_atoms_and_merges(tokenizer, tmp_path):
    tokenizer.save_pretrained(tmp_path)
    assert list(json.loads((tmp_path / "bpe.json").read_text())) == ["merges"]
    assert json.loads((tmp_path / "workbench.json").read_text())["format_version"] == 5
    chunks, starts = windows(EPISODES, 12, 30)
    assert wb.load_tokenizer(tmp_path).encode_batch(chunks, starts) == tokenizer.encode_batch(chunks, starts)


def test_a_tiling_and_the_errors_are_those_of_the_tokens(tokenizer):
    episode = EPISODES[0][:12]
    ids = tokenizer.encode(episode, episode[0])
    table = wb.analysis.tiling(tokenizer, episode).sort_values(["dimension", "step"])
    assert table["id"].tolist() == np.repeat(ids, tokenizer.vocabulary.lengths[ids]).tolist()
    misses = np.abs(tokenizer.decode(ids, episode[0]) - episode)
    assert wb.analysis.errors(tokenizer, [episode])["worst_error"].tolist() == misses.max(axis=0).tolist()


@pytest.mark.parametrize(("name", "share", "horizon"), [("so101-v3", 0.3, 30), ("cr5-banana-v2", 0.2, 10)])
@pytest.mark.filterwarnings("ignore:stopped at", "ignore:.*clipped")
def test_it_takes_at_most_seven_tenths_of_the_tokens_of_set_bpe(recordings, name, share, horizon):
    training, held_out = wb.load_actions(recordings / name).hold_out(share)
    chunks, starts = windows(held_out, horizon, 7)
    n_tokens = {}
    for scheme, on_overflow in (("tube", "raise"), ("set_bpe", "clip")):
        tokenizer = wb.make_trainer(training, scheme, horizon=horizon, planned_vocab_size=2048).train(2048).tokenizer()
        n_tokens[scheme] = sum(map(len, tokenizer.encode_batch(chunks, starts, on_overflow=on_overflow)))
    assert n_tokens["tube"] <= 0.7 * n_tokens["set_bpe"]
