"""Files from the user's own computer."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import traitlets

from workbench.files.saving import write_files
from workbench.panel.elements import Html, Scripted, note, script, warning

_MAX_BYTES = 50 * 10**6
_FOLDER = "uploads"
_ADVICE = f"Up to {_MAX_BYTES // 10**6} MB. For more, put the files where the notebook runs, and use Path."


class Upload(Scripted):
    """An upload whose files are stored beside the notebook, so that code can read them. `remark` says how it went."""

    _esm = script("upload.js")
    max_bytes = traitlets.Int(_MAX_BYTES).tag(sync=True)
    n_files = traitlets.Int().tag(sync=True)

    def __init__(self, on_change: Callable[[], object]) -> None:
        super().__init__()
        self.remark = Html(value=note(_ADVICE))
        self.stored: Path | None = None  # the file, or the folder of several
        self.why_none = "Choose a file to upload first."
        self._on_change = on_change
        self._contents: list[tuple[str, bytearray]] = []
        self.on_msg(lambda widget, message, buffers: self._receive(message, buffers))

    def _receive(self, message: Mapping[str, Any], buffers: Sequence[memoryview]) -> None:
        match message["kind"]:
            case "begin":
                self._begin(message["names"], message["n_bytes"])
            case "part":
                self._contents[message["number"]][1].extend(buffers[0])
            case "end":
                self._store()
            case _:
                self._refuse(f"The browser could not read it: {message['reason']}")

    def _begin(self, names: list[str], n_bytes: int) -> None:
        self.stored = None
        self.n_files = 0
        self._contents = [(PurePosixPath(name.replace("\\", "/")).name, bytearray()) for name in names]
        if n_bytes > self.max_bytes:
            self._refuse(f"That is too large to upload: {n_bytes / 10**6:,.1f} MB. {_ADVICE}")
        else:
            self.why_none = "The upload is still on its way. Try again in a moment."
            self.remark.value = note("Uploading…")
        self._on_change()

    def _store(self) -> None:
        """Store the files in a folder that is named after their contents, so that no other upload is overwritten."""
        contents = {name: bytes(content) for name, content in self._contents}
        self._contents = []
        digests = sorted((name, hashlib.sha256(content).hexdigest()) for name, content in contents.items())
        folder = Path(_FOLDER, hashlib.sha256(ascii(digests).encode()).hexdigest()[:8]).absolute()
        try:
            first = write_files(folder, contents, are_ours=False)
        except (OSError, ValueError) as error:
            self._refuse(f"It could not be stored beside the notebook: {error}")
            return
        self.stored = first if len(contents) == 1 else folder
        self.n_files = len(contents)
        self.remark.value = note(f"Stored as {self.stored}")
        self._on_change()

    def _refuse(self, reason: str) -> None:
        self._contents = []
        self.why_none = reason
        self.remark.value = warning(reason)
