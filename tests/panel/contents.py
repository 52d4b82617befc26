"""What each view must show, worked out from the tokenizer, the trainer and the corpus at the timeline's step."""

import json
import re
from typing import Any, NamedTuple

from panel.driver import figures, links, records, rows, words

import workbench as wb


class Expected(NamedTuple):
    whole: Any  # the panel's tokenizer
    tokenizer: Any  # the same, or the robot's that is on show
    corpus: Any
    measured: Any
    step: int

    @property
    def is_text(self):
        return self.whole.domain == "text"


def same(*tokenizers):
    """Tell whether tokenizers would be saved alike."""
    first, *others = (each.__reduce__()[1] for each in tokenizers)
    return all(other == first for other in others)


def visit_every_view(driver, measured=None):
    """`measured` is what the views should measure on, of the robot on show. It defaults to the whole corpus."""
    whole = tokenizer = driver.panel.tokenizer
    corpus = driver.panel.corpus
    if driver.control("Robot"):
        robot = driver.value("Robot")
        tokenizer, corpus = whole.for_robot(robot), corpus and corpus.get(robot)
    expected = Expected(whole, tokenizer, corpus, corpus if measured is None else measured, whole.n_merges)
    for title, check in CHECKS.items():
        driver.tab(title)
        view = driver.page.select_one(".wb-view")
        assert driver.view == title and not driver.page.select(".wb-error"), words(driver.page.select_one(".wb-error"))
        needs_episodes = title == "Try" and not expected.is_text
        if corpus is None and (title in ("Coverage", "Compare") or needs_episodes):
            assert "Choose one under Set up" in words(view.select_one(".wb-empty")) and not figures(view)
        elif title == "Edit" and not isinstance(whole, wb.BPETokenizer):
            assert "Only a BPE tokenizer of text" in words(view) and not view.select(".wb-card")
        else:
            assert not view.find(class_="wb-empty", recursive=False)
            check(driver, expected)


def is_drawn(card):
    (figure,) = figures(card)
    return bool(figure["data"])


def check_set_up(driver, expected):
    loaded = driver.card("Loaded")
    if expected.corpus is None:
        assert loaded is None
        return
    if isinstance(expected.corpus, wb.PieceCounts):
        assert repr(expected.corpus)[1:-1] in words(loaded)
    else:
        counts = expected.corpus.summary()
        assert all(f"{count:,} {name.capitalize()}" in words(loaded) for name, count in counts.items() if count)
    if driver.control("Scheme"):
        assert driver.value("Scheme") == expected.whole.scheme


def check_edit(driver, expected):
    after = {name: value for name, _, value in rows(driver.card("Before and after"))}
    assert after["Vocabulary"] == f"{expected.tokenizer.vocab_size:,}"
    driver.click("Roles")
    assert driver.value("EOS") == (expected.tokenizer.config["eos"] or "")


def check_train(driver, expected):
    trainer, candidates = driver.panel.trainer, driver.card("Next merge")
    own_step = -1 if trainer is None else expected.step - trainer.tokenizer(0).n_merges
    if own_step < 0:
        assert "opened, not trained here" in words(candidates)
    else:
        counts = [each.text for each in candidates.select(".wb-bar")]
        assert counts == [f"{merge.count:,}" for merge in trainer.candidates(8, n_merges=own_step)] != []
    assert (f"<small>#{expected.step}" if expected.step else "Press Step") in str(driver.card("Latest token"))
    if expected.corpus is not None:
        (compression,) = figures(driver.card("Compression"))
        assert len(compression["data"]) >= 1 + ("held-out" in driver.subject)
        assert is_drawn(driver.card("Coverage"))


def check_tree(driver, expected):
    vocabulary, listed = expected.tokenizer.vocabulary, driver.card("Vocabulary")
    n_tokens = len(vocabulary.ordinary_ids)
    assert f" 1–{min(n_tokens, 12)} of {n_tokens:,} " in words(listed)
    assert is_drawn(driver.card("Tree"))
    if expected.step:
        newest = int(vocabulary.rules["id"][expected.step - 1])
        assert links(listed)[0] == newest and f"id {newest} ·" in words(driver.card("Tree"))
    else:
        assert "an atom" in words(driver.card("Tree"))


def check_coverage(driver, expected):
    if expected.whole.domain == "cells":
        n_tokens = sum(len(expected.tokenizer.encode(cells.astype(int))) for cells in expected.measured)
    else:
        n_tokens = wb.analysis.summary(expected.tokenizer, expected.measured)["n_tokens"]
    assert f"The encoding has {n_tokens:,} tokens." in words(driver.card("At this step"))
    for title in ("Coverage", "Compression", "Rank against frequency", "Token lengths"):
        assert is_drawn(driver.card(title))
    assert re.search(
        r"\d rare.*\d intermediate.*\d unused.*\d unreachable", words(driver.card("Tokens that earn little"))
    )
    if not expected.is_text:
        assert is_drawn(driver.card("Reconstruction"))
        assert sorted(each["Dimension"] for each in records(driver.card("Errors"))) == sorted(expected.corpus.names)


def encoded(driver):
    """The ids that Try shows."""
    return json.loads(driver.card("Encode").select("pre")[-1].text)


def check_try(driver, expected):
    if expected.is_text:
        assert encoded(driver) == expected.tokenizer.encode(driver.value("Your text"))
    else:
        assert max(encoded(driver)) < expected.tokenizer.vocab_size
        assert f"of {len(encoded(driver)):,}. Steps known" in words(driver.card("Token by token"))
    assert "The atoms: " in words(driver.card("Merge by merge"))


def check_compare(driver, expected):
    first = records(driver.card("Tokenizers"))[0]
    assert (first["Name"], first["Vocabulary"]) == ("this step", f"{expected.tokenizer.vocab_size:,}")
    assert re.match(r"The same sample this step: \d+ tokens", words(driver.card("The same sample")))
    assert is_drawn(driver.card("Compression")) and is_drawn(driver.card("Vocabulary overlap"))


def usable_formats(driver):
    """The formats that Export lists without a reason against them."""
    driver.tab("Export")
    listed = dict(rows(driver.card("Tokenizer")))
    assert list(listed) == driver.choices("Format")
    return {format for format, about in listed.items() if "Not for this tokenizer" not in about}


def check_export(driver, expected):
    code = driver.code()
    compile(code, "the session's code", "exec")
    assert "tokenizer = " in code
    assert usable_formats(driver) == {"bpe.json", *expected.tokenizer.export_formats}


CHECKS = {
    "Set up": check_set_up,
    "Edit": check_edit,
    "Train": check_train,
    "Merge tree": check_tree,
    "Coverage": check_coverage,
    "Try": check_try,
    "Compare": check_compare,
    "Export": check_export,
}
