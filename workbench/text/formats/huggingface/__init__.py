"""`tokenizer.json`, and the files of transformers beside it. We read version 1.0 and 2.0, and write 1.0."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.files.definitions import json_bytes, read_json
from workbench.files.saving import settled
from workbench.text.definition import Definition
from workbench.text.formats import reading, writing
from workbench.text.formats.huggingface import config, model, read_stages, write_stages
from workbench.text.formats.huggingface.kept import keeping, kept_in
from workbench.text.formats.huggingface.write_config import class_notes, config_files
from workbench.text.formats.huggingface.write_config import notes_on_folder as notes_on_folder
from workbench.text.formats.sniffing import sibling
from workbench.text.pipeline.added_tokens import ROLES
from workbench.text.pipeline.pipeline import Pipeline

FILES = (r"tokenizer\.json", r"tokenizer_config\.json")

_VERSIONS = ("1.0", "2.0")


def looks_like(head: bytes) -> bool:
    """Any of its stages tells, as the added tokens may fill the head."""
    stage = rb'"(added_tokens"\s*:\s*\[|(pre_tokenizer|post_processor)"\s*:\s*(null|\{))'
    model = rb'"model"\s*:\s*\{[^{\[]*"(vocab|merges)"\s*:\s*[{\[]'
    return head.lstrip().startswith(b"{") and bool(re.search(stage + b"|" + model, head))


def read(path: Path, given: reading.Given) -> Definition:
    return reading.finish(read_unchecked(path))


def read_unchecked(path: Path) -> Definition:
    """The file with the settings beside it, before `reading.finish`."""
    definition = _from_payload(read_json(path))
    usual = sibling(path, "tokenizer.json")
    if usual == path or not settled(usual).is_file():  # or else the settings are the other file's
        return config.with_settings(definition, path.parent, config.class_named_in(path.parent), has_stages=True)
    return definition


def _from_payload(payload: dict[str, Any]) -> Definition:
    if payload.get("version", "1.0") not in _VERSIONS:
        raise ValueError(f"version {payload['version']!r:.20} is not supported; we read {' and '.join(_VERSIONS)}")
    model.refuse_unsupported(payload["model"])
    normalizers = read_stages.normalizers(payload.get("normalizer"))
    splitter, is_byte_level = read_stages.splitter(payload)
    space_mark = "" if is_byte_level else read_stages.space_mark([*normalizers, *splitter.steps])
    vocabulary, added = model.read(payload, is_byte_level, space_mark)
    stated_roles = payload.get("role_to_token") or {}
    pipeline = Pipeline(
        splitter=reading.with_word_edges(splitter, vocabulary),
        added=added,
        normalizers=normalizers,
        template=read_stages.template(payload.get("post_processor"), vocabulary),
        decoders=read_stages.decoders(payload.get("decoder"), vocabulary),
    )
    pipeline = keeping(
        pipeline,
        truncation=payload.get("truncation"),
        padding=payload.get("padding"),
        n_outside=sum(text not in payload["model"]["vocab"] for text in vocabulary.added),
    )
    roles = {role: stated_roles[f"{role}_token"] for role in ROLES if stated_roles.get(f"{role}_token")}
    definition = Definition("byte" if is_byte_level else "char", vocabulary, pipeline)
    definition = definition.with_added(config.lacking(definition, roles.values()))
    return replace(definition, pipeline=replace(definition.pipeline, roles=roles))


def check(definition: Definition) -> None:
    writing.refuse_characters(definition)
    model.check(definition)
    write_stages.written(definition)


def write(definition: Definition, name: str) -> writing.Written:
    kept = kept_in(definition.pipeline)
    payload = {
        "version": "1.0",
        "truncation": kept.get("truncation"),
        "padding": _padding(definition),
        "added_tokens": model.added_entries(definition),
        **write_stages.written(definition),
        "model": model.written(definition),
    }
    files = {"tokenizer.json": json_bytes(payload), **config_files(definition)}
    return writing.Written(files, model.notes(definition) + class_notes(definition))


def _padding(definition: Definition) -> dict[str, Any] | None:
    padding = kept_in(definition.pipeline).get("padding")
    if padding is None:
        return None
    name = definition.pipeline.roles.get("pad", padding["pad_token"])
    id = definition.vocabulary.id_named(name)
    return padding if id is None else padding | {"pad_token": name, "pad_id": id}
