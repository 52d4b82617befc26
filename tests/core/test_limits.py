import json
import subprocess
import sys

import pytest

import workbench as wb

CAPPED = """
import resource, sys
from workbench import ConfigError, load_tokenizer
load_tokenizer(sys.argv[1])  # a good one, for the imports, which take 200 MB of addresses
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 50_000_000,) * 2)
for path in sys.argv[2:]:
    try:
        print(load_tokenizer(path, split="gpt2"))
    except ConfigError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_files_past_a_limit_are_refused_under_a_memory_cap(tmp_path):
    doubling = json.dumps({"merges": [[97, 97], *([id, id] for id in range(256, 315))]})
    details = (wb.ByteTokenizer().save_pretrained(tmp_path).parent / "workbench.json").read_text()
    split = {"pattern": "(((a{999}){999}){999}){999}", "flags": 0}
    cases = [
        ({"bpe.json": doubling}, "134,217,728 atoms"),
        ({"bpe.json": doubling, "workbench.json": details}, "134,217,728 atoms"),
        ({"bpe.json": "[" * 100_000 + "]" * 100_000}, "nested too deeply"),
        ({"bpe.json": '{"merges": []}', "workbench.json": details.replace("[256]", "[1000000000]")}, "bins"),
        (
            {
                "bpe.json": '{"merges": []}',
                "workbench.json": json.dumps(json.loads(details) | {"split": split, "max_seq_len": None}),
            },
            "split pattern",
        ),
        ({"a.tiktoken": "YQ== 1000000000000"}, "outside 0–1,999,999"),
        ({"merges.txt": "", "vocab.json": '{"a": 1000000000000}'}, "outside 0–1,999,999"),
        ({"tokenizer.json": None}, "limited to 268,435,456"),
    ]
    for number, (files, _) in enumerate(cases):
        (tmp_path / str(number)).mkdir()
        for name, text in files.items():
            with (tmp_path / str(number) / name).open("w") as file:
                file.truncate(2**28 + 1) if text is None else file.write(text)
    folders = [tmp_path, *(tmp_path / str(number) for number in range(len(cases)))]
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", CAPPED, *folders], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    for line, (_, message) in zip(done.stdout.splitlines(), cases, strict=True):
        assert message in line


def test_training_past_a_limit_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="2,000,000"):
        wb.TextTrainer(["ab"]).train(10**9)
    monkeypatch.setattr("workbench.kernels.pair_state.MAX_TRAINING_ATOMS", 3)
    with pytest.raises(ValueError, match="4 atoms or more, and the limit is 3"):
        wb.TextTrainer(["abcd"]).step()


def test_training_stops_where_loading_would_refuse(monkeypatch, tmp_path):
    for module in ("kernels.pair_training", "support.checks"):
        monkeypatch.setattr(f"workbench.{module}.MAX_VOCAB_ATOMS", 256 + 2 + 4 + 8)
    with pytest.warns(UserWarning, match="atoms in all"):
        tokenizer = wb.TextTrainer(["a" * 64]).train(300).tokenizer()
    assert wb.load_tokenizer(tokenizer.save_pretrained(tmp_path)).n_merges == 3
