"""Where in a corpus a token is used."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from workbench.actions.episodes import Episodes, as_episodes, group_names
from workbench.analysis.actions import has_frequencies
from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import Corpus, is_actions, is_shared, is_text, members, stands_for_actions
from workbench.analysis.pictures import short_label
from workbench.analysis.usage import remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.progress import progress
from workbench.support.threads import batched
from workbench.support.visible import from_signs
from workbench.text.corpus.documents import TextCorpus, as_corpus

if TYPE_CHECKING:
    from workbench import ActionTokenizer
    from workbench.text.tokenizer import TextTokenizer

_CONTEXT_CHARS = 40
_CONTEXT_BYTES = 4 * _CONTEXT_CHARS
_REACHES = (60, 500, 8000)  # bytes on either side
_BATCH_CHARS = 1 << 18

_Passage = tuple[str, str, str, str]
"""The group, the text before, the token, and the text after."""


class Example(NamedTuple):
    """A token in a text, or at a step of an episode."""

    id: int
    text: str = ""
    episode: int = 0
    step: int = 0


def examples(tokenizer: Tokenizer, id: int, corpus: Corpus, n: int = 5) -> pd.DataFrame:
    """The first `n` places where encoding uses a token: with its context in text, or by `episode` and `step`.

    For text, `attrs["passages"]` has each example as a text to encode. Episodes and steps count from 0.
    A shared vocabulary gives `n` for each `robot`.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> wb.analysis.examples(tokenizer, 257, ["slowly"])
      group before token after
    0  text      s   low    ly
    """
    n = whole_number("n", n, 1, 10_000)
    tokenizer.token_label(id)  # which names an id that it lacks
    if is_actions(tokenizer):
        steps = _in_episodes(tokenizer, id, as_episodes(corpus), n)
        return pd.DataFrame(steps, columns=["group", "episode", "step"])
    if is_shared(tokenizer):
        robots = members(tokenizer, corpus)
        rows = [(name, *row) for name, own, episodes in robots for row in _in_episodes(own, id, episodes, n)]
        return pd.DataFrame(rows, columns=["robot", "group", "episode", "step"])
    if is_text(tokenizer):
        found = _in_text(tokenizer, id, as_corpus(corpus), n)
        table = TokenTable(list(found), columns=["group", "before", "token", "after"])
        table.attrs["passages"] = list(found.values())
        return table
    raise TypeError("examples need a text tokenizer or an ActionTokenizer")


def _in_episodes(tokenizer: "ActionTokenizer", id: int, episodes: Episodes, n: int) -> list[tuple[str, int, int]]:
    """The first use in each episode; later ones only if too few episodes have any."""
    groups = group_names(episodes)
    found: list[tuple[int, int, int]] = []  # the use's number in its episode, the episode, the step
    n_episodes = 0
    with progress("Looking for examples", len(episodes), " episodes") as advance:
        for number, episode in enumerate(episodes):
            steps = _steps_of_use(tokenizer, id, episode)[:n]
            found += [(nth, number, step) for nth, step in enumerate(steps)]
            n_episodes += bool(steps)
            if n_episodes == n:
                break
            advance(1)
    chosen = sorted((number, step) for _, number, step in sorted(found)[:n])
    return [(groups[number], number, step) for number, step in chosen]


def _steps_of_use(tokenizer: "ActionTokenizer", id: int, episode: Array) -> list[int]:
    """Where each use begins. A FAST token belongs to its whole chunk, and a chunk's filling to the last step."""
    streams = tokenizer.encoder.episode_streams(episode)
    is_use = np.concatenate(streams) == id
    if not is_use.any():
        return []
    owners, first_cells = np.unique(tokenizer.encoder.cell_owners(streams), return_index=True)
    nearest = np.searchsorted(owners, np.flatnonzero(is_use))  # a token that covers no cell leads to the next
    steps = first_cells[nearest] // episode.shape[1]
    if has_frequencies(tokenizer):
        steps -= steps % (tokenizer.quantizer.horizon or len(episode))
    return np.unique(np.minimum(steps, len(episode) - 1)).tolist()


def _in_text(tokenizer: "TextTokenizer", id: int, corpus: TextCorpus, n: int) -> dict[_Passage, str]:
    """Each with a text whose encoding has the token. Where tokens are the text's own bytes, only those are sought."""
    label = tokenizer.token_label(id)
    is_verbatim = tokenizer.vocabulary.alphabet.is_plain and not tokenizer.encoder.pipeline.normalizers
    wanted = tokenizer.token_bytes(id) if is_verbatim else b""
    missing_bytes = tokenizer.vocabulary.missing_bytes
    found: dict[_Passage, str] = {}
    with progress("Looking for examples", corpus.contents.size, "B") as advance:
        for batch in batched(corpus.contents.fragments(), lambda fragment: len(fragment[1]), _BATCH_CHARS):
            texts = [(group, text.encode(errors="replace").translate(None, missing_bytes)) for group, text, _ in batch]
            likely = [(group, data) for group, data in texts if wanted in data]
            encodings = tokenizer.encode_batch([data for _, data in likely])
            for (group, data), ids in zip(likely, encodings, strict=True):
                places = np.flatnonzero(ids == id).tolist()
                spans = tokenizer.encoder.encode_with_spans(data, True)[1] if places else []
                for start, stop in (spans[place] for place in places):
                    passage = _passage(group, *_around(data, start, stop, _CONTEXT_BYTES), label)
                    if passage not in found:
                        found[passage] = _text_to_try(tokenizer, id, data, start, stop)
                    if len(found) == n:
                        return found
            advance(sum(len(data) for _, data in texts))
    return found


def _text_to_try(tokenizer: "TextTokenizer", id: int, data: bytes, start: int, stop: int) -> str:
    """The token's surroundings, widened until cutting them out does not lose it."""
    for reach in _REACHES:
        before, after = _around(data, start, stop, reach)
        text = (before + data[start:stop] + after).decode(errors="ignore")
        if id in tokenizer.tokenize(text).ids:
            break
    return text


def _around(data: bytes, start: int, stop: int, reach: int) -> tuple[bytes, bytes]:
    return data[max(start - reach, 0) : start], data[stop : stop + reach]


def _passage(group: str, before: bytes, after: bytes, label: str) -> _Passage:
    text_before = before.decode(errors="ignore")[-_CONTEXT_CHARS:]
    text_after = after.decode(errors="ignore")[:_CONTEXT_CHARS]
    return group, text_before, label, text_after


_MAX_ID_DIGITS = 17  # so that a typed id fits in 64 bits
_EXACT, _OTHER_SPACING, _OTHER_CASE, _PART = range(4)


def matches(tokenizer: Tokenizer, ids: Array, query: str) -> Array:
    """The places in `ids` of what a search finds: the very token, then other spacings and cases, then all that hold it.

    Equal matches keep their order. "id:123" finds an id, and ␣, ↵, ⇥ and ␍ stand for white space too.
    """
    number = query.removeprefix("id:")
    if query.startswith("id:") and number.strip().isdecimal():
        return np.flatnonzero(ids == int(number.strip()[:_MAX_ID_DIGITS]))
    labels, folded = remembered("searched", tokenizer, tokenizer, lambda: _labels(tokenizer))
    spellings = {query, from_signs(query)}
    folded_spellings = {each.casefold() for each in spellings}
    words = {each.strip() for each in spellings}
    folded_words = {each.casefold() for each in words}
    found = []
    for place, id in enumerate(ids.tolist()):
        if not any(each in folded[id] for each in folded_spellings):
            continue
        if labels[id] in spellings:
            found.append((_EXACT, place))
        elif labels[id].strip() in words:
            found.append((_OTHER_SPACING, place))
        else:
            found.append((_OTHER_CASE if folded[id].strip() in folded_words else _PART, place))
    return np.array([place for _, place in sorted(found)], int)


def _labels(tokenizer: Tokenizer) -> tuple[list[str], list[str]]:
    """By id: as they are shown, and without case."""
    labels = list(tokenizer.vocabulary.all_labels)
    for id in tokenizer.vocabulary.added_ids:
        labels[id] = tokenizer.token_label(id)
    if stands_for_actions(tokenizer):
        labels = [short_label(tokenizer, id) for id in range(len(labels))]
    return labels, [label.casefold() for label in labels]
