"""Reading a stream of the tube scheme, as `alphabet.py` describes it: what it says, and which tokens may follow."""

from typing import NamedTuple

import numpy as np

from workbench.actions.cells.grammar import FITS, FOREIGN, OUT_OF_ORDER, TOO_LONG, Grammar, describe_misfit
from workbench.actions.tube.alphabet import CARRY, DIGIT, ESCAPE, MOVES, NO_NAME, STARTS
from workbench.actions.tube.shapes import Shapes
from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array

_NO_CARRY = 1 << 20  # the rank before any carry, which is above all
_OPENING = _NO_CARRY + 1  # the rank while the escape may still come

Cursor = tuple[int, int, int, int, int, int]
"""Whether the chunk is open, the digits that it still owes, the rank of the last carry, the number of its tracks,
the open track or -1 before any, and the moves written of that one, or else the starts."""
_CLOSED: Cursor = (0, 0, 0, 0, 0, 0)


class Frame(NamedTuple):
    """The shape of the chunks that are read."""

    n_tracks: int
    n_escaped_tracks: int  # the tracks after the escape, or 0 if there is none
    n_lead_steps: int  # the steps that starts spell
    n_moves: int  # the other steps
    n_names: int
    stated_steps: int  # the number that digits must state, or 0


class Reading(NamedTuple):
    """What the first tokens of a stream say."""

    moves: Array  # [tracks, steps]: the levels that each step adds, with its carries, or 0
    owners: Array  # [tracks, steps]: the position of the token that spells each step, or -1
    n_settled: int  # the steps that no further token can change
    is_whole: bool


class TubeGrammar(Grammar):
    """The streams that spell one chunk of a frame. A token that is not offered may stand in one, but in no mask."""

    def __init__(self, shapes: Shapes, frame: Frame, offered: Array) -> None:
        self._shapes = shapes
        self._frame = frame
        self._offered = offered
        self.n_tokens = len(shapes.tokens)
        n_digits = len(str(frame.stated_steps or ""))
        self.first = np.array([True, n_digits, _OPENING, frame.n_tracks, -1 if frame.n_names else 0, 0], np.int64)

    def go_on(self, cursors: Array, n_read: Array, streams: Array, legal: Array) -> int:
        return _go_on(self._shapes.tokens, self._frame, self._offered, cursors, n_read, streams, legal)

    def read(self, prefix: list[int]) -> Reading:
        """Read ids that exist. Raise if no chunk begins with them."""
        frame, shapes = self._frame, self._shapes
        n_steps = frame.n_lead_steps + frame.n_moves
        moves = np.zeros((max(frame.n_tracks, frame.n_escaped_tracks), n_steps), np.int64)
        owners = np.full(moves.shape, -1)
        ids = np.array(prefix, np.int64)
        misfit, at, cursor = _read(shapes.tokens, shapes.levels, shapes.edges, frame, self.first, ids, moves, owners)
        if misfit:
            raise ValueError(describe_misfit(at, prefix[at], misfit))
        is_open, _, _, n_tracks, track, n_written = cursor
        if not is_open:
            n_settled = n_steps
        elif track < 0:
            n_settled = frame.n_lead_steps if n_written == n_tracks else 0
        else:
            n_settled = frame.n_lead_steps + (min(n_written, frame.n_moves) if track == n_tracks - 1 else 0)
        return Reading(moves[:n_tracks], owners[:n_tracks], n_settled, not is_open)


@inlined
def _as_cursor(row: Array) -> Cursor:
    return row[0], row[1], row[2], row[3], row[4], row[5]


@inlined
def _has_room(frame: Frame, cursor: Cursor) -> bool:
    """Tell whether a start is due, or the open track has a step left."""
    _, _, _, n_tracks, track, n_written = cursor
    return n_written < (n_tracks * frame.n_lead_steps if track < 0 else frame.n_moves)


@inlined
def _take(tokens: Array, frame: Frame, cursor: Cursor, id: int) -> tuple[int, Cursor]:
    """Return why a token cannot follow, or else FITS and the cursor after it."""
    if not 0 <= id < len(tokens):
        return FOREIGN, cursor
    token = tokens[uint64(id)]
    kind, number, name = token["kind"], int64(token["number"]), int64(token["name"])
    is_open, n_digits, rank, n_tracks, track, n_written = cursor
    if not is_open:
        return TOO_LONG, cursor
    if n_digits or kind == DIGIT:
        fits = kind == DIGIT and n_digits > 0 and number == frame.stated_steps // 10 ** (n_digits - 1) % 10
        n_digits -= 1
    elif kind == ESCAPE:
        fits = rank == _OPENING and frame.n_escaped_tracks > 0
        rank, n_tracks = _NO_CARRY, frame.n_escaped_tracks
    elif kind == CARRY:
        fits = number < rank and _has_room(frame, cursor)
        rank = number
    elif kind == STARTS:
        rank, n_written = _NO_CARRY, n_written + number
        fits = track < 0 and n_written <= n_tracks
    elif frame.n_names:
        return _take_moves(frame, cursor, number, name)
    else:
        n_places = track * frame.n_moves + n_written + number
        if n_places > n_tracks * frame.n_moves:
            return TOO_LONG, cursor
        fits, rank, track, n_written = True, _NO_CARRY, n_places // frame.n_moves, n_places % frame.n_moves
    return FITS if fits else OUT_OF_ORDER, (int64(track < n_tracks), n_digits, rank, n_tracks, track, n_written)


@inlined
def _take_moves(frame: Frame, cursor: Cursor, n_moves: int, name: int) -> tuple[int, Cursor]:
    """Do as `_take` does for some moves, which may be none, and the name that closes them."""
    _, n_digits, rank, n_tracks, track, n_written = cursor
    is_name_due = track < 0 and not _has_room(frame, cursor)
    fits = track >= 0 if n_moves else rank >= _NO_CARRY and (track >= 0 or is_name_due)
    n_written += n_moves
    if name == frame.n_names:
        track = n_tracks
    elif name != NO_NAME:
        track += 1 + (name - track - 1) % frame.n_names
        n_written = 0
        fits = fits and track < n_tracks
    after = (int64(track < n_tracks), n_digits, int64(_NO_CARRY), n_tracks, track, n_written)
    return FITS if fits else OUT_OF_ORDER, after


@kernel
def _go_on(
    tokens: Array, frame: Frame, offered: Array, cursors: Array, n_read: Array, streams: Array, legal: Array
) -> int:
    """Do what `Grammar.go_on` says. A track that is full is offered only what closes it, so every stream ends."""
    last_misfit = FITS
    for row in range(len(streams)):
        cursor = _as_cursor(cursors[row])
        for position in range(n_read[row], streams.shape[1]):
            misfit, cursor = _take(tokens, frame, cursor, streams[row, position])
            if misfit != FITS:
                last_misfit = misfit
                cursor = _CLOSED
                break
            n_read[row] += 1
        for at in range(len(cursor)):
            cursors[row, at] = cursor[at]
        has_room = _has_room(frame, cursor)
        for id in offered:
            token = tokens[uint64(id)]
            is_needless = token["kind"] == MOVES and token["name"] == NO_NAME and not has_room
            legal[row, uint64(id)] = not is_needless and _take(tokens, frame, cursor, id)[0] == FITS
    return last_misfit


@kernel
def _read(
    tokens: Array, levels: Array, edges: Array, frame: Frame, first: Array, ids: Array, moves: Array, owners: Array
) -> tuple[int, int, Cursor]:
    """Fill in `moves` and `owners`. Return why a token does not fit, or FITS, its position, and the cursor there."""
    cursor = _as_cursor(first)
    carried = 0
    for position in range(len(ids)):
        id = ids[position]
        _, _, _, _, track, n_written = cursor
        misfit, cursor = _take(tokens, frame, cursor, id)
        if misfit != FITS:
            return misfit, position, cursor
        kind = tokens[id]["kind"]
        if kind == CARRY:
            carried += levels[edges[id]]
        elif kind in (MOVES, STARTS):
            for at in range(tokens[id]["number"]):
                if kind == STARTS:
                    row, step = n_written + at, int64(0)
                elif frame.n_names:
                    row, step = track, frame.n_lead_steps + n_written + at
                else:
                    row, step = track + (n_written + at) // frame.n_moves, (n_written + at) % frame.n_moves
                if step < moves.shape[1]:
                    moves[row, step] = carried + levels[edges[id] + at]
                    owners[row, step] = position
                carried = 0
    return FITS, len(ids), cursor
