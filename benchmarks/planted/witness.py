"""Tiny models, with their inputs, on which one implementation differs from another."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from .correct import Correct
from .correct.graph import Array, read_graph


def ramp(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """1, 2, 3, ... in the given shape."""
    return np.arange(1, prod(shape) + 1).reshape(shape).astype(dtype)


def ones(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    return np.ones(shape, dtype)


def row(*values: float, dtype: DTypeLike = np.float32) -> Array:
    """A 1-D image, or a 1-D kernel, with one channel."""
    return np.array([[values]], dtype)


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


@dataclass(frozen=True)
class Link:
    """A node of a chain. Its first input is the output of the node before it."""

    op: str
    args: tuple[Any, ...]
    attrs: dict[str, Any]


@dataclass(frozen=True)
class Witness:
    """Start one with `case`. Dimensions are symbolic, so one model serves inputs of several shapes."""

    x: Array
    chain: tuple[Link, ...] = ()
    opset: int = 22
    fed: bool = False
    """Whether arguments arrive at run time rather than as initializers."""
    indices: bool = False
    exposed: bool = False
    """Whether the results between the nodes are outputs of the model too."""
    tied: bool = False
    """Whether an array that is given several times becomes one tensor of the model."""
    earlier: "Witness | None" = None

    def then(self, op: str, *args: Any, **attrs: Any) -> "Witness":
        return replace(self, chain=(*self.chain, Link(op, args, attrs)))

    def using(self, *, opset: int = 22, fed: bool = False, indices: bool = False, exposed: bool = False) -> "Witness":
        return replace(self, opset=opset, fed=fed, indices=indices, exposed=exposed)

    def after(self, earlier: "Witness") -> "Witness":
        """Run `earlier` first: on the same prepared model if the two models are equal."""
        return replace(self, earlier=earlier)

    def build(self) -> tuple[onnx.ModelProto, list[Array]]:
        """The model and fresh copies of its inputs. The types of its outputs are left unstated."""
        args: dict[str, Array] = {}
        nodes, outputs = [], ["x"]
        for i, link in enumerate(self.chain):
            names = ["" if arg is None else f"arg{i}_{j}" for j, arg in enumerate(link.args)]
            if self.tied:
                known = {id(value): name for name, value in args.items()}
                names = [known.get(id(arg), name) for name, arg in zip(names, link.args, strict=True)]
            args |= {name: np.asarray(arg) for name, arg in zip(names, link.args, strict=True) if name}
            inputs, outputs = [outputs[0], *names], [f"y{i}"]
            if self.indices and link.op == "MaxPool":
                outputs.append(f"indices{i}")
            nodes.append(helper.make_node(link.op, inputs, outputs, **link.attrs))
        if self.exposed:
            outputs += [node.output[0] for node in nodes[:-1]]
        feeds = {"x": self.x} | (args if self.fed else {})
        graph = helper.make_graph(
            nodes,
            "witness",
            [_symbolic(name, value) for name, value in feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [numpy_helper.from_array(value, name) for name, value in args.items() if name not in feeds],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])
        return model, [value.copy(order="K") for value in feeds.values()]

    def observe(self, implementation: type[Correct]) -> list[Array] | None:
        """The outputs followed by the inputs as the run left them, or None if it raised ValueError."""
        model, inputs = self.build()
        prepared = implementation(read_graph(model))
        if self.earlier:
            other, other_inputs = self.earlier.build()
            (prepared if other == model else implementation(read_graph(other))).run(other_inputs)
        try:
            return prepared.run(inputs) + inputs
        except ValueError:
            return None


def case(op: str, x: Array, *args: Any, **attrs: Any) -> Witness:
    """One node. An argument of None is an omitted optional input."""
    return Witness(x).then(op, *args, **attrs)


def _symbolic(name: str, value: Array) -> onnx.ValueInfoProto:
    dims = [f"{name}_{axis}" for axis in range(value.ndim)]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), dims)
