"""Held-out splits, and runs that an earlier release trained on its own splits and readings."""

import json
import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from former_corpora import MISREAD, READ_ALIKE, write_files

import workbench as wb
from workbench.text.corpus import sources

FIXTURES = Path(__file__).parents[1] / "fixtures" / "former_readings"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


def lines_of(corpus):
    return [line for document in corpus for line in document.splitlines()]


def held_lines(corpus, share, seed):
    """By group, the numbers of the lines that are held out."""
    training, held_out = corpus.hold_out(share, seed=seed)
    numbers = {}
    for name, group in corpus.groups.items():
        lines, held = lines_of(group), lines_of(held_out.groups[name])
        assert sorted(held + lines_of(training.groups[name])) == sorted(lines)
        numbers[name] = tuple(map(lines.index, held))
    return numbers


@pytest.mark.parametrize("lines", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_every_language_holds_out_the_same_lines(lines, seed):
    corpus = wb.load_text(wb.load_sample("languages").files, lines=lines)
    numbers = held_lines(corpus, 0.1, seed)
    assert len(numbers) == 8 and len(set(numbers.values())) == 1
    assert len(numbers["arabic.txt"]) in (2, 3)  # of 25


@pytest.mark.parametrize("share", [0.01, 0.1, 0.4, 0.9])
def test_parallel_rows_are_matched_across_files_and_orders(share, tmp_path):
    rows = [(lang, f"{lang * size} {at}") for at in range(300) for lang, size in (("en", 1), ("hi", 40))]
    rows += [("zh", f"z{at}") for at in range(300)]
    for at in range(0, len(rows), 131):
        (tmp_path / f"{at}.csv").write_text("lang,text\n" + "".join(f"{a},{b}\n" for a, b in rows[at : at + 131]))
    numbers = held_lines(wb.load_text(tmp_path, group_by="lang"), share, seed=0)
    assert numbers["en"] == numbers["hi"] == numbers["zh"]
    assert len(numbers["en"]) == round(300 * share)


@pytest.mark.parametrize("n_chars", [6000, 1 << 18])
def test_groups_of_any_shape_give_their_share_and_lose_nothing(n_chars, monkeypatch):
    monkeypatch.setattr(sources, "READ_CHARS", n_chars)
    rng = random.Random(0)
    groups = {
        "many": [f"document {at}\nof two lines" for at in range(5000)],
        "few": [f"document {at:02}" for at in range(30)],
        "book": ["".join(f"line {at}\n" for at in range(20_000))],
        "one line": [" ".join(f"w{at}" for at in range(20_000))],
        "no spaces": ["".join(chr(0x4E00 + at % 20_000) for at in range(50_000))],
        "title and body": ["\n".join(["title"] * 12 + ["body " * 20_000])],
        "uneven": ["a line\n" * int(rng.paretovariate(1) * 5) for _ in range(60)],
    }
    training, held_out = wb.TextCorpus(groups).hold_out(0.1, keep_repeats=True)
    for name, documents in groups.items():
        held, rest = "".join(held_out.groups[name]), "".join(training.groups[name])
        assert sorted(held + rest) == sorted("".join(documents))
        assert 0.07 < len(held) / len(held + rest) < 0.13, name
    assert set(held_out.groups["many"]) < set(groups["many"])
    assert len(list(training.groups["book"])) <= 11  # what lies between held-out passages stays together


def test_groups_too_small_to_give_a_share_take_turns():
    records = [{"url": at, "text": f"page {at}"} for at in range(500)]
    for corpus in (wb.TextCorpus(records, group_by="url"), wb.TextCorpus({at: [f"page {at}"] for at in range(500)})):
        assert len(list(corpus.hold_out(0.1)[1])) == 50


def test_rows_that_repeat_a_pattern_are_not_held_out_by_it():
    held_out = wb.TextCorpus(str(at % 10) for at in range(2000)).hold_out(0.1, keep_repeats=True)[1]
    assert set(held_out) == set("0123456789")


def merges_of(trainer):
    return [[merge.left, merge.right, merge.count] for merge in trainer.merges]


@pytest.fixture
def in_former_corpora(tmp_path, monkeypatch):
    write_files(tmp_path)
    monkeypatch.chdir(tmp_path)


def test_an_earlier_run_on_unclear_quotes_resumes_once_they_are_settled(in_former_corpora):
    with pytest.raises(ValueError, match="quoted=True"):
        wb.load_text("quotes")
    trainer = wb.resume(FIXTURES / "quotes", pickle.loads(pickle.dumps(wb.load_text("quotes", quoted=True))))
    assert merges_of(trainer.train(trainer.vocab_size + 16)) == EXPECTED["quotes"]["merges"]


@pytest.mark.parametrize("name", READ_ALIKE)
def test_an_earlier_run_resumes_on_the_split_that_it_had(name, in_former_corpora):
    training, held_out = READ_ALIKE[name](wb).hold_out(0.1, by_group=False)
    trainer = wb.resume(FIXTURES / name, pickle.loads(pickle.dumps(training)))
    assert merges_of(trainer.train(trainer.vocab_size + 16)) == EXPECTED[name]["merges"]
    assert list(held_out) == EXPECTED[name]["held_out"]
    with pytest.raises(ValueError, match="not the corpus.*by_group=False"):
        wb.resume(FIXTURES / name, READ_ALIKE[name](wb).hold_out(0.1)[0])


@pytest.mark.parametrize("name", MISREAD)
def test_an_earlier_run_on_misread_files_opens_and_says_why_it_cannot_resume(name, in_former_corpora):
    merges = merges_of(wb.load_tokenizer(FIXTURES / name))
    assert merges == EXPECTED[name]["merges"][:4]
    with pytest.raises(ValueError, match="not the corpus.*misread"):
        wb.resume(FIXTURES / name, MISREAD[name](wb))


class PicklingExecutor(ThreadPoolExecutor):
    """Its workers get copies, as those of a cluster do."""

    def submit(self, function, *arguments):
        return super().submit(function, *pickle.loads(pickle.dumps(arguments)))


def documents(n):
    return [f"document {at}\nsays {at * at}" for at in range(n)]


@pytest.mark.parametrize("by_group", [True, False])
def test_what_is_held_out_is_new_and_the_training_side_stays(by_group):
    texts = documents(600) + documents(300)
    random.Random(0).shuffle(texts)
    training, held_out = wb.TextCorpus(texts).hold_out(0.1, by_group=by_group)
    drawn_training, drawn = wb.TextCorpus(texts).hold_out(0.1, by_group=by_group, keep_repeats=True)
    assert list(training) == list(drawn_training)
    assert list(held_out) == [text for text in drawn if text not in set(training)] != list(drawn)
    assert list(pickle.loads(pickle.dumps(held_out))) == list(held_out.groups["text"]) == list(held_out)
    with PicklingExecutor() as pool:
        assert dict(wb.count_pieces(held_out, executor=pool)) == dict(wb.count_pieces(list(held_out)))


def test_a_copy_of_a_file_is_a_repeat_wherever_it_is_cut(tmp_path):
    book = "".join(f"line {at}\n" for at in range(3000))
    (tmp_path / "a.txt").write_text(book)
    (tmp_path / "b.txt").write_text("A title\n" * 45 + book)
    (tmp_path / "c.txt").write_text("".join(f"row {at}\n" for at in range(2000)))
    training, held_out = wb.load_text(tmp_path).hold_out(0.1)
    seen = set(lines_of(training))
    assert list(held_out) and not any(seen.issuperset(passage.splitlines()) for passage in held_out)


def test_if_every_document_is_repeated_its_copies_stay_together(tmp_path):
    corpus = wb.TextCorpus(documents(100) * 20)
    training, held_out = corpus.hold_out(0.1)
    assert set(training).isdisjoint(held_out)
    assert sorted([*training, *held_out]) == sorted(corpus)
    assert 9 <= len(set(held_out)) <= 11
    earlier = wb.TextTrainer(corpus.hold_out(0.1, keep_repeats=True)[0]).train(270)
    with pytest.raises(ValueError, match="not the corpus"):
        wb.resume(earlier.tokenizer(), training)
    resumed = wb.resume(earlier.tokenizer(), corpus.hold_out(0.1, keep_repeats=True)[0])
    assert resumed.train(280).merges == earlier.train(280).merges


@pytest.mark.parametrize("by_group", [True, False])
def test_one_group_of_a_column_drops_its_own_repeats(by_group):
    records = [{"lang": lang, "text": f"{lang} {at % 200}"} for at in range(300) for lang in ("en", "de")]
    group = wb.TextCorpus(records, group_by="lang").groups["de"]
    training, held_out = group.hold_out(0.2, by_group=by_group)
    drawn_training, drawn = group.hold_out(0.2, by_group=by_group, keep_repeats=True)
    assert list(training) == list(drawn_training)
    assert list(held_out) == [text for text in drawn if text not in set(training)] != list(drawn)


def test_a_training_part_and_its_counts_say_how_they_were_split_off(tmp_path):
    corpus = wb.TextCorpus({"a": documents(100), "b": documents(200)[100:]})
    training, held_out = corpus.hold_out(0.2, seed=np.int64(3), by_group=False)
    counts = wb.count_pieces(training)
    with PicklingExecutor() as pool:
        parts = [training, counts, wb.count_pieces(training, executor=pool)]
    parts += [*pickle.loads(pickle.dumps(parts)), wb.PieceCounts.load(counts.save(tmp_path / "counts.npz"))]
    assert {part.held_out_by for part in parts} == {(0.2, 3, False, False)}
    assert list(corpus.hold_out(**training.held_out_by._asdict())[0]) == list(training)
    others = [corpus, held_out, training.groups["a"], counts + counts]
    assert not any(other.held_out_by.share for other in others)
    assert training.hold_out(0.5)[0].held_out_by.share == 0.5


def test_the_parts_of_a_split_do_not_read_their_whole_again_for_its_translations(tmp_path):
    for path in wb.load_sample("languages").files:
        shutil.copy(path, tmp_path)
    corpus = wb.load_text(tmp_path, lines=True)
    groups = corpus.parallel_groups
    with mock.patch.object(sources, "open_text", wraps=sources.open_text) as opened:
        assert corpus.hold_out(0.2, keep_repeats=True)[1].parallel_groups == groups != []
    assert opened.call_count == 2 * len(groups)  # The split surveys each file, and the part reads it.


def test_a_repeat_in_one_language_is_dropped_from_its_translations_too():
    sizes = random.Random(0).choices(range(1, 30), k=200)
    groups = {lang: [f"{lang * size} {at}" for at, size in enumerate(sizes)] for lang in ("en", "hi")}
    drawn = [int(line.split()[1]) for line in wb.TextCorpus(groups).hold_out(0.1)[1].groups["en"]]
    twin = next(at for at in range(200) if at not in drawn)
    groups["en"][twin] = groups["en"][drawn[0]]
    held_out = wb.TextCorpus(groups).hold_out(0.1)[1]
    for part in held_out.groups.values():
        assert [int(line.split()[1]) for line in part] == drawn[1:]


def test_a_copy_under_another_heading_is_a_repeat():
    bodies = [f"The first line of text {at}\nand the second line of {at}" for at in range(400)]
    texts = [f"No. {at}\n{body}" for at, body in enumerate(bodies + bodies[:200])]
    training, held_out = wb.TextCorpus(texts).hold_out(0.1)
    assert list(held_out) and set(lines_of(held_out)).isdisjoint(lines_of(training))


def test_forms_that_differ_in_one_line_are_still_held_out():
    forms = [f"Name and address of the applicant:\n{at}" for at in range(100)]
    assert len(list(wb.TextCorpus(forms).hold_out(0.1)[1])) == 10
