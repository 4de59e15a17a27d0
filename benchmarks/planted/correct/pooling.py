"""Pools, of which the global ones are a single full-size window, and MaxUnpool."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from .geometry import OUTSIDE, Axis, Geometry, counts, spatial
from .graph import Array
from .interpreter import require


class Pooling(Geometry):
    def pool_windows(self, x: Array) -> list[Axis]:
        kernel = spatial(x) if self.node.op.startswith("Global") else self.attr("kernel_shape", ())
        return self.windows(spatial(x), kernel)

    def max_pool(self, x: Array) -> tuple[Array, ...]:
        axes = self.pool_windows(x)
        where, shape = self.positions(axes), (*x.shape[:2], *counts(axes))
        taps = self.gather(self.widen(x), where, self.lowest())
        winners = self.break_tie(self.maxima(taps, where != OUTSIDE), taps)
        y = self.narrow(np.take_along_axis(taps, winners[:, :, None], axis=2)).reshape(shape)
        if not any(self.node.outputs[1:]):
            return (y,)
        places = where[winners, np.arange(where.shape[1])]
        return y, np.where(places == OUTSIDE, -1, self.indices(places, x.shape)).reshape(shape)

    def lowest(self) -> float:
        return np.iinfo(self.dtype).min if self.dtype.kind in "iu" else -np.inf

    def maxima(self, taps: Array, real: Array) -> Array:
        """Which taps hold their window's maximum. Padding never does, and NaN beats every number."""
        return np.asarray(real & ((taps == taps.max(axis=2, keepdims=True)) | np.isnan(taps)))

    def break_tie(self, maxima: Array, taps: Array) -> Array:
        return np.asarray(maxima.argmax(axis=2))

    def indices(self, places: Array, shape: Sequence[int]) -> Array:
        """Places in a plane, shaped (batch, channels, windows), as indices into the whole input."""
        order = self.attr("storage_order", 0)
        require(order in (0, 1), f"unknown storage_order {order}")
        batch, channels, *image = shape
        starts = np.arange(batch * channels).reshape(batch, channels, 1) * prod(image)
        return np.asarray(starts + (self.column_major(image)[places] if order else places))

    def column_major(self, shape: Sequence[int]) -> Array:
        """The column-major index of each row-major index."""
        return np.arange(prod(shape)).reshape(shape, order="F").ravel()

    def average_pool(self, x: Array) -> Array:
        axes = self.pool_windows(x)
        taps = self.gather(self.widen(x), self.positions(axes))
        y = self.mean(taps, self.divisors(axes).astype(taps.dtype))
        return self.narrow(y).reshape(*x.shape[:2], *counts(axes))

    def divisors(self, axes: Sequence[Axis]) -> Array:
        if self.attr("count_include_pad"):
            axes = [self.counted_image(axis) for axis in axes]
        return np.asarray((self.positions(axes) != OUTSIDE).sum(axis=0))

    def counted_image(self, axis: Axis) -> Axis:
        """The axis with its pads made part of the image. A `ceil_mode` overhang stays outside."""
        return replace(axis, size=axis.begin + axis.size + axis.end, begin=0, end=0)

    def mean(self, taps: Array, divisors: Array) -> Array:
        return np.asarray(self.total(taps) / divisors)

    def lp_pool(self, x: Array) -> Array:
        axes, p = self.pool_windows(x), self.attr("p", 2)
        require(p > 0, f"p = {p} gives no norm")
        sums = self.total(self.gather(self.powers(self.widen(x), p), self.positions(axes)))
        return self.narrow(sums.astype(np.float64) ** (1 / p)).reshape(*x.shape[:2], *counts(axes))

    def powers(self, x: Array, p: float) -> Array:
        # NumPy's float32 power can be several units off in the last place, depending on the processor.
        return np.asarray(np.abs(x.astype(np.float64)) ** p, x.dtype)

    def max_unpool(self, x: Array, indices: Array, output_shape: Array | None = None) -> Array:
        require(indices.shape == x.shape, f"indices of shape {indices.shape} for values of shape {x.shape}")
        natural = self.unpooled_shape(x)
        shape = natural if output_shape is None else tuple(output_shape.tolist())
        require(len(shape) == x.ndim and shape[:2] == x.shape[:2], f"cannot unpool {x.shape} to {shape}")
        require(((indices >= 0) & (indices < prod(shape))).all(), f"an index lies outside shape {shape}")
        return self.unpool(x.ravel(), indices.ravel(), self.blank(shape))

    def unpooled_shape(self, x: Array) -> tuple[int, ...]:
        axes = self.declared_axes(spatial(x), self.attr("kernel_shape", ()))
        return (*x.shape[:2], *(axis.span(axis.size) - axis.begin - axis.end for axis in axes))

    def blank(self, shape: tuple[int, ...]) -> Array:
        return np.zeros(shape, self.dtype)

    def unpool(self, values: Array, indices: Array, y: Array) -> Array:
        y.reshape(-1)[indices] = values
        return y
