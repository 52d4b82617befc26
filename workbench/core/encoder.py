"""What measuring needs of a tokenizer's way of encoding."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

from workbench.core.merges import are_nested
from workbench.core.vocabulary import Vocabulary
from workbench.support.arrays import Array


class Usage(NamedTuple):
    """The outcome of encoding a corpus."""

    counts: Array  # by id; special and unknown tokens are only in `n_tokens`
    n_tokens: int
    n_atoms: int
    n_steps: int = 0  # time steps, for actions
    n_unknown: int = 0  # tokens that stand for a character that the vocabulary lacks


class Encoder(ABC):
    """Applies a vocabulary to data. It holds the compiled tables, and threads may share one."""

    vocabulary: Vocabulary

    @abstractmethod
    def usage(self, corpus: Any) -> Usage:
        """Encode a corpus of this scheme's kind, and count."""

    @abstractmethod
    def sample_ids(self, sample: Any) -> list[int]:
        """The ids of one text, one array of cells, or one episode, which is cut into chunks."""

    @abstractmethod
    def _find_unreachable(self) -> list[int]: ...

    @cached_property
    def unreachable(self) -> list[int]:
        """The tokens that their own atoms do not encode to."""
        return self._find_unreachable()

    @cached_property
    def is_nested(self) -> bool:
        """Whether the encoding under fewer merges is always that under all, with later tokens taken apart."""
        return are_nested(self.vocabulary.rules)

    def foreign_shares(self, usage: Usage) -> dict[str, float]:
        """By metric, the share of tokens that show the data to be foreign to the vocabulary."""
        return {}
