"""ActionCodec2's folder: `config.yaml`, `primitives.npz` and `bpe.json`."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from workbench.actions.actioncodec2.components import Component, read_components
from workbench.actions.formats.yaml_files import read_yaml
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.component_grid import ComponentGrid, bounds_and_orders, layout_of
from workbench.actions.quantizers.levels import Quantizer
from workbench.actions.serializer import Serializer
from workbench.actions.serializers.flat import BPESerializer
from workbench.actions.set_bpe.serializer import SetBPESerializer
from workbench.core.saved_form import DETAILS_FILE, MERGES_FILE
from workbench.core.tokenizer_folder import write_tokenizer
from workbench.files.definitions import json_bytes, parsing, read_json
from workbench.files.opening import open_arrays
from workbench.files.saving import settled
from workbench.files.stored_arrays import StoredNpz
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number
from workbench.support.limits import MAX_BINS, MAX_DIMENSIONS, MAX_VOCAB_SIZE
from workbench.support.messages import warn

CONFIG_FILE = "config.yaml"
LEVELS_FILE = "primitives.npz"
_MODEL_TYPE = "actioncodec2_unified"
_SERIALIZERS: dict[str, type[Serializer]] = {"set_bpe": SetBPESerializer, "bpe": BPESerializer}  # by its own names

_Parsed = Mapping[str, Any]


def can_hold(quantizer: BaseQuantizer, serializer: Serializer) -> TypeGuard[Quantizer]:
    grid = quantizer.grid
    has_its_levels = isinstance(quantizer, Quantizer) and (grid.format_version == 1 or isinstance(grid, ComponentGrid))
    return has_its_levels and serializer.scheme in _SERIALIZERS


def write(folder: Path, quantizer: Quantizer, serializer: Serializer, identity: str) -> Path:
    merges = serializer.to_dict()
    if settled(folder / DETAILS_FILE).is_file() and read_json(folder / MERGES_FILE) != merges:
        raise ValueError(
            f"{folder} holds another saved tokenizer, which a new bpe.json would break; use another folder"
        )
    _warn_of_starts(quantizer)
    contents = {
        CONFIG_FILE: _config_file(_config(quantizer, serializer)),
        LEVELS_FILE: _packed_levels(quantizer),
        MERGES_FILE: json_bytes(merges),
    }
    return write_tokenizer(folder, contents, identity)


def _config_file(config: _Parsed) -> bytes:
    import yaml

    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True).encode()


def _warn_of_starts(quantizer: Quantizer) -> None:
    if not any(quantizer.order) or isinstance(quantizer.grid, ComponentGrid):
        return
    message = "ActionCodec2 starts every chunk at zero: give it `actions - start` in dimensions of order 1 or 2"
    if 2 in quantizer.order:
        message += ", and zeros as `previous_first_order`"
    warn(message)


def _config(quantizer: Quantizer, serializer: Serializer) -> dict[str, object]:
    if isinstance(quantizer.grid, ComponentGrid):
        components = {f"{each.dims[0]}_{_bare_name(each)}": each.to_json() for each in quantizer.grid.components}
    else:
        components = {f"{dim}_{name}": _component(quantizer, dim) for dim, name in enumerate(quantizer.names)}
    return {
        "model_type": _MODEL_TYPE,
        "config_version": 1,
        "physical": {"input_dim": len(quantizer.levels), "components": components},
        "set_bpe": {"lookahead": serializer.lookahead, "scheme": serializer.scheme},
    }


def _component(quantizer: Quantizer, dim: int) -> dict[str, object]:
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


def _array_name(dim: int) -> str:
    return f"dimension_{dim:04d}"


def _packed_levels(quantizer: Quantizer) -> bytes:
    arrays: dict[str, Any] = {_array_name(dim): levels for dim, levels in enumerate(quantizer.levels)}
    if isinstance(quantizer.grid, ComponentGrid):
        for dim in (dim for each in quantizer.grid.components if not each.is_rotation for dim in each.dims):
            arrays[_array_name(dim)] = quantizer.levels[dim].astype(np.float32)
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    return packed.getvalue()


def read(folder: Path) -> tuple[Quantizer | None, Serializer]:
    """The quantizer is None where the levels are none that ours can hold."""
    with parsing(folder / CONFIG_FILE):
        config = _read_config(folder / CONFIG_FILE)
        scheme = one_of("set_bpe.scheme", config["set_bpe"].get("scheme", "set_bpe"), _SERIALIZERS)
        n_dims = whole_number("input_dim", config["physical"]["input_dim"], 1, MAX_DIMENSIONS)
        levels = _read_levels(folder / LEVELS_FILE, n_dims)
        bins = [len(own) for own in levels]
        serializer = _SERIALIZERS[scheme].from_pretrained(folder, bins=bins, lookahead=config["set_bpe"]["lookahead"])
        return _quantizer(read_components(config["physical"]["components"], n_dims), levels), serializer


def _read_config(path: Path) -> _Parsed:
    config: _Parsed = read_yaml(path)
    one_of("model_type", config["model_type"], [_MODEL_TYPE])
    whole_number("config_version", config["config_version"], 1, 1)
    return config


def _read_levels(path: Path, n_dims: int) -> list[Array]:
    with parsing(path), open_arrays(settled(path)) as archive:
        arrays = StoredNpz(archive)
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
    quantizer = Quantizer(levels, max_error=bounds, order=orders, names=names, layout=layout_of(components))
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
