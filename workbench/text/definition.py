"""A text tokenizer as data. Our files and other libraries' are read into this, and written from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.messages import ConfigError
from workbench.text.piece_encoder import PieceEncoder
from workbench.text.pipeline.added_tokens import AddedToken, SpecialTokenSpec
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.vocabulary import TextVocabulary


@dataclass(frozen=True)
class Definition:
    """A vocabulary, the pipeline that makes its pieces, and the name of the scheme that encodes them."""

    scheme: str
    vocabulary: TextVocabulary
    pipeline: Pipeline
    stated_unit: str | None = None  # Only a scheme of BPE that is not named after its unit states one.

    @property
    def unit(self) -> str:
        """What BPE starts from: "byte" or "char"."""
        return self.stated_unit or self.scheme

    @cached_property
    def piece_encoder(self) -> PieceEncoder:
        """The vocabulary compiled as BPE, once for encoding and for checking exports."""
        if not self.vocabulary.scores:
            return PieceEncoder(self.vocabulary)
        from workbench.text.scores import scored_encoder

        return scored_encoder(self.vocabulary)

    def checked(self) -> "Definition":
        """Check that the vocabulary and the pipeline of a file fit each other, and return the definition."""
        self.template_ids()  # This raises for a token that the vocabulary lacks.
        "".join(self.vocabulary.added).encode()  # This raises for a lone surrogate.
        if any(token.matched and not token.text for token in self.pipeline.added):
            raise ConfigError("a special token is empty")
        for text, spelling in self.pipeline.normalized_spellings.items():
            if not spelling:  # tokenizers would find it between any two characters.
                raise ConfigError(f"the added token {text!r:.60} is normalized to nothing, which is not supported")
        return self

    def with_pipeline(self, pipeline: Pipeline) -> "Definition":
        """Put the same vocabulary under another pipeline, without compiling it again."""
        changed = replace(self, pipeline=pipeline)
        if "piece_encoder" in vars(self):
            vars(changed)["piece_encoder"] = self.piece_encoder
        return changed

    def with_added(self, tokens: Iterable[AddedToken], stated_ids: Mapping[str, int] | None = None) -> "Definition":
        """Add these tokens, which replace any added tokens of the same text.

        A new one gets its stated id, or that of the token that is spelled so, or the next after all others.
        """
        stated_ids = stated_ids or {}
        by_text = {token.text: token for token in tokens}
        if not by_text:
            return self
        ids = dict(self.vocabulary.added)
        free_ids = count(max([self.vocabulary.size - 1, *stated_ids.values()]) + 1)
        for text in by_text:
            id = stated_ids.get(text, self.vocabulary.id_named(text))
            ids[text] = next(free_ids) if id is None else id
        added = {token.text: token for token in self.pipeline.added} | by_text
        vocabulary = (
            self.vocabulary if ids == self.vocabulary.added else replace(self.vocabulary, added=ids, trailing=())
        )
        return replace(self, vocabulary=vocabulary, pipeline=replace(self.pipeline, added=tuple(added.values())))

    @property
    def special_ids(self) -> dict[str, int]:
        """The id of each added token that is special."""
        return {token.text: self.vocabulary.added[token.text] for token in self.pipeline.added if token.special}

    def has_special_tokens(self, asked: SpecialTokenSpec) -> bool:
        """Tell whether it has all these special tokens, with any ids and roles that are stated for them."""
        ids = self.special_ids
        has_roles = all(self.pipeline.role(role) == text for role, text in asked.roles.items())
        return ids.keys() >= set(asked.texts) and ids.items() >= asked.ids.items() and has_roles

    def role_id(self, role: str) -> int | None:
        text = self.pipeline.role(role)
        return None if text is None else self.vocabulary.added[text]

    @cached_property
    def added_ids(self) -> Array:
        """The id of each added token, by the number that the pipeline gives it."""
        return np.array([self.vocabulary.added[token.text] for token in self.pipeline.added], np.int32)

    @cached_property
    def wrapping_ids(self) -> tuple[list[int], list[int]]:
        """The ids that the template puts before a single text, and those after it."""
        head, tail = self.pipeline.wrapping
        return self.ids_named(head), self.ids_named(tail)

    def template_ids(self) -> list[int]:
        """Look up all the tokens that the template uses, for pairs too."""
        return self.ids_named(name for processor in self.pipeline.processors for name in processor.tokens)

    def ids_named(self, names: Iterable[str]) -> list[int]:
        """Look up the tokens that a template names."""
        ids = []
        for name in names:
            id = self.vocabulary.id_named(name)
            if id is None:
                raise ConfigError(f"the template's token {name!r:.60} is not in the vocabulary")
            ids.append(id)
        return ids


def wrapping_in_roles(pipeline: Pipeline) -> Pipeline:
    """State the roles that the tokens' names suggest, and a template that puts any BOS and EOS around each text."""
    stated = replace(pipeline, roles=pipeline.exported_roles)
    return stated.wrapping_in(bos=pipeline.role("bos"), eos=pipeline.role("eos"))
