"""Encoding a corpus to a file, as a person asks for it and is told of it."""

from pathlib import Path

import numpy as np

from workbench.option_text import parse_token
from workbench.text.token_files import offsets_path
from workbench.text.tokenizer import TextTokenizer


def separator_id(tokenizer: TextTokenizer, typed: str) -> int:
    """Of a role, a token's text, or an id. Digits alone are an id."""
    roles = {"eos": tokenizer.eos_id, "bos": tokenizer.bos_id}
    token = parse_token(f"id:{typed}" if typed.isascii() and typed.isdecimal() else typed)
    if isinstance(token, int):
        return token
    id = roles[token] if token in roles else tokenizer.vocab.get(token)
    if id is None:
        special = ", ".join(map(repr, list(tokenizer.special_tokens)[:5]))
        example = f", such as {special}" if special else ""
        raise ValueError(
            f"separator is {typed!r:.60}, but this tokenizer has no such token; give one{example}, or an id"
        )
    return int(id)


def describe_ids(path: Path) -> str:
    """What `encode_to_file` wrote."""
    offsets = np.load(offsets_path(path), mmap_mode="r")
    n_ids = int(offsets[-1])
    kind = f" as uint{8 * path.stat().st_size // n_ids}" if n_ids else ""
    documents = "1 document" if len(offsets) == 2 else f"{len(offsets) - 1:,} documents"
    return f"Wrote {n_ids:,} ids{kind} to {path}, and the offsets of {documents} to {offsets_path(path).name}"
