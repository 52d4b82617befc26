"""Masks of the tokens that may come next, for any action scheme, with constant work for each token of a stream.

A chunk has *places*, in rows of some width. A *cursor* is all that matters of a stream so far. It is a row of int64:
the places that are left, the rank that the next token must stay below, and then for the current row and each later
one that a token can reach, a bit for each place that is taken.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array
from workbench.support.checks import id_list, whole_number

Scores = TypeVar("Scores")
"""A tensor or an array `[rows, the model's ids]`."""

TOKEN = np.dtype(
    [
        ("column", np.int32),  # the column of its first place, or -1 if it fits nowhere
        ("extent", np.int32),  # the places from its first to its last, and at least 1
        ("n_places", np.int32),
        ("rank", np.int32),  # A token with a rank above 0 takes no place, and the next token's rank must be lower.
        ("first_bits", np.int32),
        ("n_bits", np.int32),  # the number of its rows of bits, which is 0 unless tokens may leave gaps
    ]
)
ESCAPE_RANK = 1 << 20  # The token of this rank may only open a stream, and gives the chunk another number of places.

N_LEFT, CEILING, TAKEN = range(3)
FITS, FOREIGN, OUT_OF_ORDER, OVERLAPS, TOO_LONG = range(5)
_MISFITS = {
    FOREIGN: "covers an inactive dimension, or a level that its dimension lacks",
    OUT_OF_ORDER: "is out of order: it does not go on from the earliest place that the tokens before it leave open",
    OVERLAPS: "covers a cell twice",
    TOO_LONG: "reaches past the end: the stream leaves a step incomplete, or exceeds the horizon",
}
_MAX_MODEL_ID = 1 << 24


class Table(NamedTuple):
    """A vocabulary's tokens, compiled for the cursors."""

    tokens: Array  # TOKEN[ids]
    bits: Array
    offered: Array  # the ids that a mask may allow, sorted by column
    edges: Array  # Column c has offered[edges[c]:edges[c + 1]].
    n_rows_in_reach: int  # the most rows of bits that a token has
    n_escaped_places: int  # the places of a chunk that opens with the escape

    @classmethod
    def of(cls, tokens: Array, bits: Array, width: int, is_offered: Array) -> "Table":
        """Compile tokens for rows of that width. A token that is not offered may stand in a stream, but in no mask."""
        offered = np.flatnonzero(is_offered & (tokens["column"] >= 0))
        offered = offered[np.argsort(tokens["column"][offered], kind="stable")]
        edges = np.searchsorted(tokens["column"][offered], np.arange(width + 1))
        return cls(tokens, bits, offered, edges, int(tokens["n_bits"].max()), 0)


class Grammar:
    """The streams that spell one chunk of `n_rows` rows."""

    def __init__(self, table: Table, n_rows: int, n_escaped_places: int = 0) -> None:
        self.table = table._replace(n_escaped_places=n_escaped_places)
        self.first = np.zeros(TAKEN + table.n_rows_in_reach, np.int64)  # the cursor before any token
        self.first[N_LEFT] = n_rows * (len(table.edges) - 1)
        self.first[CEILING] = ESCAPE_RANK + (n_escaped_places > 0)

    def follow(self, ids: Array) -> tuple[int, int, Array]:
        """Return how many of the ids a chunk can begin with, and why the next does not fit, or else FITS and a mask."""
        legal = np.zeros(len(self.table.tokens), bool)
        return *_follow(self.table, self.first.copy(), ids, legal), legal

    def mask(self, prefix: list[int]) -> Array:
        """Tell for each id whether it may follow a prefix. Raise if no chunk begins with that prefix."""
        position, misfit, legal = self.follow(np.array(prefix, np.int64))
        if misfit:
            raise ValueError(describe_misfit(position, prefix[position], misfit))
        return legal


def describe_misfit(position: int, id: int, misfit: int) -> str:
    return f"position {position}: token {id} {_MISFITS[misfit]}"


class ChunkLogitsProcessor:
    """A logits processor for transformers that keeps generation to streams that decode.

    It remembers its last call, so use one for each thread.
    """

    def __init__(self, grammar: Grammar, prompt_length: int, eos_token_id: int, token_ids: ArrayLike | None) -> None:
        n_tokens = len(grammar.table.tokens)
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
        table, first = self._grammar.table, self._grammar.first
        reached = np.empty((len(streams), len(first)), np.int64)
        legal = np.zeros((len(streams), len(table.tokens)), bool)
        _go_on(table, first, self._own_ids, self._streams, self._cursors, streams, reached, legal)
        self._streams, self._cursors = streams, reached
        return legal

    def __call__(self, input_ids: Any, scores: Scores) -> Scores:
        given: Any = scores
        if given.shape[-1] < len(self._own_ids):
            raise ValueError(f"the model has {given.shape[-1]:,} ids, but the id {len(self._own_ids) - 1:,} is needed")
        legal = self.allowed(input_ids)
        parts: list[Any] = [legal, self._model_ids, self._cursors[:, N_LEFT] == 0]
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
def _column(table: Table, cursor: Array) -> int:
    return -cursor[N_LEFT] % (len(table.edges) - 1)


@inlined
def _obstacle(table: Table, cursor: Array, id: int) -> int:
    """Return why a token that starts in the cursor's column cannot go there, or FITS."""
    token = table.tokens[uint64(id)]
    if token["extent"] > cursor[N_LEFT]:
        return TOO_LONG
    if token["rank"] >= cursor[CEILING]:
        return OUT_OF_ORDER
    for row in range(token["n_bits"]):
        if table.bits[uint64(token["first_bits"] + row)] & cursor[uint64(TAKEN + row)]:
            return OVERLAPS
    return FITS


@inlined
def _take(table: Table, cursor: Array, id: int) -> int:
    """Move the cursor past a token, or else return why it cannot go there."""
    if not 0 <= id < len(table.tokens) or table.tokens[id]["column"] < 0:
        return FOREIGN
    token = table.tokens[id]
    column = _column(table, cursor)
    misfit = _obstacle(table, cursor, id) if token["column"] == column else OUT_OF_ORDER
    if misfit != FITS:
        return misfit
    cursor[CEILING] = token["rank"] or ESCAPE_RANK
    if token["rank"] == ESCAPE_RANK:
        cursor[N_LEFT] = table.n_escaped_places
    if token["n_bits"] == 0:
        cursor[N_LEFT] -= token["n_places"]
        return FITS
    for row in range(token["n_bits"]):
        cursor[TAKEN + row] |= table.bits[token["first_bits"] + row]
    while cursor[TAKEN] >> column & 1:
        cursor[N_LEFT] -= 1
        column = _column(table, cursor)
        if column == 0:
            for row in range(TAKEN, len(cursor) - 1):
                cursor[row] = cursor[row + 1]
            cursor[-1] = 0
    return FITS


@inlined
def _mark(table: Table, cursor: Array, legal: Array) -> None:
    column = _column(table, cursor)
    for at in range(table.edges[column], table.edges[column + 1]):
        id = table.offered[uint64(at)]
        legal[uint64(id)] = _obstacle(table, cursor, id) == FITS


@kernel
def _follow(table: Table, cursor: Array, ids: Array, legal: Array) -> tuple[int, int]:
    """Move the cursor as far as the ids fit. Return how many did, and why the next does not, or FITS.

    If all fit, `legal`, which is all False at first, is set for the ids that may come next.
    """
    for position in range(len(ids)):
        misfit = _take(table, cursor, ids[position])
        if misfit != FITS:
            return position, misfit
    _mark(table, cursor, legal)
    return len(ids), FITS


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
def _go_on(
    table: Table,
    first: Array,
    own_ids: Array,
    earlier: Array,
    earlier_cursors: Array,
    streams: Array,
    cursors: Array,
    legal: Array,
) -> None:
    """Fill in `cursors` and `legal` for `streams` of a model's ids, from the cursors of `earlier` streams.

    `own_ids` has our id for each of the model's. After a token that does not fit, no place is left.
    """
    for row in range(len(streams)):
        cursor = cursors[row]
        parent = _parent(streams, row, earlier)
        source = first if parent < 0 else earlier_cursors[parent]
        for at in range(len(cursor)):
            cursor[at] = source[at]
        for position in range(int64(0) if parent < 0 else earlier.shape[1], streams.shape[1]):
            model_id = streams[row, position]
            id = own_ids[model_id] if 0 <= model_id < len(own_ids) else -1
            if _take(table, cursor, id) != FITS:
                cursor[N_LEFT] = 0
        _mark(table, cursor, legal[row])
