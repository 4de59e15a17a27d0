"""Backward passes of single nodes: correct here, and a base for faults."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from .correct import Correct
from .correct.geometry import OUTSIDE, Axis, planes, spatial
from .correct.graph import Array, Node
from .correct.interpreter import METHODS
from .correct.movement import Padding, reframe

Gradients = dict[str, Array]


class Differentiable(Correct):
    def backward(self, node: Node, dy: Array, args: Sequence[Any]) -> Gradients:
        """The gradients of `sum(dy * y)` by argument name."""
        self.node, self.dtype = node, args[0].dtype
        gradients: Gradients = getattr(self, f"{METHODS[node.op]}_grad")(dy, *args)
        return gradients

    def pad_grad(self, dy: Array, x: Array, *args: Array | None) -> Gradients:
        padding = self.read_padding(x, *args)
        if padding.mode == "constant":
            undone = [(-begin, -end) for begin, end in padding.widths]
            return {"x": reframe(dy, undone, self.fill(None)), "value": self.fill_grad(dy, x, padding)}
        for axis, (begin, end) in enumerate(padding.widths):
            sources = self.sources(padding.mode, x.shape[axis], begin, end)
            dy = self.collect(dy.swapaxes(0, axis), sources, x.shape[axis]).swapaxes(0, axis)
        return {"x": dy, "value": self.fill(None)}

    def fill_grad(self, dy: Array, x: Array, padding: Padding) -> Array:
        return np.asarray(dy[reframe(np.zeros(x.shape, bool), padding.widths, np.array(True))].sum())

    def collect(self, dy: Array, sources: Array, size: int) -> Array:
        """The adjoint of taking `sources` from a first axis of `size`."""
        dx = np.zeros((size, *dy.shape[1:]), dy.dtype)
        np.add.at(dx, sources, dy)
        return dx

    def conv_grad(self, dy: Array, x: Array, w: Array, bias: Array | None = None) -> Gradients:
        axes = self.windows(spatial(x), spatial(w))
        return {"x": self.spread(dy, w, axes), "w": self.weight_grad(x, dy, axes), "b": self.bias_grad(dy)}

    def conv_transpose_grad(self, dy: Array, x: Array, w: Array, bias: Array | None = None) -> Gradients:
        axes = self.transposed_windows(spatial(x), spatial(w))
        return {"x": self.correlate(dy, w, axes), "w": self.weight_grad(dy, x, axes), "b": self.bias_grad(dy)}

    def weight_grad(self, image: Array, factors: Array, axes: Sequence[Axis]) -> Array:
        """The sum of the image's windows, each times its factor."""
        where, group = self.positions(axes), self.group
        (batch, inputs), outputs = image.shape[:2], factors.shape[1]
        taps = self.gather(image, where).reshape(batch, group, inputs // group * len(where), where.shape[1])
        products = self.contract(factors.reshape(batch, group, outputs // group, where.shape[1]), taps.swapaxes(2, 3))
        return np.asarray(products.sum(axis=0)).reshape(outputs, inputs // group, *(axis.kernel for axis in axes))

    def bias_grad(self, dy: Array) -> Array:
        return np.asarray(planes(dy).sum(axis=(0, 2)))

    def max_pool_grad(self, dy: Array, x: Array) -> Gradients:
        where = self.positions(self.pool_windows(x))
        taps = self.gather(x, where, self.lowest())
        routes = self.routes(self.maxima(taps, where != OUTSIDE))
        return {"x": self.scatter(np.where(routes, planes(dy)[:, :, None], 0), where, spatial(x))}

    def routes(self, maxima: Array) -> Array:
        """Which taps receive their window's gradient."""
        return np.asarray(maxima & (maxima.cumsum(axis=2) == 1))

    def average_pool_grad(self, dy: Array, x: Array) -> Gradients:
        axes = self.pool_windows(x)
        shares = planes(dy) / self.backward_divisors(axes).astype(dy.dtype)
        taps = shares[:, :, None].repeat(prod(axis.kernel for axis in axes), axis=2)
        return {"x": self.scatter(taps, self.positions(axes), spatial(x))}

    def backward_divisors(self, axes: Sequence[Axis]) -> Array:
        return self.divisors(axes)

    def lp_pool_grad(self, dy: Array, x: Array) -> Gradients:
        where, p = self.positions(self.pool_windows(x)), self.attr("p", 2)
        taps = self.gather(x.astype(np.float64), where)
        norms = self.total(self.powers(taps, p))[:, :, None] ** (1 / p)
        slopes = np.sign(taps) * (abs(taps) / np.where(norms == 0, 1, norms)) ** (p - 1)
        return {"x": self.narrow(self.scatter(slopes * planes(dy)[:, :, None], where, spatial(x)))}
