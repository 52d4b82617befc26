"""The logits processor under transformers' own `generate`, with a tiny model that knows nothing."""

import functools

import numpy as np
import pytest

from actions.robots import BOUNDED, gripper, trained, wandering, with_columns

PAD, EOS = 0, 1
N_SKIPPED = 128
PROMPTS = [[PAD, PAD, 5], [PAD, 6, 7], [8, 9, 5]]
WAYS = {
    "greedy": {},
    "sampling": {"do_sample": True, "top_k": 0, "num_return_sequences": 4},
    "narrow sampling": {"do_sample": True, "top_k": 3, "top_p": 0.5, "temperature": 0.5, "repetition_penalty": 1.3},
    "beams": {"num_beams": 3, "num_return_sequences": 3},
    "beam sampling": {"do_sample": True, "num_beams": 3, "num_return_sequences": 2},
    "a least length": {"do_sample": True, "min_new_tokens": 60},
}


@functools.cache
def fitted(scheme):
    settings = {} if scheme == "fast" else {"needs_start": False}
    return trained(with_columns(wandering(n_dims=2), gripper), scheme, horizon=4, **settings)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("scheme", [*BOUNDED, "fast"])
def test_whatever_is_generated_is_one_chunk_and_then_the_end(scheme, way, require_module, request):
    torch, transformers = require_module("torch"), require_module("transformers")
    if way == "beam sampling" and transformers.__version__.startswith("4.48"):
        reason = "this release goes on sampling from a prompt whose beams have all been forced to end"
        is_certain = scheme != "tube"  # whose beams seldom all end at once
        request.applymarker(pytest.mark.xfail(reason=reason, raises=RuntimeError, strict=is_certain))
    tokenizer = fitted(scheme)
    size = 10 + tokenizer.vocab_size + N_SKIPPED
    token_ids = size - 1 - N_SKIPPED - np.arange(tokenizer.vocab_size)  # descending, as in openpi and LeRobot
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=size, n_embd=16, n_layer=1, n_head=1, bos_token_id=2, eos_token_id=EOS)
    model = transformers.GPT2LMHeadModel(config).eval().to(torch.bfloat16 if way == "sampling" else torch.float32)
    prompts = torch.tensor(PROMPTS)
    keep_valid = tokenizer.logits_processor(prompt_length=3, eos_token_id=EOS, token_ids=token_ids)
    settings = {"attention_mask": prompts != PAD, "max_new_tokens": 300, "pad_token_id": PAD, **WAYS[way]}
    for _ in range(2):  # it may be used again
        rows = model.generate(prompts, logits_processor=transformers.LogitsProcessorList([keep_valid]), **settings)
        assert len(rows) == len(PROMPTS) * settings.get("num_return_sequences", 1)
        for row in rows[:, 3:].tolist():
            assert tokenizer.is_valid([size - 1 - N_SKIPPED - id for id in row[: row.index(EOS)]])
