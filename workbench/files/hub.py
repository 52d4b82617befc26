"""Fetching models and datasets from the Hugging Face hub, through its client's `snapshot_download`.

That call does the transfer and fills the cache. This file adds what it lacks:

- Its first request has no timeout, cannot be given up, and does not wait out a rate limit. So we ask for the commit.
- It moves the cached branch to a new commit before the files have come, which an interrupted fetch leaves unusable.
  So we download at the commit, and move the branch afterwards.
- When the hub fails, it returns the cache in silence, and not in all versions only if that is whole.
"""

import glob
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import Any, TypeGuard, TypeVar

from workbench.files.finding import Location
from workbench.files.saving import settled
from workbench.support.extras import import_extra
from workbench.support.messages import InputError, Message, Part, Setting, warn
from workbench.support.progress import progress

Result = TypeVar("Result")

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_ABSENT = ".no_exist"  # the folder in which the client marks the files that a commit lacks
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"
_TOO_MANY_REQUESTS = 429
_RATE_LIMIT_SECONDS = 320  # the hub counts requests in windows of five minutes
_RETRY_SECONDS = 4
_TICK_SECONDS = 0.1
_MAX_NAMES_SHOWN = 20


def is_hub_name(location: object) -> TypeGuard[str]:
    """Tell whether this reads as `owner/name`, and no file or folder has that path."""
    if not isinstance(location, str) or not _HUB_NAME.fullmatch(location):
        return False
    return not os.path.lexists(settled(Path(location)))


def inner_path(subfolder: Location | None, example: str) -> str:
    """Return a caller's `subfolder` as the hub writes it, which is "" for the top folder."""
    path = Path(subfolder or "")
    if path.anchor or ".." in path.parts:
        raise InputError(Setting("subfolder", subfolder), f" must lie within the source, as {example!r} does")
    return "/".join(path.parts)


def refuse_revision(revision: str | None, source: str) -> None:
    """Raise if the caller gave a revision for this source, which is a path and no name on the hub."""
    if revision is not None:
        raise InputError(
            Setting("revision", revision), f" is for a name on the hub, but {source} is a path here; leave it out"
        )


def download(
    name: str,
    repo_type: str,
    wanted: str,
    *,
    revision: str | None = None,
    subfolder: str = "",
    usual: Collection[str] = (),
    stand_ins: Mapping[str, str] = MappingProxyType({}),
) -> Path:
    """Fetch the files whose paths within `subfolder` match the regex `wanted`, and return that folder in the cache.

    If the hub is out of reach, the cache serves, unless it lacks one of those files.

    Args:
        usual: The files that a repository is taken to have, where the cache does not say which it has.
        stand_ins: For a file, a regex of the others that are not needed once that one is cached.
    """
    repository = _Repository(name, repo_type, revision or "main", subfolder)
    try:
        return repository.fetch(wanted, usual)
    except ConnectionError as failure:
        return repository.last_fetched(wanted, usual, stand_ins, failure)


def tags(name: str, repo_type: str) -> list[str]:
    """List a repository's tags and branches. If the hub is out of reach, list those that are cached."""
    return _Repository(name, repo_type).tags()


class _NotFoundError(Message, FileNotFoundError):
    """A `FileNotFoundError` whose message names a setting."""

    def __init__(self, *parts: Part) -> None:
        self.args = parts  # `OSError` would take them for an error number, a text and a file's name


class _Repository:
    """One folder of one revision, on the hub and in the client's cache."""

    def __init__(self, name: str, repo_type: str, revision: str = "main", subfolder: str = "") -> None:
        self._name = name
        self._revision = revision
        self._subfolder = subfolder
        self._prefix = f"{subfolder}/" if subfolder else ""  # the start of the paths of the folder's files
        self._address = {"repo_id": name, "repo_type": repo_type}
        self._preamble = f"{name!r} is no file or folder, and could not be fetched as a hub {repo_type}"
        try:
            self._client = import_extra("huggingface_hub", "hub")
        except ImportError as error:
            raise FileNotFoundError(f"{self._preamble}: {error}") from error
        self._settings = import_extra("huggingface_hub.constants", "hub")
        self._errors = import_extra("huggingface_hub.errors", "hub")
        self._api = self._client.HfApi()
        self._cache = Path(self._settings.HF_HUB_CACHE, "--".join([f"{repo_type}s", *name.split("/")]))
        self._ref = self._cache / "refs" / revision  # a file that holds the commit at which the revision was fetched

    def fetch(self, wanted: str, usual: Collection[str]) -> Path:
        """Download the wanted files that the cache lacks."""
        commit = self._fetch_commit()
        files = self._cached_listing(commit) or self._ask(lambda: self._fetch_listing(commit))
        chosen = self._choose(files, wanted)
        snapshot = self._cache / "snapshots" / commit
        if not all((snapshot / file).is_file() for file in chosen):
            self._patiently(lambda: self._transfer(commit, chosen, files))
        for file in usual:
            if self._prefix + file not in files:
                _record(self._cache / _ABSENT / commit / self._subfolder / file, "")
        if self._revision != commit:
            _record(self._ref, commit)
        return snapshot / self._subfolder

    def last_fetched(
        self, wanted: str, usual: Collection[str], stand_ins: Mapping[str, str], failure: ConnectionError
    ) -> Path:
        """Return the folder as it was last fetched. If it is not whole, raise the failure along with what it lacks."""
        commit = self._ref.read_text("ascii").strip() if self._ref.is_file() else self._revision
        snapshot = self._cache / "snapshots" / commit
        folder = snapshot / self._subfolder
        if not snapshot.is_dir():
            raise FileNotFoundError(f"{failure}. It is not in the cache") from failure.__cause__
        if listing := self._cached_listing(commit):
            needed = [file.removeprefix(self._prefix) for file in self._choose(listing, wanted)]
        else:
            needed = [file for file in usual if not (self._cache / _ABSENT / commit / self._subfolder / file).exists()]
        for stand_in, others in stand_ins.items():
            if (folder / stand_in).is_file():
                needed = [file for file in needed if not re.fullmatch(others, file, re.IGNORECASE)]
        if missing := [file for file in needed if not (folder / file).is_file()]:
            remedy = "" if listing else f" If the repository has no such file, open the folder {folder}"
            raise FileNotFoundError(
                f"{failure}. The cache lacks {_listed(missing)}; fetch it once with the hub in reach.{remedy}"
            ) from failure.__cause__
        if not self._settings.HF_HUB_OFFLINE:
            warn(f"using the files of {self._name!r} as they were last fetched. {failure}")
        return folder

    def tags(self) -> list[str]:
        try:
            self._fetch_commit()  # the request for the names has no timeout, and this one has
            refs = self._ask(lambda: self._api.list_repo_refs(**self._address))
        except ConnectionError as failure:
            folder = self._cache / "refs"
            if names := sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()):
                return names
            raise FileNotFoundError(f"{failure}. It is not in the cache") from failure.__cause__
        return sorted(ref.name for ref in (*refs.tags, *refs.branches))

    def _fetch_commit(self) -> str:
        timeout = self._settings.HF_HUB_DOWNLOAD_TIMEOUT
        return self._ask(lambda: self._api.repo_info(revision=self._revision, timeout=timeout, **self._address)).sha

    def _fetch_listing(self, commit: str) -> list[str]:
        entries = self._api.list_repo_tree(recursive=True, revision=commit, **self._address)
        return [entry.path for entry in entries if hasattr(entry, "size")]  # a folder has no size

    def _cached_listing(self, commit: str) -> list[str]:
        """Return the listing that `snapshot_download` stored. It is empty for older clients, which store none."""
        if hasattr(self._client, "get_cached_repo_tree"):
            with suppress(self._errors.CachedRepoTreeNotFoundError):
                return [entry.path for entry in self._client.get_cached_repo_tree(revision=commit, **self._address)]
        return []

    def _choose(self, files: list[str], wanted: str) -> list[str]:
        """Return the wanted files of the folder. If there is none, raise, and name the folders that have one."""
        pattern = re.compile(wanted, re.IGNORECASE)
        inside = [file for file in files if file.startswith(self._prefix)]
        if chosen := [file for file in inside if pattern.fullmatch(file.removeprefix(self._prefix))]:
            return chosen
        problem = "it has no file that we read" + (f" in {self._subfolder!r}" if self._subfolder else "")
        others = {str(path.parent) for path in map(PurePosixPath, files) if pattern.fullmatch(path.name)}
        advice: list[Part] = ["; for ", Setting("subfolder", ...), f", it has {_listed(others)}"] if others else []
        raise _NotFoundError(f"{self._preamble}: {problem}", *advice)

    def _transfer(self, commit: str, chosen: list[str], files: list[str]) -> None:
        with progress(f"Fetching {self._name}", len(chosen), "files") as advance:
            self._client.snapshot_download(
                revision=commit, allow_patterns=_globs(chosen, files), tqdm_class=_bar_calling(advance), **self._address
            )

    def _ask(self, request: Callable[[], Result]) -> Result:
        """Make a short request. It runs in a thread, so that Pause can give up a hub that never answers."""
        return self._patiently(lambda: _in_background(request, f"Waiting for {self._name}"))

    def _patiently(self, request: Callable[[], Result]) -> Result:
        """Make a request, waiting out a rate limit. Where the cache may serve instead, raise `ConnectionError`."""
        waited_seconds = 0
        while True:
            try:
                return request()
            except self._errors.RevisionNotFoundError as error:
                problem = f"it has no revision {self._revision!r}; give a branch, a tag or a commit"
                raise FileNotFoundError(f"{self._preamble}: {problem}") from error
            except Exception as error:  # the client raises its HTTP library's errors too
                if _status(error) != _TOO_MANY_REQUESTS or waited_seconds >= _RATE_LIMIT_SECONDS:
                    raise ConnectionError(f"{self._preamble}: {self._explain(error)}") from error
            _in_background(lambda: time.sleep(_RETRY_SECONDS), f"Waiting out the hub's rate limit for {self._name}")
            waited_seconds += _RETRY_SECONDS

    def _explain(self, error: BaseException) -> str:
        errors = self._errors
        if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
            error = error.__cause__
        status = _status(error)
        if isinstance(error, errors.GatedRepoError):
            return f"it is gated; accept its terms on its page on the hub, then {_LOG_IN}"
        if isinstance(error, errors.RepositoryNotFoundError):
            return f"the hub knows no such name; check its spelling or, if it is private, {_LOG_IN}"
        if isinstance(error, errors.OfflineModeIsEnabled):
            return "HF_HUB_OFFLINE is set"
        if status in (401, 403):
            return f"the hub refused access (HTTP {status}); if it is gated or private, {_LOG_IN}"
        if status and (status >= 500 or status == _TOO_MANY_REQUESTS):
            return f"the hub failed (HTTP {status}); try again later"
        if "Timeout" in type(error).__name__:  # the class depends on the client's HTTP library, so only its name tells
            return "timed out; try again, or set HF_HUB_DOWNLOAD_TIMEOUT to more seconds before Python starts"
        first_line = str(error).strip().partition("\n")[0]
        return f"{type(error).__name__}: {first_line}"


def _record(path: Path, text: str) -> None:
    """Write a small file into the client's cache, unless it is there already or the cache is read-only."""
    with suppress(OSError):
        if not path.is_file() or path.read_text("ascii") != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "ascii")


def _in_background(call: Callable[[], Result], activity: str) -> Result:
    """Run a call in a thread that does not keep the process alive, and report progress until it returns."""
    answer = Future[Result]()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:  # noqa: BLE001  it is raised again in the caller's thread
            answer.set_exception(error)

    threading.Thread(target=run, name="hub request", daemon=True).start()
    with progress(activity, None, "") as advance:
        while wait([answer], _TICK_SECONDS).not_done:
            advance(0)
    return answer.result()


def _status(error: BaseException) -> int | None:
    """Return the HTTP status behind an error, if there is one."""
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return next((response.status_code for response in responses if response is not None), None)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)[:_MAX_NAMES_SHOWN])


def _globs(chosen: list[str], files: list[str]) -> list[str]:
    """Return patterns that match just the chosen files.

    The client tries every pattern on every file, and a dataset may have 100,000. So where all the files of one suffix
    under a folder are chosen, they share a pattern.
    """
    paths = map(PurePosixPath, set(files).difference(chosen))
    mixed = {(folder, path.suffix) for path in paths for folder in path.parents}
    patterns = set()
    for path in map(PurePosixPath, chosen):
        folders = [folder for folder in path.parents[:-1] if path.suffix and (folder, path.suffix) not in mixed]
        patterns.add(f"{glob.escape(str(folders[-1]))}/*{path.suffix}" if folders else glob.escape(str(path)))
    return sorted(patterns)


def _bar_calling(advance: Callable[[int], None]) -> type:
    """Return a kind of progress bar that draws nothing, and reports each file that has come."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, iterable: Iterable[Any] | None = None, **options: Any) -> None:
            super().__init__(iterable, total=options.get("total"), disable=True)
            self.counts_files = options.get("unit") != "B"  # bytes are counted in the client's own threads

        def update(self, n: float | None = 1) -> None:
            if self.counts_files:
                advance(int(n or 0))

    return Bar
