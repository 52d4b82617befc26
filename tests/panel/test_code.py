"""Copy as code makes the tokenizer on show, whatever has happened to the files that it came from."""

from pathlib import Path

import pytest
from panel.contents import same
from panel.recordings import ARM

import workbench as wb

TEXT = wb.load_sample().preview(6000)
MODEL = wb.TextTrainer([TEXT]).train(280).tokenizer()
VIEWS = ["corpus", "compare", "export"]


def save_over(driver, format):
    driver.save("model", format)
    driver.click("Overwrite")
    assert "reloaded and checked" in driver.message


def extend(driver):
    driver.edit("Extend")
    driver.fill("New tokens", 10)
    driver.click("Extend it")


@pytest.mark.parametrize("format", ["bpe.json", "huggingface"])
@pytest.mark.parametrize("way", ["a model", "an edit", "a cell", "compare", "a kept step", "saved by a cell"])
def test_a_folder_is_opened_extended_and_saved_over(drive, way, format):
    MODEL.save_pretrained("model") if format == "bpe.json" else MODEL.export("model", format)
    opened, corpus = wb.load_tokenizer("model"), wb.load_sample("languages")
    blanks = {"corpus": corpus}
    if way == "a cell":
        driver = drive(opened, corpus, views=VIEWS)
        blanks["tokenizer"] = opened
    else:
        driver = drive(corpus, held_out=0, views=VIEWS)
    if way == "compare":
        driver.tab("Compare")
        driver.fill("Another tokenizer's folder, file or hub name", "model")
        driver.click("Add")
        driver.click_kept("model", "Open")
    elif way != "a cell":
        driver.start_from("A model", "model", only_measure=way == "an edit")
    driver.run(290) if driver.panel.trainer else extend(driver)
    expected = wb.TextTrainer(corpus, base=opened).train(290).tokenizer()
    assert ("wb.load_tokenizer('model')" in driver.code()) == (way != "a cell")

    if way == "a kept step":
        driver.tab("Compare")
        driver.click("Keep this step")
        driver.run(300)
    if way == "saved by a cell":
        expected.save_pretrained("model") if format == "bpe.json" else expected.export("model", format)
        driver.panel.refresh()
    else:
        save_over(driver, format)
    if way == "a kept step":
        driver.click_kept("model, 290", "Open")
        if format != "bpe.json":  # Only that holds the run, so that nothing is dropped.
            driver.click("Discard it")
    assert wb.load_tokenizer("model").vocab_size > 280
    assert same(driver.run_code(**blanks)["tokenizer"], driver.panel.tokenizer, expected)


@pytest.mark.parametrize("scheme", ["byte", "set_bpe"])
def test_a_run_is_resumed_and_saved_over_twice(drive, scheme):
    corpus = [TEXT] if scheme == "byte" else ARM
    trainer = wb.make_trainer(corpus, scheme).train(280)
    trainer.tokenizer().save_pretrained("model")
    driver = drive(corpus, held_out=0, views=VIEWS)
    driver.start_from("A saved run", "model")
    for size in (290, 300):
        driver.run(size)
        save_over(driver, "bpe.json")
        assert same(driver.run_code(corpus=corpus)["tokenizer"], trainer.train(size).tokenizer())


def test_a_folder_that_is_gone_is_not_opened_by_the_code(drive):
    MODEL.save_pretrained("model")
    driver = drive([TEXT], views=VIEWS)
    driver.start_from("A model", "model", only_measure=True)
    Path("model").rename("elsewhere")
    assert same(driver.run_code()["tokenizer"], MODEL)


@pytest.mark.parametrize(
    "moves",
    [
        ["Step", "Step"],
        ["×100", "×100"],
        [160, 260],
        ["×100", 260],
        [160, "×100"],
        [200, "Back", "Back"],
    ],
    ids=str,
)
@pytest.mark.parametrize("is_from_cell", [False, True])
def test_the_code_turns_temporal_where_the_run_did(drive, moves, is_from_cell):
    driver = drive(wb.make_trainer(ARM) if is_from_cell else ARM, held_out=0, views="export")
    for move in moves:
        driver.click(move) if isinstance(move, str) else driver.run(move)
    merges = driver.panel.trainer.merges[: driver.panel.tokenizer.n_merges]
    blanks = {"trainer": wb.make_trainer(ARM)} if is_from_cell else {"corpus": ARM}
    assert driver.run_code(**blanks)["trainer"].merges == merges != []
    assert any(merge.offset for merge in merges) == any(isinstance(move, int) for move in moves)


def test_a_resumed_run_that_had_no_plan_is_written_with_the_one_that_it_got(drive):
    episodes = wb.load_sample("actions")[:4]
    trainer = wb.make_trainer(episodes)
    trainer.step()
    driver = drive(episodes, views=["corpus", "export"])
    trainer.tokenizer().save_pretrained("stepped")
    driver.start_from("A saved run", "stepped")
    driver.run(trainer.vocab_size + 100)
    driver.fill("Timeline", 70)
    assert driver.run_code(corpus=episodes)["trainer"].merges == driver.panel.trainer.merges[:70]
