"""LeRobot datasets by their names, with the real client against a stand-in for the hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pandas as pd
import pytest

import workbench as wb

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def commit_of(revision):
    return hashlib.sha1(revision.encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.asked.append(path := unquote(self.path.partition("?")[0]))
        _, request, revision, name = [*path.partition("lab/arm")[2].split("/", 3), "", "", ""][:4]
        by_commit = {commit_of(name): files for name, files in hub.revisions.items()}
        commit = revision if revision in by_commit else commit_of(revision or "main")
        if commit not in by_commit:
            body = b""
        elif request == "refs":
            refs = [{"name": name, "ref": name, "targetCommit": commit_of(name)} for name in hub.revisions]
            body = json.dumps({"branches": refs[:1], "tags": refs[1:], "converts": []}).encode()
        elif request == "tree":
            listing = [{"type": "file", "path": name, "size": 1, "oid": commit} for name in by_commit[commit]]
            body = json.dumps(listing).encode()
        elif request == "resolve":
            body = by_commit[commit][name]
        else:
            siblings = [{"rfilename": name} for name in by_commit[commit]]
            body = json.dumps({"id": "lab/arm", "sha": commit, "siblings": siblings}).encode()
        self.send_response(200 if body else 404)
        self.send_header("X-Error-Code", "" if body else "RevisionNotFound")
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *details):
        pass


@pytest.fixture
def hub(require_module, tmp_path, monkeypatch):
    """Its `revisions` are the files of `main` and of each tag."""
    client = require_module("huggingface_hub")
    constants = require_module("huggingface_hub.constants")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.revisions, server.asked = {}, []
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        client.close_session()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
        client.close_session()


def dataset(action, within=""):
    """The files of a dataset with one step."""
    info = {"fps": 10, "features": {"action": {"dtype": "float32", "shape": [1]}}}
    files = {
        "meta/info.json": json.dumps(info).encode(),
        "meta/tasks.jsonl": b'{"task_index": 0, "task": "lift"}',
        "data/chunk-000/file-000.parquet": pd.DataFrame({"action": [[action]], "episode_index": 0}).to_parquet(),
        "videos/top/chunk-000/file-000.mp4": b"video",
    }
    return {within + name: content for name, content in files.items()}


def action(**options):
    return wb.load_actions("lab/arm", **options)[0].item()


@pytest.mark.parametrize(
    ("tags", "read"),
    [(["v2.1", "v3.0"], "v3.0"), (["v2.0", "v2.1", "best"], "v2.1"), (["v2.0"], "v2.0"), (["v1.0"], "main")],
)
def test_the_revision_is_the_one_that_lerobot_reads(tags, read, hub, monkeypatch):
    names = ["main", *tags]
    hub.revisions = {name: dataset(number) for number, name in enumerate(names)}
    assert action() == names.index(read)
    assert [action(revision=name) for name in names] == list(range(len(names)))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert action() == names.index(read)


def test_tasks_are_fetched_and_no_video(hub):
    hub.revisions = {"main": dataset(0)}
    assert list(wb.load_actions("lab/arm").groups) == ["lift"]
    assert not any("videos" in path for path in hub.asked)
    with pytest.raises(FileNotFoundError, match="no revision 'v9'"):
        action(revision="v9")


def test_a_subfolder_is_fetched_alone(hub):
    hub.revisions = {"main": dataset(0), "v3.0": dataset(1, "left/arm/") | dataset(2, "right/")}
    assert action(subfolder="left/arm/") == 1
    assert not any("right/" in path for path in hub.asked)
    with pytest.raises(FileNotFoundError, match="no file that we read"):
        action()
