"""The sample corpora, which need no download."""

import re
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, overload

from workbench.actions.episodes import Episodes
from workbench.actions.recordings.loading import load_actions
from workbench.files.finding import bundled
from workbench.support.checks import one_of
from workbench.text.corpus.loading import load_text
from workbench.text.corpus.text_corpus import TextCorpus

SAMPLES = {
    "paragraphs": "English paragraphs (from Python's manual)",
    "prose": "Python language reference (prose, tables and code)",
    "code": "Python standard library (code)",
    "languages": "One model-written story in several scripts",
    "actions": "Simulated pick-and-place (actions)",
}
"""The title of each sample, by its name."""

# Sentences, after a list's bullet if there is one. No heading, table, grammar or example of code has this form.
_PARAGRAPH = re.compile(r"(?:\* |\d+\. )?([A-Z][a-z]*,? (?:(?!>>>|::=|[-=*|+]{3}).){40,}[.:])")


@overload
def load_sample(name: Literal["paragraphs", "prose", "code", "languages"] = "prose") -> TextCorpus: ...
@overload
def load_sample(name: Literal["actions"]) -> Episodes: ...
@overload
def load_sample(name: str) -> TextCorpus | Episodes: ...
def load_sample(name: str = "prose") -> TextCorpus | Episodes:
    """A small corpus that needs no download.

    Args:
        name: One of
            "prose", the language reference of your Python, with its tables and code;
            "paragraphs", only the running English of that, with a document for each paragraph;
            "code", the top-level modules of its standard library;
            "languages", one model-written story in eight languages, with a group for each;
            "actions", simulated episodes of an arm that picks things up and puts them down.

    >>> wb.TextTrainer(wb.load_sample("paragraphs")).train(257).tokenizer().token_label(256)
    ' t'
    >>> list(wb.load_sample("languages").groups)[:3]
    ['arabic.txt', 'chinese.txt', 'english.txt']
    >>> wb.load_sample("actions").names
    ['x', 'y', 'z', 'roll', 'pitch', 'yaw', 'gripper']
    """
    one_of("the sample", name, SAMPLES)
    if name in ("prose", "paragraphs"):
        from pydoc_data.topics import topics

        documents = topics.values() if name == "prose" else _paragraphs(topics.values())
        return TextCorpus({"Python language reference": documents})
    if name == "code":
        modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        return TextCorpus({"Python standard library": [path.read_text("utf-8") for path in modules]})
    if name == "languages":
        return load_text(bundled("data") / "languages", lines=True)
    return load_actions(bundled("data") / "pick_and_place.csv", fps=20)


def _paragraphs(pages: Iterable[str]) -> list[str]:
    """Return the paragraphs of running text, each as one line. Pages repeat each other, so each is given once."""
    blocks = (" ".join(block.split()) for page in pages for block in page.split("\n\n"))
    return list(dict.fromkeys(match[1] for block in blocks if (match := _PARAGRAPH.fullmatch(block))))
