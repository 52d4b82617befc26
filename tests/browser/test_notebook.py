"""The panel among the rest of a notebook: reloads, other cells and other panels."""

import re

import pytest
from browser.lab import KERNEL, Panel, reloaded, run_again, run_cell
from playwright.sync_api import expect

import workbench as wb

pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("browser")]

CELL = "import workbench as wb\npanel = wb.Workbench()\npanel"
WIDGETS_OF_A_PANEL = 5


def n_widgets(page):
    """Count those that a page has to fetch when it is loaded."""
    asking = f"{KERNEL}.requestCommInfo({{target_name: 'jupyter.widget'}})"
    return len(page.evaluate(asking)["content"]["comms"])


def check_goes_on_after_a_reload(panel):
    panel.run(300)
    panel.scrub(40)
    panel.fill("Your sentence", "typed before")
    expect(panel.card("Sample").locator(".wb-chip").last).to_have_text(re.compile("e$"))

    panel = reloaded(panel.page)
    expect(panel.status).to_contain_text("Merge 40 of 44")
    panel.drawn("Latest token", "Compression", "Coverage")
    for label, value in {"Your sentence": "typed before", "to size": "300", "Timeline": "40"}.items():
        expect(panel.field(label)).to_have_value(value)
    panel.run(320)
    panel.tab("Merge tree")
    expect(panel.card("Tree")).to_contain_text("id 319")
    panel.drawn("Tree")
    return panel


def test_a_reload_after_twenty_starts(lab, browser):
    with lab.notebook(browser, CELL) as page:
        panel = Panel(page)
        for share in range(11, 31):
            panel.tab("Set up")
            panel.fill("Held out (%)", share)
            panel.click("Start")
            expect(panel.subject).to_contain_text(f"the held-out {share}%")
            panel.started()
        panel = check_goes_on_after_a_reload(panel)
        panel.tab("Set up")
        expect(panel.field("Held out (%)")).to_have_value("30")
        assert n_widgets(page) == WIDGETS_OF_A_PANEL


def test_a_reload_after_twenty_runs_of_the_cell(lab, browser):
    with lab.notebook(browser, CELL) as page:
        panel = Panel(page)
        for _ in range(19):
            panel = run_again(page, CELL)
        check_goes_on_after_a_reload(panel)
        assert WIDGETS_OF_A_PANEL <= n_widgets(page) <= 20 * WIDGETS_OF_A_PANEL


def test_refresh_follows_a_cell_wherever_the_timeline_has_been(lab, browser):
    with lab.notebook(browser, CELL, "") as page:
        panel = Panel(page)
        panel.run(300)
        for scrubbed, size in [([10, 44], 350), ([10], 400)]:
            for step in scrubbed:
                panel.scrub(step)
            run_cell(page, f"panel.trainer.train({size})\npanel.refresh()\npanel.tokenizer.vocab_size", 1)
            expect(panel.status).to_contain_text(f"Merge {size - 256} of {size - 256}")
            expect(panel.field("Timeline")).to_have_value(str(size - 256))
            expect(panel.root.locator(".wb-tree small").first).to_contain_text(f"#{size - 256} ")
            expect(page.locator(".jp-OutputArea").last).to_contain_text(str(size))


def test_two_panels_keep_apart_and_two_views_of_one_agree(lab, browser):
    with lab.notebook(browser, CELL, "wb.Workbench(wb.load_sample('code'))", "panel") as page:
        first, other, twin = (Panel(page, nth) for nth in range(3))
        first.run(300)
        other.run(280)
        expect(twin.status).to_contain_text("Merge 44 of 44")
        expect(twin.field("to size")).to_have_value("300")
        twin.run(310)
        expect(first.field("to size")).to_have_value("310")
        expect(first.field("Timeline")).to_have_value("54")
        twin.tab("Coverage")
        for panel in (first, twin):
            panel.drawn("Rank against frequency")
        other.drawn("Latest token", "Compression")
        expect(other.status).to_contain_text("Merge 24 of 24")
        expect(other.field("to size")).to_have_value("280")

        twin.click("Play")
        run_cell(page, "", 2)
        expect(page.locator(".wb-panel")).to_have_count(2)
        for _ in range(3):
            expect(first.field("Timeline")).not_to_have_value(first.field("Timeline").input_value())
        expect(first.message).to_have_count(0)


def test_figures_are_drawn_in_a_page_that_has_a_module_loader(lab, browser):
    """Classic notebooks and some editors have require.js, to which plotly.js would hand itself over."""
    with lab.notebook(browser, "import workbench as wb") as page:
        page.evaluate("void (window.define = Object.assign(() => {}, {amd: {}}))")
        run_again(page, CELL).drawn("Coverage")


def test_counting_a_part_of_a_corpus_leaves_no_bar(lab, browser):
    (lab.folder / "lines.txt").write_text(wb.load_sample().preview(200_000))
    cell = (
        "import workbench as wb\nfrom workbench.support import progress\nprogress._QUIET_SECONDS = -1\n"
        "for part in wb.load_text('lines.txt', lines=True).hold_out(0.1):\n    wb.count_pieces(part)\n"
        "import ipywidgets\nipywidgets.Label('counted')"
    )
    with lab.notebook(browser, cell) as page:
        expect(page.locator(".widget-label")).to_contain_text(["counted"])
        assert page.locator(".jp-OutputArea-child").count() > 2  # Each bar leaves an empty output.
        expect(page.locator(".progress-bar:visible")).to_have_count(0)
