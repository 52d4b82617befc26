"""The sample corpora, which need no download."""

import sysconfig
from pathlib import Path
from typing import Literal, overload

from workbench.actions.episodes import Episodes
from workbench.actions.recordings.loading import load_actions
from workbench.files.finding import bundled
from workbench.support.checks import one_of
from workbench.text.corpus.loading import load_text
from workbench.text.corpus.text_corpus import TextCorpus

SAMPLES = {
    "prose": "Python language reference (prose)",
    "code": "Python standard library (code)",
    "languages": "One model-written story in several scripts",
    "actions": "Simulated pick-and-place (actions)",
}
"""The title of each sample, by its name."""


@overload
def load_sample(name: Literal["prose", "code", "languages"] = "prose") -> TextCorpus: ...
@overload
def load_sample(name: Literal["actions"]) -> Episodes: ...
@overload
def load_sample(name: str) -> TextCorpus | Episodes: ...
def load_sample(name: str = "prose") -> TextCorpus | Episodes:
    """A small corpus that needs no download.

    Args:
        name: One of
            "prose", the language reference of your Python;
            "code", the top-level modules of its standard library;
            "languages", one model-written story in eight languages, with a group for each;
            "actions", simulated episodes of an arm that picks things up and puts them down.

    >>> list(wb.load_sample("languages").groups)[:3]
    ['arabic.txt', 'chinese.txt', 'english.txt']
    >>> wb.load_sample("actions").names
    ['x', 'y', 'z', 'roll', 'pitch', 'yaw', 'gripper']
    """
    one_of("the sample", name, SAMPLES)
    if name == "prose":
        from pydoc_data.topics import topics

        return TextCorpus({"Python language reference": topics.values()})
    if name == "code":
        modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        return TextCorpus({"Python standard library": [path.read_text("utf-8") for path in modules]})
    if name == "languages":
        return load_text(bundled("data") / "languages", lines=True)
    return load_actions(bundled("data") / "pick_and_place.csv", fps=20)
