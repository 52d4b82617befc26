import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

import workbench as wb
from tests import random_pipelines

MANY = 300  # more ids than Python joins
NAMES = ["▁", "▁▁", "▁a", "a", "a▁b", " ", " a ", "é", "b</w>", "<0x41>", "<0x20>", "<0xC3>", "<0xA9>", "long" * 9]
WHOLE_CHARACTERS = [[id] for id, name in enumerate(NAMES) if name not in ("<0xC3>", "<0xA9>")] + [[11, 12]]


@pytest.fixture(scope="module")
def tokenizer(multilingual):
    return wb.TextTrainer(multilingual, special_tokens=["<e>"]).train(1500).tokenizer()


@pytest.mark.kernels
@given(ids=st.lists(st.integers(-2, 1502) | st.integers(), max_size=6), n_before=st.sampled_from([0, MANY]))
def test_any_ids_decode_or_are_named(tokenizer, ids, n_before):
    ids = [*range(1200, 1200 + n_before), *ids]
    if bad := [id for id in ids if not 0 <= id < 1500]:
        with pytest.raises(ValueError, match=f"id {bad[0]} "):
            tokenizer.decode(ids)
    else:
        spelled = b"".join(map(tokenizer.token_bytes, ids))
        assert tokenizer.decode_bytes(ids) == spelled
        assert tokenizer.decode(ids) == tokenizer.decode(ids) == spelled.decode(errors="replace")
        assert tokenizer.decode(ids, skip_special_tokens=True) == tokenizer.decode([id for id in ids if id != 1499])


@pytest.mark.parametrize("stray", [1.0, True, False, "1", None, [2], np.float32(1), np.True_])
@pytest.mark.parametrize("before", [[1], [1] * MANY])
def test_what_is_no_id_is_refused_by_its_position(stray, before):
    with pytest.raises(ValueError, match=f"position {len(before)} "):
        wb.ByteTokenizer().decode([*before, stray])


@pytest.mark.parametrize("ids", [[1.0], [True], "12", 7, np.array([0.5]), np.ones(MANY), np.ones(MANY, bool)])
def test_what_holds_no_ids_is_refused_even_after_its_equal(ids):
    tokenizer = wb.ByteTokenizer()
    tokenizer.decode([1])
    with pytest.raises(ValueError, match="id"):
        tokenizer.decode(ids)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["u1", ">u2", "i4", "u4", "i8", "u8", object])
def test_any_array_of_ids_decodes(dtype):
    text = "héllo " * MANY
    ids = np.repeat(list(text.encode()), 2).astype(dtype)[::2]
    ids.flags.writeable = False
    assert wb.ByteTokenizer().decode(ids) == wb.ByteTokenizer().decode(tuple(ids)) == text


@pytest.mark.kernels
def test_an_id_does_not_wrap_round_to_a_negative_one():
    tokenizer = wb.LongestMatchTrainer(["ab"]).tokenizer()
    assert tokenizer.decode([-1, -999] * MANY) == "<|SOS|><|UNK|>" * MANY
    for ids in ([2**32 - 1] * MANY, np.full(MANY, 2**32 - 1, "u4"), np.full(MANY, 2**64 - 1, "u8"), [-3] * MANY):
        with pytest.raises(ValueError, match=f"id {ids[0]} "):
            tokenizer.decode(ids)


@pytest.mark.kernels
def test_random_decoders_agree_with_tokenizers_on_few_ids_and_on_many(tmp_path):
    rng = random.Random(0)
    vanishing = {"type": "Replace", "pattern": {"String": "▁"}, "content": ""}
    stripping = {"type": "Strip", "content": "a", "start": 0, "stop": 1}
    special = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    for _ in range(300):
        stages = [random_pipelines.decoder(rng) for _ in range(rng.randrange(3))]
        stages += rng.choice([[], [{"type": "ByteFallback"}], [vanishing, {"type": "ByteFallback"}, {"type": "Fuse"}]])
        stages += [random_pipelines.decoder(rng)] * (rng.random() < 0.3)
        payload = {
            "model": {"type": "BPE", "vocab": {name: id for id, name in enumerate(NAMES)}, "merges": []},
            "added_tokens": [{"id": len(NAMES), "content": "<s>", **special}],
            "decoder": {"type": "Sequence", "decoders": stages or [stripping]},
        }
        (tmp_path / "tokenizer.json").write_text(json.dumps(payload))
        ours = wb.load_tokenizer(tmp_path / "tokenizer.json")
        peer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
        whole = [id for ids in rng.choices([*WHOLE_CHARACTERS, [len(NAMES)]], k=MANY) for id in ids]
        few = [rng.choices(range(len(NAMES) + 1), k=n_ids) for n_ids in (1, 1, 2, 3, 5)]
        for ids in [*few, [3, 11, 0, 12], whole, whole + few[-1], [0] * MANY + few[-1]]:
            for skips in (False, True):
                if stages or not skips:  # tokenizers' Strip panics on an empty text.
                    assert ours.decode(ids, skip_special_tokens=skips) == peer.decode(ids, skips), (stages, ids)
