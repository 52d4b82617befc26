"""No output loses a file that we did not write, and writing over our own says nothing."""

import hashlib
import json
import os
import re
import shutil
import stat
import tracemalloc
import warnings
from functools import partial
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
MANIFEST = ".workbench-manifest"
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
    "processor": exporter(action_tokenizer, "processor"),
    "ours": lambda folder, n: text_tokenizer(n).save_pretrained(folder),
    "counts": lambda folder, n: wb.count_pieces([f"a{n}"]).save(folder / "mine.txt"),
    "table": lambda folder, n: wb.analysis.to_csv(pd.DataFrame({"token": ["a"], "uses": [n]}), folder / "uses.csv"),
    "report": lambda folder, n: wb.Report("Title").save(folder, text_tokenizer(n), metrics={"vocab_size": n}),
}


def said(call, *arguments):
    """The warnings, less those of what a format lacks."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    return [str(each.message) for each in caught if not re.match(r"the \S+ export ", str(each.message))]


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != MANIFEST}


def written(writer, folder, n):
    said(WRITERS[writer], folder, n)
    return files(folder)


def copied(source, target):
    """With new times, as `cp` and git leave them."""
    return shutil.copytree(source, target, copy_function=shutil.copyfile)


def copied_without_manifest(source, target):
    (copied(source, target) / MANIFEST).unlink()
    return target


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


@pytest.mark.parametrize("writer", WRITERS)
def test_so_is_a_copy_of_it(writer, tmp_path):
    written(writer, tmp_path / "out", 1)
    copy = copied(tmp_path / "out", tmp_path / "copy")
    assert said(WRITERS[writer], copy, 2) == []
    assert files(copy) == written(writer, tmp_path / "clean", 2)


def test_so_is_what_the_first_release_saved(tmp_path):
    for name in ("set_bpe", "text/byte"):
        assert said(WRITERS["ours"], copied(FIXTURES / name, tmp_path / name), 1) == []


def test_what_no_manifest_vouches_for_is_kept(tmp_path):
    shutil.copyfile(FIXTURES / "text/counts.npz", tmp_path / "mine.txt")
    (tmp_path / MANIFEST).write_text('{"files": {"mine.txt": 7')
    assert len(said(WRITERS["counts"], tmp_path, 1)) == 1
    assert files(tmp_path)["mine.txt~kept"] == (FIXTURES / "text/counts.npz").read_bytes()


def test_a_manifest_is_the_same_everywhere_and_reaches_no_other_folder(tmp_path):
    written("ours", tmp_path / "a", 1)
    written("ours", tmp_path / "b", 1)
    manifest = json.loads((tmp_path / "a" / MANIFEST).read_bytes())
    assert manifest == json.loads((tmp_path / "b" / MANIFEST).read_bytes())
    assert manifest["files"]["bpe.json"]["sha256"] == hashlib.sha256(files(tmp_path / "a")["bpe.json"]).hexdigest()
    manifest["files"]["../b/bpe.json"] = manifest["files"]["bpe.json"]
    (tmp_path / "a" / MANIFEST).write_text(json.dumps(manifest))
    written("ours", tmp_path / "a", 2)
    assert sorted(files(tmp_path / "b")) == ["bpe.json", "workbench.json"]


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
    theirs = copied_without_manifest(tmp_path / "out", tmp_path / "theirs")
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
    assert n_allowed == 8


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
    with pytest.raises(ValueError, match="would still open as its tokenizer.json"):
        said(new.export, folder, "gpt2")
    assert files(folder) == originals
    kept, other = said(new.export, folder, "huggingface")
    assert "left as it is: merges.txt" in other
    assert "tokenizer.json as tokenizer.json~kept" in kept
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
    folder = copied_without_manifest(tmp_path / "out", tmp_path / "theirs")
    written("tiktoken", folder, 2)
    (folder / "tokenizer.tiktoken").rename(folder / ".ranks")
    (folder / "book.txt").write_text("words")
    assert wb.load_tokenizer(folder, split="gpt2").vocab_size == 259
    assert list(wb.load_text(folder)) == ["words"]


def test_a_model_may_be_converted_in_its_own_folder(model_files, tmp_path):
    folder = copied(model_files("gpt2"), tmp_path / "model")
    originals = files(folder)
    assert said(wb.load_tokenizer(folder).export, folder, "tiktoken") == []
    assert files(folder).items() > originals.items()


@pytest.mark.parametrize("format", FORMATS)
def test_a_folder_opens_as_the_tokenizer_that_was_written_last(format, tmp_path):
    saved = written("ours", tmp_path, 1)
    assert said(WRITERS[format], tmp_path, 1) == []
    (message,) = said(WRITERS[format], tmp_path, 2)
    assert "workbench.json as workbench.json~kept" in message
    assert wb.load_tokenizer(tmp_path, split="gpt2").n_merges == text_tokenizer(2).n_merges
    assert {name: files(tmp_path)[f"{name}~kept"] for name in saved} == saved


@pytest.mark.parametrize("format", [*FORMATS, "processor", "actioncodec2"])
def test_exports_go_with_the_tokenizer_that_is_saved_over(format, tmp_path):
    make = text_tokenizer if format in FORMATS else action_tokenizer
    make(1).save_pretrained(tmp_path / "out")
    exported = written(format, tmp_path / "out", 1)
    assert said(make(1).save_pretrained, tmp_path / "out") == [] and files(tmp_path / "out") == exported
    folder = copied(tmp_path / "out", tmp_path / "copy")
    (message,) = said(make(2).save_pretrained, folder)
    assert "went with the tokenizer that was saved over" in message
    assert files(folder) == files(make(2).save_pretrained(tmp_path / "clean").parent)


def test_an_export_is_kept_if_it_was_edited_or_is_all_there_is_of_its_tokenizer(tmp_path):
    alone = written("huggingface", tmp_path, 1)
    assert len(said(WRITERS["ours"], tmp_path, 2)) == 1
    written("huggingface", tmp_path, 2)
    (tmp_path / "tokenizer_config.json").write_text("{}")
    of_kept, of_deleted = said(WRITERS["ours"], tmp_path, 3)
    assert "tokenizer_config.json as" in of_kept and of_deleted.startswith("tokenizer.json in")
    kept = {f"{name}~kept": content for name, content in alone.items()} | {"tokenizer_config.json~kept2": b"{}"}
    assert {name: content for name, content in files(tmp_path).items() if "~" in name} == kept
    assert not (tmp_path / "tokenizer.json").exists()


@pytest.mark.parametrize("writer", ["processor", "huggingface"])
def test_a_folder_without_a_manifest_keeps_no_export_of_another_tokenizer(writer, tmp_path):
    make = action_tokenizer if writer == "processor" else text_tokenizer
    make(1).save_pretrained(tmp_path / "out")
    before = written(writer, tmp_path / "out", 1)
    folder = copied_without_manifest(tmp_path / "out", tmp_path / "old")
    assert said(wb.load_tokenizer(folder).save_pretrained, folder) == [] and files(folder) == before
    assert len(said(make(3).save_pretrained, folder)) == 1
    assert [name for name in sorted(files(folder)) if "~" not in name] == ["bpe.json", "workbench.json"]


def test_another_template_or_special_token_outdates_only_the_exports_that_hold_it(tmp_path):
    text_tokenizer(1).save_pretrained(tmp_path)
    for edited in (text_tokenizer(1).with_config(add_bos=True), text_tokenizer(1).with_special_tokens(["<t>"])):
        said(wb.load_tokenizer(tmp_path).export, tmp_path, "huggingface")
        said(wb.load_tokenizer(tmp_path).export, tmp_path, "tiktoken")
        assert len(said(edited.save_pretrained, tmp_path)) == 1
        assert sorted(files(tmp_path)) == ["bpe.json", "tokenizer.tiktoken", "workbench.json"]


def test_an_export_that_is_opened_again_is_the_same_tokenizer(tmp_path):
    exported = written("huggingface", tmp_path, 1)
    assert said(wb.load_tokenizer(tmp_path).save_pretrained, tmp_path) == []
    assert files(tmp_path).items() > exported.items()


def test_an_export_with_another_role_keeps_the_folders_run(tmp_path):
    text_tokenizer(1).save_pretrained(tmp_path)
    assert len(said(text_tokenizer(1).with_config(eos="<s>").export, tmp_path, "huggingface")) == 1
    resumed = wb.resume(tmp_path, ["abcdefgh"]).train(261).tokenizer()
    assert (resumed.merges, resumed.config["eos"]) == (text_tokenizer(3).merges, "<s>")


def test_a_users_tokenizer_beside_ours_is_told_of_if_it_differs(tmp_path):
    theirs = written("huggingface", tmp_path / "out", 1)
    folder = copied_without_manifest(tmp_path / "out", tmp_path / "model")
    assert said(WRITERS["ours"], folder, 1) == []
    (message,) = said(WRITERS["ours"], folder, 2)
    assert "tokenizer.json" in message and files(folder).items() > theirs.items()


def test_exports_with_names_of_their_own_share_a_folder(tmp_path):
    for n in (1, 2):
        assert said(partial(text_tokenizer(n).export, name=f"size{n}"), tmp_path, "tiktoken") == []
    assert sorted(files(tmp_path)) == ["size1.tiktoken", "size2.tiktoken"]


@pytest.mark.parametrize("writer", WRITERS)
def test_our_output_is_no_text_even_in_a_copy_of_the_folder(writer, tmp_path):
    written(writer, tmp_path / "corpus", 1)
    (tmp_path / "corpus/book.txt").write_text("words")
    assert list(wb.load_text(copied(tmp_path / "corpus", tmp_path / "copy"))) == ["words"]


@pytest.mark.parametrize("format", FORMATS)
def test_nor_is_an_export_that_has_lost_its_manifest(format, tmp_path):
    written(format, tmp_path / "corpus", 1)
    (tmp_path / "corpus/book.txt").write_text("words")
    assert list(wb.load_text(copied_without_manifest(tmp_path / "corpus", tmp_path / "copy"))) == ["words"]


def test_text_that_replaced_a_table_of_ours_is_read(tmp_path):
    written("table", tmp_path, 1)
    (tmp_path / "uses.csv").write_text("text\nmine\n")
    assert list(wb.load_text(tmp_path)) == ["mine"]


def test_files_are_made_with_ordinary_permissions_in_an_ordinary_folder(tmp_path):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/file").touch()
    with writing_files(tmp_path, ["a"]) as (path,):
        path.touch()
        assert {mode(path.parent), mode(path.parent.parent)} == {mode(tmp_path / "plain")}  # Windows hands these down
    assert mode(tmp_path / "a") == mode(tmp_path / "plain/file")


def stream(folder, content):
    with writing_files(folder, ["a.bin", "a.npy"]) as paths:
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
    assert said(stream, tmp_path, b"2") == []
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
    (tmp_path / "book.txt").write_text("".join(f"the cat sat on mat {at}\n" for at in range(5000)))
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
