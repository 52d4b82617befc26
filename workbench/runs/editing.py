"""Setting a tokenizer's roles and template, with errors in the words of a form or of the command line."""

from collections.abc import Callable, Mapping
from typing import Any

from workbench.options import CONFIG, ROLES, Option
from workbench.text.bpe.tokenizer import BPETokenizer


def configured(
    tokenizer: BPETokenizer, changes: Mapping[str, Any], *, name_of: Callable[[Option], str], adding: str
) -> BPETokenizer:
    """`name_of` says what the user calls an option, and `adding` how they add a special token."""
    names = {option.name: name_of(option) for option in CONFIG}
    for role in ROLES:
        token = changes.get(role.name)
        if token is not None and token not in tokenizer.vocabulary.added:
            raise ValueError(f"{names[role.name]} is {token!r:.60}, which is no special token; add it with {adding}")
        switch = f"add_{role.name}"
        if changes.get(switch) and changes.get(role.name, tokenizer.config[role.name]) is None:
            raise ValueError(f"{names[switch]} needs a token to add; name one with {names[role.name]}")
    return tokenizer.with_config(**changes)
