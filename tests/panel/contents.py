"""What each view must show, worked out from the tokenizer, the trainer and the corpus at the timeline's step."""

import html
import json
import re

import workbench as wb

TITLES = ["Corpus", "Edit", "Train", "Merge tree", "Coverage", "Try", "Compare", "Export"]


def visit_every_view(driver):
    for title, check in zip(TITLES, CHECKS, strict=True):
        view = driver.view(title)
        assert "wb-error" not in driver.context.message.value, f"{title}: {driver.message}"
        moment = driver.context.session.moment()
        needs_episodes = title == "Try" and moment.is_actions
        if moment.data is None and (title in ("Coverage", "Compare") or needs_episodes):
            assert "Load one under Corpus" in view.empty.value
            assert view.cards.layout.display == "none"
        elif title == "Edit" and moment.full.scheme not in ("byte", "char"):
            assert "Only a BPE tokenizer of text" in view.empty.value
        else:
            assert view.empty.value == ""
            assert view.cards.layout.display is None
            check(view, moment)


def words(widget):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", widget.value)).split())


def traces(plot):
    return json.loads(plot.figure)["data"]


def newest_id(moment):
    return int(moment.full.vocabulary.rules["id"][moment.step - 1])


def check_corpus(view, moment):
    if moment.data is None:
        assert view.preview.value == ""
        return
    assert view.form.scheme.value == moment.full.scheme
    assert repr(moment.data.corpus)[1:-1] in words(view.preview)
    if moment.is_actions:
        assert traces(view.reconstruction)
        assert all(name in words(view.errors) for name in moment.data.corpus.names)


def check_edit(view, moment):
    assert re.search(rf"Vocabulary [\d,]+ {moment.tokenizer.vocab_size:,} ", words(view.settings) + " ")
    assert view.config.widgets["eos"].value == (moment.tokenizer.config["eos"] or "")


def check_train(view, moment):
    if moment.trainer is None or moment.trainer_step < 0:
        assert "opened, not trained here" in view.candidates.value
    else:
        best = moment.trainer.candidates(8, n_merges=moment.trainer_step)
        counts = re.findall(r'class="wb-bar"[^>]*>([\d,]+)<', view.candidates.value)
        assert counts == [f"{merge.count:,}" for merge in best] != []
    if moment.step:
        assert f"<small>#{moment.step}" in view.tree.value
    else:
        assert "Press Step" in view.tree.value
    if moment.data:
        assert len(traces(view.compression)) >= 1 + (moment.data.held_out is not None)
        assert traces(view.coverage)


def check_tree(view, moment):
    n_tokens = len(moment.tokenizer.vocabulary.ordinary_ids)
    assert words(view.vocabulary.position) == f"1–{min(n_tokens, 12)} of {n_tokens:,}"
    assert traces(view.tree)
    if moment.step:
        assert re.search(r'data-action="(\d+)"', view.vocabulary.items.value)[1] == str(newest_id(moment))
        assert f"id {newest_id(moment)} ·" in view.about.value
    else:
        assert "an atom" in view.about.value


def check_coverage(view, moment):
    n_tokens = wb.analysis.summary(moment.tokenizer, moment.data.judged)["n_tokens"]
    assert f"{n_tokens:,} tokens, on the" in words(view.figures)
    for plot in (view.coverage, view.compression, view.frequency, view.lengths):
        assert traces(plot)
    headings = " ".join(map(words, view.wasted_headings.values()))
    assert re.search(r"\d rare.*\d intermediate.*\d unused.*\d unreachable", headings)


def check_try(view, moment):
    sample = moment.data.whole[0][:100] if moment.is_actions else view.text.value
    if moment.full.scheme == "longest_match" or moment.is_actions:
        ids = json.loads(words(view.ids))
        assert ids and max(ids) < moment.tokenizer.vocab_size
    else:
        assert words(view.ids) == str(moment.tokenizer.encode(sample))
    assert words(view.caption).startswith("The atoms: ")


def check_compare(view, moment):
    assert re.search(rf"this step .*\b{moment.tokenizer.vocab_size:,}\b", words(view.metrics))
    assert re.match(r"this step: \d+ tokens", words(view.samples))
    assert traces(view.curves)
    assert traces(view.overlap)


def check_export(view, moment):
    assert html.escape(view.session.code()) in view.code.value
    assert "tokenizer = " in view.code.value
    exported = moment.tokenizer if view.session.robot else view.session.tokenizer()
    assert view.format.options == ("bpe.json", *exported.export_formats)


CHECKS = [check_corpus, check_edit, check_train, check_tree, check_coverage, check_try, check_compare, check_export]
