"""`TextCorpus.deduplicated`."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.text.corpus import sources

LINES = ["", "else:", "x" * 19, "y" * 20, "a line that is long enough", "é" * 30]
documents = st.lists(st.lists(st.sampled_from(LINES), max_size=4).map("\n".join), max_size=6)


def without_repeated_lines(texts):
    seen = set()
    for text in texts:
        lines = text.splitlines(keepends=True)
        kept = ""
        for line in lines:
            key = line.removesuffix("\n")
            kept += "" if key in seen and len(key) >= 20 else line
            seen.add(key)
        if kept or not text:
            yield kept


@given(documents, documents, st.integers(1, 80))
def test_the_first_of_each_stays_wherever_reading_cuts(one, other, n_chars):
    distinct = list(dict.fromkeys(one + other))
    with mock.patch.object(sources, "READ_CHARS", n_chars):
        corpus = wb.TextCorpus({"one": one, "other": other})
        assert list(corpus.deduplicated()) == distinct
        assert list(corpus.deduplicated(lines=True)) == list(without_repeated_lines(distinct))


def test_groups_stay_and_a_group_is_deduplicated_alone():
    rows = [{"lang": lang, "text": text} for lang, text in ["xa", "ya", "yb", "ya", "xb"]]
    corpus = wb.TextCorpus(rows, group_by="lang")
    assert {name: list(group) for name, group in corpus.deduplicated().groups.items()} == {"x": ["a"], "y": ["b"]}
    assert list(corpus.groups["y"].deduplicated()) == ["a", "b"]
    assert len(wb.load_sample("languages").deduplicated().parallel_groups) == 8


def test_it_goes_with_holding_out_pickles_workers_and_resuming(tmp_path):
    for number in range(4):
        (tmp_path / f"{number}.txt").write_text("".join(f"line {at % (50 * number + 40)}\n" for at in range(30_000)))
    corpus = wb.load_text(tmp_path, lines=True)
    distinct = [f"line {at}" for at in range(190)]
    clean = corpus.deduplicated()
    training, held_out = clean.hold_out(0.2)
    assert sorted([*training, *held_out]) == sorted(distinct)
    part = corpus.hold_out(0.5, keep_repeats=True)[1]
    assert list(part.deduplicated()) == list(dict.fromkeys(part))
    assert list(pickle.loads(pickle.dumps(training))) == list(training)
    with ThreadPoolExecutor(2) as pool:
        assert dict(wb.count_pieces(clean, executor=pool)) == dict(wb.count_pieces(distinct))
    assert wb.resume(wb.TextTrainer(clean).train(260).tokenizer(), corpus.deduplicated()).n_merges == 4
    sent = pickle.loads(pickle.dumps(clean))
    with (tmp_path / "3.txt").open("a") as file:
        file.write("a new line\n")
    with pytest.raises(ValueError, match="has grown"):
        list(sent)
    for narrowed in (clean, part):
        with pytest.raises(ValueError, match="3.txt has changed"):
            list(narrowed)


def test_no_text_is_held(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text("word " * 4_000_000 + name * (name == "c"))
    tracemalloc.start()
    summary = wb.load_text(tmp_path).deduplicated().summary()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (summary["documents"], summary["bytes"]) == (2, 40_000_001) and peak < 8_000_000
