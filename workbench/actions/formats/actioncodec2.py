"""ActionCodec2's folder: `config.yaml`, `primitives.npz` and `bpe.json`."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from workbench.actions.quantizers.levels import Quantizer, per_dimension
from workbench.actions.serializers.base import Serializer
from workbench.actions.serializers.flat import BPESerializer
from workbench.actions.serializers.set_bpe import SetBPESerializer
from workbench.core.artifact import DETAILS_FILE, MERGES_FILE, json_bytes, parsing, read_json, read_text
from workbench.files.opening import open_arrays
from workbench.files.saving import settled, write_files
from workbench.support.checks import MAX_DIMENSIONS, one_of, whole_number
from workbench.support.warnings import warn

CONFIG_FILE, _LEVELS_FILE, _MODEL_TYPE = "config.yaml", "primitives.npz", "actioncodec2_unified"


def write(folder: Path, quantizer: Quantizer, serializer: Serializer) -> Path:
    import yaml

    if settled(folder / DETAILS_FILE).is_file() and read_json(folder / MERGES_FILE) != serializer.to_dict():
        raise ValueError(
            f"{folder} holds another saved tokenizer, which a new bpe.json would break; use another folder"
        )
    components = {
        f"{dim}_{name}": {
            "dims": [dim],
            "space": "additive",
            "input_order": 0,
            "primitive_order": order,
            "constraints": {f"order_{order}": {"min": float(levels[0]), "max": float(levels[-1])}},
            "distortion_limit": bound,
            "primitive_selection": "nearest",
        }
        for dim, (name, order, levels, bound) in enumerate(
            zip(quantizer.names, quantizer.order, quantizer.levels, quantizer.max_error, strict=True)
        )
    }
    config = {
        "model_type": _MODEL_TYPE,
        "config_version": 1,
        "physical": {"input_dim": len(components), "components": components},
        "set_bpe": {"lookahead": serializer.lookahead, "scheme": serializer.scheme},
    }
    arrays: dict[str, Any] = {f"dimension_{dim:04d}": levels for dim, levels in enumerate(quantizer.levels)}
    np.savez(packed := io.BytesIO(), **arrays)
    if any(quantizer.order):
        warn(
            "ActionCodec2 starts every chunk at zero: give it `actions - start` in dimensions of order 1 or 2"
            + ", and zeros as `previous_first_order`" * (2 in quantizer.order)
        )
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    contents = {
        CONFIG_FILE: text.encode(),
        _LEVELS_FILE: packed.getvalue(),
        MERGES_FILE: json_bytes(serializer.to_dict()),
    }
    return write_files(folder, contents)


def read(folder: Path) -> tuple[Quantizer | None, Serializer]:
    """The quantizer is None where the folder asks for something that ours does not do."""
    import yaml

    with parsing(folder / CONFIG_FILE):
        try:
            config = yaml.safe_load(read_text(folder / CONFIG_FILE))
        except yaml.YAMLError as error:
            raise ValueError(f"broken YAML: {' '.join(str(error).split())}") from None
        one_of("model_type", config["model_type"], [_MODEL_TYPE])
        whole_number("config_version", config["config_version"], 1, 1)
        scheme = one_of("set_bpe.scheme", config["set_bpe"].get("scheme", "set_bpe"), ("set_bpe", "bpe"))
        n_dims = whole_number("input_dim", config["physical"]["input_dim"], 1, MAX_DIMENSIONS)
        with parsing(folder / _LEVELS_FILE), open_arrays(settled(folder / _LEVELS_FILE)) as arrays:
            levels = [arrays[f"dimension_{dim:04d}"] for dim in range(n_dims)]
        kind: type[Serializer] = SetBPESerializer if scheme == "set_bpe" else BPESerializer
        serializer = kind.from_pretrained(folder, bins=list(map(len, levels)), lookahead=config["set_bpe"]["lookahead"])
        settings = {}
        for name, component in config["physical"]["components"].items():
            if reason := _beyond_us(component):
                warn(f"the component {name!r} {reason}, so this opens at the level of cells")
                return None, serializer
            dims = component["dims"]
            dims = range(n_dims)[dims["start"] : dims["stop"]] if isinstance(dims, dict) else dims
            for at, (dim, bound) in enumerate(
                zip(dims, per_dimension(name, component["distortion_limit"], len(dims)), strict=True)
            ):
                label = f"{name}[{at}]" if len(dims) > 1 else name.removeprefix(f"{dim}_")
                settings[dim] = label, bound, component["primitive_order"]
        if sorted(settings) != list(range(n_dims)):
            raise ValueError(f"the components must cover the dimensions 0–{n_dims - 1}")
        names, bounds, orders = zip(*map(settings.__getitem__, range(n_dims)), strict=True)
        if not all(0 in own and (np.diff(own) > 0).all() for own in levels):
            warn("some levels are unsorted or lack zero, so this opens at the level of cells")
            return None, serializer
        return Quantizer(levels, max_error=bounds, order=orders, names=names), serializer


def _beyond_us(component: dict[str, Any]) -> str | None:
    for key, usual in (("space", "additive"), ("input_order", 0), ("primitive_selection", "nearest")):
        if component[key] != usual:
            return f"has {key}: {component[key]!s:.40}"
    transform = component.get("input_transform") or {}
    if transform.get("clip") or transform.get("scale", 1) not in (1, [1] * len(component["dims"])):
        return "scales or clips its input"
    return (
        "clips its positions" if component["primitive_order"] == 1 and "order_0" in component["constraints"] else None
    )
