"""An ONNX model as plain data."""

from dataclasses import dataclass
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
ONNX_DOMAINS = ("", "ai.onnx")


@dataclass(frozen=True)
class Node:
    op: str
    attrs: dict[str, Any]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Graph:
    opset: int
    nodes: tuple[Node, ...]
    constants: dict[str, Array]
    feeds: tuple[str, ...]
    outputs: tuple[str, ...]


def read_graph(model: onnx.ModelProto) -> Graph:
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    return Graph(
        opset=max((entry.version for entry in model.opset_import if entry.domain in ONNX_DOMAINS), default=1),
        nodes=tuple(_read_node(node) for node in graph.node),
        constants=constants,
        # Before IR version 4, initializers had to be listed as inputs too.
        feeds=tuple(value.name for value in graph.input if value.name not in constants),
        outputs=tuple(value.name for value in graph.output),
    )


def _read_node(node: onnx.NodeProto) -> Node:
    op = node.op_type if node.domain in ONNX_DOMAINS else f"{node.domain}.{node.op_type}"
    raw = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    attrs = {name: value.decode() if isinstance(value, bytes) else value for name, value in raw.items()}
    return Node(op, attrs, tuple(node.input), tuple(node.output))
