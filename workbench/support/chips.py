"""Tokens as coloured chips, and users' text made safe and visible."""

import codecs
import html
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice

_HUES = (212, 32, 150, 330, 265, 55)
_NAMED = {" ": "␣", "\n": "↵", "\t": "⇥", "\r": "␍"}
_MAX_CHIPS, _MAX_RUN = 2000, 12
_STRAY_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")
_BLOCK = "display:inline-block;unicode-bidi:isolate;vertical-align:bottom;text-align:center"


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


def _chip(index: int, label: str, id: int, is_marked: bool, with_id: bool) -> str:
    hue = _HUES[index % len(_HUES)]
    style = f"{_BLOCK};margin:2px 1px;padding:1px 4px;border-radius:4px;background:hsla({hue},75%,55%,.24)"
    style += ";outline:2px solid #e8710a;outline-offset:-1px;font-weight:700" * is_marked
    number = f'<span style="display:block;font-size:10px;opacity:.65">{id}</span>' * with_id
    direction = "ltr" if "\\x" in label else "auto"  # an escape reads from the left
    text = f'<span dir="{direction}">{html.escape(visible(label, 80))}</span>'
    return f'<span class="wb-chip" title="id {id}" style="{style}">{text}{number}</span>'


def _whole_characters(labels: Sequence[str]) -> Iterator[tuple[int, str]]:
    """(How many labels, their text) for each shortest run of labels that ends between characters."""
    decoder, n_labels, text = codecs.getincrementaldecoder("utf-8")("replace"), 0, ""
    for label in labels:
        text += decoder.decode(_STRAY_BYTE.sub(lambda byte: bytes([int(byte[1], 16)]), label.encode(errors="replace")))
        n_labels += 1
        if not decoder.getstate()[0] or n_labels == _MAX_RUN:
            yield n_labels, text
            n_labels, text = 0, ""
    if n_labels:
        yield n_labels, text


def _direction(text: str) -> str | None:
    kinds = (kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL"))
    return next(("ltr" if kind == "L" else "rtl" for kind in kinds), None)


def chips_html(
    labels: Sequence[str], ids: Sequence[int], *, marked: Container[int | None] = (), with_ids: bool = False
) -> str:
    """Tokens that share a character stand together under it, and right-to-left text runs from the right.

    Inline styles survive in untrusted notebooks, and `<code>` keeps MathJax away.
    """
    chips = (
        _chip(at, label, id, id in marked, with_ids) for at, (label, id) in enumerate(zip(labels, ids, strict=True))
    )
    runs = list(_whole_characters(labels[:_MAX_CHIPS]))
    direction = main_direction = _direction("".join(text for _, text in runs)) or "ltr"
    parts = [f'<span dir="{direction}">']
    for n_labels, text in runs:
        if (own := _direction(text) or direction) != direction:
            parts.append(f'</span><span dir="{own}">')
        direction, content = own, "".join(islice(chips, n_labels))
        if n_labels > 1:
            whole = f'<span dir="auto" style="display:block;font-size:15px">{html.escape(visible(text))}</span>'
            content = f'<span dir="ltr" style="{_BLOCK};font-size:11px;margin:0 2px">{whole}{content}</span>'
        parts.append(content + "<br>" * text.endswith("\n"))
    rest = f" … and {len(labels) - _MAX_CHIPS:,} more" * (len(labels) > _MAX_CHIPS)
    style = "display:block;white-space:pre-wrap;background:none;color:inherit;font-size:14px;line-height:1.45"
    return f'<code dir="{main_direction}" style="{style}">{"".join(parts)}</span>{rest}</code>'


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
