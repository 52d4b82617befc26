"""Text that looks like a label, uses against examples, and the frames of a replay."""

import html
import json
import pickle
import random
import re
from itertools import product

import pytest

import workbench as wb
from workbench import analysis
from workbench.analysis.findings import GROUPS_NEED_HELD_OUT
from workbench.analysis.trees import tokens_after
from workbench.support.chips import chips_html
from workbench.text.corpus.sources import READ_CHARS

TYPED = r"\xde\xad\xbe\xef"


def shown(labels):
    return html.unescape(re.sub("<[^>]*>", "", chips_html(labels)))


def ways_to_chips(tokenizer, text):
    tokens = tokenizer.tokenize(text)
    outputs = analysis.stages(tokenizer, text).set_index("stage")["output"]
    beside = analysis.side_by_side({"it": tokenizer}, text)["token"].tolist()
    return [tokens, pickle.loads(pickle.dumps(tokens)), outputs["merges"], beside, outputs["split"]]


def test_typed_escapes_stay_text_and_real_bytes_still_join():
    tokenizer = wb.TextTrainer([TYPED] * 3, split="o200k").train(265).tokenizer()
    assert tokenizer.tokenize(TYPED) == [r"\xde", r"\xad", r"\xbe", r"\xef"]
    assert [shown(labels) for labels in ways_to_chips(tokenizer, TYPED)] == [TYPED] * 5
    assert tokenizer.tokenize("\u07ad") == [r"\xde", r"\xad"]
    assert [shown(labels) for labels in ways_to_chips(tokenizer, "\u07ad")] == ["\u07ad" + r"\xde\xad"] * 4 + ["\u07ad"]


@pytest.mark.filterwarnings("ignore:stopped at")
@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match"])
def test_a_word_that_is_read_in_two_parts_gives_no_example_of_them(scheme, tmp_path):
    tokenizer = wb.make_trainer([" abc"] * 9, scheme).train(300).tokenizer()
    text = "x" * 2 + " abc" * (READ_CHARS // 4 + 9)
    (tmp_path / "long.txt").write_text(text)
    corpus = wb.load_text(tmp_path / "long.txt")
    used = set(tokenizer.encode(text))
    for id in {id for _, part, _ in corpus.fragments() for id in tokenizer.encode(part)}:
        assert analysis.examples(tokenizer, id, corpus, 1).empty == (id not in used)


def test_a_merged_token_that_is_added_too_is_not_called_unused(tmp_path):
    added = {"id": 2, "content": "ab", "special": False, "normalized": False}
    added |= {"single_word": False, "lstrip": False, "rstrip": False}
    model = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model, "added_tokens": [added]}))
    tokenizer = wb.load_tokenizer(tmp_path)
    assert len(analysis.examples(tokenizer, 2, ["aab"])) == 1
    assert analysis.vocabulary(tokenizer, ["aab"])[["id", "uses"]].to_numpy().tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("seed", range(8))
def test_frames_are_those_of_tokenizers_where_a_token_has_a_rule_for_each_cut(seed, tmp_path, require_module):
    peer = require_module("tokenizers")
    draw = random.Random(seed)
    words = ["".join(letters) for size in (2, 3, 4) for letters in product("ab", repeat=size) if draw.random() < 0.8]
    vocab = {word: id for id, word in enumerate(["a", "b", *words])}
    merges = [(word[:at], word[at:]) for word in words for at in range(1, len(word))]
    merges = draw.sample([pair for pair in merges if set(pair) <= vocab.keys()], k=20)
    peer.Tokenizer(peer.models.BPE(vocab, merges)).save(str(tmp_path / "tokenizer.json"))
    tokenizer = wb.load_tokenizer(tmp_path)
    text = "".join(draw.choices("ab", k=60))
    rows = analysis.replay(tokenizer, text)
    for n_merges in range(len(merges) + 1):
        expected = peer.Tokenizer(peer.models.BPE(vocab, merges[:n_merges])).encode(text).tokens
        assert tokens_after(tokenizer, text, n_merges) == expected
        assert len(text) - rows[rows["n_merges"] <= n_merges]["times"].sum() == len(expected)


@pytest.mark.parametrize("settings", [{}, {"scheme": "char"}, {"scheme": "longest_match"}, {"superwords_from": 400}])
def test_the_last_frame_of_a_replay_is_the_encoding(settings):
    corpus = wb.load_sample("languages")
    tokenizer = wb.make_trainer(corpus, **settings).train(1100).tokenizer()
    text = corpus.preview(200)
    last = analysis.replay(tokenizer, text)["n_merges"].iloc[-1]
    assert tokens_after(tokenizer, text, last) == tokenizer.tokenize(text)
    assert tokens_after(tokenizer, text, 0) == tokenizer.truncate(0).tokenize(text)


def test_groups_are_not_ranked_by_what_was_memorised():
    corpus = wb.load_sample("languages")
    tokenizer = wb.TextTrainer(corpus).train(600).tokenizer()
    said = analysis.findings(tokenizer, corpus, groups=analysis.by_group(tokenizer, corpus), whole=corpus)
    assert GROUPS_NEED_HELD_OUT in said and "worst-served" not in " ".join(said)
