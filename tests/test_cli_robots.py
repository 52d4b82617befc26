"""Several robots and other rates, from the command line."""

import json
import re
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

import workbench as wb
from workbench.cli import main


def run(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments])


@pytest.fixture
def robots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arm = np.stack([episode[:60] for episode in wb.load_sample("actions")][:8])
    np.save("arm.npy", arm)
    np.save("wrist.npy", arm[:, :, :2] * 10)
    return {name: wb.load_actions(f"{name}.npy", fps=20) for name in ("arm", "wrist")}


SHARED = ["train", "--robots", "arm=arm.npy", "wrist=wrist.npy", "--fps", 20, "--vocab-size", 400, "--out", "shared"]


def test_the_command_trains_what_the_library_does(robots):
    own = ["--robot-setting", "wrist.max-error=0.1", "--robot-setting", "wrist.fps=40"]
    result = run(*SHARED, "--scheme", "tube", "--max-error", 0.01, "--resample", 10, *own)
    assert result.exit_code == 0, result.output

    robots["wrist"] = wb.load_actions("wrist.npy", fps=40)
    slower = {name: episodes.resampled(10) for name, episodes in robots.items()}
    expected = wb.make_trainer(slower, "tube", max_error={"arm": 0.01, "wrist": 0.1}).train(400).tokenizer()
    saved = wb.load_tokenizer("shared")
    assert saved.robots == ("arm", "wrist")
    assert np.array_equal(saved.vocabulary.rules, expected.vocabulary.rules)
    assert saved.for_robot("wrist").quantizer.max_error == (0.1, 0.1)


def test_one_robot_is_shown_and_taken_out(robots):
    assert run(*SHARED, "--scheme", "tube", "--no-needs-start").exit_code == 0
    assert "wrist: " in run("show", "shared").output
    assert "--robot arm or wrist" in run("edit", "shared", "--format", "processor", "--out", "one").output

    result = run("edit", "shared", "--robot", "wrist", "--format", "processor", "--out", "one")
    assert result.exit_code == 0, result.output
    chunk = robots["wrist"][0][:20]
    assert wb.load_tokenizer("one").encode(chunk) == wb.load_tokenizer("shared").for_robot("wrist").encode(chunk)


@pytest.mark.filterwarnings("ignore:stopped at")
def test_one_recording_is_resampled_by_its_kinds(robots):
    flags = ["--scheme", "bpe", "--fps", 20, "--resample", 10, "--deltas", "0", "--vocab-size", 900, "--out", "slow"]
    assert run("train", "wrist.npy", *flags).exit_code == 0
    assert wb.resume("slow", robots["wrist"].resampled(10, deltas=[0])).n_merges > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--robots", "arm.npy", "--scheme", "tube"], "names no robot"),
        (["--robots", "arm=arm.npy"], "are for recordings"),
        (["--robots", "arm=none.npy", "--scheme", "tube"], "none.npy"),
        (["arm.npy", "--scheme", "tube", "--robot-setting", "arm.order=1"], "needs --robots"),
        (["--robots", "arm=arm.npy", "--scheme", "tube", "--robot-setting", "leg.order=1"], "choose one of arm"),
        (["--robots", "arm=arm.npy", "--scheme", "tube", "--robot-setting", "arm.speed=1"], "max-error"),
        (["--robots", "arm=arm.npy", "--scheme", "set_bpe", "--format", "actioncodec2"], "--robot NAME"),
        (["arm.npy", "--scheme", "tube", "--resample", 10], "no rate"),
    ],
)
def test_mistakes_name_their_cause(robots, arguments, message):
    result = run("train", *arguments, "--vocab-size", 400, "--out", "out")
    assert result.exit_code != 0
    assert message in result.output


def test_counts_are_not_saved_over_the_corpus(tmp_path):
    counts = tmp_path / "counts.npz"
    wb.count_pieces(["low lower"]).save(counts)
    before = counts.read_bytes()
    result = run("train", counts, counts, "--save-counts", counts, "--vocab-size", 260, "--out", tmp_path / "out")
    assert "would write over" in result.output
    assert counts.read_bytes() == before


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize("corpus", [["hand.npy"], ["--robots", "arm=arm.npy", "hand=hand.npy"]])
@pytest.mark.parametrize("kind", ["angle", "rotation"])
def test_advice_on_kinds_can_be_pasted_and_is_for_its_robot_alone(robots, corpus, kind):
    times = np.arange(400)[:, None]
    turns = np.sin(times * [0.011, 0.017, 0.023, 0.029] + 1)
    wrapped = np.angle(np.exp(1j * (times * [0.1, -0.07] + np.sin(times * [0.05, 0.08]))))
    np.save("hand.npy", wrapped if kind == "angle" else turns / np.linalg.norm(turns, axis=1, keepdims=True))
    command = ["train", *corpus, "--scheme", "tube", "--vocab-size", 160, "--out", "out"]
    advice = re.search(r"pass (--.*?)(, or |$)", run(*command).output, re.MULTILINE)[1]
    result = run(*command, *shlex.split(advice))
    assert result.exit_code == 0 and "Warning" not in result.output, result.output
    trained = wb.load_tokenizer("out")
    if len(corpus) > 1:
        assert set(trained.for_robot("arm").quantizer.kinds) == {"value"}
        trained = trained.for_robot("hand")
    assert set(trained.quantizer.kinds) == {kind}


@pytest.mark.filterwarnings("always")
def test_advice_from_resampling_is_for_its_robot_alone(robots):
    np.save("hand.npy", np.angle(np.exp(1j * np.arange(400)[:, None] * [0.1, -0.07])))
    corpus = ["--robots", "arm=arm.npy", "hand=hand.npy", "--fps", 20, "--resample", 10]
    command = ["train", *corpus, "--scheme", "tube", "--vocab-size", 160, "--out", "out"]
    (warning,) = re.findall("Warning: .*", run(*command).output)
    assert warning.startswith("Warning: robot 'hand': ") and warning.endswith("--robot-setting hand.angles=0,1")
    assert "Warning" not in run(*command, "--robot-setting", "hand.angles=0,1").output

    report = wb.Report("Title", {"scheme": "tube", "corpus": ["hand=hand.npy"], "fps": 20, "resample": 10})
    with pytest.warns(UserWarning, match=re.escape("robot_setting=['hand.angles=0,1']")):
        report.load(robots=True)


def test_errors_about_several_robots_advise_the_commands_own_flags(robots):
    settings = ["--scheme", "tube", "--vocab-size", 160, "--out", "out"]
    without_rate = run("train", "--robots", "arm=arm.npy", "--resample", 5, *settings)
    assert "load them with --robot-setting 'arm.fps=…'" in without_rate.output
    assert "pass them as --robots NAME=PATH" in run("train", "arm.npy", "wrist.npy", *settings).output


def test_a_repeated_flag_for_dimensions_adds_to_them(robots):
    flags = ["--deltas", 0, "--deltas", "2-3", "--binary", "5=0", "--binary", "6=0.5"]
    arm = np.load("arm.npy")
    arm[..., 5] = np.sign(arm[..., 5])
    np.save("switches.npy", arm)
    result = run("train", "switches.npy", "--scheme", "tube", "--vocab-size", 160, "--out", "out", *flags)
    assert result.exit_code == 0, result.output
    kinds = wb.load_tokenizer("out").quantizer.kinds
    assert kinds == ("delta", "value", "delta", "delta", "value", "binary", "binary")


@pytest.mark.filterwarnings("always")
def test_advice_on_bounds_can_be_pasted(robots):
    steps = np.sin(np.arange(2000)[:, None] * [0.01, 0.02])
    steps[700, 0] = 500
    np.save("glitch.npy", steps)
    command = ["train", "glitch.npy", "--scheme", "tube", "--vocab-size", 160, "--out", "out"]
    advice = re.search(r"pass (--max-error .*)", run(*command).output)[1]
    result = run(*command, *shlex.split(advice))
    assert result.exit_code == 0 and "Warning" not in result.output, result.output
    assert max(wb.load_tokenizer("out").quantizer.max_error) < 0.02


@pytest.mark.filterwarnings("ignore:Nothing was held out")
def test_a_report_on_overlapping_chunks_measures_nothing_as_held_out(tmp_path):
    log = np.sin(np.arange(200)[:, None] / [7, 11])
    np.save(tmp_path / "chunks.npy", [log[first : first + 10] for first in range(190)])
    arguments = ["report", tmp_path / "chunks.npy", "--scheme", "tube", "--vocab-size", 150, "--out", tmp_path / "out"]
    refused = run(*arguments)
    assert refused.exit_code and "overlapping chunks" in refused.output and "--held-out 0" in refused.output
    assert run(*arguments, "--held-out", 0).exit_code == 0
    record = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert "rate_distortion" not in record["tables"]
    assert any(caution.startswith("Nothing was held out") for caution in record["cautions"])
