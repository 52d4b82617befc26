"""Kinds of dimension, rates, several robots and processors, in the panel."""

import re

import numpy as np
import pytest
from panel.contents import visit_every_view, words

import workbench as wb

ARM = wb.load_sample("actions")[:5]


def turning(n_episodes=4):
    """A yaw that wraps, a quaternion and a gripper."""
    times = np.arange(n_episodes * 60).reshape(n_episodes, 60) / 9
    zero = np.zeros_like(times)
    axis = [0.6 * np.sin(times / 5), 0.8 * np.sin(times / 5), zero, np.cos(times / 5)]
    return np.stack([(times + np.pi) % (2 * np.pi) - np.pi, *axis, 10.0 + 30 * (np.sin(times) > 0)], axis=-1)


def save_both():
    np.savez("arm.npz", *ARM)
    np.save("wrist.npy", turning())


def choose(driver, path, **typed):
    form = driver.view("Corpus").form
    form.source.value = "Path"
    driver.set(form.path, path)
    fields = form.reading.widgets | form.settings.widgets | form.rate.widgets
    for name, value in typed.items():
        driver.set(fields[name], value)
    return form


def saved_form(tokenizer):
    return tokenizer.__reduce__()[1]


def made_by_code(driver):
    scope = {}
    exec(driver.context.session.code(), scope)
    return saved_form(scope["tokenizer"])


def test_kinds_are_suspected_ticked_and_resampled_with(drive):
    driver = drive(["some text"])
    save_both()
    form = choose(driver, "wrist.npy", fps="30", resample="15")
    kinds = form.kinds
    assert kinds.widget.layout.display is None
    assert "pass “Angles” (0)" in words(kinds.remark) and "“Rotations” (1,2,3,4=quat_xyzw)" in words(kinds.remark)
    for mark, dim in [("angles", 0), ("deltas", 2), ("quat_xyzw", 1), ("deltas", 5), ("deltas", 5), ("binary", 5)]:
        kinds.mark.value = mark
        driver.act(kinds.ticks, str(dim))
    assert words(kinds.remark) == "" and "4 d4: rotation" in words(kinds.ticks)
    form.scheme.value = "tube"
    driver.click("Load")
    driver.click("×100")

    declared = {"angles": [0], "rotations": {(1, 2, 3, 4): "quat_xyzw"}, "binary": {5: 25.0}}
    training, _ = wb.load_actions(turning(), fps=30).resampled(15, **declared).hold_out(0.1)
    tokenizer = driver.panel.tokenizer
    expected = wb.make_trainer(training, "tube", **declared).train(tokenizer.vocab_size).tokenizer()
    assert tokenizer.n_merges and saved_form(tokenizer) == saved_form(expected) == made_by_code(driver)
    visit_every_view(driver)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"resample": "15"}, "no rate to start from.*“Steps per second”"),
        ({"resample": "-1", "fps": "30"}, r"“Resample to \(fps\)” is -1"),
        ({"angles": "9"}, "9"),
    ],
)
def test_a_bad_rate_or_kind_is_told_in_the_forms_words(drive, typed, said):
    driver = drive(["some text"], views="corpus")
    save_both()
    choose(driver, "wrist.npy", **typed)
    driver.click("Load")
    assert re.search(said, driver.message) and driver.panel.tokenizer.scheme == "byte"


@pytest.mark.parametrize("scheme", ["tube", "set_bpe"])
def test_robots_are_added_trained_saved_and_resumed(drive, scheme):
    driver = drive(["some text"])
    save_both()
    form = choose(driver, "wrist.npy", fps="30", angles="0", rotations="1-4=quat_xyzw", max_error="0.05")
    form.scheme.value = scheme
    driver.click("Add as a robot")
    choose(driver, "arm.npz", fps="15", resample="15", needs_start="false", horizon="10")
    driver.click("Load")
    assert "arm.npz is not among the robots" in driver.message
    driver.click("Add as a robot")
    form.share.value = 25
    driver.click("Load")
    size = driver.panel.tokenizer.vocab_size + 20
    driver.run(size)

    kinds = {"angles": [0], "rotations": {(1, 2, 3, 4): "quat_xyzw"}}
    whole = {
        "wrist": wb.load_actions(turning(), fps=30).resampled(15, **kinds),
        "arm": wb.load_actions("arm.npz", fps=15),
    }
    own = {name: {"wrist": value} for name, value in (kinds | {"max_error": 0.05}).items()}
    training = {name: episodes.hold_out(0.25)[0] for name, episodes in whole.items()}
    trainer = wb.make_trainer(training, scheme, planned_vocab_size=size, horizon=10, needs_start=False, **own)
    expected = trainer.train(size).tokenizer()
    assert saved_form(driver.panel.tokenizer) == saved_form(expected) == made_by_code(driver)

    for robot in whole:
        driver.set(driver.toolbar.robot, robot)
        visit_every_view(driver)
        n_tokens = wb.analysis.summary(expected.for_robot(robot), whole[robot].hold_out(0.25)[1])["n_tokens"]
        assert f"{n_tokens:,} tokens, on the" in words(driver.view("Coverage").figures)
    export = driver.view("Export")
    for format in ("bpe.json", "processor"):
        export.folder.value = export.format.value = format
        driver.click("Save")
        assert "reloaded and checked" in driver.message
    assert saved_form(wb.load_tokenizer("bpe.json")) == saved_form(expected)
    assert saved_form(wb.load_tokenizer("processor")) == saved_form(expected.for_robot("arm"))

    driver = drive(whole)
    driver.view("Corpus").tokenizer_path.value = "bpe.json"
    driver.click("Open and train on")
    assert "Resumed" in driver.message
    driver.run(size + 5)
    assert driver.panel.trainer.merges == trainer.train(size + 5).merges


def test_a_shared_vocabulary_is_shown_kept_and_opened_again(drive):
    robots = {"arm": ARM, "pair": wb.load_actions([episode[:, :2] for episode in ARM], fps=ARM.fps)}
    trainer = wb.make_trainer(robots, "tube").train(200)
    shared = trainer.tokenizer()
    for arguments, with_data in [((shared,), []), ((shared, robots["pair"]), ["pair"]), ((trainer,), ["arm", "pair"])]:
        driver = drive(*arguments)
        assert driver.toolbar.robot.options == ("arm", "pair") and list(driver.panel.corpus or []) == with_data
        visit_every_view(driver)

    compare = driver.view("Compare")
    driver.click("Keep this step")
    driver.set(driver.toolbar.robot, "pair")
    assert driver.panel.kept["shared tube, 200"].robots == ("arm", "pair")
    assert "shared tube, 200" in words(compare.metrics)
    driver.act(compare.kept, "open shared tube, 200")
    driver.click("Step")
    assert (driver.panel.tokenizer.robots, driver.panel.tokenizer.vocab_size) == (("arm", "pair"), 201)


def test_export_says_what_a_processor_needs(drive):
    export = drive(ARM).view("Export")
    assert "processor" not in export.format.options
    assert "train it with “Decoding is given the start” (no)" in words(export.about)


def test_advice_for_one_robot_leads_to_its_own_fields_and_spares_the_others(drive):
    driver = drive(["some text"], views="corpus")
    save_both()
    choose(driver, "arm.npz", max_error="0.01, 0.02")
    driver.click("Add as a robot")
    assert "has 2 values" in driver.message
    for path, bound in [("arm.npz", "0.01"), ("wrist.npy", "0.05")]:
        form = choose(driver, path, max_error=bound)
        driver.click("Add as a robot")
    driver.click("Load")
    assert re.search(r"robot 'wrist'.*pass “Angles” \(0\).*press “Change”", driver.message)

    for name, typed in [("angles", "0"), ("max_error", "5")]:
        driver.set(form.settings.widgets[name], typed)
        driver.click("Load")
        assert "Each robot has its own" in driver.message
        driver.set(form.settings.widgets[name], "")
    driver.act(form.robots.listed, "change wrist")
    driver.set(form.settings.widgets["angles"], "0")
    driver.click("Add as a robot")
    driver.click("Load")
    quantizers = driver.panel.trainer.quantizers
    assert (quantizers["wrist"].kinds[0], quantizers["wrist"].max_error[0]) == ("angle", 0.05)
    assert set(quantizers["arm"].kinds) == {"value"}


def test_a_robot_that_is_changed_gets_back_its_columns_and_rate(drive):
    driver = drive(["some text"], views="corpus")
    save_both()
    np.savetxt("log.csv", ARM[0][:, :3], delimiter=",", header="x,y,z", comments="")
    form = choose(driver, "log.csv", column="x, z", fps="10")
    driver.click("Add as a robot")
    choose(driver, "arm.npz")
    driver.click("Add as a robot")
    driver.act(form.robots.listed, "change log")
    driver.click("Add as a robot")
    episodes = form.robots.added["log"].episodes
    assert (episodes.names, episodes.fps) == (["x", "z"], 10)


def test_a_mark_that_the_recording_contradicts_is_told_and_can_be_taken_off(drive):
    driver = drive(["some text"], views="corpus")
    np.save("degrees.npy", np.degrees(turning()[..., 1:2]))
    kinds = choose(driver, "degrees.npy").kinds
    for mark, cause in (("angles", "degrees"), ("binary", "more than two states")):
        kinds.mark.value = mark
        driver.act(kinds.ticks, "0")
        assert cause in words(kinds.remark)
        driver.act(kinds.ticks, "0")
        assert words(kinds.remark) == ""


def test_overlapping_chunks_are_not_measured_as_held_out(drive):
    chunks = wb.load_actions([ARM[0][first : first + 10] for first in range(80)])
    refused = drive(chunks, views="corpus")
    assert "overlapping chunks" in refused.message and refused.panel.trainer is None
    assert drive(chunks, held_out=0, views="corpus").context.session.data.held_out is None


def test_the_first_run_is_the_plan_of_a_trainer_that_has_none(drive):
    trainer = wb.make_trainer(ARM)
    size = trainer.vocab_size + 20
    driver = drive(trainer, views="corpus")
    driver.toolbar.size.value = size
    driver.click("Run")
    assert trainer.merges == wb.make_trainer(ARM).train(size).merges


def test_a_recording_in_another_order_is_shown_in_the_tokenizers(drive):
    tokenizer = wb.make_trainer(ARM, "tube").train(140).tokenizer()
    swapped = wb.load_actions([episode[:, ::-1] for episode in ARM], names=ARM.names[::-1], fps=ARM.fps)
    driver = drive(tokenizer, swapped)
    shown = driver.context.session.moment().data
    assert np.array_equal(shown.whole[0], ARM[0]) and np.array_equal(shown.sample, ARM[0][:60])
    visit_every_view(driver)
