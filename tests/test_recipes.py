"""What the manual's recipes write is read as the other programs read it, and gives our ids."""

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import workbench as wb

PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text("utf-8")
LANGUAGES = wb.load_sample("languages")
AWKWARD = " IT'S don't 12345678 x\r\n\r\n  \t a//\n/ CamelCase 👩‍🔬  <think>"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.fixture
def made(tmp_path, monkeypatch, require_module):
    require_module("torch")
    monkeypatch.chdir(tmp_path)
    scope = {}
    with pytest.warns(UserWarning, match="no place for the split"):
        exec("\n".join(blocks("python")), scope)
    return scope["tokenizer"], list(scope["corpus"])


def test_nanochat_gets_an_encoding_and_each_token_its_bytes(made, require_module):
    tokenizer, documents = made
    encoding = pickle.loads(Path("nanochat/tokenizer.pkl").read_bytes())
    n_bytes = require_module("torch").load("nanochat/token_bytes.pt")
    assert encoding.n_vocab == len(n_bytes) == tokenizer.vocab_size
    for text in [*documents, *LANGUAGES, AWKWARD]:
        ids = encoding.encode_ordinary(text)
        assert ids == tokenizer.encode(text)
        assert n_bytes[[encoding.encode_single_token("<|bos|>"), *ids]].sum() == len(text.encode())
    assert encoding.encode_single_token("<|assistant_end|>") == tokenizer.special_tokens["<|assistant_end|>"]


def test_modded_nanogpt_gets_a_header_and_bos_before_each_document(made):
    tokenizer, documents = made
    expected = [id for text in documents for id in [tokenizer.special_tokens["<|bos|>"], *tokenizer.encode(text)]]
    assert np.fromfile("train_000001.bin", "<i4", 256).tolist() == [20240520, 1, len(expected), *[0] * 253]
    assert np.fromfile("train_000001.bin", "<u2", offset=1024).tolist() == expected


@pytest.mark.parametrize("split", ["gpt2", "gpt2-digits", "cl100k", "llama3", "qwen", "o200k", "tekken"])
def test_llama_cpp_gives_our_ids(split, tmp_path, monkeypatch):
    if not (os.environ.get("BPE_LLAMA_CPP") and shutil.which("llama-tokenize")):
        pytest.skip("no llama.cpp: set BPE_LLAMA_CPP to its source, and put llama-tokenize on the PATH")
    from transformers import LlamaConfig

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(os.environ["BPE_LLAMA_CPP"])
    monkeypatch.setattr(sys, "argv", [])
    *code, unseen = list(wb.load_sample("code"))[:41]
    corpus = [*code, *list(LANGUAGES) * 3, " ".join(map(str, range(3000)))]
    trained = wb.TextTrainer(corpus, split=split, special_tokens=["<|bos|>"]).train(5000).tokenizer()
    tokenizer = trained.with_tokens(["<think>"]).without_tokens([" self"])
    ends = dict.fromkeys(["bos_token_id", "eos_token_id"], tokenizer.bos_id)
    LlamaConfig(vocab_size=tokenizer.vocab_size, architectures=["LlamaForCausalLM"], **ends).save_pretrained("model")
    exec(blocks("py")[0], {"tokenizer": tokenizer})

    def agrees(text):
        Path("sample.txt").write_bytes(text.encode())
        done = subprocess.run(blocks("sh")[0].split(), capture_output=True, check=True)
        return json.loads(done.stdout) == tokenizer.encode(text)

    texts = {name: "\n".join(group) for name, group in LANGUAGES.groups.items()}
    texts |= {"code": unseen.replace("self", "this") + AWKWARD, "retired": " self"}
    differing = [name for name, text in texts.items() if not agrees(text)]
    assert differing == ["hindi.txt"] * (split in ("o200k", "tekken")) + ["retired"] * (split in ("llama3", "tekken"))
