"""Which streams spell one chunk, and the logits processor that keeps a model to them.

A *cursor* is all that matters of a stream so far, as a row of int64.
Its first entry is 0 once the chunk is complete, or after a token that did not fit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from workbench.kernels.jit import inlined, kernel
from workbench.support.arrays import Array
from workbench.support.checks import id_list, whole_number

Scores = TypeVar("Scores")
"""A tensor or an array `[rows, the model's ids]`."""

FITS, FOREIGN, OUT_OF_ORDER, OVERLAPS, TOO_LONG, MALFORMED = range(6)
_MISFITS = {
    FOREIGN: "covers an inactive dimension, or a level that its dimension lacks",
    OUT_OF_ORDER: "is out of order: it does not go on from the earliest place that the tokens before it leave open",
    OVERLAPS: "covers a cell twice",
    TOO_LONG: "reaches past the end: the stream leaves a step incomplete, or exceeds the horizon",
    MALFORMED: "does not go on from the bytes before it, so they spell no coefficient",
}
_MAX_MODEL_ID = 1 << 24


class Grammar(ABC):
    """The streams that spell one chunk."""

    n_tokens: int
    first: Array  # the cursor before any token

    @abstractmethod
    def go_on(self, cursors: Array, n_read: Array, streams: Array, legal: Array) -> int:
        """Move each row's cursor over its stream, from position `n_read` on, and count there the ids that fit.

        `legal`, which is all False at first, is set for the ids that may come next.
        Return why the last row that was stopped could not go on, or FITS.
        """

    def follow(self, ids: Array) -> tuple[int, int, Array]:
        """Return how many of the ids a chunk can begin with, and why the next does not fit, or else FITS and a mask."""
        n_read = np.zeros(1, np.int64)
        legal = np.zeros((1, self.n_tokens), bool)
        misfit = self.go_on(self.first[None].copy(), n_read, ids[None], legal)
        return int(n_read[0]), misfit, legal[0]

    def mask(self, prefix: list[int]) -> Array:
        """Tell for each id whether it may follow a prefix. Raise if no chunk begins with that prefix."""
        position, misfit, legal = self.follow(np.array(prefix, np.int64))
        if misfit:
            raise ValueError(describe_misfit(position, prefix[position], misfit))
        return legal


@inlined
def go_on_by(
    take: Callable[[Any, Array, int], int],
    mark: Callable[[Any, Array, Array], None],
    table: Any,
    cursors: Array,
    n_read: Array,
    streams: Array,
    legal: Array,
) -> int:
    """Do what `Grammar.go_on` says, for a grammar whose helpers change a cursor in place.

    `take` moves a cursor past an id, or else returns why it cannot. `mark` sets the ids that may follow a cursor.
    """
    last_misfit = FITS
    for row in range(len(streams)):
        cursor = cursors[row]
        for position in range(n_read[row], streams.shape[1]):
            misfit = take(table, cursor, streams[row, position])
            if misfit != FITS:
                last_misfit = misfit
                cursor[0] = 0
                break
            n_read[row] += 1
        mark(table, cursor, legal[row])
    return last_misfit


def describe_misfit(position: int, id: int, misfit: int) -> str:
    return f"position {position}: token {id} {_MISFITS[misfit]}"


class ChunkLogitsProcessor:
    """A logits processor for transformers that keeps generation to streams that decode.

    It remembers its last call, so use one for each thread.
    """

    def __init__(self, grammar: Grammar, prompt_length: int, eos_token_id: int, token_ids: ArrayLike | None) -> None:
        n_tokens = grammar.n_tokens
        self._grammar = grammar
        self._prompt_length = whole_number("prompt_length", prompt_length, 0, 2**62)
        self._eos = whole_number("eos_token_id", eos_token_id, 0, _MAX_MODEL_ID)
        self._model_ids = np.arange(n_tokens) if token_ids is None else _checked_map(token_ids, n_tokens)
        self._own_ids = np.full(max(self._model_ids.max(), self._eos) + 1, -1)
        self._own_ids[self._model_ids] = np.arange(n_tokens)
        if self._own_ids[self._eos] >= 0:
            raise ValueError(
                f"{eos_token_id=} is also the model's id for the action token {self._own_ids[self._eos]}; "
                "pass token_ids= that leave it out"
            )
        self._streams = np.zeros((0, 0), np.int64)  # the streams of the last call
        self._cursors = np.zeros((0, len(grammar.first)), np.int64)  # the cursor after each of those

    def allowed(self, input_ids: Any) -> Array:
        """Tell for each row which of our ids may follow. A row that allows none is complete, or was already lost."""
        written = input_ids if isinstance(input_ids, np.ndarray) else input_ids.cpu().numpy()
        if written.ndim != 2 or written.shape[1] < self._prompt_length:
            raise ValueError(
                f"input_ids has the shape {written.shape}; expected [rows, at least prompt_length="
                f"{self._prompt_length}]"
            )
        streams = written[:, self._prompt_length :].astype(np.int64, order="C")
        reached = np.tile(self._grammar.first, (len(streams), 1))
        ids = np.empty_like(streams)
        n_read = np.zeros(len(streams), np.int64)
        _take_up(self._own_ids, self._streams, self._cursors, streams, reached, n_read, ids)
        legal = np.zeros((len(streams), self._grammar.n_tokens), bool)
        self._grammar.go_on(reached, n_read, ids, legal)
        self._streams, self._cursors = streams, reached
        return legal

    def __call__(self, input_ids: Any, scores: Scores) -> Scores:
        given: Any = scores
        if given.shape[-1] < len(self._own_ids):
            raise ValueError(f"the model has {given.shape[-1]:,} ids, but the id {len(self._own_ids) - 1:,} is needed")
        legal = self.allowed(input_ids)
        parts: list[Any] = [legal, self._model_ids, self._cursors[:, 0] == 0]
        library: Any = np
        if not isinstance(given, np.ndarray):
            import torch

            library = torch
            parts = [torch.from_numpy(part).to(given.device) for part in parts]
        is_legal, model_ids, is_complete = parts
        masked = library.full_like(given, -np.inf)
        masked[:, model_ids] = library.where(is_legal, given[:, model_ids], -np.inf)
        masked[is_complete, self._eos] = 0  # This overrules whatever an earlier processor made of it.
        return masked


def _checked_map(token_ids: ArrayLike, n_tokens: int) -> Array:
    ids = id_list(token_ids)
    if len(ids) != n_tokens:
        raise ValueError(f"token_ids has {len(ids):,} ids, but needs the model's id for each of our {n_tokens:,}")
    if len(set(ids)) < n_tokens or not 0 <= min(ids) <= max(ids) <= _MAX_MODEL_ID:
        raise ValueError(f"token_ids must all differ, and lie from 0 to {_MAX_MODEL_ID:,}")
    return np.array(ids)


@inlined
def _parent(streams: Array, row: int, earlier: Array) -> int:
    """Find a row of `earlier` that this stream begins with, or -1. Beams change places, but most rows keep theirs."""
    if earlier.shape[1] > streams.shape[1]:
        return -1
    for distance in range(len(earlier)):
        parent = (row + distance) % len(earlier)
        at = earlier.shape[1] - 1
        while at >= 0 and earlier[parent, at] == streams[row, at]:
            at -= 1
        if at < 0:
            return parent
    return -1


@kernel
def _take_up(
    own_ids: Array, earlier: Array, earlier_cursors: Array, streams: Array, cursors: Array, n_read: Array, ids: Array
) -> None:
    """Give each of `streams` the cursor and the length of the `earlier` one that it begins with, if there is any.

    From there on, write it to `ids` as ours. `own_ids` has our id for each of the model's, or -1.
    """
    for row in range(len(streams)):
        parent = _parent(streams, row, earlier)
        if parent >= 0:
            n_read[row] = earlier.shape[1]
            for at in range(cursors.shape[1]):
                cursors[row, at] = earlier_cursors[parent, at]
        for position in range(n_read[row], streams.shape[1]):
            model_id = streams[row, position]
            ids[row, position] = own_ids[model_id] if 0 <= model_id < len(own_ids) else -1
