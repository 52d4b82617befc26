"""How tokens are built: the next candidates, merge trees, descendants, and an encoding merge by merge."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import Sample, is_actions
from workbench.analysis.usage import before_superwords, remembered
from workbench.core.tokenizer import Tokenizer, Tokens
from workbench.core.trainer import Trainer
from workbench.core.vocabulary import Vocabulary
from workbench.support.arrays import Array, joined
from workbench.support.checks import whole_number
from workbench.text.bpe.tokenizer import BPETokenizer

NO_PARENT = -1
REPLAY_COLUMNS = ["n_merges", "id", "token", "times"]
_TREE_COLUMNS = ["parent", "id", "token", "rank", "count", "offset", "depth", "collapsed"]


def candidates(trainer: Trainer[Tokenizer], n: int = 10, *, n_merges: int | None = None) -> pd.DataFrame:
    """List a trainer's `n` best next merges, with their tokens. A character to admit has no `left` or `right`.

    >>> wb.analysis.candidates(wb.TextTrainer(["ababab"]))
       left  right  offset left_token right_token  count
    0    97     98       0          a           b      3
    1    98     97       0          b           a      2
    """
    tokenizer = trainer.tokenizer(n_merges)
    rows = []
    for merge in trainer.candidates(n, n_merges=n_merges):
        if merge.left is None or merge.right is None:
            labels = (merge.char or "", "")
        else:
            labels = (tokenizer.token_label(merge.left), tokenizer.token_label(merge.right))
        rows.append((merge.left, merge.right, merge.offset, *labels, merge.count))
    table = TokenTable(rows, columns=["left", "right", "offset", "left_token", "right_token", "count"])
    return table.astype({"left": "Int64", "right": "Int64"})


class TreeRow(NamedTuple):
    """A node, as the tables of `merge_tree` and `descendants` have it."""

    parent: int
    id: int
    token: str
    rank: int
    n_seen: int  # the column `count`, whose name a tuple's method has taken
    offset: int
    depth: int
    is_collapsed: bool = False


def _node(tokenizer: Tokenizer, id: int, parent: int = NO_PARENT, depth: int = 0) -> TreeRow:
    rank = tokenizer.vocabulary.rank(id)
    label = tokenizer.token_label(id)
    if rank < 0:
        return TreeRow(parent, id, label, rank=0, n_seen=0, offset=0, depth=depth)
    merge = tokenizer.vocabulary.merge_at(rank)
    return TreeRow(parent, id, label, rank + 1, merge.count, merge.offset, depth)


def merge_tree(tokenizer: Tokenizer, ids: int | Sequence[int] | Array, *, max_nodes: int = 500) -> pd.DataFrame:
    """Return the tree of a token, or the forest of several, down to atoms: a row per node, level by level.

    `rank` counts from 1, and is 0 for an atom.
    `parent` is a row's number, or -1. A node is `collapsed` if its parts did not fit in `max_nodes`.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> tree = wb.analysis.merge_tree(tokenizer, 257)
    >>> tree["token"].tolist(), tree["parent"].tolist()
    (['low', 'lo', 'w', 'l', 'o'], [-1, 0, 0, 1, 1])
    """
    return TokenTable(tree_rows(tokenizer, ids, max_nodes), columns=_TREE_COLUMNS)


def tree_rows(tokenizer: Tokenizer, ids: int | Sequence[int] | Array, max_nodes: int) -> list[TreeRow]:
    """Return the rows of `merge_tree`, without the cost of a DataFrame."""
    nodes = [_node(tokenizer, id) for id in np.atleast_1d(ids).tolist()]
    for number, node in enumerate(nodes):  # The list grows meanwhile.
        parts = tokenizer.vocabulary.parts(node.id)
        if parts and len(nodes) + len(parts) > max_nodes:
            nodes[number] = node._replace(is_collapsed=True)
        else:
            nodes += [_node(tokenizer, part, number, node.depth + 1) for part in parts]
    return nodes


def descendants(tokenizer: Tokenizer, id: int, *, max_nodes: int = 500, n_merges: int | None = None) -> pd.DataFrame:
    """List a token and those built from it, level by level and earliest first. `parent` is a row's number, or -1.

    `id` is always one of the tokenizer given. A token that the first `n_merges` merges do not make stands alone.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(259).tokenizer()
    >>> wb.analysis.descendants(tokenizer, ord("o"))["token"].tolist()
    ['o', 'lo', 'low', ' low']
    """
    n_merges = tokenizer.vocabulary.step_number(n_merges)
    _, tokens, parts = tokenizer.vocabulary.edges.before(n_merges)
    root = _node(tokenizer, id)
    if root.rank > n_merges and tokenizer.vocabulary.first_needed[id] < n_merges:
        root = root._replace(rank=0, n_seen=0, offset=0)  # An imported rule uses it before a later one makes it.
    nodes = [root]
    seen = {id}
    for number, node in enumerate(nodes):  # The list grows meanwhile.
        if len(nodes) >= max_nodes:
            break
        for token in tokens[parts == node.id].tolist():
            if token not in seen and len(nodes) < max_nodes:
                seen.add(token)
                nodes.append(_node(tokenizer, token, number, node.depth + 1))
    return TokenTable(nodes, columns=_TREE_COLUMNS).drop(columns="collapsed")


def sample_tokens(tokenizer: Tokenizer, sample: Sample) -> Tokens:
    """Tokenize a text, an array of cells, or an episode, which is cut into the quantizer's chunks."""
    if not is_actions(tokenizer):
        return tokenizer.tokenize(sample)
    ids = tokenizer.encoder.sample_ids(sample)
    return Tokens(tokenizer.vocabulary.labels(ids), ids)


def tokens_after(tokenizer: Tokenizer, text: str | bytes, n_merges: int) -> Tokens:
    """Return a frame of `replay`: the atoms at 0, and the encoding at the `n_merges` of the last row."""
    n_merges = whole_number("n_merges", n_merges, 0, _last_frame(tokenizer))
    if n_merges == _last_frame(tokenizer):
        return tokenizer.tokenize(text)
    return _only_merging(tokenizer.truncate(n_merges)).tokenize(text)


def _last_frame(tokenizer: Tokenizer) -> int:
    """A vocabulary without merges may still read pieces whole, so its last frame is not its first."""
    return max(tokenizer.n_merges, 1)


def _only_merging(tokenizer: Tokenizer) -> Tokenizer:
    """Return the tokenizer without its habit of reading a piece that is a token as that token."""
    if not isinstance(tokenizer, BPETokenizer) or not tokenizer.vocabulary.ignore_merges:
        return tokenizer
    definition = replace(tokenizer.encoder.definition, vocabulary=replace(tokenizer.vocabulary, ignore_merges=False))
    return remembered("only merging", tokenizer, tokenizer, lambda: BPETokenizer(definition))


def replay(tokenizer: Tokenizer, sample: Sample) -> pd.DataFrame:
    """List the merges that encoding a sample applies, in order, and how many `times` each.

    After a row, the sample is as the first `n_merges` merges leave it. SentencePiece may rank a token
    before one of its parts. It then forms as soon as that part does, so the two rows share their `n_merges`.
    So do the earlier merges that only the wide split allows, with the first superword.
    Some models, such as Llama 3, read a piece whole if it is a token. Those that no merge gives are the last rows.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> wb.analysis.replay(tokenizer, "lo low")
       n_merges   id token  times
    0         1  256    lo      2
    1         2  257   low      1
    """
    merging = _only_merging(tokenizer)
    merged = sample_tokens(merging, sample).ids
    rows = merges_applied(tokenizer, merged)
    narrow = before_superwords(tokenizer)
    if narrow is not None:
        earlier = merges_applied(narrow, sample_tokens(_only_merging(narrow), sample).ids)
        n_done = {id: times for _, id, _, times in earlier}
        later = [(max(at, narrow.n_merges + 1), id, label, times - n_done.get(id, 0)) for at, id, label, times in rows]
        rows = earlier + [row for row in later if row[-1] > 0]
    if merging is not tokenizer:
        read_whole = Counter(sample_tokens(tokenizer, sample).ids) - Counter(merged)
        rows += [(_last_frame(tokenizer), id, tokenizer.token_label(id), times) for id, times in read_whole.items()]
    return TokenTable(rows, columns=REPLAY_COLUMNS)


def merges_applied(tokenizer: Tokenizer, ids: Iterable[int]) -> list[tuple[int, int, str, int]]:
    """Return the rows of `replay` for an encoding, by taking its tokens apart."""
    vocabulary = tokenizer.vocabulary
    times = Counter[int]()
    formed_by: dict[int, tuple[int, tuple[int, ...]]] = {}
    tokens = list(ids)
    for id in tokens:  # The list grows meanwhile.
        if vocabulary.rank(id) >= 0:
            if id not in formed_by:
                formed_by[id] = _rule_that_forms(tokenizer, id)
            if parts := formed_by[id][1]:
                times[id] += 1
                tokens += parts
    formed_at: dict[int, int] = {}
    for id in sorted(times, key=lambda id: int(vocabulary.lengths[id])):
        rank, parts = formed_by[id]
        formed_at[id] = max(rank + 1, *(formed_at.get(part, 0) for part in parts))
    rows = [(n_merges, id, tokenizer.token_label(id), times[id]) for id, n_merges in formed_at.items()]
    return sorted(rows, key=lambda row: row[0])


def _rule_that_forms(tokenizer: Tokenizer, id: int) -> tuple[int, tuple[int, ...]]:
    """Return the rank and the parts of the rule by which encoding forms a token.

    A converted model may list a rule for each way to cut it in two. Only one ever applies: the last on its own atoms.
    """
    vocabulary = tokenizer.vocabulary
    first = rank, parts = vocabulary.rank(id), vocabulary.parts(id)
    ranks = remembered("rival rules", tokenizer, tokenizer, lambda: _ranks_of_rivals(vocabulary))
    if not ranks or not isinstance(tokenizer, BPETokenizer):
        return first
    piece = joined([tokenizer.vocabulary.tokens[id]])
    tokens = tokenizer.encoder.definition.piece_encoder.atoms(*piece, skips_missing=True).tolist()
    while found := [(ranks[pair], at) for at, pair in enumerate(pairwise(tokens)) if pair in ranks]:
        rank, at = min(found)
        parts = tuple(tokens[at : at + 2])
        tokens[at : at + 2] = [int(vocabulary.rules["id"][rank])]
    return (rank, parts) if tokens == [id] else first  # A token with an affix is no piece of its own.


def _ranks_of_rivals(vocabulary: Vocabulary) -> dict[tuple[int, int], int]:
    """Return the first rank of each pair, or nothing if each token has only one rule."""
    if np.count_nonzero(vocabulary.ranks >= 0) == len(vocabulary.rules):
        return {}
    pairs = vocabulary.rules[["left", "right"]].tolist()
    return {pair: rank for rank, pair in reversed(list(enumerate(pairs)))}
