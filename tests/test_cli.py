import re
import warnings

import pytest
from click.testing import CliRunner
from distributed import LocalCluster

import workbench as wb
from workbench.cli import main
from workbench.files.opening import bundled

LANGUAGES, ACTIONS = bundled("data") / "languages", bundled("data") / "pick_and_place.csv"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        yield lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match", "set_bpe", "bpe", "fast"])
def test_train_gives_what_the_library_gives(run, scheme):
    is_text = scheme in ("byte", "char", "longest_match")
    result = run("train", LANGUAGES if is_text else ACTIONS, "--scheme", scheme, "--vocab-size", 1200, "--out", "out")
    assert result.exit_code == 0 and "Saved 1,200 tokens" in result.stdout and "Training on" in result.stderr
    corpus = wb.load_text(LANGUAGES) if is_text else wb.load_actions(ACTIONS)
    expected = (
        wb.make_trainer(corpus, scheme, planned_vocab_size=1200).train(1200).tokenizer().save_pretrained("expected")
    )
    assert expected.read_bytes() == (expected.parent.parent / "out" / "bpe.json").read_bytes()


def test_options_reach_the_tokenizer(run):
    text = ["--split", r"regex:\w+", "--special-token", "007", "--format", "huggingface"]
    run("train", LANGUAGES, *text, "--vocab-size", 300, "--out", "text")
    exported = wb.load_tokenizer("text/tokenizer.json")
    assert (exported.split.pattern, dict(exported.special_tokens)) == (r"\w+", {"007": 299})
    actions = ["--scheme", "bpe", "--column", "x", "--column", "y", "--max-error", "0.01,0.02", "--order", 1]
    run("train", ACTIONS, *actions, "--vocab-size", 100, "--out", "actions")
    quantizer = wb.load_tokenizer("actions").quantizer
    assert (quantizer.names, quantizer.max_error, quantizer.order) == (("x", "y"), (0.01, 0.02), (1, 1))


def test_counting_on_a_cluster_and_training_from_the_counts(run):
    with LocalCluster(
        n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        options = ["--scheduler", cluster.scheduler_address, "--save-counts", "counts.npz"]
        run("train", LANGUAGES, *options, "--vocab-size", 400, "--out", "cluster")
        on_workers = wb.analysis.sweep(
            wb.load_text(LANGUAGES),
            {"ties": ["lowest-ids"]},
            vocab_size=400,
            executor=cluster.get_client().get_executor(),
        )
    run("train", "counts.npz", "--vocab-size", 400, "--out", "counted")
    expected = wb.TextTrainer(wb.load_text(LANGUAGES)).train(400).merges
    assert wb.load_tokenizer("cluster").merges == wb.load_tokenizer("counted").merges == expected
    assert on_workers["ties=lowest-ids"].merges == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "missing.txt"], "no file or folder matches 'missing.txt'"),
        (["train", LANGUAGES, "--scheme", "wordpiece"], "'wordpiece' is not one of"),
        (["train", LANGUAGES, "--lookahead", 4], "the scheme byte has no setting 'lookahead'"),
        (["train", LANGUAGES, "--format", "actioncodec2"], "choose one of huggingface"),
        (["train", LANGUAGES, "--split", "regex:("], "not a valid regex"),
        (["train", ACTIONS, "--scheme", "bpe", "--max-error", "small"], "max_error is 'small'"),
        (["train", LANGUAGES, "--scheme", "char", "--format", "gpt2"], "choose one of uni"),
        (["report", LANGUAGES, "--horizon", 4], "--horizon does not apply"),
        (["report", LANGUAGES, "--format", "onnx"], "onnx"),
    ],
)
def test_errors_take_one_line_and_write_nothing(run, tmp_path, arguments, message):
    result = run(*arguments, "--vocab-size", 300, "--out", "out")
    assert result.exit_code in (1, 2) and re.fullmatch(
        f"Error: .*{re.escape(message)}.*", result.stderr.splitlines()[-1]
    )
    assert not list(tmp_path.iterdir())


def test_an_out_folder_that_cannot_be_made_is_refused_before_training(run):
    result = run("train", LANGUAGES, "--vocab-size", 300, "--out", ACTIONS / "out")
    assert "cannot write to" in result.stderr and "Training" not in result.stderr


def test_help_has_examples_and_version_a_number(run):
    for command in ("lab", "train", "report"):
        assert f"bpe-workbench {command} " in run(command, "--help").stdout.split("Examples:")[1]
    assert wb.__version__ in run("--version").stdout


def test_lab_keeps_edits_and_passes_options_on(run, tmp_path, monkeypatch):
    launches = []
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", launches.append)
    run("lab")
    (tmp_path / "bpe-lab" / "workbench.ipynb").write_text("edited")
    run("lab", "--port", 9000)
    assert (tmp_path / "bpe-lab" / "workbench.ipynb").read_text() == "edited"
    assert (tmp_path / "bpe-lab" / "data" / ACTIONS.name).read_bytes() == ACTIONS.read_bytes()
    assert launches[1][-2:] == ["--port", "9000"] and "token" not in str(launches[1]).replace(str(tmp_path), "")
