"""Faults of the backward pass alone, written without sight of the search. `gradient_adapter.py` runs them."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ..correct.geometry import Axis
from ..correct.graph import Array
from ..correct.movement import Padding
from ..gradients import Differentiable
from ..registry import Fault, fault
from ..witness import case, ints, ones, ramp, row


@fault("gradients", "Pad", case("Pad", ramp(3), ints(1, 1), mode="reflect"))
class ReflectionsOverwriteEachOther(Fault, Differentiable):
    """An element that is reflected to both ends loses one end's share."""

    def collect(self, dy: Array, sources: Array, size: int) -> Array:
        if self.attr("mode") == "reflect":
            kept = np.tril(sources[:, None] == sources).sum(axis=1) <= 2
            dy, sources = dy[kept], sources[kept]
        return super().collect(dy, sources, size)


@fault("gradients", "Pad", case("Pad", ramp(1, 1), ints(1, 1, 0, 0), np.float32(7)))
class FillGradientCountsCornersTwice(Fault, Differentiable):
    """The pad value's gradient is summed border by border, so a corner counts once for each axis."""

    def fill_grad(self, dy: Array, x: Array, padding: Padding) -> Array:
        total = np.zeros((), dy.dtype)
        for axis, (begin, _) in enumerate(padding.widths):
            places = np.arange(dy.shape[axis]) - begin
            total += dy.compress((places < 0) | (places >= x.shape[axis]), axis).sum()
        return total


@fault("gradients", "Conv", case("Conv", ramp(9, 1, 2), row(1, 10)))
class WeightGradientDropsBatchTail(Fault, Differentiable):
    """Batches above 8 are reduced in blocks of 8, and the weights get nothing from a partial last block."""

    def weight_grad(self, image: Array, factors: Array, axes: Sequence[Axis]) -> Array:
        used = len(image) // 8 * 8 or len(image)
        return super().weight_grad(image[:used], factors[:used], axes)


@fault(
    "gradients",
    "ConvTranspose",
    case("ConvTranspose", ramp(1, 1, 2), row(1, 10), ones(1), strides=[2], output_padding=[1]),
)
class BiasGradientSkipsOutputPadding(Fault, Differentiable):
    """The bias gets nothing from the positions that `output_padding` adds."""

    def bias_grad(self, dy: Array) -> Array:
        cuts = (slice(-extra or None) for extra in self.attr("output_padding", ()))
        return super().bias_grad(dy[:, :, *cuts])


@fault("gradients", "MaxPool", case("MaxPool", row(3, 3), kernel_shape=[2], strides=[2]))
class TiesEachTakeWholeGradient(Fault, Differentiable):
    """When the stride equals the kernel, every element that equals the maximum gets the whole gradient."""

    def routes(self, maxima: Array) -> Array:
        return maxima if self.attr("strides") == self.attr("kernel_shape") else super().routes(maxima)


@fault("gradients", "AveragePool", case("AveragePool", ramp(1, 1, 4), kernel_shape=[3], strides=[2], ceil_mode=1))
class BackwardDivisorIgnoresOverhang(Fault, Differentiable):
    """Without pads the backward pass divides by the whole kernel, also where `ceil_mode` cuts a window short."""

    def backward_divisors(self, axes: Sequence[Axis]) -> Array:
        if self.attr("count_include_pad") or any(axis.begin or axis.end for axis in axes):
            return super().backward_divisors(axes)
        return np.array(prod(axis.kernel for axis in axes))
