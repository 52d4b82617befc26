"""Reading and writing ActionCodec2's folder: `config.yaml`, `primitives.npz` and `bpe.json`."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from workbench.actions.actioncodec2.components import Component, bounds_and_orders, layout_of, read_components
from workbench.actions.actioncodec2.quantizer import ComponentQuantizer
from workbench.actions.levels.quantizer import Quantizer
from workbench.actions.quantizer import BaseQuantizer
from workbench.core.saved_form import DETAILS_FILE, FORMAT_VERSION, MERGES_FILE, SavedForm
from workbench.core.tokenizer_folder import identity_of, write_tokenizer
from workbench.files.definitions import json_bytes, parsing, read_json, read_text
from workbench.files.saving import settled
from workbench.files.stored_arrays import open_arrays
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number
from workbench.support.limits import MAX_BINS, MAX_DIMENSIONS, MAX_VOCAB_SIZE
from workbench.support.messages import warn

CONFIG_FILE = "config.yaml"
LEVELS_FILE = "primitives.npz"
_MODEL_TYPE = "actioncodec2_unified"
_SCHEMES = ("set_bpe", "bpe")  # ActionCodec2 has the same names for them.

# In YAML, a few lines of aliases can stand for billions of values.
_MAX_YAML_BYTES = 2**22
_MAX_VALUES = 2**18  # The most dimensions, each a component of its own, take under half of this.
_MAX_DEPTH = 100
_CHARS_PER_VALUE = 32  # A long text counts as several values.


def read(folder: Path) -> SavedForm:
    """Return the folder as we would have saved it. Its merges are checked only when that is restored.

    It has no quantizer where the levels are none that ours can hold.
    """
    with parsing(folder / CONFIG_FILE):
        config = _read_yaml(folder / CONFIG_FILE)
        one_of("model_type", config["model_type"], [_MODEL_TYPE])
        whole_number("config_version", config["config_version"], 1, 1)
        scheme = one_of("set_bpe.scheme", config["set_bpe"].get("scheme", "set_bpe"), _SCHEMES)
        n_dims = whole_number("input_dim", config["physical"]["input_dim"], 1, MAX_DIMENSIONS)
        levels = _read_levels(folder / LEVELS_FILE, n_dims)
        shape = {"bins": list(map(len, levels)), "lookahead": config["set_bpe"]["lookahead"]}
        quantizer = _quantizer(read_components(config["physical"]["components"], n_dims), levels)
    merges = read_json(folder / MERGES_FILE)
    n_merges = sum(len(rules) for rules in merges.values() if isinstance(rules, list))
    details = {"format_version": FORMAT_VERSION, "scheme": scheme, "run": None, "counts": [0] * n_merges, **shape}
    return SavedForm(merges, details | (quantizer.to_json() if quantizer else {"quantizer": None}))


def _read_levels(path: Path, n_dims: int) -> list[Array]:
    with parsing(path), open_arrays(settled(path)) as arrays:
        stored = [arrays[_array_name(dim)] for dim in range(n_dims)]
        for dim, (shape, dtype, _) in enumerate(stored):
            if len(shape) != 1 or dtype.kind not in "fiu":
                raise ValueError(f"{_array_name(dim)} holds {dtype!s:.40} in the shape {shape}, not a row of levels")
            whole_number(f"the number of levels in {_array_name(dim)}", shape[0], 1, MAX_BINS)
        whole_number("the number of levels in all", sum(own.shape[0] for own in stored), 1, MAX_VOCAB_SIZE)
        return [own.read() for own in stored]


def _quantizer(components: list[Component], levels: list[Array]) -> Quantizer | None:
    if not all(0 in own and (own[1:] > own[:-1]).all() for own in levels):
        warn("some levels are unsorted or lack zero, so this opens at the level of cells")
        return None
    bounds, orders = bounds_and_orders(components)
    labels = {dim: _label(component, dim) for component in components for dim in component.dims}
    names = [labels[dim] for dim in range(len(levels))]
    # ActionCodec2 writes additive levels as float32. Our own export gives our own ids back.
    is_ours = all(component.is_plain for component in components) and all(own.dtype == np.float64 for own in levels)
    if is_ours:
        return Quantizer(levels, max_error=bounds, order=orders, names=names)
    quantizer = ComponentQuantizer(levels, max_error=bounds, order=orders, names=names, layout=layout_of(components))
    if second := [repr(component.name) for component in components if component.primitive_order == 2]:
        warn(
            f"chunks begin at rest in {', '.join(second)}, of primitive_order 2: ids agree with ActionCodec2's "
            "only where it is given zeros as `previous_first_order`"
        )
    return quantizer


def _bare_name(component: Component) -> str:
    return component.name.removeprefix(f"{component.dims[0]}_")


def _label(component: Component, dim: int) -> str:
    name = _bare_name(component)
    return f"{name}[{component.dims.index(dim)}]" if len(component.dims) > 1 else name


def _array_name(dim: int) -> str:
    return f"dimension_{dim:04d}"


def _read_yaml(path: Path) -> Any:
    import yaml

    whole_number("its size in bytes", settled(path).stat().st_size, 0, _MAX_YAML_BYTES)
    text = read_text(path)
    try:
        _check_yaml_size(text)
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        on_one_line = " ".join(str(error).split())
        raise ValueError(f"broken YAML: {on_one_line}") from None


def _check_yaml_size(text: str) -> None:
    """Count the values as if each alias were written out, building none of them."""
    import yaml

    n_values = 0
    sizes: dict[str | None, int] = {}  # the values under each anchor
    unclosed: list[tuple[str | None, int]] = []  # each collection's anchor, and the values before it
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _CHARS_PER_VALUE
            n_values += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            n_values += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes[event.anchor] = _MAX_VALUES  # One that holds itself has no end.
            unclosed.append((event.anchor, n_values))
            n_values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, n_before = unclosed.pop()
            sizes[anchor] = n_values - n_before
        if n_values > _MAX_VALUES:
            raise ValueError(f"with its aliases written out, it has more than the limit of {_MAX_VALUES:,} values")
        if len(unclosed) > _MAX_DEPTH:
            raise ValueError(f"it is nested too deeply: the limit is {_MAX_DEPTH} levels")


def can_hold(quantizer: BaseQuantizer, scheme: str) -> TypeGuard[Quantizer]:
    return scheme in _SCHEMES and isinstance(quantizer, Quantizer) and not quantizer.has_layout


def write(folder: Path, quantizer: Quantizer, saved: SavedForm) -> Path:
    """Write the folder of the tokenizer that has this quantizer and this saved form."""
    import yaml

    if settled(folder / DETAILS_FILE).is_file() and read_json(folder / MERGES_FILE) != saved.merges:
        raise ValueError(
            f"{folder} holds another saved tokenizer, which a new bpe.json would break; use another folder"
        )
    levels = list(quantizer.levels)
    if isinstance(quantizer, ComponentQuantizer):
        components = {f"{each.dims[0]}_{_bare_name(each)}": each.to_json() for each in quantizer.components}
        for dim in (dim for each in quantizer.components if not each.is_rotation for dim in each.dims):
            levels[dim] = levels[dim].astype(np.float32)
    else:
        _warn_of_starts(quantizer)
        components = {f"{dim}_{name}": _plain_component(quantizer, dim) for dim, name in enumerate(quantizer.names)}
    config = {
        "model_type": _MODEL_TYPE,
        "config_version": 1,
        "physical": {"input_dim": len(levels), "components": components},
        "set_bpe": {"lookahead": saved.details["lookahead"], "scheme": saved.details["scheme"]},
    }
    contents = {
        CONFIG_FILE: yaml.safe_dump(config, sort_keys=False, allow_unicode=True).encode(),
        LEVELS_FILE: _packed(levels),
        MERGES_FILE: json_bytes(saved.merges),
    }
    return write_tokenizer(folder, contents, identity_of(saved))


def _warn_of_starts(quantizer: Quantizer) -> None:
    if not any(quantizer.order):
        return
    message = "ActionCodec2 starts every chunk at zero: give it `actions - start` in dimensions of order 1 or 2"
    if 2 in quantizer.order:
        message += ", and zeros as `previous_first_order`"
    warn(message)


def _plain_component(quantizer: Quantizer, dim: int) -> dict[str, object]:
    order = quantizer.order[dim]
    levels = quantizer.levels[dim]
    return {
        "dims": [dim],
        "space": "additive",
        "input_order": 0,
        "primitive_order": order,
        "constraints": {f"order_{order}": {"min": float(levels[0]), "max": float(levels[-1])}},
        "distortion_limit": quantizer.max_error[dim],
        "primitive_selection": "nearest",
    }


def _packed(levels: list[Array]) -> bytes:
    arrays: Mapping[str, Any] = {_array_name(dim): own for dim, own in enumerate(levels)}
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    return packed.getvalue()
