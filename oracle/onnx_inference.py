"""What one ONNX node gives: ONNX's own shape inference, with the arithmetic on shapes and pads folded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np
from onnx import NodeProto, TypeProto, helper, numpy_helper, shape_inference

from .dtypes import Array, Shape

_SMALL = 256
_FOLDED = frozenset(
    "Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape Div Equal Expand Flatten Floor Gather "  # noqa: SIM905
    "Greater GreaterOrEqual Identity Less LessOrEqual Max Min Mod Mul Neg Not Or Pow Range Reciprocal ReduceMax "
    "ReduceMin ReduceProd ReduceSum Relu Reshape Round ScatterElements ScatterND Sign Slice Split Sqrt Squeeze Sub "
    "Sum Tile Transpose Unsqueeze Where Xor".split()
)
Dims = Sequence[int | None]


@dataclass(frozen=True, eq=False)
class Tensor:
    """What is known of a value in the graph. Each is its own object, so it also stands for an edge."""

    type: TypeProto = field(default_factory=TypeProto)
    value: Array | None = None
    source: str = "computed"  # at run time; or "input"; or "constant", which includes what constants alone give
    doubt: str = ""  # why its shape or value is unknown, where something other than data is the cause

    @property
    def element(self) -> int:
        return self.type.tensor_type.elem_type

    @property
    def dims(self) -> Dims | None:
        dims = self.type.tensor_type.shape.dim
        sizes = [dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in dims]
        return sizes if self.type.tensor_type.HasField("shape") else None

    @property
    def shape(self) -> Shape | None:
        dims = self.dims
        return None if dims is None or None in dims or not self.element else tuple(size or 0 for size in dims)

    @property
    def is_small(self) -> bool:
        """Small enough to be a shape or a list of pads, whose value is worth following."""
        return self.shape is not None and prod(max(size, 1) for size in self.shape) <= _SMALL

    def shaped(self, dims: Dims | None) -> "Tensor":
        return replace(self, type=helper.make_tensor_type_proto(self.element, dims))


@dataclass(frozen=True)
class Visit:
    """A node with what flows into it."""

    name: str  # with the nodes whose subgraphs or functions hold it
    proto: NodeProto
    opset: int
    inputs: Sequence[Tensor | None]
    skipped: str = ""  # why the node does not run


def inferred(visit: Visit, dynamic: bool) -> list[Tensor]:
    """The outputs of a standard node without subgraphs. In a model that is not `dynamic`, shapes are constants."""
    proto = helper.make_node(visit.proto.op_type, visit.proto.input, visit.proto.output)
    proto.attribute.extend(visit.proto.attribute)
    inputs = {name: given for name, given in zip(proto.input, visit.inputs, strict=True) if given}
    values = {name: given.value for name, given in inputs.items() if given.value is not None}
    reads_shape = proto.op_type in ("Shape", "Size")
    fixed = (reads_shape and not dynamic) or all(given.source == "constant" for given in inputs.values())
    try:
        types, source = _types(proto, visit.opset, inputs, values), "constant" if fixed else "computed"
        outputs = [Tensor(types.get(name, TypeProto()), source=source) for name in proto.output]
        if reads_shape and (shape := inputs[proto.input[0]].shape) is not None:
            values = {proto.input[0]: np.broadcast_to(False, shape)}
        elif proto.op_type not in _FOLDED or len(values) < len(inputs) or not all(item.is_small for item in outputs):
            return outputs
        results = _evaluated(proto, visit.opset, values)
        return [replace(output, value=result) for output, result in zip(outputs, results, strict=True)]
    except Exception as error:  # ONNX raises many kinds, and one odd node must not hide the others
        cause = f"ONNX cannot follow the node {visit.name} ({str(error).strip().rpartition('] ')[2]})"
        return [Tensor(doubt=f"{cause}; pass --shape '{name}=SIZES'") for name in proto.output]


def _types(
    proto: NodeProto, opset: int, inputs: Mapping[str, Tensor], values: Mapping[str, Array]
) -> dict[str, TypeProto]:
    # A whole model, because `infer_node_outputs` passes over the operators that ONNX defines as functions.
    infos = [helper.make_value_info(name, given.type) for name, given in inputs.items() if name not in values]
    constants = [numpy_helper.from_array(value, name) for name, value in values.items()]
    graph = helper.make_graph([proto], "node", infos, [], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    return {info.name: info.type for info in shape_inference.infer_shapes(model, strict_mode=True).graph.value_info}


def _evaluated(proto: NodeProto, opset: int, values: dict[str, Array]) -> list[Array]:
    from onnx.reference import ReferenceEvaluator  # slow to import, and many models fold nothing

    with np.errstate(all="ignore"):
        return [np.asarray(result) for result in ReferenceEvaluator(proto, opsets={"": opset}).run(None, values)]
