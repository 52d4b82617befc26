"""Merge trees as nodes and edges, and descendants as an icicle. Each point's `customdata` is its token's id.

Trees are laid out here, with widths and places in characters, and then drawn by plotly or as plain HTML.
"""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import plotly.graph_objects as go

from workbench import analysis
from workbench.analysis.actions import _MAX_SPELLED_COLUMNS, has_frequencies, short_label
from workbench.analysis.inputs import Sample, stands_for_actions
from workbench.analysis.trees import NO_PARENT, sample_tokens, tree_rows
from workbench.core.tokenizer import Tokenizer
from workbench.plots.style import CLEAR, GREY, MONOSPACE, Properties, colour, figure, literal, shortened, token_text
from workbench.support.arrays import Array
from workbench.support.visible import char_width, visible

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
_TITLE_PIXELS = 24
_ROOT_COLOUR = "#c25a00"
_MERGE_COLOUR = "#2468b8"
_ATOM_COLOUR = "#5f6875"


def merge_tree(tokenizer: Tokenizer, ids: int | Sequence[int] | Array, *, max_width: int = 60) -> go.Figure:
    """Draw a token's tree down to its atoms, or those of several. A merge shows its #rank, from 1, and its ×count.

    Branches that do not fit in `max_width` characters are collapsed, and marked ▸.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> edges, nodes = wb.plots.merge_tree(tokenizer, 257).data
    >>> [tokenizer.token_label(id) for id in nodes.customdata]
    ['low', 'lo', 'w', 'l', 'o']
    """
    nodes, width = _lay_out(_roots(tokenizer, ids), max_width)
    return _figure_of(nodes, width, max_width)


def forest(tokenizer: Tokenizer, sample: Sample, *, max_tokens: int = 16, max_width: int = 320) -> go.Figure:
    """Draw the trees of the first `max_tokens` tokens of a text or an episode, as `merge_tree` does.

    They go on in a new line after `max_width` characters. If tokens are left out, the figure says so.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(257).tokenizer()
    >>> edges, nodes = wb.plots.forest(tokenizer, "low").data
    >>> [tokenizer.token_label(id) for id in nodes.customdata]
    ['lo', 'w', 'l', 'o']
    """
    ids = sample_tokens(tokenizer, sample).ids
    roots = [root for id in ids[:max_tokens] for root in _roots(tokenizer, id)]
    nodes, width = _lay_out_in_lines(roots, max_width)
    trees = _figure_of(nodes, width, max_width)
    if len(ids) > max_tokens:
        title = {"text": f"The first {max_tokens:,} of {len(ids):,} tokens", "x": 0, "font": {"size": 12}}
        trees.update_layout(title=title, margin_t=_TITLE_PIXELS, height=trees.layout.height + _TITLE_PIXELS)
    return trees


def descendants(tokenizer: Tokenizer, id: int, *, max_nodes: int = 24, n_merges: int | None = None) -> go.Figure:
    """Draw the tokens that are built from one: up to `max_nodes`, the nearest and earliest first.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(259).tokenizer()
    >>> wb.plots.descendants(tokenizer, ord("o")).data[0].labels
    ('o', 'lo', 'low', '␣low')
    """
    table = analysis.descendants(tokenizer, id, max_nodes=max_nodes, n_merges=n_merges)
    labels = [short_label(tokenizer, token) for token in table["id"].tolist()]
    notes = []
    for label, row in zip(labels, table.to_dict("records"), strict=True):
        notes.append(f"{token_text(label, _HOVER_CHARS)}<br>{_caption(row['rank'], row['count'], row['offset'])}")
    colours = [colour(2 * depth - 2) if depth else _ROOT_COLOUR for depth in table["depth"]]
    trace: Properties = {
        "type": "icicle",
        "ids": [str(number) for number in table.index],
        "parents": ["" if parent == NO_PARENT else str(parent) for parent in table["parent"]],
        "labels": [token_text(label) for label in labels],
        "customdata": table["id"].tolist(),
        "hovertext": notes,
        "hoverinfo": "text",
        "marker": {"colors": colours},
        "textfont": {"family": MONOSPACE, "color": "white"},
        "textposition": "middle left",
        "tiling": {"pad": 1},
        "leaf": {"opacity": 1},
        "pathbar": {"visible": False},
        "sort": False,
    }
    n_leaves = len(table) - table["parent"].nunique() + 1
    return figure([trace], max(120, 19 * n_leaves + 20))


def key_to_trees(tokenizer: Tokenizer) -> str:
    """Say how to read this tokenizer's trees: a box's colour, its caption and, for actions, its label."""
    rules = tokenizer.vocabulary.rules
    caption = "#12 is the 12th merge"
    if not len(rules) or rules["count"][-1]:  # A model's files record no counts.
        caption = "#12 ×340 is the 12th merge, of a pair seen 340 times"
    if tokenizer.scheme == "set_bpe":
        caption += ", and +2t starts its right part two steps after its left"
    boxes = f"Orange is the token, blue a merge within it, and grey what no merge makes; {caption}; ▸ hides more."
    return f"{boxes} {_key_to_labels(tokenizer)}".strip()


def _key_to_labels(tokenizer: Tokenizer) -> str:
    """Say how `short_label` spells this tokenizer's actions. Text spells itself."""
    if not stands_for_actions(tokenizer):
        return ""
    if has_frequencies(tokenizer):
        return "A label lists coefficients, from low frequencies to high and not in time; 0×5 is five zeros."
    quantizer = tokenizer.vocabulary.quantizer
    if not quantizer.rows_are_steps:
        return "A label lists moves in time from left to right, in thirds of the error bound; 0×5 is five steps still."
    in_time = "A label lists time steps from left to right"
    if len(quantizer.column_names) == 1:
        return f"{in_time}, in bins from zero; _ is a step left out, and ×3 repeats one."
    if len(quantizer.column_names) > _MAX_SPELLED_COLUMNS:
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
    x: float = 0
    y: float = 0  # levels, counted downwards

    @property
    def shown_parts(self) -> list["_Node"]:
        return self.parts if self.is_open else []

    @property
    def label(self) -> str:
        """The token, cut to fit. An atom is cut in the middle, since an action's ends in what tells it from others."""
        return visible(self.token if self.is_merge else shortened(self.token, _LABEL_CHARS), _LABEL_CHARS)

    @property
    def mark(self) -> str:
        """The sign after the label of a merge that is collapsed."""
        return " ▸" if self.is_merge and not self.is_open else ""

    @property
    def colour(self) -> str:
        if not self.is_merge:
            return _ATOM_COLOUR
        return _MERGE_COLOUR if self.depth else _ROOT_COLOUR

    @cached_property
    def own_width(self) -> float:
        label_width = sum(map(char_width, self.label))
        if self.is_merge:
            label_width += 2  # This leaves room for the mark.
        return max(label_width, _CAPTION_SCALE * len(self.caption)) + _PADDING

    @property
    def width(self) -> float:
        """The width of the node's strip, which holds all that is shown below it."""
        return max(self.own_width, _total_width(self.shown_parts))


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
        _place(node.shown_parts, node.x)
        left += width


def _lay_out_in_lines(roots: Sequence[_Node], max_width: float) -> tuple[list[_Node], float]:
    """Lay out each tree by itself. The trees stand from the left, and go on in a new line as words do."""
    shown: list[_Node] = []
    left = top = widest = 0.0
    for root in roots:
        nodes, width = _lay_out([root], min(max_width, _MAX_WIDTH_IN_LINE))
        if left and left + width > max_width:
            left = 0
            top = max(node.y for node in shown) + _LINE_GAP
        for node in nodes:
            node.x += left + width / 2
            node.y += top
        shown += nodes
        left += width
        widest = max(widest, left)
    for node in shown:
        node.x -= widest / 2
    return sorted(shown, key=lambda node: node.depth), widest


def _figure_of(nodes: Sequence[_Node], width: float, max_width: int) -> go.Figure:
    depth = max((node.y for node in nodes), default=0)
    half_width = max(width, min(0.6 * max_width, _LEAST_WIDTH)) / 2
    box_look = {"showarrow": False, "borderpad": 3, "font": {"family": MONOSPACE, "size": 12, "color": "white"}}
    return figure(
        [_edges(nodes), _targets(nodes)],
        max(round(_LEVEL_PIXELS * (depth + 1)) + 10, 120),
        template={"layout": {"annotationdefaults": box_look}},
        annotations=[_box(node) for node in nodes],
        xaxis={"visible": False, "range": [-half_width, half_width], "fixedrange": True},
        yaxis={"visible": False, "range": [depth + 0.5, -0.5], "fixedrange": True},
        margin={"l": 4, "r": 4, "t": 4, "b": 4},
        meta={"min_width": round(2 * half_width * _PIXELS_PER_CHAR) + 8},
    )


def _edges(nodes: Sequence[_Node]) -> Properties:
    xs: list[float | None] = []
    ys: list[float | None] = []
    for node in nodes:
        for part in node.shown_parts:
            xs += [node.x, part.x, None]
            ys += [node.y, part.y, None]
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
    text = literal(node.label) + node.mark
    if node.caption:
        text += f'<br><span style="font-size:9px">{node.caption}</span>'
    return {"x": node.x, "y": node.y, "text": text, "bgcolor": node.colour}


def merge_tree_html(tokenizer: Tokenizer, id: int, *, max_width: int) -> str:
    """Draw `merge_tree` as plain HTML, for steps that come too fast for plotly. A box's action is its token's id."""
    nodes, width = _lay_out(_roots(tokenizer, id), max_width)

    def place(node: _Node) -> tuple[int, int]:
        return round((node.x + width / 2) * _PIXELS_PER_CHAR), round((node.y + 0.5) * _LEVEL_PIXELS)

    edges = "".join("M{} {}L{} {}".format(*place(node), *place(part)) for node in nodes for part in node.shown_parts)
    parts = [f'<svg><path d="{edges}" stroke="{GREY}"/></svg>']
    for node in nodes:
        left, top = place(node)
        label = f"<code>{html.escape(node.label)}{node.mark}</code><small>{node.caption}</small>"
        hint = html.escape(f"{visible(node.token, _HOVER_CHARS)}\nid {node.id}")
        look = f"left:{left}px;top:{top}px;background:{node.colour}"
        parts.append(f'<div data-action="{node.id}" title="{hint}" style="{look}">{label}</div>')
    height = _LEVEL_PIXELS * (max(node.y for node in nodes) + 1)
    size = f"width:{width * _PIXELS_PER_CHAR:.0f}px;height:{height:.0f}px"
    return f'<div class="wb-tree-frame"><div class="wb-tree" style="{size}">{"".join(parts)}</div></div>'
