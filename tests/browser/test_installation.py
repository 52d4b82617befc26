"""The wheel, installed outside the checkout into a folder that cannot be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from browser.lab import Panel, jupyterlab

import workbench as wb

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("installation")]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    home = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home], cwd=ROOT, check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", home / "site", *home.glob("*.whl")], check=True)
    for folder in [path for path in (home / "site" / "workbench").rglob("") if path.is_dir()]:
        (folder / "__pycache__").write_text("")  # permissions do not stop root, but a file in the way does
    before = sorted((home / "site").rglob("*"))
    yield home, {"PYTHONPATH": str(home / "site"), "XDG_CACHE_HOME": str(home / "cache")}
    assert sorted((home / "site").rglob("*")) == before
    shutil.rmtree(home / "site")


def test_train_and_report(installed):
    home, changes = installed
    options = {"cwd": home, "env": os.environ | changes, "check": True, "text": True, "stdout": subprocess.PIPE}
    where = subprocess.run([sys.executable, "-c", "import workbench; print(workbench.__file__)"], **options).stdout
    assert Path(where).is_relative_to(home / "site")
    for command in ("train", "report"):
        corpus = home / "site" / "workbench" / "data" / "languages"
        subprocess.run(
            [home / "site" / "bin" / "bpe-workbench", command, corpus, "--vocab-size", "400", "--out", command],
            **options,
        )
        assert wb.load_tokenizer(home / command).vocab_size == 400
    assert (home / "report" / "report.html").is_file()


def test_lab(installed, browser):
    home, changes = installed
    with (
        jupyterlab(home, [home / "site" / "bin" / "bpe-workbench"], env=changes, cwd=home) as lab,
        lab.notebook(browser, name="workbench.ipynb") as page,
    ):
        panel = Panel(page)
        panel.run(300)
        panel.drawn("Latest token", "Compression")
        with pytest.raises(OSError, match="403"):
            type(lab)(lab.folder, lab.url.rsplit(":", 1)[1], "wrong").ask("contents")
