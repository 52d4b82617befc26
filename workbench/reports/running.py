"""Running a report's notebook with papermill, in a kernel that hands its warnings and its error back as data."""

import json
import pickle
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from workbench.files.definitions import json_bytes
from workbench.files.finding import bundled, expanded
from workbench.files.saving import check_writable, write_files
from workbench.reports import in_kernel
from workbench.reports.provenance import without_folders
from workbench.support.messages import InputError, parts_of, warn

Notebook = Any

_FILES = ("report.html", "report.ipynb", "metrics.json")


class OwnKernel(AsyncKernelManager):
    """The manager of a kernel that is this very Python, whatever kernels Jupyter has been told of."""

    @property
    def kernel_spec(self) -> KernelSpec:
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=command, language="python", display_name="BPE Workbench")

    async def _async_interrupt_kernel(self) -> None:
        """Skip the interrupt that Jupyter sends before it shuts down, which a kernel that is just ending prints."""
        if not self.shutting_down:
            await super()._async_interrupt_kernel()


def declared_parameters(kind: str) -> set[str]:
    """Return the names in the parameters cell of a report's notebook."""
    return set(papermill.inspect_notebook(_notebook_path(kind)))


def run_report(kind: str, parameters: Mapping[str, Any]) -> Path:
    """Run a report's notebook, repeat its warnings and cautions here, and return the path of its page.

    The notebook's last cell writes the report, so a failure leaves an earlier one whole.
    """
    folder = expanded(parameters["out"])
    check_writable(folder, _FILES)
    # Given the parameters, `execute_notebook` would warn of each option that the parameters cell does not list.
    executed = _execute(parameterize_notebook(load_notebook_node(_notebook_path(kind)), parameters))
    for caution in json.loads((folder / "metrics.json").read_bytes())["cautions"]:
        warn(caution)
    write_files(folder, {"report.ipynb": json_bytes(_without_paths(executed, parameters))})
    return folder / "report.html"


def _notebook_path(kind: str) -> str:
    return str(bundled("notebooks") / "reports" / f"{kind}.ipynb")


def _execute(notebook: Notebook) -> Notebook:
    """Execute a notebook. Raise its error, or else repeat its warnings."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "messages.pickle")
        log.write_bytes(pickle.dumps([]))
        code = f"from {in_kernel.__name__} import start; start({str(log)!r})"
        try:
            executed = papermill.execute_notebook(
                notebook,
                None,
                progress_bar={"desc": "Report", "leave": False} if sys.stderr.isatty() else False,
                kernel_manager_class=OwnKernel,
                shutdown_kernel="immediate",  # Asked to end, a kernel often hangs, and is killed seconds later.
                extra_arguments=["--IPKernelApp.log_level=ERROR", f"--IPKernelApp.code_to_run={code}"],
            )
        except papermill.PapermillExecutionError as failure:
            errors = (each for each in pickle.loads(log.read_bytes()) if isinstance(each, InputError))
            raise next(errors, ValueError(failure.evalue or failure.ename)) from None
        except RuntimeError as error:
            raise ValueError(f"the report's kernel failed, perhaps for lack of memory: {error}") from None
        for notice in pickle.loads(log.read_bytes()):
            warn(*parts_of(notice))
    return executed


def _without_paths(executed: Notebook, parameters: Mapping[str, object]) -> Notebook:
    """Remove the paths from an executed notebook: those of the parameters, of stderr, and of the last cell's value."""
    notebook = parameterize_notebook(executed, without_folders(parameters))
    notebook.metadata.papermill.update(input_path=None, output_path=None)
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    last = notebook.cells[-1]
    last.outputs = [output for output in last.outputs if output.output_type != "execute_result"]
    return notebook
