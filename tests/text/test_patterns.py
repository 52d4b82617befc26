"""Patterns in the dialect of `regex`, which is their reference: the automaton, safe cuts, limits and saving."""

import json
import pickle
import random
import re
import subprocess
import sys
import warnings
from itertools import pairwise

import numpy as np
import pytest
import random_patterns
import regex

import workbench as wb
from workbench.kernels.jit import IS_COMPILED
from workbench.text.split.backtracking import compile_pattern
from workbench.text.split.pattern import OTHER_SPELLINGS, PATTERNS, Pattern

pytestmark = pytest.mark.kernels
may_be_slow = pytest.mark.filterwarnings("ignore:the split pattern .* is slow")

FLAGS = [0, 0, 0, 0, regex.V1, regex.V1, regex.I, regex.I | regex.V1, regex.A, regex.A | regex.I, regex.M, regex.X]


def as_bytes(text):
    return text.encode(errors="surrogateescape")


def block(texts):
    return np.frombuffer(as_bytes("".join(texts)), np.uint8), np.cumsum([len(as_bytes(text)) for text in texts])


def regex_spans(compiled, texts):
    """In bytes from the start of the first text, and with the number of the text."""
    spans = []
    start = 0
    for number, text in enumerate(texts):
        offsets = np.cumsum([start, *(len(as_bytes(char)) for char in text)]).tolist()
        spans += [(offsets[match.start()], offsets[match.end()], number) for match in compiled.finditer(text) if text]
        start = offsets[-1]
    return spans


def assert_like_regex(pattern, compiled, texts):
    data, segment_ends = block(texts)
    spans = regex_spans(compiled, texts)
    edges = {*segment_ends.tolist(), *(edge for span in spans for edge in span[:2])}
    assert pattern.piece_ends(data, segment_ends).tolist() == sorted(edges - {0}), (compiled, texts)
    touched = {(edge, number) for start, stop, number in spans if start < stop for edge in (start, stop)}
    expected = [span for span in spans if span[0] < span[1] or span[1:] not in touched]
    assert [*zip(*pattern.matches(data, segment_ends), strict=True)] == expected, (compiled, texts)


def random_compiled(rng):
    while True:
        try:
            return regex.compile(random_patterns.pattern(rng, "regex"), rng.choice(FLAGS))
        except (regex.error, AttributeError):  # the second is a fault of its optimiser
            continue


def pieces(pattern, text):
    ends = pattern.piece_ends(*block([text])).tolist()
    return [as_bytes(text)[start:stop].decode() for start, stop in pairwise([0, *ends])]


@pytest.mark.parametrize("seed", range(3))
@may_be_slow
def test_random_patterns_match_as_in_regex(seed):
    rng = random.Random(seed)
    n_compiled = 0
    for _ in range(150):
        compiled = random_compiled(rng)
        pattern = Pattern.of(compiled)
        n_compiled += pattern.automaton is not None
        assert_like_regex(pattern, compiled, [*random_patterns.texts(rng, 30), "a\udc80é\udcff\udced\udca0\udc80b"])
    assert n_compiled > 70


@pytest.mark.parametrize("seed", range(2))
@may_be_slow
def test_patterns_that_read_far_ahead_match_as_in_regex(seed):
    """On two or three letters attempts overlap, fail late and meet one another."""
    rng = random.Random(seed)
    items = "a b a b c [ab] (?:ab) (?:a|bb) (?:aab|a) (?!a) (?=b) (?<=a) (?<!b) $".split()
    counts = ["", "", "", "*", "+", "?", "{3}", "{2,9}", "*?", "++"]
    for _ in range(100):
        options = [[rng.choice(items) + rng.choice(counts) for _ in range(rng.randint(1, 3))] for _ in range(3)]
        compiled = regex.compile("|".join(map("".join, options[: rng.randint(1, 3)])))
        words = ["a", "b", "ab", "aab", "c", "é"]
        texts = ["".join(rng.choice(words) * rng.choice([1, 1, 2, 9, 14]) for _ in range(8)) for _ in range(6)]
        assert_like_regex(Pattern.of(compiled), compiled, texts)


def edges_and_texts(spans, *cuts):
    edges = {*cuts, *(edge for span in spans for edge in span[:2])}
    return edges, [(start, stop) for start, stop, _ in spans if start < stop]


@pytest.mark.parametrize("seed", range(2))
@may_be_slow
def test_a_safe_cut_changes_no_piece_and_no_match(seed):
    rng = random.Random(seed)
    n_cuts = 0
    for compiled in [*(random_compiled(rng) for _ in range(120)), *map(regex.compile, PATTERNS.values())]:
        pattern = Pattern.of(compiled)
        for text in random_patterns.texts(rng, 12):
            data, _ = block([text])
            whole = regex_spans(compiled, [text])
            cut = len(data) + 1
            known = data[: rng.choice([len(data), rng.randint(0, len(data))])]  # the rest has not been read yet
            while cut := pattern.last_safe_cut(known, 0, cut - 1):
                parts = regex_spans(compiled, [data[:cut].tobytes().decode(), data[cut:].tobytes().decode()])
                assert edges_and_texts(parts, cut) == edges_and_texts(whole), (compiled, text, cut)
                n_cuts += 1
    assert n_cuts > 300


@pytest.mark.parametrize("seed", range(2))
@may_be_slow
def test_the_parser_takes_what_regex_takes_and_refuses_the_rest(seed):
    rng = random.Random(seed)
    scraps = [
        *r"()[]{}?*+|\^$-,:<>=!#&~ 012abdeiPpxN",
        "\n",
        "(?",
        "(?x)",
        "(?V1)",
        "(?P<n>",
        "(?(1)",
        "{e<=1}",
        "(*F)",
    ]
    n_valid = 0
    for _ in range(1500):
        letters = [*random_patterns.pattern(rng, "regex", 1)] if rng.random() < 0.5 else []
        for _ in range(rng.randint(1, 2 if letters else 7)):
            letters.insert(rng.randint(0, len(letters)), rng.choice(scraps))
        text = "".join(letters)
        try:
            expected = regex.compile(text)
        except Exception:  # noqa: BLE001
            with pytest.raises(ValueError, match="split pattern"):
                compile_pattern(text)
            continue
        n_valid += 1
        pattern = Pattern.of(compile_pattern(text))
        if pattern.automaton and n_valid % 4 == 0:
            assert_like_regex(pattern, expected, [*random_patterns.texts(rng, 5), text])
    assert n_valid > 300


@pytest.mark.parametrize("source", [r"\w", r"\p{Cn}", r"\p{Co}", r"\p{NChar}", r"(?a)\W", r"(?i)[^\p{Lu}k]", r"\h"])
@may_be_slow
def test_a_class_is_right_on_every_code_point(source):
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    compiled = regex.compile(source + "+")
    starts, stops, _ = Pattern.of(compiled).matches(*block([text]))
    data = text.encode()
    assert [data[start:stop].decode() for start, stop in zip(starts, stops, strict=True)] == compiled.findall(text)


@pytest.mark.parametrize("name", [*PATTERNS, *random_patterns.OF_MODELS])
def test_the_patterns_of_real_models_compile_and_stream(name, samples):
    text = PATTERNS.get(name) or random_patterns.OF_MODELS[name]
    compiled = regex.compile(text, regex.V1)
    pattern = Pattern.of(compiled)
    assert pattern.automaton is not None
    assert_like_regex(pattern, compiled, samples[::8])
    data, _ = block(["It's 12 o'clock, 世界.\n" * 9])
    assert len(data) - 30 < pattern.last_safe_cut(data, 0, len(data)) < len(data)


@pytest.mark.parametrize("spelling", OTHER_SPELLINGS)
def test_another_spelling_of_a_named_split_has_its_matches(spelling, samples):
    pattern = Pattern.from_tokenizers(spelling)
    assert pattern.name
    assert_like_regex(pattern, regex.compile(spelling), [*samples[::4], *random_patterns.texts(random.Random(0), 3000)])


@pytest.mark.parametrize(
    "text",
    [
        r"(?x)((a{1000}) {1000}) {1000}",
        r"(?x)(a{1 000}){1 000}",
        r"((a{1000})(?#){1000})(?#){1000}",
        r"(?(?=a)a{1000}|b){1000}",
        r"(?:(?:a{1000}){e<=1}){1000}",
        r"a{99999999999999999999}",
        "(?:" * 30 + "a" + "b)+" * 30,
        "(?:" + "|".join(f"a{number}" for number in range(500)) + "){99999}",
        "(" * 5000 + ")" * 5000,
        "(?V1)" + "[" * 5000 + "a" + "]" * 5000,
        "a" + "{1,2}" * 5000,
        r"[\p{L}a]" * 1000,
        "a" * 1_000_001,
    ],
    ids=lambda text: text[:30],
)
def test_a_pattern_that_would_exhaust_memory_is_refused(text):
    with pytest.raises(ValueError, match="the split pattern"):
        Pattern.from_json({"pattern": text, "flags": 0})
    if "{1 000}" not in text:  # which is no count in Oniguruma
        with pytest.raises(ValueError, match="the split pattern"):
            Pattern.from_tokenizers(text)


@pytest.mark.parametrize("text", [r"(a|aa)+$", r"(a*)*c", r"(?:aa)+c", r"(a+)+\d", r"a*a*a*a*a*a*c"])
def test_a_pattern_that_makes_regex_backtrack_is_run_in_one_pass(text):
    n_letters = 2_000_000 if IS_COMPILED else 2_000
    assert pieces(Pattern.of(regex.compile(text)), "a" * n_letters + "b") == ["a" * n_letters + "b"]


@may_be_slow
def test_backtracking_beyond_the_automaton_is_stopped():
    with pytest.raises(ValueError, match="needs more than 1 s.*possessive"):
        wb.count_pieces(["a" * 60 + "b"], split=regex.compile(r"(a|aa)+(?=\1$)"))


def test_only_a_pattern_beyond_the_automaton_gets_a_note():
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        wb.TextTrainer(["1234567"], split=regex.compile(r"\p{N}{1,2}|\b\w+$")).train(258).tokenizer().encode("12")
        assert not notes
        tokenizer = wb.TextTrainer(["1234567"] * 9, split=regex.compile(r"(?=(\d{3})+$)")).train(260).tokenizer()
        assert [*map(tokenizer.token_bytes, tokenizer.encode("1234567"))] == [b"1", b"234", b"567"]
    assert len(notes) == 1
    assert "a lookahead of more than one character, so it is slow" in str(notes[0].message)


@pytest.mark.parametrize(
    "compiled",
    [
        regex.compile(r"a(?i)b"),
        regex.compile(r"a(?-i)b", regex.I),
        regex.compile(r"a (?x) b"),
        regex.compile(r"(?fi)ss|\X"),
        regex.compile(r"(?:ab){e<=1}"),
        regex.compile(r"(?p)a|ab"),
        regex.compile(r"(?w)\b"),
        regex.compile(r"(?a:\w)\w"),
        regex.compile(r"\((?:[^()]|(?R))*\)"),
        regex.compile(r"\w{100000}|(?:ab){1,2}"),
        regex.compile("|".join(f"{number}a" for number in range(9000))),
        regex.compile(r"(a){1000}|(b){1000}"),
        regex.compile(r"\L<words>", words=["ab", "Ab"]),
    ],
    ids=lambda value: str(value)[:40],
)
@may_be_slow
def test_any_pattern_of_regex_works_and_is_saved_whole(compiled):
    pattern = Pattern.of(compiled)
    saved = Pattern.from_json(json.loads(json.dumps(pattern.to_json())))
    assert len({pattern, saved, pickle.loads(pickle.dumps(pattern))}) == 1
    assert_like_regex(saved, compiled, ["Ab aB ab a b AB ac", "ß SS éa aé can't 12a", "(a(b))("])


def test_a_pattern_from_re_is_checked_before_regex_compiles_it():
    with pytest.raises(ValueError, match="100,000 repeats"):
        Pattern.of(re.compile(r"(?x)((a{1000}) {1000}) {1000}"))


def test_a_pickle_leaves_out_the_tables():
    pattern = Pattern.named("o200k")
    assert pattern.automaton is not None
    assert len(pickle.dumps(pattern)) < 1000


@pytest.mark.parametrize(
    "saved", ["gpt5", 3, {"pattern": 3}, {"pattern": "a", "syntax": "pcre"}, {"pattern": "a", "flags": 0, "lists": 3}]
)
def test_a_damaged_saved_pattern_is_refused(saved):
    with pytest.raises(ValueError, match="split|syntax"):
        Pattern.from_json(saved)


def test_a_named_split_needs_no_foreign_dialect():
    code = "import sys, workbench; workbench.count_pieces(['a b'], split='gpt2'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "workbench.text.split.regex_dialect" in modules
    assert "workbench.text.split.foreign_dialects" not in modules
