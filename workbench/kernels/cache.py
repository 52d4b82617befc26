"""Keeping compiled kernels on disk.

The cache is built from parts that Numba does not document, and lies in files that anything may damage.
So any failure to load means compiling, and any failure to save means compiling again next time.
Numba's own cache is never switched on, even as a fallback, since it would miss edits to other files.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from workbench.kernels import sources
from workbench.support.caching import cached_property
from workbench.support.progress import announce

_PREFIX = "workbench-"
_CURRENT_PREFIX = f"{_PREFIX}{sources.DIGEST}-"
_COMPILING = "Compiling for this machine: about ten seconds"

_has_announced = False


def _announce_once(message: str) -> None:
    global _has_announced
    if not _has_announced:
        _has_announced = True
        announce(message)


def _remove_stale_files(folder: str) -> None:
    for path in Path(folder).glob(f"{_PREFIX}*.nb[ic]*"):
        if not path.name.startswith(_CURRENT_PREFIX):
            path.unlink(missing_ok=True)


class _DiskCache:
    """What a Numba dispatcher asks before it compiles, and tells afterwards. `Any` is one of Numba's objects."""

    def __init__(self, function: Callable[..., object], options: str, needs_runtime: bool, no_cache: object) -> None:
        self._function = function
        self._options = options
        self._needs_runtime = needs_runtime
        self._no_cache = no_cache

    def __getattr__(self, name: str) -> object:
        """Whatever else Numba asks is answered by its own stand-in for no cache."""
        return getattr(self._no_cache, name)

    @cached_property
    def _packer(self) -> Any:
        """Numba's object that turns compiled code into data and back. Making it fails if no folder is writable."""
        from numba.core.caching import CompileResultCacheImpl

        return CompileResultCacheImpl(self._function)

    def _stamp(self) -> str:
        return sources.stamp(self._function.__code__.co_filename)

    def _files(self) -> Any:
        """Open the kernel's cache: an index (.nbi), and a file (.nbc) for each variant."""
        from numba.core.caching import IndexDataCacheFile

        name = _CURRENT_PREFIX + self._packer.filename_base
        return IndexDataCacheFile(self._packer.locator.get_cache_path(), name, self._stamp())

    def _key(self, signature: Any, codegen: Any) -> tuple[object, ...]:
        versions = self._stamp(), numba.__version__, sys.version_info[:2]
        settings = self._options, bool(numba.config.BOUNDSCHECK)
        return signature, codegen.magic_tuple(), versions, settings

    def _load(self, signature: Any, context: Any) -> object:
        key = self._key(signature, context.codegen())
        entry = self._files().load(key)
        if entry is None:
            return None
        checksum, packed = entry
        if hashlib.sha256(packed).digest() != checksum:  # damaged machine code would crash the process
            return None
        saved_key, code = pickle.loads(packed)
        if saved_key != key:  # the index is written first, so it can name a file that holds something else
            return None
        if self._needs_runtime:
            context.refresh()  # This imports Numba's whole library, which takes half a second.
        return self._packer.rebuild(context, code)

    def _save(self, signature: Any, compiled: Any) -> None:
        from numba.core.serialize import dumps

        if not self._packer.check_cachable(compiled):
            return
        key = self._key(signature, compiled.codegen)
        packed = dumps((key, self._packer.reduce(compiled)))
        entry = hashlib.sha256(packed).digest(), packed
        self._packer.locator.ensure_cache_path()
        files = self._files()
        try:
            files.save(key, entry)
        except Exception:  # noqa: BLE001 (unpickling a damaged index can raise anything)
            files.flush()
            files.save(key, entry)
        _remove_stale_files(self._packer.locator.get_cache_path())

    def _notice(self) -> str:
        """Say why the first call is slow."""
        with suppress(Exception):
            try:
                self._files()
            except RuntimeError:  # Numba found no folder
                return f"{_COMPILING}. To keep the result, set NUMBA_CACHE_DIR to a folder that you can write to"
            return f"{_COMPILING}, on first use only"
        return _COMPILING

    def load_overload(self, *arguments: object, **named: object) -> object:
        """Return the compiled variant for a signature, or None to have it compiled."""
        with suppress(Exception):
            compiled = self._load(*arguments, **named)
            if compiled is not None:
                return compiled
        _announce_once(self._notice())
        return None

    def save_overload(self, *arguments: object, **named: object) -> None:
        with suppress(Exception):
            self._save(*arguments, **named)


def attach_cache(dispatcher: Any, function: Callable[..., object], options: str, *, needs_runtime: bool) -> None:
    """Give a dispatcher our cache, if it has a place for one. `options` describes how code is compiled."""
    with suppress(AttributeError):
        dispatcher._cache = _DiskCache(function, options, needs_runtime, dispatcher._cache)  # noqa: SLF001
