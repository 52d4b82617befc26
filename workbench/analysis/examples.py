"""Finding tokens: in a vocabulary by their label or id, and in a corpus by the places where encoding uses them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from workbench.actions.episodes import Episodes, as_episodes, group_names
from workbench.analysis.actions import has_frequencies, short_label
from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import Corpus, is_text, stands_for_actions, table_by_robot
from workbench.analysis.usage import remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.messages import Setting
from workbench.support.progress import progress, tracked
from workbench.support.visible import from_signs, label_of
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.pipeline.chunking import chunk_batches
from workbench.text.tokenizer import TextTokenizer

if TYPE_CHECKING:
    from workbench.actions.tokenizer import ActionTokenizer

_MAX_EXAMPLES = 10_000
_CONTEXT_CHARS = 40
_CONTEXT_BYTES = 4 * (_CONTEXT_CHARS + 1)
_KEEP_BYTES = "surrogateescape"
_REACHES = (60, 500, 8000)  # the bytes on either side of a token that a passage may take
_BATCH_BYTES = 1 << 18
_MAX_ID_DIGITS = 17  # A typed id is cut to this, so that it fits in 64 bits.


def examples(tokenizer: Tokenizer, id: int, corpus: Corpus, n: int = 5) -> pd.DataFrame:
    """Find the first `n` places where encoding uses a token: with its context in text, or by `episode` and `step`.

    For text, `attrs["passages"]` has each example as a text to encode. Episodes and steps count from 0.
    A shared vocabulary gives `n` for each `robot`.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> wb.analysis.examples(tokenizer, 257, ["slowly"])
      group before token after
    0  text      s   low    ly
    """
    n = whole_number(Setting("n"), n, 1, _MAX_EXAMPLES)
    tokenizer.token_label(id)  # This refuses an id that the tokenizer lacks.
    if is_text(tokenizer):
        return _in_text(tokenizer, id, as_corpus(corpus), n)
    if stands_for_actions(tokenizer):
        return table_by_robot(lambda own, episodes: _in_episodes(own, id, as_episodes(episodes), n), tokenizer, corpus)
    raise TypeError("examples need a text tokenizer or an ActionTokenizer")


def _in_episodes(tokenizer: "ActionTokenizer", id: int, episodes: Episodes, n: int) -> pd.DataFrame:
    """Take the first use in each episode, and later ones only if too few episodes have any."""
    found: list[tuple[int, int, int]] = []  # the use's number in its episode, the episode, the step
    n_episodes = 0
    for number, episode in enumerate(tracked(episodes, "Looking for examples", " episodes")):
        steps = _steps_of_use(tokenizer, id, episode)[:n]
        found += [(nth, number, step) for nth, step in enumerate(steps)]
        n_episodes += bool(steps)
        if n_episodes == n:
            break
    chosen = sorted((number, step) for _, number, step in sorted(found)[:n])
    groups = group_names(episodes)
    rows = [(groups[number], number, step) for number, step in chosen]
    return pd.DataFrame(rows, columns=["group", "episode", "step"])


def _steps_of_use(tokenizer: "ActionTokenizer", id: int, episode: Array) -> list[int]:
    """Return the step at which each use begins.

    A token that covers no step leads to the next that does, or else belongs to its whole chunk, as FAST's all do.
    The filling of the last chunk belongs to the episode's last step.
    """
    steps = set()
    for number, ids in enumerate(tokenizer.encoder.episode_streams(episode)):
        if id in ids:
            owners, first_cells = np.unique(tokenizer.encoder.cell_owners([ids]), return_index=True)
            nearest = np.searchsorted(owners, np.flatnonzero(np.equal(ids, id)))
            within = np.append(first_cells, 0)[nearest] // episode.shape[1]
            first = number * (tokenizer.quantizer.horizon or 0)
            steps |= {first} if has_frequencies(tokenizer) else set((first + within).tolist())
    return sorted({min(step, len(episode) - 1) for step in steps})


def _in_text(tokenizer: TextTokenizer, id: int, corpus: TextCorpus, n: int) -> pd.DataFrame:
    """Take the first `n` uses that differ in their context."""
    label = tokenizer.token_label(id)
    passages: dict[tuple[str, str, str, str], str] = {}  # the passage of each row
    with progress("Looking for examples", corpus.size, "B") as advance:
        for group, before, own, after in _uses(tokenizer, id, corpus, advance):
            shown_before = _shown(before[-_CONTEXT_BYTES:].decode(errors=_KEEP_BYTES)[-_CONTEXT_CHARS:])
            shown_after = _shown(after[:_CONTEXT_BYTES].decode(errors=_KEEP_BYTES)[:_CONTEXT_CHARS])
            row = group, shown_before, label, shown_after
            if row not in passages:
                passages[row] = _passage(tokenizer, id, before, own, after)
            if len(passages) == n:
                break
    table = TokenTable(list(passages), columns=["group", "before", "token", "after"])
    table.attrs["passages"] = list(passages.values())
    return table


def _shown(context: str) -> str:
    """Spell the rest of a character that the token cuts as its label spells the token's own part."""
    return label_of(context.encode(errors=_KEEP_BYTES))


def _uses(
    tokenizer: TextTokenizer, id: int, corpus: TextCorpus, advance: Callable[[int], None]
) -> Iterator[tuple[str, bytes, bytes, bytes]]:
    """Yield a token's uses in order: the group, the bytes before it, its own, and those after it.

    Where tokens are the text's own bytes, only the texts that hold those are encoded.
    A long document is cut as it is for counting, so that no cut makes a token that the whole lacks.
    """
    is_verbatim = tokenizer.vocabulary.alphabet.is_plain and not tokenizer.encoder.pipeline.normalizers
    wanted = tokenizer.token_bytes(id) if is_verbatim else b""
    missing_bytes = tokenizer.vocabulary.missing_bytes
    reach = max(_REACHES)
    for batch in chunk_batches(tokenizer.encoder.pipeline, corpus.fragments(), _BATCH_BYTES):
        texts = [(group, text.translate(None, missing_bytes)) for group, text, _, _ in batch]
        likely = [(group, text) for group, text in texts if wanted in text]
        encodings = tokenizer.encode_batch([text for _, text in likely])
        for (group, text), ids in zip(likely, encodings, strict=True):
            if places := np.flatnonzero(ids == id).tolist():
                _, spans = tokenizer.encoder.encode_with_spans(text, True)
                for place in places:
                    start, stop = spans[place]
                    if place + 1 < len(spans):  # A space that the pipeline adds has the span of the next character.
                        stop = max(min(stop, spans[place + 1][0]), start)
                    yield group, text[max(start - reach, 0) : start], text[start:stop], text[stop : stop + reach]
        advance(sum(len(text) for _, text in texts))


def _passage(tokenizer: TextTokenizer, id: int, before: bytes, own: bytes, after: bytes) -> str:
    """Cut out the surroundings of a use, and widen them until their own encoding still has the token."""
    for reach in _REACHES:
        passage = (before[-reach:] + own + after[:reach]).decode(errors="ignore")
        if id in tokenizer.tokenize(passage).ids:
            break
    return passage


def search_tokens(tokenizer: Tokenizer, ids: Array, query: str) -> Array:
    """Return the places in `ids` of the very token, then of its other spacings and cases, then of all that hold it.

    Equal matches keep their order. "id:123" finds an id, and ␣, ↵, ⇥ and ␍ stand for white space too.
    Text may also be spelled as the model's own files spell it, such as `▁the` or `Ġthe`.
    """
    number = query.removeprefix("id:").strip()
    if query.startswith("id:") and number.isdecimal():
        return np.flatnonzero(ids == int(number[:_MAX_ID_DIGITS]))
    labels, folded = remembered("searched", tokenizer, tokenizer, lambda: _labels(tokenizer))
    spellings = {query, from_signs(query)}
    named = None
    if is_text(tokenizer):
        alphabet = tokenizer.vocabulary.alphabet
        named = tokenizer.vocabulary.id_named(query)
        with suppress(ValueError):
            spellings.add(alphabet.text(alphabet.token(query)).decode())
    folded_spellings = {each.casefold() for each in spellings}
    words = {each.strip() for each in spellings}
    folded_words = {each.casefold() for each in words}
    found = []
    for place, id in enumerate(ids.tolist()):
        if id == named or any(each in folded[id] for each in folded_spellings):
            label = labels[id]
            differences = label.strip() not in words, folded[id].strip() not in folded_words
            found.append(((label not in spellings, id != named, *differences), place))
    return np.array([place for _, place in sorted(found)], int)


def _labels(tokenizer: Tokenizer) -> tuple[list[str], list[str]]:
    """Return the labels by id, as they are shown and without case. Negative ids index room at the lists' end."""
    vocabulary = tokenizer.vocabulary
    if stands_for_actions(tokenizer):
        labels = [short_label(tokenizer, id) for id in range(vocabulary.size)]
    else:
        labels = list(vocabulary.all_labels) + [""] * -min(vocabulary.added_ids, default=0)
        for id in vocabulary.added_ids:
            labels[id] = tokenizer.token_label(id)
    return labels, [label.casefold() for label in labels]
