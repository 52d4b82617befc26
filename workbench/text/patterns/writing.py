"""A tree as the text of a pattern, for Oniguruma or for version 1 of `regex`."""

from contextlib import suppress

from workbench.text.patterns import tree
from workbench.text.patterns.charsets import Chars
from workbench.text.patterns.foreign_dialects import parse_foreign
from workbench.text.patterns.tree import Atomic, Capture, Choice, Look, Node, Opaque, Repeat, Sequence

_SIGNS = {(0, 1): "?", (0, None): "*", (1, None): "+"}


def for_regex(root: Node) -> str:
    return "(?V1)" + _written(root, text_end=r"\Z")


def for_oniguruma(root: Node, text: str, retries_empty: bool) -> str:
    """`text` is the pattern as it was given, which is kept if it means the same. Raises ValueError."""
    if obstacle := _obstacle(root, retries_empty):
        raise ValueError(
            f"the split pattern {text!r:.200} has {obstacle}, which tokenizers reads differently, so ids would change; "
            "write it another way, or use save_pretrained"
        )
    rewritten = _written(root, text_end=r"\z")
    parse_foreign(rewritten, "oniguruma")  # which refuses what is not known to be read exactly
    with suppress(ValueError):
        if parse_foreign(text, "oniguruma") == root and not any(map(_repeats_anchor, tree.walk(root))):
            return text
    return rewritten


def _obstacle(root: Node, retries_empty: bool) -> str | None:
    for node in tree.walk(root):
        if isinstance(node, Opaque) and node.spelling is None:
            return node.what
        if isinstance(node, Repeat) and node.most == 0 and any(isinstance(part, Capture) for part in tree.walk(node)):
            return "a group that is repeated no times"
        if isinstance(node, Look) and node.is_behind and not all(map(_can_be_behind, tree.walk(node.body))):
            return "a lookbehind that holds more than characters"
    if tree.has_unsettled_loop(root):
        return "a repeat of something that may match nothing"
    if retries_empty and not tree.is_empty_last(root):
        return "an empty match that comes before a longer one"
    return None


def _repeats_anchor(node: Node) -> bool:
    if not isinstance(node, Repeat) or node.most not in (0, 1):
        return False
    return tree.can_be_empty(node.body) and any(map(tree.is_anchor, tree.walk(node.body)))


def _can_be_behind(node: Node) -> bool:
    is_counted_out = isinstance(node, Repeat) and node.least == node.most
    return is_counted_out or isinstance(node, Chars | Sequence | Choice) or node == tree.TEXT_START


def _written(root: Node, text_end: str) -> str:
    """In the syntax that the two share, which lacks only a name for the end of the text."""

    def write(node: Node) -> str:
        match node:
            case Chars():
                return node.spelling
            case Sequence(items):
                return "".join(f"(?:{write(item)})" if isinstance(item, Choice) else write(item) for item in items)
            case Choice(options):
                return "|".join(map(write, options))
            case Atomic(Repeat(Chars(), is_lazy=False) as repeat) if (repeat.least, repeat.most) in _SIGNS:
                return write(repeat) + "+"
            case Atomic(body):
                return f"(?>{write(body)})"
            case Capture(body):
                return f"({write(body)})"
            case Repeat(body, least, most, is_lazy) if _repeats_anchor(node):  # which Oniguruma does not allow
                once = write(body) if most else ""
                if least == most:
                    return f"(?:{once})"
                return f"(?:|{once})" if is_lazy else f"(?:{once}|)"
            case Repeat(body):
                is_one_item = isinstance(body, Chars | Capture)
                return (write(body) if is_one_item else f"(?:{write(body)})") + _count(node)
            case Look(body, is_behind, is_negated):
                if node in (tree.TEXT_START, tree.TEXT_END):
                    return r"\A" if is_behind else text_end
                return f"(?{'<' if is_behind else ''}{'!' if is_negated else '='}{write(body)})"
            case Opaque(spelling=str(spelling)):
                return spelling
        raise ValueError(node.what)

    return write(root)


def _count(repeat: Repeat) -> str:
    if repeat.least == repeat.most:
        return f"{{{repeat.least}}}"
    most = "" if repeat.most is None else repeat.most
    count = _SIGNS.get((repeat.least, repeat.most), f"{{{repeat.least},{most}}}")
    return count + "?" if repeat.is_lazy else count
