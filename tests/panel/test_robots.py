"""Kinds of dimension, rates, several robots and processors, in the panel."""

import re

import numpy as np
import pytest
from panel.contents import encoded, same, usable_formats, visit_every_view
from panel.driver import records, rows, words
from panel.recordings import ARM, turning

import workbench as wb


def choose_wrist(driver, fps=""):
    np.save("wrist.npy", turning())
    driver.choose_path("wrist.npy")
    driver.fill("Steps per second", fps)
    driver.say_purpose("own")


def test_kinds_are_suspected_marked_and_resampled_with(drive):
    driver = drive(["some text"])
    choose_wrist(driver, fps=30)
    driver.fill("More, as Python", "resample=15")
    assert "angles=[0]" in driver.doubts and "rotations={(1, 2, 3, 4): 'quat_xyzw'}" in driver.doubts
    marks = [(0, "angles"), (2, "deltas"), *enumerate("xyzw", 1), (5, "deltas"), (5, "value"), (5, "binary")]
    for dim, kind in marks:
        driver.fill(f"Kind of d{dim}", kind)
    assert driver.doubts == ""
    driver.fill("Scheme", "tube")
    driver.click("Start")
    for _ in range(10):
        driver.click("Step")

    declared = {"angles": [0], "rotations": {(1, 2, 3, 4): "quat_xyzw"}, "binary": {5: 25.0}}
    training, held_out = wb.load_actions(turning(), fps=30).resampled(15, **declared).hold_out(0.1)
    tokenizer = driver.panel.tokenizer
    expected = wb.make_trainer(training, "tube", **declared).train(tokenizer.vocab_size).tokenizer()
    assert tokenizer.n_merges and same(tokenizer, expected, driver.run_code()["tokenizer"])
    visit_every_view(driver, held_out)


@pytest.mark.parametrize(
    ("fps", "keywords", "said"),
    [
        ("", "resample=15", "no rate to start from.*“Steps per second”"),
        (30, "resample=-1", r"resample.* is -1"),
        ("", "angles=[9]", "angles.*9"),
    ],
)
def test_a_bad_rate_or_kind_is_told_in_the_forms_words(drive, fps, keywords, said):
    driver = drive(["some text"], views="corpus")
    choose_wrist(driver, fps)
    driver.fill("More, as Python", keywords)
    driver.click("Start")
    assert re.search(said, driver.error) and driver.panel.tokenizer.scheme == "byte"


@pytest.mark.parametrize("scheme", ["tube", pytest.param("set_bpe", marks=pytest.mark.thorough)])
def test_robots_are_trained_saved_and_resumed(drive, scheme):
    kinds = {"angles": [0], "rotations": {(1, 2, 3, 4): "quat_xyzw"}}
    whole = {
        "wrist": wb.load_actions(turning(), fps=30).resampled(15, **kinds),
        "arm": wb.load_actions(list(ARM), fps=15),
    }
    own = {name: {"wrist": value} for name, value in (kinds | {"max_error": 0.05}).items()}
    driver = drive(whole, held_out=0.25)
    driver.tab("Set up")
    driver.fill("Scheme", scheme)
    driver.say_purpose("policy")
    driver.fill("Chunk (steps)", 10)
    driver.fill("More, as Python", ", ".join(f"{name}={value}" for name, value in own.items()))
    driver.click("Start")
    assert "Started" in driver.message
    size = driver.panel.tokenizer.vocab_size + 20
    driver.run(size)

    training = {name: episodes.hold_out(0.25)[0] for name, episodes in whole.items()}
    trainer = wb.make_trainer(training, scheme, planned_vocab_size=size, horizon=10, needs_start=False, **own)
    expected = trainer.train(size).tokenizer()
    assert same(driver.panel.tokenizer, expected, driver.run_code(corpus=whole)["tokenizer"])

    for robot in whole:
        driver.fill("Robot", robot)
        visit_every_view(driver, whole[robot].hold_out(0.25)[1])
    for format in ("bpe.json", "processor"):
        driver.save(format, format)
        assert "reloaded and checked" in driver.message
    assert same(wb.load_tokenizer("bpe.json"), expected)
    assert same(wb.load_tokenizer("processor"), expected.for_robot("arm"))

    driver = drive(whole, views="corpus")
    driver.start_from("A saved run", "bpe.json")
    assert "Resumed" in driver.message
    driver.run(size + 5)
    assert driver.panel.trainer.merges == trainer.train(size + 5).merges


def test_a_shared_vocabulary_is_shown_kept_and_opened_again(drive):
    robots = {"arm": ARM, "pair": wb.load_actions([episode[:, :2] for episode in ARM], fps=ARM.fps)}
    trainer = wb.make_trainer(robots, "tube").train(200)
    shared = trainer.tokenizer()
    for arguments, with_data in [((shared,), []), ((shared, robots["pair"]), ["pair"]), ((trainer,), ["arm", "pair"])]:
        driver = drive(*arguments)
        assert driver.choices("Robot") == ["arm", "pair"] and list(driver.panel.corpus or []) == with_data
        visit_every_view(driver)

    driver.tab("Compare")
    driver.click("Keep this step")
    driver.fill("Robot", "pair")
    assert driver.panel.kept["shared tube, 200"].robots == ("arm", "pair")
    own, kept = rows(driver.card("Tokenizers"))
    assert kept == ["shared tube, 200", *own[1:]]
    driver.click_kept("shared tube, 200", "Open")
    driver.click("Step")
    assert (driver.panel.tokenizer.robots, driver.panel.tokenizer.vocab_size) == (("arm", "pair"), 201)


def test_export_says_what_a_processor_needs(drive):
    driver = drive(ARM, views="export")
    assert "processor" not in usable_formats(driver)
    advice = "train it with “What is it for?” (a policy)"
    assert advice in dict(rows(driver.card("Tokenizer")))["processor"]
    driver.save("processor", "processor")
    assert advice in driver.error


def test_advice_for_one_robot_can_be_pasted_and_spares_the_others(drive):
    driver = drive({"arm": ARM, "wrist": wb.load_actions(turning(), fps=ARM.fps)}, held_out=0, views="corpus")
    driver.say_purpose("own")
    driver.fill("More, as Python", "max_error={'arm': [0.01, 0.02]}")
    driver.click("Start")
    assert "has 2 values" in driver.error
    bounds = "max_error={'arm': 0.01, 'wrist': 0.05}"
    driver.fill("More, as Python", bounds)
    driver.click("Start")
    advice = re.search(r"robot 'wrist'.*pass (angles=\{.*?\}).*“More, as Python”", driver.message)[1]

    driver.fill("More, as Python", f"{bounds}, {advice}")
    driver.click("Start")
    quantizers = driver.panel.trainer.quantizers
    assert (quantizers["wrist"].kinds[0], quantizers["wrist"].max_error[0]) == ("angle", 0.05)
    assert set(quantizers["arm"].kinds) == {"value"}


def test_a_mark_that_the_recording_contradicts_is_told_and_can_be_taken_off(drive):
    driver = drive(["some text"], views="corpus")
    np.save("degrees.npy", np.degrees(turning()[..., 1:2]))
    driver.choose_path("degrees.npy")
    for kind, cause in (("angles", "degrees"), ("binary", "more than two states")):
        driver.fill("Kind of d0", kind)
        assert cause in driver.doubts
        driver.fill("Kind of d0", "value")
        assert driver.doubts == ""


def test_overlapping_chunks_are_not_measured_as_held_out(drive):
    chunks = wb.load_actions([ARM[0][first : first + 10] for first in range(80)])
    refused = drive(chunks, views="corpus")
    assert "overlapping chunks" in refused.error and refused.panel.trainer is None
    assert "Measured on the training data itself" in drive(chunks, held_out=0, views="corpus").subject


def test_the_first_run_is_the_plan_of_a_trainer_that_has_none(drive):
    trainer = wb.make_trainer(ARM)
    size = trainer.vocab_size + 20
    drive(trainer, views="corpus").run(size)
    assert trainer.merges == wb.make_trainer(ARM).train(size).merges


def test_a_recording_in_another_order_is_shown_in_the_tokenizers(drive):
    tokenizer = wb.make_trainer(ARM, "tube").train(140).tokenizer()
    driver = drive(tokenizer, ARM.with_dimensions(ARM.names[::-1]))
    visit_every_view(driver, ARM)
    driver.tab("Try")
    assert encoded(driver) == list(tokenizer.encode(ARM[0][:20], ARM[0][0]))
    driver.tab("Coverage")
    assert [each["Dimension"] for each in records(driver.card("Errors"))] == ARM.names

    in_order = drive(tokenizer, ARM, views="compare")
    driver.tab("Compare")
    assert words(driver.card("The same sample")) == words(in_order.card("The same sample"))


def test_robots_may_be_given_as_plain_arrays(drive):
    arm = list(wb.load_sample("actions"))
    corpus = drive({"arm": arm, "hand": [episode[:, :3] for episode in arm]}).panel.corpus
    assert {robot: len(episodes.names) for robot, episodes in corpus.items()} == {"arm": 7, "hand": 3}
