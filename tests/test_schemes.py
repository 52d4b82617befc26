"""What holds for every row of the table of schemes, so that a new scheme is held to it as soon as it is listed."""

import json
import pickle

import pytest

import workbench as wb
from workbench.schemes import SCHEMES

CORPORA = {"text": wb.load_sample("languages"), "actions": wb.load_sample("actions")[:5]}


@pytest.fixture(params=SCHEMES.values(), ids=SCHEMES)
def scheme(request):
    return request.param


def trained(scheme, corpus):
    settings = {"needs_start": False} if "needs_start" in scheme.option_names else {}
    trainer = wb.make_trainer(corpus, scheme.name, **settings)
    return trainer.train(trainer.vocab_size + 40)


def next_steps(trainer):
    return [trainer.step() for _ in range(10)]


def test_it_saves_and_resumes_as_itself(scheme, tmp_path):
    corpus = CORPORA[scheme.domain]
    trainer = trained(scheme, corpus)
    trainer.tokenizer().save_pretrained(tmp_path)
    copies = [wb.resume(tmp_path, corpus), pickle.loads(pickle.dumps(trainer))]
    tokenizers = [wb.load_tokenizer(tmp_path), trainer.tokenizer().truncate(3), *(each.tokenizer() for each in copies)]
    assert {tokenizer.scheme for tokenizer in tokenizers} == {scheme.name}
    assert [next_steps(each) for each in copies] == [next_steps(trainer)] * 2


def test_it_has_the_formats_that_its_row_promises(scheme):
    without_a_start = {"order": 0} if "order" in scheme.option_names else {"needs_start": False}
    settings = without_a_start if scheme.domain == "actions" else {}
    trainer = wb.make_trainer(CORPORA[scheme.domain], scheme.name, **settings)
    assert set(scheme.formats) <= set(trainer.train(trainer.vocab_size + 40).tokenizer().export_formats)


def test_its_run_stores_the_split_and_names_it_to_another_corpus(scheme, tmp_path):
    corpus = CORPORA[scheme.domain]
    trained(scheme, corpus.hold_out(0.3, seed=7)[0]).tokenizer().save_pretrained(tmp_path)
    stored = json.loads((tmp_path / "workbench.json").read_bytes())["run"]["hold_out"]
    assert (stored["share"], stored["seed"]) == (0.3, 7)
    with pytest.raises(ValueError, match=r"corpus\.hold_out\(0\.3, seed=7\)\[0\]"):
        wb.resume(tmp_path, corpus)


def test_its_run_refuses_the_other_kind_of_corpus(scheme):
    (other,) = (corpus for domain, corpus in CORPORA.items() if domain != scheme.domain)
    with pytest.raises(ValueError, match="cannot resume on"):
        wb.resume(trained(scheme, CORPORA[scheme.domain]).tokenizer(), other)
