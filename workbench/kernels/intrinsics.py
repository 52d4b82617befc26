"""Machine operations that Numba lacks.

Each is written twice: as LLVM instructions, and as a plain twin that defines what it does. The twin runs
when the JIT is off, and is compiled if Numba's code generator is not as expected. `Any` is one of Numba's objects.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, cast

import numba

from workbench.kernels.jit import IS_COMPILED, Function, inlined, int64
from workbench.support.arrays import Array

_Generator = Callable[[Any, Any, Any, Any], Any]
_Definition = Callable[..., tuple[Any, _Generator]]

_can_generate = False
with suppress(ImportError):
    from llvmlite import ir
    from numba.extending import intrinsic

    _can_generate = IS_COMPILED


def _with_fallback(definition: _Definition, twin: Callable[..., object]) -> _Definition:
    """Wrap a definition so that it compiles the twin if its own instructions cannot be generated."""

    @wraps(definition)
    def define(*kinds: Any) -> tuple[Any, _Generator]:
        signature, generate = definition(*kinds)

        def generate_or_compile(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            with suppress(Exception):
                return generate(context, builder, signature, arguments)
            return context.compile_internal(builder, twin, signature, arguments)

        return signature, generate_or_compile

    return define


def _generated_by(definition: _Definition) -> Callable[[Function], Function]:
    def choose(twin: Function) -> Function:
        if _can_generate:
            return cast(Function, intrinsic(_with_fallback(definition, twin)))
        return inlined(twin)

    return choose


def _pointer(context: Any, builder: Any, kinds: Any, arguments: Any, n_bits: int) -> Any:
    """Return the address of `array[index]`, the first two arguments, as that of an integer of `n_bits`."""
    array = context.make_array(kinds[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], kinds[1], numba.intp)
    address = builder.gep(array.data, [index])
    return builder.bitcast(address, ir.IntType(n_bits).as_pointer())


def _define_prefetch(_: Any, array: Any, index: Any) -> tuple[Any, _Generator]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _pointer(context, builder, signature.args, arguments, 8)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(
            function, [address, word(0), word(3), word(1)]
        )  # It is fetched for reading, into every level, as data.

    return numba.void(array, index), generate


@_generated_by(_define_prefetch)
def prefetch(array: Array, index: int) -> None:
    """Ask for `array[index]` to be cached. An index out of range is harmless."""


def _define_load_word(_: Any, data: Any, at: Any) -> tuple[Any, _Generator]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _pointer(context, builder, signature.args, arguments, 64)
        return builder.load(address, align=1)

    return numba.int64(data, at), generate


@_generated_by(_define_load_word)
def load_word(data: Array, at: int) -> int:
    """Read the eight bytes at `data[at:]`, little-endian. Bounds are never checked."""
    word = 0
    for byte in range(8):
        word |= int64(data[at + byte]) << 8 * byte
    return int64(word)


def _define_copy_16_bytes(_: Any, target: Any, at: Any, source: Any, start: Any) -> tuple[Any, _Generator]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        destination = _pointer(context, builder, signature.args[:2], arguments[:2], 128)
        origin = _pointer(context, builder, signature.args[2:], arguments[2:], 128)
        builder.store(builder.load(origin, align=1), destination, align=1)

    return numba.void(target, at, source, start), generate


@_generated_by(_define_copy_16_bytes)
def copy_16_bytes(target: Array, at: int, source: Array, start: int) -> None:
    """Copy to `target[at:]` from `source[start:]`, which has the same dtype. Bounds are never checked."""
    for index in range(16 // target.itemsize):
        target[at + index] = source[start + index]


def _define_lowest_of_16(_: Any, keys: Any, at: Any) -> tuple[Any, _Generator]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        vector = ir.VectorType(word, 16)
        address = builder.bitcast(_pointer(context, builder, signature.args, arguments, 32), vector.as_pointer())
        name = "llvm.vector.reduce.smin.v16i32"
        function = builder.module.globals.get(name) or ir.Function(
            builder.module, ir.FunctionType(word, [vector]), name
        )
        lowest = builder.call(function, [builder.load(address, align=4)])
        return builder.sext(lowest, ir.IntType(64))

    return numba.int64(keys, at), generate


@_generated_by(_define_lowest_of_16)
def lowest_of_16(keys: Array, at: int) -> int:
    """Return the lowest of the int32 `keys[at : at + 16]`. Bounds are never checked."""
    lowest = int64(keys[at])
    for index in range(1, 16):
        lowest = min(lowest, int64(keys[at + index]))
    return lowest
