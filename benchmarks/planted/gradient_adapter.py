"""A file of functions with gradients. The environment variable `PLANTED` names a fault in them.

convform run --backend=benchmarks/planted/gradient_adapter.py
"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .correct.graph import Array, Graph, Node
    from .gradients import Differentiable, Gradients
    from .registry import all_faults
else:  # This file is loaded by its path, outside any package.
    sys.path.append(str(Path(__file__).resolve().parents[2]))
    from benchmarks.planted.correct.graph import Array, Graph, Node
    from benchmarks.planted.gradients import Differentiable, Gradients
    from benchmarks.planted.registry import all_faults

DTYPES = ("float32", "float64")


def _implementation(name: str) -> type[Differentiable]:
    if not name:
        return Differentiable
    chosen = all_faults().get(name)
    if chosen is None or not issubclass(chosen, Differentiable):
        raise LookupError(f"PLANTED={name!r} is no gradient fault")
    return chosen


BACKEND = _implementation(os.environ.get("PLANTED", ""))(Graph(opset=22, nodes=(), constants={}, feeds=(), outputs=()))


def _node(op: str, attrs: dict[str, Any]) -> Node:
    """The ONNX node for these arguments."""
    plain = {"pad_mode": "constant", "input_dilations": 1, "interior": 0, "divisor_override": None}
    for name, default in plain.items():
        if np.any(np.asarray(attrs.get(name, default)) != default):
            raise NotImplementedError(f"ONNX has no {name}")
    return Node(op, {"kernel_shape" if name == "kernel" else name: value for name, value in attrs.items()}, (), ())


@np.errstate(all="ignore")
def _forward(op: str, *args: Array | None, **attrs: Any) -> Array:
    return np.array(BACKEND.execute(_node(op, attrs), list(args))[0])


@np.errstate(all="ignore")
def _backward(op: str, dy: Array, *args: Array | None, **attrs: Any) -> Gradients:
    return BACKEND.backward(_node(op, attrs), dy, args)


def pad(x: Array, value: Array | None, *, pads: tuple[int, ...], mode: str) -> Array:
    return _forward("Pad", x, np.array(pads), value, mode=mode)


def pad_grad(dy: Array, x: Array, value: Array | None, *, pads: tuple[int, ...], mode: str) -> Gradients:
    return _backward("Pad", dy, x, np.array(pads), value, mode=mode)


def conv(x: Array, w: Array, b: Array | None, *, auto_pad: str, **rest: Any) -> Array:
    return _forward("Conv", x, w, b, auto_pad=auto_pad, **rest)


def conv_grad(dy: Array, x: Array, w: Array, b: Array | None, *, auto_pad: str, **rest: Any) -> Gradients:
    return _backward("Conv", dy, x, w, b, auto_pad=auto_pad, **rest)


def conv_transpose(x: Array, w: Array, b: Array | None, *, auto_pad: str, **rest: Any) -> Array:
    return _forward("ConvTranspose", x, w, b, auto_pad=auto_pad, **rest)


def conv_transpose_grad(dy: Array, x: Array, w: Array, b: Array | None, *, auto_pad: str, **rest: Any) -> Gradients:
    return _backward("ConvTranspose", dy, x, w, b, auto_pad=auto_pad, **rest)


def max_pool(x: Array, *, auto_pad: str, **rest: Any) -> Array:
    return _forward("MaxPool", x, auto_pad=auto_pad, **rest)


def max_pool_grad(dy: Array, x: Array, *, auto_pad: str, **rest: Any) -> Gradients:
    return _backward("MaxPool", dy, x, auto_pad=auto_pad, **rest)


def average_pool(x: Array, *, auto_pad: str, **rest: Any) -> Array:
    return _forward("AveragePool", x, auto_pad=auto_pad, **rest)


def average_pool_grad(dy: Array, x: Array, *, auto_pad: str, **rest: Any) -> Gradients:
    return _backward("AveragePool", dy, x, auto_pad=auto_pad, **rest)


def lp_pool(x: Array, *, auto_pad: str, **rest: Any) -> Array:
    return _forward("LpPool", x, auto_pad=auto_pad, **rest)


def lp_pool_grad(dy: Array, x: Array, *, auto_pad: str, **rest: Any) -> Gradients:
    return _backward("LpPool", dy, x, auto_pad=auto_pad, **rest)
