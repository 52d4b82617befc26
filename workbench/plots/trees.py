"""Merge trees as nodes and edges, and descendants as an outline. Each point's `customdata` is its token's id.

Trees are laid out here, with widths and places in characters, and then drawn by plotly or as plain HTML.
"""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby

import numpy as np
import plotly.graph_objects as go

from workbench import analysis
from workbench.analysis.actions import MAX_SPELLED_COLUMNS, has_frequencies, short_label
from workbench.analysis.inputs import Sample, is_fast_plus, stands_for_actions
from workbench.analysis.trees import NO_PARENT, sample_tokens, tree_rows
from workbench.core.tokenizer import Tokenizer
from workbench.plots.direction import directions, leftward, reads_leftward
from workbench.plots.style import (
    CLEAR,
    GREY,
    HEADLINE_PIXELS,
    MONOSPACE,
    Properties,
    figure,
    headline,
    literal,
    shortened,
    sum_text,
    token_text,
    wrapped,
)
from workbench.plots.tokens import key_to_signs
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.visible import bytes_of, char_width, visible

_MAX_NODES = 300
_MAX_DEPTH = 7
_LABEL_CHARS = 18
_HOVER_CHARS = 80
_PADDING = 2.2
_CAPTION_SCALE = 0.8  # A caption's font is smaller.
_LEAST_WIDTH = 40
_MAX_WIDTH_IN_LINE = 50
_LINE_GAP = 1.2  # levels
_PIXELS_PER_CHAR = 7.4
_LEVEL_PIXELS = 58
_MAX_FITTED_PIXELS = 900  # A wider figure keeps its width and scrolls, since a notebook would squeeze its boxes.
_BYTES_KEY = "In brackets are the bytes of one coefficient: [-34…29] gives its range, and then [+38] makes it 4."
_KEY_CHARS = 64
_KEY_LINE_PIXELS = 15
_ROW_CHARS = 38  # what a row of the outline holds beside its caption, in half a card
_ROW_PIXELS = 22
_INDENT = 0.04  # a share of the outline's width
_ROOT_COLOUR = "#c25a00"
_MERGE_COLOUR = "#2468b8"
_ATOM_COLOUR = "#5f6875"
_TINTS = ((0, "rgba(232,113,10,0.3)"), (1, "rgba(47,126,216,0.16)"))  # of an outline's first row, and of the others


def merge_tree(tokenizer: Tokenizer, ids: int | Sequence[int] | Array, *, max_width: int = 60) -> go.Figure:
    """Draw a token's tree down to its atoms, or those of several. A merge shows its #rank, from 1, and its ×count.

    Branches that do not fit in `max_width` characters are collapsed, and marked ▸. Parts stand in the order in which
    they are read, so those of Arabic or Hebrew run from the right. A key is under the tree.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> edges, nodes = wb.plots.merge_tree(tokenizer, 257).data
    >>> [tokenizer.token_label(id) for id in nodes.customdata]
    ['low', 'lo', 'w', 'l', 'o']
    """
    roots = _roots(tokenizer, ids)
    is_leftward = bool(reads_leftward(*(root.token for root in roots)))
    _turn_line(roots, is_leftward)
    nodes, width = _lay_out(_from_the_left(roots, is_leftward), max_width)
    return _figure_of(nodes, width, max_width, _key_under(tokenizer, nodes))


def forest(tokenizer: Tokenizer, sample: Sample, *, max_tokens: int = 16, max_width: int = 320) -> go.Figure:
    """Draw the trees of the first `max_tokens` tokens of a text or an episode, as `merge_tree` does.

    They run as the text does, and go on in a new line after `max_width` characters.
    If tokens are left out, the figure says so.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(257).tokenizer()
    >>> edges, nodes = wb.plots.forest(tokenizer, "low").data
    >>> [tokenizer.token_label(id) for id in nodes.customdata]
    ['lo', 'w', 'l', 'o']
    """
    ids = sample_tokens(tokenizer, sample).ids
    roots = [root for id in ids[:max_tokens] for root in _roots(tokenizer, id)]
    text = b"".join(bytes_of(root.token) for root in roots).decode(errors="ignore")
    is_leftward = bool(reads_leftward("".join(filter(str.isalpha, text))))  # A line goes as its first letter does.
    _turn_line(roots, is_leftward)
    nodes, width = _lay_out_in_lines(roots, max_width, is_leftward)
    title = f"The first {max_tokens:,} of {len(ids):,} tokens" if len(ids) > max_tokens else ""
    if is_leftward:
        title = f"{title or 'The tokens'}, from right to left"
    return _figure_of(nodes, width, max_width, _key_under(tokenizer, nodes), title)


def descendants(tokenizer: Tokenizer, id: int, *, max_nodes: int = 24, n_merges: int | None = None) -> go.Figure:
    """Draw the tokens that are built from one, as an outline: up to `max_nodes`, the nearest and earliest.

    A row has a token, the parts that it joins, and its merge's #rank and ×count. It stands under one of those parts.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(259).tokenizer()
    >>> wb.plots.descendants(tokenizer, ord("o")).data[0].text
    ('o', 'lo = l + o', 'low = lo + w', '␣low = ␣ + low')
    """
    table = analysis.descendants(tokenizer, id, max_nodes=max_nodes + 1, n_merges=n_merges)
    nodes: list[_Node] = []
    for parent, token, _, rank, count, offset, depth in table.to_numpy()[: max(max_nodes, 1)].tolist():
        nodes.append(_Node(token, short_label(tokenizer, token), _caption(rank, count, offset), depth, is_merge=True))
        if parent != NO_PARENT:
            nodes[parent].parts.append(nodes[-1])
    rows = _outline(nodes[0])
    remarks = [f"These are the nearest {len(rows) - 1:,}; there are more."] if len(rows) < len(table) else []
    if any(node.caption for node in rows):
        remarks.append(f"{_key_to_captions(tokenizer)}.")
    key = " ".join([*remarks, _key_to_signs(tokenizer, rows)]).strip()
    return _framed(_outline_traces(tokenizer, rows), _ROW_PIXELS * len(rows) + 8, (0, 1), len(rows) - 1, key)


def _outline(root: "_Node") -> list["_Node"]:
    """Put each node in a row of its own, after its parent and further in."""
    rows: list[_Node] = []
    waiting = [root]
    while waiting:
        node = waiting.pop()
        node.x, node.y = _INDENT * min(node.depth, _MAX_DEPTH), len(rows)
        rows.append(node)
        waiting += reversed(node.parts)
    return rows


def _outline_traces(tokenizer: Tokenizer, rows: Sequence["_Node"]) -> list[Properties]:
    """Make the rows' texts, a band under each to hover over and to click, the lines, and the captions."""
    label_of = cache(partial(short_label, tokenizer))
    texts, notes = [], []
    for node in rows:
        parts = [label_of(part) for part in tokenizer.vocabulary.parts(node.id)] if node.depth else []
        made_of = f" = {sum_text(parts, _HOVER_CHARS)}" if parts else ""
        room = _ROW_CHARS - 2 * min(node.depth, _MAX_DEPTH)
        has_room = _width_of(" + ".join([node.token, *parts])) <= room
        texts.append(token_text(node.token, room) + (made_of if has_room else ""))
        notes.append(f"{token_text(node.token, _HOVER_CHARS)}{made_of}<br>id {node.id} {node.caption}")
    starts = np.array([node.x for node in rows])
    labels = {"x": starts + 0.01, "text": texts, "textposition": "middle right", "textfont": {"family": MONOSPACE}}
    bands = {"type": "bar", "orientation": "h", "base": starts, "x": 1 - starts, "width": 0.9}
    tints = {"color": np.sign(starts), "colorscale": _TINTS, "cmin": 0, "cmax": 1, "line": {"width": 0}}
    targets = {"customdata": [node.id for node in rows], "hovertext": notes, "hoverinfo": "text", "marker": tints}

    gap = (np.nan, np.nan)
    points = [gap]
    for node in rows:
        for built in node.parts:
            stem = built.x - _INDENT / 2
            points += [(stem, node.y + 0.45), (stem, built.y), (built.x, built.y), gap]
    captions = {"text": [node.caption for node in rows], "textposition": "middle left", "textfont": {"size": 10}}
    in_each_row = {"type": "scatter", "mode": "text", "y": np.arange(len(rows)), "hoverinfo": "skip"}
    return [
        in_each_row | labels,
        {**bands, **targets},
        _lines(*np.array(points).T),
        in_each_row | captions | {"x": np.full(len(rows), 0.99)},  # Among gaps, plotly loses texts when it redraws.
    ]


def key_to_trees(tokenizer: Tokenizer) -> str:
    """Say how to read this tokenizer's trees: a box's colour, its caption and, for actions, its label."""
    colours = "Orange is the token, blue a merge within it, and grey what no merge makes; ▸\xa0has parts not shown."
    return f"{colours} {_key_to_captions(tokenizer)}. {_key_to_labels(tokenizer)}".strip()


def _key_to_captions(tokenizer: Tokenizer) -> str:
    rules = tokenizer.vocabulary.rules
    if len(rules) and not rules["count"][-1]:  # A model's files record no counts.
        key = "#12 is the 12th merge"
    else:
        key = "#12\xa0×340 is the 12th merge, of a pair seen 340 times"
    return f"{key}, and +2t starts its second part two steps later" if tokenizer.scheme == "set_bpe" else key


def _key_under(tokenizer: Tokenizer, nodes: Sequence["_Node"]) -> str:
    return f"{key_to_trees(tokenizer)} {_key_to_signs(tokenizer, nodes)}".strip()


def _key_to_signs(tokenizer: Tokenizer, nodes: Sequence["_Node"]) -> str:
    return "" if stands_for_actions(tokenizer) else key_to_signs([node.token for node in nodes])


def _key_to_labels(tokenizer: Tokenizer) -> str:
    """Say how `short_label` spells this tokenizer's actions. Text spells itself."""
    if not stands_for_actions(tokenizer):
        return ""
    if has_frequencies(tokenizer):
        key = "A label lists coefficients, from low frequencies to high and not in time; 0×5 is five zeros."
        return f"{key} {_BYTES_KEY}" if is_fast_plus(tokenizer) else key
    quantizer = tokenizer.vocabulary.quantizer
    if not quantizer.rows_are_steps:
        return (
            "A label lists moves in time from left to right, in thirds of the error bound; "
            "0×5 is five steps still, and → leads to the next dimension that moves."
        )
    in_time = "A label lists time steps from left to right"
    if len(quantizer.column_names) == 1:
        return f"{in_time}, in bins from zero; _ is a step left out, and ×3 repeats one."
    if len(quantizer.column_names) > MAX_SPELLED_COLUMNS:
        return f"{in_time}, between |; d3:1,0 gives dimensions 3 and 4 the bins 1 and 0, counted from zero."
    return f"{in_time}, between |, each with a bin for every dimension; _ is a cell left out, and ×3 repeats a step."


def _caption(rank: int, count: int, offset: int) -> str:
    """Describe a merge, as in `#12 ×340 +2t`. An atom has no caption."""
    if rank == 0:
        return ""
    text = f"#{rank}"
    if count:
        text += f" ×{count:,}"
    if offset:
        text += f" +{offset}t"
    return text


@dataclass
class _Node:
    """A box of a tree. It is open if its parts are shown."""

    id: int
    token: str
    caption: str
    depth: int
    is_merge: bool
    parts: list["_Node"] = field(default_factory=list)
    is_open: bool = False
    is_leftward: bool = False  # It reads from right to left, so its first part is on the right.
    x: float = 0
    y: float = 0  # levels, counted downwards

    @property
    def shown_parts(self) -> list["_Node"]:
        return self.parts if self.is_open else []

    @cached_property
    def label(self) -> str:
        """The token, cut to fit. An atom is cut in the middle, since an action's ends in what tells it from others."""
        return visible(self.token if self.is_merge else shortened(self.token, _LABEL_CHARS), _LABEL_CHARS)

    @property
    def text(self) -> str:
        """The label in its direction, and a sign after it if it is a merge that is collapsed."""
        label = leftward(self.label) if self.is_leftward else self.label
        return f"{label} ▸" if self.is_merge and not self.is_open else label

    @property
    def colour(self) -> str:
        if not self.is_merge:
            return _ATOM_COLOUR
        return _MERGE_COLOUR if self.depth else _ROOT_COLOUR

    @cached_property
    def own_width(self) -> float:
        label_width = _width_of(self.label)
        if self.is_merge:
            label_width += 2  # This leaves room for the mark.
        return max(label_width, _CAPTION_SCALE * len(self.caption)) + _PADDING

    @property
    def width(self) -> float:
        """The width of the node's strip, which holds all that is shown below it."""
        return max(self.own_width, _total_width(self.parts)) if self.is_open else self.own_width


def _width_of(text: str) -> int:
    return len(text) if text.isascii() else sum(map(char_width, text))


def _total_width(siblings: Sequence[_Node]) -> float:
    return sum(node.width for node in siblings)


def _roots(tokenizer: Tokenizer, ids: int | Sequence[int] | Array) -> list[_Node]:
    """Build the trees of some tokens, all closed."""
    nodes: list[_Node] = []
    for row in tree_rows(tokenizer, ids, _MAX_NODES):
        caption = _caption(row.rank, row.n_seen, row.offset)
        nodes.append(_Node(row.id, short_label(tokenizer, row.id), caption, row.depth, row.is_collapsed, y=row.depth))
        if row.parent != NO_PARENT:
            nodes[row.parent].parts.append(nodes[-1])
            nodes[row.parent].is_merge = True
    return [node for node in nodes if node.depth == 0]


def _turn_line(roots: Sequence[_Node], is_leftward: bool) -> None:
    """Give a direction to each node of the trees of a line. A part that has none of its own goes as its whole does."""
    if not is_leftward and all(bytes_of(root.token).isascii() for root in roots):
        return
    turning = list(zip(roots, directions([root.token for root in roots], is_leftward), strict=True))
    for node, is_around_leftward in turning:  # The list grows meanwhile.
        own = reads_leftward(node.token)
        node.is_leftward = is_around_leftward if own is None else own
        turning += [(part, node.is_leftward) for part in node.parts]


def _from_the_left(line: Sequence[_Node], is_leftward: bool) -> list[_Node]:
    """Put the trees of a line in the order in which they stand. Each run of one direction stays together."""
    runs = [list(run) for _, run in groupby(line, lambda root: root.is_leftward)]
    runs = [run[::-1] if run[0].is_leftward else run for run in runs]
    return [root for run in (runs[::-1] if is_leftward else runs) for root in run]


def _lay_out(roots: Sequence[_Node], max_width: float) -> tuple[list[_Node], float]:
    """Return the nodes to show of a tree or a forest, in their places, and their width.

    Nodes are opened level by level while the tree fits. Each gets a strip of its own, so no two overlap.
    """
    shown = list(roots)
    for node in shown:  # The list grows meanwhile.
        if not node.parts or node.depth >= _MAX_DEPTH:
            continue
        node.is_open = True
        if node.depth > 0 and _total_width(roots) > max_width:
            node.is_open = False
        shown += node.shown_parts
    _place(roots, 0)
    return shown, _total_width(roots)


def _place(siblings: Sequence[_Node], centre: float) -> None:
    left = centre - _total_width(siblings) / 2
    for node in siblings:
        width = node.width
        node.x = left + width / 2
        if node.is_open:
            _place(node.parts[::-1] if node.is_leftward else node.parts, node.x)
        left += width


def _lay_out_in_lines(roots: Sequence[_Node], max_width: float, is_leftward: bool) -> tuple[list[_Node], float]:
    """Lay out each tree by itself. The trees stand as words do, and go on in a new line as words do."""
    shown: list[_Node] = []
    lines: list[list[_Node]] = [[]]
    filled = top = widest = 0.0
    for root in roots:
        nodes, width = _lay_out([root], min(max_width, _MAX_WIDTH_IN_LINE))
        if filled and filled + width > max_width:
            lines.append([])
            filled = 0
            top = max(node.y for node in shown) + _LINE_GAP
        for node in nodes:
            node.y += top
        shown += nodes
        lines[-1].append(root)
        filled += width
        widest = max(widest, filled)
    for line in lines:
        spare = widest - _total_width(line)
        _place(_from_the_left(line, is_leftward), spare / 2 if is_leftward else -spare / 2)
    return sorted(shown, key=lambda node: node.depth), widest


def _figure_of(nodes: Sequence[_Node], width: float, max_width: int, key: str, title: str = "") -> go.Figure:
    depth = max((node.y for node in nodes), default=0)
    half_width = max(width, min(0.6 * max_width, _LEAST_WIDTH)) / 2
    least_pixels = round(2 * half_width * _PIXELS_PER_CHAR) + 8
    box_look = {"showarrow": False, "borderpad": 3, "font": {"family": MONOSPACE, "size": 12, "color": "white"}}
    layout: Properties = {
        "template": {"layout": {"annotationdefaults": box_look}},
        "annotations": [_box(node) for node in nodes],
        "meta": {"min_width": least_pixels},
    }
    if least_pixels > _MAX_FITTED_PIXELS:
        layout["width"] = least_pixels
    height = max(round(_LEVEL_PIXELS * (depth + 1)) + 10, 120)
    return _framed([_edges(nodes), _targets(nodes)], height, (-half_width, half_width), depth, key, title, layout)


def _framed(
    traces: Sequence[Properties],
    height: int,
    x_range: tuple[float, float],
    depth: float,
    key: str,
    title: str = "",
    layout: Properties | None = None,
) -> go.Figure:
    """Make a figure without axes, whose levels run down from 0 to `depth`. It grows by any key and title."""
    x_axis: Properties = {"visible": False}
    margin = {"l": 4, "r": 4, "t": 4 + HEADLINE_PIXELS * bool(title), "b": 4}
    if key:  # It is the title of an axis that shows nothing else.
        x_axis = {"showgrid": False, "zeroline": False, "showticklabels": False}
        x_axis["title"] = {"text": wrapped(key, _KEY_CHARS), "standoff": 4, "font": {"size": 11}}
        margin["b"] += 6 + _KEY_LINE_PIXELS * len(textwrap.wrap(key, _KEY_CHARS))
    return figure(
        traces,
        height + margin["t"] + margin["b"] - 8,
        xaxis={**x_axis, "range": x_range, "fixedrange": True},
        yaxis={"visible": False, "range": [depth + 0.5, -0.5], "fixedrange": True},
        **{**(layout or {}), **(headline(title) if title else {}), "margin": margin},
    )


def _edges(nodes: Sequence[_Node]) -> Properties:
    ends = [(node.x, node.y, part.x, part.y, np.nan, np.nan) for node in nodes for part in node.shown_parts]
    return _lines(*np.reshape(ends, (-1, 2)).T)


def _lines(xs: Array, ys: Array) -> Properties:
    look = {"color": GREY, "width": 1.2}
    return {"type": "scatter", "mode": "lines", "x": xs, "y": ys, "line": look, "hoverinfo": "skip"}


def _targets(nodes: Sequence[_Node]) -> Properties:
    """Make unseen points under the boxes, to hover over and to click."""
    return {
        "type": "scatter",
        "mode": "markers",
        "x": [node.x for node in nodes],
        "y": [node.y for node in nodes],
        "customdata": [node.id for node in nodes],
        "hovertext": [f"{token_text(node.token, _HOVER_CHARS)}<br>id {node.id} {node.caption}" for node in nodes],
        "hoverinfo": "text",
        "marker": {"size": 34, "color": CLEAR},
    }


def _box(node: _Node) -> Properties:
    text = literal(node.text)
    if node.caption:
        text += f'<br><span style="font-size:9px">{node.caption}</span>'
    return {"x": node.x, "y": node.y, "text": text, "bgcolor": node.colour}


def merge_tree_html(tokenizer: Tokenizer, id: int, *, max_width: int) -> str:
    """Draw `merge_tree` as plain HTML, for steps that come too fast for plotly. A box's action is its token's id."""
    roots = _roots(tokenizer, id)
    _turn_line(roots, is_leftward=False)
    nodes, width = _lay_out(roots, max_width)

    def place(node: _Node) -> tuple[int, int]:
        return round((node.x + width / 2) * _PIXELS_PER_CHAR), round((node.y + 0.5) * _LEVEL_PIXELS)

    edges = "".join("M{} {}L{} {}".format(*place(node), *place(part)) for node in nodes for part in node.shown_parts)
    parts = [f'<svg><path d="{edges}" stroke="{GREY}"/></svg>']
    for node in nodes:
        left, top = place(node)
        label = f"<code>{html.escape(node.text)}</code><small>{node.caption}</small>"
        hint = html.escape(f"{visible(node.token, _HOVER_CHARS)}\nid {node.id}")
        look = f"left:{left}px;top:{top}px;background:{node.colour}"
        parts.append(f'<div data-action="{node.id}" title="{hint}" style="{look}">{label}</div>')
    height = _LEVEL_PIXELS * (max(node.y for node in nodes) + 1)
    size = f"width:{width * _PIXELS_PER_CHAR:.0f}px;height:{height:.0f}px"
    return f'<div class="wb-tree-frame"><div class="wb-tree" style="{size}">{"".join(parts)}</div></div>'
