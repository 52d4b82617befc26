"""The notebooks that teach still run when their lines for your own data are followed."""

import re
from pathlib import Path

import nbformat
import papermill
import pytest

import workbench as wb

pytestmark = pytest.mark.thorough
LESSONS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
OWN_DATA = re.compile(r"^# Your own: ", re.MULTILINE)


@pytest.mark.parametrize(
    "path", [path for path in LESSONS if "# Your own: " in path.read_text("utf-8")], ids=lambda path: path.stem
)
def test_a_notebook_runs_on_your_own_data(path, tmp_path, request):
    text = path.read_text("utf-8")
    if "openai-community/gpt2" in text:
        request.getfixturevalue("hub_folder")("openai-community/gpt2")
    if "my_lerobot_dataset/" in text:
        (tmp_path / "my_lerobot_dataset").symlink_to(request.getfixturevalue("recordings") / "cr5-banana-v2")
    (tmp_path / "books").mkdir()
    for number, module in enumerate(list(wb.load_sample("code"))[:12]):
        (tmp_path / "books" / f"{number}.txt").write_text(module, "utf-8")

    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        cell.source = OWN_DATA.sub("", cell.source)
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    done = papermill.execute_notebook(tmp_path / "mine.ipynb", None, cwd=tmp_path, progress_bar=False)
    assert all(cell.outputs for cell in done.cells[2:] if cell.cell_type == "code")
