"""Merge trees as nodes and edges, and descendants as an icicle. Each point's `customdata` is its token's id."""

import unicodedata
from collections import defaultdict
from typing import Any

import plotly.graph_objects as go

from workbench import analysis
from workbench.analysis.structure import sample_tokens
from workbench.core.tokenizer import Tokenizer
from workbench.plots.style import GREY, MONOSPACE, colour, figure, literal, token_text
from workbench.support.chips import visible

_PIXELS_PER_CHAR, _LEVEL_PIXELS, _MAX_DEPTH, _LABEL_CHARS = 7.4, 58, 7, 18
Node = dict[str, Any]


def _caption(node: Node) -> str:
    later = f" +{node['offset']}t" * bool(node["offset"])
    return "" if node["rank"] == 0 else f"#{node['rank']}" + f" ×{node['count']:,}" * bool(node["count"]) + later


def _own_width(node: Node) -> float:
    """In characters, with its padding."""
    label = sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible(node["token"], _LABEL_CHARS))
    return max(label + 2 * node["is_merge"], 0.8 * len(_caption(node))) + 2.2


def _lay_out(nodes: list[Node], max_width: float) -> tuple[list[Node], float]:
    """Open nodes level by level while the tree fits. Each gets a strip of its own, so no two overlap."""
    children = defaultdict(list)
    for node in nodes:
        children[node["parent"]].append(node)
    for number, node in enumerate(nodes):
        node |= {"is_merge": node["collapsed"] or bool(children[number]), "parts": children[number], "open": False}
        node["own_width"] = _own_width(node)

    def width(node: Node) -> float:
        return max(node["own_width"], sum(map(width, node["parts"])) if node["open"] else 0)

    def place(siblings: list[Node], centre: float) -> None:
        left = centre - sum(map(width, siblings)) / 2
        for node in siblings:
            node["x"], left = left + width(node) / 2, left + width(node)
            place(node["parts"] if node["open"] else [], node["x"])

    shown = list(children[-1])
    for node in shown:
        node["open"] = bool(node["parts"]) and node["depth"] < _MAX_DEPTH
        node["open"] &= node["depth"] == 0 or sum(map(width, children[-1])) <= max_width
        shown += node["parts"] if node["open"] else []
    place(children[-1], 0)
    return shown, sum(map(width, children[-1]))


def merge_tree(tokenizer: Tokenizer, ids: Any, *, max_width: int = 60) -> go.Figure:
    """A token's tree down to its atoms, or those of several. A merge shows its #rank, from 1, and its ×count.

    Branches that do not fit in `max_width` characters are collapsed, and marked ▸.
    """
    nodes, width = _lay_out(analysis.merge_tree(tokenizer, ids, max_nodes=300).to_dict("records"), max_width)
    edges = [(node, part) for node in nodes if node["open"] for part in node["parts"]]
    lines = {
        "type": "scatter",
        "mode": "lines",
        "x": [x for node, part in edges for x in (node["x"], part["x"], None)],
        "y": [y for node, part in edges for y in (node["depth"], part["depth"], None)],
        "line": {"color": GREY, "width": 1.2},
        "hoverinfo": "skip",
    }
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": [node["x"] for node in nodes],
        "y": [node["depth"] for node in nodes],
        "customdata": [node["id"] for node in nodes],
        "hovertext": [f"{token_text(node['token'], 80)}<br>id {node['id']} {_caption(node)}" for node in nodes],
        "hoverinfo": "text",
        "marker": {"size": 34, "color": "rgba(0,0,0,0)"},
    }
    boxes = [
        {
            "x": node["x"],
            "y": node["depth"],
            "text": token_text(node["token"], _LABEL_CHARS)
            + " ▸" * (node["is_merge"] and not node["open"])
            + f'<br><span style="font-size:9px">{_caption(node)}</span>' * (node["rank"] > 0),
            "bgcolor": "#5f6875" if not node["is_merge"] else "#2468b8" if node["depth"] else "#c25a00",
        }
        for node in nodes
    ]
    look = {"showarrow": False, "borderpad": 3, "font": {"family": MONOSPACE, "size": 12, "color": "white"}}
    depth, half = max((node["depth"] for node in nodes), default=0), max(width, 0.6 * max_width) / 2
    return figure(
        [lines, points],
        max(_LEVEL_PIXELS * (depth + 1) + 10, 120),
        template={"layout": {"annotationdefaults": look}},
        annotations=boxes,
        xaxis={"visible": False, "range": [-half, half], "fixedrange": True},
        yaxis={"visible": False, "range": [depth + 0.5, -0.5], "fixedrange": True},
        margin={"l": 4, "r": 4, "t": 4, "b": 4},
        meta={"min_width": round(2 * half * _PIXELS_PER_CHAR) + 8},
    )


def forest(tokenizer: Tokenizer, sample: Any, *, max_tokens: int = 16, max_width: int = 320) -> go.Figure:
    """The trees of the first tokens of a text or an episode."""
    return merge_tree(tokenizer, sample_tokens(tokenizer, sample).ids[:max_tokens], max_width=max_width)


def descendants(tokenizer: Tokenizer, id: int, *, max_nodes: int = 24, n_merges: int | None = None) -> go.Figure:
    """The tokens built from one: up to `max_nodes`, the nearest and earliest first."""
    table = analysis.descendants(tokenizer, id, max_nodes=max_nodes, n_merges=n_merges)
    trace = {
        "type": "icicle",
        "ids": [str(number) for number in table.index],
        "parents": ["" if parent < 0 else str(parent) for parent in table["parent"]],
        "labels": [token_text(token) for token in table["token"]],
        "customdata": table["id"].tolist(),
        "hovertext": [
            f"{token_text(node['token'], 80)}<br>{literal(_caption(node))}" for node in table.to_dict("records")
        ],
        "hoverinfo": "text",
        "marker": {"colors": ["#c25a00" if depth == 0 else colour(2 * depth - 2) for depth in table["depth"]]},
        "textfont": {"family": MONOSPACE, "color": "white"},
        "textposition": "middle left",
        "tiling": {"pad": 1},
        "leaf": {"opacity": 1},
        "pathbar": {"visible": False},
        "sort": False,
    }
    n_leaves = len(table) - table["parent"].nunique() + 1
    return figure([trace], max(120, 19 * n_leaves + 20))
