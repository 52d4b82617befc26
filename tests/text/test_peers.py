"""Against the libraries whose merges, files and ids we claim to reproduce."""

import json
import warnings
from functools import cache

import naive
import pytest
import regex
import rustbpe
import tiktoken
import tiktoken.load
import tokenizers

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:the .* export", "ignore:this vocabulary lacks")
SPLITS = ["gpt2", "gpt2-digits", "cl100k", "o200k", "ascii", None]
SPECIALS = ["<|endoftext|>", "</s>"]


def learned(tokenizer):
    return [tokenizer.token_bytes(merge.id) for merge in tokenizer.merges]


def ids_of(tokenizer, texts):
    return [row.tolist() for row in tokenizer.encode_batch(texts)]


def ids_in_tokenizers(path, texts):
    return [row.ids for row in tokenizers.Tokenizer.from_file(str(path)).encode_batch(texts, add_special_tokens=False)]


@pytest.mark.parametrize("own_pattern", [False, True])
def test_lowest_ids_gives_the_merges_of_rustbpe(own_pattern, multilingual):
    peer = rustbpe.Tokenizer()
    peer.train_from_iterator(iter(multilingual), 5000, pattern=None if own_pattern else naive.pattern("gpt2"))
    ours = wb.TextTrainer(multilingual, split=regex.compile(peer.get_pattern()) if own_pattern else "gpt2").train(5000)
    assert dict(ours.tokenizer().vocab) == {bytes(token): id for token, id in peer.get_mergeable_ranks()}


def test_huggingface_ties_give_the_merges_of_tokenizers(multilingual, tmp_path):
    peer, byte_level = tokenizers.Tokenizer(tokenizers.models.BPE()), tokenizers.pre_tokenizers.ByteLevel
    peer.pre_tokenizer = byte_level(add_prefix_space=False)
    peer.train_from_iterator(
        multilingual,
        tokenizers.trainers.BpeTrainer(vocab_size=5000, initial_alphabet=byte_level.alphabet(), show_progress=False),
    )
    path = wb.TextTrainer(multilingual, ties="huggingface").train(5000).tokenizer().export(tmp_path, "huggingface")
    assert json.loads(path.read_bytes())["model"]["merges"] == json.loads(peer.to_str())["model"]["merges"]


@pytest.mark.parametrize(("unit", "flavour"), [("byte", "uni"), ("byte", "gpt2"), ("char", "uni")])
def test_unitoken_has_our_merges_and_each_reads_the_other(unit, flavour, multilingual, samples, in_peer, tmp_path):
    corpus = multilingual[::3]
    ours = wb.TextTrainer(corpus, unit=unit, ties="greatest-bytes", special_tokens=SPECIALS).train(2500).tokenizer()
    ours.export(tmp_path, "uni" if flavour == "uni" else "uni-gpt2", name="ours")
    ch = "char" if unit == "char" else "u8"
    code = """
        from uni_tokenizer import BpeEncoder, BpeTrainer
        words, specials, ch, flavour, folder, texts = given
        trainer = BpeTrainer(specials, ch=ch, output_format=flavour)
        trainer.add_words(words)
        trainer.train(2500)
        trainer.save("theirs", outdir=folder)
        result = {}
        for name in ("ours", "theirs"):
            encoder = BpeEncoder.load(name, ch=ch, output_format=flavour, special_tokens=specials, input_dir=folder)
            result[name] = [encoder.encode_string(text).tolist() for text in texts]
    """
    ids = in_peer(code, [naive.count(corpus), SPECIALS, ch, flavour, str(tmp_path), samples])
    theirs = wb.load_tokenizer(tmp_path / f"vocab.theirs[{ch}].json", special_tokens=SPECIALS)
    assert learned(theirs) == learned(ours)
    assert ids["ours"] == ids_of(ours, samples)
    assert ids["theirs"] == ids_of(theirs, samples)


@pytest.fixture(scope="module", params=SPLITS)
def exported(request, multilingual, samples, tmp_path_factory):
    tokenizer = wb.TextTrainer(multilingual[::2] + samples, split=request.param, special_tokens=SPECIALS)
    tokenizer, folder = tokenizer.train(3000).tokenizer(), tmp_path_factory.mktemp("exported")
    tokenizer.export(folder, "huggingface")
    return tokenizer, folder, ids_of(tokenizer, samples)


def test_export_in_tokenizers_0(exported, samples):
    _, folder, ids = exported
    assert ids_in_tokenizers(folder / "tokenizer.json", samples) == ids
    assert tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).decode_batch(ids, False) == samples


def test_export_in_tokenizers_1(exported, samples, in_peer):
    tokenizer, folder, ids = exported
    code = """
        from tokenizers import Tokenizer
        tokenizer = Tokenizer.from_file(given[0]).compile()
        result = [list(map(int, tokenizer.encode(text).ids)) for text in given[1]]
    """
    assert in_peer(code, [str(folder / "tokenizer.json"), samples]) == ids


def test_export_in_transformers(exported, samples):
    from transformers import AutoTokenizer

    tokenizer, folder, ids = exported
    peer = AutoTokenizer.from_pretrained(folder)
    assert peer(samples, add_special_tokens=False)["input_ids"] == ids
    assert peer(samples[:3])["input_ids"] == [tokenizer.encode(text, add_special_tokens=True) for text in samples[:3]]
    assert (len(peer), peer.eos_token_id) == (tokenizer.vocab_size, tokenizer.eos_id)


def test_export_in_tiktoken_with_the_pattern_that_the_warning_gives(exported, samples, tmp_path, monkeypatch):
    from ast import literal_eval

    tokenizer, _, ids = exported
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    with pytest.warns(UserWarning, match="pat_str=") as caught:
        ranks = tiktoken.load.load_tiktoken_bpe(str(tokenizer.export(tmp_path, "tiktoken")))
    pattern = literal_eval(regex.search(r"pat_str=(.*)\); it", str(caught[0].message))[1])
    peer = tiktoken.Encoding(
        "ours", pat_str=pattern, mergeable_ranks=ranks, special_tokens={**tokenizer.special_tokens}
    )
    assert [peer.encode(text, allowed_special="all") for text in samples] == ids


@pytest.fixture(scope="module")
def from_hub(hub_folder):
    """Gives our reading of a model, and its `tokenizer.json`."""

    @cache
    def fetch(name):
        path = str(hub_folder(name) / "tokenizer.json")
        with warnings.catch_warnings(action="ignore"):
            return wb.load_tokenizer(name), path

    return fetch


@pytest.mark.parametrize(
    ("name", "n_missing"),
    [("openai-community/gpt2", 0), ("FacebookAI/roberta-base", 0), ("HuggingFaceTB/SmolLM2-135M-Instruct", 21)],
)
def test_hub_models_give_the_ids_of_tokenizers(name, n_missing, from_hub, samples, tmp_path):
    tokenizer, path = from_hub(name)
    assert len(tokenizer.missing_bytes) == n_missing
    texts = ["".join(char for char in text if not {*char.encode()} & {*tokenizer.missing_bytes}) for text in samples]
    ids = ids_in_tokenizers(path, texts)
    assert ids_of(tokenizer, texts) == list(map(tokenizer.encode, texts)) == ids
    tokenizer.save_pretrained(tmp_path)
    assert ids_in_tokenizers(wb.load_tokenizer(tmp_path).export(tmp_path, "huggingface"), texts) == ids


@pytest.mark.parametrize("format", ["gpt2", "tiktoken", "tsv"])
def test_gpt2_survives_a_trip(format, from_hub, samples, tmp_path):
    gpt2, path = from_hub("openai-community/gpt2")
    back = wb.load_tokenizer(gpt2.export(tmp_path, format), special_tokens=["<|endoftext|>"])
    assert back.merges == gpt2.merges
    assert ids_of(back, samples) == ids_in_tokenizers(path, samples)


def test_roberta_extended_and_pruned_is_the_same_in_tokenizers(from_hub, multilingual, samples, tmp_path):
    base, _ = from_hub("FacebookAI/roberta-base")
    extended = wb.TextTrainer(multilingual, base=base).train(base.vocab_size + 500).tokenizer()
    assert base.vocab.items() <= extended.vocab.items() and len(extended.vocab) == len(base.vocab) + 500
    pruned, _ = extended.prune(multilingual, 5000)
    for tokenizer in (extended, pruned):
        assert ids_in_tokenizers(tokenizer.export(tmp_path, "huggingface"), samples) == ids_of(tokenizer, samples)
