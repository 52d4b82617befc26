"""Hugging Face's `tokenizer.json`. We read versions 1.0 and 2.0, and write 1.0.

The file has a `model` with `stages` around it. Beside it transformers keeps a `config`, which names one of `classes`.
"""

import re
from pathlib import Path

from workbench.files.definitions import json_bytes, read_json
from workbench.text.definition import Definition
from workbench.text.formats.folders import file_named
from workbench.text.formats.format import Format, Supplied, finish, with_word_edges
from workbench.text.formats.huggingface import config, model, stages
from workbench.text.pipeline.added_tokens import ROLES
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.stage import Json

TOKENIZER_FILE = "tokenizer.json"

_VERSIONS = ("1.0", "2.0")


def _looks_like(head: bytes) -> bool:
    """Look for any of the file's telling keys, since the added tokens may fill the head."""
    stage_key = rb'"(added_tokens"\s*:\s*\[|(pre_tokenizer|post_processor)"\s*:\s*(null|\{))'
    model_key = rb'"model"\s*:\s*\{[^{\[]*"(vocab|merges)"\s*:\s*[{\[]'
    return head.lstrip().startswith(b"{") and bool(re.search(stage_key + b"|" + model_key, head))


def _read(path: Path, supplied: Supplied) -> Definition:
    return finish(read_unchecked(path))


def read_unchecked(path: Path) -> Definition:
    """Read the file along with the settings beside it, unless those belong to another file, `tokenizer.json`."""
    definition = _from_payload(read_json(path))
    if file_named(path.parent, TOKENIZER_FILE) not in (path, None):
        return definition
    return config.with_settings(definition, config.Settings.read(path.parent), has_stages=True)


def _from_payload(payload: Json) -> Definition:
    if payload.get("version", "1.0") not in _VERSIONS:
        raise ValueError(f"version {payload['version']!r:.20} is not supported; we read {' and '.join(_VERSIONS)}")
    model.refuse_unsupported(payload["model"])
    normalizers = stages.read_normalizers(payload.get("normalizer"))
    pre_tokenizer, is_byte_level = stages.read_pre_tokenizer(payload)
    space_mark = "" if is_byte_level else stages.space_mark([*normalizers, *pre_tokenizer.steps])
    vocabulary, added = model.read(payload, is_byte_level, space_mark)
    pipeline = Pipeline(
        pre_tokenizer=with_word_edges(pre_tokenizer, vocabulary),
        added=added,
        normalizers=normalizers,
        template=stages.read_template(payload.get("post_processor"), vocabulary),
        decoders=stages.read_decoders(payload.get("decoder"), vocabulary),
    )
    pipeline = config.carrying(
        pipeline,
        truncation=payload.get("truncation"),
        padding=payload.get("padding"),
        n_outside=sum(text not in payload["model"]["vocab"] for text in vocabulary.added),
    )
    stated = payload.get("role_to_token") or {}  # version 2.0 states the roles in the file itself
    roles = {role: stated[f"{role}_token"] for role in ROLES if stated.get(f"{role}_token")}
    definition = Definition("byte" if is_byte_level else "char", vocabulary, pipeline)
    return config.with_roles(definition, roles, roles.values())


def _check(definition: Definition) -> None:
    model.check(definition)
    stages.written(definition)


def _write(definition: Definition, name: str) -> dict[str, bytes]:
    carried = config.carried(definition.pipeline)
    payload = {
        "version": "1.0",
        "truncation": carried.get("truncation"),
        "padding": _padding(definition, carried.get("padding")),
        "added_tokens": model.added_entries(definition),
        **stages.written(definition),
        "model": model.written(definition, carried.get("n_outside", 0)),
    }
    return {TOKENIZER_FILE: json_bytes(payload), config.CONFIG_FILE: json_bytes(config.written(definition))}


def _padding(definition: Definition, padding: Json | None) -> Json | None:
    """Bring the carried padding up to date with the tokenizer's pad token."""
    if padding is None:
        return None
    name = definition.pipeline.roles.get("pad", padding["pad_token"])
    id = definition.vocabulary.id_named(name)
    return padding if id is None else padding | {"pad_token": name, "pad_id": id}


FORMAT = Format(
    name="huggingface",
    usual_names=(r"tokenizer\.json", r"tokenizer_config\.json"),
    looks_like=_looks_like,
    read=_read,
    check=_check,
    write=_write,
    caveats=config.caveats,
    holds_settings=True,
)
