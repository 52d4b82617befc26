"""Handing a kernel many arrays as one address. Numba takes 10 ns to unpack each, which a very brief kernel feels.

`Any` is one of Numba's objects. With the JIT off, the arrays are handed over as they are.
"""

from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import NativeValue, intrinsic, models, register_model, typeof_impl, unbox

from workbench.kernels.jit import IS_COMPILED, kernel
from workbench.support.arrays import Array

Values = TypeVar("Values", bound=tuple[object, ...])

_MAX_WORDS = 512


class _AddressType(numba.types.Type):  # type: ignore[misc]
    """Numba's type for the address of a tuple, which lies there as compiled code holds it."""

    def __init__(self, content: Any) -> None:
        self.content = content
        super().__init__(f"address of {content!r}")

    @property
    def key(self) -> Any:
        return self.content


register_model(_AddressType)(models.OpaqueModel)
unbox(_AddressType)(lambda _, address, call: NativeValue(call.pyapi.long_as_voidptr(address)))


class _Address(int):
    """The address of a packed tuple. It keeps the tuple's arrays alive."""

    values: tuple[object, ...]
    memory: Array


typeof_impl.register(_Address)(lambda address, _: _AddressType(numba.typeof(address.values)))


def _define_store(_: Any, memory: Any, values: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, content = arguments
        if context.get_abi_sizeof(content.type) > 8 * _MAX_WORDS:
            raise ValueError("too many arrays to pack")
        start = context.make_array(memory)(context, builder, array).data
        builder.store(content, builder.bitcast(start, content.type.as_pointer()))

    return numba.void(memory, values), generate


def _define_load(_: Any, address: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.bitcast(arguments[0], context.get_value_type(address.content).as_pointer()))

    return address.content(address), generate


_store = intrinsic(_define_store)


@kernel
def _pack(memory: Array, values: tuple[object, ...]) -> None:
    _store(memory, values)


def packed(values: Values) -> Values:
    """Return an argument for `with_fixed_types`, from which the kernel gets this tuple by `unpacked`."""
    if not IS_COMPILED:
        return values
    memory = np.empty(_MAX_WORDS, np.int64)
    _pack(memory, values)
    address = _Address(memory.ctypes.data)
    address.values = values
    address.memory = memory
    return cast(Values, address)


def unpacked(values: Values) -> Values:
    """Return, in a kernel, the tuple that was packed."""
    return values


if IS_COMPILED:
    unpacked = intrinsic(_define_load)
