"""Tokens as people can tell them apart, in HTML: text as chips, and actions as small pictures."""

import html
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from workbench.analysis.actions import can_decode, cells_from_zero, has_frequencies, motion, short_label
from workbench.analysis.display import CSS, shown
from workbench.analysis.inputs import ActionOrShared, is_actions, is_fast_plus, stands_for_actions
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.chips import chips_html
from workbench.support.visible import CutLabel, label_of
from workbench.text.vocabulary import TextVocabulary

if TYPE_CHECKING:
    from IPython.display import HTML

_MAX_PICTURES = 200
_MAX_NAMED = 6  # the most dimensions that a tooltip names
_HEIGHT = 20
_MAX_HEIGHT = 36
_ROW_HEIGHT = 3
_MAX_CELLS_WIDTH = 80
_MAX_CELL_WIDTH = 8
_CURVES_WIDTH = 24
_STEP_WIDTH = 4
_GAP = 4
_STRONGEST_BINS = 8
_COLOUR_BY_SIGN = {-1: "#2f7ed8", 0: "#8b939e", 1: "#e8710a"}

NOT_DECODABLE = "This robot lacks some of its cells, and never uses it"
_COLOURS_KEY = "orange is above zero, blue below and grey zero"
_CELLS_KEY = (
    f"In a picture time runs to the right, with a column for each step and a row for each dimension: {_COLOURS_KEY}. "
    "Beside it are its motion and its id."
)
_COEFFICIENTS_KEY = (
    f"A picture has a token's coefficients, which run from low frequencies to high and not in time: {_COLOURS_KEY}. "
    "Beside it is its id."
)
_BYTES_KEY = " A dashed box is one byte of a coefficient that goes on in another token."
_SHAPE_KEY = (
    "A picture is a token's motion, with time to the right. Then come where it ends, in error bounds, and its id. "
    "It serves any dimension. A start says where one begins, and an arrow which one comes next. "
    "Where its moves are spelled out, they count thirds of a bound."
)
_SIGN_KEYS = {" ": "␣ is a space", "\n": "↵ is a line break", "\t": "⇥ is a tab", "\r": "␍ is a carriage return"}


def tokens(tokenizer: Tokenizer, ids: Iterable[int]) -> "HTML":
    """Show some tokens in a notebook or a report: text as chips, and actions as small pictures, with their key.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=2, merges=[[2, 2]]))
    >>> wb.plots.tokens(tokenizer, [3, 0]).data.count("<svg")
    2
    """
    from IPython.display import HTML

    checked = list(ids)
    labels = [tokenizer.token_label(id) for id in checked]  # This refuses an id that the tokenizer lacks.
    markup = f"<style>{CSS}</style>{sequence_html(tokenizer, checked)}"
    if key := key_to_pictures(tokenizer) if stands_for_actions(tokenizer) else key_to_signs(labels):
        markup += f'<div class="wb-note">{html.escape(key)}</div>'
    return HTML(markup)


def key_to_pictures(tokenizer: Tokenizer) -> str:
    """Say how to read this tokenizer's tokens: the pictures of actions, or the signs in text."""
    if stands_for_actions(tokenizer):
        return _style_of(tokenizer)[1]
    has_bytes = isinstance(tokenizer.vocabulary, TextVocabulary) and tokenizer.vocabulary.alphabet.has_bytes
    return key_to_signs([" ", "\n", label_of(b"\xd0" if has_bytes else b"")])


def key_to_signs(labels: Sequence[str]) -> str:
    """Explain the signs with which these tokens of text are written. The key is empty if they need none."""
    text = "".join(labels)
    clauses = [key for char, key in _SIGN_KEYS.items() if char in text]
    if cut := next((label for label in labels if isinstance(label, CutLabel)), None):
        whole = cut.data.decode(errors="ignore").encode()
        byte = next(iter(Counter(cut.data) - Counter(whole)))
        clauses.append(f"\\x{byte:x} is one byte of a character that takes several")
    return f"{'; '.join(clauses)}." if clauses else ""


def sequence_html(tokenizer: Tokenizer, ids: Sequence[int]) -> str:
    """Write an encoding as chips or as pictures."""
    if not stands_for_actions(tokenizer):
        return chips_html(tokenizer.vocabulary.labels(ids), ids)
    drawn = ids[:_MAX_PICTURES]
    pictures = {id: token_html(tokenizer, id) for id in set(drawn)}
    rest = f" … and {len(ids) - len(drawn):,} more" if len(ids) > len(drawn) else ""
    return f'<div class="wb-pictures">{"".join(pictures[id] for id in drawn)}{rest}</div>'


def links_html(tokenizer: Tokenizer, ids: Iterable[int], marked: int | None = None) -> str:
    """Write tokens that send their id when clicked."""
    links = []
    for id in ids:
        token = token_html(tokenizer, id, is_marked=id == marked)
        links.append(f'<span data-action="{id}" role="link" tabindex="0">{token}</span>')
    return f'<div class="wb-links">{"".join(links)}</div>'


def token_html(tokenizer: Tokenizer, id: int, *, is_marked: bool = False) -> str:
    """Write one token for a table or a sentence."""
    if not stands_for_actions(tokenizer):
        return shown("token", tokenizer.token_label(id))
    draw, _ = _style_of(tokenizer)
    picture = draw(tokenizer, id)
    title = html.escape(f"id {id}: {picture.tooltip}")
    if is_actions(tokenizer) and not can_decode(tokenizer, id):
        title += f"\n{NOT_DECODABLE}"
    size = f'width="{picture.width:.0f}" height="{picture.height}"'
    svg = f'<svg role="img" aria-label="{title}" {size}>{picture.shapes}</svg>'
    classes = "wb-picture wb-marked" if is_marked else "wb-picture"
    return f'<code class="{classes}" title="{title}">{svg}{picture.caption}{id}</code>'


class _Picture(NamedTuple):
    shapes: str  # SVG elements
    width: float  # pixels
    height: int
    tooltip: str
    caption: str = ""  # the HTML between the picture and the id


def _style_of(tokenizer: ActionOrShared) -> tuple[Callable[[ActionOrShared, int], _Picture], str]:
    """Return the function that draws this tokenizer's tokens, and the key to its pictures."""
    if has_frequencies(tokenizer):
        return _coefficients_picture, _COEFFICIENTS_KEY + _BYTES_KEY * is_fast_plus(tokenizer)
    if tokenizer.vocabulary.quantizer.rows_are_steps:
        return _cells_picture, _CELLS_KEY
    return _shape_picture, _SHAPE_KEY


def _coefficients_picture(tokenizer: ActionOrShared, id: int) -> _Picture:
    """Draw a FAST token's coefficients in a row. Its motion depends on its place, so none is drawn."""
    shapes, width = _cell_shapes(cells_from_zero(tokenizer, id), 1, _HEIGHT)
    return _Picture(shapes, width, _HEIGHT, f"coefficients {short_label(tokenizer, id)}")


def _cells_picture(tokenizer: ActionOrShared, id: int) -> _Picture:
    """Draw a token's cells by step and dimension, and beside them its motion."""
    n_dims = len(tokenizer.vocabulary.quantizer.column_names)
    height = min(max(_ROW_HEIGHT * n_dims, _HEIGHT), _MAX_HEIGHT)
    shapes, width = _cell_shapes(cells_from_zero(tokenizer, id), n_dims, height)
    changes = motion(tokenizer, id)
    shapes += _curves(changes.to_numpy(), width + _GAP, _CURVES_WIDTH, height)
    tooltip = f"{short_label(tokenizer, id)}\n{_in_words(changes)}"
    return _Picture(shapes, width + _GAP + _CURVES_WIDTH, height, tooltip)


def _shape_picture(tokenizer: ActionOrShared, id: int) -> _Picture:
    """Draw a tube token's motion, which belongs to no dimension. Its caption has the words of its label."""
    changes = motion(tokenizer, id).to_numpy()
    width = min(_STEP_WIDTH * (len(changes) + 1), _MAX_CELLS_WIDTH)
    label = short_label(tokenizer, id)
    moves, arrow, following = label.partition("→")
    if moves.startswith("start"):
        caption = "start " + ", ".join(map(_signed, changes[:, 0]))
    elif moves.startswith("carry"):
        caption = f"carry {_signed(changes[-1, 0])}"
    elif moves[:1] in tuple("+-0"):
        caption = _signed(changes[-1, 0]) + arrow + following
    else:
        caption = label
    return _Picture(_curves(changes, 1, width - 1, _HEIGHT), width, _HEIGHT, label, f"{html.escape(caption)} · ")


def _cell_shapes(cells: Array, n_dims: int, height: int) -> tuple[str, float]:
    """Draw (step, dimension, bins from zero) on a track with a row for each dimension. Return its shapes and width."""
    n_steps = int(cells[:, 0].max()) + 1
    across = min(_MAX_CELLS_WIDTH / n_steps, _MAX_CELL_WIDTH)
    down = height / n_dims
    width = across * n_steps
    shapes = [f'<rect width="{width:.1f}" height="{height}" fill="{_COLOUR_BY_SIGN[0]}" opacity=".13"/>']
    for step, dim, bins in cells.tolist():
        place = f'x="{step * across:.2f}" y="{dim * down:.2f}" width="{0.88 * across:.2f}" height="{0.88 * down:.2f}"'
        shapes.append(f"<rect {place} {_paint(bins)}/>")
    return "".join(shapes), width


def _paint(bins: float) -> str:
    if np.isnan(bins):
        return f'fill="none" stroke="{_COLOUR_BY_SIGN[0]}" stroke-dasharray="2"'
    strength = 0.75 + 0.25 * min(abs(bins) / _STRONGEST_BINS, 1) if bins else 0.5
    return f'fill="{_COLOUR_BY_SIGN[np.sign(bins)]}" opacity="{strength:.2f}"'


def _curves(changes: Array, left: float, width: float, height: int) -> str:
    """Draw a line from rest for each dimension of `[steps, dimensions]` that moves, or else one flat line."""
    reach = np.abs(changes).max(initial=0)
    moving = changes[:, changes.any(axis=0)] / reach if reach else np.zeros((1, 1))
    xs = np.linspace(left, left + width - 1, len(moving) + 1)
    lines = []
    for values in moving.T:
        ys = height / 2 - (height / 2 - 1) * np.append(0, values)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        colour = _COLOUR_BY_SIGN[int(np.sign(values[-1]))]
        lines.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.3"/>')
    return "".join(lines)


def _signed(change: float) -> str:
    return f"{change:+.3g}" if change else "0"


def _in_words(changes: pd.DataFrame) -> str:
    """Say where a motion ends up, the largest change first."""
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
