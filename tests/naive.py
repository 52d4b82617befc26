"""Every scheme by their definitions: slow, short, and independent of the library."""

import math
import string
from collections import Counter
from functools import cache
from itertools import combinations, pairwise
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
    if split == "llama3":  # cl100k, but white space at the end of a text is split as it is elsewhere
        return pattern("cl100k").replace(r"\s++$|", "")
    if split == "qwen":
        return pattern("llama3").replace(r"\p{N}{1,3}+", r"\p{N}")
    if split == "tekken":  # o200k without contractions, and with single digits
        return pattern("o200k").replace("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", "").replace(r"\p{N}{1,3}", r"\p{N}")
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


# Actions. Episodes are lists of full-width rows, with -1 where absent. A rule is (left, right, offset), and its
# offset is 0 in flat BPE and in Set-BPE's spatial phase. `dims` lists the active dimensions in rising order.


def action_atoms(episode, bins):
    return [[sum(bins[:dim]) + value for dim, value in enumerate(row) if value >= 0] for row in episode]


def action_cells(bins):
    """The (dimension, value) of each atom."""
    return [(dim, value) for dim, n_bins in enumerate(bins) for value in range(n_bins)]


def action_ranked(counts, banned):
    """(rule, count), best first."""
    found = [(rule, count) for rule, count in counts.items() if count and rule not in banned]
    return sorted(found, key=lambda item: (-item[1], item[0]))


def action_rows(covered, bins, dims):
    """The episode that {(step, dimension): value} makes, or None unless that is whole steps."""
    n_steps = len(covered) // len(dims)
    if not covered or covered.keys() != {(step, dim) for step in range(n_steps) for dim in dims}:
        return None
    return [[covered.get((step, dim), -1) for dim in range(len(bins))] for step in range(n_steps)]


def action_decode(lay, ids, bins, rules, dims):
    """`lay` is `flat_lay` or `set_lay`. Returns None for a stream that must be refused."""
    return action_rows(lay(ids, bins, rules, dims) or {}, bins, dims)


def action_mask(lay, prefix, bins, rules, dims, horizon):
    laid = [lay([*prefix, id], bins, rules, dims) for id in range(sum(bins) + len(rules))]
    return [covered is not None and all(step < horizon for step, _ in covered) for covered in laid]


def flat_tokens(bins, rules):
    """The (dimension, value) cells of each token."""
    tokens = [[cell] for cell in action_cells(bins)]
    for left, right, _ in rules:
        tokens.append(tokens[left] + tokens[right])
    return tokens


def flat_encode(episode, bins, rules):
    ids = [atom for row in action_atoms(episode, bins) for atom in row]
    for made, (left, right, _) in enumerate(rules, sum(bins)):
        at = 0
        while at < len(ids):
            if ids[at : at + 2] == [left, right]:
                ids[at : at + 2] = [made]
            at += 1
    return ids


def flat_counts(episodes, bins, lookahead, rules):
    """Every rule that could come next, with its count."""
    tokens = flat_tokens(bins, rules)
    return Counter(
        (left, right, 0)
        for episode in episodes
        for left, right in pairwise(flat_encode(episode, bins, rules))
        if len(tokens[left] + tokens[right]) <= lookahead * len(bins)
    )


def flat_lay(ids, bins, rules, dims):
    """{(step, dimension): value} for a prefix, or None if it is refused."""
    tokens, covered = flat_tokens(bins, rules), {}
    for at, (dim, value) in enumerate(cell for id in ids for cell in tokens[id]):
        if dim != dims[at % len(dims)]:
            return None
        covered[at // len(dims), dim] = value
    return covered


def set_tokens(bins, rules):
    """The sorted (time offset, dimension, value) cells of each token."""
    tokens = [[(0, *cell)] for cell in action_cells(bins)]
    for left, right, offset in rules:
        tokens.append(sorted(tokens[left] + [(time + offset, dim, value) for time, dim, value in tokens[right]]))
    return tokens


def set_replace(rows, rule, made):
    """Apply a rule to rows that are sets of tokens, in place. Returns how often it fired."""
    left, right, offset = rule
    n_replaced = 0
    for step in range(len(rows) - offset):
        if left in rows[step] and right in rows[step + offset]:
            rows[step].remove(left)
            rows[step + offset].remove(right)
            rows[step].add(made)
            n_replaced += 1
    return n_replaced


def set_rows(episode, bins, rules):
    rows = list(map(set, action_atoms(episode, bins)))
    for made, rule in enumerate(rules, sum(bins)):
        set_replace(rows, rule, made)
    return rows


def set_encode(episode, bins, rules):
    tokens = set_tokens(bins, rules)
    return [id for row in set_rows(episode, bins, rules) for id in sorted(row, key=lambda id: tokens[id][0][1])]


def set_spatial_counts(episodes, bins, spatial_vocab_size, rules):
    if sum(bins) + len(rules) >= spatial_vocab_size or any(offset for _, _, offset in rules):
        return Counter()
    rows = [row for episode in episodes for row in set_rows(episode, bins, rules)]
    return Counter((low, high, 0) for row in rows for low, high in combinations(sorted(row), 2))


def set_temporal_counts(episodes, bins, lookahead, rules):
    tokens, gains = set_tokens(bins, rules), Counter()
    for episode in episodes:
        rows = set_rows(episode, bins, rules)
        for rule in {
            (left, right, later - step)
            for step, later in combinations(range(len(rows)), 2)
            for left in rows[step]
            for right in rows[later]
            if later - step + tokens[right][-1][0] < lookahead
        }:
            gains[rule] += set_replace(list(map(set, rows)), rule, None)
    return gains


def set_lay(ids, bins, rules, dims):
    """{(step, dimension): value} for a prefix, or None if it is refused."""
    tokens, covered, step = set_tokens(bins, rules), {}, 0
    for id in ids:
        while all((step, dim) in covered for dim in dims):
            step += 1
        if tokens[id][0][1] != min(dim for dim in dims if (step, dim) not in covered):
            return None
        for time, dim, value in tokens[id]:
            if dim not in dims or (step + time, dim) in covered:
                return None
            covered[step + time, dim] = value
    return covered


def action_quantize(values, levels, order, start):
    """The cells and the reconstruction of one dimension."""
    cells, reconstructed, velocity = [], [start], 0.0
    for value in values:
        predicted = [0.0, reconstructed[-1], reconstructed[-1] + velocity][order]
        cells.append(min(range(len(levels)), key=lambda cell: abs(value - predicted - levels[cell])))
        reconstructed.append(predicted + levels[cells[-1]])
        velocity += levels[cells[-1]]
    return cells, reconstructed[1:]


def action_cosines(n_steps):
    """The orthonormal DCT-II, as rows by frequency."""
    return [
        [math.sqrt((2 if k else 1) / n_steps) * math.cos(math.pi * k * (t + 0.5) / n_steps) for t in range(n_steps)]
        for k in range(n_steps)
    ]
