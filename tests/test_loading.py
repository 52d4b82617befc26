import gzip
import io
import json
import random
import re
import shutil
import subprocess
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from saved_files import assert_nothing_lost

import workbench as wb

FIXTURES = Path(__file__).parent / "fixtures" / "text"
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())


@pytest.mark.parametrize("name", EXPECTED["ids"])
def test_format_1_loads_with_its_ids_and_saves_whole(name, tmp_path):
    tokenizer = wb.load_tokenizer(FIXTURES / name)
    assert tokenizer.encode(EXPECTED["text"]) == EXPECTED["ids"][name]
    tokenizer.save_pretrained(tmp_path)
    assert_nothing_lost(FIXTURES / name, tmp_path)


@pytest.mark.parametrize("name", EXPECTED["next"])
def test_a_format_1_run_resumes(name):
    corpora = [EXPECTED["corpus"]] + [wb.PieceCounts.load(FIXTURES / "counts.npz")] * (name == "byte")
    for corpus in corpora:
        trainer = wb.resume(FIXTURES / name, corpus)
        taken = [trainer.step() for _ in EXPECTED["next"][name]]
        assert [trainer.tokenizer().token_label(merge.id) for merge in taken] == EXPECTED["next"][name]


def test_byte_tokenizer_loads_as_itself():
    tokenizer = wb.load_tokenizer(FIXTURES / "bytes_only" / "bpe.json")
    assert isinstance(tokenizer, wb.ByteTokenizer) and tokenizer.max_seq_len == 64
    with pytest.raises(ValueError, match="no training run"):
        wb.resume(tokenizer, ["a"])


def test_bpe_json_holds_merges_only_and_loads_alone_given_a_split(tmp_path):
    path = wb.TextTrainer(["ab"]).train(257).tokenizer().save_pretrained(tmp_path / "new" / "folder")
    assert path.read_bytes() == b'{\n  "merges": [\n    [\n      97,\n      98\n    ]\n  ]\n}\n'
    (path.parent / "workbench.json").unlink()
    with pytest.raises(wb.ConfigError, match="workbench.json is missing"):
        wb.load_tokenizer(path)
    assert wb.load_tokenizer(path, split="gpt2", special_tokens=["<e>"]).encode("ab<e>") == [256, 257]
    assert wb.load_tokenizer(path, split="gpt2", special_tokens={"<e>": 300}).encode("ab<e>") == [256, 300]
    with pytest.raises(FileNotFoundError, match="no such file"):
        wb.load_tokenizer(tmp_path / "missing")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"merges": [[97, 98]', "broken JSON at line 1"),
        ("[]", "expected a JSON object"),
        ("{}", "'merges' is missing"),
        ('{"merges": [], "bins": 1}', "'bins' is unknown"),
        ('{"merges": [], "merges": []}', "'merges' is repeated"),
        ('{"merges": 5}', "merges must be a list"),
        ('{"merges": [[1, 2, 3]]}', "merges[0] must be a list of 2"),
        *((f'{{"merges": [[1, 2], [1, {value}]]}}', "merges[1][1]") for value in ("true", "1.0", '"1"', "-1", "257")),
        ('{"merges": [[1, 2], [1, 2]]}', "merges[1] repeats merges[0]"),
        ('{"merges": [[97, 99]]}', "checksum"),
        ('{"merges": []}', "checksum"),
    ],
)
def test_a_corrupt_bpe_json_is_refused_with_the_place(text, message, tmp_path):
    wb.TextTrainer(["ab"]).train(257).tokenizer().save_pretrained(tmp_path).write_text(text)
    with pytest.raises(wb.ConfigError, match=f"bpe.json.*{re.escape(message)}"):
        wb.load_tokenizer(tmp_path)


@pytest.mark.parametrize("format", [None, "actioncodec2"])
def test_an_action_tokenizer_opens_without_the_text_code(format, tmp_path):
    tokenizer = wb.make_trainer(wb.load_sample("actions"), max_error=0.01, order=0).tokenizer()
    tokenizer.export(tmp_path, format) if format else tokenizer.save_pretrained(tmp_path)
    program = "import sys, workbench as wb; wb.load_tokenizer(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True, check=True)
    text_modules = {name for name in modules.stdout.split() if name.startswith("workbench.text.")}
    assert text_modules <= {"workbench.text.formats"}  # which only lists the formats' names


def test_a_newer_format_is_refused(tmp_path):
    shutil.copy(FIXTURES / "byte" / "bpe.json", tmp_path)
    (tmp_path / "workbench.json").write_text('{"format_version": 99}')
    with pytest.raises(wb.ConfigError, match="format_version 99 is newer.*update"):
        wb.load_tokenizer(tmp_path)


@pytest.mark.parametrize("change", [('"special": true', '"special": false'), ('"id": 0', '"id": -5')])
def test_longest_match_needs_its_own_special_tokens(change, tmp_path):
    path = shutil.copytree(FIXTURES / "longest_match", tmp_path / "copy") / "workbench.json"
    path.write_text(path.read_text().replace(*change))
    with pytest.raises(wb.ConfigError, match="PAD at id 0"):
        wb.load_tokenizer(path)


ODD_VALUES = [None, True, -1, 0, 1, 97, 256, 257, 2**31, 2**70, 1.5, "", "a", "é", "\ud800", "(", [], [[]], [0, 1], {}]


def with_one_value_changed(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    value, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = with_one_value_changed(value[key], rng)
    return value


def damaged(path, rng):
    data = path.read_bytes()
    if path.suffix == ".json" and rng.random() < 0.85:
        return json.dumps(with_one_value_changed(json.loads(data), rng)).encode()
    at = rng.randrange(len(data) + 1)
    piece = rng.choice([rng.randbytes(1), b"", b"\n", b" ", b"\t", b'"', b"9", data[at // 2 :][:9]])
    return data[:at] + piece + data[at + rng.choice([0, 1, 1, 1, 9, len(data)]) :]


def with_keys_shuffled(value, rng):
    if isinstance(value, list):
        return [with_keys_shuffled(item, rng) for item in value]
    if isinstance(value, dict):
        return {key: with_keys_shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return value


def saved_again(path, rng):
    """The same content, as another program might write it."""
    data = path.read_bytes()
    if path.suffix == ".npz":
        arrays, sink = dict(np.load(path)), io.BytesIO()
        rng.choice([np.savez, np.savez_compressed])(sink, **with_keys_shuffled(arrays, rng))
        return sink.getvalue()
    if path.suffix == ".parquet":
        import pandas as pd

        compression = rng.choice([None, "gzip", "zstd"])
        return pd.read_parquet(path).to_parquet(compression=compression, row_group_size=rng.randint(1, 3))
    if path.suffix == ".gz":
        return gzip.compress(gzip.decompress(data), compresslevel=rng.randrange(10))
    if path.suffix == ".json":
        value = json.loads(data)
        if path.name != "vocab.json":  # for longest match, its order gives the ids
            value = with_keys_shuffled(value, rng)
        data = json.dumps(value, indent=rng.choice([None, 1, "\t"]), ensure_ascii=rng.random() < 0.5).encode()
    if path.name != "a.txt":  # in plain text, a line end is content
        data += rng.choice([b"", b"\n", b"\r\n"])
    return rng.choice([b"", "\ufeff".encode()]) + data


def fuzz(paths, read, use, n_rounds=100):
    """`use` must work on whatever `read` accepts, and give the same for the same content."""
    rng = random.Random(0)
    paths = sorted(paths)
    with warnings.catch_warnings(action="ignore"):
        expected = use(read())
        assert expected
        for path in paths * 8:
            with replaced(path, saved_again(path, rng)):
                assert use(read()) == expected

        rng.seed(0)
        n_accepted = 0
        for _ in range(n_rounds):
            path = rng.choice(paths)
            with replaced(path, damaged(path, rng)):
                try:
                    result = read()
                except (ValueError, OSError) as error:
                    assert str(path.parent) in str(error)
                else:
                    use(result)
                    n_accepted += 1
    assert 0.04 * n_rounds <= n_accepted < n_rounds  # some damage is harmless, and must get as far as `use`


@contextmanager
def replaced(path, content):
    original = path.read_bytes()
    path.write_bytes(content)
    yield
    path.write_bytes(original)


def assert_no_token_is_its_own_part(tokenizer):
    ids = list(tokenizer.vocab.values())
    tree = wb.analysis.merge_tree(tokenizer, ids, max_nodes=5 * len(ids))
    assert not tree["collapsed"][: len(ids)].any()
    parts = tree[tree["depth"] == 1]
    assert all(part != ids[parent] for part, parent in zip(parts["id"], parts["parent"], strict=True))


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore:the .* export")
@pytest.mark.parametrize(
    ("name", "format"),
    [
        *((name, None) for name in EXPECTED["ids"]),
        *(("byte", format) for format in ("gpt2", "tiktoken", "uni-gpt2", "tsv")),
        *[("imported", "huggingface"), ("char", "uni"), ("longest_match", "vocab-json")],
    ],
)
def test_a_damaged_tokenizer_is_refused_or_works(name, format, tmp_path):
    def use(tokenizer):
        known = {token for token in tokenizer.vocab if len(token) == 1}
        text = "".join(
            char for char in "the other théme" if char in known or {bytes([b]) for b in char.encode()} <= known
        )
        tokens = tokenizer.tokenize(text, special=False)
        assert tokenizer.decode(tokens.ids) == text
        assert_no_token_is_its_own_part(tokenizer)
        saved = wb.load_tokenizer(tokenizer.save_pretrained(tmp_path / "again"))
        assert saved.encode(text, special=False) == tokens.ids and saved.vocab == tokenizer.vocab
        return tokens.ids, dict(tokenizer.vocab)

    tokenizer, folder = wb.load_tokenizer(FIXTURES / name), tmp_path / "damaged"
    tokenizer.export(folder, format) if format else tokenizer.save_pretrained(folder)
    with warnings.catch_warnings(action="ignore"):
        assert wb.load_tokenizer(folder).encode("the other") == tokenizer.encode("the other")
    fuzz(list(folder.iterdir()), lambda: wb.load_tokenizer(folder), use)


@pytest.mark.kernels
def test_damaged_counts_are_refused_or_intact(tmp_path):
    def use(counts):
        assert dict(counts) == dict(wb.PieceCounts.load(FIXTURES / "counts.npz"))
        return dict(counts)

    path = Path(shutil.copy(FIXTURES / "counts.npz", tmp_path))
    fuzz([path], lambda: wb.PieceCounts.load(path), use, 500)


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl", "a.csv.gz", "a.parquet"])
def test_a_damaged_corpus_is_refused_or_counted(name, tmp_path):
    import pandas as pd

    def use(documents):
        assert wb.count_pieces(documents).n_bytes == len("".join(documents).encode())
        return documents

    table, path = pd.DataFrame({"id": 1, "text": EXPECTED["corpus"]}), tmp_path / name
    if name.endswith(".jsonl"):
        table.to_json(path, orient="records", lines=True, force_ascii=False)
    else:
        table.to_parquet(path) if name.endswith(".parquet") else table.to_csv(path)
    documents = [path.read_bytes().decode()] if name == "a.txt" else EXPECTED["corpus"]
    assert list(wb.load_text(path)) == documents
    fuzz([path], lambda: list(wb.load_text(path)), use, 200)


def test_the_home_folder_is_understood_wherever_a_path_is_given(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    wb.count_pieces(["to be"]).save("~/counts.npz")
    assert dict(wb.PieceCounts.load("~/counts.npz")) == {b"to": 1, b" be": 1}

    wb.BPESerializer(bins=[2], lookahead=4, merges=[[0, 1]]).save_pretrained("~/cells")
    assert wb.BPESerializer.from_pretrained("~/cells", bins=[2], lookahead=4).n_merges == 1

    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text('{"eos_token_id": 7}')
    with pytest.warns(UserWarning, match="config.json beside it has 7"):
        wb.ByteTokenizer().export("~/model", "huggingface")


@pytest.mark.parametrize("format", [None, "huggingface"])
def test_special_tokens_that_a_file_overrules_are_refused(format, tmp_path):
    tokenizer = wb.TextTrainer(["ab"], special_tokens={"eos_token": "<e>"}).tokenizer()
    path = tokenizer.export(tmp_path, format) if format else tokenizer.save_pretrained(tmp_path)
    for overruled in (["<f>"], {"<e>": 999}, {"bos_token": "<e>"}):
        with pytest.raises(ValueError, match="special_tokens=.*with_special_tokens"):
            wb.load_tokenizer(path, special_tokens=overruled)
    assert wb.load_tokenizer(path).with_special_tokens(["<f>"]).special_tokens == {"<e>": 256, "<f>": 257}
    with warnings.catch_warnings(action="error"):
        for agreeing in (["<e>"], {"<e>": 256}, {"eos_token": "<e>"}):
            wb.load_tokenizer(path, special_tokens=agreeing)


@pytest.mark.parametrize("spelled", [list, iter, np.array, lambda texts: {"additional_special_tokens": texts}])
def test_special_tokens_give_the_same_ids_however_they_are_listed(spelled, tmp_path):
    """A special token of one character is not to be taken for an admitted character."""
    tokenizer = wb.TextTrainer(["héé éé 日本"], unit="char", special_tokens=["☃", "<e>"]).train(261).tokenizer()
    with pytest.warns(UserWarning, match="no place for"):
        path = tokenizer.export(tmp_path, "uni")
    opened = wb.load_tokenizer(path, special_tokens=spelled(["☃", "<e>"]))
    assert opened.special_tokens == {"☃": 259, "<e>": 260}
    assert opened.encode("☃", special=False) == list("☃".encode())
