"""What every tokenizer offers, so that trees, coverage and reports are written once."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from workbench.core.artifact import save_artifact
from workbench.core.merges import ADMIT, are_nested
from workbench.core.run import Run
from workbench.support.checks import Array, frozen, whole_number
from workbench.support.chips import Tokens


class Usage(NamedTuple):
    """The outcome of encoding a corpus."""

    counts: Array  # by id; special and unknown tokens are only in `n_tokens`
    n_tokens: int
    n_atoms: int
    n_steps: int = 0  # time steps, for actions
    n_unknown: int = 0  # tokens that stand for a character that the vocabulary lacks


class Tokenizer(ABC):
    """An alphabet of atoms and an ordered list of merges. Immutable, picklable and thread-safe.

    Members with one leading underscore serve this library's upper layers, and are not public.
    """

    scheme: str
    export_formats: tuple[str, ...] = ()
    _atom_name: str
    _lengths: Array  # in atoms, by id; 0 for special tokens and gaps

    def __init__(self, rules: Array, run: Run | None) -> None:
        self._rules, self._run = frozen(rules), run

    @property
    @abstractmethod
    def vocab_size(self) -> int: ...

    @property
    def n_merges(self) -> int:
        """The number of rules, admitted characters included."""
        return len(self._rules)

    @abstractmethod
    def token_label(self, id: int) -> str:
        """A token as a person would read it."""

    @abstractmethod
    def tokenize(self, sample: Any, /) -> Tokens: ...

    def truncate(self, n_merges: int) -> Self:
        """The tokenizer that has only the first `n_merges` merges."""
        n_merges = whole_number("n_merges", n_merges, 0, self.n_merges)
        if n_merges == self.n_merges:
            return self
        n_own = n_merges - self.n_merges + self._run.n_merges if self._run else -1
        return self._truncated(n_merges, self._run.truncate(n_own) if self._run and n_own >= 0 else None)

    def save_pretrained(self, directory: str | os.PathLike[str]) -> Path:
        """Write `bpe.json` and `workbench.json`, and return the path of the first."""
        merges, details = self._describe()
        details = {"scheme": self.scheme, **details, "run": asdict(self._run) if self._run else None}
        return save_artifact(Path(directory), merges, {**details, "counts": self._rules["count"].tolist()})

    def export(self, directory: str | os.PathLike[str], format: str) -> Path:
        """Write the files of another library, and return the path of the main one."""
        raise ValueError(f"{format!r} cannot hold this {self.scheme} {type(self).__name__}; use save_pretrained")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.scheme}, {self.vocab_size:,} tokens, {self.n_merges:,} merges>"

    @abstractmethod
    def _truncated(self, n_merges: int, run: Run | None) -> Self: ...

    @abstractmethod
    def _describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The contents of `bpe.json`, and this scheme's part of `workbench.json`."""

    @abstractmethod
    def _usage(self, corpus: Any) -> Usage: ...

    @abstractmethod
    def _unreachable(self) -> list[int]:
        """The tokens that their own atoms do not encode to."""

    @abstractmethod
    def _identity(self, id: int) -> Any:
        """What a token stands for, to compare it with the tokens of another vocabulary."""

    @cached_property
    def _is_nested(self) -> bool:
        """Whether the encoding under fewer merges is always that under all, with later tokens taken apart."""
        return are_nested(self._rules)

    @cached_property
    def _ranks(self) -> Array:
        """By id, the rank of the first rule that makes it, or -1."""
        ranks = np.full(len(self._lengths), -1)
        ids, first = np.unique(self._rules["id"], return_index=True)
        ranks[ids] = first
        return ranks

    def _labels(self, ids: Iterable[int]) -> list[str]:
        return list(map(self.token_label, ids))

    def _parts(self, id: int) -> tuple[int, ...]:
        """The tokens that this one was made of: none for an atom or a token that has no rule."""
        rank = self._ranks[id] if 0 <= id < len(self._ranks) else -1
        if rank < 0:
            return ()
        left, right = self._rules[rank].item()[:2]
        return self._char_parts(chr(right)) if left == ADMIT else (left, right)

    def _char_parts(self, char: str) -> tuple[int, ...]:
        return ()
