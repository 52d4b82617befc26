"""Random regular expressions and texts to try them on, and the patterns of real models."""

import random

# Every character is old enough for all engines to agree on its properties.
LETTERS = "aabbcsSkKtifſKßİıéÉǅĸ中ぁ\u0301\u0345²1٣_ \t\n\n\r\xa0\u200d'-&]/.😀"

_SHARED_ITEMS = r"a a a b b c s t k S i é 中 ß 1 ' \n \r \t \. \- . \s \S \d \D \w \W \p{L} \P{L} \p{Lu} \p{Ll} \p{N}"
_SHARED_ITEMS += r" \p{Han} \p{^M} \x61 \u00e9 ^ $ \A \Z \z \b \B \R \h"
_SHARED_MEMBERS = (
    r"a b c s k K é 中 1 a-c A-Z \n \r \- \] \s \S \d \w \W \p{L} \P{Lu} \p{Ll} \p{Han} [:alpha:] [:^digit:]"
)
_SHARED_MEMBERS += r" [:punct:] [:upper:] [:space:] \h - ^ & ]"
_OWN_ITEMS = {
    "regex": r"\pL \m \M \141 \0 \N{SPACE} \U0001F600 \p{Greek} \p{IsAlpha} { } ] \1 \G \X",
    "oniguruma": r"\H \N \O \e \x{e9} \p{Alpha} \p{Word} \p{Punct} \p{Letter} \p{Hiragana} \p{Emoji} { } ] \1 \G \<",
    "fancy_regex": r"\H \pL \e \x{e9} \xe9 \U0001F600 \p{Letter} \p{Hiragana} \p{Emoji} \< \> } ] \1 \G",
}
_FLAGS = {"regex": "i i m s x -i", "oniguruma": "i i m x -i", "fancy_regex": "i i m s x -i"}
_COUNTS = "? ? * * + + + {2} {1} {1,2} {0,2} {2,} {,2} {0}".split()
_GROUPS = "( (?: (?: (?: (?> (?= (?! (?<= (?<!".split()

_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_SUFFIX = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_KIMI = (
    rf"[\p{{Han}}]+|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+{_SUFFIX}|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*{_SUFFIX}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
OF_MODELS = {
    "kimi": _KIMI,
    "phi-4": _KIMI.removeprefix(r"[\p{Han}]+|").replace(r"&&[^\p{Han}]", "").replace(r"[\r\n]*", r"[\r\n/]*"),
    "deepseek-1": r"\p{N}{1,3}",
    "deepseek-2": "[一-龥\u3040-ゟ゠-ヿ]+",
    "deepseek-3": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "superbpe": r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)",
    "bloom": " ?[^(\\s|[.,!?…。，、।۔،])]+",
}


def pattern(rng: random.Random, dialect: str, depth: int = 2) -> str:
    """Most are valid."""
    options = []
    for _ in range(rng.choice([1, 1, 2, 3])):
        options.append("".join(_counted(rng, dialect, depth) for _ in range(rng.choice([0, *[1, 1, 2, 2, 3] * 4]))))
    return "|".join(options)


def _counted(rng: random.Random, dialect: str, depth: int) -> str:
    item = _item(rng, dialect, depth)
    if rng.random() < 0.4:
        item += rng.choice(_COUNTS) + rng.choice(["", "", "", "?", "+"])
    return item


def _item(rng: random.Random, dialect: str, depth: int) -> str:
    flag = rng.choice(_FLAGS[dialect].split())
    chance = rng.random()
    if chance < 0.22 and depth:
        return rng.choice([*_GROUPS, f"(?{flag}:", f"(?{flag}:"]) + pattern(rng, dialect, depth - 1) + ")"
    if chance < 0.28:
        return rng.choice(_GROUPS[-4:]) + _item(rng, dialect, 0) + ")"
    if chance < 0.42:
        return _brackets(rng, 1)
    if chance < 0.47:
        return rng.choice([f"(?{flag})", f"(?{flag})", " ", " ", "(?#a)"])
    return rng.choice((_OWN_ITEMS[dialect] if chance < 0.52 else _SHARED_ITEMS).split())


def _brackets(rng: random.Random, depth: int) -> str:
    def members() -> str:
        nested = [_brackets(rng, 0)] * 5 if depth else []
        return "".join(rng.choices([*_SHARED_MEMBERS.split(), " ", *nested], k=rng.randint(1, 3)))

    operation = rng.choice(["&&", "&&", "&&", "--", "~~", "||"]) + members() if rng.random() < 0.25 else ""
    return "[" + rng.choice(["", "", "^"]) + members() + operation + "]"


def texts(rng: random.Random, n_texts: int) -> list[str]:
    """Each has few different letters, so that repeats and sequences match."""
    found = []
    for _ in range(n_texts):
        letters = rng.choices(LETTERS, k=rng.choice([2, 3, 5, 12])) + rng.choices("ab \n", k=2)
        found.append("".join(rng.choices(letters, k=rng.choice([0, 1, 2, 4, 8, 14]))))
    return found
