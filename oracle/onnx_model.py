"""A case as an ONNX model."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

from .dtypes import Array, dtype_name
from .onnx_schema import INPUTS, attributes, demands, element_type, input_dtypes, integer_inputs, why_unmet
from .problem import Problem

_ARGUMENTS = {"b": "bias", "value": "value"}
_VARY_WITH_INPUT = ("offset", "mask", "past_state", "i")


class Inexpressible(ValueError):
    """ONNX cannot state the case. The message says why."""


def require_expressible(problem: Problem) -> None:
    case = problem.case
    if case.gradients:
        raise Inexpressible("ONNX has no gradients")
    for node in case.nodes:
        if reason := why_unmet(demands(node, case.dtype), case.opset):
            raise Inexpressible(reason)
    if case.computed and (case.opset < 11 or case.dtype not in input_dtypes("Mul", case.opset)):
        raise Inexpressible(f"ONNX opset {case.opset} cannot compute a {case.dtype} pad value")


def to_onnx(problem: Problem) -> tuple[ModelProto, dict[str, Array]]:
    """The model, and the values of its inputs in order."""
    require_expressible(problem)
    case, arrays = problem.case, problem.arrays
    model = ModelProto(ir_version=_ir_version(case.opset), producer_name="convform")
    model.opset_import.add(domain="", version=case.opset)
    builder = _Builder(model.graph, dynamic=case.rerun == "shapes")
    model.graph.name = "_".join(case.ops)
    current = builder.feed("x", arrays.x, varies=True)
    for position, step in enumerate(arrays.steps, 1):
        node, inputs = step.node, {}
        for name, array in integer_inputs(node, step.shape, case.opset):
            runtime = "pads" in case.runtime or (name == "output_shape" and builder.dynamic)
            inputs[name] = builder.argument(f"{name}{position}" if position > 1 else name, array, runtime)
        for name, array in step.operands.items():
            if name in _VARY_WITH_INPUT:
                inputs[name] = builder.feed(step.names[name], array, varies=True)
            elif name == "value" and case.computed:
                inputs[name] = builder.computed(step.names[name], array)
            elif name != "value" or case.opset >= 11:
                inputs[name] = builder.argument(
                    step.names[name], array, _ARGUMENTS.get(name, "weights") in case.runtime
                )
        outputs = list(node.outputs()) if position == len(arrays.steps) else [f"t{position}"]
        ordered = [current, *(inputs.get(name, "") for name in INPUTS.get(node.op, ()))]
        while not ordered[-1]:
            ordered.pop()
        proto = model.graph.node.add(op_type=node.op, input=ordered, output=outputs)
        for name, value in attributes(node, case.opset, explicit=case.explicit).items():
            _add_attribute(proto, name, value)
        current = outputs[0]
    for name, dtype in problem.outputs.items():
        model.graph.output.append(_declaration(name, dtype, (None,) * len(problem.shapes[-1])))
    return model, builder.feeds


class _Builder:
    def __init__(self, graph: GraphProto, *, dynamic: bool) -> None:
        self.graph, self.dynamic = graph, dynamic
        self.feeds: dict[str, Array] = {}

    def feed(self, name: str, array: Array, *, varies: bool = False) -> str:
        symbolic = varies and self.dynamic and array.ndim > 2
        dims = [f"{name}_{axis}" if symbolic and axis != 1 else size for axis, size in enumerate(array.shape)]
        self.graph.input.append(_declaration(name, dtype_name(array.dtype), tuple(dims)))
        self.feeds[name] = array
        return name

    def argument(self, name: str, array: Array, runtime: bool) -> str:
        if runtime:
            return self.feed(name, array)
        if array.dtype.kind in "fiu":  # several times faster than the general conversion
            data_type = element_type(dtype_name(array.dtype))
            self.graph.initializer.add(name=name, dims=array.shape, data_type=data_type, raw_data=array.tobytes())
        else:
            self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def computed(self, name: str, array: Array) -> str:
        """`array` times one, which no optimiser can fold because `array` arrives at run time."""
        factors = [self.feed(f"{name}_factor", array), self.argument(f"{name}_one", np.ones_like(array), False)]
        self.graph.node.add(op_type="Mul", input=factors, output=[name])
        return name


def _add_attribute(node: NodeProto, name: str, value: Any) -> None:
    if isinstance(value, tuple):  # the helper is slow to infer a type
        node.attribute.add(name=name, ints=value, type=AttributeProto.INTS)
    elif isinstance(value, int):
        node.attribute.add(name=name, i=int(value), type=AttributeProto.INT)
    elif isinstance(value, str):
        node.attribute.add(name=name, s=value.encode(), type=AttributeProto.STRING)
    else:
        node.attribute.append(helper.make_attribute(name, value))


@lru_cache(maxsize=2048)
def _declaration(name: str, dtype: str, dims: tuple[int | str | None, ...]) -> ValueInfoProto:
    info = ValueInfoProto(name=name)
    tensor = info.type.tensor_type
    tensor.elem_type = element_type(dtype)
    tensor.shape.SetInParent()
    for size in dims:
        tensor.shape.dim.add(**({} if size is None else {"dim_param" if isinstance(size, str) else "dim_value": size}))
    return info


@cache
def _ir_version(opset: int) -> int:
    """The oldest that serves, so that old runtimes load it. Before 4, every initializer had to be an input."""
    known = [ir for _, ir, version, *_ in helper.VERSION_TABLE if version >= opset]
    return max(min(known), 4)
