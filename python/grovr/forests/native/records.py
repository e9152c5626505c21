"""Named arrays and numbers that a kernel reaches through one pointer.

A tree is grown with some sixty arrays. Passing numba's own arrays to each step costs more than the
work on a small node, and is slow to compile. In a kernel, a record's arrays are bare pointers:
flat, with no length, no check of bounds and no counting from the end.
"""

import math
import zlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

type Pointer = Any  # An array of a record, inside a kernel.

_WORD = ir.IntType(64)


class Record:
    """C-ordered arrays, whole numbers, floats and other records. The numbers cannot change."""

    def __init__(self, **fields: Any) -> None:
        words = np.zeros(len(fields), np.int64)
        kinds = []
        for position, value in enumerate(fields.values()):
            if isinstance(value, Record):
                words[position], kind = value._address, value._numba_type_
            elif isinstance(value, np.ndarray):
                assert value.flags.c_contiguous
                words[position], kind = _address(value), _pointer_type(value.dtype)
            elif isinstance(value, float):
                words.view(np.float64)[position], kind = value, types.float64
            else:
                words[position], kind = value, types.int64
            kinds.append(kind)
        kind = _record_type(tuple(zip(fields, kinds, strict=True)))
        vars(self).update(fields, _words=words, _address=_address(words), _numba_type_=kind)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


def _address(array: np.ndarray[Any, Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _aligned(allocate: Callable[..., Any], dtype: type, *shape: int) -> np.ndarray[Any, Any]:
    """An array that starts on a cache line, with room after it for a vector to overrun."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare: np.ndarray[Any, Any] = allocate(size + 256, np.uint8)
    start = -_address(spare) % 64
    return spare[start : start + size].view(dtype).reshape(shape)


zeros, empty = partial(_aligned, np.zeros), partial(_aligned, np.empty)


class _RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, fields: tuple[tuple[str, Any], ...]) -> None:
        self.fields = dict(fields)
        super().__init__(f"Record{zlib.crc32(repr(fields).encode()):08x}")


_record_type = cache(_RecordType)


@cache
def _pointer_type(dtype: np.dtype[Any]) -> Any:
    return types.CPointer(numba.from_dtype(dtype))


@register_model(_RecordType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _RecordType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(_RecordType)  # type: ignore[untyped-decorator]
def _unbox(_: Any, record: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(record, "_address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _RecordType

    def generic_resolve(self, record: _RecordType, name: str) -> Any:
        return record.fields.get(name)


@lower_getattr_generic(_RecordType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, code: Any, record: _RecordType, words: Any, name: str) -> Any:
    word = code.gep(words, [_WORD(list(record.fields).index(name))])
    value = code.load(code.bitcast(word, context.get_value_type(record.fields[name]).as_pointer()))
    # This lets LLVM keep the field in a register while the arrays are written to.
    value.set_metadata("invariant.load", code.module.add_metadata([]))
    return value


def operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` takes the argument types, and gives the signature and what writes the code."""
    defined: Callable[..., Any] = intrinsic(define)
    return defined


@operation
def ahead(_: Any, pointer: Any, count: Any) -> Any:
    """The array from its element `count` on."""
    return pointer(pointer, types.int64), lambda _, code, __, args: code.gep(args[0], args[1:])


@operation
def count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, code, __, args: code.ctpop(args[0])


@operation
def lowest_one(_: Any, word: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, code, __, args: code.cttz(*args, ir.IntType(1)(1))


@operation
def either(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise` for whole numbers, without a branch to mispredict."""

    def write(_: Any, code: Any, __: Any, args: Any) -> Any:
        chosen = code.select(*args)
        chosen.set_metadata("unpredictable", code.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), write


@operation
def prefetch(_: Any, pointer: Any, index: Any) -> Any:
    """Start loading an element that will be needed soon. Any index is safe."""

    def write(_: Any, code: Any, __: Any, args: Any) -> None:
        address = code.bitcast(code.gep(args[0], [args[1]]), ir.IntType(8).as_pointer())
        reading, kept, data = map(ir.IntType(32), (0, 3, 1))
        signature = ir.FunctionType(ir.VoidType(), [address.type, *[data.type] * 3])
        function = cgutils.get_or_insert_function(code.module, signature, "llvm.prefetch.p0")
        code.call(function, [address, reading, kept, data])

    return types.void(pointer, types.int64), write
