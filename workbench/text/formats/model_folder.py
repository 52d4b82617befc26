"""Completing a bare vocabulary that lies in a model's folder, from the files of transformers beside it.

A `tokenizer.json` of the same tokens says everything. Without one, the settings name a class, which has the stages.
"""

import hashlib
from pathlib import Path

from workbench.files.definitions import parsing
from workbench.support.messages import InputError, Setting, parts_of
from workbench.text.definition import Definition
from workbench.text.formats import bare, huggingface
from workbench.text.formats.folders import file_named
from workbench.text.formats.format import Supplied
from workbench.text.formats.huggingface import classes
from workbench.text.formats.huggingface.config import CONFIG_FILE, Settings, with_settings
from workbench.text.pipeline.gpt2_alphabet import spell

_N_CLIP_MERGES = 48_894
_CLIP_MERGES_SHA256 = "f61f2adf497e6f5357c347aeb4646fabe82f341e946de5bdec5d2858e41bef4a"


def completed(draft: Definition, path: Path, supplied: Supplied, *, has_stages: bool = False) -> Definition:
    """Give the draft that was read from `path` the stages and settings that it lacks. What the caller supplies wins.

    `has_stages` is for a well-known rank file, whose draft has its model's stages already.
    """
    needs_stages = not has_stages and supplied.pre_tokenizer is None
    tokenizer_json = file_named(path.parent, huggingface.TOKENIZER_FILE)
    if tokenizer_json and needs_stages and (twin := _twin(draft, path, tokenizer_json)):
        return classes.Stages.of(twin).around(draft) if supplied.special_tokens else twin
    settings = Settings(path.parent) if tokenizer_json else Settings.read(path.parent)  # they may be that file's
    if not settings.names_a_class and _has_clips_merges(draft):
        settings = settings._replace(tokenizer_class=classes.CLIP.default_class)
    if settings.family is classes.CLIP or (needs_stages and settings.names_a_class):
        stages = _stages_of(settings)
        if supplied.pre_tokenizer:
            stages = stages._replace(splits=supplied.pre_tokenizer.steps)
        draft = stages.around(draft)
    _refuse_word_ends(draft)
    if needs_stages:
        bare.check_assumed_split(draft)
    return draft if supplied.special_tokens or tokenizer_json else with_settings(draft, settings)


def added_ids(folder: Path) -> dict[str, int]:
    """Return the ids that the folder's settings give added tokens, unless those settings are a `tokenizer.json`'s."""
    if file_named(folder, huggingface.TOKENIZER_FILE):
        return {}
    entries = Settings.read(folder).config.get("added_tokens_decoder", {})
    return {entry["content"]: int(id) for id, entry in entries.items()}


def _twin(draft: Definition, path: Path, tokenizer_json: Path) -> Definition | None:
    """Return the definition in the `tokenizer.json`, if that has the same tokens as the draft."""
    try:
        with parsing(tokenizer_json):
            twin = huggingface.read_unchecked(tokenizer_json)
    except ValueError as error:
        advice = f". To open {path.name} without that file, state its "
        raise InputError(*parts_of(error), advice, Setting("split", ...)) from None
    tokens, twin_tokens = draft.vocabulary.tokens, twin.vocabulary.tokens
    ids = tokens.keys() - twin.vocabulary.added_ids
    is_same = ids == twin_tokens.keys() - twin.vocabulary.added_ids and all(tokens[id] == twin_tokens[id] for id in ids)
    return twin if is_same else None


def _has_clips_merges(draft: Definition) -> bool:
    if len(draft.vocabulary.rules) != _N_CLIP_MERGES:
        return False
    lines = "\n".join(f"{left} {right}" for left, right, _ in bare.spelled_merges(draft.vocabulary, spell))
    return hashlib.sha256(lines.encode()).hexdigest() == _CLIP_MERGES_SHA256


def _stages_of(settings: Settings) -> classes.Stages:
    """Return the stages of the class that transformers would use, which the model's type may choose."""
    family = settings.family
    if settings.model_type in classes.FORCING_MODEL_TYPES:
        family = classes.family_of(None, settings.model_type)
    if settings.model_type in classes.GENERIC_MODEL_TYPES:
        family = None
    if family is None or not family.stages(settings.config).alphabet.is_byte_level:
        settings.refuse_class(Setting("split", ...))
    return family.stages(settings.config)


def _refuse_word_ends(draft: Definition) -> None:
    """Raise if atoms mark the end of a word but the alphabet does not, since no split would ever give those atoms."""
    vocabulary = draft.vocabulary
    if vocabulary.alphabet.suffix or not len(vocabulary.rules):
        return
    unmade_parts = set(vocabulary.rules["right"].tolist()).difference(vocabulary.rules["id"].tolist())
    if any(vocabulary.tokens[id].endswith(classes.WORD_END.encode()) for id in unmade_parts):
        raise ValueError(
            f"its tokens mark the end of a word with {classes.WORD_END}, and nothing says what a word is; open the "
            f"model's tokenizer.json or, for CLIP, put its {CONFIG_FILE} beside this file"
        )
