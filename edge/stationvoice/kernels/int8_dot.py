"""The micro-kernel of int8 matrix multiplication, in the best instructions that the CPU has. For kernels only.

One step multiplies 4 inputs from each of `ROWS` rows by a 16 x 4 tile of weights, and accumulates in int32. Every
instruction set gives exactly the same sums, as long as all values are within -127 to 127: a pair of products is then at
most 32,258, and fits 16 bits.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from stationvoice.kernels.jit import target
from stationvoice.kernels.simd import address, call, vector_type

INSTRUCTIONS = next((name for name in ("avx512vnni", "avx2", "dotprod", "neon") if name in target()[1]), "portable")
OUTPUTS, INPUTS = 16, 4
# Enough accumulators to hide the latency without spilling. An in-order core needs more registers for its products.
ROWS = 8 if INSTRUCTIONS == "avx512vnni" else 2 if target()[0] == "cortex-a53" else 4
WEIGHT_SHIFT = 128 if INSTRUCTIONS == "avx512vnni" else 0  # added to every weight; the caller corrects the sums

_I8, _I16, _I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)
_ROW_IR, _BLOCK_IR = ir.VectorType(_I32, OUTPUTS), ir.VectorType(_I32, ROWS * OUTPUTS)
_TILE_IR, _INPUTS_IR = ir.VectorType(_I8, OUTPUTS * INPUTS), ir.VectorType(_I8, ROWS * INPUTS)
_BLOCK = vector_type("Sums", _BLOCK_IR)


@intrinsic
def zeros(_typing: Any) -> Any:
    """Return a block of int32 accumulators [ROWS, OUTPUTS], all zero."""
    return _BLOCK(), lambda *_: _BLOCK_IR(None)


@intrinsic
def step(_typing: Any, _sums: Any, weights: Any, _tile: Any, codes: Any, _start: Any) -> Any:
    """Add to the accumulators the tile at `weights.flat[tile]` times inputs [ROWS, INPUTS] at `codes.flat[start]`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tile, inputs = (
            builder.load(address(context, builder, signature, arguments, at, vector), align=1)
            for at, vector in ((1, _TILE_IR), (3, _INPUTS_IR))
        )
        emit = {"avx512vnni": _vnni, "avx2": _avx2, "dotprod": _sdot, "neon": _smlal}.get(INSTRUCTIONS, _portable)
        rows = enumerate(_split(builder, arguments[0], ROWS))
        return _join(builder, [emit(builder, sums, tile, inputs, row) for row, sums in rows])

    return _BLOCK(_BLOCK, weights, types.intp, codes, types.intp), build


@intrinsic
def store(_typing: Any, array: Any, _start: Any, _stride: Any, _sums: Any) -> Any:
    """Store each row of the accumulators at `array.flat[start + row * stride]`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, start, stride, block = arguments
        for row in _split(builder, block, ROWS):
            builder.store(row, address(context, builder, signature, (array, start), 0, _ROW_IR), align=4)
            start = builder.add(start, stride)

    return types.void(array, types.intp, types.intp, _BLOCK), build


def _vnni(builder: Any, sums: Any, tile: Any, inputs: Any, row: int) -> Any:
    """AVX-512 VNNI. vpdpbusd needs one unsigned operand, so `WEIGHT_SHIFT` is added to the weights."""
    operands = builder.xor(tile, _TILE_IR(-WEIGHT_SHIFT)), _splat(builder, inputs, _I32, row)
    weights, values = (builder.bitcast(operand, _ROW_IR) for operand in operands)
    return call(builder, "llvm.x86.avx512.vpdpbusd.512", _ROW_IR, sums, weights, values)


def _avx2(builder: Any, sums: Any, tile: Any, inputs: Any, row: int) -> Any:
    """AVX2. vpmaddubsw needs one unsigned operand, so the weights' signs are moved to the inputs."""
    halves, words, values = [], ir.VectorType(_I16, 16), _splat(builder, inputs, _I32, row, 32)
    for weights in _split(builder, tile, 2):
        sizes, signed = (call(builder, "llvm.x86.avx2.psign.b", x.type, x, weights) for x in (weights, values))
        pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", words, sizes, signed)
        halves.append(call(builder, "llvm.x86.avx2.pmadd.wd", ir.VectorType(_I32, 8), pairs, words(1)))
    return builder.add(sums, _join(builder, halves))


def _sdot(builder: Any, sums: Any, tile: Any, inputs: Any, row: int) -> Any:
    """NEON with the dot-product extension."""
    name, values = "llvm.aarch64.neon.sdot.v4i32.v16i8", _splat(builder, inputs, _I32, row, 16)
    quarters = zip(_split(builder, sums, 4), _split(builder, tile, 4), strict=True)
    return _join(builder, [call(builder, name, total.type, total, weights, values) for total, weights in quarters])


def _smlal(builder: Any, sums: Any, tile: Any, inputs: Any, row: int) -> Any:
    """Plain NEON. 16 products take three instructions: smull for inputs 0 and 1, smlal for 2 and 3, then sadalp."""
    words, pairs = ir.VectorType(_I16, 8), builder.bitcast(tile, ir.VectorType(_I16, 2 * OUTPUTS))

    def products(pair: int) -> list[Any]:
        weights = builder.bitcast(_alternate(builder, pairs, pair), ir.VectorType(_I8, 2 * OUTPUTS))
        values = _split(builder, _splat(builder, inputs, _I16, 2 * row + pair, 16), 2)
        operands = zip(_split(builder, weights, 4), 2 * values, strict=True)
        return [call(builder, "llvm.aarch64.neon.smull.v8i16", words, *both) for both in operands]

    name, quarters = "llvm.aarch64.neon.saddlp.v4i32.v8i16", map(builder.add, products(0), products(1), strict=True)
    return builder.add(sums, _join(builder, [call(builder, name, ir.VectorType(_I32, 4), q) for q in quarters]))


def _portable(builder: Any, sums: Any, tile: Any, inputs: Any, row: int) -> Any:
    """Any other CPU: widen, multiply, and add adjacent lanes."""
    operands = tile, _splat(builder, inputs, _I32, row)
    terms = builder.mul(*(builder.sext(operand, ir.VectorType(_I32, OUTPUTS * INPUTS)) for operand in operands))
    while terms.type != _ROW_IR:
        terms = builder.add(_alternate(builder, terms, 0), _alternate(builder, terms, 1))
    return builder.add(sums, terms)


def _splat(builder: Any, inputs: Any, unit: ir.IntType, index: int, size: int = OUTPUTS * INPUTS) -> Any:
    """Fill a vector of `size` bytes with element `index` of the inputs, read as integers of type `unit`."""
    units = builder.bitcast(inputs, ir.VectorType(unit, 8 * inputs.type.count // unit.width))
    return builder.bitcast(_pick(builder, units, units, [index] * (8 * size // unit.width)), ir.VectorType(_I8, size))


def _alternate(builder: Any, vector: Any, first: int) -> Any:
    """Select every other lane, starting at `first`."""
    return _pick(builder, vector, vector, range(first, vector.type.count, 2))


def _pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    chosen = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(chosen))(chosen))


def _split(builder: Any, vector: Any, count: int) -> list[Any]:
    size = vector.type.count // count
    return [_pick(builder, vector, vector, range(part * size, (part + 1) * size)) for part in range(count)]


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [_pick(builder, a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]
