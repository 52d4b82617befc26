"""The notebooks under plain papermill."""

import json
from pathlib import Path

import nbformat
import papermill
import pytest
from commands import workbench

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.rglob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_stores_no_output_and_runs(path, tmp_path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)
    is_report = path.parent.name == "reports"
    parameters = {"vocab_size": 500} if is_report else {}
    executed = papermill.execute_notebook(path, tmp_path / "done.ipynb", parameters, cwd=tmp_path, progress_bar=False)
    assert any(cell.get("outputs") for cell in executed.cells)
    if is_report:
        assert json.loads((tmp_path / "report" / "metrics.json").read_text())["metrics"]["vocab_size"] == 500
        assert (tmp_path / "report" / "report.html").stat().st_size > 1_000_000


@pytest.mark.parametrize(
    ("parameters", "message"), [({"vocab_sise": 9}, "unknown parameter vocab_sise"), ({"corpus": 7}, "with -r")]
)
def test_a_misspelt_or_mangled_parameter_is_an_error(tmp_path, parameters, message):
    with pytest.raises(papermill.PapermillExecutionError, match=message):
        papermill.execute_notebook(
            NOTEBOOKS / "reports" / "text.ipynb", None, parameters, cwd=tmp_path, progress_bar=False
        )
    assert not list(tmp_path.iterdir())


def test_a_failed_report_says_why_in_a_line_and_keeps_the_earlier_one(tmp_path):
    (tmp_path / "007").write_text("some text")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html").write_text("earlier")
    done = workbench("report", "007", "--vocab-size", "10", "--out", "out", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.splitlines()[1:] == [
        "Error: vocab_size 10 is smaller than the alphabet and special tokens; ask for at least 256"
    ]
    assert [(path.name, path.read_text()) for path in (tmp_path / "out").iterdir()] == [("report.html", "earlier")]
