"""The table reader where no corpus stands before it: the columns that it lists, and spans of rows."""

import gzip

import pandas as pd
import pytest

from workbench.files.opening import WrongEncoding
from workbench.files.tables import Column, columns, open_typed

FRAME = pd.DataFrame({"text": ["one, two", "NA", "three"], "episode": [0, 0, 1], "x": [0.5, 1.0, -2.25]})
COLUMNS = {"text": Column(False), "episode": Column(True), "x": Column(True, is_discrete=False)}
CSV = FRAME.to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV.encode()),
        ("titled.csv", f"Exported today\n\n{CSV}".encode()),
        ("german.csv", FRAME.to_csv(index=False, sep=";", decimal=",").encode()),
        ("a.tsv.gz", gzip.compress(FRAME.to_csv(index=False, sep="\t").encode())),
        ("a.parquet", FRAME.to_parquet()),
        ("parquet without a suffix", FRAME.to_parquet()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_has_the_same_columns_in_any_format(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert columns(tmp_path / name) == COLUMNS


@pytest.mark.parametrize(
    ("name", "content", "numeric", "others"),
    [
        ("a.csv", "x\n1.5\n2.5\n", ["x"], []),
        ("a.csv", "1,2\n3,4\n", ["d0", "d1"], []),
        ("a.txt", "# t x\n0 1.5\n1 2.5\n", ["t", "x"], []),
        ("a.csv", "Fruit of 2024\nlang,text\nen,pear\n", [], ["lang", "text"]),
        ("a.csv", "A sentence.\nAnother one.\n", [], []),
        ("a.json", '[{"body": "x"}, {"body": "y", "n": 1}]', ["n"], ["body"]),
        ("a.md", '{"n": 1} is JSON, but this is not.', [], []),
        ("a.txt", "one, two\nthree, four\n", [], []),
    ],
)
def test_which_columns_hold_numbers(name, content, numeric, others, tmp_path):
    (tmp_path / name).write_text(content)
    found = {name: column.is_numeric for name, column in columns(tmp_path / name).items()}
    assert found == dict.fromkeys(numeric, True) | dict.fromkeys(others, False)


def test_a_wrong_encoding_has_its_own_error(tmp_path):
    (tmp_path / "a.csv").write_text(CSV, "utf-16")
    with pytest.raises(WrongEncoding, match="a.csv"):
        columns(tmp_path / "a.csv")
    assert columns(tmp_path / "a.csv", encoding="utf-16") == COLUMNS


@pytest.mark.parametrize("rows", [None, (0, 1), (70, 230), (299, 300)])
def test_parquet_and_arrow_give_the_same_span_of_rows(rows, tmp_path):
    frame = pd.DataFrame({"n": range(300)})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=100)
    frame.to_feather(tmp_path / "a.arrow", chunksize=100)
    for path in tmp_path.iterdir():
        with open_typed(path, path.suffix[1:]) as table:
            assert table.count_rows() == 300
        with open_typed(path, path.suffix[1:]) as table:
            read = [n for batch in table.batches(["n"], rows) for n in batch["n"].to_pylist()]
        assert read == list(range(*rows or (0, 300)))


def test_a_null_says_nothing_of_what_a_key_holds(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"title": "b", "meta": {}}\n{"title": null}\n')
    assert {name: column.is_numeric for name, column in columns(tmp_path / "a.jsonl").items()} == {"title": False}
