"""Tokens, sizes and keywords are read as people type them, and nothing that is typed is run."""

from pathlib import Path

import pytest
from commands import workbench
from panel.driver import records

import workbench as wb

PROSE = wb.load_sample("prose")
TEXT = PROSE.preview(40_000)


@pytest.fixture
def driver(drive):
    return drive([TEXT], views=["corpus", "export"])


LISTS = {
    "<s>, </s>": ["<s>", "</s>"],
    "<s>,</s>": ["<s>", "</s>"],
    " <s>  </s>; <pad>, ": ["<s>", "</s>", "<pad>"],
    "'<s>', \"</s>\"": ["<s>", "</s>"],
    '["<s>", "</s>"]': ["<s>", "</s>"],
    "[CLS], [SEP]": ["[CLS]", "[SEP]"],
    "\"<a, b>\" '<end of text>'": ["<a, b>", "<end of text>"],
}


@pytest.mark.parametrize("typed", LISTS)
def test_special_tokens_are_read_alike_in_the_set_up_and_in_edit(driver, typed):
    driver.edit("Special tokens")
    driver.fill("New special tokens", typed)
    driver.click("Add them")
    assert list(driver.panel.tokenizer.special_tokens) == LISTS[typed]
    driver.click("Undo")
    driver.tab("Set up")
    driver.fill("Special tokens", typed)
    driver.click("Start")
    assert list(driver.panel.trainer.tokenizer().special_tokens) == LISTS[typed]


@pytest.mark.parametrize(
    "typed", ["<s>=300, </s>=1500", "'<s>=300' \"</s>=1500\"", "'<s>'=300, \"</s>\"=1500", "<s>=300 </s>=1,500"]
)
def test_special_tokens_at_ids(driver, typed):
    driver.edit("Special tokens")
    driver.fill("Or at ids", typed)
    driver.click("Add them")
    assert dict(driver.panel.tokenizer.special_tokens) == {"<s>": 300, "</s>": 1500}


@pytest.mark.parametrize("typed", ["␣which, ␣object", "' which' \" object\"", "[' which', ' object']"])
def test_tokens_to_keep(drive, typed):
    tokenizer = wb.TextTrainer([TEXT]).train(1000).tokenizer()
    driver = drive(tokenizer, ["other words"], views="corpus")
    driver.edit("Prune")
    driver.fill("Prune to size", 280)
    driver.fill("Keep these", typed)
    driver.click("Prune it")
    assert dict(driver.panel.tokenizer.vocab) == dict(
        tokenizer.prune(["other words"], 280, keep=[" which", " object"])[0].vocab
    )


def test_a_size_may_have_a_comma_in_every_field(drive):
    driver = drive([TEXT], views=["corpus", "train"])
    driver.tab("Set up")
    driver.fill("Superwords from", "1,400")
    driver.click("Start")
    driver.run("1,500")
    training, _ = wb.TextCorpus([TEXT]).hold_out(0.1)
    assert driver.panel.trainer.merges == wb.TextTrainer(training, superwords_from=1400).train(1500).merges

    driver.fill("Transitions to try", "1,100, 1,200 900")
    driver.click("Try transitions")
    tried = {each["Superwords from"] for each in records(driver.card("Superwords"))}
    assert {"900", "1,100", "1,200"} <= tried and len(tried) <= 4

    driver = drive(wb.TextTrainer([TEXT]).train(300).tokenizer(), PROSE, views="corpus")
    for task, field, typed, label, size in [
        ("Extend", "New tokens", "1,500", "Extend it", 1800),
        ("Prune", "Prune to size", "1,500", "Prune it", 1500),
        ("Roles", "Longest input", "1,500", "Set them", 1500),
    ]:
        driver.edit(task)
        driver.fill(field, typed)
        driver.click(label)
        assert driver.panel.tokenizer.vocab_size == size and not driver.error
    assert driver.panel.tokenizer.config["max_length"] == 1500


@pytest.mark.parametrize("typed", ["1,50", "1.5", "15,00", "", "many", "-300"])
def test_what_is_no_size_is_refused(driver, typed):
    driver.run(typed)
    assert "“to size”" in driver.error and driver.panel.trainer.n_merges == 0


def test_the_command_line_takes_a_size_with_a_comma(tmp_path):
    (tmp_path / "book.txt").write_text(TEXT, "utf-8")
    done = workbench("train", tmp_path / "book.txt", "--vocab-size", "1,500", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert wb.load_tokenizer(tmp_path / "out").vocab_size == 1500


TOUCH = "open('touched', 'w')"


@pytest.mark.parametrize(
    "typed",
    [
        TOUCH,
        f"min_frequency={TOUCH}.write('ab')",
        f"special_tokens=[{TOUCH}.name]",
        f'special_tokens=[f"{{{TOUCH}.name}}"]',
        f"split=regex.compile({TOUCH}.name)",
        f"split={TOUCH}.compile('a')",
        f"**{{'ties': {TOUCH}}}",
        f"min_frequency=2), {TOUCH}, dict(",
        f"min_frequency=2)({TOUCH}",
        f"min_frequency=2); {TOUCH}; (",
        f"min_frequency=(lambda: {TOUCH})()",
        f"angles=[{TOUCH}]",
    ],
)
def test_nothing_among_the_keywords_is_run(driver, typed):
    trainer = driver.panel.trainer
    driver.fill("More, as Python", typed)
    driver.click("Start")
    assert "plain values" in driver.error and driver.panel.trainer is trainer and not Path("touched").exists()


def test_typed_text_stays_text_in_the_page_and_in_the_code(driver):
    token = f'\'); {TOUCH} #\n<b id="bold">'
    driver.fill("More, as Python", f"special_tokens=[{token!r}]")
    driver.click("Start")
    driver.edit("Special tokens")
    assert driver.page.find(id="bold") is None and "bold" in driver.card("Change").text
    assert list(driver.run_code(corpus=wb.TextCorpus([TEXT]))["tokenizer"].special_tokens) == [token]
    assert not Path("touched").exists()


@pytest.mark.parametrize(
    "typed",
    ["ties", "ties=huggingface", "a=1, a=2", "min_frequency=1,500", "weights={[]: 1}", "a=" + "[" * 500, "a=\0"],
)
def test_keywords_that_cannot_be_read_are_told_beside_start(driver, typed):
    driver.fill("More, as Python", typed)
    assert "plain values" in driver.intent and not driver.page.select(".wb-error")
