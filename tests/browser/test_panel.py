"""The panel in real JupyterLab."""

import re

import pytest
from browser.lab import Panel
from playwright.sync_api import expect

import workbench as wb

pytestmark = pytest.mark.xdist_group("browser")


def click_in_figure(card, shape):
    """Plotly takes a click for what the mouse hovers over, and not for the element under it."""
    shape.scroll_into_view_if_needed()
    place = shape.bounding_box()
    card.page.mouse.move(place["x"] + place["width"] / 2 - 1, place["y"] + place["height"] / 2)
    expect(card.locator(".hovertext")).to_be_visible()
    card.page.mouse.down()
    card.page.mouse.up()


def click_node(card, label):
    click_in_figure(card, card.locator(".annotation-text").filter(has_text=re.compile(label)).first)


def test_text_from_the_first_notebook_to_a_saved_file(lab, browser):
    expected = wb.TextTrainer(wb.load_sample("paragraphs").hold_out(0.1)[0])
    with lab.notebook(browser, name="workbench.ipynb") as page:
        panel = Panel(page)
        panel.click("Step")
        expect(panel.status).to_contain_text(f"count {expected.step().count:,}")
        third = expected.candidates(3)[2]
        panel.click("Force", nth=2)
        expect(panel.card("Next merge")).to_contain_text("as merge 2")
        expected.force(third.left, third.right)
        panel.click("Play")
        expect(panel.status).to_contain_text(re.compile(r"Merge ([4-9]|\d\d) of"))
        panel.click("Pause")
        expect(panel.root.get_by_role("button", name="Pause")).to_be_disabled()
        panel.run(1000)
        panel.drawn("Latest token", "Compression", "Coverage")

        panel.tab("Export")
        panel.click("Save")
        expect(panel.message).to_contain_text("reloaded and checked")
        assert wb.load_tokenizer(lab.folder / "tokenizer").merges == expected.train(1000).merges
        panel.drag("Timeline", 0.5)
        expect(panel.status).to_contain_text(re.compile(r"Merge 3\d\d of 744"))
        panel.click("Save")
        panel.click("Overwrite")
        expect(panel.message).to_contain_text(re.compile(r"Saved 6\d\d tokens"))
        panel.field("Format").select_option("huggingface")
        panel.click("Save")
        expect(panel.message).to_contain_text("tokenizer.json")
        assert 300 <= wb.load_tokenizer(lab.folder / "tokenizer" / "tokenizer.json").n_merges < 400

        panel.tab("Merge tree")
        panel.fill("Search", "␣the")
        panel.card("Vocabulary").get_by_role("cell", name="␣the", exact=True).click()
        expect(panel.card("Examples").locator("mark").first).to_have_text(" the")
        panel.drawn("Tree", "Forest")
        click_node(panel.card("Tree"), "^e$")
        expect(panel.card("Tree")).to_contain_text("id 101 · 1 byte · an atom")
        built = panel.card("Built from it")
        expect(built.locator(".textpoint").first).to_have_text("e")
        click_in_figure(built, built.locator(".barlayer .point").last)
        expect(panel.card("Tree")).not_to_contain_text("an atom")

        panel.tab("Coverage")
        panel.drawn("Coverage", "Compression", "Rank against frequency", "Token lengths")
        expect(panel.card("Tokens that earn little")).to_contain_text("0 unreachable")

        panel.tab("Try")
        panel.fill("Your text", " the 你")
        expect(panel.card("Encode").locator("pre")).to_have_text(str(expected.tokenizer(300).encode(" the 你")))
        expect(panel.card("Encode").locator("code").first).to_contain_text("你")
        panel.drag("Replay", 0.99)
        expect(panel.card("Merge by merge")).to_contain_text("makes ␣the: 5 tokens")

        panel.tab("Compare")
        panel.fill("Another tokenizer's folder, file or hub name", "tokenizer")
        panel.click("Add")
        expect(panel.card("Tokenizers").locator("tr")).to_have_count(3)
        panel.drawn("Compression", "Vocabulary overlap")

        panel.choose_path("no/such/place")
        panel.click("Start")
        expect(panel.root.get_by_role("alert")).to_contain_text("no file or folder matches 'no/such/place'")
        panel.click("Upload")
        panel.upload({"name": "up.txt", "mimeType": "text/plain", "buffer": b"uploaded words " * 9})
        expect(panel.card("1. Data")).to_contain_text(re.compile(r"Stored as .*up\.txt"))
        panel.click("Start")
        panel.click("Keep it for Compare")
        panel.started()
        expect(panel.subject).to_contain_text("up.txt")
        expect(panel.loaded()).to_contain_text("uploaded words")


def test_actions(lab, browser):
    cell = "import workbench as wb\nwb.Workbench(wb.load_sample('actions')[:8], held_out=0.3)"
    with lab.notebook(browser, cell) as page:
        panel = Panel(page)
        panel.click("ActionCodec2")
        expect(panel.message).to_contain_text("Started.")
        panel.click("Force", nth=1)
        expect(panel.card("Next merge")).to_contain_text("as merge 1")
        panel.run(600)
        panel.drawn("Latest token", "Sample", "Compression")
        panel.drag("Timeline", 0.5)
        expect(panel.status).not_to_contain_text("600 tokens")
        panel.tab("Merge tree")
        panel.drawn("Tree", "Footprint", "Motion", "Forest")
        click_node(panel.card("Tree"), "^[^#]*$")
        expect(panel.card("Tree")).to_contain_text("1 cell · an atom")
        panel.tab("Coverage")
        panel.drawn("An episode, tiled", "Bin use", "By group", "Reconstruction")
        expect(panel.card("Errors")).to_contain_text("gripper")
        panel.tab("Try")
        panel.drag("Replay", 0.5)
        expect(panel.card("Merge by merge")).to_contain_text("makes")
        panel.drag("Tokens arrived", 0.002)
        expect(panel.card("Token by token")).to_contain_text("Steps known: 0 of")
        panel.drawn("Encode", "Token by token", "Merge by merge")
        panel.tab("Compare")
        panel.click("Measure")
        expect(panel.card("Rate against distortion").locator(".legend")).to_have_text(
            "Set-BPEflat BPEFASTtubeplain binning"
        )
        panel.tab("Export")
        panel.fill("Folder", "codec")
        expect(panel.field("Format")).to_have_value("actioncodec2")
        panel.click("Save")
        expect(panel.message).to_contain_text("reloaded and checked")
        assert wb.load_tokenizer(lab.folder / "codec").scheme == "set_bpe"


def test_markup_and_mathematics_stay_literal(lab, browser):
    hostile = "$x$<img src=x onerror=window.ran=1>"
    cells = [
        f"import workbench as wb\ncorpus = wb.TextCorpus({{{hostile!r}: [{hostile!r}] * 9, 'other': ['$x$']}})\n"
        f"unseen = wb.TextCorpus({{{hostile!r}: [{hostile!r}], 'other': ['$y$']}})\n"
        "trainer = wb.TextTrainer(corpus, split=None)\nwhile trainer.step(): pass\nwb.Workbench(trainer, unseen)",
        f"display(corpus)\ntrainer.tokenizer().tokenize({hostile!r})",
    ]
    with lab.notebook(browser, *cells) as page:
        panel, visible = Panel(page), hostile.replace(" ", "␣")
        expect(page.locator(".jp-RenderedHTML .wb-chip")).to_contain_text(visible)
        expect(panel.card("Latest token").locator(".wb-tree code").first).to_contain_text("$x$<img␣src=x")
        for tab, card, shown in [
            ("Train", "Sample", visible),
            ("Set up", "Loaded", hostile),
            ("Merge tree", "Examples", hostile),
            ("Coverage", "By group", hostile),
            ("Compare", "The same sample", visible),
        ]:
            panel.tab(tab)
            expect(panel.card(card)).to_contain_text(shown)
        panel.tab("Try")
        panel.fill("Your text", hostile)
        expect(panel.card("Encode").locator(".wb-chip")).to_contain_text([visible])
        assert page.locator(".jp-OutputArea").locator("img, mjx-container, .MathJax").count() == 0
        assert page.evaluate("window.ran") is None
