"""Reading and checking the components of an ActionCodec2 configuration. Their fields keep its names."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.actions.checks import finite, positive
from workbench.support.checks import one_of, true_or_false, whole_number
from workbench.support.messages import InputError, parts_of

Numbers = tuple[float, ...]
"""A number for each dimension of a component."""

_FIELDS = (
    "dims",
    "space",
    "input_order",
    "primitive_order",
    "input_transform",
    "constraints",
    "distortion_limit",
    "primitive_selection",
)
_ROTATION_FIELDS = ("representation", "multiplication")


class Component:
    """Dimensions that are quantized alike. All its numbers are in the units that `scale` leads to.

    `input_order` says how often the actions are summed to give positions, and `primitive_order` how often the levels
    are. `constraints` has the least and the greatest values under "order_0" and so on.
    """

    def __init__(self, name: str, fields: Mapping[str, Any], n_dims: int) -> None:
        self.name = name
        self.dims = _dims(fields["dims"], n_dims)
        self.space = one_of("space", fields["space"], ("additive", "so3"))
        self.is_rotation = self.space == "so3"
        _check_known(fields, _FIELDS + _ROTATION_FIELDS if self.is_rotation else _FIELDS)
        width = len(self.dims)
        transform = fields.get("input_transform") or {}
        _check_known(transform, ("scale", "clip"))
        self.scale = _numbers("scale", transform.get("scale", 1), width, positive)
        self.clip = true_or_false("clip", transform.get("clip", False))
        self.input_order = whole_number("input_order", fields["input_order"], 0, 1 if self.is_rotation else 2)
        self.primitive_order = whole_number("primitive_order", fields["primitive_order"], int(self.is_rotation), 2)
        self.constraints = {key: _interval(key, ends, width) for key, ends in fields["constraints"].items()}
        self.distortion_limit = _numbers("distortion_limit", fields["distortion_limit"], width, positive)
        selections = ["nearest", "smooth"] if self.primitive_order else ["nearest"]
        if self.is_rotation and self.primitive_order == 1:
            selections.append("momentum_lazy")
        self.primitive_selection = one_of("primitive_selection", fields["primitive_selection"], selections)
        if self.clip and f"order_{self.input_order}" not in self.constraints:
            raise ValueError(f"clip needs constraints.order_{self.input_order}")
        if self.is_rotation:
            self._read_rotation(fields)

    def _read_rotation(self, fields: Mapping[str, Any]) -> None:
        if len(self.dims) != 3:
            raise ValueError(f"so3 takes 3 dimensions, not {len(self.dims)}")
        if len(set(self.distortion_limit)) > 1:
            raise ValueError("distortion_limit must be one angle for so3")
        if self.primitive_order == 2 and "order_2" not in self.constraints:
            raise ValueError("so3 at primitive_order 2 needs constraints.order_2")
        self.representation = one_of("representation", fields["representation"], ("rotation_vector", "euler_xyz"))
        self.multiplication = one_of("multiplication", fields["multiplication"], ("left", "right"))

    @property
    def counts_from_start(self) -> bool:
        return self.input_order == 0 and self.primitive_order > 0

    @property
    def is_plain(self) -> bool:
        """Whether it does no more than levels without a layout do."""
        rounds_values = (self.space, self.input_order, self.primitive_selection) == ("additive", 0, "nearest")
        clips = self.clip or (self.primitive_order == 1 and "order_0" in self.constraints)
        return rounds_values and not clips and set(self.scale) == {1}

    @property
    def bounds(self) -> Numbers:
        """The error bounds, in the actions' own units, or for a rotation in radians."""
        if self.is_rotation:
            return self.distortion_limit
        return tuple(limit / scale for limit, scale in zip(self.distortion_limit, self.scale, strict=True))

    def to_json(self) -> dict[str, object]:
        """Return the fields as a configuration states them."""
        stated: dict[str, object] = {
            "dims": list(self.dims),
            "space": self.space,
            "input_order": self.input_order,
            "primitive_order": self.primitive_order,
            "input_transform": {"scale": list(self.scale), "clip": self.clip},
            "constraints": {key: {"min": [*low], "max": [*high]} for key, (low, high) in self.constraints.items()},
            "distortion_limit": self.distortion_limit[0] if self.is_rotation else list(self.distortion_limit),
            "primitive_selection": self.primitive_selection,
        }
        if self.is_rotation:
            stated |= {"representation": self.representation, "multiplication": self.multiplication}
        return stated


def read_components(stated: Mapping[str, Any], n_dims: int) -> list[Component]:
    components = []
    for name, fields in stated.items():
        try:
            components.append(Component(str(name), fields, n_dims))
        except KeyError as error:
            raise ValueError(f"the component {name!r:.60} lacks {error}") from None
        except ValueError as error:
            raise InputError(f"in the component {name!r:.60}, ", *parts_of(error)) from None
    if sorted(dim for component in components for dim in component.dims) != list(range(n_dims)):
        raise ValueError(f"the components must cover the dimensions 0–{n_dims - 1}, each once")
    return components


def layout_of(components: Sequence[Component]) -> dict[str, Any]:
    return {"components": {component.name: component.to_json() for component in components}}


def bounds_and_orders(components: Sequence[Component]) -> tuple[tuple[float, ...], tuple[int, ...]]:
    """Return the error bound of each dimension, and its order."""
    rows = [
        (dim, bound, component.primitive_order)
        for component in components
        for dim, bound in zip(component.dims, component.bounds, strict=True)
    ]
    _, bounds, orders = zip(*sorted(rows), strict=True)
    return bounds, orders


def _check_known(fields: Mapping[str, Any], known: Collection[str]) -> None:
    for key, value in fields.items():
        if key not in known and value is not None:
            raise ValueError(f"the field {key!r:.60} is unknown here, and may change what the ids mean")


def _dims(stated: Any, n_dims: int) -> tuple[int, ...]:
    if isinstance(stated, Mapping):
        _check_known(stated, ("start", "stop"))
        first = whole_number("dims.start", stated["start"], 0, n_dims - 1)
        return tuple(range(first, whole_number("dims.stop", stated["stop"], first + 1, n_dims)))
    whole_number("the number of dims", len(stated), 1, n_dims)
    return tuple(whole_number("a dimension", dim, 0, n_dims - 1) for dim in stated)


def _numbers(name: str, stated: object, n_dims: int, check: Callable[[str, object], float] = finite) -> Numbers:
    values = stated if isinstance(stated, list) else [stated] * n_dims
    if len(values) != n_dims:
        raise ValueError(f"{name} must be a finite number, or a list of {n_dims}, not {stated!r:.60}")
    return tuple(check(name, value) for value in values)


def _interval(key: str, ends: Mapping[str, Any], n_dims: int) -> tuple[Numbers, Numbers]:
    if not isinstance(key, str) or not re.fullmatch("order_[0-9]+", key):
        raise ValueError(f"the constraint {key!r:.60} must be named order_0, order_1 or order_2")
    low = _numbers(f"{key}.min", ends["min"], n_dims)
    high = _numbers(f"{key}.max", ends["max"], n_dims)
    if np.greater(low, high).any():
        raise ValueError(f"{key}.min exceeds its max")
    return low, high
