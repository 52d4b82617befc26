"""A save is stopped before each of its changes to the disk. A copy of the folder is what a kill would leave."""

import errno
import os
import shutil
from contextlib import contextmanager
from itertools import count
from unittest import mock

import pytest

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:the .* export")
FORMATS = ["ours", "huggingface", "gpt2", "tiktoken", "uni", "tsv"]


@contextmanager
def before_each_change(action):
    def wrapped(function):
        return lambda *arguments, **options: action(function.__name__) or function(*arguments, **options)

    with mock.patch.multiple(
        os, **{name: wrapped(getattr(os, name)) for name in ("mkdir", "fsync", "replace", "unlink")}
    ):
        yield


def save(word, folder, format):
    tokenizer = wb.TextTrainer([word]).train(257).tokenizer()
    return tokenizer.save_pretrained(folder) if format == "ours" else tokenizer.export(folder, format)


def word_in(folder):
    tokenizer = wb.load_tokenizer(folder, split="gpt2")
    assert tokenizer.encode(tokenizer.decode([256])) == [256]
    return tokenizer.decode([256])


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def killed_saves(word, folder, format):
    copies, busy = [], []

    def copy(_):
        if not busy:
            busy.append(True)
            copies.append(shutil.copytree(folder, folder.with_name(f"{folder.name}-{len(copies)}")))
            busy.clear()

    with before_each_change(copy):
        save(word, folder, format)
    copy("at the end")
    return copies


@pytest.mark.parametrize("format", FORMATS)
def test_a_killed_save_leaves_one_whole_artifact(format, tmp_path):
    earlier = files(save("ab", tmp_path / "a", format).parent)
    copies = killed_saves("cd", tmp_path / "a", format)
    later, words = files(tmp_path / "a"), list(map(word_in, copies))
    assert words == sorted(words) and {*words} == {"ab", "cd"}
    for copy in copies:  # as another program sees it
        assert files(copy).items() <= earlier.items() or files(copy).items() <= later.items()
    worst = copies[words.index("cd") - 1]
    assert {*map(word_in, killed_saves("ef", worst, format))} == {"ab", "ef"}
    assert word_in(worst) == "ef"


@pytest.mark.filterwarnings("ignore:.* had files in the way")
@pytest.mark.parametrize("format", ["ours", "huggingface", "gpt2"])
def test_a_killed_save_does_not_hide_an_artifact_of_another_format(format, tmp_path):
    save("ab", tmp_path / "a", "tsv")
    copies = killed_saves("cd", tmp_path / "a", format)
    assert {*map(word_in, copies)} == {"ab", "cd"}
    for copy in copies:
        assert word_in(save("ef", copy, format).parent) == "ef"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("stays_full", [False, True])
def test_a_full_disk_leaves_the_earlier_artifact(format, stays_full, tmp_path):
    save("ab", tmp_path, format)
    for n_allowed in count():
        calls = count()

        def fail(name, calls=calls, n_allowed=n_allowed):
            if name != "unlink" and ((at := next(calls)) == n_allowed or (stays_full and at > n_allowed)):
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with before_each_change(fail):
                save("cd", tmp_path, format)
        except OSError:
            assert word_in(tmp_path) == "ab"
        else:
            assert word_in(tmp_path) == "cd"
            if next(calls) <= n_allowed:
                break
            save("ab", tmp_path, format)
    assert n_allowed > 2


def test_counts_may_be_saved_into_one_folder_at_the_same_time(tmp_path):
    counts = {word: wb.count_pieces([word]) for word in ("old", "new", "other")}
    for n_before in range(12):
        counts["old"].save(tmp_path / "a.npz")
        calls = count()

        def interleave(_, calls=calls, n_before=n_before):
            if next(calls) == n_before:
                counts["other"].save(tmp_path / "b.npz")

        with before_each_change(interleave):
            counts["new"].save(tmp_path / "a.npz")
        assert [dict(wb.PieceCounts.load(tmp_path / name)) for name in ("a.npz", "b.npz")] == [
            {b"new": 1},
            {b"other": 1},
        ]
