"""The real client against a stand-in for the hub on loopback."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

import workbench as wb
from workbench.files.hub import download, tags
from workbench.support.messages import Setting, settings_in
from workbench.support.progress import reporting_to

MAIN, OLD = "a" * 40, "b" * 40
COMMITS = {"main": MAIN, "v1": OLD, MAIN: MAIN, OLD: OLD}
SETTINGS = ["config.json", "special_tokens_map.json", "added_tokens.json"]
TEMPLATES = ["chat_template.jinja", "additional_chat_templates/tools.jinja"]
OTHER_FORMS = ["tokenizer.model", "tokenizer.model.v3", "tekken.json", "qwen.tiktoken", "vocab.json", "merges.txt"]
NEEDLESS = ["model.safetensors", "tokenizer.safetensors", "word2vec.model", "encoder.onnx", "onnx/vocab.json"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(self.path.split("?")[0])
        hub.asked.append(path)
        stage = "info"
        if "/resolve/" in path:
            stage = "head" if self.command == "HEAD" else "body"
        elif "/tree/" in path:
            stage = "tree"
        elif path.endswith("/refs"):
            stage = "refs"
        fault = hub.faults.get(stage)
        if stage in hub.limited and hub.slept_seconds < 13:
            fault = (429, "")
        if fault == "hang":
            hub.closing.wait()
        elif fault:
            self.answer(*fault)
        elif "lab/thing" not in path:
            self.answer(401, "RepoNotFound")
        else:
            self.serve(stage, *path.partition("lab/thing")[2].split("/", 3)[2:])

    do_HEAD = do_GET

    def serve(self, stage, revision="main", name=None):
        if revision not in COMMITS:
            return self.answer(404, "RevisionNotFound")
        commit = COMMITS[revision]
        files = self.server.files[commit]
        if stage == "info":
            body = json.dumps({"id": "lab/thing", "sha": commit}).encode()
        elif stage == "refs":
            branch, tag = ({"name": name, "ref": name, "targetCommit": COMMITS[name]} for name in ("main", "v1"))
            body = json.dumps({"branches": [branch], "tags": [tag], "converts": []}).encode()
        elif stage == "tree":
            listing = [{"type": "file", "path": name, "size": len(files[name]), "oid": commit} for name in files]
            body = json.dumps([{"type": "directory", "path": "onnx", "oid": commit}, *listing]).encode()
        else:
            body = files[name]
        self.answer(200, "", body, commit)

    def answer(self, status, code, body=b"", commit=""):
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    def log_message(self, *details):
        pass


def files_of(word, folder, within=""):
    """A tokenizer whose one merge is this word."""
    wb.TextTrainer([word]).train(257).tokenizer().export(folder / word, "huggingface")
    return {within + path.name: path.read_bytes() for path in (folder / word).iterdir()}


@pytest.fixture
def hub(require_module, tmp_path, monkeypatch):
    """The client reads its settings on import, so they are replaced where it keeps them. Sleep is only counted."""
    client = require_module("huggingface_hub")
    constants = require_module("huggingface_hub.constants")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {MAIN: files_of("ab", tmp_path), OLD: files_of("cd", tmp_path)}
        server.asked, server.faults, server.closing = [], {}, threading.Event()
        server.limited, server.slept_seconds = (), 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DOWNLOAD_TIMEOUT": 30,
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        server.set = lambda name, value: monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(time, "sleep", lambda wait: setattr(server, "slept_seconds", server.slept_seconds + wait))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        client.close_session()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.faults.clear()
        server.closing.set()
        wait_for_abandoned_requests()
        server.shutdown()
        client.close_session()


def wait_for_abandoned_requests():
    """One that retried against a closed server would close the client's one session, under a later test."""
    for thread in threading.enumerate():
        if thread.name == "hub request":
            thread.join(60)
            assert not thread.is_alive()


def merged(source="lab/thing", **options):
    return wb.load_tokenizer(source, **options).decode([256])


def fetched(hub):
    return {path.split("/", 5)[5] for path in hub.asked if "/resolve/" in path}


def test_all_of_a_tokenizers_files_are_fetched_once_and_no_weights(hub):
    hub.files[MAIN] |= dict.fromkeys(SETTINGS, b"{}") | dict.fromkeys([*TEMPLATES, *OTHER_FORMS, *NEEDLESS], b"x")
    assert merged() == "ab"
    assert fetched(hub) == {"tokenizer.json", "tokenizer_config.json", *SETTINGS, *TEMPLATES, *OTHER_FORMS}
    hub.asked.clear()
    assert merged() == "ab" and not fetched(hub)


def test_an_actioncodec2_folder_is_fetched_whole(hub, tmp_path):
    episodes = wb.load_sample("actions")
    tokenizer = wb.make_trainer(episodes, max_error=0.01, order=0).tokenizer()
    tokenizer.export(tmp_path / "arm", "actioncodec2")
    hub.files[MAIN] = {f"arm/{path.name}": path.read_bytes() for path in (tmp_path / "arm").iterdir()}
    actions = next(iter(episodes))
    assert wb.load_tokenizer("lab/thing", subfolder="arm").encode(actions) == tokenizer.encode(actions)


def test_so_is_fasts_own(hub, tmp_path):
    from actions.original_fast import OriginalFast, simulated_chunks

    chunks = simulated_chunks()
    original = OriginalFast.fit(chunks, vocab_size=300)
    files = {path.name: path.read_bytes() for path in original.save(tmp_path / "fast").iterdir()}
    files["bpe_tokenizer/tokenizer.json"] = files.pop("tokenizer.json")
    hub.files[MAIN] = files | {"processing_action_tokenizer.py": b"x"}
    assert wb.ActionProcessor.from_pretrained("lab/thing")(chunks) == original.encode(chunks)
    assert fetched(hub) == files.keys()


def test_a_revision_is_a_branch_a_tag_or_a_commit(hub):
    assert [merged(revision=each) for each in (None, "v1", OLD, "main")] == ["ab", "cd", "cd", "ab"]
    with pytest.raises(FileNotFoundError, match="no revision 'v2'"):
        merged(revision="v2")
    with pytest.raises(ValueError, match="revision='v1' is for a name on the hub"):
        merged("ab", revision="v1")


def test_a_subfolder_is_found_on_the_hub_and_here(hub, tmp_path):
    hub.files[MAIN] = files_of("ef", tmp_path, "text/[1]/") | files_of("gh", tmp_path, "second/")
    assert merged(subfolder="text/[1]/") == "ef"
    assert fetched(hub) == {"text/[1]/tokenizer.json", "text/[1]/tokenizer_config.json"}
    for subfolder in (None, "third"):
        with pytest.raises(FileNotFoundError, match=r"no file that we read.* it has second, text/\[1\]") as error:
            merged(subfolder=subfolder)
        assert settings_in(error.value) == [Setting("subfolder", ...)]
    assert merged(tmp_path, subfolder="gh") == "gh"
    for subfolder in ("../gh", tmp_path / "gh"):
        with pytest.raises(ValueError, match="must lie within"):
            merged("ab", subfolder=subfolder)


def test_only_the_whole_path_hides_a_name_on_the_hub(hub, tmp_path):
    (tmp_path / "lab").mkdir()
    assert merged() == "ab"
    hub.asked.clear()
    with pytest.raises(FileNotFoundError, match="no tokenizer at lab.tokenizer.json"):
        merged("lab/tokenizer.json")
    (tmp_path / "cd").rename(tmp_path / "lab" / "thing")
    assert merged() == "cd" and not hub.asked


def test_a_folder_does_not_hide_a_dataset(hub, tmp_path):
    import pandas as pd

    info = {"fps": 10, "features": {"action": {"dtype": "float32", "shape": [1]}}}
    table = pd.DataFrame({"action": [[1.0], [2.0]], "episode_index": 0, "frame_index": [0, 1]})
    hub.files[MAIN] = {"meta/info.json": json.dumps(info).encode(), "data/chunk-000/a.parquet": table.to_parquet()}
    (tmp_path / "lab").mkdir()
    assert wb.load_actions("lab/thing")[0].tolist() == [[1.0], [2.0]]


@pytest.mark.parametrize(
    ("stage", "fault", "message"),
    [
        ("head", (401, "GatedRepo"), "is gated; accept its terms.*log in with `hf auth login`"),
        ("info", (403, "GatedRepo"), "is gated"),
        ("info", (401, "RepoNotFound"), "no file or folder.*no such name.*private, log in"),
        ("head", (403, ""), r"refused access \(HTTP 403\).*log in"),
        *((stage, (500, ""), r"failed \(HTTP 500\); try again") for stage in ("info", "head", "body")),
        ("info", (429, ""), r"failed \(HTTP 429\); try again"),
        ("info", "hang", "timed out.*HF_HUB_DOWNLOAD_TIMEOUT"),
    ],
)
def test_a_fault_is_explained_and_leaves_nothing_broken(stage, fault, message, hub):
    hub.faults[stage] = fault
    hub.set("HF_HUB_DOWNLOAD_TIMEOUT", 1 if fault == "hang" else 30)
    with pytest.raises(FileNotFoundError, match=f"'lab/thing'.*{message}"):
        merged()
    hub.faults.clear()
    hub.set("HF_HUB_DOWNLOAD_TIMEOUT", 30)
    assert merged() == "ab"


def test_a_transfer_that_stalls_is_given_up(hub):
    hub.faults["body"] = "hang"
    hub.set("HF_HUB_DOWNLOAD_TIMEOUT", 0.5)
    with pytest.raises(FileNotFoundError, match="timed out"):
        merged()


def test_a_refused_connection_is_named(hub):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub.set("ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(FileNotFoundError, match="could not be fetched.*Connect"):
            merged()


@pytest.mark.filterwarnings("error")
def test_the_cache_serves_when_the_hub_does_not_but_only_a_whole_download(hub):
    assert merged() == "ab"
    hub.faults["body"] = (500, "")
    with pytest.raises(FileNotFoundError, match="HTTP 500"):
        merged(revision="v1")
    hub.faults["info"] = (500, "")
    with pytest.warns(UserWarning, match="'lab/thing' as they were last fetched.*HTTP 500"):
        assert merged() == "ab"
    hub.set("HF_HUB_OFFLINE", True)
    assert merged() == "ab"
    with pytest.raises(FileNotFoundError, match="HF_HUB_OFFLINE is set.*not in the cache"):
        merged(revision="v1")


def test_progress_is_reported_and_can_stop_a_transfer(hub):
    def stop(update):
        if update.share is not None:
            raise KeyboardInterrupt

    updates = []
    with reporting_to(updates.append):
        merged()
    shares = [update.share for update in updates if update.activity == "Fetching lab/thing"]
    assert shares == sorted(shares) and shares[-1] == 1
    with reporting_to(stop), pytest.raises(KeyboardInterrupt):
        merged(revision="v1")


@pytest.mark.parametrize("stage", ["info", "tree"])
def test_a_hub_that_never_answers_can_be_given_up(stage, hub):
    def stop(update):
        if any("/tree/" in path for path in hub.asked) or stage == "info":
            raise KeyboardInterrupt

    hub.faults[stage] = "hang"
    with reporting_to(stop), pytest.raises(KeyboardInterrupt):
        merged()


@pytest.mark.parametrize("stages", ["info", "tree", "head", "body", "refs", "info tree head body refs"])
def test_a_rate_limit_is_waited_out(stages, hub):
    hub.limited = stages.split()
    assert merged() == "ab" and tags("lab/thing", "model") == ["main", "v1"]
    assert 13 <= hub.slept_seconds < 60  # transfers wait side by side


def test_offline_the_tags_are_those_that_were_fetched(hub):
    merged(revision="v1")
    hub.set("HF_HUB_OFFLINE", True)
    assert tags("lab/thing", "model") == ["v1"]
    with pytest.raises(FileNotFoundError, match="HF_HUB_OFFLINE"):
        tags("lab/thing", "dataset")


def test_an_update_that_fails_leaves_the_earlier_fetch(hub, monkeypatch):
    assert merged() == "ab"
    monkeypatch.setitem(COMMITS, "main", OLD)
    hub.faults["body"] = (500, "")
    with pytest.warns(UserWarning, match="last fetched"):
        assert merged() == "ab"
    hub.faults.clear()
    assert merged() == "cd"


@pytest.mark.parametrize("lacking", ["tokenizer_config.json", "config.json", "chat_template.jinja", "tokenizer.json"])
def test_offline_a_listed_file_that_is_not_cached_is_named(lacking, hub):
    from huggingface_hub import snapshot_download

    hub.files[MAIN] |= {"config.json": b"{}", "chat_template.jinja": b"x", "merges.txt": b"x"}
    snapshot_download("lab/thing", ignore_patterns=[lacking])
    hub.set("HF_HUB_OFFLINE", True)
    with pytest.raises(FileNotFoundError, match=f"lacks {lacking};"):
        merged()


def test_offline_the_other_forms_of_a_tokenizer_are_not_needed(hub):
    from huggingface_hub import snapshot_download

    hub.files[MAIN] |= dict.fromkeys(OTHER_FORMS, b"x")
    snapshot_download("lab/thing", ignore_patterns=OTHER_FORMS)
    hub.set("HF_HUB_OFFLINE", True)
    assert merged() == "ab"


def test_offline_a_cache_without_a_listing_must_have_the_settings(hub):
    from huggingface_hub import hf_hub_download

    folder = os.path.dirname(hf_hub_download("lab/thing", "tokenizer.json"))
    hub.set("HF_HUB_OFFLINE", True)
    with pytest.raises(FileNotFoundError, match="lacks config.json, tokenizer_config.json;") as refusal:
        merged()
    assert str(refusal.value).endswith(folder) and merged(folder) == "ab"
    hub.set("HF_HUB_OFFLINE", False)
    hf_hub_download("lab/thing", "tokenizer_config.json")
    assert merged() == "ab"  # which finds that there is no config.json
    hub.set("HF_HUB_OFFLINE", True)
    assert merged() == "ab"


def test_just_the_wanted_files_of_a_dataset_are_fetched(hub):
    wanted = ["data/a/1.parquet", "data/b/2.parquet", "meta/episodes/1.parquet", "meta/info.json", "meta/x"]
    others = ["data/a/1.mp4", "meta/stats.json", "meta/episodes_stats.parquet", "meta/y", "3.parquet"]
    hub.files[MAIN] = {name: name.encode() for name in (*wanted, *others)}
    download("lab/thing", "model", "|".join(wanted))
    assert fetched(hub) == set(wanted)


def test_a_program_ends_although_the_hub_hangs(hub, tmp_path):
    hub.faults["info"] = "hang"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(tmp_path / "home"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DOWNLOAD_TIMEOUT": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-c", "import workbench as wb; wb.load_tokenizer('lab/thing')"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert "timed out" in done.stderr.splitlines()[-1]
