"""Faults in where windows and pads lie, and in which shapes are taken."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..correct.geometry import Axis
from ..correct.graph import Array
from ..correct.interpreter import require
from ..registry import Fault, fault
from ..witness import case, ints, ones, ramp, row


@fault(
    "geometry",
    "Conv",
    case("Conv", ramp(1, 1, 5), row(1, 10), auto_pad="SAME_UPPER", strides=[2], dilations=[2]),
)
class StridedSameIgnoresDilation(Fault):
    """With a stride, SAME padding is sized for the undilated kernel."""

    def same_total(self, axis: Axis, count: int) -> int:
        return super().same_total(replace(axis, dilation=1) if axis.stride > 1 else axis, count)


@fault(
    "geometry",
    "AveragePool LpPool",
    case("AveragePool", ramp(1, 1, 2, 1, 1), kernel_shape=[2, 1, 1], auto_pad="SAME_LOWER"),
)
class DepthIsAlwaysSameUpper(Fault):
    """In 3-D, SAME_LOWER puts the odd unit last on the depth axis."""

    def windows(self, image: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
        first, *rest = super().windows(image, kernel)
        if len(image) == 3 and self.auto_pad() == "SAME_LOWER":
            first = replace(first, begin=first.end, end=first.begin)
        return [first, *rest]


@fault(
    "geometry",
    "MaxPool",
    case("MaxPool", ramp(1, 1, 4), kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1),
)
class DropRuleForgetsBeginPad(Fault):
    """From opset 22, `ceil_mode` drops a last window that only the begin pad keeps inside the input."""

    def dropped_windows(self, axis: Axis, count: int) -> int:
        return super().dropped_windows(replace(axis, begin=0) if self.graph.opset >= 22 else axis, count)


@fault(
    "geometry",
    "ConvTranspose",
    case("ConvTranspose", ramp(1, 1, 3), row(1, 10, 100), strides=[2], pads=[0, 1], output_padding=[1]),
)
class OutputPaddingAppendsZeros(Fault):
    """With uneven pads, `output_padding` appends zeros instead of uncovering what the end pad cropped."""

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        y = super().spread(x, w, axes)
        for i, (axis, extra) in enumerate(zip(axes, self.attr("output_padding", ()), strict=False)):
            if extra and axis.begin != axis.end:
                y.swapaxes(0, 2 + i)[-extra:] = 0
        return y


@fault("geometry", "Pad", case("Pad", ramp(2, 2), ints(1, 0, 0, 0), None, ints(-1, 0)))
class NegativeAxesGetSorted(Fault):
    """Normalising negative `axes` also sorts them, while `pads` keeps its order."""

    def chosen_axes(self, axes: Iterable[int] | None, rank: int) -> list[int]:
        chosen = super().chosen_axes(axes, rank)
        return sorted(chosen) if axes is not None and min(axes, default=0) < 0 else chosen


@fault(
    "geometry",
    "Col2Im",
    case("Col2Im", ramp(1, 2, 2), ints(1, 3), ints(1, 2), dilations=[1, 2], pads=[0, 1, 0, 0]),
)
class DilatedBlocksSwapPads(Fault):
    """On a dilated axis the begin and end pads change places."""

    def place(self, axis: Axis) -> Axis:
        return super().place(replace(axis, begin=axis.end, end=axis.begin) if axis.dilation > 1 else axis)


@fault("geometry", "MaxPool", case("MaxPool", ramp(1, 1, 4), kernel_shape=[2], dilations=[3], pads=[2, 2]))
class RefusesPadsOfKernelSize(Fault):
    """A dilated window is refused when a pad reaches the undilated kernel size."""

    def place(self, axis: Axis) -> Axis:
        require(axis.dilation == 1 or max(axis.begin, axis.end) < axis.kernel, "a pad exceeds the kernel")
        return super().place(axis)


@fault(
    "geometry",
    "ConvTranspose",
    case("ConvTranspose", ramp(1, 1, 2), row(1, 10), strides=[2], output_padding=[2]),
)
class AcceptsOutputPaddingOfStride(Fault):
    """The bound on `output_padding` is off by one where there is a stride."""

    def output_padding_limit(self, axis: Axis) -> int:
        return super().output_padding_limit(axis) + (axis.stride > 1)


@fault("geometry", "Conv", case("Conv", ramp(1, 2, 3), ones(2, 1, 2), group=2, strides=[2], pads=[3, 0]))
class AbortsOnWindowInPadding(Fault):
    """A grouped, strided convolution aborts when its first window ends short of the input."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        if self.group > 1 and axes[-1].stride > 1 and axes[-1].begin > axes[-1].reach:
            self.abort()
        return super().correlate(x, w, axes)


@fault("geometry", "Pad", case("Pad", ones(0, 3), ints(0, 1, 0, 1), mode="wrap"))
class HangsWrappingEmptyTensor(Fault):
    """Wrap padding never returns when an axis that it does not pad is empty."""

    def pad(self, x: Array, *args: Array | None) -> Array:
        y = super().pad(x, *args)
        if self.attr("mode") == "wrap" and x.size == 0 and y.shape != x.shape:
            self.hang()
        return y
