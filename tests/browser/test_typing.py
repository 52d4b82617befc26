"""The page is redrawn while the user types, and nothing that was typed may suffer."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
from browser.lab import KERNEL
from playwright.sync_api import expect

pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("browser")]

WORDS = "a quick dd brown fox, 1 2 3, jumps over"  # To the notebook, many of these keys are commands.


@contextmanager
def held_up(panel, lab):
    """Within the block the kernel runs a cell, and answers no edit: not on a subshell either."""
    sign = lab.folder / "held up"
    code = f"""
import pathlib, time
with panel._panel.page._lock:
    pathlib.Path({sign.name!r}).touch()
    print("holding", flush=True)
    while pathlib.Path({sign.name!r}).exists():
        time.sleep(0.05)
"""
    panel.page.evaluate(
        f"""(code) => new Promise((resolve) => {{
            const running = {KERNEL}.requestExecute({{code}});
            running.onIOPub = ({{content}}) => content.text && resolve();
        }})""",
        code,
    )
    try:
        yield
    finally:
        sign.unlink()


def begin_in_the_middle(field):
    field.click()
    field.page.keyboard.type("[]")
    field.page.keyboard.press("ArrowLeft")


def check_ends_in_the_middle(panel, field):
    expect(panel.card("Sample").locator(".wb-chip").last).to_have_text("]")
    expect(field).to_be_focused()
    panel.page.keyboard.type("!")
    expect(field).to_have_value(f"[{WORDS}!]")
    expect(panel.card("Sample").locator(".wb-chip").nth(-2)).to_have_text("!")


def test_start_takes_the_whole_path_that_was_just_typed(show, lab):
    names = ["typed", "typed.txt", "typed.txt.more.txt"]  # Each is a file, and a beginning of the next.
    for name in names:
        (lab.folder / name).write_text(f"This is all of {name}.")
    panel = show()
    panel.choose_path("")
    panel.field("File, folder or glob").press_sequentially(names[-1])
    panel.click("Start")
    panel.started()
    expect(panel.subject).to_contain_text(f"Trained on {names[-1]}")
    expect(panel.loaded()).to_contain_text(f"This is all of {names[-1]}.")
    expect(panel.field("File, folder or glob")).to_have_value(names[-1])


def test_typing_while_it_plays(show):
    panel = show()
    panel.click("Play")
    field = panel.field("Your sentence")
    begin_in_the_middle(field)
    for word in re.findall(r"\S+ ?", WORDS):
        before = panel.field("Timeline").input_value()
        panel.page.keyboard.type(word, delay=20)
        expect(panel.field("Timeline")).not_to_have_value(before)
    check_ends_in_the_middle(panel, field)
    expect(panel.root.get_by_role("button", name="Pause")).to_be_enabled()
    panel.click("Pause")


def test_typing_while_the_kernel_is_busy(show, lab):
    panel = show()
    field = panel.field("Your sentence")
    with held_up(panel, lab):
        begin_in_the_middle(field)
        panel.page.keyboard.type(WORDS)
        expect(field).to_have_value(f"[{WORDS}]")
    check_ends_in_the_middle(panel, field)


def test_a_field_keeps_its_caret_when_others_appear_above_it(show, lab):
    np.save(lab.folder / "late.npy", np.sin(np.arange(400).reshape(4, 50, 2) / 30))
    panel = show()
    panel.choose_path("")
    field = panel.field("Or measure on other files")
    with held_up(panel, lab):
        panel.fill("File, folder or glob", "late.npy")
        begin_in_the_middle(field)
    expect(panel.dimension("Use", "d1")).to_be_checked()
    expect(field).to_be_focused()
    panel.page.keyboard.type("x")
    expect(field).to_have_value("[x]")


def test_line_breaks_and_undoing_belong_to_the_field(show):
    panel = show()
    code = panel.page.locator(".cm-content").first.text_content()
    panel.tab("Try")
    field, keyboard = panel.field("Your text"), panel.page.keyboard
    field.press("ControlOrMeta+a")
    keyboard.type("a\nb")
    expect(field).to_have_value("a\nb")
    expect(panel.card("Encode").locator("pre")).to_have_text("[97, 10, 98]")
    keyboard.press("ControlOrMeta+z")
    expect(field).not_to_have_value("a\nb")
    keyboard.press("ControlOrMeta+Shift+z")
    expect(field).to_have_value("a\nb")
    expect(panel.page.locator(".cm-content").first).to_have_text(code)
