"""What a report's kernel runs first. It is apart from `running`, so that the kernel does not import papermill."""

import pickle
import warnings
from pathlib import Path
from typing import Any

from workbench.support.messages import InputError, Message, WorkbenchWarning, parts_of
from workbench.support.process import trim_process
from workbench.support.progress import silence_progress


def start(path: str) -> None:
    """Trim this kernel's process, and keep its warnings and error in a file, with their settings intact."""
    from IPython.core.getipython import get_ipython

    trim_process()
    silence_progress()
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
