"""The samples that come from the user's own Python."""

from pydoc_data.topics import topics

import workbench as wb


def test_the_first_merges_of_the_paragraphs_are_parts_of_words():
    training, _ = wb.load_sample("paragraphs").hold_out(0.1)
    tokenizer = wb.TextTrainer(training).train(4096).tokenizer()
    first = [tokenizer.token_label(id) for id in range(256, 266)]
    assert tokenizer.vocab_size == 4096
    assert {" t", "he", "in", " the"} <= set(first)
    assert all(label.removeprefix(" ").isalpha() for label in first)


def test_each_paragraph_is_one_line_and_comes_once():
    paragraphs = list(wb.load_sample("paragraphs"))
    assert len(set(paragraphs)) == len(paragraphs) > 500
    assert not any("\n" in each or "  " in each for each in paragraphs)


def test_the_default_sample_is_the_whole_reference_since_saved_runs_resume_on_it():
    assert list(wb.load_sample()) == list(wb.load_sample("prose")) == list(topics.values())
