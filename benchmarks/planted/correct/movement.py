"""Operators that only move values, and so keep every bit of every type."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .graph import Array
from .interpreter import Interpreter, require, zero

Widths = list[tuple[int, int]]


@dataclass(frozen=True)
class Padding:
    """A Pad node's arguments, the same at every opset. `widths` has a (begin, end) for each input axis."""

    mode: str
    widths: Widths
    fill: Array


def reframe(x: Array, widths: Widths, fill: Array) -> Array:
    """`x` moved into a frame of `fill`. Negative widths crop."""
    shape, source, target = [], [], []
    for size, (begin, end) in zip(x.shape, widths, strict=True):
        first = max(-begin, 0)
        kept = max(size + min(end, 0) - first, 0)
        shape.append(size + begin + end)
        source.append(slice(first, first + kept))
        target.append(slice(first + begin, first + begin + kept))
    y = np.full(shape, fill, x.dtype)
    y[tuple(target)] = x[tuple(source)]
    return y


class Movement(Interpreter):
    def chosen_axes(self, axes: Iterable[int] | None, rank: int) -> list[int]:
        given = list(range(rank)) if axes is None else [int(axis) for axis in axes]
        require(all(-rank <= axis < rank for axis in given), f"axes {given} are out of range at rank {rank}")
        chosen = [axis % rank for axis in given]
        require(len(set(chosen)) == len(chosen), f"axes {given} repeat")
        return chosen

    def pad(self, x: Array, *args: Array | None) -> Array:
        padding = self.read_padding(x, *args)
        if padding.mode == "constant":
            return reframe(x, padding.widths, padding.fill)
        for axis, (begin, end) in enumerate(padding.widths):
            if begin or end:
                require(x.shape[axis], f"mode {padding.mode} has nothing to repeat on empty axis {axis}")
                x = x.take(self.sources(padding.mode, x.shape[axis], begin, end), axis)
        return x

    def read_padding(
        self, x: Array, pads: Array | None = None, value: Array | None = None, axes: Array | None = None
    ) -> Padding:
        opset, mode = self.graph.opset, self.attr("mode", "constant")
        known = mode in ("constant", "edge", "reflect") or (mode == "wrap" and opset >= 19)
        require(known, f"unknown mode {mode!r} at opset {opset}")
        if opset < 11:
            pads = np.array(self.attr("paddings" if opset == 1 else "pads"))
            value = np.array(self.attr("value", 0.0)).astype(x.dtype)
        chosen = self.chosen_axes(axes, x.ndim)
        pads = np.asarray(pads)
        require(pads.shape == (2 * len(chosen),), f"pads {pads} should have {2 * len(chosen)} entries")
        widths = [(0, 0)] * x.ndim
        for axis, begin, end in zip(chosen, *pads.reshape(2, -1).tolist(), strict=True):
            require(x.shape[axis] + begin + end >= 0, f"pads {begin, end} crop more than {x.shape[axis]}")
            widths[axis] = (begin, end)
        return Padding(mode, widths, self.fill(value))

    def fill(self, value: Array | None) -> Array:
        if value is None:
            return zero(self.dtype)
        require(value.size == 1, f"constant_value of shape {value.shape} is no scalar")
        require(value.dtype == self.dtype, f"constant_value is {value.dtype}, the data {self.dtype}")
        return value.reshape(())

    def sources(self, mode: str, size: int, begin: int, end: int) -> Array:
        """The input index behind each output index on one axis. Cropping comes first."""
        first = max(-begin, 0)
        kept = size + min(end, 0) - first
        wanted = np.arange(-begin, size + end)
        require(kept > 0 or not wanted.size, f"pads {begin, end} leave nothing of {size} to repeat")
        return first + self.fold_back(mode, wanted - first, max(kept, 1))

    def fold_back(self, mode: str, places: Array, size: int) -> Array:
        """Map places beyond either end into `range(size)`."""
        if mode == "wrap":
            return places % size
        if mode == "edge" or size == 1:
            return np.clip(places, 0, size - 1)
        return np.asarray(size - 1 - abs(places % (2 * size - 2) - (size - 1)))

    def center_crop_pad(self, x: Array, shape: Array) -> Array:
        chosen = self.chosen_axes(self.attr("axes"), x.ndim)
        require(shape.shape == (len(chosen),) and (shape >= 0).all(), f"shape {shape} does not suit {chosen}")
        widths = [(0, 0)] * x.ndim
        for axis, wanted in zip(chosen, shape.tolist(), strict=True):
            growth = wanted - x.shape[axis]
            begin = self.center_begin(growth)
            widths[axis] = (begin, growth - begin)
        return reframe(x, widths, self.fill(None))

    def center_begin(self, growth: int) -> int:
        return growth // 2 if growth >= 0 else -(-growth // 2)

    def slice_(self, x: Array, *args: Array | None) -> Array:
        given: Sequence[list[int] | None] = [None if arg is None else arg.tolist() for arg in args]
        if self.graph.opset < 10:
            given = [self.attr("starts"), self.attr("ends"), self.attr("axes")]
        starts, ends, axes, steps = [*given, None, None][:4]
        if starts is None or ends is None:
            raise ValueError("Slice needs starts and ends")
        chosen = self.chosen_axes(range(len(starts)) if axes is None else axes, x.ndim)
        cuts = [slice(None)] * x.ndim
        for axis, start, end, step in zip(chosen, starts, ends, steps or [1] * len(starts), strict=True):
            # Going backwards from before the first element, Python takes nothing and ONNX takes that element.
            cuts[axis] = slice(max(start, -x.shape[axis]), end, step)
        return x[tuple(cuts)]
