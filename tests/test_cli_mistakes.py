"""Odd paths and files on the command line: one line that helps, and no traceback."""

import os
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import workbench as wb
from workbench.cli import main
from workbench.support.messages import SEVERAL_ROBOTS, InputError, Setting


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("one two one two")
    wb.count_pieces(["one"]).save("counts.npz")
    with zipfile.ZipFile("sheet.csv", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("é" * 9, (2020, 12, 31, 23, 59, 58)), b"\xff" * 9)


def train(*arguments, out="out"):
    return CliRunner().invoke(main, ["train", *arguments, "--vocab-size", "258", "--out", out], catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.txt --encoding hex", "unknown as a text encoding"),
        ("a.txt --column a --column b", "name of one column"),
        ("a.txt counts.npz", "counts cannot be mixed with text"),
        ("sheet.csv --scheme bpe", "is a zip archive"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    result = train(*arguments.split())
    assert result.exit_code == 1 and message in result.output


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there, and any ~name is a user")
def test_odd_paths():
    os.symlink("loop", "loop")
    assert "leads to no file" in train("loop").output
    as_base = train("a.txt", "--base", "loop")
    assert as_base.exit_code == 1 and "loop" in as_base.output and "hub" not in as_base.output
    assert train("a.txt", out="~draft").exit_code == 0
    assert wb.load_tokenizer("~draft").vocab_size == 258


def test_an_error_that_no_one_foresaw_takes_one_line(monkeypatch):
    monkeypatch.setattr(wb, "load_text", lambda source: {}["key"])
    result = train("a.txt")
    assert result.exit_code == 1 and result.output.startswith("Error: unexpected KeyError: 'key'")


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (Setting("max_error"), "--max-error"),
        (Setting("column", ...), "--column"),
        (Setting("column", ["a b", "c"]), "--column 'a b' --column 'c'"),
        (Setting("lines", True), "--lines"),
        (Setting("needs_start", False), "--no-needs-start"),
        (Setting("split", None), "--split none"),
        (Setting("angles", []), "--angles ''"),
        (Setting("rotations", {(3, 4, 5): "rotvec"}), "--rotations 3,4,5=rotvec"),
        (Setting("special_tokens", {"<e>": 9}), "--special-token-id '<e>=9'"),
        (Setting("angles", [0, 1], robot="arm"), "--robot-setting arm.angles=0,1"),
        (Setting("column", ["x", "y"], robot="arm"), "--robot-setting arm.column=x --robot-setting arm.column=y"),
        (SEVERAL_ROBOTS, "--robots NAME=PATH NAME=PATH"),
        (Setting("by_group", False), "by_group=False"),
        ("max_error=1 in the user's own text", "max_error=1 in the user's own text"),
    ],
)
def test_a_setting_is_spelled_as_its_flag_and_nothing_else_is(monkeypatch, part, expected):
    def refuse(source):
        raise InputError("pass ", part)

    monkeypatch.setattr(wb, "load_text", refuse)
    assert train("a.txt").output == f"Error: pass {expected}\n"
