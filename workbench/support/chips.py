"""Tokens as coloured chips, in HTML."""

import codecs
import html
import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from workbench.support.bidirectional import anchor_in, has_right_to_left, places_within_numbers
from workbench.support.visible import bytes_of, char_width, visible, visible_char

_HUES = (212, 32, 150, 330, 265, 55)
_DIRECTION_MARKS = "\u200e\u200f\u061c"
_MAX_CHIPS = 2000
_MAX_CHIP_CHARS = 80
_MAX_UNBROKEN_CHARS = 24
_MAX_CLUSTER_LABELS = 12
_STRAY_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")

# These are in pixels. A character of a monospaced font is about 0.6 of its size wide.
_CHAR_WIDTH = 0.6
_TEXT_SIZE = 14
_BYTE_SIZE = 11
_ID_SIZE = 10
_PADDING = 4
_LINE_HEIGHT = 25
_BYTES_HEIGHT = 17
_ID_HEIGHT = 12

_MARKED_STYLE = "outline:2px solid #e8710a;outline-offset:-1px;font-weight:700"
_UNDER_STYLE = "position:absolute;left:0;right:0;bottom:0;text-align:center;white-space:nowrap"
_WHOLE_STYLE = f"display:block;white-space:normal;padding:0;background:none;color:inherit;font-size:{_TEXT_SIZE}px"


class _Chip(NamedTuple):
    label: str
    id: int | None
    style: str  # its colour, and any mark
    caption: str  # the text under it


class _Cluster(NamedTuple):
    """A run of chips that ends between characters, and the text that they spell."""

    chips: list[_Chip]
    text: str


class _Piece(NamedTuple):
    """A cluster on its way to HTML."""

    opening: str  # a tag, as far as the styles that place it
    text: str
    under: str  # HTML
    width_under: float
    height_under: int


def chips_html(
    labels: Sequence[str],
    ids: Sequence[int] | None = None,
    *,
    marked: Container[int | None] = (),
    marked_places: Container[int] = (),
    with_ids: bool = False,
) -> str:
    """Draw tokens as chips. Those that share a character stand together under it.

    The chips are plain inline text, and all else hangs under them, outside the line. So the browser orders each line
    as it would the text itself. Inline styles survive in untrusted notebooks, and `<code>` keeps MathJax away.
    """
    chips = []
    for place, label in enumerate(labels[:_MAX_CHIPS]):
        id = None if ids is None else ids[place]
        style = f"border-radius:4px;background:hsla({_HUES[place % len(_HUES)]},75%,55%,.24)"
        if (id is not None and id in marked) or place in marked_places:
            style += f";{_MARKED_STYLE}"
        chips.append(_Chip(label, id, style, str(id) if with_ids else ""))

    id_height = _ID_HEIGHT if with_ids else 0
    lines = [_with_whole_numbers(line, with_ids) for line in _lines(chips)]
    depth = id_height  # the height of what hangs under the text
    if any(len(cluster.chips) > 1 for line in lines for cluster in line):
        depth += _BYTES_HEIGHT

    blocks = [_line_html(line, id_height) for line in lines]
    if len(labels) > _MAX_CHIPS:
        blocks.append(f"… and {len(labels) - _MAX_CHIPS:,} more")
    spacing = f"line-height:{_LINE_HEIGHT + depth}px;position:relative;top:-{depth // 2}px"
    return f'<code style="{_WHOLE_STYLE};{spacing}">{"".join(blocks)}</code>'


def _lines(chips: Sequence[_Chip]) -> list[list[_Cluster]]:
    lines: list[list[_Cluster]] = [[]]
    for cluster in _clusters(chips):
        lines[-1].append(cluster)
        if "\n" in cluster.text:
            lines.append([])
    return lines


def _text_of(line: Sequence[_Cluster]) -> str:
    return "".join(cluster.text for cluster in line)


def _with_whole_numbers(line: list[_Cluster], with_ids: bool) -> list[_Cluster]:
    """Among right-to-left text nothing can hang within a number, so its tokens stand together under it."""
    has_boxes = with_ids or any(len(cluster.chips) > 1 for cluster in line)
    if not has_boxes or not has_right_to_left(_text_of(line)):
        return line
    within = places_within_numbers(_text_of(line))
    joined: list[_Cluster] = []
    place = 0
    for cluster in line:
        if place in within:
            joined[-1] = _Cluster(joined[-1].chips + cluster.chips, joined[-1].text + cluster.text)
        else:
            joined.append(cluster)
        place += len(cluster.text)
    return joined


def _line_html(line: Sequence[_Cluster], id_height: int) -> str:
    has_two_ways = has_right_to_left(_text_of(line))
    parts = []
    before = ""
    for chips, text in line:
        piece = _whole_chip(chips[0], id_height) if len(chips) == 1 else _over_bytes(text, chips, id_height)
        parts.append(_anchored(piece, before) if has_two_ways and piece.under else _plain(piece))
        before += text
    return f'<span dir="auto" style="display:block;text-align:start">{"<wbr>".join(parts)}</span>'


def _whole_chip(chip: _Chip, id_height: int) -> _Piece:
    under = ""
    if chip.caption:
        look = f"font-size:{_ID_SIZE}px;line-height:{_ID_HEIGHT}px;opacity:.65"
        under = f'<span dir="ltr" style="{_UNDER_STYLE};{look}">{chip.caption}</span>'
    opening = f'<span class="wb-chip"{_title(chip)} style="{chip.style};'
    return _Piece(opening, chip.label, under, _width(chip.caption, _ID_SIZE), id_height)


def _over_bytes(text: str, chips: Sequence[_Chip], id_height: int) -> _Piece:
    """Draw a text with the tokens that share its characters under it."""
    parts = []
    total_width = 0.0
    for chip in chips:
        label = visible(chip.label, _MAX_CHIP_CHARS)
        width = max(_width(label, _BYTE_SIZE), _width(chip.caption, _ID_SIZE)) + _PADDING
        total_width += width + 1
        content = html.escape(label)
        if chip.caption:
            look = f"font-size:{_ID_SIZE}px;line-height:{_ID_HEIGHT}px;opacity:.65"
            content += f'<span style="display:block;{look}">{chip.caption}</span>'
        style = f"{chip.style};display:inline-block;vertical-align:top;margin-right:1px;min-width:{width:.0f}px"
        parts.append(f'<span class="wb-chip"{_title(chip)} style="{style}">{content}</span>')
    look = f"font-size:{_BYTE_SIZE}px;line-height:{_BYTES_HEIGHT - 1}px"
    under = f'<span dir="ltr" style="{_UNDER_STYLE};{look}">{"".join(parts)}</span>'
    return _Piece('<span style="', text, under, total_width - _PADDING, _BYTES_HEIGHT + id_height)


def _plain(piece: _Piece) -> str:
    room = _room(piece, piece.text, _PADDING)
    return f'{piece.opening}{room};{_flow(piece)}">{_in_line(piece.text)}{piece.under}</span>'


def _anchored(piece: _Piece, before: str) -> str:
    """A token may be torn in two where the direction changes, so what hangs under it keeps to one part."""
    text = piece.text[: _MAX_CHIP_CHARS + 1]
    if _STRAY_BYTE.search(text):
        return _plain(piece)
    (start, stop), mark, is_box_first = anchor_in(text, before)
    part = _in_line(text[start:stop])
    content = mark + piece.under + part if is_box_first else part + piece.under + mark
    inner = f'<span style="{_room(piece, text[start:stop], _PADDING / 2)}">{content}</span>'
    rest = _in_line(text[stop:_MAX_CHIP_CHARS]) + ("…" if stop <= _MAX_CHIP_CHARS < len(text) else "")
    padding = f"padding:1px {_PADDING // 2}px {piece.height_under + 1}px"
    return f'{piece.opening}{padding};{_flow(piece)}">{_in_line(text[:start])}{inner}{rest}</span>'


def _room(piece: _Piece, text: str, least_padding: float) -> str:
    """Return the style that keeps room for what hangs under a text."""
    lacking = max(piece.width_under - _width(visible(text, _MAX_CHIP_CHARS), _TEXT_SIZE), 0)
    return f"position:relative;padding:1px {least_padding + lacking / 2:.0f}px {piece.height_under + 1}px"


def _flow(piece: _Piece) -> str:
    breaking = "white-space:nowrap" if len(piece.text) <= _MAX_UNBROKEN_CHARS else "overflow-wrap:anywhere"
    return f"margin:0 1px;{breaking}"


def _width(text: str, font_size: int) -> float:
    return sum(map(char_width, text)) * _CHAR_WIDTH * font_size


def _title(chip: _Chip) -> str:
    return "" if chip.id is None else f' title="id {chip.id}"'


def _in_line(text: str) -> str:
    """Write the text as `visible` does, in HTML. Escapes are set apart, so their Latin letters turn nothing round."""
    parts = []
    for number, piece in enumerate(_STRAY_BYTE.split(text[:_MAX_CHIP_CHARS])):
        if number % 2:
            parts.append(f'<span dir="ltr">\\x{piece}</span>')
        else:
            parts += map(_char_in_line, piece)
    return "".join(parts) + ("…" if len(text) > _MAX_CHIP_CHARS else "")


def _char_in_line(char: str) -> str:
    shown = visible_char(char)
    if len(shown) == 1:
        return html.escape(shown)
    return f'<span dir="ltr">{shown}</span>{char if char in _DIRECTION_MARKS else ""}'


def _clusters(chips: Sequence[_Chip]) -> Iterator[_Cluster]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    members: list[_Chip] = []
    text = ""
    for chip in chips:
        text += decoder.decode(bytes_of(chip.label))
        members.append(chip)
        unfinished_bytes, _ = decoder.getstate()
        if not unfinished_bytes or len(members) == _MAX_CLUSTER_LABELS:
            yield _Cluster(members, text)
            members = []
            text = ""
    if members:
        yield _Cluster(members, text)
