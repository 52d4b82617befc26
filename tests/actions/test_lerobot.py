"""LeRobot's pi0-FAST with one of our processors.

LeRobot needs Python 3.12 and gigabytes of packages. Where it is not installed, its policy's own methods for decoding
are taken from its wheel. Where it is, whole pipelines run too, around a model that repeats the tokens it was taught.
"""

import __future__

import ast
import functools
import importlib.util
import logging
import sys
import types
import zipfile

import numpy as np
import pytest
import scipy.fft

import workbench as wb
from actions.robots import BOUNDED, trained, wandering, windows

MODULE = "lerobot.policies.pi0_fast.modeling_pi0_fast"
METHODS = ("detokenize_actions", "_paligemma_tokens_to_act_tokens", "decode_actions_with_fast")
WORDS = ["<pad>", "<eos>", "<bos>", "<unk>", "Action", ":", "|", *(f"<{number}>" for number in range(1500))]
N_SKIPPED = 128
BATCH = windows(wandering(), 10, stride=5)[0]
BOUND = 0.01


@functools.cache
def fitted(scheme):
    return trained(BATCH, scheme, needs_start=False, max_error=BOUND)


@pytest.fixture
def torch(require_module):
    return require_module("torch")


@pytest.fixture
def text_tokenizer(require_module):
    """In place of PaliGemma's, which is gated."""
    tokenizers = require_module("tokenizers")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: id for id, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    roles = {f"{role}_token": f"<{role}>" for role in ("pad", "eos", "bos", "unk")}
    return require_module("transformers").PreTrainedTokenizerFast(tokenizer_object=words, **roles)


def module_from(wheel, torch):
    with zipfile.ZipFile(wheel) as files:
        source = ast.parse(files.read(MODULE.replace(".", "/") + ".py"))
    (policy,) = (node for node in source.body if getattr(node, "name", "") == "PI0FastPolicy")
    policy.bases, policy.body = [], [node for node in policy.body if getattr(node, "name", "") in METHODS]
    module = types.ModuleType(MODULE)
    vars(module).update(torch=torch, np=np, logging=logging, idct=scipy.fft.idct)
    exec(compile(ast.Module([policy], []), MODULE, "exec", __future__.annotations.compiler_flag), vars(module))
    return module


@pytest.fixture
def modeling(torch, makers_wheel, monkeypatch):
    """A test's patch is undone after it."""
    if not importlib.util.find_spec("lerobot"):
        monkeypatch.setitem(sys.modules, MODULE, module_from(makers_wheel("lerobot"), torch))
    module = importlib.import_module(MODULE)
    monkeypatch.setattr(module.PI0FastPolicy, "decode_actions_with_fast", module.PI0FastPolicy.decode_actions_with_fast)
    return module


@pytest.fixture
def detokenize(modeling, text_tokenizer, torch):
    def run(processor, streams, n_steps=10):
        policy = object.__new__(modeling.PI0FastPolicy)
        config = types.SimpleNamespace(chunk_size=10, fast_skip_tokens=N_SKIPPED, validate_action_token_prefix=True)
        vars(policy).update(action_tokenizer=processor, _paligemma_tokenizer=text_tokenizer, config=config)
        opening, end = text_tokenizer.encode("Action: "), WORDS.index("|")
        rows = [[*opening, *(len(WORDS) - 1 - N_SKIPPED - id for id in ids), end] for ids in streams]
        generated = torch.tensor([row + [0] * (64 - len(row)) for row in rows])
        return policy.detokenize_actions(generated, action_horizon=n_steps, action_dim=3).numpy()

    return run


def test_unpatched_it_raises_and_names_the_remedy(detokenize):
    processor = wb.ActionProcessor(fitted("tube"))
    for streams in (processor(BATCH[:2]), [[]]):
        with pytest.raises(AttributeError, match=r"workbench\.patch_lerobot\(\)"):
            detokenize(processor, streams)


@pytest.mark.parametrize("n_steps", [10, 4])
@pytest.mark.parametrize("scheme", BOUNDED)
def test_patched_it_gives_the_steps_that_will_be_executed(scheme, n_steps, detokenize):
    processor = wb.ActionProcessor(fitted(scheme))
    wb.patch_lerobot()
    actions = detokenize(processor, processor(BATCH[:5]), n_steps)
    np.testing.assert_allclose(actions, BATCH[:5, :n_steps], rtol=0, atol=BOUND + 1e-6)


def test_a_bad_generation_raises_unless_the_processor_or_the_patch_says_to_hold(detokenize):
    raising, holding = (wb.ActionProcessor(fitted("set_bpe"), on_invalid=choice) for choice in ("raise", "hold"))
    streams = [raising(BATCH[0])[0][:-1]]
    for patched, processor in ((None, holding), ("hold", raising)):
        wb.patch_lerobot(on_invalid=patched)
        with pytest.warns(UserWarning, match="not one whole chunk"):
            (actions,) = detokenize(processor, streams)
        assert np.abs(actions[0] - BATCH[0, 0]).max() <= BOUND + 1e-6 and (actions[-1] == actions[-2]).all()
        with pytest.raises(ValueError, match="no place to hold"):
            detokenize(processor, [[]])
    for patched, processor in ((None, raising), ("raise", holding)):
        wb.patch_lerobot(on_invalid=patched)
        with pytest.raises(ValueError, match="stream 0"):
            detokenize(processor, streams)


def test_fasts_own_processor_decodes_as_before(detokenize):
    characters = types.SimpleNamespace(decode=lambda ids: "".join(map(chr, ids.tolist())))
    fast = types.SimpleNamespace(bpe_tokenizer=characters, min_token=-10, scale=10)
    before = detokenize(fast, [range(30)])
    wb.patch_lerobot()
    assert before.any() and np.array_equal(detokenize(fast, [range(30)]), before)


@pytest.mark.skipif(not importlib.util.find_spec("lerobot"), reason="LeRobot is not installed")
def test_a_saved_pipeline_and_a_policy_give_back_the_actions(modeling, text_tokenizer, torch, tmp_path, monkeypatch):
    from lerobot.configs import FeatureType, PolicyFeature
    from lerobot.policies.factory import make_pre_post_processors
    from lerobot.utils.constants import ACTION_TOKENS

    class Parrot(torch.nn.Module):
        def __init__(self, *arguments, **options):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(1))

        def sample_actions_fast_kv_cache(self, *arguments, **options):
            return batch[ACTION_TOKENS][:, 1:]  # the first belongs to the prompt

    monkeypatch.setattr(modeling, "PI0FastPytorch", Parrot)
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    fitted("tube").export(tmp_path / "actions", "processor")
    text_tokenizer.save_pretrained(tmp_path / "text")
    config = modeling.PI0FastConfig(
        input_features={
            "observation.state": PolicyFeature(FeatureType.STATE, (3,)),
            "observation.images.top": PolicyFeature(FeatureType.VISUAL, (3, 224, 224)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (3,))},
        action_tokenizer_name=str(tmp_path / "actions"),
        text_tokenizer_name=str(tmp_path / "text"),
        trust_remote_code=True,
        chunk_size=10,
        n_action_steps=4,
        device="cpu",
    )
    spread = {"mean": torch.full((3,), 90.0), "std": torch.full((3,), 20.0)}
    for pipeline in make_pre_post_processors(config, dataset_stats={"action": spread, "observation.state": spread}):
        pipeline.save_pretrained(tmp_path / "checkpoint")
    assert wb.load_tokenizer(tmp_path / "checkpoint" / "action_tokenizer").scheme == "tube"
    before, after = make_pre_post_processors(config, pretrained_path=str(tmp_path / "checkpoint"))
    degrees = torch.tensor(90 + 20 * BATCH[:2], dtype=torch.float32)
    seen = {"observation.state": degrees[:, 0], "observation.images.top": torch.zeros(2, 3, 224, 224)}
    batch = before({**seen, "action": degrees, "task": ["wave", "wave"]})

    policy = modeling.PI0FastPolicy(config)
    with pytest.raises(AttributeError, match="patch_lerobot"):
        policy.select_action(batch)
    wb.patch_lerobot()
    executed = torch.stack([after(policy.select_action(batch)) for _ in range(4)], dim=1)
    assert (executed - degrees[:, :4]).abs().max() <= 20 * BOUND + 1e-4
