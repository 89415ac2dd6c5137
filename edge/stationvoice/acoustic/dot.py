"""Sixteen int32 sums of int8 products, in the best instructions that the core has. For kernels only.

One step takes 4 inputs and a 16 x 4 tile of weights. All ways give exactly the same sums, as long as every value is
within -127 to 127: a pair of products is then at most 32,258, and fits 16 bits.

numba's cache does not notice edits here: touch dense.py afterwards.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stationvoice.acoustic.lanes import address, splat, storing, vector_type

OUTPUTS, INPUTS = 16, 4
_I8, _I16, _I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)
_SUMS_IR, _BYTES_IR = ir.VectorType(_I32, OUTPUTS), ir.VectorType(_I8, OUTPUTS * INPUTS)
_SUMS = vector_type("Sums", _SUMS_IR)
_UNSIGNED_SHIFT = 128


def _has(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


@intrinsic
def start(_typing: Any, _input_total: Any) -> Any:
    """Sums of nothing, for a row whose inputs add up to this. VNNI needs to know: see `_vnni`."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        shift = _UNSIGNED_SHIFT if _has(context, "avx512vnni") else 0
        return splat(builder, builder.mul(arguments[0], _I32(-shift)), _SUMS_IR)

    return _SUMS(types.int32), build


@intrinsic
def step(_typing: Any, _sums: Any, weights: Any, _offset: Any, _inputs: Any) -> Any:
    """Add the tile at `weights.flat[offset]` times four inputs, which come as the bytes of an int32."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tile = builder.load(
            address(context, builder, signature.args[1], arguments[1], arguments[2], _BYTES_IR), align=1
        )
        inputs = builder.bitcast(splat(builder, arguments[3], _SUMS_IR), _BYTES_IR)
        ways = {"avx512vnni": _vnni, "avx2": _avx2, "dotprod": _sdot}
        way = next((way for feature, way in ways.items() if _has(context, feature)), _portable)
        return way(builder, arguments[0], tile, inputs)

    return _SUMS(_SUMS, weights, types.intp, types.int32), build


store = storing(_SUMS, _SUMS_IR)


def _vnni(builder: Any, sums: Any, tile: Any, inputs: Any) -> Any:
    """vpdpbusd wants one side unsigned. The weights are shifted up, and `start` has taken that off already."""
    shifted = builder.xor(tile, _BYTES_IR(-_UNSIGNED_SHIFT))
    operands = (builder.bitcast(operand, _SUMS_IR) for operand in (shifted, inputs))
    return _call(builder, "llvm.x86.avx512.vpdpbusd.512", _SUMS_IR, sums, *operands)


def _avx2(builder: Any, sums: Any, tile: Any, inputs: Any) -> Any:
    """vpmaddubsw wants one side unsigned too. The weights' signs move over to the inputs."""
    halves, words = [], ir.VectorType(_I16, 16)
    for weights, values in zip(_parts(builder, tile, 2), _parts(builder, inputs, 2), strict=True):
        sizes, signed = (_call(builder, "llvm.x86.avx2.psign.b", x.type, x, weights) for x in (weights, values))
        pairs = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", words, sizes, signed)
        halves.append(_call(builder, "llvm.x86.avx2.pmadd.wd", ir.VectorType(_I32, 8), pairs, words(1)))
    return builder.add(sums, _join(builder, halves))


def _sdot(builder: Any, sums: Any, tile: Any, inputs: Any) -> Any:
    quarters = zip(*(_parts(builder, vector, 4) for vector in (sums, tile, inputs)), strict=True)
    return _join(builder, [_call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", q[0].type, *q) for q in quarters])


def _portable(builder: Any, sums: Any, tile: Any, inputs: Any) -> Any:
    """On NEON without sdot, this becomes smull and pairwise additions."""

    def add_neighbours(vector: Any) -> Any:
        return builder.add(*(_pick(builder, vector, vector, range(first, vector.type.count, 2)) for first in (0, 1)))

    quarters = []
    for total, *operands in zip(*(_parts(builder, vector, 4) for vector in (sums, tile, inputs)), strict=True):
        pairs = add_neighbours(builder.mul(*(builder.sext(operand, ir.VectorType(_I16, 16)) for operand in operands)))
        quarters.append(builder.add(total, add_neighbours(builder.sext(pairs, ir.VectorType(_I32, 8)))))
    return _join(builder, quarters)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    chosen = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(chosen))(chosen))


def _parts(builder: Any, vector: Any, count: int) -> list[Any]:
    size = vector.type.count // count
    return [_pick(builder, vector, vector, range(part * size, (part + 1) * size)) for part in range(count)]


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [_pick(builder, a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]
