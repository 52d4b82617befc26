"""Writing `tokenizer_config.json`, so that transformers behaves as the tokenizer does."""

import re
from collections.abc import Mapping
from pathlib import Path

from workbench.files.definitions import json_bytes
from workbench.text.definition import Definition
from workbench.text.formats.huggingface import classes, model
from workbench.text.formats.huggingface.config import (
    CONFIG_FILE,
    TEMPLATE_FILE,
    TEMPLATES_FOLDER,
    json_beside,
    template_files,
)
from workbench.text.formats.huggingface.kept import kept_in
from workbench.text.formats.huggingface.write_stages import stages_digest
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.splits import PREFIX_SPACE
from workbench.text.pipeline.stage import Json

_CLASS_KEYS = ("add_prefix_space", "legacy")  # which the generic class would misread
_FILE_KEYS = ("auto_map", "fast_tokenizer_files")  # which name files that an export does not have


def config_files(definition: Definition) -> dict[str, bytes]:
    return {CONFIG_FILE: json_bytes(_config(definition))}


def _config(definition: Definition) -> Json:
    pipeline = definition.pipeline
    config: Json = {"tokenizer_class": classes.GENERIC_CLASS, "clean_up_tokenization_spaces": False}
    config |= {key: value for key, value in kept_in(pipeline).get("config", {}).items() if key not in _FILE_KEYS}
    family = classes.family_of(config["tokenizer_class"])
    if family and _keeps_class(definition, family, config):
        config |= dict.fromkeys(f"{role}_token" for role in family.roles)  # or it has a default
        config |= _wrapping_flags(pipeline)
    else:
        config = {key: value for key, value in config.items() if key not in _CLASS_KEYS}
        config = {**(family.settings if family else {}), **config, "tokenizer_class": classes.GENERIC_CLASS}
    if config["tokenizer_class"] == classes.GENERIC_CLASS and PREFIX_SPACE in pipeline.splitter.steps:
        config["add_prefix_space"] = True  # or transformers 4 turns it off
    config |= {f"{role}_token": text for role, text in pipeline.exported_roles.items()}
    if pipeline.max_length is not None:
        config["model_max_length"] = pipeline.max_length
    if isinstance(pipeline.chat_template, Mapping):
        config["chat_template"] = [{"name": name, "template": text} for name, text in pipeline.chat_template.items()]
    elif pipeline.chat_template is not None:
        config["chat_template"] = pipeline.chat_template
    # With this, transformers passes over any special_tokens_map.json and added_tokens.json of an earlier save.
    config["added_tokens_decoder"] = {str(entry.pop("id")): entry for entry in model.added_entries(definition)}
    return config


def _keeps_class(definition: Definition, family: classes.Family, config: Json) -> bool:
    """A class builds its own stages, so it stays only if those are the tokenizer's, and nothing has changed them."""
    pipeline = definition.pipeline
    if kept_in(pipeline).get("opened_as") != stages_digest(pipeline) or not family.builds(definition, config):
        return False
    if family is classes.WHISPER:  # whose settings name the template's language in words
        return pipeline.wrapping[1] == [pipeline.roles.get("eos")]
    if family is classes.NEOX:  # which discards the file's template
        return not any(pipeline.wrapping)
    if family.template(family.roles, config) is None:
        return True
    template = family.template(pipeline.roles, config)
    return template is not None and template[0].wrapping == pipeline.wrapping


def _wrapping_flags(pipeline: Pipeline) -> Json:
    """Some classes of transformers 4 build the template from these."""
    bos, eos = (pipeline.roles.get(role) for role in ("bos", "eos"))
    head, tail = pipeline.wrapping
    if head not in ([], [bos]) or tail not in ([], [eos]) or "cls" in pipeline.roles:
        return {}
    return {"add_bos_token": bool(head), "add_eos_token": bool(tail)}


def class_notes(definition: Definition) -> list[str]:
    tokenizer_class = kept_in(definition.pipeline).get("config", {}).get("tokenizer_class", "")
    last_name = definition.vocabulary.names[definition.vocabulary.size - 1]
    notes = []
    if tokenizer_class.startswith("Whisper") and not re.fullmatch(r"<\|[0-9.]+\|>", last_name):
        notes.append(
            "has tokens after Whisper's timestamps, which its code reads as timestamps when those are asked for"
        )
    if tokenizer_class and not classes.is_generic(tokenizer_class) and not classes.family_of(tokenizer_class):
        notes.append(
            f"names {classes.GENERIC_CLASS}, which gives this tokenizer's ids but lacks any methods of "
            f"the original's {tokenizer_class:.60}"
        )
    return notes


def notes_on_folder(definition: Definition, folder: Path) -> list[str]:
    """The ids in the model's settings that are out of date.

    Raises ValueError if what lies in the folder would make transformers give other ids.
    """
    model_config = json_beside(folder, "config.json")
    _refuse_forced_class(definition, folder, model_config.get("model_type"))
    _refuse_other_templates(definition.pipeline, folder)
    notes = []
    for role in ("bos", "eos", "pad"):
        stated = model_config.get(f"{role}_token_id")
        own = definition.role_id(role)
        ids = stated if isinstance(stated, list) else [stated]
        if stated is not None and own is not None and own not in ids:
            shown = ", ".join(f"{id:,}" if isinstance(id, int) else repr(id) for id in ids)
            notes.append(f"has {role}_id {own:,}, but config.json beside it has {shown:.200}")
    return notes


def _refuse_forced_class(definition: Definition, folder: Path, model_type: str | None) -> None:
    if model_type not in classes.FORCING_MODEL_TYPES:
        return
    family = classes.family_of(None, model_type)
    if family is None or not family.builds(definition, _config(definition)):
        raise ValueError(
            f"{folder / 'config.json'} has the model_type {model_type!r}, for which transformers builds that model's "
            "own split and normalizer, so ids would change; export to a folder of its own"
        )


def _refuse_other_templates(pipeline: Pipeline, folder: Path) -> None:
    found = template_files(folder)
    if found is not None and pipeline.chat_template not in (found, {"default": found}):
        place = folder / (TEMPLATE_FILE if isinstance(found, str) else TEMPLATES_FOLDER)
        raise ValueError(
            f"transformers would take the chat template from {place}, which differs from this tokenizer's, so ids "
            "would change; delete the template's files, or export to a folder of its own"
        )
