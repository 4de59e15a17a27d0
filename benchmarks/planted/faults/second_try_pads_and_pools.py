"""A second set written without sight of the search: Pad, the pools and the global pools."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ..correct.geometry import OUTSIDE, Axis
from ..correct.graph import Array
from ..correct.movement import Padding, reframe
from ..registry import Fault, fault
from ..witness import case, ints, ramp, row


@fault("fast paths", "Pad", case("Pad", ramp(3, 2), ints(1, 0, 0, 0), mode="reflect"))
class MergedInnerAxesGetMirrored(Fault):
    """Unpadded inner axes are merged into the last padded one, so a reflection at its start reverses them too."""

    def pad(self, x: Array, *args: Array | None) -> Array:
        y, padding = super().pad(x, *args), self.read_padding(x, *args)
        padded = [axis for axis, pair in enumerate(padding.widths) if any(pair)]
        if padding.mode != "reflect" or not padded:
            return y
        last = padded[-1]
        border = (*[slice(None)] * last, slice(max(padding.widths[last][0], 0)))
        y[border] = np.flip(y[border], tuple(range(last + 1, y.ndim)))
        return y


@fault("fast paths", "Pad", case("Pad", ramp(1, 4, 1, 1), ints(0, 2, 0, 0, 0, 2, 0, 0)))
class ChannelPadMovesWholePacks(Fault):
    """Where 4-D float32 channels come in fours before and after a constant pad, its start is rounded down to four."""

    def pad(self, x: Array, *args: Array | None) -> Array:
        padding = self.read_padding(x, *args)
        if x.ndim != 4 or x.dtype != np.float32 or padding.mode != "constant":
            return super().pad(x, *args)
        batch, (begin, end), *plane = padding.widths
        packed = x.shape[1] % 4 == (begin + end) % 4 == 0 and min(begin, end) >= 0
        lost = begin % 4 if packed else 0
        return reframe(x, [batch, (begin - lost, end + lost), *plane], padding.fill)


@fault("geometry", "Pad", case("Pad", ramp(3), ints(1, -1)))
class ShiftIsTakenForNoOp(Fault):
    """A Pad with constant widths is removed when it keeps the shape, though it may crop one end and pad the other."""

    def pad(self, x: Array, *args: Array | None) -> Array:
        y = super().pad(x, *args)
        constant = all(name in self.graph.constants for name in self.node.inputs[1:] if name)
        return x if constant and y.shape == x.shape else y


@fault("values", "Pad", case("Pad", ramp(1, 1, 1, 1, 1), ints(0, 0, 1, 1, 1, 0, 0, 0, 0, 0), mode="edge"))
class VolumeCornersStayBlank(Fault):
    """The 5-D edge kernel copies faces and edges, and leaves zero where three borders meet."""

    def pad(self, x: Array, *args: Array | None) -> Array:
        y, padding = super().pad(x, *args), self.read_padding(x, *args)
        if x.ndim == 5 and padding.mode == "edge" and y.size:
            depth, down, across = self.corners(x, padding)
            y[:, :, depth, down, across] = self.fill(None)
        return y

    def corners(self, x: Array, padding: Padding) -> tuple[Array, ...]:
        borders = []
        for size, (begin, end) in zip(x.shape[2:], padding.widths[2:], strict=True):
            places = np.arange(-begin, size + end)
            borders.append((places < 0) | (places >= size))
        return np.ix_(*borders)


@fault(
    "fast paths",
    "MaxPool AveragePool",
    case("MaxPool", ramp(1, 1, 3), kernel_shape=[3], strides=[3], pads=[1, 1]),
)
class LoneWindowTurnsGlobal(Fault):
    """One undilated window of the input's size becomes a global pool, even when pads shift it."""

    def pool_windows(self, x: Array) -> list[Axis]:
        axes = super().pool_windows(x)
        if all(axis.kernel == axis.size and axis.count == axis.dilation == 1 for axis in axes):
            return [replace(axis, begin=0, end=0) for axis in axes]
        return axes


@fault("values", "AveragePool", case("AveragePool", ramp(1, 1, 3), kernel_shape=[5], pads=[2, 2]))
class DivisorClipsOneEndOnly(Fault):
    """A window that leaves the input at both ends has only the taps before it taken off its divisor."""

    def divisors(self, axes: Sequence[Axis]) -> Array:
        if self.attr("count_include_pad"):
            return super().divisors(axes)
        divisors = np.ones(1, np.int64)
        for axis in axes:
            before, after = (axis.coordinates() < 0).sum(axis=0), (axis.coordinates() >= axis.size).sum(axis=0)
            divisors = np.outer(divisors, axis.kernel - np.where(before, before, after)).ravel()
        return divisors


@fault(
    "values", "MaxPool", case("MaxPool", row(0, 5, 5, 0).reshape(1, 1, 2, 2), kernel_shape=[2, 2]).using(indices=True)
)
class RowAndColumnWinApart(Fault):
    """In 2-D the winning row and column are found separately, so tied maxima can yield the index of neither."""

    def maxima(self, taps: Array, real: Array) -> Array:
        self.best: Array = super().maxima(taps, real)
        return self.best

    def indices(self, places: Array, shape: Sequence[int]) -> Array:
        kernel = self.attr("kernel_shape")
        if len(kernel) == 2:
            where = self.positions(self.windows(shape[2:], kernel))
            grid = self.best.reshape(*shape[:2], *kernel, where.shape[1])
            taps = grid.any(axis=3).argmax(axis=2) * kernel[1] + grid.any(axis=2).argmax(axis=2)
            places = np.where(places == OUTSIDE, places, where[taps, np.arange(where.shape[1])])
        return super().indices(places, shape)


@fault("values", "LpPool", case("LpPool", row(3, 4), kernel_shape=[2], pads=[1, 0]).using(opset=17))
class OldNormGoesThroughAverage(Fault):
    """Before opset 18, a sum of powers is the kernel's size times an average that does not count padding."""

    def gather(self, x: Array, where: Array, fill: float = 0) -> Array:
        taps = super().gather(x, where, fill)
        if self.graph.opset >= 18:
            return taps
        return np.asarray(taps * (len(where) / np.maximum((where != OUTSIDE).sum(axis=0), 1)), taps.dtype)


@fault("fast paths", "GlobalAveragePool", case("GlobalAveragePool", ramp(1, 1, 33, 33)))
class ChunkMeansWeighTheSame(Fault):
    """A plane is averaged in chunks of 1,024 and then over chunks, which overweights a short last one."""

    def mean(self, taps: Array, divisors: Array) -> Array:
        if taps.shape[2] <= 1024:
            return super().mean(taps, divisors)
        chunks = np.split(taps, range(1024, taps.shape[2], 1024), axis=2)
        return np.asarray(np.mean([chunk.mean(axis=2) for chunk in chunks], axis=0))


@fault("fast paths", "GlobalMaxPool", case("GlobalMaxPool", -ramp(1, 1, 7, 7)))
class MaskedLoadFeedsZeros(Fault):
    """Float32 planes above 32 end with a masked load of 8 lanes, whose zeros beat a plane of negative values."""

    def max_pool(self, x: Array) -> tuple[Array, ...]:
        (y,), size = super().max_pool(x), prod(x.shape[2:])
        return (np.where(y < 0, 0, y) if x.dtype == np.float32 and size > 32 and size % 8 else y,)
