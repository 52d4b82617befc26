"""FAST+ in the panel: opened on a recording, without one, and as the baseline."""

import numpy as np
import pytest
from panel.driver import figures, records, words

import workbench as wb
from actions.original_fast import OriginalFast
from actions.robots import trained, wandering

VIEWS = ("Train", "Merge tree", "Coverage", "Try", "Compare", "Export")
EPISODES = wb.load_actions([90 + 20 * episode for episode in wandering()], fps=20)


def assert_draws_every_view(driver):
    for view in VIEWS:
        driver.tab(view)
        assert [words(each) for each in driver.page.select(".wb-trouble, .wb-error")] == []


def test_on_a_recording_it_is_scaled_says_how_and_gives_code_that_does_the_same(drive, fast_plus_folder):
    np.save("arm.npy", np.array(EPISODES))
    driver = drive()
    driver.tab("Set up")
    driver.choose_path("arm.npy")
    driver.start_from("A model", fast_plus_folder, only_measure=True)
    assert "chunks of 120 steps, with the 1st and 99th percentiles" in driver.message

    driver.tab("Set up")
    driver.fill("More, as Python", "horizon=10, scaling='standard'")
    driver.click("Start")
    frames = np.concatenate(EPISODES)
    (expected,) = OriginalFast.open(fast_plus_folder).encode(
        (frames[None, :10] - frames.mean(axis=0)) / frames.std(axis=0)
    )
    assert_draws_every_view(driver)
    assert driver.panel.tokenizer.encode(frames[:10]) == driver.run_code()["tokenizer"].encode(frames[:10]) == expected
    driver.save("out", "processor")
    assert "reloaded and checked" in driver.message and wb.ActionProcessor.from_pretrained("out")(frames[:10]) == [
        expected
    ]


def test_it_tells_what_clamping_costs(drive, fast_plus_folder, recordings):
    driver = drive(wb.load_tokenizer(fast_plus_folder), wb.load_actions(recordings / "cr5-banana-v2"))
    assert "48% of the range of “joint_4_vel”" in driver.message
    driver.tab("Coverage")
    assert [row["Dimension"] for row in records(driver.card("Errors")) if row["Cells clipped"] != "0"] == [
        "joint_4_vel"
    ]


def test_without_a_recording_it_shows_its_trees_and_saves_as_it_was(drive, fast_plus_folder):
    driver = drive(wb.load_tokenizer(fast_plus_folder))
    assert_draws_every_view(driver)
    driver.tab("Merge tree")
    assert "0×61,-1,0,1" in str(figures(driver.card("Tree")))
    driver.save("out")
    assert "reloaded and checked" in driver.message and isinstance(wb.load_tokenizer("out"), wb.FastPlusTokenizer)


def test_added_under_compare_it_is_measured_and_is_the_baseline(drive, fast_plus_folder):
    driver = drive(trained(EPISODES, "bpe", horizon=10), EPISODES)
    driver.tab("Compare")
    driver.fill("Another tokenizer's folder, file or hub name", str(fast_plus_folder))
    driver.click("Add")
    expected = wb.load_tokenizer(fast_plus_folder).for_robot(EPISODES, horizon=10, scaling="quantiles")
    rate = wb.analysis.summary(expected, EPISODES)["tokens_per_step"]
    assert float(records(driver.card("Tokenizers"))[1]["Tokens per step"]) == pytest.approx(rate, 0.01)
    driver.fill("to size", "400")
    driver.click("Measure")
    (chart,) = figures(driver.card("Rate against distortion"))
    assert "FAST+" in [trace["name"] for trace in chart["data"]]


def test_its_keywords_are_refused_for_any_other_and_so_is_text(drive, fast_plus_folder):
    trained(EPISODES, "bpe", horizon=10).save_pretrained("ours")
    driver = drive(EPISODES)
    driver.tab("Set up")
    driver.start_from("A model", "ours", only_measure=True)
    driver.tab("Set up")
    driver.fill("More, as Python", "horizon=20")
    driver.click("Start")
    assert "horizon= is for FAST+" in driver.error
    assert "one robot's recording" in drive(wb.load_tokenizer(fast_plus_folder), ["some text"]).error
