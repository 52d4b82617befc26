"""A stand-in for a pretrained pi0-FAST and its dataset. All is LeRobot's own, but for the sizes and the text tokenizer.

As a script, it runs another one with the network at that size.
"""

import runpy
import shutil
import sys

import numpy as np
import tokenizers
import torch
import transformers
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.datasets import LeRobotDataset
from lerobot.policies import make_pre_post_processors
from lerobot.policies.pi0_fast import modeling_pi0_fast as modeling

WORDS = ["<pad>", "<eos>", "<bos>", "<unk>", "Action", ":", "|", *(f"<{number}>" for number in range(2300))]
FIRST_ID = len(WORDS) - 1 - 128  # the model's id for the action token 0
PIXELS = 28
_PALIGEMMA = modeling.PaliGemmaForConditionalGenerationWithPiGemma

# FAST's own file is not among the released files that we have, but LeRobot carries its class for another policy.
_FASTS_CODE = """
from lerobot.policies.molmoact2.molmoact2_hf_model import action_tokenizer


class UniversalActionProcessor(action_tokenizer.UniversalActionProcessor):
    pass
"""


def tiny_paligemma(config):
    layers = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config.text_config.update({**layers, "head_dim": 16, "vocab_size": len(WORDS)})
    config.text_config.layer_types = config.text_config.to_dict().get("layer_types", [None])[:1]
    config.vision_config.update({**layers, "projection_dim": 16, "image_size": PIXELS})
    return _PALIGEMMA(config=config)


def write_dataset(folder, episodes):
    vector = {"dtype": "float32", "shape": (len(episodes.names),), "names": episodes.names}
    image = {"dtype": "image", "shape": (PIXELS, PIXELS, 3), "names": ["height", "width", "channels"]}
    features = {"action": vector, "observation.state": vector, "observation.images.top": image}
    dataset = LeRobotDataset.create("local/arm", int(episodes.fps), features, root=folder, use_videos=False)
    for episode in episodes:
        for action in episode.astype(np.float32):
            seen = {"observation.state": action, "observation.images.top": np.zeros(image["shape"], np.uint8)}
            dataset.add_frame({"action": action, "task": "wave", **seen})
        dataset.save_episode()
    dataset.finalize()
    return LeRobotDataset("local/arm", root=folder)


def write_text_tokenizer(folder):
    """PaliGemma's is gated."""
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: id for id, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    roles = {f"{role}_token": f"<{role}>" for role in ("pad", "eos", "bos", "unk")}
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **roles).save_pretrained(folder)


def write_fast_plus(folder, released):
    shutil.copytree(released, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (folder / "processing_action_tokenizer.py").write_text(_FASTS_CODE)


def write_checkpoint(folder, dataset, action_tokenizer, text_tokenizer):
    shape = dataset.features["action"]["shape"]
    config = modeling.PI0FastConfig(
        input_features={
            "observation.state": PolicyFeature(FeatureType.STATE, shape),
            "observation.images.top": PolicyFeature(FeatureType.VISUAL, (3, PIXELS, PIXELS)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, shape)},
        action_tokenizer_name=str(action_tokenizer),
        text_tokenizer_name=str(text_tokenizer),
        trust_remote_code=True,
        image_resolution=(PIXELS, PIXELS),
        tokenizer_max_length=24,
        chunk_size=10,
        n_action_steps=10,
        device="cpu",
        push_to_hub=False,
    )
    torch.manual_seed(0)
    modeling.PI0FastPolicy(config).save_pretrained(folder)
    for pipeline in make_pre_post_processors(config, dataset_stats=dataset.meta.stats):
        pipeline.save_pretrained(folder)


if __name__ == "__main__":
    modeling.PaliGemmaForConditionalGenerationWithPiGemma = tiny_paligemma
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
