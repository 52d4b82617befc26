"""SuperBPE, parity-aware BPE and BPE-dropout, straight from their definitions. Tokens are their bytes."""

from collections import Counter
from itertools import accumulate, pairwise

import naive
import regex

WIDE = regex.compile(r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)")
WIDE_AFTER_GPT2 = regex.compile(r" ?\p{N}+| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)")


def merged(word, pair):
    tokens = []
    for token in word:
        if tokens and (tokens[-1], token) == pair:
            tokens[-1] += token
        else:
            tokens.append(token)
    return tokens


class Run:
    """Groups of documents, trained together or in balance, perhaps with superwords. Ties go to the lowest ids."""

    def __init__(self, groups, balance=None, superwords_from=None, min_frequency=1):
        self.groups, self.balance, self.superwords_from, self.least = groups, balance, superwords_from, min_frequency
        self.ids = {bytes([byte]): byte for byte in range(256)}
        self.pairs, self.banned, self.split = [], set(), "gpt2"

    def words(self, documents):
        words = [[bytes([b]) for b in piece.encode()] for text in documents for piece in naive.pieces(text, self.split)]
        for pair in self.pairs:
            words = [merged(word, pair) for word in words]
        return words

    def counts(self, documents):
        counts = Counter(pair for word in self.words(documents) for pair in pairwise(word))
        return {pair: count for pair, count in counts.items() if pair not in self.banned}

    def need(self, name):
        """The greater, the worse served."""
        if isinstance(self.balance[name], list):
            return sum(map(len, self.words(self.balance[name])))
        n_bytes = len("".join(self.groups[name]).encode())
        return -n_bytes / sum(map(len, self.words(self.groups[name]))) / self.balance[name]

    def best(self):
        """(group, pair, count), or None."""
        if self.superwords_from is not None and len(self.ids) >= self.superwords_from:
            self.split = WIDE_AFTER_GPT2
        choosers = [(None, [text for documents in self.groups.values() for text in documents])]
        if self.balance:
            choosers = sorted(self.groups.items(), key=lambda item: -self.need(item[0]))
        for name, documents in choosers:
            counts = {pair: count for pair, count in self.counts(documents).items() if count >= self.least}
            if counts:
                pair = min(counts, key=lambda pair: (-counts[pair], self.ids[pair[0]], self.ids[pair[1]]))
                return name, pair, counts[pair]
        if self.superwords_from is None or self.split is WIDE_AFTER_GPT2:
            return None
        self.split = WIDE_AFTER_GPT2
        return self.best()

    def take(self, pair):
        self.pairs.append(pair)
        self.ids[b"".join(pair)] = len(self.ids)


def dropout_chances(tokens, ranks, dropout, lapsed=()):
    """The chance of each outcome. `ranks` is by pair. As in tokenizers, a pair that is gone takes part in one draw."""

    def offers(tokens):
        starts = accumulate(map(len, tokens), initial=0)
        pairs = zip(starts, enumerate(pairwise(tokens)), strict=False)
        return {(ranks[pair], start): at for start, (at, pair) in pairs if pair in ranks}

    live = offers(tokens)
    waiting = sorted([*live, *lapsed])
    chances = Counter({tuple(tokens): dropout ** len(waiting)})
    for n_passed, offer in enumerate(waiting):
        at = live.get(offer)
        after = tokens if at is None else [*tokens[:at], tokens[at] + tokens[at + 1], *tokens[at + 2 :]]
        still_lapsed = set(waiting) - {offer} - offers(after).keys()
        for outcome, chance in dropout_chances(after, ranks, dropout, still_lapsed).items():
            chances[outcome] += dropout**n_passed * (1 - dropout) * chance
    return chances
