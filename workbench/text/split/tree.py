"""The syntax tree of a pattern, which means the same whatever dialect it was read from, and how to write it out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from workbench.text.split.charsets import ANY, NEWLINE, NOT_NEWLINE, Chars, any_of, difference, literal


@dataclass(frozen=True)
class Sequence:
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    """Alternatives, of which the first that leads to a match wins."""

    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None
    is_lazy: bool = False


@dataclass(frozen=True)
class Atomic:
    """A group that is never tried another way once it has matched. A possessive repeat is one."""

    body: "Node"


@dataclass(frozen=True)
class Look:
    """A lookahead or a lookbehind. Every anchor is made of these."""

    body: "Node"
    is_behind: bool = False
    is_negated: bool = False


@dataclass(frozen=True)
class Capture:
    """A capturing group. Only a pattern that has backreferences keeps them."""

    body: "Node"


@dataclass(frozen=True)
class Opaque:
    """Something that only a backtracking engine can run. It has a spelling if every dialect reads that alike."""

    what: str
    parts: tuple["Node", ...] = ()
    spelling: str | None = None


Node = Chars | Sequence | Choice | Repeat | Atomic | Look | Capture | Opaque

Counts = tuple[int, int | None]
"""The least and the most rounds of a repeat. None means that there is no limit."""

QUANTIFIERS: dict[str, Counts] = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_SIGNS = {counts: sign for sign, counts in QUANTIFIERS.items()}

TEXT_START = Look(ANY, is_behind=True, is_negated=True)
TEXT_END = Look(ANY, is_negated=True)
LINE_START = Look(NOT_NEWLINE, is_behind=True, is_negated=True)
LINE_END = Look(NOT_NEWLINE, is_negated=True)
LAST_LINE_END = Look(Sequence((Repeat(NEWLINE, 0, 1), TEXT_END)))
SEARCH_START = Opaque(r"\G", spelling=r"\G")
ESCAPED_ANCHORS: dict[str, Node] = {"A": TEXT_START, "z": TEXT_END, "G": SEARCH_START}


def sequence(items: Iterable[Node]) -> Node:
    flat: list[Node] = []
    for item in items:
        flat += item.items if isinstance(item, Sequence) else [item]
    return flat[0] if len(flat) == 1 else Sequence(tuple(flat))


def choice(options: Iterable[Node]) -> Node:
    flat: list[Node] = []
    for option in options:
        flat += option.options if isinstance(option, Choice) else [option]
    return flat[0] if len(flat) == 1 else Choice(tuple(flat))


def between(word: Chars, is_after_word: bool, is_before_word: bool) -> Node:
    """Return a test of whether each of the two characters around a place is a word character."""
    return Sequence((Look(word, True, not is_after_word), Look(word, False, not is_before_word)))


def boundary(word: Chars, is_negated: bool) -> Node:
    """Return the node for `\\b`, or for `\\B` if it is negated."""
    return Choice((between(word, True, is_negated), between(word, False, not is_negated)))


def line_break() -> Node:
    """Return the node for `\\R`, which never parts a CR from its LF."""
    cr = literal(ord("\r"))
    others = difference(any_of("\n\v\f\r\x85\u2028\u2029"), cr)
    return Choice((Sequence((cr, Atomic(Repeat(NEWLINE, 0, 1)))), others))


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Sequence(parts) | Choice(parts) | Opaque(_, parts):
            return parts
        case Chars():
            return ()
    return (node.body,)


def walk(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(children(node))


def is_anchor(node: Node) -> bool:
    return isinstance(node, Look) or node is SEARCH_START


def can_be_empty(node: Node) -> bool:
    match node:
        case Chars():
            return False
        case Look() | Opaque():
            return True
        case Choice(options):
            return any(map(can_be_empty, options))
        case Repeat(least=0):
            return True
    return all(map(can_be_empty, children(node)))


def fixed_length(node: Node) -> int | None:
    """Return how many characters a node matches, or None if that varies."""
    if is_anchor(node):
        return 0
    if isinstance(node, Chars | Opaque):
        return 1 if isinstance(node, Chars) else None
    parts = children(node)
    lengths = [length for length in map(fixed_length, parts) if length is not None]
    if len(lengths) < len(parts):
        return None
    match node:
        case Choice():
            return lengths[0] if len({*lengths}) == 1 else None
        case Repeat(_, least, most):
            return lengths[0] * least if least == most or not lengths[0] else None
    return sum(lengths)


def is_empty_last(node: Node) -> bool:
    """Tell whether a node tries every way of matching some text before any way of matching none."""
    if not can_be_empty(node) or fixed_length(node) == 0:
        return True
    match node:
        case Atomic() | Opaque(parts=()):
            return True
        case Repeat(is_lazy=True) | Opaque():
            return False
        case Choice(options):
            first = [*map(can_be_empty, options)].index(True)
            return is_empty_last(options[first]) and all(fixed_length(later) == 0 for later in options[first + 1 :])
    return all(map(is_empty_last, children(node)))


def has_unsettled_loop(root: Node) -> bool:
    """Tell whether a round of some repeat may match nothing, in a way after which engines go on differently."""
    for node in walk(root):
        if isinstance(node, Repeat) and node.most not in (0, 1) and can_be_empty(node.body):
            depends_on_place = any(is_anchor(part) or isinstance(part, Atomic | Capture) for part in walk(node.body))
            if depends_on_place or not is_empty_last(node.body):
                return True
    return False


def is_optional_anchor(node: Node) -> bool:
    """Tell whether a node makes an anchor optional, as `^?` does. Oniguruma does not allow that spelling."""
    if not isinstance(node, Repeat) or node.most not in (0, 1):
        return False
    return can_be_empty(node.body) and any(map(is_anchor, walk(node.body)))


def write(root: Node, text_end: str) -> str:
    """Write a tree in the syntax that Oniguruma and version 1 of `regex` share.

    They differ only in the escape for the end of the text, which is `text_end`.
    """

    def written(node: Node) -> str:
        match node:
            case Chars(spelling=spelling) | Opaque(spelling=str(spelling)):
                return spelling
            case Sequence(items):
                return "".join(f"(?:{written(item)})" if isinstance(item, Choice) else written(item) for item in items)
            case Choice(options):
                return "|".join(map(written, options))
            case Atomic(Repeat(Chars(), is_lazy=False) as repeat) if (repeat.least, repeat.most) in _SIGNS:
                return written(repeat) + "+"
            case Atomic(body):
                return f"(?>{written(body)})"
            case Capture(body):
                return f"({written(body)})"
            case Repeat(body, least, most, is_lazy) if is_optional_anchor(node):
                once = written(body) if most else ""
                if least == most:
                    return f"(?:{once})"
                return f"(?:|{once})" if is_lazy else f"(?:{once}|)"
            case Repeat(body):
                is_one_item = isinstance(body, Chars | Capture)
                return (written(body) if is_one_item else f"(?:{written(body)})") + _quantifier(node)
            case Look(body, is_behind, is_negated):
                if node in (TEXT_START, TEXT_END):
                    return r"\A" if is_behind else text_end
                return f"(?{'<' if is_behind else ''}{'!' if is_negated else '='}{written(body)})"
        raise ValueError(node.what)

    return written(root)


def _quantifier(repeat: Repeat) -> str:
    if repeat.least == repeat.most:
        return f"{{{repeat.least}}}"
    most = "" if repeat.most is None else repeat.most
    quantifier = _SIGNS.get((repeat.least, repeat.most), f"{{{repeat.least},{most}}}")
    return quantifier + "?" if repeat.is_lazy else quantifier
