"""The oracle as a standard ONNX backend: `prepare(model).run(inputs)`. It takes the default readings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper
from onnx.backend.base import Backend, BackendRep

from .context import LATEST_OPSET, InvalidArgument, require_name
from .dtypes import Array, dtype_name
from .onnx_schema import INPUTS, attribute_names
from .operators import OPERATORS, Convolution, Operator
from .operators.base import Call
from .operators.conv import conv_attributes

_PAD_MODES = ("constant", "reflect", "edge", "wrap")
_CONSTANT_TYPES = {"value_int": "int64", "value_ints": "int64", "value_float": "float32", "value_floats": "float32"}


def node_attributes(proto: NodeProto) -> dict[str, Any]:
    values = {attribute.name: helper.get_attribute_value(attribute) for attribute in proto.attribute}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}


def read_node(
    proto: NodeProto, inputs: Sequence[Array | None], opset: int
) -> tuple[type[Operator], dict[str, Any], dict[str, Array]]:
    """An ONNX node of this family as an operator, its attributes and its operands. `inputs[0]` is not read."""
    op, given = proto.op_type, node_attributes(proto)
    if unknown := given.keys() - attribute_names(op, opset):
        raise InvalidArgument("known-name", f"the attribute {min(unknown)}, which {op} lacks at opset {opset}")
    operands = {name: array for name, array in zip(INPUTS.get(op, ()), inputs[1:], strict=False) if array is not None}
    renamed = {"kernel_shape": "kernel", "paddings": "pads"}
    attributes = {renamed.get(name, name): value for name, value in given.items()}
    attributes |= {
        name: operands.pop(name) for name in ("pads", "axes", "target", "image", "kernel") if name in operands
    }
    attributes |= {name: bool(attributes[name]) for name in ("ceil_mode", "count_include_pad") if name in attributes}
    if op == "Pad":
        require_name("mode", attributes.get("mode", "constant"), _PAD_MODES)
        if "value" in operands:
            value = operands["value"]
            attributes |= {"value": value.flat[0] if value.size else 0, "value_shape": value.shape}
    elif op == "MaxPool":
        attributes["indices"] = any(proto.output[1:])
    elif op == "MaxUnpool" and "output_shape" in operands:
        attributes["output_shape"] = operands.pop("output_shape")[2:]
    elif op == "CausalConvWithState":
        attributes |= {
            "kernel": operands["w"].shape[-1],
            "bias": "b" in operands,
            "past_state": "past_state" in operands,
        }
    elif issubclass(OPERATORS[op], Convolution):
        attributes = conv_attributes(OPERATORS[op], operands, attributes.get("group", 1)) | attributes
        if op == "QLinearConv":
            attributes["result_dtype"] = dtype_name(operands["y_zero_point"].dtype)
    return OPERATORS[op], attributes, operands


def _run_node(proto: NodeProto, inputs: Sequence[Any], opset: int, readings: Mapping[str, str]) -> list[Array]:
    op = proto.op_type if proto.domain in ("", "ai.onnx") else f"{proto.domain}.{proto.op_type}"
    if op == "Constant":
        ((name, value),) = node_attributes(proto).items()
        return [np.array(value, _CONSTANT_TYPES[name]) if name in _CONSTANT_TYPES else numpy_helper.to_array(value)]
    if op == "Mul":
        with np.errstate(all="ignore"):
            return [np.asarray(inputs[0] * inputs[1])]
    if op == "Slice":
        return [_slice(*inputs, **node_attributes(proto))]
    if op not in OPERATORS:
        raise NotImplementedError(f"{op} is not a padding, convolution or pooling operator.")
    operator, attributes, operands = read_node(proto, inputs, opset)
    if op == "MaxUnpool" and inputs[2:] and inputs[2] is not None and tuple(inputs[2][:2]) != inputs[0].shape[:2]:
        values = f"output_shape={inputs[2].tolist()} for an input of shape {list(inputs[0].shape)}"
        raise InvalidArgument("operand-shape", values)
    if "value" in attributes:
        operands.setdefault("value", np.array(attributes["value"], inputs[0].dtype))
    call = Call(operator, inputs[0], operands, opset=opset, readings=readings, **attributes)
    return [call.output(name) for name in call.node.outputs()]


def _slice(x: Array, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Array:
    index = [slice(None)] * x.ndim
    for position, axis in enumerate(range(len(starts)) if axes is None else axes):
        index[axis] = slice(starts[position], ends[position], None if steps is None else steps[position])
    return x[tuple(index)].copy()


def default_opset(model: ModelProto) -> int:
    return next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), LATEST_OPSET)


class PreparedModel(BackendRep):
    def __init__(self, model: ModelProto, readings: Mapping[str, str]) -> None:
        self._graph, self._opset, self._readings = model.graph, default_opset(model), readings
        self._constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self._inputs = [info.name for info in model.graph.input if info.name not in self._constants]

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Array, ...]:
        """`inputs` is a list in the graph's order, a dictionary by name, or the one input."""
        if not isinstance(inputs, Mapping):
            inputs = [inputs] if isinstance(inputs, np.ndarray) else inputs
            if len(inputs) != len(self._inputs):
                raise ValueError(f"The model takes {len(self._inputs)} inputs, {self._inputs}, but got {len(inputs)}.")
            inputs = dict(zip(self._inputs, inputs, strict=True))
        if missing := [name for name in self._inputs if name not in inputs]:
            raise ValueError(f"The model takes the inputs {self._inputs}, but got no {missing[0]!r}.")
        values = self._constants | {name: np.asarray(value) for name, value in inputs.items()}
        for node in self._graph.node:
            arguments = [values[name] if name else None for name in node.input]
            values.update(zip(node.output, _run_node(node, arguments, self._opset, self._readings), strict=False))
        return tuple(values[info.name] for info in self._graph.output)


class OracleBackend(Backend):
    @classmethod
    def prepare(
        cls, model: ModelProto, device: str = "CPU", *, readings: Mapping[str, str] | None = None, **kwargs: Any
    ) -> PreparedModel:
        """`readings` maps a rule to the reading to take in place of the default."""
        return PreparedModel(model, readings or {})

    @classmethod
    def run_node(
        cls, node: NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Array, ...]:
        given = iter(inputs)
        arguments = [np.asarray(next(given)) if name else None for name in node.input]
        return tuple(_run_node(node, arguments, kwargs.get("opset_version", LATEST_OPSET), kwargs.get("readings", {})))

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU"


prepare = OracleBackend.prepare
run_model = OracleBackend.run_model
run_node = OracleBackend.run_node
supports_device = OracleBackend.supports_device
is_compatible = OracleBackend.is_compatible
