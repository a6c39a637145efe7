"""SIMD vectors for Numba's kernels.

Numba vectorises only long loops, and a face's triangles cover a few pixels each. So this gives it
LLVM's portable vector types. Four lanes hold a pixel's samples or a colour's channels, and sixteen
hold the samples of a block of four pixels. Arithmetic, `min`, `max`, `>`, `&` and integers' `==`
work lane by lane, and a plain number is repeated in every lane. They exist only inside a `kernel`.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

Lanes = Any
COUNT, BLOCK_COUNT = 4, 16
FRACTION_BITS = 13  # Of each channel of a packed colour that `over` blends.
_Emit = Callable[..., ir.Value]
# With no run-time library, a kernel can't allocate, and counts no references to arrays.
_QUICK: Any = {"fastmath": True, "error_model": "numpy", "forceinline": True, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Any:
    # Numba can't compile the wrapper that run-time type checking puts around a function.
    return numba.njit(cache=True, nogil=True, **_QUICK)(inspect.unwrap(function))


class _Type(types.Type):
    def __init__(self, dtype: types.Type, count: int = COUNT) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@extending.register_model(_Type)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, models: Any, kind: _Type) -> None:
        super().__init__(
            models, kind, ir.VectorType(models.lookup(kind.dtype).get_value_type(), kind.count)
        )


_FLOATS = _Type(types.float32)


def _vector(element: ir.Type) -> ir.VectorType:
    return ir.VectorType(element, COUNT)


def _intrinsic(function: Callable[..., Any]) -> Any:
    """`function` takes the arguments' types, and gives the signature and what emits the code."""
    return extending.intrinsic(inspect.unwrap(function))


def _gathered(context: Any, builder: Any, numbers: Any, kinds: Any, wanted: _Type) -> ir.Value:
    result = context.get_value_type(wanted)(ir.Undefined)
    for lane, (number, kind) in enumerate(zip(numbers, kinds, strict=True)):
        number = context.cast(builder, number, kind, wanted.dtype)
        result = builder.insert_element(result, number, cgutils.int32_t(lane))
    return result


def _spread(context: Any, builder: Any, value: Any, kind: Any, wanted: _Type) -> ir.Value:
    if isinstance(kind, _Type):
        return value
    return _gathered(context, builder, [value] * wanted.count, [kind] * wanted.count, wanted)


def _address(context: Any, builder: Any, kinds: Any, values: Any, kind: _Type) -> ir.Value:
    array = context.make_array(kinds[0])(context, builder, values[0])
    start = builder.mul(values[1], values[1].type(kind.count))
    vector = context.get_value_type(kind)
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _maker(wanted: _Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return _gathered(context, builder, values, signature.args, wanted)

    return _intrinsic(lambda _, a, b, c, d: (wanted(a, b, c, d), emit))


of, of_integers = _maker(_FLOATS), _maker(_Type(types.int64))


def _loader(count: int) -> Any:
    """Makes a function that loads a contiguous array's `group`th vector, and checks no bounds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        address = _address(context, builder, signature.args, values, signature.return_type)
        return builder.load(address, align=4)

    def load(typer: Any, array: Any, group: Any) -> Any:
        return (_Type(array.dtype, count)(array, types.intp), emit) if array.layout == "C" else None

    return _intrinsic(load)


load, load_block = _loader(COUNT), _loader(BLOCK_COUNT)


@_intrinsic
def store(typer: Any, array: Any, group: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature.args, values, lanes), align=4)

    return (types.none(array, types.intp, lanes), emit) if array.layout == "C" else None


@_intrinsic
def where(typer: Any, mask: Any, chosen: Any, others: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        spread = _spread(context, builder, values[1], signature.args[1], others)
        return builder.select(values[0], spread, values[2])

    return others(mask, chosen, others), emit


@_intrinsic
def floor(typer: Any, lanes: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.floor.v{lanes.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return lanes(lanes), emit


@_intrinsic
def bits(typer: Any, mask: Any) -> Any:
    """Returns a mask as an integer, whose lowest bit is the first lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), emit


@_intrinsic
def packed(typer: Any, lanes: Any) -> Any:
    """Packs four numbers from 0 to 65,535, rounded down, into one integer."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
        whole = builder.fptosi(values[0], _vector(ir.IntType(32)))
        return builder.bitcast(builder.trunc(whole, _vector(ir.IntType(16))), ir.IntType(64))

    return types.int64(lanes), emit


@_intrinsic
def packed_planes(typer: Any, red: Any, green: Any, blue: Any) -> Any:
    """Packs a vector of each channel, from 0 to 2**FRACTION_BITS, into opaque colours."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
        words = ir.VectorType(ir.IntType(32), red.count)
        r, g, b = (builder.fptosi(value, words) for value in values)
        low = builder.or_(r, builder.shl(g, words([16] * red.count)))
        high = builder.or_(b, words([1 << FRACTION_BITS + 16] * red.count))
        order = [lane + half for lane in range(red.count) for half in (0, red.count)]
        pairs = builder.shuffle_vector(low, high, ir.VectorType(words.element, len(order))(order))
        return builder.bitcast(pairs, ir.VectorType(ir.IntType(64), red.count))

    return _Type(types.int64, red.count)(red, green, blue), emit


@_intrinsic
def unpacked(typer: Any, number: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
        parts = builder.bitcast(values[0], _vector(ir.IntType(16)))
        return builder.uitofp(parts, _vector(ir.FloatType()))

    return _FLOATS(types.int64), emit


@_intrinsic
def over(typer: Any, colour: Any, samples: Any) -> Any:
    """Blends one packed colour, with premultiplied alpha, over four packed samples."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        narrow, wide = (ir.VectorType(ir.IntType(bits), COUNT * COUNT) for bits in (16, 32))
        repeated = _spread(context, builder, values[0], signature.args[0], samples)
        upper, lower = (
            builder.zext(builder.bitcast(v, narrow), wide) for v in (repeated, values[1])
        )
        alpha = builder.shuffle_vector(upper, upper, wide([3] * wide.count))
        one, half, shift = (
            wide([n] * wide.count) for n in (2**FRACTION_BITS, 2**FRACTION_BITS // 2, FRACTION_BITS)
        )
        kept = builder.lshr(builder.add(builder.mul(lower, builder.sub(one, alpha)), half), shift)
        return builder.bitcast(builder.trunc(builder.add(upper, kept), narrow), values[1].type)

    return samples(types.int64, samples), emit


@extending.type_callable(operator.getitem)
def _type_of_lane(_: Any) -> Any:
    return lambda lanes, index: lanes.dtype if isinstance(lanes, _Type) else None


@extending.lower_builtin(operator.getitem, _Type, types.Integer)
def _lane(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    return builder.extract_element(*values)


def _define(function: Callable[..., Any], emit: _Emit, gives: types.Type | None = None) -> None:
    """Defines an operator on two vectors, or a vector and a number. It may change the dtype."""

    def vector_among(*kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, _Type)), None)

    def result(a: Any, b: Any) -> _Type | None:
        vector = vector_among(a, b)
        return vector and _Type(gives or vector.dtype, vector.count)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        pairs, vector = zip(values, signature.args, strict=True), vector_among(*signature.args)
        return emit(builder, *(_spread(context, builder, *pair, vector) for pair in pairs))

    extending.type_callable(function)(lambda _: inspect.unwrap(result))
    for kinds in (_Type, _Type), (_Type, types.Number), (types.Number, _Type):
        extending.lower_builtin(function, *kinds)(lower)


def _greater(builder: Any, a: ir.Value, b: ir.Value) -> ir.Value:
    is_whole = isinstance(a.type.element, ir.IntType)
    return (builder.icmp_signed if is_whole else builder.fcmp_ordered)(">", a, b)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(max, lambda builder, a, b: builder.select(_greater(builder, a, b), a, b))
_define(min, lambda builder, a, b: builder.select(_greater(builder, b, a), a, b))
_define(operator.gt, _greater, types.boolean)
_define(operator.eq, lambda builder, a, b: builder.icmp_signed("==", a, b), types.boolean)
_define(operator.and_, ir.IRBuilder.and_)
