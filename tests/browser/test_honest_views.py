"""Lists and charts that could mislead, as the panel draws them."""

import json
import re

import numpy as np
import pytest
from browser.lab import boxes_of
from playwright.sync_api import expect

import workbench as wb

pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("browser")]

NAMES = [f"action.joints[{number}]" for number in range(7)]
JOINTS = f"wb.Episodes(list(wb.load_sample('actions')[:3]), 20, {NAMES})"
# Each cell's id, and the colour of the pixel in its middle.
PAINTED_TILES = """async plot => {
    const ids = plot._fullData[0].customdata, image = new Image();
    image.src = plot.querySelector(".hm image").href.baseVal;
    await image.decode();
    const pen = new OffscreenCanvas(image.width, image.height).getContext("2d");
    pen.drawImage(image, 0, 0);
    const width = image.width / ids[0].length, height = image.height / ids.length;
    const colour = (dim, step) => pen.getImageData((step + 0.5) * width, (dim + 0.5) * height, 1, 1).data.join();
    return ids.flatMap((row, dim) => [...row].map((id, step) => [id, colour(dim, step)]));
}"""


def choose_token(panel, id):
    panel.tab("Merge tree")
    panel.fill("Search", f"id:{id}")
    rows = panel.card("Vocabulary").locator("tr[data-action]")
    expect(rows).to_have_count(1)
    rows.click()
    expect(panel.card("Tree")).to_contain_text(f"id {id} ·")


def centres(found):
    """From left to right, in pixels."""
    return sorted(box["left"] + box["width"] / 2 for box in boxes_of(found))


def test_a_letter_that_is_mostly_merged_has_examples(show):
    panel = show("wb.TextTrainer(['tree ' * 3000 + '1e2 3e4']).train(260)")
    choose_token(panel, ord("e"))
    expect(panel.card("Examples").locator(".wb-example")).to_have_text([re.compile("1e2"), re.compile("3e4")])
    expect(panel.card("Examples").locator("mark")).to_have_text(["e", "e"])


def test_tokens_that_earn_little_are_judged_by_use_on_the_whole_corpus(show):
    prose = wb.load_sample()
    tokenizer = wb.TextTrainer(prose.hold_out(0.1)[0]).train(1000).tokenizer()
    uses = np.bincount(np.concatenate(tokenizer.encode_batch(prose)), minlength=1000)
    panel = show("wb.load_sample()")
    panel.run(1000)
    panel.tab("Coverage")
    card = panel.card("Tokens that earn little")
    expect(card).to_contain_text(f"In the {uses.sum():,} tokens of all of the cell's")
    expect(card.locator("b").last).to_have_text(f"{(uses[:256] < 5).sum()} atoms")
    assert sum(int(heading.split()[0]) for heading in card.locator("b").all_inner_texts()) == (uses < 5).sum()
    listed = card.locator("[data-action]").evaluate_all("all => all.map(each => +each.dataset.action)")
    assert uses[listed].max() < 5


def test_a_single_log_is_judged_on_its_end_and_every_curve_crosses_the_bound(show):
    log = "np.cumsum(np.random.default_rng(0).uniform(-1, 1, (500, 2)), axis=0)"
    trainer = f"wb.make_trainer([{log}], 'set_bpe', horizon=10, max_error=0.1)"
    panel = show(trainer, before="import numpy as np")
    panel.fill("to size", 600)
    panel.tab("Compare")
    panel.click("Measure")
    card = panel.card("Rate against distortion")
    expect(card).to_contain_text("the last 100 of the log's 500 steps")
    expect(card.locator(".shape-label-text")).to_contain_text("the bound")
    (bound,) = centres(card.locator(".shapelayer path"))
    curves = card.locator(".subplot.xy .trace")
    expect(curves).to_have_count(5)
    for curve in curves.all():
        points = centres(curve.locator(".point"))
        assert points[0] < bound < points[-1]


def test_a_fast_example_keeps_its_numbers_and_its_frequency(show):
    episodes = wb.Episodes(list(wb.load_sample("actions")[:3]), 20, NAMES)
    tokenizer = wb.make_trainer(episodes, "fast", horizon=20, order=1).train(400).tokenizer()
    id = int(wb.analysis.coverage(tokenizer, episodes)["id"].iloc[20])
    place = wb.analysis.motion(tokenizer, id, episodes).attrs["place"]
    assert not place.startswith("From frequency 0 ")
    panel = show(f"wb.make_trainer({JOINTS}, 'fast', horizon=20, order=1).train(400)")
    choose_token(panel, id)
    expect(panel.card("Motion")).to_contain_text(re.compile(" ?".join(map(re.escape, place.split()))))  # It wraps.

    examples = wb.analysis.examples(tokenizer, id, episodes, 6)
    episode, step = examples[["episode", "step"]].iloc[-1]
    row = panel.card("Examples").locator("tr[data-action]").last
    expect(row).to_contain_text(f"{episode}{step}")
    row.click()
    expect(panel.field("Episode")).to_have_value(str(episode))
    expect(panel.field("Step")).to_have_value(str(step))
    card = panel.card("Encode")
    expect(card.locator("[data-action]:has(.wb-marked)").first).to_have_attribute("data-action", str(id))
    start, ids = map(json.loads, card.locator("pre:visible").all_inner_texts())
    first = step - step % 20
    assert start == episodes[episode][max(first - 1, 0)].tolist()
    assert ids == list(tokenizer.encode(episodes[episode][first : first + 20], start))


def test_a_tiling_paints_one_colour_for_each_token_beside_whole_names(show):
    panel = show(f"wb.make_trainer({JOINTS}, 'tube').train(250)")
    panel.tab("Coverage")
    card = panel.card("An episode, tiled")
    expect(card.locator(".ytick")).to_have_text(NAMES)
    assert card.locator(".ytick").first.bounding_box()["x"] >= card.bounding_box()["x"]
    pairs = set(map(tuple, card.locator(".js-plotly-plot").evaluate(PAINTED_TILES)))
    ids, colours = zip(*pairs, strict=True)
    assert len(pairs) == len(set(ids)) == len(set(colours)) > 20


def test_a_small_run_is_readable_beside_gpt2_whose_counts_are_blank(show, model_files):
    folder = model_files("gpt2")
    panel = show("wb.TextTrainer(wb.load_sample()).train(1000)")
    panel.tab("Compare")
    panel.fill("Another tokenizer's folder, file or hub name", folder)
    panel.click("Add")
    card = panel.card("Compression")
    expect(card.locator(".legendtext")).to_have_count(2)
    ours, theirs = (curve.bounding_box()["width"] for curve in card.locator(".trace .js-line").all())
    assert ours > theirs / 5
    overlap = panel.card("Vocabulary overlap")
    expect(overlap.locator(".xtick")).to_have_count(2)
    expect(overlap.locator(".ytick")).to_have_count(2)

    panel.open(folder)
    panel.click("Discard it")
    panel.started("Try")
    expect(panel.status).to_contain_text("50,257 tokens")
    panel.tab("Merge tree")
    expect(panel.card("Vocabulary").locator("tr[data-action] td:last-child")).to_have_text(["–"] * 12)


def test_pictures_of_candidates_do_not_overlap_and_atoms_keep_their_ends(show):
    episodes = JOINTS.replace("action.joints", "action.end_effector.joints")
    panel = show("trainer", before=f"trainer = wb.make_trainer({episodes}, 'set_bpe'); trainer.step()")
    panel.root.evaluate("panel => panel.style.maxWidth = '760px'")
    pictures = panel.root.locator(".wb-candidates .wb-picture")
    expect(pictures).to_have_count(16)
    boxes = boxes_of(pictures)
    for left, right in zip(boxes[::2], boxes[1::2], strict=True):
        assert left["right"] <= right["left"] or left["bottom"] <= right["top"]
    expect(panel.root.locator(".wb-tree code").last).to_have_text(re.compile(r"action….*\[\d\]:\S+"))
