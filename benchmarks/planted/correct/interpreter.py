"""Runs a graph node by node, and holds the steps that every operator shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .graph import Array, Graph, Node

METHODS = {
    "AveragePool": "average_pool",
    "CenterCropPad": "center_crop_pad",
    "Col2Im": "col2im",
    "Conv": "conv",
    "ConvInteger": "conv_integer",
    "ConvTranspose": "conv_transpose",
    "GlobalAveragePool": "average_pool",
    "GlobalLpPool": "lp_pool",
    "GlobalMaxPool": "max_pool",
    "LpPool": "lp_pool",
    "MaxPool": "max_pool",
    "MaxUnpool": "max_unpool",
    "Mul": "mul",
    "Pad": "pad",
    "QLinearConv": "qlinear_conv",
    "Slice": "slice_",
}


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def is_half(dtype: np.dtype[Any]) -> bool:
    return dtype.name in ("float16", "bfloat16")


def zero(dtype: np.dtype[Any]) -> Array:
    return np.array("", object) if dtype.kind == "O" else np.zeros((), dtype)


class Interpreter:
    node: Node
    """The node being run."""
    dtype: np.dtype[Any]
    """The type of that node's first input."""

    def __init__(self, graph: Graph) -> None:
        if unknown := sorted({node.op for node in graph.nodes} - METHODS.keys()):
            raise NotImplementedError(f"no kernel for {', '.join(unknown)}")
        self.graph = graph

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        feeds = self.graph.feeds
        require(len(inputs) == len(feeds), f"expected {len(feeds)} inputs, got {len(inputs)}")
        values = dict(self.graph.constants)
        for name, given in zip(feeds, map(np.asarray, inputs), strict=True):
            values[name] = given.astype(object) if given.dtype.kind == "U" else given
        with np.errstate(all="ignore"):  # Infinities and NaN are ordinary data here.
            for node in self.graph.nodes:
                self.step(node, values)
        # Copied, so that no output is a view of an input or a constant.
        return [np.array(values[name], order="C") for name in self.graph.outputs]

    def step(self, node: Node, values: dict[str, Array]) -> None:
        """Run one node and add its results to `values`."""
        results = self.execute(node, [values[name] if name else None for name in node.inputs])
        values.update(zip(node.outputs, results, strict=False))

    def execute(self, node: Node, args: list[Any]) -> tuple[Array, ...]:
        self.node, self.dtype = node, args[0].dtype
        results = getattr(self, METHODS[node.op])(*args)
        return results if isinstance(results, tuple) else (np.asarray(results),)

    def attr(self, name: str, default: Any = None) -> Any:
        return self.node.attrs.get(name, default)

    def widen(self, x: Array) -> Array:
        """An operand in the type that arithmetic is done in."""
        return x.astype(np.float32) if is_half(x.dtype) else x

    def narrow(self, y: Array) -> Array:
        """A result in the node's own type."""
        return y.astype(self.dtype, copy=False)

    def total(self, terms: Array) -> Array:
        """The sum over the second to last axis, which is where taps lie."""
        return np.asarray(terms.sum(axis=-2))

    def mul(self, a: Array, b: Array) -> Array:
        require(a.dtype == b.dtype, f"cannot multiply {a.dtype} by {b.dtype}")
        if self.attr("broadcast") and (axis := self.attr("axis")) is not None:  # Before opset 7.
            b = b.reshape(b.shape + (1,) * (a.ndim - axis % a.ndim - b.ndim))
        return self.narrow(self.widen(a) * self.widen(b))
