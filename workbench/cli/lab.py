"""`bpe-workbench lab`, which copies the notebooks and starts JupyterLab on them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import click

_WARM_UP = """
import workbench as wb
for name in ("paragraphs", "actions"):
    corpus = wb.load_sample(name)
    trainer = wb.make_trainer(corpus)
    trainer.candidates()
    trainer.step()
    trainer.candidates(n_merges=0)
    first = next(iter(corpus))
    wb.plots.forest(trainer.tokenizer(), first[:20])
    wb.analysis.summary(trainer.tokenizer(), corpus)
"""
_LITTER = {"__pycache__", ".ipynb_checkpoints"}


@click.command(context_settings={"ignore_unknown_options": True}, options_metavar="")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[DIR] [JUPYTERLAB OPTIONS]...")
def lab(arguments: tuple[str, ...]) -> None:
    """Open the workbench in JupyterLab.

    The notebooks and samples are copied to DIR (bpe-lab by default). Files that are there already are left alone.

    \b
    Examples:
      bpe-workbench lab
      bpe-workbench lab my-study --port 9000 --no-browser
    """
    from jupyterlab.labapp import LabApp

    from workbench.files.finding import bundled

    users_options = list(arguments)
    folder = Path("bpe-lab").absolute()
    if users_options and not users_options[0].startswith("-"):
        folder = Path(users_options.pop(0)).absolute()

    _copy_missing(bundled("notebooks"), folder)
    _copy_missing(bundled("data"), folder / "data")
    click.echo(f"The notebooks are in {folder}. On first use, compiling takes about ten seconds.", err=True)
    compiling = _compile_in_background()
    try:
        LabApp.launch_instance(_our_options(folder, users_options) + users_options)
    finally:
        compiling.terminate()


def _copy_missing(source: Path, target: Path) -> None:
    for path in source.rglob("*"):
        if not path.is_file() or _LITTER.intersection(path.parts):
            continue
        copy = target / path.relative_to(source)
        if not os.path.lexists(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def _compile_in_background() -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    return subprocess.Popen([sys.executable, "-P", "-c", _WARM_UP], stdin=quiet, stdout=quiet, stderr=quiet)


def _our_options(folder: Path, users_options: list[str]) -> list[str]:
    """Return the options that we give JupyterLab, less any that the user sets."""
    ours: dict[str, object] = {
        "ServerApp.root_dir": folder,
        "LabApp.default_url": "/lab/tree/workbench.ipynb",
    }
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Most containers run as root, and Jupyter would exit.
        ours["ServerApp.allow_root"] = True
    typed = " ".join(users_options).replace("--allow-root", "--ServerApp.allow_root")
    return [f"--{key}={value}" for key, value in ours.items() if key not in typed]
