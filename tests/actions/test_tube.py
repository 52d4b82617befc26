"""The scheme tube: its bound, its search against a naive one, and its runs."""

import json
import pickle
from pathlib import Path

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


def spelled(tokenizer, id):
    """A token as its label has it: its kind, its levels, and the dimension that it leads to."""
    label = tokenizer.token_label(id)
    kind = label.split()[0] if label[0].isalpha() else "moves"
    runs, _, name = label.removeprefix(kind).partition("→")
    runs = [run.partition("×") for run in runs.split(",") if run.strip()]
    return kind, [int(level) for level, _, n in runs for _ in range(int(n or 1))], name.strip()


def shapes_of(tokenizer):
    tokens = [spelled(tokenizer, id) for id in range(tokenizer.vocab_size)]
    return [(moves, name) for kind, moves, name in tokens if kind == "moves"]


def in_levels(tokenizer, chunk, start):
    return (3 * (chunk - start) / tokenizer.quantizer.max_error).T / (1 - 2**-20)


def fewest_tokens(tokenizer, chunk, start):
    """Find the fewest by trying every token from every dimension, step and level, knowing only the tokens' labels."""
    shapes, tracks = shapes_of(tokenizer), in_levels(tokenizer, chunk, start)
    moving = {f"d{dim}": track for dim, track in enumerate(tracks) if np.abs(track).max() > 3}
    following = dict(zip(["", *moving], [*moving, "end"], strict=True))
    states, n_tokens = {("", 0, 0)}, 0
    while ("end", 0, 0) not in states:
        reached = set()
        for dim, step, level in states:
            targets = moving.get(dim, np.zeros(0))[step:]
            for moves, name in shapes:
                path = [level, *(level + np.cumsum(moves, dtype=int))]
                if len(moves) > len(targets) or (np.abs(path[1:] - targets[: len(moves)]) > 3).any():
                    continue
                if not name:
                    reached.add((dim, step + len(moves), path[-1]))
                elif name == following[dim] and (np.abs(path[-1] - targets[len(moves) :]) <= 3).all():
                    reached.add((name, 0, 0))
        states, n_tokens = reached, n_tokens + 1
    return n_tokens


def fewest_without_names(tokenizer, chunk, start):
    """Do the same where each dimension is spelled to its last step, and a token may run on into the next."""
    shapes, targets = shapes_of(tokenizer), in_levels(tokenizer, chunk, start).ravel()
    states, n_tokens = {(0, 0)}, 0
    while not any(place == len(targets) for place, _ in states):
        reached = set()
        for first, first_level in states:
            for moves, _ in shapes:
                level = first_level
                for place, move in enumerate(moves, first):
                    if place == len(targets) or abs(level + move - targets[place]) > 3:
                        break
                    level = 0 if (place + 1) % len(chunk) == 0 else level + move
                else:
                    reached.add((first + len(moves), level))
        states, n_tokens = reached, n_tokens + 1
    return n_tokens


def with_arguments(tokenizer, serializer, **changes):
    return wb.ActionTokenizer(wb.TubeQuantizer(**tokenizer.quantizer.arguments() | changes), serializer)


@pytest.fixture(scope="module")
def nameless(tokenizer):
    """The merges of a run that was saved in format 2, for chunks like those of the other tests."""
    saved = Path(__file__).parents[1] / "fixtures" / "format_2"
    arm = wb.load_actions(np.array(json.loads((saved / "given.json").read_bytes())["arm"]))
    serializer = wb.resume(saved / "actions_tube", arm).train(200).tokenizer().serializer
    return with_arguments(tokenizer, serializer, reach=64, n_names=0)


@pytest.mark.kernels
@pytest.mark.parametrize(("name", "naive"), [("tokenizer", fewest_tokens), ("nameless", fewest_without_names)])
def test_a_wide_beam_finds_the_fewest_tokens_and_the_usual_one_comes_close(request, name, naive):
    tokenizer = request.getfixturevalue(name)
    wide = with_arguments(tokenizer, tokenizer.serializer, beam=500, horizon=6)
    usual = with_arguments(tokenizer, tokenizer.serializer, horizon=6)
    chunks, starts = windows(wandering(seed=2, n_episodes=2), 6, 20)
    chunks[::2, :, 1] = starts[::2, 1:2]
    fewest = [naive(tokenizer, chunk, start) for chunk, start in zip(chunks, starts, strict=True)]
    assert list(map(len, wide.encode_batch(chunks, starts))) == fewest
    assert sum(map(len, usual.encode_batch(chunks, starts))) <= 1.02 * sum(fewest)


def read_naively(tokenizer, ids):
    """The levels of a chunk without a start, by the tokens' labels."""
    levels = np.zeros((tokenizer.quantizer.horizon, 3))
    n_starts, carried, dim, step = 0, 0, None, 0
    for kind, own, name in (spelled(tokenizer, id) for id in ids):
        for level in own:
            if kind == "start":
                levels[:, n_starts] = carried + level
                n_starts += 1
            elif kind == "moves":
                levels[step:, dim] += carried + level
                step += 1
            carried = carried + level if kind == "carry" else 0
        if name.startswith("d"):
            dim, step = int(name[1:]), 1
    return levels


@pytest.mark.kernels
def test_any_stream_that_the_masks_allow_decodes_as_its_labels_say():
    tokenizer = trained(EPISODES, "tube", 150, horizon=12, needs_start=False)
    quantizer, random = tokenizer.quantizer, np.random.default_rng(0)
    for ids in [sampled(tokenizer, random) for _ in range(40)] + tokenizer.encode_batch(windows(EPISODES, 12, 40)[0]):
        levels = in_levels(tokenizer, tokenizer.decode(ids), quantizer.middle).T
        assert np.allclose(levels, read_naively(tokenizer, ids), rtol=0, atol=1e-6)


def test_a_miscount_changes_only_its_own_dimension(tokenizer):
    chunk, start = EPISODES[0][1:13], EPISODES[0][0]
    ids = tokenizer.encode(chunk, start)
    at = next(at for at, id in enumerate(ids) if not spelled(tokenizer, id)[2])
    whole = tokenizer.decode(ids, start)
    for miscounted in (ids[:at] + ids[at + 1 :], ids[:at] + ids[at : at + 1] * 20 + ids[at:]):
        assert (tokenizer.decode(miscounted, start) != whole).any(axis=0).tolist() == [True, False, False]


def test_the_atoms_reach_as_far_as_the_recording_did():
    chunks, starts = windows(EPISODES, 12)
    relative = chunks - starts[:, None]
    for data, horizon, firsts in ((EPISODES, 12, np.concatenate(EPISODES)), (relative, None, relative[:, 0])):
        tokenizer = trained(data, "tube", 0, horizon=horizon, max_error=0.005, needs_start=False)
        tokens = [spelled(tokenizer, id) for id in range(tokenizer.vocab_size)]
        reached = {kind: levels[0] * 0.005 / 3 for kind, levels, _ in tokens if kind in ("moves", "start") and levels}
        fastest = np.abs(np.diff(chunks, axis=1)).max()
        furthest = np.abs(firsts - tokenizer.quantizer.middle).max()
        assert fastest < reached["moves"] < 1.6 * fastest and furthest < reached["start"] < 1.6 * furthest


def test_stillness_takes_no_token(tokenizer):
    chunk = np.zeros((12, 3))
    assert tokenizer.tokenize(chunk, np.zeros(3)) == ["→end"]
    chunk[:, 2] = 0.03
    unmerged = tokenizer.truncate(0)
    assert [spelled(unmerged, id)[2] for id in unmerged.encode(chunk, np.zeros(3))] == ["d2", "", "end"]


@pytest.mark.kernels
@pytest.mark.parametrize("needs_start", [True, False])
@pytest.mark.parametrize("n_steps", [1, 2, 12, 105])
def test_a_wider_robot_and_another_length_keep_the_bound_and_follow_the_masks(needs_start, n_steps):
    shared = trained({"arm": EPISODES}, "tube", horizon=12, needs_start=needs_start)
    wider = with_columns(wandering(n_dims=7), gripper, padding)
    tokenizer = shared.for_robot(wider)
    start, chunk = wider[0][0], wider[0][1 : 1 + n_steps].copy()
    chunk[:, 1:6] = start[1:6]
    ids = tokenizer.encode(chunk, start)
    assert all(tokenizer.next_token_mask(ids[:n], n_steps)[ids[n]] for n in range(len(ids)))
    assert worst(tokenizer, chunk, start) <= 1
    chunk[-1, 8], chunk[:, 0] = 0.5, 3e3
    assert worst(tokenizer, chunk, start) <= 1
    assert (
        np.abs(tokenizer.quantizer.dequantize(tokenizer.quantizer.quantize(chunk, start), start) - chunk).max() < 0.01
    )


def test_no_jump_is_taken_for_a_start_or_a_name():
    tokenizer = trained(EPISODES, "tube", horizon=2, max_error=3 / (1 - 2**-20), n_merges=0, needs_start=False)
    for jump in 2.0 ** np.arange(5, 28):
        assert worst(tokenizer, np.array([[jump, 0, -jump], [0, jump, 0]]), None) <= 1


@pytest.mark.parametrize("name", ["tokenizer", "nameless"])
def test_whatever_follows_the_masks_decodes_and_every_encoding_follows_them(request, name):
    tokenizer = request.getfixturevalue(name)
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
    assert len(ids) == len(trained(with_columns(EPISODES, gripper), "tube", horizon=12).encode(chunk[:, :4], start[:4]))
    assert np.array_equal(tokenizer.decode(ids, start)[:, 3:], chunk[:, 3:])
    for dim in (3, 4):
        strange = chunk.copy()
        strange[5, dim] = 0.3
        assert worst(tokenizer, strange, start) <= 1
        assert tokenizer.tokenize(strange, start)[0] == "escape"
        assert tokenizer.is_valid(tokenizer.encode(strange, start))


def test_after_the_escape_a_name_is_still_of_its_dimension():
    episodes = wb.load_actions([np.pad(episode, ((0, 0), (1, 0))) for episode in EPISODES])
    tokenizer = trained(episodes, "tube", 0, horizon=4)
    chunk = np.zeros((4, 4))
    chunk[2:, [0, 2]] = 0.05
    names = [spelled(tokenizer, id)[2] for id in tokenizer.encode(chunk, np.zeros(4))]
    assert list(filter(None, names)) == ["d2", "d0", "end"] and worst(tokenizer, chunk, np.zeros(4)) <= 1


@pytest.mark.parametrize(("bound", "other_bound"), [(0.005, 0.005), (0.001, 0.2)])
def test_a_robot_that_has_a_start_is_offered_no_jump_for_sharing_with_one_that_has_none(bound, other_bound):
    settings = {"max_error": {"a": bound, "b": other_bound}, "needs_start": {"a": True, "b": False}}
    tokenizer = trained({"a": EPISODES, "b": EPISODES}, "tube", horizon=6, **settings).for_robot("a")
    assert worst(tokenizer, EPISODES[0][1:7], EPISODES[0][0]) <= 1
    labels = [spelled(tokenizer, id) for id in np.flatnonzero(tokenizer.next_token_mask([]))]
    furthest = max(abs(level) for _, levels, _ in labels for level in levels) * bound / 3
    assert furthest < 3 * max(np.abs(np.diff(episode, axis=0)).max() for episode in EPISODES)


def test_rest_belongs_to_no_token_and_a_token_that_covers_no_step_has_examples():
    episode = np.zeros((18, 2))
    episode[:3, 0] = 0.1
    episode[:, 1] = [0.02, *[0.025] * 16, 0.021]
    episode[:2, 0] = 0.15
    tokenizer = trained([episode], "tube", 0, horizon=6, max_error=0.01)
    table = wb.analysis.tiling(tokenizer, episode)
    assert table["step"][table["id"] >= 0].max() == 3
    (end,) = ids_of(tokenizer, "→end")
    assert wb.analysis.examples(tokenizer, end, [episode])["step"].tolist() == [0, 6, 12]


def test_a_recording_that_never_moves_trains():
    tokenizer = trained(wb.load_actions(np.ones((2, 30, 2))), "tube", 0, horizon=8)
    assert worst(tokenizer, np.ones((8, 2)), np.ones(2)) <= 1


def ids_of(tokenizer, *labels):
    """The labels "carry" and "Carry" stand for the least carry up and for the next."""
    known = [tokenizer.token_label(id) for id in range(tokenizer.vocab_size)]
    small, large, *_ = (id for id, label in enumerate(known) if label.startswith("carry +"))
    known[small], known[large] = "carry", "Carry"
    return list(map(known.index, labels))


@pytest.mark.kernels
@pytest.mark.parametrize(
    "stream",
    [
        "start 0|→end",
        "start 0|start 0|start 0|start 0|→end",
        "start 0|start 0|→d0|start 0|→end",
        "start 0|start 0|start 0|+1|→end",
        "start 0|start 0|start 0|carry|→d0|+1|→end",
        "start 0|start 0|start 0|→d1|→d0|→end",
        "start 0|start 0|start 0|→d1|→d1|→end",
        "start 0|start 0|start 0|→d1|carry|→end",
        "start 0|start 0|start 0|→d1|carry|Carry|+1|→end",
        "start 0|start 0|start 0|→d1|+1",
        "start 0|start 0|start 0|→end|→end",
        "escape|start 0|start 0|start 0|→end",
        "digit 1|digit 2|start 0|start 0|start 0|→end",
        "digit 0|start 0|start 0|start 0|→end",
        "|".join(["digit 9"] * 30) + "|→end",
    ],
)
def test_streams_that_make_no_sense_are_refused(stream):
    tokenizer = trained(EPISODES, "tube", 0, horizon=12, needs_start=False)
    sound = "carry|start 0|start 0|start 0|→d1|Carry|carry|+1|→end"
    assert tokenizer.is_valid(ids_of(tokenizer, *sound.split("|")))
    assert not tokenizer.is_valid(ids_of(tokenizer, *stream.split("|")))


def test_without_names_streams_that_make_no_sense_are_refused(nameless):
    still, escape, small, large = ids_of(nameless, "0", "escape", "carry", "Carry")
    assert nameless.is_valid([large, small] + [still] * 36)
    for ids in ([small, large], [small, small], [escape], [still, escape]):
        assert not nameless.is_valid(ids + [still] * (36 - ids.count(still)))
    assert not nameless.is_valid([still] * 36 + [small])
    with pytest.raises(ValueError, match="35 moves, which 3 tracks cannot share"):
        nameless.decode([still] * 35, np.zeros(3))


@pytest.mark.parametrize("labels", [("→d0", "+1"), ("start 0", "+1"), ("carry", "+1"), ("digit 1", "digit 1")])
def test_merges_that_make_no_token_are_refused(labels):
    tokenizer = trained(EPISODES, "tube", 0, horizon=12, needs_start=False)
    serializer = wb.BPESerializer(bins=tokenizer.quantizer.bins, lookahead=8, merges=[ids_of(tokenizer, *labels)])
    with pytest.raises(wb.ConfigError, match=r"merges\[0\]"):
        wb.ActionTokenizer(tokenizer.quantizer, serializer)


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
    trainer = wb.make_trainer(EPISODES, "tube", horizon=12)
    n_atoms = trainer.vocab_size
    trainer.train(n_atoms + 10)
    best, _, third = trainer.candidates(3)
    trainer.ban(best.left, best.right)
    trainer.force(third.left, third.right)
    trainer.train(n_atoms + 30).tokenizer().save_pretrained(tmp_path)
    copies = [wb.resume(tmp_path, EPISODES), pickle.loads(pickle.dumps(trainer))]
    merges = trainer.train(200).tokenizer().serializer.merges
    assert merges[10] == (third.left, third.right) and (best.left, best.right) not in merges
    assert all(copy.train(200).tokenizer().serializer.merges == merges for copy in copies)


def test_it_is_saved_as_atoms_and_merges(tokenizer, tmp_path):
    tokenizer.save_pretrained(tmp_path)
    assert list(json.loads((tmp_path / "bpe.json").read_text())) == ["merges"]
    assert json.loads((tmp_path / "workbench.json").read_text())["format_version"] == 6
    chunks, starts = windows(EPISODES, 12, 30)
    assert wb.load_tokenizer(tmp_path).encode_batch(chunks, starts) == tokenizer.encode_batch(chunks, starts)


def test_a_tiling_and_the_errors_are_those_of_the_tokens(tokenizer):
    episode = EPISODES[0][:12]
    ids = tokenizer.encode(episode, episode[0])
    table = wb.analysis.tiling(tokenizer, episode).sort_values(["dimension", "step"])
    n_moves = [len(spelled(tokenizer, id)[1]) for id in ids]
    assert table["id"][table["id"] >= 0].tolist() == np.repeat(ids, n_moves).tolist()
    is_still = np.diff(tokenizer.decode(ids, episode[0]), axis=0, prepend=episode[:1]).T.ravel() == 0
    assert is_still[table["id"] < 0].all()
    misses = np.abs(tokenizer.decode(ids, episode[0]) - episode)
    assert wb.analysis.errors(tokenizer, [episode])["worst_error"].tolist() == misses.max(axis=0).tolist()


@pytest.mark.parametrize(("name", "share", "horizon"), [("so101-v3", 0.3, 30), ("cr5-banana-v2", 0.2, 10)])
@pytest.mark.filterwarnings("ignore:stopped at", "ignore:.*clipped")
def test_it_takes_at_most_85_percent_of_the_tokens_of_set_bpe(recordings, name, share, horizon):
    training, held_out = wb.load_actions(recordings / name).hold_out(share)
    chunks, starts = windows(held_out, horizon, 7)
    n_tokens = {}
    for scheme, on_overflow in (("tube", "raise"), ("set_bpe", "clip")):
        tokenizer = wb.make_trainer(training, scheme, horizon=horizon, planned_vocab_size=2048).train(2048).tokenizer()
        n_tokens[scheme] = sum(map(len, tokenizer.encode_batch(chunks, starts, on_overflow=on_overflow)))
    assert n_tokens["tube"] <= 0.85 * n_tokens["set_bpe"]
