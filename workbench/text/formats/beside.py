"""The settings that transformers keeps beside a format that holds only tokens and merges."""

from dataclasses import replace
from pathlib import Path

from workbench.files.saving import settled
from workbench.text.definition import Definition
from workbench.text.formats import reading
from workbench.text.formats.huggingface import classes, config
from workbench.text.formats.sniffing import sibling
from workbench.text.pipeline.normalizers import normalizers_of
from workbench.text.pipeline.splitting import Splitter


def amended(definition: Definition, path: Path, given: reading.Given) -> Definition:
    if not _has_own_settings(path, given):
        return definition
    settings = config.json_beside(path.parent, config.CONFIG_FILE)
    model_type = config.json_beside(path.parent, "config.json").get("model_type")
    family = classes.family_of(settings.get("tokenizer_class"), model_type)
    if family and family.split == "qwen" and not given.states_split:  # the class supplies what its files lack
        pipeline = replace(definition.pipeline, splitter=Splitter.of("qwen"), normalizers=normalizers_of("nfc"))
        definition = replace(definition, pipeline=pipeline)
    return config.with_settings(definition, path.parent)


def stated_ids(path: Path, given: reading.Given) -> dict[str, int]:
    """Of the added tokens. Beside a rank file they may leave gaps."""
    if not _has_own_settings(path, given):
        return {}
    entries = config.json_beside(path.parent, config.CONFIG_FILE).get("added_tokens_decoder", {})
    return {entry["content"]: int(id) for id, entry in entries.items()}


def _has_own_settings(path: Path, given: reading.Given) -> bool:
    """A caller's special tokens replace them, and beside a `tokenizer.json` they are that file's."""
    return not given.states_tokens and not settled(sibling(path, "tokenizer.json")).is_file()
