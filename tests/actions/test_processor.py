"""FAST's interface, and the folder that `AutoProcessor` opens. CI runs this with transformers 4 as well as 5."""

import functools
import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from actions.robots import BOUNDED, trained, wandering, windows

BATCH = windows(wandering(), 10, stride=5)[0]
BOUND = 0.01
SCHEMES = [*BOUNDED, "fast"]
FIXTURES = Path(__file__).parents[1] / "fixtures" / "processor"

pytestmark = pytest.mark.filterwarnings("error::UserWarning:tests.actions.test_processor")


def padded(actions, width):
    return np.pad(actions, [(0, 0), (0, 0), (0, width - actions.shape[2])])


@functools.cache
def fitted(scheme, width=3):
    settings = {"horizon": 10, "scale": 100} if scheme == "fast" else {"needs_start": False, "max_error": BOUND}
    return trained(padded(BATCH, width), scheme, **settings)


def assert_near(actions, expected):
    assert actions.shape == expected.shape and np.abs(actions - expected).max() <= BOUND


@pytest.fixture
def auto_processor(require_module, tmp_path, monkeypatch):
    transformers = require_module("transformers")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return functools.partial(transformers.AutoProcessor.from_pretrained, trust_remote_code=True)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_auto_processor_opens_the_folder_and_what_it_saves(scheme, auto_processor, tmp_path):
    tokenizer = fitted(scheme)
    assert "processor" in tokenizer.export_formats
    main_file = tokenizer.export(tmp_path / "first", "processor")
    auto_processor(tmp_path / "first").save_pretrained(tmp_path / "second")
    processor = auto_processor(str(tmp_path / "second"), revision=None, code_revision=None)

    streams = processor(BATCH.astype(np.float32))
    assert streams == tokenizer.encode_batch(BATCH.astype(np.float32)) and type(streams[0][0]) is int
    assert processor(BATCH[0]) == [tokenizer.encode(BATCH[0])] == [wb.load_tokenizer(main_file).encode(BATCH[0])]
    assert_near(processor.decode(processor(BATCH), time_horizon=10, action_dim=3), BATCH)
    assert processor.vocab_size == tokenizer.vocab_size


def test_opening_runs_no_code_and_a_copied_folder_is_overwritten_as_ours(tmp_path):
    fitted("bpe").export(tmp_path / "first", "processor")
    shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copyfile)
    fitted("tube").export(tmp_path / "copy", "processor")
    assert len(list((tmp_path / "copy").glob("[!.]*"))) == 4
    (tmp_path / "copy" / "processing_workbench.py").write_text("raise SystemExit")
    assert wb.load_tokenizer(tmp_path / "copy").scheme == "tube"
    assert wb.ActionProcessor.from_pretrained(tmp_path / "copy")(BATCH) == fitted("tube").encode_batch(BATCH)


def test_without_the_package_the_folder_says_how_to_install_it(auto_processor, tmp_path, monkeypatch):
    fitted("tube").export(tmp_path / "lonely", "processor")
    with (tmp_path / "lonely" / "processing_workbench.py").open("a") as shim:
        shim.write("\n")  # so that it is not taken for one that is imported already
    monkeypatch.setitem(sys.modules, "workbench", None)
    with pytest.raises(ImportError, match=r"pip install \.` in a clone"):
        auto_processor(tmp_path / "lonely")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_tokenizer_that_needs_a_start_is_refused(scheme, tmp_path):
    tokenizer = trained(wandering(), scheme, 0, **({} if scheme == "tube" else {"order": 1}))
    assert "processor" not in tokenizer.export_formats
    with pytest.raises(ValueError, match="needs_start=False"):
        tokenizer.export(tmp_path, "processor")
    with pytest.raises(ValueError, match="needs_start=False"):
        wb.ActionProcessor(tokenizer)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_it_works_in_a_loaders_workers(method, auto_processor, require_module, tmp_path):
    torch = require_module("torch")
    fitted("tube").export(tmp_path / "folder", "processor")
    processor = auto_processor(tmp_path / "folder")
    expected = processor(np.tile(BATCH, (8, 1, 1)))[: len(BATCH)]  # enough to start threads before the fork
    loader = torch.utils.data.DataLoader(
        BATCH, batch_size=16, collate_fn=processor, num_workers=1, multiprocessing_context=method, timeout=120
    )
    assert [stream for streams in loader for stream in streams] == expected


def test_a_pickle_or_a_folder_needs_only_numpy_and_numba_to_encode_decode_and_mask(tmp_path):
    processors = [wb.ActionProcessor(fitted(scheme)) for scheme in BOUNDED]  # FAST takes its transform from SciPy
    (tmp_path / "pickle").write_bytes(pickle.dumps((processors, BATCH)))
    fitted("tube").export(tmp_path, "processor")
    code = """
import importlib.metadata, pickle, sys
others = set(importlib.metadata.packages_distributions()) - set(sys.stdlib_module_names) - set(sys.modules)
sys.modules.update(dict.fromkeys(others - {"workbench", "numpy", "numba", "llvmlite"}))  # so they cannot be imported
import numpy as np, workbench as wb
processors, batch = pickle.load(open("pickle", "rb"))
for processor in [*processors, wb.ActionProcessor.from_pretrained(".")]:
    streams = processor(batch)
    print(np.abs(processor.decode(streams) - batch).max())
    processor.decode([streams[0][:1]], start=batch[:1, 0], on_invalid="hold")
    tokenizer = processor.tokenizer
    assert tokenizer.is_valid(streams[0]) and tokenizer.next_token_mask([])[streams[0][0]]
    size = tokenizer.vocab_size
    tokenizer.logits_processor(prompt_length=1, eos_token_id=size)(np.array([[0]]), np.zeros((1, size + 1)))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [float(error) <= BOUND for error in done.stdout.split()] == [True] * 4


@pytest.mark.parametrize("kind", ["bfloat16", "float16", "float32", "float64"])
def test_tensors_of_any_float_are_taken_at_their_own_values(kind, require_module):
    torch = require_module("torch")
    tensor = torch.tensor(BATCH, dtype=getattr(torch, kind), requires_grad=True)
    processor = wb.ActionProcessor(fitted("tube"))
    streams = processor(tensor)
    assert streams == processor(tensor.tolist()) == processor(list(tensor))
    assert_near(processor.decode([torch.tensor(stream) for stream in streams]), np.array(tensor.tolist()))


def test_decoding_depends_on_no_earlier_call():
    processor = wb.ActionProcessor(fitted("tube"))
    streams = processor(BATCH[:2])
    shorter = processor(padded(BATCH[:2, :4], 5))
    assert_near(processor.decode(streams), BATCH[:2])
    assert_near(processor.decode(shorter, time_horizon=4), BATCH[:2, :4])
    with pytest.raises(ValueError, match="holds 4 steps.*time_horizon=10"):
        processor.decode(shorter)
    assert processor(BATCH[:0]) == [] and processor.decode([]).shape == (0, 10, 3)


def check_choices(processor):
    """It holds and clips."""
    with pytest.warns(UserWarning, match="clipped"):
        processor(1000 * BATCH[:1])
    with pytest.warns(UserWarning, match="hold still"):
        (held,) = processor.decode([processor(BATCH[0])[0][:-1]])
    assert np.abs(held[0] - BATCH[0, 0]).max() <= BOUND and (held[-1] == held[-2]).all()


def test_choices_made_at_export_stay_with_the_folder(auto_processor, tmp_path):
    fitted("set_bpe").export(tmp_path / "first", format="processor", on_invalid="hold", on_overflow="clip")
    details = json.loads((tmp_path / "first" / "workbench.json").read_text())
    assert details["processor"] == {"on_invalid": "hold", "on_overflow": "clip"}
    opened = auto_processor(tmp_path / "first")
    pickle.loads(pickle.dumps(opened)).save_pretrained(tmp_path / "second")
    for processor in (opened, wb.ActionProcessor.from_pretrained(tmp_path / "second")):
        check_choices(processor)
    with pytest.raises(ValueError, match="stream 0"):
        opened.decode([opened(BATCH[0])[0][:-1]], on_invalid="raise")

    fitted("set_bpe").export(tmp_path / "first", format="processor")
    with pytest.raises(ValueError, match="on_overflow"):
        auto_processor(tmp_path / "first")(1000 * BATCH[:1])


def test_choices_come_from_the_hubs_cache(auto_processor, tmp_path):
    repository, commit = tmp_path / "cache" / "models--someone--arm", "a" * 40
    fitted("set_bpe").export(repository / "blobs", format="processor", on_invalid="hold", on_overflow="clip")
    (repository / "snapshots" / commit).mkdir(parents=True)
    for blob in (repository / "blobs").glob("[!.]*"):
        (repository / "snapshots" / commit / blob.name).symlink_to(blob.rename(blob.with_name(blob.name[::-1])))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    check_choices(auto_processor("someone/arm", cache_dir=tmp_path / "cache", local_files_only=True))


@pytest.mark.parametrize(
    ("format", "options", "cause"),
    [
        ("processor", {"on_invalid": "zeros"}, "on_invalid"),
        ("processor", {"on_overflow": "hold"}, "on_overflow"),
        ("actioncodec2", {"on_overflow": "clip"}, "only by the format 'processor'"),
    ],
)
def test_other_choices_are_refused(format, options, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        fitted("bpe").export(tmp_path, format, **options)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_an_earlier_release_exported_gives_its_ids(auto_processor):
    expected = json.loads((FIXTURES / "expected.json").read_text())
    processor = auto_processor(FIXTURES / "folder")
    assert processor(expected["chunks"]) == expected["streams"]
    assert np.abs(processor.decode(expected["streams"]) - expected["chunks"]).max() <= 0.02
    with pytest.raises(ValueError, match="stream 0"):
        processor.decode([[]])


def test_named_dimensions_are_matched_also_beside_padding(require_module):
    pandas = require_module("pandas")
    tokenizer = trained(wb.load_actions(BATCH, names=["x", "y", "z"]), "tube", 5, needs_start=False)
    processor = wb.ActionProcessor(tokenizer, on_invalid="hold")
    chunk = pandas.DataFrame(BATCH[0], columns=["x", "y", "z"])[["z", "x", "y"]]
    for given in (chunk, [chunk], chunk.assign(padding=0.0), wb.load_actions([chunk])):
        assert processor(given) == processor(BATCH[0])
    with pytest.warns(UserWarning, match="hold still"):
        assert np.allclose(processor.decode([[]], start=chunk.iloc[0]), BATCH[0, 0])


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("fitted_width", [3, 5])
def test_padding_may_be_wider_or_narrower_than_in_fitting_but_no_value_is_dropped(scheme, fitted_width):
    processor = wb.ActionProcessor(fitted(scheme, fitted_width))
    streams = processor(BATCH)
    assert processor(padded(BATCH, 32)) == streams
    for width in (3, 4, 32):
        assert_near(processor.decode(streams, action_dim=width), padded(BATCH, width))

    other_robot = padded(BATCH, 8)
    other_robot[4, 2, 6] = 0.25
    with pytest.raises(ValueError, match="dimension 6 holds 0.25"):
        processor(other_robot)
    with pytest.raises(ValueError, match=r"dimension 2 \(d2\) was not padding"):
        processor(BATCH[..., :2])
    with pytest.raises(ValueError, match="was not padding"):
        processor.decode(streams, action_dim=2)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_wild_chunk_raises_or_on_request_is_clipped_and_counted_and_warned_of_ever_less_often(scheme):
    batch = BATCH[:3].copy()
    batch[1, 4, 2] = 1e30
    with pytest.raises(ValueError, match='chunk 1, .*dimension 2.*export it with on_overflow="clip"'):
        wb.ActionProcessor(fitted(scheme))(batch)
    processor = wb.ActionProcessor(fitted(scheme), on_overflow="clip")
    with warnings.catch_warnings(record=True, action="default") as caught:
        for _ in range(9):
            streams = processor(batch)
    assert [str(each.message).split(" chunks")[0] for each in caught] == ["1 of 3", "2 of 6", "4 of 12", "8 of 24"]
    assert "dimension 2 (d2)" in str(caught[0].message)
    assert processor.counts == {"encoded": 27, "clipped": 9, "decoded": 0, "held": 0}
    assert_near(processor.decode(streams[::2]), batch[::2])


def test_a_jump_that_the_recording_never_made_is_refused_or_held():
    serving = wb.ActionProcessor(fitted("tube"))
    (jumping,) = serving(BATCH[:1] + [0, 1000, 0])  # that it has encoded one changes nothing
    assert serving.tokenizer.is_valid(jumping)
    with pytest.warns(UserWarning, match="jump further.*hold still"):
        (held,) = serving.decode([jumping], start=BATCH[:1, 0], on_invalid="hold")
    assert_near(held[:, 1:], np.tile(BATCH[0, 0, 1:], (10, 1)))
    assert serving.counts["held"] == 1
    with pytest.raises(ValueError, match="stream 0 jumps further"):
        serving.decode([jumping])


@pytest.mark.parametrize("scheme", BOUNDED)
def test_no_single_wrong_token_takes_a_robot_far_beyond_its_range(scheme):
    processor = wb.ActionProcessor(fitted(scheme))
    (ids,) = processor(BATCH[0])
    places = [0, 1, len(ids) // 2]
    streams = [[*ids[:at], wrong, *ids[at:-1]] for at in places for wrong in range(processor.vocab_size)]
    with warnings.catch_warnings(action="ignore"):
        held = processor.decode(streams, start=[BATCH[0, 0]] * len(streams), on_invalid="hold")
    assert np.abs(held).max() < 10  # the motion stays within ±1


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_empty_cut_or_foreign_stream_raises(scheme):
    processor = wb.ActionProcessor(fitted(scheme))
    (ids,) = processor(BATCH[0])
    for broken in (*(ids[:length] for length in range(len(ids))), [*ids, ids[-1]], [-5], [257_000]):
        with pytest.raises(ValueError, match='stream 1.*on_invalid="hold"'):
            processor.decode([ids, broken])
    assert processor.counts["decoded"] == 0


@pytest.mark.parametrize("scheme", BOUNDED)
def test_holding_without_a_start_stays_near_the_chunk_or_raises(scheme):
    warnings.filterwarnings("ignore", ".*hold still")  # the module's mark would override a mark here
    processor = wb.ActionProcessor(trained(BATCH, scheme, 5, needs_start=False, max_error=BOUND), on_invalid="hold")
    chunk = BATCH[np.abs(BATCH).min(axis=(1, 2)).argmax()]  # which is far from the middle in every dimension
    (ids,) = processor(chunk)
    broken = [ids[:length] for length in range(len(ids))]
    if scheme == "tube":  # where a lost start shifts the later dimensions
        broken += [ids[:at] + ids[at + 1 :] for at in range(3)]
    n_held = 0
    for stream in broken:
        try:
            (held,) = processor.decode([stream])
        except ValueError as error:
            assert "start=" in str(error)
        else:
            n_held += 1
            assert (np.abs(held - chunk) < np.abs(chunk) / 2 + np.ptp(chunk, axis=0)).all()
    assert n_held == 0 if scheme == "tube" else 0 < n_held < len(broken)


@pytest.mark.parametrize("scheme", BOUNDED)
def test_holding_repeats_no_velocity(scheme, tmp_path):
    chunks = wb.load_actions(BATCH + 2, names=["x_vel", "y_vel", "z_vel"])
    with pytest.raises(ValueError, match=r"deltas=\[0, 1, 2\]"):
        trained(chunks, scheme, 0, needs_start=False).export(tmp_path, "processor", on_invalid="hold")
    trained(chunks, scheme, 0, needs_start=False, deltas=[0, 1, 2]).export(tmp_path, "processor", on_invalid="hold")
    processor = wb.ActionProcessor.from_pretrained(tmp_path)
    with pytest.warns(UserWarning, match="hold still"):
        empty, cut = processor.decode([[], processor(chunks[0])[0][:7]])
    assert not empty.any() and not cut[-1].any() and cut[0, 0] > 1


@pytest.mark.parametrize("scheme", BOUNDED)
def test_a_gripper_is_exact_even_under_a_bound_as_large_as_its_travel(scheme):
    batch = np.dstack([100 * BATCH, BATCH[..., 0] > 0])
    processor = wb.ActionProcessor(trained(batch, scheme, needs_start=False, max_error=1))
    assert np.array_equal(processor.decode(processor(batch))[..., 3], batch[..., 3])


@pytest.mark.parametrize(("n_steps", "horizon"), [(50, 50), (1000, 16)])
def test_the_horizon_is_a_batchs_length_but_not_that_of_whole_episodes(n_steps, horizon):
    arrays = np.array(list(wandering(n_steps=n_steps)))
    assert wb.TubeQuantizer.fit(arrays, needs_start=False).horizon == horizon


def test_zeros_before_the_robot_starts_do_not_silence_the_warning_about_units():
    raw = [np.vstack([np.zeros((20, 3)), 100 + 50 * episode]) for episode in wandering()]
    tokenizer = trained(raw, "tube", 0, needs_start=False, horizon=10)
    for encode in (tokenizer.encode, wb.ActionProcessor(tokenizer)):
        with warnings.catch_warnings(action="error"):
            encode(raw[0][:10])
        with pytest.warns(UserWarning, match="as normalised actions do"):
            encode(BATCH[0])


@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e308])
def test_what_is_no_number_is_refused(bad, dim):
    batch = padded(BATCH[:3], 4)
    batch[2, 8, dim] = bad
    with pytest.raises(ValueError, match=f"chunk 2, step 8, dimension {dim}"):
        wb.ActionProcessor(fitted("tube"), on_invalid="hold", on_overflow="clip")(batch)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_on_request_every_bad_generation_holds_at_the_start_and_is_told(scheme):
    processor = wb.ActionProcessor(fitted(scheme), on_invalid="hold")
    (good,) = processor(padded(BATCH[:1], 4))
    starts = padded(BATCH[:2], 4)[:, 0]
    with warnings.catch_warnings(record=True, action="default") as caught:
        for _ in range(3):
            chunks = processor.decode([good, [-5, 257_000]], action_dim=4, start=starts)
    assert (len(caught), processor.counts["held"], processor.counts["decoded"]) == (3, 3, 6)
    assert_near(chunks, np.array([padded(BATCH, 4)[0], np.tile(starts[1], (10, 1))]))
    with pytest.raises(ValueError, match="stream 1.*start="):
        processor.decode([good, []])


@pytest.mark.parametrize("actions", [BATCH[None], BATCH[0, 0], BATCH[:, :0], [["a"]], None])
def test_other_shapes_are_refused(actions):
    with pytest.raises(ValueError, match=r"expected numbers as \[batch, steps, dimensions\]"):
        wb.ActionProcessor(fitted("tube"))(actions)


def test_the_command_line_exports_it(tmp_path):
    from click.testing import CliRunner

    from workbench.cli import main

    def run(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments), "--format", "processor"])

    np.save(tmp_path / "batch.npy", BATCH)
    training = ["train", tmp_path / "batch.npy", "--scheme", "tube", "--vocab-size", 300]
    assert run(*training, "--out", tmp_path / "trained").exit_code == 0
    assert run("edit", tmp_path / "trained", "--out", tmp_path / "converted").exit_code == 0
    assert all((tmp_path / name / "processing_workbench.py").is_file() for name in ("trained", "converted"))
    trained(wandering(), "tube", 0).save_pretrained(tmp_path / "with-start")
    refusal = run("edit", tmp_path / "with-start", "--out", tmp_path / "refused")
    assert refusal.exit_code and "needs-start" in refusal.output.replace("_", "-")
    assert not (tmp_path / "refused").exists()


def test_saving_a_processors_tokenizer_again_keeps_its_choices(tmp_path):
    batch = np.linspace(-1, 1, 160).reshape(8, 10, 2)
    tokenizer = wb.make_trainer(batch, "tube", needs_start=False).tokenizer()
    tokenizer.export(tmp_path, "processor", on_invalid="hold")
    before = json.loads((tmp_path / "workbench.json").read_bytes())
    wb.load_tokenizer(tmp_path).save_pretrained(tmp_path)
    assert json.loads((tmp_path / "workbench.json").read_bytes()) == before
    assert (tmp_path / "processing_workbench.py").exists()
    wb.load_tokenizer(tmp_path).export(tmp_path, "processor")
    with pytest.raises(ValueError, match="on_invalid"):
        wb.ActionProcessor.from_pretrained(tmp_path).decode([[]], start=[[0, 0]])
