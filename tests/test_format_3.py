"""Files in format 3, and files of format 2 that hold what format 3 no longer does. Every later release must open them.

fixtures/format_3 must not change. The runs named from_2 were saved by the release that wrote format 2.
"""

import json
import pickle
from pathlib import Path

import pytest

import workbench as wb

FIXTURES = Path(__file__).parent / "fixtures" / "format_3"
GIVEN = json.loads((FIXTURES.parent / "format_2" / "given.json").read_bytes())
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())
TEXTS = GIVEN["texts"]
PARALLEL = {name: documents[:2] for name, documents in TEXTS.items()}


def ids_of(folder):
    return wb.load_tokenizer(folder).encode(GIVEN["sample"] + " 2024</s>", add_special_tokens=True)


def next_merges(trainer):
    return [[merge.left, merge.right] for merge in (trainer.step() for _ in range(12))]


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_with_its_ids_and_its_run_resumes(name):
    assert ids_of(FIXTURES / name) == EXPECTED[name]["ids"]
    trainer = wb.resume(FIXTURES / name, TEXTS, balance=PARALLEL if name == "parallel" else None)
    assert next_merges(trainer) == EXPECTED[name]["next"]


@pytest.mark.parametrize(("name", "balance"), [("from_2_parallel", PARALLEL), ("from_2_itself", None)])
def test_a_run_that_held_its_parallel_text_is_saved_again_without_it(name, balance, tmp_path):
    word = max(PARALLEL["en"][0].split(), key=len).strip(".,")
    assert word in (FIXTURES / name / "workbench.json").read_text("utf-8")
    wb.load_tokenizer(FIXTURES / name).save_pretrained(tmp_path)
    assert word not in (tmp_path / "workbench.json").read_text("utf-8")
    assert ids_of(tmp_path) == EXPECTED[name]["ids"]
    assert next_merges(wb.resume(tmp_path, TEXTS, balance=balance)) == EXPECTED[name]["next"]


def test_only_the_earlier_file_ends_a_text_with_the_token_called_like_eos():
    assert wb.load_tokenizer(FIXTURES / "from_2_parallel").encode("", add_special_tokens=True) == [275]
    assert wb.load_tokenizer(FIXTURES / "parallel").encode("", add_special_tokens=True) == []


@pytest.mark.parametrize("superwords", [{}, {"superwords_from": 266}])
@pytest.mark.parametrize(
    "settings", [{"weights": {"far/away/de": 3}}, {"balance": {"en/a": 1, "far/away/de/a": 2}}], ids=str
)
def test_a_run_that_named_its_groups_from_their_shared_folder_resumes_on_those_files(settings, superwords, tmp_path):
    groups = {"en/a.txt": ["\n".join(TEXTS["en"])], "far/away/de/a.txt": ["\n".join(TEXTS["de"])]}
    for name, (text,) in groups.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(text.encode())
    corpus = wb.load_text([tmp_path / "en", tmp_path / "far/away/de"])
    assert list(corpus.groups) == ["en/a.txt", "de/a.txt"]

    trainer = wb.TextTrainer(groups, **settings, **superwords).train(262)
    details_path = trainer.tokenizer().save_pretrained(tmp_path / "run").with_name("workbench.json")
    details = json.loads(details_path.read_bytes())
    del details["run"]["hold_out"]
    details_path.write_text(json.dumps(details | {"format_version": 2}))

    resumed = wb.resume(tmp_path / "run", corpus)
    copies = [resumed, wb.resume(resumed.tokenizer(), corpus), pickle.loads(pickle.dumps(resumed))]
    expected = next_merges(trainer)
    assert [next_merges(each) for each in copies] == [expected] * 3


@pytest.mark.parametrize("parallel", [[], [None], [{"en": {"a": 1}}, None], [1, 2]], ids=str)
def test_a_damaged_record_of_the_parallel_text_is_refused(parallel, tmp_path):
    details_path = wb.load_tokenizer(FIXTURES / "parallel").save_pretrained(tmp_path).with_name("workbench.json")
    details = json.loads(details_path.read_bytes())
    details["run"]["kept"]["parallel"] = parallel
    details_path.write_text(json.dumps(details))
    with pytest.raises(wb.ConfigError, match="run.kept.parallel"):
        wb.load_tokenizer(tmp_path)
