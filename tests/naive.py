"""The text schemes by their definitions: slow, short, and independent of the library."""

import string
from collections import Counter
from functools import cache
from itertools import pairwise
from unittest import mock

import regex

ASCII = r"'(?:[sSdDmMtT]|[lL][lL]|[vVrR][eE])| *[0-9A-Za-z\P{ASCII}]+| *[^ 0-9A-Za-z\P{ASCII}]+| +"
GPT2_ORDER = sorted(range(256), key=lambda byte: not (33 <= byte <= 126 or 161 <= byte <= 172 or byte >= 174))
LONGEST_SPECIALS = {"<|PAD|>": 0, "<|SOS|>": -1, "<|EOS|>": -2, "<|UNK|>": -999}


@cache
def pattern(split: str) -> str:
    """A named split as tiktoken defines it. Its vocabularies are not downloaded."""
    from tiktoken_ext import openai_public

    if split == "ascii":
        return ASCII
    with mock.patch.object(openai_public, "load_tiktoken_bpe", return_value={}):
        return getattr(openai_public, f"{split.replace('gpt2', 'r50k')}_base")()["pat_str"]


def pieces(text: str, split) -> list[str]:
    if split == "gpt2-digits":
        return [piece for part in regex.split(r"(\p{N})", text) for piece in pieces(part, "gpt2")]
    matches = () if split is None else regex.finditer(pattern(split) if isinstance(split, str) else split, text)
    edges = sorted({0, len(text), *(edge for match in matches for edge in match.span())})
    return [text[start:stop] for start, stop in pairwise(edges)]


def cut(text: str, specials) -> list[str]:
    """Ordinary text at the even places, and special tokens at the odd ones."""
    longest_first = sorted(specials, key=len, reverse=True)
    return regex.split(f"({'|'.join(map(regex.escape, longest_first))})", text) if specials else [text]


def count(documents, split="gpt2", specials=()) -> Counter[str]:
    return Counter(piece for text in documents for part in cut(text, specials)[::2] for piece in pieces(part, split))


def replaced(word: list, pair: tuple, made) -> list:
    result, at = [], 0
    while at < len(word):
        found = tuple(word[at : at + 2]) == pair
        result.append(made if found else word[at])
        at += 1 + found
    return result


class BPE:
    """A step is (left, right, count), or (None, character, count). A character with no id yet stays a str."""

    def __init__(self, counts, unit="byte", ties="lowest-ids", min_frequency=None, max_token_bytes=None):
        self.unit, self.ties, self.least, self.longest = unit, ties, min_frequency or 1, max_token_bytes or 2**60
        self.words = [(self.atoms(word), n) for word, n in counts.items()]
        self.tokens, self.steps, self.banned = [bytes([byte]) for byte in range(256)], [], set()

    def atoms(self, word: str) -> list:
        return list(word.encode()) if self.unit == "byte" else [ord(c) if c.isascii() else c for c in word]

    def pair_counts(self) -> Counter:
        counts = Counter()
        for word, n in self.words:
            for left, right in pairwise(word):
                if isinstance(left, int) and isinstance(right, int) and (left, right) not in self.banned:
                    counts[left, right] += n * (len(self.tokens[left] + self.tokens[right]) <= self.longest)
        return +counts

    def tie_rank(self, id: int):
        if self.ties == "greatest-bytes":
            return [-byte for byte in self.tokens[id]] + [1]
        return GPT2_ORDER.index(id) if self.ties == "huggingface" and id < 256 else id

    def candidates(self) -> list[tuple]:
        chars = Counter()
        for word, n in self.words:
            for char in word:
                chars[char] += n * (isinstance(char, str) and len(char.encode()) <= self.longest)
        steps = [(None, char, n) for char, n in sorted((+chars).items(), reverse=True)]
        pairs = self.pair_counts()
        steps += [(*pair, pairs[pair]) for pair in sorted(pairs, key=lambda pair: list(map(self.tie_rank, pair)))]
        return sorted((step for step in steps if step[2] >= self.least), key=lambda step: -step[2])

    def take(self, step: tuple) -> None:
        left, right, _ = step
        self.words = [(self.applied(word, step, len(self.tokens)), n) for word, n in self.words]
        self.tokens.append(right.encode() if left is None else self.tokens[left] + self.tokens[right])
        self.steps.append(step)

    def train(self, n_steps: int) -> "BPE":
        while len(self.steps) < n_steps and (best := self.candidates()):
            self.take(best[0])
        return self

    @staticmethod
    def applied(word: list, step: tuple, id: int) -> list:
        return [id if atom == step[1] else atom for atom in word] if step[0] is None else replaced(word, step[:2], id)

    def encode(self, text: str, split="gpt2", specials=()) -> list[int]:
        ids = []
        for at, part in enumerate(cut(text, specials)):
            if at % 2:
                ids.append(len(self.tokens) + list(specials).index(part))
                continue
            for word in map(self.atoms, pieces(part, split)):
                for id, step in enumerate(self.steps, 256):
                    word = self.applied(word, step, id)
                ids += [id for atom in word for id in (atom.encode() if isinstance(atom, str) else [atom])]
        return ids


def longest_cuts(text: str, tokens) -> list[str]:
    """An unknown character is a cut of its own."""
    cuts = []
    while text:
        cuts.append(max((token for token in tokens if text.startswith(token)), key=len, default=text[0]))
        text = text[len(cuts[-1]) :]
    return cuts


class LongestMatch:
    def __init__(self, documents, word_level=True):
        always = string.ascii_letters + string.digits + string.punctuation + " "
        self.tokens, self.learned, self.banned = list(dict.fromkeys(always + "".join(documents))), [], set()
        units = [word for text in documents for word in text.split()] if word_level else documents
        self.units = Counter(unit for unit in units if len(unit) > 2)

    def candidates(self) -> list[tuple[str, int]]:
        counts = Counter()
        for unit, n in self.units.items():
            for token, following in pairwise(longest_cuts(unit, self.tokens)):
                counts[token + following[0]] += n
        return [(token, n) for token, n in counts.most_common() if token not in self.banned]  # ties stay as first met

    def take(self, step: tuple[str, int]) -> None:
        self.tokens.append(step[0])
        self.learned.append(step)

    def encode(self, text: str) -> list[int]:
        ids = {token: id for id, token in enumerate(self.tokens, 1)}
        return [
            id
            for at, part in enumerate(cut(text, LONGEST_SPECIALS))
            for id in ([LONGEST_SPECIALS[part]] if at % 2 else [ids.get(t, -999) for t in longest_cuts(part, ids)])
        ]
