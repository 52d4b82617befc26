"""A vocabulary and its encoder: all that trees, tables and curves need to know of any scheme."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.core.merges import Merge, are_nested, are_pairs, as_merges
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.checks import whole_number


class Edges(NamedTuple):
    """An entry for each part of each token that a rule makes, in order of rank."""

    ranks: Array
    tokens: Array
    parts: Array

    def before(self, n_merges: int) -> "Edges":
        """Return the entries that the first `n_merges` rules make."""
        n_entries = np.searchsorted(self.ranks, n_merges)
        return Edges(*(column[:n_entries] for column in self))


class Vocabulary(ABC):
    """An alphabet and ranked rules. It never changes. Arrays "by id" have a place for every id up to the highest."""

    rules: Array

    @property
    @abstractmethod
    def atom_name(self) -> str:
        """What lengths are counted in, such as "byte"."""

    @property
    @abstractmethod
    def lengths(self) -> Array:
        """The length of each token in atoms, by id. Special tokens, retired ones and gaps have 0."""

    @abstractmethod
    def labels(self, ids: Iterable[int]) -> list[str]:
        """Return tokens as a person would read them. The ids must exist."""

    @abstractmethod
    def identity(self, id: int) -> Hashable:
        """Return what a token stands for, to compare it with the tokens of another vocabulary."""

    @property
    def added_ids(self) -> Collection[int]:
        """The tokens that exist whatever the merges, and are matched before them."""
        return ()

    def _parts_of_char(self, char: str) -> tuple[int, ...]:
        """Return the atoms that spell a character until it is admitted."""
        return ()

    @property
    def size(self) -> int:
        """How many rows an embedding needs."""
        return len(self.lengths)

    @cached_property
    def ordinary_ids(self) -> Array:
        """The atoms and merged tokens, in rising order."""
        return np.flatnonzero(self.lengths)

    @cached_property
    def ranks(self) -> Array:
        """The rank of the first rule that makes each token, by id, or -1."""
        n_rules = len(self.rules)
        ranks = np.full(len(self.lengths), n_rules)
        np.minimum.at(ranks, self.rules["id"], np.arange(n_rules))
        ranks[ranks == n_rules] = -1
        return ranks

    @cached_property
    def all_labels(self) -> Array:
        """The label of each token, by id. Those of special tokens and gaps are empty."""
        labels = np.full(len(self.lengths), "", object)
        labels[self.ordinary_ids] = self.labels(self.ordinary_ids.tolist())
        return labels

    @cached_property
    def first_needed(self) -> Array:
        """The rank of the first rule that makes or uses each token, by id, or -1 if no rule makes it.

        The first k rules keep the tokens for which this is below k.
        """
        first = self.ranks.copy()
        ranks = np.flatnonzero(are_pairs(self.rules))
        for side in ("left", "right"):
            np.minimum.at(first, self.rules[side][ranks], ranks)
        return first

    @cached_property
    def sizes_by_step(self) -> Array:
        """The number of tokens after 0, 1, 2, ... rules: special ones included, and gaps not."""
        ids = np.setdiff1d(self.ordinary_ids, list(self.added_ids), assume_unique=True)
        n_new = np.bincount(self.first_needed[ids] + 1, minlength=len(self.rules) + 1)
        return len(self.added_ids) + np.cumsum(n_new)

    @cached_property
    def edges(self) -> Edges:
        ranks = np.sort(self.ranks[self.ranks >= 0])
        is_pair = are_pairs(self.rules[ranks])
        pair_ranks = ranks[is_pair]
        blocks = [np.stack([pair_ranks, self.rules[side][pair_ranks]], axis=1) for side in ("left", "right")]
        of_chars = [(rank, part) for rank in ranks[~is_pair] for part in self.parts(self.rules["id"][rank])]
        blocks.append(np.array(of_chars, np.int64).reshape(-1, 2))
        entries = np.concatenate(blocks)
        entries = entries[np.argsort(entries[:, 0], kind="stable")]
        return Edges(ranks=entries[:, 0], tokens=self.rules["id"][entries[:, 0]], parts=entries[:, 1])

    def rank(self, id: int) -> int:
        """Return the rank of the first rule that makes a token, or -1 for any other id."""
        return int(self.ranks[id]) if 0 <= id < len(self.ranks) else -1

    def is_atom(self, id: int) -> bool:
        """Tell whether data can become this token before any merge. A character may be one, however many its bytes."""
        return self.rank(id) < 0 and bool(self.lengths[id] == 1)

    def merge_at(self, rank: int) -> Merge:
        return as_merges(self.rules[rank : rank + 1])[0]

    def parts(self, id: int) -> tuple[int, ...]:
        """Return the tokens that this one was made of. An atom has none, nor has a token without a rule."""
        rank = self.rank(id)
        if rank < 0:
            return ()
        merge = self.merge_at(rank)
        if merge.left is None or merge.right is None:
            return self._parts_of_char(merge.char or "")
        return merge.left, merge.right

    def descendant_ids(self, ids: Sequence[int], n_merges: int) -> Array:
        """Find every other token that is built from these, level by level and earliest first."""
        _, tokens, parts = self.edges.before(n_merges)
        is_seen = np.zeros(len(self.lengths), bool)
        levels = [np.array([id for id in ids if id >= 0], np.int64)]  # Nothing is built from a negative id.
        while len(levels[-1]):
            is_seen[levels[-1]] = True
            found = tokens[is_seen[parts] & ~is_seen[tokens]]
            _, firsts = np.unique(found, return_index=True)
            levels.append(found[np.sort(firsts)])
        return np.concatenate(levels)[len(levels[0]) :]

    def step_number(self, n_merges: int | None) -> int:
        """Check a caller's `n_merges`. None means all."""
        return step_number(n_merges, len(self.rules))


def step_number(n_merges: int | None, n_steps: int) -> int:
    return n_steps if n_merges is None else whole_number("n_merges", n_merges, 0, n_steps)


class Usage(NamedTuple):
    """The outcome of encoding a corpus."""

    counts: Array  # the uses of each id; special and unknown tokens are only in `n_tokens`
    n_tokens: int
    n_atoms: int
    n_steps: int = 0  # time steps, for actions
    n_unknown: int = 0  # tokens that stand for a character that the vocabulary lacks


class Encoder(ABC):
    """A vocabulary compiled, to apply it to data. Threads may share one."""

    vocabulary: Vocabulary

    @abstractmethod
    def usage(self, corpus: Any) -> Usage:
        """Encode a corpus of this scheme's kind, and count."""

    @abstractmethod
    def sample_ids(self, sample: Any) -> list[int]:
        """Encode one text, one array of cells, or one episode, which is cut into chunks."""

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
        """Return, by metric, the share of tokens that show the data to be foreign to the vocabulary."""
        return {}
