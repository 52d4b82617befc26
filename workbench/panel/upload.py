"""Files that the panel stores beside the notebook, so that its code can read them: above all, uploads."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from workbench.files.saving import write_files
from workbench.panel.elements import note, row, tag, warning

_MAX_BYTES = 50 * 10**6
_FOLDER = "uploads"
_ADVICE = f"Up to {_MAX_BYTES // 10**6} MB. For more, put the files where the notebook runs, and use Path."


def folder_for(content: bytes) -> Path:
    """Name a folder after what goes into it, so that nothing else is overwritten."""
    return Path(_FOLDER, hashlib.sha256(content).hexdigest()[:8]).absolute()


class Upload:
    """The files that are on their way from the user's own computer. As a string it is its button."""

    def __init__(self) -> None:
        self.why_none = "Choose a file to upload first."
        self._remark = note(_ADVICE)
        self._contents: list[tuple[str, bytearray]] = []

    def __str__(self) -> str:
        chooser = tag("input", None, type="file", multiple=True, hidden=True, data_max_bytes=_MAX_BYTES)
        return row(tag("button", "Choose files", class_="wb-upload") + chooser, self._remark, middle=True)

    def receive(self, event: Mapping[str, Any], buffers: Sequence[memoryview]) -> str:
        """Take a stage of an upload. Return where it is stored, which is nowhere until it has ended well."""
        match event["stage"]:
            case "begin":
                self._begin(event["names"], event["n_bytes"])
            case "part":
                self._contents[event["number"]][1].extend(buffers[0])
            case "end":
                return self._store()
            case _:
                self._refuse(f"The browser could not read it: {event['reason']}")
        return ""

    def _begin(self, names: list[str], n_bytes: int) -> None:
        self._contents = [(PurePosixPath(name.replace("\\", "/")).name, bytearray()) for name in names]
        if n_bytes > _MAX_BYTES:
            self._refuse(f"That is too large to upload: {n_bytes / 10**6:,.1f} MB. {_ADVICE}")
        else:
            self.why_none = "The upload is still on its way. Try again in a moment."
            self._remark = note("Uploading…")

    def _store(self) -> str:
        """Store the files, and return the path of the one, or the folder of several."""
        contents = {name: bytes(content) for name, content in self._contents}
        self._contents = []
        digests = sorted((name, hashlib.sha256(content).hexdigest()) for name, content in contents.items())
        folder = folder_for(ascii(digests).encode())
        try:
            first = write_files(folder, contents, are_ours=False)
        except (OSError, ValueError) as error:
            self._refuse(f"It could not be stored beside the notebook: {error}")
            return ""
        stored = first if len(contents) == 1 else folder
        self._remark = note(f"Stored as {stored}")
        return str(stored)

    def _refuse(self, reason: str) -> None:
        self._contents = []
        self.why_none = reason
        self._remark = warning(reason)
