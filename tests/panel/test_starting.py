"""The panel learns from what its set-up shows, and its header says so."""

from pathlib import Path

import pytest
from panel.contents import same
from panel.driver import words

import workbench as wb

ENGLISH = wb.load_sample().preview(6000)
LANGUAGES = wb.load_sample("languages")
RUSSIAN = "\n".join(LANGUAGES.groups["russian.txt"])
MODEL = wb.TextTrainer([ENGLISH]).train(300).tokenizer()
VIEWS = ["corpus", "train", "coverage", "compare", "export"]


@pytest.fixture
def driver(drive):
    """A panel that has started on English, beside a Russian file and a model."""
    Path("en.txt").write_text(ENGLISH, "utf-8")
    Path("ru.txt").write_text(RUSSIAN, "utf-8")
    MODEL.save_pretrained("model")
    driver = drive(["some text"], views=VIEWS)
    driver.choose_path("en.txt")
    driver.click("Start")
    driver.tab("Set up")
    return driver


def parts(path, share=0.1):
    return wb.load_text(path).hold_out(share)


def measures(driver, corpus):
    """Tell whether Coverage has counted the tokens of this corpus."""
    driver.tab("Coverage")
    n_tokens = sum(len(driver.panel.tokenizer.encode(text)) for text in corpus)
    return f"The encoding has {n_tokens:,} tokens." in words(driver.card("At this step"))


def test_a_first_merge_on_ones_own_file_takes_a_path_and_two_clicks(drive):
    Path("ru.txt").write_text(RUSSIAN, "utf-8")
    driver = drive()
    driver.choose_path("ru.txt")
    assert "Train byte-level BPE on ru.txt" in driver.intent and "10%" in driver.intent
    driver.click("Start")
    driver.click("Step")
    assert driver.view == "Train" and driver.panel.trainer.merges == [wb.TextTrainer(parts("ru.txt")[0]).step()]


def test_the_first_merges_of_an_empty_panel_join_letters_and_have_a_key(drive):
    driver = drive(views="train")
    driver.run(266)
    tokens = [driver.panel.tokenizer.token_bytes(id) for id in range(256, 266)]
    assert all(token.removeprefix(b" ").isalpha() for token in tokens)
    assert "␣ is a space" in words(driver.card("Next merge")) and r"\xd0 is" in words(driver.card("Next merge"))


@pytest.mark.parametrize("source", ["Path", "Upload", "Paste", "Sample"])
def test_a_model_learns_from_the_data_on_show(driver, source):
    corpus = {"Paste": wb.TextCorpus([RUSSIAN]), "Sample": LANGUAGES}.get(source) or wb.load_text("ru.txt")
    if source == "Upload":
        driver.upload({"ru.txt": RUSSIAN.encode()})
    else:
        driver.click(source)
        driver.fill(
            *{"Path": ("File, folder or glob", "ru.txt"), "Paste": ("Text", RUSSIAN)}.get(
                source, ("Sample", "languages")
            )
        )
    driver.start_from("A model", "model")
    driver.run(320)
    training, held_out = corpus.hold_out(0.1)
    assert same(driver.panel.tokenizer, wb.TextTrainer(training, base=MODEL).train(320).tokenizer())
    name = {"Paste": "the pasted text", "Sample": "the sample “languages”"}.get(source, "ru.txt")
    assert driver.subject == f"From model Trained on 90% of {name} Measured on the held-out 10%"
    assert measures(driver, held_out)


@pytest.mark.parametrize("task", ["Extend", "Prune"])
def test_an_edit_of_a_model_that_was_only_measured_learns_from_what_it_names(driver, task):
    driver.choose_path("ru.txt")
    driver.start_from("A model", "model", only_measure=True)
    assert driver.subject == "From model Trained on nothing here Measured on ru.txt" and driver.panel.trainer is None
    corpus = wb.load_text("ru.txt")
    assert measures(driver, corpus)
    driver.edit(task)
    assert "ru.txt" in words(driver.card("Change"))
    if task == "Extend":
        driver.fill("New tokens", 20)
        expected = wb.TextTrainer(corpus, base=MODEL).train(320).tokenizer()
    else:
        driver.fill("Prune to size", 280)
        expected, _ = MODEL.prune(corpus, 280)
    driver.click(f"{task} it")
    assert same(driver.panel.tokenizer, expected, driver.run_code()["tokenizer"])
    assert driver.subject == "From model Trained on ru.txt Measured on the training data itself"


LEARNING = {
    "Step": ("Train", {}),
    "×100": ("Train", {}),
    "Play": ("Train", {}),
    "Run": ("Train", {"to size": 280}),
    "Force": ("Train", {}),
    "Ban": ("Train", {}),
    "Force pair": ("Train", {"Left": "a", "Right": "n"}),
    "Try transitions": ("Train", {"to size": 280, "Transitions to try": 270}),
    "Extend it": ("Edit", {"New tokens": 5}),
    "Prune it": ("Edit", {"Prune to size": 260}),
}


@pytest.mark.parametrize("label", LEARNING)
def test_whatever_learns_asks_while_the_set_up_shows_something_else(driver, label):
    def progress():
        return driver.panel.tokenizer.n_merges, len(driver.panel.trainer.bans) if driver.panel.trainer else None

    driver.run(266)
    driver.choose_path("ru.txt")
    view, fields = LEARNING[label]
    driver.tab(view)
    if label == "Prune it":
        driver.click("Prune")
    for field, value in fields.items():
        driver.fill(field, value)
    driver.click(label)
    assert "Start was not pressed" in driver.message and "en.txt" in driver.message and progress() == (10, 0)
    driver.click("Cancel")
    assert progress() == (10, 0)
    if label != "Play":
        driver.click(label)
        driver.click("Go on without them")
        assert driver.card("Superwords").table if label == "Try transitions" else progress() != (10, 0)
        assert "Trained on 90% of en.txt" in driver.subject and not driver.error


@pytest.mark.parametrize(
    ("field", "value", "before"),
    [
        ("Held out (%)", 20, 10),
        ("Held out (%)", "a lot", 10),
        ("Scheme", "char", "byte"),
        ("Special tokens", "<s>", ""),
        ("More, as Python", "lines=True", ""),
        ("More, as Python", "lines=", ""),
        ("File, folder or glob", "", "en.txt"),
    ],
)
def test_any_change_is_asked_about_until_it_is_taken_back(driver, field, value, before):
    driver.fill(field, value)
    driver.click("Step")
    assert "Start was not pressed" in driver.message and driver.panel.trainer.n_merges == 0
    driver.fill(field, before)
    driver.click("Step")
    assert not driver.answers and driver.panel.trainer.n_merges == 1


def test_the_question_is_asked_once_for_each_change_and_can_start_it(driver):
    driver.choose_path("ru.txt")
    driver.click("Step")
    driver.click("Go on without them")
    driver.click("Step")
    assert driver.panel.trainer.merges == wb.TextTrainer(parts("en.txt")[0]).train(258).merges
    driver.fill("Held out (%)", 20)
    driver.click("Step")
    driver.click("Start the new set-up")
    driver.click("Discard it")
    driver.run(260)
    assert driver.panel.trainer.merges == wb.TextTrainer(parts("ru.txt", 0.2)[0]).train(260).merges
    assert driver.subject == "Trained on 80% of ru.txt Measured on the held-out 20%"


@pytest.mark.parametrize("answer", ["Cancel", "fails"])
def test_a_start_that_does_not_happen_leaves_the_header_and_the_question(driver, answer):
    driver.click("Step")
    driver.choose_path("ru.txt")
    if answer == "Cancel":
        driver.click("Start")
        driver.click("Cancel")
    else:
        driver.start_from("A model", "./nowhere")
        assert "nowhere" in driver.error
    driver.click("Step")
    assert "Start was not pressed" in driver.message and driver.subject.startswith("Trained on 90% of en.txt")


def test_a_kept_run_comes_back_with_its_data_and_its_set_up(driver):
    driver.run(270)
    driver.choose_path("ru.txt")
    driver.fill("Split", "cl100k")
    driver.click("Start")
    driver.click("Keep it for Compare")
    driver.click_kept("byte, 270", "Open")
    driver.run(280)
    assert driver.panel.trainer.merges == wb.TextTrainer(parts("en.txt")[0]).train(280).merges
    driver.tab("Set up")
    assert (driver.value("File, folder or glob"), driver.value("Split")) == ("en.txt", "")
    assert "Trained on 90% of en.txt" in driver.subject


def test_measuring_on_other_files_keeps_the_run_and_so_does_going_back(driver):
    driver.run(280)
    trainer = driver.panel.trainer
    driver.fill("Timeline", 10)
    for typed, name, corpus in [
        ("ru.txt", "ru.txt", wb.load_text("ru.txt")),
        ("", "the held-out 10%", parts("en.txt")[1]),
    ]:
        driver.tab("Set up")
        driver.fill("Or measure on other files", typed)
        assert "Keep the run" in driver.intent
        driver.click("Start")
        assert driver.panel.trainer is trainer and not driver.answers and "Merge 10 of 24" in driver.status
        assert driver.subject == f"Trained on 90% of en.txt Measured on {name}" and measures(driver, corpus)
    driver.run(290)
    assert trainer.merges == wb.TextTrainer(parts("en.txt")[0]).train(290).merges


def test_measuring_on_other_files_keeps_a_cells_trainer_and_an_edit(driver, drive):
    trainer = wb.TextTrainer([ENGLISH], split="cl100k").train(270)
    driver = drive(trainer, views=VIEWS)
    driver.tab("Set up")
    driver.fill("Or measure on other files", "ru.txt")
    driver.click("Start")
    assert driver.panel.trainer is trainer and measures(driver, wb.load_text("ru.txt"))
    driver.edit("Special tokens")
    driver.fill("New special tokens", "<pad>")
    driver.click("Add them")
    edited = driver.panel.tokenizer
    driver.tab("Set up")
    driver.fill("Or measure on other files", "en.txt")
    driver.click("Start")
    assert driver.panel.tokenizer is edited and measures(driver, wb.load_text("en.txt"))


def test_the_header_of_a_cell_names_what_it_gave(driver, drive):
    english, russian = wb.load_text("en.txt"), wb.load_text("ru.txt")
    for arguments, trained_on, measured_on, measured in [
        ((english,), "90% of 1 file (en.txt)", "the held-out 10%", parts("en.txt")[1]),
        ((english, russian), "1 file (en.txt)", "1 file (ru.txt)", russian),
        ((wb.TextTrainer(english),), "1 file (en.txt)", "the training data itself", english),
        ((wb.TextTrainer(english), russian), "1 file (en.txt)", "1 file (ru.txt)", russian),
        ((MODEL, russian), "nothing here", "1 file (ru.txt)", russian),
    ]:
        driver = drive(*arguments, views="coverage")
        assert driver.subject.endswith(f"Trained on {trained_on} Measured on {measured_on}")
        assert measures(driver, measured)


@pytest.mark.parametrize(
    ("field", "typed", "settings"),
    [
        ("Superwords from", "310", {"superwords_from": 310}),
        ("Balance", "self", {"balance": LANGUAGES}),
        ("More, as Python", "weights={'hindi.txt': 9}", {"weights": {"hindi.txt": 9}}),
        ("More, as Python", "max_token_bytes=2", {"max_token_bytes": 2}),
    ],
)
def test_a_setting_applies_to_a_model(driver, field, typed, settings):
    driver.choose_sample("languages")
    driver.fill("Held out (%)", 0)
    driver.click("A model")
    driver.fill(field, typed)
    driver.start_from("A model", "model")
    driver.run(400)
    expected = wb.TextTrainer(LANGUAGES, base=MODEL, **settings).train(400)
    assert driver.panel.trainer.merges == expected.merges != wb.TextTrainer(LANGUAGES, base=MODEL).train(400).merges
    assert same(driver.run_code()["tokenizer"], driver.panel.tokenizer)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["gpt2", "llama3"])
def test_superwords_are_learned_on_a_real_model(driver, model_files, name):
    model = wb.load_tokenizer(model_files(name))
    driver.click("A model")
    driver.fill("Superwords from", f"{model.vocab_size:,}")
    driver.start_from("A model", model_files(name))
    assert driver.value("to size") == f"{model.vocab_size + 1000:,}"
    driver.run(model.vocab_size + 10)
    expected = wb.TextTrainer(parts("en.txt")[0], base=model, superwords_from=model.vocab_size)
    assert driver.panel.trainer.merges == expected.train(model.vocab_size + 10).merges
    assert any(b" " in driver.panel.tokenizer.token_bytes(merge.id).strip() for merge in expected.merges)


@pytest.mark.parametrize(
    ("start", "keywords"),
    [
        ("Nothing", "no_such_setting=1"),
        ("Nothing", "horizon=10"),
        ("Nothing", "resample=15"),
        ("Nothing", "angles=[0]"),
        ("Nothing", "word_level=False"),
        ("Nothing", "scheme='char'"),
        ("Nothing", "vocab_size=300"),
        ("Nothing", "revision='main'"),
        ("A model", "normalizer='nfkc'"),
        ("A model", "split='cl100k'"),
        ("A model", "special_tokens=['<s>']"),
        ("A saved run", "min_frequency=3"),
        ("A saved run", "superwords_from=310"),
        ("A saved run", "balance='self'"),
        ("only measure", "min_frequency=3"),
        ("only measure", "seed=3"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused_by_its_name(driver, start, keywords):
    trainer = driver.panel.trainer
    wb.TextTrainer(parts("en.txt")[0]).train(270).tokenizer().save_pretrained("run")
    driver.fill("More, as Python", keywords)
    if start == "Nothing":
        driver.click("Start")
    else:
        driver.start_from(start.replace("only measure", "A model"), "run", only_measure=start == "only measure")
    name = keywords.partition("=")[0]
    assert name in driver.error.lower().replace("special tokens", "special_tokens"), driver.message
    assert driver.panel.trainer is trainer and "Error: " not in driver.error


@pytest.mark.parametrize("source", ["sample", "counts"])
def test_a_way_of_reading_is_refused_where_no_text_file_is_read(driver, source):
    wb.count_pieces([ENGLISH]).save("counts.npz")
    driver.choose_sample("code") if source == "sample" else driver.choose_path("counts.npz")
    driver.fill("More, as Python", "lines=True")
    driver.click("Start")
    assert "lines" in driver.error and "en.txt" in driver.subject


def test_a_field_and_a_keyword_that_disagree_are_refused(driver):
    driver.fill("Split", "cl100k")
    driver.fill("More, as Python", "split='o200k'")
    driver.click("Start")
    assert "cl100k" in driver.error and "o200k" in driver.error and driver.panel.tokenizer.split == "gpt2"


def test_what_cannot_be_resumed_or_extended_is_told_the_way_that_works(driver):
    MODEL.export("exported", "huggingface")
    wb.LongestMatchTrainer([ENGLISH]).train(200).tokenizer().save_pretrained("longest")
    trainer = driver.panel.trainer
    driver.choose_path("ru.txt")
    for start, path, way in [
        ("A saved run", "exported", "“A model”"),
        ("A saved run", "model", "“A model”"),
        ("A model", "longest", "“A saved run”"),
    ]:
        driver.start_from(start, path)
        assert way in driver.error and driver.panel.trainer is trainer


def test_the_size_follows_a_model_and_comes_back(driver):
    wb.TextTrainer(wb.load_sample("prose")).train(4200).tokenizer().save_pretrained("large")

    def sizes():
        driver.start_from("A model", "large")
        with_model = driver.value("to size")
        driver.tab("Set up")
        driver.click("Nothing")
        driver.click("Start")
        return with_model, driver.value("to size")

    assert sizes() == ("5,200", "4,096")
    driver.fill("to size", 300)
    assert sizes() == ("5,200", "4,096")
    driver.fill("to size", "6,000")
    assert sizes() == ("6,000", "6,000")


def test_a_cells_trainer_is_not_shown_with_settings_that_it_lacks(drive):
    trainer = wb.TextTrainer([ENGLISH], split="cl100k", special_tokens=["<s>"]).train(270)
    driver = drive(trainer, views="corpus")
    assert driver.intent.startswith("Resume the cell's run") and driver.control("Split") is None
    driver.click("Start")
    driver.click("Discard it")
    driver.run(280)
    assert driver.panel.trainer.merges == trainer.train(280).merges


def test_counts_are_not_shown_with_a_split_that_they_lack(drive):
    driver = drive(wb.count_pieces([ENGLISH], split="o200k"), views="corpus")
    assert driver.control("Split").option.text == "as it was counted" and driver.panel.tokenizer.split == "o200k"
