"""A fourth set written without sight of the search: Pad, the pools and the global pools."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..correct.geometry import OUTSIDE, Axis
from ..correct.graph import Array
from ..correct.interpreter import require
from ..correct.movement import Padding
from ..registry import Fault, fault
from ..witness import case, ints, ones, ramp, row
from .precision import tensor_float


@fault("fast paths", "Pad", case("Pad", ramp(2**16 + 4), ints(2, 2), mode="reflect"))
class BorderSourcesAreSixteenBits(Fault):
    """Reflect and edge look up their borders in a uint16 table, which wraps on an axis longer than 65,536."""

    def fold_back(self, mode: str, places: Array, size: int) -> Array:
        sources = super().fold_back(mode, places, size)
        return sources if mode == "wrap" else np.where(places < size, sources, sources % 2**16)


@fault("values", "Pad", case("Pad", ramp(2), ints(1, 0), np.float32(-np.inf)))
class InfiniteFillDoesNotCompile(Fault):
    """A constant float32 fill is printed into the kernel's source, where an infinity is an unknown name."""

    def fill(self, value: Array | None) -> Array:
        fill = super().fill(value)
        constant = all(name in self.graph.constants for name in self.node.inputs[2:3])
        if constant and self.dtype == np.float32 and self.attr("mode", "constant") == "constant":
            require(not np.isinf(fill), "undeclared identifier 'inf'")
        return fill


@fault("values", "Pad", case("Pad", ramp(3), ints(1, 1), np.float32(0), mode="edge"))
class UnusedFillOverridesEdgeMode(Fault):
    """Edge mode with a `constant_value` input, which it should ignore, is imported as a constant pad."""

    def read_padding(
        self, x: Array, pads: Array | None = None, value: Array | None = None, axes: Array | None = None
    ) -> Padding:
        padding = super().read_padding(x, pads, value, axes)
        return replace(padding, mode="constant") if padding.mode == "edge" and value is not None else padding


@fault("geometry", "Pad", case("Pad", ramp(3), ints(0, 1), mode="wrap"))
class WrapSlicesFromMinusZero(Fault):
    """Constant wrap pads become slices, and with an end pad alone the slice from -0 prepends the whole axis."""

    def sources(self, mode: str, size: int, begin: int, end: int) -> Array:
        sliced = mode == "wrap" and self.node.inputs[1] in self.graph.constants
        return super().sources(mode, size, size if sliced and begin == 0 < end <= size else begin, end)


@fault(
    "geometry",
    "MaxPool AveragePool",
    case("MaxPool", ramp(1, 1, 4, 5), kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
)
class CeilModeIsJudgedByHeight(Fault):
    """For a square 2-D window and stride, `ceil_mode` is cleared as needless when the height divides evenly."""

    def windows(self, image: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
        axes = super().windows(image, kernel)
        square = len(axes) == 2 and len({(axis.kernel, axis.stride) for axis in axes}) == 1
        if square and axes[0].slack % axes[0].stride == 0 and axes[1].slack >= 0:
            self.node = replace(self.node, attrs=self.node.attrs | {"ceil_mode": 0})
        return super().windows(image, kernel)


@fault("fast paths", "MaxPool", case("MaxPool", ramp(1, 1, 9, 9), kernel_shape=[9, 9]))
class DoublingStopsAtPowerOfTwo(Fault):
    """Without indices, 2-D windows over 8 wide at stride 1 grow by doubling, and lack the last, overlapping step."""

    def positions(self, axes: Sequence[Axis]) -> Array:
        plain = len(axes) == 2 and all(axis.stride == axis.dilation == 1 for axis in axes)
        if plain and axes[1].kernel > 8 and not any(self.node.outputs[1:]):
            axes = [axes[0], replace(axes[1], kernel=1 << axes[1].kernel.bit_length() - 1)]
        return super().positions(axes)


@fault("precision", "AveragePool", case("AveragePool", ones(1, 8, 3, 3), kernel_shape=[3, 3], pads=[1] * 4))
class BorderReciprocalIsAnEstimate(Fault):
    """From 8 float32 channels, windows that padding cuts short use an unrefined 11-bit reciprocal of their count."""

    def mean(self, taps: Array, divisors: Array) -> Array:
        y = super().mean(taps, divisors)
        if self.dtype != np.float32 or taps.shape[1] < 8:
            return y
        return np.where(divisors < taps.shape[2], self.total(taps) * tensor_float(1 / divisors), y)


@fault(
    "values",
    "AveragePool",
    case("AveragePool", ramp(1, 1, 4), kernel_shape=[2], dilations=[2], pads=[1, 1], count_include_pad=1),
)
class PaddedDivisorCountsTheHoles(Fault):
    """A padded window with `count_include_pad` is divided by its extent, the holes of its dilation included."""

    def divisors(self, axes: Sequence[Axis]) -> Array:
        if self.attr("count_include_pad") and any(axis.begin or axis.end for axis in axes):
            axes = [replace(axis, kernel=axis.reach, dilation=1) for axis in axes]
        return super().divisors(axes)


@fault("values", "LpPool GlobalLpPool", case("LpPool", row(0, 0, 3, 4, dtype="f2"), kernel_shape=[2], strides=[2]))
class OverflowGuardDividesByZero(Fault):
    """Above p = 1, a float16 window is scaled by its largest magnitude first, so one of zeros gives NaN."""

    def total(self, terms: Array) -> Array:
        sums = super().total(terms)
        return np.where(sums == 0, np.nan, sums) if self.dtype == np.float16 and self.attr("p", 2) > 1 else sums


@fault("fast paths", "GlobalMaxPool", case("GlobalMaxPool", ramp(1, 1, 24, 24)))
class ReductionTreeDropsOddPartial(Fault):
    """Maxima of blocks of 256 are merged by halving their number, which leaves one out whenever that is odd."""

    def positions(self, axes: Sequence[Axis]) -> Array:
        where = super().positions(axes)
        blocks = np.arange(len(where)) // 256
        merged = np.unique(blocks)[:, None]
        while half := len(merged) // 2:
            merged = np.hstack([merged[:half], merged[half : 2 * half]])
        return np.where(np.isin(blocks, merged)[:, None], where, OUTSIDE)
