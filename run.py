"""One-command set-up: each command makes or updates a virtual environment beside this file, then runs.

python run.py lab [DIR] [JupyterLab options]    open the workbench
python run.py test [pytest options]             run the tests; -m thorough runs the slow ones instead
python run.py peers                             install the peers that need an environment of their own
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
IS_WINDOWS = os.name == "nt"
PEERS = [
    "tokenizers==1.0.1",
    "uni-tokenizer==0.1.1",
    "gigabpe==0.1.0",
    "gigatoken==0.10.0",
    "ffbpe==0.1.10",
    "tokie==0.1.4",
    "fastokens==0.3.5",
    "numpy",
]


def environment(name: str, *requirements: str) -> Path:
    """The folder of an environment's programs, once it has the requirements."""
    folder = ROOT / name
    programs = folder / ("Scripts" if IS_WINDOWS else "bin")
    wanted = repr(requirements).encode() + (ROOT / "pyproject.toml").read_bytes()
    digest = hashlib.sha256(wanted).hexdigest()
    stamp = folder / f"installed-{digest[:12]}"
    if stamp.exists():
        return programs

    print(f"Installing into {folder}. The first time takes a few minutes.", flush=True)
    if not any(programs.glob("pip*")):
        venv.create(folder, with_pip=True, symlinks=not IS_WINDOWS)
    pip = [str(programs / "python"), "-m", "pip", "install", "--quiet", "--prefer-binary"]
    status = subprocess.call([*pip, *requirements], cwd=ROOT)
    if status != 0:
        sys.exit("The installation failed; pip's message is above.")
    stamp.touch()
    return programs


def hand_over(*command: str | Path) -> None:
    """Become the command, so that it alone gets Ctrl-C. Windows cannot do that."""
    if IS_WINDOWS:
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this file runs before anything is installed
        sys.exit("BPE Workbench needs Python 3.11 or later.")
    command = sys.argv[1] if len(sys.argv) > 1 else None
    options = sys.argv[2:]
    if command == "lab":
        programs = environment(".venv", "--editable", ".[hub,sentencepiece,zarr]")
        hand_over(programs / "bpe-workbench", "lab", *options)
    elif command == "test":
        os.chdir(ROOT)
        programs = environment(".venv", "--editable", ".[test]")
        hand_over(programs / "python", "-m", "pytest", "-n2", "--dist=loadgroup", "-m", "not thorough", *options)
    elif command == "peers":
        environment(".venv-peers", *PEERS)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
