"""What text tokenizers state about themselves, in words, to hold one against another."""

from collections.abc import Mapping

import pandas as pd

from workbench import options
from workbench.text.bpe.tokenizer import BPETokenizer

NOT_SET = "–"


def settings_table(tokenizers: Mapping[str, BPETokenizer]) -> pd.DataFrame:
    """A column for each tokenizer, and a row for each setting that any of them has."""
    table = pd.DataFrame({name: _settings(tokenizer) for name, tokenizer in tokenizers.items()})
    return table[(table != NOT_SET).any(axis=1)]


def _settings(tokenizer: BPETokenizer) -> dict[str, str]:
    config = tokenizer.config
    head, tail = tokenizer.encoder.pipeline.wrapping
    counts = {
        "Vocabulary": tokenizer.vocab_size,
        "Merges": tokenizer.n_merges,
        "Special tokens": len(tokenizer.special_tokens),
        "Missing bytes": len(tokenizer.missing_bytes),
    }
    settings = {name: _count(count) for name, count in counts.items()}
    for role in options.ROLES:
        text = config[role.name]
        settings[role.label] = NOT_SET if text is None else f"{text} ({tokenizer.vocabulary.added[text]})"
    return settings | {
        "Template": " ".join([*head, "…", *tail]) if head or tail else NOT_SET,
        "Longest input": _count(config["max_length"]),
        "Chat template": _chat_template(config["chat_template"]),
    }


def _count(count: int | None) -> str:
    return f"{count:,}" if count else NOT_SET


def _chat_template(source: str | Mapping[str, str] | None) -> str:
    if source is None:
        return NOT_SET
    return f"{len(source):,} characters" if isinstance(source, str) else ", ".join(source)
