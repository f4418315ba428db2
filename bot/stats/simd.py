"""`Vector`: a SIMD type for numba. Each of its lanes holds a float of one pair or series.

A kernel is written as the formula for one series, and each `+` or `*` becomes SIMD instructions
over all lanes, at whatever register size the processor has. Every lane runs the same
instructions, so a result never depends on its neighbours. Left to vectorise plain loops, the
compiler keeps running sums in memory and gives the last few lanes code of their own.

These names work only inside kernels.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

from llvmlite import ir  # type: ignore[import-untyped]
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Two AVX-512 registers or four of AVX2, so that some are at work while others wait for a result.
WIDTH = 16

Vector: TypeAlias = Any
VectorArray: TypeAlias = Any

_INDEX = ir.IntType(32)
_CACHE_LINE = 64

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _VectorType(types.Type):  # type: ignore[misc]
    """Floats, or the truth values that comparing them gives."""

    def __init__(self, width: int, is_mask: bool = False) -> None:
        self.width = width
        self.held_as = ir.VectorType(ir.IntType(1) if is_mask else ir.DoubleType(), width)
        super().__init__(f"{'Mask' if is_mask else 'Vector'}{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.held_as)


def has_avx512() -> bool:
    """In the processor that kernels are compiled for."""
    features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return "+avx512f" in features


def _width(*kinds: Any) -> int:
    """0 if all are plain numbers."""
    return max(kind.width if isinstance(kind, _VectorType) else 0 for kind in kinds)


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INDEX, len(order))(order))


def _widen(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    """A plain number stands for itself in every lane."""
    if isinstance(kind, _VectorType):
        return value
    number = context.cast(builder, value, kind, types.float64)
    vector = builder.insert_element(_VectorType(width).held_as(ir.Undefined), number, _INDEX(0))
    return _shuffle(builder, vector, vector, [0] * width)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `emit(builder, *vectors)` into a numba code generator that also takes numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width = _width(signature.return_type, *signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *operand, width) for operand in operands))

    return generate


def _define(operation: Any, emit: Callable[..., Any], is_mask: bool = False) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _VectorType(width, is_mask) if (width := _width(left, right)) else None

    type_callable(operation)(lambda context: typer)
    vector, number = _VectorType, types.Number
    for kinds in (vector, vector), (vector, number), (number, vector):
        lower_builtin(operation, *kinds)(_lowering(emit))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" lets a * b + c be one instruction. Unlike fastmath, it reorders nothing.
    return lambda builder, *both: getattr(builder, instruction)(*both, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
_define(operator.lt, lambda builder, *both: builder.fcmp_ordered("<", *both), is_mask=True)
_define(operator.gt, lambda builder, *both: builder.fcmp_ordered(">", *both), is_mask=True)


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{values[-1].type.count}f64"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, values, **options)


@_intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`where(a < b, chosen, otherwise)`, lane by lane. A comparison with NaN is false."""
    return _VectorType(mask.width)(mask, chosen, otherwise), _lowering(ir.IRBuilder.select)


@_intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    return vector(vector), _lowering(lambda builder, x: _call(builder, "sqrt", x.type, x))


@_intrinsic
def log(typing: Any, vector: Any) -> Any:
    return vector(vector), _lowering(lambda builder, x: _call(builder, "log", x.type, x))


@_intrinsic
def total(typing: Any, vector: Any) -> Any:
    """`total(vector)`: the sum of its lanes, as a plain number."""

    def emit(builder: Any, vector: Any) -> Any:
        zero = ir.DoubleType()(0)
        return _call(builder, "vector.reduce.fadd", zero.type, zero, vector, fastmath=["reassoc"])

    return types.float64(vector), _lowering(emit)


@_intrinsic
def transpose(typing: Any, array: Any, start: Any) -> Any:
    """`transpose(array, start)`: swap rows and lanes in the WIDTH rows from `start`, in place."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        first = builder.gep(data, [values[1]])
        places = [builder.gep(first, [_INDEX(row)]) for row in range(WIDTH)]
        rows = [builder.load(place, align=8) for place in places]
        half = WIDTH // 2
        zipped = [lane + side for lane in range(WIDTH) for side in (0, WIDTH)]
        # Like a deck of cards: log2(WIDTH) perfect riffles swap the two indices.
        for _ in range(half.bit_length()):
            rows = [
                _shuffle(builder, rows[row], rows[row + half], order)
                for row in range(half)
                for order in (zipped[:WIDTH], zipped[WIDTH:])
            ]
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place, align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any], owner: Any) -> Any:
    array = context.make_array(kind)(context, builder)
    size = context.get_constant(types.intp, context.get_abi_sizeof(array.data.type.pointee))
    strides = [size]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=owner
    )
    return array._getvalue()


def constructors(width: int) -> tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]:
    """`full`, `empty` and `as_vectors`, for vectors of so many lanes."""

    @_intrinsic
    def full(typing: Any, number: Any) -> Any:
        """`full(number)`: the same number in every lane."""
        return _VectorType(width)(number), _lowering(lambda builder, vector: vector)

    @_intrinsic
    def empty(typing: Any, shape: Any) -> Any:
        """`empty((rows, ...))`: floats with a last axis for the lanes, starting on a cache line."""
        kind = types.Array(types.float64, len(shape) + 1, "C")

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            # Align the kernel's stack too, or vectors that spill there straddle cache lines.
            # llvmlite writes `alignstack` only beside another attribute; numba never unwinds.
            builder.function.attributes.add("nounwind")
            builder.function.attributes.alignstack = _CACHE_LINE
            lengths = [*cgutils.unpack_tuple(builder, values[0]), cgutils.intp_t(width)]
            size = reduce(builder.mul, lengths, cgutils.intp_t(8))
            owner = context.nrt.meminfo_alloc_aligned(builder, size, _CACHE_LINE)
            data = context.nrt.meminfo_data(builder, owner)
            return _array(context, builder, kind, data, lengths, owner)

        return kind(types.UniTuple(types.intp, len(shape))), generate

    @_intrinsic
    def as_vectors(typing: Any, floats: Any) -> Any:
        """`as_vectors(floats)`: a view of an array from `empty`, with its last axis as `Vector`."""
        kind = types.Array(_VectorType(width), floats.ndim - 1, "C", aligned=False)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            source = context.make_array(floats)(context, builder, values[0])
            context.nrt.incref(builder, floats, values[0])
            shape = cgutils.unpack_tuple(builder, source.shape)[:-1]
            return _array(context, builder, kind, source.data, shape, source.meminfo)

        return kind(floats), generate

    return full, empty, as_vectors


full, empty, as_vectors = constructors(WIDTH)
