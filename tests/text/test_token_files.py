"""`encode_to_file`."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.text import streaming, token_files
from workbench.text.corpus import sources, text_corpus


@pytest.fixture(scope="module")
def tokenizer(multilingual):
    return wb.TextTrainer(multilingual, special_tokens=["<e>"]).train(900).tokenizer()


def documents_in(path, dtype="<u2"):
    ids = np.fromfile(path, dtype)
    offsets = np.load(path.with_suffix(".offsets.npy"))
    assert (offsets[0], offsets[-1]) == (0, len(ids))
    return [part.tolist() for part in np.split(ids, offsets[1:-1])]


@pytest.mark.parametrize("name", [None, "mistral-v1", "qwen"])
def test_long_documents_stream_to_the_ids_of_encode(name, tokenizer, model_files, multilingual, tmp_path):
    tokenizer = wb.load_tokenizer(model_files(name)) if name else tokenizer
    documents = ["", *multilingual[-30:], "", "a<e>b", ""]
    with mock.patch.object(sources, "READ_CHARS", 1000):
        path = tokenizer.encode_to_file(
            iter(documents), tmp_path / "new" / "train.bin", separator=tokenizer.vocab_size - 1, special=True
        )
    expected = [[*tokenizer.encode(text), tokenizer.vocab_size - 1] for text in documents]
    assert documents_in(path, "<u4" if name == "qwen" else "<u2") == expected


def test_workers_write_the_same_file(tokenizer, multilingual, tmp_path, require_module):
    for number, text in enumerate(multilingual[-20:]):
        (tmp_path / f"{number}.txt").write_text(text, "utf-8")
    corpus = wb.load_text(tmp_path, lines=True)
    expected = [tokenizer.encode(text) for text in corpus]
    with ThreadPoolExecutor(3) as pool:
        assert documents_in(tokenizer.encode_to_file(corpus, tmp_path / "a.bin", executor=pool)) == expected
    distributed = require_module("distributed")
    with distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        path = tokenizer.encode_to_file(corpus, tmp_path / "a.bin", executor=client.get_executor())
    assert documents_in(path) == expected


@pytest.mark.parametrize("name", [None, "mistral-v1"])
def test_workers_share_one_plain_file(name, tokenizer, model_files, multilingual, tmp_path, monkeypatch):
    monkeypatch.setattr(text_corpus, "_MIN_PART_BYTES", 1)
    tokenizer = wb.load_tokenizer(model_files(name)) if name else tokenizer
    documents = ["first", "<e>".join(multilingual[-20:]), "last"]
    for number, text in enumerate(documents):
        (tmp_path / f"{number}.txt").write_bytes(text.encode())
    with ThreadPoolExecutor(2) as pool, mock.patch.object(pool, "submit", wraps=pool.submit) as submit:
        path = tokenizer.encode_to_file(wb.load_text(tmp_path), tmp_path / "a.bin", separator=7, executor=pool)
    assert submit.call_count > 8
    assert documents_in(path) == [[*tokenizer.encode(text), 7] for text in documents]


def test_what_cannot_be_parted_is_streamed_here(tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr(token_files, "_SHARD_BYTES", 9)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"one two"))
    pool = mock.Mock()
    with pytest.warns(UserWarning, match="encoded here"):
        path = tokenizer.encode_to_file(wb.load_text(tmp_path / "a.gz"), tmp_path / "a.bin", executor=pool)
    assert documents_in(path) == [tokenizer.encode("one two")]
    path = tokenizer.encode_to_file(iter(["two"]), tmp_path / "a.bin", executor=pool)
    assert documents_in(path) == [tokenizer.encode("two")]
    assert not pool.submit.called


def test_a_failure_leaves_the_earlier_files(tokenizer, tmp_path):
    def broken():
        yield from ["text " * 100_000] * 3
        raise OSError("the disk is gone")

    path = tokenizer.encode_to_file(["one"], tmp_path / "train.bin")
    with pytest.raises(OSError, match="is gone"):
        tokenizer.encode_to_file(broken(), path)
    assert documents_in(path) == [tokenizer.encode("one")]
    assert sorted(each.name for each in tmp_path.iterdir()) == [".workbench-manifest", "train.bin", "train.offsets.npy"]


def test_files_that_differ_in_their_suffix_have_offsets_of_their_own(tmp_path):
    for name, text in [("wiki.train", "three"), ("wiki.val", "one")]:
        wb.ByteTokenizer().encode_to_file([text], tmp_path / name)
    assert np.load(tmp_path / "wiki.train.offsets.npy").tolist() == [0, 5]
    assert np.load(tmp_path / "wiki.val.offsets.npy").tolist() == [0, 3]
    (tmp_path / "a.txt").write_text("text")
    assert list(wb.load_text(tmp_path)) == ["text"]


def test_the_ids_never_take_the_place_of_their_corpus(tokenizer, tmp_path):
    (tmp_path / "a.txt").write_text("one")
    with pytest.raises(ValueError, match="is a file of the corpus"):
        tokenizer.encode_to_file(wb.load_text(tmp_path), tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text() == "one"


def test_the_type_is_the_narrowest_and_negative_ids_are_refused(tmp_path):
    for last_id, dtype in [(65_535, "<u2"), (65_536, "<u4")]:
        wide = wb.ByteTokenizer().with_special_tokens({"<z>": last_id})
        assert documents_in(wide.encode_to_file(["a<z>"], tmp_path / "a.bin"), dtype) == [[97, last_id]]
    with pytest.raises(ValueError, match="separator"):
        wb.ByteTokenizer().encode_to_file(["a"], tmp_path / "a.bin", separator=260)
    longest = wb.LongestMatchTrainer(["abc"]).tokenizer()
    with pytest.raises(ValueError, match="with_non_negative_ids"):
        longest.encode_to_file(["a"], tmp_path / "a.bin")
    assert documents_in(longest.with_non_negative_ids().encode_to_file(["ab"], tmp_path / "a.bin")) == [[1, 2]]


@pytest.mark.parametrize("n_workers", [0, 2])
def test_a_document_that_quotes_the_separator_gets_no_second_one(n_workers, tmp_path):
    tokenizer = wb.TextTrainer(["x"], special_tokens=["<e>", "<user>"]).tokenizer()

    def ids(**options):
        with ThreadPoolExecutor(2) as pool:
            executor = pool if n_workers else None
            return documents_in(
                tokenizer.encode_to_file(["<user><e>"], tmp_path / "a.bin", executor=executor, **options)
            )

    assert ids(separator=256) == [[257, *b"<e>", 256]]
    assert ids(separator=256, special=True) == [[257, 256, 256]]
    assert ids(separator=256, special=False) == [[*b"<user><e>", 256]]
    assert ids() == [[257, 256]]


def test_longest_match_keeps_a_quoted_separator_as_text_too(tmp_path):
    tokenizer = wb.LongestMatchTrainer(["abc"]).tokenizer().with_non_negative_ids()
    path = tokenizer.encode_to_file(["a<|EOS|>"], tmp_path / "a.bin", separator=tokenizer.eos_id)
    assert documents_in(path) == [[*tokenizer.encode("a<|EOS|>", special=False), tokenizer.eos_id]]


@given(
    st.lists(st.sampled_from(["", "a", "quoted <|BOS|> and <|EOS|>", "one two three " * 9]), max_size=6),
    st.sampled_from([None, "<|BOS|>", 257]),
    st.sampled_from([None, "<|EOS|>"]),
    st.integers(1, 60),
)
def test_a_prefix_and_a_separator_frame_each_document(tmp_path_factory, documents, prefix, separator, block_bytes):
    path = tmp_path_factory.getbasetemp() / "framed.bin"
    with mock.patch.object(sources, "READ_CHARS", 20), mock.patch.object(streaming, "BLOCK_BYTES", block_bytes):
        wb.ByteTokenizer().encode_to_file(documents, path, prefix=prefix, separator=separator)
    expected = []
    for text in documents:
        ids = text.encode() if prefix else text.encode().replace(b"<|BOS|>", b"\1")
        ids = ids if separator else ids.replace(b"<|EOS|>", b"\2")
        expected.append([257] * bool(prefix) + [{1: 257, 2: 258}.get(id, id) for id in ids] + [258] * bool(separator))
    assert documents_in(path) == (expected or [[]])


def test_workers_put_one_prefix_before_a_document_that_they_share(tokenizer, multilingual, tmp_path):
    text = "".join(multilingual) * 2
    (tmp_path / "long.txt").write_bytes(text.encode())
    with ThreadPoolExecutor(2) as pool:
        path = tokenizer.encode_to_file(wb.load_text(tmp_path), tmp_path / "a.bin", prefix="<e>", executor=pool)
    assert documents_in(path) == [[899, *tokenizer.encode(text)]]
    with pytest.raises(ValueError, match="prefix: '<bos>' is not a token"):
        tokenizer.encode_to_file(["a"], path, prefix="<bos>")


@pytest.mark.filterwarnings("ignore:this vocabulary lacks")
@pytest.mark.parametrize("has_workers", [False, True])
def test_an_error_names_the_file_and_the_document(has_workers, model_files, tmp_path):
    lacking = wb.load_tokenizer(model_files("SmolLM2-135M-Instruct"))
    lines = [f"This is line number {number} of many.\n" for number in range(1, 30_001)]
    (tmp_path / "a.txt").write_text("".join(lines))
    (tmp_path / "b.txt").write_text("".join([*lines[:25_000], "a stray \x04\n", *lines[25_000:]]))
    with ThreadPoolExecutor(2) as pool:
        executor = pool if has_workers else None
        with pytest.raises(ValueError, match=r"b\.txt, document 25,001: .* byte 0x04"):
            lacking.encode_to_file(wb.load_text(tmp_path, lines=True), tmp_path / "a.bin", executor=executor)
        with pytest.raises(ValueError, match="document 3: "):
            lacking.encode_to_file(["a", "long " * 200_000, "\x04"], tmp_path / "a.bin", executor=executor)
    assert not (tmp_path / "a.bin").exists()
