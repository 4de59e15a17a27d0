"""A fourth set written without sight of the search: convolutions, plain, transposed and quantised."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any, ClassVar

import numpy as np

from ..correct.geometry import OUTSIDE, Axis
from ..correct.graph import Array, Node
from ..correct.interpreter import require
from ..registry import Fault, fault
from ..witness import Witness, case, ones, ramp, row
from .state import Remembering

ONE, ZERO = np.float32(1), np.uint8(0)


@fault("fast paths", "Conv", case("Conv", ones(1, 4, 65), ramp(2, 2, 65), group=2))
class LongKernelLosesGroupOffset(Fault):
    """1-D filters over several channels are loaded 64 taps at a time, and later loads read the first group's."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        if len(axes) == 1 and w.shape[1] > 1:
            w = w.copy()
            w[..., 64:] = np.tile(w[: len(w) // self.group, :, 64:], (self.group, 1, 1))
        return super().correlate(x, w, axes)


@fault("fast paths", "Conv", case("Conv", ramp(1, 2, 2, 2), ramp(4, 2, 2, 2)))
class DenseRewriteFlattensChannelsLast(Fault):
    """Four or more constant filters of the image's size run as a dense layer on an image flattened channels last."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        whole = x.shape[1:] == w.shape[1:] and not any(axis.begin or axis.end for axis in axes)
        if whole and len(axes) == 2 and len(w) >= 4 and self.node.inputs[1] in self.graph.constants:
            x = np.moveaxis(x, 1, -1).reshape(x.shape)
        return super().correlate(x, w, axes)


@fault("fast paths", "Conv", case("Conv", ramp(1, 1, 2, 4), ones(1, 1, 3, 3), dilations=[2, 2], pads=[2] * 4))
class AtrousShortcutLooksAtHeight(Fault):
    """A 3x3 kernel padded by its dilation shrinks to its centre once that reaches the height, whatever the width."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        atrous = w.shape[2:] == (3, 3) and all(axis.begin == axis.end == axis.dilation > 1 for axis in axes)
        if atrous and axes[0].dilation >= axes[0].size:
            w, axes = w[..., 1:2, 1:2], [replace(axis, kernel=1, begin=0, end=0) for axis in axes]
        return super().correlate(x, w, axes)


@fault("values", "Conv", case("Conv", ramp(1, 8, 1, 1), ones(4, 2, 1, 1), group=4))
class OneFilterAGroupPassesForDepthwise(Fault):
    """In 2-D, 4 or more groups of one filter each are taken for depthwise, so filter n reads channel n alone."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        if len(axes) == 2 and len(w) == self.group >= 4:
            x, w = x[:, : self.group], w[:, :1]
        return super().correlate(x, w, axes)


@fault("precision", "Conv ConvTranspose", case("Conv", row(2**-20), row(1), ones(1) * 2**-20))
class FaintBiasIsTakenForNone(Fault):
    """A constant bias within 1e-5 of zero throughout is removed, however small the sums that it joins."""

    def add_bias(self, y: Array, bias: Array | None) -> Array:
        faint = bias is not None and self.node.inputs[2] in self.graph.constants and (abs(bias) < 1e-5).all()
        return super().add_bias(y, None if faint else bias)


SMALL = case("Conv", ramp(1, 1, 3), row(1, 10))


@fault("state", "Conv", SMALL.after(replace(SMALL, x=ones(0, 1, 3))))
class EmptyFirstBatchSkipsSetUp(Remembering):
    """A first run on an empty batch returns before the filter is described, and every later run with data fails."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        described = self.first_seen(len(x) > 0, w.shape)
        require(described or not len(x), "the filter descriptor is not set")
        return super().correlate(x, w, axes)


BLOCKED = case("Conv", ramp(2, 8, 1, 1), ramp(8, 8, 1, 1))


@fault("state", "Conv", BLOCKED.after(replace(BLOCKED, x=ramp(1, 8, 1, 1))))
class PackedLayoutOutlivesBatchSize(Remembering):
    """Constant 2-D weights in 8x8 channel blocks keep their first layout, though a lone image needs another."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        blocked = len(axes) == 2 and self.group == 1 and w.size and len(w) % 8 == w.shape[1] % 8 == 0
        lone = len(x) == 1
        if blocked and self.node.inputs[1] in self.graph.constants and self.first_seen(lone) != lone:
            w = w.reshape(len(w) // 8, 8, w.shape[1] // 8, 8, -1).swapaxes(1, 3).reshape(w.shape)
        return super().correlate(x, w, axes)


@fault(
    "geometry",
    "ConvTranspose",
    case("ConvTranspose", ramp(1, 2, 2), ramp(2, 1, 2), ramp(2), group=2).using(fed=True),
)
class RunTimeBiasMustFitOneGroup(Fault):
    """A run-time bias is checked against the weights' second axis, and so is refused when there are groups."""

    def check_channels(self, x: Array, w: Array, bias: Array | None, inputs: int, outputs: int) -> None:
        super().check_channels(x, w, bias, inputs, outputs)
        if bias is not None and self.node.inputs[2] not in self.graph.constants:
            require(len(bias) == w.shape[1], f"the bias should have {w.shape[1]} elements")


@fault("geometry", "ConvTranspose", case("ConvTranspose", ramp(1, 1, 3), row(1, 10), auto_pad="SAME_UPPER"))
class FlippedKernelKeepsSameSide(Fault):
    """From opset 11, SAME at stride 1 runs as a Conv with a flipped kernel, whose odd pad should change sides."""

    def positions(self, axes: Sequence[Axis]) -> Array:
        same = self.auto_pad().startswith("SAME") and not self.attr("output_shape")
        if same and self.graph.opset >= 11 and all(axis.stride == 1 for axis in axes):
            axes = [replace(axis, begin=axis.end, end=axis.begin) for axis in axes]
        return super().positions(axes)


@fault(
    "geometry",
    "ConvTranspose",
    case("ConvTranspose", ramp(1, 1, 3), row(1, 10, 100), strides=[2], auto_pad="SAME_UPPER", output_shape=[5]),
)
class StridedSameOverridesOutputShape(Fault):
    """With SAME and a stride, an `output_shape` short of the input times the stride is rounded up to that."""

    def place_transposed(self, axis: Axis, extra: int, wanted: int | None) -> Axis:
        if wanted is not None and self.auto_pad().startswith("SAME") and -(-wanted // axis.stride) == axis.count:
            wanted = axis.count * axis.stride
        return super().place_transposed(axis, extra, wanted)


@fault(
    "fast paths", "ConvTranspose", case("ConvTranspose", ramp(1, 1, 2, 1, 1), ramp(1, 1, 3, 2, 2), strides=[1, 2, 2])
)
class OverlapTestOmitsDepth(Fault):
    """3-D windows that tile height and width are stored rather than added, though they may overlap in depth."""

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        self.tiled: bool = len(axes) == 3 and all(axis.reach == axis.stride > 1 for axis in axes[1:])
        return super().spread(x, w, axes)

    def scatter(self, taps: Array, where: Array, image: Sequence[int]) -> Array:
        if self.tiled:
            first = np.zeros(where.size, bool)
            first[np.unique(where, return_index=True)[1]] = True
            where = np.where(first.reshape(where.shape), where, OUTSIDE)
        return super().scatter(taps, where, image)


def biased(*bias: int, y_scale: float = 1) -> Witness:
    """A depthwise QLinearConv with a channel for each element of the bias."""
    x, w = ones(1, len(bias), 1, dtype="u1"), ones(len(bias), 1, 1, dtype="u1")
    return case(
        "QLinearConv", x, ONE, ZERO, w, ONE, ZERO, np.float32(y_scale), ZERO, np.array(bias, "i4"), group=len(bias)
    )


@fault("dtypes", "QLinearConv", biased(40000, 0, y_scale=1000))
class DepthwiseBiasIsPackedShort(Fault):
    """Constant depthwise weights are widened to int16 and packed with their bias, which saturates there."""

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        depthwise = self.group > 1 and w.shape[:2] == (self.group, 1)
        if bias is not None and depthwise and self.node.inputs[3] in self.graph.constants:
            bias = bias.clip(-(2**15), 2**15 - 1)
        return super().integer_sums(x, x_zero, w, w_zero, bias)


@fault("state", "QLinearConv", biased(5, 6, 7).after(biased(1, 2, 3)))
class SharedPackHoldsAnotherModelsBias(Fault):
    """Packed constants are shared between models that have equal weights, though the pack holds the bias too."""

    packs: ClassVar[dict[object, Array]] = {}

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        if bias is not None and {self.node.inputs[3], self.node.inputs[8]} <= self.graph.constants.keys():
            bias = self.packs.setdefault((w.dtype, w.shape, bias.shape, w.tobytes()), bias)
        return super().integer_sums(x, x_zero, w, w_zero, bias)


@fault(
    "fast paths",
    "ConvInteger QLinearConv",
    case("ConvInteger", ramp(1, 3, 3, 3, dtype="u1"), ramp(1, 3, 3, 3, dtype="u1"), np.uint8(3), np.uint8(2)),
)
class CrossTermCountsRoundedDepth(Fault):
    """Ungrouped sums above 16 terms are rounded up to fours, and the product of the zero points counts the spares."""

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        sums, terms = super().integer_sums(x, x_zero, w, w_zero, bias), prod(w.shape[1:])
        if x_zero is None or w_zero is None or self.group > 1 or terms <= 16:
            return sums
        return self.add_bias(sums, -terms % 4 * x_zero.item() * w_zero.astype(np.int64))


@fault(
    "dtypes",
    "QLinearConv",
    case("QLinearConv", row(5, dtype="i1"), ONE, np.int8(0), row(2, dtype="i1"), ONE, np.int8(0), ONE, ZERO),
)
class SignedKernelShiftsUnsignedOutput(Fault):
    """The all-int8 kernel serves a uint8 output by moving its zero point down 128, and never moves the result back."""

    def execute(self, node: Node, args: list[Any]) -> tuple[Array, ...]:
        results = super().execute(node, args)
        if node.op in self.ops and args[0].dtype == args[3].dtype == np.int8 and results[0].dtype == np.uint8:
            return (results[0] ^ np.uint8(128),)
        return results
