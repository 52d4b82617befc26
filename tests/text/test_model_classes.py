"""Files that leave the rest to a class of transformers: they give that class's ids, or are refused."""

import gzip
import json
import shutil
import zipfile

import pytest
from transformers import AutoTokenizer, CLIPTokenizer, Qwen3_5Tokenizer
from transformers.models.auto import tokenization_auto

import workbench as wb
from workbench.text.formats.huggingface import classes
from workbench.text.pipeline.gpt2_alphabet import GPT2_ORDER, spell

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:the gpt2 export", "ignore:no merge makes", "ignore:.* Whisper's timestamps"
)

SPECIAL = ["<|endoftext|>", "<s>", "</s>", "<unk>", "<pad>", "<mask>", "<|padding|>"]
WHISPERS = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def assert_same_ids(ours, peer, texts):
    assert [ours.encode(text, add_special_tokens=True) for text in texts] == peer(texts)["input_ids"]


def exported(ours, folder):
    ours.export(folder / "exported", "huggingface")
    return AutoTokenizer.from_pretrained(folder / "exported")


@pytest.fixture(scope="module")
def small(samples):
    return wb.TextTrainer(samples, special_tokens=[*SPECIAL, *WHISPERS]).train(1500).tokenizer()


@pytest.fixture(scope="module")
def clip_pair(makers_wheel, tmp_path_factory):
    """CLIP's two files, numbered as its makers' code numbers the tokens of its list of merges."""
    with zipfile.ZipFile(makers_wheel("open_clip_torch")) as wheel:
        lines = gzip.decompress(wheel.read("open_clip/bpe_simple_vocab_16e6.txt.gz")).decode().split("\n")[1:48_895]
    atoms = [spell(bytes([byte])) for byte in GPT2_ORDER]
    names = [*atoms, *(f"{atom}</w>" for atom in atoms), *(line.replace(" ", "") for line in lines)]
    folder = tmp_path_factory.mktemp("clip")
    write(folder, vocab={name: id for id, name in enumerate([*names, "<|startoftext|>", "<|endoftext|>"])})
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *lines, ""]), "utf-8")
    return folder


@pytest.mark.parametrize("settings", [None, {"tokenizer_class": "CLIPTokenizer", "pad_token": "!"}])
def test_clips_pair_gives_its_ids(settings, clip_pair, samples, tmp_path):
    shutil.copytree(clip_pair, tmp_path, dirs_exist_ok=True)
    if settings:  # as Stable Diffusion 2 has them
        write(tmp_path, tokenizer_config=settings)
    ours, peer = wb.load_tokenizer(tmp_path), CLIPTokenizer.from_pretrained(tmp_path)
    texts = [*samples, "Wow! It's <|startoftext|>A CAT"]
    ids = ours.encode("A photo of a cat", add_special_tokens=True)
    assert ids == [49406, 320, 1125, 539, 320, 2368, 49407]
    assert ours.decode(ids, skip_special_tokens=True) == peer.decode(ids, skip_special_tokens=True)
    assert_same_ids(ours, peer, texts)
    if settings:
        again = exported(wb.load_tokenizer(ours.save_pretrained(tmp_path / "saved")), tmp_path)
        assert isinstance(again, CLIPTokenizer)
        assert_same_ids(ours, again, texts)
    else:
        peer.save_pretrained(tmp_path)  # which adds a tokenizer.json
        ours = wb.load_tokenizer(tmp_path / "vocab.json")
        assert_same_ids(ours, peer, texts)
        assert ours.decode(ids[1:-1]) == "a photo of a cat"


@pytest.mark.parametrize("options", [{}, {"split": "gpt2"}])
def test_another_pair_that_marks_word_ends_is_refused(options, tmp_path):
    write(tmp_path, vocab={"a": 0, "b</w>": 1, "ab</w>": 2})
    (tmp_path / "merges.txt").write_text("#version: 0.2\na b</w>\n")
    with pytest.raises(wb.ConfigError, match="</w>.*tokenizer_config.json"):
        wb.load_tokenizer(tmp_path, **options)
    write(tmp_path, tokenizer_config={"tokenizer_class": "CLIPTokenizer"})
    assert wb.load_tokenizer(tmp_path, **options).encode("AB") == [2]


@pytest.mark.parametrize("add_prefix_space", [False, True])
@pytest.mark.parametrize("name", ["GPT2", "CodeGen", "GPTNeoX", "Roberta", "LED", "Qwen2", "Whisper"])
def test_a_pair_gives_the_ids_of_its_class_and_so_does_its_export(name, add_prefix_space, small, samples, tmp_path):
    small.export(tmp_path, "gpt2")
    settings = {"tokenizer_class": f"{name}Tokenizer", "add_prefix_space": add_prefix_space}
    write(tmp_path, tokenizer_config=settings | {"additional_special_tokens": WHISPERS})
    ours, peer = wb.load_tokenizer(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    assert_same_ids(ours, peer, samples)
    again = exported(ours, tmp_path)
    assert type(again) is type(peer)
    assert_same_ids(ours, again, samples)


def test_a_model_type_may_overrule_the_class(small, samples, tmp_path):
    small.export(tmp_path, "gpt2")
    write(tmp_path, tokenizer_config={"tokenizer_class": "Qwen2Tokenizer"}, config={"model_type": "qwen3_5"})
    ours = wb.load_tokenizer(tmp_path)
    peer = Qwen3_5Tokenizer(vocab=str(tmp_path / "vocab.json"), merges=str(tmp_path / "merges.txt"))
    assert_same_ids(ours, peer, samples)
    (tmp_path / "tokenizer_config.json").unlink()
    ours.export(tmp_path, "huggingface")
    assert_same_ids(ours, AutoTokenizer.from_pretrained(tmp_path), samples)


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"tokenizer_config": {"tokenizer_class": "BlenderbotTokenizer"}}, "BlenderbotTokenizer"),
        ({"tokenizer_config": {"tokenizer_class": "LlamaTokenizer"}}, "LlamaTokenizer"),
        ({"config": {"model_type": "deberta"}}, "deberta"),
        ({"tokenizer_config": {"tokenizer_class": "GPT2Tokenizer"}, "config": {"model_type": "olmo2"}}, "olmo2"),
    ],
)
def test_a_pair_beside_a_class_that_we_do_not_know_needs_its_split(files, name, small, tmp_path):
    small.export(tmp_path, "gpt2")
    write(tmp_path, **files)
    with pytest.raises(wb.ConfigError, match=f"{name}.*split="):
        wb.load_tokenizer(tmp_path)
    assert wb.load_tokenizer(tmp_path, split="gpt2").encode("the end") == small.encode("the end")


def test_a_lone_added_tokens_file_is_read(small, tmp_path):
    small.export(tmp_path, "gpt2")
    write(tmp_path, added_tokens={"<y>": 1501, "<x>": 1500})
    assert wb.load_tokenizer(tmp_path).encode("<x><y>") == [1500, 1501]


@pytest.mark.parametrize("options", [{}, {"special_tokens": ["<e>"]}])
def test_a_pair_takes_its_stages_from_a_tokenizer_json_of_the_same_tokens(options, samples, tmp_path):
    ours = wb.TextTrainer(samples, split="o200k", normalizer="nfkc", special_tokens=["<e>"]).train(900).tokenizer()
    ours.export(tmp_path, "huggingface")
    again = wb.load_tokenizer(ours.export(tmp_path, "gpt2"), **options)
    assert list(map(again.encode, [*samples, "<e>"])) == list(map(ours.encode, [*samples, "<e>"]))


@pytest.fixture
def split_otherwise(samples, tmp_path):
    """Writes a `tokenizer.json` that GPT-2's class would split otherwise, with settings of its own."""

    def with_settings(settings, **files):
        ours = wb.TextTrainer(samples, split="cl100k", special_tokens=["<|endoftext|>"]).train(1500).tokenizer()
        ours.export(tmp_path, "huggingface")
        write(tmp_path, tokenizer_config=settings, **files)
        return wb.load_tokenizer(tmp_path).with_special_tokens(["<|pad|>"]).with_config(pad="<|pad|>")

    return with_settings


def test_a_class_that_the_model_type_overruled_is_not_exported(split_otherwise, samples, tmp_path):
    ours = split_otherwise({"tokenizer_class": "GPT2Tokenizer"}, config={"model_type": "granite"})
    assert_same_ids(ours, AutoTokenizer.from_pretrained(tmp_path), samples)
    assert_same_ids(ours, exported(ours, tmp_path), [*samples, "a<|pad|>"])


def test_an_export_needs_no_code_of_the_models_own(split_otherwise, samples, tmp_path):
    ours = split_otherwise({"tokenizer_class": "MyTokenizer", "auto_map": {"AutoTokenizer": [None, "my.MyTokenizer"]}})
    with pytest.warns(UserWarning, match="MyTokenizer"):
        assert_same_ids(ours, exported(ours, tmp_path), samples)
    AutoTokenizer.from_pretrained(tmp_path / "exported", trust_remote_code=True)


def test_a_class_is_left_if_it_would_build_another_template(model_files, tmp_path):
    ours = wb.load_tokenizer(model_files("roberta-base")).with_special_tokens(["<x>"]).with_config(sep="<x>")
    assert_same_ids(ours, exported(ours, tmp_path), ["the end"])


@pytest.mark.parametrize("name", ["LlamaTokenizer", "GemmaTokenizer"])
def test_a_class_of_pieces_stays_if_the_file_has_its_stages(name, model_files, samples, tmp_path):
    shutil.copy(model_files("mistral-v1") / "tokenizer.model.v1", tmp_path / "tokenizer.model")
    write(tmp_path, tokenizer_config={"tokenizer_class": name, "unk_token": "<unk>"})
    peer = AutoTokenizer.from_pretrained(tmp_path)
    peer.save_pretrained(tmp_path / "saved")
    ours = wb.load_tokenizer(tmp_path / "saved" / "tokenizer.json")
    again = exported(ours, tmp_path)
    assert type(again) is type(peer)
    assert_same_ids(ours, again, samples)


def test_the_model_types_get_the_classes_that_transformers_gives_them():
    names = tokenization_auto.TOKENIZER_MAPPING_NAMES
    generic = {kind for kind, name in names.items() if name in ("TokenizersBackend", "MistralCommonBackend")}
    assert generic >= classes.GENERIC_MODEL_TYPES
    assert tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS - generic == classes.FORCING_MODEL_TYPES
    for kind, name in names.items():
        assert classes.family_of(None, kind) in (None, classes.family_of(name)), kind
