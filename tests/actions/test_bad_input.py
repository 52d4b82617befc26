"""Damaged artifacts and streams give a right result or our own error, and limits are refused at once."""

import copy
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import naive
import numpy as np
import pytest
import yaml

import workbench as wb

FIXTURES = Path(__file__).parents[1] / "fixtures"
ODD = [None, True, -1, 0, 1, 2, 7, 1.0, 1e-320, 1e308, np.nan, 2**31, 2**63, 10**400, "", "1", [], [0], [[]], {}]
N_TRIALS = 300


def damaged(value, generator):
    """A copy of some JSON with one entry replaced, moved, repeated or removed."""
    if isinstance(value, list | dict) and value and generator.random() < 0.9:
        value = copy.copy(value)
        key, other = generator.choices(list(value) if isinstance(value, dict) else range(len(value)), k=2)
        if (chance := generator.random()) < 0.05:
            del value[key]
        else:
            value[key] = value[other] if chance < 0.1 else damaged(value[key], generator)
        return value
    is_nudged = type(value) is int and generator.random() < 0.6
    return value + generator.randint(-9, 9) if is_nudged else generator.choice(ODD)


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except ValueError:
        return None


def reference(serializer):
    rules = [(*rule, 0)[:3] for each in serializer.to_dict().values() for rule in each]
    is_flat = serializer.scheme == "bpe"
    return rules, *((naive.flat_encode, naive.flat_lay) if is_flat else (naive.set_encode, naive.set_lay))


@pytest.mark.kernels
@pytest.mark.parametrize("scheme", ["set_bpe", "bpe"])
def test_damaged_merges(scheme):
    original, generator, n_accepted = wb.load_tokenizer(FIXTURES / scheme).serializer, random.Random(0), 0
    ids = json.loads((FIXTURES / scheme / "expected.json").read_text())["ids"]
    cells = original.decode(ids).tolist()
    assert original.from_dict(original.to_dict(), bins=original.bins, lookahead=4).encode(cells) == ids
    for _ in range(N_TRIALS):
        try:
            serializer = original.from_dict(damaged(original.to_dict(), generator), bins=original.bins, lookahead=4)
        except wb.ConfigError:
            continue
        n_accepted += 1
        rules, encode, lay = reference(serializer)
        assert serializer.encode(cells) == encode(cells, original.bins, rules)
        assert serializer.decode(serializer.encode(cells)).tolist() == cells
        assert serializer.next_token_mask([], 3).tolist() == naive.action_mask(
            lay, [], original.bins, rules, [0, 1, 2], 3
        )
    assert 10 < n_accepted < N_TRIALS - 10


@pytest.mark.kernels
@pytest.mark.parametrize("scheme", ["set_bpe", "bpe"])
def test_damaged_streams_horizons_and_dimensions(scheme):
    serializer, generator = wb.load_tokenizer(FIXTURES / scheme).serializer, random.Random(0)
    rules, _, lay = reference(serializer)
    whole = json.loads((FIXTURES / scheme / "expected.json").read_text())["ids"]
    assert serializer.decode(whole).tolist() == naive.action_decode(lay, whole, serializer.bins, rules, [0, 1, 2])
    for n_ids in range(len(whole)):
        assert serializer.next_token_mask(whole[:n_ids], 8)[whole[n_ids]]
    n_decoded = n_masked = 0
    for _ in range(N_TRIALS):
        arguments = [whole[: generator.randint(1, len(whole))], 8, [0, 1, 2]]
        arguments[at] = damaged(arguments[at := generator.choice([0, 0, 0, 1, 2])], generator)
        ids, horizon, dims = arguments
        if (cells := outcome(serializer.decode, ids, dims)) is not None:
            n_decoded += 1
            assert cells.tolist() == naive.action_decode(lay, ids, serializer.bins, rules, sorted(dims or range(3)))
        if (mask := outcome(serializer.next_token_mask, ids, horizon, dims)) is not None:
            n_masked += 1
            assert mask.tolist() == naive.action_mask(
                lay, ids, serializer.bins, rules, sorted(dims or range(3)), horizon
            )
    assert 10 < n_decoded < N_TRIALS - 10
    assert 10 < n_masked < N_TRIALS - 10


@pytest.mark.kernels
@pytest.mark.parametrize("scheme", ["set_bpe", "bpe", "fast", "actioncodec2"])
@pytest.mark.filterwarnings(  # A damaged horizon or order may still open.
    "ignore:the stream holds 8 steps",
    "ignore:ActionCodec2 starts every chunk at zero",
)
def test_damaged_settings(scheme, tmp_path):
    fixture, generator, n_accepted = FIXTURES / scheme.replace("actioncodec2", "set_bpe"), random.Random(0), 0
    expected = json.loads((fixture / "expected.json").read_text())
    if scheme == "actioncodec2":
        path = wb.load_tokenizer(fixture).export(tmp_path, format=scheme)
        original, dumps, n_trials = yaml.safe_load(path.read_text()), yaml.safe_dump, N_TRIALS // 3
    else:
        path = shutil.copytree(fixture, tmp_path / scheme) / "workbench.json"
        original, dumps, n_trials = json.loads(path.read_text()), json.dumps, N_TRIALS
    reordered = dict(reversed(original.items()))
    for text in (dumps(original), dumps(reordered, sort_keys=False), dumps(original, indent=8) + "\n"):
        path.write_text(text)
        assert wb.load_tokenizer(path.parent).encode(expected["chunk"], expected["start"]) == expected["ids"]
    for _ in range(n_trials):
        key = generator.choice([*original, *["physical" if scheme == "actioncodec2" else "quantizer"] * 8])
        path.write_text(dumps(original | {key: damaged(original[key], generator)}))
        try:
            tokenizer = wb.load_tokenizer(path.parent)
        except wb.ConfigError as error:
            assert str(path.parent) in str(error)
            continue
        assert repr(tokenizer) and tokenizer.token_label(tokenizer.vocab_size - 1)
        if isinstance(tokenizer, wb.ActionTokenizer):
            outcome(tokenizer.next_token_mask, expected["ids"][:2])
            if ids := outcome(tokenizer.encode, expected["chunk"], expected["start"]):
                n_accepted += 1
                errors = np.abs(tokenizer.decode(ids, expected["start"]) - expected["chunk"])
                assert (errors <= getattr(tokenizer.quantizer, "max_error", np.inf)).all()
    assert 5 < n_accepted < n_trials - 10


@pytest.mark.parametrize("entry", [{"scale": 1e308}, {"scale": 1e-320}, {"high": [1e308] * 3}])
def test_a_fast_file_whose_transform_would_overflow_is_refused(entry, tmp_path):
    path = shutil.copytree(FIXTURES / "fast", tmp_path / "fast") / "workbench.json"
    details = json.loads(path.read_text())
    path.write_text(json.dumps(details | {"quantizer": details["quantizer"] | entry}))
    with pytest.raises(wb.ConfigError, match="would overflow"):
        wb.load_tokenizer(path.parent)


PAST_THE_LIMITS = """
import os, pathlib, resource, sys
import numpy as np
import workbench as wb

def read(content=b"", size=0):
    path = pathlib.Path(sys.argv[1], "bpe.json")
    path.write_bytes(content)
    os.truncate(path, size or len(content))
    wb.BPESerializer.from_pretrained(path.parent, bins=[2], lookahead=8)

def doubling(**shape):
    first = sum(shape["bins"])
    wb.BPESerializer(**shape, merges=[[0, 0], *([id, id] for id in range(first, first + 59))])

wide, walk = wb.BPESerializer(bins=[1] * 4096, lookahead=1), [np.arange(9.0)[:, None]]
wide.next_token_mask([], 1), wb.FastQuantizer.fit(walk), wb.Quantizer.fit(walk), wb.SetBPESerializer, wb.SetBPETrainer
in_use = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**27,) * 2)
assert wide.next_token_mask([0], 1_000_000).nonzero()[0].tolist() == [1]
for line in sys.stdin:
    try:
        print("accepted", eval(line))
    except ValueError as error:
        print(error)
"""
LIMITS = {
    "doubling(bins=[2], lookahead=8)": "merges[3] covers 16 cells",
    "doubling(bins=[1] * 4096, lookahead=65536)": "limit of 134,217,728 atoms",
    "read(b'[' * 100_000)": "nested too deeply",
    "read(size=2**28 + 1)": "limited to 268,435,456",
    "wb.BPESerializer(bins=[10**9], lookahead=8)": "outside 1–65,536",
    "wb.BPESerializer(bins=[65536] * 4096, lookahead=8)": "outside 1–2,000,000",
    "wb.BPESerializer(bins=range(1, 10**9), lookahead=8)": "outside 1–4,096",
    "wb.BPESerializer(bins=[2], lookahead=8, merges=[[0, 0]] * 2_000_000)": "the limit is 2,000,000",
    "wb.SetBPESerializer(bins=[2], lookahead=10**9)": "outside 1–65,536",
    "wb.SetBPETrainer([[[0]]], bins=[2]).train(10**9)": "outside 0–2,000,000",
    "wide.next_token_mask([], 10**9)": "outside 1–1,000,000",
    "wb.Quantizer.fit(walk, max_error=1e-12)": "more than 65,536 levels",
    "wb.Quantizer.fit(walk, horizon=10**9)": "outside 1–1,000,000",
    "wb.FastQuantizer.fit(walk, horizon=10**9)": "outside 1–65,536",
    "wb.FastQuantizer.fit(walk, scale=1e200)": "more than 65,536 levels",
    "wb.FastQuantizer.fit(walk, scale=1e300)": "would overflow",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_limits_are_refused_under_a_memory_cap(tmp_path):
    command = [sys.executable, "-X", "utf8", "-c", PAST_THE_LIMITS, tmp_path]
    done = subprocess.run(command, input="\n".join(LIMITS), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    for expected, line in zip(LIMITS.values(), done.stdout.splitlines(), strict=True):
        assert expected in line
