"""A click acts on what was on show when it was made, and loses neither work nor typing."""

import threading
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from panel.driver import words

import workbench as wb
from workbench.support.progress import progress

TEXT = wb.load_sample().preview(6000)


@contextmanager
def busy(driver):
    """Hold the worker in a job, so that what is done meanwhile has to wait."""
    gate = threading.Event()
    driver.panel._state.worker.submit(gate.wait)
    settle, driver.settle = driver.settle, lambda: None
    try:
        yield
    finally:
        driver.settle = settle
        gate.set()
        settle()


def test_a_click_that_waits_keeps_its_fields_and_its_step(drive):
    driver = drive([TEXT], views="export")
    driver.run(300)
    with busy(driver):
        driver.fill("Folder", "first")
        driver.click("Save")
        driver.fill("Timeline", 10)
        driver.fill("Folder", "sec")
    assert wb.load_tokenizer("first").vocab_size == 300 and not Path("sec").exists()
    assert "Saved 300" in driver.message and driver.panel.tokenizer.n_merges == 10


def test_keeping_takes_what_a_cell_trained_while_the_question_was_open(drive):
    driver = drive([TEXT], views="corpus")
    driver.run(270)
    driver.click("Start")
    driver.panel.trainer.train(300)
    driver.click("Keep it for Compare")
    assert [each.vocab_size for each in driver.panel.kept.values()] == [300]


def test_a_kept_run_is_removed_only_after_a_question(drive):
    driver = drive([TEXT], views="compare")
    driver.run(270)
    driver.click("Keep this step")
    driver.click_kept("byte, 270", "Remove")
    assert list(driver.panel.kept) == ["byte, 270"]
    driver.click("Remove it")
    assert driver.panel.kept == {}


def test_going_back_leaves_what_was_typed_for_other_data(drive):
    driver = drive([TEXT], views=["corpus", "compare"])
    driver.run(270)
    driver.edit("Special tokens")
    driver.fill("New special tokens", "<s>")
    driver.click("Add them")
    driver.tab("Set up")
    driver.click("Paste")
    driver.fill("Text", "typed with care")
    driver.tab("Edit")
    driver.click("Undo")
    driver.click_kept("byte, 270", "Open")
    driver.tab("Set up")
    assert "the cell's" in driver.intent
    driver.click("Paste")
    assert driver.value("Text") == "typed with care"


@pytest.mark.parametrize("typed", ["column=1", "column=[1, 2]", "episode_column=1", "names=3", "subfolder=[]"])
def test_a_keyword_of_the_wrong_type_leaves_its_field_in_view(drive, typed):
    pd.DataFrame({"x": [0.5, 1.5, 2.5], "y": [1.5, 0.5, 0.25]}).to_csv("log.csv", index=False)
    driver = drive([TEXT], views="corpus")
    driver.choose_path("log.csv")
    driver.fill("More, as Python", typed)
    assert driver.value("More, as Python") == typed
    driver.click("Step")
    driver.click("Go on without them")
    assert driver.panel.trainer.n_merges == 1
    driver.fill("More, as Python", "")
    assert list(driver.dimensions) == ["x", "y"]


def test_pause_stops_a_slow_figure_for_good(drive, monkeypatch):
    begun = threading.Semaphore(0)

    def endless(*args, **kwargs):
        begun.release()
        with progress("Measuring", None, "B") as advance:
            while True:
                advance(1)

    driver = drive([TEXT], views=["train", "export"])
    pause = driver.page.find("button", string="Pause")["data-action"]
    monkeypatch.setattr(wb.plots, "coverage", endless)
    driver.click("Step", settle=False)
    begun.acquire()
    driver.send({"kind": "click", "action": pause})
    assert driver.message == "Stopped." and not begun.acquire(blocking=False)


def test_other_files_need_not_be_a_table_because_the_data_is(drive):
    pd.DataFrame({"title": ["a", "b"], "body": [TEXT, TEXT.upper()]}).to_csv("rows.csv", index=False)
    Path("plain.txt").write_text("some plain words")
    driver = drive([TEXT], held_out=0, views=["corpus", "coverage"])
    driver.choose_path("rows.csv")
    driver.fill("Column", "body")
    driver.fill("Or measure on other files", "plain.txt")
    driver.click("Start")
    driver.tab("Coverage")
    assert "The encoding has 16 tokens" in words(driver.card("At this step"))


def test_run_to_a_smaller_size_goes_back_and_drops_nothing(drive):
    driver = drive([TEXT], views="train")
    driver.run(400)
    driver.run(300)
    assert (driver.panel.tokenizer.vocab_size, driver.panel.trainer.vocab_size) == (300, 400)


def test_only_a_run_that_is_saved_whole_is_dropped_without_a_question(drive):
    driver = drive([TEXT], views=["corpus", "export"])
    for step, is_asked in [(10, True), (44, False)]:
        driver.run(300)
        driver.fill("Timeline", step)
        driver.save(f"at {step}")
        driver.tab("Set up")
        driver.click("Start")
        assert ("Discard it" in driver.answers) == is_asked


def test_an_export_elsewhere_leaves_the_run_saved(drive):
    driver = drive()
    driver.run(300)
    driver.save("saved")
    driver.save("exported", "huggingface")
    driver.tab("Set up")
    driver.click("Start")
    assert driver.panel.trainer.n_merges == 0
