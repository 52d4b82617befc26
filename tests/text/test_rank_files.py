"""Well-known rank files and Tekken's JSON, against their makers' own code and tiktoken."""

import base64
import importlib
import json
import runpy
import sys
import types
import unicodedata
import zipfile

import pytest
import tiktoken
from tiktoken_ext import openai_public

import workbench as wb
from workbench.text.formats.known_ranks import KNOWN_RANKS

pytestmark = pytest.mark.filterwarnings("error", "ignore:the .* export")
AWKWARD = [
    "e\u0301 A\u030a \u212b \u1100\u1161\u11a8 ﬁ ſ'ſ İ'LL ǅ",
    "1234567 ٣٤٥٦ ½²\r\n\r\n \t x  \n/\n/ ",
    "👩\u200d👩\u200d👧 \x00\x04\x1c\x7f\ufeff\ufffd\U0010ffff",
    "<|endoftext|>\u0338 <|im_start|>a<|eot_id|><|eot|><|begin_of_text|> <s>[INST]<SPECIAL_20></s>",
]


def assert_same(tokenizer, texts, encode, decode):
    expected = list(map(encode, texts))
    assert list(map(tokenizer.encode, texts)) == expected
    assert list(map(tokenizer.decode, expected)) == list(map(decode, expected))


def special_ids(tokenizer):
    return dict(tokenizer.vocabulary.added)


@pytest.fixture(scope="module")
def llama3(model_files):
    return model_files("llama3") / "tokenizer.model"


@pytest.mark.parametrize("name", ["llama3", "llama4"])
def test_llama_opens_as_its_makers_code_does(name, model_files, makers_wheel, samples, monkeypatch):
    monkeypatch.syspath_prepend(makers_wheel("llama_models"))
    theirs = importlib.import_module(f"llama_models.{name}.tokenizer").Tokenizer(model_files(name) / "tokenizer.model")
    ours = wb.load_tokenizer(model_files(name))
    assert special_ids(ours) == theirs.special_tokens and ours.vocab_size == theirs.n_words
    assert (ours.bos_id, ours.eos_id, ours.pad_id) == (theirs.bos_id, theirs.eos_id, theirs.pad_id)
    assert ours.encode("Hello world", add_special_tokens=True) == theirs.encode("Hello world", bos=True, eos=False)
    assert_same(
        ours, [*samples, *AWKWARD], lambda text: theirs.model.encode(text, allowed_special="all"), theirs.decode
    )


def test_qwen_opens_as_its_makers_code_does(model_files, makers_wheel, samples, tmp_path, monkeypatch):
    with zipfile.ZipFile(makers_wheel("qwen_agent")) as wheel:  # the package's other modules need much more
        source = wheel.extract("qwen_agent/utils/tokenization_qwen.py", tmp_path)
        wheel.extract("qwen_agent/utils/qwen.tiktoken", tmp_path)
    monkeypatch.setitem(sys.modules, "qwen_agent.log", types.SimpleNamespace(logger=None))
    theirs = runpy.run_path(source)["tokenizer"]
    ours = wb.load_tokenizer(model_files("qwen"))
    assert special_ids(ours) == theirs.special_tokens and ours.eos_id == theirs.eod_id
    assert ours.encode("Hello world", add_special_tokens=True) == theirs.encode("Hello world")
    assert_same(ours, [*samples, *AWKWARD], theirs.encode, theirs.tokenizer.decode)

    plain = wb.load_tokenizer(model_files("qwen"), split="gpt2")
    assert plain.decode(plain.encode(AWKWARD[0])) == AWKWARD[0] != unicodedata.normalize("NFC", AWKWARD[0])


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "cl100k_base", "o200k_base"])
def test_openais_files_are_described_as_tiktoken_describes_them(name, samples, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: expected_hash)
    theirs = getattr(openai_public, name)()
    ours = next(known for known in KNOWN_RANKS if known.name == name)
    assert (ours.sha256, ours.special_tokens) == (theirs["mergeable_ranks"], theirs["special_tokens"])
    split = wb.TextTrainer(samples, split=ours.split).train(1500).tokenizer()
    peer = tiktoken.Encoding(name, pat_str=theirs["pat_str"], mergeable_ranks=dict(split.vocab), special_tokens={})
    assert list(map(split.encode, samples)) == list(map(peer.encode, samples))


@pytest.mark.parametrize(("n_runs_of_spaces", "size"), [(0, 50_257), (24, 50_281)], ids=["r50k_base", "p50k_base"])
def test_gpt2s_ranks_are_known_under_any_name_and_line_ends(n_runs_of_spaces, size, model_files, tmp_path):
    path = wb.load_tokenizer(model_files("gpt2")).export(tmp_path, "tiktoken")
    runs = [b"%b %d\n" % (base64.b64encode(b" " * (2 + n)), 50_257 + n) for n in range(n_runs_of_spaces)]
    (tmp_path / "ranks").write_bytes(b"".join([path.read_bytes(), *runs]).replace(b"\n", b"\r\n"))
    tokenizer = wb.load_tokenizer(tmp_path / "ranks")
    assert (tokenizer.vocab_size, tokenizer.eos_id) == (size, 50_256)
    assert tokenizer.encode("Hello world<|endoftext|>", add_special_tokens=True) == [15496, 995, 50_256]


def test_an_unknown_rank_file_warns_unless_it_is_given_a_split(tmp_path):
    path = wb.ByteTokenizer().export(tmp_path, "tiktoken")
    with pytest.warns(UserWarning, match="'gpt2' is assumed; pass its model's split="):
        assert wb.load_tokenizer(path).split == "gpt2"
    assert wb.load_tokenizer(path, split="gpt2").split == "gpt2"


def test_what_the_caller_passes_replaces_what_is_known(llama3):
    tokenizer = wb.load_tokenizer(llama3, split="gpt2")
    assert (tokenizer.split, tokenizer.bos_id) == ("gpt2", 128_000)
    tokenizer = wb.load_tokenizer(llama3, special_tokens={"<e>": 128_005})
    assert (tokenizer.split, special_ids(tokenizer)) == ("llama3", {"<e>": 128_005})
    with pytest.warns(UserWarning, match="'<e>' gets the id 128000, which is not its id in Llama 3"):
        assert special_ids(wb.load_tokenizer(llama3, special_tokens=["<e>"])) == {"<e>": 128_000}
    with pytest.raises(wb.ConfigError, match="128009.*special_tokens="):
        wb.load_tokenizer(llama3, special_tokens=["<|eot_id|>"])
    assert wb.load_tokenizer(llama3, special_tokens={"<|eot_id|>": 128_009}).encode("<|eot_id|>") == [128_009]


def test_settings_beside_a_rank_file_keep_their_ids(llama3, tmp_path):
    listed = {128_005: "<renamed>", 128_300: "<far>"}
    entries = {id: {"content": text, "special": True} for id, text in listed.items()}
    settings = {"added_tokens_decoder": entries, "eos_token": "<far>", "model_max_length": 9}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    (tmp_path / "tokenizer.model").write_bytes(llama3.read_bytes())
    tokenizer = wb.load_tokenizer(tmp_path)
    assert tokenizer.encode("<renamed><|eot_id|>", add_special_tokens=True) == [128_000, 128_005, 128_009]
    assert tokenizer.eos_id == 128_300


def test_an_extension_takes_no_special_tokens_id(llama3):
    trainer = wb.TextTrainer(["qzxqzx " * 9], base=wb.load_tokenizer(llama3))
    assert trainer.step().id == 128_256 and trainer.tokenizer().bos_id == 128_000


def tekken_in_tiktoken(payload):
    """Its `encode` and `decode`."""
    config = payload["config"]
    n_special = config["default_num_special_tokens"]
    used = payload["vocab"][: config["default_vocab_size"] - n_special]
    ranks = {base64.b64decode(entry["token_bytes"]): n_special + entry["rank"] for entry in used}
    peer = tiktoken.Encoding("tekken", pat_str=config["pattern"], mergeable_ranks=ranks, special_tokens={})
    return peer.encode, peer.decode


def test_tekken_gives_tiktokens_ids_after_a_thousand_that_no_text_spells(model_files, samples, tmp_path):
    ours = wb.load_tokenizer(model_files("tekken"))
    payload = json.loads((model_files("tekken") / "tekken_240911.json").read_bytes())
    assert_same(ours, [*samples, *AWKWARD], *tekken_in_tiktoken(payload))
    assert (ours.split, ours.vocab_size, ours.bos_id, ours.eos_id, ours.pad_id) == ("tekken", 131_072, 1, 2, 11)
    assert ours.encode("Hello world", add_special_tokens=True) == [1, *ours.encode("Hello world")]
    assert ours.decode([3, 19, 20, 999]) == "[INST][TOOL_CONTENT]<SPECIAL_20><SPECIAL_999>"


def small_tekken(folder, config=(), **parts):
    tokens = [*(bytes([byte]) for byte in range(256)), b"ab", b"abc", b"bc"]
    vocab = [{"rank": rank, "token_bytes": base64.b64encode(token).decode()} for rank, token in enumerate(tokens)]
    sizes = {"default_vocab_size": 262, "default_num_special_tokens": 4}
    payload = {
        "config": {"pattern": r"[\p{L}&&[^d]]+|\h", **sizes, "version": "v13", **dict(config)},
        "vocab": vocab,
        "special_tokens": [{"rank": rank, "token_str": text} for rank, text in enumerate(["[A]", "<s>"])],
        **parts,
    }
    (folder / "mine").write_text(json.dumps(payload))
    return payload


def test_a_later_tekken_names_its_own_tokens_and_pattern(tmp_path):
    payload = small_tekken(tmp_path)
    ours = wb.load_tokenizer(wb.load_tokenizer(tmp_path).save_pretrained(tmp_path / "saved"))
    assert special_ids(ours) == {"[A]": 0, "<s>": 1, "<SPECIAL_2>": 2, "<SPECIAL_3>": 3}
    assert_same(ours, ["abc bc,abd<s>[A]19é"], *tekken_in_tiktoken(payload))
    with pytest.raises(ValueError, match="ids would change"):
        ours.export(tmp_path / "ranks", "tiktoken")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"config": {"default_vocab_size": 300}}, "ask for 296 ordinary tokens, but vocab has 259"),
        ({"config": {"default_vocab_size": 10**9}}, "default_vocab_size"),
        ({"config": {"default_vocab_size": 200, "default_num_special_tokens": 1}}, "2 special tokens, but"),
        ({"special_tokens": None}, "'v13' must list its special_tokens"),
        ({"special_tokens": [{"rank": 1, "token_str": "<s>"}]}, "must count up from 0"),
        ({"special_tokens": [{"rank": 0, "token_str": "<SPECIAL_3>"}]}, "repeated"),
        ({"vocab": [{"rank": 0, "token_bytes": "YQ=="}] * 258}, r"vocab\[1\] has the rank 0"),
        ({"vocab": [{"rank": 0, "token_bytes": "a"}] * 258}, r"vocab\[0\] must be in base64"),
        ({"vocab": [{"rank": rank, "token_bytes": "YQ=="} for rank in range(258)]}, "repeated"),
    ],
)
def test_a_broken_tekken_is_refused(parts, message, tmp_path):
    small_tekken(tmp_path, **parts)
    with pytest.raises(wb.ConfigError, match=f"mine.*{message}"):
        wb.load_tokenizer(tmp_path)


def test_an_empty_token_as_whisper_has_it_is_refused_with_the_way_out(tmp_path):
    ranks = [f"{base64.b64encode(bytes([byte])).decode()} {byte}" for byte in range(256)]
    (tmp_path / "multilingual.tiktoken").write_text("\n".join([*ranks, "= 256", ""]))
    with pytest.raises(ValueError, match="line 257 is an empty token.*open the model itself"):
        wb.load_tokenizer(tmp_path / "multilingual.tiktoken")
