"""What a policy asks of any scheme: chunks that stand alone, and streams that may be wrong."""

import json
import pickle
import warnings

import numpy as np
import pytest

import workbench as wb
from actions.robots import BOUNDED, gripper, padding, sampled, trained, wandering, windows, with_columns

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
EPISODES = with_columns(wandering(), gripper)
CHUNKS, STARTS = windows(EPISODES, 10, 11)


@pytest.fixture(scope="module", params=[*BOUNDED, "fast"])
def tokenizer(request):
    return trained(EPISODES, request.param, horizon=10)


@pytest.mark.parametrize("scheme", BOUNDED)
def test_a_loaders_batches_need_no_start_and_padding_is_free(scheme):
    batches, _ = windows(EPISODES, 10, 2)
    widths = ((0, 0), (0, 0), (0, 28))
    narrow, padded = (trained(each, scheme, needs_start=False) for each in (batches, np.pad(batches, widths)))
    streams = padded.encode_batch(np.pad(CHUNKS, widths))
    decoded = padded.decode_batch(streams)
    assert padded.quantizer.horizon == 10 and not padded.quantizer.needs_start
    assert (np.abs(decoded[..., :4] - CHUNKS) <= narrow.quantizer.max_error).all() and not decoded[..., 4:].any()
    assert list(map(len, streams)) == list(map(len, narrow.encode_batch(CHUNKS)))


@pytest.mark.parametrize("scheme", ["set_bpe", "bpe"])
@pytest.mark.parametrize("n_dims", [2, 30])
def test_without_a_start_the_range_has_its_margin_and_no_value_is_lost_in_silence(scheme, n_dims):
    episodes = with_columns(wandering(n_dims=n_dims), padding)
    tokenizer = trained(episodes, scheme, 2, horizon=10, needs_start=False)
    values = np.concatenate(episodes)
    for edge in (values.min(axis=0) - 0.2 * np.ptp(values, axis=0), values.max(axis=0) + 0.2 * np.ptp(values, axis=0)):
        chunk = np.tile(edge, (10, 1))
        assert (np.abs(tokenizer.decode(tokenizer.encode(chunk)) - chunk) <= tokenizer.quantizer.max_error).all()
    chunk[3, -1] = 1
    with pytest.raises(ValueError, match=f"step 3, dimension {n_dims}"):
        tokenizer.encode(chunk)


@pytest.mark.parametrize(("scheme", "most_tokens"), [("tube", 28), ("set_bpe", 40), ("bpe", 42.5)])
def test_doing_without_a_start_costs_few_tokens(recordings, scheme, most_tokens):
    warnings.filterwarnings("ignore", "stopped at|.*clipped")  # The module's mark would override a mark here.
    training, held_out = wb.load_actions(recordings / "so101-v3").hold_out(0.3)
    chunks, _ = windows(held_out, 30, 7)
    tokenizer = wb.make_trainer(training, scheme, horizon=30, needs_start=False).train(2048).tokenizer()
    assert np.mean(list(map(len, tokenizer.encode_batch(chunks, on_overflow="clip")))) < most_tokens


@pytest.mark.parametrize("scheme", BOUNDED)
@pytest.mark.parametrize("n_steps", [1, 20])
def test_the_defaults_encode_any_stretch_of_their_own_data(scheme, n_steps):
    episodes = wb.load_sample("actions")
    quantizer = wb.make_trainer(episodes, scheme).quantizer
    assert sum(map(quantizer.count_overflows, *windows(episodes, n_steps, 3))) == 0


@pytest.mark.parametrize("scheme", BOUNDED)
def test_another_length_than_the_fitted_one_is_told_unless_it_is_asked_for(scheme):
    tokenizer = trained(EPISODES, scheme, 5, horizon=4)
    ids = tokenizer.encode(CHUNKS[0][:3], STARTS[0])
    told, kind = (pytest.raises, ValueError) if scheme == "tube" else (pytest.warns, UserWarning)
    with told(kind, match="holds 3 steps, but the tokenizer was fitted for 4.*horizon=3"):
        tokenizer.decode(ids, STARTS[0])
    with told(kind, match="stream 0 holds 3 steps"):
        tokenizer.decode_batch([ids], STARTS[:1])
    with pytest.raises(ValueError, match="stream 0 holds 3 steps, not horizon=4"):
        tokenizer.decode_batch([ids], STARTS[:1], horizon=4)
    assert len(tokenizer.decode(ids, STARTS[0], horizon=3)) == 3
    assert tokenizer.is_valid(ids, horizon=3) and not tokenizer.is_valid(ids)


def copies(tokenizer, folder):
    """Yield the tokenizer, its saved and pickled copies, and where format 1 holds it, that form without habits."""
    tokenizer.save_pretrained(folder)
    yield from (tokenizer, wb.load_tokenizer(folder), pickle.loads(pickle.dumps(tokenizer)))
    details = json.loads((folder / "workbench.json").read_text())
    if "layout" not in details["quantizer"]:
        del details["habits"]
        (folder / "workbench.json").write_text(json.dumps(details | {"format_version": 1}))
        yield wb.load_tokenizer(folder)


@pytest.mark.parametrize("scheme", BOUNDED)
def test_masks_give_a_gripper_only_its_two_values(scheme, tmp_path):
    random = np.random.default_rng(0)
    for copy in copies(trained(EPISODES, scheme, 10, horizon=10), tmp_path):
        streams = [sampled(copy, random) for _ in range(5)]
        assert set(copy.decode_batch(streams, STARTS[:5])[..., 3].ravel()) == {-1, 1}


def test_masks_keep_a_zero_that_was_stated_by_hand(tmp_path):
    quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.01, order=0, horizon=1)
    for copy in copies(wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=1)), tmp_path):
        assert copy.next_token_mask([]).all()


@pytest.mark.parametrize("scheme", [*BOUNDED, "fast"])
def test_normalised_chunks_for_a_tokenizer_of_raw_units_are_warned_of(recordings, scheme, tmp_path):
    episodes = wb.load_actions(recordings / "so101-v3")
    raw = episodes[0][100:130]
    normalised = raw / np.abs(np.concatenate(episodes)).max(axis=0)
    for copy in copies(trained(episodes, scheme, 5, horizon=30), tmp_path):
        copy.encode(raw, raw[0])
        with warnings.catch_warnings(record=True, action="always") as caught:
            copy.encode_batch([normalised], [normalised[0]], on_overflow="clip")
        assert any("as normalised actions do" in str(each.message) for each in caught)


def test_a_stream_is_valid_exactly_when_the_grammar_completes_it(tokenizer):
    random = np.random.default_rng(0)
    verdicts = set()
    for ids in tokenizer.encode_batch(CHUNKS, STARTS):
        assert tokenizer.is_valid(ids)
        assert not any(map(tokenizer.is_valid, [[], ids[:-1], [*ids, ids[-1]], [-1, *ids[1:]], [10**30]]))
        ids[random.integers(len(ids))] = int(random.integers(tokenizer.vocab_size))
        try:
            is_complete = not tokenizer.next_token_mask(ids).any()
        except ValueError:
            is_complete = False
        assert tokenizer.is_valid(ids) == is_complete
        verdicts.add(is_complete)
    assert verdicts == {True, False}


def test_holding_leaves_good_streams_alone_and_stays_at_the_start_for_want_of_any(tokenizer):
    good = tokenizer.encode(CHUNKS[0], STARTS[0])
    with pytest.warns(UserWarning, match=r"3 of 4 streams \(1, 2, 3\) are not one whole chunk"):
        held = tokenizer.decode_batch(
            [good, [*good, good[0]], [], [-5, *good]], STARTS[[0, 0, 1, 2]], on_invalid="hold"
        )
    assert np.allclose(held[:2], tokenizer.decode(good, STARTS[0]), rtol=0, atol=1e-12)
    assert np.allclose(held[2:], STARTS[1:3, None], rtol=0, atol=1e-12)


@pytest.mark.parametrize("scheme", BOUNDED)
@pytest.mark.parametrize("needs_start", [True, False])
def test_a_cut_stream_keeps_what_decodes_and_then_holds_still(scheme, needs_start):
    tokenizer = trained(EPISODES, scheme, horizon=10, deltas=[2], needs_start=needs_start)
    ids = tokenizer.encode(CHUNKS[3], STARTS[3])
    whole = tokenizer.decode(ids, STARTS[3])
    n_kept = []
    for length in range(len(ids)):
        with pytest.warns(UserWarning, match="hold still"):
            (held,) = tokenizer.decode_batch([ids[:length]], STARTS[3:4], on_invalid="hold")
        n_same = np.cumprod(np.isclose(held, whole, rtol=0, atol=1e-12), axis=0).sum(axis=0)
        for dim, n in enumerate(n_same):
            last = 0 if dim == 2 else whole[n - 1, dim] if n else STARTS[3, dim]
            assert np.allclose(held[n:, dim], last, rtol=0, atol=1e-12)
        n_kept.append(n_same.sum())
    assert n_kept[-1] > whole.size / 2


@pytest.mark.parametrize("needs_start", [True, False])
def test_a_broken_tube_stream_never_moves_much_faster_than_the_robot_did(needs_start):
    tokenizer = trained(EPISODES, "tube", horizon=10, needs_start=needs_start)
    random = np.random.default_rng(0)
    streams = [random.integers(tokenizer.vocab_size, size=12).tolist() for _ in STARTS]
    is_broken = [not tokenizer.is_valid(ids) for ids in streams]
    with pytest.warns(UserWarning, match="hold still"):
        held = tokenizer.decode_batch(streams, STARTS, on_invalid="hold")
    moves = np.abs(np.diff(held, axis=1, prepend=STARTS[:, None]))[is_broken]
    fastest = np.max([np.abs(np.diff(own, axis=0)).max(axis=0) for own in EPISODES], axis=0)
    assert (moves <= 1.3 * fastest + 2.2 * np.array(tokenizer.quantizer.max_error)).all()


def test_the_logits_processor_agrees_with_the_masks_while_rows_change_places(tokenizer):
    random = np.random.default_rng(0)
    model_ids = 5000 - np.arange(tokenizer.vocab_size)
    processor = tokenizer.logits_processor(prompt_length=2, eos_token_id=1, token_ids=model_ids)
    rows = np.zeros((4, 2), np.int64)
    while not (rows == 1).any(axis=1).all():
        rows = rows[random.integers(4, size=4)]
        scores = processor(rows, random.normal(size=(4, 5001)))
        for row, own in zip(rows, scores, strict=True):
            mask = tokenizer.next_token_mask([5000 - id for id in row[2:] if id != 1])
            assert np.flatnonzero(np.isfinite(own)).tolist() == (sorted(model_ids[mask]) or [1])
        rows = np.column_stack([rows, scores.argmax(axis=1)])
    assert all(tokenizer.is_valid([5000 - id for id in row[2:] if id != 1]) for row in rows)
