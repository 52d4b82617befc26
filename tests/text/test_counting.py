import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import regex

import workbench as wb


def test_counts_are_saved_added_and_trained_from(multilingual, tmp_path):
    options = {"split": regex.compile(r" ?\w+", regex.IGNORECASE), "special_tokens": ["<é>"]}
    paths = [wb.count_pieces(multilingual[at::2], **options).save(tmp_path / f"{at}.npz") for at in range(2)]
    total = pickle.loads(pickle.dumps(sum(map(wb.PieceCounts.load, paths))))
    assert dict(total) == dict(wb.count_pieces(multilingual, **options))
    direct = wb.TextTrainer(multilingual, unit="char", **options).train(700).tokenizer()
    resumed = wb.resume(direct.truncate(100), total).train(700).tokenizer()
    assert wb.TextTrainer(total, unit="char").train(700).tokenizer().vocab == resumed.vocab == direct.vocab
    with pytest.raises(ValueError, match="cannot be added"):
        total + wb.count_pieces(["a"])
    with pytest.raises(ValueError, match="were made with"):
        wb.TextTrainer(total, split="gpt2")


def test_counts_are_always_fresh_and_the_callers_own(tmp_path):
    tokenizer = wb.TextTrainer(["one two two three"]).train(260).tokenizer()
    path = tmp_path / "a.txt"
    path.write_text("one two")
    corpus = wb.load_text(path)
    wb.count_pieces(corpus)
    path.write_text("two three")
    assert wb.analysis.summary(tokenizer, corpus) == wb.analysis.summary(tokenizer, wb.load_text(path))

    path.write_text("three")
    assert dict(wb.count_pieces(corpus)) == {b"three": 1}
    corpus = wb.load_text(path)
    wb.count_pieces(corpus).counts[:] = 1000
    assert wb.analysis.summary(tokenizer, corpus)["n_tokens"] == len(tokenizer.encode("three"))


def test_counts_of_the_first_format_are_read_and_saved_in_the_newest(tmp_path):
    header = {"format_version": 1, "n_bytes": 8, "n_special": 1, "split": "gpt2", "special_tokens": ["<e>"]}
    arrays = {"data": np.frombuffer(b"ab cd", np.uint8), "ends": np.array([2, 5]), "counts": np.array([1, 1])}
    np.savez(tmp_path / "old.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    counts = wb.PieceCounts.load(tmp_path / "old.npz") + wb.count_pieces(["ab"], special_tokens=["<e>"])
    assert dict(counts) == {b"ab": 2, b" cd": 1}
    with np.load(counts.save(tmp_path / "new.npz")) as saved:
        assert json.loads(saved["header"].tobytes())["format_version"] == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": np.array([{}])}, "nothing is ever unpickled"),
        ({"ends": np.array([2, 9])}, "do not fit"),
        ({"counts": np.array([1, 2**62])}, "exceed"),
        ({"header": np.frombuffer(b'{"format_version": 3}', np.uint8)}, "update the workbench"),
    ],
)
def test_bad_counts_are_refused(changes, message, tmp_path):
    path = wb.count_pieces(["ab cd"]).save(tmp_path / "counts.npz")
    with np.load(path) as saved:
        arrays = {**saved, **changes}
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match=f"counts.npz.*{message}"):
        wb.PieceCounts.load(path)


@pytest.mark.parametrize(
    ("name", "dtype", "message"),
    [("data", "u1", "the limit is 500,000,000"), ("ends", "<i8", "do not fit"), ("header", "u1", "size of its header")],
)
def test_counts_that_are_too_large_are_refused_from_their_headers(name, dtype, message, tmp_path):
    with np.load(wb.count_pieces(["ab cd"]).save(tmp_path / "counts.npz")) as saved:
        np.savez(tmp_path / "large.npz", **{key: saved[key] for key in saved if key != name})
    with zipfile.ZipFile(tmp_path / "large.npz", "a") as archive, archive.open(f"{name}.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": (10**9,)})
    with pytest.raises(ValueError, match=f"large.npz.*{message}"):
        wb.PieceCounts.load(tmp_path / "large.npz")


def test_dask_workers_give_the_same_merges_even_if_one_dies(multilingual, require_module, tmp_path):
    distributed = require_module("distributed")
    for at in range(8):
        (tmp_path / f"{at}.txt").write_bytes("".join(multilingual[at::8]).encode())
    corpus, fuse = wb.load_text(tmp_path), tmp_path / ".fuse"
    expected = wb.TextTrainer(corpus).train(1000).merges

    def die_on_reading_file_5():
        import sys

        def hook(event, arguments):
            if event == "open" and str(arguments[0]).endswith("5.txt") and fuse.exists():
                Path.unlink(fuse)
                os._exit(1)

        sys.addaudithook(hook)

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        cluster.get_client() as client,
    ):
        client.run(die_on_reading_file_5)
        for kill in (False, True):
            if kill:
                fuse.touch()
            counts = wb.count_pieces(corpus, executor=client.get_executor(pure=False))
            assert not fuse.exists()
            assert wb.TextTrainer(counts).train(1000).merges == expected


def test_counts_serve_the_same_special_tokens_in_another_order():
    counts = wb.count_pieces(["a<x>b<y>"], special_tokens=["<x>", "<y>"])
    assert dict(wb.TextTrainer(counts, special_tokens=["<y>", "<x>"]).tokenizer().special_tokens) == {
        "<y>": 256,
        "<x>": 257,
    }
