"""The dialects of `tokenizer.json`, against the tokenizers that run them."""

import json
import random
from itertools import pairwise

import numpy as np
import pytest
import random_patterns
import regex
from tokenizers import Regex, normalizers, pre_tokenizers

from workbench.text.split.pattern import OTHER_SPELLINGS, PATTERNS, Pattern

may_be_slow = pytest.mark.filterwarnings("ignore:the split pattern .* is slow")

MARK = "§"
REPLACE_IN_PEER = """
    from tokenizers import Regex, Tokenizer, models, normalizers

    result = []
    for pattern, syntax, texts in given:
        letters = sorted({"§", *"".join(texts)})
        tokenizer = Tokenizer(models.BPE({letter: id for id, letter in enumerate(letters)}, []))
        try:
            tokenizer.normalizer = normalizers.Replace(Regex(pattern, syntax=syntax), "§")
            compiled = tokenizer.compile()
        except Exception:
            result.append(None)
            continue
        result.append(["".join(letters[id] for id in compiled.encode(text).ids) for text in texts])
"""


def block(text):
    return np.frombuffer(text.encode(), np.uint8), np.array([len(text.encode())])


def replaced(pattern, text):
    starts, stops, _ = pattern.matches(*block(text))
    kept = zip([0, *stops], [*starts, None], strict=True)
    return MARK.join(text.encode()[start:stop].decode() for start, stop in kept)


def pieces(pattern, text):
    return [text.encode()[start:stop].decode() for start, stop in pairwise([0, *pattern.piece_ends(*block(text))])]


def regex_pieces(compiled, text):
    edges = sorted({0, len(text), *(edge for match in compiled.finditer(text) for edge in match.span())})
    return [text[start:stop] for start, stop in pairwise(edges)]


def assert_like_oniguruma(pattern, theirs, texts):
    replace = normalizers.Replace(Regex(theirs), MARK)
    split = pre_tokenizers.Split(Regex(theirs), "isolated")
    for text in texts:
        assert replaced(pattern, text) == replace.normalize_str(text), (pattern, theirs, text)
        expected = [piece for piece, _ in split.pre_tokenize_str(text)]
        assert pieces(pattern, text) == regex_pieces(pattern.compiled, text) == expected, (pattern, theirs, text)


def is_oniguruma(text):
    try:
        Regex(text)
    except Exception:  # noqa: BLE001  # it has no class of its own
        return False
    return True


def random_foreign(rng, syntax, n_tried):
    """Those that we do not refuse."""
    for _ in range(n_tried):
        try:
            yield Pattern.from_tokenizers(random_patterns.pattern(rng, syntax), syntax)
        except ValueError as error:
            assert regex.search("cannot reproduce|not a valid regex", str(error))


@pytest.mark.parametrize("seed", range(2))
@may_be_slow
def test_random_oniguruma_patterns_are_read_exactly_or_refused(seed):
    rng = random.Random(seed)
    patterns = [pattern for pattern in random_foreign(rng, "oniguruma", 250) if is_oniguruma(pattern.text)]
    assert len(patterns) > 100
    for pattern in patterns:
        texts = random_patterns.texts(rng, 20)
        assert pattern.for_tokenizers() == pattern.text
        assert_like_oniguruma(pattern, pattern.text, texts)
        saved = json.loads(json.dumps(pattern.to_json()))
        assert Pattern.from_json(saved) == pattern


@pytest.mark.parametrize("seed", range(1))
@may_be_slow
def test_random_fancy_regex_patterns_are_read_exactly_or_refused(seed, in_peer):
    rng = random.Random(seed)
    cases = [(pattern, random_patterns.texts(rng, 20)) for pattern in random_foreign(rng, "fancy_regex", 400)]
    results = in_peer(REPLACE_IN_PEER, [(pattern.text, "fancy_regex", texts) for pattern, texts in cases])
    assert sum(map(bool, results)) > 150
    for (pattern, texts), expected in zip(cases, results, strict=True):
        for text, theirs in zip(texts, expected or (), strict=False):
            assert replaced(pattern, text) == theirs, (pattern, text)


@pytest.mark.parametrize("seed", range(1))
@pytest.mark.parametrize("dialect", ["regex", "fancy_regex"])
@may_be_slow
def test_random_patterns_are_written_for_oniguruma_exactly_or_refused(dialect, seed):
    rng = random.Random(seed)
    n_written = 0
    for _ in range(300):
        text = random_patterns.pattern(rng, dialect)
        saved = {"syntax": dialect} if dialect != "regex" else {"flags": rng.choice([0, 0, regex.V1, regex.I, regex.A])}
        try:
            pattern = Pattern.from_json({"pattern": text, **saved})
            theirs = pattern.for_tokenizers()
        except ValueError:
            continue
        n_written += 1
        assert_like_oniguruma(pattern, theirs, random_patterns.texts(rng, 20))
    assert n_written > 100


@pytest.mark.parametrize("seed", range(1))
@pytest.mark.parametrize("syntax", ["oniguruma", "fancy_regex"])
@may_be_slow
def test_a_mangled_pattern_is_read_or_gets_a_value_error(syntax, seed):
    rng = random.Random(seed)
    scraps = [*r"()[]{}?*+|\^$-,:<>=!#&~ 012abcuxPp", "\n", "(?", "(?x)", "(?i)", "[:", "(?<n>"]
    n_read = 0
    for _ in range(600):
        letters = [*random_patterns.pattern(rng, syntax, 1)] if rng.random() < 0.5 else []
        for _ in range(rng.randint(1, 2 if letters else 7)):
            letters.insert(rng.randint(0, len(letters)), rng.choice(scraps))
        try:
            pattern = Pattern.from_tokenizers("".join(letters), syntax)
        except ValueError as error:
            assert str(error).startswith("the split pattern")
            continue
        n_read += 1
        if syntax == "oniguruma" and is_oniguruma(pattern.text):
            assert_like_oniguruma(pattern, pattern.text, [*random_patterns.texts(rng, 5), pattern.text])
    assert n_read > 100


def test_real_patterns_compile_and_match_in_every_dialect(samples, in_peer):
    real = [*PATTERNS.values(), *OTHER_SPELLINGS, *random_patterns.OF_MODELS.values()]
    texts = [*samples[:-2:12], *random_patterns.texts(random.Random(0), 100)]
    results = in_peer(REPLACE_IN_PEER, [(text, "fancy_regex", texts) for text in real])
    for text, expected in zip(real, results, strict=True):
        pattern = Pattern.from_tokenizers(text)
        fancy = Pattern.from_tokenizers(text, "fancy_regex")
        assert pattern.automaton and fancy.automaton
        assert_like_oniguruma(pattern, text, texts)
        assert [replaced(fancy, each) for each in texts] == expected
        assert fancy.for_tokenizers() == pattern.for_tokenizers()


@pytest.mark.parametrize(
    ("text", "sample", "in_oniguruma", "in_fancy_regex"),
    [
        (r"[\p{L}&&[^\p{Han}]]+", "ab中c&", "§中§&", "§中§&"),
        (r"\h+", "a g\t", "§ g\t", "§ g\t"),
        (r"\w", "²\u200d", "§\u200d", "²§"),
        (r"a\Z", "a\n\n", "a\n\n", "§\n\n"),
        (r"[[:alpha:]]", "aé", "§§", "§é"),
        (r"\d{1,2}+", "123", "§", "§§"),
        (r"^a|b$", "b\na", "§\n§", "b\na"),
        (r"(?m)a.", "a\n", "§", "a\n"),
        (r"a(?i)b|c", "C aC", "C §", "§ a§"),
        (r"(?i)i", "iIİı", "§§İı", "§§İı"),
        (r"a*", "baac", "§b§c§", "§b§c§"),
        (r"(\w)\1|\G-", "-aa--b-", "§§§§b-", "§§§§b-"),
    ],
)
@may_be_slow
def test_each_dialect_keeps_its_own_meaning(text, sample, in_oniguruma, in_fancy_regex):
    assert replaced(Pattern.from_tokenizers(text), sample) == in_oniguruma
    assert normalizers.Replace(Regex(text), MARK).normalize_str(sample) == in_oniguruma
    assert replaced(Pattern.from_tokenizers(text, "fancy_regex"), sample) == in_fancy_regex


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (r"\X", r"escape \X"),
        (r"a\Kb", r"escape \K"),
        (r"(?~a)", "group (?~a"),
        (r"(?i)ss", "ß"),
        (r"(?i)[\p{L}]", "several characters"),
        (r"\p{InGreek}", r"\p{InGreek}"),
        (r"(|a)+", "may match nothing"),
        (r"(a+?)*", "one of them lazy"),
        (r"[^[^\P{ASCII}]]", "double negation"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(text, named):
    with pytest.raises(ValueError, match=regex.escape(named) + ".*cannot reproduce as Oniguruma"):
        Pattern.from_tokenizers(text)


def test_what_fancy_regex_rewrites_to_another_effect_is_refused():
    with pytest.raises(ValueError, match="between two equal repeats"):
        Pattern.from_tokenizers(r"\w+-?\w+", "fancy_regex")


@pytest.mark.parametrize(("text", "named"), [(r"\X", r"\X"), (r"|a", "empty match"), (r"(?V1i)ss", "ß")])
@may_be_slow
def test_what_oniguruma_would_read_differently_is_not_written(text, named):
    with pytest.raises(ValueError, match=regex.escape(named) + ".*reads differently"):
        Pattern.of(regex.compile(text)).for_tokenizers()
