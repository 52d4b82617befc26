"""Optional dependencies."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module, or say which of the project's extras installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(
            f'this needs {module}; in your clone of the workbench, run: pip install ".[{extra}]"'
        ) from None
