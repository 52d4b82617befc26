"""An upload is stored beside the notebook as the user's own files."""

import pytest

import workbench as wb
from workbench.panel.upload import Upload


def uploaded(contents):
    upload = Upload(lambda: None)
    upload._receive({"kind": "begin", "names": list(contents), "n_bytes": sum(map(len, contents.values()))}, [])
    for number, content in enumerate(contents.values()):
        upload._receive({"kind": "part", "number": number}, [content])
    upload._receive({"kind": "end"}, [])
    return upload.stored


@pytest.fixture(autouse=True)
def beside_a_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_uploaded_files_are_training_text():
    assert list(wb.load_text(uploaded({"a.txt": b"one", "b.txt": b"two"}))) == ["one", "two"]


def test_uploading_again_keeps_a_copy_that_was_edited_since():
    path = uploaded({"a.txt": b"as sent"})
    assert uploaded({"a.txt": b"as sent"}) == path
    assert list(path.parent.iterdir()) == [path]
    path.write_bytes(b"edited")
    with pytest.warns(UserWarning, match="kept"):
        uploaded({"a.txt": b"as sent"})
    assert {each.name: each.read_bytes() for each in path.parent.iterdir()} == {
        "a.txt": b"as sent",
        "a.txt~kept": b"edited",
    }
