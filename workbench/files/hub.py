"""Fetching models and datasets from the Hugging Face hub.

The client waits for ever for a listing, and a transfer cannot be stopped. So its calls run in daemon threads, while
the caller's thread keeps the time, shows progress and stays open to Ctrl-C.
"""

import inspect
import os
import re
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeGuard, TypeVar

from workbench.files.saving import settled
from workbench.support.extras import import_extra
from workbench.support.progress import progress
from workbench.support.warnings import warn

Result = TypeVar("Result")

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_N_TRANSFERS = 8
_TICK_SECONDS = 0.1
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


def is_hub_name(location: object) -> TypeGuard[str]:
    """Whether this reads as `owner/name`, and no file or folder has that path."""
    if not isinstance(location, str) or not _HUB_NAME.fullmatch(location):
        return False
    return not os.path.lexists(settled(Path(location)))


def download(name: str, repo_type: str, wanted: str, *, revision: str | None = None, subfolder: str = "") -> Path:
    """The cached folder of a hub repository, with the files whose paths within `subfolder` match the regex `wanted`."""
    try:
        return _Repository(name, repo_type, revision).fetch(wanted, subfolder)
    except _FetchError as error:
        raise FileNotFoundError(
            f"{name!r} is no file or folder, and could not be fetched as a hub {repo_type}: {error}"
        ) from error.__cause__


class _FetchError(Exception):
    """Its message is the cause, with the remedy."""


class _Repository:
    def __init__(self, name: str, repo_type: str, revision: str | None) -> None:
        try:
            self._hub = import_extra("huggingface_hub", "hub")
            self._settings = import_extra("huggingface_hub.constants", "hub")
            self._errors = import_extra("huggingface_hub.errors", "hub")
        except ImportError as error:
            raise _FetchError(error) from error
        self._api = self._hub.HfApi()
        self._address = {"repo_id": name, "repo_type": repo_type}
        self._name = name
        self._revision = revision
        self._timeout_seconds = self._settings.HF_HUB_DOWNLOAD_TIMEOUT

    def fetch(self, wanted: str, subfolder: str) -> Path:
        try:
            commit, sizes = self._list()
        except _FetchError as error:
            return self._cached_in_spite_of(error) / subfolder
        chosen = _choose(sizes, wanted, subfolder)
        missing = {file: sizes[file] for file in chosen if not self._is_cached(file, commit)}
        if missing:
            url = self._hub.hf_hub_url(filename=next(iter(missing)), revision=commit, **self._address)
            self._ask(self._hub.get_hf_file_metadata, url)  # a transfer would retry for minutes before it gave up
            self._transfer(missing, commit)
        if not self._is_cached(chosen[0], self._revision, at=commit):
            # Asking by the revision's name makes the cache note its commit. Only a whole download may be noted.
            self._ask(self._hub.hf_hub_download, filename=chosen[0], revision=self._revision, **self._address)
        path = Path(self._hub.try_to_load_from_cache(filename=chosen[0], revision=commit, **self._address))
        return path.parents[chosen[0].count("/")] / subfolder

    def _list(self) -> tuple[str, dict[str, int]]:
        """The revision's commit, and the size of each of its files."""
        commit = self._ask(self._api.repo_info, revision=self._revision, **self._address).sha
        entries = iter(self._api.list_repo_tree(recursive=True, revision=commit, **self._address))
        sizes = {}
        while entry := self._ask(next, entries, None):  # any of them may start a new page
            if hasattr(entry, "size"):
                sizes[entry.path] = entry.size
        return commit, sizes

    def _is_cached(self, file: str, revision: str | None, at: str = "") -> bool:
        path = self._hub.try_to_load_from_cache(filename=file, revision=revision, **self._address)
        return isinstance(path, str) and at in path

    def _cached_in_spite_of(self, error: _FetchError) -> Path:
        if isinstance(error.__cause__, self._errors.RevisionNotFoundError):
            raise error
        try:
            folder = self._hub.snapshot_download(
                revision=self._revision, allow_patterns=[], local_files_only=True, **self._address
            )
        except (OSError, ValueError):
            raise error from error.__cause__
        if not self._settings.HF_HUB_OFFLINE:
            warn(f"using the cached files of {self._name!r}, which may be old or incomplete: {error}")
        return Path(folder)

    def _ask(self, call: Callable[..., Result], *arguments: object, **options: object) -> Result:
        """The result of one short request."""
        answer = _start(partial(call, *arguments, **options))
        deadline = time.monotonic() + self._timeout_seconds
        with progress(f"Waiting for {self._name}", None, "") as advance:
            while wait([answer], _TICK_SECONDS).not_done:
                advance(0)
                if time.monotonic() > deadline:
                    raise _FetchError(self._too_slow())
        return self._result(answer)

    def _transfer(self, sizes: dict[str, int], commit: str) -> None:
        """The client itself gives up on a transfer that stalls."""
        received = dict.fromkeys(sizes, 0)
        waiting = list(sizes)
        running: dict[Future[str], str] = {}
        shown = 0
        with progress(f"Fetching {self._name}", sum(sizes.values()), "B") as advance:
            while waiting or running:
                while waiting and len(running) < _N_TRANSFERS:
                    file = waiting.pop()
                    running[_start(partial(self._transfer_one, file, commit, received))] = file
                for answer in wait(running, _TICK_SECONDS, "FIRST_COMPLETED").done:
                    self._result(answer)
                    file = running.pop(answer)
                    received[file] = sizes[file]
                total = sum(received.values())
                advance(total - shown)
                shown = total

    def _transfer_one(self, file: str, commit: str, received: dict[str, int]) -> str:
        call = self._hub.hf_hub_download
        takes_a_bar = "tqdm_class" in inspect.signature(call).parameters  # older clients draw their own
        options = {"tqdm_class": _silent_bar(received, file)} if takes_a_bar else {}
        return call(filename=file, revision=commit, **self._address, **options)

    def _result(self, answer: Future[Result]) -> Result:
        if error := answer.exception():
            raise _FetchError(self._explain(error)) from error
        return answer.result()

    def _explain(self, error: BaseException) -> str:
        errors = self._errors
        if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
            error = error.__cause__
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, errors.GatedRepoError):
            return f"it is gated; accept its terms on its page on the hub, then {_LOG_IN}"
        if isinstance(error, errors.RevisionNotFoundError):
            return f"it has no revision {self._revision or 'main'!r}; give a branch, a tag or a commit"
        if isinstance(error, errors.RepositoryNotFoundError):
            return f"the hub knows no such name; check its spelling or, if it is private, {_LOG_IN}"
        if isinstance(error, errors.OfflineModeIsEnabled):
            return "it is not in the cache, and HF_HUB_OFFLINE is set"
        if status in (401, 403):
            return f"the hub refused access (HTTP {status}); if it is gated or private, {_LOG_IN}"
        if status and (status >= 500 or status == 429):
            return f"the hub failed (HTTP {status}); try again later"
        if "Timeout" in type(error).__name__:  # the class depends on the client's HTTP library
            return self._too_slow()
        first_line = str(error).strip().partition("\n")[0]
        return f"{type(error).__name__}: {first_line}"

    def _too_slow(self) -> str:
        return (
            f"timed out, as the hub gave no usable answer for {self._timeout_seconds} s; "
            "try again, or set HF_HUB_DOWNLOAD_TIMEOUT to more seconds before Python starts"
        )


def _choose(files: Iterable[str], wanted: str, subfolder: str) -> list[str]:
    start = f"{subfolder}/" if subfolder else ""
    pattern = re.compile(wanted, re.IGNORECASE)
    chosen = [file for file in files if file.startswith(start) and pattern.fullmatch(file.removeprefix(start))]
    if chosen:
        return chosen
    problem = f"it has no file that we read in {subfolder!r}" if subfolder else "it has no file that we read"
    others = {str(path.parent) for path in map(PurePosixPath, files) if pattern.fullmatch(path.name)}
    raise _FetchError(f"{problem}; for subfolder=, it has {', '.join(sorted(others)[:20])}" if others else problem)


def _start(call: Callable[[], Result]) -> Future[Result]:
    """Run a call in a thread that does not keep the process alive."""
    answer = Future[Result]()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:  # noqa: BLE001  the client raises its HTTP library's errors too
            answer.set_exception(error)

    threading.Thread(target=run, name="hub request", daemon=True).start()
    return answer


def _silent_bar(received: dict[str, int], file: str) -> type:
    """A kind of progress bar that only notes how many of a file's bytes have come. The client may make several."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            received[file] = max(received[file], int(self.n))

    return Bar
