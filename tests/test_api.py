"""The public surface. A line of api.txt may be added, or gain an optional argument; none may be lost."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from public import OPAQUE, PINNED, REFERENCE, is_call, public_objects, reference, surface

import workbench as wb

RELEASED = Path(__file__).parent / "fixtures" / "released_api.txt"


def test_the_public_surface_is_pinned():
    assert surface() == PINNED.read_text("utf-8").splitlines(), "if that is meant, run python tests/public.py"


def test_the_reference_page_is_that_of_the_docstrings():
    assert reference() == REFERENCE.read_text("utf-8"), "run python tests/public.py"


def parameters(line):
    """(positional, by keyword only), each as it is written."""
    listed = re.findall(r"(?:\([^)]*\)|[^, (])+", line.partition("(")[2][:-1])
    star = next((at for at, each in enumerate(listed) if each.startswith("*")), len(listed))
    return listed[:star], [each for each in listed[star:] if each != "*"]


def still_holds(released, current):
    """Whether every call that was right still means the same."""
    old_positional, old_keywords = parameters(released)
    positional, keywords = parameters(current)
    kept = [old in (new, new.partition("=")[0]) for old, new in zip(old_positional, positional, strict=False)]
    added = positional[len(old_positional) :] + [each for each in keywords if each not in old_keywords]
    are_kept = kept == [True] * len(old_positional) and set(old_keywords) <= set(keywords)
    return are_kept and all("=" in each for each in added)


def test_every_line_of_the_first_release_still_holds():
    current = {line.partition("(")[0]: line for line in surface()}
    released = {line.partition("(")[0]: line for line in RELEASED.read_text("utf-8").splitlines()}
    assert set(released) <= set(current)
    assert [line for name, line in released.items() if not still_holds(line, current[name])] == []


@pytest.mark.parametrize("broken", ["f(b=1, *, c=2)", "f(a, b=3, *, c=2)", "f(a, b=1)", "f(a, b=1, *, c=2, d)"])
def test_a_broken_call_would_be_noticed(broken):
    assert not still_holds("f(a, b=1, *, c=2)", broken)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_public_call_has_an_example_that_runs(tmp_path, monkeypatch):
    docstrings = {}
    for name, value in public_objects().items():
        if is_call(name, value) or name in OPAQUE:
            docstrings.setdefault(inspect.getdoc(value) or name, name)
    assert [name for text, name in docstrings.items() if ">>>" not in text] == []

    failures = []
    for text, name in docstrings.items():
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        example = doctest.DocTestParser().get_doctest(text, {"wb": wb, "np": np}, name, None, None)
        doctest.DocTestRunner(verbose=False).run(example, out=failures.append)
    assert not failures, "".join(failures)


def test_importing_loads_nothing_heavy():
    code = "import sys, workbench.cli; print({'numba', 'numpy', 'pandas', 'plotly', 'ipywidgets'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
