"""Corpora that need no download."""

import sysconfig
from pathlib import Path
from typing import Any

from workbench.actions.readers import load_actions
from workbench.files.opening import bundled
from workbench.support.checks import one_of
from workbench.text.corpus.documents import TextCorpus, load_text

SAMPLES = {
    "prose": "Python language reference (prose)",
    "code": "Python standard library (code)",
    "languages": "One model-written story in several scripts",
    "actions": "Simulated pick-and-place (actions)",
}


def load_sample(name: str = "prose") -> Any:
    """`"prose"` and `"code"` come from your Python; `"languages"` is model-written, and `"actions"` simulated."""
    if one_of("the sample", name, SAMPLES) == "prose":
        from pydoc_data.topics import topics

        return TextCorpus({"Python language reference": topics.values()})
    if name == "code":
        paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        return TextCorpus({"Python standard library": (path.read_text("utf-8") for path in paths)})
    if name == "languages":
        return load_text(bundled("data") / "languages", lines=True)
    return load_actions(bundled("data") / "pick_and_place.csv", fps=20)
