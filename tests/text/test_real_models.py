"""Real models' tokenizers, opened, changed and handed back to transformers."""

import json
import shutil
import warnings

import numpy as np
import pytest
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import workbench as wb

pytestmark = [
    pytest.mark.filterwarnings("ignore:this vocabulary lacks", "ignore:no merge makes"),
    pytest.mark.xdist_group("real models"),
]

ON_HUB = ["gpt2", "roberta-base", "SmolLM2-135M-Instruct", "whisper-tiny", "pythia-70m", "ModernBERT-base"]
CHAT = [{"role": "user", "content": "Grüße!"}, {"role": "assistant", "content": "Hello"}]
MARKED = [
    "a <mask> b [MASK]  c",
    "<|en|><|0.00|> x<|endoftext|>",
    "x" + " " * 30 + "y|||IP_ADDRESS|||",
    "e\u0301 \u212b",
]


@pytest.fixture(scope="module", params=ON_HUB)
def opened(request, model_files, samples):
    folder = model_files(request.param)
    ours = wb.load_tokenizer(folder)
    texts = [text for text in [*samples[::2], *MARKED, ""] if set(ours.missing_bytes).isdisjoint(text.encode())]
    return ours, AutoTokenizer.from_pretrained(folder), texts, folder


def behaviour(peer, texts):
    padding = {"padding": True} if peer.pad_token else {}
    return {
        "single": dict(peer(texts, return_offsets_mapping=True, return_special_tokens_mask=True)),
        "pairs": dict(peer(texts[:20], texts[20:40], return_token_type_ids=True)),
        "cut": dict(peer([*texts[:9], "word " * 9000], truncation=True, **padding)),
        "decoded": peer.batch_decode(peer(texts)["input_ids"], skip_special_tokens=True),
        "roles": (peer.special_tokens_map, sorted(peer.all_special_ids)),
        "sizes": (len(peer), peer.vocab_size, peer.model_max_length, peer.padding_side, type(peer)),
        "added": peer.added_tokens_decoder,
        "vocab": peer.get_vocab(),
        "chat": peer.chat_template and peer.apply_chat_template(CHAT),
    }


def assert_agrees(ours, peer, texts):
    rows = peer(texts)["input_ids"]
    assert [ours.encode(text, add_special_tokens=True) for text in texts] == rows
    batch = ours.batch(texts)
    assert [row[:length].tolist() for row, length in zip(batch["input_ids"], batch["lengths"], strict=True)] == rows
    decoded = peer.backend_tokenizer.decode_batch(rows, skip_special_tokens=False)  # Whisper's class drops timestamps
    assert [ours.decode(row) for row in rows] == decoded
    assert (ours.bos_id, ours.eos_id, ours.vocab_size) == (peer.bos_token_id, peer.eos_token_id, len(peer))


def test_ids_text_and_roles_are_those_of_transformers(opened):
    ours, peer, texts, folder = opened
    if ours.split == "gpt2-digits":  # which the model was trained with, and transformers 5 leaves out of its class
        peer = PreTrainedTokenizerFast.from_pretrained(folder)
    assert_agrees(ours, peer, texts)
    for role in ("pad", "unk", "sep", "cls", "mask"):
        assert ours.config[role] == getattr(peer, f"{role}_token")
    assert (ours.config["max_length"] or int(1e30)) == peer.model_max_length


def test_opened_saved_loaded_and_exported_it_behaves_as_it_did(opened, tmp_path, recwarn):
    ours, peer, texts, folder = opened
    if ours.split == "gpt2-digits":  # which its class leaves out
        peer = PreTrainedTokenizerFast.from_pretrained(folder)
    wb.load_tokenizer(ours.save_pretrained(tmp_path / "saved")).export(tmp_path / "out", "huggingface")
    assert not recwarn.list
    assert behaviour(AutoTokenizer.from_pretrained(tmp_path / "out"), texts) == behaviour(peer, texts)
    assert wb.load_tokenizer(tmp_path / "out").config == ours.config


@pytest.mark.filterwarnings("ignore:the huggingface export has tokens after Whisper")
def test_extended_and_pruned_it_agrees_with_its_export(opened, multilingual, tmp_path):
    ours, peer, texts, _ = opened
    extended = wb.TextTrainer(multilingual, base=ours).train(ours.vocab_size + 300).tokenizer()
    extended = extended.with_special_tokens(["<|tool|>"])
    assert all(extended.token_bytes(id) == ours.token_bytes(id) for id in range(ours.vocab_size))
    pruned, new_ids = extended.prune(multilingual, 5000, keep=["Hello"])
    assert pruned.encode("Hello", add_special_tokens=True) == [new_ids[id] for id in peer("Hello")["input_ids"]]
    for number, changed in enumerate([extended, pruned]):
        changed.export(tmp_path / str(number), "huggingface")
        own_peer = AutoTokenizer.from_pretrained(tmp_path / str(number))
        assert_agrees(changed, own_peer, [*texts, "a<|tool|>"])
        assert (own_peer.special_tokens_map, own_peer.chat_template) == (peer.special_tokens_map, peer.chat_template)
        assert own_peer.convert_ids_to_tokens(own_peer("a", "b")["input_ids"]) == peer("a", "b").tokens()


@pytest.mark.parametrize("name", ["llama3", "qwen", "tekken"])
@pytest.mark.filterwarnings("ignore:the huggingface export cannot say that control")
def test_a_rank_file_extends_past_its_special_tokens_and_goes_to_transformers(name, model_files, samples, tmp_path):
    base = wb.load_tokenizer(model_files(name))
    trainer = wb.TextTrainer(samples, base=base).train(base.vocab_size + 50)
    assert trainer.merges[0].id == base.vocab_size
    trainer.tokenizer().export(tmp_path, "huggingface")
    texts = [text for text in samples if "</s>" not in text]
    assert_agrees(trainer.tokenizer(), AutoTokenizer.from_pretrained(tmp_path), texts)


def test_an_extended_model_keeps_its_logits(hub_folder, multilingual, require_module):
    torch = require_module("torch")
    from transformers import AutoModelForCausalLM

    folder = hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")
    old = wb.load_tokenizer(folder)
    with pytest.warns(UserWarning, match="all 21 that it lacks become tokens, from id 49,152"):
        trainer = wb.TextTrainer([*multilingual[:100], "\x04"], base=old)
    new = trainer.train(old.vocab_size + 200).tokenizer()
    assert new.decode(new.encode("\x04\x06")) == "\x04\x06"
    text = "The capital of France is"
    ids = new.batch([text], return_tensors="pt")["input_ids"]
    assert ids.tolist() == [old.encode(text)]
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        before = model(ids).logits
        old_rows = model.get_input_embeddings().weight.clone()
        model.resize_token_embeddings(new.vocab_size, mean_resizing=False)
        model.get_input_embeddings().weight.copy_(new.transfer_embeddings(old_rows, old))
        after = model(ids).logits
    assert after.shape[-1] == new.vocab_size
    torch.testing.assert_close(after[..., : old.vocab_size], before)
    last = new.vocab_size - 1
    parts = old.encode(new.token_bytes(last))
    torch.testing.assert_close(model.get_input_embeddings().weight[last], old_rows[parts].mean(0))


def copied(model_files, name, folder, config, drop=()):
    shutil.copytree(
        model_files(name), folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors", *drop)
    )
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | config))
    return folder


TOOL = {"content": "<tool>", "lstrip": True, "rstrip": False, "normalized": False, "special": True}


@pytest.mark.parametrize(
    ("name", "config", "drop"),
    [
        ("gpt2", {"add_prefix_space": True}, []),
        ("gpt2", {"added_tokens_decoder": {"50257": TOOL}, "pad_token": "[PAD]"}, []),
        ("gpt2", {"add_bos_token": True, "additional_special_tokens": ["<tool>"]}, ["tokenizer.json"]),
        ("roberta-base", {}, ["tokenizer.json"]),
    ],
)
def test_the_config_overrides_the_files_as_in_transformers(name, config, drop, model_files, samples, tmp_path):
    folder = copied(model_files, name, tmp_path / "model", config, drop)
    texts = [*samples[:40], "a <tool> b[PAD]"]
    ours = wb.load_tokenizer(folder)
    assert_agrees(ours, AutoTokenizer.from_pretrained(folder), texts)
    ours.export(tmp_path / "out", "huggingface")
    assert_agrees(ours, AutoTokenizer.from_pretrained(tmp_path / "out"), texts)


def test_add_bos_token_against_the_template_is_reported(model_files, tmp_path):
    folder = copied(model_files, "gpt2", tmp_path, {"add_bos_token": True})
    with pytest.warns(UserWarning, match=r"with_config\(add_bos=True\)"):
        ours = wb.load_tokenizer(folder)
    assert_agrees(ours, AutoTokenizer.from_pretrained(folder), ["Hello"])


def test_chat_templates_in_files_are_kept(model_files, tmp_path):
    folder = copied(model_files, "SmolLM2-135M-Instruct", tmp_path / "model", {})
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}…", "utf-8")
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates" / "tool_use.jinja").write_text("tools")
    ours = wb.load_tokenizer(wb.load_tokenizer(folder).save_pretrained(tmp_path / "saved"))
    ours.export(tmp_path / "out", "huggingface")
    expected = AutoTokenizer.from_pretrained(folder).chat_template
    assert AutoTokenizer.from_pretrained(tmp_path / "out").chat_template == expected == ours.config["chat_template"]


@pytest.mark.parametrize("stale", ["chat_template.jinja", "additional_chat_templates/tools.jinja"])
@pytest.mark.parametrize("own", [None, "new"])
def test_an_export_beside_another_chat_template_is_refused(stale, own, tmp_path):
    (tmp_path / stale).parent.mkdir(exist_ok=True)
    (tmp_path / stale).write_text("old")
    ours = wb.ByteTokenizer().with_config(chat_template=own)
    with pytest.raises(ValueError, match=stale.split("/")[0]):
        ours.export(tmp_path, "huggingface")
    assert not (tmp_path / "tokenizer.json").exists()
    (tmp_path / stale).unlink()
    ours.export(tmp_path, "huggingface")
    assert AutoTokenizer.from_pretrained(tmp_path).chat_template == own


def test_a_bare_format_names_all_that_it_drops(model_files, tmp_path):
    with pytest.warns(UserWarning, match="split.*special tokens.*roles.*chat template, the maximum length"):
        wb.load_tokenizer(model_files("SmolLM2-135M-Instruct")).export(tmp_path, "gpt2")
    with pytest.warns(UserWarning, match="normalizer, so apply 'nfc'"):
        wb.TextTrainer(["ab"], normalizer="nfc").tokenizer().export(tmp_path / "ranks", "tiktoken")


def test_tokens_after_whispers_timestamps_are_reported(model_files, tmp_path):
    with pytest.warns(UserWarning, match="reads as timestamps"):
        wb.load_tokenizer(model_files("whisper-tiny")).with_special_tokens(["<|x|>"]).export(tmp_path, "huggingface")


@pytest.mark.parametrize("model_type", ["qwen2", "qwen3_5", "hyperclovax_vision_v2", "siglip2"])
@pytest.mark.parametrize("like", ["qwen2", "hyperclovax_vision_v2"])
def test_beside_a_model_type_that_forces_its_class_only_a_like_tokenizer_is_exported(
    like, model_type, samples, tmp_path
):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    options = {"split": "qwen", "normalizer": "nfc"} if like == "qwen2" else {}
    ours = wb.TextTrainer(samples, special_tokens=["<|endoftext|>"], **options).train(600).tokenizer()
    if like == model_type:
        ours.export(tmp_path, "huggingface")
        assert AutoTokenizer.from_pretrained(tmp_path)(samples)["input_ids"] == list(map(ours.encode, samples))
        return
    with pytest.raises(ValueError, match=model_type):
        ours.export(tmp_path, "huggingface")
    assert [path.name for path in tmp_path.iterdir()] == ["config.json"]


def test_a_tokenizer_trained_like_a_model_agrees_with_its_export(samples, tmp_path):
    specials = {"<pad>": 0, "<s>": np.int64(1), "</s>": 2, "«sep»": 300}
    ours = wb.TextTrainer(samples, normalizer="nfc", split="qwen", special_tokens=specials).train(1500).tokenizer()
    ours = ours.with_config(sep="«sep»", chat_template="{{ bos_token }}{{ messages[0].content }}", max_length=99)
    ours.export(tmp_path, "huggingface")
    peer = AutoTokenizer.from_pretrained(tmp_path)
    assert_agrees(ours, peer, [*samples, "a«sep»e\u0301"])
    assert (peer.pad_token_id, peer.sep_token_id, peer.model_max_length) == (0, 300, 99)
    assert peer.apply_chat_template(CHAT, tokenize=False) == "<s>Grüße!"
    assert wb.load_tokenizer(tmp_path).decode_bytes([300, 3 + 0xC3]) == "«sep»".encode() + b"\xc3"


def test_an_export_leaves_a_class_that_would_split_otherwise(model_files, tmp_path):
    folder = model_files("SmolLM2-135M-Instruct")
    text = "x = [\n    1,\n]"  # which the class and the file split differently
    changed = wb.load_tokenizer(folder).with_special_tokens(["<|pad|>"])
    changed.export(tmp_path, "huggingface")
    trained_with = PreTrainedTokenizerFast.from_pretrained(folder).encode(text)
    assert AutoTokenizer.from_pretrained(tmp_path).encode(text) == changed.encode(text) == trained_with


@pytest.mark.parametrize("name", ["roberta-base", "ModernBERT-base", "whisper-tiny"])
def test_another_end_token_keeps_the_shape_of_a_pair(name, model_files, tmp_path):
    ours = wb.load_tokenizer(model_files(name))
    old_end = ours.encode("a", add_special_tokens=True)[-1]
    changed = ours.with_special_tokens(["<x>"]).with_config(eos="<x>", add_eos=True)
    with warnings.catch_warnings(action="ignore"):
        changed.export(tmp_path, "huggingface")
    before = AutoTokenizer.from_pretrained(model_files(name))("a", "b")["input_ids"]
    after = AutoTokenizer.from_pretrained(tmp_path)("a", "b")["input_ids"]
    assert after == [changed.eos_id if id == old_end else id for id in before]


@pytest.mark.parametrize(("stated", "is_stale"), [(7, True), ([7, 8], True), (256, False), ([7, 256], False)])
def test_a_stale_end_id_beside_the_export_is_reported(stated, is_stale, tmp_path, recwarn):
    (tmp_path / "config.json").write_text(json.dumps({"eos_token_id": stated}))
    wb.TextTrainer(["ab"], special_tokens=["<e>"]).tokenizer().with_config(eos="<e>").export(tmp_path, "huggingface")
    assert any("config.json beside it has 7" in str(each.message) for each in recwarn) == is_stale
