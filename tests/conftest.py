import gc
import importlib.util
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side, and a pool's idle threads spin. Subprocesses inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)  # real vocabularies are millions of objects, which each full collection would walk

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ON_EVERY_HUB = ("openai-community/gpt2", "FacebookAI/roberta-base")
MODELS_ON_HUB = {
    "gpt2": "openai-community/gpt2",
    "roberta-base": "FacebookAI/roberta-base",
    "SmolLM2-135M-Instruct": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "whisper-tiny": "openai/whisper-tiny",
    "pythia-70m": "EleutherAI/pythia-70m",
    "ModernBERT-base": "answerdotai/ModernBERT-base",
}
MAKERS_VERSIONS = {
    "llama_models": "0.3.0",
    "qwen_agent": "0.0.34",
    "mistral_common": "1.13.1",
    "open_clip_torch": "3.3.0",
}
MODELS_IN_WHEELS = {
    "llama3": "llama_models/llama3/tokenizer.model",
    "llama4": "llama_models/llama4/tokenizer.model",
    "qwen": "qwen_agent/utils/qwen.tiktoken",
    "tekken": "mistral_common/data/tekken_240911.json",
    "mistral-v1": "mistral_common/data/tokenizer.model.v1",
    "mistral-v3": "mistral_common/data/mistral_instruct_tokenizer_240323.model.v3",
}


@pytest.fixture(scope="session")
def require():
    """Skip a test for want of something, with the reason. In CI, which has it, fail instead."""

    def check(present, reason):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def require_module(require):
    """Import a module that CI installs, or do as `require` does."""

    def load(name):
        require(importlib.util.find_spec(name), f"{name} is not installed")
        return importlib.import_module(name)

    return load


@pytest.fixture(scope="session")
def hub_folder(require, require_module):
    """Downloads a model's tokenizer files. A mirror may lack a model, but not the two that most tests use."""
    hub = require_module("huggingface_hub")

    def fetch(name, *more_files):
        try:
            return Path(hub.snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.jinja", *more_files]))
        except OSError as error:
            answer = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
            if answer is not None and answer.status_code in (403, 404) and name not in ON_EVERY_HUB:
                pytest.skip(f"this hub lacks {name}")
            require(False, f"the hub is out of reach: {error}")

    return fetch


@pytest.fixture(scope="session")
def makers_wheel(require):
    """The path of a model maker's wheel, downloaded once into the user's cache and never installed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bpe-workbench-tests"

    def fetch(package):
        version = MAKERS_VERSIONS[package]
        wheel = cache / f"{package}-{version}.whl"
        if not wheel.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                options = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--dest", scratch]
                command = [sys.executable, "-m", "pip", "download", *options, f"{package}=={version}"]
                done = subprocess.run(command, capture_output=True, text=True)
                require(done.returncode == 0, f"pip could not download {package}: {done.stderr[-300:]}")
                os.replace(next(Path(scratch).iterdir()), wheel)  # whole or not at all, as workers may race
        return wheel

    return fetch


@pytest.fixture(scope="session")
def model_files(hub_folder, makers_wheel, tmp_path_factory):
    """The folder of a real model's tokenizer files, as its makers ship them. Do not write into it."""
    folders = {}

    def fetch(name):
        if name in MODELS_ON_HUB:
            return hub_folder(MODELS_ON_HUB[name])
        member = MODELS_IN_WHEELS[name]
        with zipfile.ZipFile(makers_wheel(member.split("/")[0])) as wheel:
            path = tmp_path_factory.mktemp(name) / Path(member).name
            path.write_bytes(wheel.read(member))
        return path.parent

    def folder_of(name):
        if name not in folders:
            folders[name] = fetch(name)
        return folders[name]

    return folder_of


@pytest.fixture(scope="session")
def recordings():
    """Public robot recordings, which are not part of the project."""
    folder = Path(os.environ.get("BPE_RECORDINGS", Path(__file__).parents[2] / "shared" / "robot"))
    if not folder.is_dir():  # not even CI can install them
        pytest.skip("no robot recordings: set BPE_RECORDINGS to their folder")
    return folder


@pytest.fixture(scope="session")
def fast_plus_folder():
    """The files of the released FAST+, which are not part of the project either."""
    folder = Path(os.environ.get("BPE_FAST_PLUS", Path(__file__).parents[2] / "shared" / "fast-plus"))
    if not folder.is_dir():
        pytest.skip("no FAST+: set BPE_FAST_PLUS to a folder with the files of physical-intelligence/fast")
    return folder


@pytest.fixture(scope="session")
def peer_python(require):
    """The Python of the environment for peers that conflict with the test requirements."""
    environment = Path(os.environ.get("BPE_PEERS", Path(__file__).parents[1] / ".venv-peers"))
    python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    require(python.exists(), "no environment for tokenizers 1.0 and uni-tokenizer: run `python run.py peers`")
    return python
