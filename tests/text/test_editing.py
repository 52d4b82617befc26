"""Special tokens, settings, kept tokens and embeddings."""

import json
import pickle
from collections import Counter

import numpy as np
import pytest
import tokenizers

import workbench as wb

CORPUS = ["the other theme, thé théme"] * 3 + ["another thème"]


def spelled(tokenizer):
    return [tokenizer.token_bytes(merge.id) for merge in tokenizer.merges]


def saved_version(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    return json.loads((folder / "workbench.json").read_text())["format_version"]


@pytest.mark.parametrize("unit", ["byte", "char"])
def test_stated_ids_move_the_other_tokens_and_change_no_merge(unit, tmp_path):
    stated = {"<pad>": 0, "<s>": np.int32(1), "<m>": 260, "<e>": None}
    trainer = wb.TextTrainer(CORPUS, unit=unit, special_tokens=stated).train(268)
    plain = wb.TextTrainer(CORPUS, unit=unit, special_tokens=list(stated)).train(268)
    tokenizer = trainer.tokenizer()
    assert spelled(tokenizer) == spelled(plain.tokenizer())
    assert dict(tokenizer.special_tokens) == {"<pad>": 0, "<s>": 1, "<m>": 260, "<e>": 267}
    assert sorted(tokenizer.vocab.values()) == list(range(268))
    assert [merge.id for merge in trainer.merges] == [258, 259, *range(261, 267)]
    assert tokenizer.encode("a<pad>") == [ord("a") + 2, 0]
    assert saved_version(tokenizer, tmp_path) == 6
    assert dict(wb.load_tokenizer(tmp_path).truncate(1).special_tokens) == {
        "<pad>": 0,
        "<s>": 1,
        "<m>": 260,
        "<e>": 259,
    }
    assert spelled(wb.resume(tmp_path, CORPUS).train(272).tokenizer()) == spelled(plain.train(272).tokenizer())


def test_steering_speaks_the_stated_numbering():
    trainer = wb.TextTrainer(["ababab"], special_tokens={"<pad>": 0})
    a, b = trainer.tokenizer().encode("ab")
    trainer.ban(a, b)
    assert (trainer.candidates()[0].left, trainer.force(b, a).id) == (b, 257)
    with pytest.raises(ValueError, match="cannot be merged"):
        trainer.force(0, a)
    assert pickle.loads(pickle.dumps(trainer)).step() == trainer.step()


def test_roles_and_sets_as_special_tokens():
    tokenizer = wb.TextTrainer(CORPUS, special_tokens={"eos_token": "<e>", "pad_token": "<e>"}).tokenizer()
    assert (dict(tokenizer.special_tokens), tokenizer.eos_id, tokenizer.pad_id) == ({"<e>": 256}, 256, 256)
    assert list(wb.TextTrainer(CORPUS, special_tokens=set("zqxy")).tokenizer().special_tokens) == list("qxyz")
    for given, message in [({"end": "<e>"}, "eos_token"), ({"a": 1, "b": 1}, "same id"), ({"a": -1}, "outside")]:
        with pytest.raises(ValueError, match=message):
            wb.TextTrainer(CORPUS, special_tokens=given)


def test_a_file_has_the_newest_format_and_keeps_the_config(tmp_path):
    plain = wb.TextTrainer(CORPUS, special_tokens=["<e>"]).train(260).tokenizer()
    later = [wb.TextTrainer(CORPUS, **options).tokenizer() for options in ({"normalizer": "nfc"}, {"split": "qwen"})]
    for tokenizer in [
        plain,
        *later,
        plain.with_special_tokens(["<x>"]),
        plain.with_config(eos="<e>"),
        plain.with_config(bos="<e>", add_bos=True),
        plain.with_config(mask="<e>", max_length=np.int8(9)),
    ]:
        assert saved_version(tokenizer, tmp_path) == 6
        assert wb.load_tokenizer(tmp_path).config == tokenizer.config


def test_counts_keep_their_normalizer(tmp_path):
    counts = wb.PieceCounts.load(wb.count_pieces(["ﷺ A"], normalizer=["nfkc", "lowercase"]).save(tmp_path / "c.npz"))
    assert dict(counts)[b" a"] == 1
    assert wb.TextTrainer(counts).tokenizer().normalizer == "nfkc+lowercase"
    with pytest.raises(ValueError, match="made with"):
        wb.TextTrainer(counts, normalizer=None)
    with pytest.raises(ValueError, match="choose one of nfc"):
        wb.TextTrainer(CORPUS, normalizer="nfx")


def test_special_tokens_are_added_without_moving_any_id():
    old = wb.TextTrainer(CORPUS, special_tokens=["<e>"]).train(262).tokenizer()
    new = old.with_special_tokens(["<a>", "<e>", "é"]).with_special_tokens({"<far>": 300})
    assert dict(new.special_tokens) == {"<e>": 261, "<a>": 262, "é": 263, "<far>": 300}
    assert new.encode("the<far>") == [*old.encode("the"), 300]
    assert old.vocab_size == 262
    with pytest.raises(ValueError, match="belongs to 'a'.*free one, such as 262"):
        old.with_special_tokens({"<x>": 97})
    with pytest.raises(ValueError, match="is token 261 already"):
        old.with_special_tokens({"<e>": 400})


def test_the_template_follows_the_config():
    base = wb.TextTrainer(CORPUS, special_tokens=["<a>", "<b>"]).train(260).tokenizer()
    a, b = base.special_tokens.values()

    def wrapped(tokenizer):
        assert tokenizer.batch([""])["input_ids"].tolist() == [tokenizer.encode("", add_special_tokens=True)]
        return tokenizer.encode("", add_special_tokens=True)

    first = base.with_config(bos="<a>", eos="<b>", add_bos=True, add_eos=False)
    assert (wrapped(base), wrapped(first), first.eos_id) == ([], [a], b)
    assert wrapped(first.with_config(bos="<b>")) == [b]
    assert wrapped(first.with_config(add_eos=True, pad="<a>")) == [a, b]
    assert wrapped(first.with_config(bos=None)) == []
    assert first.with_config(**first.config).config == first.config
    assert first.run == base.run
    for changes, message in [({"bos": "<z>"}, "with_special_tokens"), ({"add_eos": True}, "name one with eos=")]:
        with pytest.raises(ValueError, match=message):
            base.with_config(**changes)


def test_pruning_keeps_what_is_asked_and_its_parts():
    tokenizer = wb.TextTrainer(["abcd", "xy", "xy"]).train(260).tokenizer()
    assert "abcd" not in tokenizer.prune(["xy"], 259)[0].vocab
    for keep in (["abcd"], [b"abcd"], np.array(tokenizer.encode("abcd"))):
        assert tokenizer.prune(["xy"], 259, keep=keep)[0].tokenize("abcdxy") == ["abcd", "x", "y"]
    for keep, message in [(["abcd"], "remaining 259"), (["nope"], "not a token"), ([999], "999"), ("abcd", "list")]:
        with pytest.raises(ValueError, match=message):
            tokenizer.prune(["xy"], 257, keep=keep)


def test_embeddings_pass_over_a_character_that_the_old_tokenizer_cannot_spell(tmp_path):
    model = {"type": "BPE", "vocab": {"a": 0, "b": 1}, "merges": []}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"pre_tokenizer": None, "model": model}))
    old = wb.load_tokenizer(tmp_path)
    new = wb.TextTrainer(["bé"], base=old).train(4).tokenizer()
    assert new.transfer_embeddings(np.array([2.0, 4.0]), old).tolist() == [2, 4, 3, 4]


def test_embeddings_are_copied_or_the_mean_of_the_old_parts(require_module):
    old = wb.TextTrainer(CORPUS, special_tokens=["<e>"]).train(260).tokenizer()
    extended = wb.TextTrainer(CORPUS, base=old).train(268).tokenizer().with_special_tokens(["<t>"])
    unrelated = wb.TextTrainer(CORPUS[3:], special_tokens={"<e>": 0}).train(265).tokenizer()
    matrix = np.random.default_rng(0).normal(size=(old.vocab_size + 4, 3)).astype(np.float32)  # padded, as models do
    for new in (extended, extended.prune(CORPUS[3:], 262)[0], unrelated):
        expected = [matrix[old.encode(new.token_bytes(id))].mean(0) for id in range(new.vocab_size)]
        rows = new.transfer_embeddings(matrix, old)
        assert rows.dtype == np.float32
        np.testing.assert_allclose(rows, expected, atol=1e-6)
    with pytest.raises(ValueError, match="needs a row for each of 260"):
        extended.transfer_embeddings(matrix.T, old)

    torch = require_module("torch")
    halves = extended.transfer_embeddings(torch.nn.Parameter(torch.tensor(matrix).bfloat16()), old)
    assert halves.dtype == torch.bfloat16
    np.testing.assert_allclose(halves.float(), extended.transfer_embeddings(matrix, old), atol=0.02)


def word_level_base(folder, **affix):
    """As in the quick tour of tokenizers."""
    peer = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>", **affix))
    peer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    peer.train_from_iterator(CORPUS, tokenizers.trainers.BpeTrainer(special_tokens=["<unk>"], **affix))
    peer.save(str(folder / "tokenizer.json"))
    return wb.load_tokenizer(folder)


def test_superwords_are_refused_on_a_base_that_has_no_token_for_a_space(tmp_path):
    base = word_level_base(tmp_path)
    with pytest.raises(ValueError, match="drops white space"):
        wb.TextTrainer(CORPUS, base=base, superwords_from=base.vocab_size)


def test_a_base_that_is_unfit_for_superwords_is_refused_before_the_corpus_is_read(tmp_path):
    base = word_level_base(tmp_path)
    path = tmp_path / "corpus.txt"
    path.write_text("some words")
    corpus = wb.load_text(path)
    path.write_bytes(b"\xff cannot be read")
    with pytest.raises(ValueError, match="drops white space"):
        wb.TextTrainer(corpus, base=base, superwords_from=base.vocab_size)


@pytest.mark.parametrize("affix", [{"end_of_word_suffix": "</w>"}, {"continuing_subword_prefix": "##"}])
def test_characters_that_an_extension_cannot_learn_are_reported(affix, tmp_path, recwarn):
    base = word_level_base(tmp_path, **affix)
    wb.TextTrainer(CORPUS, base=base)
    assert not recwarn
    with pytest.warns(UserWarning, match="they stay unknown"):
        wb.TextTrainer(["пакет"], base=base)


def test_a_stated_id_beyond_the_size_is_reported():
    with pytest.warns(UserWarning, match="'<e>' has the stated id 900, so the tokenizer is larger than 260 ids"):
        assert wb.TextTrainer(CORPUS, special_tokens={"<e>": 900}).train(260).tokenizer().vocab_size == 901


def test_the_keys_of_a_counter_are_texts_but_those_of_a_table_are_not():
    assert [row.tolist() for row in wb.ByteTokenizer().encode_batch(Counter("aba"))] == [[97], [98]]
    for table in ({"text": ["a"]}, {"first": "a"}):
        with pytest.raises(TypeError, match="pass one column"):
            wb.ByteTokenizer().encode_batch(table)


def test_an_export_with_roles_and_no_template_says_so(tmp_path):
    file = wb.TextTrainer(CORPUS, special_tokens=["<s>", "</s>"]).tokenizer().export(tmp_path, "huggingface")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"post_processor": None}))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config | {"bos_token": "<s>", "eos_token": "</s>"}))
    with pytest.warns(UserWarning, match="has no template"):
        opened = wb.load_tokenizer(tmp_path)
    assert opened.with_config(add_bos=True, add_eos=True).encode("a", add_special_tokens=True) == [256, 97, 257]


def test_a_trainer_leaves_the_name_history_to_its_user():
    trainer = wb.TextTrainer(CORPUS)
    trainer.history = []
    assert trainer.step().id == 256


@pytest.mark.parametrize(
    "make",
    [
        lambda: wb.TextTrainer(CORPUS, special_tokens={"eos_token": "<e>"}).train(262).tokenizer(),
        lambda: wb.TextTrainer(CORPUS, special_tokens=["<e>"]).train(262).tokenizer().with_config(eos="<e>"),
        lambda: wb.TextTrainer(CORPUS, special_tokens=["<s>", "</s>"]).train(262).tokenizer(),
        lambda: wb.TextTrainer(CORPUS).train(262).tokenizer().with_special_tokens(["</s>"]),
        lambda: wb.TextTrainer(CORPUS).train(262).tokenizer().with_special_tokens({"eos_token": "<e>"}),
    ],
)
def test_a_role_or_a_name_adds_nothing_to_a_text(make, tmp_path):
    from transformers import AutoTokenizer

    tokenizer = wb.load_tokenizer(make().save_pretrained(tmp_path / "saved"))
    ids = tokenizer.encode("the")
    for number, (each, tail) in enumerate([(tokenizer, []), (tokenizer.with_config(add_eos=True), [tokenizer.eos_id])]):
        peer = AutoTokenizer.from_pretrained(each.export(tmp_path / str(number), "huggingface").parent)
        assert peer.eos_token_id == tokenizer.eos_id is not None
        assert peer("the")["input_ids"] == each.batch(["the"])["input_ids"][0].tolist() == ids + tail


def test_a_byte_tokenizer_keeps_its_template_through_edits(tmp_path):
    edited = wb.ByteTokenizer().with_special_tokens(["<s>"]).with_config(max_length=9)
    assert wb.load_tokenizer(edited.save_pretrained(tmp_path)).encode("a", add_special_tokens=True) == [257, 97, 258]


QUOTING = ["the other <pad> mother, the <pad> of them", "there then <pad> theatre thermal"] * 2 + ["thick things"]


@pytest.mark.parametrize(
    "edits",
    [[["<pad>"]], [{"pad_token": "<pad>"}], [{"<pad>": 268}], [["<pad>"], {"<x>": 270}], [["the", "<pad>"]]],
    ids=str,
)
@pytest.mark.parametrize(
    "options", [{}, {"special_tokens": ["<e>"]}, {"superwords_from": 266}, {"base": True}], ids=str
)
def test_special_tokens_do_not_end_a_run(edits, options, tmp_path):
    if "base" in options:
        options = {"base": wb.TextTrainer(["xyz"], special_tokens=["<e>"]).train(258).tokenizer()}
    trainer = wb.TextTrainer(QUOTING, **options)
    trainer.ban(*b"er")
    edited = trainer.train(264).tokenizer()
    for tokens in edits:
        edited = edited.with_special_tokens(tokens)
    edited = edited.with_config(eos="<pad>", add_eos=True)
    edited.save_pretrained(tmp_path)

    resumed = wb.resume(tmp_path, QUOTING)
    assert (resumed.bans, resumed.merges) == (trainer.bans, trainer.merges)
    assert (resumed.tokenizer().vocab, resumed.tokenizer().config) == (edited.vocab, edited.config)
    grown = wb.load_tokenizer(resumed.train(280).tokenizer().save_pretrained(tmp_path))
    assert sorted(set(grown.vocab.values())) == list(range(280))
    assert spelled(grown) == spelled(
        trainer.train(trainer.vocab_size - trainer.n_merges + resumed.n_merges).tokenizer()
    )
    assert grown.encode("<pad>", add_special_tokens=True) == [grown.special_tokens["<pad>"]] * 2
    stated = {text: id for tokens in edits if isinstance(tokens, dict) for text, id in tokens.items() if id != "<pad>"}
    assert grown.special_tokens.items() >= stated.items()
    assert grown.truncate(edited.n_merges).vocab == edited.vocab
    assert wb.resume(tmp_path, QUOTING).train(283).merges == resumed.train(283).merges


def test_an_extension_resumes_after_a_control_piece_is_made_readable(model_files, tmp_path):
    base = wb.load_tokenizer(model_files("mistral-v1"))
    corpus = ["zqxjv </s> zqxjv </s> wvvqk"]
    trainer = wb.TextTrainer(corpus, base=base).train(32_002)
    trainer.tokenizer().with_special_tokens(["</s>", "<pad>"]).save_pretrained(tmp_path)
    grown = wb.resume(tmp_path, corpus).train(32_005).tokenizer()
    assert grown.merges == trainer.train(32_004).tokenizer().merges
    assert grown.encode("</s><pad>") == [2, 32_004]
