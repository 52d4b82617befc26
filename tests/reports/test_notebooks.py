"""The notebooks under plain papermill."""

import asyncio
import html
import json
import re
import signal
from pathlib import Path

import nbformat
import numpy as np
import papermill
import pytest
from commands import workbench
from plotly.offline import get_plotlyjs

from workbench.reports.running import OwnKernel

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
FIGURES = {
    "text": ["Compression", "Coverage", "Rank against frequency", "Token lengths"],
    "actions": ["Rate against distortion", "Reconstruction", "Tokens in time", "Compression", "Bin use"],
    "compare": ["Compression", "Overlap"],
    "robots": ["Compression", "Reconstruction: arm", "Tokens in time: gantry"],
}
TABLES = {
    "text": ["The longest tokens", "Settings"],
    "actions": ["The schemes", "Error by dimension", "Groups", "Settings"],
    "compare": ["Side by side", "Settings"],
    "robots": ["What sharing costs", "Error by dimension", "Settings"],
}


def plotted_traces(section):
    """The traces that a section hands to plotly.js."""
    call = re.search(r'Plotly\.newPlot\(\s*"[^"]+",\s*', section)
    traces, _ = json.JSONDecoder().raw_decode(section, call.end())
    return traces


def assert_report_is_filled(folder, name):
    record = json.loads((folder / "metrics.json").read_bytes())
    assert record["metrics"]["vocab_size"] == 500
    head, _, body = (folder / "report.html").read_bytes().decode().partition("</script></head>")
    has_plotly = get_plotlyjs() in head  # apart from the assert, which would print megabytes
    assert has_plotly

    findings = [html.unescape(item) for item in re.findall("<li[^>]*>(.*?)</li>", body, re.DOTALL)]
    assert findings and findings == record["findings"]
    assert "<b>500</b> <span>Vocabulary</span>" in body

    sections = dict(re.findall("<section[^>]*><h2>(.*?)</h2>(.*?)</section>", body, re.DOTALL))
    for title in FIGURES[name]:
        assert any(trace.get("y") or trace.get("z") for trace in plotted_traces(sections[title])), title
    for title in TABLES[name]:
        assert sections[title].count("<td") >= 2, title
    if name in ("text", "compare"):
        assert body.index("<h2>") == body.index("<h2>Checks")
        assert sections["Checks"].count("wb-badge") == len(record["tables"]["checks"]) == 9
    if name == "compare":
        assert 1 < record["tables"]["comparison"][0]["bits_per_byte"] < 4
    assert record["fingerprint"] in sections["Settings"]


@pytest.mark.thorough
@pytest.mark.parametrize("path", sorted(NOTEBOOKS.rglob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_stores_no_output_and_runs(path, tmp_path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)
    is_report = path.parent.name == "reports"
    parameters = {"vocab_size": 500} if is_report else {}
    executed = papermill.execute_notebook(path, tmp_path / "done.ipynb", parameters, cwd=tmp_path, progress_bar=False)
    assert any(cell.get("outputs") for cell in executed.cells)
    if is_report:
        assert_report_is_filled(tmp_path / "report", path.stem)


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
        "Error: --vocab-size 10 is smaller than the alphabet and special tokens; ask for at least 256"
    ]
    assert [(path.name, path.read_text()) for path in (tmp_path / "out").iterdir()] == [("report.html", "earlier")]


def test_a_warning_from_the_kernel_is_told_once_and_in_flags(tmp_path):
    np.save(tmp_path / "hand.npy", np.angle(np.exp(1j * np.arange(400)[:, None] * [0.1, -0.07])))
    arguments = ["--robots", "hand=hand.npy", "--scheme", "tube", "--vocab-size", 160, "--out", "out"]
    done = workbench("report", *arguments, cwd=tmp_path)
    assert done.returncode == 0 and done.stderr.count("pass --robot-setting hand.angles=0,1") == 1, done.stderr


def test_a_reports_kernel_is_shut_down_without_an_interrupt():
    signals = []

    class Watched(OwnKernel):
        async def _async_signal_kernel(self, signum):
            signals.append(signum)

    async def start_interrupt_and_shut_down():
        kernel = Watched()
        await kernel.start_kernel()
        await kernel._async_interrupt_kernel()
        await kernel.shutdown_kernel()

    asyncio.run(start_interrupt_and_shut_down())
    assert signals.count(signal.SIGINT) == 1
