"""Optional dependencies, and the model hub."""

import importlib
import os
import re
from pathlib import Path
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(
            f'this needs {module}; in your clone of the workbench, run: pip install ".[{extra}]"'
        ) from None


def is_hub_name(location: object) -> bool:
    """Whether this reads as `owner/name`, and cannot be a mistyped path into a folder that exists."""
    if not isinstance(location, str) or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", location, re.ASCII):
        return False
    return not os.path.exists(location.split("/")[0])


def download(name: str, repo_type: str, patterns: list[str]) -> Path:
    """The cached folder that holds the matching files of a hub repository."""
    try:
        hub = import_extra("huggingface_hub", "hub")
        return Path(hub.snapshot_download(name, repo_type=repo_type, allow_patterns=patterns))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise FileNotFoundError(
            f"{name!r} is no file or folder, and could not be fetched as a hub {repo_type}: {cause}"
        ) from error
