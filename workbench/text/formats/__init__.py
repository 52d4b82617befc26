"""Other libraries' files. A module's `write` returns the files' contents and what they leave out."""

import re
from pathlib import Path
from typing import Any

from workbench.core.artifact import parsing
from workbench.files.saving import write_files
from workbench.support.warnings import warn
from workbench.text.formats import gpt2, huggingface, tiktoken, tsv, uni, vocab_json
from workbench.text.formats.reading import Given
from workbench.text.tokenizer import TextTokenizer

# The formats that say most come first. Each module's `FILES` match its files' names, the main one first.
FORMATS: dict[str, Any] = {
    "huggingface": huggingface,
    "gpt2": gpt2,
    "tiktoken": tiktoken,
    "uni": uni,
    "tsv": tsv,
    "vocab-json": vocab_json,
}


def export(tokenizer: TextTokenizer, folder: Path, format: str, name: str) -> Path:
    if format not in tokenizer.export_formats:
        raise ValueError(
            f"the format {format!r} cannot hold this {tokenizer.scheme} tokenizer; "
            f"use save_pretrained, or one of {', '.join(tokenizer.export_formats)}"
        )
    if not re.fullmatch(r"[^/\\\0]+", name):
        raise ValueError(f"{name=} must be part of a file's name, not a path")
    write: Any = uni.write_gpt2_flavour if format == "uni-gpt2" else FORMATS[format].write
    contents, left_out = write(tokenizer, name)
    if left_out:
        warn(f"the {format} export {'; it '.join(left_out)}")
    return write_files(folder, contents)


def read(path: Path, format: str, given: Given) -> TextTokenizer:
    with parsing(path):
        tokenizer: TextTokenizer = FORMATS[format].read(path, given)
    return tokenizer
