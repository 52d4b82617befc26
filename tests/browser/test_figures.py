"""Figures whose truth only a browser can tell: the order of chips, what is in view, and contrast."""

import html
import re

import pytest
from browser.lab import Panel, boxes_of, watched_page
from playwright.sync_api import expect

import workbench as wb

pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("browser")]

TEXTS = ["ولدت في عام 1987", "<p>مرحبا</p>\n<p>hello</p>", "שלום abc def 12.5 עולם!", "It is (مرحبا 42) now"]
TEXTS += ["Born: ولدت في عام 1987", "السعر ١٢٣٫٥ أو 3,000.75$ (10-20%) فقط", "a שָׁלוֹם [עולם (50%)] b"]
# For each line, its characters from left to right. What hangs under the text is not part of it, and
# unseen or combining characters have no place of their own.
LEFT_TO_RIGHT = """lines => lines.map(line => {
    const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT), found = [];
    while (walker.nextNode()) {
        const node = walker.currentNode;
        if (node.parentElement.closest("[style*=absolute]")) continue;
        for (let at = 0; at < node.length; at++) {
            const range = new Range();
            range.setStart(node, at);
            range.setEnd(node, at + 1);
            const box = range.getBoundingClientRect();
            if (!/[\\p{Cf}\\p{Mn}]/u.test(node.data[at])) found.push([box.left + box.width / 2, node.data[at]]);
        }
    }
    return found.sort((a, b) => a[0] - b[0]).map(each => each[1]).join("").replaceAll("␣", " ").replace("↵", "");
})"""
# Whether what hangs under the text of each line is clear of its neighbours.
IN_PLACE = """lines => lines.map(line => {
    const hanging = [...line.querySelectorAll("[style*=absolute]")];
    const boxes = hanging.map(each => each.getBoundingClientRect()).sort((a, b) => a.left - b.left);
    return hanging.length > 0 && boxes.every((box, at) => at == 0 || boxes[at - 1].right <= box.left + 1);
})"""


@pytest.mark.parametrize("vocab_size", [256, 1500])
def test_chips_stand_in_the_order_of_their_text(browser, vocab_size):
    tokenizer = wb.TextTrainer(wb.load_sample("languages")).train(vocab_size).tokenizer()
    with watched_page(browser, "about:", viewport={"width": 5000, "height": 600}) as page:
        for text in TEXTS:
            plain = "".join(f'<p dir="auto">{html.escape(line)}</p>' for line in text.splitlines())
            page.set_content(plain + tokenizer.tokenize(text)._repr_html_())
            expected = page.locator("p").evaluate_all(LEFT_TO_RIGHT)
            assert expected != text.splitlines()
            assert page.locator("code > span").evaluate_all(LEFT_TO_RIGHT) == expected
            assert all(page.locator("code > span").evaluate_all(IN_PLACE)), text


def test_a_forest_is_in_view_and_overlap_is_readable_in_the_dark(lab, browser):
    cell = "import workbench as wb\nwb.Workbench(wb.TextTrainer(wb.load_sample()).train(1000))"
    sentence = "The robot " + "took one of the other things " * 3
    n_tokens = len(wb.TextTrainer(wb.load_sample()).train(1000).tokenizer().encode(sentence))
    with lab.notebook(browser, cell, viewport={"width": 1024, "height": 650}) as page:
        panel = Panel(page)
        panel.tab("Merge tree")
        forest = panel.card("Forest")
        panel.drawn("Forest")
        before = forest.locator(".annotation").all_text_contents()
        forest.get_by_role("textbox").fill(sentence)
        forest.get_by_role("textbox").blur()
        expect(forest.locator(".annotation").first).to_contain_text("The")
        expect(forest.locator(".annotation")).not_to_have_text(before)
        frame = forest.bounding_box()
        boxes = boxes_of(forest.locator(".annotation"))
        assert len(boxes) >= n_tokens
        assert all(frame["x"] <= box["left"] and box["right"] <= frame["x"] + frame["width"] for box in boxes)

        panel.theme("Dark")
        try:
            panel.tab("Compare")
            share = panel.card("Vocabulary overlap").get_by_text("100%")
            expect(share).to_be_visible()
            assert max(map(int, re.findall(r"\d+", share.evaluate("each => each.style.fill")))) < 100
        finally:
            panel.theme("Light")


def test_an_outline_keeps_its_captions_when_it_is_drawn_again(browser):
    tokenizer = wb.TextTrainer(wb.load_sample("paragraphs")).train(2000).tokenizer()
    family = wb.analysis.descendants(tokenizer, tokenizer.vocab[" the"])
    with watched_page(browser, "about:") as page:
        page.set_content(wb.plots.descendants(tokenizer, tokenizer.vocab[" the"]).to_html())
        page.evaluate("Plotly.relayout(document.querySelector('.js-plotly-plot'), {width: 700}).then(() => 0)")
        captions = [text for text in page.locator(".textpoint text").all_text_contents() if text.startswith("#")]
    assert sorted(int(caption[1:].split()[0]) for caption in captions) == sorted(family["rank"])
