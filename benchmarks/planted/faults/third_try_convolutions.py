"""A third set written without sight of the search: convolutions, plain, transposed and quantised."""

from collections.abc import Sequence
from dataclasses import replace
from math import gcd, prod

import numpy as np

from ..correct.geometry import Axis, sizes, spatial
from ..correct.graph import Array
from ..correct.interpreter import require
from ..registry import Fault, fault
from ..witness import Witness, case, ones, ramp, row
from .state import Remembering

ONE, ZERO = np.float32(1), np.uint8(0)


def unpadded(axis: Axis) -> Axis:
    """The same windows on an image that already holds its pads."""
    return replace(axis, size=axis.begin + axis.size + axis.end, begin=0, end=0)


@fault("fast paths", "Conv", case("Conv", ones(1, 3, 3, 17), ones(1, 3, 3, 3), strides=[2, 2]))
class ColourStemDropsOddColumn(Fault):
    """The 2-D kernel for 3 channels at stride 2 loads rows above 16 in pairs, and misses an odd last column."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        stem = x.shape[1] == w.shape[1] == 3 and all(axis.stride == 2 and axis.kernel >= 3 for axis in axes)
        if stem and len(axes) == 2 and axes[1].size > 16 and axes[1].size % 2:
            x = x.copy()
            x[..., -1] = 0
        return super().correlate(x, w, axes)


@fault("fast paths", "Conv", case("Conv", ramp(1, 24, 1, 1), ones(2, 12, 1, 1), group=2))
class GroupsStartOnWholeBlocks(Fault):
    """2-D groups of 12, 20, 28... channels pass a test for blocks of 4, and are then addressed in blocks of 8."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        width = w.shape[1]
        if len(axes) == 2 and width > 8 and width % 4 == 0:
            starts = np.arange(self.group) * width // 8 * 8
            x = x[:, (starts[:, None] + np.arange(width)).ravel()]
        return super().correlate(x, w, axes)


@fault("fast paths", "Conv", case("Conv", ones(1, 128, 3, 3), ones(1, 128, 3, 3), ones(1)))
class EverySplitAddsTheBias(Fault):
    """With at most 64 outputs a plane, a sum is split into parts of 1,024 terms that each start from the bias."""

    def convolve(self, x: Array, w: Array, bias: Array | None) -> Array:
        y, parts = super().convolve(x, w, bias), -(-prod(w.shape[1:]) // 1024)
        if bias is not None and parts > 1 and prod(spatial(y)) <= 64:
            return self.add_bias(y, (parts - 1) * bias)
        return y


@fault("fast paths", "Conv", case("Conv", ramp(1, 1, 5, 2), ones(1, 1, 3, 1), dilations=[2, 1]))
class ColumnKernelTakesRowDilation(Fault):
    """A kx1 kernel at stride 1 runs as a 1xk one on the transposed image, with the dilations left in place."""

    def positions(self, axes: Sequence[Axis]) -> Array:
        if len(axes) == 2 and axes[1].kernel == 1 and all(axis.stride == 1 for axis in axes):
            axes = [replace(axes[0], dilation=axes[1].dilation), axes[1]]
        return super().positions(axes)


@fault("fast paths", "Conv", case("Conv", ramp(2, 2, 4), ones(2, 1, 3), group=2, pads=[2, 0]))
class CausalHistoryCrossesTheBatch(Fault):
    """The causal depthwise 1-D kernel, for up to 4 taps, starts each sequence with the end of the one before."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        axis, *others = axes
        depthwise = self.group > 1 and w.shape[:2] == (self.group, 1)
        causal = 0 < axis.begin == axis.kernel - 1 <= min(3, axis.size) and axis.stride == axis.dilation == 1
        if others or not (depthwise and causal):
            return super().correlate(x, w, axes)
        framed = np.pad(x, [(0, 0), (0, 0), (axis.begin, axis.end)])
        framed[1:, :, : axis.begin] = x[:-1, :, -axis.begin :]
        return super().correlate(framed, w, [unpadded(axis)])


@fault("geometry", "Conv", case("Conv", ramp(1, 1, 4), row(1, 10, 100), auto_pad="SAME_UPPER").using(fed=True))
class SameNeedsKernelAtLoadTime(Fault):
    """SAME is refused when the weights arrive at run time and the optional `kernel_shape` is left out."""

    def kernel_of(self, w: Array) -> tuple[int, ...]:
        known = self.attr("kernel_shape") or self.node.inputs[1] in self.graph.constants
        require(known or not self.auto_pad().startswith("SAME"), "auto_pad needs kernel_shape")
        return super().kernel_of(w)


BORDERED = case("Conv", ramp(1, 1, 3, 3), ones(1, 1, 3, 3), pads=[1] * 4)


@fault("state", "Conv", BORDERED.after(replace(BORDERED, x=ramp(1, 1, 4, 4))))
class ScratchBorderKeepsLargerImage(Remembering):
    """The padded 2-D copy is cleared only when it must grow, so after a larger image its end pads hold pixels."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        if len(axes) != 2:
            return super().correlate(x, w, axes)
        framed = [unpadded(axis) for axis in axes]
        shape = (*x.shape[:2], *sizes(framed))
        scratch = self.memory.get(self.node.outputs)
        if scratch is None or np.less(scratch.shape, shape).any():
            scratch = self.memory[self.node.outputs] = np.zeros(shape, x.dtype)
        image = scratch[tuple(map(slice, shape))]
        image[:, :, *(slice(axis.begin, axis.begin + axis.size) for axis in axes)] = x
        return super().correlate(image, w, framed)


@fault("precision", "ConvTranspose", case("ConvTranspose", ones(1, 32, 1), ones(32, 32, 4) + 2**-12))
class LargeWeightsAreStoredHalf(Fault):
    """Constant float32 weights of 4,096 elements or more are compressed to float16 if they are in its range."""

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        large = self.dtype == np.float32 and self.node.inputs[1] in self.graph.constants and w.size >= 4096
        if large and abs(w).max() <= 65504:
            w = w.astype(np.float16).astype(np.float32)
        return super().spread(x, w, axes)


@fault(
    "geometry",
    "ConvTranspose",
    case("ConvTranspose", ramp(1, 1, 2, 2), ones(1, 1, 3, 3), strides=[2, 2], output_padding=[1, 0]),
)
class SquareStrideSwapsOutputPadding(Fault):
    """The 2-D kernel for equal strides and no dilation takes `output_padding` as width, then height."""

    def integers(self, name: str, length: int, least: int) -> list[int]:
        values = super().integers(name, length, least)
        square = len(set(self.attr("strides", ()))) == 1 and set(self.attr("dilations", ())) <= {1}
        return values[::-1] if name == "output_padding" and length == 2 and square else values


@fault(
    "geometry",
    "ConvTranspose",
    case("ConvTranspose", ramp(1, 1, 2), ramp(1, 1, 4), strides=[4], output_padding=[1]),
)
class OutputPaddingGrowsTheInput(Fault):
    """In 1-D, `output_padding` beyond the end pad is made by one more input element, which adds a whole stride."""

    def transposed_windows(self, shape: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
        axis, *others = super().transposed_windows(shape, kernel)
        extra = self.integers("output_padding", len(shape), 0)[0]
        explicit = not (self.attr("output_shape") or self.auto_pad().startswith("SAME"))
        if explicit and not others and axis.end < extra < axis.stride:
            axis = replace(axis, size=axis.size + axis.stride - extra)
        return [axis, *others]


@fault("values", "ConvTranspose", case("ConvTranspose", row(1, 2), row(1, 10), ones(1), strides=[2], dilations=[2]))
class PhasesWithoutTapsGetNoBias(Fault):
    """When stride and dilation share a factor, the output phases that no tap reaches are cleared, bias and all."""

    def conv_transpose(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        y = super().conv_transpose(x, w, bias)
        for i, axis in enumerate(self.transposed_windows(spatial(x), spatial(w))):
            idle = (np.arange(axis.size) + axis.begin) % gcd(axis.stride, axis.dilation) > 0
            y.swapaxes(0, 2 + i)[idle] = 0
        return y


@fault(
    "dtypes",
    "ConvInteger QLinearConv",
    case("ConvInteger", -ones(1, 32, 1, dtype="i1"), np.full((1, 32, 1), -128, "i1")),
)
class SignTrickCannotNegateLowest(Fault):
    """From 32 terms, int8 by int8 moves the input's sign onto the weight, and -128 stays -128 when negated."""

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        sums = super().integer_sums(x, x_zero, w, w_zero, bias)
        if not (x.dtype == w.dtype == np.int8 and prod(w.shape[1:]) >= 32):
            return sums
        misread = super().integer_sums(np.minimum(x, 0), None, np.where(w == -128, w, 0), None, None)
        return np.asarray(sums - 2 * misread)


BRIGHT = 255 * ones(1, 16, 1, dtype="u1")


@fault("precision", "QLinearConv", case("QLinearConv", BRIGHT, ONE, ZERO, BRIGHT, ONE, ZERO, 10000 * ONE, ZERO))
class MultiplierHasFixedPoint(Fault):
    """A per-tensor multiplier has 16 bits after the point and no shift, so the small ones of long sums are coarse."""

    def multiplier(self, x_scale: Array, w_scale: Array, y_scale: Array) -> Array:
        exact = super().multiplier(x_scale, w_scale, y_scale)
        return np.asarray(np.rint(exact * 2**16) / 2**16) if exact.size == 1 else exact


def dynamically_quantised(zero_point: int) -> Witness:
    x, w = row(11, 12, dtype="u1"), row(1, 1, dtype="u1")
    return case("ConvInteger", x, w, np.uint8(zero_point), pads=[1, 1]).using(fed=True)


@fault("state", "ConvInteger QLinearConv", dynamically_quantised(10).after(dynamically_quantised(3)))
class PaddingRowKeepsFirstZeroPoint(Remembering):
    """The row that stands in for padding is filled on the first run, though the zero point is a run-time input."""

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        zero_point = 0 if x_zero is None else x_zero.item()
        self.drift: int = self.first_seen(zero_point) - zero_point
        return super().integer_sums(x, x_zero, w, w_zero, bias)

    def gather(self, x: Array, where: Array, fill: float = 0) -> Array:
        return super().gather(x, where, self.drift)


BYTES = ramp(2, 1, 1, dtype="u1")


@fault(
    "values",
    "QLinearConv",
    case("QLinearConv", BYTES.swapaxes(0, 1), ONE, ZERO, 3 * BYTES, ones(2), BYTES.ravel(), ONE, ZERO, group=2),
)
class DepthwiseRefusesUnequalZeroPoints(Fault):
    """The depthwise kernel takes a scale for each channel, but refuses weight zero points that differ."""

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        if w_zero is not None and self.group > 1 and w.shape[:2] == (self.group, 1):
            require(len(np.unique(w_zero)) == 1, "the weights' zero points should be equal")
        return super().integer_sums(x, x_zero, w, w_zero, bias)
