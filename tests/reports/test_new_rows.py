"""An option and a scheme that are added to the tables reach the commands and the notebooks, with no other edit."""

import json
import os
import subprocess
import sys

import pytest
from commands import workbench

import workbench as wb
from workbench.files.finding import bundled

pytestmark = pytest.mark.thorough
ROWS = """
import workbench
from workbench.options import Option
from workbench.options.syntax import INTEGER
from workbench.schemes import SCHEMES, Scheme

class ToyTask:
    @classmethod
    def make_trainer(cls, scheme, corpus, planned_vocab_size, widest_token=None):
        return workbench.TextTrainer(corpus, max_token_bytes=widest_token)

WIDEST = Option("widest_token", INTEGER, "The most bytes in a token.", "any")
SCHEMES["toy"] = Scheme("toy", "a toy", "text", lambda: ToyTask, (WIDEST,))
"""
FLAGS = ["corpus.txt", "--scheme", "toy", "--vocab-size", 280, "--out", "out"]


@pytest.fixture
def with_toy(tmp_path):
    """How to start a process whose tables have the toy rows, as do those of any kernel that it starts."""
    (tmp_path / "corpus.txt").write_text(wb.load_sample().preview(5000), "utf-8")
    site = tmp_path / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text(ROWS)
    paths = [str(site), os.path.dirname(wb.__path__[0])]
    return {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": os.pathsep.join(paths)}}


def widest_token(folder):
    return wb.load_tokenizer(folder).vocabulary.lengths.max()


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_they_reach_train_and_its_help(with_toy, tmp_path):
    help = " ".join(workbench("train", "--help", **with_toy).stdout.split())
    assert "longest_match or toy" in help
    assert "--widest-token INTEGER toy: The most bytes in a token. [default: any]" in help

    workbench("train", *FLAGS, **with_toy)
    assert widest_token(tmp_path / "out") > 2
    workbench("train", *FLAGS, "--widest-token", 2, **with_toy)
    assert widest_token(tmp_path / "out") == 2


def test_they_reach_a_report_and_its_settings(with_toy, tmp_path):
    done = workbench("report", *FLAGS, "--widest-token", 2, **with_toy)
    assert done.returncode == 0 and "unknown" not in done.stderr, done.stderr
    assert widest_token(tmp_path / "out") == 2
    assert metrics(tmp_path / "out")["settings"]["widest_token"] == 2
    assert ">widest_token<" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_they_reach_plain_papermill(with_toy, tmp_path):
    notebook = bundled("notebooks") / "reports" / "compare.ipynb"
    parameters = "-r corpus corpus.txt -r scheme toy -p vocab_size 280 -p widest_token 2".split()
    subprocess.run([sys.executable, "-m", "papermill", notebook, "done.ipynb", *parameters], check=True, **with_toy)
    assert widest_token(tmp_path / "report") == 2
    assert metrics(tmp_path / "report")["settings"]["widest_token"] == 2


def test_a_scheme_for_actions_reaches_the_chart_of_rate_against_distortion():
    code = """
import dataclasses, workbench as wb
from workbench.schemes import SCHEMES
SCHEMES["toy"] = dataclasses.replace(SCHEMES["bpe"], name="toy", title="a toy")
table = wb.analysis.rate_distortion(wb.load_sample("actions")[:3], error_factors=[4], fast_scales=[1], vocab_size=900)
print([trace.name for trace in wb.plots.rate_distortion(table).data])
"""
    assert "a toy" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
