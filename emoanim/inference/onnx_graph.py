"""A traced JAX function as an ONNX graph, for the primitives that the face's step uses.

The converters on PyPI pin versions of Orbax and JAX that training can't use.
"""

import string
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend import core, source_info_util
from onnx import helper, numpy_helper

_OPSET, _IR_VERSION = 18, 8
_SAME = {
    "add": "Add", "add_any": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "max": "Max",
    "min": "Min", "neg": "Neg", "exp": "Exp", "log": "Log", "tanh": "Tanh", "sqrt": "Sqrt",
    "pow": "Pow", "ceil": "Ceil",
    "sin": "Sin", "cos": "Cos", "abs": "Abs", "sign": "Sign", "floor": "Floor", "round": "Round",
    "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual", "eq": "Equal",
    "and": "And", "or": "Or", "not": "Not", "logistic": "Sigmoid", "stop_gradient": "Identity",
}  # fmt: skip
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}
_CALLS = "jit", "custom_jvp_call"  # These are inlined. A loop also holds a jaxpr, and must not be.
# A name in the graph, or an array that is known already.
_Value = Any


def translate(
    function: Callable[..., Any], inputs: dict[str, jax.ShapeDtypeStruct], outputs: Sequence[str]
) -> onnx.ModelProto:
    traced, graph = jax.make_jaxpr(function)(*inputs.values()), _Graph()
    for name, value in zip(outputs, graph.run(traced, list(inputs)), strict=True):
        graph.nodes.append(helper.make_node("Identity", [value], [name]))

    def ports(names: Sequence[str], arrays: Sequence[Any]) -> list[onnx.ValueInfoProto]:
        pairs = zip(names, arrays, strict=True)
        return [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, a.shape) for n, a in pairs]

    ends = ports(list(inputs), traced.in_avals), ports(outputs, traced.out_avals)
    return helper.make_model(
        helper.make_graph(graph.nodes, "emoanim", *ends, [*graph.constants.values()]),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="emoanim",
    )


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[bytes, onnx.TensorProto] = {}  # Each is stored once.

    def run(self, traced: Any, inputs: Sequence[_Value]) -> list[_Value]:
        jaxpr = traced.jaxpr
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *inputs], strict=True))

        def read(atom: Any) -> _Value:
            is_variable = isinstance(atom, core.Var)
            return known[atom] if is_variable else np.asarray(atom.val, atom.aval.dtype)

        for step in jaxpr.eqns:
            values = [read(atom) for atom in step.invars]
            if step.primitive.name in _CALLS:
                results = self.run(step.params.get("jaxpr") or step.params["call_jaxpr"], values)
            elif not any(isinstance(value, str) for value in values):
                results = jax.tree.leaves(step.primitive.bind(*values, **step.params))
            else:
                results = jax.tree.leaves(self._translate(step, *values))
            known.update(zip(step.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def add(self, operator: str, *inputs: _Value, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, value: Any) -> str:
        """Sequences are shapes and axes."""
        array = np.array(value, np.int64 if isinstance(value, Sequence) else None)
        tensor = numpy_helper.from_array(array)
        known = self.constants.setdefault(tensor.SerializeToString(), tensor)
        known.name = known.name or f"c{len(self.constants)}"
        return known.name

    def _translate(self, step: Any, x: _Value, *more: _Value) -> str | list[str]:
        name, given, add = step.primitive.name, step.params, self.add
        before, after = step.invars[0].aval.shape, step.outvars[0].aval.shape
        axes = range(len(before))
        match name:
            case _ if name in _SAME:
                return add(_SAME[name], x, *more)
            case _ if name in _REDUCTIONS:
                return add(_REDUCTIONS[name], x, given["axes"], keepdims=0)
            case "ne":
                return add("Not", add("Equal", x, *more))
            case "rem":
                return add("Mod", x, *more, fmod=1)
            case "rsqrt":
                return add("Reciprocal", add("Sqrt", x))
            case "square" | "integer_pow":
                return add("Pow", x, np.float32(given.get("y", 2)))
            case "convert_element_type":
                return add("Cast", x, to=helper.np_dtype_to_tensor_dtype(given["new_dtype"]))
            case "select_n" if step.outvars[0].aval.dtype != bool:
                return add("Where", x, more[1], more[0])
            case "reshape" | "squeeze":
                return add("Reshape", x, after, allowzero=1)
            case "broadcast_in_dim":
                sizes = dict(zip(given["broadcast_dimensions"], before, strict=True))
                spread = [sizes.get(axis, 1) for axis in range(len(after))]
                return add("Expand", add("Reshape", x, spread, allowzero=1), after)
            case "transpose":
                return add("Transpose", x, perm=given["permutation"])
            case "concatenate":
                return add("Concat", x, *more, axis=given["dimension"])
            case "pad" if not any(interior for *_, interior in given["padding_config"]):
                low, high, _ = zip(*given["padding_config"], strict=True)
                return add("Pad", x, low + high, *more)
            case "slice":
                steps = given["strides"] or [1] * len(axes)
                return add("Slice", x, given["start_indices"], given["limit_indices"], axes, steps)
            case "dynamic_slice" if not any(isinstance(start, str) for start in more):
                starts = [int(start) for start in more]
                return add("Slice", x, starts, np.add(starts, after).tolist(), axes)
            case "split":
                ends = np.cumsum(given["sizes"]).tolist()
                pairs = zip([0, *ends], ends, strict=False)
                return [add("Slice", x, [start], [end], [given["axis"]]) for start, end in pairs]
            case "gather" if _takes_rows(step):
                places = add("Reshape", more[0], step.invars[1].aval.shape[:-1], allowzero=1)
                return add("Gather", x, add("Clip", places, np.int32(0), np.int32(before[0] - 1)))
            case "gather" if len(before) == 1 and not isinstance(more[0], str):  # Fixed runs.
                runs = np.asarray(more[0]) + np.arange(given["slice_sizes"][0])
                return add("Gather", x, runs.astype(np.int32))
            case "stack":
                parts = [add("Unsqueeze", part, [given["axis"]]) for part in (x, *more)]
                return add("Concat", *parts, axis=given["axis"])
            case "unstack":
                indices = np.arange(before[given["axis"]])
                return [add("Gather", x, index, axis=given["axis"]) for index in indices]
            case "dot_general":
                return self._product(step, x, *more)
            case "rev":
                (axis,) = given["dimensions"]
                return add("Gather", x, range(before[axis])[::-1], axis=axis)
        where = source_info_util.summarize(step.source_info)
        raise NotImplementedError(f"there is no ONNX form of {name}, as it is used at {where}")

    def _product(self, step: Any, left: _Value, right: _Value) -> str:
        summed, batched = step.params["dimension_numbers"]
        ranks = [atom.aval.ndim for atom in step.invars]
        if ranks[1] <= 2 and list(map(tuple, summed)) == [(ranks[0] - 1,), (0,)] and not batched[0]:
            if ranks[1] == 2:
                return self.add("MatMul", left, right)
            # ONNX Runtime gets a product with a vector wrong when it fuses a transpose into it.
            column = self.add("MatMul", left, self.add("Unsqueeze", right, [1]))
            return self.add("Squeeze", column, [-1])
        first, second = (
            string.ascii_lowercase[: ranks[0]],
            list(string.ascii_lowercase[-ranks[1] :]),
        )
        for ours, theirs in (*zip(*summed, strict=True), *zip(*batched, strict=True)):
            second[theirs] = first[ours]
        kept = [first[axis] for axis in batched[0]]
        kept += [letter for letter in (*first, *second) if (letter in first) != (letter in second)]
        return self.add(
            "Einsum", left, right, equation=f"{first},{''.join(second)}->{''.join(kept)}"
        )


def _takes_rows(gather: Any) -> bool:
    """Tells whether a gather is `x.take(places, axis=0, mode="clip")`."""
    source, places = (atom.aval.shape for atom in gather.invars)
    is_by_rows = gather.params["dimension_numbers"].collapsed_slice_dims == (0,)
    is_whole = gather.outvars[0].aval.shape == places[:-1] + source[1:]
    return (
        is_by_rows and is_whole and gather.params["mode"] != jax.lax.GatherScatterMode.FILL_OR_DROP
    )
