"""Whether the tokenizers' files that lie in one folder all hold the same tokenizer."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from workbench.core.artifact import DETAILS_FILE
from workbench.core.tokenizer import Tokenizer
from workbench.files.ownership import first_bytes
from workbench.files.saving import file_names, settled
from workbench.loading import load_tokenizer
from workbench.support.warnings import collecting_warnings, warn
from workbench.text.formats import TELLING_FORMATS, VOCAB_JSON
from workbench.text.formats.sniffing import head_of

if TYPE_CHECKING:
    from workbench import ActionTokenizer
    from workbench.text.tokenizer import TextTokenizer

_WITH_ADDED_TOKENS = {DETAILS_FILE, "tokenizer.json"}
_MAX_OPENED = 12

_Opened = dict[str, Tokenizer | None]  # by file name; None if we cannot read it


def warn_of_mixture(folder: Path) -> None:
    names = [name for name in file_names(folder) if _is_main_file(folder / name)]
    if len(names) < 2:
        return
    names.sort(key=lambda name: name not in _WITH_ADDED_TOKENS)
    opened = _open_all(folder, names[:_MAX_OPENED])
    groups: list[list[str]] = []
    for name in opened:
        alike = next((group for group in groups if _agree(opened, group[0], name)), None)
        if alike is None:
            groups.append([name])
        else:
            alike.append(name)
    if len(groups) > 1:
        listing = "; another in ".join(" and ".join(group) for group in groups)
        warn(
            f"{folder} now holds different tokenizers: one in {listing}. A program that opens the folder "
            "may take the wrong one, so replace or move those that are out of date"
        )


def _is_main_file(path: Path) -> bool:
    """By its name first, since the folder may hold a whole corpus too."""
    usual_names = [pattern for format in TELLING_FORMATS for pattern in format.code.FILES[:1]]
    try:
        if path.name == DETAILS_FILE:
            return b'"bpe_sha256"' in head_of(path)
        if path.name == "config.yaml":
            return b"actioncodec2_unified" in first_bytes(settled(path))
        if path.name == "vocab.json":
            return not path.with_name("merges.txt").exists() and VOCAB_JSON.code.looks_like(head_of(path))
        if re.fullmatch("|".join([*usual_names, r".*\.model(\.v\w+)?"]), path.name, re.IGNORECASE):
            return any(format.code.looks_like(head_of(path)) for format in TELLING_FORMATS)
    except PermissionError:
        pass
    return False


def _open_all(folder: Path, names: list[str]) -> _Opened:
    opened: _Opened = {}
    for name in names:
        try:
            with collecting_warnings():
                opened[name] = load_tokenizer(folder / name)
        except ImportError:  # an extra is missing, so there is no telling
            continue
        except (ValueError, OSError):
            opened[name] = None
    return opened


def _agree(opened: _Opened, first_name: str, second_name: str) -> bool:
    first, second = opened[first_name], opened[second_name]
    if first is None or second is None or (first.domain == "text") != (second.domain == "text"):
        return False
    if first.domain != "text":  # they share `bpe.json`
        return "cells" in (first.domain, second.domain) or _levels(first) == _levels(second)
    tokens, others = (cast("TextTokenizer", each).vocabulary.bytes_by_id for each in (first, second))
    if {first_name, second_name} == _WITH_ADDED_TOKENS:
        return tokens == others
    made = np.union1d(first.vocabulary.rules["id"], second.vocabulary.rules["id"]).tolist()
    return all(tokens.get(id) == others.get(id) for id in (tokens.keys() & others.keys()).union(made))


def _levels(tokenizer: Tokenizer) -> object:
    if tokenizer.domain == "robots":
        return None
    return cast("ActionTokenizer", tokenizer).quantizer.grid.arguments().get("levels")
