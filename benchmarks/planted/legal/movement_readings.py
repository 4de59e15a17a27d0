"""Other readings of the corners that ONNX leaves open in Pad and MaxUnpool."""

from math import prod

import numpy as np

from ..correct import Correct
from ..correct.graph import Array
from ..correct.interpreter import require, zero
from ..correct.movement import reframe
from ..registry import legal
from ..witness import case, ints, ones, ramp, row


@legal(case("Pad", ramp(4), ints(-2, 2), mode="reflect"))
class PadsBeforeCropping(Correct):
    """Padding comes first, except that wrap crops first whenever that leaves something."""

    def sources(self, mode: str, size: int, begin: int, end: int) -> Array:
        if mode == "wrap" and size + min(begin, 0) + min(end, 0) > 0:
            return super().sources(mode, size, begin, end)
        return self.fold_back(mode, np.arange(-begin, size + end), size)


@legal(case("Pad", ramp(3), ints(3, 0), mode="reflect"))
class ReflectsOnlyOnce(Correct):
    """A reflection as long as what is left of the axis is refused."""

    def fold_back(self, mode: str, places: Array, size: int) -> Array:
        within = ((places > -size) & (places < 2 * size - 1)).all()
        require(mode != "reflect" or within, f"cannot reflect that far on an axis of {size}")
        return super().fold_back(mode, places, size)


@legal(case("Pad", ramp(2), ints(1, 0), ones(1)))
class FillMustBeScalar(Correct):
    """A fill with one element is refused unless its rank is 0."""

    def fill(self, value: Array | None) -> Array:
        require(value is None or value.ndim == 0, "constant_value is no scalar")
        return super().fill(value)


@legal(case("MaxUnpool", ramp(1, 1, 1, 1), 3 * ones(1, 1, 1, 1, dtype="i8"), ints(1, 1, 3, 3), kernel_shape=[2, 2]))
class UnpoolIndexesNaturalShape(Correct):
    """Indices that fit the natural shape are flat in it, and a larger `output_shape` pads the result."""

    def max_unpool(self, x: Array, indices: Array, output_shape: Array | None = None) -> Array:
        y, natural = super().max_unpool(x, indices, output_shape), self.unpooled_shape(x)
        growth = [(0, wanted - size) for wanted, size in zip(y.shape, natural, strict=True)]
        # `output_shape` cancels `pads`, so a node with both has no agreed natural shape.
        if any(self.attr("pads", ())) or min(growth) < (0, 0) or (indices >= prod(natural)).any():
            return y
        return reframe(super().max_unpool(x, indices), growth, zero(x.dtype))


@legal(case("MaxUnpool", row(5, 6), row(0, 2, dtype="i8"), ints(1, 1, 3), kernel_shape=[2], strides=[2]))
class UnpoolRefusesSmallShape(Correct):
    """An `output_shape` below the natural one is refused."""

    def max_unpool(self, x: Array, indices: Array, output_shape: Array | None = None) -> Array:
        y = super().max_unpool(x, indices, output_shape)
        require(np.greater_equal(y.shape, self.unpooled_shape(x)).all(), "output_shape is too small")
        return y


@legal(case("MaxUnpool", row(5, 6), row(1, 1, dtype="i8"), kernel_shape=[2]))
class UnpoolFirstWriterWins(Correct):
    """Of values with the same index, the first is kept."""

    def unpool(self, values: Array, indices: Array, y: Array) -> Array:
        return super().unpool(values[::-1], indices[::-1], y)
