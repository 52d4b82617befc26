"""What transformers' tokenizer classes assume where the files are silent."""

from collections.abc import Mapping
from typing import Any, NamedTuple

GENERIC_CLASS = "PreTrainedTokenizerFast"
"""Takes `tokenizer.json` as it stands, in transformers 4 and 5."""


class Family(NamedTuple):
    classes: str  # the first is the one that the model types get
    model_types: str
    roles: Mapping[str, str]
    split: str | None = None  # the named split that transformers 5 builds, whatever `tokenizer.json` says
    settings: Mapping[str, Any] = {}  # what the class sets, and the generic one must be told

    @property
    def default_class(self) -> str:
        return self.classes.split()[0]


_END = "<|endoftext|>"
_GPT2_ROLES = {"bos": _END, "eos": _END, "unk": _END}
_LLAMA_ROLES = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_PADS_LEFT = {"padding_side": "left"}

ROBERTA = Family(
    "RobertaTokenizer BartTokenizer LongformerTokenizer",
    "roberta bart longformer data2vec-text ibert roberta-prelayernorm",
    _LLAMA_ROLES | {"sep": "</s>", "cls": "<s>", "pad": "<pad>", "mask": "<mask>"},
    "gpt2",
)
_FAMILIES = (
    Family("GPT2Tokenizer CodeGenTokenizer", "gpt2 gpt_neo gptj opt phi starcoder2 codegen dbrx", _GPT2_ROLES, "gpt2"),
    ROBERTA,
    Family("GPTNeoXTokenizer", "gpt_neox mamba mamba2 mpt olmo olmoe", _GPT2_ROLES | {"pad": "<|padding|>"}, "gpt2"),
    Family("WhisperTokenizer", "whisper", _GPT2_ROLES, "gpt2"),
    Family("Qwen2Tokenizer", "qwen2 qwen2_moe qwen3 qwen3_moe", {"eos": _END, "unk": _END, "pad": _END}, "qwen"),
    Family("CLIPTokenizer", "clip", {"bos": "<|startoftext|>", "eos": _END, "unk": _END, "pad": _END}),
    Family("LlamaTokenizer CodeLlamaTokenizer", "", _LLAMA_ROLES, settings=_PADS_LEFT),
    Family(
        "GemmaTokenizer",
        "gemma gemma2 gemma3 gemma3_text",
        {"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"},
        settings=_PADS_LEFT,
    ),
)

FORCING_MODEL_TYPES = ("qwen2", "qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp", "hyperclovax_vision_v2")
"""Beside a `config.json` of these types, transformers 5 uses the type's class whichever one is named."""


def family_of(tokenizer_class: str | None, model_type: str | None = None) -> Family | None:
    if tokenizer_class:
        return next((each for each in _FAMILIES if tokenizer_class.removesuffix("Fast") in each.classes.split()), None)
    return next((each for each in _FAMILIES if model_type in each.model_types.split()), None)
