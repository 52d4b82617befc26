"""Running a report's notebook with papermill."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from workbench.files.opening import bundled
from workbench.files.saving import write_files


def run_report(kind: str, parameters: dict[str, Any]) -> Path:
    """The notebook's last cell writes the report, so a failure leaves an earlier one whole."""
    import papermill

    notebook, out = bundled("notebooks") / "reports" / f"{kind}.ipynb", Path(parameters["out"]).expanduser()
    cell = next(
        cell for cell in json.loads(notebook.read_bytes())["cells"] if "parameters" in cell["metadata"].get("tags", ())
    )
    for name in parameters.keys() - {line.split(" =")[0] for line in cell["source"]}:
        raise ValueError(f"--{name.replace('_', '-')} does not apply to this kind of report ({kind})")
    with tempfile.TemporaryDirectory() as scratch:
        executed = Path(scratch, "report.ipynb")
        try:
            papermill.execute_notebook(
                str(notebook),
                str(executed),
                parameters,
                progress_bar={"desc": "Report", "leave": False} if sys.stderr.isatty() else False,
                request_save_on_cell_execute=False,
                extra_arguments=["--IPKernelApp.log_level=ERROR"],
            )
        except papermill.PapermillExecutionError as error:
            raise ValueError(error.evalue or error.ename) from None
        except RuntimeError as error:
            raise ValueError(f"the report's kernel failed, perhaps for lack of memory: {error}") from None
        write_files(out, {executed.name: executed.read_bytes()})
    return out / "report.html"
