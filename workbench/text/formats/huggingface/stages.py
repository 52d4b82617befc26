"""The stages of a `tokenizer.json`, read as ours and written from ours.

Most have the same name and fields on both sides. The exception is `ByteLevel`, which there is a pre-tokenizer, a
post-processor and a decoder, all with the same fields. As a pre-tokenizer it is three things that we have apart: the
space before a text, GPT-2's split, and the alphabet.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from workbench.support.checks import one_of
from workbench.text.definition import Definition
from workbench.text.pipeline import decoders, normalizers, pre_tokenizers, templates
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.decoders import Decoder
from workbench.text.pipeline.gpt2_alphabet import spell, unspell
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import SPACE_MARK, PreTokenizer, WordEdges
from workbench.text.pipeline.stage import Json, Kind, Stage, TextStage, apply_stages, read_stage
from workbench.text.split.pattern import Pattern
from workbench.text.vocabulary import TextVocabulary

_NONCHARACTER = "\ufdd0"  # Unicode keeps it for a program's own use, and out of text.
_GPT2_SPLIT = pre_tokenizers.Split(Pattern.named("gpt2"))
_GPT2_DIGITS = pre_tokenizers.Split(Pattern.named("gpt2-digits"))
_DIGITS_THEN_GPT2 = [pre_tokenizers.Digits(individual_digits=True), _GPT2_SPLIT]  # the same, as the file states it
_ONLY_OURS = (normalizers.Precompiled, pre_tokenizers.Spelled, WordEdges, decoders.Spaced, decoders.Pieces)


def _steps(component: Any, key: str) -> Iterator[Json]:
    """Yield the steps of a component, which is null, one step, or a Sequence that lists others under `key`."""
    if component and component["type"] == "Sequence":
        for part in component[key]:
            yield from _steps(part, key)
    elif component:
        yield _modern(component)


def _modern(step: Json) -> Json:
    """Restate a step of an old file, which says `add_prefix_space` in Metaspace and has null for what is not set."""
    step = {key: value for key, value in step.items() if value is not None}
    if step["type"] == "Metaspace" and step.get("add_prefix_space") is False:
        step["prepend_scheme"] = "never"
    return step


def _read(step: Json, kinds: Iterable[type[Kind]], noun: str) -> Kind:
    return read_stage(step, [kind for kind in kinds if kind not in _ONLY_OURS], noun, _pattern)


def _pattern(saved: Any) -> Pattern:
    if isinstance(saved, Mapping):
        return Pattern.from_tokenizers(saved["pattern"], saved.get("syntax", "oniguruma"))
    return Pattern.from_tokenizers(saved)


def read_normalizers(component: Any) -> tuple[TextStage, ...]:
    return tuple(_read(step, normalizers.KINDS, "normalizer") for step in _steps(component, "normalizers"))


def read_pre_tokenizer(payload: Mapping[str, Any]) -> tuple[PreTokenizer, bool]:
    """Return the file's splits, and whether its model sees bytes."""
    steps = _piece_normalizers(payload.get("piece_normalizer"))
    spelled_steps: list[TextStage] = []  # the steps after ByteLevel, which see GPT-2's spelling
    has_byte_level = False
    for step in _steps(payload.get("pre_tokenizer"), "pretokenizers"):
        if step["type"] != "ByteLevel":
            own = spelled_steps if has_byte_level else steps
            own.append(_read(step, pre_tokenizers.KINDS, "pre-tokenizer"))
            continue
        if has_byte_level or payload["model"].get("byte_level"):
            raise ValueError("a second ByteLevel pre-tokenizer is not supported")
        has_byte_level = True
        settings = _read(step, [templates.ByteLevel], "pre-tokenizer")
        if step["add_prefix_space"]:  # a pre-tokenizer must state it
            steps.append(pre_tokenizers.PREFIX_SPACE)
        if settings.use_regex:
            steps.append(_GPT2_SPLIT)
    if spelled_steps:
        steps.append(pre_tokenizers.Spelled(tuple(spelled_steps)))
    is_byte_level = has_byte_level or bool(payload["model"].get("byte_level"))
    if steps == _DIGITS_THEN_GPT2:
        steps = [_GPT2_DIGITS]
    return PreTokenizer(tuple(steps)), is_byte_level


def _piece_normalizers(step: Json | None) -> list[TextStage]:
    """Version 2.0 states apart what version 1.0 has at the start of its pre-tokenizer."""
    if step is None:
        return []
    if step["type"] == "PrefixSpace":
        return [pre_tokenizers.PREFIX_SPACE]
    if step["type"] != "Metaspace":
        raise ValueError(f"the piece normalizer {step['type']!s:.60} is not supported")
    fields = {
        "type": "Metaspace",
        "replacement": step["replacement"],
        "prepend_scheme": step["prepend"],
        "split": False,
    }
    metaspace = _read(fields, [pre_tokenizers.Metaspace], "piece normalizer")
    spaces = one_of("whitespace_match", step.get("whitespace_match", "only_space"), ("only_space", "any_unicode"))
    return [metaspace] if spaces == "only_space" else [pre_tokenizers.WhitespaceSplit(), metaspace]


def space_mark(stages: Sequence[TextStage]) -> str:
    """Return the character that these stages write for a space, if there is one."""
    for stage in stages:
        match stage:
            case pre_tokenizers.Metaspace(replacement=mark) if mark != " ":
                return mark
            case normalizers.Replace(pattern=" ", content=mark) if len(mark) == 1 and not mark.isascii():
                return mark
    return ""


def read_decoders(component: Any, vocabulary: TextVocabulary) -> tuple[Decoder, ...] | None:
    """Return the decoders, or None where the tokens' own bytes are the text."""
    stages = tuple(_read(step, decoders.KINDS, "decoder") for step in _steps(component, "decoders"))
    if not vocabulary.alphabet.is_byte_level:
        return stages if component else (decoders.Spaced(),)
    plain = decoders.ByteLevel()
    if not component or stages in ((plain,), (*_decoder_repairs(vocabulary, {}), plain)):
        return None
    return stages


def read_template(component: Any, vocabulary: TextVocabulary) -> tuple[templates.Processor, ...]:
    """Return the post-processors. They name tokens by their text, where the file has ids."""
    added_texts = {id: text for text, id in vocabulary.added.items()}

    def name_of(id: Any) -> str:
        if id not in vocabulary.tokens and id not in added_texts:
            raise ValueError(f"the post-processor adds the id {id!r:.20}, which is not in the vocabulary")
        return added_texts[id] if id in added_texts else vocabulary.alphabet.name(vocabulary.tokens[id])

    def parts(pieces: list[Json], special_tokens: Json) -> Iterator[templates.Part]:
        for piece in pieces:
            inner = piece.get("Sequence") or piece.get("SpecialToken") or piece
            type_id = inner.get("type_id", 0)
            if "Sequence" in piece or "seq" in piece:
                name: Any = one_of("a template's sequence", inner.get("seq") or inner["id"], ("A", "B"))
                yield templates.Sequence(name, type_id)
                continue
            ids = piece["ids"] if "ids" in piece else special_tokens[inner["id"]]["ids"]
            yield from (templates.SpecialToken(name_of(id), type_id) for id in ids)

    processors: list[templates.Processor] = []
    for step in _steps(component, "processors"):
        if step["type"] == "TemplateProcessing":
            single, pair = (tuple(parts(step[key], step.get("special_tokens", {}))) for key in ("single", "pair"))
            processors.append(templates.TemplateProcessing(single, pair))
            continue
        names = {key: name_of(step[key][1]) for key in ("sep", "cls") if key in step}
        kinds = templates.BertProcessing, templates.RobertaProcessing, templates.ByteLevel
        processors.append(_read(step | names, kinds, "post-processor"))
    return tuple(processors)


def written(definition: Definition) -> Json:
    """Return the stages by their keys in the file. Raise ValueError if tokenizers cannot be told one of them."""
    pipeline = definition.pipeline
    if any(isinstance(stage, normalizers.Precompiled) for stage in pipeline.normalizers):
        raise ValueError(
            "tokenizers applies this model's normalization rules otherwise, as to combining marks, so ids would change"
        )
    processors = [_processor(processor, definition) for processor in pipeline.processors]
    return {
        "normalizer": _sequence(map(_step, pipeline.normalizers), "normalizers"),
        "pre_tokenizer": _sequence(map(_step, _pre_tokenizers(definition)), "pretokenizers"),
        "post_processor": _sequence(processors, "processors"),
        "decoder": _sequence(map(_step, [*_unmarking(definition), *_decoders(definition)]), "decoders"),
    }


def _step(stage: Stage) -> Json:
    if stage == decoders.ByteLevel():
        stage = templates.ByteLevel(add_prefix_space=False, trim_offsets=False)
    return stage.to_json(Pattern.for_tokenizers)


def _sequence(steps: Iterable[Json], key: str) -> Json | None:
    listed = list(steps)
    return {"type": "Sequence", key: listed} if len(listed) > 1 else next(iter(listed), None)


def _pre_tokenizers(definition: Definition) -> Sequence[Stage]:
    steps = [step for step in definition.pipeline.pre_tokenizer.steps if not isinstance(step, WordEdges)]
    if whole := split_off_tokens(definition.pipeline):
        longest_first = sorted((token.text for token in whole), key=len, reverse=True)
        steps.insert(0, pre_tokenizers.Split(_any_of(longest_first, "{}")))
    if not definition.vocabulary.alphabet.is_byte_level:
        return steps
    later: Sequence[TextStage] = ()
    if steps and isinstance(last := steps[-1], pre_tokenizers.Spelled):
        later = last.steps
        steps.pop()
    if steps[-1:] == [_GPT2_DIGITS]:
        steps[-1:] = _DIGITS_THEN_GPT2
    use_regex = _pop_if_last(steps, _GPT2_SPLIT)
    add_prefix_space = _pop_if_last(steps, pre_tokenizers.PREFIX_SPACE)
    return [*steps, templates.ByteLevel(add_prefix_space, trim_offsets=False, use_regex=use_regex), *later]


def _pop_if_last(steps: list[TextStage], wanted: TextStage) -> bool:
    is_last = steps[-1:] == [wanted]
    if is_last:
        steps.pop()
    return is_last


def split_off_tokens(pipeline: Pipeline) -> list[AddedToken]:
    """Return the verbatim tokens if tokenizers would normalize one. The export then sets them apart by a split."""
    verbatim = [token for token in pipeline.added if token.verbatim]
    spellings = [token.text.encode() for token in verbatim]
    are_spared = not verbatim or apply_stages(pipeline.normalizers, Block.of(spellings)).texts() == spellings
    return [] if are_spared else verbatim


def ignores_merges(definition: Definition) -> bool:
    """Tell whether the export has tokenizers read any piece that is in its table as that token."""
    return definition.vocabulary.ignore_merges or bool(split_off_tokens(definition.pipeline))


def retired_mark(definition: Definition) -> str:
    """Return what must stand before the name of a retired token, so that no piece is that name. A decoder drops it."""
    return _NONCHARACTER if definition.vocabulary.retired and ignores_merges(definition) else ""


def _any_of(texts: Sequence[str], form: str) -> Pattern:
    """Return a pattern that finds any of the texts, with the alternatives in place of the `{}` in `form`."""
    escaped = (re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text) for text in texts)
    return Pattern.from_tokenizers(form.format("|".join(escaped)))


def _unmarking(definition: Definition) -> Sequence[Decoder]:
    mark = retired_mark(definition)
    return [decoders.Replace(mark, "")] if mark else []


def _decoders(definition: Definition) -> Sequence[Decoder]:
    stages = definition.pipeline.decoders
    if stages is None:
        return *_decoder_repairs(definition.vocabulary, definition.pipeline.normalized_spellings), decoders.ByteLevel()
    if stages == (decoders.Spaced(),):
        return ()
    return [own for stage in stages for own in _nearest_decoders(stage)] or [decoders.Fuse()]


def _nearest_decoders(stage: Decoder) -> list[Decoder]:
    """Return the same decoder, or the nearest to SentencePiece's, made of those that tokenizers has."""
    if not isinstance(stage, decoders.Pieces):
        return [stage]
    stripping = [decoders.Strip(" ", start=1)] if stage.was_prepended else []
    return [decoders.Replace(SPACE_MARK, " "), decoders.ByteFallback(), decoders.Fuse(), *stripping]


def has_repaired_decoder(definition: Definition) -> bool:
    """Tell whether the file's decoder has steps of ours, which a class that builds its own decoder would lose."""
    return definition.pipeline.decoders is None and len(_decoders(definition)) > 1


def _decoder_repairs(vocabulary: TextVocabulary, normalized: Mapping[str, bytes]) -> Iterator[Decoder]:
    """Yield a step to respell each added token, such as `«sep»`, that tokenizers would read in GPT-2's alphabet."""
    for text, id in sorted(vocabulary.added.items()):
        if text.isascii() or vocabulary.bytes_by_id[id] != text.encode():
            continue
        decoded = normalized.get(text, text.encode())
        try:
            unspell(decoded.decode())
        except ValueError:
            continue
        yield decoders.Replace(_any_of([decoded.decode()], r"\A{}\z"), spell(decoded))


def _processor(processor: templates.Processor, definition: Definition) -> Json:
    ids = dict(zip(processor.tokens, definition.ids_named(processor.tokens), strict=True))
    step = _step(processor)
    if isinstance(processor, templates.BertProcessing):
        return step | {key: [step[key], ids[step[key]]] for key in ("sep", "cls")}
    if isinstance(processor, templates.TemplateProcessing):
        return step | {
            "single": list(map(_piece, processor.single)),
            "pair": list(map(_piece, processor.pair)),
            "special_tokens": {name: {"id": name, "ids": [id], "tokens": [name]} for name, id in sorted(ids.items())},
        }
    return step


def _piece(part: templates.Part) -> Json:
    id = part.id if isinstance(part, templates.Sequence) else part.text
    return {part.kind: {"id": id, "type_id": part.type_id}}
