"""Where a corpus from the user's own code came from, as far as the corpus itself tells."""

import os
from contextlib import suppress
from typing import Any

import numpy as np

from workbench.analysis.inputs import has_documents, has_episodes
from workbench.runs.origins import CorpusOrigin, Files, Given, Listed, Sample
from workbench.samples import SAMPLES, load_sample
from workbench.support.messages import collecting_warnings
from workbench.text.corpus.loading import load_text
from workbench.text.corpus.sources import File, Strings
from workbench.text.corpus.text_corpus import TextCorpus

_MAX_LISTED_FILES = 20
_MAX_LISTED_CHARS = 20_000


def origin_of(corpus: object) -> CorpusOrigin:
    """Return the origin that is seen to make this very corpus, or else `Given`."""
    for name in SAMPLES:
        if _is_same(corpus, load_sample(name)):
            return Sample(name)
    if has_documents(corpus):
        with suppress(ValueError, OSError), collecting_warnings():
            return _of_files(corpus) if corpus.files else _of_strings(corpus)
    return Given()


def _is_same(one: object, other: object) -> bool:
    if has_documents(one) and has_documents(other):
        return _identity(one) == _identity(other)
    if has_episodes(one) and has_episodes(other):
        is_alike = (one.names, one.fps, len(one)) == (other.names, other.fps, len(other))
        return is_alike and all(map(np.array_equal, one, other))
    return False


def _identity(corpus: TextCorpus) -> tuple[object, ...]:
    return corpus.sources, corpus.sides, corpus.group


def _of_files(corpus: TextCorpus) -> CorpusOrigin:
    first = next(source for source in corpus.sources if isinstance(source, File))
    stated = {"column": first.columns.column, "lines": first.lines, "group_by": first.columns.group_column}
    options: dict[str, Any] = {name: value for name, value in stated.items() if value}
    if first.quoted is not None:
        options["quoted"] = first.quoted
    if first.encoding != "utf-8":
        options["encoding"] = first.encoding
    paths = [str(path) for path in corpus.files]
    source = paths if 1 < len(paths) <= _MAX_LISTED_FILES else os.path.commonpath(paths)
    again = load_text(source, **options)
    is_same = again.sources == corpus.sources
    is_whole = not corpus.sides and corpus.group is None
    return Files(source, "text", options) if is_same and is_whole else Given()


def _of_strings(corpus: TextCorpus) -> CorpusOrigin:
    if not all(isinstance(source, Strings) for source in corpus.sources) or corpus.size > _MAX_LISTED_CHARS:
        return Given()
    groups = {name: list(part) for name, part in corpus.groups.items()}
    return Listed(groups) if _is_same(TextCorpus(groups), corpus) else Given()
