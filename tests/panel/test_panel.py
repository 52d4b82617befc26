"""The panel's behaviour, without a browser."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances
from panel.contents import visit_every_view
from panel.driver import Driver, words

import workbench as wb

TEXT = wb.load_sample().preview(6000)


@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match", "set_bpe", "bpe", "fast", "tube"])
def test_every_view_draws_and_the_code_reproduces_a_steered_run(drive, scheme):
    driver, is_text = drive([TEXT]), scheme in ("byte", "char", "longest_match")
    sample = "languages" if is_text else "actions"
    _, held_out = wb.load_sample(sample).hold_out(0.1)
    driver.choose_sample(sample)
    driver.fill("Scheme", scheme)
    if not is_text:
        driver.fill("What is it for?", "own")
    driver.click("Start")
    visit_every_view(driver, held_out)
    driver.click("×100")
    driver.tab("Train")
    trainer = driver.panel.trainer
    for verb in ("Ban", "Force"):
        pair = [each for each in trainer.candidates(200) if each.left is not None][1]
        driver.fill("Left", f"id:{pair.left}")
        driver.fill("Right", f"id:{pair.right}")
        driver.click(f"{verb} pair")
    driver.click("×100")
    driver.fill("Timeline", 150)
    visit_every_view(driver, held_out)
    driver.click("Save")
    assert "reloaded and checked" in driver.message

    made = driver.run_code()["trainer"]
    assert made.merges == trainer.merges[:150]
    assert trainer.merges[100].forced and made.bans == trainer.bans != []
    assert wb.load_tokenizer("tokenizer").n_merges == driver.panel.tokenizer.n_merges == 150


def test_any_trainer_or_tokenizer_can_be_shown(drive):
    cells = np.random.default_rng(0).integers(0, 3, (4, 30, 2))
    absent = np.where([[False, True]], -1, cells)
    of_words = wb.TextTrainer()
    of_words.add_words({"low": 5, "lower": 2})
    trainers = [
        of_words,
        wb.LongestMatchTrainer([TEXT]),
        wb.SetBPETrainer(cells, bins=[3, 3]),
        wb.FlatBPETrainer(absent, bins=[3, 3]),
    ]
    for trainer in trainers:
        driver = drive(trainer)
        driver.click("Step")
        visit_every_view(driver)
        assert driver.panel.trainer is trainer and trainer.n_merges == 1
        assert type(driver.panel.tokenizer) is type(trainer.tokenizer())
    for tokenizer in (wb.ByteTokenizer(), trainers[2].tokenizer()):
        driver = drive(tokenizer)
        visit_every_view(driver)
        assert driver.panel.tokenizer is tokenizer and driver.panel.trainer is None


def test_branching_asks_and_keeps_the_run(drive):
    driver = drive([TEXT], held_out=0)
    driver.run(300)
    merges = driver.panel.trainer.merges
    driver.fill("Timeline", 10)
    driver.click("Back")
    assert driver.panel.tokenizer.n_merges == 9 and driver.panel.trainer.merges == merges

    driver.click("Ban")
    assert "drops 35 merges" in driver.message
    driver.click("Cancel")
    assert driver.panel.trainer.merges == merges
    driver.click("Ban")
    driver.fill("Timeline", 2)  # the answer is to the question that was asked
    driver.click("Keep it for Compare")
    driver.click("Step")
    assert driver.panel.trainer.merges[:9] == merges[:9] and driver.panel.trainer.merges[9] != merges[9]
    assert [kept.merges for kept in driver.panel.kept.values()] == [merges]

    driver.click("Lift")
    driver.click("Discard it")
    driver.run(300)
    assert driver.panel.trainer.merges == merges


def test_a_kept_run_can_be_opened_and_trained_on(drive):
    driver = drive([TEXT])
    driver.run(270)
    driver.tab("Compare")
    driver.click("Keep this step")
    driver.run(280)
    driver.click_kept("byte, 270", "Open")
    driver.click("Discard it")
    driver.click("Step")
    assert driver.panel.tokenizer.vocab_size == 271


def test_the_code_of_every_source_runs_alone(drive, tmp_path):
    (tmp_path / "book.txt").write_text(TEXT)
    scripts = {}

    def note(name, driver, corpus="..."):
        driver.click("×100")
        driver.panel.tokenizer.save_pretrained(name)
        code = driver.code().replace("corpus = ...", f"corpus = {corpus}")
        scripts[name] = f"{code}\ntokenizer.save_pretrained('again/{name}')"

    for name, corpus in {
        "strings": f"wb.TextCorpus({ {'a': [TEXT], 'b': [TEXT.upper()]}!r})",
        "files": "wb.load_text('book.txt', lines=True)",
        "recording": "wb.load_sample('actions')",
    }.items():
        note(name, drive(eval(corpus), views="export"), corpus)
    note("default", drive(views="export"))
    for name, choose, chosen in [
        ("path", Driver.choose_path, "book.txt"),
        ("upload", Driver.upload, {"sent.txt": TEXT.encode()}),
        ("sample", Driver.choose_sample, "code"),
    ]:
        driver = drive(["some text"], views=["corpus", "export"])
        choose(driver, chosen)
        driver.click("Start")
        note(name, driver)
    driver = drive(["some text"])
    driver.tab("Set up")
    driver.click("Paste")
    driver.fill("Text", TEXT)
    driver.click("Start")
    note("pasted", driver)
    for name, start, path in [("resumed", "A saved run", "pasted"), ("extended", "A model", "strings")]:
        driver.start_from(start, path)
        driver.click("Keep it for Compare")
        note(name, driver)
    driver.click_kept(list(driver.panel.kept)[-1], "Open")
    driver.click("Discard it")
    note("kept", driver)

    (tmp_path / "program.py").write_text(f"for script in {list(scripts.values())!a}: exec(script, {{}})")
    subprocess.run([sys.executable, "program.py"], check=True)
    for name in scripts:
        assert (tmp_path / "again" / name / "bpe.json").read_bytes() == (tmp_path / name / "bpe.json").read_bytes()


def test_a_second_corpus_is_what_the_views_measure(drive):
    Path("book.txt").write_text(TEXT)
    driver = drive(wb.load_text("book.txt"), wb.load_sample("languages"))
    driver.tab("Coverage")
    assert "hindi.txt" in words(driver.card("By group"))
    driver.tab("Set up")
    driver.fill("Or measure on other files", "book.txt")
    driver.click("Start")
    assert "that are trained on" in driver.error


def test_an_export_warns_in_the_panel_and_never_breaks_a_saved_tokenizer(drive, recwarn):
    driver = drive(wb.load_sample("actions")[:3])
    driver.save("tokenizer")
    driver.click("Step")
    driver.save("tokenizer", "actioncodec2")
    driver.click("Overwrite")
    assert "holds another saved tokenizer" in driver.error and wb.load_tokenizer("tokenizer").n_merges == 0
    driver.save("other", "actioncodec2")
    assert "reloaded and checked" in driver.message and "starts every chunk at zero" in driver.message
    assert not [each for each in recwarn if "ActionCodec2" in str(each.message)]


def test_opening_resumes_or_extends(drive):
    first = drive([TEXT], held_out=0)
    first.run(280)
    first.panel.tokenizer.save_pretrained("saved")
    for corpus, start, said, n_own in [
        ([TEXT], "A saved run", "Resumed", 34),
        ([TEXT.upper()], "A model", "Extending", 10),
    ]:
        driver = drive(corpus, held_out=0)
        driver.start_from(start, "saved")
        assert said in driver.message
        driver.run(290)
        assert (driver.panel.trainer.n_merges, driver.panel.tokenizer.n_merges) == (n_own, 34)
        driver.fill("Timeline", 5)
        visit_every_view(driver)


def test_a_balanced_run_asks_for_its_parallel_corpus(drive):
    files = wb.load_sample("languages").files
    os.mkdir("parallel")
    for path in files:
        Path("parallel", path.name).write_text("\n".join(path.read_text("utf-8").splitlines()[:4]), "utf-8")
    corpus = wb.load_text(files)
    trainer = wb.TextTrainer(corpus, balance=wb.load_text("parallel")).train(270)
    trainer.tokenizer().save_pretrained("saved")
    driver = drive(corpus, held_out=0)
    driver.start_from("A saved run", "saved")
    assert "Balance" in driver.error and driver.panel.trainer.n_merges == 0
    driver.fill("Balance", "parallel")
    driver.click("Start")
    driver.run(280)
    assert driver.panel.trainer.merges == trainer.train(280).merges
    assert driver.run_code(corpus=corpus)["tokenizer"].merges == trainer.merges


def test_errors_are_shown_and_lose_nothing(drive):
    driver = drive([TEXT])
    driver.click("Step")
    trainer = driver.panel.trainer
    driver.choose_path("nowhere.txt")
    driver.click("Start")
    assert "no file or folder matches 'nowhere.txt'" in driver.error
    assert driver.panel.trainer is trainer and trainer.n_merges == 1


def test_only_the_visible_view_redraws(drive):
    driver = drive([TEXT])
    driver.tab("Coverage")
    assert "The encoding has" in driver.sent
    driver.tab("Train")
    before = words(driver.card("Next merge"))
    driver.click("Step")
    assert "The encoding has" not in driver.sent and words(driver.card("Next merge")) != before


def test_a_cell_can_train_the_panels_trainer(drive):
    driver = drive([TEXT], views="tree")
    driver.panel.trainer.train(270)
    driver.panel.refresh()
    assert "Merge 14 of 14" in driver.status and driver.value("Timeline") == "14"
    assert [tab.text for tab in driver.page.select("[role=tab]")] == ["Merge tree"]


@pytest.mark.parametrize("steps", [(3, 14), (3,), ()])
def test_refresh_shows_what_a_cell_has_trained_wherever_the_timeline_was(drive, steps):
    driver = drive([TEXT], views="tree")
    driver.run(270)
    for step in steps:
        driver.fill("Timeline", step)
    driver.panel.trainer.train(280)
    driver.panel.refresh()
    assert "Merge 24 of 24" in driver.status and driver.panel.tokenizer.vocab_size == 280
    assert "id 279 ·" in words(driver.card("Tree"))

    driver.fill("Timeline", 3)
    driver.panel.refresh()
    assert "Merge 3 of 24" in driver.status


def test_twenty_starts_leave_no_more_widgets_than_one_and_closing_leaves_none(drive):
    before = set(_instances)
    driver = drive([TEXT[:500]], views=["corpus", "train"])
    own = set(_instances) - before
    for share in range(20):
        driver.tab("Set up")
        driver.fill("Held out (%)", share)
        driver.click("Start")
        assert "Started" in driver.message
    assert set(_instances) - before == own and len(own) < 10
    driver.panel.close()
    assert set(_instances) <= before


def test_closing_while_playing_ends_the_thread_and_the_widgets():
    widgets, threads = set(_instances), set(threading.enumerate())
    driver = Driver([TEXT], held_out=0)
    visit_every_view(driver)
    driver.click("Play", settle=False)
    driver.panel.close()
    assert set(_instances) <= widgets and set(threading.enumerate()) <= threads
