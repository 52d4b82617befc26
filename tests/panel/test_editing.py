"""Opening real models in the panel, editing them, and trying them."""

import json
import re

import pytest
from panel.contents import visit_every_view, words

import workbench as wb

pytestmark = [pytest.mark.thorough, pytest.mark.filterwarnings("ignore:.*lacks")]


def open_model(drive, path, **fields):
    """On the sample of languages."""
    driver = drive(held_out=0)
    view = driver.view("Corpus")
    view.form.sample.value = "languages"
    driver.click("Load")
    view.tokenizer_path.value = str(path)
    for name, value in fields.items():
        view.opening.widgets[name].value = value
    driver.click("Open")
    return driver, view


def from_code(driver):
    scope = {}
    exec(driver.context.session.code(), scope)
    return scope["tokenizer"]


def same(first, second):
    return first._saved_form() == second._saved_form()


@pytest.fixture
def small(drive):
    tokenizer = wb.TextTrainer(wb.load_sample(), special_tokens=["<e>"]).train(400).tokenizer()
    tokenizer.save_pretrained("small")
    return tokenizer


@pytest.mark.parametrize("name", ["whisper-tiny", "ModernBERT-base", "llama3", "mistral-v3"])
def test_every_view_draws_a_real_model(drive, model_files, name):
    visit_every_view(drive(wb.load_tokenizer(model_files(name)), wb.load_sample("languages")))


@pytest.mark.parametrize(("name", "format"), [("roberta-base", "huggingface"), ("mistral-v1", "huggingface")])
def test_edits_follow_one_another_and_so_does_the_code(drive, model_files, name, format):
    driver, _ = open_model(drive, model_files(name))
    opened = driver.panel.tokenizer
    training, held_out = wb.load_sample("languages").hold_out(0.1)
    view = driver.view("Edit")
    view.size.value = 2000 if name == "roberta-base" else 5000
    view.keep.value = "␣whale id:9000" if name == "roberta-base" else "␣ocean id:9000"
    driver.click("Prune it")
    kept = [view.keep.value.split()[0].replace("␣", " "), 9000]
    expected, _ = opened.prune(training, view.size.value, keep=kept)

    view.n_new.value = 50
    driver.click("Extend it")
    expected = wb.TextTrainer(training, base=expected).train(expected.vocab_size + 50).tokenizer()
    view.special.value = "<|tool|> <|pad|>"
    driver.click("Add them")
    assert "kept for Compare" in driver.message and same(*driver.panel.kept.values(), expected)
    view.config.widgets["pad"].value = "<|pad|>"
    view.config.widgets["add_bos"].value = False
    view.config.widgets["max_length"].value = "64"
    driver.click("Set them")
    expected = expected.with_special_tokens(["<|tool|>", "<|pad|>"])
    expected = expected.with_config(pad="<|pad|>", add_bos=False, max_length=64)
    assert same(driver.panel.tokenizer, expected), driver.message
    assert same(from_code(driver), expected)

    assert f"Vocabulary {opened.vocab_size:,} {expected.vocab_size:,} " in words(view.settings)
    changes = wb.analysis.retokenization(opened, expected, held_out)
    row = f"The held-out data {changes.document_share:.1%} {changes.token_share:.1%} {changes.n_tokens_before:,} "
    assert row in words(view.changes.content) and "A sample of English prose" in words(view.changes.content)
    driver.view("Export").format.value = format
    driver.click("Save")
    assert "reloaded and checked" in driver.message

    driver.view("Edit")
    for _ in range(4):
        driver.click("Undo")
    assert driver.panel.tokenizer is opened and view.changes.widget.layout.display == "none"
    assert view.config.widgets["add_bos"].value


def test_a_run_outlasts_an_edit_and_its_undoing_asks(drive):
    driver = drive(held_out=0)
    driver.run(300)
    trainer = driver.panel.trainer
    driver.set(driver.toolbar.timeline, 20)
    view = driver.view("Edit")
    view.n_new.value = 5
    driver.click("Extend it")
    assert same(from_code(driver), driver.panel.tokenizer) and driver.panel.tokenizer.n_merges == 25
    assert "The whole corpus 100.0%" in words(driver.view("Train").changes.content)
    driver.view("Edit")
    driver.click("Undo")
    driver.answer("Discard it")
    assert driver.panel.trainer is trainer and (trainer.n_merges, driver.panel.tokenizer.n_merges) == (44, 20)


def test_open_takes_the_librarys_keywords_and_keeps_its_warnings_in_view(drive, small):
    with pytest.warns(UserWarning, match="no place for the split"):
        small.export("repository/inner", "tiktoken")
    driver, view = open_model(drive, "repository", subfolder="inner")
    assert "is no rank file that we know" in driver.message
    driver.click("Back")
    assert driver.message == "" and "is no rank file that we know" in words(view.opened)

    view.opening.widgets["split"].value = r"regex:(?i)\w+"
    view.opening.widgets["special_token_ids"].value = "<end>=500"
    driver.click("Open")
    tokenizer = driver.panel.tokenizer
    assert (tokenizer.split.pattern, dict(tokenizer.special_tokens)) == (r"(?i)\w+", {"<end>": 500})
    assert view.opened.value == "" and same(from_code(driver), tokenizer)
    view.opening.widgets["revision"].value = "v2"
    driver.click("Open")
    assert "“Revision” ('v2') is for a name on the hub" in driver.message


def test_a_new_role_is_not_added_to_texts_unless_ticked(drive, small):
    driver, _ = open_model(drive, "small")
    fields = driver.view("Edit").config.widgets
    fields["eos"].value = "<e>"
    driver.click("Set them")
    assert (driver.panel.tokenizer.eos_id, driver.panel.tokenizer.encode("a", add_special_tokens=True)) == (399, [97])


def test_errors_speak_of_the_form_and_change_nothing(drive, small):
    driver, _ = open_model(drive, "small")
    opened = driver.panel.tokenizer
    view = driver.view("Edit")
    for widget, value, label, message in [
        (view.size, 401, "Prune it", "“Prune to size” is 401, outside 257–400"),
        (view.special_ids, "<x>=65", "Add them", "the id 65 belongs to 'A'"),
        (view.config.widgets["add_bos"], True, "Set them", "“Add BOS” needs a token to add; name one with “BOS”"),
        (view.config.widgets["bos"], "<b>", "Set them", "“BOS” is '<b>', which is no special token"),
    ]:
        widget.value = value
        driver.click(label)
        assert message in driver.message and driver.panel.tokenizer is opened
    assert not driver.context.session.can_undo


def test_try_shows_each_stage(drive, model_files):
    driver, _ = open_model(drive, model_files("ModernBERT-base"))
    view = driver.view("Try")
    driver.set(view.text, "Cafe\u0301[SEP]!")
    ids = json.loads(words(view.ids))
    assert words(view.chips).startswith("Added tokens 7 special, 109 not special Cafe\u0301 [SEP] ! ")
    assert "Normalized NFC Café[SEP]! Pieces gpt2 Café [SEP] ! Merges" in words(view.chips)
    assert f"[CLS] 50281 the {len(ids)} above [SEP] 50282 Decoded" in words(view.chips)


def test_try_marks_where_tokenizers_differ(drive, small):
    wb.ByteTokenizer().save_pretrained("bytes")
    driver, _ = open_model(drive, "small")
    view = driver.view("Try")
    view.text.value = "q theq"
    view.mode.value = "Side by side"
    view.path.value = "bytes"
    driver.click("Add")
    assert re.findall(r"outline[^>]*>(.*?)<", view.others.value) == ["␣the", "␣", "t", "h", "e"]
    driver.act(view.others, "bytes")
    assert "outline" not in view.others.value and driver.panel.kept == {}


def test_edits_are_not_dropped_without_a_question(drive, small):
    driver, _ = open_model(drive, "small")
    driver.view("Edit").special.value = "<pad>"
    driver.click("Add them")
    driver.view("Corpus")
    driver.click("Load")
    assert "drops the edits of this tokenizer" in driver.message
    driver.answer("Keep it for Compare")
    assert [set(each.special_tokens) for each in driver.panel.kept.values()] == [{"<e>", "<pad>"}]


def test_an_edit_at_an_earlier_step_says_what_it_leaves_out(drive, small):
    driver, _ = open_model(drive, "small")
    driver.set(driver.toolbar.timeline, small.n_merges - 40)
    driver.view("Edit").special.value = "<pad>"
    driver.click("Add them")
    assert "lack the 40 merges" in driver.message


def test_an_extension_says_that_it_drops_the_bans(drive):
    trainer = wb.TextTrainer(wb.load_sample())
    trainer.ban(32, 32)
    driver = drive(trainer.train(270))
    driver.view("Edit").n_new.value = 1
    driver.click("Extend it")
    assert "without the bans" in driver.message


def test_the_candidates_of_a_parity_run_name_their_group(drive):
    trainer = wb.TextTrainer({"one": ["ab ab"], "other": ["cd cd cd"]}, balance={"one": 1, "other": 1})
    assert f"Counted in {trainer.candidates(1)[0].group}," in words(drive(trainer).view("Train").candidates)
