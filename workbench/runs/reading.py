"""Reading the files that a user named, as the chosen scheme takes them."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import workbench
from workbench.files.finding import kind_of
from workbench.options import READING
from workbench.schemes import Scheme, scheme_named, schemes_for

if TYPE_CHECKING:
    from workbench import Episodes, PieceCounts, TextCorpus


def load_corpus(sources: list[str], scheme: str, **options: Any) -> "TextCorpus | PieceCounts | Episodes":
    """What a scheme trains on: episodes, saved piece counts, or text."""
    chosen = scheme_named(scheme)
    known = [option.name for option in READING[chosen.domain]]
    for name in options:
        if name not in known:
            raise ValueError(f"{name} does not apply to the scheme {scheme}")
    source = sources[0] if len(sources) == 1 else sources
    if chosen.domain == "actions":
        return workbench.load_actions(source, **options)
    if sources and all(kind_of(Path(each)) == ".npz" for each in sources):
        first, *others = map(workbench.PieceCounts.load, sources)
        return sum(others, first)
    refuse_recordings(sources, chosen)
    return workbench.load_text(source, **options)


def refuse_recordings(sources: Iterable[str], scheme: Scheme) -> None:
    """A text scheme would only complain of their columns."""
    from workbench.actions.readers.lerobot_meta import INFO_FILE

    for source in sources:
        if scheme.domain == "text" and Path(source, INFO_FILE).is_file():
            names = ", ".join(each.name for each in schemes_for("actions"))
            raise ValueError(f"{source} is a robot recording; choose one of the schemes {names}")
