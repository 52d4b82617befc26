"""How kernels are compiled, and the two machine operations that Numba lacks.

Numba's disk cache does not notice edits to this file: delete the `__pycache__` folders after one.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic

from workbench.core.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and in return pays no atomic reference count
# each time it hands an array to a helper. Python owns every buffer.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Widens a narrow integer, or keeps a constant from compiling a helper once more for its value."""


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Compile a function that only kernels of the same file call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A helper on a hot path."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, index), generate


def _load_word(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(array, index), generate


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
