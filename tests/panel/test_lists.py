"""Lists are whole, and lead from view to view."""

import json
import re

import numpy as np
import pytest
from panel.contents import words

import workbench as wb
from workbench.analysis.display import table_html


def linked(paged):
    return [int(id) for id in re.findall(r'data-action="(\d+)"', paged.items.value)]


def all_pages(paged):
    ids = linked(paged)
    while not paged.next.disabled:
        paged.turn(1)
        ids += linked(paged)
    return ids


def shown_view(driver):
    return driver.panel._tabs.titles[driver.panel._tabs.selected_index]


def test_from_a_dead_token_to_its_tree_and_from_an_example_to_try(drive):
    driver = drive(wb.load_sample("prose"))
    driver.run(3000)
    uses = wb.analysis.vocabulary(driver.panel.tokenizer, wb.load_sample("prose")).query("rank > 0")
    rare = driver.view("Coverage").wasted["rare"]
    ids = all_pages(rare)
    assert len(ids) > 40
    assert ids == uses.query("status == 'used' and uses < 5")["id"].tolist()[::-1]

    driver.act(rare.items, str(ids[-1]))
    assert shown_view(driver) == "Merge tree"
    tree = driver.view("Merge tree")
    assert f"id {ids[-1]} ·" in tree.about.value
    driver.act(tree.examples, "0")
    assert shown_view(driver) == "Try"
    assert re.search(rf'title="id {ids[-1]}" style="[^"]*outline', driver.view("Try").chips.value)


def test_search_finds_special_tokens_and_unknown_counts_are_blank(drive):
    driver = drive(wb.TextTrainer(["low lower"], special_tokens=["<|end|>"]).train(259))
    tree = driver.view("Merge tree")
    driver.set(tree.search, "end|")
    id = driver.panel.tokenizer.special_tokens["<|end|>"]
    assert words(tree.vocabulary.items).endswith(f"{id} <|end|> – – –")
    driver.act(tree.vocabulary.items, str(id))
    assert "a special or added token" in tree.about.value
    driver.set(tree.search, "id:97")
    assert words(tree.vocabulary.items).endswith("97 a 1 – –")


def test_try_draws_with_dropout_as_the_library_does(drive):
    driver = drive(wb.TextTrainer(wb.load_sample("prose")).train(600), views="try")
    view = driver.view("Try")
    view.text.value, view.seed.value = "one of the other reasons", 3
    driver.set(view.dropout, 0.5)
    ids = [int(id) for id in re.findall(r'title="id (\d+)"', view.drawn.value)]
    tokenizer = driver.panel.tokenizer
    assert ids == tokenizer.encode(view.text.value, dropout=0.5, seed=3) != tokenizer.encode(view.text.value)


@pytest.mark.parametrize(("scheme", "horizon"), [("set_bpe", None), ("bpe", 20), ("fast", 20), ("tube", 20)])
def test_an_example_opens_in_try_with_its_token_and_its_start(drive, scheme, horizon):
    episodes = wb.load_sample("actions")[:6]
    trainer = wb.make_trainer(episodes, scheme, horizon=horizon, planned_vocab_size=700).train(700)
    tokenizer = trainer.tokenizer()
    id = int(wb.analysis.coverage(tokenizer, episodes)["id"].iloc[40])
    examples = wb.analysis.examples(tokenizer, id, episodes, 6)
    episode, step = examples[["episode", "step"]].iloc[-1]

    driver = drive(trainer)
    tree = driver.view("Merge tree")
    tree.choose(str(id))
    driver.settle()
    assert tree.vocabulary.items.value.count("<svg") == 12
    driver.act(tree.examples, str(len(examples) - 1))
    view = driver.view("Try")
    assert re.search(rf'data-action="{id}"[^>]*><code class="wb-picture wb-marked"', view.pictures.items.value)

    first = step - step % horizon if horizon else 0
    start = episodes[episode][max(first - 1, 0)]
    assert ("not needed" if scheme == "fast" else str(start.tolist())) in view.chips.value
    actions = episodes[episode][first:][:horizon]
    actions = np.pad(actions, ((0, (horizon or len(actions)) - len(actions)), (0, 0)), "edge")
    assert json.loads(words(view.ids)) == list(tokenizer.encode(actions, start))


def test_tasks_are_compared_on_training_episodes_alone(drive):
    driver = drive(wb.load_sample("actions"), held_out=0.2)
    driver.run(600)
    view = driver.view("Coverage")
    groups = wb.analysis.by_group(driver.panel.tokenizer, driver.context.session.data.training)
    assert len(groups) > 1
    assert all(f"{row.group} {row.n_tokens:,} " in words(view.group_table.items) for row in groups.itertuples())


def test_schemes_are_compared_on_the_terms_of_the_run(drive):
    episodes = wb.load_actions([episode[::2, 4:] for episode in wb.load_sample("actions")[:5]])
    terms = {"horizon": 10, "max_error": 0.02, "needs_start": False, "angles": [1], "binary": {2: 0.5}}
    driver = drive(wb.make_trainer(episodes, "tube", **terms))
    driver.toolbar.size.value = 200
    view = driver.view("Compare")
    driver.click("Measure")
    with pytest.warns(UserWarning, match="left out: FAST"):
        rates = wb.analysis.rate_distortion(episodes, vocab_size=200, **terms)
    assert view.rates.value.endswith(table_html(rates))


def test_a_shared_token_earns_little_only_if_no_robot_uses_it(drive):
    arm = wb.load_sample("actions")[:6]
    robots = {"gantry": wb.load_actions([episode[:, :3] for episode in arm], fps=20), "arm": arm}
    trainer = wb.make_trainer(robots, "tube").train(200)
    uses = np.zeros(200, int)
    for name, episodes in robots.items():
        for chunk in episodes.chunks(20):
            np.add.at(uses, trainer.tokenizer().for_robot(name).encode(chunk.actions, chunk.start), 1)
    view = drive(trainer).view("Coverage")
    assert sorted(id for each in view.wasted.values() for id in all_pages(each)) == np.flatnonzero(uses < 5).tolist()
    assert "of gantry and arm" in view.wasted_note.value and "of gantry alone" in view.figures.value


@pytest.mark.parametrize(
    ("scheme", "shown"), [("bpe", "a column for each dimension"), ("fast", "coefficients"), ("tube", "error bounds")]
)
def test_train_has_the_key_to_its_own_schemes_pictures(drive, scheme, shown):
    trainer = wb.make_trainer(wb.load_sample("actions")[:2], scheme)
    assert shown in drive(trainer, views="train").view("Train").key.value


def test_the_code_holds_out_the_very_share_that_the_panel_did(drive):
    episodes = wb.load_actions([episode[:20] for episode in wb.load_sample("actions")[:15]])
    driver = drive(episodes, held_out=1 / 6, views="export")
    namespace = {"episodes": episodes}
    exec(driver.context.session.code().replace("...", "episodes"), namespace)
    assert len(namespace["training"]) == len(driver.context.session.data.training)
