"""A vector of 32 floats for numba kernels, with + - * / and the functions here, which only kernels can call.

LLVM keeps it in as many registers as the core needs: two of AVX-512, four of AVX2, eight of NEON. A plain loop
would store its running sums to memory at every step.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32


def vector_type(name: str, vector: ir.VectorType) -> Any:
    """Register and return a numba type whose values are LLVM vectors."""
    kind = type(name, (types.Type,), {})
    register_model(kind)(lambda manager, instance: models.PrimitiveModel(manager, instance, vector))
    return kind(name)


def address(context: Any, builder: Any, signature: Any, arguments: Any, at: int, vector: ir.VectorType) -> Any:
    """Emit a vector pointer to `array.flat[index]`, where array and index are arguments `at` and `at + 1`."""
    data = context.make_array(signature.args[at])(context, builder, arguments[at]).data
    return builder.bitcast(builder.gep(data, [arguments[at + 1]]), vector.as_pointer())


def call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_LANES = vector_type("Lanes", _VECTOR)


@intrinsic
def load(_typing: Any, array: Any, _start: Any) -> Any:
    """Load `array.flat[start : start + WIDTH]` from a contiguous float32 array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, signature, arguments, 0, _VECTOR), align=4)

    return _LANES(array, types.intp), build


@intrinsic
def store(_typing: Any, array: Any, _start: Any, _value: Any) -> Any:
    """Store a vector at `array.flat[start : start + WIDTH]` of a contiguous float32 array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], address(context, builder, signature, arguments, 0, _VECTOR), align=4)

    return types.void(array, types.intp, _LANES), build


@intrinsic
def repeat(_typing: Any, _value: Any) -> Any:
    """Broadcast one number to every lane."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))

    return _LANES(types.float32), build


@intrinsic
def multiply_add(_typing: Any, a: Any, _b: Any, _c: Any) -> Any:
    """Compute `a * b + c` on vectors or float32 scalars, fused (FMA) where the CPU can."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return call(builder, f"llvm.fmuladd.{f'v{WIDTH}' * (a == _LANES)}f32", arguments[0].type, *arguments)

    return a(a, a, a), build


@intrinsic
def maximum(_typing: Any, _a: Any, _b: Any) -> Any:
    """Take the larger of `a` and `b` in each lane, or `b` where either is NaN."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _LANES(_LANES, _LANES), build


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Overload an arithmetic operator for vectors."""
    type_callable(operation)(lambda _context: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _LANES, _LANES)(lambda _c, builder, _s, pair: getattr(builder, instruction)(*pair))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
