"""SentencePiece BPE, against its makers' library."""

import io
import json
import random

import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from transformers import AutoTokenizer

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:the huggingface export cannot say that control")

AWKWARD = [
    *("", " ", "  a  b ", "\ta\n\nb", " " * 40 + "x" + " " * 17, "▁a▁ ▁", "a\u200b ｶﾞ ﬁ e\u0301", "😀𐍈\0<0x41>"),
    *("[REFERENCE_DOC_1]a [REFERENCE_DOC_10] b", "<u>a<u> <u><u>", "ａ<ｕ>  <u>"),
]
LLAMA = {"byte_fallback": True, "normalization_rule_name": "identity", "remove_extra_whitespaces": False}
TRAINED = {
    "defaults": {},
    "llama": LLAMA,
    "gemma": LLAMA | {"add_dummy_prefix": False, "user_defined_symbols": ["<u>", "\n\n", "▁▁▁"], "pad_id": 3},
    "unsplit": {"split_by_whitespace": False, "user_defined_symbols": ["<u>"], "control_symbols": ["<c>"]},
}


def train(documents, **options):
    model = io.BytesIO()
    options = {"model_type": "bpe", "vocab_size": 2500, "character_coverage": 0.98, "minloglevel": 2} | options
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(documents), model_writer=model, **options)
    return model.getvalue()


@pytest.fixture(scope="module", params=["mistral-v1", "mistral-v3", *TRAINED])
def opened(request, model_files, multilingual, tmp_path_factory):
    if request.param in TRAINED:
        path = tmp_path_factory.mktemp("trained") / "m.model"
        lines = [line for document in multilingual[::2] for line in document.splitlines()]
        path.write_bytes(train(lines, **TRAINED[request.param]))
    else:
        (path,) = model_files(request.param).iterdir()
    return wb.load_tokenizer(path), sentencepiece.SentencePieceProcessor(str(path))


def assert_agrees(ours, peer, texts):
    rows = peer.encode(texts)
    assert [ours.encode(text) for text in texts] == rows
    assert [row.tolist() for row in ours.encode_batch(texts)] == rows
    assert [ours.decode(row) for row in rows] == [peer.decode(row) for row in rows]
    end_ids = [None if id == -1 else id for id in (peer.bos_id(), peer.eos_id())]
    assert [ours.vocab_size, ours.bos_id, ours.eos_id] == [peer.vocab_size(), *end_ids]


def test_ids_and_text_are_those_of_sentencepiece(opened, samples):
    ours, peer = opened
    assert_agrees(ours, peer, [*samples, *AWKWARD, "<s>[INST]<c></s><unk>"])
    assert ours.encode("Hello", add_special_tokens=True) == peer.encode("Hello", add_bos=True)
    rng = random.Random(0)
    for _ in range(300):
        ids = [rng.randrange(3, rng.choice([300, 1100, 2500])) for _ in range(rng.randrange(6))]
        ids = [id for id in ids if not peer.is_control(id)]
        assert ours.decode(ids) == peer.decode(ids)


def test_offsets_point_into_the_text(opened):
    text = "the  ﬁrst café 𐍈 x"
    tokens = opened[0].tokenize(text)
    covered = {at for start, stop in tokens.offsets for at in range(start, stop)}
    assert covered >= {at for at, char in enumerate(text) if char != " "}
    assert tokens.offsets[-1][1] == len(text) and tokens.offsets == sorted(tokens.offsets)


def test_saved_extended_and_pruned_it_exports_as_a_model(opened, multilingual, samples, tmp_path, recwarn):
    ours, peer = opened
    saved = wb.load_tokenizer(ours.save_pretrained(tmp_path / "saved"))
    model = ModelProto.FromString(saved.export(tmp_path, "sentencepiece").read_bytes())
    original = ModelProto.FromString(peer.serialized_model_proto())
    for own, other in zip(model.pieces, original.pieces, strict=True):
        assert (own.piece, own.score, own.type) == (other.piece, other.score, other.type)
    assert model.normalizer_spec == original.normalizer_spec
    extended = wb.TextTrainer(multilingual, base=saved).train(saved.vocab_size + 2000).tokenizer()
    assert sum(map(len, extended.encode_batch(multilingual))) < 0.95 * sum(map(len, ours.encode_batch(multilingual)))
    pruned, _ = extended.prune(multilingual[::2], extended.vocab_size - 1200)
    for changed in (saved, extended, pruned):
        changed = wb.load_tokenizer(changed.save_pretrained(tmp_path / "saved"))
        path = changed.export(tmp_path, "sentencepiece")
        assert_agrees(changed, sentencepiece.SentencePieceProcessor(str(path)), [*samples, *AWKWARD])
    assert not recwarn.list


def test_it_exports_as_a_tokenizer_json(opened, multilingual, samples, tmp_path):
    ours, _ = opened
    extended = wb.TextTrainer(multilingual, base=ours).train(ours.vocab_size + 500).tokenizer()
    if "Precompiled" in str(ours.normalizer):
        with pytest.raises(ValueError, match="normalization rules"):
            extended.export(tmp_path, "huggingface")
        return
    texts = [text for text in samples + AWKWARD if "s>" not in text]
    extended.export(tmp_path, "huggingface")
    peer = AutoTokenizer.from_pretrained(tmp_path)
    rows = [extended.encode(text, add_special_tokens=True) for text in texts]
    assert peer(texts)["input_ids"] == rows
    assert peer.batch_decode(rows, skip_special_tokens=True) == extended.decode(rows, skip_special_tokens=True)
    again = wb.load_tokenizer(tmp_path)
    assert [again.encode(text, add_special_tokens=True) for text in texts] == rows


def test_a_user_defined_piece_is_spared_by_the_rules(multilingual, tmp_path):
    data = train(multilingual[-2].splitlines(), vocab_size=300, user_defined_symbols=["\n\n", "ﬁ"])
    (tmp_path / "tokenizer.model").write_bytes(data)
    ours = wb.load_tokenizer(tmp_path)
    assert_agrees(ours, sentencepiece.SentencePieceProcessor(model_proto=data), ["a\n\n\nb ﬁ ﬂ"])
    assert ours.export_formats == ("sentencepiece",)


def tiny_model(pieces):
    model = ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.normalizer_spec.remove_extra_whitespaces = False
    model.pieces.add(piece="<unk>", type="UNKNOWN")
    for piece, score, *kind in pieces:
        model.pieces.add(piece=piece, score=score, type=kind[0] if kind else "NORMAL")
    return model


@pytest.mark.kernels
def test_pieces_of_equal_score_merge_from_the_left(tmp_path):
    rng = random.Random(0)
    for trial in range(150):
        if trial % 2:
            scores = {"".join(rng.choices("ab▁", k=rng.randint(2, 4))): rng.randrange(4) for _ in range(25)}
        else:  # runs of one character
            scores = {"▁" * rng.randint(2, 9): rng.choice([1, 1, 1, 2.5]) for _ in range(6)} | {"▁a": 2, "▁▁a": 0}
        data = tiny_model([*((char, 0) for char in "ab▁"), *scores.items()]).SerializeToString()
        (tmp_path / "tokenizer.model").write_bytes(data)
        texts = ["".join(rng.choices("ab c", [3, 3, rng.choice([3, 30]), 1], k=rng.randrange(90))) for _ in range(20)]
        ours = wb.load_tokenizer(tmp_path)
        assert list(map(ours.encode, texts)) == sentencepiece.SentencePieceProcessor(model_proto=data).encode(texts)


def test_what_we_cannot_reproduce_is_refused_by_name(multilingual, tmp_path):
    suffixed = tiny_model([("a", 0)])
    suffixed.trainer_spec.treat_whitespace_as_suffix = True
    cases = {
        "Unigram": train(multilingual[-2].splitlines(), model_type="unigram", vocab_size=200),
        "treat_whitespace_as_suffix": suffixed.SerializeToString(),
        "unused piece 'aa'": tiny_model([("a", 0), ("aa", 0, "UNUSED")]).SerializeToString(),
        "unused piece 'ab'": tiny_model([("a", 0), ("ab", 0, "UNUSED")]).SerializeToString(),
        "'ab' has a character": tiny_model([("a", 0), ("b", 0, "CONTROL"), ("ab", 0)]).SerializeToString(),
        "not a whole SentencePiece model": suffixed.SerializeToString()[:-9],
    }
    for message, data in cases.items():
        (tmp_path / "tokenizer.model").write_bytes(data)
        with pytest.raises(wb.ConfigError, match=message):
            wb.load_tokenizer(tmp_path)


@pytest.mark.kernels
@pytest.mark.parametrize("has_bytes", [True, False])
def test_pieces_are_formed_through_characters_that_are_no_pieces(has_bytes, tmp_path):
    rng = random.Random(0)
    byte_pieces = [(f"<0x{byte:02X}>", 0, "BYTE") for byte in range(256 * has_bytes)]
    n_exported = 0
    for _ in range(40):
        scores = {"".join(rng.choices("ab▁魑魅é", k=rng.randint(2, 4))): rng.randrange(6) for _ in range(40)}
        model = tiny_model([*byte_pieces, *((char, 0) for char in "ab▁"), *scores.items()])
        model.trainer_spec.byte_fallback = has_bytes
        (tmp_path / "tokenizer.model").write_bytes(model.SerializeToString())
        texts = ["".join(rng.choices("ab 魑魅é魍", k=rng.randrange(30))) for _ in range(20)]
        base = wb.load_tokenizer(wb.load_tokenizer(tmp_path / "tokenizer.model").save_pretrained(tmp_path / "saved"))
        assert_agrees(base, sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString()), texts)
        for text in filter(str.strip, texts):
            tokens = base.tokenize(text)
            assert tokens.ids == base.encode(text)
            assert {at for start, stop in tokens.offsets for at in range(start, stop)} == set(range(len(text)))
        extended = wb.TextTrainer(texts, base=base).train(base.vocab_size + rng.randint(1, 9)).tokenizer()
        if "sentencepiece" in extended.export_formats:  # unless a new piece would let an old one be formed
            path = extended.export(tmp_path / "out", "sentencepiece")
            assert_agrees(extended, sentencepiece.SentencePieceProcessor(str(path)), texts)
            n_exported += 1
    assert n_exported > 10


def test_a_real_model_with_appended_pieces_gives_sentencepieces_ids(model_files, samples, tmp_path):
    model = ModelProto.FromString((model_files("mistral-v1") / "tokenizer.model.v1").read_bytes())
    for piece in ("魑魅", "魍魉", "魑魅魍魉", "▁魑魅", "龘的"):
        model.pieces.add(piece=piece, score=0)
    (tmp_path / "tokenizer.model").write_bytes(model.SerializeToString())
    ours = wb.load_tokenizer(tmp_path)
    texts = [*samples[:50], "魑魅魍魉", "a魑魅 魑魅 魑 魅魍魉龘的龘"]
    assert_agrees(ours, sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model")), texts)
    assert ours.encode("魑魅魍魉")[-1] >= 32_000 and ours.export_formats == ("sentencepiece",)
    pruned, _ = ours.prune(texts, 5000)
    path = pruned.export(tmp_path / "out", "sentencepiece")
    assert_agrees(pruned, sentencepiece.SentencePieceProcessor(str(path)), texts)


def beside(folder, files, **options):
    """A small model with settings beside it."""
    lines = wb.load_sample("prose").preview(20_000).splitlines()
    (folder / "tokenizer.model").write_bytes(train(lines, vocab_size=400, **LLAMA, **options))
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))


def test_add_prefix_space_is_heeded_and_exported(tmp_path):
    settings = {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False, "add_bos_token": True}
    plain = beside(tmp_path, {"tokenizer_config": settings, "added_tokens": {"<x>": 400}})
    ours = wb.load_tokenizer(tmp_path)
    texts = ["the end", " the end", "a<x>b <x> c"]
    rows = AutoTokenizer.from_pretrained(tmp_path)(texts)["input_ids"]
    assert [ours.encode(text, add_special_tokens=True) for text in texts] == rows
    assert ours.decode(rows, skip_special_tokens=True) == texts
    with pytest.warns(UserWarning, match="other settings"):
        path = ours.export(tmp_path / "out", "sentencepiece")
    assert_agrees(ours, sentencepiece.SentencePieceProcessor(str(path)), texts)
    assert wb.load_tokenizer(tmp_path, split=None).encode("the end") == plain.encode("the end") != rows[0][1:]


@pytest.mark.parametrize("model_type", ["llama", "mistral"])
@pytest.mark.parametrize("settings", [{}, {"legacy": True}, {"legacy": False}])
def test_text_around_the_tokens_that_the_settings_add_is_read_as_in_transformers(settings, model_type, tmp_path):
    settings = settings | {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "pad_token": "<p>"}
    files = {"tokenizer_config": settings, "config": {"model_type": model_type}}
    beside(tmp_path, files | {"added_tokens": {"<x>": 400, "<p>": 401}})
    ours = wb.load_tokenizer(tmp_path)
    ours.export(tmp_path / "out", "huggingface")
    texts = ["the end", " the end", "a<x>b <x> c", "<p>the<p> end"]
    rows = [ours.encode(text, add_special_tokens=True) for text in texts]
    for folder in (tmp_path, tmp_path / "out"):
        assert AutoTokenizer.from_pretrained(folder)(texts)["input_ids"] == rows
    assert ours.export_formats == ("huggingface",)


def test_a_lone_added_tokens_file_is_read(tmp_path):
    peer = beside(tmp_path, {"added_tokens": {"<x>": 400, "<y>": 402}})
    assert wb.load_tokenizer(tmp_path).encode("a<x><y>") == [*peer.encode("a"), 400, 402]
    beside(tmp_path, {"added_tokens": {"<x>": 399}})
    with pytest.raises(wb.ConfigError, match="'<x>' has the id 399"):
        wb.load_tokenizer(tmp_path)


@pytest.mark.parametrize(
    ("file", "key", "name"),
    [("tokenizer_config", "tokenizer_class", "XLMRobertaTokenizer"), ("config", "model_type", "mbart")],
)
def test_a_class_that_may_shift_ids_is_refused(file, key, name, tmp_path):
    peer = beside(tmp_path, {file: {key: name}})
    with pytest.raises(wb.ConfigError, match=f"{name}.*split=None"):
        wb.load_tokenizer(tmp_path)
    assert_agrees(wb.load_tokenizer(tmp_path, split=None), peer, ["the end"])


@pytest.mark.filterwarnings("ignore:the sentencepiece export has no place for the other settings")
def test_a_model_beside_llamas_class_exports_with_its_own_ids(tmp_path):
    peer = beside(tmp_path, {"tokenizer_config": {"tokenizer_class": "LlamaTokenizer", "eos_token": "</s>"}})
    ours = wb.load_tokenizer(tmp_path)
    texts = ["the end", " the end", "  a"]
    ours.export(tmp_path / "json", "huggingface")
    assert AutoTokenizer.from_pretrained(tmp_path / "json")(texts)["input_ids"] == peer.encode(texts, add_bos=True)
    assert_agrees(ours, sentencepiece.SentencePieceProcessor(str(ours.export(tmp_path / "sp", "sentencepiece"))), texts)


def test_an_added_token_is_exported_only_if_the_text_around_it_keeps_its_ids(tmp_path):
    texts = ["a<im>b <im> c"]
    beside(tmp_path, {})
    changed = wb.load_tokenizer(tmp_path).with_special_tokens(["<im>"])
    with pytest.raises(ValueError, match="'<im>'.*huggingface"):
        changed.export(tmp_path / "out", "sentencepiece")
    assert not (tmp_path / "out").exists()
    changed.export(tmp_path / "out", "huggingface")
    assert AutoTokenizer.from_pretrained(tmp_path / "out").encode(texts[0])[1:] == changed.encode(texts[0])

    beside(tmp_path, {}, add_dummy_prefix=False)
    changed = wb.load_tokenizer(tmp_path / "tokenizer.model").with_special_tokens(["<im>"]).with_config(eos="<im>")
    with pytest.warns(UserWarning, match=r"has no place for the roles \(eos\)"):
        peer = sentencepiece.SentencePieceProcessor(str(changed.export(tmp_path / "sp", "sentencepiece")))
    assert peer.encode(texts) == list(map(changed.encode, texts)) and peer.eos_id() == -1


def test_a_default_model_takes_a_pad_token_as_a_control_piece(multilingual, tmp_path):
    (tmp_path / "own.model").write_bytes(train(multilingual))
    padded = wb.load_tokenizer(tmp_path / "own.model").with_special_tokens(["<x>"])
    with pytest.raises(ValueError, match=r"with_config\(pad=\).*only save_pretrained"):
        padded.export(tmp_path / "out", "sentencepiece")
    padded = padded.with_config(pad="<x>")
    peer = sentencepiece.SentencePieceProcessor(str(padded.export(tmp_path / "out", "sentencepiece")))
    assert (peer.pad_id(), peer.encode(multilingual[0])) == (padded.pad_id, padded.encode(multilingual[0]))
