"""What the serializers offer and refuse, and `bpe.json`."""

import json
import re

import numpy as np
import pytest

import workbench as wb

SHAPE = {"bins": [2, 2], "lookahead": 3}
SET_MERGES = {"spatial_merges": [[0, 3]], "temporal_merges": [[4, 1, 1], [4, 5, 1]]}
FLAT_MERGES = {"merges": [[0, 3], [4, 4], [3, 0]]}
SET, FLAT = wb.SetBPESerializer(**SHAPE, **SET_MERGES), wb.BPESerializer(**SHAPE, **FLAT_MERGES)
both = pytest.mark.parametrize("serializer", [SET, FLAT], ids=["set_bpe", "bpe"])


def test_attributes():
    assert (SET.scheme, SET.bins, SET.lookahead, SET.vocab_size) == ("set_bpe", (2, 2), 3, 7)
    assert (SET.spatial_merges, SET.temporal_merges) == (((0, 3),), ((4, 1, 1), (4, 5, 1)))
    assert SET.patterns[4:] == (((0, 4),), ((0, 4), (1, 1)), ((0, 4), (1, 4), (2, 1)))
    assert SET.root == (0, 1, 2, 3, 4, 4, 4)
    assert SET.token_cells(5).tolist() == [[0, 0, 0], [0, 1, 1], [1, 0, 1]]
    assert SET.token_label(5) == "0,1|1_"
    assert (FLAT.scheme, FLAT.merges, FLAT.max_token_cells) == ("bpe", ((0, 3), (4, 4), (3, 0)), 6)
    assert FLAT.token_cells(6).tolist() == [[0, 1, 1], [1, 0, 0]]
    with pytest.raises(TypeError):
        wb.BPESerializer([2, 2], 3, [])


def test_a_spatial_rule_may_be_written_either_way_round():
    serializer = wb.SetBPESerializer(**SHAPE, spatial_merges=[[3, 0]])
    assert (serializer.encode([[0, 1]]), serializer.decode([4]).tolist()) == ([4], [[0, 1]])


def test_unreachable_tokens():
    assert wb.BPESerializer(bins=[1], lookahead=4, merges=[[0, 0], [0, 1], [1, 0]]).encoder.unreachable == [2]
    rules = [[0, 0, 1], [0, 1, 1], [1, 0, 2]]
    assert wb.SetBPESerializer(bins=[1], lookahead=4, temporal_merges=rules).encoder.unreachable == [2]


@both
@pytest.mark.parametrize(
    ("cells", "dims", "message"),
    [
        ([[0.0, 1.0]], None, "episode 0 holds float64"),
        (np.ones((1, 2), bool), None, "episode 0 holds bool"),
        ([[0, True]], None, "episode 0 holds bool"),
        ([[0, 2**70]], None, "episode 0 holds object"),
        ([[0, 1], [0, 2]], None, "step 1, dimension 1: cell 2 is outside 0–1"),
        ([[-2, 1]], None, "step 0, dimension 0: cell -2 is outside 0–1"),
        ([[0, 2**32]], None, "cell 4294967296 is outside"),
        (np.array([[0, 2**64 - 1]], np.uint64), None, "step 0, dimension 1: cell"),
        ([[-1, -1]], None, "step 0: no dimension is active"),
        ([[0, 1], [0, -1]], None, "step 1, dimension 1: a dimension must be absent (-1) for a whole episode"),
        ([[-1, 1], [0, 1]], None, "step 1, dimension 0: a dimension must be absent"),
        (np.zeros((0, 2), int), None, "has the shape (0, 2)"),
        ([0, 1], None, "has the shape (2,)"),
        ([[0, 1], [0]], None, "rows differ in length"),
        ([[0, 1, 0]], None, "has 3 dimensions, but bins has 2"),
        ([[0, 1]], [1], "has 2 dimensions, but active_dims has 1"),
        ([[0, -1]], [1, 0], "cell -1 is negative"),
        ([[0, 1]], [1, 1], "none twice"),
        ([[0]], [], "at least one dimension"),
        ([[0]], [2], "active_dims[0] is 2, outside 0–1"),
        ([[0]], [True], "active_dims[0] must be a whole number"),
        ([[0]], 1, "active_dims must be a list"),
    ],
)
def test_cells_are_refused(serializer, cells, dims, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        serializer.encode(cells, active_dims=dims)


@both
@pytest.mark.parametrize(
    ("ids", "dims", "message"),
    [
        ([], None, "no ids"),
        ([0, True], None, "position 1 must be a whole number, not True"),
        (np.array([0.0, 2.0]), None, "position 0 must be a whole number, not 0.0"),
        ([[0, 2]], None, "position 0 must be a whole number"),
        ([0, 7], None, "position 1: id 7 is outside 0–6"),
        ([-1], None, "position 0: id -1 is outside 0–6"),
        ([2**70], None, "position 0: id"),
        ([2, 0], None, "position 0: token 2 is out of order"),
        ([0, 0], None, "position 1: token 0 is out of order"),
        ([0, 4], [0], "position 1: token 4 covers an inactive dimension"),
        ([0], None, "leaves a step incomplete"),
        ([4, 0], None, "position 1: token 0 reaches past the end: the stream leaves a step incomplete"),
    ],
)
def test_streams_are_refused(serializer, ids, dims, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        serializer.decode(ids, active_dims=dims)


def test_patterns_with_gaps_may_not_collide():
    serializer = wb.SetBPESerializer(bins=[1], lookahead=3, temporal_merges=[[0, 0, 2], [0, 0, 1]])
    assert len(serializer.decode([1, 1])) == 4
    with pytest.raises(ValueError, match="position 1: token 2 covers a cell twice"):
        serializer.decode([1, 2])
    with pytest.raises(ValueError, match="leaves a step incomplete"):
        serializer.decode([1])


@both
def test_the_file(serializer, tmp_path):
    path = serializer.save_pretrained(tmp_path / "new" / "é [u8]")
    merges = SET_MERGES if serializer is SET else FLAT_MERGES
    assert (path.name, path.read_bytes()) == ("bpe.json", (json.dumps(merges, indent=2) + "\n").encode())
    assert wb.load_tokenizer(path.parent).to_dict() == merges
    path.with_name("workbench.json").unlink()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert type(serializer).from_pretrained(path.parent, **SHAPE).to_dict() == merges
    with pytest.raises(FileNotFoundError):
        type(serializer).from_pretrained(tmp_path, **SHAPE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"merges": [', "broken JSON at line 1"),
        ("[]", "expected a JSON object"),
        ('{"merges": [], "merges": []}', "'merges' is repeated"),
        ('{"merges": [], "bins": []}', "'bins' is unknown"),
        ("{}", "'merges' is missing"),
        ('{"merges": {}}', "merges must be a list"),
        ('{"merges": [[0, 2], [0, 2, 1]]}', "merges[1] must be a list of 2"),
        ('{"merges": ["02"]}', "merges[0] must be a list of 2"),
        ('{"merges": [[0, true]]}', "merges[0][1] must be a whole number"),
        ('{"merges": [[1.0, 2]]}', "merges[0][0] must be a whole number"),
        ('{"merges": [["0", 2]]}', "merges[0][0] must be a whole number"),
        ('{"merges": [[0, -1]]}', "merges[0][1] is -1"),
        ('{"merges": [[0, 2], [4, 5]]}', "merges[1][1] is 5, a token that has not been made"),
        ('{"merges": [[0, 2], [0, 2]]}', "merges[1] repeats merges[0]"),
        ('{"merges": [[0, 2], [4, 4], [5, 4], [6, 0]]}', "merges[3] covers 7 cells"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (([[0, 2, 1]], []), "spatial_merges[0] must be a list of 2"),
        (([], [[0, 2]]), "temporal_merges[0] must be a list of 3"),
        (([[0, 4]], []), "spatial_merges[0][1] is 4, a token that has not been made"),
        (([[0, 2]], [[5, 0, 1]]), "temporal_merges[0][0] is 5, a token that has not been made"),
        (([], [[0, 0, 1.0]]), "temporal_merges[0][2] must be a whole number"),
        (([], [[0, 2, 0]]), "temporal_merges[0][2]: offset 0"),
        (([], [[0, 2, 3]]), "temporal_merges[0][2]: offset 3"),
        (([[0, 1]], []), "spatial_merges[0] joins two tokens whose supports overlap"),
        (([[0, 2], [4, 3]], []), "spatial_merges[1] joins two tokens whose supports overlap"),
        (([[0, 2]], [[0, 0, 1], [5, 4, 1]]), "temporal_merges[1] joins two tokens whose supports overlap"),
        (([], [[0, 0, 1], [2, 4, 2]]), "temporal_merges[1] spans 4 steps"),
        (([[0, 2], [2, 0]], []), "spatial_merges[1] repeats spatial_merges[0]"),
        (([], [[0, 2, 1], [0, 2, 1]]), "temporal_merges[1] repeats temporal_merges[0]"),
    ],
)
def test_files_are_refused_with_the_place(content, message, tmp_path):
    is_flat = isinstance(content, str)
    (tmp_path / "bpe.json").write_text(content if is_flat else json.dumps(dict(zip(SET_MERGES, content, strict=True))))
    with pytest.raises(wb.ConfigError, match="bpe.json.*" + re.escape(message)):
        type(FLAT if is_flat else SET).from_pretrained(tmp_path, **SHAPE)


def test_set_bpe_takes_63_dimensions():
    trainer = wb.SetBPETrainer([[[0] * 63] * 2], bins=[1] * 63).train(126)
    assert trainer.tokenizer().encode([[0] * 63] * 2) == [125]
    with pytest.raises(wb.ConfigError, match="dimensions is 64, outside 1–63"):
        wb.SetBPESerializer(bins=[1] * 64, lookahead=1)


def test_a_large_stack_gives_what_its_episodes_give_and_names_a_bad_one():
    stack = np.random.default_rng(0).integers(0, 3, (700, 50, 2), np.int16)
    stacked, listed = (wb.SetBPETrainer(cells, bins=[3, 3]).train(30) for cells in (stack, list(stack)))
    assert stacked.merges == listed.merges
    stack[690, 7, 1] = 3
    with pytest.raises(ValueError, match="episode 690, step 7, dimension 1: cell 3"):
        wb.SetBPETrainer(stack, bins=[3, 3])
