"""A real model, opened, edited, tried and saved in JupyterLab, on a small screen."""

import pytest
from browser.lab import Panel
from playwright.sync_api import expect

import workbench as wb

pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("browser"), pytest.mark.filterwarnings("ignore:.*lacks")]

CELL = "import workbench as wb\nwb.Workbench(wb.load_sample('languages'))"
HOSTILE = "<img/src=x/onerror=window.ran=1>$x$"


def test_from_open_to_saved(lab, browser, model_files):
    folder = model_files("SmolLM2-135M-Instruct")
    training, _ = wb.load_sample("languages").hold_out(0.1)
    expected = wb.TextTrainer(training, base=wb.load_tokenizer(folder)).train(49_252).tokenizer()
    expected = expected.with_special_tokens([HOSTILE]).with_config(pad=HOSTILE, add_eos=True)
    with lab.notebook(browser, CELL, viewport={"width": 1280, "height": 650}) as page:
        panel = Panel(page)
        panel.tab("Set up")
        panel.fill("More, as Python", "revision='v2'")
        panel.open(folder)
        expect(panel.root.get_by_role("alert")).to_be_in_viewport()
        panel.fill("More, as Python", "")
        panel.start_from("A model", folder)
        panel.started()
        expect(panel.loaded()).to_contain_text("lacks 21 bytes")

        panel.tab("Edit")
        panel.fill("New tokens", 100)
        panel.click("Extend it")
        expect(panel.card("Before and after").locator("mark")).to_have_text(["49,252", "49,000"])
        expect(panel.card("What is re-tokenized")).to_contain_text("a sample of English prose")
        panel.click("Special tokens")
        panel.fill("New special tokens", HOSTILE)
        panel.click("Add them")
        panel.click("Roles")
        panel.fill("PAD", HOSTILE)
        panel.field("Add EOS").check()
        panel.click("Set them")
        expect(panel.card("Before and after")).to_contain_text(f"{HOSTILE} (49252)")
        panel.click("Prune")
        panel.fill("Prune to size", 1000)
        panel.click("Prune it")
        expect(panel.status).to_contain_text("1,000 tokens")
        panel.click("Undo")
        expect(panel.status).to_contain_text("49,253 tokens")

        panel.tab("Try")
        panel.fill("Your text", f"a{HOSTILE}")
        stages = ["Added tokens", "Normalized", "Pieces", "Merges", "Template"]
        expect(panel.card("Encode").locator(".wb-labelled:visible b")).to_have_text(stages)
        expect(panel.card("Encode").locator(".wb-template")).to_contain_text("<|im_end|>")
        panel.click("Side by side")
        expect(panel.card("Encode")).to_contain_text("2 tokens, 1 marked")
        expect(panel.card("Encode").locator(".wb-chip[style*=outline]:visible").first).to_have_text(HOSTILE)

        panel.tab("Export")
        panel.fill("Folder", "edited")
        expect(panel.field("Format")).to_contain_text("huggingface")
        panel.field("Format").select_option("huggingface")
        panel.click("Save")
        expect(panel.message).to_contain_text("reloaded and checked")
        assert page.locator(".jp-OutputArea").locator("img, mjx-container, .MathJax").count() == 0
    saved = wb.load_tokenizer(lab.folder / "edited")
    assert (saved.vocab, saved.config) == (expected.vocab, expected.config)
