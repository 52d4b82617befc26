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


def test_the_form_looks_before_it_asks(show, lab):
    moves = np.sin(np.arange(240).reshape(60, 4) / 30)
    log = pd.DataFrame(moves, columns=["x", "y, raw", "<b>grip</b>", "volts"]).assign(take=np.arange(60) // 20)
    log.to_csv(lab.folder / "log.csv", index=False)
    panel = show()
    panel.choose_path("log.csv")
    expect(panel.root).to_contain_text("It will be read as actions")
    expect(panel.field("Scheme")).to_have_value("Set-BPE (actions)")
    expect(panel.tick("Column", "take")).to_be_checked()
    panel.tick("Episode column", "take").click()
    expect(panel.tick("Column", "take")).not_to_be_checked()
    panel.tick("Column", "volts").click()
    expect(panel.field("Column")).to_have_value('x, "y, raw", <b>grip</b>')
    panel.fill("Steps per second", 25)
    expect(panel.root).to_contain_text("log.csv has 3 episodes, 60 steps at 25 fps, of x, y, raw, <b>grip</b>.")

    expect(panel.field("Lookahead (steps)")).to_have_count(0)
    panel.root.get_by_role("button", name="More settings").click()
    panel.fill("Lookahead (steps)", 0)
    panel.root.get_by_role("button", name="More settings (1 set)").click()
    panel.click("Load")
    expect(panel.message).to_contain_text("“Lookahead (steps)” is 0")
    panel.fill("Lookahead (steps)", "")
    panel.click("Load")
    expect(panel.card("Loaded")).to_contain_text("3 episodes, 60 steps at 25 fps")

    pd.DataFrame({"lang": ["en", "de"], "body": ["one two", "eins zwei"]}).to_parquet(lab.folder / "posts.parquet")
    panel.choose_path("posts.parquet")
    expect(panel.root).to_contain_text("It will be read as text")
    panel.click("Load")
    expect(panel.message).to_contain_text("Pass “Column” with one of 'lang', 'body'")
    panel.tick("Column", "body").click()
    panel.tick("Group by column", "lang").click()
    panel.fill("Held out (%)", 0)
    panel.click("Load")
    expect(panel.card("Loaded")).to_contain_text("eins zwei")


def test_two_robots_with_their_kinds_become_a_processor(show, lab):
    arm = wb.load_sample("actions")[:4]
    np.savez(lab.folder / "arm.npz", *arm)
    np.save(lab.folder / "dial.npy", (np.arange(400).reshape(4, 100, 1) / [9, 1000] + np.pi) % (2 * np.pi) - np.pi)
    panel = show()
    panel.choose_path("dial.npy")
    expect(panel.root).to_contain_text("If they are angles, pass “Angles” (0)")
    panel.tick("Dimensions", "0 d0").click()
    expect(panel.tick("Dimensions", "0 d0: angle")).to_be_checked()
    panel.field("Scheme").select_option("Tube (actions)")
    panel.field("Decoding is given the start").select_option("no")
    panel.click("Several robots")
    panel.click("Add as a robot")
    expect(panel.field("Angles")).to_have_value("")
    panel.choose_path("arm.npz")
    panel.click("Add as a robot")
    panel.click("Load")
    expect(panel.message).to_contain_text("2 robots share the vocabulary")
    panel.click("Step")
    expect(panel.card("Loaded")).to_contain_text("4 episodes, 400 steps")
    panel.field("Robot").select_option("arm")
    expect(panel.card("Loaded")).to_contain_text(f"{arm.summary()['steps']:,} steps")
    panel.field("Robot").select_option("dial")
    panel.tab("Export")
    expect(panel.field("Format")).to_contain_text("processor")
    panel.field("Format").select_option("processor")
    panel.save("dial")
    saved = wb.load_tokenizer(lab.folder / "dial")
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
    expect(panel.card("Next merge").locator(".wb-stale")).to_have_count(0)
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
        labels = panel.root.locator(".lm-TabBar-tabLabel")
        assert labels.evaluate_all("all => all.filter(each => each.scrollWidth > each.clientWidth).length") == 0
        for tab in labels.all():
            expect(tab).to_be_in_viewport(ratio=1)
        panel.tab("Corpus")
        panel.click("Load")
        panel.card("Loaded").scroll_into_view_if_needed()
        expect(panel.root.get_by_role("alertdialog")).to_be_in_viewport(ratio=1)
        expect(panel.field("Timeline")).to_be_in_viewport()
    finally:
        panel.page.set_viewport_size({"width": 1280, "height": 650})


def test_parity_and_superwords_can_be_watched_and_their_corpus_encoded(show, lab):
    corpus = wb.load_sample("languages")
    training, held_out = corpus.hold_out(0.1)
    expected = wb.TextTrainer(training, balance=training, superwords_from=500).train(600).tokenizer()
    panel = show("wb.load_sample('languages')")
    panel.tab("Corpus")
    panel.fill("Balance", "self")
    panel.fill("Superwords from", 500)
    panel.click("Load")
    panel.run(600)
    expect(panel.status).to_contain_text(f" in {expected.run.groups[expected.run.served[-1]]}")
    mark, track = panel.root.locator(".wb-mark").bounding_box(), panel.field("Timeline").bounding_box()
    assert (mark["x"] + mark["width"] - track["x"]) / track["width"] == pytest.approx(244 / 344, abs=0.03)

    panel.tab("Train")
    expect(panel.card("Cost by group").locator(".legendtext")).to_have_count(len(corpus.groups))
    panel.fill("Transitions to try", "400 500")
    panel.click("Try transitions")
    panel.drawn("Superwords")
    n_tokens = wb.analysis.summary(expected, held_out)["n_tokens"]
    expect(panel.card("Superwords").locator("tr").nth(2)).to_contain_text(re.compile(f"^500{n_tokens:,}"))

    panel.tab("Export")
    panel.field("Of").select_option("held-out data")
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
