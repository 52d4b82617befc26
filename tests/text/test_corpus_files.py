"""Files and folders as their real writers make them."""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import random
import tarfile
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import zstandard
from commands import workbench

import workbench as wb
from workbench.files import json_values

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXTS = ["Grüße", 'a "quoted"\tword\nand a line', "}\n{", "007"]
RECORDS = [{"id": at, "text": text} for at, text in enumerate(TEXTS)]
FRAME = pd.DataFrame(RECORDS)
JSON_LINES = FRAME.to_json(orient="records", lines=True).encode()
COMPRESSORS = {".gz": gzip.compress, ".zst": zstandard.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def read(name, content, **options):
    return list(wb.load_text(write(name, content), **options))


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("name", ["c4-train.00000-of-01024.json", "a.csv", "a.tsv", "a.txt"])
def test_any_text_format_is_read_in_several_frames_and_never_in_part(name, suffix):
    content, expected = {
        "json": (JSON_LINES, TEXTS),
        "csv": (FRAME.to_csv().encode(), TEXTS),
        "tsv": (FRAME.to_csv(sep="\t").encode(), TEXTS),
        "txt": ("Grüße\r\n".encode() * 9, ["Grüße\r\n" * 9]),
    }[name.rpartition(".")[2]]
    frames = COMPRESSORS[suffix](content[:21]) + COMPRESSORS[suffix](content[21:])
    assert read(name + suffix, frames) == expected
    for broken in (frames[:-5], content):
        with pytest.raises(ValueError, match=f"{name + suffix} is a truncated or damaged"):
            read(name + suffix, broken)


WRITERS = {
    "lines.json": lambda name: FRAME.to_json(name, orient="records", lines=True),
    "lines.jl": lambda name: FRAME.to_json(name, orient="records", lines=True),
    "part-00000": lambda name: FRAME.to_json(name, orient="records", lines=True),
    "array.json.zst": lambda name: FRAME.to_json(name, orient="records"),
    "indented.json": lambda name: FRAME.to_json(name, orient="records", indent=2),
    "array.jsonl": lambda name: FRAME.to_json(name, orient="records"),
    "from jq.json": lambda name: write(name, "\n".join(json.dumps(record, indent=2) for record in RECORDS)),
    "joined.jsonl": lambda name: write(name, "".join(f"\ufeff{json.dumps(record)}\r\n" for record in RECORDS)),
    "a.feather": FRAME.to_feather,
    "a.arrow": lambda name: pyarrow.feather.write_feather(FRAME, name, chunksize=3),
    "a.parquet.gzip": lambda name: FRAME.to_parquet(name, compression="gzip"),
    "000000_0": FRAME.to_parquet,
    "categories.parquet": FRAME.astype({"text": "category"}).to_parquet,
    "indexed.parquet": pd.DataFrame({"body": TEXTS}, index=[5, 1, 9, 2]).to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_is_told_by_its_content(name):
    WRITERS[name](name)
    assert list(wb.load_text(name)) == list(wb.load_text(".")) == TEXTS


@pytest.mark.parametrize("n_chars", [1, 3, 17, 64])
def test_json_does_not_depend_on_where_reading_pauses(n_chars, monkeypatch):
    monkeypatch.setattr(json_values, "_READ_CHARS", n_chars)
    rng = random.Random(n_chars)
    atoms = [12345.678e-9, -1234567, True, None, "é😀\\" * 9, {"a": [1, {"b": "]"}]}, [], float("-inf")]
    values = [0, *rng.choices(atoms, k=200)]
    for text in (json.dumps(values), json.dumps(values, indent=1), "\n".join(map(json.dumps, values))):
        Path("a.json").write_text(text)
        assert [value for _, value in json_values.json_records(Path("a.json"), "utf-8")] == values


@pytest.mark.parametrize(
    "content",
    ['{"name": "x"}', '{"content": 7}', "[1, 2]", '["a"]', "{ // note\n}", "", '{"a": 1}\nint main;'],
)
def test_json_without_records_of_text_stays_plain(content):
    write("code/a.py", "pass")
    write("code/b.json", content)
    assert list(wb.load_text("code")) == ["pass", content][: 1 + bool(content)]


def test_records_without_an_obvious_text_say_how_to_be_read():
    content = FRAME.rename(columns={"text": "body"}).to_json(orient="records")
    for name, text in (("a.json", content), ("b.json", FRAME.to_json())):
        with pytest.raises(ValueError, match=f"{name}.*column="):
            read(name, text)
    assert read("a.json", content, column="body") == TEXTS
    with pytest.raises(ValueError, match="no column 'bod'.*'id', 'body'"):
        read("a.json", content, column="bod")
    with pytest.raises(ValueError, match="a.json, line 1: broken JSON"):
        read("a.json", json.dumps(RECORDS)[:-9])


@pytest.mark.parametrize("at", [0, 2, 4])
def test_a_line_without_the_text_is_passed_over_only_if_the_column_is_named(at):
    content = "\n".join(map(json.dumps, [*RECORDS[:at], {"body": "a text too"}, *RECORDS[at:]]))
    with pytest.raises(ValueError, match=f"line {at + 1} has 'body'.*column='text'"):
        read("a.jsonl", content)
    with pytest.warns(UserWarning, match=f"passed over 1 without 'text', first line {at + 1}, which has 'body'"):
        assert read("a.jsonl", content, column="text") == TEXTS


def test_workers_drop_no_record_either():
    write("a.jsonl", '{"text": "a text"}\n' * 20_000 + '{"body": "a text too"}\n')
    with ThreadPoolExecutor(2) as pool, pytest.raises(ValueError, match="from byte.*column='text'"):
        wb.count_pieces(wb.load_text("a.jsonl"), executor=pool)


def test_a_small_shard_with_another_column_is_not_dropped():
    write("c/0.jsonl", '{"id": 1, "text": "a text"}\n' * 100)
    write("c/1.jsonl", '{"id": 2, "body": "a text too"}\n')
    with pytest.raises(ValueError, match="1.jsonl.*column="):
        wb.load_text("c")


def test_the_hubs_test_and_validation_shards_are_read_only_by_name():
    for split in ("train", "test", "validation"):
        pq.write_table(pa.table({"text": [split]}), write(f"c/data/{split}-00000-of-00001.parquet", ""))
    corpus = wb.load_text("c")
    assert list(corpus) == ["train"] and len(corpus.skipped) == 2
    assert list(wb.load_text("c/data/test-*")) == ["test"]
    assert list(wb.load_text(sorted(Path("c/data").iterdir()))) == ["test", "train", "validation"]


def test_folders_that_datasets_saves(require_module):
    datasets = require_module("datasets")
    dataset = datasets.Dataset.from_list(RECORDS)
    dataset.save_to_disk("one", num_shards=3)
    dataset.save_to_disk("one", num_shards=2)  # the first save's shards stay
    datasets.load_from_disk("one").map(lambda row: {"text": "mapped"})
    write("one/README.md", "words " * 9999)
    assert len([name for name in os.listdir("one") if name.endswith(".arrow")]) == 6
    assert list(wb.load_text("one")) == TEXTS
    datasets.DatasetDict(test=dataset.select([0]), train=dataset).save_to_disk("two")
    assert list(wb.load_text("two", column="text")) == list(wb.load_text("two")) == TEXTS
    assert "test" in {path.parent.name for path in wb.load_text("two").skipped}
    assert list(wb.load_text("two/test")) == TEXTS[:1]
    assert list(wb.load_text(["two/test", "two/train"])) == [TEXTS[0], *TEXTS]

    shard = wb.load_text("one").files[1]
    shard.write_bytes(shard.read_bytes()[:-30])
    with pytest.raises(ValueError, match="truncated or damaged Arrow"):
        list(wb.load_text("one"))
    shard.unlink()
    with pytest.raises(FileNotFoundError, match=f"lists {shard.name}, which is missing"):
        wb.load_text("one")


def archive(kind):
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w") as file:
            file.writestr("a.txt", "words " * 99)
    else:
        with tarfile.open(fileobj=content, mode=kind) as file:
            file.addfile(tarfile.TarInfo("a.txt"))
    return content.getvalue()


def test_what_lies_beside_shards_is_passed_over():
    write("c/data/0.jsonl.zst", zstandard.compress(JSON_LINES))
    pq.write_table(pa.table(FRAME), "c/data/1.parquet")
    pq.write_metadata(pa.table(FRAME).schema, "c/data/_metadata")
    for name in ("README.md", "LICENSE", "c.py", "metadata.json", "data/_SUCCESS"):
        write(f"c/{name}", "words " * 999)
    write("c/macros.xlsm", archive("zip"))
    write("c/model.unknown", b"\x00\x9f\xff\x01")
    write("c/labels.csv", "id,label\n1,x")
    with pytest.warns(UserWarning, match=r"no column 'text' or 'content': 1 file \(labels.csv\)"):
        corpus = wb.load_text("c")
    assert list(corpus) == TEXTS * 2 and len(corpus.skipped) == 9
    assert list(wb.load_text(["c/data", "c/README.md"]))[-1] == "words " * 999


def test_a_table_that_spark_wrote():
    frame = FRAME.assign(lang=["de", "pt/BR", "de", None])
    pq.write_to_dataset(pa.table(frame), "c", partition_cols=["lang"])
    pq.write_table(pa.table(FRAME), write("c/_temporary/0/part-9.parquet", ""))
    write("c/_delta_log/0.json", '{"add":{"path":"a"}}\n{"add":{"path":"b"}}\n')
    assert sorted(wb.load_text("c")) == sorted(TEXTS)
    assert list(wb.load_text("c/_temporary")) == TEXTS
    groups = wb.load_text("c", group_by="lang").groups
    assert {name: list(group) for name, group in groups.items()} == {
        "de": [TEXTS[0], TEXTS[2]],
        "pt/BR": [TEXTS[1]],
        "None": [TEXTS[3]],
    }
    with pytest.raises(ValueError, match="has no column 'language'"):
        wb.load_text("c", group_by="language")


def test_files_that_a_delta_table_removed_are_not_read():
    pq.write_table(pa.table({"text": ["old"]}), write("c/a.parquet", ""))
    pq.write_table(pa.table({"text": ["new"]}), write("c/b.parquet", ""))
    write("c/_delta_log/0.json", '{"add":{"path":"a.parquet"}}\n')
    assert list(wb.load_text("c")) == ["old"]
    write("c/_delta_log/1.json", '{"remove":{"path":"a.parquet"}}\n{"add":{"path":"b.parquet"}}\n')
    assert list(wb.load_text("c")) == list(wb.load_text("c/*.parquet")) == ["new"]
    assert list(wb.load_text(["c/a.parquet", "c/b.parquet"])) == ["old", "new"]


def test_an_empty_shard_may_be_named():
    shards = [write("0.json.gz", gzip.compress(b"")), write("1.json.gz", gzip.compress(JSON_LINES))]
    assert list(wb.load_text(shards, column="text")) == TEXTS


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_other_json_of_pandas_is_not_silently_plain(orient):
    with pytest.raises(ValueError, match="braces and all"):
        read("a.json", FRAME.to_json(orient=orient))


def test_a_readme_among_plain_files_is_text_and_unread_bytes_are_told_of():
    write("c/README.md", "about")
    write("c/a.py", "pass")
    write("c/.git/pack", "x" * 9999)
    assert sorted(wb.load_text("c")) == ["about", "pass"]
    write("c/all.zip", archive("zip"))
    with pytest.warns(UserWarning, match=r"most of the bytes.*all\.zip.*9 read"):
        wb.load_text("c")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tar.gz", archive("w:gz"), "a tar archive.*unpack"),
        ("a.tar", archive("w"), "a tar archive"),
        ("a.tgz", archive("w:gz"), "a tar archive.*unpack"),
        ("a.zip", archive("zip"), "a zip archive.*unpack"),
        ("a.docx", archive("zip"), "a Word document"),
        ("a.csv", archive("zip"), "a zip archive"),
        ("a.pdf", b"%PDF-1.4\n", "a PDF document"),
        ("a.jsonl", gzip.compress(JSON_LINES), r"end its name with \.gz"),
        ("a.parquet.gz", gzip.compress(FRAME.to_parquet()), "Parquet.*decompress"),
        ("a.pkl", pickle.dumps(TEXTS, 4), "a pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_named_binary_file_is_refused_as_what_it_is(name, content, message, encoding):
    with pytest.raises(ValueError, match=f"{name} is .*{message}"):
        read(name, content, encoding=encoding)


def test_counts_under_another_name_say_how_to_use_them():
    wb.count_pieces(TEXTS).save("counts.bin")
    with pytest.raises(ValueError, match=r"saved counts.*end its name with \.npz"):
        wb.load_text("counts.bin")


def test_records_below_a_comment_are_not_silently_plain():
    with pytest.raises(ValueError, match="braces and all"):
        read("a.json", "// exported\n" + json.dumps(RECORDS))


@pytest.mark.parametrize("stray", ["Fé", " fé ", "fé.", "fe\u0301", None])
def test_a_stray_group_gets_no_share_of_a_mix(stray):
    records = [{"text": "one", "lang": lang} for lang in ("fé", "de", stray)]
    corpus = wb.load_text(write("a.json", json.dumps(records)), group_by="lang")
    assert list(corpus.groups) == ["fé", "de", str(stray)]
    with pytest.raises(ValueError, match="group_by=.*corpus.groups"):
        wb.TextTrainer(corpus, temperature=0.3)
    assert wb.TextTrainer(corpus.groups, temperature=0.3).step().count == 3


def test_training_into_the_corpus_twice_gives_the_same_merges():
    write("c/a.txt", wb.load_sample().preview(3000))
    saved = []
    for _ in range(2):
        done = workbench("train", "c", "--out", "c/tok", "--vocab-size", "300", "--save-counts", "c/counts")
        assert done.returncode == 0, done.stderr
        saved.append(wb.load_tokenizer("c/tok").merges)
    assert saved[0] == saved[1]


def test_no_export_is_taken_for_text():
    write("c/a.txt", "low lower lowest")
    write("c/mine/merges.txt", "mine")
    for scheme in ("byte", "char", "longest_match"):
        trainer = wb.make_trainer(["low lower lowest"], scheme)
        tokenizer = trainer.train(trainer.vocab_size + 2).tokenizer()
        tokenizer.save_pretrained("c")
        for format in tokenizer.export_formats:
            with warnings.catch_warnings(action="ignore"):
                tokenizer.export(f"c/{scheme}/{format}", format)
    wb.ByteTokenizer().encode_to_file(["text " * 99], "c/ids.dat")
    assert list(wb.load_text("c")) == ["low lower lowest", "mine"]


def test_one_column_keeps_every_row_or_asks_which_is_the_header():
    texts = ["First sentence.", "Second; with, marks", "Third one"]
    assert read("a.csv", pd.Series(texts).to_csv(index=False, header=False)) == texts
    with pytest.raises(ValueError, match="column='apple'"):
        read("a.csv", "apple\npear\n")
    assert read("a.csv", "apple\npear\n", column="apple") == ["pear"]
    with pytest.raises(ValueError, match="line 2.*column='text'"):
        read("a.csv", "apple\ntext\npear\n")
    assert read("a.csv", "apple\ntext\npear\n", column="text") == read("a.csv", "\n\nText\npear\n") == ["pear"]
    with pytest.warns(UserWarning, match="title above the header"):
        assert read("a.csv", "Fruit of 2024\n\ntext\npear\n") == ["pear"]
    assert read("a.csv", "text\napple\ntext\npear\n") == ["apple", "text", "pear"]
    with pytest.raises(ValueError, match=r"name the file \.txt and pass lines=True"):
        read("a.csv", "Yes, it is.\nNo, it is not.\n")


@pytest.mark.parametrize("n_before", [0, 30_000])
@pytest.mark.parametrize("header", ["id\ttext", "text"])
@pytest.mark.parametrize("cells", [['"Whole"', '"Hello," she said.'], ['"never closed', "next"]])
def test_quotes_between_tabs_are_text_unless_they_follow_the_rules(cells, header, n_before):
    texts = ["plain text"] * n_before + cells
    start = "1\t" if "\t" in header else ""
    assert read("a.tsv", "\n".join([header, *(start + text for text in texts)])) == texts


def test_a_quote_that_may_swallow_rows_is_refused():
    for table, cell, lines in [
        ('id\ttext\n1\t"open\n2\tplain\n3\t5"\n', "open\n2\tplain\n3\t5", ['"open', "plain", '5"']),
        ('text\n"open\n5"\n', "open\n5", ['"open', '5"']),
    ]:
        with pytest.raises(ValueError, match="quoted=True.*quoted=False"):
            read("a.tsv", table)
        assert read("a.tsv", table, quoted=True) == [cell]
        assert read("a.tsv", table, quoted=False) == lines
    with pytest.raises(ValueError, match="in the row from line 3 on"):
        read("a.tsv", FRAME.to_csv(sep="\t").partition(" line")[0])


def test_a_column_is_read_from_any_file_that_has_it():
    write("c/a.txt", "lang\tsentence\nde\tJa, bitte\nen\tYes, please\n")
    write("c/notes.txt", "A word:\nsentence\n")
    assert list(wb.load_text("c/a.txt", column="sentence")) == ["Ja, bitte", "Yes, please"]
    assert list(wb.load_text("c", column="sentence", group_by="lang").groups) == ["de", "en"]
    with pytest.raises(ValueError, match="no column 'language'; pass group_by= with one of 'lang'"):
        wb.load_text("c", column="sentence", group_by="language")
    with pytest.raises(ValueError, match=r"no tables with 'body'.*a\.txt"):
        wb.load_text("c", column="body")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "hex"}, "'hex' is unknown as a text encoding"),
        ({"encoding": "rot13"}, "unknown as a text encoding"),
        ({"encoding": "idna"}, "unknown as a text encoding"),
        ({"encoding": "utf-16"}, "such as 'utf-16-le'"),
        ({"column": ["a", "b"]}, "the name of one column"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        read("a.txt", "text".encode("utf-16-le"), **options)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_links_that_lead_nowhere():
    write("c/a.txt", "text")
    os.symlink("self.txt", "c/self.txt")
    os.symlink(".", "c/loop")
    with pytest.raises(FileNotFoundError, match=r"lead nowhere: 1 file \(self.txt\)"):
        wb.load_text("c")
    assert list(wb.load_text(["c/a.txt"])) == ["text"]
    with pytest.raises(FileNotFoundError, match="self.txt is a link to self.txt"):
        wb.load_text("c/self.txt")
    os.remove("c/self.txt")
    assert list(wb.load_text("c")) == ["text"]


def test_a_chat_with_nested_content_is_plain_text_in_a_corpus_of_code():
    chat = '[{"content": "hi"}, {"content": [{"type": "text"}]}]'
    write("code/a.py", "print(1)\n" * 9)
    write("code/chat.json", chat)
    with pytest.warns(UserWarning, match="read whole.*chat.json"):
        assert list(wb.load_text("code")) == ["print(1)\n" * 9, chat]


def test_nested_content_neither_hides_a_text_beside_it_nor_passes_in_silence():
    write("a.json", '[{"text": "one", "content": [1]}, {"text": "two", "content": [2]}]')
    with pytest.raises(ValueError, match="which column holds the text"):
        list(wb.load_text("a.json"))
    write("b.txt", '{"content": [1]}\n{"content": [2]}\n')
    with pytest.raises(ValueError, match="b.txt.*column="):
        wb.load_text("b.txt")


def test_groups_from_places_far_apart_are_named_from_their_own_folders():
    for name in ("home/me/books/a.txt", "home/me/books/old/b.txt", "data/web/c.txt", "data/de/web/c.txt"):
        write(name, f"the text of {name}\n" * 3)
    assert list(wb.load_text(["home/me/books", "data/web/*.txt"]).groups) == [
        "books/a.txt",
        "books/old/b.txt",
        "web/c.txt",
    ]
    assert list(wb.load_text(["data/web", "data/de/web"]).groups) == ["web/c.txt", "de/web/c.txt"]


def test_a_run_that_named_its_groups_from_the_shared_folder_resumes():
    for name in ("home/me/books/a.txt", "data/web/c.txt"):
        write(name, "".join(f"line {at} of {name}\n" for at in range(200)))
    options = {"weights": {"home": 3}, "superwords_from": 262}
    earlier = wb.TextTrainer(wb.load_text(".").hold_out(0.1)[0], **options)
    earlier.train(260).tokenizer().save_pretrained("run")
    details = json.loads(Path("run/workbench.json").read_text())
    del details["run"]["hold_out"]  # Such a run is older than this key.
    write("run/workbench.json", json.dumps(details))
    resumed = wb.resume("run", wb.load_text(["data/web", "home/me/books"]).hold_out(0.1)[0])
    assert resumed.train(280).merges == earlier.train(280).merges


def test_splits_with_a_suffix_are_splits_too():
    for split in ("train_sft", "test_sft"):
        pq.write_table(pa.table({"text": [split]}), write(f"c/{split}-00000-of-00001.parquet", ""))
    assert list(wb.load_text("c")) == ["train_sft"]


def test_the_unfinished_rows_of_a_spark_job_are_read_only_if_their_folder_is_named():
    write("job/_temporary/0/part-0.txt", "unfinished")
    with pytest.raises(ValueError, match="the corpus is empty.*passed over 1 file"):
        wb.load_text("job")
    assert list(wb.load_text("job/_temporary")) == list(wb.load_text("job/_temporary/*/*")) == ["unfinished"]


def test_a_folder_of_notices_is_a_corpus_and_no_paperwork(tmp_path):
    for number in range(20):
        (tmp_path / f"notice_{number}.txt").write_text(f"Notice {number} is hereby given.")
    (tmp_path / "sources.csv").write_text("id,text\n1,gazette\n")
    assert len(list(wb.load_text(tmp_path))) == 21


def test_a_numbered_row_that_says_text_is_no_header(tmp_path):
    (tmp_path / "words.csv").write_text(",word\n0,text\n1,apple\n")
    with pytest.raises(ValueError, match="column="):
        wb.load_text(tmp_path / "words.csv")
    assert list(wb.load_text(tmp_path / "words.csv", column="word")) == ["text", "apple"]


def test_rows_without_a_group_are_refused_however_that_is_written(tmp_path):
    (tmp_path / "rows.csv").write_text("lang,text\nen,hello\n,zzzz\n")
    records = [{"lang": "en", "text": "hello"}, {"lang": float("nan"), "text": "zzzz"}]
    for corpus in (wb.load_text(tmp_path / "rows.csv", group_by="lang"), wb.TextCorpus(records, group_by="lang")):
        with pytest.raises(ValueError, match="name no group"):
            wb.TextTrainer(corpus, temperature=0)
