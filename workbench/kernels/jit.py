"""The decorators that compile kernels, and the two integer casts that kernels use."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, SupportsInt, TypeVar, cast

import numba
import numpy as np

from workbench.kernels import interpreter, sources
from workbench.kernels.cache import attach_cache

Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

IS_COMPILED = not numba.config.DISABLE_JIT

_PLAIN_OPTIONS: dict[str, bool | str] = {"nogil": True, "error_model": "numpy"}


def _if_known(**options: bool) -> dict[str, bool]:
    """Return these options, which Numba does not document, or none if it does not take them."""
    with suppress(Exception):
        from numba.core.compiler import Flags
        from numba.core.registry import cpu_target

        cpu_target.options.parse_as_flags(Flags(), dict(options))
        numba.njit(**options)
        return options
    return {}


# Without Numba's runtime a kernel cannot allocate, and in return pays no atomic reference count
# each time it hands an array to a helper. Python owns every buffer.
_NO_RUNTIME = _if_known(_nrt=False)
_KERNEL_OPTIONS = _PLAIN_OPTIONS | _NO_RUNTIME | _if_known(no_cfunc_wrapper=True)
_HELPER_OPTIONS = _KERNEL_OPTIONS | _if_known(no_cpython_wrapper=True)
_INLINED_OPTIONS = _HELPER_OPTIONS | _if_known(forceinline=True)

_Cast = Callable[[SupportsInt], int]

int64 = cast(_Cast, np.int64 if IS_COMPILED else interpreter.as_int64)
"""This cast marks a result that wraps at 64 bits, or keeps a constant from compiling a helper once more."""

uint64 = cast(_Cast, np.uint64 if IS_COMPILED else interpreter.as_uint64)
"""An unsigned index needs no test for being negative."""


def _compile(function: Function, options: dict[str, bool | str]) -> Function:
    sources.note_file(function.__code__.co_filename)
    return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its code on disk if that is possible."""
    return _cached(function, _KERNEL_OPTIONS)


def brief_kernel(function: Function) -> Function:
    """Compile a kernel that keeps the GIL, since it is done sooner than another thread could take that over."""
    return _cached(function, _KERNEL_OPTIONS | {"nogil": False})


def _cached(function: Function, options: dict[str, bool | str]) -> Function:
    if not IS_COMPILED:
        return cast(Function, interpreter.interpreted(function))
    dispatcher = _compile(function, options)
    attach_cache(dispatcher, function, repr(_INLINED_OPTIONS), needs_runtime=not _NO_RUNTIME)
    return dispatcher


def with_fixed_types(compiled: Callable[..., Result], given: Sequence[object], *like: object) -> Callable[..., Result]:
    """Bind a kernel's first arguments. The rest must have the very types of `like`, which is not checked.

    It saves Numba's look at the type of each argument, which takes longer than a small job does.
    """
    if IS_COMPILED:
        types = tuple(map(numba.typeof, [*given, *like]))
        dispatcher = cast(Any, compiled)
        if types not in dispatcher.overloads:  # Compiling takes a lock, which a fork might find held for ever.
            dispatcher.compile(types)
        compiled = dispatcher.overloads[types].entry_point
    return partial(compiled, *given)


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return _compile(function, _HELPER_OPTIONS)


def inlined(function: Function) -> Function:
    """Compile a helper on a hot path, which is inlined into its callers."""
    return _compile(function, _INLINED_OPTIONS)
