"""TEMPORARY: `actioncodec2.folder.read` returns a saved form."""

from pathlib import Path
from typing import Any

from workbench.actions.actioncodec2 import folder as actioncodec2
from workbench.files.definitions import parsing
from workbench.loading import restore_tokenizer


def read(folder: Path) -> tuple[Any, Any]:
    saved = actioncodec2.read(folder)
    with parsing(folder / "bpe.json"):
        opened: Any = restore_tokenizer(*saved)
    return getattr(opened, "quantizer", None), getattr(opened, "serializer", opened)
