"""An upload is stored beside the notebook as the user's own files."""

from pathlib import Path

import pytest
from panel.driver import words

import workbench as wb


@pytest.fixture
def driver(drive):
    return drive(["some text"], held_out=0, views="corpus")


def uploaded(driver, contents):
    driver.upload(contents)
    (said,) = [each.text for each in driver.card("1. Data").select("code") if each.text.startswith("Stored as ")]
    return Path(said.removeprefix("Stored as "))


def test_uploaded_files_are_training_text(driver):
    assert list(wb.load_text(uploaded(driver, {"a.txt": b"one", "b.txt": b"two"}))) == ["one", "two"]
    driver.click("Start")
    assert list(driver.panel.corpus) == ["one", "two"]


def test_uploading_again_keeps_a_copy_that_was_edited_since(driver):
    path = uploaded(driver, {"a.txt": b"as sent"})
    assert uploaded(driver, {"a.txt": b"as sent"}) == path
    assert list(path.parent.iterdir()) == [path]
    path.write_bytes(b"edited")
    with pytest.warns(UserWarning, match="kept"):
        uploaded(driver, {"a.txt": b"as sent"})
    assert {each.name: each.read_bytes() for each in path.parent.iterdir()} == {
        "a.txt": b"as sent",
        "a.txt~kept": b"edited",
    }


@pytest.mark.parametrize(("n_bytes", "cause"), [(10, "still on its way"), (60 * 10**6, "too large")])
def test_an_upload_that_has_not_arrived_does_not_start_on_the_one_before(driver, n_bytes, cause):
    uploaded(driver, {"first.txt": b"the first"})
    driver.send({"kind": "upload", "stage": "begin", "names": ["second.txt"], "n_bytes": n_bytes})
    assert "first.txt" not in words(driver.card("1. Data"))
    driver.click("Start")
    assert cause in driver.error and list(driver.panel.corpus) == ["some text"]
