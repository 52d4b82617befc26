"""The form, the keyboard, small screens, and other front ends."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from browser.lab import Panel, jupyterlab
from playwright.sync_api import expect

import workbench as wb

pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("browser")]

DIAL = (np.arange(400).reshape(4, 100, 1) / [9, 1000] + np.pi) % (2 * np.pi) - np.pi


def test_the_form_looks_before_it_asks(show, lab):
    moves = np.sin(np.arange(240).reshape(60, 4) / 30)
    log = pd.DataFrame(moves, columns=["x", "y, raw", "<b>grip</b>", "volts"]).assign(take=np.arange(60) // 20)
    log.to_csv(lab.folder / "log.csv", index=False)
    panel = show()
    panel.choose_path("log.csv")
    expect(panel.field("Scheme")).to_have_value("set_bpe")
    expect(panel.field("take")).to_be_checked()
    panel.field("Episode column").select_option("take")
    expect(panel.field("take")).to_have_count(0)
    panel.field("volts").uncheck()
    expect(panel.root.locator(".wb-rows tr:has(:checked[type=checkbox]) code")).to_have_text(list(log)[:3])
    panel.fill("Steps per second", 25)
    expect(panel.card("1. Data")).to_contain_text("It has 3 episodes, 60 steps at 25 fps.")

    panel.click("Start")
    expect(panel.root.get_by_role("alert")).to_contain_text("say what the tokenizer is for")
    panel.field("What is it for?").select_option("own")
    panel.fill("More, as Python", "lookahead=0")
    panel.click("Start")
    expect(panel.message).to_contain_text("lookahead is 0")
    panel.fill("More, as Python", "")
    panel.click("Start")
    panel.started()
    panel.tab("Coverage")
    expect(panel.card("Errors").locator("tr > :first-child")).to_contain_text(list(log)[:3])
    expect(panel.card("At this step")).to_contain_text("per second")
    expect(panel.loaded().locator(".wb-figures")).to_contain_text(re.compile(r"3\sEpisodes.*60\sSteps.*3\sDimensions"))

    pd.DataFrame({"lang": ["en", "de"], "body": ["one two", "eins zwei"]}).to_parquet(lab.folder / "posts.parquet")
    panel.choose_path("posts.parquet")
    expect(panel.field("Scheme")).to_have_value("byte")
    panel.click("Start")
    expect(panel.message).to_contain_text("Pass “Column” with one of 'lang', 'body'")
    panel.field("Column").select_option("body")
    panel.field("Group by column").select_option("lang")
    panel.fill("Held out (%)", 0)
    panel.click("Start")
    panel.started()
    expect(panel.loaded()).to_contain_text("eins zwei")


def test_a_robot_with_its_kinds_becomes_a_processor(show, lab):
    np.save(lab.folder / "dial.npy", DIAL)
    panel = show()
    panel.choose_path("dial.npy")
    expect(panel.card("1. Data")).to_contain_text("If they are angles")
    panel.dimension("Kind of", "d0").select_option("angle")
    expect(panel.card("1. Data")).not_to_contain_text("If they are angles")
    panel.field("Scheme").select_option("tube")
    panel.field("What is it for?").select_option("policy")
    panel.field("The data is as my policy's loader gives it, after any normalising").check()
    panel.click("Start")
    panel.started()
    panel.click("Step")
    panel.tab("Export")
    expect(panel.field("Format")).to_have_value("processor")
    panel.save("dial")
    saved = wb.load_tokenizer(lab.folder / "dial")
    assert saved.quantizer.robot.kinds == ["angle", "value"]
    assert (saved.scheme, saved.n_merges, saved.quantizer.needs_start) == ("tube", 1, False)


def test_the_toolbar_chooses_among_the_robots_of_a_cell(show, lab):
    np.save(lab.folder / "dial.npy", DIAL)
    panel = show("{'dial': wb.load_actions('dial.npy'), 'arm': wb.load_sample('actions')[:4]}")
    panel.tab("Set up")
    panel.field("Scheme").select_option("tube")
    panel.field("What is it for?").select_option("policy")
    panel.field("The data is as my policy's loader gives it, after any normalising").check()
    panel.fill("More, as Python", "angles={'dial': [0]}")
    panel.click("Start")
    panel.started()
    panel.click("Step")
    expect(panel.subject).to_contain_text("6 of the 8 episodes of the cell's robots")
    expect(panel.loaded()).to_contain_text(re.compile("robot dial.*400"))
    panel.field("Robot").select_option("arm")
    n_steps = wb.load_sample("actions")[:4].summary()["steps"]
    expect(panel.card("Loaded")).to_contain_text(re.compile(f"robot arm.*{n_steps:,}"))
    panel.field("Robot").select_option("dial")
    panel.save("one of two")
    saved = wb.load_tokenizer(lab.folder / "one of two")
    assert saved.quantizer.robot.kinds == ["angle", "value"]
    assert (saved.n_merges, saved.quantizer.needs_start) == (1, False)


def test_the_keyboard_stays_in_the_panel(show):
    panel = show()
    panel.run(300)
    keyboard = panel.page.keyboard
    panel.field("Timeline").focus()
    for key, step in [("ArrowLeft", 43), ("ArrowDown", 42), ("Home", 0), ("ArrowRight", 1)]:
        keyboard.press(key)
        expect(panel.status).to_contain_text(f"Merge {step} of 44")
    expect(panel.card("Next merge").locator("[data-outdated=dim], [data-outdated=hide]")).to_have_count(0)
    ban = panel.root.get_by_role("button", name="Ban", exact=True).nth(1)
    ban.press("Enter")
    expect(panel.root.get_by_role("alertdialog")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        keyboard.press(key)
    expect(panel.card("Next merge")).to_contain_text("Banned")
    expect(ban).to_be_focused()

    for n_bans in range(2, 11):
        keyboard.press("Enter")
        expect(panel.card("Next merge")).to_contain_text(f"of {n_bans}")
    panel.click("Next")
    expect(panel.card("Next merge")).to_contain_text("9–10 of 10")
    panel.card("Next merge").locator(".wb-steering .wb-link").first.click()
    expect(panel.card("Tree")).to_contain_text("Follow the latest")


def test_a_small_window_shows_every_tab_and_every_message(show):
    panel = show()
    panel.click("Step")
    panel.page.set_viewport_size({"width": 820, "height": 650})
    try:
        labels = panel.root.get_by_role("tab")
        expect(labels).to_have_count(8)
        assert labels.evaluate_all("all => all.filter(each => each.scrollWidth > each.clientWidth).length") == 0
        for tab in labels.all():
            expect(tab).to_be_in_viewport(ratio=1)
        panel.tab("Set up")
        panel.click("Start")
        panel.card("Loaded").scroll_into_view_if_needed()
        expect(panel.root.get_by_role("alertdialog")).to_be_in_viewport(ratio=1)
        expect(panel.field("Timeline")).to_be_in_viewport()
    finally:
        panel.page.set_viewport_size({"width": 1280, "height": 650})


def test_start_is_in_view_on_a_laptop_however_long_the_set_up_is(show):
    panel = show()
    start = panel.root.get_by_role("button", name="Start", exact=True)
    panel.tab("Set up")
    expect(start).to_be_in_viewport(ratio=1)
    panel.field("Sample").select_option("actions")
    expect(panel.dimension("Use", "gripper")).to_be_checked()
    expect(panel.field("More, as Python")).not_to_be_in_viewport()
    expect(start).to_be_in_viewport(ratio=1)
    box = start.bounding_box()
    panel.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] - 2)
    expect(panel.root.get_by_role("alert")).to_be_in_viewport(ratio=1)


def test_parity_and_superwords_can_be_watched_and_their_corpus_encoded(show, lab):
    corpus = wb.load_sample("languages")
    training, held_out = corpus.hold_out(0.1)
    expected = wb.TextTrainer(training, balance=training, superwords_from=500).train(600).tokenizer()
    panel = show("wb.load_sample('languages')")
    panel.tab("Set up")
    panel.fill("Balance", "self")
    panel.fill("Superwords from", 500)
    panel.click("Start")
    panel.started()
    panel.run(600)
    expect(panel.status).to_contain_text(f" in {expected.run.groups[expected.run.served[-1]]}")
    mark, track = panel.root.locator(".wb-mark").bounding_box(), panel.field("Timeline").bounding_box()
    assert (mark["x"] + mark["width"] - track["x"]) / track["width"] == pytest.approx(244 / 344, abs=0.03)

    expect(panel.card("Cost by group").locator(".legendtext")).to_have_count(len(corpus.groups))
    panel.fill("Transitions to try", "400 500")
    panel.click("Try transitions")
    panel.drawn("Superwords")
    n_tokens = wb.analysis.summary(expected, held_out)["n_tokens"]
    expect(panel.card("Superwords").locator("tr").nth(2)).to_contain_text(re.compile(f"^500{n_tokens:,}"))

    panel.tab("Export")
    panel.field("Of").select_option("held-out part")
    panel.fill("After each document", "id:10")
    panel.click("Encode")
    expect(panel.message).to_contain_text("as uint16")
    ids = [id for document in held_out for id in [*expected.encode(document), 10]]
    assert np.fromfile(lab.folder / "tokenizer" / "train.bin", "<u2").tolist() == ids


def test_widgets_that_a_busy_page_was_late_for_still_follow_the_kernel(show, small_page):
    small_page.evaluate(
        """() => {
            window.timeout = AbortSignal.timeout;
            AbortSignal.timeout = () => {
                const controller = new AbortController();
                queueMicrotask(() => controller.abort());
                return controller.signal;
            };
        }"""
    )
    try:
        with small_page.expect_event("pageerror", lambda error: "Failed to initialize" in str(error)):
            panel = show()
        panel.run(300)
        panel.drawn("Latest token", "Compression")
        expect(panel.field("Timeline")).to_have_value("44")
    finally:
        small_page.evaluate("void (AbortSignal.timeout = window.timeout)")


def test_notebook_7(lab, browser, require_module):
    require_module("notebook")
    with lab.notebook(browser, "import workbench as wb\nwb.Workbench()", app="notebooks") as page:
        panel = Panel(page)
        panel.run(300)
        panel.drawn("Latest token", "Compression")
        panel.field("Timeline").press("ArrowLeft")
        expect(panel.status).to_contain_text("Merge 43 of 44")
        panel.save("seven")


def test_lab_starts_as_any_user_and_keeps_their_settings(tmp_path):
    (tmp_path / "jupyter_config").mkdir()
    settings = {"ServerApp": {"tornado_settings": {"headers": {"X-Mine": "kept"}}}}
    (tmp_path / "jupyter_config" / "jupyter_server_config.json").write_text(json.dumps(settings))
    with jupyterlab(tmp_path) as lab:
        assert lab.headers()["X-Mine"] == "kept"
        (running,) = (json.loads(path.read_text()) for path in (tmp_path / "jupyter_runtime").glob("jpserver-*.json"))
        assert running["hostname"] in ("localhost", "127.0.0.1") and running["token"] == lab.token
