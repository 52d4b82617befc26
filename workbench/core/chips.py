"""Tokens as coloured chips, and users' text made safe and visible."""

import html
import unicodedata
from collections.abc import Container, Iterable, Sequence

_HUES = (212, 32, 150, 330, 265, 55)
_NAMED = {" ": "␣", "\n": "↵", "\t": "⇥", "\r": "␍"}
_MAX_CHIPS = 2000


def visible(text: str, max_length: int = 40) -> str:
    """Text on one line, with white space and control characters shown, cut with an ellipsis."""
    shown = text[:max_length].replace(" ", "␣")
    if not shown.isprintable():
        shown = "".join(_NAMED.get(char) or _escaped(char) for char in shown)
    return shown + "…" * (len(text) > max_length)


def _escaped(char: str) -> str:
    """Unassigned characters may be newer than this Python, and a joiner belongs to its emoji."""
    fine = char.isprintable() or char in "\u200c\u200d" or unicodedata.category(char) == "Cn"
    return char if fine else char.encode("unicode_escape").decode()


def chips_html(
    labels: Sequence[str], ids: Sequence[int], *, marked: Container[int] = (), with_ids: bool = False
) -> str:
    """Inline styles survive in untrusted notebooks, and `<code>` keeps MathJax away."""
    chips = []
    for index, (label, id) in enumerate(zip(labels[:_MAX_CHIPS], ids, strict=False)):
        style = (
            f"display:inline-block;unicode-bidi:isolate;margin:2px 1px;padding:1px 4px;border-radius:4px;"
            f"text-align:center;background:hsla({_HUES[index % len(_HUES)]},75%,55%,.24)"
        )
        if id in marked:
            style += ";outline:2px solid #e8710a;outline-offset:-1px;font-weight:700"
        number = f'<span style="display:block;font-size:10px;opacity:.65">{id}</span>' if with_ids else ""
        text = f'<span dir="auto">{html.escape(visible(label, 80))}</span>'
        chips.append(f'<span class="wb-chip" title="id {id}" style="{style}">{text}{number}</span>')
        chips.append("<br>" * label.endswith("\n"))
    if len(labels) > _MAX_CHIPS:
        chips.append(f" … and {len(labels) - _MAX_CHIPS:,} more")
    letters = (unicodedata.bidirectional(char) for label in labels[:50] for char in label if label[0] != "\\")
    direction = "ltr" if next((kind for kind in letters if kind in ("L", "R", "AL")), "L") == "L" else "rtl"
    style = "display:block;white-space:pre-wrap;background:none;color:inherit;font-size:14px;line-height:1.45"
    return f'<code dir="{direction}" style="{style}">{"".join(chips)}</code>'


class Tokens(list[str]):
    """The tokens of one sample, as text. Shows as coloured chips in a notebook.

    `ids` are their ids. For text, `byte_offsets` and `offsets` give each token's (start, stop) in
    UTF-8 bytes and in characters; the tokens that share a character each span all of it.
    """

    def __init__(
        self,
        labels: Iterable[str],
        ids: Iterable[int],
        byte_offsets: Iterable[tuple[int, int]] = (),
        offsets: Iterable[tuple[int, int]] = (),
    ) -> None:
        super().__init__(labels)
        self.ids, self.byte_offsets, self.offsets = list(ids), list(byte_offsets), list(offsets)

    def _repr_html_(self) -> str:
        return chips_html(self, self.ids, with_ids=True)
