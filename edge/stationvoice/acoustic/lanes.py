"""A vector of 32 floats for numba kernels.

LLVM keeps it in as many registers as the core needs: two of AVX-512, four of AVX2, eight of NEON. A plain loop
would store its running sums to memory at every step. These functions can only be called from a kernel.

numba's cache does not notice edits here: touch mixtures.py afterwards.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


def vector_type(name: str, vector: ir.VectorType) -> Any:
    """A numba type whose values are LLVM vectors."""
    kind = type(name, (types.Type,), {})
    register_model(kind)(lambda manager, instance: models.PrimitiveModel(manager, instance, vector))
    return kind(name)


def address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, vector: ir.VectorType) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def storing(kind: Any, vector: ir.VectorType) -> Any:
    """`store(array, start, value)`, for values of this type."""

    @intrinsic
    def store(_typing: Any, array: Any, _start: Any, _value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            place = address(context, builder, signature.args[0], arguments[0], arguments[1], vector)
            builder.store(arguments[2], place, align=4)

        return types.void(array, types.intp, kind), build

    return store


def splat(builder: Any, value: Any, vector: ir.VectorType) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, vector.count)(None))


WIDTH = 32
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_LANES = vector_type("Lanes", _VECTOR)


@intrinsic
def load(_typing: Any, array: Any, _start: Any) -> Any:
    """`array.flat[start : start + WIDTH]` of a contiguous float32 array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, signature.args[0], arguments[0], arguments[1], _VECTOR), align=4)

    return _LANES(array, types.intp), build


store = storing(_LANES, _VECTOR)


@intrinsic
def repeat(_typing: Any, _value: Any) -> Any:
    """One number in every lane."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return splat(builder, arguments[0], _VECTOR)

    return _LANES(types.float32), build


@intrinsic
def multiply_add(_typing: Any, _a: Any, _b: Any, _c: Any) -> Any:
    """`a * b + c`."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        a, b, c = arguments
        return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

    return _LANES(_LANES, _LANES, _LANES), build


@intrinsic
def minimum(_typing: Any, _a: Any, _b: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        a, b = arguments
        return builder.select(builder.fcmp_ordered("<", a, b), a, b)

    return _LANES(_LANES, _LANES), build
