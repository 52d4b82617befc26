"""The calls that every serializer offers."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.cells import Dims, checked_dims
from workbench.actions.grammar.grammar import Grammar
from workbench.actions.serializers.cell_grammar import cell_grammar
from workbench.actions.serializers.decoding import Decoder, stacked
from workbench.actions.serializers.encoder import CellEncoder
from workbench.actions.serializers.vocabulary import CellVocabulary
from workbench.core.run import Run
from workbench.core.saved_form import MERGES_FILE, SavedForm
from workbench.core.tokenizer import Tokenizer, Tokens
from workbench.files.definitions import check_keys, parsing, read_json
from workbench.files.finding import expanded
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_HORIZON

Ids = Iterable[int] | Array
"""A list, an array or a tensor."""

MergeList = Sequence[Sequence[int]] | Array
"""The rules under one key of `bpe.json`."""


class Serializer(Tokenizer):
    """Integer cells `[steps, dimensions]` to ids, and back. A subclass's constructor takes its `_keys` by name."""

    domain = "cells"
    vocabulary: CellVocabulary
    encoder: CellEncoder
    _keys: ClassVar[tuple[str, ...]]  # of `bpe.json`
    _encoder_kind: ClassVar[type[CellEncoder]]

    def __init__(self, vocabulary: CellVocabulary, run: Run | None = None) -> None:
        self.vocabulary = vocabulary
        self.encoder = self._encoder_kind(vocabulary)
        self.run = run
        self.bins = vocabulary.bins
        self.lookahead = vocabulary.lookahead
        self._grammars: dict[frozenset[int], Grammar] = {}  # by active dimensions

    @property
    def token_cell_counts(self) -> Array:
        """The number of cells in each token."""
        return self.vocabulary.lengths

    def encode(self, cells: ArrayLike, active_dims: Dims = None) -> list[int]:
        """The ids of one episode.

        `cells` is full width with -1 where absent, or the leading dimensions, or one column per active dimension.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.encode([[0, 1], [1, 1]])
        [4, 1, 3]
        >>> serializer.encode([[1], [0]], active_dims=[1])
        [3, 2]
        """
        return self.encoder.encode(cells, active_dims)

    def encode_batch(self, episodes: Iterable[ArrayLike], active_dims: Dims = None) -> list[list[int]]:
        """The ids of each episode, on all cores. The episodes may differ in length.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.encode_batch([[[0, 1]], [[1, 1], [0, 1]]])
        [[4], [1, 3, 4]]
        """
        return self.encoder.encode_batch(episodes, active_dims)

    def decode(self, ids: Ids, active_dims: Dims = None) -> Array:
        """Full-width cells, with -1 where absent. The number of steps follows from the stream.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.decode([4, 1, 3]).tolist()
        [[0, 1], [1, 1]]
        >>> serializer.decode([3, 2], active_dims=[1]).tolist()
        [[-1, 1], [-1, 0]]
        """
        return Decoder(self.vocabulary, active_dims).decode(ids)

    def decode_batch(self, streams: Iterable[Ids], active_dims: Dims = None) -> Array | list[Array]:
        """One array `[streams, steps, dimensions]`, or a list of arrays if the streams differ in their steps.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.decode_batch([[4], [1, 3]]).tolist()
        [[[0, 1]], [[1, 1]]]
        """
        return stacked(Decoder(self.vocabulary, active_dims).decode_batch(streams))

    def next_token_mask(self, prefix: Ids, horizon: int, active_dims: Dims = None) -> Array:
        """By id, which tokens may follow `prefix` in a chunk of `horizon` steps. All are False once it is complete.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]])
        >>> serializer.next_token_mask([], horizon=1).tolist()
        [True, True, False, False, True]
        """
        dims = checked_dims(active_dims, len(self.bins)) or range(len(self.bins))
        key = frozenset(dims)
        if key not in self._grammars:
            is_usable = np.repeat(np.isin(range(len(self.bins)), dims), self.bins)
            self._grammars[key] = cell_grammar(self.vocabulary, is_usable, is_usable)
        ids = Decoder(self.vocabulary).checked_ids(prefix)
        return self._grammars[key].chunk(whole_number("horizon", horizon, 1, MAX_HORIZON)).mask(ids)

    def token_cells(self, id: int) -> Array:
        """The cells that a token covers, as rows of (time offset, dimension, value).

        >>> wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]]).token_cells(4).tolist()
        [[0, 0, 0], [0, 1, 1]]
        """
        return self.vocabulary.token_cells(self.vocabulary.checked_id(id))

    def token_label(self, id: int) -> str:
        """An atom is `d2:5`. Other tokens are time steps between `|`: `5,0_` lacks its third cell, and `×2` repeats.

        >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3], [4, 4]])
        >>> [serializer.token_label(id) for id in (3, 4, 5)]
        ['d1:1', '0,1', '0,1×2']
        """
        return self.vocabulary.labels([self.vocabulary.checked_id(id)])[0]

    def tokenize(self, cells: ArrayLike, active_dims: Dims = None) -> Tokens:
        """As `encode`, but the tokens' labels, with their `ids`.

        >>> wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]]).tokenize([[0, 1], [1, 1]])
        ['0,1', 'd0:1', 'd1:1']
        """
        ids = self.encode(cells, active_dims)
        return Tokens(self.vocabulary.labels(ids), ids)

    def to_dict(self) -> dict[str, list[list[int]]]:
        """The contents of `bpe.json`.

        >>> wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3]]).to_dict()
        {'merges': [[0, 3]]}
        """
        lists = zip(self._keys, self._merge_lists(), strict=True)
        return {key: [list(rule) for rule in rules] for key, rules in lists}

    @classmethod
    def from_dict(cls, payload: Mapping[str, MergeList], *, bins: Sequence[int], lookahead: int) -> Self:
        """The inverse of `to_dict`, which holds neither `bins` nor `lookahead`.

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

    @abstractmethod
    def _merge_lists(self) -> Sequence[Sequence[tuple[int, ...]]]:
        """The rules under each of `_keys`."""

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return assembled(type(self), self.vocabulary.truncated(n_merges), run)

    def _describe(self) -> SavedForm:
        return saved_form(self, None)


AnySerializer = TypeVar("AnySerializer", bound=Serializer)


def assembled(kind: type[AnySerializer], vocabulary: CellVocabulary, run: Run | None) -> AnySerializer:
    """A serializer of this class, with a vocabulary of its scheme and the run that made it."""
    serializer = kind.__new__(kind)  # its own constructor only makes a vocabulary of a caller's lists
    Serializer.__init__(serializer, vocabulary, run)
    return serializer


def saved_form(serializer: Serializer, quantizer_arguments: dict[str, object] | None) -> SavedForm:
    details = {"bins": list(serializer.bins), "lookahead": serializer.lookahead, "quantizer": quantizer_arguments}
    return SavedForm(serializer.to_dict(), details)
