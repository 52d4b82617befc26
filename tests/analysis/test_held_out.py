"""Any corpus is split again as a run's stored `HoldOut` says."""

import pytest

import workbench as wb
from workbench.analysis.held_out import held_out_parts, split_by
from workbench.core.run import HoldOut

TEXT = wb.load_sample("languages")
ARM = wb.load_sample("actions")[:8]


@pytest.mark.parametrize("options", [{}, {"seed": 3}, {"by_group": False}, {"keep_repeats": True}])
def test_text_is_split_as_it_was(options):
    parts = TEXT.hold_out(0.3, **options)
    assert list(map(list, split_by(TEXT, HoldOut(0.3, **options)))) == list(map(list, parts))


def test_robots_are_split_as_they_were_and_a_single_episode_is_in_both_parts():
    robots = {"arm": ARM, "single": ARM[:1]}
    given = {"arm": ARM.hold_out(0.25, seed=5)[0], "single": robots["single"]}
    training, held_out = split_by(robots, given["arm"].held_out_by)
    assert [episode.tolist() for episode in training["arm"]] == [episode.tolist() for episode in given["arm"]]
    assert len(held_out["arm"]) == 2
    assert training["single"] is held_out["single"] is robots["single"]


def test_what_cannot_be_split_is_all_trained_on():
    for corpus in (wb.count_pieces(["a b"]), ARM[:1], {"arm": ARM[:1]}, wb.TextCorpus(["a"])):
        training, held_out = held_out_parts(corpus, 0.5)
        assert training is corpus and held_out is None
    assert split_by(TEXT, HoldOut()) == (TEXT, None)


@pytest.mark.parametrize(("share", "by_group"), [(0.5, True), (0.9, False)])
def test_the_training_part_says_which_split_left_neither_part_empty(share, by_group):
    corpus = wb.TextCorpus([f"doc {number}" for number in range(4)])
    parts = held_out_parts(corpus, share)
    assert parts[0].held_out_by == HoldOut(share, by_group=by_group)
    assert list(map(list, split_by(corpus, parts[0].held_out_by))) == list(map(list, parts))
