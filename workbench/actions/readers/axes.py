"""Which axis of an array holds the episodes, which the steps, and which the dimensions."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from workbench.actions.checks import as_array
from workbench.actions.episodes import Episodes, as_episodes
from workbench.actions.readers.recording import Place
from workbench.files.stored_arrays import StoredArray, refuse_steps_as_columns

STEPS_FIRST = "steps,dimensions"
STEPS_LAST = "dimensions,steps"
EPISODES_FIRST = "episodes,steps,dimensions"
AXES = (STEPS_FIRST, STEPS_LAST, EPISODES_FIRST)

N_ARMS = 2


def arranged(place: Place, name: str, array: StoredArray, axes: str | None, *, is_by_step: bool) -> StoredArray:
    """Return the array as `[steps]`, `[steps, dimensions]` or `[episodes, steps, dimensions]`.

    It `is_by_step` if it lies where a row is usually a step: in a table, in an episode's group or beside episode ends.
    """
    shape = array.shape
    if len(shape) < 2:
        return array
    if axes == STEPS_LAST:
        return StoredArray((*shape[:-2], shape[-1], shape[-2]), array.dtype, lambda: array.read().swapaxes(-1, -2))
    if axes == EPISODES_FIRST:
        return _reshaped(array, (*shape[:2], math.prod(shape[2:])))
    if not is_by_step or len(shape) == 2:
        return array
    if axes is None and not _is_one_step(shape[1:]):
        raise ValueError(
            f"{place}: each row of {name!r} has the shape {shape[1:]}. If a row is a chunk or an episode, pass "
            f"axes={EPISODES_FIRST!r}; if it is one step of {math.prod(shape[1:]):,} dimensions, axes={STEPS_FIRST!r}"
        )
    return _reshaped(array, (shape[0], math.prod(shape[1:])))


def arranged_in_memory(arrays: Any, axes: str | None, names: Sequence[str] | None) -> Episodes:
    """Return the episodes of one array or of several."""
    is_checked = isinstance(arrays, Episodes) and axes != STEPS_LAST
    if is_checked or not isinstance(arrays, Iterable) or hasattr(arrays, "keys"):
        return as_episodes(arrays)  # which explains what is no array
    items = list(arrays)
    is_one_episode = bool(items) and len(_shape(items[0])) < 2 and _shape(items[0]) != (0,)
    several = [items] if is_one_episode else items
    if axes is None:
        refuse_steps_as_columns("the arrays", [_shape(each) for each in several], names)
    return Episodes([as_array(each).T for each in several] if axes == STEPS_LAST else several)


def _shape(values: Any) -> tuple[int, ...]:
    """Measure along the first entries, so that ragged lists are left for `Episodes` to explain."""
    if hasattr(values, "shape"):
        return tuple(values.shape)
    if not isinstance(values, Sequence) or isinstance(values, str):
        return ()
    return (len(values), *(_shape(values[0]) if values else ()))


def _is_one_step(shape: tuple[int, ...]) -> bool:
    """A row is one step if it is a vector, or one for each of two arms. More vectors may be a chunk's steps."""
    return math.prod(shape[:-1]) <= N_ARMS


def _reshaped(array: StoredArray, shape: tuple[int, ...]) -> StoredArray:
    return StoredArray(shape, array.dtype, lambda: array.read().reshape(shape))
