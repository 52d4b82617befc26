"""Random `tokenizer.json` files, from every stage that we read, and texts that stress them."""

import json

from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel

SYMBOLS = [
    *"aaabbeAB    \n\t\xa0\u30001 2²٣.,'-_▁#éÉßΣİǅ中한ﬁ①ｶﾞ😀\u0301\u0323\u1161\u11a8\u0345\u1df6\0",
    *("'s", "  ", "</w>", "##", "<0x41>", "e\u0301", "\u1112\u1161"),
]
ADDED = ["<s>", "</s>", "<m>", "<s><s>", "  ", "   ", "\n", "ab", "Ab", "中\u1112\u1161", "a b", "中"]
PATTERNS = [
    *({"String": text} for text in (" ", "a", "ab", "▁", ".")),
    *({"Regex": text} for text in (r"\s+", r"\p{N}{1,2}", r"[a-e]", r" ?\p{L}+", r"a*", r"\w+|\.", r"^ ", r" {2,}")),
]
BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


def text(rng, extra=()):
    symbols = rng.sample(SYMBOLS, rng.randint(2, 12)) + rng.sample(list(extra), min(len(extra), 2)) + ["a", " "]
    return "".join(rng.choices(symbols, k=rng.randint(0, 24)))


def flip(rng, chance=0.5):
    return rng.random() < chance


def sequence(steps, key):
    return {"type": "Sequence", key: steps} if len(steps) > 1 else steps[0] if steps else None


def normalizer(rng):
    kind = rng.choice(["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Strip", "Prepend", "Replace"])
    settings = {
        "Strip": {"strip_left": flip(rng), "strip_right": flip(rng)},
        "Prepend": {"prepend": rng.choice(["▁", " ", "aB"])},
        "Replace": {"pattern": rng.choice(PATTERNS[:-4] + PATTERNS[-3:]), "content": rng.choice(["▁", " ", "", "Éb"])},
    }
    return {"type": kind, **settings.get(kind, {})}


def metaspace(rng):
    scheme = rng.choice(["always", "first", "never"])
    return {"type": "Metaspace", "replacement": rng.choice("▁▁_"), "prepend_scheme": scheme, "split": flip(rng)}


def split(rng):
    kind = rng.choice(["Split", "Split", "Digits", "Punctuation", "Whitespace", "WhitespaceSplit"])
    settings = {
        "Split": {"pattern": rng.choice(PATTERNS), "behavior": rng.choice(BEHAVIORS), "invert": flip(rng, 0.3)},
        "Digits": {"individual_digits": flip(rng)},
        "Punctuation": {"behavior": rng.choice(BEHAVIORS)},
    }
    return {"type": kind, **settings.get(kind, {})}


def byte_level(rng):
    return {"type": "ByteLevel", "add_prefix_space": flip(rng), "trim_offsets": False, "use_regex": flip(rng)}


def decoder(rng):
    return rng.choice(
        [
            metaspace(rng),
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            {"type": "Strip", "content": rng.choice(" a"), "start": rng.randint(0, 2), "stop": 0},
            {"type": "Replace", "pattern": rng.choice(PATTERNS[:7]), "content": rng.choice([" ", ""])},
            {"type": "BPEDecoder", "suffix": "</w>"},
            byte_level(rng),
        ]
    )


def post_processor(rng, vocab):
    (first, first_id), (second, second_id) = rng.sample(sorted(vocab.items()), 2)
    ends = {"cls": [first, first_id], "sep": [second, second_id]}
    one, two = ({"SpecialToken": {"id": name, "type_id": rng.randint(0, 1)}} for name in ("one", "two"))
    a, b = ({"Sequence": {"id": name, "type_id": type_id}} for type_id, name in enumerate("AB"))
    template = {
        "type": "TemplateProcessing",
        "single": rng.choice([[one, a], [a, two], [one, two, a, one], [a]]),
        "pair": [one, a, two, b],
        "special_tokens": {
            "one": {"id": "one", "ids": [first_id], "tokens": [first]},
            "two": {"id": "two", "ids": [second_id, first_id], "tokens": [second, first]},
        },
    }
    roberta = {"type": "RobertaProcessing", **ends, "trim_offsets": False, "add_prefix_space": False}
    options = [[], [template], [byte_level(rng), template], [roberta], [{"type": "BertProcessing", **ends}]]
    return sequence(rng.choice(options), "processors")


def learned_model(rng, pieces, alphabet, is_byte_level):
    """Random merges of neighbours in these pieces, so that many fire. Some tokens get several, and some none."""
    prefix = rng.choice(["", "", "", "##"])
    suffix = rng.choice(["", "", "", "</w>"])
    unknown = rng.choice([None, "<unk>", "<unk>"])
    has_fallback = not is_byte_level and flip(rng)
    names = [unknown] if unknown else []
    names += [f"<0x{byte:02X}>" for byte in range(rng.choice([256, 256, 200]) * has_fallback)]
    names += [before + char + after for char in alphabet for before in ("", prefix) for after in ("", suffix)]
    words = []
    for piece in pieces:
        word = [prefix * (at > 0) + char + suffix * (at == len(piece) - 1) for at, char in enumerate(piece)]
        words += [word] * set(piece).issubset(alphabet)
    merges = []
    for word in rng.choices(words, k=60) if words else ():
        if len(word) > 1:
            at = rng.randrange(len(word) - 1)
            merges.append(word[at : at + 2])
            word[at : at + 2] = [word[at] + word[at + 1][len(prefix) :]]
            names.append(word[at])
    names = list(dict.fromkeys(names + rng.sample(pieces, min(len(pieces), 3))))
    rng.shuffle(names)
    if flip(rng, 0.2):
        rng.shuffle(merges)
    return {
        "type": "BPE",
        "unk_token": unknown,
        "continuing_subword_prefix": prefix or None,
        "end_of_word_suffix": suffix or None,
        "fuse_unk": flip(rng),
        "byte_fallback": has_fallback,
        "ignore_merges": flip(rng, 0.3),
        "vocab": {name: id for id, name in enumerate(names)},
        "merges": merges,
    }


def added_tokens(rng, vocab, peer):
    entries = []
    next_id = len(vocab)
    for content in rng.sample(ADDED, rng.randint(0, 4)):
        flags = {flag: flip(rng, 0.25) for flag in ("single_word", "lstrip", "rstrip")}
        spelling = peer.normalizer.normalize_str(content) if peer.normalizer else content
        flags["lstrip"] &= not content.isspace() and not spelling.isspace()  # on which tokenizers may panic
        flags["normalized"] = flip(rng, 0.3) and bool(spelling) and "É" not in spelling and "é" not in spelling
        id = vocab.get(content, next_id)
        entries.append({"id": id, "content": content, **flags, "special": flip(rng)})
        next_id += content not in vocab
    return entries


def payload(rng):
    is_byte_level = flip(rng)
    steps = [metaspace(rng) if flip(rng, 0.35) else split(rng) for _ in range(rng.choice([0, 1, 1, 2, 3]))]
    if is_byte_level:
        steps += [byte_level(rng), *[split(rng)] * flip(rng, 0.2)]
    decoders = [decoder(rng) for _ in range(rng.randint(0, 3))]
    if is_byte_level and (not decoders or flip(rng, 0.8)):
        decoders = [byte_level(rng)]
    content = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": sequence([normalizer(rng) for _ in range(rng.choice([0, 1, 1, 2, 3]))], "normalizers"),
        "pre_tokenizer": sequence(steps, "pretokenizers"),
        "post_processor": None,
        "decoder": sequence(decoders, "decoders"),
        "model": {"type": "BPE", "vocab": {}, "merges": []},
    }
    peer = Tokenizer.from_str(json.dumps(content))
    pieces = [piece for _ in range(12) for piece in pieces_of(peer, text(rng))]
    alphabet = sorted(ByteLevel.alphabet()) if is_byte_level else sorted({*"ab▁", *"".join(pieces[::2])})
    content["model"] = learned_model(rng, pieces, alphabet, is_byte_level)
    content["added_tokens"] = added_tokens(rng, content["model"]["vocab"], peer)
    content["post_processor"] = post_processor(rng, content["model"]["vocab"])
    return content


def pieces_of(peer, sample):
    if peer.normalizer:
        sample = peer.normalizer.normalize_str(sample)
    if peer.pre_tokenizer:
        return [piece for piece, _ in peer.pre_tokenizer.pre_tokenize_str(sample)]
    return [sample] if sample else []
