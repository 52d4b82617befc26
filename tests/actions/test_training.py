"""The trainers, the encoders, the decoders and the masks, against the shared vectors and the naive reference."""

import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.actions.set_bpe import engine as set_engine

VECTORS = list(map(json.loads, (Path(__file__).parents[1] / "vectors/actions.jsonl").read_text().splitlines()))
SCHEMES = ["set_bpe", "bpe"]
ENCODE = {"set_bpe": naive.set_encode, "bpe": naive.flat_encode}
LAY = {"set_bpe": naive.set_lay, "bpe": naive.flat_lay}
pytestmark = pytest.mark.filterwarnings("ignore:stopped at")


def make_trainer(scheme, case):
    shape = {"bins": case["bins"], "lookahead": case["lookahead"]}
    if scheme == "bpe":
        return wb.FlatBPETrainer(case["train"], **shape)
    return wb.SetBPETrainer(case["train"], **shape, spatial_vocab_size=case["spatial_vocab_size"])


def possible(scheme, case, rules):
    """The counts of the rules that could come next, by phase."""
    if scheme == "bpe":
        return [naive.flat_counts(case["train"], case["bins"], case["lookahead"], rules)]
    return [
        naive.set_spatial_counts(case["train"], case["bins"], case["spatial_vocab_size"], rules),
        naive.set_temporal_counts(case["train"], case["bins"], case["lookahead"], rules),
    ]


def expected_candidates(scheme, case, rules, banned=()):
    return next(filter(None, (naive.action_ranked(counts, banned) for counts in possible(scheme, case, rules))), [])


def counted(merges):
    return [((merge.left, merge.right, merge.offset), merge.count) for merge in merges]


def active(episode):
    return [dim for dim, value in enumerate(episode[0]) if value >= 0]


@st.composite
def episodes(draw, bins):
    """Rows repeat, to force ties and overlaps, and some dimensions may be absent."""
    absent = draw(st.just(()) | st.sets(st.integers(0, len(bins) - 1), max_size=len(bins) - 1))
    row = st.tuples(*(st.just(-1) if dim in absent else st.integers(0, n - 1) for dim, n in enumerate(bins)))
    runs = draw(st.lists(st.tuples(row, st.integers(1, 4)), min_size=1, max_size=5))
    return [list(row) for row, n_steps in runs for _ in range(n_steps)]


@st.composite
def cases(draw):
    bins = draw(st.lists(st.integers(1, 3), min_size=1, max_size=4))
    return {
        "bins": bins,
        "lookahead": draw(st.sampled_from([4, 3, 2, 1, 7, 19])),
        "spatial_vocab_size": sum(bins) + draw(st.sampled_from([2, 0, 1, 4, 100])),
        "vocab_size": sum(bins) + draw(st.sampled_from([12, 5, 25])),
        "train": draw(st.lists(episodes(bins), min_size=1, max_size=3)),
        "test": draw(episodes(bins)),
    }


def trained(scheme, case):
    trainer = make_trainer(scheme, case).train(case["vocab_size"])
    return trainer.tokenizer(), [rule for rule, _ in counted(trainer.merges)]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_vectors(scheme):
    assert len(VECTORS) > 40
    for case in VECTORS:
        serializer, rules = trained(scheme, case)
        assert serializer.to_dict() == case[scheme]["artifact"]
        assert serializer.encode_batch(case["test"]) == case[scheme]["test_ids"]
        for episode, ids in zip(case["test"], case[scheme]["test_ids"], strict=True):
            assert ENCODE[scheme](episode, case["bins"], rules) == ids
            assert serializer.decode(ids, active_dims=active(episode)).tolist() == episode


@pytest.mark.kernels
@pytest.mark.parametrize(("scheme", "rules_per_scan"), [("set_bpe", 96), ("set_bpe", 2), ("bpe", 96)])
@given(cases(), st.sampled_from([1, 3, 10**6]))
def test_steps_and_candidates_equal_naive(scheme, rules_per_scan, case, n_candidates):
    with patch.object(set_engine, "_RULES_PER_SCAN", rules_per_scan):
        trainer, rules = make_trainer(scheme, case), []
        while trainer.vocab_size < case["vocab_size"]:
            expected = expected_candidates(scheme, case, rules)
            assert counted(trainer.candidates(n_candidates)) == expected[:n_candidates]
            merge = trainer.step()
            assert counted([merge] if merge else []) == expected[:1]
            if merge is None:
                assert trainer.stop_reason == "no pair is left to merge"
                break
            assert merge.id == sum(case["bins"]) + len(rules)
            rules.append(expected[0][0])
        assert make_trainer(scheme, case).train(case["vocab_size"]).merges == trainer.merges


@pytest.mark.kernels
@pytest.mark.parametrize("scheme", SCHEMES)
@given(cases(), st.sampled_from([2, 96]), st.randoms(use_true_random=True))
def test_steering_rewinding_and_resuming_equal_naive(scheme, case, rules_per_scan, random):
    trainer, steps, bans = make_trainer(scheme, case), [], {}
    moves = random.choices(["step", "ban", "force", "guess", "rewind", "look back"], [6, 3, 2, 2, 1, 1], k=14)
    moves[random.randrange(14)] = "resume"
    with patch.object(set_engine, "_RULES_PER_SCAN", rules_per_scan):
        for move in moves:
            rules, earlier = [rule for rule, _ in steps], random.randint(0, len(steps))
            best = expected_candidates(scheme, case, rules, bans)
            counts = {rule: n for phase in possible(scheme, case, rules) for rule, n in phase.items()}
            assert counted(trainer.candidates(4)) == best[:4]
            if move == "step":
                trainer.step()
                steps += best[:1]
            elif move == "ban" and best:
                rule = random.choice(best[:2])[0]
                trainer.ban(*rule)
                bans[rule] = len(steps)
            elif move in ("force", "guess"):
                offset = random.randrange(case["lookahead"]) if scheme == "set_bpe" else 0
                pair = random.choices(range(trainer.vocab_size), k=2)
                rule = (*(sorted(pair) if scheme == "set_bpe" and not offset else pair), offset)
                rule = random.choice(sorted(counts)) if counts and move == "force" else rule
                if rule in counts and rule not in bans:
                    assert trainer.force(*rule).forced
                    steps.append((rule, counts[rule]))
                else:
                    with pytest.raises(ValueError, match="is banned|cannot be merged"):
                        trainer.force(*rule)
            elif move == "rewind":
                trainer.rewind(earlier)
                steps, bans = steps[:earlier], {rule: at for rule, at in bans.items() if at < earlier}
            elif move == "look back":
                then = expected_candidates(scheme, case, rules[:earlier], [r for r in bans if bans[r] <= earlier])
                assert counted(trainer.candidates(4, n_merges=earlier)) == then[:4]
            elif move == "resume":
                with tempfile.TemporaryDirectory() as folder, patch("os.fsync"):
                    trainer.tokenizer().save_pretrained(folder)
                    trainer = wb.resume(folder, case["train"][::-1])
            assert counted(trainer.merges) == steps
    rules = [rule for rule, _ in steps]
    assert trainer.tokenizer().encode(case["test"]) == ENCODE[scheme](case["test"], case["bins"], rules)


def test_rewinding_across_the_phase_boundary():
    episode = [[0, 1], [0, 1], [1, 1], [0, 1], [0, 1], [1, 0]]
    trainer = wb.SetBPETrainer([episode], bins=[2, 2], lookahead=3, spatial_vocab_size=5).train(7)
    first = trainer.tokenizer()
    assert first.to_dict() == {"spatial_merges": [[0, 3]], "temporal_merges": [[4, 1, 1], [4, 5, 1]]}
    trainer.rewind(0).force(3, 1)
    assert trainer.train(6).tokenizer().to_dict() == {"spatial_merges": [[1, 3]], "temporal_merges": [[0, 0, 1]]}
    assert trainer.rewind(0).train(7).tokenizer().to_dict() == first.to_dict()
    assert first.encode(episode) == [6, 3, 6, 2]
    assert (
        trainer.tokenizer(n_merges=1).encode(episode) == first.truncate(1).encode(episode) == [4, 4, 1, 3, 4, 4, 1, 2]
    )
    with pytest.raises(ValueError, match="not the corpus"):
        wb.resume(first, [episode[1:]])


@pytest.mark.kernels
@pytest.mark.parametrize("scheme", SCHEMES)
@given(cases(), st.randoms(use_true_random=True))
def test_encoding_in_every_input_form(scheme, case, random):
    serializer, rules = trained(scheme, case)
    batch = [*case["train"], case["test"]]
    expected = [ENCODE[scheme](episode, case["bins"], rules) for episode in batch]
    assert serializer.encode_batch(batch) == expected
    for episode, ids in zip(batch, expected, strict=True):
        dims, cells = active(episode), np.array(episode, np.int8)
        assert serializer.encode(cells) == serializer.encode(cells[:, : dims[-1] + 1]) == ids
        random.shuffle(dims)
        assert serializer.encode(cells[:, dims].astype(np.uint64), active_dims=dims) == ids
        assert serializer.encode_batch([cells[:, dims]] * 2, active_dims=dims) == [ids] * 2
        decoded = serializer.decode_batch([ids, np.array(ids)], active_dims=dims)
        assert [each.tolist() for each in decoded] == [episode] * 2
        assert decoded[0].dtype == np.int64
    tokens = (naive.flat_tokens if scheme == "bpe" else naive.set_tokens)(case["bins"], rules)
    assert serializer.token_cell_counts.tolist() == list(map(len, tokens))


@pytest.mark.kernels
@pytest.mark.parametrize("scheme", SCHEMES)
@given(cases(), st.randoms(use_true_random=True))
def test_masks_and_decoding_equal_naive(scheme, case, random):
    serializer, rules = trained(scheme, case)
    episode = random.choice([*case["train"], case["test"]])
    dims, ids, horizon = active(episode), serializer.encode(episode), random.randint(1, 6)
    assert all(serializer.next_token_mask(ids[:at], len(episode), dims)[id] for at, id in enumerate(ids))
    assert not serializer.next_token_mask(ids, len(episode), dims).any()

    sampled = []
    while True:
        mask = serializer.next_token_mask(sampled, horizon, dims)
        assert mask.tolist() == naive.action_mask(LAY[scheme], sampled, case["bins"], rules, dims, horizon)
        if not mask.any():
            break
        sampled.append(random.choice(np.flatnonzero(mask)))
    assert len(serializer.decode(sampled, dims)) == horizon

    for stream in [sampled, ids] * 3:
        at = random.randrange(len(stream))
        stream = stream[:at] + random.choices(range(serializer.vocab_size), k=random.randrange(3)) + stream[at + 1 :]
        if expected := naive.action_decode(LAY[scheme], stream, case["bins"], rules, dims):
            assert serializer.decode(stream, dims).tolist() == expected
        else:
            with pytest.raises(ValueError, match="^stream 1, "):
                serializer.decode_batch([ids, stream, ids], dims)
        laid = LAY[scheme](stream, case["bins"], rules, dims)
        if laid is None or any(step >= horizon for step, _ in laid):
            with pytest.raises(ValueError, match="^position"):
                serializer.next_token_mask(stream, horizon, dims)


@pytest.mark.kernels
@pytest.mark.parametrize("scheme", SCHEMES)
def test_batches_that_span_several_blocks(scheme):
    cells = np.random.default_rng(0).integers(0, 2, (2500, 9, 3))
    case = {"bins": [2] * 3, "lookahead": 8, "spatial_vocab_size": 8, "vocab_size": 300, "train": cells}
    serializer, rules = trained(scheme, case)
    streams = serializer.encode_batch(cells)
    assert streams[::100] == [ENCODE[scheme](each, [2] * 3, rules) for each in cells[::100].tolist()]
    assert np.array_equal(serializer.decode_batch(streams), cells)
    cells[2400, 5, 1] = 2
    with pytest.raises(ValueError, match="episode 2400, step 5, dimension 1"):
        serializer.encode_batch(cells)
    with pytest.raises(ValueError, match="stream 2500, position 0"):
        serializer.decode_batch([*streams, [5]])


@pytest.mark.kernels
def test_encoding_when_many_rules_compete_for_each_cell():
    rules = [(left, right, offset) for offset in range(1, 8) for left in range(4) for right in range(4)]
    serializer = wb.SetBPESerializer(bins=[1] * 4, lookahead=8, temporal_merges=rules)
    assert serializer.encode([[0] * 4] * 31) == naive.set_encode([[0] * 4] * 31, [1] * 4, rules)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_robot_that_stands_still_for_long(scheme):
    cells = np.zeros((2**17, 2), int)
    case = {"bins": [1, 1], "lookahead": 8, "spatial_vocab_size": 9, "vocab_size": 99, "train": [cells]}
    with pytest.warns(UserWarning, match="stopped at 6 of 99 tokens: no pair is left"):
        serializer, _ = trained(scheme, case)
    assert serializer.encode(cells) == [5] * 2**14
    assert np.array_equal(serializer.decode([5] * 2**14), cells)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train": []}, "the corpus is empty"),
        ({"train": [[[0, 0]], [[0]]]}, "episode 1 has 1 dimensions, but bins has 2; mark absent dimensions with -1"),
        ({"train": [[[0.0, 1.0]]]}, "episode 0 holds float64"),
        ({"train": [[[0, 0]], [[0, 0], [0, 2]]]}, "episode 1, step 1, dimension 1: cell 2 is outside 0–1"),
        ({"vocab_size": 3}, "smaller than the alphabet"),
    ],
)
def test_trainers_refuse(scheme, change, message):
    case = {"bins": [2, 2], "lookahead": 2, "spatial_vocab_size": 5, "vocab_size": 6, "train": [[[0, 0]]]}
    with pytest.raises(ValueError, match=message):
        trained(scheme, case | change)
