"""`ActionTokenizer`: floats to ids and back, its saved folder, and ActionCodec2's."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import naive
import numpy as np
import pytest
import yaml

import workbench as wb
from workbench.schemes import SCHEMES as TABLE_OF_SCHEMES

FIXTURES = Path(__file__).parents[1] / "fixtures"
schemes = pytest.mark.parametrize("scheme", ["set_bpe", "bpe", "fast"])


@pytest.fixture(scope="module")
def episodes():
    return wb.load_sample("actions")[:4]


def train(episodes, scheme, n_merges=80, **settings):
    trainer = wb.make_trainer(episodes, scheme, horizon=10, planned_vocab_size=120, **settings)
    return trainer.train(trainer.vocab_size + n_merges).tokenizer()


def check_error(tokenizer, errors, episodes):
    """FAST rounds each orthonormal coefficient by at most a half, which bounds only a chunk's mean square error."""
    if tokenizer.scheme == "fast":
        assert (np.sqrt((errors**2).mean(axis=-2)) <= 0.5 / 10 * np.ptp(np.concatenate(episodes), axis=0) / 2).all()
    else:
        assert (np.abs(errors) <= tokenizer.quantizer.max_error).all()


@schemes
def test_chunks_round_trip_through_saving_and_pickling(scheme, episodes, tmp_path):
    tokenizer = train(episodes, scheme)
    chunks, starts, _ = map(np.array, zip(*episodes.chunks(10), strict=True))
    streams = [tokenizer.encode(chunk, start=start) for chunk, start in zip(chunks, starts, strict=True)]
    decoded = [tokenizer.decode(ids, start=start, horizon=10) for ids, start in zip(streams, starts, strict=True)]
    check_error(tokenizer, decoded - chunks, episodes)
    assert sum(map(len, streams)) == tokenizer.encoder.usage(episodes).n_tokens < chunks.size / 2

    tokenizer.save_pretrained(tmp_path / "first")
    for copy in (wb.load_tokenizer(tmp_path / "first"), pickle.loads(pickle.dumps(tokenizer))):
        assert (copy.scheme, copy.quantizer.names[2], copy.quantizer.fps) == (scheme, "z", 20)
        assert copy.encode_batch(chunks, start=starts) == streams
        assert np.array_equal(copy.decode_batch(streams, start=starts), decoded)
        copy.save_pretrained(tmp_path / "again")
        for name in ("bpe.json", "workbench.json"):
            assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()


@schemes
def test_resuming_equals_training_on(scheme, episodes, tmp_path):
    train(episodes, scheme, 10).save_pretrained(tmp_path)
    whole = train(episodes, scheme)
    resumed = wb.resume(tmp_path, episodes).train(whole.vocab_size).tokenizer()
    assert resumed.serializer.to_dict() == whole.serializer.to_dict()
    assert whole.truncate(10).serializer.to_dict() == wb.load_tokenizer(tmp_path).serializer.to_dict()


@pytest.mark.kernels
@schemes
def test_streams_sampled_under_the_mask_decode_to_a_chunk(scheme, episodes):
    tokenizer, random, start = train(episodes, scheme), np.random.default_rng(0), episodes[0][0]
    for _ in range(10):
        ids = []
        while (mask := tokenizer.next_token_mask(ids)).any():
            ids.append(random.choice(np.flatnonzero(mask)))
        assert tokenizer.decode(ids, start=start).shape == (10, 7)
        for wrong in (ids[:-1], [*ids, 0], ids * 2):
            with pytest.raises(ValueError, match="position|the stream"):
                tokenizer.decode(wrong, start=start, horizon=10)


@schemes
@pytest.mark.filterwarnings("ignore:stopped at")
def test_episodes_shorter_than_the_lookahead_and_horizon(scheme, episodes):
    short = wb.load_actions([episodes[0][20:21], episodes[1][20:23]])
    tokenizer = train(short, scheme)
    for chunk, start, _ in short.chunks(10):
        check_error(tokenizer, tokenizer.decode(tokenizer.encode(chunk, start), start) - chunk, short)


def test_labels_and_refusals():
    quantizer = wb.Quantizer([[-1, 0, 1], [0, 1]], max_error=0.5, order=[1, 0], names=["x", "grip"])
    serializer = wb.SetBPESerializer(bins=[3, 2], lookahead=2, spatial_merges=[[2, 4]], temporal_merges=[[5, 0, 1]])
    tokenizer = wb.ActionTokenizer(quantizer, serializer)
    assert list(map(tokenizer.token_label, tokenizer.encode([[6, 1], [5, 0]], [5, 0]))) == [
        "1,1|-1_",
        "grip:0",
    ]
    with pytest.raises(ValueError, match="pass horizon="):
        tokenizer.next_token_mask([])
    with pytest.raises(ValueError, match="one action for each of the 2 chunks"):
        tokenizer.encode_batch([[[0, 0]]] * 2, start=[0, 0])
    with pytest.raises(wb.ConfigError, match=r"the bins \(3, 2\), but the serializer \(2, 3\)"):
        wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[2, 3], lookahead=1))


@schemes
def test_format_1_still_loads(scheme):
    tokenizer = wb.load_tokenizer(FIXTURES / scheme)
    expected = json.loads((FIXTURES / scheme / "expected.json").read_text())
    assert (tokenizer.scheme, tokenizer.encode(expected["chunk"], expected["start"])) == (scheme, expected["ids"])
    assert tokenizer.decode(expected["ids"], expected["start"]) == pytest.approx(
        np.array(expected["decoded"]), abs=1e-9
    )


@pytest.mark.parametrize("scheme", ["set_bpe", "bpe"])
def test_the_actioncodec2_folder(scheme, episodes, tmp_path):
    tokenizer = train(episodes, scheme, order=[0, 1, 2, 1, 1, 1, 0])
    with pytest.warns(UserWarning, match="`actions - start`.*zeros as `previous_first_order`"):
        tokenizer.export(tmp_path, format="actioncodec2")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["bpe.json", "config.yaml", "primitives.npz"]
    config, primitives = (
        yaml.safe_load((tmp_path / "config.yaml").read_text()),
        dict(np.load(tmp_path / "primitives.npz")),
    )
    components = config["physical"].pop("components")
    assert config == {
        "model_type": "actioncodec2_unified",
        "config_version": 1,
        "physical": {"input_dim": 7},
        "set_bpe": {"lookahead": 8, "scheme": scheme},
    }
    assert list(primitives) == [f"dimension_000{dim}" for dim in range(7)]

    # The files alone, read as ActionCodec2 reads them, give our ids.
    chunk, start, columns = episodes[0][15:25], episodes[0][14], []
    for dim, (component, levels) in enumerate(zip(components.values(), primitives.values(), strict=True)):
        order = component.pop("primitive_order")
        assert component == {
            "dims": [dim],
            "space": "additive",
            "input_order": 0,
            "constraints": {f"order_{order}": {"min": levels[0], "max": levels[-1]}},
            "distortion_limit": tokenizer.quantizer.max_error[dim],
            "primitive_selection": "nearest",
        }
        columns.append(naive.action_quantize(chunk[:, dim] - start[dim] * bool(order), levels, order, 0)[0])
    rules = [(*rule, 0)[:3] for each in json.loads((tmp_path / "bpe.json").read_text()).values() for rule in each]
    encode = naive.set_encode if scheme == "set_bpe" else naive.flat_encode
    ids = encode(np.transpose(columns).tolist(), list(map(len, primitives.values())), rules)
    opened = wb.load_tokenizer(tmp_path)
    assert ids == tokenizer.encode(chunk, start) == opened.encode(chunk, start)
    assert opened.quantizer.names == tokenizer.quantizer.names


def test_fast_is_not_exported_to_actioncodec2(tmp_path):
    with pytest.raises(ValueError, match="actioncodec2"):
        wb.load_tokenizer(FIXTURES / "fast").export(tmp_path, format="actioncodec2")
    assert not list(tmp_path.iterdir())


def foreign_folder(folder, **changes):
    arm = {
        "dims": {"start": 0, "stop": 2},
        "space": "additive",
        "input_order": 0,
        "primitive_order": 1,
        "input_transform": {"scale": 1.0, "clip": False},
        "constraints": {"order_1": {"min": -1, "max": 1}},
        "distortion_limit": [0.5, 0.75],
        "primitive_selection": "nearest",
    }
    config = {
        "model_type": "actioncodec2_unified",
        "config_version": 1,
        "physical": {"input_dim": 2, "components": {"arm": arm | changes}},
        "set_bpe": {"lookahead": 2, "allow_cross_component_merge": False},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    (folder / "bpe.json").write_text('{"spatial_merges": [[2, 3]], "temporal_merges": []}')
    np.savez(folder / "primitives.npz", dimension_0000=np.float32([-1, 0, 1]), dimension_0001=np.float32([-1, 0, 1]))
    return folder


def test_opening_a_folder_that_actioncodec2_wrote(tmp_path):
    tokenizer = wb.load_tokenizer(foreign_folder(tmp_path))
    assert (tokenizer.quantizer.max_error, tokenizer.encode([[1, -1], [1, -1]], [0, 0])) == ((0.5, 0.75), [6, 1, 4])
    with pytest.raises(wb.ConfigError, match="config.yaml: the components must cover the dimensions 0–1"):
        wb.load_tokenizer(foreign_folder(tmp_path, dims=[1], distortion_limit=1))
    np.savez(tmp_path / "primitives.npz", dimension_0000=np.array([{}]))
    with pytest.raises(wb.ConfigError, match="primitives.npz holds Python objects"):
        wb.load_tokenizer(tmp_path)


@pytest.mark.parametrize("scheme", ["set_bpe", "bpe", "fast", "tube"])
def test_a_run_on_a_training_part_names_the_split_that_it_needs(scheme, episodes, tmp_path):
    training, _ = episodes.hold_out(0.25, seed=3)
    train(training, scheme, 2).save_pretrained(tmp_path)
    assert wb.resume(tmp_path, training).n_merges == 2
    with pytest.raises(ValueError, match=r"hold_out\(0.25, seed=3\)"):
        wb.resume(tmp_path, episodes[:2])


@pytest.mark.parametrize("parent", ["set_bpe", "bpe", "fast"])
def test_a_new_scheme_keeps_its_name_and_its_task(parent, episodes, monkeypatch, tmp_path):
    class NewTask(TABLE_OF_SCHEMES[parent].task):
        pass

    row = replace(TABLE_OF_SCHEMES[parent], name="new", import_task=lambda: NewTask)
    monkeypatch.setitem(TABLE_OF_SCHEMES, "new", row)
    trainer = wb.make_trainer(episodes, "new", horizon=10)
    tokenizer = trainer.train(trainer.vocab_size + 5).tokenizer().truncate(3)
    assert "actioncodec2" not in tokenizer.export_formats
    cells = [tokenizer.quantizer.quantize(actions, start) for actions, start, _ in episodes.chunks(10, overlap=10)]
    for made, corpus in ((tokenizer, episodes), (tokenizer.serializer, cells)):
        made.save_pretrained(tmp_path / made.domain)
        resumed = wb.resume(tmp_path / made.domain, corpus)
        assert resumed.tokenizer().scheme == "new" and type(resumed.run_history.task) is NewTask
