"""Four numbers that Numba's kernels work on at once: a pixel's samples, or a colour's channels.

Numba vectorises only long loops, and a face's triangles cover a few pixels each. So this gives it
LLVM's portable vector type. Arithmetic, `min`, `max`, `>` and `&` work lane by lane, and a plain
number stands for four of itself. These functions exist only inside a `kernel`.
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
COUNT = 4
_Emit = Callable[..., ir.Value]
# With no run-time library, a kernel can't allocate, and counts no references to arrays.
_QUICK: Any = {"fastmath": True, "error_model": "numpy", "forceinline": True, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Any:
    # Numba can't compile the wrapper that run-time type checking puts around a function.
    return numba.njit(cache=True, nogil=True, **_QUICK)(inspect.unwrap(function))


class _Type(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@extending.register_model(_Type)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, models: Any, kind: _Type) -> None:
        super().__init__(models, kind, _vector(models.lookup(kind.dtype).get_value_type()))


_FLOATS, _MASK = _Type(types.float32), _Type(types.boolean)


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
    return _gathered(context, builder, [value] * COUNT, [kind] * COUNT, wanted)


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> ir.Value:
    array = context.make_array(kinds[0])(context, builder, values[0])
    start = builder.mul(values[1], values[1].type(COUNT))
    vector = context.get_value_type(_Type(kinds[0].dtype))
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _maker(wanted: _Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return _gathered(context, builder, values, signature.args, wanted)

    return _intrinsic(lambda _, a, b, c, d: (wanted(a, b, c, d), emit))


of, of_integers = _maker(_FLOATS), _maker(_Type(types.int64))


@_intrinsic
def load(typer: Any, array: Any, group: Any) -> Any:
    """Loads the `group`th four numbers of a contiguous array. No bounds are checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature.args, values), align=4)

    return (_Type(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


@_intrinsic
def store(typer: Any, array: Any, group: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature.args, values), align=4)

    return (types.none(array, types.intp, lanes), emit) if array.layout == "C" else None


@_intrinsic
def where(typer: Any, mask: Any, chosen: Any, others: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        spread = _spread(context, builder, values[1], signature.args[1], others)
        return builder.select(values[0], spread, values[2])

    return others(mask, chosen, others), emit


@_intrinsic
def bits(typer: Any, mask: Any) -> Any:
    """Returns a mask as an integer, whose lowest bit is the first lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
        return builder.zext(builder.bitcast(values[0], ir.IntType(COUNT)), ir.IntType(64))

    return types.int64(mask), emit


@_intrinsic
def packed(typer: Any, lanes: Any) -> Any:
    """Packs four numbers from 0 to 65,535, rounded down, into one integer."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
        whole = builder.fptosi(values[0], _vector(ir.IntType(32)))
        return builder.bitcast(builder.trunc(whole, _vector(ir.IntType(16))), ir.IntType(64))

    return types.int64(lanes), emit


@_intrinsic
def unpacked(typer: Any, number: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
        parts = builder.bitcast(values[0], _vector(ir.IntType(16)))
        return builder.uitofp(parts, _vector(ir.FloatType()))

    return _FLOATS(types.int64), emit


@extending.type_callable(operator.getitem)
def _type_of_lane(_: Any) -> Any:
    return lambda lanes, index: lanes.dtype if isinstance(lanes, _Type) else None


@extending.lower_builtin(operator.getitem, _Type, types.Integer)
def _lane(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    return builder.extract_element(*values)


def _define(function: Callable[..., Any], emit: _Emit, takes: _Type, gives: _Type) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, takes) for pair in pairs))

    extending.type_callable(function)(lambda _: lambda a, b: gives if takes in (a, b) else None)
    for kinds in (takes, takes), (takes, types.Number), (types.Number, takes):
        extending.lower_builtin(function, *kinds)(lower)


def _greater(builder: Any, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fcmp_ordered(">", a, b)


_define(operator.add, ir.IRBuilder.fadd, _FLOATS, _FLOATS)
_define(operator.sub, ir.IRBuilder.fsub, _FLOATS, _FLOATS)
_define(operator.mul, ir.IRBuilder.fmul, _FLOATS, _FLOATS)
_define(operator.truediv, ir.IRBuilder.fdiv, _FLOATS, _FLOATS)
_define(max, lambda builder, a, b: builder.select(_greater(builder, a, b), a, b), _FLOATS, _FLOATS)
_define(min, lambda builder, a, b: builder.select(_greater(builder, b, a), a, b), _FLOATS, _FLOATS)
_define(operator.gt, _greater, _FLOATS, _MASK)
_define(operator.and_, ir.IRBuilder.and_, _MASK, _MASK)
