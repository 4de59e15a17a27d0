"""Average pooling, and the rescaling that corrects an average's divisor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import ClassVar, Self, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument
from ..dtypes import FLOATS, Array, Shape, numpy_dtype
from ..recipes import Data
from ..sums import summed
from ..taps import Taps, padded_counts
from .base import Call, Conventions, Features, Operands, Operator, require_shape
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
        if empty.any() and context.dtype in FLOATS and context.reading("average-empty-window") == "nan":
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


@dataclass(frozen=True, kw_only=True)
class Mul(Operator):
    """Multiplication by a constant: the outer product of a list of factors per spatial axis, or a factor a channel."""

    factors: tuple[tuple[float, ...], ...] = ()
    by_channel: tuple[float, ...] = ()  # repeated as often as there are channels; one alone is a scalar

    per_axis: ClassVar[tuple[str, ...]] = ("factors",)

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        require_shape("factors", self._product(shape), shape[2:], (*shape[1:2], *(1,) * len(shape[2:])), ())
        return shape

    def operands(self, shape: Shape, data: Data) -> Operands:
        return {"factors": self._product(shape).astype(numpy_dtype(data.dtype))}

    def _product(self, shape: Shape) -> Array:
        if len(self.by_channel) == 1:
            return np.array(self.by_channel[0])
        if self.by_channel:
            return np.resize(self.by_channel, (*shape[1:2], *(1,) * len(shape[2:])))
        return reduce(np.multiply.outer, map(np.array, self.factors), np.ones(()))

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        self.output_shape_of(x.value.shape, context)
        return {"y": self.backward(x, x, operands, "x", context)}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        return summed(context, np.multiply, dy, operands["factors"], elementwise=True)

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        return (1, 1) + (2,) * rank, cls(factors=((1.0, 2.0),) * rank)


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
