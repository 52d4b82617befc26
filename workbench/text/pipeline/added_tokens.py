"""Added tokens, special or not, which are found in the text as they stand and never merged."""

import re
from collections.abc import Iterable, Mapping, Set
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from workbench.kernels.jit import helper, int64, kernel, uint64
from workbench.kernels.utf8 import decode_at
from workbench.support.arrays import Array, byte_array, joined
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.utf8 import utf8
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.unicode import N_CODES, after_spaces, before_spaces, codes_in, decode_before, look_up

ROLES = ("pad", "bos", "eos", "unk", "sep", "cls", "mask")
TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")
"""The keys under which transformers lists special tokens that have no role."""

SpecialTokensLike = Iterable[str] | Mapping[str, int] | Mapping[str, str]
"""As a caller gives them: their texts, a map from text to id, or a map from a role such as "eos_token" to text."""


class AddedToken(NamedTuple):
    """How a token is matched in a text. The vocabulary has its id. Only imported ones depart from the defaults."""

    text: str
    special: bool = True  # if not, it is matched even with `special=False`
    lstrip: bool = False  # it swallows the white space before it
    rstrip: bool = False
    normalized: bool = False  # it is looked for in what the others leave, once that and the token are normalized
    single_word: bool = False  # it is not matched next to a letter, a digit or an underscore
    verbatim: bool = False  # though `normalized`, it is looked for as it stands
    matched: bool = True  # if not, it is never read from text

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "AddedToken":
        token = cls(**saved)
        if not isinstance(token.text, str) or not all(isinstance(flag, bool) for flag in token[1:]):
            raise ValueError(f"a special token needs a text, and flags that are true or false: {saved!r:.200}")
        return token

    def to_json(self) -> dict[str, object]:
        """The later flags are left out at their defaults, so that format 1 can hold an ordinary token."""
        defaults = self._field_defaults
        entries = self._asdict().items()
        return {key: value for key, value in entries if key in FORMAT_1_FIELDS or value != defaults[key]}


FORMAT_1_FIELDS = AddedToken._fields[:5]


class SpecialTokenSpec(NamedTuple):
    """A caller's special tokens, checked."""

    texts: list[str]
    ids: dict[str, int]  # those that were stated
    roles: dict[str, str]


def parse_special_tokens(special_tokens: SpecialTokensLike | None, lowest_id: int = 0) -> SpecialTokenSpec:
    if isinstance(special_tokens, str):
        raise ValueError(f"special_tokens must be a list; write [{special_tokens!r}]")
    if isinstance(special_tokens, Mapping):
        return _from_mapping(special_tokens, lowest_id)
    texts = [] if special_tokens is None else [_text(token) for token in special_tokens]
    is_unordered = isinstance(special_tokens, set | frozenset)
    return SpecialTokenSpec(_distinct(sorted(texts) if is_unordered else texts), {}, {})


def _from_mapping(given: Mapping[str, object], lowest_id: int) -> SpecialTokenSpec:
    texts: dict[str, None] = {}  # two roles may name one token
    ids = {}
    roles = {}
    for key, value in given.items():
        if key in TOKEN_LISTS and isinstance(value, list | tuple | Set):
            texts |= dict.fromkeys(parse_special_tokens(value).texts)
        elif isinstance(value, str):
            roles[_role(key, value)] = _text(value)
            texts[_text(value)] = None
        else:
            texts[_text(key)] = None
            if value is not None:
                ids[_text(key)] = whole_number(f"the id of {key!r:.60}", value, lowest_id, MAX_VOCAB_SIZE - 1)
    if len(set(ids.values())) < len(ids):
        raise ValueError(f"two special tokens have the same id: {ids!r:.200}")
    return SpecialTokenSpec(_distinct(list(texts)), ids, roles)


def _role(key: str, text: str) -> str:
    role = key.removesuffix("_token")
    if role not in ROLES:
        raise ValueError(
            f"special_tokens maps {key!r:.60} to {text!r:.60}; map a token to its id, "
            f"or one of {', '.join(f'{role}_token' for role in ROLES)} to a token"
        )
    return role


def _text(token: str) -> str:
    return utf8(token).decode()


def _distinct(texts: list[str]) -> list[str]:
    if "" in texts or len(set(texts)) < len(texts):
        raise ValueError(f"special tokens must be distinct and not empty: {texts!r:.200}")
    return texts


_SPECIAL = 1
_LSTRIP = 2
_RSTRIP = 4
_SINGLE_WORD = 8

_MAX_PREFIXES = 32  # beyond which Python's `re` is slower than the kernel
_PREFIX_BYTES = 4


class Wanted(NamedTuple):
    spelling: bytes
    number: int  # among the pipeline's added tokens
    token: AddedToken


class Found(NamedTuple):
    """By token that was found."""

    numbers: Array
    starts: Array
    stops: Array
    cut_starts: Array  # with the white space that it swallows
    cut_stops: Array


class AddedTokenMatcher:
    def __init__(self, wanted: Iterable[Wanted]) -> None:
        by_spelling: dict[bytes, Wanted] = {}
        for each in wanted:
            by_spelling.setdefault(each.spelling, each)
        spellings = sorted(by_spelling.keys() - {b""})
        tokens = [by_spelling[spelling].token for spelling in spellings]
        self.longest = max(map(len, spellings), default=0)
        self._numbers = np.array([by_spelling[spelling].number for spelling in spellings], np.int64)
        self._prefixes = _prefix_pattern(spellings)
        data, ends = joined(spellings)
        flags = np.array(list(map(_flags, tokens)), np.uint8)
        is_word = _word_table() if any(token.single_word for token in tokens) else flags[:0]
        self._tables = data, np.concatenate([[0], ends]), flags, _openings(spellings), is_word

    def may_find(self, text: bytes | memoryview) -> bool:
        """A quick look. If False, the text holds none of the tokens."""
        if not self.longest:
            return False
        return self._prefixes is None or self._prefixes.search(text) is not None

    def find(self, data: Array, ends: Array, special: bool) -> Found:
        """Without `special`, special tokens are passed over."""
        n_found = len(data) // 16 + 16  # a guess, and then the truth
        while True:
            found = np.empty((len(Found._fields), n_found), np.int64)
            n_found = _find(data, ends, *self._tables, special, found)
            if n_found <= found.shape[1]:
                break
        tokens, starts, stops, cut_starts, cut_stops = found[:, :n_found]
        np.minimum(cut_stops[:-1], cut_starts[1:], out=cut_stops[:-1])  # a token may lie in swallowed white space
        return Found(self._numbers[tokens], starts, stops, cut_starts, cut_stops)

    def cut(self, block: Block, special: bool) -> Block:
        """With marks in place of the tokens."""
        if not self.may_find(block.data.data):
            return block
        found = self.find(block.data, block.ends, special)
        if len(found.numbers) == 0:
            return block
        block = block.marked(found.cut_starts, found.numbers, (found.starts, found.stops))
        return block.without((found.cut_starts, found.cut_stops))

    def is_near(self, data: bytes | bytearray, place: int) -> bool:
        """Whether a token touches or crosses this place, or the byte next to it."""
        low = max(place - self.longest - 1, 0)
        window = bytes(data[low : place + self.longest + 1])
        if not self.may_find(window):
            return False
        spellings, edges = self._tables[:2]
        return bool(_touches(byte_array(window), place - low, spellings, edges))


def _flags(token: AddedToken) -> int:
    return _SPECIAL * token.special | _LSTRIP * token.lstrip | _RSTRIP * token.rstrip | _SINGLE_WORD * token.single_word


def _prefix_pattern(spellings: list[bytes]) -> re.Pattern[bytes] | None:
    """Finds the tokens' first bytes. `re` does that apply_short if they are few, and best if they all start alike."""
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
    table = np.zeros(N_CODES, np.uint8)
    table[codes_in(r"\w")] = True
    return table


@helper
def _first_above(spellings: Array, edges: Array, low: int, high: int, depth: int, byte: int) -> int:
    """Among tokens that agree before `depth` and are longer, the first whose byte there is above this one."""
    while low < high:
        middle = (low + high) >> 1
        if spellings[edges[middle] + depth] > byte:
            high = middle
        else:
            low = middle + 1
    return low


@helper
def _longest_at(data: Array, at: int, stop: int, spellings: Array, edges: Array) -> int:
    """The longest token that starts at `at`, or -1."""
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
def _is_in_word(data: Array, low: int, start: int, stop: int, high: int, is_word: Array) -> bool:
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
    """Fills in `found`, int64[5, room], as far as there is room. Returns how many tokens there are."""
    n_found = 0
    at = int64(0)
    for end in ends:
        segment_start = at
        taken_stop = at  # of the last token, with its white space
        while at < end:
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
            if cut_start >= cut_stop:  # all of it was swallowed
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


from workbench.text.pipeline.added_tokens import SpecialTokenSpec as Asked  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.added_tokens import SpecialTokensLike as SpecialTokens  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.added_tokens import parse_special_tokens as asked_for  # MOVED  # noqa  # fmt: skip  # isort: skip
