"""A folder for transformers' `AutoProcessor`: our two files, a configuration, and a shim that calls this package."""

from pathlib import Path

from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.fast import FastQuantizer
from workbench.core.artifact import SavedForm, artifact_files, is_artifact
from workbench.core.watching import saving_into
from workbench.files.definitions import json_bytes, read_json
from workbench.files.saving import write_files

CONFIG_FILE = "processor_config.json"
SHIM_FILE = "processing_workbench.py"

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


def check(quantizer: BaseQuantizer) -> None:
    if quantizer.needs_start:
        remedy = "needs_start=False"
        if isinstance(quantizer, FastQuantizer):
            remedy = "order=0, which is FAST's needs_start=False"
        raise ValueError(f"a processor is given no start, but this tokenizer needs one; train it with {remedy}")


def write(folder: Path, quantizer: BaseQuantizer, saved: SavedForm) -> Path:
    check(quantizer)
    contents = {CONFIG_FILE: json_bytes(_CONFIG), SHIM_FILE: _SHIM, **artifact_files(saved)}
    with saving_into(folder):
        return write_files(folder, contents, _is_export)


def _is_export(path: Path) -> bool:
    if path.name == CONFIG_FILE:
        return bool(read_json(path) == _CONFIG)
    return path.read_bytes() == _SHIM if path.name == SHIM_FILE else is_artifact(path)
