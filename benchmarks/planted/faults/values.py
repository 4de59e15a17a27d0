"""Faults that give the right shape with wrong values in it, for particular data or attributes."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ..correct.geometry import Axis
from ..correct.graph import Array
from ..registry import Fault, fault
from ..witness import case, ints, ones, ramp, row


@fault("values", "MaxPool GlobalMaxPool", case("GlobalMaxPool", -np.inf * ones(1, 1, 2, 2)))
class MaximumStartsFinite(Fault):
    """In 2-D without indices, the running maximum starts at the lowest finite value."""

    def max_pool(self, x: Array) -> tuple[Array, ...]:
        y, *indices = super().max_pool(x)
        if x.ndim == 4 and not indices and x.dtype.kind not in "iu":
            y = np.where(y == -np.inf, np.nextafter(y, np.zeros_like(y)), y)
        return (y, *indices)


@fault("values", "Pad", case("Pad", ramp(3), ints(0, 5), mode="wrap"))
class WrapsOnlyOnce(Fault):
    """An end pad longer than the axis wraps once and then repeats the border."""

    def fold_back(self, mode: str, places: Array, size: int) -> Array:
        return super().fold_back(mode, np.minimum(places, 2 * size - 1) if mode == "wrap" else places, size)


@fault("values", "Pad", case("Pad", ramp(2), ints(1, 0), np.float32(-0.0)))
class NegativeZeroFillIsCleared(Fault):
    """A fill that compares equal to zero is written by clearing memory, which loses its sign."""

    def fill(self, value: Array | None) -> Array:
        fill = super().fill(value)
        return super().fill(None) if fill == 0 else fill


@fault(
    "values",
    "AveragePool",
    case(
        "AveragePool",
        ramp(1, 1, 5),
        kernel_shape=[2],
        strides=[2],
        auto_pad="SAME_UPPER",
        count_include_pad=1,
    ),
)
class AutomaticPadsAreNotCounted(Fault):
    """`count_include_pad` sees only the pads written in the attribute."""

    def counted_image(self, axis: Axis) -> Axis:
        return axis if self.auto_pad().startswith("SAME") else super().counted_image(axis)


@fault("values", "LpPool GlobalLpPool", case("LpPool", row(-3, 4), kernel_shape=[2], p=3))
class GeneralPowerKeepsSign(Fault):
    """The path for p above 2 takes no absolute value."""

    def powers(self, x: Array, p: float) -> Array:
        return x**p if p > 2 else super().powers(x, p)


@fault(
    "values",
    "MaxPool",
    case("MaxPool", ramp(1, 1, 2, 2, 2), kernel_shape=[1, 1, 2], storage_order=1).using(indices=True),
)
class ColumnMajorSwapsTwoAxes(Fault):
    """In 3-D, `storage_order=1` swaps height and width and leaves depth outermost."""

    def column_major(self, shape: Sequence[int]) -> Array:
        if len(shape) != 3:
            return super().column_major(shape)
        return np.arange(prod(shape)).reshape(shape[0], shape[2], shape[1]).swapaxes(1, 2).ravel()


@fault(
    "values",
    "ConvInteger QLinearConv",
    case(
        "ConvInteger",
        ramp(1, 2, 1, dtype="u1"),
        ramp(2, 1, 1, dtype="u1"),
        None,
        np.array([0, 1], "u1"),
        group=2,
    ),
)
class GroupsShareZeroPoints(Fault):
    """Every group uses the first group's per-channel weight zero points."""

    def centred(self, q: Array, zero_point: Array | None) -> Array:
        if zero_point is not None and zero_point.size > 1 and zero_point.size % self.group == 0:
            zero_point = np.tile(zero_point[: zero_point.size // self.group], self.group)
        return super().centred(q, zero_point)
