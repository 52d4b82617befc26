"""Running a report's notebook with papermill."""

import json
import logging
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import papermill

from workbench.files.finding import bundled, expanded
from workbench.files.ownership import foreign_files, kept_ending
from workbench.files.saving import check_writable, file_names, warn_of_kept, write_files
from workbench.reports.kernel import OwnKernel
from workbench.reports.own_output import is_report_file
from workbench.support.warnings import warn

_FILES = ("report.html", "report.ipynb", "metrics.json")


def declared_parameters(kind: str) -> set[str]:
    """The names in the notebook's parameters cell."""
    return set(papermill.inspect_notebook(str(_notebook(kind))))


def run_report(kind: str, out: str, parameters: Mapping[str, object]) -> Path:
    """The notebook's last cell writes the report, so a failure leaves an earlier one whole."""
    folder = expanded(out)
    check_writable(folder, _FILES)
    foreign = foreign_files(folder, _FILES, is_report_file)  # now, while the earlier page still dates the notebook
    earlier = set(file_names(folder))
    with tempfile.TemporaryDirectory() as scratch:
        executed = Path(scratch, "report.ipynb")
        _execute(_notebook(kind), executed, {**parameters, "out": out})
        _repeat_warnings(executed)
        for caution in json.loads((folder / "metrics.json").read_bytes())["cautions"]:
            warn(caution)
        kept = [name for name in file_names(folder) if kept_ending(name) and name not in earlier]
        warn_of_kept(folder, {name.removesuffix(kept_ending(name)): name for name in kept})
        write_files(folder, {executed.name: executed.read_bytes()}, lambda path: path.name not in foreign)
    return folder / "report.html"


def _repeat_warnings(executed: Path) -> None:
    """Those of all cells but the last, whose own are about a folder that is not yet complete."""
    cells = json.loads(executed.read_bytes())["cells"][:-1]
    texts = ("".join(output.get("text", "")) for cell in cells for output in cell.get("outputs", ()))
    for message in dict.fromkeys(re.findall(r":[0-9]+: UserWarning: (.*)", "\n".join(texts))):
        warn(message)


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
