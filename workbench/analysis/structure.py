"""How tokens are built: candidates, trees, descendants, and an encoding merge by merge."""

from collections import Counter, deque
from typing import Any

import numpy as np
import pandas as pd

from workbench.actions.episodes import as_episodes
from workbench.actions.tokenizer import ActionTokenizer
from workbench.analysis.motion import cell_owners, episode_streams
from workbench.analysis.usage import part_edges, step_number
from workbench.core.merges import Merge
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.support.checks import whole_number
from workbench.support.chips import Tokens
from workbench.support.progress import progress
from workbench.text.corpus.documents import as_corpus
from workbench.text.tokenizer import TextTokenizer

_CONTEXT_CHARS, _MAX_TRIES = 40, 100


def sample_tokens(tokenizer: Tokenizer, sample: Any) -> Tokens:
    """The tokens of a text, of cells, or of an episode, which is cut into the quantizer's chunks."""
    if not isinstance(tokenizer, ActionTokenizer):
        return tokenizer.tokenize(sample)
    ids = [id for stream in episode_streams(tokenizer, sample) for id in stream]
    return Tokens(tokenizer._labels(ids), ids)


def candidate_table(tokenizer: Tokenizer, merges: list[Merge]) -> pd.DataFrame:
    def label(id: int | None, otherwise: str) -> str:
        return otherwise if id is None else tokenizer.token_label(id)

    rows = [(m.left, m.right, m.offset, label(m.left, m.char or ""), label(m.right, ""), m.count) for m in merges]
    columns = ["left", "right", "offset", "left_token", "right_token", "count"]
    return pd.DataFrame(rows, columns=columns).astype({"left": "Int64", "right": "Int64"})


def candidates(trainer: Trainer[Any], n: int = 10, *, n_merges: int | None = None) -> pd.DataFrame:
    """A trainer's best next merges, with their tokens. A character to admit has no `left` or `right`."""
    return candidate_table(trainer.tokenizer(n_merges), trainer.candidates(n, n_merges=n_merges))


def node_of(tokenizer: Tokenizer, id: int, parent: int) -> dict[str, Any]:
    rank = int(tokenizer._ranks[id]) if 0 <= id < len(tokenizer._ranks) else -1
    count, offset = tokenizer._rules[["count", "offset"]][rank].item() if rank >= 0 else (0, 0)
    return {
        "parent": parent,
        "id": id,
        "token": tokenizer.token_label(id),
        "rank": rank + 1,
        "count": count,
        "offset": offset,
    }


def merge_tree(tokenizer: Tokenizer, ids: Any, *, max_nodes: int = 500) -> pd.DataFrame:
    """The tree of a token, or the forest of several, down to atoms: a row per node, level by level.

    `rank` counts from 1, and is 0 for an atom.
    `parent` is a row's number, or -1. A node is `collapsed` if its parts did not fit in `max_nodes`.
    """
    nodes = [node_of(tokenizer, id, -1) | {"depth": 0} for id in np.atleast_1d(ids).tolist()]
    for number, node in enumerate(nodes):
        parts = tokenizer._parts(node["id"])
        node["collapsed"] = bool(parts) and len(nodes) + len(parts) > max_nodes
        if not node["collapsed"]:
            nodes += [node_of(tokenizer, part, number) | {"depth": node["depth"] + 1} for part in parts]
    return pd.DataFrame(nodes, columns=["parent", "id", "token", "rank", "count", "offset", "depth", "collapsed"])


def descendants(tokenizer: Tokenizer, id: int, *, max_nodes: int = 500, n_merges: int | None = None) -> pd.DataFrame:
    """A token and those built from it, level by level and earliest first. `parent` is a row's number, or -1."""
    ranks, tokens, parts = part_edges(tokenizer)
    n_edges = np.searchsorted(ranks, step_number(tokenizer, n_merges))
    tokens, parts = tokens[:n_edges], parts[:n_edges]
    nodes, seen = [node_of(tokenizer, id, -1) | {"depth": 0}], {id}
    for number, node in enumerate(nodes):
        for token in tokens[parts == node["id"]].tolist() if len(nodes) < max_nodes else ():
            if token not in seen and len(nodes) < max_nodes:
                seen.add(token)
                nodes.append(node_of(tokenizer, token, number) | {"depth": node["depth"] + 1})
    return pd.DataFrame(nodes)


def replay(tokenizer: Tokenizer, sample: Any) -> pd.DataFrame:
    """The merges that encoding a sample applies, in order, and how many `times` each.

    `tokenizer.truncate(n_merges).tokenize(sample)` shows the sample after a row.
    """
    times, waiting = Counter[int](), deque(sample_tokens(tokenizer, sample).ids)
    while waiting:
        if parts := tokenizer._parts(id := waiting.popleft()):
            times[id] += 1
            waiting += parts
    rows = sorted((int(tokenizer._ranks[id]) + 1, id, tokenizer.token_label(id), n) for id, n in times.items())
    return pd.DataFrame(rows, columns=["n_merges", "id", "token", "times"])


def examples(tokenizer: Tokenizer, id: int, corpus: Any, n: int = 5) -> pd.DataFrame:
    """The first places where encoding uses a token: with its context in text, or by `episode` and `step`."""
    n = whole_number("n", n, 1, 10_000)
    if isinstance(tokenizer, ActionTokenizer):
        return pd.DataFrame(_in_episodes(tokenizer, id, corpus, n), columns=["group", "episode", "step"])
    if not isinstance(tokenizer, TextTokenizer):
        raise TypeError("examples need a text tokenizer or an ActionTokenizer")
    return pd.DataFrame(_in_text(tokenizer, id, corpus, n), columns=["group", "before", "token", "after"])


def _in_episodes(tokenizer: ActionTokenizer, id: int, corpus: Any, n: int) -> list[tuple[Any, ...]]:
    episodes, found = as_episodes(corpus), []
    with progress("Looking for examples", len(episodes), " episodes") as advance:
        for number, episode in enumerate(episodes):
            streams = episode_streams(tokenizer, episode)
            if len(positions := np.flatnonzero(np.concatenate(streams) == id)):
                cell = np.argmax(cell_owners(tokenizer, streams) == positions[0])
                found.append((episodes._groups[number], number, int(cell) // episode.shape[1]))
            if len(found) == n:
                break
            advance(1)
    return found


def _in_text(tokenizer: TextTokenizer, id: int, corpus: Any, n: int) -> list[tuple[Any, ...]]:
    """Looks for the token's bytes, and keeps the places whose surroundings encode to it."""
    corpus, wanted, n_tries = as_corpus(corpus), tokenizer.token_bytes(id), 0
    found: dict[tuple[Any, ...], None] = {}
    with progress("Looking for examples", corpus._size, "B") as advance:
        for group, text, _ in corpus._fragments():
            data, at = text.encode(errors="replace"), -1
            while (at := data.find(wanted, at + 1)) >= 0:
                start, stop = max(at - 4 * _CONTEXT_CHARS, 0), at + len(wanted) + 4 * _CONTEXT_CHARS
                tokens = tokenizer.tokenize(data[start:stop])
                if (id, (at - start, at - start + len(wanted))) in zip(tokens.ids, tokens.byte_offsets, strict=True):
                    before = data[start:at].decode(errors="ignore")[-_CONTEXT_CHARS:]
                    after = data[at + len(wanted) : stop].decode(errors="ignore")[:_CONTEXT_CHARS]
                    found[group, before, tokenizer.token_label(id), after] = None
                n_tries += 1
                if len(found) == n or n_tries > _MAX_TRIES * n:
                    return list(found)
            advance(len(data))
    return list(found)
