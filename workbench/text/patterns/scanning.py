"""The named split patterns, as scanners over UTF-8 bytes.

Each `_..._piece` function returns where the piece that starts at `at` ends, trying the alternatives
in the order of its pattern. A byte that is not valid UTF-8 is one character of no class: "other".
"""

from functools import cache

import numpy as np
import regex

from workbench.kernels.jit import helper, inlined, int64, kernel, load_word, trailing_zeros, uint64
from workbench.support.checks import Array

GPT2, GPT2_DIGITS, CL100K, O200K, ASCII = range(5)

_LETTER, _NUMBER, _SPACE, _OTHER, _NEWLINE = 1, 2, 4, 8, 16
_UPPER, _LOWER = 32, 64  # o200k's two classes; caseless letters and marks are in both
_EACH_BYTE = 0x0101010101010101
_BLANK, _APOSTROPHE, _SLASH, _LF = b" '/\n"


@cache
def character_classes() -> Array:
    """The flags of every code point, as the `regex` package classes it."""
    flags = {
        r"[\p{Lu}\p{Lt}]": _LETTER | _UPPER,
        r"\p{Ll}": _LETTER | _LOWER,
        r"[\p{Lm}\p{Lo}]": _LETTER | _UPPER | _LOWER,
        r"\p{M}": _OTHER | _UPPER | _LOWER,
        r"\p{N}": _NUMBER,
        r"\s": _SPACE,
    }
    classes = np.full(0x110000, _OTHER, np.uint8)
    for first, stop in ((0, 0x40000), (0xE0000, 0xE1000)):  # the rest is unassigned or private
        text = np.arange(first, stop, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
        for pattern, flag in flags.items():
            for run in regex.finditer(pattern + "+", text):
                classes[first + run.start() : first + run.end()] = flag
    classes[[10, 13]] |= _NEWLINE
    return classes


@inlined
def _char(data: Array, at: int, stop: int, classes: Array) -> tuple[int, int]:
    """The flags of the character at `at`, and where it ends. Past the end there are no flags."""
    if at >= stop:
        return 0, at
    lead = int64(data[at])
    if lead < 0x80:
        return int64(classes[lead]), at + 1
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or lead > 0xF4 or at + width > stop:
        return _OTHER, at + 1
    code = lead & (0x7F >> width)
    for tail in range(at + 1, at + width):
        if data[tail] & 0xC0 != 0x80:
            return _OTHER, at + 1
        code = code << 6 | int64(data[tail] & 0x3F)
    if (width == 3 and code < 0x800) or (width == 4 and not 0x10000 <= code < 0x110000):
        return _OTHER, at + 1
    return int64(classes[code]), at + width


@inlined
def _n_ascii_letters(word: int) -> int:
    """How many of eight bytes are ASCII letters, from the first on, found without a branch."""
    lower = word & 0x7F * _EACH_BYTE | 0x20 * _EACH_BYTE
    from_a, past_z = lower + (0x80 - 97) * _EACH_BYTE, lower + (0x80 - 123) * _EACH_BYTE
    return trailing_zeros((~from_a | past_z | word) & _EACH_BYTE << 7) >> 3


@inlined
def _run(data: Array, at: int, stop: int, classes: Array, wanted: int) -> int:
    if wanted == _LETTER and at + 8 <= stop:
        at += _n_ascii_letters(load_word(data, at))
    while True:
        flags, end = _char(data, at, stop, classes)
        if not flags & wanted:
            return at
        at = end


@inlined
def _char_start(data: Array, end: int) -> int:
    while end > 1 and data[end - 1] & 0xC0 == 0x80:
        end -= 1
    return end - 1


@helper
def _contraction(data: Array, at: int, stop: int, mode: int) -> int:
    """The end of 's, 'd, 'm, 't, 'll, 've or 're at `at`, or else `at`."""
    if at + 1 >= stop or data[at] != _APOSTROPHE:
        return at
    first, second = data[at + 1], data[at + 2] if at + 2 < stop else 0
    if mode in (CL100K, O200K) and first == 0xC5 and second == 0xBF:  # the long s folds to s
        return at + 3
    if mode >= CL100K:
        first, second = first | 32, second | 32
    if first in (115, 100, 109, 116):
        return at + 2
    return at + 3 if (first == 108 and second == 108) or (first in (118, 114) and second == 101) else at


@inlined
def _white_space(data: Array, at: int, stop: int, classes: Array, mode: int) -> int:
    end = _run(data, at, stop, classes, int64(_SPACE))
    if mode == O200K or end < stop:
        for last in range(end - 1, at - 1, -1):
            if data[last] == 10 or data[last] == 13:
                return last + 1
    if end == stop:
        return end
    last = _char_start(data, end)  # the last one goes with what follows
    return last if last > at else end


def _gpt2_move(mode: int, state: int, symbol: int) -> int:
    """The next state, and flags. A state is the last symbol, and whether white space came before it."""
    last, spaces_before = _SYMBOLS[state >> 1], state & 1
    kind, last_kind = (char.replace(" ", "\t").replace("'", "!") for char in (_SYMBOLS[symbol], last))
    stands_alone = kind == "0" and mode == GPT2_DIGITS
    follows_spaces = last_kind == "\t" and kind != "\t" and not stands_alone
    # The last of some white space goes with what follows if it is a blank, and else is a piece.
    starts_piece = (kind != last_kind or stands_alone) and not (follows_spaces and last == " ")
    flags = _CUT_BEFORE_LAST * (follows_spaces and spaces_before) | _CUT * (starts_piece and last != "^")
    flags |= _MAY_CONTRACT * (starts_piece and _SYMBOLS[symbol] == "'")
    return flags | symbol << 1 | (last_kind == "\t")


# A symbol of each kind: the start, letter, number, white space, blank, other, apostrophe, and a contraction's end.
_SYMBOLS = "^a0\t !'$"
_CUT, _CUT_BEFORE_LAST, _MAY_CONTRACT = 16, 32, 64
_GPT2_MOVES = np.array(
    [[[_gpt2_move(mode, state, symbol) for symbol in range(8)] for state in range(16)] for mode in (GPT2, GPT2_DIGITS)],
    np.uint8,
)
_ASCII_SYMBOLS = np.array(
    [
        _SYMBOLS.index(
            char
            if char in " '"
            else "a"
            if char.isalpha()
            else "0"
            if char.isdigit()
            else "\t"
            if char in "\t\n\v\f\r"
            else "!"
        )
        for char in map(chr, range(128))
    ],
    np.uint8,
)


@helper
def _scan_gpt2(data: Array, first: int, stop: int, classes: Array, mode: int, ends: Array, n_done: int) -> int:
    """A state machine, which has no branch to mispredict: ends are always written, and counted only if real."""
    moves, at, last, n_ends, state = _GPT2_MOVES[mode], uint64(first), uint64(first), uint64(n_done), uint64(0)
    while at < uint64(stop):
        if data[at] < 0x80:
            symbol, end = uint64(_ASCII_SYMBOLS[data[at]]), at + uint64(1)
        else:
            flags, after = _char(data, int64(at), stop, classes)
            symbol, end = (
                uint64(1 if flags & _LETTER else 2 if flags & _NUMBER else 3 if flags & _SPACE else 5),
                uint64(after),
            )
        move = moves[state, symbol]
        ends[n_ends] = last
        n_ends += uint64(move & _CUT_BEFORE_LAST != 0)
        ends[n_ends] = at
        n_ends += uint64(move & _CUT != 0)
        last, at, state = at, end, uint64(move & 15)
        if move & _MAY_CONTRACT:
            after = _contraction(data, int64(last), stop, mode)
            if after > int64(last):
                at, state = uint64(after), uint64(7 << 1)
    ends[n_ends] = stop
    return int64(n_ends) + (stop > first)


@inlined
def _non_word(data: Array, at: int, stop: int, classes: Array, mode: int) -> int:
    """What cl100k and o200k share: up to three digits, punctuation with its line ends, white space."""
    flags, end = _char(data, at + (data[at] == _BLANK), stop, classes)
    if flags & _NUMBER and data[at] != _BLANK:
        for _ in range(2):
            flags, after = _char(data, end, stop, classes)
            end = after if flags & _NUMBER else end
        return end
    if flags & _OTHER:
        end = _run(data, end, stop, classes, int64(_OTHER))
        while end < stop and (data[end] == 10 or data[end] == 13 or (mode == O200K and data[end] == _SLASH)):
            end += 1
        return end
    return _white_space(data, at, stop, classes, mode)


@inlined
def _cl100k_piece(data: Array, at: int, stop: int, classes: Array, mode: int) -> int:
    end = _contraction(data, at, stop, mode) if data[at] == _APOSTROPHE else at
    if end > at:
        return end
    flags, end = _char(data, at, stop, classes)
    if not flags & (_NUMBER | _NEWLINE):
        word_end = _run(data, end, stop, classes, int64(_LETTER))
        if flags & _LETTER or word_end > end:
            return word_end
    return _non_word(data, at, stop, classes, mode)


@inlined
def _o200k_piece(data: Array, at: int, stop: int, classes: Array, mode: int) -> int:
    first, after_first = _char(data, at, stop, classes)
    if not first & (_NUMBER | _NEWLINE):
        start = end = at if first & _LETTER else after_first
        lower_end = after_first if first & _OTHER and first & _LOWER else 0  # a mark is a word by itself
        flags, after = _char(data, end, stop, classes)
        while flags & _UPPER:
            end, lower_end = after, after if flags & _LOWER else lower_end
            flags, after = _char(data, end, stop, classes)
        if flags & _LOWER:
            lower_end = _run(data, after, stop, classes, int64(_LOWER))
        if lower_end or end > start:
            end = lower_end or end
            return _contraction(data, end, stop, mode) if end < stop and data[end] == _APOSTROPHE else end
    return _non_word(data, at, stop, classes, mode)


@inlined
def _is_ascii_word(byte: int, classes: Array) -> bool:
    return byte >= 0x80 or classes[byte] & (_LETTER | _NUMBER) != 0


@inlined
def _ascii_piece(data: Array, at: int, stop: int, classes: Array, mode: int) -> int:
    end = _contraction(data, at, stop, mode)
    if end > at:
        return end
    while end < stop and data[end] == _BLANK:
        end += 1
    is_word = end < stop and _is_ascii_word(data[end], classes)
    while end < stop and data[end] != _BLANK and _is_ascii_word(data[end], classes) == is_word:
        end += 1
    return end


@kernel
def scan(data: Array, segment_ends: Array, classes: Array, mode: int, piece_ends: Array) -> int:
    """Split each segment on its own. Fills in `piece_ends`, which has a spare place, and returns how many there are."""
    at, n_pieces = int64(0), int64(0)
    for stop in segment_ends:
        if mode <= GPT2_DIGITS:
            n_pieces, at = _scan_gpt2(data, at, stop, classes, mode, piece_ends, n_pieces), stop
        while at < stop:
            if mode == CL100K:
                at = _cl100k_piece(data, at, stop, classes, mode)
            elif mode == O200K:
                at = _o200k_piece(data, at, stop, classes, mode)
            else:
                at = _ascii_piece(data, at, stop, classes, mode)
            piece_ends[n_pieces] = at
            n_pieces += 1
    return n_pieces


@kernel
def last_safe_cut(data: Array, low: int, high: int, classes: Array, mode: int) -> int:
    """The last place in (low, high] where valid UTF-8 can be cut without changing a piece, or 0."""
    stop = len(data)
    for cut in range(min(high, stop - 1), max(low, 1), -1):
        if data[cut] & 0xC0 == 0x80:
            continue
        before = _char(data, _char_start(data, cut), stop, classes)[0]
        after = _char(data, cut, stop, classes)[0]
        if data[cut] == _BLANK and not before & _SPACE:
            return cut
        ends_word = before & (_LETTER | _NUMBER) and not after & (_LETTER | _NUMBER | _LOWER)
        if ends_word and data[cut] != _APOSTROPHE and (mode != ASCII or data[cut] < 0x80):
            return cut
        starts_line = data[cut - 1] == _LF and not after & _SPACE and data[cut] != _SLASH and mode != ASCII
        if starts_line and not _char(data, _char_start(data, cut - 1), stop, classes)[0] & _SPACE:
            return cut
    return 0
