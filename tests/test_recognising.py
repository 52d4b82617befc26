"""Tokenizers' files under the names that people give them."""

import gzip
import json
import shutil
import warnings

import pytest

import workbench as wb

pytestmark = pytest.mark.filterwarnings("error", "ignore:the .* export")
TEXT = "the cat sat on the mat, and thé théme of 中文 中文 is a model version"
STRAYS = {
    "config.json": b'{"model_type": "none", "vocab_size": 3}',
    "generation_config.json": b'{"bos_token_id": 1, "transformers_version": "5"}',
    "added_tokens.json": b"{}",
    "requirements.txt": b"numpy 2\ntorch 3\n",
    "README.md": b"# A model\n",
    "model.bin": bytes(range(256)),
}


def trained(size=280, **options):
    return wb.TextTrainer([TEXT * 2], **options).train(size).tokenizer()


def renamed(tokenizer, format, folder, names):
    """Export into a folder under these names, which are in the alphabetical order of the usual ones."""
    exported = tokenizer.export(folder / "exported", format).parent
    for path, name in zip(sorted(exported.glob("[!.]*")), names, strict=False):
        path.rename(folder / name)
    shutil.rmtree(exported)
    return [folder / name for name in names]


def opened(source):
    return wb.load_tokenizer(source, split="gpt2").encode(TEXT)


@pytest.mark.parametrize(
    ("format", "names"),
    [
        *(("huggingface", [name]) for name in ("my-bpe.json", "bpe.json", "vocab.json", "my_config.json", "tok")),
        *(("tiktoken", [name]) for name in ("tokenizer.model", "tokenizer.model.v3", "ranks", "merges.txt")),
        ("gpt2", ["vocab.bpe", "encoder.json"]),
        ("gpt2", ["x-merges.txt", "x-vocab.json"]),
        ("gpt2", ["merges (1).txt", "vocab (1).json"]),
        ("gpt2", ["pairs", "vocab.json"]),
        ("gpt2", ["merges.txt", "ids.json"]),
        ("uni", ["pairs.txt", "ids.json"]),
        ("uni-gpt2", ["x.merges", "x.vocab"]),
        ("tsv", ["bytes.tsv", "pairs.tsv", "ids.tsv"]),
    ],
)
def test_files_open_under_any_name_and_so_does_their_folder(format, names, tmp_path):
    tokenizer = trained()
    paths = renamed(tokenizer, format, tmp_path, names)
    for source in (tmp_path, *paths):
        assert opened(source) == tokenizer.encode(TEXT)
    for name, content in STRAYS.items():
        (tmp_path / name).write_bytes(content)
    for path in paths:
        path.write_bytes("\ufeff".encode() + path.read_bytes().replace(b"\n", b"\r\n"))
    for source in (tmp_path, *paths):
        assert opened(source) == tokenizer.encode(TEXT)


@pytest.mark.parametrize("format", ["tiktoken", "uni", "uni-gpt2"])
def test_an_export_with_a_name_of_its_own_opens_from_its_folder(format, tmp_path):
    trained().export(tmp_path, format, name="my.best")
    assert opened(tmp_path) == trained().encode(TEXT)


def test_what_only_a_usual_name_would_say_is_found_in_the_content(tmp_path):
    characters = trained(unit="char")
    back = wb.load_tokenizer(renamed(characters, "uni", tmp_path / "uni", ["a.txt", "b.json"])[0])
    assert (back.scheme, back.encode(TEXT)) == ("char", characters.encode(TEXT))

    merges, _ = renamed(trained(), "gpt2", tmp_path / "headless", ["a", "b"])
    merges.write_bytes(merges.read_bytes().partition(b"\n")[2])
    bare = trained().save_pretrained(tmp_path / "ours").rename(tmp_path / "mine")
    assert opened(merges.parent) == opened(bare) == trained().encode(TEXT)


def test_counts_are_counts_whatever_their_tokens_spell_and_whatever_lies_beside(tmp_path):
    counts = {"model": 9, "version": 7, "merges": 5, "added_tokens": 5, "a": 3}
    renamed(trained(), "gpt2", tmp_path, ["x-merges.txt", "x-vocab.json"])
    for name in ("counts.json", "counts"):
        (tmp_path / name).write_text(json.dumps(counts))
        assert wb.load_tokenizer(tmp_path / name).encode("modela") == [1, 5]


def test_several_tokenizers_in_a_folder_are_told_apart_or_listed(tmp_path):
    small, large = trained(270), trained(280)
    for tokenizer, stem in ((small, "small"), (large, "large")):
        renamed(tokenizer, "gpt2", tmp_path, [f"{stem}-merges.txt", f"{stem}-vocab.json"])
    assert opened(tmp_path / "small-vocab.json") == opened(tmp_path / "small-merges.txt") == small.encode(TEXT)
    assert opened(tmp_path / "large-vocab.json") == large.encode(TEXT) != small.encode(TEXT)
    with pytest.raises(wb.ConfigError, match="several tokenizers; name one of large-merges.txt, small-merges.txt$"):
        opened(tmp_path)
    (tmp_path / "small-vocab.json").unlink()
    with pytest.raises(wb.ConfigError, match="small-merges.txt.*does not tell which file.*large-vocab.json"):
        opened(tmp_path / "small-merges.txt")


def test_the_format_that_says_most_wins_unless_another_has_its_usual_name(tmp_path):
    ranks, whole, usual = trained(265), trained(270), trained(280)
    renamed(ranks, "tiktoken", tmp_path, ["a"])
    shutil.copy(tmp_path / "a", tmp_path / "a (copy)")
    assert opened(tmp_path) == ranks.encode(TEXT)
    renamed(whole, "huggingface", tmp_path, ["z.json", "tokenizer_config.json"])
    assert opened(tmp_path) == opened(tmp_path / "tokenizer_config.json") == whole.encode(TEXT)
    (tmp_path / "tokenizer_config.json").unlink()
    usual.export(tmp_path, "gpt2")
    with pytest.raises(wb.ConfigError, match="name z.json.*or merges.txt"):
        opened(tmp_path)
    assert opened(tmp_path / "merges.txt") == usual.encode(TEXT)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tokenizer.model.v3": b"version https://git-lfs.github.com/spec/v1\n"}, "v3 is a Git LFS pointer"),
        ({"tokenizer.json.gz": gzip.compress(b"{}")}, "compressed.*unpack it"),
        ({"ranks": "YQ== 0\n".encode("utf-16")}, "ranks is UTF-16.*save it as UTF-8"),
        ({"ranks": b"\n<!DOCTYPE html>"}, "web page; download the raw file"),
        ({"ranks": b"YQ== 0\nYg== 1\nYw== 2\nZA== 3\n?\n"}, "ranks: line 5"),
        ({"codes": b"#version: 0.2\na b\n"}, "holds only the merges; put the file.*vocab.json"),
        ({"vocab.json": b'{"a": 0}', "config.json": b"{}"}, "vocab.json, but no merges"),
        ({"tokenizer_config.json": b"{}", "config.json": b"{}"}, "not a tokenizer in any format"),
    ],
)
def test_what_does_not_open_is_explained(files, message, tmp_path):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises((wb.ConfigError, FileNotFoundError), match=message):
        opened(tmp_path)


def test_sentencepiece_is_told_from_ranks_and_displaces_no_usual_name(model_files, tmp_path):
    shutil.copy(model_files("mistral-v1") / "tokenizer.model.v1", tmp_path / "tokenizer.model")
    shutil.copy(next(model_files("mistral-v3").iterdir()), tmp_path / "tokenizer.model.v3")
    assert wb.load_tokenizer(tmp_path).vocab_size == 32_000
    assert wb.load_tokenizer(tmp_path / "tokenizer.model.v3").vocab_size == 32_768
    with pytest.raises(ValueError, match="tokenizer.model, which holds another tokenizer"):
        trained().export(tmp_path, "tiktoken")
    trained().export(tmp_path, "tiktoken", name="mine")
    with pytest.raises(wb.ConfigError, match="name tokenizer.model, which says more, or mine.tiktoken"):
        opened(tmp_path)


def test_gpt2_opens_under_its_first_names(model_files, tmp_path):
    shutil.copy(model_files("gpt2") / "vocab.json", tmp_path / "encoder.json")
    shutil.copy(model_files("gpt2") / "merges.txt", tmp_path / "vocab.bpe")
    with warnings.catch_warnings(action="ignore"):
        assert wb.load_tokenizer(tmp_path).encode("Hello world") == [15496, 995]


@pytest.mark.parametrize(
    ("name", "model_type"), [("roberta-base", None), ("SmolLM2-135M-Instruct", None), ("gpt2", None), ("gpt2", "qwen2")]
)
def test_two_files_and_their_settings_open_as_in_transformers(name, model_type, model_files, require_module, tmp_path):
    shutil.copytree(model_files(name), tmp_path, ignore=shutil.ignore_patterns("tokenizer.json"), dirs_exist_ok=True)
    if model_type:
        (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    with warnings.catch_warnings(action="ignore"):
        theirs = require_module("transformers").AutoTokenizer.from_pretrained(tmp_path)
    with warnings.catch_warnings(record=True, action="always") as caught:
        ours = wb.load_tokenizer(tmp_path)
    assert len(caught) == (name != "gpt2")  # RoBERTa has tokens that nothing makes, and SmolLM2 lacks bytes
    text = "Hello cafe\u0301 2024<|endoftext|></s><|im_end|>"
    assert ours.encode(text, add_special_tokens=True) == theirs.encode(text)
    assert (ours.bos_id, ours.eos_id) == (theirs.bos_token_id, theirs.eos_token_id)
    assert theirs.pad_token_id in (ours.pad_id, None)  # we always pad with something
