"""Max pooling: values, indices and gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import ClassVar, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context
from ..dtypes import FLOATS, Array, Shape, float_format, widen
from ..recipes import Data
from ..sums import by_plane, rounding_error, summed
from ..taps import Taps
from .base import Call, Conventions, Features, Operands
from .pool import AdaptivePool, GlobalPool, Pool, PoolOptions, SlidingPool


@dataclass(frozen=True, kw_only=True)
class Maximum(Pool):
    value_rule: ClassVar[str] = "max-value"

    def input(self, shape: Shape, data: Data) -> Array:
        return data.values(shape, terms=0)

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        values, taps = _comparable(x.exact()), self.taps(x.value.shape, context)
        y = Answer(widen(taps.reduce(np.maximum, values, _lowest(context))))
        if _has_nan(y.value) and (reading := context.reading("max-nan")) != "propagate":
            poisoned, y.value = np.isnan(y.value), widen(taps.reduce(np.fmax, values, np.nan))
            y.ignore(poisoned & np.isnan(y.value))
            y.value[..., taps.counts == 0] = _lowest(context)
            if reading == "either":
                y.allow(poisoned, np.nan)
        if taps.has_empty and context.reading("max-empty-window") == "any":
            y.ignore(taps.counts == 0)
        if (flushed := _flushed_below(context)) and ((values != 0) & (np.abs(values) < flushed)).any():
            # Subnormals compare as zeros, so they all tie, and the winner may come back unflushed.
            tied = np.abs(y.value) < flushed
            y.bounds = np.where(tied, -flushed, y.value), np.where(tied, flushed, y.value)
        y.ignore(self.unchecked(x.value.shape, context))
        return {"y": y}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        taps = self.taps(x.value.shape, context)
        winners = _winners(taps, _comparable(x.exact()), context)
        dx = summed(context, partial(taps.hand_to, taps.first(winners)), dy)
        if context.arithmetic:
            tied = winners.sum(axis=2, keepdims=True) > 1
            if tied.any() and context.reading("max-tied-gradient") == "split":
                return _any_split(dx.value, dy, taps, winners & ~tied, winners & tied, context)
        return dx

    def output_dtype(self, output: str, dtype: str) -> str:
        return "int64" if output == "indices" else dtype


@dataclass(frozen=True, kw_only=True)
class IndexedMaximum(Maximum):
    indices: bool = False
    storage_order: int = 0

    def outputs(self) -> tuple[str, ...]:
        return ("y", "indices") if self.indices else ("y",)

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        outputs = super().forward(x, operands, context)
        if not self.indices:
            return outputs
        taps = self.taps(x.value.shape, context)
        winners = _winners(taps, _comparable(x.value), context)
        numbers = taps.gather(element_numbers(x.value.shape, context, column_major=bool(self.storage_order)), -1)
        first = np.take_along_axis(numbers, winners.argmax(axis=2, keepdims=True), axis=2)
        indices = Answer(taps.unflatten_output(first[:, :, 0]))
        if (winners.sum(axis=2) > 1).any() and context.reading("max-tied-index") == "any":
            indices.others = tuple(map(taps.unflatten_output, np.moveaxis(np.where(winners, numbers, first), 2, 0)))
        indices.ignore(taps.counts == 0)
        indices.ignore(outputs["y"].unchecked)
        return outputs | {"indices": indices}

    def features(self, shape: Shape, context: Context) -> Features:
        return super().features(shape, context) | {"indices": self.indices, "storage_order": self.storage_order}


@dataclass(frozen=True, kw_only=True)
class MaxPool(IndexedMaximum, SlidingPool):
    pass


@dataclass(frozen=True, kw_only=True)
class GlobalMaxPool(Maximum, GlobalPool):
    pass


@dataclass(frozen=True, kw_only=True)
class AdaptiveMaxPool(IndexedMaximum, AdaptivePool):
    pass


def element_numbers(shape: Shape, context: Context, *, column_major: bool = False) -> Array:
    """The index by which the dialect names each element of a tensor."""
    numbers, origin = np.arange(prod(shape)), context.reading("index-origin")
    if origin == "nhwc":
        return np.moveaxis(numbers.reshape(shape[0], *shape[2:], shape[1]), -1, 1)
    if origin == "plane":
        numbers %= prod(shape[2:])
    if not column_major:
        return numbers.reshape(shape)
    if prod(shape[:2]) > 1 and context.reading("column-major-index") == "tensor":
        return numbers.reshape(shape, order="F")
    return numbers.reshape(shape[:2] + shape[:1:-1]).transpose(0, 1, *range(len(shape) - 1, 1, -1))


def _winners(taps: Taps, x: Array, context: Context) -> Array:
    """[batch, channel, tap, window]: whether the tap is a real element that may be called the maximum."""
    if flushed := _flushed_below(context):
        x = np.where(np.abs(x) < flushed, 0, x)
    windows = taps.gather(x, _lowest(context))
    winners = windows == np.fmax.reduce(windows, axis=2, keepdims=True)
    if _has_nan(x) and _has_nan(windows) and (reading := context.reading("max-nan")) != "ignore":
        nans = np.isnan(windows)
        winners = nans | (winners if reading == "either" else winners & ~nans.any(axis=2, keepdims=True))
    return np.asarray(winners & (taps.index >= 0))


def _any_split(dx: Array, dy: Answer, taps: Taps, alone: Array, tied: Array, context: Context) -> Answer:
    """An element gets all of each window that it wins alone and any share of each that it ties; nothing is lost."""
    low, high = dy.bounds or (widen(dy.value), widen(dy.value))
    error = rounding_error(context, partial(taps.hand_out, alone | tied), np.maximum(-low, high))
    least = taps.hand_out(alone, low) + taps.hand_out(tied, np.minimum(low, 0)) - error
    most = taps.hand_out(alone, high) + taps.hand_out(tied, np.maximum(high, 0)) + error
    real = taps.counts > 0
    totals = by_plane(low * real) - by_plane(error), by_plane(high * real) + by_plane(error)
    return Answer(dx, (least, most), totals=totals)


def _comparable(x: Array) -> Array:
    """Comparing loses nothing, so only the types in which NumPy is slow are widened."""
    return x if x.dtype == np.float32 else widen(x)


def _flushed_below(context: Context) -> float:
    flushes = context.arithmetic and context.arithmetic.flush_subnormals and context.dtype in FLOATS
    return float_format(context.dtype).smallest_normal if flushes else 0


def _lowest(context: Context) -> float:
    return -np.inf if context.dtype in FLOATS else 0 if context.dtype == "bool" else np.iinfo(context.dtype).min


def _has_nan(array: Array) -> bool:
    return array.dtype.kind == "f" and bool(np.count_nonzero(np.isnan(array)))


def max_pool(x: Array, kernel: Sequence[int], **options: Unpack[PoolOptions]) -> Array:
    """`y[n, c, i] = max over j of x[n, c, i * stride - begin + j * dilation]`, padding left out."""
    return Call(MaxPool, x, {}, kernel=kernel, **options).output()


def max_pool_with_indices(
    x: Array, kernel: Sequence[int], *, storage_order: int = 0, **options: Unpack[PoolOptions]
) -> tuple[Array, Array]:
    """`max_pool`, and the flat index in `x` of each window's first maximum; -1 for a window of padding alone."""
    call = Call(MaxPool, x, {}, kernel=kernel, indices=True, storage_order=storage_order, **options)
    return call.output(), call.output("indices")


def max_pool_grad(dy: Array, x: Array, kernel: Sequence[int], **options: Unpack[PoolOptions]) -> dict[str, Array]:
    """The gradient "x" of `sum(dy * max_pool(...))`: each window's `dy` goes to its first maximum."""
    return Call(MaxPool, x, {}, kernel=kernel, **options).gradients(dy)


def global_max_pool(x: Array, **conventions: Unpack[Conventions]) -> Array:
    """`max_pool` with a kernel as large as the input."""
    return Call(GlobalMaxPool, x, {}, **conventions).output()


def adaptive_max_pool(x: Array, output_size: Sequence[int], **conventions: Unpack[Conventions]) -> Array:
    """The maximum of `x[floor(i * n / m) : ceil((i + 1) * n / m)]`, for `m` outputs from `n` inputs on each axis."""
    return Call(AdaptiveMaxPool, x, {}, output_size=output_size, **conventions).output()


def adaptive_max_pool_grad(dy: Array, x: Array, **conventions: Unpack[Conventions]) -> dict[str, Array]:
    """The gradient "x" of `sum(dy * adaptive_max_pool(...))`. With one output an axis, that of `global_max_pool`."""
    return Call(AdaptiveMaxPool, x, {}, output_size=np.shape(dy)[2:], **conventions).gradients(dy)
