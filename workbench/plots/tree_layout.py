"""Where the nodes of a merge tree go. Widths and places are in characters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from workbench.analysis.structure import NO_PARENT, TreeRow
from workbench.plots.style import shortened
from workbench.support.visible import char_width, visible

_LABEL_CHARS = 18
_MAX_DEPTH = 7
_MAX_WIDTH_IN_LINE = 50
_LINE_GAP = 1.2
_PADDING = 2.2
_CAPTION_SCALE = 0.8  # its font is smaller


def caption(rank: int, count: int, offset: int) -> str:
    """Such as `#12 ×340 +2t`. An atom has none."""
    if rank == 0:
        return ""
    text = f"#{rank}"
    if count:
        text += f" ×{count:,}"
    if offset:
        text += f" +{offset}t"
    return text


@dataclass
class Node:
    id: int
    token: str
    caption: str
    depth: int
    is_merge: bool
    parts: list["Node"] = field(default_factory=list)
    is_open: bool = False
    x: float = 0
    y: float = 0  # in levels, downwards

    @property
    def shown_parts(self) -> list["Node"]:
        return self.parts if self.is_open else []

    @property
    def label(self) -> str:
        """An action's atom ends in what tells it from others."""
        return visible(self.token if self.is_merge else shortened(self.token, _LABEL_CHARS), _LABEL_CHARS)

    @cached_property
    def own_width(self) -> float:
        label_width = sum(map(char_width, self.label))
        if self.is_merge:
            label_width += 2  # for the mark of a collapsed node
        return max(label_width, _CAPTION_SCALE * len(self.caption)) + _PADDING

    @property
    def width(self) -> float:
        """Of its strip, which holds all that is shown below it."""
        return max(self.own_width, _total_width(self.shown_parts))


def lay_out(rows: Sequence[TreeRow], max_width: float) -> tuple[list[Node], float]:
    """The nodes to show of a tree or a forest, and their width.

    Nodes are opened level by level while the tree fits. Each gets a strip of its own, so no two overlap.
    """
    roots = _roots(rows)
    shown = list(roots)
    for node in shown:  # which grows meanwhile
        if not node.parts or node.depth >= _MAX_DEPTH:
            continue
        node.is_open = True
        if node.depth > 0 and _total_width(roots) > max_width:
            node.is_open = False
        shown += node.shown_parts
    _place(roots, 0)
    return shown, _total_width(roots)


def lay_out_in_lines(trees: Sequence[Sequence[TreeRow]], max_width: float) -> tuple[list[Node], float]:
    """Likewise for separate trees. They stand from the left, and go on in a new line as words do."""
    shown: list[Node] = []
    left = top = widest = 0.0
    for rows in trees:
        nodes, width = lay_out(rows, min(max_width, _MAX_WIDTH_IN_LINE))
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


def _roots(rows: Sequence[TreeRow]) -> list[Node]:
    nodes: list[Node] = []
    roots = []
    for row in rows:
        text = caption(row.rank, row.n_seen, row.offset)
        node = Node(row.id, row.token, text, row.depth, is_merge=row.is_collapsed, y=row.depth)
        nodes.append(node)
        if row.parent == NO_PARENT:
            roots.append(node)
        else:
            parent = nodes[row.parent]
            parent.parts.append(node)
            parent.is_merge = True
    return roots


def _total_width(siblings: Sequence[Node]) -> float:
    return sum(node.width for node in siblings)


def _place(siblings: Sequence[Node], centre: float) -> None:
    left = centre - _total_width(siblings) / 2
    for node in siblings:
        width = node.width
        node.x = left + width / 2
        _place(node.shown_parts, node.x)
        left += width
