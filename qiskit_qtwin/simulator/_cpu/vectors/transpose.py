"""Transposition in registers, eight rows and columns at a time."""

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from ....linalg.jit import helper
from .simd import Intrinsic, Pointer, Values, lane_indices

_SIDE = 8


@intrinsic
def _transpose_block(
    _: TypingContext, source: types.Type, read: types.Type, target: types.Type, write: types.Type
) -> Intrinsic:
    """``read`` and ``write`` are each the offset of the block and the stride of its rows."""

    def codegen(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> None:
        vector = ir.VectorType(context.get_value_type(source.dtype), _SIDE)

        def row(pointer: ir.Value, place: ir.Value, index: int) -> ir.Value:
            offset, stride = (builder.extract_value(place, part) for part in range(2))
            start = builder.add(offset, builder.mul(stride, stride.type(index)))
            return builder.bitcast(builder.gep(pointer, [start]), vector.as_pointer())

        rows = [builder.load(row(args[0], args[1], index), align=4) for index in range(_SIDE)]
        half = _SIDE // 2
        zips = [lane_indices(h + j // 2 + j % 2 * _SIDE for j in range(_SIDE)) for h in (0, half)]
        for _ in range(half.bit_length()):
            rows = [
                builder.shuffle_vector(rows[i], rows[half + i], z)
                for i in range(half)
                for z in zips
            ]
        for index, value in enumerate(rows):
            builder.store(value, row(args[2], args[3], index), align=4)

    place = types.UniTuple(types.intp, 2)
    return types.none(source, place, target, place), codegen


@helper
def transpose(
    source: Pointer,
    source_stride: int,
    target: Pointer,
    target_stride: int,
    rows: int,
    columns: int,
) -> None:
    """Write the transpose of a ``rows`` × ``columns`` matrix."""
    if min(rows, columns) < _SIDE:
        for row in range(rows):
            for column in range(columns):
                target[column * target_stride + row] = source[row * source_stride + column]
        return
    for top in range(0, rows, _SIDE):
        for left in range(0, columns, _SIDE):
            # A last block that would stick out overlaps its neighbour instead.
            row, column = min(top, rows - _SIDE), min(left, columns - _SIDE)
            read = row * source_stride + column, source_stride
            _transpose_block(source, read, target, (column * target_stride + row, target_stride))
