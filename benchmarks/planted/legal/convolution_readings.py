"""Other readings of the corners that ONNX leaves open in convolutions."""

from collections.abc import Sequence

import numpy as np

from ..correct import Correct
from ..correct.geometry import Axis
from ..correct.graph import Array
from ..correct.interpreter import require
from ..registry import legal
from ..witness import Witness, case, ramp, row


def transposed(**attrs: object) -> Witness:
    """A ConvTranspose whose full output has 7 elements."""
    return case("ConvTranspose", ramp(1, 1, 3), row(1, 10, 100), strides=[2], **attrs)


ONE, ZERO = np.float32(1), np.uint8(0)
HALVES = case("QLinearConv", row(1, 3, dtype="u1"), ONE, ZERO, row(1, dtype="u1"), ONE, ZERO, 2 * ONE, np.uint8(1))


@legal(case("Conv", ramp(1, 1, 3), row(np.inf, 1, 1), pads=[1, 1]))
class PaddingTapsAreSkipped(Correct):
    """Padding is never multiplied, so it does not turn an infinite weight into NaN."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        self.real = np.tile(self.positions(axes) >= 0, (w.shape[1], 1))
        return super().correlate(x, w, axes)

    def contract(self, rows: Array, columns: Array) -> Array:
        if self.node.op != "Conv" or np.isfinite(rows).all():
            return super().contract(rows, columns)
        products = (rows[:, i, :, None] * columns for i in range(rows.shape[1]))
        return np.stack([self.total(np.where(self.real, terms, 0)) for terms in products], axis=2)


@legal(transposed(auto_pad="SAME_UPPER").using(opset=10))
class OldTransposeSplit(Correct):
    """Before opset 11, the odd unit is cropped from the other side."""

    def transposed_begin(self, total: int) -> int:
        begin = super().transposed_begin(total)
        return total - begin if self.graph.opset < 11 and total > 0 else begin


@legal(transposed(output_shape=[9]))
class TransposeExtendsAtEnd(Correct):
    """An output longer than the full result has all its extra elements last."""

    def transposed_begin(self, total: int) -> int:
        return super().transposed_begin(max(total, 0))


@legal(case("ConvTranspose", ramp(1, 1, 3), row(1), strides=[3], auto_pad="SAME_UPPER"))
class TransposeSameNeverExtends(Correct):
    """SAME stops at the full result when the kernel is shorter than the stride."""

    def transposed_same_size(self, axis: Axis, full: int) -> int:
        return min(super().transposed_same_size(axis, full), full)


@legal(transposed(output_shape=[9]))
class RefusesLongOutputShape(Correct):
    """An `output_shape` two or more beyond the full result is refused."""

    def transposed_begin(self, total: int) -> int:
        require(total > -2 or not self.attr("output_shape"), "output_shape exceeds the full result")
        return super().transposed_begin(total)


@legal(case("ConvTranspose", ramp(1, 1, 3), row(1, 10), dilations=[2], output_padding=[1]))
class OutputPaddingBelowStride(Correct):
    """`output_padding` is bounded by the stride alone."""

    def output_padding_limit(self, axis: Axis) -> int:
        return axis.stride


@legal(transposed(pads=[4, 3]))
class RefusesConsumedOutput(Correct):
    """Pads that leave no output are refused."""

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        require(all(axis.size for axis in axes), "the pads leave no output")
        return super().spread(x, w, axes)


@legal(HALVES)
class ZeroPointBeforeRounding(Correct):
    """The output's zero point is added first, which moves ties when it is odd."""

    def quantise(self, scaled: Array, zero_point: int) -> Array:
        return np.asarray(np.rint(scaled + zero_point))


@legal(HALVES)
class TiesAwayFromZero(Correct):
    """Ties round away from zero."""

    def quantise(self, scaled: Array, zero_point: int) -> Array:
        return np.asarray(np.trunc(scaled + np.copysign(0.5, scaled)) + zero_point)
