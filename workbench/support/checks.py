"""The checks that a caller's values pass before any kernel runs."""

from collections.abc import Collection, Iterable, Iterator
from numbers import Integral
from typing import Any

from workbench.support.limits import MAX_VOCAB_ATOMS
from workbench.support.messages import ConfigError, InputError, Part


class _Inherited:
    def __repr__(self) -> str:
        return "<inherited>"


INHERITED: Any = _Inherited()
"""The default of an argument for which None has a meaning of its own."""


def whole_number(name: Part, value: object, low: int, high: int, error: type[InputError] = InputError) -> int:
    """Return `value` as an int within `low`..`high`. Booleans and floats are refused, NumPy integers are not."""
    if type(value) is int:
        number = value
    elif isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
    else:
        raise error(name, f" must be a whole number, not {value!r:.60}")
    if not low <= number <= high:
        raise error(name, f" is {number:,}, outside {low:,}–{high:,}")
    return number


def one_of(name: Part, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise InputError(name, f" is {value!r:.60}; choose one of {', '.join(options)}")
    return value


def true_or_false(name: Part, value: object) -> bool:
    if as_plain(value) is not True and as_plain(value) is not False:
        raise InputError(name, f" is {value!r:.60}; it must be True or False")
    return bool(value)


def check_vocab_atoms(n_atoms: int, place: str) -> None:
    if n_atoms > MAX_VOCAB_ATOMS:
        raise ConfigError(f"{place}: the tokens expand to more than the limit of {MAX_VOCAB_ATOMS:,} atoms")


def as_plain(value: object) -> object:
    """Turn an array or a tensor into lists of Python numbers. Anything else is returned as it is."""
    return value.tolist() if hasattr(value, "tolist") else value


def reusable(value: object) -> Any:
    """Turn an iterator into a list, for an argument that is read more than once. Anything else stays as it is."""
    return list(value) if isinstance(value, Iterator) else value


def id_list(ids: object) -> list[int]:
    """Return the token ids of a list, array or tensor as Python ints."""
    given = as_plain(ids)
    if type(given) is not list and (isinstance(given, str | bytes) or not isinstance(given, Iterable)):
        raise ValueError(f"expected a sequence of token ids, not {ids!r:.60}")
    values = list(given)
    if set(map(type, values)) <= {int}:
        return values
    numbered = enumerate(map(as_plain, values))  # they may be the elements of a tensor
    return [whole_number(f"the id at position {at}", id, -(2**62), 2**62) for at, id in numbered]
