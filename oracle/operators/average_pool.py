"""Average pooling."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import ClassVar, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument
from ..dtypes import FLOATS, Array, Shape
from ..sums import summed
from ..taps import Taps, padded_counts
from .base import Call, Conventions, Features, Operands
from .pool import AdaptivePool, GlobalPool, Pool, PoolOptions, SlidingPool


@dataclass(frozen=True, kw_only=True)
class Average(Pool):
    value_rule: ClassVar[str] = "average-value"

    def divisors(self, taps: Taps, shape: Shape, context: Context) -> Array:
        return taps.counts

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        shape = x.value.shape
        taps = self.taps(shape, context)
        divisors = self.divisors(taps, shape, context)
        empty = divisors == 0
        y = summed(context, partial(taps.reduce, np.add), x, divisor=divisors + empty)
        if np.count_nonzero(empty) and context.dtype in FLOATS and context.reading("average-empty-window") == "nan":
            y.replace(empty, np.nan)
        y.ignore(self.unchecked(shape, context))
        return {"y": y}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        taps = self.taps(x.value.shape, context)
        divisors = self.divisors(taps, x.value.shape, context)
        shares = 1 / (divisors + (divisors == 0)).reshape(-1)
        return summed(context, lambda y, share: taps.hand_out(share, y), dy, shares, roundings=3, elementwise=True)


@dataclass(frozen=True, kw_only=True)
class AveragePool(Average, SlidingPool):
    count_include_pad: bool = False
    divisor_override: int | None = None

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        self._require_divisor()
        return super().output_shape_of(shape, context)

    def divisors(self, taps: Taps, shape: Shape, context: Context) -> Array:
        self._require_divisor()
        if self.divisor_override is not None:
            return np.full(taps.lengths, self.divisor_override)
        if not self.count_include_pad:
            return taps.counts
        axes = self.axes(shape, context)
        if any(axis.overhang > 0 for axis in axes) and context.reading("overhang-divisor") == "clipped":
            return padded_counts(axes)
        return np.full(taps.lengths, prod(self.kernel))

    def _require_divisor(self) -> None:
        if self.divisor_override == 0:
            raise InvalidArgument("divisor-zero", "divisor_override=0")

    def features(self, shape: Shape, context: Context) -> Features:
        own = {"count_include_pad": self.count_include_pad, "divisor_override": self.divisor_override is not None}
        return super().features(shape, context) | own


@dataclass(frozen=True, kw_only=True)
class GlobalAveragePool(Average, GlobalPool):
    pass


@dataclass(frozen=True, kw_only=True)
class AdaptiveAveragePool(Average, AdaptivePool):
    pass


class AveragePoolOptions(PoolOptions, total=False):
    count_include_pad: bool
    divisor_override: int | None


def average_pool(x: Array, kernel: Sequence[int], **options: Unpack[AveragePoolOptions]) -> Array:
    """`y[n, c, i] = (sum over j of x[n, c, i * stride - begin + j * dilation]) / divisor`.

    The divisor counts the window's real elements, and with `count_include_pad` its declared pads too.
    """
    return Call(AveragePool, x, {}, kernel=kernel, **options).output()


def average_pool_grad(
    dy: Array, x: Array, kernel: Sequence[int], **options: Unpack[AveragePoolOptions]
) -> dict[str, Array]:
    """The gradient "x" of `sum(dy * average_pool(...))`: each real element of a window gets `dy / divisor`."""
    return Call(AveragePool, x, {}, kernel=kernel, **options).gradients(dy)


def global_average_pool(x: Array, **conventions: Unpack[Conventions]) -> Array:
    """`average_pool` with a kernel as large as the input."""
    return Call(GlobalAveragePool, x, {}, **conventions).output()


def adaptive_average_pool(x: Array, output_size: Sequence[int], **conventions: Unpack[Conventions]) -> Array:
    """The mean of `x[floor(i * n / m) : ceil((i + 1) * n / m)]`, for `m` outputs from `n` inputs on each axis."""
    return Call(AdaptiveAveragePool, x, {}, output_size=output_size, **conventions).output()


def adaptive_average_pool_grad(dy: Array, x: Array, **conventions: Unpack[Conventions]) -> dict[str, Array]:
    """The gradient "x" of `sum(dy * adaptive_average_pool(...))`. With one output an axis, the global pool's."""
    return Call(AdaptiveAveragePool, x, {}, output_size=np.shape(dy)[2:], **conventions).gradients(dy)
