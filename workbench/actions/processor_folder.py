"""A folder for transformers' `AutoProcessor`: our two files, a configuration, and a shim that calls this package."""

import re
from collections.abc import Mapping
from pathlib import Path

from workbench.actions.quantizer import BaseQuantizer
from workbench.core.saved_form import SavedForm, lay_out
from workbench.core.tokenizer_folder import identity_of, write_tokenizer
from workbench.files.definitions import json_bytes
from workbench.support.checks import one_of
from workbench.support.messages import InputError, Setting

CONFIG_FILE = "processor_config.json"
SHIM_FILE = "processing_workbench.py"
OPTIONS_KEY = "processor"  # The options go into workbench.json, since every shim fetches that.

_VELOCITY_NAME = re.compile(r"(?<![a-z])(vel|velocity|velocities|speed|twist|delta)(?![a-z])", re.IGNORECASE)

_CONFIG = {
    "processor_class": "WorkbenchActionProcessor",
    "auto_map": {"AutoProcessor": "processing_workbench.WorkbenchActionProcessor"},
}

# Folders outlive releases, so this uses only public names. transformers looks for imports outside `try`, and would
# tell the user to install them from PyPI, where `workbench` is someone else's.
_SHIM = b'''\
"""Lets AutoProcessor open this folder. The work is done by BPE Workbench's ActionProcessor."""

import os

from transformers.utils import cached_file

try:
    from workbench import ActionProcessor
except ImportError as error:
    raise ImportError(
        "This action tokenizer needs BPE Workbench. Run `pip install .` in a clone of it, or give pip the clone's "
        "git URL. Do not install it by name: the package called workbench on PyPI is someone else's."
    ) from error

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


class WorkbenchActionProcessor:
    @classmethod
    def register_for_auto_class(cls, auto_class="AutoProcessor"):
        """ActionProcessor.save_pretrained writes this file itself."""

    @classmethod
    def from_pretrained(cls, source, **options):
        options = {name: options[name] for name in HUB_OPTIONS if options.get(name) is not None}
        paths = [cached_file(source, name, **options) for name in ("bpe.json", "workbench.json")]
        return ActionProcessor.from_pretrained(os.path.abspath(os.path.dirname(paths[0])))
'''


def check_needs_no_start(quantizer: BaseQuantizer) -> None:
    if not quantizer.needs_start:
        return
    problem = "a processor is given no start, but this tokenizer needs one; train it with "
    if quantizer.scheme == "fast":
        raise InputError(problem, Setting("order", 0), ", which is FAST's ", Setting("needs_start", False))
    raise InputError(problem, Setting("needs_start", False))


def checked_options(quantizer: BaseQuantizer, on_invalid: object, on_overflow: object) -> dict[str, str]:
    """Return the options that differ from the default, which is to raise."""
    options = {
        "on_invalid": one_of("on_invalid", on_invalid, ("raise", "hold")),
        "on_overflow": one_of("on_overflow", on_overflow, ("raise", "clip")),
    }
    if on_invalid == "hold":
        _check_can_hold(quantizer)
    return {name: choice for name, choice in options.items() if choice != "raise"}


def _check_can_hold(quantizer: BaseQuantizer) -> None:
    """Holding repeats a plain value, which keeps a robot moving if that is a velocity."""
    is_value = quantizer.robot.is_value
    velocities = [dim for dim, name in enumerate(quantizer.names) if is_value[dim] and _VELOCITY_NAME.search(name)]
    if velocities:
        raise InputError(
            f"holding would repeat {quantizer.names[velocities[0]]!r}, which by its name is a velocity. "
            "Train tube, set_bpe or bpe with ",
            Setting("deltas", sorted([*velocities, *quantizer.robot.deltas])),
            ", which hold at zero",
        )


def write(folder: Path, quantizer: BaseQuantizer, saved: SavedForm, options: Mapping[str, str]) -> Path:
    check_needs_no_start(quantizer)
    details = {key: value for key, value in saved.details.items() if key != OPTIONS_KEY}
    saved = saved._replace(details=details | ({OPTIONS_KEY: dict(options)} if options else {}))
    our_files, saved = lay_out(saved)
    contents = {CONFIG_FILE: json_bytes(_CONFIG), SHIM_FILE: _SHIM, **our_files}
    return write_tokenizer(folder, contents, identity_of(saved))
