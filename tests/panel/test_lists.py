"""Lists are whole, and lead from view to view."""

import numpy as np
import pytest
from panel.contents import encoded
from panel.driver import chips, links, parsed, rows, words

import workbench as wb
from workbench.analysis.display import table_html


def wasted(driver, kind):
    return driver.card("Tokens that earn little").find(attrs={"aria-label": kind})


def all_wasted(driver, kind):
    return [id for page in driver.pages(lambda: wasted(driver, kind)) for id in links(page)]


def test_from_a_dead_token_to_its_tree_and_from_an_example_to_try(drive):
    driver = drive(wb.load_sample("prose"), views=["tree", "coverage", "try"])
    driver.panel.trainer.train(3000)
    uses = wb.analysis.vocabulary(driver.panel.tokenizer, wb.load_sample("prose")).query("rank > 0")
    driver.tab("Coverage")
    ids = all_wasted(driver, "rare")
    assert len(ids) > 40
    assert ids == uses.query("status == 'used' and uses < 5")["id"].tolist()[::-1]

    driver.click(wasted(driver, "rare").select_one(f'[data-action="{ids[-1]}"]'))
    assert driver.view == "Merge tree" and f"id {ids[-1]} ·" in words(driver.card("Tree"))
    driver.click(driver.card("Examples").select_one("[data-action]"))
    assert driver.view == "Try"
    assert {each["title"] for each in driver.card("Encode").select("[style*=outline]")} == {f"id {ids[-1]}"}


def test_search_finds_special_tokens_and_unknown_counts_are_blank(drive):
    driver = drive(wb.TextTrainer(["low lower"], special_tokens=["<|end|>"]).train(259), views="tree")
    driver.fill("Search", "end|")
    id = driver.panel.tokenizer.special_tokens["<|end|>"]
    assert rows(driver.card("Vocabulary")) == [[str(id), "<|end|>", "–", "–", "–"]]
    driver.click(driver.card("Vocabulary").select_one("tr[data-action]"))
    assert "a special or added token" in words(driver.card("Tree"))
    driver.fill("Search", "id:97")
    assert rows(driver.card("Vocabulary")) == [["97", "a", "1", "–", "–"]]


def test_try_draws_with_dropout_as_the_library_does(drive):
    driver = drive(wb.TextTrainer(wb.load_sample("prose")).train(600), views="try")
    text = "one of the other reasons"
    driver.fill("Your text", text)
    driver.fill("Seed", 3)
    driver.fill("Dropout", 0.5)
    tokenizer = driver.panel.tokenizer
    assert chips(driver.card("With dropout")) == tokenizer.encode(text, dropout=0.5, seed=3) != tokenizer.encode(text)


@pytest.mark.parametrize(("scheme", "horizon"), [("set_bpe", None), ("bpe", 20), ("fast", 20), ("tube", 20)])
def test_an_example_opens_in_try_with_its_token_and_its_start(drive, scheme, horizon):
    episodes = wb.load_sample("actions")[:6]
    trainer = wb.make_trainer(episodes, scheme, horizon=horizon, planned_vocab_size=700).train(700)
    tokenizer = trainer.tokenizer()
    id = int(wb.analysis.coverage(tokenizer, episodes)["id"].iloc[40])
    examples = wb.analysis.examples(tokenizer, id, episodes, 6)
    episode, step = examples[["episode", "step"]].iloc[-1]

    driver = drive(trainer, views=["tree", "try"])
    assert len(driver.card("Vocabulary").select("tr:has(svg)")) == 12
    driver.fill("Search", f"id:{id}")
    driver.click(driver.card("Vocabulary").select_one(f'tr[data-action="{id}"]'))
    listed = driver.card("Examples").select("tr[data-action]")
    assert len(listed) == len(examples)
    driver.click(listed[-1])
    assert driver.card("Encode").select_one(f'[data-action="{id}"] > .wb-picture.wb-marked')

    first = step - step % horizon if horizon else 0
    start = episodes[episode][max(first - 1, 0)]
    assert ("not needed" if scheme == "fast" else str(start.tolist())) in words(driver.card("Encode"))
    actions = episodes[episode][first:][:horizon]
    actions = np.pad(actions, ((0, (horizon or len(actions)) - len(actions)), (0, 0)), "edge")
    assert encoded(driver) == list(tokenizer.encode(actions, start))


def test_tasks_are_compared_on_held_out_episodes_alone(drive):
    episodes = wb.load_sample("actions")
    driver = drive(episodes, held_out=0.2, views="coverage")
    driver.panel.trainer.train(600)
    driver.panel.refresh()
    groups = wb.analysis.by_group(driver.panel.tokenizer, episodes.hold_out(0.2)[1])
    assert len(groups) > 1
    expected = [[row.group, f"{row.n_tokens:,}"] for row in groups.itertuples()]
    assert [row[:2] for row in rows(driver.card("By group"))] == expected


def test_schemes_are_compared_on_the_terms_of_the_run(drive):
    episodes = wb.load_actions([episode[::2, 4:] for episode in wb.load_sample("actions")[:5]])
    terms = {"horizon": 10, "max_error": 0.02, "needs_start": False, "angles": [1], "binary": {2: 0.5}}
    driver = drive(wb.make_trainer(episodes, "tube", **terms), views="compare")
    driver.fill("to size", 200)
    driver.click("Measure")
    with pytest.warns(UserWarning, match="left out: FAST"):
        rates = wb.analysis.rate_distortion(episodes, vocab_size=200, **terms)
    assert rows(driver.card("Rate against distortion")) == rows(parsed(table_html(rates)))


def test_a_shared_token_earns_little_only_if_no_robot_uses_it(drive):
    arm = wb.load_sample("actions")[:6]
    robots = {"gantry": wb.load_actions([episode[:, :3] for episode in arm], fps=20), "arm": arm}
    trainer = wb.make_trainer(robots, "tube").train(200)
    uses = np.zeros(200, int)
    for name, episodes in robots.items():
        for chunk in episodes.chunks(20):
            np.add.at(uses, trainer.tokenizer().for_robot(name).encode(chunk.actions, chunk.start), 1)
    driver = drive(trainer, views="coverage")
    kinds = [each["aria-label"] for each in driver.card("Tokens that earn little").select("[role=group]")]
    assert sorted(id for kind in kinds for id in all_wasted(driver, kind)) == np.flatnonzero(uses < 5).tolist()
    assert "of gantry and arm" in words(driver.card("Tokens that earn little"))
    assert "of gantry alone" in words(driver.card("At this step"))


@pytest.mark.parametrize(
    ("scheme", "shown"), [("bpe", "a row for each dimension"), ("fast", "coefficients"), ("tube", "error bounds")]
)
def test_train_has_the_key_to_its_own_schemes_pictures(drive, scheme, shown):
    trainer = wb.make_trainer(wb.load_sample("actions")[:2], scheme)
    assert shown in words(drive(trainer, views="train").card("Next merge"))


def test_the_code_holds_out_the_very_share_that_the_panel_did(drive):
    episodes = wb.load_actions([episode[:20] for episode in wb.load_sample("actions")[:15]])
    driver = drive(episodes, held_out=1 / 6, views="export")
    made = driver.run_code(corpus=episodes)
    assert len(made["training"]) == len(episodes.hold_out(1 / 6)[0]) != len(episodes.hold_out(0.17)[0])
    assert made["trainer"].candidates(20) == driver.panel.trainer.candidates(20)
