"""Reading the files that transformers keeps beside a tokenizer, as transformers does."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.files.definitions import parsing, read_json, read_text
from workbench.files.saving import file_names, settled
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import warn
from workbench.text.definition import Definition
from workbench.text.formats.huggingface import classes
from workbench.text.formats.huggingface.kept import keeping, kept_in
from workbench.text.formats.huggingface.model import added_token
from workbench.text.formats.huggingface.write_stages import stages_digest
from workbench.text.formats.sniffing import sibling
from workbench.text.pipeline.added_tokens import ROLES, TOKEN_LISTS, AddedToken
from workbench.text.pipeline.pipeline import ChatTemplate, Pipeline
from workbench.text.pipeline.splits import PREFIX_SPACE
from workbench.text.pipeline.splitting import Splitter
from workbench.text.pipeline.stage import Json

CONFIG_FILE = "tokenizer_config.json"
TEMPLATE_FILE = "chat_template.jinja"
TEMPLATES_FOLDER = "additional_chat_templates"

_NO_LIMIT = 10**18  # transformers writes 1e30
_READ_KEYS = {
    *(f"{role}_token" for role in ROLES),
    *("added_tokens_decoder", "add_bos_token", "add_eos_token", "chat_template", "model_max_length", "max_len"),
}
_PLACE_KEYS = {  # which tell of where and how it was last loaded
    *("name_or_path", "special_tokens_map_file", "tokenizer_file", "vocab_file", "merges_file"),
    *("is_local", "local_files_only", "backend", "vocab_size"),
}


def json_beside(folder: Path, name: str) -> Json:
    """Empty if there is no such file."""
    path = sibling(folder / name, name)
    return read_json(path) if settled(path).is_file() else {}


def class_named_in(folder: Path) -> classes.Named:
    """What `tokenizer_config.json` and the model's `config.json` say."""
    config = json_beside(folder, CONFIG_FILE)
    model_config = json_beside(folder, "config.json")
    tokenizer_class = config.get("tokenizer_class") or model_config.get("tokenizer_class")
    return classes.Named(tokenizer_class, model_config.get("model_type"))


def with_settings(
    definition: Definition, folder: Path, named: classes.Named, *, has_stages: bool = False
) -> Definition:
    """With the tokens, roles, template, length and chat template that a folder states.

    `has_stages` is for a `tokenizer.json`, beside which transformers heeds neither add_bos_token nor add_eos_token.
    """
    config = json_beside(folder, CONFIG_FILE)
    family = named.family
    if "added_tokens_decoder" not in config:
        config |= json_beside(folder, "special_tokens_map.json")
    listed = json_beside(folder, "added_tokens.json")
    chat_template = _chat_template(folder, config)
    if not config and not family and not chat_template and not listed:
        return definition
    with parsing(folder / CONFIG_FILE):
        definition = _with_tokens(definition, config, family, listed, has_stages)
        pipeline = _with_template(definition.pipeline, config, family, has_stages)
        if family and definition.vocabulary.alphabet.is_byte_level:
            pipeline = _with_prefix_space(pipeline, family.stages(config))
        if family is classes.CLIP and definition.vocabulary.alphabet.suffix and pipeline.decoders is None:
            pipeline = replace(pipeline, decoders=family.stages(config).decoders)  # the class reads word ends itself
        max_length = config.get("model_max_length", config.get("max_len")) or _NO_LIMIT
        max_length = int(max_length) if 0 < max_length < _NO_LIMIT else None
        pipeline = replace(pipeline, chat_template=chat_template, max_length=max_length)
        rest = {key: _as_texts(value) for key, value in config.items() if key not in _READ_KEYS | _PLACE_KEYS}
        if family:
            rest["tokenizer_class"] = named.tokenizer_class or family.default_class
        pipeline = keeping(pipeline, config=rest, opened_as=family and stages_digest(pipeline))
        return replace(definition, pipeline=pipeline)


def _as_texts(value: Any) -> Any:
    """Tokens with flags as their texts alone, since `tokenizer.json` has the flags."""
    if isinstance(value, list):
        return list(map(_as_texts, value))
    return value["content"] if isinstance(value, Mapping) and "content" in value else value


def lacking(definition: Definition, entries: Iterable[Any]) -> list[AddedToken]:
    """The special tokens to add for those of these texts, or objects with flags, that are no added tokens yet."""
    tokens: dict[str, AddedToken] = {}
    for entry in entries:
        token = AddedToken(entry) if isinstance(entry, str) else added_token(entry)._replace(special=True)
        if token.text and token.text not in definition.vocabulary.added:
            tokens.setdefault(token.text, token)
    return list(tokens.values())


def _with_tokens(
    definition: Definition, config: Json, family: classes.Family | None, listed: Json, has_stages: bool
) -> Definition:
    size = definition.vocabulary.size
    roles = {}
    for role in ROLES:
        default = family.roles.get(role) if family else None
        is_default_there = default is not None and definition.vocabulary.id_named(default) is not None
        if entry := config.get(f"{role}_token", default if is_default_there else None):
            roles[role] = entry
    others = [entry for key, entry in config.items() if key.endswith("_token") and isinstance(entry, str | Mapping)]
    for key in TOKEN_LISTS:
        entries = config.get(key) or []
        others += entries.values() if isinstance(entries, Mapping) else entries
    special_texts = set(_as_texts([*roles.values(), *others]))
    numbered = _numbered_tokens(definition, config, listed, special_texts)
    stated_ids = {} if has_stages else _free_ids(definition, numbered)  # tokenizers numbers them itself
    definition = definition.with_added(numbered, stated_ids)
    definition = definition.with_added(lacking(definition, [*roles.values(), *others]))
    n_outside = kept_in(definition.pipeline).get("n_outside", 0) + definition.vocabulary.size - size
    stated = {role: text for role, entry in roles.items() if (text := _as_texts(entry))}
    pipeline = replace(definition.pipeline, roles={**definition.pipeline.roles, **stated})
    return replace(definition, pipeline=keeping(pipeline, n_outside=n_outside))


def _numbered_tokens(
    definition: Definition, config: Json, listed: Json, special_texts: set[str]
) -> dict[AddedToken, int]:
    """Those that `added_tokens_decoder` or else `added_tokens.json` has, with their ids and in that order."""
    if "added_tokens_decoder" in config:
        entries = sorted(config["added_tokens_decoder"].items(), key=lambda item: int(item[0]))
        return {added_token(entry): int(id) for id, entry in entries if entry["content"]}
    texts = sorted(listed.keys() - definition.vocabulary.added.keys(), key=listed.__getitem__)
    is_special = special_texts.__contains__
    return {AddedToken(text, is_special(text), normalized=not is_special(text)): listed[text] for text in texts}


def _free_ids(definition: Definition, numbered: Mapping[AddedToken, int]) -> dict[str, int]:
    """The stated ids of those tokens that the vocabulary lacks. None may be another token's."""
    vocabulary = definition.vocabulary
    ids = {token.text: id for token, id in numbered.items() if vocabulary.id_named(token.text) is None}
    for text, id in ids.items():
        whole_number(f"the id of {text!r:.60}", id, 0, MAX_VOCAB_SIZE - 1)
        if id in vocabulary.tokens or id in vocabulary.added_ids:
            raise ValueError(
                f"the added token {text!r:.60} has the id {id:,}, which is that of {vocabulary.names[id]!r:.60}; "
                "open the model's tokenizer.json, or move the vocabulary to a folder without these settings"
            )
    return ids


def _with_template(pipeline: Pipeline, config: Json, family: classes.Family | None, has_stages: bool) -> Pipeline:
    asked = {role: config[f"add_{role}_token"] for role in ("bos", "eos") if f"add_{role}_token" in config}
    if has_stages:
        if _is_first_export(config) and not any(pipeline.wrapping):
            warn(
                "this export of an earlier release has no template, so batch adds no BOS or EOS, and neither does "
                "transformers; with_config(add_bos=True, add_eos=True) adds them, as far as it has them"
            )
        for role, tokens in zip(("bos", "eos"), pipeline.wrapping, strict=True):
            if asked.get(role) and role in pipeline.roles and pipeline.roles[role] not in tokens:
                warn(
                    f"{CONFIG_FILE} says add_{role}_token, but the template of tokenizer.json adds none. "
                    f"We follow the template, as transformers 5 does; with_config(add_{role}=True) adds it"
                )
        return pipeline
    if family and (template := family.template(pipeline.roles, config)):
        return replace(pipeline, template=template)
    if not asked and pipeline.template is not None:
        return pipeline
    bos, eos = (pipeline.roles.get(role) if asked.get(role) else None for role in ("bos", "eos"))
    return pipeline.wrapping_in(bos=bos, eos=eos)


def _is_first_export(config: Json) -> bool:
    """Whether our first release wrote it, for a tokenizer that it wrapped in BOS or EOS."""
    roles = config.keys() & {"bos_token", "eos_token"}
    rest = {key: config[key] for key in config.keys() - {"bos_token", "eos_token", "pad_token"}}
    return bool(roles) and rest == {"tokenizer_class": classes.GENERIC_CLASS, "clean_up_tokenization_spaces": False}


def _with_prefix_space(pipeline: Pipeline, stages: classes.Stages) -> Pipeline:
    """With a space before each text or piece, if and where the class puts one."""
    steps = pipeline.splitter.steps
    if not stages.alphabet.is_plain or (PREFIX_SPACE in steps) == (PREFIX_SPACE in stages.splits):
        return pipeline
    if PREFIX_SPACE in steps:
        steps = tuple(step for step in steps if step != PREFIX_SPACE)
    elif stages.splits[0] == PREFIX_SPACE:
        steps = (PREFIX_SPACE, *steps)
    else:
        steps = (*steps, PREFIX_SPACE)
    return replace(pipeline, splitter=Splitter(steps))


def template_files(folder: Path) -> ChatTemplate | None:
    """The chat templates that lie in files of their own."""
    paths = {"default": sibling(folder / TEMPLATE_FILE, TEMPLATE_FILE)}
    if (folder / TEMPLATES_FOLDER).is_dir():
        names = [name for name in file_names(folder / TEMPLATES_FOLDER) if name.endswith(".jinja")]
        paths |= {name.removesuffix(".jinja"): folder / TEMPLATES_FOLDER / name for name in names}
    templates = {name: read_text(path) for name, path in paths.items() if settled(path).is_file()}
    return templates["default"] if list(templates) == ["default"] else templates or None


def _chat_template(folder: Path, config: Json) -> ChatTemplate | None:
    """Files win over the config."""
    if (templates := template_files(folder)) is not None:
        return templates
    stated = config.get("chat_template") or json_beside(folder, "chat_template.json").get("chat_template")
    with parsing(folder / CONFIG_FILE):
        return {entry["name"]: entry["template"] for entry in stated} if isinstance(stated, list) else stated
