"""How kernels are compiled, and the machine operations that Numba lacks.

Numba's disk cache does not notice edits to this file: delete the `__pycache__` folders after one.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils, event, types
from numba.extending import intrinsic

from workbench.support.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and in return pays no atomic reference count
# each time it hands an array to a helper. Python owns every buffer.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Widens a narrow integer, or keeps a constant from compiling a helper once more for its value."""

uint64: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
"""An unsigned index needs no test for being negative."""


class _Unrefreshed:
    """A target context that does not import Numba's whole library, which only compiling needs."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


class _QuickCache(caching.FunctionCache):
    """Saves half a second at every warm start."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        return super().load_overload(sig, _Unrefreshed(target_context))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels of the same file call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A helper on a hot path."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def _address(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], kinds[1], types.intp)])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        address = builder.bitcast(_address(context, builder, signature.args, arguments), cgutils.voidptr_t)
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, index), generate


def _load_word(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature.args, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(array, index), generate


def _copy_16_bytes(_: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, origin = (
            builder.bitcast(_address(context, builder, signature.args[i:], arguments[i:]), ir.IntType(128).as_pointer())
            for i in (0, 2)
        )
        builder.store(builder.load(origin, align=1), to, align=1)

    return types.void(target, at, source, start), generate


def _trailing_zeros(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


copy_16_bytes: Callable[[Any, int, Any, int], None] = intrinsic(_copy_16_bytes)
"""To `target[at:]` from `source[start:]`. Never bounds-checked."""

trailing_zeros: Callable[[int], int] = intrinsic(_trailing_zeros)
"""The zero bits below a word's lowest one bit; 64 for zero."""

prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
"""Ask for `array[index]` to be cached. An index out of range is harmless."""

load_word: Callable[[Any, int], int] = intrinsic(_load_word)
"""The eight bytes at `array[index:]`, little-endian. Never bounds-checked."""


class _CompileNotice(event.Listener):
    """Says once why the first run is slow. Numba raises this event only when its disk cache misses."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith("workbench."):
            self.given = True
            announce("Compiling for this machine: about ten seconds, on first use only")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
