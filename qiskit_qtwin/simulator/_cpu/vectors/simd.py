"""A machine vector as a numba type.

LLVM's auto-vectoriser gives up on the kernels' index arithmetic, so they spell their vectors out.
Memory is reached through raw pointers, counted in whole vectors; nothing here checks bounds.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.codegen import get_host_cpu_features
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ....linalg.jit import helper

Pointer = Any
"""A raw pointer. It exists only in compiled code, so Python has no type for it."""
Values = Sequence[ir.Value]
"""The arguments of an intrinsic, as LLVM sees them."""
Intrinsic = tuple[Signature, Callable[..., ir.Value]]
"""What defines an intrinsic: its signature, and the function that writes its code."""

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
VECTOR_BYTES = 32
_NATIVE_PERMUTE = None
if "+avx512f" in _FEATURES.split(","):
    VECTOR_BYTES = 64
    _NATIVE_PERMUTE = "llvm.x86.avx512.permvar.sf.512"
elif "+avx2" in _FEATURES.split(","):
    _NATIVE_PERMUTE = "llvm.x86.avx2.permps"

ALIASING_GAP = 17
"""The vectors left free between a state and its adjoint. If the two were a multiple of 4 KiB
apart, the CPU would make loads from one wait on stores to the other."""

_CACHE_LINE_BYTES = 64
_INT32 = ir.IntType(32)


class Lanes(Protocol):
    """A machine vector of floats in compiled code, whose arithmetic goes lane by lane."""

    def __add__(self, other: "Lanes") -> "Lanes": ...
    def __sub__(self, other: "Lanes") -> "Lanes": ...
    def __mul__(self, other: "Lanes") -> "Lanes": ...
    def __truediv__(self, other: "Lanes") -> "Lanes": ...


class Vector(types.Type):
    """What one step of a pointer holds: ``VECTOR_BYTES`` of floats, unless it is ``with_lanes``."""

    def __init__(self, pointer: types.Type) -> None:
        self.dtype = pointer.dtype
        self.lanes = getattr(pointer, "lanes", VECTOR_BYTES * 8 // self.dtype.bitwidth)
        super().__init__(f"Vector({self.dtype} x {self.lanes})")


class _LanesPointer(types.Type):
    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Pointer({dtype} x {lanes})")


register_model(_LanesPointer)(models.PointerModel)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def lane_indices(values: Iterable[int]) -> ir.Constant:
    """A constant vector of lane numbers."""
    values = list(values)
    return ir.Constant(ir.VectorType(_INT32, len(values)), values)


def _broadcast(builder: ir.IRBuilder, scalar: ir.Value, lanes: int) -> ir.Value:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, lane_indices([0] * lanes))


def _slot(
    context: BaseContext, builder: ir.IRBuilder, vector: Vector, pointer: ir.Value, index: ir.Value
) -> ir.Value:
    vector_type = context.get_value_type(vector)
    element = builder.gep(pointer, [builder.mul(index, index.type(vector.lanes))])
    return builder.bitcast(element, vector_type.as_pointer())


@intrinsic
def address(_: TypingContext, array: types.Type, offset: types.Type) -> Intrinsic:
    """Pointer to element ``offset`` of a contiguous array, which the caller keeps alive."""

    def codegen(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])

    return types.CPointer(array.dtype)(array, types.intp), codegen


@intrinsic
def with_lanes(_: TypingContext, pointer: types.Type, width: types.Type) -> Intrinsic:
    """The same pointer, for vectors of as many lanes as the tuple ``width`` has entries."""
    result = _LanesPointer(pointer.dtype, len(width))
    return result(pointer, width), lambda context, builder, _, args: args[0]


@intrinsic
def load(_: TypingContext, pointer: types.Type, index: types.Type) -> Intrinsic:
    """Vector number ``index`` after ``pointer``."""
    vector = Vector(pointer)

    def codegen(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return builder.load(_slot(context, builder, vector, *args), align=4)

    return vector(pointer, types.intp), codegen


@intrinsic
def store(_: TypingContext, pointer: types.Type, index: types.Type, value: types.Type) -> Intrinsic:
    """Write ``value`` as vector number ``index`` after ``pointer``."""

    def codegen(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> None:
        builder.store(args[2], _slot(context, builder, value, args[0], args[1]), align=4)

    return types.none(pointer, types.intp, Vector(pointer)), codegen


@intrinsic
def splat(_: TypingContext, like: types.Type, scalar: types.Type) -> Intrinsic:
    """``scalar`` in every lane, in the precision of the pointer or array ``like``."""
    vector = Vector(like)

    def codegen(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return _broadcast(builder, args[1], vector.lanes)

    return vector(like, like.dtype), codegen


@intrinsic
def lane(_: TypingContext, value: types.Type, index: types.Type) -> Intrinsic:
    """One lane of a vector."""

    def codegen(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return builder.extract_element(*args)

    return value.dtype(value, types.int32), codegen


@intrinsic
def total(_: TypingContext, value: types.Type) -> Intrinsic:
    """The sum of the lanes."""

    def codegen(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        sums, half = args[0], value.lanes // 2
        while half:
            parts = (lane_indices(range(start, start + half)) for start in (0, half))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, part) for part in parts))
            half //= 2
        return builder.extract_element(sums, _INT32(0))

    return value.dtype(value), codegen


@intrinsic
def permute(_: TypingContext, value: types.Type, shift: types.Type, mask: types.Type) -> Intrinsic:
    """The vector whose lane ``j`` is lane ``(j >> shift) ^ mask`` of ``value``."""
    lanes = value.lanes

    def native(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        # One instruction moves 32-bit words, so a double travels as two of them.
        words = VECTOR_BYTES // 4
        each = words // lanes
        source = lane_indices(word // each for word in range(words))
        source = builder.lshr(source, _broadcast(builder, args[1], words))
        source = builder.xor(source, _broadcast(builder, args[2], words))
        source = builder.mul(source, lane_indices([each] * words))
        source = builder.add(source, lane_indices(word % each for word in range(words)))
        floats = ir.VectorType(ir.FloatType(), words)
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(floats, [floats, source.type]), _NATIVE_PERMUTE
        )
        moved = builder.call(function, [builder.bitcast(args[0], floats), source])
        return builder.bitcast(moved, args[0].type)

    def portable(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        result = args[0]
        for bit in range(lanes.bit_length() - 1):
            wanted = builder.trunc(builder.lshr(args[2], _INT32(bit)), ir.IntType(1))
            order = lane_indices(j ^ (1 << bit) for j in range(lanes))
            result = builder.select(wanted, builder.shuffle_vector(result, result, order), result)
        for bits in range(1, lanes.bit_length()):
            wanted = builder.icmp_signed("==", args[1], _INT32(bits))
            order = lane_indices(j >> bits for j in range(lanes))
            result = builder.select(wanted, builder.shuffle_vector(result, result, order), result)
        return result

    return value(value, types.int32, types.int32), native if _NATIVE_PERMUTE else portable


@intrinsic
def all_above(_: TypingContext, value: types.Type, bound: types.Type) -> Intrinsic:
    """Whether every lane exceeds ``bound``; NaN does not."""

    def codegen(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        above = builder.fcmp_ordered(">", args[0], _broadcast(builder, args[1], value.lanes))
        bits = builder.bitcast(above, ir.IntType(value.lanes))
        return builder.icmp_signed("==", bits, bits.type(-1))

    return types.boolean(value, value.dtype), codegen


@intrinsic
def bit_count(_: TypingContext, bits: types.Type) -> Intrinsic:
    """Number of set bits."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


_INSTRUCTIONS = {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}


def _define_operator(function: Callable[[Lanes, Lanes], Lanes], instruction: str) -> None:
    @type_callable(function)
    def infer(context: TypingContext) -> Callable[[types.Type, types.Type], Vector | None]:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(function, Vector, Vector)
    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> ir.Value:
        return getattr(builder, instruction)(*args, flags=("contract",))


for _function, _instruction in _INSTRUCTIONS.items():
    _define_operator(_function, _instruction)


@helper
def copy_vectors(source: Pointer, target: Pointer, count: int) -> None:
    """Copy ``count`` vectors."""
    for index in range(count):
        store(target, index, load(source, index))


@helper
def aligned_empty(size: int, like: np.ndarray) -> np.ndarray:
    """An uninitialised array of the dtype of ``like`` that starts on a cache line."""
    buffer = np.empty(size + _CACHE_LINE_BYTES // 4, like.dtype)
    skip = (-np.int64(buffer.ctypes.data) & (_CACHE_LINE_BYTES - 1)) // like.itemsize
    return buffer[skip : skip + size]
