"""Short vectors of int64 for kernels, which the processor works on in one instruction.

numba does not vectorise loops as short as the search's, so these few operations are given to it
as LLVM vectors. LLVM lowers them to whatever the processor has. `+`, `-` and `&` work lane by lane.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from grovr.core.arrays import Ints

type Vector = Any  # One vector, inside a kernel.
type Vectors = Any  # A flat array of them, from `as_vectors`.

_INT = ir.IntType(64)

# In a kernel: a plain signed integer, so that a step is not compiled again for each kind of one.
int64 = cast(Callable[[Any], int], np.int64)


@cache
def _dtype(width: int) -> np.dtype[np.void]:
    return np.dtype([("lanes", np.int64, (width,))])


def as_vectors(numbers: Ints) -> Vectors:
    """A view of a C-ordered int64 array, whose last axis becomes the lanes."""
    return numbers.reshape(-1).view(_dtype(numbers.shape[-1]))


def blank(*shape: int) -> Ints:
    """An unfilled int64 array that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(math.prod(shape) + 8, dtype=np.int64)
    start = -spare.__array_interface__["data"][0] % 64 // 8
    return spare[start : start + len(spare) - 8].reshape(shape)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(_INT, kind.width))


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: a if isinstance(a, Lanes) and a == b else None)
    lower_builtin(function, Lanes, Lanes)(lambda _, code, __, ab: getattr(code, instruction)(*ab))


for _function in (operator.add, operator.iadd):
    _define_operator(_function, "add")
for _function in (operator.sub, operator.isub):
    _define_operator(_function, "sub")
_define_operator(operator.and_, "and_")


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` takes the argument types, and gives the signature and what writes the code."""
    operation: Callable[..., Any] = intrinsic(define)
    return operation


def _address(context: Any, code: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    vector = ir.VectorType(_INT, array.dtype.size // 8)
    start = context.make_array(array)(context, code, args[0]).data
    return code.gep(code.bitcast(start, vector.as_pointer()), [args[1]])


@_operation
def load(_: Any, array: Any, index: Any) -> Any:
    def write(context: Any, code: Any, signature: Any, args: Any) -> Any:
        address = _address(context, code, signature, args)
        return code.load(address, align=8)

    return Lanes(array.dtype.size // 8)(array, types.int64), write


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def write(context: Any, code: Any, signature: Any, args: Any) -> None:
        code.store(args[2], _address(context, code, signature, args), align=8)

    return types.void(array, types.int64, vector), write


@_operation
def splat(_: Any, array: Any, number: Any) -> Any:
    """The number in every lane of a vector as wide as the array's."""
    width = array.dtype.size // 8

    def write(_: Any, code: Any, __: Any, args: Any) -> Any:
        vector = code.insert_element(ir.VectorType(_INT, width)(None), args[1], _INT(0))
        return code.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), width)(None))

    return Lanes(width)(array, types.int64), write


@_operation
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One lane. -1 is the last, as widths are powers of two."""

    def write(_: Any, code: Any, __: Any, args: Any) -> Any:
        return code.extract_element(args[0], code.and_(args[1], _INT(vector.width - 1)))

    return types.int64(vector, types.int64), write


@_operation
def larger(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda _, code, __, ab: code.select(code.icmp_signed(">", *ab), *ab)


@_operation
def where_reaches(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a >= b, and `otherwise` in the rest."""

    def write(_: Any, code: Any, __: Any, args: Any) -> Any:
        return code.select(code.icmp_signed(">=", *args[:2]), *args[2:])

    return a(a, b, then, otherwise), write


@_operation
def reaches(_: Any, a: Any, b: Any) -> Any:
    """Whether a >= b in every lane."""

    def write(_: Any, code: Any, __: Any, args: Any) -> Any:
        short = code.bitcast(code.icmp_signed("<", *args), ir.IntType(a.width))
        return code.icmp_unsigned("==", short, short.type(0))

    return types.boolean(a, b), write


@_operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing an element of any C-ordered array, by its flat index, into the cache."""

    def write(context: Any, code: Any, __: Any, args: Any) -> None:
        element = code.gep(context.make_array(array)(context, code, args[0]).data, [args[1]])
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(code.module, kind, "llvm.prefetch.p0")
        code.call(function, [code.bitcast(element, pointer), word(0), word(3), word(1)])

    return types.void(array, types.int64), write
