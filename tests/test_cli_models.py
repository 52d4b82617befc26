"""Showing, editing and extending real models' tokenizers from the command line."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import workbench as wb
from workbench.cli import main
from workbench.files.finding import bundled

LANGUAGES = bundled("data") / "languages"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command that must succeed, unless told the error to expect, and returns its output in single spaces."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, error=None, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        if error is None:
            assert result.exit_code == 0, result.stderr
        else:
            assert result.exit_code == 1 and error in result.stderr.splitlines()[-1]
        return re.sub(" +", " ", result.output)

    return invoke


@pytest.fixture
def small(run):
    tokenizer = wb.TextTrainer(wb.load_text(LANGUAGES), special_tokens=["<e>"]).train(400).tokenizer()
    tokenizer.save_pretrained("small")
    return tokenizer


def test_show_gives_the_stages_and_the_settings(run, model_files):
    shown = run("show", model_files("roberta-base"), "--text", "Hello world")
    for line in ("split gpt2", "= [31414, 232]", "→ <s> Hello ␣world </s>", "MASK <mask> (50264)", "Longest input 512"):
        assert f" {line}\n" in shown


def test_show_marks_differences_and_spells_control_characters(run, small):
    wb.ByteTokenizer().save_pretrained("bytes")
    shown = run("show", "small", "bytes", "--text", "-", input="\ufeff\x1b<e>".encode())
    assert " small 2 \\x1b ⟦<e>⟧\n bytes 4 \\x1b ⟦<⟧ ⟦e⟧ ⟦>⟧\n" in shown and "\x1b" not in shown


def test_show_opens_every_kind_of_tokenizer(run):
    wb.LongestMatchTrainer(["low lower"]).tokenizer().save_pretrained("longest")
    wb.BPESerializer(bins=[2], lookahead=4).save_pretrained("cells")
    assert "the longest token that matches" in run("show", "longest", "cells")
    run("show", "cells", "--text", "a", error="leave out --text")


@pytest.mark.filterwarnings("always:.* is no rank file that we know")
def test_a_bare_file_is_opened_with_its_split_and_special_tokens(run, small):
    with pytest.warns(UserWarning, match="no place for the split"):
        small.export("repository/inner", "tiktoken")
    assert "Warning: " in run("show", "repository", "--subfolder", "inner")
    flags = ["--subfolder", "inner", "--split", "qwen", "--special-token-id", "<end>=500"]
    assert "Warning: " not in run("edit", "repository", *flags, "--out", "out")
    opened = wb.load_tokenizer("out")
    assert (opened.split, dict(opened.special_tokens)) == ("qwen", {"<end>": 500})
    run("show", "small", "--revision", "v2", error="--revision 'v2' is for a name on the hub")


def test_edits_reach_transformers(run, model_files, require_module):
    transformers = require_module("transformers")
    Path("chat.jinja").write_text("{% for each in messages %}<|tool|>{{ each.content }}{% endfor %}", "utf-8-sig")
    flags = ["--add-special-token", "<pad>", "--add-special-token", "<|tool|>", "--pad", "<pad>", "--unk", "none"]
    flags += ["--add-eos", "--max-length", 77, "--chat-template", "chat.jinja", "--format", "huggingface"]
    assert " PAD – <pad> (50257)\n" in run("edit", model_files("gpt2"), *flags, "--out", "out")
    loaded = transformers.AutoTokenizer.from_pretrained("out")
    assert loaded("Hello")["input_ids"] == [15496, 50256]
    assert (loaded.pad_token_id, loaded.unk_token, loaded.model_max_length) == (50257, None, 77)
    assert loaded.apply_chat_template([{"role": "user", "content": "Hi"}], tokenize=False) == "<|tool|>Hi"


def test_pruning_keeps_what_it_is_told_and_writes_the_new_ids(run, model_files):
    old = wb.load_tokenizer(model_files("gpt2"))
    flags = ["--prune-to", 600, "--keep", "␣whale", "--keep", "id:31337", "--lines"]
    said = run("edit", model_files("gpt2"), LANGUAGES, *flags, "--out", "out")
    corpus = wb.load_text(LANGUAGES, lines=True)
    expected, new_ids = old.prune(corpus, 600, keep=[" whale", 31337])
    assert wb.load_tokenizer("out").vocab == expected.vocab
    assert json.loads(Path("out/new_ids.json").read_text()) == {str(id): new for id, new in new_ids.items()}
    assert str(wb.analysis.retokenization(old, expected, corpus)) in said


def test_extending_takes_the_bases_scheme_and_tells_what_it_retokenizes(run, model_files, require_module):
    sentencepiece = require_module("sentencepiece")
    base = model_files("mistral-v1")
    flags = ["--base", base, "--vocab-size", 32100, "--format", "sentencepiece", "--out", "out"]
    assert "On a sample of English prose" in run("train", LANGUAGES, *flags)
    said = run("train", LANGUAGES, *flags, "--old-corpus", LANGUAGES / "hindi.txt")
    extended = wb.load_tokenizer("out")
    hindi = wb.load_text(LANGUAGES / "hindi.txt")
    changes = wb.analysis.retokenization(wb.load_tokenizer(base), extended, hindi)
    assert changes.n_changed_tokens and f"On the old corpus:\n {changes}" in said
    text = hindi.preview(500)
    assert sentencepiece.SentencePieceProcessor("out/tokenizer.model").encode(text) == extended.encode(text)


@pytest.mark.filterwarnings("ignore:Too little data", "ignore:The held-out part is only")
def test_a_report_on_an_extension_tells_it_too(run, model_files):
    base = model_files("mistral-v3")
    old_corpus = LANGUAGES / "hindi.txt"
    run("report", LANGUAGES, "--base", base, "--vocab-size", 32900, "--old-corpus", old_corpus, "--out", "out")
    changes = wb.analysis.retokenization(wb.load_tokenizer(base), wb.load_tokenizer("out"), wb.load_text(old_corpus))
    metrics = json.loads(Path("out/metrics.json").read_text("utf-8"))
    assert metrics["findings"][len(metrics["cautions"]) + 1] == f"On the old corpus, against the base. {changes}"
    assert metrics["tables"]["retokenized"][:5] == changes.examples.to_dict("records") != []


EXTENDING = ["train", LANGUAGES, "--vocab-size", 500]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["edit", "small", "--pad", "<pad>"], "--pad is '<pad>', which is no special token; add it with --add-special"),
        (["edit", "small", "--add-bos"], "--add-bos needs a token to add; name one with --bos"),
        (["edit", "small", "--special-token", "<x>"], "--add-special-token"),
        (["edit", "small", "--add-special-token-id", "<x>=65"], "the id 65 belongs to 'A'"),
        (["edit", "small", "--max-length", "long"], "must be a whole number"),
        (["edit", "small", "--chat-template", "absent.jinja"], "absent.jinja"),
        (["edit", "small", "--chat-template", "empty.jinja"], "empty.jinja is empty"),
        (["edit", "small", "--prune-to", 300], "give a CORPUS"),
        (["edit", "small", LANGUAGES], "CORPUS is only for pruning"),
        (["edit", "small", LANGUAGES, "--prune-to", 3], "--prune-to is 3, outside"),
        (["edit", "small", "--lines"], "--lines is only for pruning"),
        (["edit", "small", "--keep", "a"], "--keep is only for pruning"),
        (["edit", "small", LANGUAGES, "--prune-to", 300, "--keep", "zeppelin"], "'zeppelin' is not a token"),
        (["edit", "small", "--format", "sentencepiece"], "choose huggingface, gpt2"),
        ([*EXTENDING, "--old-corpus", LANGUAGES], "needs --base"),
        ([*EXTENDING, "--base", "small", "--old-corpus", "absent.txt"], "absent.txt"),
        ([*EXTENDING, "--base", "small", "--special-token", "<x>"], "edit --add-special-token"),
        ([*EXTENDING, "--base", "small", "--format", "sentencepiece"], "an extension of this tokenizer has no format"),
    ],
)
def test_errors_speak_of_flags_and_write_nothing(run, small, arguments, message):
    Path("empty.jinja").touch()
    run(*arguments, "--out", "out", error=message)
    assert not Path("out").exists()


def test_side_by_side_a_split_is_for_the_tokenizers_that_state_none(run, small):
    with pytest.warns(UserWarning, match="no place for"):
        wb.TextTrainer(["a b a b"], split=None).train(258).tokenizer().export("ranks", "tiktoken")
    run("show", "ranks", error="--split")
    run("show", "small", "--split", "none", error="leave --split out")
    assert "= [257]" in run("show", "small", "ranks", "--split", "none", "--text", "a b")


def test_check_exits_with_a_failure_only_for_a_fail(run, small):
    Path("spam.txt").write_text("\n".join([*wb.load_sample("paragraphs"), *["Write to Zorblax for a prize"] * 400]))
    run("train", "spam.txt", "--vocab-size", 600, "--out", "spammed")
    assert "WARN memorised tokens" in (output := run("check", "spammed", "spam.txt")) and "␣Zorblax" in output
    assert "were not looked for" in run("check", "spammed")
    run("check", "spammed", "--lines", error="is for reading a CORPUS")
    small.with_config(chat_template="{% if %}").save_pretrained("broken")
    result = CliRunner().invoke(main, ["check", "broken"])
    assert result.exit_code == 1 and "Failures: chat template." in result.stdout


def test_encode_takes_a_prefix(run, small):
    Path("a.txt").write_text("a")
    run("encode", "small", "a.txt", "--prefix", "<e>", "--out", "a.bin")
    assert list(memoryview(Path("a.bin").read_bytes()).cast("H")) == [399, 97]
