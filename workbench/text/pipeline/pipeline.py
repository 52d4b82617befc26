"""`Pipeline`: all that a text tokenizer is, apart from its vocabulary."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.support.caching import cached_property
from workbench.support.checks import whole_number
from workbench.support.messages import ConfigError, Setting
from workbench.text.pipeline import decoders, normalizers, templates
from workbench.text.pipeline.added_tokens import (
    ROLES,
    AddedToken,
    AddedTokenMatcher,
    SpecialTokensLike,
    parse_special_tokens,
)
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.decoders import Decoder
from workbench.text.pipeline.normalizers import Precompiled, parse_normalizer
from workbench.text.pipeline.pre_tokenizers import Metaspace, PreTokenizer, SplitLike
from workbench.text.pipeline.stage import Json, Stage, TextStage, apply_stages, read_stage
from workbench.text.pipeline.templates import Processor, TemplateProcessing

BLOCK_BYTES = 1 << 18
"""The rough size of the text that one call of a kernel is given."""

ChatTemplate = str | Mapping[str, str]
"""Jinja source, or several by name. We carry it, and transformers renders it."""

_USUAL_NAMES = {"pad": "pad", "bos": "bos|sos|s", "eos": "eos|/s"}
"""The names, in brackets such as `<pad>` or `[EOS]`, that give a token a role for which none is stated."""


@dataclass(frozen=True)
class Pipeline:
    """The stages and the settings of a text tokenizer, as frozen data that names tokens by text, never by id.

    Added tokens are cut out, the rest is normalized, normalized added tokens are cut out, and the rest is split.
    """

    pre_tokenizer: PreTokenizer
    added: tuple[AddedToken, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)  # the added token that is stated for each role
    normalizers: tuple[TextStage, ...] = ()
    template: tuple[Processor, ...] | None = None  # It is None until a model's files or `with_config` state one.
    decoders: tuple[Decoder, ...] | None = None  # If none are stated, the tokens' bytes are joined.
    chat_template: ChatTemplate | None = None
    max_length: int | None = None  # the most tokens that the model takes
    foreign: Mapping[str, Any] = field(default_factory=dict)  # each format's settings that we hand back unread

    def __post_init__(self) -> None:
        texts = {token.text for token in self.added}
        if len(texts) < len(self.added):
            raise ConfigError("a special token, or its id, is repeated")
        if not texts.issuperset(self.roles.values()) or not set(ROLES).issuperset(self.roles):
            raise ConfigError(f"the roles {self.roles!r:.200} do not name special tokens")
        if sum(bool(processor.tokens) for processor in self.processors) > 1:
            raise ConfigError("two post-processors that both add tokens are not supported")
        if self.max_length is not None:
            max_length = whole_number(Setting("max_length"), self.max_length, 1, 2**62, ConfigError)
            object.__setattr__(self, "max_length", max_length)
        _check_chat_template(self.chat_template)

    @classmethod
    def of(cls, split: object, special_tokens: SpecialTokensLike = (), normalizer: object = None) -> "Pipeline":
        """Check a caller's arguments, and make their pipeline."""
        specials = parse_special_tokens(special_tokens)
        added = tuple(map(AddedToken, specials.texts))
        return cls(PreTokenizer.of(split), added, specials.roles, parse_normalizer(normalizer))

    # These make the pieces, and tell what they are like.

    def pieces(self, texts: Sequence[bytes], *, special: bool = True) -> Block:
        """Cut texts into pieces. This is the one way to do so: for counting, for encoding and for offsets."""
        return apply_stages(self.pre_tokenizer.steps, self.normalized(texts, special=special))

    def normalized(self, texts: Sequence[bytes], *, special: bool = True) -> Block:
        """Return the texts as they are just before they are split."""
        in_given, in_normalized = self.token_matchers
        block = in_given.cut(Block.of(texts), special)
        return in_normalized.cut(apply_stages(self.normalizers, block), special)

    @cached_property
    def token_matchers(self) -> tuple[AddedTokenMatcher, AddedTokenMatcher]:
        """The matcher of added tokens in the text as it is given, and the one for the normalized text."""
        in_given: dict[int, bytes] = {}
        in_normalized: dict[int, bytes] = {}
        for number, token in enumerate(self.added):
            if token.matched:
                spellings = in_normalized if token.normalized else in_given
                spellings[number] = self.normalized_spellings.get(token.text, token.text.encode())
        return AddedTokenMatcher(self.added, in_given), AddedTokenMatcher(self.added, in_normalized)

    @cached_property
    def normalized_spellings(self) -> dict[str, bytes]:
        """The spelling of each added token that is normalized before it is looked for."""
        texts = [token.text for token in self.added if token.normalized and not token.verbatim]
        if not texts:
            return {}
        block = apply_stages(self.normalizers, Block.of([text.encode() for text in texts]))
        return dict(zip(texts, block.texts(), strict=True))

    @property
    def split(self) -> SplitLike:
        """The `split=` that gives its pre-tokenizer."""
        return self.pre_tokenizer.split

    @cached_property
    def strips_spaces(self) -> bool:
        """Whether an added token swallows white space."""
        return any(token.lstrip or token.rstrip for token in self.added)

    @property
    def only_splits(self) -> bool:
        """Whether no stage can rewrite the text: there is no normalizer, and at most one plain split."""
        return not self.normalizers and (self.pre_tokenizer.pattern is not None or not self.pre_tokenizer.steps)

    @cached_property
    def joins_words(self) -> bool:
        """Whether a piece may hold several words, as under the wide split of superwords or with no split at all."""
        return len(self.pieces([b"a b"]).ends) == 1

    def split_by(self, pre_tokenizer: PreTokenizer) -> "Pipeline":
        """Return the pipeline with another split. Steps that write or prepend spaces stay, unless that has its own."""
        spacing = [replace(step, split=False) for step in self.pre_tokenizer.steps if isinstance(step, Metaspace)]
        if any(isinstance(step, Metaspace) for step in pre_tokenizer.steps):
            spacing = []
        return replace(self, pre_tokenizer=PreTokenizer((*spacing, *pre_tokenizer.steps)))

    def sparing_verbatim(self) -> "Pipeline":
        """Return the pipeline with SentencePiece's normalization rules told to leave its verbatim tokens alone."""
        spared = json.dumps([token.text for token in self.added if token.verbatim])
        stages = (replace(each, kept=spared) if isinstance(each, Precompiled) else each for each in self.normalizers)
        return replace(self, normalizers=tuple(stages))

    def cutting_only(self) -> "Pipeline":
        """Return the pipeline without all that has no bearing on the pieces."""
        return Pipeline(self.pre_tokenizer, self.added, normalizers=self.normalizers)

    @cached_property
    def key(self) -> str:
        """A text that is the same only for pipelines that make the same pieces."""
        return json.dumps(self.cutting_only().to_json())

    # These concern the roles and the template.

    def role(self, role: str) -> str | None:
        """Return the token that is stated for a role, or else a special one that is called like `<pad>` or `[EOS]`."""
        return self._all_roles.get(role)

    @cached_property
    def _all_roles(self) -> dict[str, str]:
        by_name: dict[str, str] = {}
        for role, names in _USUAL_NAMES.items():
            usual = re.compile(rf"(<\|?|\[)({names})(\|?>|\])", re.IGNORECASE)
            if found := [token.text for token in self.added if token.special and usual.fullmatch(token.text)]:
                by_name[role] = found[0]
        return by_name | dict(self.roles)

    @property
    def exported_roles(self) -> Mapping[str, str]:
        """The roles that an export states. Names count only where no template is stated, as a model's files do."""
        return self._all_roles if self.template is None else self.roles

    @property
    def processors(self) -> tuple[Processor, ...]:
        """The template's post-processors, if any. A role or a token's name adds nothing to them."""
        return self.template or ()

    @property
    def chat_templates(self) -> Mapping[str, str]:
        """The source of each chat template, by name. A lone one is the "default"."""
        return {"default": self.chat_template} if isinstance(self.chat_template, str) else self.chat_template or {}

    def stated(self) -> "Pipeline":
        """Return the pipeline with its roles and its template written out, so that they no longer follow from names."""
        return replace(self, roles=self.exported_roles, template=self.processors)

    @cached_property
    def wrapping(self) -> tuple[list[str], list[str]]:
        """The tokens before and after a single text."""
        return next((processor.wrapping for processor in self.processors if processor.tokens), ([], []))

    def wrapping_with(self, head: list[str], tail: list[str]) -> "Pipeline":
        """Return the pipeline with a template that puts these tokens, and no others, around each text."""
        template = TemplateProcessing.around(head, tail)
        byte_level = tuple(processor for processor in self.processors if isinstance(processor, templates.ByteLevel))
        return replace(self, template=(*byte_level, template) if template.tokens else byte_level)

    def wrapping_in(self, *, bos: str | None, eos: str | None) -> "Pipeline":
        """Return the pipeline with a template of a BOS and an EOS, either of which may be absent."""
        return self.wrapping_with([] if bos is None else [bos], [] if eos is None else [eos])

    # These write and read it.

    def to_json(self) -> Json:
        """Return the pipeline as JSON, without the parts that are unset.

        Exports record digests of this JSON, so what is written for a pipeline must never change.
        """
        saved = {
            "split": self.pre_tokenizer.to_json(),
            "added": [token.to_json() for token in self.added],
            "roles": dict(self.roles),
        }
        optional = {
            "normalizers": _stages_to_json(self.normalizers or None),
            "template": _stages_to_json(self.template),
            "decoders": _stages_to_json(self.decoders),
            "chat_template": self.chat_template,
            "max_length": self.max_length,
            "foreign": dict(self.foreign) or None,
        }
        return saved | {key: part for key, part in optional.items() if part is not None}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Pipeline":
        """Read what `to_json` wrote. An optional part that is missing or null is unset."""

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


def _stages_to_json(stages: Sequence[Stage] | None) -> list[Json] | None:
    return None if stages is None else [stage.to_json() for stage in stages]


def _check_chat_template(chat_template: object) -> None:
    texts = [*chat_template, *chat_template.values()] if isinstance(chat_template, Mapping) else [chat_template]
    if chat_template is not None and not all(isinstance(text, str) for text in texts):
        raise ConfigError(
            Setting("chat_template"), f" must be text, or a map from names to texts, not {chat_template!r:.60}"
        )
