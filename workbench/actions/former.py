"""Recordings as the first release cut them into episodes, for the runs that were saved then."""

from collections.abc import Iterator

from workbench.actions.episodes import Episodes
from workbench.support.messages import collecting_warnings

_CUT_DIFFERENTLY = (
    "an earlier release cut these files into episodes by their numbers alone, and the run goes on as it began. "
    "What is held out now may be what it trained on. A new run gets the true episodes"
)


def former_episodes(corpus: object) -> Iterator[tuple[Episodes, str]]:
    """That reading, if there is one, with a warning for a run that had it."""
    if not isinstance(corpus, Episodes) or corpus.read_former is None:
        return
    try:
        with collecting_warnings():
            former = corpus.read_former()
    except (ValueError, OSError):
        return
    yield former, _CUT_DIFFERENTLY
