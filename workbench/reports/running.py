"""Running a report's notebook with papermill."""

import json
import logging
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import papermill
from papermill.translators import PythonTranslator

from workbench.files.definitions import json_bytes
from workbench.files.finding import bundled, expanded
from workbench.files.saving import check_writable, write_files
from workbench.reports.kernel import OwnKernel
from workbench.reports.paths import without_folders
from workbench.support.messages import warn

Notebook = dict[str, Any]

_FILES = ("report.html", "report.ipynb", "metrics.json")


def declared_parameters(kind: str) -> set[str]:
    """The names in the notebook's parameters cell."""
    return set(papermill.inspect_notebook(str(_notebook(kind))))


def run_report(kind: str, out: str, parameters: Mapping[str, object]) -> Path:
    """The notebook's last cell writes the report, so a failure leaves an earlier one whole."""
    folder = expanded(out)
    check_writable(folder, _FILES)
    parameters = {**parameters, "out": out}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "report.ipynb")
        _execute(_notebook(kind), path, parameters)
        executed = json.loads(path.read_bytes())
    _repeat_warnings(executed)
    for caution in json.loads((folder / "metrics.json").read_bytes())["cautions"]:
        warn(caution)
    _remove_paths(executed, without_folders(parameters))
    write_files(folder, {path.name: json_bytes(executed)})
    return folder / "report.html"


def _repeat_warnings(executed: Notebook) -> None:
    outputs = (output for cell in executed["cells"] for output in cell.get("outputs", ()))
    text = "\n".join("".join(output.get("text", "")) for output in outputs)
    for message in dict.fromkeys(re.findall(r":[0-9]+: UserWarning: (.*)", text)):
        warn(message)


def _remove_paths(executed: Notebook, shown: Mapping[str, object]) -> None:
    """Papermill notes the parameters and its own paths. Warnings and the value of the last cell hold paths too."""
    executed["metadata"]["papermill"] |= {"parameters": shown, "input_path": None, "output_path": None}
    for cell in executed["cells"]:
        if "injected-parameters" in cell["metadata"].get("tags", ()):
            cell["source"] = PythonTranslator.codify(shown)
        if "outputs" in cell:
            cell["outputs"] = [output for output in cell["outputs"] if output.get("name") != "stderr"]
    last = executed["cells"][-1]
    last["outputs"] = [output for output in last["outputs"] if output["output_type"] != "execute_result"]


def _notebook(kind: str) -> Path:
    return bundled("notebooks") / "reports" / f"{kind}.ipynb"


def _execute(notebook: Path, executed: Path, parameters: dict[str, object]) -> None:
    progress_bar = {"desc": "Report", "leave": False} if sys.stderr.isatty() else False
    try:
        with _undeclared_parameters_allowed():
            papermill.execute_notebook(
                str(notebook),
                str(executed),
                parameters,
                progress_bar=progress_bar,
                request_save_on_cell_execute=False,
                kernel_manager_class=OwnKernel,
                extra_arguments=["--IPKernelApp.log_level=ERROR"],
            )
    except papermill.PapermillExecutionError as error:
        raise ValueError(error.evalue or error.ename) from None
    except RuntimeError as error:
        raise ValueError(f"the report's kernel failed, perhaps for lack of memory: {error}") from None


@contextmanager
def _undeclared_parameters_allowed() -> Iterator[None]:
    """Papermill warns of an option that the parameters cell does not list. `Report` knows which are wrong."""

    def is_worth_showing(record: logging.LogRecord) -> bool:
        return "unknown parameter" not in record.getMessage()

    logger = logging.getLogger("papermill")
    logger.addFilter(is_worth_showing)
    try:
        yield
    finally:
        logger.removeFilter(is_worth_showing)
