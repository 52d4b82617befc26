"""Trees, coverage, replay, comparison and findings, on real models' tokenizers, against encoding itself."""

from collections import Counter

import pytest
from conftest import MODELS_IN_WHEELS, MODELS_ON_HUB

import workbench as wb
from workbench.analysis.coverage import waste
from workbench.analysis.examples import search_tokens
from workbench.analysis.trees import tokens_after

pytestmark = pytest.mark.filterwarnings("ignore:.*lacks")

CORPUS = wb.load_sample("languages")
SAMPLE = "The naïve café\n        привет 你好 \U00013000 unbelievably"


@pytest.mark.parametrize("name", [*MODELS_ON_HUB, *MODELS_IN_WHEELS])
def test_every_analysis(name, model_files):
    tokenizer = wb.load_tokenizer(model_files(name))
    for check in (check_trees, check_replay, check_use, check_search, check_comparison):
        check(tokenizer)


def check_trees(tokenizer):
    ids = tokenizer.encode(SAMPLE)
    tree = wb.analysis.merge_tree(tokenizer, ids)
    assert tree["depth"].max() > 2
    for parent, parts in tree[tree["parent"] >= 0].groupby("parent"):
        assert b"".join(map(tokenizer.token_bytes, parts["id"])) == tokenizer.token_bytes(tree["id"][parent])
    part = tree[tree["parent"] == 0].iloc[-1]
    assert ids[0] in wb.analysis.descendants(tokenizer, part["id"], max_nodes=5000)["id"].tolist()
    assert list(wb.plots.forest(tokenizer, SAMPLE).data[1].customdata[:3]) == ids[:3]


def check_replay(tokenizer):
    """Each row takes away as many tokens as it says, at the step that it says."""
    steps = wb.analysis.replay(tokenizer, SAMPLE)
    n_atoms = len(tokenizer.truncate(0).encode(SAMPLE))
    assert n_atoms - steps["times"].sum() == len(tokenizer.encode(SAMPLE))
    waits_for_a_part = steps["n_merges"].duplicated()
    own_steps = [tokenizer.vocabulary.rank(id) + 1 for id in steps[waits_for_a_part]["id"]]
    for n_merges in {*steps["n_merges"][::20], *steps[waits_for_a_part]["n_merges"], *own_steps}:
        n_applied = steps[steps["n_merges"] <= n_merges]["times"].sum()
        assert len(tokenizer.truncate(n_merges).encode(SAMPLE)) == n_atoms - n_applied


def check_use(tokenizer):
    uses = Counter(id for text in CORPUS for id in tokenizer.encode(text))
    table = wb.analysis.coverage(tokenizer, CORPUS)
    assert dict(zip(table["id"], table["uses"], strict=True)) == uses
    assert table["coverage"].iloc[-1] == pytest.approx(1)
    first_word = tokenizer.encode(next(iter(CORPUS)))[0]  # to which SentencePiece has added a space
    assert "" in wb.analysis.examples(tokenizer, first_word, CORPUS)["before"].tolist()

    curve = wb.analysis.compression(tokenizer, CORPUS)
    middle = curve.iloc[len(curve) // 3]
    assert sum(map(len, tokenizer.truncate(int(middle["n_merges"])).encode_batch(CORPUS))) == middle["n_tokens"]
    groups = wb.analysis.by_group(tokenizer, CORPUS)
    assert groups["n_tokens"].sum() == uses.total() == curve["n_tokens"].iloc[-1]
    n_bytes = sum(len(text.encode()) for text in CORPUS)
    opening = f"With {tokenizer.vocab_size:,} tokens, the tokenizer gives {n_bytes / uses.total():.2f} bytes per token."
    assert wb.analysis.findings(tokenizer, CORPUS, groups=groups)[0] == opening


def check_search(tokenizer):
    """A token is found first by its name in the model's own files, such as `Ġthe` or `▁the`."""
    ids = tokenizer.vocabulary.ordinary_ids
    for id in [tokenizer.encode("in the")[-1], *tokenizer.encode("привет")]:
        name = tokenizer.vocabulary.names[id]
        assert id in ids[search_tokens(tokenizer, ids, name)[:2]]
    longer = tokenizer.encode("in their")[-1]
    assert longer in ids[search_tokens(tokenizer, ids, tokenizer.vocabulary.names[longer][:-2])]


def check_comparison(tokenizer):
    tokenizers = {"bytes": wb.ByteTokenizer(), "model": tokenizer}
    assert wb.analysis.compare(tokenizers, CORPUS)["vocab_size"].tolist() == [260, tokenizer.vocab_size]
    assert wb.analysis.overlap(tokenizers).loc["bytes", "model"] == 1 - len(tokenizer.missing_bytes) / 256


def test_a_byte_piece_is_told_from_the_character_that_it_twins(model_files):
    table = wb.analysis.vocabulary(wb.load_tokenizer(model_files("mistral-v1")), ["A\n"]).set_index("token")
    assert table.index.is_unique
    assert table.loc[["<0x41>", "A", " A", "\n"], "status"].tolist() == ["unused", "intermediate", "used", "used"]


def test_the_characters_of_sentencepiece_are_atoms(model_files, require_module):
    folder = model_files("mistral-v1")
    peer = require_module("sentencepiece").SentencePieceProcessor(model_file=str(next(folder.iterdir())))
    atoms = {id for id in range(len(peer)) if len(peer.id_to_piece(id)) == 1 or peer.is_byte(id)}
    found = waste(wb.load_tokenizer(folder), ["a"])
    assert set(found.ids["atoms"].tolist()) == atoms


def test_an_example_leaves_out_nothing_beside_its_token(model_files):
    tokenizer = wb.load_tokenizer(model_files("mistral-v1"))

    def first(token, text):
        return wb.analysis.examples(tokenizer, tokenizer.vocab[token], [text]).iloc[0].tolist()[1:]

    assert first("▁", "1984 was") == ["", " ", "1984 was"]
    assert first("▁", "عاش") == ["", " ", "عاش"]
    assert first("<0x93>", "a \U00013000 b") == [r"a \xf0", r"\x93", r"\x80\x80 b"]


def test_a_replay_of_llama_3_starts_from_bytes_and_reads_words_whole_last(model_files):
    tokenizer = wb.load_tokenizer(model_files("llama3"))
    text = "in Việt Nam"
    for each in (tokenizer, tokenizer.truncate(500), tokenizer.truncate(0)):
        assert list(map(each.token_bytes, tokens_after(each, text, 0).ids)) == [bytes([b]) for b in text.encode()]
        last = wb.analysis.replay(each, text).iloc[-1]
        assert last["token"] == " Việt"
        assert tokens_after(each, text, last["n_merges"]).ids == each.encode(text)


def test_examples_are_found_through_a_normalizer():
    tokenizer = wb.TextTrainer(["LOW"], normalizer="lowercase").train(258).tokenizer()
    assert wb.analysis.examples(tokenizer, 257, ["SLOWLY"]).to_numpy().tolist() == [["text", "S", "low", "LY"]]
