"""Short vectors for kernels, which the processor works on in one instruction.

LLVM lowers them to whatever the processor has. Operators work lane by lane, and a plain number on
the right stands for that number in every lane. `>>` shifts zeros in. Nothing is fused or reordered,
so a lane holds exactly what scalar code would give.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from grovr.forests.native.records import operation

type Vector = Any  # One vector, inside a kernel.

_INDEX = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Vector({element}, {width})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def _shuffle(code: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return code.shuffle_vector(a, b, ir.VectorType(_INDEX, len(lanes))(lanes))


def _spread(context: Any, code: Any, value: Any, given: Any, kind: _Vector) -> Any:
    if isinstance(given, _Vector):
        return value
    number = context.cast(code, value, given, kind.element)
    vector = code.insert_element(context.get_value_type(kind)(None), number, _INDEX(0))
    return _shuffle(code, vector, vector, [0] * kind.width)


def _define(function: Callable[..., Any], whole: str, real: str = "") -> None:
    """`whole` and `real` name LLVM's instructions, or are the sign of a comparison."""
    compares = not (whole or real)[0].isalpha()

    def result(a: Any, b: Any) -> Any:
        if isinstance(a, _Vector) and (a == b or isinstance(b, types.Number)):
            return _Vector(types.boolean, a.width) if compares else a
        return None

    def write(context: Any, code: Any, signature: Any, args: Any) -> Any:
        kind, other = signature.args
        a, b = args[0], _spread(context, code, args[1], other, kind)
        is_real = isinstance(kind.element, types.Float)
        if compares:
            return (code.fcmp_ordered if is_real else code.icmp_signed)(whole, a, b)
        return getattr(code, real if is_real else whole)(a, b)

    type_callable(function)(lambda _: result)
    lower_builtin(function, _Vector, _Vector)(write)
    lower_builtin(function, _Vector, types.Number)(write)


_define(operator.add, "add", "fadd")
_define(operator.iadd, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "", "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
_define(operator.eq, "==")
_define(operator.gt, ">")


def _read(context: Any, code: Any, kind: _Vector, pointer: Any, index: Any) -> Any:
    address = code.bitcast(code.gep(pointer, [index]), context.get_value_type(kind).as_pointer())
    return code.load(address, align=1)


def _loader(width: int) -> Callable[..., Any]:
    def load(_: Any, array: Any, index: Any) -> Any:
        kind = _Vector(array.dtype, width)
        return kind(array, types.int64), lambda c, code, _, args: _read(c, code, kind, *args)

    return operation(load)


load4, load8, load16, load32 = map(_loader, (4, 8, 16, 32))


@operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def write(_: Any, code: Any, __: Any, args: Any) -> None:
        address = code.bitcast(code.gep(args[0], [args[1]]), args[2].type.as_pointer())
        code.store(args[2], address, align=1)

    return types.void(array, types.int64, vector), write


def _filler(element: Any, width: int) -> Callable[..., Any]:
    def fill(_: Any, number: Any) -> Any:
        kind = _Vector(element, width)
        return kind(number), lambda c, code, _, args: _spread(c, code, args[0], number, kind)

    return operation(fill)


# One number in every lane.
ints, singles, doubles = map(_filler, (types.int32, types.float32, types.float64), (8, 8, 4))
sixteen_ints = _filler(types.int32, 16)


@operation
def lane(_: Any, vector: Any, index: Any) -> Any:
    return vector.element(vector, types.int64), lambda _, code, __, ab: code.extract_element(*ab)


@operation
def where(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    return then(condition, then, otherwise), lambda _, code, __, args: code.select(*args)


def _converter(element: Any, instruction: str) -> Callable[..., Any]:
    def convert(_: Any, vector: Any) -> Any:
        kind = _Vector(element, vector.width)

        def write(context: Any, code: Any, _: Any, args: Any) -> Any:
            return getattr(code, instruction)(args[0], context.get_value_type(kind))

        return kind(vector), write

    return operation(convert)


as_singles = _converter(types.float32, "sitofp")
truncated = _converter(types.int32, "fptosi")


def _call(code: Any, name: str, *args: Any) -> Any:
    signature = ir.FunctionType(args[0].type, [argument.type for argument in args])
    return code.call(cgutils.get_or_insert_function(code.module, signature, name), args)


@operation
def magnitude(_: Any, vector: Any) -> Any:
    """The absolute values of 32-bit whole numbers."""
    name = f"llvm.abs.v{vector.width}i32"
    return vector(vector), lambda _, code, __, args: _call(code, name, *args, ir.IntType(1)(0))


@operation
def four(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """A vector of these four doubles."""

    def write(_: Any, code: Any, __: Any, args: Any) -> Any:
        vector = ir.VectorType(args[0].type, 4)(None)
        for position, value in enumerate(args):
            vector = code.insert_element(vector, value, _INDEX(position))
        return vector

    return _Vector(types.float64, 4)(*[types.float64] * 4), write


@operation
def permuted(_: Any, vector: Any, lanes: Any) -> Any:
    """vector[lanes], for eight 32-bit numbers."""

    def write(context: Any, code: Any, __: Any, args: Any) -> Any:
        result = args[0]
        if "+avx2" in context.codegen().magic_tuple()[2]:  # LLVM does not find this instruction.
            return _call(code, "llvm.x86.avx2.permd", *args)
        for position in map(_INDEX, range(vector.width)):
            value = code.extract_element(args[0], code.extract_element(args[1], position))
            result = code.insert_element(result, value, position)
        return result

    return vector(vector, lanes), write


@operation
def transposed(_: Any, array: Any, starts: Any) -> Any:
    """Four vectors, of which vector j holds array[starts[k] + j] in lane k, for eight starts."""
    result = types.UniTuple(_Vector(array.dtype, 8), 4)

    def write(context: Any, code: Any, _: Any, args: Any) -> Any:
        places = [code.load(code.gep(args[1], [_INDEX(k)])) for k in range(8)]
        fours = [_read(context, code, _Vector(array.dtype, 4), args[0], at) for at in places]
        a, b, c, d = (_shuffle(code, fours[k], fours[k + 4], [*range(8)]) for k in range(4))
        singly, in_pairs = [0, 8, 1, 9, 4, 12, 5, 13], [0, 1, 8, 9, 4, 5, 12, 13]
        fields = []
        for half in (0, 2):
            lanes = [k + half for k in singly]
            ab, cd = _shuffle(code, a, b, lanes), _shuffle(code, c, d, lanes)
            fields += [_shuffle(code, ab, cd, [k + pair for k in in_pairs]) for pair in (0, 2)]
        return context.make_tuple(code, result, fields)

    return result(array, starts), write


def _gatherer(instruction: str) -> Callable[..., Any]:
    def gather(_: Any, array: Any, starts: Any, number: Any) -> Any:
        kind = _Vector(array.dtype, 8)

        def write(context: Any, code: Any, _: Any, args: Any) -> Any:
            vector = context.get_value_type(kind)(None)
            for k in map(_INDEX, range(8)):
                start = code.sext(code.load(code.gep(args[1], [k])), args[2].type)
                value = code.load(code.gep(args[0], [getattr(code, instruction)(start, args[2])]))
                vector = code.insert_element(vector, value, k)
            return vector

        return kind(array, starts, types.int64), write

    return operation(gather)


# array[starts[k] & number], or array[starts[k] * number], in lane k, for eight starts.
gathered, strided = map(_gatherer, ("and_", "mul"))


@operation
def as_bits(_: Any, condition: Any) -> Any:
    """A whole number whose bit k is lane k."""

    def write(_: Any, code: Any, __: Any, args: Any) -> Any:
        return code.zext(code.bitcast(args[0], ir.IntType(condition.width)), ir.IntType(64))

    return types.int64(condition), write


@operation
def running(_: Any, vector: Any, before: Any) -> Any:
    """The running sums of eight whole numbers, carried on from the last lane of `before`."""

    def write(_: Any, code: Any, __: Any, args: Any) -> Any:
        sums = args[0]
        for lanes in ([8, 0, 1, 2, 8, 4, 5, 6], [8, 8, 0, 1, 8, 8, 4, 5], [8, 8, 8, 8, 3, 3, 3, 3]):
            sums = code.add(sums, _shuffle(code, sums, sums.type(None), lanes))
        return code.add(sums, _shuffle(code, args[1], args[1], [7] * 8))

    return vector(vector, before), write
