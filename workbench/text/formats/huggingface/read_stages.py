"""The stages of a `tokenizer.json` as ours."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.support.checks import one_of
from workbench.text.formats.huggingface.write_stages import GPT2_DIGITS, GPT2_SPLIT, decoder_repairs
from workbench.text.patterns.pattern import Pattern
from workbench.text.pipeline import decoders as decoder_stages
from workbench.text.pipeline import normalizers as normalizer_stages
from workbench.text.pipeline import splits, templates
from workbench.text.pipeline.decoders import Decoder
from workbench.text.pipeline.splitting import Splitter
from workbench.text.pipeline.stage import Json, Sought, Stage, TextStage, read_stage
from workbench.text.pipeline.templates import Part, Processor
from workbench.text.vocabulary import TextVocabulary


@dataclass(frozen=True)
class ByteLevel(Stage):
    """The pre-tokenizer. We have its parts apart: the space before a text, GPT-2's split, and the alphabet."""

    add_prefix_space: bool
    use_regex: bool = True


def _steps(component: Any, key: str) -> Iterator[Json]:
    if component and component["type"] == "Sequence":
        for part in component[key]:
            yield from _steps(part, key)
    elif component:
        yield _modern(component)


def _modern(step: Json) -> Json:
    """Old files say `add_prefix_space` in Metaspace, and have null for what is not set."""
    step = {key: value for key, value in step.items() if value is not None}
    if step["type"] == "Metaspace" and step.get("add_prefix_space") is False:
        step["prepend_scheme"] = "never"
    return step


def _pattern(saved: Any) -> Pattern:
    if isinstance(saved, Mapping):
        return Pattern.from_tokenizers(saved["pattern"], saved.get("syntax", "oniguruma"))
    return Pattern.from_tokenizers(saved)


def normalizers(component: Any) -> tuple[TextStage, ...]:
    steps = _steps(component, "normalizers")
    return tuple(read_stage(step, normalizer_stages.FOREIGN_KINDS, "normalizer", _pattern) for step in steps)


def splitter(payload: Mapping[str, Any]) -> tuple[Splitter, bool]:
    """And whether the model sees bytes."""
    steps = _piece_normalizers(payload.get("piece_normalizer"))
    spelled_steps: list[TextStage] = []  # those after ByteLevel
    has_byte_level = False
    for step in _steps(payload.get("pre_tokenizer"), "pretokenizers"):
        if step["type"] != "ByteLevel":
            own = spelled_steps if has_byte_level else steps
            own.append(read_stage(step, splits.FOREIGN_KINDS, "pre-tokenizer", _pattern))
            continue
        if has_byte_level or payload["model"].get("byte_level"):
            raise ValueError("a second ByteLevel pre-tokenizer is not supported")
        has_byte_level = True
        settings = read_stage(step, [ByteLevel], "pre-tokenizer")
        if settings.add_prefix_space:
            steps.append(splits.PREFIX_SPACE)
        if settings.use_regex:
            steps.append(GPT2_SPLIT)
    if spelled_steps:
        steps.append(splits.Spelled(tuple(spelled_steps)))
    is_byte_level = has_byte_level or bool(payload["model"].get("byte_level"))
    if steps == [splits.Digits(individual_digits=True), GPT2_SPLIT]:
        steps = [GPT2_DIGITS]
    return Splitter(tuple(steps)), is_byte_level


def _piece_normalizers(step: Json | None) -> list[TextStage]:
    """Version 2.0 states apart what version 1.0 has at the start of its pre-tokenizer."""
    if step is None:
        return []
    if step["type"] == "PrefixSpace":
        return [splits.PREFIX_SPACE]
    if step["type"] != "Metaspace":
        raise ValueError(f"the piece normalizer {step['type']!s:.60} is not supported")
    metaspace = splits.Metaspace(step["replacement"], step["prepend"], split=False)
    spaces = one_of("whitespace_match", step.get("whitespace_match", "only_space"), ("only_space", "any_unicode"))
    return [metaspace] if spaces == "only_space" else [splits.WhitespaceSplit(), metaspace]


def space_mark(stages: Sequence[TextStage]) -> str:
    """The character that these stages write for a space, if there is one."""
    for stage in stages:
        match stage:
            case splits.Metaspace(replacement=mark) if mark != " ":
                return mark
            case normalizer_stages.Replace(pattern=Sought(" "), content=mark) if len(mark) == 1 and not mark.isascii():
                return mark
    return ""


def decoders(component: Any, vocabulary: TextVocabulary) -> tuple[Decoder, ...] | None:
    """None where the tokens' own bytes are the text."""
    steps = _steps(component, "decoders")
    stages = tuple(read_stage(step, decoder_stages.FOREIGN_KINDS, "decoder", _pattern) for step in steps)
    if not vocabulary.alphabet.is_byte_level:
        return stages if component else (decoder_stages.Spaced(),)
    plain = decoder_stages.ByteLevel()
    if not component or stages in ((plain,), (*decoder_repairs(vocabulary), plain)):
        return None
    return stages


def template(component: Any, vocabulary: TextVocabulary) -> tuple[Processor, ...]:
    added_texts = {id: text for text, id in vocabulary.added.items()}

    def name_of(id: Any) -> str:
        if id not in vocabulary.tokens and id not in added_texts:
            raise ValueError(f"the post-processor adds the id {id!r:.20}, which is not in the vocabulary")
        return added_texts[id] if id in added_texts else vocabulary.alphabet.name(vocabulary.tokens[id])

    def parts(pieces: list[Json], special_tokens: Json) -> Iterator[Part]:
        for piece in pieces:
            inner = piece.get("Sequence") or piece.get("SpecialToken") or piece
            type_id = inner.get("type_id", 0)
            if "Sequence" in piece or "seq" in piece:
                yield templates.Sequence(inner.get("seq") or inner["id"], type_id)
                continue
            ids = piece["ids"] if "ids" in piece else special_tokens[inner["id"]]["ids"]
            yield from (templates.SpecialToken(name_of(id), type_id) for id in ids)

    processors: list[Processor] = []
    for step in _steps(component, "processors"):
        if step["type"] == "TemplateProcessing":
            single, pair = (tuple(parts(step[key], step.get("special_tokens", {}))) for key in ("single", "pair"))
            processors.append(templates.TemplateProcessing(single, pair))
            continue
        names = {key: name_of(step[key][1]) for key in ("sep", "cls") if key in step}
        kinds = templates.BertProcessing, templates.RobertaProcessing, templates.ByteLevel
        processors.append(read_stage(step | names, kinds, "post-processor"))
    return tuple(processors)
