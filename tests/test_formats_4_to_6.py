"""Files in formats 4 to 6, which every later release must open, save whole, and resume to the same merges.

Their fixtures must not change. The runs are on the model-written text and simulated actions of fixtures/format_2.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from saved_files import assert_nothing_lost

import workbench as wb

FIXTURES = Path(__file__).parent / "fixtures"
GIVEN = json.loads((FIXTURES / "format_2" / "given.json").read_bytes())
EXPECTED = {
    f"{format}/{name}": expected
    for format in ("format_4", "format_5", "format_6")
    for name, expected in json.loads((FIXTURES / format / "expected.json").read_bytes()).items()
}
ARM = np.array(GIVEN["arm"])


def training_part(name):
    whole = wb.TextCorpus(GIVEN["texts"]) if "text" in name else wb.load_actions(ARM)
    return whole.hold_out(0.25, seed=3)[0]


def ids_of(tokenizer):
    if isinstance(tokenizer, wb.ActionTokenizer):
        episode = training_part("actions")[0]
        return tokenizer.encode(episode[6:12], episode[5])
    return tokenizer.encode(GIVEN["sample"] + "</s>", add_special_tokens=True)


def next_merges(trainer):
    return [[merge.left, merge.right, merge.offset] for merge in (trainer.step() for _ in range(6))]


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_with_its_ids_saves_whole_and_resumes(name, tmp_path):
    tokenizer = wb.load_tokenizer(FIXTURES / name)
    assert ids_of(tokenizer) == EXPECTED[name]["ids"]
    tokenizer.save_pretrained(tmp_path)
    assert_nothing_lost(FIXTURES / name, tmp_path)
    assert next_merges(wb.resume(FIXTURES / name, training_part(name))) == EXPECTED[name]["next"]


def test_counts_open_with_their_split():
    counts = wb.PieceCounts.load(FIXTURES / "format_4" / "counts.npz")
    assert dict(counts) == dict(wb.count_pieces(training_part("text")))
    with pytest.raises(ValueError, match=r"hold_out\(0\.25, seed=3\)"):
        wb.resume(wb.TextTrainer(counts).tokenizer(), ["other text"])


def test_retired_tokens_and_former_names_open(tmp_path):
    folder = FIXTURES / "format_6" / "text_retired"
    tokenizer = wb.load_tokenizer(folder)
    assert tokenizer.encode("BRCA1 t</s>") == [300, 32, 116, 299]
    assert (tokenizer.retired_ids, tokenizer.decode([260, 269])) == ([260, 269], " t the")
    first = wb.TextTrainer(training_part("text"), special_tokens=["<r>"]).train(300).tokenizer()
    assert tokenizer.transfer_embeddings(np.arange(300.0), first)[:300].tolist() == list(range(300))
    tokenizer.save_pretrained(tmp_path)
    assert_nothing_lost(folder, tmp_path)
