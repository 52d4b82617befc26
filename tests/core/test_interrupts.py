import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from interrupts import interrupted

import workbench as wb
from workbench.core import history
from workbench.core import trainer as stepping

CORPUS = wb.TextCorpus(["the théme of the other mother", "there, then, thé theatre"])
STEPPING = (history.__file__, stepping.__file__)


@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match"])
def test_ctrl_c_on_any_line_leaves_a_trainer_that_goes_on(scheme, monkeypatch):
    monkeypatch.setattr(history, "STEPS_PER_CALL", 2)
    size = wb.make_trainer(CORPUS, scheme).vocab_size + 6
    expected = wb.make_trainer(CORPUS, scheme).train(size).merges
    for n_lines in count():
        trainer = wb.make_trainer(CORPUS, scheme)
        arrived = interrupted(
            lambda own=trainer: own.train(size - 2).rewind(2).train(size - 1).merges, n_lines, STEPPING
        )
        assert trainer.merges == expected[: trainer.n_merges]
        assert trainer.train(size).merges == expected
        if not arrived:
            break
    assert n_lines > 100


def test_threads_may_share_a_trainer():
    corpus = [wb.load_sample("prose").preview(30_000)]
    trainer = wb.TextTrainer(corpus)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (trainer.step(), trainer.candidates(), trainer.tokenizer()), range(200)))
    assert trainer.merges == wb.TextTrainer(corpus).train(456).merges


def test_threads_that_train_to_one_size_stop_at_it():
    corpus = wb.load_sample("prose")
    trainer = wb.TextTrainer(corpus)
    together = threading.Barrier(4)

    def train(_):
        together.wait()
        trainer.train(1000)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(train, range(4)))
    assert trainer.vocab_size == 1000
    assert trainer.merges == wb.TextTrainer(corpus).train(1000).merges
