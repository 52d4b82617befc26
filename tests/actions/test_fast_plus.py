"""FAST+ and the tokenizers that people fit with its code, against tokenizers and SciPy."""

import codecs
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_files import assert_nothing_lost

import workbench as wb
from actions.original_fast import OriginalFast, rounded, simulated_chunks
from actions.robots import sampled, wandering, windows

CHUNKS = simulated_chunks()
SCALES = {"ascii": 10, "two bytes": 150, "three bytes": 900}  # The larger the scale, the longer the characters.
FIXTURES = Path(__file__).parents[1] / "fixtures" / "format_5"
ignoring_clamps = pytest.mark.filterwarnings("ignore:.*clamped")


@pytest.fixture(scope="module", params=["released", *SCALES])
def folder(request, tmp_path_factory):
    if request.param == "released":
        return request.getfixturevalue("fast_plus_folder")
    fitted = OriginalFast.fit(CHUNKS, SCALES[request.param], 700 if request.param == "ascii" else 5500)
    return fitted.save(tmp_path_factory.mktemp("fitted"))


@pytest.fixture(scope="module")
def original(folder):
    return OriginalFast.open(folder)


@pytest.fixture(scope="module")
def fast(folder):
    return wb.load_tokenizer(folder)


@pytest.fixture(scope="module")
def released(fast_plus_folder):
    return wb.load_tokenizer(fast_plus_folder), OriginalFast.open(fast_plus_folder)


@pytest.fixture
def small(tmp_path):
    return OriginalFast.fit(CHUNKS, vocab_size=300).save(tmp_path / "small")


def chunk_of(coefficients, scale=10):
    return scipy.fft.idct(np.array(coefficients) / scale, axis=-2, norm="ortho")


def quantile_scaled(episodes):
    low, high = np.percentile(np.concatenate(episodes), [1, 99], axis=0)
    return [2 * (episode - low) / np.where(high > low, high - low, 1) - 1 for episode in episodes]


def token_bytes(original):
    """By GPT-2's table of bytes. A token outside it stands for its own text."""
    kept = [*range(33, 127), *range(161, 173), *range(174, 256)]
    table = {chr(byte): byte for byte in kept}
    table |= {chr(256 + at): byte for at, byte in enumerate(sorted(set(range(256)) - set(kept)))}
    tokens = map(original.bpe.id_to_token, range(original.bpe.get_vocab_size()))
    return [bytes(map(table.get, token)) if set(token) <= set(table) else token.encode() for token in tokens]


def n_chars_in(data):
    try:
        return len(data.decode())
    except UnicodeDecodeError:
        return None


# The original's ids and actions


def test_it_gives_the_originals_ids_and_actions(fast, original):
    tokenizer = fast.for_robot(CHUNKS)
    streams = tokenizer.encode_batch(CHUNKS)
    assert fast.vocab_size == tokenizer.vocab_size == original.bpe.get_vocab_size()
    assert streams == original.encode(CHUNKS) == list(map(tokenizer.encode, CHUNKS))
    assert np.array_equal(tokenizer.decode_batch(streams), [original.decode(ids, 3) for ids in streams])
    assert np.array_equal(
        tokenizer.quantizer.dequantize(tokenizer.quantizer.quantize(CHUNKS[0])), tokenizer.decode(streams[0])
    )


@ignoring_clamps
@pytest.mark.parametrize(("name", "horizon"), [("so101-v3", 30), ("cr5-banana-v2", 10), ("g1-v2", 30)])
def test_it_does_on_real_robots_too(name, horizon, released, recordings):
    fast, original = released
    chunks = windows(quantile_scaled(wb.load_actions(recordings / name)), horizon, stride=7)[0]
    tokenizer = fast.for_robot(chunks)
    streams = tokenizer.encode_batch(chunks)
    assert streams == original.encode(chunks)
    assert np.array_equal(tokenizer.decode_batch(streams), [original.decode(ids, chunks.shape[2]) for ids in streams])


@pytest.mark.kernels
@ignoring_clamps
@given(st.data())
def test_it_does_on_any_coefficients(released, data):
    fast, original = released
    usual = st.sampled_from([0, 0, 0, 0, 1, -1, 2])
    spaces_and_signs = st.sampled_from(list(map(ord, " \n\t's1a.\x85\xa0"))).map(lambda code: code - 354)
    anything = st.integers(-600, 50_000) | st.integers(57_000, 1_113_000)
    coefficients = data.draw(st.lists(usual | spaces_and_signs | anything, min_size=48, max_size=48))
    chunks = chunk_of(np.reshape(coefficients, (2, 8, 3)))
    tokenizer = fast.for_robot(chunks)
    streams = tokenizer.encode_batch(chunks)
    assert streams == original.encode(chunks)
    for ids in streams:
        assert tokenizer.is_valid(ids) and np.array_equal(tokenizer.decode(ids), original.decode(ids, 3))
        assert all(tokenizer.next_token_mask(ids[:at])[id] for at, id in enumerate(ids))


@pytest.mark.kernels
@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from(["ab", "ab c", " \t's1", "aéᚠ "]))
def test_any_fitted_merges_keep_to_the_split_and_to_their_ranks(tmp_path_factory, seed, chars):
    codes = np.random.default_rng(seed).choice(list(map(ord, chars)), (30, 12, 2))
    codes[0, 0, 0] = 0
    chunks = chunk_of(codes)
    original = OriginalFast.fit(chunks, vocab_size=int(codes.max()) + 120)
    fast = wb.load_tokenizer(original.save(tmp_path_factory.mktemp("any")))
    assert fast.for_robot(chunks).encode_batch(chunks) == original.encode(chunks)


def test_single_precision_is_rounded_as_the_original_rounds_it(released, require_module):
    fast, original = released
    near_ties = chunk_of(np.random.default_rng(0).integers(-40, 40, (50, 10, 3)) + 0.5).astype(np.float32)
    expected = original.encode(near_ties)
    assert expected != original.encode(near_ties.astype(np.float64))
    tokenizer, processor = fast.for_robot(near_ties), wb.ActionProcessor(fast)
    for given_as in (near_ties, list(near_ties), require_module("torch").tensor(near_ties)):
        assert (
            tokenizer.encode_batch(given_as) == list(map(tokenizer.encode, given_as)) == processor(given_as) == expected
        )


@ignoring_clamps
@pytest.mark.parametrize("scaling", ["quantiles", "standard"])
def test_with_a_scaling_it_works_in_the_robots_units(scaling, released):
    fast, original = released
    episodes = wb.load_actions([90 + episode * [20, 5, 60] for episode in wandering()], fps=20)
    frames = np.concatenate(episodes)
    standard = [(episode - frames.mean(axis=0)) / frames.std(axis=0) for episode in episodes]
    normalised = windows(quantile_scaled(episodes) if scaling == "quantiles" else standard, 20, 9)[0]
    chunks = windows(episodes, 20, 9)[0]
    tokenizer = fast.for_robot(episodes, scaling=scaling)
    assert tokenizer.encode_batch(chunks) == original.encode(normalised)
    errors = np.abs(tokenizer.decode_batch(tokenizer.encode_batch(chunks)) - chunks)
    assert 0 < (errors.max(axis=(0, 1)) / np.ptp(frames, axis=0)).max() < 0.06
    with pytest.warns(UserWarning, match="as normalised actions do"):
        tokenizer.encode(normalised[0] / 2)


@pytest.mark.parametrize("scaling", ["quantiles", "standard"])
def test_a_dimension_that_never_or_hardly_moves_is_scaled_too(scaling, released):
    episode = np.full((400, 2), 0.7)
    episode[5, 1] = 900
    tokenizer = released[0].for_robot([episode], horizon=10, scaling=scaling)
    assert np.abs(tokenizer.decode(tokenizer.encode(episode[:10])) - episode[:10]).max(axis=0) == pytest.approx(
        [0, 0], abs=45
    )


def test_the_horizon_is_the_chunks_or_a_second_or_is_asked_for(small):
    fast = wb.load_tokenizer(small)
    uneven = [np.zeros((30, 2)), np.zeros((31, 2))]
    assert fast.for_robot(CHUNKS).quantizer.horizon == 10
    assert fast.for_robot(wb.load_actions(uneven, fps=12)).quantizer.horizon == 12
    with pytest.raises(ValueError, match="horizon="):
        fast.for_robot(uneven)
    with pytest.raises(ValueError, match="exactly 10"):
        fast.for_robot(CHUNKS).encode(CHUNKS[0, :9])
    with pytest.raises(ValueError, match="scaling"):
        fast.for_robot(CHUNKS, scaling="minmax")


# What does not fit


def test_clamping_gives_the_originals_ids_and_is_told(released):
    fast, original = released
    chunks = np.full((1, 10, 1), -20.0)
    tokenizer, processor = fast.for_robot(chunks), wb.ActionProcessor(fast)
    with pytest.warns(UserWarning, match="1 of 10 cells were clamped"):
        assert tokenizer.encode_batch(chunks) == original.encode(chunks)
    with pytest.warns(UserWarning, match="1 of 1 chunks so far were clamped"):
        assert processor(chunks) == original.encode(chunks)
    assert processor.counts["clipped"] == tokenizer.quantizer.count_overflows(chunks[0]) == 1


def test_on_cr5_clamping_costs_nearly_half_of_a_range(released, recordings):
    fast, original = released
    episodes = wb.load_actions(recordings / "cr5-banana-v2")
    tokenizer = fast.for_robot(episodes, horizon=10, scaling="quantiles")
    scaled = quantile_scaled(episodes)
    chunks = np.array([chunk.actions for chunk in wb.load_actions(scaled).chunks(10)])
    errors = np.abs([original.decode(ids, 7) for ids in original.encode(chunks)] - chunks).max(axis=(0, 1))
    shares = errors / np.ptp(np.concatenate(scaled), axis=0)
    n_clamped = np.count_nonzero(rounded(chunks, 10) < -354)
    assert 0.4 < shares.max() < 0.5 and wb.analysis.errors(tokenizer, episodes)["n_clipped"].sum() == n_clamped
    (told,) = [sentence for sentence in wb.analysis.findings(tokenizer, episodes) if "clamps" in sentence]
    assert (
        f"clamps {n_clamped} " in told
        and f"{shares.max():.0%} of the range of “{episodes.names[shares.argmax()]}”" in told
    )


def test_a_coefficient_that_the_original_would_drop_is_refused_or_clipped(small):
    original, tokenizer = OriginalFast.open(small), wb.load_tokenizer(small).for_robot(CHUNKS)
    chunk = np.full((10, 3), [0, 9.0, 0])
    assert len(original.bpe.decode(original.encode(chunk[None])[0])) < 30
    with pytest.raises(ValueError, match=r'frequency 0, dimension 1 .*on_overflow="clip"'):
        tokenizer.encode(chunk)
    with pytest.raises(ValueError, match="chunk 1, frequency 0"):
        wb.ActionProcessor(tokenizer)([CHUNKS[0], chunk])
    with pytest.warns(UserWarning, match="clamped"):
        clipped = tokenizer.decode(tokenizer.encode(chunk, on_overflow="clip"))
    assert np.allclose(clipped[:, 1], rounded(CHUNKS, 10).max() / 10 / np.sqrt(10)) and not clipped[:, ::2].any()


@pytest.mark.parametrize("value", [0xD900 - 354, 2e6, 1e308])
def test_a_coefficient_that_is_no_character_is_refused(value, released):
    with pytest.raises(ValueError, match="no tokens for the coefficient"):
        released[0].for_robot(np.zeros((1, 1, 1))).encode([[value / 10 if value < 1e300 else value]])


# Streams that a policy wrote


def corrupted(streams, vocab_size, random):
    """Each stream with one token replaced, dropped or doubled."""
    for ids in streams:
        at = random.integers(len(ids))
        for middle in ([int(random.integers(vocab_size))], [], [ids[at]] * 2):
            yield ids[:at] + middle + ids[at + 1 :]


def test_a_stream_is_valid_if_it_is_utf8_of_the_right_length_and_else_never_moves_the_robot(fast, original):
    tokenizer, processor = fast.for_robot(CHUNKS), wb.ActionProcessor(fast)
    spelled, start = token_bytes(original), CHUNKS[0, 0]
    verdicts = set()
    for ids in [[], *corrupted(original.encode(CHUNKS[::4]), fast.vocab_size, np.random.default_rng(0))]:
        is_valid = n_chars_in(b"".join(spelled[id] for id in ids)) == 30
        verdicts.add(is_valid)
        assert tokenizer.is_valid(ids) == is_valid
        if is_valid:
            assert np.array_equal(tokenizer.decode(ids), original.decode(ids, 3))
            continue
        with pytest.raises(ValueError, match="stream 0.*coefficient"):
            processor.decode([ids], time_horizon=10, action_dim=3)
        with pytest.raises(ValueError, match="no place to hold"):
            tokenizer.decode_batch([ids], on_invalid="hold")
        with pytest.warns(UserWarning, match="not one whole chunk"):
            assert (tokenizer.decode_batch([ids], [start], on_invalid="hold") == start).all()
    assert verdicts == {True, False} and not tokenizer.is_valid([fast.vocab_size])


def can_be_finished(data, n_chars, atoms):
    """Try every way to finish an open character with the bytes that there are."""
    reader = codecs.getincrementaldecoder("utf-8")()
    try:
        n_whole = len(reader.decode(data))
    except UnicodeDecodeError:
        return False
    open_bytes, _ = reader.getstate()
    if not open_bytes:
        return n_whole <= n_chars
    return n_whole < n_chars and any(can_be_finished(open_bytes + atom, 1, atoms) for atom in atoms)


@pytest.mark.kernels
def test_masks_allow_exactly_what_can_be_finished(fast, original):
    tokenizer, spelled = fast.for_robot(CHUNKS[:, :3, :2]), token_bytes(original)
    continuations = [token for token in spelled if len(token) == 1 and 0x80 <= token[0] < 0xC0]
    random = np.random.default_rng(0)
    firsts = [
        [id] for id, token in enumerate(spelled) if token in (b"\xc5", b"\xe0", b"\xe1", b"\xed", b"\xf0", b"\xf4")
    ]
    streams = [sampled(tokenizer, random) for _ in range(4)]
    for prefix in firsts + [ids[:at] for ids in streams for at in range(len(ids) + 1)]:
        written = b"".join(spelled[id] for id in prefix)
        expected = [can_be_finished(written + token, 6, continuations) for token in spelled]
        assert tokenizer.next_token_mask(prefix).tolist() == expected


def test_masks_offer_no_first_byte_that_no_token_can_follow():
    fast = wb.FastPlusTokenizer("aàÅĢ", [], scale=1, min_token=0)  # the bytes 61, E0, C5 and 80; E0 needs A0 or more
    tokenizer = fast.for_robot(np.zeros((1, 2, 1)))
    assert tokenizer.next_token_mask([]).tolist() == [True, False, True, False]
    with pytest.raises(ValueError, match="position 1: token 0 does not go on"):
        tokenizer.next_token_mask([2, 0])


@pytest.mark.kernels
def test_a_logits_processor_makes_any_scores_write_whole_chunks(fast, original):
    size, spelled = fast.vocab_size, token_bytes(original)
    keep_valid = fast.for_robot(CHUNKS).logits_processor(
        prompt_length=1, eos_token_id=0, token_ids=size - np.arange(size)
    )
    random, rows = np.random.default_rng(0), np.ones((16, 1), int)
    while rows[:, -1].any():
        rows = np.column_stack([rows, keep_valid(rows, random.normal(size=(16, size + 1))).argmax(axis=1)])
    assert {n_chars_in(b"".join(spelled[size - id] for id in row[1:] if id)) for row in rows} == {30}


@pytest.mark.kernels
@pytest.mark.parametrize("reach", [0.01, 1.3, 9, 70, 2000, 1e300])
def test_a_reach_leaves_out_just_the_coefficients_that_are_far_beyond_it(reach, released):
    fast, original = released
    tokenizer, spelled = fast.for_robot(np.zeros((1, 4, 1))), token_bytes(original)
    keep_tame = tokenizer.logits_processor(prompt_length=0, eos_token_id=2048, reach=reach)
    largest = min(int(np.ceil(1.5 * reach * 10 * np.sqrt(4))), 0x10FFFF)
    edges = [0, 127, 128, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF]
    near = [354 + sign * largest + step for sign in (-1, 1) for step in range(-70, 70)]
    for code in (each for each in edges + near if 0 <= each < 0xD800 or 0xE000 <= each <= 0x10FFFF):
        ids = np.array([[spelled.index(bytes([byte])) for byte in chr(code).encode()]])
        is_allowed = all(keep_tame.allowed(ids[:, :at])[0, id] for at, id in enumerate(ids[0]))
        assert is_allowed == (abs(code - 354) <= largest)


def test_nothing_is_known_before_the_last_token(fast):
    tokenizer = fast.for_robot(CHUNKS)
    ids = tokenizer.encode(CHUNKS[40])
    assert {tokenizer.decode_prefix(ids[:at]).shape for at in range(len(ids))} == {(0, 3)}
    assert np.array_equal(tokenizer.decode_prefix(ids), tokenizer.decode(ids))
    with pytest.raises(ValueError, match="past the end"):
        tokenizer.decode_prefix(ids + ids)


# Files and processors


def test_it_saves_loads_pickles_and_truncates(fast, original, tmp_path):
    expected = original.encode(CHUNKS[:20])
    scaled = fast.for_robot(wandering(), horizon=10, scaling="quantiles")
    for again in (
        lambda own: wb.load_tokenizer(own.save_pretrained(tmp_path)),
        lambda own: pickle.loads(pickle.dumps(own)),
    ):
        assert again(fast).for_robot(CHUNKS).encode_batch(CHUNKS[:20]) == expected
        assert again(fast.for_robot(CHUNKS)).encode_batch(CHUNKS[:20]) == expected
        assert again(scaled).quantizer.arguments() == scaled.quantizer.arguments()
    assert pickle.loads(pickle.dumps(scaled.quantizer)).arguments() == scaled.quantizer.arguments()
    fewer = fast.truncate(20).for_robot(CHUNKS)
    assert fewer.encode(CHUNKS[0]) == fast.for_robot(CHUNKS).truncate(20).encode(CHUNKS[0]) != expected[0]
    assert np.array_equal(fewer.decode(fewer.encode(CHUNKS[0])), original.decode(expected[0], 3))


@pytest.mark.parametrize("name", ["fast_plus", "fast_plus_robot"])
def test_what_was_saved_gives_the_same_ids_and_saves_whole(name, tmp_path):
    wb.load_tokenizer(FIXTURES / name).save_pretrained(tmp_path)
    assert_nothing_lost(FIXTURES / name, tmp_path)
    expected = json.loads((FIXTURES / "fast_plus.json").read_text())
    assert wb.ActionProcessor.from_pretrained(FIXTURES / name)(expected["chunks"]) == expected[name]


def test_as_a_processor_it_takes_any_shape_and_remembers_none(released, fast_plus_folder):
    _, original = released
    processor = wb.ActionProcessor.from_pretrained(fast_plus_folder)
    for n_steps, n_dims in ((10, 3), (50, 32), (1, 1)):
        chunks = np.random.default_rng(0).uniform(-1, 1, (3, n_steps, n_dims))
        streams = processor(chunks)
        assert streams == original.encode(chunks) and processor(chunks[0]) == streams[:1]
        decoded = processor.decode(streams, time_horizon=n_steps, action_dim=n_dims)
        assert np.array_equal(decoded, [original.decode(ids, n_dims) for ids in streams])
    with pytest.raises(ValueError, match="time_horizon= and action_dim="):
        processor.decode(streams)


def test_one_robots_processor_refuses_padding_since_that_has_ids(small):
    processor = wb.ActionProcessor(wb.load_tokenizer(small).for_robot(CHUNKS))
    with pytest.raises(ValueError, match="exactly 3 dimensions"):
        processor(np.pad(CHUNKS, ((0, 0), (0, 0), (0, 2))))


def test_transformers_opens_its_export_with_the_shape_that_was_fitted(tmp_path, require_module, monkeypatch):
    transformers = require_module("transformers")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    original = OriginalFast.fit(CHUNKS, vocab_size=300)
    fast = wb.load_tokenizer(original.save(tmp_path / "fitted", time_horizon=10, action_dim=3))
    fast.export(tmp_path / "out", "processor", on_overflow="clip")
    processor = transformers.AutoProcessor.from_pretrained(tmp_path / "out", trust_remote_code=True)
    processor = pickle.loads(pickle.dumps(processor))
    assert processor(CHUNKS) == original.encode(CHUNKS) and processor.decode(processor(CHUNKS[:2])).shape == (2, 10, 3)
    with pytest.warns(UserWarning, match="clamped"):
        processor(CHUNKS[:1] + 9)


def test_it_opens_as_transformers_saves_it_and_by_any_of_its_files(tmp_path, require_module):
    transformers = require_module("transformers")

    class Processor(transformers.ProcessorMixin):
        attributes = ("bpe_tokenizer",)
        bpe_tokenizer_class = "AutoTokenizer"

        def __init__(self, bpe_tokenizer, scale, min_token):
            self.scale, self.min_token = scale, min_token
            super().__init__(bpe_tokenizer)

    original = OriginalFast.fit(CHUNKS, vocab_size=300)
    bpe = transformers.PreTrainedTokenizerFast(tokenizer_object=original.bpe)
    Processor(bpe, original.scale, original.min_token).save_pretrained(tmp_path)
    (named,) = tmp_path.rglob("tokenizer.json")
    for source in (tmp_path, named, named.parent, tmp_path / "processor_config.json"):
        assert wb.ActionProcessor.from_pretrained(source)(CHUNKS) == original.encode(CHUNKS)


def edit(path, change):
    contents = json.loads(path.read_text("utf-8"))
    change(contents)
    path.write_text(json.dumps(contents))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("processor_config.json", lambda config: config.pop("scale"), "'scale' is missing"),
        ("processor_config.json", lambda config: config.update(scale=0), "scale is 0"),
        ("processor_config.json", lambda config: config.update(min_token=-3.5), "min_token must be a whole"),
        ("processor_config.json", lambda config: config.update(action_dim="7"), "action_dim must be a whole"),
        ("tokenizer.json", lambda bpe: bpe["pre_tokenizer"].update(add_prefix_space=True), "add_prefix_space"),
        ("tokenizer.json", lambda bpe: bpe.update(normalizer={"type": "NFC"}), "normalizer"),
        (
            "tokenizer.json",
            lambda bpe: bpe.update(post_processor={"type": "TemplateProcessing", "special_tokens": {"<s>": {}}}),
            "post_processor",
        ),
        ("tokenizer.json", lambda bpe: bpe["model"].update(unk_token="!"), "unk_token"),
        ("tokenizer.json", lambda bpe: bpe["model"]["merges"].reverse(), "one token for each merge"),
    ],
)
def test_a_folder_that_would_give_other_ids_is_refused(name, change, cause, small):
    edit(small / name, change)
    with pytest.raises(wb.ConfigError, match=f"{name}: .*{cause}"):
        wb.load_tokenizer(small)


def test_a_folder_of_changed_code_or_without_merges_is_told(small):
    edit(small / "processor_config.json", lambda config: config.update(wavelet="db4"))
    with pytest.warns(UserWarning, match="wavelet"):
        wb.load_tokenizer(small)
    (small / "tokenizer.json").unlink()
    with warnings.catch_warnings(action="ignore"), pytest.raises(FileNotFoundError, match=r"tokenizer\.json"):
        wb.load_tokenizer(small)


def test_another_processors_tokenizer_is_still_one_of_text(tmp_path):
    wb.ByteTokenizer().export(tmp_path, "huggingface")
    (tmp_path / "processor_config.json").write_text('{"image_seq_length": 256}')
    assert wb.load_tokenizer(tmp_path).encode("hi") == [104, 105]


def test_it_is_not_trained_and_measures_nothing_without_a_robot(small):
    fast = wb.load_tokenizer(small)
    with pytest.raises(ValueError, match="load_tokenizer"):
        wb.make_trainer(CHUNKS, "fast_plus")
    with pytest.raises(AttributeError, match="for_robot"):
        fast.encode(CHUNKS[0])
    for measure in (wb.analysis.summary, wb.analysis.errors, wb.analysis.coverage, wb.analysis.bin_use):
        with pytest.raises(ValueError, match="for_robot"):
            measure(fast, wandering())


# What people are shown


def test_trees_and_pictures_show_coefficients(released):
    fast, _ = released
    assert wb.analysis.merge_tree(fast, 257)["token"].tolist() == ["0×2", "0", "0", *["[-34…29]", "[+34]"] * 2]
    assert [fast.token_label(id) for id in (0, 263, 265, 266)] == ["-321", "0,[-34…29]", "1", "-1"]
    assert wb.plots.footprint(fast, 263).data[0].text == (["0", "…"],)
    picture = wb.plots.tokens(fast, [263]).data
    assert picture.count("stroke-dasharray") == 1 and "A dashed box" in picture
    assert len(set(map(fast.token_label, range(2048)))) == 2048


def test_a_tokens_motion_is_what_it_adds_where_it_is_used(released):
    coefficients = np.zeros((10, 3))
    coefficients[0, 0] = 2000  # three bytes, so that bytes and coefficients do not keep step
    base = chunk_of(coefficients)
    coefficients[2, 1] = 27
    chunk = chunk_of(coefficients)
    tokenizer = released[0].for_robot([chunk])
    tokens = tokenizer.tokenize(chunk)
    (position,) = [at for at, label in enumerate(tokens) if "27" in label.split(",")]
    assert np.allclose(wb.analysis.motion(tokenizer, tokens.ids[position], [chunk]), chunk - base)
    assert wb.analysis.tiling(tokenizer, chunk)["position"][2 * 3 + 1] == position
    used = wb.analysis.bin_use(tokenizer, [chunk]).query("uses > 0")
    assert dict(zip(used["bin"], used["uses"], strict=True)) == {0: 28, 27: 1, 2000: 1}


def test_it_is_the_baseline_of_the_chart(released):
    fast, original = released
    training, measured = wandering(), wandering(1)
    few = {"vocab_size": 400, "error_factors": [1], "fast_scales": [10], "horizon": 10}
    for baseline in (fast, fast.for_robot(training, horizon=10, scaling="quantiles")):
        table = wb.analysis.rate_distortion(training, measured, baseline=baseline, **few)
        low, high = np.percentile(np.concatenate(training), [1, 99], axis=0)
        streams = original.encode(2 * (windows(measured, 10, 10)[0] - low) / (high - low) - 1)
        (point,) = table.query("scheme == 'fast_plus'").itertuples()
        assert point.tokens_per_step == sum(map(len, streams)) / 720 and point.vocab_size == 2048
    assert (
        "FAST+ has its own 2,048 tokens" in table.attrs["caption"] and "exceed the budget" not in table.attrs["caption"]
    )
    assert "FAST+" in [trace.name for trace in wb.plots.rate_distortion(table).data]
    with pytest.raises(ValueError, match="takes 10 steps"):
        wb.analysis.rate_distortion(training, measured, baseline=baseline, horizon=8)
    with pytest.raises(TypeError, match="baseline"):
        wb.analysis.rate_distortion(training, measured, baseline=wb.ByteTokenizer())


def test_a_whole_episode_is_not_taken_for_a_chunk():
    episodes = np.zeros((2, 900, 3))
    code = {"alphabet": "abcde", "merges": [[2, 2]], "scale": 1, "min_token": -99}
    assert wb.FastPlusTokenizer(**code, time_horizon=10).for_robot(episodes).quantizer.horizon == 10
    with pytest.raises(ValueError, match="horizon="):
        wb.FastPlusTokenizer(**code).for_robot(episodes)
