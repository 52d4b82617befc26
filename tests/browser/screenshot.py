"""Make docs/workbench.png from the built-in sample: `python tests/browser/screenshot.py`."""

import tempfile
from pathlib import Path

from lab import Panel, chromium, jupyterlab

CELL = "import workbench as wb\nwb.Workbench()"

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as home,
        jupyterlab(Path(home)) as lab,
        chromium() as browser,
        lab.notebook(browser, CELL, viewport={"width": 1400, "height": 1500}, device_scale_factor=1.5) as page,
    ):
        panel = Panel(page)
        panel.run(2000)
        panel.root.get_by_placeholder("Type a sentence of your own").fill(
            "Each step joins the commonest pair, so a lookup becomes one token, and a zeppelin stays in pieces."
        )
        panel.drawn("Latest token", "Compression", "Coverage")
        page.evaluate("document.activeElement.blur()")
        page.wait_for_timeout(2000)
        panel.root.screenshot(path=Path(__file__).parents[2] / "docs" / "workbench.png")
