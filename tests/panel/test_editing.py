"""Opening real models in the panel, editing them, and trying them."""

import re

import pytest
from panel.contents import encoded, same, visit_every_view
from panel.driver import links, records, rows, words

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:.*lacks")

LANGUAGES = wb.load_sample("languages")


def open_model(drive, path, keywords="", only_measure=True):
    """On the sample of languages."""
    driver = drive(["some text"], views=["corpus", "try", "export"])
    driver.choose_sample("languages")
    driver.fill("More, as Python", keywords)
    driver.start_from("A model", path, only_measure)
    return driver


def add_special_tokens(driver, tokens):
    driver.edit("Special tokens")
    driver.fill("New special tokens", tokens)
    driver.click("Add them")


def extend(driver, n_new):
    driver.edit("Extend")
    driver.fill("New tokens", n_new)
    driver.click("Extend it")


@pytest.fixture(scope="module")
def trained():
    return wb.TextTrainer(wb.load_sample("prose"), special_tokens=["<e>"]).train(400).tokenizer()


@pytest.fixture
def small(drive, trained):
    trained.save_pretrained("small")
    return trained


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["whisper-tiny", "ModernBERT-base", "llama3", "mistral-v3"])
def test_every_view_draws_a_real_model(drive, model_files, name):
    visit_every_view(drive(wb.load_tokenizer(model_files(name)), LANGUAGES))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "size", "word", "only_measure"),
    [("roberta-base", 2000, "whale", True), ("mistral-v1", 5000, "ocean", False)],
)
def test_edits_follow_one_another_and_so_does_the_code(drive, model_files, name, size, word, only_measure):
    driver = open_model(drive, model_files(name), only_measure=only_measure)
    opened = driver.panel.tokenizer
    training, measured = (LANGUAGES, LANGUAGES) if only_measure else LANGUAGES.hold_out(0.1)
    driver.edit("Prune")
    driver.fill("Prune to size", size)
    driver.fill("Keep these", f"␣{word} id:9000")
    driver.click("Prune it")
    expected, _ = opened.prune(training, size, keep=[f" {word}", 9000])

    extend(driver, 50)
    expected = wb.TextTrainer(training, base=expected).train(expected.vocab_size + 50).tokenizer()
    add_special_tokens(driver, "<|tool|> <|pad|>")
    assert "kept for Compare" in driver.message and same(*driver.panel.kept.values(), expected)
    driver.edit("Roles")
    driver.fill("PAD", "<|pad|>")
    driver.fill("Add BOS", False)
    driver.fill("Longest input", 64)
    driver.click("Set them")
    expected = expected.with_special_tokens(["<|tool|>", "<|pad|>"])
    expected = expected.with_config(pad="<|pad|>", add_bos=False, max_length=64)
    assert same(driver.panel.tokenizer, expected), driver.message

    assert ["Vocabulary", f"{opened.vocab_size:,}", f"{expected.vocab_size:,}"] in rows(driver.card("Before and after"))
    changes = wb.analysis.retokenization(opened, expected, measured)
    of_prose, of_own = rows(driver.card("What is re-tokenized"))
    assert "sample of English prose" in of_prose[0] and ("training" if only_measure else "held-out") in of_own[0]
    assert of_own[1:4] == [
        f"{changes.document_share:.1%}",
        f"{changes.token_share:.1%}",
        f"{changes.n_tokens_before:,}",
    ]
    assert same(driver.run_code()["tokenizer"], expected)
    driver.save("tokenizer", "huggingface")
    assert "reloaded and checked" in driver.message

    driver.edit("Roles")
    for _ in range(4):
        driver.click("Undo")
    assert same(driver.panel.tokenizer, opened) and driver.value("Add BOS") == "yes"
    if only_measure:
        assert driver.panel.tokenizer is opened and driver.card("What is re-tokenized") is None


def test_a_run_outlasts_an_edit_and_its_undoing_asks(drive):
    driver = drive(held_out=0)
    driver.run(300)
    trainer = driver.panel.trainer
    driver.fill("Timeline", 20)
    extend(driver, 5)
    assert same(driver.run_code()["tokenizer"], driver.panel.tokenizer) and driver.panel.tokenizer.n_merges == 25
    driver.tab("Train")
    changes = wb.analysis.retokenization(trainer.tokenizer(20), driver.panel.tokenizer, driver.panel.corpus)
    own = records(driver.card("What is re-tokenized"))[-1]
    assert "training data" in own["Text"] and own["Documents that change"] == f"{changes.document_share:.1%}"
    driver.tab("Edit")
    driver.click("Undo")
    driver.click("Discard it")
    assert driver.panel.trainer is trainer and (trainer.n_merges, driver.panel.tokenizer.n_merges) == (44, 20)


def test_open_takes_the_librarys_keywords_and_keeps_its_warnings_in_view(drive, small):
    with pytest.warns(UserWarning, match="no place for the split"):
        small.export("repository/inner", "tiktoken")
    driver = open_model(drive, "repository", "subfolder='inner'")
    assert "is no rank file that we know" in driver.message
    driver.click("Back")
    driver.tab("Set up")
    assert driver.message == "" and "is no rank file that we know" in words(driver.card("Loaded"))

    keywords = r"subfolder='inner', split=regex.compile(r'(?i)\w+'), special_tokens={'<end>': 500}"
    driver.fill("More, as Python", keywords)
    driver.click("Start")
    tokenizer = driver.panel.tokenizer
    assert (tokenizer.split.pattern, dict(tokenizer.special_tokens)) == (r"(?i)\w+", {"<end>": 500})
    assert same(driver.run_code()["tokenizer"], tokenizer)
    driver.tab("Set up")
    assert not driver.card("Loaded").select(".wb-warning")
    driver.fill("More, as Python", f"{keywords}, revision='v2'")
    driver.click("Start")
    assert re.search("revision='v2'.* is for a name on the hub", driver.error)


def test_a_new_role_is_not_added_to_texts_unless_ticked(drive, small):
    driver = open_model(drive, "small")
    driver.edit("Roles")
    driver.fill("EOS", "<e>")
    driver.click("Set them")
    assert (driver.panel.tokenizer.eos_id, driver.panel.tokenizer.encode("a", add_special_tokens=True)) == (399, [97])


def test_errors_speak_of_the_form_and_change_nothing(drive, small):
    driver = open_model(drive, "small")
    opened = driver.panel.tokenizer
    for task, field, value, label, message in [
        ("Prune", "Prune to size", 401, "Prune it", "“Prune to size” is 401, outside 257–400"),
        ("Special tokens", "Or at ids", "<x>=65", "Add them", "the id 65 belongs to 'A'"),
        ("Roles", "Add BOS", True, "Set them", "“Add BOS” needs a token to add; name one with “BOS”"),
        ("Roles", "BOS", "<b>", "Set them", "“BOS” is '<b>', which is no special token"),
        ("Extend", "New tokens", "many", "Extend it", "“New tokens” is 'many'"),
        ("Extend", "New tokens", -5, "Extend it", "“New tokens” is -5"),
    ]:
        driver.edit(task)
        driver.fill(field, value)
        driver.click(label)
        assert message in driver.error and driver.panel.tokenizer is opened
    assert driver.page.find("button", string="Undo").has_attr("disabled")


@pytest.mark.thorough
def test_try_shows_each_stage(drive, model_files):
    driver = open_model(drive, model_files("ModernBERT-base"))
    driver.tab("Try")
    driver.fill("Your text", "Cafe\u0301[SEP]!")
    stages = words(driver.card("Encode").select_one(".wb-labelled"))
    assert stages.startswith("Added tokens 7 special, 109 not special Cafe\u0301 [SEP] ! ")
    assert "Normalized NFC Café[SEP]! Pieces gpt2 Café [SEP] ! Merges" in stages
    assert f"[CLS] 50281 the {len(encoded(driver))} above [SEP] 50282 Decoded" in stages


def test_try_marks_where_tokenizers_differ(drive, small):
    wb.ByteTokenizer().save_pretrained("bytes")
    driver = open_model(drive, "small")
    driver.tab("Try")
    driver.fill("Your text", "q theq")
    driver.click("Side by side")
    driver.fill("Another tokenizer's folder, file or hub name", "bytes")
    driver.click("Add")
    assert [each.text for each in driver.card("Encode").select("[style*=outline]")] == ["␣the", "␣", "t", "h", "e"]
    driver.click("Remove")
    assert not driver.card("Encode").select("[style*=outline]") and driver.panel.kept == {}


def test_edits_are_not_dropped_without_a_question(drive, small):
    driver = open_model(drive, "small")
    add_special_tokens(driver, "<pad>")
    driver.tab("Set up")
    driver.click("Start")
    assert "drops the edits of this tokenizer" in driver.message
    driver.click("Keep it for Compare")
    assert [set(each.special_tokens) for each in driver.panel.kept.values()] == [{"<e>", "<pad>"}]


def test_an_edit_at_an_earlier_step_says_what_it_leaves_out(drive, small):
    driver = open_model(drive, "small")
    driver.fill("Timeline", small.n_merges - 40)
    add_special_tokens(driver, "<pad>")
    assert "lack the 40 merges" in driver.message


def test_an_extension_says_that_it_drops_the_bans(drive):
    trainer = wb.TextTrainer(LANGUAGES)
    trainer.ban(32, 32)
    driver = drive(trainer.train(270), views="corpus")
    extend(driver, 1)
    assert "without the bans" in driver.message


def test_the_candidates_of_a_parity_run_name_their_group(drive):
    trainer = wb.TextTrainer({"one": ["ab ab"], "other": ["cd cd cd"]}, balance={"one": 1, "other": 1})
    assert f"Counted in {trainer.candidates(1)[0].group}," in words(drive(trainer).card("Next merge"))


def test_tokens_are_added_retired_and_renamed(drive, trained):
    corpus = wb.load_sample("prose")
    driver = drive(trained, corpus, views=["corpus", "export"])
    driver.edit("Add")
    driver.fill("New words and tags", "BRCA1 <think>")
    driver.click("Add them")
    assert "BRCA1 (400), <think> (401)" in driver.message
    driver.edit("Retire")
    driver.fill("Tokens to retire", "␣Zorblax")
    driver.click("Retire them")
    assert "Tokens to retire" in driver.error and "Zorblax" in driver.error
    driver.fill("Tokens to retire", "␣the id:398")
    driver.click("Retire them")
    driver.edit("Rename")
    driver.fill("Token to rename", "<e>")
    driver.fill("New name", "<|tool|>")
    driver.click("Rename it")
    expected = trained.with_tokens(["BRCA1", "<think>"]).without_tokens([" the", 398]).with_renamed({"<e>": "<|tool|>"})
    assert same(driver.panel.tokenizer, expected)
    assert ["Retired tokens", "–", str(len(expected.retired_ids))] in rows(driver.card("Before and after"))
    driver.tab("Export")
    assert same(driver.run_code(tokenizer=trained)["tokenizer"], expected)


def test_coverage_opens_with_the_checks_and_an_offender_leads_to_its_examples(drive):
    corpus = wb.TextCorpus([*wb.load_sample("paragraphs"), *["Write to Zorblax for a prize"] * 400])
    tokenizer = wb.TextTrainer(corpus, split="qwen").train(600).tokenizer().with_tokens(["BRCA1"])
    driver = drive(tokenizer, corpus)
    driver.tab("Coverage")
    card = driver.card("Checks")
    assert driver.page.select_one(".wb-card") == card
    assert rows(card)[0][:2] == ["warn", "memorised tokens"]
    assert links(card)[0] == tokenizer.vocab[" Zorblax"]
    driver.click(card.select_one("[role=link]"))
    assert "Write to Zorblax for a prize" in words(driver.card("Examples"))
    visit_every_view(drive(tokenizer.without_tokens([" Zorblax", " the"]), corpus))


def test_compare_has_bits_per_byte_on_held_out_text(drive):
    driver = drive(wb.load_sample("paragraphs"))
    driver.run(400)
    driver.tab("Compare")
    training, held_out = wb.load_sample("paragraphs").hold_out(0.1)
    (row,) = records(driver.card("Bits per byte"))
    assert row["Bits per byte"] == f"{wb.analysis.bits_per_byte(driver.panel.tokenizer, training, held_out):.3f}"
