import copy
import gzip
import json
import os
import pickle
import pickletools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import workbench as wb
from workbench.text.corpus import sources

TEXTS = ["NA", "007", "null", 'é, "quoted";\ttwo\nlines', "1,5"]
QUOTED = ['"' + text.replace('"', '""') + '"' for text in TEXTS]
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


def read(folder, name, content, **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(wb.load_text(folder / name, **options))


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def table(separator, header=("id", "text")):
    return separator.join(header) + "\r\n" + "".join(f"1{separator}{cell}\r\n" for cell in QUOTED)


JSON_LINES = "\n\n".join(json.dumps({"id": 1, "text": text}) for text in [*TEXTS, None, ""])
TABLES = {
    "a.csv": table(","),
    "semicolons [u8] é.Csv": "\ufeff" + table(";", (" ID", "Text ")) + ";\n\n",
    "typed.csv": table(", "),
    "tabs.csv": table("\t"),
    "stated.csv": "sep=|\n" + table("|"),
    "title.csv": "Exported today,\n,\n" + table(","),
    "one column.csv": "\n".join(["text", *QUOTED]),
    "a.tsv.gz": gzip.compress(table("\t").encode()),
    "a.jsonl": "\ufeff" + JSON_LINES,
    "strings.ndjson": "\r\n".join(map(json.dumps, TEXTS)),
    "a.JSONL.GZ": gzip.compress(JSON_LINES.encode()),
    "a.parquet": parquet(id=range(6), content=[*TEXTS, None]),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_give_their_cells_as_written(name, tmp_path):
    assert read(tmp_path, name, TABLES[name]) == TEXTS


def test_a_plain_file_keeps_its_line_ends_and_loses_its_byte_order_mark(tmp_path):
    text = "a\r\n\r\nb\0\u2028é\n"
    assert read(tmp_path, "a.TXT", "\ufeff" + text) == read(tmp_path, "a.gz", gzip.compress(text.encode())) == [text]
    assert read(tmp_path, "a.py", text, lines=True) == ["a", "b\0\u2028é"]


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
@pytest.mark.parametrize(("name", "text"), [("a.txt", "café"), ("a.csv", "text\ncafé"), ("a.jsonl", '"café"')])
def test_another_encoding_must_be_named(name, text, encoding, tmp_path):
    with pytest.raises(ValueError, match=f"{name}.*encoding="):
        read(tmp_path, name, text.encode(encoding))
    assert read(tmp_path, name, text.encode(encoding), encoding=encoding) == ["café"]


BROKEN = [
    ("a.csv", "id,body\n1,x", {}, "'id', 'body'"),
    ("a.csv", "id,kind,body\n1,text,x\n2,image,y", {}, "'id', 'kind', 'body'"),
    ("a.csv", "id,kind,body\n1,text,x\n2,image,y", {"column": "text"}, "no column 'text'.*'id', 'kind', 'body'"),
    ("a.csv", "text,content\nx,y", {}, "'text', 'content'"),
    ("a.csv", "Body,BODY\nx,y", {"column": "body"}, "several columns"),
    ("a.csv", "id,text\n1,a\n2,b,c", {}, "line 3: 3 cells"),
    ("a.csv", 'id,text\n1,"a\n2,b', {}, "line 3"),
    ("a.csv", "id,text\n", {}, "holds no text"),
    ("a.jsonl", '{"text": "a"}\n{"text": ', {}, "line 2: broken JSON"),
    ("a.jsonl", '{"id": 1, "body": "a"}\n{"error": "x"}', {"column": "text"}, "no column 'text'.*'body', 'error'"),
    ("a.jsonl", '{"text": 7}', {}, "line 1: expected text"),
    ("a.jsonl", "[" * 100_000, {}, "line 1"),
    ("a.parquet", parquet(a=["x"], b=["y"]), {"column": "c"}, "'a', 'b'"),
    ("a.parquet", parquet(text=["x"])[:-9], {}, "truncated"),
    ("a.parquet", parquet(text=pa.array([b"\xff"]).view(pa.string())), {}, "damaged"),
    ("a.txt.gz", gzip.compress(b"text" * 99)[:-9], {}, "truncated"),
    ("a.txt", "x", {"column": "text"}, "has no columns"),
    ("a.txt", "", {}, "holds no text"),
    *((name, LFS, {}, "Git LFS pointer") for name in ("a.txt", "a.csv", "a.jsonl.gz", "a.parquet")),
]


@pytest.mark.parametrize(("name", "content", "options", "message"), BROKEN, ids=range(len(BROKEN)))
def test_a_bad_file_is_named_with_the_cause(name, content, options, message, tmp_path):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read(tmp_path, name, content, **options)


def test_folders_globs_and_lists(tmp_path):
    folder = tmp_path / "é [u8]"
    for name in ["10.txt", "2.TXT", "sub/c.py", ".DS_Store", ".git/HEAD", ".ipynb_checkpoints/a.txt", "photo.JPG"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    corpus = wb.load_text(folder)
    assert list(corpus) == list(corpus.groups) == ["2.TXT", "10.txt", "sub/c.py"]
    assert corpus.summary() == {"files": 3, "skipped": 4, "documents": 3, "groups": 3, "characters": 19, "bytes": 19}
    assert "passed over 4 files" in repr(corpus)
    assert list(wb.load_text([f"{folder}/**/*.py", folder / "10.txt", folder / "sub"])) == ["sub/c.py", "10.txt"]
    with pytest.raises(FileNotFoundError, match="missing"):
        wb.load_text(tmp_path / "missing")
    with pytest.raises(TypeError, match="load_text"):
        wb.TextTrainer(str(folder))


def test_groups_by_a_column(tmp_path):
    (tmp_path / "a.csv").write_text("lang,text\nen,one\nde,eins\nen,two\n")
    groups = wb.load_text(tmp_path, group_by="lang").groups
    assert {name: list(group) for name, group in groups.items()} == {"en": ["one", "two"], "de": ["eins"]}


@pytest.mark.parametrize("one_document", [False, True])
def test_the_held_out_part_is_seeded_and_takes_its_share(one_document):
    lines = [f"line {number}\n" for number in range(5000)]
    corpus = wb.TextCorpus(["".join(lines)] if one_document else lines)
    training, held_out = ("".join(part).splitlines(True) for part in corpus.hold_out(0.2, seed=1))
    assert sorted(training + held_out) == sorted(lines)
    assert 900 < len(held_out) < 1100
    assert "".join(corpus.hold_out(0.2, seed=1)[1]) == "".join(held_out) != "".join(corpus.hold_out(0.2, seed=2)[1])


@pytest.fixture
def corpora(tmp_path):
    """One in memory, one of files, and one that is narrowed to a group and split twice."""
    rows = [f"{lang},{lang} número {number}\n" for number in range(200) for lang in ("en", "de")]
    (tmp_path / "a.csv").write_text("lang,body\n" + "".join(rows), "latin-1")
    (tmp_path / "photo.jpg").touch()
    table = wb.load_text(tmp_path, column="body", group_by="lang", encoding="latin-1")
    lines = wb.load_text(tmp_path, column="body", lines=True, encoding="latin-1")
    narrowed = table.groups["de"].hold_out(0.5)[0].hold_out(0.3, seed=1)[1]
    in_memory = wb.TextCorpus({"a": rows[:50], "b": rows[50:]})
    return [in_memory, in_memory.groups["b"].hold_out()[1], table, lines, narrowed]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda corpus: pickle.loads(pickle.dumps(corpus))])
def test_a_copy_or_pickle_is_the_same_corpus_without_its_counts(duplicate, corpora):
    for corpus in corpora:
        wb.TextTrainer(corpus)
        twin = duplicate(corpus)
        assert list(twin) == list(corpus) != []
        assert list(twin.groups) == list(corpus.groups)
        assert (repr(twin), twin.files, twin.skipped) == (repr(corpus), corpus.files, corpus.skipped)
        assert corpus.edition.counted and not twin.edition.counted


def test_a_pickle_names_no_inner_module_and_reads_no_file(corpora, tmp_path):
    (tmp_path / "a.csv").unlink()
    pickled = pickle.dumps(corpora, protocol=2)
    names = {argument for opcode, argument, _ in pickletools.genops(pickled) if opcode.name == "GLOBAL"}
    assert names == {"workbench unpickle"}
    assert pickle.loads(pickled)[-1].files == [tmp_path / "a.csv"]


def test_a_pickle_from_before_repeats_were_dropped_keeps_its_split_and_its_quotes(tmp_path):
    (tmp_path / "a.tsv").write_text("text\n" + '"open\nclose"\n' * 9)
    options = {"layout": "always_quoted", "encoding": "utf-8", "lines": False, "column": None, "group_column": None}
    data = {
        "sources": [{"number": 0, "group": "a.tsv", "path": str(tmp_path / "a.tsv"), **options}],
        "selections": [{"share": 0.3, "seed": "0 0", "cuts": [[0, "a.tsv", 0, 2048, 0]], "held_out": True}],
        "group": None,
        "former": [],
        "skipped": [],
    }
    assert list(wb.unpickle("corpus", data)) == ["open\nclose"] * 3


@pytest.mark.parametrize(("n", "n_shards"), [(1, 1), (2, 2), (9, 3)])
def test_shards_share_out_the_held_out_part_and_leave_the_counts_behind(n, n_shards):
    corpus = wb.TextCorpus({group: [f"{group}{number}" for number in range(50)] for group in "abc"})
    wb.TextTrainer(corpus)
    held_out = corpus.hold_out(0.3)[1]
    assert corpus.edition.counted and not held_out.edition.counted
    wb.TextTrainer(held_out)
    shards = pickle.loads(pickle.dumps(held_out.shards(n)))
    assert len(shards) == n_shards and not any(shard.edition.counted for shard in shards)
    assert sorted(fragment for shard in shards for fragment in shard.fragments()) == sorted(held_out.fragments())


@pytest.mark.parametrize("n_chars", [1, 2, 3, 100])
def test_words_do_not_depend_on_where_reading_pauses(n_chars, monkeypatch):
    monkeypatch.setattr(sources, "READ_CHARS", n_chars)
    assert wb.TextCorpus(["one two\n three\n", "four", "five  six\nseven"]).n_words == 7


@pytest.mark.parametrize("later", ["lang,text\nen,one one\nde,zwo zwo\n", "lang,text\nen,a b c d e\nfr,un\nit,uno\n"])
def test_what_is_measured_follows_the_files(later, tmp_path):
    def figures(corpus):
        groups = wb.analysis.by_group(tokenizer, corpus).to_dict("list")
        bits = wb.analysis.bits_per_byte(tokenizer, corpus, other), wb.analysis.bits_per_byte(tokenizer, other, corpus)
        return corpus.summary(), corpus.size, wb.analysis.summary(tokenizer, corpus), groups, bits

    path = tmp_path / "notes.csv"
    path.write_text("lang,text\nen,one two\nde,ein zwo\n")
    os.utime(path, (0, 0))
    corpus, other = wb.load_text(path, group_by="lang"), wb.TextCorpus(["one two one two"])
    tokenizer = wb.TextTrainer(other).train(260).tokenizer()
    before = figures(corpus)
    path.write_text(later)
    assert before != figures(corpus) == figures(wb.load_text(path, group_by="lang"))
