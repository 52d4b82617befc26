"""The public face of a vocabulary of cells, with the calls of ActionCodec2's serializers."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.cells.atoms import Dims, checked_dims
from workbench.actions.cells.decoding import Decoder, Ids, stacked
from workbench.actions.cells.masks import CellGrammar, Table
from workbench.actions.cells.vocabulary import CellVocabulary
from workbench.core.merges import as_rules
from workbench.core.run import Run
from workbench.core.saved_form import MERGES_FILE, SavedForm
from workbench.core.tokenizer import Tokenizer, Tokens
from workbench.files.definitions import check_keys, parsing, read_json
from workbench.files.finding import expanded
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_BINS, MAX_HORIZON, MAX_LOOKAHEAD, MAX_VOCAB_SIZE
from workbench.support.messages import ConfigError, Setting

MergeList = Sequence[Sequence[int]] | Array
"""The rules under one key of `bpe.json`."""


class Serializer(Tokenizer):
    """Turns integer cells `[steps, dimensions]` into ids, and back."""

    domain = "cells"
    vocabulary: CellVocabulary
    _keys: ClassVar[tuple[str, ...]]  # the keys of `bpe.json`; each is a keyword of the constructor, and an attribute

    def __init__(self, vocabulary: CellVocabulary) -> None:
        self.vocabulary = self.encoder = vocabulary
        self.run = None
        self.bins = vocabulary.bins
        self.lookahead = vocabulary.lookahead
        self._mask_tables: dict[frozenset[int], Table] = {}  # a table for each set of active dimensions

    @property
    def token_cell_counts(self) -> Array:
        """The number of cells in each token."""
        return self.vocabulary.lengths

    def encode(self, cells: ArrayLike, active_dims: Dims = None) -> list[int]:
        """Return the ids of one episode.

        `cells` is full width with -1 where absent, or the leading dimensions, or one column per active dimension.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.encode([[0, 1], [1, 1]])
        [4, 1, 3]
        >>> serializer.encode([[1], [0]], active_dims=[1])
        [3, 2]
        """
        return self.vocabulary.encode(cells, active_dims)

    def encode_batch(self, episodes: Iterable[ArrayLike], active_dims: Dims = None) -> list[list[int]]:
        """Return the ids of each episode, working on all cores. The episodes may differ in length.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.encode_batch([[[0, 1]], [[1, 1], [0, 1]]])
        [[4], [1, 3, 4]]
        """
        return self.vocabulary.encode_batch(episodes, active_dims)

    def decode(self, ids: Ids, active_dims: Dims = None) -> Array:
        """Return full-width cells, with -1 where absent. The number of steps follows from the stream.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.decode([4, 1, 3]).tolist()
        [[0, 1], [1, 1]]
        >>> serializer.decode([3, 2], active_dims=[1]).tolist()
        [[-1, 1], [-1, 0]]
        """
        return Decoder(self.vocabulary, active_dims).decode(ids)

    def decode_batch(self, streams: Iterable[Ids], active_dims: Dims = None) -> Array | list[Array]:
        """Return one array `[streams, steps, dimensions]`, or a list of arrays if the streams differ in their steps.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.decode_batch([[4], [1, 3]]).tolist()
        [[[0, 1]], [[1, 1]]]
        """
        return stacked(Decoder(self.vocabulary, active_dims).decode_batch(streams))

    def next_token_mask(self, prefix: Ids, horizon: int, active_dims: Dims = None) -> Array:
        """Tell for each id whether it may follow `prefix` in a chunk of `horizon` steps. None may once it is complete.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.next_token_mask([], horizon=1).tolist()
        [True, True, False, False, True]
        """
        dims = checked_dims(active_dims, len(self.bins)) or range(len(self.bins))
        key = frozenset(dims)
        if key not in self._mask_tables:
            is_usable = np.repeat(np.isin(range(len(self.bins)), dims), self.bins)
            self._mask_tables[key] = self.vocabulary.mask_table(is_usable, is_usable)
        ids = self.vocabulary.checked_ids(prefix)
        return CellGrammar(self._mask_tables[key], whole_number("horizon", horizon, 1, MAX_HORIZON)).mask(ids)

    def token_cells(self, id: int) -> Array:
        """Return the cells that a token covers, as rows of (time offset, dimension, value).

        >>> wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]]).token_cells(4).tolist()
        [[0, 0, 0], [0, 1, 1]]
        """
        return self.vocabulary.token_cells(self.vocabulary.checked_id(id))

    def token_label(self, id: int) -> str:
        """Spell a token for people to read.

        An atom is `d2:5`. Other tokens are time steps between `|`: `5,0_` lacks its third cell, and `×2` repeats.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3], [4, 4]])
        >>> [serializer.token_label(id) for id in (3, 4, 5)]
        ['d1:1', '0,1', '0,1×2']
        """
        return self.vocabulary.labels([self.vocabulary.checked_id(id)])[0]

    def tokenize(self, cells: ArrayLike, active_dims: Dims = None) -> Tokens:
        """Encode as `encode` does, and return the tokens' labels, with their `ids`.

        >>> wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]]).tokenize([[0, 1], [1, 1]])
        ['0,1', 'd0:1', 'd1:1']
        """
        ids = self.encode(cells, active_dims)
        return Tokens(self.vocabulary.labels(ids), ids)

    def to_dict(self) -> dict[str, list[list[int]]]:
        """Return the contents of `bpe.json`.

        >>> wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]]).to_dict()
        {'merges': [[0, 3]]}
        """
        return {key: [list(rule) for rule in getattr(self, key)] for key in self._keys}

    @classmethod
    def from_dict(cls, payload: Mapping[str, MergeList], *, bins: Sequence[int], lookahead: int) -> Self:
        """Make a serializer from what `to_dict` gives, which holds neither `bins` nor `lookahead`.

        >>> wb.BPESerializer.from_dict({"merges": [[0, 3]]}, bins=[2, 2], lookahead=4)
        <BPESerializer: bpe, 5 tokens, 1 merges>
        """
        check_keys(payload, cls._keys)
        construct: Callable[..., Self] = cls
        return construct(bins=bins, lookahead=lookahead, **payload)

    @classmethod
    def from_pretrained(cls, directory: str | os.PathLike[str], *, bins: Sequence[int], lookahead: int) -> Self:
        """Read a folder's `bpe.json`, and nothing else. `load_tokenizer` also finds the shape and the run.

        >>> _ = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]]).save_pretrained("cells")
        >>> wb.BPESerializer.from_pretrained("cells", bins=[2, 2], lookahead=4).merges
        ((0, 3),)
        """
        path = expanded(directory) / MERGES_FILE
        with parsing(path):
            return cls.from_dict(read_json(path), bins=bins, lookahead=lookahead)

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return with_rules(self, self.vocabulary.rules[:n_merges], run)

    def _describe(self) -> SavedForm:
        return describe(self, quantizer=None)


_Serializer = TypeVar("_Serializer", bound=Serializer)


def with_rules(serializer: _Serializer, rules: Array, run: Run | None) -> _Serializer:
    """Make a serializer of the same class, scheme and shape that has these rules, and the run that made them.

    The rules are an engine's or have been checked before, so they do not pass through the constructor's lists.
    """
    construct: Callable[..., _Serializer] = type(serializer)
    made = construct(bins=serializer.bins, lookahead=serializer.lookahead)
    own = serializer.vocabulary
    made.vocabulary = made.encoder = own if rules is own.rules else type(own)(own.bins, own.lookahead, rules)
    made.scheme = serializer.scheme
    made.run = run
    return made


def describe(serializer: Serializer, **details: object) -> SavedForm:
    """Return the saved form of a serializer, with the details of whatever holds it."""
    shape = {"bins": list(serializer.bins), "lookahead": serializer.lookahead}
    return SavedForm(serializer.to_dict(), shape | details)


def checked_shape(bins: Sequence[int], lookahead: int, max_dimensions: int) -> tuple[tuple[int, ...], int]:
    if isinstance(bins, str) or not hasattr(bins, "__len__"):
        raise ConfigError(f"bins must be a list with one number per dimension, not {bins!r:.60}")
    whole_number("the number of dimensions", len(bins), 1, max_dimensions, ConfigError)
    checked = tuple(whole_number(f"bins[{at}]", n, 1, MAX_BINS, ConfigError) for at, n in enumerate(bins))
    whole_number("the sum of bins", sum(checked), 1, MAX_VOCAB_SIZE, ConfigError)
    return checked, whole_number(Setting("lookahead"), lookahead, 1, MAX_LOOKAHEAD, ConfigError)


def uncounted_rules(pairs: Iterable[tuple[int, ...]], n_atoms: int) -> Array:
    """Make rules from each one's (left, right, offset), in rank order."""
    return as_rules((left, right, offset, 0, id) for id, (left, right, offset) in enumerate(pairs, n_atoms))
