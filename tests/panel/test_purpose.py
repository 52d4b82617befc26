"""A robot's tokenizer is asked what it is for before it is trained, and Export says which format is for what."""

import numpy as np
import pytest
from panel.contents import same, usable_formats
from panel.driver import rows
from panel.recordings import ARM

import workbench as wb

VIEWS = ["corpus", "export"]
PURPOSES = [
    ("policy", "A policy in openpi or LeRobot", False, "processor"),
    ("own", "My own code, which has the previous action", True, "bpe.json"),
    ("actioncodec2", "ActionCodec2", True, "actioncodec2"),
]


@pytest.fixture
def driver(drive):
    driver = drive(["some text"], held_out=0, views=VIEWS)
    driver.choose_sample("actions")
    return driver


def saves_at_once(driver):
    """Press Save, and return the format that it was in."""
    driver.tab("Export")
    driver.click("Save")
    assert "reloaded and checked" in driver.message
    return driver.value("Format")


@pytest.mark.parametrize("scheme", ["set_bpe", "bpe", "fast", "tube"])
def test_nothing_starts_until_the_purpose_is_chosen(driver, scheme):
    driver.fill("Scheme", scheme)
    assert "is for" in driver.intent
    driver.click("Start")
    assert "is for" in driver.error and driver.panel.tokenizer.scheme == "byte"


@pytest.mark.parametrize("scheme", ["set_bpe", "fast", "tube"])
@pytest.mark.parametrize(("purpose", "_", "needs_start", "format"), PURPOSES[:2])
def test_the_purpose_decides_the_start_and_the_format(driver, scheme, purpose, _, needs_start, format):
    driver.fill("Scheme", scheme)
    driver.fill("Chunk (steps)", 10)
    driver.say_purpose(purpose)
    driver.click("Start")
    assert driver.panel.tokenizer.quantizer.needs_start == needs_start
    assert saves_at_once(driver) == format


@pytest.mark.parametrize(("purpose", "answer", "needs_start", "format"), PURPOSES)
def test_a_recording_from_a_cell_is_asked_its_purpose(drive, purpose, answer, needs_start, format):
    driver = drive(ARM, held_out=0, views=VIEWS)
    assert "for?" in driver.message and driver.panel.trainer.n_merges == 0
    driver.click(answer)
    assert driver.value("What is it for?") == purpose and ("loader" in driver.error) == (purpose == "policy")
    driver.say_purpose(purpose)
    driver.fill("Chunk (steps)", 10)
    driver.click("Start")
    expected = wb.make_trainer(ARM, needs_start=needs_start, horizon=10)
    size = expected.vocab_size + 50
    driver.run(size)
    assert driver.panel.trainer.merges == expected.train(size).merges
    assert same(driver.run_code(corpus=ARM)["tokenizer"], driver.panel.tokenizer)
    assert saves_at_once(driver) == format


def test_a_policy_must_say_what_its_loader_gives_and_how_long_a_chunk_is(driver):
    driver.fill("What is it for?", "policy")
    driver.click("Start")
    assert "loader" in driver.error
    driver.say_purpose("policy")
    driver.click("Start")
    assert "“Chunk (steps)”" in driver.error and driver.panel.tokenizer.scheme == "byte"


def test_a_loaders_chunks_give_a_processor_that_reads_them(driver):
    low, high = np.percentile(np.concatenate(ARM), [1, 99], axis=0)
    chunks = 2 * (np.array([episode[at : at + 10] for episode in ARM for at in range(60)]) - low) / (high - low) - 1
    np.save("chunks.npy", chunks)
    driver.choose_path("chunks.npy")
    driver.say_purpose("policy")
    driver.fill("Error bound", 0.01)
    driver.click("Start")
    driver.click("×100")
    assert saves_at_once(driver) == "processor"
    processor = wb.ActionProcessor.from_pretrained("tokenizer")
    assert np.abs(processor.decode(processor(chunks)) - chunks).max() <= 0.01


def test_several_robots_are_asked_too_and_what_is_decided_already_is_not(drive):
    trainer = wb.make_trainer(ARM)
    assert "for?" in drive({"arm": ARM, "pair": ARM.with_dimensions(["x", "y"])}, views="corpus").message
    for arguments in [(trainer,), (trainer.tokenizer(), ARM), (["some text"],)]:
        assert drive(*arguments, held_out=0, views="corpus").answers == []


def test_a_keyword_may_answer_for_the_purpose_but_not_against_it(driver):
    driver.fill("More, as Python", "needs_start=False")
    driver.click("Start")
    assert not driver.panel.tokenizer.quantizer.needs_start
    trainer = driver.panel.trainer
    driver.say_purpose("policy")
    driver.fill("More, as Python", "needs_start=True")
    driver.click("Start")
    assert "needs_start" in driver.error and driver.panel.trainer is trainer


@pytest.mark.parametrize(("field", "value"), [("Scheme", "tube"), ("Scheme", "fast"), ("Kind of yaw", "angles")])
def test_what_could_not_be_saved_for_its_purpose_is_refused_before_training(driver, field, value):
    driver.say_purpose("actioncodec2")
    driver.fill(field, value)
    driver.click("Start")
    assert "what it is for" in driver.error and driver.panel.tokenizer.scheme == "byte"


def test_a_saved_run_is_not_offered_the_format_of_an_earlier_purpose(driver):
    wb.make_trainer(wb.load_sample("actions")).tokenizer().save_pretrained("run")
    driver.say_purpose("policy")
    driver.start_from("A saved run", "run")
    assert saves_at_once(driver) == "bpe.json"


@pytest.mark.parametrize(
    ("scheme", "settings"),
    [
        ("byte", {}),
        ("byte", {"superwords_from": 260}),
        ("char", {}),
        ("longest_match", {}),
        ("set_bpe", {}),
        ("bpe", {"needs_start": False, "angles": ["yaw"]}),
        ("tube", {}),
        ("fast", {}),
    ],
)
def test_export_says_what_each_format_is_for_and_why_it_cannot_be_used(drive, scheme, settings):
    corpus = [wb.load_sample().preview(2000)] if scheme in ("byte", "char", "longest_match") else ARM
    trainer = wb.make_trainer(corpus, scheme, **settings)
    driver = drive(trainer.train(trainer.vocab_size + 10), views="export")
    usable = usable_formats(driver)
    assert usable == {"bpe.json", *trainer.tokenizer().export_formats}
    for format, about in rows(driver.card("Tokenizer")):
        use, _, reason = about.partition("Not for this tokenizer: ")
        driver.save(format, format)
        assert use.strip()
        if format in usable:
            assert "reloaded and checked" in driver.message
        else:
            assert len(reason.split()) > 3 and reason in driver.error


def test_the_question_stays_in_view_while_it_is_not_answered(drive):
    driver = drive(ARM, views=VIEWS)
    driver.click("Step")
    assert driver.panel.trainer.n_merges == 1 and PURPOSES[0][1] in driver.answers
    driver.click("Only to look at")
    assert driver.message == ""
