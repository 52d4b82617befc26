import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb


@pytest.fixture(scope="module", params=["byte", "char"])
def tokenizer(request, multilingual):
    return wb.TextTrainer(multilingual, unit=request.param, special_tokens=["<e>"]).train(1500).tokenizer()


@pytest.mark.kernels
@given(data=st.binary() | st.text().map(str.encode) | st.lists(st.sampled_from(b"\0\xd0\xb0\xe0\x90\xf0")).map(bytes))
def test_any_bytes_round_trip(tokenizer, data):
    ids = tokenizer.encode(data)
    assert tokenizer.decode_bytes(ids) == data
    assert tokenizer.encode_batch([data])[0].tolist() == ids
    tokens = tokenizer.tokenize(data)
    assert [data[start:stop] for start, stop in tokens.byte_offsets] == list(map(tokenizer.token_bytes, ids))


def test_threads_pickles_and_long_texts_give_the_same_ids(tokenizer, multilingual):
    expected = list(map(tokenizer.encode, multilingual))
    copy = pickle.loads(pickle.dumps(tokenizer))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(copy.encode, multilingual)) == expected
    assert [row.tolist() for row in copy.encode_batch(iter(multilingual * 3))] == expected * 3
    assert copy.encode("<e>".join(multilingual) + "<e>") == [id for row in expected for id in [*row, 1499]]


def test_a_tokenizer_does_not_change_with_its_trainer():
    trainer = wb.TextTrainer(["ababcd"]).train(257)
    tokenizer = trainer.tokenizer()
    trainer.rewind(0).force(*b"cd")
    assert tokenizer.encode("abcd") == [256, *b"cd"]
    assert tokenizer.vocab["ab"] == tokenizer.vocab[b"ab"] == 256
    for mapping in (tokenizer.vocab, tokenizer.special_tokens):
        with pytest.raises(TypeError):
            mapping["x"] = 1


def test_the_longest_special_token_matches_and_decodes_intact():
    tokenizer = wb.TextTrainer(["x<a><a>>.*"], special_tokens=["<a>", "<a>>", ".*", "[é中]"]).tokenizer()
    text = "<a>><a>.*x[é中]"
    assert tokenizer.encode(text) == [257, 256, 258, 120, 259]
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert tokenizer.decode(tokenizer.encode(text), skip_special_tokens=True) == "x"
    assert tokenizer.encode(text, special=False) == list(text.encode())


@pytest.mark.parametrize("special_tokens", ["<e>", [""], ["<e>", "<e>"]])
def test_bad_special_tokens_are_refused(special_tokens):
    with pytest.raises(ValueError, match="special.tokens"):
        wb.TextTrainer(["ab"], special_tokens=special_tokens)


def test_a_lone_surrogate_becomes_a_replacement_character_everywhere(tmp_path):
    (tmp_path / "a.jsonl").write_text(r'{"text": "\ud800"}')
    words = wb.TextTrainer()
    words.add_words({"\udc80": 1})
    for trainer in (words, wb.TextTrainer(["\ud800"]), wb.TextTrainer(wb.load_text(tmp_path))):
        tokenizer = trainer.train(258).tokenizer()
        assert tokenizer.token_label(257) == "\ufffd"
    assert tokenizer.encode("\udfff") == tokenizer.tokenize("\ud800").ids == [257]
    assert tokenizer.batch(["\ud800"])["input_ids"].tolist() == [[257]]
    assert wb.LongestMatchTrainer(["\ud800"]).tokenizer().encode("\udc00\ufffd") == [96, 96]


def test_tokens_show_literally_with_their_offsets():
    tokens = wb.TextTrainer(["x"], special_tokens=["</script>", "<b>"]).tokenizer().tokenize("é<b></script>")
    assert tokens == [r"\xc3", r"\xa9", "<b>", "</script>"]
    assert tokens.byte_offsets == [(0, 1), (1, 2), (2, 5), (5, 14)]
    assert tokens.offsets == [(0, 1), (0, 1), (1, 4), (4, 13)]
    assert "&lt;b&gt;" in tokens._repr_html_() and "</script>" not in tokens._repr_html_()


@pytest.mark.parametrize("kind", ["np", "pt"])
def test_byte_tokenizer_batches(kind, require_module):
    library = require_module("torch") if kind == "pt" else np
    tokenizer = wb.ByteTokenizer(max_seq_len=5)
    batch = tokenizer.batch(["a", "abé", ""], return_tensors=kind)
    assert {name: values.tolist() for name, values in batch.items()} == {
        "input_ids": [[257, 97, 258, 256, 256], [257, 97, 98, 0xC3, 258], [257, 258, 256, 256, 256]],
        "attention_mask": [[1, 1, 1, 0, 0], [1, 1, 1, 1, 1], [1, 1, 0, 0, 0]],
        "lengths": [3, 5, 2],
    }
    assert all(values.dtype == library.int64 for values in batch.values())
    for rows in (batch["input_ids"], list(batch["input_ids"])):
        assert tokenizer.decode(rows, skip_special_tokens=True) == ["a", "ab\ufffd", ""]
    assert tokenizer.decode(list(batch["input_ids"][0][:2])) == "<|BOS|>a"
    assert (tokenizer.vocab_size, tokenizer.encode("<|MASK|>")) == (260, [259])


@pytest.mark.parametrize(
    ("specials", "options", "rows"),
    [
        ([], {}, [[97, 98], [0, 0]]),
        (["<|endoftext|>", "<x>"], {"max_length": 1}, [[97], [256]]),
        (["<s>", "</s>", "<pad>"], {"max_length": 3}, [[97, 98], [258, 258]]),
        (["<s>", "</s>", "<pad>"], {"bos_id": 256, "add_special_tokens": False}, [[97, 98], [258, 258]]),
        (["<s>", "</s>", "<pad>"], {"pad_id": 0, "bos_id": 1, "eos_id": 2}, [[1, 97, 98, 2], [1, 2, 0, 0]]),
    ],
)
def test_batch_chooses_its_special_ids(specials, options, rows):
    tokenizer = wb.TextTrainer(["x"], special_tokens=specials).tokenizer()
    assert tokenizer.batch(["ab", ""], **options)["input_ids"].tolist() == rows


def test_batch_edges():
    tokenizer = wb.ByteTokenizer()
    assert tokenizer.batch([])["input_ids"].shape == (0, 0)
    with pytest.raises(TypeError, match=r"\[text\]"):
        tokenizer.batch("text")
    for options in ({"max_length": 1}, {"return_tensors": "tf"}, {"pad_id": 0.5}, {"eos_id": "1"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            tokenizer.batch(["a"], **options)


def test_extending_keeps_old_ids_and_resumes(tokenizer, samples, tmp_path):
    trainer = wb.TextTrainer(samples, base=tokenizer).train(1600)
    trainer.tokenizer().save_pretrained(tmp_path)
    extended = trainer.train(1800).tokenizer()
    assert tokenizer.vocab.items() < extended.vocab.items() and len(extended.vocab) == 1800
    assert extended.encoder.unreachable == []
    n_before, n_after = (sum(map(len, each.encode_batch(samples))) for each in (tokenizer, extended))
    assert n_after < n_before
    assert wb.resume(tmp_path, samples).train(1800).tokenizer().merges == extended.merges
    for options in ({"normalizer": "nfc"}, {"special_tokens": ["<new>"]}):
        with pytest.raises(ValueError, match="keeps the"):
            wb.TextTrainer(samples, base=tokenizer, **options)


def test_pruning_drops_the_leaves_that_save_least():
    tokenizer = wb.TextTrainer(["abc"] * 3 + ["xy"] * 2 + ["pq"], special_tokens=["<e>"]).train(261).tokenizer()
    corpus = ["abc", "pq", "pq", "pq", "ab"]
    kept = [[token for token in tokenizer.prune(corpus, size)[0].vocab if len(token) > 1] for size in (260, 259, 258)]
    assert kept == [[b"ab", b"abc", b"pq", b"<e>"], [b"ab", b"pq", b"<e>"], [b"pq", b"<e>"]]
    with pytest.raises(ValueError, match="vocab_size is 256, outside 257"):
        tokenizer.prune(corpus, 256)


@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match"])
def test_pruning_maps_ids_and_leaves_all_reachable(scheme, multilingual, tmp_path):
    trainer = wb.make_trainer(wb.TextCorpus(multilingual[::5]), scheme)
    tokenizer = trainer.train(trainer.vocab_size + 600).tokenizer()
    pruned, new_ids = tokenizer.prune(multilingual[-1:], tokenizer.vocab_size - 400)
    pruned.save_pretrained(tmp_path)
    pruned = wb.load_tokenizer(tmp_path)
    assert pruned.vocab_size == len(new_ids) == tokenizer.vocab_size - 400
    assert all(pruned.token_bytes(new) == tokenizer.token_bytes(old) for old, new in new_ids.items())
    assert pruned.encoder.unreachable == []
    assert pruned.decode(pruned.encode(multilingual[0])) == multilingual[0]


def test_a_bad_id_far_into_a_stream_is_placed_rightly():
    with pytest.raises(ValueError, match="position 70000 "):
        wb.ByteTokenizer().decode([1] * 70_000 + [1.5])


def test_counts_are_refused_by_name_where_documents_are_needed(tmp_path):
    counts = wb.count_pieces(["to be"])
    for call in (wb.LongestMatchTrainer, lambda corpus: wb.ByteTokenizer().encode_to_file(corpus, tmp_path / "a.bin")):
        with pytest.raises(TypeError, match="needs the documents of a text corpus, not <PieceCounts"):
            call(counts)
