"""The set-up follows the tables of options and schemes, and what it is given reaches the run and its code."""

import json
import pickle
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from panel.contents import same
from panel.driver import words

import workbench as wb
from workbench import options
from workbench.options import Option
from workbench.options.syntax import INTEGER
from workbench.panel.setup.preview import preview
from workbench.schemes import SCHEMES, Scheme

TEXT = wb.load_sample().preview(6000)
ARM = wb.load_sample("actions")[:4].with_dimensions(["x", "y", "z"])
VIEWS = ["corpus", "export"]


@pytest.fixture
def driver(drive):
    return drive([TEXT], held_out=0, views=VIEWS)


def test_a_new_option_and_a_new_scheme_reach_the_form(drive, monkeypatch):
    def make_trainer(scheme, corpus, planned_vocab_size, widest_token=None):
        return wb.TextTrainer(corpus, max_token_bytes=widest_token)

    widest = Option("widest_token", INTEGER, "The most bytes in a token.", "any", label="Widest token")
    monkeypatch.setitem(
        SCHEMES, "toy", Scheme("toy", "a toy", "text", lambda: SimpleNamespace(make_trainer=make_trainer), (widest,))
    )
    driver = drive([TEXT], views=VIEWS)
    assert driver.control("Widest token") is None

    assert driver.control("Scheme").find(value="toy").text == "A toy"
    driver.fill("Scheme", "toy")
    assert driver.labels("3. Settings") == ["Scheme", "Widest token", "More, as Python"]
    assert driver.control("Widest token")["placeholder"] == "any"
    driver.fill("Widest token", 2)
    driver.click("Start")
    driver.run(300)
    assert driver.panel.tokenizer.vocabulary.lengths.max() == 2
    assert "wb.make_trainer(training, 'toy', widest_token=2)" in driver.code()


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
def test_each_scheme_shows_its_own_options_with_their_help_and_starts_at_the_defaults(drive, scheme):
    corpus = [TEXT] if scheme.domain == "text" else ARM
    driver = drive(corpus, held_out=0, views=VIEWS)
    driver.fill("Scheme", scheme.name)
    shown = [option for option in scheme.options if option.label]
    purpose = ["What is it for?"] * (scheme.domain == "actions")
    assert driver.labels("3. Settings") == [*purpose, "Scheme", *(option.label for option in shown), "More, as Python"]
    assert all(option.help in words(driver.card("3. Settings")) for option in shown)
    if purpose:
        driver.say_purpose("policy" if scheme.name == "fast" else "own")
    driver.click("Start")
    assert "Started" in driver.message
    assert same(driver.panel.tokenizer, wb.make_trainer(corpus, scheme.name).tokenizer())


@pytest.mark.parametrize("domain", ["text", "actions"])
def test_a_table_has_the_fields_for_reading_its_domain(driver, domain):
    Path("rows.csv").write_text("name,episode,x\n" + "a,0,0.5\nb,0,1.5\na,1,2.5\nb,1,3.5\n" * 3)
    driver.choose_path("rows.csv")
    driver.fill("Read it as", domain)
    every = {option.label for group in options.READING.values() for option in group if option.label}
    own = {option.label for option in options.READING[domain] if option.label}
    in_the_table = {"Column"} if domain == "actions" else set()
    assert every & set(driver.labels("1. Data")) == own - in_the_table


def test_fields_are_read_by_their_kind_and_only_while_they_are_on_show(driver):
    driver.fill("Split", "none")
    driver.fill("Special tokens", "<s> </s>")
    driver.click("Start")
    assert "make_trainer(training, 'byte', split=None, special_tokens=['<s>', '</s>'])" in driver.code()
    driver.tab("Set up")
    driver.fill("Scheme", "longest_match")
    driver.fill("Learn from words", "false")
    driver.click("Start")
    assert "make_trainer(training, 'longest_match', word_level=False)" in driver.code()

    driver.choose_sample("actions")
    driver.fill("Scheme", "bpe")
    driver.say_purpose("own")
    driver.fill("Error bound", "0.5, 1e-3, 2, 1, 1, 1, 1")
    driver.fill("More, as Python", "order=1")
    driver.click("Start")
    assert "make_trainer(training, 'bpe', order=1, max_error=[0.5, 0.001, 2, 1, 1, 1, 1])" in driver.code()
    driver.tab("Set up")
    driver.fill("Chunk (steps)", "soon")
    driver.click("Start")
    assert "“Chunk (steps)” is 'soon', but must be a whole number" in driver.error


def test_a_normalizer_and_stated_ids_reach_the_run_and_its_code(driver):
    driver.choose_sample("languages")
    driver.fill("Split", "llama3")
    driver.fill("More, as Python", "normalizer='nfkc+lowercase', special_tokens={'<pad>': 0, '<s>': 270, '</s>': None}")
    driver.click("Start")
    driver.run(300)
    tokenizer = driver.panel.tokenizer
    assert dict(tokenizer.special_tokens) == {"<pad>": 0, "<s>": 270, "</s>": 299}
    assert (tokenizer.split, tokenizer.normalizer) == ("llama3", "nfkc+lowercase")
    assert pickle.dumps(driver.run_code()["tokenizer"]) == pickle.dumps(tokenizer)


def test_a_file_is_read_with_its_options_and_so_is_the_code(driver):
    Path("rows.csv").write_text("the words,other,x\nlow lower,x,0.5\nlowest,y,1.5\n")
    driver.choose_path('"rows.csv"')
    driver.fill("Read it as", "actions")
    driver.fill("Steps per second", 30)
    driver.fill("Read it as", "text")
    driver.fill("Column", "the words")
    driver.click("Start")
    assert list(driver.panel.corpus) == ["low lower", "lowest"]
    assert "wb.load_text('rows.csv', column='the words')" in driver.code()


def test_a_refusal_of_a_recording_is_settled_in_the_form(driver):
    Path("logs/left").mkdir(parents=True)
    Path("logs/left/a.csv").write_text("1,2\n3,4\n5,7\n")
    Path("logs/b.csv").write_text("episode,task_index,x,y\n0,0,0.5,1\n0,0,1,2\n0,1,1.5,3\n0,1,2,4\n")
    driver.choose_path("logs/b.csv")
    driver.fill("Scheme", "bpe")
    driver.say_purpose("own")
    assert "episode_column=['episode', 'task_index']" in driver.doubts
    driver.fill("More, as Python", "episode_column=['episode', 'task_index']")
    assert "It has 2 episodes" in words(driver.card("1. Data"))

    driver.choose_path("logs")
    driver.fill("More, as Python", "subfolder='left'")
    assert "header=False" in driver.doubts
    driver.fill("More, as Python", "subfolder='left', header=False")
    assert list(driver.dimensions.values()) == ["1 to 5", "2 to 7"]
    driver.click("Start")
    assert driver.panel.corpus[0].tolist() == [[1, 2], [3, 4], [5, 7]]
    assert driver.run_code()["corpus"][0].tolist() == [[1, 2], [3, 4], [5, 7]]


def test_weights_reach_the_run_and_a_wrong_group_is_told_the_right_ones(drive):
    driver = drive(wb.load_sample("languages"), views="corpus")
    driver.fill("More, as Python", "weights={'hindu': 5}")
    driver.click("Start")
    assert "hindi.txt" in driver.error
    driver.fill("More, as Python", "weights={'hindi.txt': 5}")
    driver.click("Start")
    driver.run(300)
    training, _ = wb.load_sample("languages").hold_out(0.1)
    assert driver.panel.trainer.merges == wb.TextTrainer(training, weights={"hindi.txt": 5}).train(300).merges


@pytest.mark.parametrize("name", ["rows.json.gz", "rows.arrow", "rows.parquet", "rows.tsv.bz2"])
def test_the_columns_of_any_table_are_offered(driver, name):
    rows = pd.DataFrame({"body": ["Grüße", "two words"], "lang": ["de", "en"]})
    writers = {
        "gz": partial(rows.to_json, orient="records", lines=True),
        "arrow": rows.to_feather,
        "parquet": rows.to_parquet,
        "bz2": partial(rows.to_csv, sep="\t", index=False),
    }
    writers[name.rpartition(".")[2]](name)
    driver.choose_path(name)
    driver.fill("Column", "body")
    driver.fill("Group by column", "lang")
    driver.click("Start")
    assert {group: list(part) for group, part in driver.panel.corpus.groups.items()} == {
        "de": ["Grüße"],
        "en": ["two words"],
    }


@pytest.mark.parametrize(
    ("sample", "scheme", "settings"),
    [
        ("actions", "tube", {}),
        ("actions", "fast", {}),
        ("languages", "char", {}),
        ("languages", "longest_match", {}),
        ("languages", "byte", {"temperature": 0.3}),
    ],
)
def test_a_run_of_any_kind_resumes_by_the_split_that_it_stores(drive, sample, scheme, settings):
    corpus = wb.load_sample(sample)
    trainer = wb.make_trainer(corpus.hold_out(0.333, seed=5)[0], scheme, **settings)
    trainer.train(trainer.vocab_size + 30)
    driver = drive(corpus, views=VIEWS)
    trainer.tokenizer().save_pretrained("saved")
    driver.start_from("A saved run", "saved")
    assert "Resumed" in driver.message
    assert ("14 held-out episodes" if sample == "actions" else "held-out 33.3%") in driver.subject
    assert driver.panel.trainer.step() == trainer.step()
    assert "corpus.hold_out(0.333, seed=5)" in driver.code()


@pytest.mark.parametrize("share", [0, 0.2])
def test_a_run_on_a_part_that_a_cell_split_off_resumes_and_is_written_as_code(drive, share):
    part = wb.load_sample("languages").hold_out(0.3)[0]
    driver = drive(part, held_out=share, views=VIEWS)
    driver.run(280)
    assert ("corpus.hold_out(0.2)" in driver.code()) == bool(share)
    trained = driver.panel.tokenizer
    assert same(driver.run_code(corpus=part)["tokenizer"], trained)
    trained.save_pretrained("saved")
    driver = drive(part, views=VIEWS)
    driver.start_from("A saved run", "saved")
    if not share:  # The run stores the cell's split, which has been made already.
        assert "put 0 in “Held out (%)”" in driver.error
        driver.fill("Held out (%)", 0)
        driver.click("Start")
    assert "Resumed" in driver.message
    assert same(driver.run_code(corpus=part)["tokenizer"], trained)


@pytest.mark.parametrize("by_group", [True, False])
def test_a_run_that_stores_no_split_resumes_by_the_share_in_the_form(drive, by_group):
    corpus = wb.load_sample("languages")
    trainer = wb.make_trainer(corpus.hold_out(0.25, by_group=by_group)[0], "longest_match").train(1200)
    driver = drive(corpus, views="corpus")
    details = trainer.tokenizer().save_pretrained("saved").with_name("workbench.json")
    saved = json.loads(details.read_bytes())
    del saved["run"]["hold_out"]
    details.write_text(json.dumps(saved))
    driver.start_from("A saved run", "saved")
    assert "“Held out (%)”" in driver.error

    driver.fill("Held out (%)", 25)
    driver.fill("More, as Python", "" if by_group else "by_group=False")
    driver.click("Start")
    assert "Resumed" in driver.message
    assert driver.panel.trainer.step() == trainer.step()


def test_a_folder_of_numbers_in_text_files_is_offered_as_it_would_be_read(tmp_path):
    (tmp_path / "a.txt").write_text("1.5 2.5\n3.5 4.5\n")
    assert preview(str(tmp_path)).domains == ("text",)
    assert preview(str(tmp_path / "a.txt")).domains[0] == "actions"
