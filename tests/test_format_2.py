"""Files in format 2, which every later release must open, save whole, and resume to the same merges.

fixtures/format_2 must not change. Its text is model-written, and its actions are simulated.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from saved_files import assert_nothing_lost

import workbench as wb

FIXTURES = Path(__file__).parent / "fixtures" / "format_2"
GIVEN = json.loads((FIXTURES / "given.json").read_bytes())
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())
ARM = np.array(GIVEN["arm"])
CORPORA = {
    "text": wb.TextCorpus(GIVEN["texts"]),
    "actions": wb.load_actions(ARM),
    "robots": {"arm": wb.load_actions(ARM), "cart": wb.load_actions(ARM[:, :, :2])},
}


def corpus_of(name):
    return CORPORA[name.partition("_")[0]]


def behaviour(tokenizer):
    """(the ids of a sample, what they decode to)."""
    if isinstance(tokenizer, wb.BPETokenizer):
        ids = tokenizer.encode(GIVEN["sample"], add_special_tokens=True)
        return ids, tokenizer.decode(ids)
    if isinstance(tokenizer, wb.SharedTokenizer):
        tokenizer = tokenizer.for_robot("arm")
    start, chunk = ARM[0, 4], ARM[0, 5:11]
    ids = tokenizer.encode(chunk, start)
    return ids, tokenizer.decode(ids, start).tolist()


def next_merges(name):
    trainer = wb.resume(FIXTURES / name, corpus_of(name))
    return [[merge.left, merge.right, merge.offset] for merge in (trainer.step() for _ in range(6))]


@pytest.mark.parametrize("name", EXPECTED["behaviour"])
def test_it_opens_with_its_ids_and_saves_whole(name, tmp_path):
    version = json.loads((FIXTURES / name / "workbench.json").read_bytes())["format_version"]
    assert version == (1 if name == "text_weighted" else 2)  # weights are new, but change only the run
    tokenizer = wb.load_tokenizer(FIXTURES / name)
    ids, decoded = behaviour(tokenizer)
    expected_ids, expected = EXPECTED["behaviour"][name]
    assert ids == expected_ids
    assert decoded == expected if isinstance(expected, str) else np.allclose(decoded, expected, rtol=0, atol=1e-9)
    tokenizer.save_pretrained(tmp_path)
    assert_nothing_lost(FIXTURES / name, tmp_path)


@pytest.mark.parametrize("name", EXPECTED["next"])
def test_its_run_resumes(name):
    assert next_merges(name) == EXPECTED["next"][name]


def test_counts_open_with_their_normalizer():
    counts = wb.PieceCounts.load(FIXTURES / "counts.npz")
    assert dict(counts) == dict(wb.count_pieces(CORPORA["text"], split="qwen", normalizer="nfkc+lowercase"))
    assert wb.TextTrainer(counts).tokenizer().encode("A") == [ord("a")]
