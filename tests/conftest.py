import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def require():
    """Skip a test for want of something, with the reason. In CI, which installs it, fail instead."""

    def check(present, reason):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def recordings():
    """Public robot recordings, which are not part of the project."""
    folder = Path(os.environ.get("BPE_RECORDINGS", Path(__file__).parents[2] / "shared" / "robot"))
    if not folder.is_dir():
        pytest.skip("no robot recordings: set BPE_RECORDINGS to their folder")
    return folder


@pytest.fixture(scope="session")
def peer_python(require):
    """The Python of the environment for peers that conflict with the test requirements."""
    environment = Path(os.environ.get("BPE_PEERS", Path(__file__).parents[1] / ".venv-peers"))
    python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    require(python.exists(), "no environment for tokenizers 1.0 and uni-tokenizer: run `python run.py peers`")
    return python
