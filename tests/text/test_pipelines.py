"""Any `tokenizer.json` from the stages that we read, against tokenizers."""

import json
import random
import unicodedata
from unittest import mock

import pytest
import random_pipelines
from tokenizers import Tokenizer, normalizers, pre_tokenizers

import workbench as wb
from workbench.text.corpus import sources
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.normalizers import NAMED
from workbench.text.pipeline.pre_tokenizers import Punctuation

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False}


def case(seed, folder):
    rng = random.Random(seed)
    payload = random_pipelines.payload(rng)
    added = [entry["content"] for entry in payload["added_tokens"]]
    path = folder / f"my-bpe-{seed}.json"
    path.write_text(json.dumps(payload))
    texts = [random_pipelines.text(rng, added) for _ in range(20)]
    ours = wb.load_tokenizer(path)
    return path, [spellable(text, ours, payload) for text in texts]


def spellable(text, ours, payload):
    """The longest start of a text that encodes. Some random models lack an unknown token, and refuse a character."""
    try:
        ours.encode(text)
        ours.encode(text, special=False)
    except ValueError as error:
        assert "no token for the character" in str(error) and payload["model"]["unk_token"] is None
        return spellable(text[:-1], ours, payload)
    return text


@pytest.mark.kernels
@pytest.mark.parametrize("first_seed", [0, 40, 80])
def test_random_pipelines_agree_with_tokenizers_as_opened_saved_and_exported(first_seed, tmp_path):
    for seed in range(first_seed, first_seed + 40):
        path, texts = case(seed, tmp_path)
        peer = Tokenizer.from_file(str(path))
        wb.load_tokenizer(path).save_pretrained(tmp_path / "saved")
        ours = wb.load_tokenizer(tmp_path / "saved")
        exported = Tokenizer.from_file(str(ours.export(tmp_path / "exported", "huggingface")))
        for text, row in zip(texts, ours.encode_batch(texts), strict=True):
            ids = peer.encode(text, add_special_tokens=False).ids
            tokens = ours.tokenize(text)
            assert ids == ours.encode(text) == row.tolist() == tokens.ids, (seed, text)
            assert ours.encode(text, add_special_tokens=True) == peer.encode(text).ids, (seed, text)
            assert all(0 <= start < stop <= len(text) for start, stop in tokens.offsets), (seed, text)
            assert ours.decode(ids) == peer.decode(ids, skip_special_tokens=False), (seed, text)
            assert exported.decode(ids) == peer.decode(ids), (seed, text)
            pair, own_pair = peer.encode(text, "ab"), exported.encode(text, "ab")
            assert (own_pair.ids, own_pair.type_ids) == (pair.ids, pair.type_ids), (seed, text)
        peer.encode_special_tokens = True
        expected = [encoding.ids for encoding in peer.encode_batch(texts, add_special_tokens=False)]
        assert [ours.encode(text, special=False) for text in texts] == expected, seed


def test_random_pipelines_as_tokenizers_1_saves_them(in_peer, tmp_path):
    code = """
        from tokenizers import Tokenizer
        result = {}
        for path, texts in given:
            try:
                tokenizer = Tokenizer.from_file(path)
                compiled = tokenizer.compile()
            except Exception:  # it has fewer combinations of stages
                continue
            tokenizer.save(path + ".new")
            result[path] = [list(map(int, compiled.encode(text).ids)) for text in texts]
    """
    cases = {str(path): texts for path, texts in (case(seed, tmp_path) for seed in range(200, 300))}
    results = in_peer(code, list(cases.items()))
    n_agreeing = 0
    for path, expected in results.items():
        old = [encoding.ids for encoding in Tokenizer.from_file(path).encode_batch(cases[path])]
        if old == expected:  # where the two releases differ there is no one truth
            assert json.loads((tmp_path / f"{path}.new").read_text())["version"] == "2.0"
            ours = wb.load_tokenizer(f"{path}.new")
            assert [ours.encode(text, add_special_tokens=True) for text in cases[path]] == expected, path
            n_agreeing += 1
    assert n_agreeing > 30


def test_a_long_document_streams_with_the_counts_of_the_whole(tmp_path):
    for seed in range(300, 330):
        path, texts = case(seed, tmp_path)
        tokenizer = wb.load_tokenizer(path)
        document = " a b ".join(texts * 6)
        if json.loads(path.read_text())["model"]["unk_token"] is None and tokenizer.scheme == "char":
            continue  # the joined texts may have a character that it refuses
        with mock.patch.object(sources, "READ_CHARS", 97):
            usage = tokenizer.encoder.usage([document])
        assert (usage.n_tokens, usage.n_atoms) == (len(tokenizer.encode(document)), len(document.encode())), seed


@pytest.mark.parametrize("name", ["nfc", "nfd", "nfkc", "nfkd", "lowercase", "strip_accents"])
def test_every_character_is_normalized_as_in_tokenizers(name):
    chars = [chr(code) for code in range(0x1FC00) if unicodedata.category(chr(code)) not in ("Cn", "Cs", "Co")]
    chars = [char for char in chars if not "\u3400" <= char <= "\u9fff"]
    text = "".join(f"{char} e\u0345{char}\u0334 \u1100{char}" for char in chars)
    peer = getattr(normalizers, NAMED[name].kind)()
    assert NAMED[name].apply(Block.of([text.encode()])).texts()[0].decode().split(" ") == peer.normalize_str(
        text
    ).split(" ")


@pytest.mark.parametrize("name", ["nfc", "nfd", "lowercase", "strip_accents"])
def test_an_accent_finds_its_letter_after_any_run_of_ascii(name):
    texts = ["E" * n_before + accent + "e" * 9 for n_before in range(25) for accent in ("\u0301", "\0\u0301", "")]
    peer = getattr(normalizers, NAMED[name].kind)()
    for together in [texts, *([text] for text in texts)]:
        normalized = NAMED[name].apply(Block.of([text.encode() for text in together])).texts()
        assert [text.decode() for text in normalized] == list(map(peer.normalize_str, together))


def test_every_character_is_punctuation_as_in_tokenizers():
    text = "a".join(chr(code) for code in range(0x1F000) if unicodedata.category(chr(code))[0] in "PSM")
    pieces = Punctuation().apply(Block.of([text.encode()])).segments()
    assert pieces == [piece.encode() for piece, _ in pre_tokenizers.Punctuation().pre_tokenize_str(text)]


def test_offsets_point_into_the_text_as_it_was_given():
    trainer = wb.TextTrainer(["fine cafe"] * 2, normalizer="strip+nfkd+strip_accents+lowercase", special_tokens=["<e>"])
    text = "  ﬁne CAFE\u0301 <e> É"
    tokens = trainer.train(264).tokenizer().tokenize(text)
    assert tokens == ["fine", " cafe", "<e>", "e"]
    assert [text[start:stop] for start, stop in tokens.offsets] == ["ﬁne", " CAFE", "<e>", "É"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": ""}}, "normalizer Precompiled"),
        ({"normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]}}, "normalizer Nmt"),
        ({"pre_tokenizer": {"type": "BertPreTokenizer"}}, "pre-tokenizer BertPreTokenizer"),
        ({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [BYTE_LEVEL] * 2}}, "second ByteLevel"),
        ({"pre_tokenizer": {"type": "Punctuation", "behavior": "Dropped"}}, "Dropped"),
        ({"post_processor": {"type": "Other"}}, "post-processor Other"),
        ({"post_processor": {"type": "BertProcessing", "cls": ["c", 999], "sep": ["s", 0]}}, "id 999"),
        ({"decoder": {"type": "CTC"}}, "decoder CTC"),
        ({"model": {"type": "Unigram", "vocab": []}}, "model Unigram"),
        ({"model": {"type": "BPE", "dropout": 0.1}}, "dropout"),
        ({"version": "3.0"}, "version '3.0'"),
        ({"normalizer": {"type": "Strip"}, "added_tokens": [{"content": " ", "normalized": True}]}, "to nothing"),
    ],
)
def test_what_we_cannot_reproduce_is_refused_by_name(change, named, tmp_path):
    path = wb.ByteTokenizer().export(tmp_path, "huggingface")
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | change))
    with pytest.raises(wb.ConfigError, match=named):
        wb.load_tokenizer(path)


def test_thousands_of_added_tokens_are_found_leftmost_and_longest(tmp_path):
    rng = random.Random(0)
    added = {"".join(rng.choices("abc<>é \n", k=rng.randint(3, 9))) for _ in range(7000)}
    ours = wb.ByteTokenizer().with_special_tokens({text for text in added if not text.isalpha()})
    peer = Tokenizer.from_file(str(ours.export(tmp_path, "huggingface")))
    text = "".join(rng.choices("abc<>é \nxy", k=50_000))
    ids = peer.encode(text, add_special_tokens=False).ids
    assert ours.encode(text) == ids
    assert ours.decode(ids) == text
