"""The Corpus form follows the tables of options and schemes, and Export checks what it wrote."""

import json
import pickle
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import workbench as wb
from workbench import options
from workbench.options import Option, with_stated_ids
from workbench.options.syntax import INTEGER
from workbench.panel.read_back import check_reads_back
from workbench.schemes import SCHEMES, Scheme
from workbench.support.messages import collecting_warnings

TEXT = wb.load_sample().preview(6000)


def visible(fields):
    return {name for name, widget in fields.widgets.items() if widget.layout.display is None}


def open_form(drive):
    driver = drive([TEXT], views="corpus")
    return driver, driver.view("Corpus").form


def test_a_new_option_and_a_new_scheme_reach_the_form(drive, monkeypatch):
    def make_trainer(scheme, corpus, planned_vocab_size, widest_token=None):
        return wb.TextTrainer(corpus, max_token_bytes=widest_token)

    widest = Option("widest_token", INTEGER, "Widest token", "The most bytes in a token.", "any")
    monkeypatch.setitem(
        SCHEMES, "toy", Scheme("toy", "a toy", "text", lambda: SimpleNamespace(make_trainer=make_trainer), (widest,))
    )
    driver, form = open_form(drive)
    assert "widest_token" not in visible(form.settings)

    form.scheme.label = "A toy"
    assert visible(form.settings) == {"widest_token"}
    field = form.settings.widgets["widest_token"]
    assert (field.description, field.placeholder) == ("Widest token", "any")
    field.value = "2"
    driver.click("Load")
    driver.run(300)
    assert driver.panel.tokenizer.vocabulary.lengths.max() == 2
    assert "wb.make_trainer(training, 'toy', widest_token=2)" in driver.context.session.code()


def test_each_scheme_shows_its_own_options_and_starts_at_the_defaults(drive):
    _, form = open_form(drive)
    for scheme in SCHEMES.values():
        form.scheme.value = scheme.name
        assert visible(form.settings) == {option.name for option in with_stated_ids(scheme.options)} - {"base"}
        assert visible(form.reading) == {option.name for option in options.READING[scheme.domain]}
        assert form.chosen_settings() == {}


def test_fields_are_read_by_their_kind(drive):
    driver, form = open_form(drive)
    fields = form.settings.widgets
    fields["split"].label = "none"
    fields["special_tokens"].value = "<s> </s>"
    fields["word_level"].label = "no"
    fields["max_error"].value = "0.5 1e-3, 2"
    fields["order"].value = "1"
    assert form.chosen_settings() == {"split": None, "special_tokens": ["<s>", "</s>"]}
    form.scheme.value = "longest_match"
    assert form.chosen_settings() == {"word_level": False}
    form.scheme.value = "bpe"
    assert form.chosen_settings() == {"max_error": [0.5, 0.001, 2], "order": 1}
    fields["horizon"].value = "soon"
    driver.click("Load")
    assert "“Chunk (steps)” is 'soon', but must be a whole number" in driver.message


def test_a_normalizer_and_stated_ids_reach_the_run_and_its_code(drive):
    driver, form = open_form(drive)
    form.source.value = "Sample"
    form.sample.value = "languages"
    fields = form.settings.widgets
    fields["split"].label = "llama3"
    fields["normalizer"].value = "nfkc+lowercase"
    fields["special_tokens"].value = "</s>"
    fields["special_token_ids"].value = "<pad>=0 <s>=270"
    driver.click("Load")
    driver.run(300)
    tokenizer = driver.panel.tokenizer
    assert dict(tokenizer.special_tokens) == {"<pad>": 0, "<s>": 270, "</s>": 299}
    assert (tokenizer.split, tokenizer.normalizer) == ("llama3", "nfkc+lowercase")
    scope = {}
    exec(driver.context.session.code(), scope)
    assert pickle.dumps(scope["tokenizer"]) == pickle.dumps(tokenizer)


def test_a_file_is_read_with_its_options_and_so_is_the_code(drive):
    driver, form = open_form(drive)
    Path("rows.csv").write_text("the words,other\nlow lower,x\nlowest,y\n")
    form.source.value = "Path"
    form.path.value = '"rows.csv"'
    form.reading.widgets["column"].value = "the words"
    form.reading.widgets["fps"].value = "30"  # hidden, as it is for actions
    driver.click("Load")
    assert list(driver.panel.corpus) == ["low lower", "lowest"]
    assert "wb.load_text('rows.csv', column='the words')" in driver.context.session.code()


def test_a_refusal_of_a_recording_is_settled_in_the_form(drive):
    driver, form = open_form(drive)
    Path("logs/left").mkdir(parents=True)
    Path("logs/left/a.csv").write_text("1,2\n3,4\n5,7\n")
    Path("logs/b.csv").write_text("episode,task_index,x,y\n0,0,0.5,1\n0,0,1,2\n0,1,1.5,3\n0,1,2,4\n")
    form.source.value = "Path"
    form.share.value = 0
    form.scheme.value = "bpe"
    fields = form.reading.widgets
    driver.set(form.path, "logs/b.csv")
    assert "“Episode column”" in form.files.outcome.value
    driver.set(fields["episode_column"], "episode, task_index")
    assert len(form.files.episodes) == 2

    driver.set(fields["episode_column"], "")
    driver.set(form.path, "logs")
    driver.set(fields["subfolder"], "left")
    assert "“Header”" in form.files.outcome.value
    driver.set(fields["header"], "false")
    assert form.files.episodes[0].tolist() == [[1, 2], [3, 4], [5, 7]]
    driver.click("Load")
    assert "wb.load_actions('logs', header=False, subfolder='left')" in driver.context.session.code()


def test_weights_reach_the_run_and_a_wrong_group_is_told_the_right_ones(drive):
    driver = drive(wb.load_sample("languages"), held_out=0, views="corpus")
    weights = driver.view("Corpus").form.settings.widgets["weights"]
    weights.value = "hindu=5"
    driver.click("Load")
    assert "hindi.txt" in driver.message and "wb-error" in driver.context.message.value
    weights.value = "hindi.txt=5"
    driver.click("Load")
    driver.run(300)
    training, _ = wb.load_sample("languages").hold_out(0.1)
    assert driver.panel.trainer.merges == wb.TextTrainer(training, weights={"hindi.txt": 5}).train(300).merges


@pytest.mark.parametrize("name", ["rows.json.gz", "rows.arrow", "rows.parquet", "rows.tsv.bz2"])
def test_the_columns_of_any_table_are_offered(drive, name):
    driver, form = open_form(drive)
    rows = pd.DataFrame({"body": ["Grüße", "two words"], "lang": ["de", "en"]})
    writers = {
        "gz": partial(rows.to_json, orient="records", lines=True),
        "arrow": rows.to_feather,
        "parquet": rows.to_parquet,
        "bz2": partial(rows.to_csv, sep="\t", index=False),
    }
    writers[name.rpartition(".")[2]](name)
    form.source.value = "Path"
    form.share.value = 0
    driver.set(form.path, name)
    driver.act(form.files.ticks, "column body")
    driver.act(form.files.ticks, "group_by lang")
    driver.click("Load")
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
    driver = drive(corpus, views="corpus")
    trainer.tokenizer().save_pretrained("saved")
    driver.view("Corpus").tokenizer_path.value = "saved"
    driver.click("Open and train on")
    assert "Resumed" in driver.message
    assert driver.panel.trainer.step() == trainer.step()
    assert "corpus.hold_out(0.333, seed=5)" in driver.context.session.code()


@pytest.mark.parametrize("share", [0, 0.2])
def test_a_run_on_a_part_that_a_cell_split_off_resumes_and_is_written_as_code(drive, share):
    part = wb.load_sample("languages").hold_out(0.3)[0]
    driver = drive(part, held_out=share, views="corpus")
    driver.run(280)
    assert ("corpus.hold_out(0.2)" in driver.context.session.code()) == bool(share)
    driver.panel.tokenizer.save_pretrained("saved")
    driver = drive(part, views="corpus")
    driver.view("Corpus").tokenizer_path.value = "saved"
    driver.click("Open and train on")
    assert "Resumed" in driver.message


@pytest.mark.parametrize("by_group", [True, False])
def test_a_run_that_stores_no_split_resumes_by_the_share_in_the_form(drive, by_group):
    corpus = wb.load_sample("languages")
    trainer = wb.make_trainer(corpus.hold_out(0.25, by_group=by_group)[0], "longest_match").train(1200)
    driver = drive(corpus, views="corpus")
    details = trainer.tokenizer().save_pretrained("saved").with_name("workbench.json")
    saved = json.loads(details.read_bytes())
    del saved["run"]["hold_out"]
    details.write_text(json.dumps(saved))
    view = driver.view("Corpus")
    view.tokenizer_path.value = "saved"
    driver.click("Open and train on")
    assert "“Held out (%)”" in driver.message and "Resumed" not in driver.message

    view.form.share.value = 25
    driver.click("Open and train on")
    assert "Resumed" in driver.message
    assert driver.panel.trainer.step() == trainer.step()


@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match"])
def test_every_format_of_a_text_tokenizer_passes_the_check(scheme, tmp_path):
    settings = {"split": "cl100k", "special_tokens": ["<s>"], "normalizer": "nfkc+lowercase"}
    if scheme == "longest_match":
        settings = {}
    tokenizer = wb.make_trainer([TEXT], scheme, **settings).train(300).tokenizer()
    check_reads_back(tokenizer, tokenizer.save_pretrained(tmp_path / "ours"), TEXT)
    for format in tokenizer.export_formats:
        with collecting_warnings():
            path = tokenizer.export(tmp_path / format, format)
        check_reads_back(tokenizer, path, TEXT)


def test_the_check_refuses_another_tokenizers_file(tmp_path):
    text = wb.TextTrainer([TEXT]).train(270).tokenizer()
    bytes_only = wb.TextTrainer([TEXT], special_tokens=["<s>"]).tokenizer()
    quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=0)
    coarser = wb.Quantizer([[-2, 0, 2]], max_error=1, order=0)
    serializer = wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]])
    actions = wb.ActionTokenizer(quantizer, serializer)
    pairs = [
        (text, text.truncate(5)),
        (text, actions),
        (text, text.with_config(max_length=9)),
        (bytes_only, wb.TextTrainer([TEXT], normalizer="nfc", special_tokens=["<s>"]).tokenizer()),
        (bytes_only, bytes_only.with_config(bos="<s>", add_bos=True)),
        (actions, actions.truncate(0)),
        (actions, wb.ActionTokenizer(coarser, serializer)),
    ]
    for number, (tokenizer, other) in enumerate(pairs):
        with pytest.raises(ValueError, match="does not read back"):
            check_reads_back(tokenizer, other.save_pretrained(tmp_path / str(number)), TEXT)
