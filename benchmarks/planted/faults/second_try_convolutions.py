"""A second set written without sight of the search: convolutions, plain, transposed and quantised."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..correct.convolution import along
from ..correct.geometry import Axis
from ..correct.graph import Array
from ..registry import Fault, fault
from ..witness import case, ones, ramp, row

ONE, ZERO = np.float32(1), np.uint8(0)


@fault("fast paths", "Conv", case("Conv", ramp(1, 2, 3, 3), ones(4, 1, 3, 3), group=2))
class DepthMultiplierInterleaves(Fault):
    """The depthwise 3x3 kernel deals its filters to the channels in turn, which shows with several a channel."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        if w.shape[1:] != (1, 3, 3):
            return super().correlate(x, w, axes)
        dealt = np.argsort(np.arange(len(w)) % self.group, kind="stable")
        return super().correlate(x, w[dealt], axes)[:, np.argsort(dealt)]


@fault("fast paths", "Conv", case("Conv", ones(1, 16, 3, 7), ones(16, 16, 3, 3)))
class WinogradTilesAssumeSquare(Fault):
    """From 16 channels in and out, the plain 3x3 kernel lays as many 4x4 tiles across as down, and no more."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        y = super().correlate(x, w, axes)
        plain = self.group == 1 and all(axis.stride == axis.dilation == 1 for axis in axes)
        if plain and w.shape[2:] == (3, 3) and min(w.shape[:2]) >= 16:
            y[..., -(-axes[0].count // 4) * 4 :] = 0
        return y


@fault("fast paths", "Conv", case("Conv", ramp(2, 1, 4, 4), ones(1, 1, 2, 2), dilations=[2, 2]))
class SpaceToBatchMixesImages(Fault):
    """Equal 2-D dilations at stride 1 move phases into the batch, and put them back in the other order."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        y, rate = super().correlate(x, w, axes), axes[0].dilation
        if [(axis.stride, axis.dilation) for axis in axes] != [(1, rate)] * 2:
            return y
        images, _, down, across = np.ix_(*map(np.arange, y.shape))
        slots = (images * rate + down % rate) * rate + across % rate
        return np.take_along_axis(y, slots % max(len(y), 1), axis=0)


@fault("fast paths", "Conv", case("Conv", ramp(1, 1, 8, 5), ones(1, 1, 4, 4), strides=[4, 4]))
class PatchesAssumeWholeRows(Fault):
    """Unpadded 2-D patches of 4x4 or more are cut by a reshape that forgets the columns left over in each row."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        tiled = all(axis.kernel == axis.stride >= 4 and axis.dilation == 1 for axis in axes)
        if len(axes) == 2 and tiled and not any(axis.begin or axis.end for axis in axes):
            axes = [axes[0], replace(axes[1], size=axes[1].span(axes[1].count))]
        return super().correlate(x, w, axes)


@fault("geometry", "Conv", case("Conv", ramp(1, 1, 3, 2, 2), ones(1, 1, 1, 2, 2), strides=[2, 1, 1]))
class FramewiseKernelLosesDepthStride(Fault):
    """A 3-D kernel that is flat in depth alone runs as a 2-D one on consecutive frames, whatever the stride."""

    def positions(self, axes: Sequence[Axis]) -> Array:
        depth, *plane = axes
        if len(plane) == 2 and depth.kernel == 1 and all(axis.kernel > 1 for axis in plane):
            depth = replace(depth, stride=1)
        return super().positions([depth, *plane])


@fault("values", "Conv", case("Conv", row(1, 2), row(0, 0, 3).reshape(3, 1, 1), ramp(3)))
class SparseKernelSkipsPrunedFilters(Fault):
    """Constant pointwise weights that are two thirds zeros run sparse, and a filter of zeros gets no bias."""

    def convolve(self, x: Array, w: Array, bias: Array | None) -> Array:
        y = super().convolve(x, w, bias)
        sparse = self.node.inputs[1] in self.graph.constants and 3 * np.count_nonzero(w) <= w.size
        if sparse and set(w.shape[2:]) == {1}:
            y[:, ~w.any(axis=tuple(range(1, w.ndim)))] = 0
        return y


@fault("state", "ConvTranspose", case("ConvTranspose", ramp(1, 4, 1), ramp(4, 2, 1), group=2))
class PrepackingTransposesAcrossGroups(Fault):
    """Constant weights have their channel axes swapped as a whole when packed, not group by group."""

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        if self.node.inputs[1] in self.graph.constants and len(w) > self.group:
            packed = w.swapaxes(0, 1).reshape(self.group, w.shape[1], len(w) // self.group, *w.shape[2:])
            w = packed.swapaxes(1, 2).reshape(w.shape)
        return super().spread(x, w, axes)


@fault("fast paths", "ConvTranspose", case("ConvTranspose", ramp(1, 1, 2), ramp(1, 1, 7), strides=[3]))
class SubkernelsRoundDown(Fault):
    """A kernel of two strides or more, at a stride above 2, is split into equal phases and loses the rest."""

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        w = w.copy()
        for i, axis in enumerate(axes):
            if axis.dilation == 1 and axis.stride > 2 and axis.kernel >= 2 * axis.stride:
                w.swapaxes(0, 2 + i)[axis.kernel // axis.stride * axis.stride :] = 0
        return super().spread(x, w, axes)


@fault("geometry", "ConvTranspose", case("ConvTranspose", ramp(1, 1, 4), row(1, 10), pads=[2, 0]))
class ForwardRewriteCannotCrop(Fault):
    """At stride 1 it runs as a Conv, whose begin pad is held at 0 where the model's pad calls for a negative one."""

    def positions(self, axes: Sequence[Axis]) -> Array:
        if all(axis.stride == 1 for axis in axes):
            axes = [replace(axis, begin=min(axis.begin, axis.reach - 1)) for axis in axes]
        return super().positions(axes)


@fault("fast paths", "ConvTranspose", case("ConvTranspose", ramp(1, 2, 2), ramp(2, 1, 4), strides=[2], group=2))
class DepthwiseUpsamplerIsMirrored(Fault):
    """The depthwise kernel of twice the stride is not flipped, which bilinear weights would never show."""

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        depthwise = self.group > 1 and w.shape[:2] == (self.group, 1)
        if depthwise and all(axis.kernel == 2 * axis.stride > 2 for axis in axes):
            w = np.flip(w, tuple(range(2, w.ndim)))
        return super().spread(x, w, axes)


@fault(
    "values",
    "QLinearConv",
    case("QLinearConv", row(10, dtype="u1"), ONE, ZERO, ones(2, 1, 1, dtype="u1"), ramp(2) * 0.8, ZERO, ONE, ZERO),
)
class ChannelShiftsOnlyGoRight(Fault):
    """Per-channel multipliers are a fraction and a right shift, so one above 1 keeps only its fraction."""

    def multiplier(self, x_scale: Array, w_scale: Array, y_scale: Array) -> Array:
        exact = super().multiplier(x_scale, w_scale, y_scale)
        return np.where(exact > 1, np.frexp(exact)[0], exact) if exact.size > 1 else exact


@fault(
    "values",
    "ConvInteger QLinearConv",
    case("ConvInteger", ramp(1, 2, 2, dtype="i1"), ones(2, 1, 2, dtype="i1"), np.int8(-5), group=2, pads=[1, 0]),
)
class HoistedZeroPointReachesPadding(Fault):
    """The int8 depthwise kernel moves the zero point into the bias of constant weights, yet pads with raw zeros."""

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        sums = super().integer_sums(x, x_zero, w, w_zero, bias)
        constant = self.node.inputs[1 if self.node.op == "ConvInteger" else 3] in self.graph.constants
        if x_zero is None or x.dtype != np.int8 or not (constant and self.group == x.shape[1] > 1):
            return sums
        raw = super().integer_sums(x, None, w, w_zero, bias)
        filter_sums = self.centred(w, w_zero).sum(axis=tuple(range(1, w.ndim))).astype(np.int64)
        return np.asarray(raw - x_zero.item() * along(filter_sums, 1, raw))


@fault(
    "fast paths",
    "ConvInteger QLinearConv",
    case("ConvInteger", ramp(1, 1, 3, dtype="u1"), row(5, dtype="u1"), ZERO, np.uint8(2), strides=[2]),
)
class PointwiseCorrectionIsUnstrided(Fault):
    """With a 1x1 kernel, the input sums that correct for the weights' zero point are taken without the stride."""

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        sums = super().integer_sums(x, x_zero, w, w_zero, bias)
        if w_zero is None or set(w.shape[2:]) != {1}:
            return sums
        axes = self.windows(x.shape[2:], w.shape[2:])
        image, offsets = self.centred(x, x_zero), w - self.centred(w, w_zero)
        due = self.correlate(image, offsets, axes)
        taken = self.correlate(image, offsets, [replace(axis, stride=1) for axis in axes])
        return np.asarray(sums + (due - taken).astype(np.int64))


@fault(
    "precision",
    "ConvInteger",
    case("ConvInteger", 255 * ones(1, 259, 1, dtype="u1"), 255 * ones(1, 259, 1, dtype="u1")),
)
class IntegerSumsBorrowFloatKernel(Fault):
    """Ungrouped sums come from the float32 matrix product, which rounds those beyond 2**24."""

    def contract(self, rows: Array, columns: Array) -> Array:
        y = super().contract(rows, columns)
        return y.astype(np.float32) if self.group == 1 else y


@fault("state", "ConvInteger", case("ConvInteger", row(7, dtype="u1"), row(5, dtype="u1"), None, np.uint8(2)))
class OmittedZeroPointShiftsTheNext(Fault):
    """An omitted input is dropped from the list, so a lone weight zero point that fits is taken for the input's."""

    def conv_integer(self, x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None) -> Array:
        if x_zero is None and w_zero is not None and w_zero.size == 1 and w_zero.dtype == x.dtype:
            x_zero, w_zero = w_zero, None
        return super().conv_integer(x, w, x_zero, w_zero)
