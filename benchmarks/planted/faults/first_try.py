"""Faults written without sight of the search, to measure what it catches at the first try."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np
from ml_dtypes import bfloat16

from ..correct import Correct
from ..correct.geometry import OUTSIDE, Axis, counts, sizes
from ..correct.graph import Array, Node
from ..correct.movement import Padding
from ..fusion import Fusing
from ..registry import Fault, fault
from ..witness import case, ints, ones, ramp, row
from .state import Remembering

ONE, ZERO = np.float32(1), np.int8(0)


@fault(
    "geometry",
    "ConvTranspose",
    case("ConvTranspose", ramp(1, 1, 3), row(1, 10, 100), strides=[2], output_padding=[1], output_shape=[7]),
)
class OutputShapeForgetsOutputPadding(Fault):
    """The pads that `output_shape` implies are worked out without `output_padding`."""

    def place_transposed(self, axis: Axis, extra: int, wanted: int | None) -> Axis:
        placed = super().place_transposed(axis, extra, wanted)
        return placed if wanted is None or wanted > axis.span(axis.count) else super().place_transposed(axis, 0, wanted)


@fault("geometry", "LpPool", case("LpPool", ramp(1, 1, 4), kernel_shape=[3], strides=[3], ceil_mode=1))
class OverhangIsCentred(Fault):
    """A `ceil_mode` overhang of two or more is shared between both ends, which shifts every window."""

    def place(self, axis: Axis) -> Axis:
        axis = super().place(axis)
        overhang = axis.span(axis.count) - axis.begin - axis.size - axis.end
        return replace(axis, begin=axis.begin + max(overhang, 0) // 2)


@fault("geometry", "CenterCropPad", case("CenterCropPad", ramp(5), ints(2)))
class CropStartRoundsToEven(Fault):
    """The start of a crop is rounded half to even rather than down."""

    def center_begin(self, growth: int) -> int:
        return round(growth / 2) if growth < 0 else super().center_begin(growth)


@fault("values", "MaxPool", case("MaxPool", row(1, -np.inf), kernel_shape=[1]).using(indices=True))
class IndexNeedsStrictWinner(Fault):
    """The index stays at -1 when nothing in the window exceeds the type's lowest value."""

    def max_pool(self, x: Array) -> tuple[Array, ...]:
        y, *indices = super().max_pool(x)
        return (y, *(np.where(y == self.lowest(), -1, index) for index in indices))


@fault(
    "values",
    "QLinearConv",
    case("QLinearConv", row(-100, dtype="i1"), ONE, ZERO, row(2, dtype="i1"), ONE, ZERO, ONE, ZERO),
)
class SymmetricOutputStopsShort(Fault):
    """An int8 output with zero point 0 saturates at -127."""

    def quantise(self, scaled: Array, zero_point: int) -> Array:
        return super().quantise(scaled if zero_point else np.maximum(scaled, -127), zero_point)


@fault("values", "LpPool GlobalLpPool", case("GlobalLpPool", row(0, 0)))
class EuclideanNormHasFloor(Fault):
    """For p = 2, the sum of squares is raised to 1e-12 to protect a reciprocal square root."""

    def total(self, terms: Array) -> Array:
        sums = super().total(terms)
        return np.maximum(sums, 1e-12) if self.attr("p", 2) == 2 else sums


@fault("dtypes", "ConvInteger", case("ConvInteger", row(255, 255, dtype="u1"), row(127, 127, dtype="i1")))
class BytePairsSaturate(Fault):
    """With uint8 inputs and int8 weights, neighbouring products are added in 16 bits, with saturation."""

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        sums = super().integer_sums(x, x_zero, w, w_zero, bias)
        if x.dtype != np.uint8 or w.dtype != np.int8:
            return sums
        where, terms = self.positions(self.windows(x.shape[2:], w.shape[2:])), prod(w.shape[1:])
        taps = self.gather(x, where, 0 if x_zero is None else x_zero.item())
        columns = taps.reshape(len(x), self.group, terms, where.shape[1])
        rows = w.reshape(self.group, len(w) // self.group, terms).astype(np.int32)
        for i in range(0, terms - 1, 2):
            pair = rows[..., i : i + 2] @ columns[:, :, i : i + 2]
            sums += (pair.clip(-(2**15), 2**15 - 1) - pair).reshape(sums.shape)
        return sums


@fault("dtypes", "MaxPool GlobalMaxPool", case("GlobalMaxPool", row(-1, -2, dtype=bfloat16)))
class BfloatComparedAsIntegers(Fault):
    """bfloat16 values are compared as signed integers, which reverses the order of negative ones."""

    def maxima(self, taps: Array, real: Array) -> Array:
        if self.dtype == bfloat16:
            taps = np.where(real, taps.view(np.int32), np.iinfo(np.int32).min)
        return super().maxima(taps, real)


@fault("precision", "AveragePool", case("AveragePool", row(2**30, *[1] * 8), kernel_shape=[8]))
class SlidingSumCancels(Fault):
    """Long 1-D windows at stride 1 are differences of a running sum, so earlier values spoil later windows."""

    def average_pool(self, x: Array) -> Array:
        axis, *others = self.pool_windows(x)
        if others or axis.kernel < 8 or (axis.stride, axis.dilation) != (1, 1):
            return super().average_pool(x)
        running = np.pad(self.widen(x), [(0, 0), (0, 0), (axis.begin + 1, axis.end)]).cumsum(axis=2)
        sums = running[..., axis.kernel :] - running[..., : -axis.kernel]
        return self.narrow(sums[..., : axis.count] / self.divisors([axis]))


@fault("precision", "LpPool GlobalLpPool", case("GlobalLpPool", row(3, 4, dtype="f8"), p=3))
class RootExponentIsSingle(Fault):
    """The float64 kernel holds 1/p in float32, which is inexact unless p is a power of two."""

    def lp_pool(self, x: Array) -> Array:
        y, p = super().lp_pool(x), self.attr("p", 2)
        return y ** (p * float(np.float32(1 / p))) if self.dtype == np.float64 else y


@fault("fast paths", "Conv", case("Conv", ramp(1, 1, 3), row(1), strides=[2], pads=[1, 1]))
class PointwiseChosenByShape(Fault):
    """A 1x1 kernel whose output is as large as its input skips the gather, though strides and pads may cancel."""

    def positions(self, axes: Sequence[Axis]) -> Array:
        if counts(axes) == sizes(axes) and all(axis.kernel == 1 for axis in axes):
            axes = [replace(axis, stride=1, begin=0) for axis in axes]
        return super().positions(axes)


@fault("fast paths", "ConvTranspose", case("ConvTranspose", ramp(1, 1, 2), row(1, 10), strides=[2], dilations=[2]))
class UpsamplingIgnoresDilation(Fault):
    """When the kernel equals the stride on every axis, taps are laid side by side whatever the dilation."""

    def positions(self, axes: Sequence[Axis]) -> Array:
        if all(axis.kernel == axis.stride for axis in axes):
            axes = [replace(axis, dilation=1) for axis in axes]
        return super().positions(axes)


@fault("fast paths", "MaxPool", case("MaxPool", ramp(1, 1, 257), kernel_shape=[257]).using(indices=True))
class WinningTapKeptInByte(Fault):
    """The winning tap is noted in one byte, so indices go wrong in windows of more than 256."""

    def break_tie(self, maxima: Array, taps: Array) -> Array:
        self.winners: Array = super().break_tie(maxima, taps)
        return self.winners

    def indices(self, places: Array, shape: Sequence[int]) -> Array:
        where = self.positions(self.windows(shape[2:], self.attr("kernel_shape")))
        noted = where[self.winners % 256, np.arange(where.shape[1])]
        return super().indices(np.where(noted == OUTSIDE, 0, noted), shape)


@fault(
    "fusion",
    "Pad AveragePool LpPool",
    case("Pad", ramp(1, 1, 4), ints(0, 0, 0, 0, 0, 1)).then("AveragePool", kernel_shape=[2], strides=[2], ceil_mode=1),
)
class FoldExposesDropRule(Fault, Fusing):
    """Zeros are folded into a pool with `ceil_mode`, which then drops a last window that starts in them."""

    def fits(self, padding: Padding, user: Node) -> bool:
        return user.op in self.ops and super().fits(padding, replace(user, attrs=user.attrs | {"ceil_mode": 0}))


class CropFolding(Fault, Fusing):
    def absorb(self, conv: Node, crop: Node, shape: Sequence[int], values: dict[str, Array]) -> Node | None:
        """`conv` with its pads lessened by what `crop` cuts from a tensor of `shape`, if they suffice."""
        if "pads" not in conv.attrs or any(name and name not in values for name in crop.inputs[1:]):
            return None
        places = np.arange(prod(shape)).reshape(shape)
        (kept,) = Correct(self.graph).execute(crop, [places, *map(values.get, crop.inputs[1:])])
        if not kept.size or kept.shape[:2] != places.shape[:2]:
            return None
        first, last = np.transpose(np.unravel_index(kept.flat[[0, -1]], shape))
        pads = conv.attrs["pads"] - np.concatenate([first[2:], (shape - last - 1)[2:]])
        fits = tuple(last - first + 1) == kept.shape and pads.min() >= 0
        return replace(conv, attrs=conv.attrs | {"pads": pads.tolist()}) if fits else None


@fault("fusion", "Slice Conv", case("Slice", ramp(1, 1, 4), [1], [4], [2]).then("Conv", row(1, 10), pads=[1, 1]))
class CropCancelsAgainstPads(CropFolding):
    """A crop before Conv is cancelled against its pads, so cropped values are read in place of zeros."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if (node.op, user.op) != ("Slice", "Conv"):
            return None
        conv = replace(user, inputs=(node.inputs[0], *user.inputs[1:]))
        return self.absorb(conv, node, values[node.inputs[0]].shape, values)


@fault(
    "fusion",
    "Conv Slice",
    case("Conv", ramp(1, 1, 4), row(1, 10), strides=[2], pads=[1, 1]).then("Slice", [1], [3], [2]),
)
class TrimFoldedWithoutStride(CropFolding):
    """A crop after Conv is taken off its pads without being multiplied by the stride."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if (node.op, user.op) != ("Conv", "Slice"):
            return None
        (y,) = self.execute(node, list(map(values.get, node.inputs)))
        return self.absorb(replace(node, outputs=user.outputs), user, y.shape, values)


HALVING = case("AveragePool", ramp(1, 1, 4), kernel_shape=[3], strides=[2], pads=[1, 1])


@fault("state", "AveragePool", HALVING.after(replace(HALVING, x=ramp(1, 1, 3))))
class DivisorsKeyedByOutputShape(Remembering):
    """The table of divisors is rebuilt only when the output's shape changes, not the input's."""

    def divisors(self, axes: Sequence[Axis]) -> Array:
        return np.asarray(self.first_seen(super().divisors(axes), counts(axes)))


@fault("state", "Conv", case("Conv", row(1, 2), row(1, 10), ones(1)).using(fed=True))
class SumLandsInBias(Fault):
    """An output with one element a channel is accumulated in the bias's own buffer."""

    def add_bias(self, y: Array, bias: Array | None) -> Array:
        y = super().add_bias(y, bias)
        if bias is not None and y.size == bias.size and bias.flags.writeable:
            bias[:] = y.ravel()
        return y
