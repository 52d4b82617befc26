"""SentencePiece's `tokenizer.model`, if its type is BPE. The makers' package parses and writes the file."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.merges import are_pairs
from workbench.files.definitions import read_bytes
from workbench.support.checks import check_vocab_atoms, whole_number
from workbench.support.extras import import_extra
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import Setting
from workbench.text.definition import Definition
from workbench.text.formats.format import Caveat, Format, Supplied, with_word_edges
from workbench.text.formats.huggingface import classes
from workbench.text.formats.huggingface.config import Settings, lost_settings, with_settings
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.decoders import Pieces
from workbench.text.pipeline.normalizers import Precompiled, Prepend, Replace
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import SPACE_MARK, PreTokenizer
from workbench.text.pipeline.stage import TextStage
from workbench.text.scores import rules_from_scores, with_missing_characters
from workbench.text.split.pattern import Pattern
from workbench.text.vocabulary import Alphabet, TextVocabulary

_FOREIGN_KEY = "sentencepiece"  # the key under which a pipeline carries the model's two specs
_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED, _UNUSED, _BYTE = range(1, 7)
_BPE = 2
_ROLES = ("unk", "bos", "eos", "pad")
_MARKING_SPACES = Replace(" ", SPACE_MARK)


def _looks_like(head: bytes) -> bool:
    """The file opens with its first piece: field 1, whose own field 1 is a text, and whose field 2 is a score."""
    opening = re.match(rb"\n[\x02-\x7f]\n([\x01-\x7f])", head)
    return opening is not None and head[4 + opening[1][0] :][:1] == b"\x15"


def _parsed(data: bytes) -> Any:
    model = import_extra("sentencepiece.sentencepiece_model_pb2", "sentencepiece").ModelProto()
    with suppress(import_extra("google.protobuf.message", "sentencepiece").DecodeError):
        model.ParseFromString(data)
        if model.HasField("trainer_spec") and model.HasField("normalizer_spec"):
            return model
    raise ValueError("this is not a whole SentencePiece model")


def _read(path: Path, supplied: Supplied) -> Definition:
    model = _parsed(read_bytes(path))
    _refuse_unsupported(model)
    settings = Settings.read(path.parent)
    follows_class = supplied.pre_tokenizer is None  # with `split=None` the caller asks for SentencePiece's own ids
    if follows_class:
        _follow_class(model, settings)
    own = _definition_of(model)
    definition = with_settings(own, settings)
    has_new_tokens = definition.vocabulary.size > own.vocabulary.size
    if follows_class and has_new_tokens and model.normalizer_spec.add_dummy_prefix:
        definition = _around_new_tokens(definition, settings)
    return definition.checked()


def _definition_of(model: Any) -> Definition:
    vocabulary, added = _read_pieces(model)
    texts = {role: getattr(model.trainer_spec, f"{role}_piece") for role in _ROLES}
    roles = {role: text for role, text in texts.items() if text in vocabulary.added}
    roles["unk"] = vocabulary.alphabet.unknown
    spec = model.normalizer_spec
    normalizers = _normalizers(spec)
    decoder = Pieces(roles["unk"], model.trainer_spec.unk_surface, spec.add_dummy_prefix, spec.remove_extra_whitespaces)
    spec.precompiled_charsmap = b""  # the normalizer has it
    specs = type(model)(trainer_spec=model.trainer_spec, normalizer_spec=spec)
    foreign = {_FOREIGN_KEY: base64.b64encode(specs.SerializeToString()).decode()}
    pre_tokenizer = with_word_edges(PreTokenizer(), vocabulary)
    pipeline = Pipeline(
        pre_tokenizer, added, roles, normalizers, decoders=(decoder,), foreign=foreign
    ).sparing_verbatim()
    return Definition("char", vocabulary, pipeline.wrapping_in(bos=roles.get("bos"), eos=None))


def _follow_class(model: Any, settings: Settings) -> None:
    """Give the model the space before a text that the settings ask for. A class that we do not know may shift ids."""
    if settings.family:
        is_known = not settings.family.stages(settings.config).alphabet.is_byte_level
    elif settings.tokenizer_class:
        is_known = settings.tokenizer_class in classes.GENERIC_CLASSES
    else:
        is_known = settings.model_type in (None, "llama", *classes.GENERIC_MODEL_TYPES)
    if not is_known:
        settings.refuse_class(Setting("split", None), " for SentencePiece's own ids")
    is_wanted = settings.config.get("add_prefix_space")
    if is_wanted is False or (is_wanted and settings.family is not classes.GEMMA):
        model.normalizer_spec.add_dummy_prefix = bool(is_wanted)


def _around_new_tokens(definition: Definition, settings: Settings) -> Definition:
    """Put spaces around the tokens that the settings add as transformers does, since nothing else reads those."""
    pipeline = definition.pipeline
    added = tuple(token if token.verbatim else token._replace(normalized=False) for token in pipeline.added)
    pipeline = replace(pipeline, added=added)
    family = None if settings.model_type in classes.GENERIC_MODEL_TYPES else settings.family
    if family is None and settings.config.get("legacy") is False:
        family = classes.LLAMA
    only_marks_spaces = pipeline.normalizers == (Prepend(SPACE_MARK), _MARKING_SPACES)
    if family and family is not classes.GEMMA and only_marks_spaces:
        pre_tokenizer = with_word_edges(PreTokenizer(family.stages(settings.config).splits), definition.vocabulary)
        pipeline = replace(pipeline, normalizers=(), pre_tokenizer=pre_tokenizer)
    return replace(definition, pipeline=pipeline)


def _refuse_unsupported(model: Any) -> None:
    trainer = model.trainer_spec
    if trainer.model_type != _BPE:
        kind = trainer.ModelType.Name(trainer.model_type).capitalize()
        raise ValueError(f"the SentencePiece model type {kind} is not supported; we read BPE")
    if trainer.treat_whitespace_as_suffix:
        raise ValueError("treat_whitespace_as_suffix is not supported")
    if model.denormalizer_spec.precompiled_charsmap:
        raise ValueError("a denormalizer is not supported")
    if not model.normalizer_spec.escape_whitespaces:
        raise ValueError("a model without escape_whitespaces is not supported")


def _read_pieces(model: Any) -> tuple[TextVocabulary, tuple[AddedToken, ...]]:
    whole_number("the number of pieces", len(model.pieces), 1, MAX_VOCAB_SIZE)
    texts = [piece.piece for piece in model.pieces]
    kinds = [piece.type for piece in model.pieces]
    scores = dict(enumerate(piece.score for piece in model.pieces))
    if "" in texts or len(set(texts)) < len(texts) or kinds.count(_UNKNOWN) != 1:
        raise ValueError("the pieces must be distinct and not empty, and exactly one must be the unknown piece")
    if not np.isfinite(list(scores.values())).all():
        raise ValueError("a piece's score is not a finite number")
    check_vocab_atoms(sum(map(len, texts)), "the vocabulary")
    merging = {id: text for id, text in enumerate(texts) if kinds[id] in (_NORMAL, _UNUSED)}
    others = {text for id, text in enumerate(texts) if id not in merging}
    missing = set("".join(merging.values())).difference(merging.values(), others)
    rules = rules_from_scores(merging | dict(enumerate(missing, len(texts))), scores)
    _refuse_odd_pieces(texts, kinds, set(rules["id"].tolist()))
    rules = rules[[missing.isdisjoint(texts[id]) for id in rules["id"].tolist()]] if missing else rules
    tokens = {id: text.encode() for id, text in enumerate(texts) if kinds[id] in (_NORMAL, _BYTE)}
    added = {id: _added(text, kinds[id]) for id, text in enumerate(texts) if id not in tokens}
    alphabet = Alphabet(
        is_byte_level=False,
        byte_fallback=model.trainer_spec.byte_fallback,
        unknown=texts[kinds.index(_UNKNOWN)],
        fuses_unknown=True,
        space_mark=SPACE_MARK,
    )
    added_ids = {token.text: id for id, token in added.items()}
    return TextVocabulary(tokens, rules, added_ids, alphabet=alphabet, scores=scores).checked(), tuple(added.values())


def _refuse_odd_pieces(texts: list[str], kinds: list[int], made_ids: set[int]) -> None:
    """Refuse pieces through which SentencePiece merges, though it never gives them or their characters."""
    controls = {text for text, kind in zip(texts, kinds, strict=True) if kind in (_CONTROL, _UNKNOWN)}
    for id, (text, kind) in enumerate(zip(texts, kinds, strict=True)):
        if kind == _UNUSED and (id in made_ids or len(text) == 1):
            raise ValueError(f"the unused piece {text!r:.60} takes part in merges, which is not supported")
        if kind == _NORMAL and not controls.isdisjoint(text):
            raise ValueError(f"the piece {text!r:.60} has a character that is a control piece, which is not supported")


def _added(text: str, kind: int) -> AddedToken:
    if kind == _USER_DEFINED:
        return AddedToken(text, special=False, normalized=True, verbatim=True)
    return AddedToken(text, special=kind != _UNUSED, matched=False)


def _normalizers(spec: Any) -> tuple[TextStage, ...]:
    stages: list[TextStage] = []
    if spec.precompiled_charsmap:
        stages.append(Precompiled(base64.b64encode(spec.precompiled_charsmap).decode()))
    if spec.remove_extra_whitespaces:
        stages.append(Replace(Pattern.from_tokenizers(r"\A +"), ""))
        stages.append(Replace(Pattern.from_tokenizers(" {2,}"), " "))
    if spec.add_dummy_prefix:
        stages.append(Prepend(SPACE_MARK))
    stages.append(_MARKING_SPACES)
    if spec.remove_extra_whitespaces:
        stages.append(Replace(Pattern.from_tokenizers(rf"{SPACE_MARK}+\z"), ""))
    return tuple(stages)


def _check(definition: Definition) -> None:
    if _FOREIGN_KEY not in definition.pipeline.foreign:
        raise ValueError("only a tokenizer that was opened from a SentencePiece model can be one")
    vocabulary = definition.vocabulary
    if vocabulary.retired:
        raise ValueError("SentencePiece would merge through the retired tokens, so ids would change")
    if len(vocabulary.bytes_by_id) < vocabulary.size:
        raise ValueError("SentencePiece leaves no gaps between ids, so ids would change")
    if definition.pipeline.pre_tokenizer.pattern or len(definition.pipeline.pre_tokenizer.steps) > 1:
        raise ValueError("SentencePiece has no place for this split, so ids would change")
    for token in definition.pipeline.added:
        _kind_of_added(definition, token)
    vocabulary = with_missing_characters(vocabulary) or vocabulary
    pieces = {id: token.decode() for id, token in vocabulary.tokens.items()}
    pieces = {id: text for id, text in pieces.items() if not vocabulary.alphabet.is_byte_piece(vocabulary.tokens[id])}
    implied = rules_from_scores(pieces, _scores(vocabulary))[["left", "right"]].tolist()
    if implied != vocabulary.rules[are_pairs(vocabulary.rules)][["left", "right"]].tolist():
        raise ValueError("SentencePiece would merge these pieces otherwise, so ids would change")


def _scores(vocabulary: TextVocabulary) -> dict[int, float]:
    """Score every piece. A new one scores just below the one before it, and the first below all old ones."""
    scores = dict(vocabulary.scores)
    lowest = np.float32(min(scores.values()))
    for id in vocabulary.rules["id"].tolist():
        if id not in scores:
            lowest = min(np.nextafter(lowest, np.float32("-inf")), lowest - np.float32(1))
            scores[id] = float(lowest)
    return scores


def _write(definition: Definition, name: str) -> dict[str, bytes]:
    vocabulary = definition.vocabulary
    pipeline = definition.pipeline
    model = _parsed(base64.b64decode(pipeline.foreign[_FOREIGN_KEY]))
    scores = _scores(vocabulary)
    added_kinds = {vocabulary.added[token.text]: _kind_of_added(definition, token) for token in pipeline.added}
    for id, text in sorted(vocabulary.names.items()):
        piece = model.pieces.add(piece=text, score=scores.get(id, 0.0))
        if id in added_kinds:
            piece.type = added_kinds[id]
        elif vocabulary.alphabet.is_byte_piece(vocabulary.tokens[id]):
            piece.type = _BYTE
    model.trainer_spec.vocab_size = vocabulary.size
    model.trainer_spec.unk_piece = vocabulary.alphabet.unknown
    for role, text in pipeline.roles.items():
        if role in _ROLES[1:]:
            setattr(model.trainer_spec, f"{role}_piece", text)
    for role in _ROLES:
        text = getattr(model.trainer_spec, f"{role}_piece")
        setattr(model.trainer_spec, f"{role}_id", vocabulary.added.get(text, -1))
    for stage in pipeline.normalizers:
        if isinstance(stage, Precompiled):
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(stage.precompiled_charsmap)
    return {f"{name}.model": model.SerializeToString()}


def _kind_of_added(definition: Definition, token: AddedToken) -> int:
    """Return the type of piece that an added token becomes. Raise if the text around it would get other ids."""
    vocabulary = definition.vocabulary
    pipeline = definition.pipeline
    id = vocabulary.added[token.text]
    if id == vocabulary.unknown_id:
        return _UNKNOWN
    if not token.matched:
        return _CONTROL if token.special else _UNUSED
    if token.verbatim:
        return _USER_DEFINED
    is_plain = not (token.lstrip or token.rstrip or token.single_word) and {" ", SPACE_MARK}.isdisjoint(token.text)
    is_found_alike = is_plain and pipeline.normalizers == (_MARKING_SPACES,)
    is_models_own = token.special and id in vocabulary.scores and id not in vocabulary.tokens
    has_role = token.special and token.text in pipeline.roles.values()
    if (is_models_own and has_role) or ((is_models_own or has_role) and not is_found_alike):
        return _CONTROL  # whether a reader takes it from text is that reader's convention
    if is_found_alike:
        return _USER_DEFINED
    raise ValueError(
        f"SentencePiece would read the text around the added token {token.text!r:.60} otherwise, so ids would change. "
        "One that has a role, as from with_config(pad=), is written as a control piece"
    )


def _caveats(definition: Definition) -> Iterator[Caveat]:
    pipeline = definition.pipeline
    has_usual_template = pipeline.template == pipeline.wrapping_in(bos=pipeline.roles.get("bos"), eos=None).template
    user_defined = {token.text for token in pipeline.added if _kind_of_added(definition, token) == _USER_DEFINED}
    kept_roles = [role for role in _ROLES if pipeline.roles.get(role) not in user_defined]  # those pieces have no role
    return lost_settings(pipeline, keeps_template=has_usual_template, kept_roles=kept_roles)


FORMAT = Format(
    name="sentencepiece",
    usual_names=(r"(tokenizer|spiece|sentencepiece\.bpe)\.model",),
    looks_like=_looks_like,
    read=_read,
    check=_check,
    write=_write,
    caveats=_caveats,
    takes_name=True,
    holds_settings=True,
)
