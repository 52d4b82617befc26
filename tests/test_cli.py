import os
import re

import pytest
from click.testing import CliRunner
from distributed import LocalCluster

import workbench as wb
from workbench.cli import main
from workbench.files.finding import bundled

LANGUAGES, ACTIONS = bundled("data") / "languages", bundled("data") / "pick_and_place.csv"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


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


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ([], {"<|endoftext|>": 299}),
        (["--special-token", "<|endoftext|>", "--special-token", "<pad>"], {"<|endoftext|>": 298, "<pad>": 299}),
        (["--special-token-id", "<|endoftext|>=0"], {"<|endoftext|>": 0}),
    ],
)
def test_the_end_of_text_has_its_role_in_transformers(run, flags, ids):
    from transformers import AutoTokenizer

    run(
        "train",
        LANGUAGES,
        "--eos",
        "<|endoftext|>",
        *flags,
        "--vocab-size",
        300,
        "--format",
        "huggingface",
        "--out",
        "o",
    )
    theirs = AutoTokenizer.from_pretrained("o")
    assert dict(wb.load_tokenizer("o").special_tokens) == ids
    assert (theirs.eos_token_id, len(theirs), theirs("a")["input_ids"]) == (
        ids["<|endoftext|>"],
        300,
        [theirs.vocab["a"]],
    )
    assert wb.resume("o", wb.load_text(LANGUAGES)).train(310).tokenizer().config["eos"] == "<|endoftext|>"


def test_options_reach_the_tokenizer(run):
    text = ["--split", r"regex:\w+", "--special-token", "007", "--format", "huggingface"]
    run("train", LANGUAGES, *text, "--vocab-size", 300, "--out", "text")
    saved = wb.load_tokenizer("text")
    assert (saved.split.pattern, dict(saved.special_tokens)) == (r"\w+", {"007": 299})
    sample = (LANGUAGES / "german.txt").read_text("utf-8") + "007"
    assert wb.load_tokenizer("text/tokenizer.json").encode(sample) == saved.encode(sample)
    actions = ["--scheme", "bpe", "--column", "x", "--column", "y", "--max-error", "0.01,0.02", "--order", 1]
    run("train", ACTIONS, *actions, "--vocab-size", 100, "--out", "actions")
    quantizer = wb.load_tokenizer("actions").quantizer
    assert (quantizer.names, quantizer.max_error, quantizer.order) == (("x", "y"), (0.01, 0.02), (1, 1))


@pytest.mark.filterwarnings("ignore:The held-out part is only")
@pytest.mark.parametrize("more", [["train"], ["train", "--save-counts", "counts.npz"], ["report"]], ids=" ".join)
def test_a_normalizer_a_models_split_and_stated_ids_reach_the_tokenizer(run, more):
    flags = [
        "--normalizer",
        "nfc+lowercase",
        "--split",
        "qwen",
        "--special-token-id",
        "<pad>=0",
        "--special-token",
        "<e>",
    ]
    result = run(*more, LANGUAGES, *flags, "--vocab-size", 300, "--out", "out")
    assert result.exit_code == 0, result.stderr
    tokenizer = wb.load_tokenizer("out")
    assert (tokenizer.normalizer, tokenizer.split) == ("nfc+lowercase", "qwen")
    assert dict(tokenizer.special_tokens) == {"<pad>": 0, "<e>": 299}


def test_a_flag_can_be_turned_off_and_one_column_is_no_list(run, tmp_path):
    (tmp_path / "table.csv").write_text("title,body\nxx,ab ab ab\nxx,ab ab ab\n")
    options = ["--column", "body", "--scheme", "longest_match", "--no-word-level"]
    result = run("train", "table.csv", *options, "--vocab-size", 101, "--out", "out")
    assert result.exit_code == 0, result.stderr
    tokenizer = wb.load_tokenizer(tmp_path / "out")
    assert tokenizer.run.settings["word_level"] is False
    merged = "".join(tokenizer.token_label(merge.id) for merge in tokenizer.merges)
    assert "a" in merged and "x" not in merged


@pytest.mark.filterwarnings("ignore:the uni export has no place for the split")
def test_a_char_tokenizer_is_exported_in_the_format_that_holds_it(run):
    result = run("train", LANGUAGES, "--scheme", "char", "--format", "uni", "--vocab-size", 300, "--out", "out")
    assert result.exit_code == 0 and "[char]" in result.stdout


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
        (["train", LANGUAGES, "--lookahead", 4], "the scheme byte has no setting --lookahead"),
        (["train", LANGUAGES, "--format", "actioncodec2"], "choose huggingface"),
        (["train", LANGUAGES, "--split", "regex:("], "not a valid regex"),
        (["train", ACTIONS, "--scheme", "bpe", "--max-error", "small"], "--max-error is 'small'"),
        (["train", LANGUAGES, "--scheme", "char", "--format", "gpt2"], "choose uni"),
        (["train", ACTIONS, "--scheme", "fast", "--format", "actioncodec2"], "choose processor"),
        (["train", ACTIONS, "--scheme", "tube", "--format", "processor", "--needs-start"], "leave out --needs-start"),
        (["train", LANGUAGES, "--format", "sentencepiece"], "the scheme byte has no format 'sentencepiece'"),
        (["train", LANGUAGES, "--min-frequency", "few"], "--min-frequency is 'few', but must be a whole number"),
        (["train", ACTIONS, "--scheme", "bpe", "--fps", 20, "--resample", 0], "--resample is 0"),
        (["report", LANGUAGES, "--sweep", "gpt2"], "written like split=gpt2,o200k"),
        (["train", LANGUAGES, "--fps", 20], "--fps does not apply to the scheme byte"),
        (["train", LANGUAGES, "--group-by", "kind"], "found no tables with 'kind'"),
        (["train", LANGUAGES, "--scheme", "longest_match", "--save-counts", "c.npz"], "only a new byte or char"),
        (["report", LANGUAGES, "--horizon", 4], "--horizon does not apply"),
        (["report", ACTIONS, "--scheme", "bpe", "--special-token", "<s>"], "--special-token does not apply"),
        (["report", LANGUAGES, "--scheme", "char", "--format", "tiktoken"], "choose uni"),
        (["report", LANGUAGES, "--format", "onnx"], "onnx"),
    ],
)
def test_errors_take_one_line_and_write_nothing(run, tmp_path, arguments, message):
    result = run(*arguments, "--vocab-size", 300, "--out", "out")
    assert result.exit_code in (1, 2) and re.fullmatch(
        f"Error: .*{re.escape(message)}.*", result.stderr.splitlines()[-1]
    )
    assert not list(tmp_path.iterdir())


def test_an_extension_of_characters_is_refused_a_format_that_holds_only_its_ascii_base(run):
    base = wb.make_trainer(["low lower"], "char").train(258).tokenizer()
    assert "huggingface" in base.export_formats
    base.save_pretrained("base")
    result = run("train", LANGUAGES, "--base", "base", "--format", "huggingface", "--vocab-size", 300, "--out", "out")
    assert "choose uni" in result.stderr and "Training" not in result.stderr


def test_an_out_folder_that_cannot_be_made_is_refused_before_training(run):
    result = run("train", LANGUAGES, "--vocab-size", 300, "--out", ACTIONS / "out")
    assert "cannot write to" in result.stderr and "Training" not in result.stderr


def test_help_has_examples_and_version_a_number(run):
    for command in ("lab", "train", "report", "show", "edit"):
        assert f"bpe-workbench {command} " in run(command, "--help").stdout.split("Examples:")[1]
    assert wb.__version__ in run("--version").stdout


def test_help_says_who_takes_an_option_and_how_to_type_it():
    helps = {flag.name: flag.help for flag in main.commands["train"].params[1:]}
    assert helps["encoding"] == "The encoding of text files.  [default: utf-8]"
    assert helps["horizon"].startswith("Actions: ")
    assert helps["scale"].startswith("fast: ")
    assert "o200k, llama3, qwen, tekken, ascii or none." in helps["split"]
    assert all(name in helps["format"] for name in ("sentencepiece", "vocab-json", "actioncodec2", "processor"))
    assert "--split NAME|regex:PATTERN" in CliRunner().invoke(main, ["train", "--help"]).stdout


def test_lab_keeps_edits_and_passes_options_on(run, tmp_path, monkeypatch):
    launches = []
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", launches.append)
    run("lab")
    (tmp_path / "bpe-lab" / "workbench.ipynb").write_text("edited")
    run("lab", "--port", 9000)
    assert (tmp_path / "bpe-lab" / "workbench.ipynb").read_text() == "edited"
    assert (tmp_path / "bpe-lab" / "data" / ACTIONS.name).read_bytes() == ACTIONS.read_bytes()
    assert launches[1][-2:] == ["--port", "9000"] and "token" not in str(launches[1]).replace(str(tmp_path), "")


def test_lab_leaves_the_threads_of_users_kernels_alone(run, monkeypatch):
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", lambda _: None)
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    run("lab")
    assert "OPENBLAS_NUM_THREADS" not in os.environ


def test_a_repeated_flag_of_weights_adds_up(run):
    run("train", LANGUAGES, "--weights", "hindi=5", "--weights", "german=3", "--vocab-size", 300, "--out", "out")
    expected = wb.TextTrainer(wb.load_text(LANGUAGES), weights={"hindi": 5, "german": 3}).train(300)
    assert wb.load_tokenizer("out").merges == expected.tokenizer().merges


def test_saved_counts_are_found_by_a_glob_and_take_no_flags_for_reading(run):
    wb.count_pieces(["aa"]).save("counts/a.npz")
    wb.count_pieces(["bb bb"]).save("counts/b.npz")
    assert run("train", "counts/*.npz", "--vocab-size", 259, "--out", "out").exit_code == 0
    assert {b"aa", b"bb"} <= wb.load_tokenizer("out").vocab.keys()
    refused = run("train", "counts/a.npz", "--lines", "--vocab-size", 257, "--out", "out")
    assert refused.exit_code != 0 and "leave out --lines" in refused.stderr
