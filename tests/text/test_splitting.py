"""Named and custom splits against the `regex` package, on whole texts and on streams."""

import re
from itertools import product
from unittest import mock

import naive
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench.support.messages import Setting, settings_in
from workbench.text.corpus import sources
from workbench.text.counts import counting
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.split.pattern import PATTERNS

pytestmark = pytest.mark.kernels

# One of each class that a pattern tells apart, in each UTF-8 width.
SYMBOLS = [*" \n\r\t\xa0\x1c'sSlLreVſKaAéÉǅʰ中\u0301\u09031²٣./😀𝐀\0", "'ll", "'RE", "  "]
CUSTOM = [regex.compile(r"\p{L}{2}|\d*"), None]


def texts(extra=()):
    few = st.lists(st.sampled_from([*SYMBOLS, *extra]), min_size=2, max_size=6)
    return few.flatmap(lambda symbols: st.lists(st.sampled_from([*symbols, *extra]), max_size=30)).map("".join)


def split_up(segments, split):
    data, ends, *_ = Pipeline.of(split).pieces([text.encode(errors="surrogateescape") for text in segments])
    data, ends = data.tobytes(), ends.tolist()
    return [data[start:stop].decode(errors="surrogateescape") for start, stop in zip([0, *ends], ends, strict=False)]


@pytest.mark.parametrize("split", PATTERNS)
def test_every_short_text_and_real_text_split_as_the_pattern_does(split, samples):
    segments = [*map("".join, product(" \n'sſA中\u03011./", repeat=4)), *samples]
    expected = [piece for text in segments for piece in naive.pieces(text, split)]
    assert split_up(segments, split) == expected
    assert [piece for text in segments for piece in regex.findall(PATTERNS[split], text)] == expected


@settings(max_examples=200)
@given(st.lists(texts() | st.text(), max_size=4))
def test_scanners_equal_regex(segments):
    for split in [*PATTERNS, *CUSTOM]:
        assert split_up(segments, split) == [piece for text in segments for piece in naive.pieces(text, split)]


@given(st.lists(st.sampled_from(b"a 1\n'\x80\x90\xa0\xbf\xc0\xc2\xc5\xe0\xe4\xed\xf0\xf4\xff"), max_size=40).map(bytes))
def test_an_invalid_byte_is_a_character_of_no_class(data):
    text = data.decode(errors="surrogateescape")
    for split in [*PATTERNS, *CUSTOM]:
        assert split_up([text], split) == naive.pieces(text, split)


@settings(max_examples=200)
@given(st.lists(texts(["<e>", "<e> <e>", "é\nb"]), max_size=3), st.integers(1, 9), st.booleans())
def test_read_blocks_change_no_count(documents, n_chars, with_specials):
    specials = ["<e>", "<e> <e>", "é\nb"] * with_specials
    with mock.patch.object(sources, "READ_CHARS", n_chars), mock.patch.object(counting, "BLOCK_BYTES", 64):
        for split in [*PATTERNS, *CUSTOM]:
            counts = wb.count_pieces(wb.TextCorpus(documents), split=split, special_tokens=specials)
            assert {piece.decode(): n for piece, n in counts} == naive.count(documents, split, specials)
            assert counts.n_bytes == len("".join(documents).encode())


@pytest.mark.parametrize("split", PATTERNS)
def test_a_file_streams_in_small_blocks_with_the_same_counts(split, samples, tmp_path, monkeypatch):
    text, specials = "".join(samples), ["<|endoftext|>", "</s>"]
    (tmp_path / "all.txt").write_bytes(text.encode())
    monkeypatch.setattr(sources, "READ_CHARS", 61)
    monkeypatch.setattr(counting, "BLOCK_BYTES", 200)
    with mock.patch.object(Pipeline, "pieces", autospec=True, side_effect=Pipeline.pieces) as pieces:
        counts = wb.count_pieces(wb.load_text(tmp_path), split=split, special_tokens=specials)
    assert {piece.decode(): n for piece, n in counts} == naive.count([text], split, specials)
    assert max(sum(map(len, call.args[1])) for call in pieces.call_args_list) < 2000


def test_a_pattern_from_re_keeps_its_flags():
    assert split_up(["éAb1"], re.compile(r"[a-z]+|\w", re.ASCII | re.IGNORECASE)) == ["é", "Ab", "1"]


@pytest.mark.parametrize("split", ["gpt4", r"\w+", 3, regex.compile(b"a"), re.compile(b"a"), regex.compile("(?r)a")])
def test_an_unknown_split_is_refused(split):
    with pytest.raises(ValueError, match="split"):
        wb.TextTrainer(["ab"], split=split)


@pytest.mark.parametrize(
    ("name", "value"),
    [("split", "gpt4"), ("normalizer", "nfx"), ("special_tokens", "<e>"), ("special_tokens", {"end": "<e>"})],
)
def test_a_refused_argument_is_named_as_a_setting(name, value):
    with pytest.raises(ValueError) as refusal:
        wb.count_pieces(["ab"], **{name: value})
    assert settings_in(refusal.value) == [Setting(name)]
