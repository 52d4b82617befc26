"""No output loses a file that we did not write, and writing over our own says nothing."""

import json
import os
import shutil
import stat
import tracemalloc
import warnings
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from commands import workbench

import workbench as wb
from workbench.files.saving import writing_files

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMATS = ["huggingface", "gpt2", "tiktoken", "uni", "uni-gpt2", "tsv"]


def text_tokenizer(n):
    return wb.TextTrainer(["abcdefgh"], special_tokens=["<s>"]).train(258 + n).tokenizer()


def action_tokenizer(n):
    steps = np.random.default_rng(n).normal(size=(200, 2))
    trainer = wb.make_trainer(wb.load_actions(steps), "bpe", order=0, max_error=0.5)
    trainer.step()
    return trainer.tokenizer()


def longest_match(n):
    return wb.LongestMatchTrainer(["abcdefgh" * 9]).train(100 + n).tokenizer()


def exporter(make, format):
    return lambda folder, n: make(n).export(folder, format)


WRITERS = {
    **{format: exporter(text_tokenizer, format) for format in FORMATS},
    "vocab-json": exporter(longest_match, "vocab-json"),
    "actioncodec2": exporter(action_tokenizer, "actioncodec2"),
    "ours": lambda folder, n: text_tokenizer(n).save_pretrained(folder),
    "counts": lambda folder, n: wb.count_pieces([f"a{n}"]).save(folder / "mine.txt"),
    "table": lambda folder, n: wb.analysis.to_csv(pd.DataFrame({"token": ["a"], "uses": [n]}), folder / "uses.csv"),
    "report": lambda folder, n: wb.Report("Title").save(folder, text_tokenizer(n), metrics={"vocab_size": n}),
}
TOLD_BY_CONTENT = sorted(WRITERS.keys() - {"tiktoken", "vocab-json"})


def said(call, *arguments):
    """The warnings, less those of what a format lacks."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    return [str(each.message) for each in caught if " export " not in str(each.message)]


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def written(writer, folder, n):
    said(WRITERS[writer], folder, n)
    return files(folder)


def copied(source, target):
    """With new times, as `cp` and git leave them."""
    return shutil.copytree(source, target, copy_function=shutil.copyfile)


@pytest.mark.parametrize("writer", WRITERS)
def test_the_users_files_are_kept_and_named(writer, tmp_path):
    new = written(writer, tmp_path / "clean", 1)
    folder = tmp_path / "theirs"
    folder.mkdir()
    expected = dict(new)
    for ending in ("~kept", "~kept2"):
        for name in new:
            expected[name + ending] = json.dumps({"mine": name + ending}, indent=2).encode() + b"\n"
            (folder / name).write_bytes(expected[name + ending])
        (message,) = said(WRITERS[writer], folder, 1)
        assert all(f"{name} as {name}{ending}" in message for name in new)
        assert files(folder) == expected


@pytest.mark.parametrize("writer", WRITERS)
def test_our_own_output_is_replaced_in_silence(writer, tmp_path):
    first = written(writer, tmp_path / "out", 1)
    assert said(WRITERS[writer], tmp_path / "out", 2) == []
    assert files(tmp_path / "out") == written(writer, tmp_path / "clean", 2) != first


@pytest.mark.parametrize("writer", TOLD_BY_CONTENT)
def test_so_is_a_copy_of_it(writer, tmp_path):
    written(writer, tmp_path / "out", 1)
    copy = copied(tmp_path / "out", tmp_path / "copy")
    assert said(WRITERS[writer], copy, 2) == []
    assert files(copy) == written(writer, tmp_path / "clean", 2)


def test_so_is_what_the_first_release_saved(tmp_path):
    for name in ("set_bpe", "text/byte"):
        assert said(WRITERS["ours"], copied(FIXTURES / name, tmp_path / name), 1) == []
    shutil.copyfile(FIXTURES / "text/counts.npz", tmp_path / "mine.txt")
    assert said(WRITERS["counts"], tmp_path, 1) == []


def test_an_edit_to_our_output_is_kept(tmp_path):
    written("huggingface", tmp_path, 1)
    config = tmp_path / "tokenizer_config.json"
    edited = config.read_text().replace('spaces": false', 'spaces": true')
    config.write_text(edited)
    assert len(said(WRITERS["huggingface"], tmp_path, 2)) == 1
    assert sorted(files(tmp_path)) == ["tokenizer.json", config.name, f"{config.name}~kept"]
    assert (tmp_path / f"{config.name}~kept").read_text() == edited


def test_a_file_with_the_bytes_that_we_would_write_stays_the_users(tmp_path):
    original = written("tiktoken", tmp_path / "out", 1)
    theirs = copied(tmp_path / "out", tmp_path / "theirs")
    assert said(WRITERS["tiktoken"], theirs, 1) == []
    assert len(said(WRITERS["tiktoken"], theirs, 2)) == 1
    assert files(theirs)["tokenizer.tiktoken~kept"] == original["tokenizer.tiktoken"]


def test_a_link_is_kept_and_its_target_untouched(tmp_path):
    (tmp_path / "blob").write_text("mine")
    (tmp_path / "mine.txt").symlink_to("blob")
    (tmp_path / "uses.csv").symlink_to("uses.csv")
    assert len(said(WRITERS["counts"], tmp_path, 1) + said(WRITERS["table"], tmp_path, 1)) == 2
    assert (tmp_path / "blob").read_text() == "mine"
    assert [os.readlink(tmp_path / name) for name in ("mine.txt~kept", "uses.csv~kept")] == ["blob", "uses.csv"]


def test_a_folder_in_the_way_is_refused(tmp_path):
    for name, advice in (("workbench.json", "a folder has that name"), (".earlier", "is not ours; rename it")):
        mine = tmp_path / name / "notes" / "mine.txt"
        mine.parent.mkdir(parents=True)
        mine.write_text("mine")
        with pytest.raises(OSError, match=advice):
            WRITERS["ours"](tmp_path, 1)
        assert mine.read_text() == "mine" and os.listdir(tmp_path) == [name]
        shutil.rmtree(tmp_path / name)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_save_that_stops_anywhere_loses_nothing(is_killed, tmp_path):
    from tokenizers import Tokenizer

    written("huggingface", tmp_path / "model", 1)
    Tokenizer.from_file(str(tmp_path / "model/tokenizer.json")).save(str(tmp_path / "model/tokenizer.json"))
    (tmp_path / "model/tokenizer_config.json").write_text('{"bos_token": "<s>"}')
    originals = files(tmp_path / "model")
    replace = os.replace
    for n_allowed in count():
        folder = copied(tmp_path / "model", tmp_path / str(n_allowed))
        calls = count()

        def failing(source, target, calls=calls, n_allowed=n_allowed):
            if (at := next(calls)) == n_allowed or (is_killed and at > n_allowed):
                raise KeyboardInterrupt
            replace(source, target)

        try:
            with mock.patch.object(os, "replace", failing):
                written("huggingface", folder, 2)
        except KeyboardInterrupt:
            assert wb.load_tokenizer(folder).vocab_size == 259
            assert is_killed or files(folder) == originals
        else:
            break
        kept = {f"{name}~kept": content for name, content in originals.items()}
        assert written("huggingface", folder, 3) == written("huggingface", tmp_path / "clean", 3) | kept
    assert n_allowed == 6


def test_a_file_that_is_put_back_after_a_kill_is_kept(tmp_path):
    (tmp_path / ".earlier/bpe.json").mkdir(parents=True)
    (tmp_path / "bpe.json").write_text("mine")
    assert len(said(WRITERS["ours"], tmp_path, 1)) == 1
    assert (tmp_path / "bpe.json~kept").read_text() == "mine"


def test_an_extension_goes_into_a_copy_of_its_model(model_files, tmp_path):
    from transformers import AutoTokenizer

    folder = copied(model_files("gpt2"), tmp_path / "model")
    originals = files(folder)
    base = wb.load_tokenizer(folder)
    new = wb.make_trainer(["zqxj zqxj"], base=base).train(base.vocab_size + 2).tokenizer()
    kept, mixture = said(new.export, folder, "huggingface")
    assert "tokenizer.json as tokenizer.json~kept" in kept
    assert "one in tokenizer.json; another in merges.txt" in mixture
    assert len(said(new.export, folder, "gpt2")) == 1
    assert said(new.export, folder, "huggingface") == []
    assert set(originals.values()) <= set(files(folder).values())
    ids = new.encode("zqxj zqxj")
    assert ids != base.encode("zqxj zqxj")
    assert (
        wb.load_tokenizer(folder).encode("zqxj zqxj")
        == AutoTokenizer.from_pretrained(folder).encode("zqxj zqxj")
        == ids
    )
    for name in ("tokenizer.json~kept", "merges.txt~kept"):
        assert wb.load_tokenizer(folder / name, special_tokens=["<|endoftext|>"]).vocab == base.vocab


def test_a_kept_file_is_neither_a_tokenizer_nor_text(tmp_path):
    written("tiktoken", tmp_path / "out", 1)
    folder = copied(tmp_path / "out", tmp_path / "theirs")
    written("tiktoken", folder, 2)
    (folder / "tokenizer.tiktoken").rename(folder / ".ranks")
    (folder / "book.txt").write_text("words")
    assert wb.load_tokenizer(folder, split="gpt2").vocab_size == 259
    assert list(wb.load_text(folder)) == ["words"]


@pytest.mark.parametrize("other", [*FORMATS, "vocab-json", "report"])
def test_different_tokenizers_in_one_folder_are_warned_of(other, tmp_path):
    first = "huggingface" if other == "report" else "ours"
    written(first, tmp_path, 1)
    if other != "vocab-json":
        assert said(WRITERS[other], tmp_path, 1) == []
    (message,) = said(WRITERS[other], tmp_path, 2)
    assert "holds different tokenizers" in message
    assert len(said(WRITERS[first], tmp_path, 2)) == (other == "vocab-json")


def test_an_export_that_lacks_a_special_token_or_has_other_levels_is_out_of_date(tmp_path):
    written("huggingface", tmp_path / "text", 1)
    (message,) = said(text_tokenizer(1).with_special_tokens(["<t>"]).save_pretrained, tmp_path / "text")
    assert "one in tokenizer.json; another in workbench.json" in message
    written("actioncodec2", tmp_path / "actions", 1)
    assert said(action_tokenizer(1).save_pretrained, tmp_path / "actions") == []
    (message,) = said(action_tokenizer(2).save_pretrained, tmp_path / "actions")
    assert "one in workbench.json; another in config.yaml" in message


def test_files_are_made_with_ordinary_permissions_in_an_ordinary_folder(tmp_path):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/file").touch()
    with writing_files(tmp_path, ["a"]) as (path,):
        path.touch()
        assert {mode(path.parent), mode(path.parent.parent)} == {mode(tmp_path / "plain")}  # Windows hands these down
    assert mode(tmp_path / "a") == mode(tmp_path / "plain/file")


def stream(folder, content, is_ours=None):
    with writing_files(folder, ["a.bin", "a.npy"], is_ours) as paths:
        for path in paths:
            path.write_bytes(content)


def test_streamed_files_are_all_or_none_and_old_ones_are_only_renamed(tmp_path):
    with (tmp_path / "a.bin").open("wb") as file:
        file.truncate(2**28)
    inode = (tmp_path / "a.bin").stat().st_ino
    with pytest.raises(TypeError):
        stream(tmp_path, None)
    assert os.listdir(tmp_path) == ["a.bin"]
    tracemalloc.start()
    (message,) = said(stream, tmp_path, b"1")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**22 and "a.bin as a.bin~kept" in message
    assert (tmp_path / "a.bin~kept").stat().st_ino == inode
    (tmp_path / "a.bin~kept").unlink()
    os.utime(tmp_path / "a.bin", (0, 0))
    assert said(stream, tmp_path, b"2", lambda path: path.read_bytes() == b"1") == []
    assert files(tmp_path) == {"a.bin": b"2", "a.npy": b"2"}


def test_other_names_may_be_streamed_into_the_folder_at_the_same_moment(tmp_path):
    replace = os.replace

    def interleaving(source, target):
        replace(source, target)
        with mock.patch.object(os, "replace", replace), writing_files(tmp_path, ["b.bin", "b.npy"]) as paths:
            for path in paths:
                path.write_bytes(b"b")

    stream(tmp_path, b"old")
    with mock.patch.object(os, "replace", interleaving):
        stream(tmp_path, b"a")
    assert files(tmp_path) == {"a.bin": b"a", "a.npy": b"a", "b.bin": b"b", "b.npy": b"b"}


def test_the_report_command_tells_what_it_kept_and_then_is_silent(tmp_path):
    (tmp_path / "book.txt").write_text("the cat sat on the mat\n" * 5000)
    out = tmp_path / "out"
    out.mkdir()
    names = ["metrics.json", "report.ipynb", "tokenizer_config.json"]
    for name in names:
        (out / name).write_text('{"mine": 1}')
    command = ["report", tmp_path / "book.txt", "--format", "huggingface", "--vocab-size"]
    first = workbench(*command, 260, "--out", out)
    assert all(f"{name} as {name}~kept" in first.stderr for name in names), first.stderr
    copy = copied(out, tmp_path / "copy")
    second = workbench(*command, 262, "--out", copy)
    assert second.returncode == 0 and "Warning" not in second.stderr, second.stderr
    assert files(copy).keys() == files(out).keys()
    assert {files(copy)[f"{name}~kept"] for name in names} == {b'{"mine": 1}'}
