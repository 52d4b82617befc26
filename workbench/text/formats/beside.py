"""What the files beside it say of a vocabulary whose own format holds only tokens and merges."""

import hashlib
from pathlib import Path

from workbench.files.definitions import parsing
from workbench.files.saving import settled
from workbench.text.definition import Definition
from workbench.text.formats import huggingface, reading, writing
from workbench.text.formats.huggingface import classes, config
from workbench.text.formats.sniffing import sibling
from workbench.text.pipeline.gpt2_alphabet import spell
from workbench.text.pipeline.stage import Json

_N_CLIP_MERGES = 48_894
_CLIP_SHA256 = "f61f2adf497e6f5357c347aeb4646fabe82f341e946de5bdec5d2858e41bef4a"  # of the merges' lines


def amended(bare: Definition, path: Path, given: reading.Given, *, is_known: bool = False) -> Definition:
    """With the stages and the settings that it lacks. What the caller gave wins.

    `is_known` is for a well-known rank file, which has its stages already.
    """
    needs_stages = not is_known and not given.states_split
    if needs_stages and (twin := _twin(bare, path)):
        return classes.Stages.of(twin).around(bare) if given.states_tokens else twin
    is_alone = not _has_tokenizer_json(path)  # or else the settings are that file's
    named = config.class_named_in(path.parent) if is_alone else classes.Named(None, None)
    if not any(named) and _has_clips_merges(bare):
        named = classes.Named(classes.CLIP.default_class, None)
    settings = config.json_beside(path.parent, config.CONFIG_FILE) if is_alone else {}
    if named.family is classes.CLIP or (needs_stages and any(named)):
        stages = _stages_of(named, settings)
        if given.states_split:
            stages = stages._replace(splits=bare.pipeline.splitter.steps)
        bare = stages.around(bare)
    _refuse_word_ends(bare)
    if needs_stages:
        reading.check_assumed_split(bare)
    if given.states_tokens or not is_alone:
        return bare
    return config.with_settings(bare, path.parent, named)


def stated_ids(path: Path, given: reading.Given) -> dict[str, int]:
    """The ids of the added tokens. Beside a rank file they may leave gaps."""
    if given.states_tokens or _has_tokenizer_json(path):
        return {}
    entries = config.json_beside(path.parent, config.CONFIG_FILE).get("added_tokens_decoder", {})
    return {entry["content"]: int(id) for id, entry in entries.items()}


def _has_tokenizer_json(path: Path) -> bool:
    return settled(sibling(path, "tokenizer.json")).is_file()


def _twin(bare: Definition, path: Path) -> Definition | None:
    """The `tokenizer.json` beside the file, if it has the same tokens."""
    if not _has_tokenizer_json(path):
        return None
    twin_path = sibling(path, "tokenizer.json")
    try:
        with parsing(twin_path):
            twin = huggingface.read_unchecked(twin_path)
    except ValueError as error:
        raise ValueError(f"{error}. To open {path.name} without that file, state its split=") from None
    own_ids, twin_ids = (each.vocabulary.tokens.keys() - twin.vocabulary.added_ids for each in (bare, twin))
    is_same = own_ids == twin_ids and all(bare.vocabulary.tokens[id] == twin.vocabulary.tokens[id] for id in own_ids)
    return twin if is_same else None


def _has_clips_merges(bare: Definition) -> bool:
    if len(bare.vocabulary.rules) != _N_CLIP_MERGES:
        return False
    lines = "\n".join(f"{left} {right}" for left, right, _ in writing.spelled_merges(bare.vocabulary, spell))
    return hashlib.sha256(lines.encode()).hexdigest() == _CLIP_SHA256


def _stages_of(named: classes.Named, settings: Json) -> classes.Stages:
    family = named.family
    if named.model_type in classes.FORCING_MODEL_TYPES:
        family = classes.family_of(None, named.model_type)
    if named.model_type in classes.GENERIC_MODEL_TYPES:
        family = None
    if family is None or not family.stages(settings).alphabet.is_byte_level:
        raise ValueError(
            f"it holds no split, and we do not know that of {named}, which the settings beside it name; "
            "open the model's tokenizer.json, which transformers' save_pretrained writes, or state split="
        )
    return family.stages(settings)


def _refuse_word_ends(bare: Definition) -> None:
    """A token that marks the end of a word is an atom, which no split gives."""
    vocabulary = bare.vocabulary
    if vocabulary.alphabet.suffix or not len(vocabulary.rules):
        return
    unmade_parts = set(vocabulary.rules["right"].tolist()).difference(vocabulary.rules["id"].tolist())
    if any(vocabulary.tokens[id].endswith(classes.WORD_END.encode()) for id in unmade_parts):
        raise ValueError(
            f"its tokens mark the end of a word with {classes.WORD_END}, and nothing says what a word is; open the "
            f"model's tokenizer.json or, for CLIP, put its {config.CONFIG_FILE} beside this file"
        )
