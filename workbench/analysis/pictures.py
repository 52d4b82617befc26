"""Tokens as people can tell them apart: text as text, and actions as small pictures."""

import html
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from workbench.analysis.actions import has_frequencies, motion
from workbench.analysis.display import shown
from workbench.analysis.inputs import OfActions, can_decode, is_actions, stands_for_actions
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.chips import chips_html

_MAX_SPELLED_COLUMNS = 8  # beyond it, a label is mostly blanks
_MAX_PICTURES = 200
_MAX_NAMED = 6  # dimensions in a tooltip
_HEIGHT = 20
_MAX_CELLS_WIDTH = 80
_MAX_CELL_SIDE = 7
_CURVES_WIDTH = 24
_STEP_WIDTH = 4
_GAP = 4
_STRONGEST_BINS = 8
_DOWN, _STILL, _UP = "#2f7ed8", "#8b939e", "#e8710a"

_COLOURS_KEY = "orange is above zero, blue below and grey zero"
_CELLS_KEY = (
    f"A picture has a column for each dimension and a row for each step: {_COLOURS_KEY}. "
    "Beside it are its motion and its id."
)
NOT_DECODABLE = "This robot lacks some of its cells, and never uses it"
_COEFFICIENTS_KEY = f"A picture has a token's coefficients in their order: {_COLOURS_KEY}. Beside it is its id."
_SHAPE_KEY = (
    "A picture is a token's motion, then where it ends, in error bounds, and its id. "
    "It serves any dimension, and may run on from the end of one into the next. "
    "Where its moves are spelled out, they count thirds of a bound."
)


def key_to_pictures(tokenizer: Tokenizer) -> str:
    """How to read them; for text, nothing."""
    if not stands_for_actions(tokenizer):
        return ""
    if has_frequencies(tokenizer):
        return _COEFFICIENTS_KEY
    return _CELLS_KEY if tokenizer.vocabulary.grid.rows_are_steps else _SHAPE_KEY


def token_html(tokenizer: Tokenizer, id: int, *, is_marked: bool = False) -> str:
    """One token, for a table or a sentence."""
    if not stands_for_actions(tokenizer):
        return shown("token", tokenizer.token_label(id))
    cells = _cells(tokenizer, id)
    grid = tokenizer.vocabulary.grid
    words = short_label(tokenizer, id)
    caption = str(id)
    if has_frequencies(tokenizer):  # its motion depends on its place, so none is drawn
        drawing, width = _cell_shapes(cells[:, [1, 0, 2]], len(cells))
        words = f"coefficients {words}"
    elif grid.rows_are_steps:
        changes = motion(tokenizer, id)
        drawing, width = _cell_shapes(cells, len(grid.column_names))
        drawing += _curves(changes.to_numpy(), width + _GAP, _CURVES_WIDTH)
        width += _GAP + _CURVES_WIDTH
        words += f"\n{_in_words(changes)}"
    else:  # a shape that belongs to no dimension
        shape = motion(tokenizer, id).to_numpy()
        width = min(_STEP_WIDTH * (len(shape) + 1), _MAX_CELLS_WIDTH)
        drawing = _curves(shape, 1, width - 1)
        is_named = words[0].isalpha()  # as those are that take no step
        caption = f"{html.escape(words.split()[0]) if is_named else ''} {_signed(shape[-1, 0])} · {id}".lstrip()
    if is_actions(tokenizer) and not can_decode(tokenizer, id):
        words += f"\n{NOT_DECODABLE}"
    title = html.escape(f"id {id}: {words}")
    svg = f'<svg role="img" aria-label="{title}" width="{width:.0f}" height="{_HEIGHT}">{drawing}</svg>'
    classes = "wb-picture wb-marked" if is_marked else "wb-picture"
    return f'<code class="{classes}" title="{title}">{svg}{caption}</code>'


def sequence_html(tokenizer: Tokenizer, ids: Sequence[int]) -> str:
    """An encoding, as chips or as pictures."""
    if not stands_for_actions(tokenizer):
        return chips_html(tokenizer.vocabulary.labels(ids), ids)
    drawn = ids[:_MAX_PICTURES]
    pictures = {id: token_html(tokenizer, id) for id in set(drawn)}
    rest = f" … and {len(ids) - len(drawn):,} more" if len(ids) > len(drawn) else ""
    return f'<div class="wb-pictures">{"".join(pictures[id] for id in drawn)}{rest}</div>'


def links_html(tokenizer: Tokenizer, ids: Iterable[int], marked: int | None = None) -> str:
    """Tokens that send their id when clicked."""
    links = []
    for id in ids:
        token = token_html(tokenizer, id, is_marked=id == marked)
        links.append(f'<span data-action="{id}" role="link" tabindex="0">{token}</span>')
    return f'<div class="wb-links">{"".join(links)}</div>'


def short_label(tokenizer: Tokenizer, id: int) -> str:
    """For where only text fits. With many dimensions, "d3:1,0|d0:2" is dimensions 3 and 4, and a step later 0."""
    if not stands_for_actions(tokenizer) or len(tokenizer.vocabulary.grid.column_names) <= _MAX_SPELLED_COLUMNS:
        return tokenizer.token_label(id)
    cells = _cells(tokenizer, id)
    steps = [cells[cells[:, 0] == step, 1:].tolist() for step in range(cells[:, 0].max() + 1)]
    return "|".join(_runs(sorted(step)) or "_" for step in steps)


def _runs(cells: Iterable[Sequence[int]]) -> str:
    """From (dimension, bins) in order: the bins of neighbouring dimensions together, after the first one's number."""
    runs = []
    for _, members in groupby(enumerate(cells), lambda each: each[1][0] - each[0]):
        dims, bins = zip(*(cell for _, cell in members), strict=True)
        runs.append(f"d{dims[0]}:{','.join(map(str, bins))}")
    return ";".join(runs)


def _cells(tokenizer: OfActions, id: int) -> Array:
    """Rows of (step, dimension, bins from zero)."""
    steps, dims, bins = tokenizer.serializer.token_cells(id).astype(np.int64).T
    return np.stack([steps, dims, tokenizer.vocabulary.grid.from_zero(dims, bins)], axis=1)


def _cell_shapes(cells: Array, n_columns: int) -> tuple[str, float]:
    """On a track that is as wide as all columns; and its width."""
    across = min(_MAX_CELLS_WIDTH / n_columns, _MAX_CELL_SIDE)
    down = _HEIGHT / max(int(cells[:, 0].max()) + 1, 2)
    width = across * n_columns
    shapes = [f'<rect width="{width:.1f}" height="{_HEIGHT}" fill="{_STILL}" opacity=".13"/>']
    for row, column, bins in cells.tolist():
        colour = (_STILL, _UP, _DOWN)[np.sign(bins)]
        strength = 0.6 + 0.4 * min(abs(bins) / _STRONGEST_BINS, 1)
        place = f'x="{column * across:.2f}" y="{row * down:.2f}" width="{0.88 * across:.2f}" height="{0.88 * down:.2f}"'
        shapes.append(f'<rect {place} fill="{colour}" opacity="{strength:.2f}"/>')
    return "".join(shapes), width


def _curves(changes: Array, left: float, width: float) -> str:
    """From `[steps, dimensions]`: a line from rest for each dimension that moves, or else one flat line."""
    reach = np.abs(changes).max(initial=0)
    moving = changes[:, changes.any(axis=0)] / reach if reach else np.zeros((1, 1))
    xs = np.linspace(left, left + width - 1, len(moving) + 1)
    lines = []
    for values in moving.T:
        ys = _HEIGHT / 2 - (_HEIGHT / 2 - 1) * np.append(0, values)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        colour = (_STILL, _UP, _DOWN)[int(np.sign(values[-1]))]
        lines.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.3"/>')
    return "".join(lines)


def _signed(change: float) -> str:
    return f"{change:+.3g}" if change else "0"


def _in_words(changes: pd.DataFrame) -> str:
    """Where it ends up, the largest change first."""
    if changes.empty:
        return "no robot can decode it"
    last = changes.iloc[-1]
    moved = sorted(last[last != 0].items(), key=lambda each: -abs(each[1]))
    if not moved:
        return "it returns to rest" if changes.any(axis=None) else "no motion"
    lines = [f"{name} {_signed(change)}" for name, change in moved[:_MAX_NAMED]]
    if len(moved) > _MAX_NAMED:
        lines.append(f"and {len(moved) - _MAX_NAMED} more")
    return "\n".join(lines)
