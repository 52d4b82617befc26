"""Added tokens, special or not, which are found in the text as they stand and never merged."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.utf8 import utf8

ROLES = ("pad", "bos", "eos", "unk", "sep", "cls", "mask")
TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")
"""The keys under which transformers lists special tokens that have no role."""

SpecialTokens = Iterable[str] | Mapping[str, int] | Mapping[str, str]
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


class Asked(NamedTuple):
    """A caller's special tokens, checked."""

    texts: list[str]
    ids: dict[str, int]  # those that were stated
    roles: dict[str, str]


def asked_for(special_tokens: SpecialTokens | None, lowest_id: int = 0) -> Asked:
    if isinstance(special_tokens, str):
        raise ValueError(f"special_tokens must be a list; write [{special_tokens!r}]")
    if isinstance(special_tokens, Mapping):
        return _from_mapping(special_tokens, lowest_id)
    texts = [] if special_tokens is None else [_text(token) for token in special_tokens]
    is_unordered = isinstance(special_tokens, set | frozenset)
    return Asked(_distinct(sorted(texts) if is_unordered else texts), {}, {})


def _from_mapping(given: Mapping[str, object], lowest_id: int) -> Asked:
    texts: dict[str, None] = {}  # two roles may name one token
    ids = {}
    roles = {}
    for key, value in given.items():
        if key in TOKEN_LISTS and isinstance(value, list | tuple | Set):
            texts |= dict.fromkeys(asked_for(value).texts)
        elif isinstance(value, str):
            roles[_role(key, value)] = _text(value)
            texts[_text(value)] = None
        else:
            texts[_text(key)] = None
            if value is not None:
                ids[_text(key)] = whole_number(f"the id of {key!r:.60}", value, lowest_id, MAX_VOCAB_SIZE - 1)
    if len(set(ids.values())) < len(ids):
        raise ValueError(f"two special tokens have the same id: {ids!r:.200}")
    return Asked(_distinct(list(texts)), ids, roles)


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
