"""Every figure is of what it says that it measured."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from panel.contents import encoded
from panel.driver import chips, figures, links, records, words
from panel.recordings import ARM

import workbench as wb

LANGUAGES = wb.load_sample("languages")
NUMBERED = "".join(f"Line number {number}\n" for number in range(500))


@pytest.mark.parametrize("scheme", ["set_bpe", "tube", "fast"])
def test_try_shows_the_steps_that_decode_prefix_gives(drive, scheme):
    tokenizer = wb.make_trainer(ARM[:3], scheme, horizon=10).train(400).tokenizer()
    driver = drive(tokenizer, ARM[:3], views="try")
    driver.fill("Step", 45)
    ids = encoded(driver)
    for n_tokens in (0, 1, len(ids) - 1, len(ids)):
        driver.fill("Tokens arrived", n_tokens)
        n_known = len(tokenizer.decode_prefix(ids[:n_tokens], ARM[0][39]))
        assert f"{n_tokens} of {len(ids)}. Steps known: {n_known} of 10." in words(driver.card("Token by token"))
    assert n_known == 10


def test_the_errors_of_tube_are_those_of_decoding_at_the_timelines_step(drive):
    episodes = wb.load_actions([episode[:120] for episode in ARM], names=ARM.names, fps=20)
    training, held_out = episodes[:3], episodes[3:]
    driver = drive(wb.make_trainer(training, "tube").train(300), held_out, views="coverage")
    for step in (driver.panel.tokenizer.n_merges, 20):
        driver.fill("Timeline", step)
        tokenizer = driver.panel.tokenizer
        misses = np.concatenate(
            [
                tokenizer.decode(tokenizer.encode(chunk.actions, chunk.start), chunk.start) - chunk.actions
                for chunk in held_out.chunks(20)
            ]
        )
        table = records(driver.card("Errors"))
        for column, expected in [("RMS error", np.sqrt((misses**2).mean(0))), ("Worst error", abs(misses).max(0))]:
            assert [float(row[column]) for row in table] == pytest.approx(expected, rel=0.006)
        assert f"{np.sqrt((misses**2).mean()):.3g} RMS error" in words(driver.card("At this step"))


@pytest.mark.parametrize(("scheme", "bound"), [("fast", None), ("tube", None), ("tube", 0.02)])
def test_the_rate_chart_calls_a_bound_given_only_if_it_was(drive, scheme, bound):
    driver = drive(ARM[:2].with_dimensions(["x", "y"]), held_out=0, views=["corpus", "compare"])
    driver.fill("Scheme", scheme)
    driver.say_purpose("policy")
    if bound:
        driver.fill("Error bound", bound)
    driver.click("Start")
    driver.tab("Compare")
    driver.fill("to size", 300)
    driver.click("Measure")
    card = driver.card("Rate against distortion")
    assert figures(card) and "your bound" not in str(figures(card))
    assert ("the one that was given" in words(card)) == bool(bound)


def add(driver, name, tokenizer):
    tokenizer.save_pretrained(name)
    driver.fill("Another tokenizer's folder, file or hub name", name)
    driver.click("Add")


@pytest.mark.parametrize("other", ["other names", "other units", "fewer dimensions", "text"])
def test_another_robots_tokenizer_is_not_ranked(drive, other):
    corpus = {
        "other names": wb.load_actions(list(ARM), names=list("abcdefg"), fps=20),
        "other units": wb.load_actions([episode / 100 + 5 for episode in ARM], names=ARM.names, fps=20),
        "fewer dimensions": ARM.with_dimensions(["x", "y"]),
        "text": ["some text"],
    }[other]
    driver = drive(wb.make_trainer(ARM).train(150), views="compare")
    add(driver, "foreign", wb.make_trainer(corpus).tokenizer())
    add(driver, "own", wb.make_trainer(ARM, "bpe").tokenizer())
    assert [each["Name"] for each in records(driver.card("Tokenizers"))] == ["this step", "own"]
    assert "“foreign” is not ranked: " in words(driver.card("Tokenizers"))
    for title in ("Compression", "Vocabulary overlap", "The same sample"):
        assert "own" in str(driver.card(title)) and "foreign" not in str(driver.card(title))


def test_compare_ends_in_a_sentence_on_the_measured_data(drive):
    driver = drive(LANGUAGES, views="compare")
    driver.run(300)
    training, held_out = LANGUAGES.hold_out(0.1)
    larger = wb.TextTrainer(training).train(400).tokenizer()
    add(driver, "larger", larger)
    n_own, n_larger = (sum(len(each.encode(text)) for text in held_out) for each in (driver.panel.tokenizer, larger))
    verdict = words(driver.card("Tokenizers").select_one(".wb-verdict"))
    assert "“larger” gives the shortest" in verdict and f"“this step” needs {n_own / n_larger - 1:.1%} more" in verdict
    assert words(driver.card("Tokenizers")).endswith(verdict)


@pytest.mark.parametrize("is_other", [False, True])
def test_uses_are_counted_where_examples_are_found(drive, is_other):
    other = wb.load_text(LANGUAGES.files[2:4])
    driver = drive(wb.load_text(LANGUAGES.files[:3]), other if is_other else None, views="tree")
    driver.run(500)
    corpus = other if is_other else driver.panel.corpus
    uses = Counter(id for text in corpus for id in driver.panel.tokenizer.encode(text))
    driver.fill("Sort", "Most used")
    assert [int(row["Uses"].replace(",", "")) for row in records(driver.card("Vocabulary"))] == [
        count for _, count in uses.most_common(12)
    ]
    ids = range(256, 500, 25)
    assert {bool(uses[id]) for id in ids} == {True, False}
    for id in ids:
        driver.fill("Search", f"id:{id}")
        assert records(driver.card("Vocabulary"))[0]["Uses"] == str(uses[id])
        driver.click(driver.card("Vocabulary").select_one("tr[data-action]"))
        assert len(driver.card("Examples").select("[data-action]")) == min(uses[id], 6)


@pytest.mark.parametrize("case", ["no share", "too small", "a trainer", "tasks"])
def test_groups_are_not_compared_on_what_was_trained_on(drive, case):
    given = {"too small": {"en": ["one"], "de": ["eins"]}, "a trainer": wb.TextTrainer(LANGUAGES), "tasks": ARM}
    driver = drive(given.get(case, LANGUAGES), held_out=0.1 if case == "too small" else 0)
    driver.click("Step")
    assert "Measured on the training data itself" in driver.subject and driver.card("Cost by group") is None
    driver.tab("Coverage")
    card = driver.card("By group")
    assert "nothing was held out" in words(card) and not card.table and not figures(card)
    driver.tab("Compare")
    assert not {"Worst served", "Gini index"} & records(driver.card("Tokenizers"))[0].keys()
    driver.tab("Export")
    driver.fill("Table", "groups")
    driver.click("Write CSV")
    assert "nothing was held out" in driver.error and not Path("tokenizer").exists()


def test_groups_are_counted_on_their_held_out_parts(drive):
    driver = drive(LANGUAGES, views="coverage")
    driver.run(400)
    encode, groups = driver.panel.tokenizer.encode, LANGUAGES.hold_out(0.1)[1].groups
    expected = {group: str(sum(len(encode(text)) for text in part)) for group, part in groups.items()}
    assert {row["Group"]: row["Tokens"] for row in records(driver.card("By group"))} == expected


def test_a_typed_escape_is_not_drawn_as_a_byte(drive):
    typed = r"\xde\xad\xbe\xef"
    tokenizer = wb.TextTrainer([typed], split="o200k").train(265).tokenizer()
    driver = drive(tokenizer, [typed], views="try")
    driver.fill("Your text", typed)
    assert encoded(driver) == tokenizer.encode(typed) and len(encoded(driver)) == 4
    assert "4 Tokens 16 Characters 4 Bytes per token" in words(driver.card("Encode"))
    assert not {"\u07ad", "\ufffd"} & set(driver.page.text) and "Decoded" not in words(driver.card("Encode"))


@pytest.mark.thorough
def test_the_replay_of_llama_3_starts_from_bytes_and_ends_in_its_encoding(drive, model_files):
    tokenizer, text = wb.load_tokenizer(model_files("llama3")), "in Việt Nam"
    driver = drive(tokenizer, views="try")
    driver.fill("Your text", text)
    first = chips(driver.card("Merge by merge"))
    assert list(map(tokenizer.token_bytes, first)) == [bytes([byte]) for byte in text.encode()]
    assert f"The atoms: {len(first)} tokens" in words(driver.card("Merge by merge"))
    driver.fill("Replay", driver.control("Replay")["max"])
    assert chips(driver.card("Merge by merge")) == tokenizer.encode(text)


@pytest.mark.thorough
def test_mistral_is_read_in_its_own_terms(drive, model_files):
    tokenizer = wb.load_tokenizer(model_files("mistral-v1"))
    driver = drive(tokenizer, ["over the moon"], views=["tree", "coverage"])
    for typed in ("▁the", "␣the", " the"):
        driver.fill("Search", typed)
        assert links(driver.card("Vocabulary"))[0] == tokenizer.encode("the")[0]
    driver.click(driver.card("Vocabulary").select_one("tr[data-action]"))
    assert driver.card("Examples").select_one(".wb-example").text == "…over the moon…"

    driver.tab("Coverage")
    names = tokenizer.vocabulary.names
    n_atoms = sum(len(name) == 1 for name in names.values()) + 256
    assert f"{n_atoms:,} atoms" in words(driver.card("Tokens that earn little"))
    unused = links(driver.card("Tokens that earn little").find(attrs={"aria-label": "unused"}))
    assert unused and all(len(names[id]) > 1 for id in unused)


@pytest.mark.parametrize("share", [0, 0.2])
def test_a_tokenizers_own_training_text_is_not_taken_for_unseen(drive, share):
    tokenizer = wb.TextTrainer(LANGUAGES.hold_out(share)[0] if share else LANGUAGES).train(900).tokenizer()
    driver = drive(tokenizer, LANGUAGES, views="coverage")
    assert "the training data itself" in driver.subject and not figures(driver.card("By group"))
    stranger = wb.TextTrainer(wb.load_sample()).train(300).tokenizer()
    assert figures(drive(stranger, LANGUAGES, views="coverage").card("By group"))


def test_compare_says_which_tokenizer_has_seen_the_measured_text(drive):
    driver = drive(LANGUAGES, held_out=0, views=["corpus", "compare"])
    driver.run(900)
    for share in (10, 10):
        driver.fill("Held out (%)", share)
        driver.click("Start")
        driver.click("Keep it for Compare")
        driver.run(800)
    driver.tab("Compare")
    card = words(driver.card("Tokenizers"))
    assert card.count("which flatters it") == 1 and "“byte, 900” was trained on that data" in card
    assert "Gini" not in card


def test_a_cells_second_corpus_is_unseen_only_if_it_lacks_the_training_text(drive):
    training, held_out = LANGUAGES.hold_out(0.2)
    trainer = wb.TextTrainer(training).train(900)
    apart = drive(trainer, held_out, views="coverage")
    assert "on the training part of 8 files" in apart.subject and "on the held-out part of 8 files" in apart.subject
    assert figures(apart.card("By group"))
    whole = drive(trainer, LANGUAGES, views="coverage")
    assert "the training data included" in whole.subject and not figures(whole.card("By group"))


def test_a_part_of_a_split_is_unseen_only_by_a_run_on_the_other_part(drive):
    training, held_out = LANGUAGES.hold_out(0.2)
    again = wb.load_sample("languages").hold_out(0.2)[1]
    other_draw = LANGUAGES.hold_out(0.2, seed=1)[1]
    pairs = [(training, again), (LANGUAGES, held_out), (LANGUAGES, training), (training, other_draw)]
    is_seen = ["the training data included" in drive(*pair, views="train").subject for pair in pairs]
    assert is_seen == [False, True, True, True]


def test_a_saved_run_with_the_same_split_is_not_accused_of_having_seen_it(drive):
    driver = drive(LANGUAGES)
    driver.run(400)
    driver.save("saved")
    driver.tab("Compare")
    driver.fill("Another tokenizer's folder, file or hub name", "saved")
    driver.click("Add")
    card = words(driver.card("Tokenizers"))
    assert "trained on 90% of" in card and "flatters" not in card


@pytest.mark.parametrize(
    ("kind", "field", "first", "second", "is_seen"),
    [("Path", "File, folder or glob", "books", "./books/", True), ("Paste", "Text", NUMBERED, NUMBERED.upper(), False)],
    ids=["one folder", "two texts"],
)
def test_what_a_run_has_seen_does_not_go_by_the_name_of_its_data(drive, kind, field, first, second, is_seen):
    Path("books").mkdir()
    Path("books/a.txt").write_text(NUMBERED)
    driver = drive(views=["corpus", "compare"])
    for location, share in ((first, 0), (second, 10)):
        driver.tab("Set up")
        driver.click(kind)
        driver.fill(field, location)
        driver.fill("Held out (%)", share)
        driver.click("Start")
        driver.tab("Compare")
        driver.click("Keep this step")
    assert ("flatters" in words(driver.card("Tokenizers"))) == is_seen


def test_tokens_per_chunk_are_of_whole_chunks(drive):
    episodes = wb.load_actions([episode[:25] for episode in wb.load_sample("actions")], fps=30)
    tokenizer = wb.make_trainer(episodes, "fast", horizon=20).train(600).tokenizer()
    mean = np.mean([len(tokenizer.encode(chunk.actions)) for chunk in episodes.chunks(20)])
    assert f"{mean:.1f} Tokens per chunk" in words(drive(tokenizer, episodes, views="coverage").card("At this step"))


@pytest.mark.parametrize("size", [400, 1200])
def test_a_token_with_a_negative_id_has_no_length_and_no_descendants(drive, size):
    driver = drive(wb.make_trainer(wb.load_sample(), "longest_match").train(size), views="tree")
    driver.fill("Search", "UNK")
    driver.click(driver.card("Vocabulary").select("tr[data-action]")[0])
    assert "id -999 · a special or added token" in words(driver.card("Tree"))
    assert "No token is built from it" in words(driver.card("Built from it"))
