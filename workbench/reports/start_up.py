"""What the two processes of a report run first. The kernel imports only this, and not papermill."""

import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

from workbench.support.messages import InputError, Message, WorkbenchWarning, parts_of


def skip_iri_parser() -> None:
    """Make jsonschema do without an optional parser that takes a second to import. No notebook has an IRI to check."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def record_messages(path: str) -> None:
    """Keep this kernel's warnings and error in a file, with their settings intact."""
    from IPython.core.getipython import get_ipython

    messages: list[Message] = []

    def record(message: Message) -> None:
        messages.append(message)
        Path(path).write_bytes(pickle.dumps(messages))

    def on_warning(message: Any, *place: Any, **more: Any) -> None:
        if isinstance(message, UserWarning):
            record(WorkbenchWarning(*parts_of(message)))

    def after_cell(result: Any) -> None:
        if isinstance(result.error_in_exec, Message):
            record(InputError(*parts_of(result.error_in_exec)))

    warnings.showwarning = on_warning
    get_ipython().events.register("post_run_cell", after_cell)
