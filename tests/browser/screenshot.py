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
        lab.notebook(browser, CELL, viewport={"width": 1280, "height": 1300}) as page,
    ):
        panel = Panel(page)
        panel.run(538)
        panel.root.get_by_placeholder("Type a sentence of your own").fill(
            "Each step joins the commonest pair, so a pattern becomes one token, and a zeppelin stays in pieces."
        )
        panel.drawn("Latest token", "Compression", "Coverage")
        page.evaluate("document.activeElement.blur()")
        page.wait_for_timeout(2000)
        box = panel.root.bounding_box()
        box["height"] = panel.card("Compression").bounding_box()["y"] - box["y"] - 6
        page.screenshot(path=Path(__file__).parents[2] / "docs" / "workbench.png", clip=box)
