"""One-command set-up: each command makes or updates a virtual environment beside this file, then runs.

python run.py lab [DIR] [JupyterLab options]    open the workbench
python run.py test [pytest options]             run the tests
python run.py peers                             install the peers that need an environment of their own
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PEERS = ["tokenizers==1.0.0", "uni-tokenizer==0.1.1", "gigabpe==0.1.0", "gigatoken==0.10.0", "ffbpe==0.1.10", "numpy"]


def environment(name: str, *requirements: str) -> Path:
    """The folder of an environment's programs, once it has the requirements."""
    programs = ROOT / name / ("Scripts" if os.name == "nt" else "bin")
    digest = hashlib.sha256(repr(requirements).encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if not (stamp := ROOT / name / f"installed-{digest[:12]}").exists():
        print(f"Installing into {ROOT / name}. The first time takes a few minutes.", flush=True)
        if not any(programs.glob("pip*")):
            venv.create(ROOT / name, with_pip=True, symlinks=os.name != "nt")
        if subprocess.call([programs / "python", "-m", "pip", "install", "--quiet", *requirements], cwd=ROOT):
            sys.exit("The installation failed; pip's message is above.")
        stamp.touch()
    return programs


def hand_over(*command: str | Path) -> None:
    """Become the command, so that it alone gets Ctrl-C. Windows cannot do that."""
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this file runs before anything is installed
        sys.exit("BPE Workbench needs Python 3.11 or later.")
    command, *options = sys.argv[1:] or [""]
    if command == "lab":
        hand_over(environment(".venv", "--editable", ".[hub,zarr]") / "bpe-workbench", "lab", *options)
    elif command == "test":
        os.chdir(ROOT)
        hand_over(
            environment(".venv", "--editable", ".[test]") / "python",
            "-m",
            "pytest",
            "-n2",
            "--dist=loadgroup",
            *options,
        )
    elif command == "peers":
        environment(".venv-peers", *PEERS)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
