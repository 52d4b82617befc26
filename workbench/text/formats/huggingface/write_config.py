"""Writing `tokenizer_config.json`, so that transformers behaves as the tokenizer does."""

import re
from collections.abc import Mapping
from pathlib import Path

from workbench.files.definitions import json_bytes, read_text
from workbench.files.saving import settled
from workbench.text.definition import Definition
from workbench.text.formats.huggingface import classes, model
from workbench.text.formats.huggingface.config import CONFIG_FILE, TEMPLATE_FILE, json_beside
from workbench.text.formats.huggingface.kept import kept_in
from workbench.text.formats.huggingface.write_stages import stages_digest
from workbench.text.pipeline.normalizers import NFC
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.splits import PREFIX_SPACE
from workbench.text.pipeline.splitting import Splitter
from workbench.text.pipeline.stage import Json

_CLASS_KEYS = ("add_prefix_space", "auto_map", "legacy")  # which the generic class would misread


def config_files(definition: Definition) -> dict[str, bytes]:
    pipeline = definition.pipeline
    config: Json = {"tokenizer_class": classes.GENERIC_CLASS, "clean_up_tokenization_spaces": False}
    config |= kept_in(pipeline).get("config", {})
    family = classes.family_of(config["tokenizer_class"])
    if _keeps_class(definition, family):
        config |= dict.fromkeys(f"{role}_token" for role in (family.roles if family else ()))  # or it has a default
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
    return {CONFIG_FILE: json_bytes(config)}


def _keeps_class(definition: Definition, family: classes.Family | None) -> bool:
    """A class builds its own stages, so it stays only while they are as it was opened with.

    If they never were the class's own, it stays only until the merges change.
    """
    kept = kept_in(definition.pipeline)
    if kept.get("opened_as") != stages_digest(definition.pipeline):
        return False
    has_same_merges = kept["opened_merges"] == len(definition.vocabulary.rules)
    return has_same_merges or (family is not None and _builds(family, definition))


def _builds(family: classes.Family, definition: Definition) -> bool:
    steps = tuple(step for step in definition.pipeline.splitter.steps if step != PREFIX_SPACE)
    return family.split is not None and Splitter(steps).split == family.split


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
    family = classes.family_of(tokenizer_class)
    has_own_stages = family is not None and not _builds(family, definition)
    if has_own_stages and not _keeps_class(definition, family):
        notes.append(
            f"names {classes.GENERIC_CLASS}, so that transformers gives this tokenizer's own ids. The original's "
            f"{tokenizer_class} builds its own stages in transformers 5, and may read white space otherwise"
        )
    return notes


def notes_on_folder(definition: Definition, folder: Path) -> list[str]:
    """What lies in the folder already, and would make transformers behave otherwise."""
    pipeline = definition.pipeline
    notes = []
    model_config = json_beside(folder, "config.json")
    model_type = model_config.get("model_type")
    is_qwen = pipeline.split == "qwen" and pipeline.normalizers == (NFC(),)
    if model_type in classes.FORCING_MODEL_TYPES and not (model_type == "qwen2" and is_qwen):
        notes.append(
            f"lies beside a config.json with model_type {model_type!r}, for which AutoTokenizer builds that model's "
            "own split and gives other ids; load it with PreTrainedTokenizerFast.from_pretrained"
        )
    for role in ("bos", "eos", "pad"):
        stated = model_config.get(f"{role}_token_id")
        own = definition.role_id(role)
        ids = stated if isinstance(stated, list) else [stated]
        if stated is not None and own is not None and own not in ids:
            shown = ", ".join(f"{id:,}" if isinstance(id, int) else repr(id) for id in ids)
            notes.append(f"has {role}_id {own:,}, but config.json beside it has {shown:.200}")
    template_path = folder / TEMPLATE_FILE
    default = pipeline.chat_template
    default = default.get("default") if isinstance(default, Mapping) else default
    if settled(template_path).is_file() and read_text(template_path) != default:
        notes.append(f"lies beside another {TEMPLATE_FILE}, which transformers prefers; delete that file")
    return notes
