"""The public surface. A line of api.txt may be added, or gain an optional argument; none may be lost."""

import doctest
import inspect
import subprocess
import sys

import numpy as np
import pytest
from public import OPAQUE, PINNED, REFERENCE, is_call, public_objects, reference, surface

import workbench as wb


def test_the_public_surface_is_pinned():
    assert surface() == PINNED.read_text("utf-8").splitlines(), "if that is meant, run python tests/public.py"


def test_the_reference_page_is_that_of_the_docstrings():
    assert reference() == REFERENCE.read_text("utf-8"), "run python tests/public.py"


@pytest.mark.filterwarnings("ignore:.*hold still after what decodes")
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
