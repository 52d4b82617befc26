"""What transformers' tokenizer classes assume where the files are silent, and which class a folder gets.

There are too many classes to follow, so we know a few. Files that need another one are refused.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from workbench.text.definition import Definition
from workbench.text.pipeline import decoders, pre_tokenizers
from workbench.text.pipeline.decoders import Decoder
from workbench.text.pipeline.normalizers import NFC, Lowercase, Replace
from workbench.text.pipeline.pre_tokenizers import SPACE_MARK, PrependScheme, PreTokenizer, WordEdges
from workbench.text.pipeline.stage import Json, TextStage
from workbench.text.pipeline.templates import (
    Part,
    Processor,
    RobertaProcessing,
    Sequence,
    SpecialToken,
    TemplateProcessing,
)
from workbench.text.split.pattern import Pattern
from workbench.text.vocabulary import BYTES, Alphabet

GENERIC_CLASS = "PreTrainedTokenizerFast"
"""The class that takes `tokenizer.json` as it stands, in transformers 4 and 5."""
GENERIC_CLASSES = (GENERIC_CLASS, "TokenizersBackend")

WORD_END = "</w>"

_END = "<|endoftext|>"
_CLIP_PATTERN = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
_QWEN3_5_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_PIECES = Alphabet(is_byte_level=False, byte_fallback=True, space_mark=SPACE_MARK)


class Stages(NamedTuple):
    """What a class builds around a vocabulary. transformers 5 does so whatever a `tokenizer.json` says."""

    splits: tuple[TextStage, ...]
    normalizers: tuple[TextStage, ...] = ()
    alphabet: Alphabet = BYTES
    decoders: tuple[Decoder, ...] | None = None

    @classmethod
    def of(cls, definition: Definition) -> "Stages":
        pipeline = definition.pipeline
        alphabet = definition.vocabulary.alphabet
        return cls(pipeline.pre_tokenizer.steps, pipeline.normalizers, alphabet, pipeline.decoders)

    def around(self, definition: Definition) -> Definition:
        """Return the definition with these stages in place of its own."""
        pipeline = replace(
            definition.pipeline,
            pre_tokenizer=PreTokenizer(self.splits),
            normalizers=self.normalizers,
            decoders=self.decoders,
        )
        return replace(definition, vocabulary=replace(definition.vocabulary, alphabet=self.alphabet), pipeline=pipeline)


def _prefix_space(config: Json) -> tuple[TextStage, ...]:
    return (pre_tokenizers.PREFIX_SPACE,) if config.get("add_prefix_space") else ()


def _gpt2_stages(config: Json) -> Stages:
    return Stages((*_prefix_space(config), *PreTokenizer.of("gpt2").steps))


def _neox_stages(config: Json) -> Stages:
    return _gpt2_stages(config)._replace(normalizers=(NFC(),))


def _qwen2_stages(config: Json) -> Stages:
    return Stages((*PreTokenizer.of("qwen").steps, *_prefix_space(config)), (NFC(),))


def _qwen3_5_stages(config: Json) -> Stages:
    return Stages((*PreTokenizer.by(Pattern.from_tokenizers(_QWEN3_5_PATTERN)).steps, *_prefix_space(config)), (NFC(),))


def _clip_stages(config: Json) -> Stages:
    words = pre_tokenizers.Split(Pattern.from_tokenizers(_CLIP_PATTERN), "Removed", invert=True)
    return Stages(
        splits=(words, *PreTokenizer.of("gpt2").steps),
        normalizers=(NFC(), Replace(Pattern.from_tokenizers(r"\s+"), " "), Lowercase()),
        alphabet=Alphabet(suffix=WORD_END),
        decoders=(decoders.ByteLevel(), decoders.Replace(WORD_END, " "), decoders.Strip(" ", stop=1)),
    )


def _llama_stages(config: Json) -> Stages:
    scheme: PrependScheme = "always" if config.get("legacy") else "first"
    if config.get("add_prefix_space") is False:
        scheme = "never"
    return Stages((pre_tokenizers.Metaspace(SPACE_MARK, scheme, split=False),), alphabet=_PIECES)


def _code_llama_stages(config: Json) -> Stages:
    return _llama_stages(config | {"legacy": False})


def _gemma_stages(config: Json) -> Stages:
    spaces = pre_tokenizers.Split(" ", "MergedWithPrevious")
    return Stages((spaces,), (Replace(" ", SPACE_MARK),), _PIECES)


Template = tuple[Processor, ...] | None
"""The template that a class builds, or None if it leaves that to the files."""


def _roberta_template(roles: Mapping[str, str], config: Json) -> Template:
    return (RobertaProcessing(roles["sep"], roles["cls"], True, False),) if roles.keys() >= {"sep", "cls"} else None


def _clip_template(roles: Mapping[str, str], config: Json) -> Template:
    return (RobertaProcessing(roles["eos"], roles["bos"], False, False),) if roles.keys() >= {"bos", "eos"} else None


def _whisper_template(roles: Mapping[str, str], config: Json) -> Template:
    if "eos" not in roles:
        return None
    timestamps = None if config.get("predict_timestamps") else "notimestamps"
    names = ("startoftranscript", config.get("language"), config.get("task"), timestamps)
    head = [SpecialToken(f"<|{name}|>") for name in names if name]
    single: tuple[Part, ...] = (*head, Sequence("A"), SpecialToken(roles["eos"]))
    pair: tuple[Part, ...] = (*head, Sequence("A"), Sequence("B", 1), SpecialToken(roles["eos"], 1))
    return (TemplateProcessing(single, pair),)


class Family(NamedTuple):
    """Tokenizer classes that behave alike. Its stages and its template depend on `tokenizer_config.json`."""

    classes: str  # their names, between spaces; the model types get the first
    model_types: str  # the values of `model_type` that choose it, between spaces
    roles: Mapping[str, str]  # the default token of each role
    stages: Callable[[Json], Stages]
    template: Callable[[Mapping[str, str], Json], Template] = lambda roles, config: None
    settings: Mapping[str, Any] = {}  # what the class sets, and the generic one must be told

    @property
    def default_class(self) -> str:
        return self.classes.split()[0]

    def builds(self, definition: Definition, config: Json) -> bool:
        """Tell whether the class, given these settings, cuts and merges a text as the definition does."""
        vocabulary = definition.vocabulary
        if vocabulary.ignore_merges and (vocabulary.retired or definition.piece_encoder.has_shortcuts):
            return False
        alphabet = vocabulary.alphabet
        if (vocabulary.byte_ids >= 0).all():  # then nothing is ever unknown
            alphabet = replace(alphabet, unknown=None, fuses_unknown=False)
        steps = tuple(step for step in definition.pipeline.pre_tokenizer.steps if not isinstance(step, WordEdges))
        own = Stages(steps, definition.pipeline.normalizers, alphabet)
        return own == self.stages(config)._replace(decoders=None)


_GPT2_ROLES = {"bos": _END, "eos": _END, "unk": _END}
_LLAMA_ROLES = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_QWEN_ROLES = {"eos": _END, "unk": _END, "pad": _END}
_PADS_LEFT = {"padding_side": "left"}

CLIP = Family(
    "CLIPTokenizer",
    "clip aimv2 clipseg groupvit omdet-turbo oneformer owlv2 owlvit sam3 sam3_video xclip",
    {"bos": "<|startoftext|>", "eos": _END, "unk": _END, "pad": _END},
    _clip_stages,
    _clip_template,
)
GEMMA = Family(
    "GemmaTokenizer",
    "gemma gemma2 gemma3 gemma3_text",
    {"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"},
    _gemma_stages,
    settings=_PADS_LEFT,
)
LLAMA = Family("LlamaTokenizer", "", _LLAMA_ROLES, _llama_stages, settings=_PADS_LEFT)
NEOX = Family(
    "GPTNeoXTokenizer",
    "gpt_neox falcon_mamba mamba mamba2 mpt olmo olmoe rwkv xlstm",
    _GPT2_ROLES | {"pad": "<|padding|>"},
    _neox_stages,
)
WHISPER = Family("WhisperTokenizer", "whisper", _GPT2_ROLES, _gpt2_stages, _whisper_template)
_FAMILIES = (
    CLIP,
    GEMMA,
    LLAMA,
    NEOX,
    WHISPER,
    Family(
        "GPT2Tokenizer CodeGenTokenizer",
        "gpt2 gpt_neo gptj opt phi starcoder2 codegen dbrx blip-2 emu3 hyperclovax_vision_v2 jais2",
        _GPT2_ROLES,
        _gpt2_stages,
    ),
    Family(
        "RobertaTokenizer BartTokenizer LongformerTokenizer LEDTokenizer MvpTokenizer",
        "roberta bart longformer data2vec-text ibert roberta-prelayernorm bridgetower clap led lilt mega mra mvp",
        _LLAMA_ROLES | {"sep": "</s>", "cls": "<s>", "pad": "<pad>", "mask": "<mask>"},
        _gpt2_stages,
        _roberta_template,
    ),
    Family("Qwen2Tokenizer", "qwen2 qwen2_moe qwen3 qwen3_moe qwen3_next", _QWEN_ROLES, _qwen2_stages),
    Family("Qwen3_5Tokenizer", "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen4_exp", _QWEN_ROLES, _qwen3_5_stages),
    Family("CodeLlamaTokenizer", "", _LLAMA_ROLES, _code_llama_stages, settings=_PADS_LEFT),
)

FORCING_MODEL_TYPES = frozenset(
    "qwen2 qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen4_exp hyperclovax_vision_v2 siglip2".split()
)
"""Beside a `config.json` of these types, transformers 5 uses the type's class whichever one is named."""

GENERIC_MODEL_TYPES = frozenset(
    """arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 ernie4_5_moe flex_olmo fuyu glm glm4 glm4_moe
    glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2 gpt_bigcode gradium_phonon_tts granite granitemoe
    granitemoehybrid granitemoeshared h2ovl_chat hyperclovax hyperclovax_vlm internlm2 internlm3 iquestcoder jamba
    kimi_k25 kimi_linear kosmos-2 llava llava_next mimo_v2_flash minicpm3 minicpm_ocr minicpmv minicpmv4_6 minicpmv4_7
    minimax_m2 ministral ministral3 mistral mistral3 mistral_large4 mixtral modernbert modernbert-decoder molmo molmo2
    nemo_speechlm nemotron nvfp4 nystromformer olmo2 olmo3 olmo_hybrid omniasr opencua openvla paddleocr_vl pegasus_x
    persimmon phi3 phi3_v phimoe pix2struct pixtral pocket_tts smolvlm stablelm step3_vl umt5 vipllava voxtral
    voxtral_realtime xlm-roberta-xl""".split()
)
"""The types for which transformers uses the generic class, since the one that is named would cut text wrongly."""


def family_of(tokenizer_class: str | None, model_type: str | None = None) -> Family | None:
    """Return the family of the class or, if no class is named, that of the model type. None means it is unknown."""
    if tokenizer_class:
        return next((each for each in _FAMILIES if tokenizer_class.removesuffix("Fast") in each.classes.split()), None)
    return next((each for each in _FAMILIES if model_type in each.model_types.split()), None)
