"""Our stages as a `tokenizer.json` states them."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence

from workbench.text.definition import Definition
from workbench.text.patterns.pattern import Pattern
from workbench.text.pipeline import decoders, normalizers, splits, templates
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.decoders import Decoder
from workbench.text.pipeline.gpt2_alphabet import spell, unspell
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.stage import Json, Sought, Stage, TextStage, applied
from workbench.text.pipeline.word_edges import WordEdges
from workbench.text.vocabulary import TextVocabulary

GPT2_SPLIT = splits.Split(Sought(Pattern.named("gpt2")))
GPT2_DIGITS = splits.Split(Sought(Pattern.named("gpt2-digits")))
_STAGE_KEYS = ("normalizers", "split", "template", "decoders")


def written(definition: Definition) -> Json:
    """The stages by their keys in the file. Raises ValueError if tokenizers cannot be told one of them."""
    pipeline = definition.pipeline
    if any(isinstance(stage, normalizers.Precompiled) for stage in pipeline.normalizers):
        raise ValueError(
            "tokenizers applies this model's normalization rules otherwise, as to combining marks, so ids would change"
        )
    return {
        "normalizer": _sequence(list(map(_step, pipeline.normalizers)), "normalizers"),
        "pre_tokenizer": _sequence(_pre_tokenizers(definition), "pretokenizers"),
        "post_processor": _sequence([_processor(each, definition) for each in pipeline.processors], "processors"),
        "decoder": _decoder(definition),
    }


def stages_digest(pipeline: Pipeline) -> str:
    stages = {key: part for key, part in pipeline.to_json().items() if key in _STAGE_KEYS}
    return hashlib.sha256(json.dumps(stages).encode()).hexdigest()[:16]


def _step(stage: Stage) -> Json:
    return stage.to_json(Pattern.for_tokenizers)


def _sequence(steps: list[Json], key: str) -> Json | None:
    if len(steps) > 1:
        return {"type": "Sequence", key: steps}
    return steps[0] if steps else None


def _byte_level(*, add_prefix_space: bool = False, use_regex: bool = True) -> Json:
    return {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": False, "use_regex": use_regex}


def _pre_tokenizers(definition: Definition) -> list[Json]:
    steps = [step for step in definition.pipeline.splitter.steps if not isinstance(step, WordEdges)]
    if whole := split_off_tokens(definition.pipeline):
        longest_first = sorted((token.text for token in whole), key=len, reverse=True)
        steps.insert(0, splits.Split(_any_of(longest_first, "{}")))
    if not definition.vocabulary.alphabet.is_byte_level:
        return list(map(_step, steps))
    later: Sequence[TextStage] = ()
    if steps and isinstance(last := steps[-1], splits.Spelled):
        later = last.steps
        steps.pop()
    if steps[-1:] == [GPT2_DIGITS]:
        steps[-1:] = [splits.Digits(individual_digits=True), GPT2_SPLIT]
    use_regex = _popped(steps, GPT2_SPLIT)
    add_prefix_space = _popped(steps, splits.PREFIX_SPACE)
    return [*map(_step, steps), _byte_level(add_prefix_space=add_prefix_space, use_regex=use_regex), *map(_step, later)]


def _popped(steps: list[TextStage], wanted: TextStage) -> bool:
    is_last = steps[-1:] == [wanted]
    if is_last:
        steps.pop()
    return is_last


def split_off_tokens(pipeline: Pipeline) -> list[AddedToken]:
    """The verbatim tokens, if tokenizers would normalize one. A split sets them apart for the model."""
    verbatim = [token for token in pipeline.added if token.verbatim]
    return [] if _spares(pipeline.normalizers, [token.text for token in verbatim]) else verbatim


def _spares(stages: Sequence[TextStage], texts: list[str]) -> bool:
    spellings = [text.encode() for text in texts]
    return not texts or applied(stages, Block.of(spellings)).texts() == spellings


def _any_of(texts: Sequence[str], form: str) -> Sought:
    escaped = (re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text) for text in texts)
    return Sought(Pattern.from_tokenizers(form.format("|".join(escaped))))


def _decoder(definition: Definition) -> Json | None:
    stages = definition.pipeline.decoders
    if stages is None:
        stages = (*decoder_repairs(definition.vocabulary), decoders.ByteLevel())
    if stages == (decoders.Spaced(),):
        return None
    steps = []
    for stage in stages:
        for own in stage.in_foreign_kinds():
            steps.append(_byte_level() if own == decoders.ByteLevel() else _step(own))
    return _sequence(steps or [_step(decoders.Fuse())], "decoders")


def decoder_repairs(vocabulary: TextVocabulary) -> Iterator[Decoder]:
    """tokenizers reads an added token such as `«sep»` as if it were in GPT-2's alphabet, so it is respelled first."""
    for text, id in sorted(vocabulary.added.items()):
        if text.isascii() or vocabulary.bytes_by_id[id] != text.encode():
            continue
        try:
            unspell(text)
        except ValueError:
            continue
        yield decoders.Replace(_any_of([text], r"\A{}\z"), spell(text.encode()))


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
