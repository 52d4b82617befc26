"""One large source, shared among workers."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest
import regex

import workbench as wb
from workbench.text.corpus import text_corpus


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(text_corpus, "_MIN_PART_BYTES", 1)


@pytest.fixture(scope="module")
def frame(multilingual):
    lines = "".join(multilingual).splitlines()
    texts = [f"\ufeff{line}<e> }}\n{{" if at % 7 == 0 else line for at, line in enumerate(lines)]
    random.Random(0).shuffle(texts)
    return pd.DataFrame({"lang": [f"g{at % 3}" for at in range(len(texts))], "text": texts})


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    text = "\r\n".join(frame["text"])
    (folder / "a.txt").write_bytes(text.encode())
    (folder / "latin.txt").write_bytes(text.encode("latin-1", "replace"))
    (folder / "wide.txt").write_bytes(text.encode("utf-16"))
    (folder / "indented.json").write_text("\n".join(json.dumps(row, indent=0) for row in frame.to_dict("records")))
    frame.to_json(folder / "a.jsonl", orient="records", lines=True)
    frame.to_json(folder / "array.json", orient="records", indent=1)
    frame.to_parquet(folder / "one_group.parquet")
    frame.to_parquet(folder / "groups.parquet", row_group_size=100)
    frame.to_feather(folder / "a.arrow", chunksize=100)
    return folder


def check_shards(corpus, n_expected):
    shards = pickle.loads(pickle.dumps(corpus.shards(7)))
    assert len(shards) == n_expected
    assert [fragment for shard in shards for fragment in shard.fragments()] == list(corpus.fragments())


@pytest.mark.parametrize(
    ("name", "options", "n_shards"),
    [
        ("a.txt", {"lines": True}, 7),
        ("a.txt", {}, 1),
        ("latin.txt", {"lines": True, "encoding": "latin-1"}, 7),
        ("wide.txt", {"lines": True, "encoding": "utf-16"}, 1),
        ("a.jsonl", {"group_by": "LANG"}, 7),
        ("indented.json", {}, 7),
        ("array.json", {}, 1),
        ("one_group.parquet", {}, 7),
        ("groups.parquet", {"group_by": "lang", "lines": True}, 7),
        ("a.arrow", {}, 7),
    ],
)
def test_shards_of_a_file_join_to_its_documents(name, options, n_shards, folder):
    corpus = wb.load_text(folder / name, **options)
    check_shards(corpus, n_shards)
    check_shards(corpus.hold_out()[0], 1)
    check_shards(corpus.hold_out(by_group=False)[1], 1)


def test_shards_of_a_table_hold_only_their_own_rows(frame, require_module, tmp_path):
    datasets = require_module("datasets")
    dataset = datasets.Dataset.from_pandas(frame)
    dataset.save_to_disk(tmp_path)
    for table in (frame, pa.table(frame), dataset.shuffle(0), datasets.load_from_disk(tmp_path)):
        corpus = wb.TextCorpus(table, group_by="lang")
        check_shards(corpus, 7)
        assert len(pickle.dumps(corpus.shards(7)[-1])) < corpus.size / 2


class CountingJobs(ThreadPoolExecutor):
    n_jobs = 0

    def submit(self, *arguments):
        self.n_jobs += 1
        return super().submit(*arguments)


def all_of(counts):
    return dict(counts), counts.n_bytes, counts.n_special


@pytest.mark.parametrize(
    ("options", "is_shared"),
    [
        ({}, True),
        ({"split": "cl100k", "special_tokens": ["<e> }", "the e"]}, True),
        ({"split": "o200k", "normalizer": "nfkc"}, True),
        ({"split": regex.compile(r"\w+ \w+|.")}, True),
        ({"split": None}, False),
    ],
)
def test_one_document_is_cut_only_where_no_piece_changes(options, is_shared, folder):
    corpus = wb.load_text(folder / "a.txt")
    with CountingJobs(1) as executor:
        counts = wb.count_pieces(corpus, executor=executor, **options)
    assert all_of(counts) == all_of(wb.count_pieces(corpus, **options))
    assert executor.n_jobs > 32 if is_shared else executor.n_jobs == 1


def test_dask_workers_share_one_file(folder, require_module, tmp_path):
    def shared(work, *arguments):
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        result = work(*arguments, executor=client.get_executor(pure=False))
        after = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert [after[worker] > before[worker] for worker in after] == [True, True]
        return result

    encode = wb.TextTrainer(wb.load_sample("languages")).train(400).tokenizer().encode_to_file
    distributed = require_module("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        cluster.get_client() as client,
    ):
        for name in ("a.txt", "one_group.parquet"):
            corpus = wb.load_text(folder / name)
            counts = shared(wb.count_pieces, corpus)
            assert all_of(counts) == all_of(wb.count_pieces(corpus))
            shared(encode, corpus, tmp_path / "there.bin")
            encode(corpus, tmp_path / "here.bin")
            for ending in ("bin", "offsets.npy"):
                assert (tmp_path / f"there.{ending}").read_bytes() == (tmp_path / f"here.{ending}").read_bytes()
        streamed = wb.count_pieces(iter(corpus), executor=client.get_executor())
        assert all_of(streamed) == all_of(counts)
