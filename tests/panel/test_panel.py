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
from panel.driver import Driver

import workbench as wb

TEXT = wb.load_sample().preview(6000)


@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match", "set_bpe", "bpe", "fast", "tube"])
def test_every_view_draws_and_the_code_reproduces_a_steered_run(drive, scheme):
    driver, is_text = drive(), scheme in ("byte", "char", "longest_match")
    form = driver.view("Corpus").form
    form.sample.value, form.scheme.value = "languages" if is_text else "actions", scheme
    driver.click("Load")
    visit_every_view(driver)
    driver.click("×100")
    view, trainer = driver.view("Train"), driver.panel.trainer
    for verb in ("ban", "force"):
        pair = [each for each in trainer.candidates(200) if each.left is not None][1]
        view.left.value, view.right.value = f"id:{pair.left}", f"id:{pair.right}"
        driver.click(f"{verb.title()} pair")
    driver.click("×100")
    driver.set(driver.toolbar.timeline, 150)
    visit_every_view(driver)
    driver.click("Save")
    assert "reloaded and checked" in driver.message

    scope = {}
    exec(driver.context.session.code(), scope)
    assert scope["trainer"].merges == trainer.merges[:150]
    assert trainer.merges[100].forced and scope["trainer"].bans == trainer.bans != []
    assert wb.load_tokenizer("tokenizer").n_merges == driver.panel.tokenizer.n_merges == 150


def test_any_trainer_or_tokenizer_can_be_shown(drive):
    cells = np.random.default_rng(0).integers(0, 3, (4, 30, 2))
    absent = np.where([[False, True]], -1, cells)
    words = wb.TextTrainer()
    words.add_words({"low": 5, "lower": 2})
    trainers = [
        words,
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
    merges, view = driver.panel.trainer.merges, driver.view("Train")
    driver.set(driver.toolbar.timeline, 10)
    driver.click("Back")
    assert driver.panel.tokenizer.n_merges == 9 and driver.panel.trainer.merges == merges

    ban = f"ban {merges[9].left} {merges[9].right} 0"
    driver.act(view.candidates, ban)
    assert "drops 35 merges" in driver.message
    driver.answer("Cancel")
    assert driver.panel.trainer.merges == merges
    driver.act(view.candidates, ban)
    driver.set(driver.toolbar.timeline, 2)  # the answer is to the question that was asked
    driver.answer("Keep it for Compare")
    driver.click("Step")
    assert driver.panel.trainer.merges[:9] == merges[:9] and driver.panel.trainer.merges[9] != merges[9]
    assert [kept.merges for kept in driver.panel.kept.values()] == [merges]

    driver.act(view.steering, f"lift 9 {merges[9].left} {merges[9].right} 0")
    driver.answer("Discard it")
    driver.run(300)
    assert driver.panel.trainer.merges == merges


def test_a_kept_run_can_be_opened_and_trained_on(drive):
    driver = drive([TEXT])
    driver.run(270)
    view = driver.view("Compare")
    driver.click("Keep this step")
    driver.run(280)
    driver.act(view.kept, "open byte, 270")
    driver.answer("Discard it")
    driver.click("Step")
    assert driver.panel.tokenizer.vocab_size == 271


def test_the_code_of_every_source_runs_alone(drive, tmp_path):
    (tmp_path / "book.txt").write_text(TEXT)
    scripts = {}

    def note(name, driver):
        driver.click("×100")
        driver.panel.tokenizer.save_pretrained(name)
        scripts[name] = f"{driver.context.session.code()}\ntokenizer.save_pretrained('again/{name}')"

    note("strings", drive({"a": [TEXT], "b": [TEXT.upper()]}))
    note("files", drive(wb.load_text("book.txt", lines=True)))
    note("sample", drive(wb.load_sample("code")))
    note("recording", drive(wb.load_sample("actions")))
    driver = drive()
    view = driver.view("Corpus")
    view.form.source.value, view.form.pasted.value = "Paste", TEXT
    driver.click("Load")
    note("pasted", driver)
    for name, path in [("resumed", "pasted"), ("extended", "strings")]:
        view.tokenizer_path.value = path
        driver.click("Open and train on")
        driver.answer("Keep it for Compare")
        note(name, driver)
    driver.act(driver.view("Compare").kept, f"open {list(driver.panel.kept)[-1]}")
    driver.answer("Discard it")
    note("kept", driver)

    program = f"for script in {list(scripts.values())!r}: exec(script, {{}})"
    subprocess.run([sys.executable, "-c", program], check=True)
    for name in scripts:
        assert (tmp_path / "again" / name / "bpe.json").read_bytes() == (tmp_path / name / "bpe.json").read_bytes()


def test_a_second_corpus_is_what_the_views_measure(drive):
    driver = drive([TEXT], wb.load_sample("languages"))
    assert "hindi.txt" in driver.view("Coverage").group_table.items.value
    driver.view("Corpus")
    driver.click("Only measure on it")
    assert "the corpus that this run trains on" in driver.message


def test_an_export_warns_in_the_panel_and_never_breaks_a_saved_tokenizer(drive, recwarn):
    driver = drive(wb.load_sample("actions")[:3])
    view = driver.view("Export")
    driver.click("Save")
    driver.click("Step")
    view.format.value = "actioncodec2"
    driver.click("Save")
    driver.answer("Overwrite")
    assert "holds another saved tokenizer" in driver.message and wb.load_tokenizer("tokenizer").n_merges == 0
    view.folder.value = "other"
    driver.click("Save")
    assert "reloaded and checked" in driver.message and "starts every chunk at zero" in driver.message
    assert not [each for each in recwarn if "ActionCodec2" in str(each.message)]


def test_opening_resumes_or_extends(drive):
    first = drive([TEXT], held_out=0)
    first.run(280)
    first.panel.tokenizer.save_pretrained("saved")
    for corpus, said, n_own in (([TEXT], "Resumed", 34), ([TEXT.upper()], "Extending", 10)):
        driver = drive(corpus, held_out=0)
        driver.view("Corpus").tokenizer_path.value = "saved"
        driver.click("Open and train on")
        assert said in driver.message
        driver.run(290)
        assert (driver.panel.trainer.n_merges, driver.panel.tokenizer.n_merges) == (n_own, 34)
        driver.set(driver.toolbar.timeline, 5)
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
    view = driver.view("Corpus")
    view.tokenizer_path.value = "saved"
    driver.click("Open and train on")
    assert "Balance" in driver.message and driver.panel.trainer.n_merges == 0
    view.form.settings.widgets["balance"].value = "parallel"
    driver.click("Open and train on")
    driver.run(280)
    assert driver.panel.trainer.merges == trainer.train(280).merges
    made = {}
    exec(driver.context.session.code(), made)
    assert made["tokenizer"].merges == trainer.merges


def test_errors_are_shown_and_lose_nothing(drive):
    driver = drive([TEXT])
    driver.click("Step")
    trainer, form = driver.panel.trainer, driver.view("Corpus").form
    form.source.value, form.path.value = "Path", "nowhere.txt"
    driver.click("Load")
    assert "no file or folder matches 'nowhere.txt'" in driver.message
    assert driver.panel.trainer is trainer and trainer.n_merges == 1


def test_only_the_visible_view_redraws(drive):
    driver = drive([TEXT])
    coverage, train = driver.view("Coverage"), driver.view("Train")
    before = coverage.figures.value, train.candidates.value
    driver.click("Step")
    assert coverage.figures.value == before[0] and train.candidates.value != before[1]


def test_a_cell_can_train_the_panels_trainer(drive):
    driver = drive([TEXT], views="tree")
    driver.panel.trainer.train(270)
    driver.panel.refresh()
    assert driver.toolbar.timeline.value == 14 and driver.panel._tabs.titles == ("Merge tree",)


def test_closing_while_playing_ends_the_thread_and_the_widgets():
    widgets, threads = set(_instances), set(threading.enumerate())
    driver = Driver([TEXT])
    visit_every_view(driver)
    driver.click("Play", settle=False)
    driver.panel.close()
    assert set(_instances) <= widgets and set(threading.enumerate()) <= threads
