"""`tokenizer_config.json` and the other files that transformers keeps beside a tokenizer, read and written.

Settings that we have no use for are *carried* in the pipeline, unread, and an export hands them back:

    truncation, padding   the entries of `tokenizer.json` that have these names
    n_outside             the number of added tokens, the last ones, that are not in the model's table
    config                the rest of `tokenizer_config.json`
    opened_as             a digest of the stages as they were opened, which tells whether their class still fits
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from workbench.files.definitions import parsing, read_json, read_text
from workbench.files.saving import file_names
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import InputError, Part, warn
from workbench.text.definition import Definition
from workbench.text.formats.folders import file_named
from workbench.text.formats.format import Caveat
from workbench.text.formats.huggingface import classes, model
from workbench.text.formats.huggingface.stages import has_repaired_decoder
from workbench.text.pipeline.added_tokens import ROLES, TOKEN_LISTS, AddedToken
from workbench.text.pipeline.pipeline import ChatTemplate, Pipeline
from workbench.text.pipeline.pre_tokenizers import PREFIX_SPACE, PreTokenizer
from workbench.text.pipeline.stage import Json
from workbench.text.vocabulary import Alphabet

CONFIG_FILE = "tokenizer_config.json"
MODEL_CONFIG_FILE = "config.json"

_TEMPLATE_FILE = "chat_template.jinja"
_TEMPLATES_FOLDER = "additional_chat_templates"
_FOREIGN_KEY = "huggingface"
_NO_LIMIT = 10**18  # transformers writes 1e30
_READ_KEYS = {
    *(f"{role}_token" for role in ROLES),
    *("added_tokens_decoder", "add_bos_token", "add_eos_token", "chat_template", "model_max_length", "max_len"),
}
_PLACE_KEYS = {  # these tell where and how the tokenizer was last loaded
    *("name_or_path", "special_tokens_map_file", "tokenizer_file", "vocab_file", "merges_file"),
    *("is_local", "local_files_only", "backend", "vocab_size"),
}
_CLASS_KEYS = ("add_prefix_space", "legacy")  # the generic class would misread these
_FILE_KEYS = ("auto_map", "fast_tokenizer_files")  # these name files that an export does not have
_STAGE_KEYS = ("normalizers", "split", "template", "decoders")


def carried(pipeline: Pipeline) -> Mapping[str, Any]:
    """Return the settings that the pipeline carries for this format."""
    return pipeline.foreign.get(_FOREIGN_KEY, {})


def carrying(pipeline: Pipeline, **settings: Any) -> Pipeline:
    """Return a pipeline that carries these settings too. Those that are empty are left out."""
    own = {name: value for name, value in {**carried(pipeline), **settings}.items() if value}
    others = {format: theirs for format, theirs in pipeline.foreign.items() if format != _FOREIGN_KEY}
    return replace(pipeline, foreign=others | {_FOREIGN_KEY: own} if own else others)


def renaming(pipeline: Pipeline, names: Mapping[str, str]) -> Pipeline:
    """Return a pipeline whose carried settings, such as the list of further special tokens, have these new names."""

    def renamed(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: renamed(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(renamed, value))
        return names.get(value, value) if isinstance(value, str) else value

    return carrying(pipeline, **renamed(carried(pipeline)))


class Settings(NamedTuple):
    """A folder's `tokenizer_config.json`, and what it and the model's `config.json` say of the tokenizer's class."""

    folder: Path
    config: Json = {}
    tokenizer_class: str | None = None
    model_type: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Settings":
        config = _optional_json(folder, CONFIG_FILE)
        model_config = _optional_json(folder, MODEL_CONFIG_FILE)
        tokenizer_class = config.get("tokenizer_class") or model_config.get("tokenizer_class")
        return cls(folder, config, tokenizer_class, model_config.get("model_type"))

    @property
    def names_a_class(self) -> bool:
        return bool(self.tokenizer_class or self.model_type)

    @property
    def family(self) -> classes.Family | None:
        return classes.family_of(self.tokenizer_class, self.model_type)

    def refuse_class(self, *remedy: Part) -> NoReturn:
        """Raise that we cannot follow the class. `remedy` is what the caller can state to do without it."""
        names = {"the class": self.tokenizer_class, "the model_type": self.model_type}
        named = " and ".join(f"{what} {name!r:.60}" for what, name in names.items() if name)
        raise InputError(
            f"the settings beside it name {named}, and we do not know how that splits text or numbers tokens; "
            "open the model's tokenizer.json, which transformers' save_pretrained writes, or state ",
            *remedy,
        )


def _optional_json(folder: Path, name: str) -> Json:
    path = file_named(folder, name)
    return read_json(path) if path else {}


def with_settings(definition: Definition, settings: Settings, *, has_stages: bool = False) -> Definition:
    """Give a definition the tokens, roles, template, length and chat template that its folder states.

    `has_stages` means that it is from a `tokenizer.json`, whose template transformers follows whatever the flags say.
    """
    folder, config, family = settings.folder, settings.config, settings.family
    if "added_tokens_decoder" not in config:
        config = config | _optional_json(folder, "special_tokens_map.json")
    listed = _optional_json(folder, "added_tokens.json")
    chat_template = _chat_template(folder, config)
    if not config and not family and not chat_template and not listed:
        return definition
    with parsing(folder / CONFIG_FILE):
        definition = _with_tokens(definition, config, family, listed, has_stages)
        pipeline = definition.pipeline
        if has_stages:
            _warn_of_unwrapped_ends(pipeline, config)
        else:
            pipeline = _with_template(pipeline, config, family)
        pipeline = replace(pipeline, chat_template=chat_template, max_length=_max_length(config))
        rest = {key: _as_texts(value) for key, value in config.items() if key not in _READ_KEYS | _PLACE_KEYS}
        if family:
            pipeline = _as_its_class_has_it(pipeline, definition.vocabulary.alphabet, family.stages(config))
            rest["tokenizer_class"] = settings.tokenizer_class or family.default_class
        pipeline = carrying(pipeline, config=rest, opened_as=family and _stages_digest(pipeline))
        return replace(definition, pipeline=pipeline)


def _max_length(config: Json) -> int | None:
    stated = config.get("model_max_length", config.get("max_len")) or _NO_LIMIT
    return int(stated) if 0 < stated < _NO_LIMIT else None


def _stages_digest(pipeline: Pipeline) -> str:
    stages = {key: part for key, part in pipeline.to_json().items() if key in _STAGE_KEYS}
    return hashlib.sha256(json.dumps(stages).encode()).hexdigest()[:16]


def _as_texts(value: Any) -> Any:
    """Reduce tokens with flags to their texts, since `tokenizer.json` has the flags."""
    if isinstance(value, list):
        return list(map(_as_texts, value))
    return value["content"] if isinstance(value, Mapping) and "content" in value else value


def with_roles(definition: Definition, roles: Mapping[str, str], entries: Iterable[Any]) -> Definition:
    """Give a definition roles, and a special token for each entry, a text or an object with flags, that it lacks."""
    tokens: dict[str, AddedToken] = {}
    for entry in entries:
        token = AddedToken(entry) if isinstance(entry, str) else model.added_token(entry)._replace(special=True)
        if token.text and token.text not in definition.vocabulary.added:
            tokens.setdefault(token.text, token)
    definition = definition.with_added(tokens.values())
    return replace(definition, pipeline=replace(definition.pipeline, roles={**definition.pipeline.roles, **roles}))


def _with_tokens(
    definition: Definition, config: Json, family: classes.Family | None, listed: Json, has_stages: bool
) -> Definition:
    """Add the tokens that the settings number or name, and give them their roles."""
    size = definition.vocabulary.size
    roles = {}
    for role in ROLES:
        default = family.roles.get(role) if family else None
        is_default_there = default is not None and definition.vocabulary.id_named(default) is not None
        if entry := config.get(f"{role}_token", default if is_default_there else None):
            roles[role] = entry
    named = [entry for key, entry in config.items() if key.endswith("_token") and isinstance(entry, str | Mapping)]
    entries = [*roles.values(), *named]
    for key in TOKEN_LISTS:
        others = config.get(key) or []
        entries += others.values() if isinstance(others, Mapping) else others
    numbered = _numbered_tokens(definition, config, listed, special_texts=set(_as_texts(entries)))
    stated_ids = {} if has_stages else _free_ids(definition, numbered)  # tokenizers numbers them itself
    texts = {role: text for role, entry in roles.items() if (text := _as_texts(entry))}
    definition = with_roles(definition.with_added(numbered, stated_ids), texts, entries)
    n_outside = carried(definition.pipeline).get("n_outside", 0) + definition.vocabulary.size - size
    return replace(definition, pipeline=carrying(definition.pipeline, n_outside=n_outside))


def _numbered_tokens(
    definition: Definition, config: Json, listed: Json, special_texts: set[str]
) -> dict[AddedToken, int]:
    """Return the tokens of `added_tokens_decoder`, or else of `added_tokens.json`, with their ids and in that order."""
    if "added_tokens_decoder" in config:
        entries = sorted(config["added_tokens_decoder"].items(), key=lambda item: int(item[0]))
        return {model.added_token(entry): int(id) for id, entry in entries if entry["content"]}
    texts = sorted(listed.keys() - definition.vocabulary.added.keys(), key=listed.__getitem__)
    is_special = special_texts.__contains__
    return {AddedToken(text, is_special(text), normalized=not is_special(text)): listed[text] for text in texts}


def _free_ids(definition: Definition, numbered: Mapping[AddedToken, int]) -> dict[str, int]:
    """Return the stated ids of those tokens that the vocabulary lacks. Raise if one is another token's id."""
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


def _with_template(pipeline: Pipeline, config: Json, family: classes.Family | None) -> Pipeline:
    """Give the pipeline the template of its class, or else the one that add_bos_token and add_eos_token ask for."""
    if family and (template := family.template(pipeline.roles, config)):
        return replace(pipeline, template=template)
    if config.keys().isdisjoint(["add_bos_token", "add_eos_token"]) and pipeline.template is not None:
        return pipeline
    bos, eos = (pipeline.roles.get(role) if config.get(f"add_{role}_token") else None for role in ("bos", "eos"))
    return pipeline.wrapping_in(bos=bos, eos=eos)


def _warn_of_unwrapped_ends(pipeline: Pipeline, config: Json) -> None:
    """Warn if the settings lead one to expect a BOS or an EOS that the template of `tokenizer.json` does not add."""
    if _states_only_roles(config) and not any(pipeline.wrapping):
        warn(
            f"{CONFIG_FILE} names a BOS or EOS, but tokenizer.json has no template, so batch adds none, and neither "
            "does transformers; with_config(add_bos=True, add_eos=True) adds them, as far as it has them"
        )
    for role, tokens in zip(("bos", "eos"), pipeline.wrapping, strict=True):
        if config.get(f"add_{role}_token") and role in pipeline.roles and pipeline.roles[role] not in tokens:
            warn(
                f"{CONFIG_FILE} says add_{role}_token, but the template of tokenizer.json adds none. "
                f"We follow the template, as transformers 5 does; with_config(add_{role}=True) adds it"
            )


def _states_only_roles(config: Json) -> bool:
    """Tell whether the settings name a BOS or an EOS and little else.

    Such files are exports of a tokenizer whose `batch` added those tokens, although the export has no template.
    """
    roles = config.keys() & {"bos_token", "eos_token"}
    rest = {key: config[key] for key in config.keys() - {"bos_token", "eos_token", "pad_token"}}
    return bool(roles) and rest == {"tokenizer_class": classes.GENERIC_CLASS, "clean_up_tokenization_spaces": False}


def _as_its_class_has_it(pipeline: Pipeline, alphabet: Alphabet, stages: classes.Stages) -> Pipeline:
    """Apply what a class changes even in a `tokenizer.json`: CLIP's reading of words, and the space before a text."""
    if stages.alphabet.suffix and alphabet.suffix and pipeline.decoders is None:
        return replace(pipeline, decoders=stages.decoders)
    steps = pipeline.pre_tokenizer.steps
    has_same_space = (PREFIX_SPACE in steps) == (PREFIX_SPACE in stages.splits)
    if has_same_space or not alphabet.is_byte_level or not stages.alphabet.is_plain:
        return pipeline
    if PREFIX_SPACE in steps:
        steps = tuple(step for step in steps if step != PREFIX_SPACE)
    elif stages.splits[0] == PREFIX_SPACE:
        steps = (PREFIX_SPACE, *steps)
    else:
        steps = (*steps, PREFIX_SPACE)
    return replace(pipeline, pre_tokenizer=PreTokenizer(steps))


def _chat_template(folder: Path, config: Json) -> ChatTemplate | None:
    """Return the folder's chat template or templates. Those in files of their own win over the config."""
    if (templates := _template_files(folder)) is not None:
        return templates
    stated = config.get("chat_template") or _optional_json(folder, "chat_template.json").get("chat_template")
    with parsing(folder / CONFIG_FILE):
        return {entry["name"]: entry["template"] for entry in stated} if isinstance(stated, list) else stated


def _template_files(folder: Path) -> ChatTemplate | None:
    """Read the chat templates that lie in files of their own."""
    default = file_named(folder, _TEMPLATE_FILE)
    templates = {"default": read_text(default)} if default else {}
    for name in file_names(folder / _TEMPLATES_FOLDER):
        if name.endswith(".jinja"):
            templates[name.removesuffix(".jinja")] = read_text(folder / _TEMPLATES_FOLDER / name)
    return templates["default"] if list(templates) == ["default"] else templates or None


def written(definition: Definition) -> Json:
    """Return the `tokenizer_config.json` with which transformers behaves as the tokenizer does."""
    pipeline = definition.pipeline
    config: Json = {"tokenizer_class": classes.GENERIC_CLASS, "clean_up_tokenization_spaces": False}
    config |= {key: value for key, value in carried(pipeline).get("config", {}).items() if key not in _FILE_KEYS}
    family = classes.family_of(config["tokenizer_class"])
    if family and _keeps_class(definition, family, config):
        config |= dict.fromkeys(f"{role}_token" for role in family.roles)  # a role left out would get its default
        config |= _wrapping_flags(pipeline)
    else:
        config = {key: value for key, value in config.items() if key not in _CLASS_KEYS}
        config = {**(family.settings if family else {}), **config, "tokenizer_class": classes.GENERIC_CLASS}
    if config["tokenizer_class"] == classes.GENERIC_CLASS and PREFIX_SPACE in pipeline.pre_tokenizer.steps:
        config["add_prefix_space"] = True  # otherwise transformers 4 turns it off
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
    if carried(pipeline).get("opened_as") != _stages_digest(pipeline) or not family.builds(definition, config):
        return False
    if has_repaired_decoder(definition):
        return False
    if family is classes.WHISPER:  # its settings name the template's language in words
        return pipeline.wrapping[1] == [pipeline.roles.get("eos")]
    if family is classes.NEOX:  # it discards the file's template
        return not any(pipeline.wrapping)
    if family.template(family.roles, config) is None:
        return True
    template = family.template(pipeline.roles, config)
    return template is not None and template[0].wrapping == pipeline.wrapping


def _wrapping_flags(pipeline: Pipeline) -> Json:
    """Return add_bos_token and add_eos_token, from which some classes of transformers 4 build the template."""
    bos, eos = (pipeline.roles.get(role) for role in ("bos", "eos"))
    head, tail = pipeline.wrapping
    if head not in ([], [bos]) or tail not in ([], [eos]) or "cls" in pipeline.roles:
        return {}
    return {"add_bos_token": bool(head), "add_eos_token": bool(tail)}


def caveats(definition: Definition) -> Iterator[Caveat]:
    """Say where transformers will read the export otherwise, or fall short of the class that it was opened with."""
    if controls := [token.text for token in model.listed_tokens(definition) if not token.matched]:
        yield [
            f"cannot say that control tokens such as {controls[0]!r:.60} are never read from text; "
            "for text that may spell one, give transformers split_special_tokens=True"
        ]
    tokenizer_class = carried(definition.pipeline).get("config", {}).get("tokenizer_class", "")
    last_name = definition.vocabulary.names[definition.vocabulary.size - 1]
    if tokenizer_class.startswith("Whisper") and not re.fullmatch(r"<\|[0-9.]+\|>", last_name):
        yield ["has tokens after Whisper's timestamps, which its code reads as timestamps when those are asked for"]
    if tokenizer_class and tokenizer_class not in classes.GENERIC_CLASSES and not classes.family_of(tokenizer_class):
        yield [
            f"names {classes.GENERIC_CLASS}, which gives this tokenizer's ids but lacks any methods of "
            f"the original's {tokenizer_class:.60}"
        ]


def check_folder(definition: Definition, folder: Path) -> list[Caveat]:
    """Raise if the folder would make transformers give other ids. Return a caveat for each stale id of its model."""
    model_config = _optional_json(folder, MODEL_CONFIG_FILE)
    _refuse_forced_class(definition, folder, model_config.get("model_type"))
    _refuse_other_templates(definition.pipeline, folder)
    notes: list[Caveat] = []
    for role in ("bos", "eos", "pad"):
        stated = model_config.get(f"{role}_token_id")
        own = definition.role_id(role)
        ids = stated if isinstance(stated, list) else [stated]
        if stated is not None and own is not None and own not in ids:
            shown = ", ".join(f"{id:,}" if isinstance(id, int) else repr(id) for id in ids)
            notes.append([f"has {role}_id {own:,}, but config.json beside it has {shown:.200}"])
    return notes


def _refuse_forced_class(definition: Definition, folder: Path, model_type: str | None) -> None:
    if model_type not in classes.FORCING_MODEL_TYPES:
        return
    family = classes.family_of(None, model_type)
    if family is None or not family.builds(definition, written(definition)):
        raise ValueError(
            f"{folder / MODEL_CONFIG_FILE} has the model_type {model_type!r}, for which transformers builds that "
            "model's own split and normalizer, so ids would change; export to a folder of its own"
        )


def _refuse_other_templates(pipeline: Pipeline, folder: Path) -> None:
    found = _template_files(folder)
    if found is not None and pipeline.chat_template not in (found, {"default": found}):
        place = folder / (_TEMPLATE_FILE if isinstance(found, str) else _TEMPLATES_FOLDER)
        raise ValueError(
            f"transformers would take the chat template from {place}, which differs from this tokenizer's, so ids "
            "would change; delete the template's files, or export to a folder of its own"
        )


def lost_settings(
    pipeline: Pipeline, *, keeps_template: bool = False, kept_roles: Collection[str] = ()
) -> Iterator[Caveat]:
    """Yield the caveat, if any is due, of an export that has no `tokenizer_config.json` to hold the settings."""
    has_template = any(processor.tokens for processor in pipeline.processors)
    roles = [role for role in pipeline.roles if role not in kept_roles]
    settings = {
        "the template": has_template and not keeps_template,
        f"the roles ({', '.join(roles)})": roles,
        "the chat template": pipeline.chat_template,
        "the maximum length": pipeline.max_length,
        "the other settings of transformers": carried(pipeline).keys() - {"n_outside"},
    }
    if lost := [name for name, is_stated in settings.items() if is_stated]:
        yield [f"has no place for {', '.join(lost)}"]
