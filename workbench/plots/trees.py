"""Merge trees as nodes and edges, and descendants as an icicle. Each point's `customdata` is its token's id."""

import html
from collections.abc import Sequence

import plotly.graph_objects as go

from workbench import analysis
from workbench.analysis.domains import Sample
from workbench.analysis.pictures import short_label
from workbench.analysis.structure import NO_PARENT, TreeRow, sample_tokens, tree_rows
from workbench.core.tokenizer import Tokenizer
from workbench.plots.style import CLEAR, GREY, MONOSPACE, Properties, colour, figure, literal, token_text
from workbench.plots.tree_layout import Node, caption, lay_out, lay_out_in_lines
from workbench.support.arrays import Array
from workbench.support.visible import visible

_PIXELS_PER_CHAR = 7.4
_LEVEL_PIXELS = 58
_TITLE_PIXELS = 24
_LEAST_WIDTH = 40
_MAX_NODES = 300
_HOVER_CHARS = 80
_ROOT_COLOUR = "#c25a00"
_MERGE_COLOUR = "#2468b8"
_ATOM_COLOUR = "#5f6875"


def merge_tree(tokenizer: Tokenizer, ids: int | Sequence[int] | Array, *, max_width: int = 60) -> go.Figure:
    """A token's tree down to its atoms, or those of several. A merge shows its #rank, from 1, and its ×count.

    Branches that do not fit in `max_width` characters are collapsed, and marked ▸.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> edges, nodes = wb.plots.merge_tree(tokenizer, 257).data
    >>> [tokenizer.token_label(id) for id in nodes.customdata]
    ['low', 'lo', 'w', 'l', 'o']
    """
    nodes, width = lay_out(_labelled_rows(tokenizer, ids), max_width)
    return _trees(nodes, width, max_width)


def merge_tree_html(tokenizer: Tokenizer, id: int, *, max_width: int) -> str:
    """The same picture for the panel's steps, where plotly would take too long. A box's action is its token's id."""
    nodes, width = lay_out(_labelled_rows(tokenizer, id), max_width)

    def place(node: Node) -> tuple[int, int]:
        return round((node.x + width / 2) * _PIXELS_PER_CHAR), round((node.y + 0.5) * _LEVEL_PIXELS)

    edges = "".join("M{} {}L{} {}".format(*place(node), *place(part)) for node in nodes for part in node.shown_parts)
    parts = [f'<svg><path d="{edges}" stroke="{GREY}"/></svg>']
    for node in nodes:
        left, top = place(node)
        mark = " ▸" if node.is_merge and not node.is_open else ""
        label = f"<code>{html.escape(node.label)}{mark}</code><small>{node.caption}</small>"
        hint = html.escape(f"{visible(node.token, _HOVER_CHARS)}\nid {node.id}")
        look = f"left:{left}px;top:{top}px;background:{_box_colour(node)}"
        parts.append(f'<div data-action="{node.id}" title="{hint}" style="{look}">{label}</div>')
    height = _LEVEL_PIXELS * (max(node.y for node in nodes) + 1)
    size = f"width:{width * _PIXELS_PER_CHAR:.0f}px;height:{height:.0f}px"
    return f'<div class="wb-tree-frame"><div class="wb-tree" style="{size}">{"".join(parts)}</div></div>'


def _labelled_rows(tokenizer: Tokenizer, ids: int | Sequence[int] | Array) -> list[TreeRow]:
    return [row._replace(token=short_label(tokenizer, row.id)) for row in tree_rows(tokenizer, ids, _MAX_NODES)]


def _trees(nodes: Sequence[Node], width: float, max_width: int) -> go.Figure:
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


def _edges(nodes: Sequence[Node]) -> Properties:
    xs: list[float | None] = []
    ys: list[float | None] = []
    for node in nodes:
        for part in node.shown_parts:
            xs += [node.x, part.x, None]
            ys += [node.y, part.y, None]
    look = {"color": GREY, "width": 1.2}
    return {"type": "scatter", "mode": "lines", "x": xs, "y": ys, "line": look, "hoverinfo": "skip"}


def _targets(nodes: Sequence[Node]) -> Properties:
    """Unseen points under the boxes, to hover over and to click."""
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


def _box(node: Node) -> Properties:
    text = literal(node.label)
    if node.is_merge and not node.is_open:
        text += " ▸"
    if node.caption:
        text += f'<br><span style="font-size:9px">{node.caption}</span>'
    return {"x": node.x, "y": node.y, "text": text, "bgcolor": _box_colour(node)}


def _box_colour(node: Node) -> str:
    if not node.is_merge:
        return _ATOM_COLOUR
    return _MERGE_COLOUR if node.depth else _ROOT_COLOUR


def forest(tokenizer: Tokenizer, sample: Sample, *, max_tokens: int = 16, max_width: int = 320) -> go.Figure:
    """The trees of the first `max_tokens` tokens of a text or an episode, drawn as by `merge_tree`.

    They go on in a new line after `max_width` characters. If tokens are left out, the figure says so.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(257).tokenizer()
    >>> edges, nodes = wb.plots.forest(tokenizer, "low").data
    >>> [tokenizer.token_label(id) for id in nodes.customdata]
    ['lo', 'w', 'l', 'o']
    """
    ids = sample_tokens(tokenizer, sample).ids
    nodes, width = lay_out_in_lines([_labelled_rows(tokenizer, id) for id in ids[:max_tokens]], max_width)
    trees = _trees(nodes, width, max_width)
    if len(ids) > max_tokens:
        title = {"text": f"The first {max_tokens:,} of {len(ids):,} tokens", "x": 0, "font": {"size": 12}}
        trees.update_layout(title=title, margin_t=_TITLE_PIXELS, height=trees.layout.height + _TITLE_PIXELS)
    return trees


def descendants(tokenizer: Tokenizer, id: int, *, max_nodes: int = 24, n_merges: int | None = None) -> go.Figure:
    """The tokens built from one: up to `max_nodes`, the nearest and earliest first.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(259).tokenizer()
    >>> wb.plots.descendants(tokenizer, ord("o")).data[0].labels
    ('o', 'lo', 'low', '␣low')
    """
    table = analysis.descendants(tokenizer, id, max_nodes=max_nodes, n_merges=n_merges)
    labels = [short_label(tokenizer, token) for token in table["id"].tolist()]
    notes = []
    for label, row in zip(labels, table.to_dict("records"), strict=True):
        notes.append(f"{token_text(label, _HOVER_CHARS)}<br>{caption(row['rank'], row['count'], row['offset'])}")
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
