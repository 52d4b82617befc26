"""`Pipeline`: all that a text tokenizer is, apart from its vocabulary."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from workbench.support.checks import whole_number
from workbench.support.messages import ConfigError
from workbench.text.pipeline import decoders, normalizers, templates
from workbench.text.pipeline.added_tokens import (
    FORMAT_1_FIELDS,
    ROLES,
    AddedToken,
    AddedTokenMatcher,
    SpecialTokensLike,
    Wanted,
    parse_special_tokens,
)
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.decoders import Decoder
from workbench.text.pipeline.normalizers import parse_normalizer
from workbench.text.pipeline.pre_tokenizers import Metaspace, PreTokenizer
from workbench.text.pipeline.stage import Json, Stage, TextStage, apply_stages, read_stage
from workbench.text.pipeline.templates import Processor, TemplateProcessing

BLOCK_BYTES = 1 << 18
"""About how much text one call of a kernel is given."""

ChatTemplate = str | Mapping[str, str]
"""Jinja source, or several by name. We carry it, and transformers renders it."""

_USUAL_NAMES = {"pad": "pad", "bos": "bos|sos|s", "eos": "eos|/s"}  # the roles that format 1 holds


@dataclass(frozen=True)
class Pipeline:
    """Frozen data, which names tokens by text, never by id.

    Added tokens are cut out, the rest is normalized, normalized added tokens are cut out, and the rest is split.
    """

    pre_tokenizer: PreTokenizer
    added: tuple[AddedToken, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)  # the added tokens that are stated to have one
    normalizers: tuple[TextStage, ...] = ()
    template: tuple[Processor, ...] | None = None  # None until a model's files or `with_config` state one
    decoders: tuple[Decoder, ...] | None = None  # if none are stated, the tokens' bytes are joined
    chat_template: ChatTemplate | None = None
    max_length: int | None = None  # of the model's input
    foreign: Mapping[str, Any] = field(default_factory=dict)  # by format, the settings that we hand back unread
    wraps_in_roles: bool = False  # whether BOS and EOS stand in for a template, as in `ByteTokenizer`

    def __post_init__(self) -> None:
        texts = {token.text for token in self.added}
        if len(texts) < len(self.added):
            raise ConfigError("a special token, or its id, is repeated")
        if not texts.issuperset(self.roles.values()) or not set(ROLES).issuperset(self.roles):
            raise ConfigError(f"the roles {self.roles!r:.200} do not name special tokens")
        if sum(bool(processor.tokens) for processor in self.template or ()) > 1:
            raise ConfigError("two post-processors that both add tokens are not supported")
        if self.max_length is not None:
            object.__setattr__(self, "max_length", whole_number("max_length", self.max_length, 1, 2**62, ConfigError))
        _check_chat_template(self.chat_template)

    @classmethod
    def of(cls, split: object, special_tokens: SpecialTokensLike = (), normalizer: object = None) -> "Pipeline":
        """From a caller's arguments, checked."""
        asked = parse_special_tokens(special_tokens)
        return cls(
            PreTokenizer.of(split), tuple(map(AddedToken, asked.texts)), asked.roles, parse_normalizer(normalizer)
        )

    @property
    def split(self) -> Any:
        """As a caller would give it."""
        return self.pre_tokenizer.split

    def pieces(self, texts: Sequence[bytes], *, special: bool = True) -> Block:
        """The one way from texts to pieces: for counting, for encoding and for offsets."""
        return apply_stages(self.pre_tokenizer.steps, self.normalized(texts, special=special))

    def normalized(self, texts: Sequence[bytes], *, special: bool = True) -> Block:
        """The texts just before they are split."""
        first_cutter, second_cutter = self.token_matchers
        block = first_cutter.cut(Block.of(texts), special)
        return second_cutter.cut(apply_stages(self.normalizers, block), special)

    @cached_property
    def token_matchers(self) -> tuple[AddedTokenMatcher, AddedTokenMatcher]:
        """For the text as it is given, and for the normalized text."""
        matched = []
        for number, token in enumerate(self.added):
            if token.matched:
                matched.append(Wanted(self.normalized_spellings.get(token.text, token.text.encode()), number, token))
        matched.sort(key=lambda wanted: not wanted.token.special)  # which wins if two are normalized alike
        first = AddedTokenMatcher(wanted for wanted in matched if not wanted.token.normalized)
        return first, AddedTokenMatcher(wanted for wanted in matched if wanted.token.normalized)

    @cached_property
    def normalized_spellings(self) -> dict[str, bytes]:
        """Of the added tokens that are normalized before they are looked for."""
        texts = [token.text for token in self.added if token.normalized and not token.verbatim]
        if not texts:
            return {}
        block = apply_stages(self.normalizers, Block.of([text.encode() for text in texts]))
        return dict(zip(texts, block.texts(), strict=True))

    @cached_property
    def strips_spaces(self) -> bool:
        """Whether an added token swallows white space."""
        return any(token.lstrip or token.rstrip for token in self.added)

    def role(self, role: str) -> str | None:
        """The token that is stated for a role, or else one called like `<pad>` or `[EOS]`."""
        return self._all_roles.get(role)

    @cached_property
    def _all_roles(self) -> dict[str, str]:
        guessed: dict[str, str] = {}
        for role, names in _USUAL_NAMES.items():
            usual = re.compile(rf"(<\|?|\[)({names})(\|?>|\])", re.IGNORECASE)
            if found := [token.text for token in self.added if usual.fullmatch(token.text)]:
                guessed[role] = found[0]
        return guessed | dict(self.roles)

    @property
    def exported_roles(self) -> Mapping[str, str]:
        """A model's files say all that there is to say, so names count only where no template is stated."""
        return self._all_roles if self.template is None else self.roles

    @cached_property
    def processors(self) -> tuple[Processor, ...]:
        """The template. A role or a token's name adds nothing to it."""
        if self.wraps_in_roles:
            return (TemplateProcessing.around(_one_or_none(self.role("bos")), _one_or_none(self.role("eos"))),)
        return self.template or ()

    @cached_property
    def joins_words(self) -> bool:
        """Whether a piece may hold several words, as under the wide split of superwords or with no split at all."""
        return len(self.pieces([b"a b"]).ends) == 1

    @property
    def only_splits(self) -> bool:
        """Whether the pieces are the very bytes of the text: no normalizer runs, and at most one plain split."""
        return not self.normalizers and (self.pre_tokenizer.pattern is not None or not self.pre_tokenizer.steps)

    @property
    def has_bos_or_eos(self) -> bool:
        return self.role("bos") is not None or self.role("eos") is not None

    def stated(self) -> "Pipeline":
        """With its roles and its template written out, so that they no longer follow from names."""
        return replace(self, roles=self.exported_roles, template=self.processors, wraps_in_roles=False)

    @cached_property
    def wrapping(self) -> tuple[list[str], list[str]]:
        """The tokens before and after a single text."""
        return next((processor.wrapping for processor in self.processors if processor.tokens), ([], []))

    def wrapping_in(self, *, bos: str | None, eos: str | None) -> "Pipeline":
        return self.wrapping_with(_one_or_none(bos), _one_or_none(eos))

    def wrapping_with(self, head: list[str], tail: list[str]) -> "Pipeline":
        """With a template that puts these tokens, and no others, around each text."""
        template = TemplateProcessing.around(head, tail)
        kept = tuple(processor for processor in self.processors if isinstance(processor, templates.ByteLevel))
        return replace(self, template=(*kept, template) if template.tokens else kept)

    def split_by(self, pre_tokenizer: PreTokenizer) -> "Pipeline":
        """With another split. Steps that write or prepend spaces stay, unless the new split has its own."""
        writing = [replace(step, split=False) for step in self.pre_tokenizer.steps if isinstance(step, Metaspace)]
        if any(isinstance(step, Metaspace) for step in pre_tokenizer.steps):
            writing = []
        return replace(self, pre_tokenizer=PreTokenizer((*writing, *pre_tokenizer.steps)))

    def cutting_only(self) -> "Pipeline":
        """Without all that has no bearing on the pieces."""
        return Pipeline(self.pre_tokenizer, self.added, normalizers=self.normalizers)

    @cached_property
    def key(self) -> str:
        """Pipelines with the same key make the same pieces."""
        return json.dumps(self.cutting_only().to_json())

    def to_json(self) -> Json:
        added = [token.to_json() for token in self.added]
        return {"split": self.pre_tokenizer.to_json(), "added": added, "roles": dict(self.roles), **self.later_json()}

    def later_json(self) -> Json:
        """The parts that format 1 has no place for, as far as there are any."""
        parts = {
            "normalizers": _listed(self.normalizers or None),
            "template": _listed(self.template),
            "decoders": _listed(self.decoders),
            "chat_template": self.chat_template,
            "max_length": self.max_length,
            "foreign": dict(self.foreign) or None,
        }
        return {key: part for key, part in parts.items() if part is not None}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Pipeline":
        def stages(key: str, kinds: Sequence[type[Stage]]) -> Any:
            return None if saved.get(key) is None else tuple(read_stage(each, kinds, "stage") for each in saved[key])

        return cls(
            pre_tokenizer=PreTokenizer.from_json(saved["split"]),
            added=tuple(map(AddedToken.from_json, saved["added"])),
            roles=dict(saved["roles"]),
            normalizers=stages("normalizers", normalizers.KINDS) or (),
            template=stages("template", templates.KINDS),
            decoders=stages("decoders", decoders.KINDS),
            chat_template=saved.get("chat_template"),
            max_length=saved.get("max_length"),
            foreign=dict(saved.get("foreign") or {}),
        )

    @property
    def format_version(self) -> int:
        """The first version of our files that holds it."""
        has_later_flags = any(len(token.to_json()) > len(FORMAT_1_FIELDS) for token in self.added)
        if self.later_json() or has_later_flags or not self.roles.keys() <= _USUAL_NAMES.keys():
            return 2
        return self.pre_tokenizer.format_version


def _one_or_none(text: str | None) -> list[str]:
    return [] if text is None else [text]


def _listed(stages: Sequence[Stage] | None) -> list[Json] | None:
    return None if stages is None else [stage.to_json() for stage in stages]


def _check_chat_template(chat_template: object) -> None:
    texts = [*chat_template, *chat_template.values()] if isinstance(chat_template, Mapping) else [chat_template]
    if chat_template is not None and not all(isinstance(text, str) for text in texts):
        raise ConfigError(f"chat_template must be text, or a map from names to texts, not {chat_template!r:.60}")


def _init(self: Any, *parts: Any, _own: Any = Pipeline.__init__, **named: Any) -> None:  # TEMPORARY
    if "splitter" in named:
        named["pre_tokenizer"] = named.pop("splitter")
    _own(self, *parts, **named)


Pipeline.__init__ = _init  # type: ignore  # TEMPORARY
Pipeline.splitter = property(lambda self: self.pre_tokenizer)  # type: ignore  # TEMPORARY
Pipeline.cutters = property(lambda self: self.token_matchers)  # type: ignore  # TEMPORARY
