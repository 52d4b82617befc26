"""SentencePiece BPE, against its makers' library."""

import io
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
    assert (ours.vocab_size, ours.bos_id, ours.eos_id) == (peer.vocab_size(), peer.bos_id(), peer.eos_id())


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


@pytest.mark.filterwarnings("ignore:the huggingface export has tokenizers apply")
def test_it_exports_as_a_tokenizer_json(opened, multilingual, samples, tmp_path):
    ours, _ = opened
    extended = wb.TextTrainer(multilingual, base=ours).train(ours.vocab_size + 500).tokenizer()
    has_rules = "Precompiled" in str(ours.normalizer)
    texts = (
        [*multilingual[-2:], *AWKWARD[:6]] if has_rules else [text for text in samples + AWKWARD if "s>" not in text]
    )
    extended.export(tmp_path, "huggingface")
    peer = AutoTokenizer.from_pretrained(tmp_path)
    rows = [extended.encode(text, add_special_tokens=True) for text in texts]
    assert peer(texts)["input_ids"] == rows
    if not has_rules:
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
        "'ab' has a character": tiny_model([("a", 0), ("ab", 0)]).SerializeToString(),
        "not a whole SentencePiece model": suffixed.SerializeToString()[:-9],
    }
    for message, data in cases.items():
        (tmp_path / "tokenizer.model").write_bytes(data)
        with pytest.raises(wb.ConfigError, match=message):
            wb.load_tokenizer(tmp_path)


def test_roles_that_a_model_cannot_hold_are_named(model_files, tmp_path):
    changed = wb.load_tokenizer(model_files("mistral-v1")).with_special_tokens(["<im>"]).with_config(eos="<im>")
    with pytest.warns(UserWarning) as caught:
        changed.export(tmp_path, "sentencepiece")
    assert any("has no place for the roles (eos)" in str(each.message) for each in caught)
    assert sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model")).eos_id() == -1
