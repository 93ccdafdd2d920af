"""What the kernels need beyond plain numba: a disk cache that spans files, and SIMD vectors.

LLVM vectorises loops well but will not keep a tile of a matrix product in registers. A `Vector`
is a fixed number of float32 lanes with ordinary arithmetic, on any processor that LLVM knows.
"""

import hashlib
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

# numba's stubs leave out its private options, and count an intrinsic's typing context.
njit: Any = numba.njit
intrinsic: Any = extending.intrinsic

_CHOSEN = getattr(numba.config, "CPU_FEATURES")  # noqa: B009
_FEATURES = get_host_cpu_features() if _CHOSEN is None else _CHOSEN
_AVX512 = "+avx512f" in _FEATURES
WIDE, NARROW = (64, 32) if _AVX512 else (16, 16)
"""Lanes of a tile's row. Four such rows must fit in the registers, with room to spare."""
BLOCK = 16 if _AVX512 else 8
"""Lanes of one register."""

# Only fused multiply-adds are allowed: NaN must survive, as it is how a failed run shows.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = [
    Path(__file__).with_name(f"{name}.py").read_bytes()
    for name in ("simd", "architecture", "objective", "kernels")
]
_BUILD = hashlib.sha256(b"".join([*_SOURCES, _FEATURES.encode()])).hexdigest()[:12]


def kernel(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function that Python calls, once for all sizes, and keep it on disk."""

    def compile_function(function: Callable[..., Any]) -> Any:
        # numba notices an edit only in the function's own file, not in the files that it calls.
        # Its index has no lock either, so machines that share a disk get a file for each kind.
        function.__qualname__ += f"_{_BUILD}"
        return njit(signature, cache=True, nogil=True, **_OPTIONS)(function)

    return compile_function


def routine(function: Callable[..., Any]) -> Any:
    """Mark a function that only kernels call. It may not allocate, so it counts no references."""
    return njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Mark a small routine that is merged into its callers."""
    return njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)


class Vector(types.Type):
    """The numba type of `lanes` float32 values that are computed on together."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.llvm = ir.VectorType(ir.FloatType(), lanes)
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(vector.llvm(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.lanes)(None))


def _define(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Give a binary function a meaning for a vector and another vector or a number."""

    @type_callable(function)
    def _type(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            return next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

        return result

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (
            _broadcast(context, builder, value, kind, signature.return_type)
            for value, kind in zip(arguments, signature.args, strict=True)
        )
        return emit(builder, left, right)


def at_least(vector: Any, bound: Any) -> Any:
    """Return the vector with its lanes raised to `bound`. NaN stays NaN."""


def at_most(vector: Any, bound: Any) -> Any:
    """Return the vector with its lanes lowered to `bound`. NaN stays NaN."""


def where_positive(vector: Any, other: Any) -> Any:
    """Return `other` in the lanes where the vector is positive, and 0 elsewhere."""


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(at_least, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
_define(at_most, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define(
    where_positive,
    lambda builder, a, b: builder.select(
        builder.fcmp_ordered(">", a, a.type(None)), b, a.type(None)
    ),
)


@intrinsic
def pointer(typing: Any, array: Any, offset: Any) -> Any:
    """Return a pointer to an element of a contiguous array. Nothing checks its bounds."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.gep(data, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.intp), emit


@intrinsic(prefer_literal=True)
def zeros(typing: Any, lanes: Any) -> Any:
    """Return a vector of zeros; `lanes` must be a constant."""
    vector = Vector(lanes.literal_value)
    return vector(lanes), lambda *_: vector.llvm(None)


@intrinsic
def load(typing: Any, source: Any, offset: Any, like: Any) -> Any:
    """Return the vector that starts at `source[offset]`, with as many lanes as `like`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.gep(arguments[0], [arguments[1]])
        return builder.load(builder.bitcast(start, like.llvm.as_pointer()), align=4)

    return like(source, types.intp, like), emit


@intrinsic
def store(typing: Any, target: Any, offset: Any, vector: Any) -> Any:
    """Write a vector from `target[offset]` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.gep(arguments[0], [arguments[1]])
        builder.store(arguments[2], builder.bitcast(start, vector.llvm.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(target, types.intp, vector), emit


@intrinsic
def transpose(typing: Any, source: Any, start: Any, step: Any) -> Any:
    """Return the columns of a square block, whose rows start `step` apart, as `BLOCK` vectors."""
    line = Vector(BLOCK)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place, rows = builder.gep(arguments[0], [arguments[1]]), []
        for _ in range(BLOCK):
            rows.append(builder.load(builder.bitcast(place, line.llvm.as_pointer()), align=4))
            place = builder.gep(place, [arguments[2]])
        half, mask = BLOCK // 2, ir.VectorType(ir.IntType(32), BLOCK)
        low = [lane // 2 + lane % 2 * BLOCK for lane in range(BLOCK)]
        masks = mask(low), mask([lane + half for lane in low])
        for _ in range(half.bit_length()):  # perfect shuffles, until rows have become columns
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, each) for pair in pairs for each in masks]
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(line, BLOCK)(source, types.intp, types.intp), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Return the sum of a vector's lanes, always added in the same order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, lanes = arguments[0], vector.lanes
        while (lanes := lanes // 2) > 0:
            mask = ir.VectorType(ir.IntType(32), lanes)
            low = builder.shuffle_vector(value, value, mask(list(range(lanes))))
            high = builder.shuffle_vector(value, value, mask(list(range(lanes, 2 * lanes))))
            value = builder.fadd(low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(vector), emit
