"""The well-known rank files. They hold only tokens, and their makers' code has the rest."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class KnownRanks(NamedTuple):
    """How to recognise one such file, and the settings that its makers use it with."""

    name: str
    n_ranks: int
    sha256: str  # the checksum of the file as its makers ship it, which is also how we write it
    split: str
    special_tokens: Mapping[str, int]
    roles: Mapping[str, str]  # a BOS is put before each text, and an EOS never after it
    normalizer: str | None = None


def _series(stem: str, start: int, stop: int) -> list[str]:
    return [f"{stem}_{number}" for number in range(start, stop)]


def _numbered(first_id: int, names: Iterable[str]) -> dict[str, int]:
    return {f"<|{name}|>": id for id, name in enumerate(names, first_id)}


_RESERVED = "reserved_special_token"
_LLAMA3_NAMES = [
    *("begin_of_text", "end_of_text"),
    *_series(_RESERVED, 0, 2),
    *("finetune_right_pad_id", "step_id", "start_header_id", "end_header_id", "eom_id", "eot_id"),
    *("python_tag", "image"),
    *_series(_RESERVED, 2, 246),
]
_LLAMA4_NAMES = [
    *("begin_of_text", "end_of_text", "fim_prefix", "fim_middle", "fim_suffix"),
    *("header_start", "header_end", "eom", "eot", "step"),
    *_series(f"text_post_train_{_RESERVED}", 0, 6),
    *("python_start", "python_end", "finetune_right_pad"),
    *_series(f"text_post_train_{_RESERVED}", 8, 69),
    *("image_start", "image_end"),
    *_series(f"vision_{_RESERVED}", 0, 2),
    *("tile_x_separator", "tile_y_separator"),
    *_series(f"vision_{_RESERVED}", 2, 6),
    *("image", f"vision_{_RESERVED}_6", "patch"),
    *_series(f"vision_{_RESERVED}", 7, 1048),
    *_series(f"reasoning_{_RESERVED}", 0, 8),
    *("reasoning_thinking_start", "reasoning_thinking_end"),
    *_series(_RESERVED, 0, 904),
]
_ONLY_EOS = {"eos": "<|endoftext|>"}
_LLAMA_ROLES = {"bos": "<|begin_of_text|>", "eos": "<|end_of_text|>"}

KNOWN_RANKS = (
    KnownRanks(
        name="r50k_base",
        n_ranks=50_256,
        sha256="306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
        split="gpt2",
        special_tokens={"<|endoftext|>": 50_256},
        roles=_ONLY_EOS,
    ),
    KnownRanks(
        name="p50k_base",
        n_ranks=50_280,
        sha256="94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
        split="gpt2",
        special_tokens={"<|endoftext|>": 50_256},
        roles=_ONLY_EOS,
    ),
    KnownRanks(
        name="cl100k_base",
        n_ranks=100_256,
        sha256="223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        split="cl100k",
        special_tokens={
            **_numbered(100_257, ["endoftext", "fim_prefix", "fim_middle", "fim_suffix"]),
            "<|endofprompt|>": 100_276,
        },
        roles=_ONLY_EOS,
    ),
    KnownRanks(
        name="o200k_base",
        n_ranks=199_998,
        sha256="446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
        split="o200k",
        special_tokens={"<|endoftext|>": 199_999, "<|endofprompt|>": 200_018},
        roles=_ONLY_EOS,
    ),
    KnownRanks(
        name="Llama 3",
        n_ranks=128_000,
        sha256="82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
        split="llama3",
        special_tokens=_numbered(128_000, _LLAMA3_NAMES),
        roles={**_LLAMA_ROLES, "pad": "<|finetune_right_pad_id|>"},
    ),
    KnownRanks(
        name="Llama 4",
        n_ranks=200_000,
        sha256="d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
        split="o200k",
        special_tokens=_numbered(200_000, _LLAMA4_NAMES),
        roles={**_LLAMA_ROLES, "pad": "<|finetune_right_pad|>"},
    ),
    KnownRanks(
        name="Qwen",
        n_ranks=151_643,
        sha256="b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186",
        split="qwen",
        special_tokens=_numbered(151_643, ["endoftext", "im_start", "im_end", *_series("extra", 0, 205)]),
        roles=_ONLY_EOS,
        normalizer="nfc",
    ),
)
