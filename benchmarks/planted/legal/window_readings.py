"""Other readings of the corners that ONNX leaves open in window geometry and pooling."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..correct import Correct
from ..correct.geometry import Axis
from ..correct.graph import Array
from ..registry import legal
from ..witness import case, ramp, row

SPARSE_SAME = case("MaxPool", ramp(1, 1, 4), kernel_shape=[1], strides=[4], auto_pad="SAME_UPPER")
OVERSIZED = case("MaxPool", ramp(1, 1, 2), kernel_shape=[3], strides=[2])
LONG_END_PAD = case("LpPool", ramp(1, 1, 2), kernel_shape=[2], pads=[0, 3], ceil_mode=1)


@legal(SPARSE_SAME)
class SameSkipsHalfRoundedDown(Correct):
    """When SAME's total pad is negative, the windows skip half of it."""

    def same_total(self, axis: Axis, count: int) -> int:
        return axis.span(count) - axis.size

    def same_begin(self, total: int) -> int:
        skips = total < 0 and self.node.op != "ConvTranspose"
        return -self.skipped(-total) if skips else super().same_begin(total)

    def skipped(self, unused: int) -> int:
        return unused // 2


@legal(SPARSE_SAME)
class SameSkipsHalfRoundedUp(SameSkipsHalfRoundedDown):
    """As its base, rounding the other way."""

    def skipped(self, unused: int) -> int:
        return unused - unused // 2


@legal(case("MaxPool", ramp(1, 1, 5), kernel_shape=[2], strides=[2], auto_pad="VALID", ceil_mode=1))
class ValidRoundsUp(Correct):
    """`ceil_mode` applies under VALID too."""

    def rounds_up(self) -> bool:
        return bool(self.attr("ceil_mode"))


@legal(OVERSIZED)
class OversizedKernelGivesEmpty(Correct):
    """A kernel larger than the padded input gives an empty output."""

    def oversized_count(self, axis: Axis) -> int:
        return super().oversized_count(axis) if self.node.op == "Col2Im" else 0


@legal(OVERSIZED)
class OversizedKernelGivesOne(Correct):
    """The output length truncates towards zero, so a slightly oversized kernel has one window."""

    def oversized_count(self, axis: Axis) -> int:
        truncates = -axis.stride < axis.slack < 0 and self.node.op != "Col2Im"
        return 1 if truncates else super().oversized_count(axis)


@legal(case("MaxPool", ramp(1, 1, 5), kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1).using(opset=21))
class KeepsWindowInEndPad(Correct):
    """A last window that starts in the end pad is dropped only where the operator's text says so."""

    def dropped_windows(self, axis: Axis, count: int) -> int:
        stated = self.graph.opset >= 22 and self.node.op != "LpPool"
        return super().dropped_windows(axis, count) if stated else 0


@legal(LONG_END_PAD)
class DropsEveryWindowInEndPad(Correct):
    """`ceil_mode` drops all the windows that start in the end pad."""

    def dropped_windows(self, axis: Axis, count: int) -> int:
        return max(count + (axis.size + axis.begin) // -axis.stride, 0)


@legal(LONG_END_PAD)
class SeveralWindowsInEndPadStay(Correct):
    """When several windows start in the end pad, `ceil_mode` gives as many as floor mode."""

    def ceil_count(self, axis: Axis) -> int:
        floor = axis.slack // axis.stride + 1
        return floor if floor > 1 and axis.starts_past_image(floor - 2) else super().ceil_count(axis)


@legal(case("AveragePool", ramp(1, 1, 3), kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1))
class DivisorCountsOverhang(Correct):
    """`count_include_pad` always divides by the whole kernel."""

    def counted_image(self, axis: Axis) -> Axis:
        return replace(axis, size=axis.span(axis.count), begin=0, end=0)


@legal(case("AveragePool", row(5), kernel_shape=[2], dilations=[2], pads=[1, 1]))
class EmptyAverageIsZero(Correct):
    """The average of no elements is 0."""

    def divisors(self, axes: Sequence[Axis]) -> Array:
        return np.asarray(np.maximum(super().divisors(axes), 1))


@legal(case("MaxPool", row(5), kernel_shape=[2], dilations=[2], pads=[1, 1]))
class EmptyMaximumIsZero(Correct):
    """The maximum of no elements is 0, at index -2."""

    def max_pool(self, x: Array) -> tuple[Array, ...]:
        axes = self.pool_windows(x)
        empty = (self.positions(axes) < 0).all(axis=0).reshape([axis.count for axis in axes])
        results = zip(super().max_pool(x), (0, -2), strict=False)
        return tuple(np.where(empty, np.array(free, y.dtype), y) for y, free in results)


@legal(case("MaxPool", row(np.nan, 1), kernel_shape=[2]))
class MaximumSkipsNan(Correct):
    """NaN wins only a window that holds nothing else."""

    def maxima(self, taps: Array, real: Array) -> Array:
        numbers = real & (taps == np.fmax.reduce(taps, axis=2, keepdims=True))
        return np.where(numbers.any(axis=2, keepdims=True), numbers, real)


@legal(case("MaxPool", row(-0.0, 0.0), kernel_shape=[2]))
class PositiveZeroWins(Correct):
    """+0 is larger than -0."""

    def break_tie(self, maxima: Array, taps: Array) -> Array:
        return super().break_tie(maxima * (2 - np.signbit(taps)), taps)


@legal(case("MaxPool", row(3, 3), kernel_shape=[2]).using(indices=True))
class LastTieWins(Correct):
    """Of equal maxima, the last is taken."""

    def break_tie(self, maxima: Array, taps: Array) -> Array:
        return np.asarray(maxima.shape[2] - 1 - maxima[:, :, ::-1].argmax(axis=2))


@legal(case("MaxPool", ramp(2, 2, 2), kernel_shape=[2], storage_order=1).using(indices=True))
class WholeTensorColumnMajor(Correct):
    """`storage_order=1` reverses the batch and channel axes along with the rest."""

    def indices(self, places: Array, shape: Sequence[int]) -> Array:
        if self.attr("storage_order") != 1:
            return super().indices(places, shape)
        table = self.column_major(shape).reshape(*shape[:2], int(np.prod(shape[2:])))
        return np.take_along_axis(table, places, axis=2)


@legal(case("Conv", np.zeros((1, 0, 2), "f4"), np.zeros((1, 0, 1), "f4")))
class RefusesEmptyImages(Correct):
    """A convolution or a pool refuses an input with no channels or no length."""

    def gather(self, x: Array, where: Array, fill: float = 0) -> Array:
        if 0 in x.shape[1:]:
            raise ValueError(f"an input of shape {x.shape} has no image")
        return super().gather(x, where, fill)
