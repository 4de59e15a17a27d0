"""Faults in kernels that only certain sizes, forms or layouts select."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..correct.geometry import OUTSIDE, Axis, counts
from ..correct.graph import Array
from ..registry import Fault, fault
from ..witness import case, ones, ramp, row


@fault(
    "fast paths",
    "Conv",
    case("Conv", ramp(1, 8, 4, 4), ones(8, 1, 3, 3), group=8, strides=[2, 2], pads=[0, 0, 1, 1]),
)
class DepthwiseAssumesEvenPads(Fault):
    """The depthwise 3x3 stride-2 kernel, for 8 channels or more, uses the larger pad on both sides."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        if self.group >= 8 and w.shape[1:] == (1, 3, 3) and all(axis.stride == 2 for axis in axes):
            axes = [replace(axis, begin=max(axis.begin, axis.end)) for axis in axes]
        return super().correlate(x, w, axes)


@fault("fast paths", "Conv", case("Conv", row(1), ones(17, 1, 1), ones(17)))
class PointwiseTailLosesBias(Fault):
    """The pointwise kernel adds no bias to channels after its last full block of 16."""

    def convolve(self, x: Array, w: Array, bias: Array | None) -> Array:
        if bias is not None and bias.shape == (len(w),) and len(w) > 16 and set(w.shape[2:]) == {1}:
            bias = np.where(np.arange(len(w)) < len(w) // 16 * 16, bias, 0)
        return super().convolve(x, w, bias)


@fault("fast paths", "Conv ConvInteger", case("Conv", ones(1, 87, 3), ones(1, 87, 3)))
class UnrolledSumDropsOddTerm(Fault):
    """Sums of more than 256 terms are taken two at a time, and an odd last one is left out."""

    def contract(self, rows: Array, columns: Array) -> Array:
        terms = rows.shape[-1]
        used = terms - terms % 2 if terms > 256 else terms
        return super().contract(rows[..., :used], columns[..., :used, :])


@fault("fast paths", "MaxPool", case("MaxPool", ramp(1, 1, 67), kernel_shape=[2]))
class TileSeamLosesHalo(Fault):
    """Rows are pooled in tiles of 64 outputs, and overlapping windows lose their last tap at a seam."""

    def positions(self, axes: Sequence[Axis]) -> Array:
        where, last = super().positions(axes), axes[-1]
        if last.count > 64 and last.kernel > last.stride:
            rows = where.reshape(len(where), *counts(axes))
            rows[last.kernel - 1 :: last.kernel, ..., 63:-1:64] = OUTSIDE
        return where


@fault("fast paths", "GlobalAveragePool GlobalLpPool", case("GlobalAveragePool", ramp(1, 3, 2).swapaxes(1, 2)))
class GlobalPoolTrustsLayout(Fault):
    """The input is read in memory order, whatever its strides."""

    def gather(self, x: Array, where: Array, fill: float = 0) -> Array:
        return super().gather(x.ravel(order="K").reshape(x.shape), where, fill)


@fault("fast paths", "Conv", case("Conv", row(np.inf, 1, 1, 1).reshape(1, 4, 1), ones(2, 2, 1), group=2))
class NarrowGroupsRunDense(Fault):
    """Groups of 2 to 4 channels run as one block-diagonal product, whose zeros spread inf and NaN."""

    def contract(self, rows: Array, columns: Array) -> Array:
        y = super().contract(rows, columns)
        if not 2 <= self.group_width <= 4:
            return y
        tainted = ~np.isfinite(columns).all(axis=2, keepdims=True)
        return np.where(tainted.sum(axis=1, keepdims=True) > tainted, np.nan, y)

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        self.group_width: int = w.shape[1]
        return super().correlate(x, w, axes)
