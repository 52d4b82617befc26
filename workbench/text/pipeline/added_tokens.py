"""Added tokens, special or not, which are found in the text as they stand and never merged.

This file has what one is, how callers ask for special ones, and how they are found.
"""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from workbench.kernels.jit import helper, int64, kernel, uint64
from workbench.kernels.utf8 import decode_at
from workbench.support.arrays import Array, byte_array, joined
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import InputError, Setting
from workbench.support.utf8 import utf8
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.unicode import after_spaces, before_spaces, decode_before, look_up
from workbench.text.split.charsets import matched_by

ROLES = ("pad", "bos", "eos", "unk", "sep", "cls", "mask")
TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")
"""The keys under which transformers lists special tokens that have no role."""

# The kernel takes a token's flags as these bits.
_SPECIAL = 1
_LSTRIP = 2
_RSTRIP = 4
_SINGLE_WORD = 8

_MAX_PREFIXES = 32  # Python's `re` is slower than the kernel at finding more.
_PREFIX_BYTES = 4
_STRIDE = 256  # The kernel passes over so many bytes at once, where no token can start.


class AddedToken(NamedTuple):
    """A token and how it is matched in text. The vocabulary has its id. Only imported ones depart from the defaults."""

    text: str
    special: bool = True  # A token that is not special is matched even with `special=False`.
    lstrip: bool = False  # It swallows the white space before it.
    rstrip: bool = False  # It swallows the white space after it.
    normalized: bool = False  # It is looked for in what the others leave, once that and the token are normalized.
    single_word: bool = False  # It is not matched next to a letter, a digit or an underscore.
    verbatim: bool = False  # Though it is looked for in normalized text, the token itself is not normalized.
    matched: bool = True  # A token that is not matched is never read from text.

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "AddedToken":
        token = cls(**saved)
        if not isinstance(token.text, str) or not all(isinstance(flag, bool) for flag in token[1:]):
            raise ValueError(f"a special token needs a text, and flags that are true or false: {saved!r:.200}")
        return token

    def to_json(self) -> dict[str, object]:
        """Return the token's fields. The last three, which are rare, are left out at their defaults."""
        saved = self._asdict()
        for flag in ("single_word", "verbatim", "matched"):
            if saved[flag] == self._field_defaults[flag]:
                del saved[flag]
        return saved


SpecialTokensLike = Iterable[str] | Mapping[str, int] | Mapping[str, str]
"""A caller's `special_tokens=`: their texts, a map from text to id, or a map from a role like "eos_token" to text."""


class SpecialTokenSpec(NamedTuple):
    """The special tokens that a caller asks for, with the ids and the roles that the caller states."""

    texts: list[str]
    ids: dict[str, int]
    roles: dict[str, str]


def parse_special_tokens(special_tokens: SpecialTokensLike | None, lowest_id: int = 0) -> SpecialTokenSpec:
    """Check a caller's `special_tokens=`."""
    if not isinstance(special_tokens, Mapping):
        texts = [] if special_tokens is None else checked_token_texts(Setting("special_tokens"), special_tokens)
        return SpecialTokenSpec(texts, {}, {})
    spec = _from_mapping(special_tokens, lowest_id)
    checked_token_texts(Setting("special_tokens"), spec.texts)
    return spec


def checked_token_texts(name: Setting | str, given: Iterable[str]) -> list[str]:
    """Check the texts of some added tokens. A set is sorted, so that the ids do not depend on its order."""
    if isinstance(given, str):
        raise InputError(name, f" must be a list; write [{given!r}]")
    texts = list(map(_valid_text, given))
    if "" in texts or len(set(texts)) < len(texts):
        raise InputError(name, f" must be distinct and not empty: {texts!r:.200}")
    return sorted(texts) if isinstance(given, set | frozenset) else texts


def _from_mapping(given: Mapping[str, object], lowest_id: int) -> SpecialTokenSpec:
    texts = []
    ids = {}
    roles = {}
    for key, value in given.items():
        if key in TOKEN_LISTS and isinstance(value, list | tuple | Set):
            texts += parse_special_tokens(value).texts
        elif isinstance(value, str):
            texts.append(_valid_text(value))
            roles[_role(key, value)] = texts[-1]
        else:
            texts.append(_valid_text(key))
            if value is not None:
                ids[texts[-1]] = whole_number(f"the id of {key!r:.60}", value, lowest_id, MAX_VOCAB_SIZE - 1)
    if len(set(ids.values())) < len(ids):
        raise ValueError(f"two special tokens have the same id: {ids!r:.200}")
    return SpecialTokenSpec(list(dict.fromkeys(texts)), ids, roles)  # Two roles may name one token.


def _role(key: str, text: str) -> str:
    role = key.removesuffix("_token")
    if role not in ROLES:
        raise InputError(
            Setting("special_tokens"),
            f" maps {key!r:.60} to {text!r:.60}; map a token to its id, "
            f"or one of {', '.join(f'{role}_token' for role in ROLES)} to a token",
        )
    return role


def _valid_text(token: str) -> str:
    """Return a token as it is found in text, where a lone surrogate has become U+FFFD."""
    return utf8(token).decode()


class TokenMatches(NamedTuple):
    """The added tokens that were found in a text. Each field is int64[matches]."""

    numbers: Array  # the indices among the pipeline's added tokens
    starts: Array
    stops: Array
    cut_starts: Array  # the edges that include the white space which a token swallows
    cut_stops: Array


class AddedTokenMatcher:
    """A finder of added tokens: the leftmost first, and the longest there. Its time hardly grows with their number.

    It looks for `tokens[number]` as `spellings[number]`. Of two that are spelled alike, a special one wins.
    The kernels take the spellings in sorted order, in these arrays:

    spellings  uint8[bytes]       all spellings, joined
    edges      int64[tokens + 1]  where each starts
    flags      uint8[tokens]
    openings   uint8[256 * 256]   for any two bytes, whether a token starts with both, or is the first alone
    is_word    uint8[code points] whether each is a word character, or nothing if no token is `single_word`
    """

    def __init__(self, tokens: Sequence[AddedToken], spellings: Mapping[int, bytes]) -> None:
        numbers: dict[bytes, int] = {}
        for number in sorted(spellings, key=lambda number: not tokens[number].special):
            numbers.setdefault(spellings[number], number)
        in_order = sorted(numbers.keys() - {b""})
        self.longest = max(map(len, in_order), default=0)  # the size in bytes of the longest spelling
        self._numbers = np.array([numbers[spelling] for spelling in in_order], np.int64)
        self.first_bytes = list({spelling[0] for spelling in in_order})
        self._prefixes = _prefix_pattern(in_order)
        data, ends = joined(in_order)
        flags = np.array([_flags(tokens[numbers[spelling]]) for spelling in in_order], np.uint8)
        is_word = _word_table() if (flags & _SINGLE_WORD).any() else flags[:0]
        self._tables = data, np.concatenate([[0], ends]), flags, _openings(in_order), is_word

    def may_find(self, text: bytes) -> bool:
        """Take a quick look at a short text. If this returns False, the text holds none of the tokens."""
        if not self.longest:
            return False
        return self._prefixes is None or self._prefixes.search(text) is not None

    def find(self, data: Array, ends: Array, special: bool) -> TokenMatches:
        """Find the tokens in each segment. Special ones are passed over unless `special` is set."""
        n_found = len(data) // 16 + 16  # This is a guess. If it is too low, the first try gives the true number.
        while True:
            found = np.empty((len(TokenMatches._fields), n_found), np.int64)
            n_found = _find(data, ends, *self._tables, special, found)
            if n_found <= found.shape[1]:
                break
        tokens, starts, stops, cut_starts, cut_stops = found[:, :n_found]
        np.minimum(cut_stops[:-1], cut_starts[1:], out=cut_stops[:-1])  # A token may lie in swallowed white space.
        return TokenMatches(self._numbers[tokens], starts, stops, cut_starts, cut_stops)

    def cut(self, block: Block, special: bool) -> Block:
        """Return the block with marks in place of the tokens."""
        if not self.longest:
            return block
        found = self.find(block.data, block.ends, special)
        if len(found.numbers) == 0:
            return block
        block = block.marked(found.cut_starts, found.numbers, (found.starts, found.stops))
        return block.without((found.cut_starts, found.cut_stops))

    def is_near(self, data: bytes | bytearray, place: int) -> bool:
        """Tell whether a token touches or crosses this place, or the byte next to it."""
        low = max(place - self.longest - 1, 0)
        window = bytes(data[low : place + self.longest + 1])
        if not self.may_find(window):
            return False
        spellings, edges = self._tables[:2]
        return bool(_touches(byte_array(window), place - low, spellings, edges))


def _flags(token: AddedToken) -> int:
    return _SPECIAL * token.special | _LSTRIP * token.lstrip | _RSTRIP * token.rstrip | _SINGLE_WORD * token.single_word


def _prefix_pattern(spellings: list[bytes]) -> re.Pattern[bytes] | None:
    """Compile a search for the tokens' first bytes, if they are few. `re` is best at it if they all start alike."""
    prefixes = spellings if len(spellings) <= _MAX_PREFIXES else {spelling[:_PREFIX_BYTES] for spelling in spellings}
    if len(prefixes) > _MAX_PREFIXES:
        return None
    return re.compile(b"|".join(map(re.escape, prefixes)))


def _openings(spellings: list[bytes]) -> Array:
    openings = np.zeros((256, 256), np.uint8)
    for start in {spelling[:2] for spelling in spellings}:
        openings[tuple(start)] = True
    return openings.ravel()


@cache
def _word_table() -> Array:
    return matched_by(r"\w").mask().view(np.uint8)


@helper
def _first_above(spellings: Array, edges: Array, low: int, high: int, depth: int, byte: int) -> int:
    """Find the first token whose byte at `depth` is above this one, among some that agree before it and have one."""
    while low < high:
        middle = (low + high) >> 1
        if spellings[edges[middle] + depth] > byte:
            high = middle
        else:
            low = middle + 1
    return low


@helper
def _longest_at(data: Array, at: int, stop: int, spellings: Array, edges: Array) -> int:
    """Return the index of the longest token that starts at `at`, or -1."""
    longest = -1
    low = int64(0)
    high = len(edges) - 1
    for depth in range(stop - at):
        byte = int64(data[at + depth])
        high = _first_above(spellings, edges, low, high, depth, byte)
        low = _first_above(spellings, edges, low, high, depth, byte - 1)
        if low == high:
            break
        if edges[low + 1] - edges[low] == depth + 1:
            longest = low
            low += 1
    return longest


@helper
def _may_open(data: Array, start: int, stop: int, spellings: Array, edges: Array) -> bool:
    """Tell whether any of these bytes lies between the first bytes of the first token and of the last."""
    lowest = spellings[0]
    highest = spellings[edges[-2]]
    is_any = False
    for at in range(start, stop):  # This compiles to vector instructions.
        byte = data[uint64(at)]
        is_any |= (lowest <= byte) & (byte <= highest)
    return is_any


@helper
def _is_in_word(data: Array, low: int, start: int, stop: int, high: int, is_word: Array) -> bool:
    """Tell whether a word character adjoins a span, within the segment from `low` to `high`."""
    if start > low and look_up(is_word, decode_before(data, low, start)[0]):
        return True
    return stop < high and look_up(is_word, decode_at(data, stop, high)[0]) > 0


@kernel
def _find(
    data: Array,
    ends: Array,
    spellings: Array,
    edges: Array,
    flags: Array,
    openings: Array,
    is_word: Array,
    special: bool,
    found: Array,
) -> int:
    """Fill `found`, int64[5, room], as far as there is room. Return the number of tokens, which may be more."""
    n_found = 0
    at = int64(0)
    for end in ends:
        segment_start = at
        taken_stop = at  # the end of the last token, with its white space
        while at < end:
            if at % _STRIDE == 0 and not _may_open(data, at, min(at + _STRIDE, end), spellings, edges):
                at = min(at + _STRIDE, end)
                continue
            start = at
            at += 1
            if not openings[uint64(int64(data[uint64(start)]) << 8 | data[uint64(min(at, end - 1))])]:
                continue
            token = _longest_at(data, start, end, spellings, edges)
            if token < 0:
                continue
            at = start + edges[token + 1] - edges[token]
            if flags[token] & _SPECIAL and not special:
                continue
            if flags[token] & _SINGLE_WORD and _is_in_word(data, segment_start, start, at, end, is_word):
                continue
            cut_start = start
            if flags[token] & _LSTRIP:
                cut_start = max(before_spaces(data, taken_stop, start), taken_stop)
            cut_stop = at
            if flags[token] & _RSTRIP:
                cut_stop = taken_stop if at < taken_stop else after_spaces(data, at, end)
            if cut_start >= cut_stop:  # All of it was swallowed.
                continue
            if n_found < found.shape[1]:
                found[0, n_found] = token
                found[1, n_found] = start
                found[2, n_found] = at
                found[3, n_found] = cut_start
                found[4, n_found] = cut_stop
            n_found += 1
            taken_stop = cut_stop
    return n_found


@kernel
def _touches(data: Array, place: int, spellings: Array, edges: Array) -> bool:
    for start in range(min(place + 2, len(data))):
        token = _longest_at(data, start, len(data), spellings, edges)
        if token >= 0 and start + edges[token + 1] - edges[token] >= place - 1:
            return True
    return False
