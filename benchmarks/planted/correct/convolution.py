"""Convolutions as a gather and a matrix product; their transposes as a matrix product and a scatter."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from .geometry import Axis, Geometry, counts, sizes, spatial
from .graph import Array
from .interpreter import require


def along(values: Array, axis: int, like: Array) -> Array:
    """A scalar or a vector, shaped to broadcast along one axis of `like`."""
    return values.reshape((-1,) + (1,) * (like.ndim - axis - 1))


class Convolution(Geometry):
    @property
    def group(self) -> int:
        group: int = self.attr("group", 1)
        require(group > 0, f"group {group} should be positive")
        return group

    def kernel_of(self, w: Array) -> tuple[int, ...]:
        kernel = spatial(w)
        stated = tuple(self.attr("kernel_shape", kernel))
        require(stated == kernel, f"kernel_shape {stated} contradicts weights of shape {w.shape}")
        return kernel

    def check_channels(self, x: Array, w: Array, bias: Array | None, inputs: int, outputs: int) -> None:
        require(w.shape[0] % self.group == 0, f"group {self.group} does not divide {w.shape[0]} channels")
        require(x.shape[1] == inputs, f"the input has {x.shape[1]} channels, the weights expect {inputs}")
        require(bias is None or bias.shape == (outputs,), f"the bias should have shape {(outputs,)}")

    def operands(self, x: Array, w: Array, bias: Array | None) -> tuple[Array, Array, Array | None]:
        require(all(v is None or v.dtype == x.dtype for v in (w, bias)), f"not every operand is {x.dtype}")
        return self.widen(x), self.widen(w), None if bias is None else self.widen(bias)

    def contract(self, rows: Array, columns: Array) -> Array:
        """(group, rows, terms) times (batch, group, terms, columns)."""
        # Contiguous operands keep the order of summation independent of the caller's memory layout.
        return np.asarray(np.ascontiguousarray(rows) @ np.ascontiguousarray(columns))

    def add_bias(self, y: Array, bias: Array | None) -> Array:
        return y if bias is None else y + along(bias, 1, y)

    def conv(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        return self.narrow(self.convolve(*self.operands(x, w, bias)))

    def convolve(self, x: Array, w: Array, bias: Array | None) -> Array:
        axes = self.windows(spatial(x), self.kernel_of(w))
        self.check_channels(x, w, bias, inputs=w.shape[1] * self.group, outputs=w.shape[0])
        return self.add_bias(self.correlate(x, w, axes), bias)

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        terms, group = prod(w.shape[1:]), self.group
        columns = self.gather(x, self.positions(axes)).reshape(len(x), group, terms, prod(counts(axes)))
        y = self.contract(w.reshape(group, len(w) // group, terms), columns)
        return y.reshape(len(x), len(w), *counts(axes))

    def conv_integer(self, x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None) -> Array:
        return self.integer_sums(x, x_zero, w, w_zero, None).astype(np.int32)

    def integer_sums(self, x: Array, x_zero: Array | None, w: Array, w_zero: Array | None, bias: Array | None) -> Array:
        require(x_zero is None or x_zero.size == 1, "the input has one zero point")
        # float64 holds these sums exactly, and multiplies matrices far faster than int64 does.
        return self.convolve(self.centred(x, x_zero), self.centred(w, w_zero), bias).astype(np.int64)

    def centred(self, q: Array, zero_point: Array | None) -> Array:
        wide = q.astype(np.float64)
        if zero_point is None:
            return wide
        require(zero_point.size in (1, len(q)), f"{zero_point.size} zero points for {len(q)} channels")
        return np.asarray(wide - along(zero_point, 0, q))

    def qlinear_conv(
        self,
        x: Array,
        x_scale: Array,
        x_zero: Array,
        w: Array,
        w_scale: Array,
        w_zero: Array,
        y_scale: Array,
        y_zero: Array,
        bias: Array | None = None,
    ) -> Array:
        require(x_scale.size == y_scale.size == y_zero.size == 1, "input and output are quantised per tensor")
        require(w_scale.size in (1, len(w)), f"{w_scale.size} scales for {len(w)} channels")
        sums = self.integer_sums(x, x_zero, w, w_zero, bias)
        scaled = sums * along(self.multiplier(x_scale, w_scale, y_scale), 1, sums)
        limits = np.iinfo(y_zero.dtype)
        return self.quantise(scaled, y_zero.item()).clip(limits.min, limits.max).astype(y_zero.dtype)

    def multiplier(self, x_scale: Array, w_scale: Array, y_scale: Array) -> Array:
        return np.asarray(w_scale.astype(np.float64) * x_scale.item() / y_scale.item())

    def quantise(self, scaled: Array, zero_point: int) -> Array:
        return np.asarray(np.rint(scaled) + zero_point)

    def conv_transpose(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        x, w, bias = self.operands(x, w, bias)
        axes = self.transposed_windows(spatial(x), self.kernel_of(w))
        self.check_channels(x, w, bias, inputs=w.shape[0], outputs=w.shape[1] * self.group)
        return self.narrow(self.add_bias(self.spread(x, w, axes), bias))

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        where, group = self.positions(axes), self.group
        rows = w.reshape(group, len(w) // group, prod(w.shape[1:])).swapaxes(1, 2)
        taps = self.contract(rows, x.reshape(len(x), group, len(w) // group, where.shape[1]))
        return self.scatter(taps.reshape(len(x), group * w.shape[1], *where.shape), where, sizes(axes))

    def transposed_windows(self, shape: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
        rank = len(shape)
        axes = [replace(axis, count=axis.size) for axis in self.declared_axes(shape, kernel)]
        extras = self.integers("output_padding", rank, 0)
        wanted = self.integers("output_shape", rank, 0) if self.attr("output_shape") else [None] * rank
        return list(map(self.place_transposed, axes, extras, wanted))

    def place_transposed(self, axis: Axis, extra: int, wanted: int | None) -> Axis:
        require(extra < self.output_padding_limit(axis), f"output_padding {extra} is too large")
        full = axis.span(axis.count) + extra
        if self.auto_pad().startswith("SAME") and wanted is None:
            wanted = self.transposed_same_size(axis, full)
        if wanted is None:
            size = full - axis.begin - axis.end
            require(size >= 0, f"pads {axis.begin, axis.end} crop more than {full}")
            return replace(axis, size=size)
        begin = self.transposed_begin(full - wanted)
        return replace(axis, size=wanted, begin=begin, end=full - wanted - begin)

    def output_padding_limit(self, axis: Axis) -> int:
        return max(axis.stride, axis.dilation)

    def transposed_same_size(self, axis: Axis, full: int) -> int:
        return axis.count * axis.stride

    def transposed_begin(self, total: int) -> int:
        """The share of `total` that is cropped from the start. A negative total extends the output."""
        return self.same_begin(total)

    def col2im(self, x: Array, image: Array, block: Array) -> Array:
        require(x.ndim == 3 and image.ndim == block.ndim == 1, "Col2Im takes a 3-D input and two 1-D shapes")
        axes = self.windows(image.tolist(), block.tolist())
        where = self.positions(axes)
        taps, blocks = where.shape
        require(x.shape[1] % taps == 0, f"{x.shape[1]} rows are no multiple of the block's {taps} elements")
        require(x.shape[2] == blocks, f"{x.shape[2]} columns for {blocks} blocks")
        columns = self.widen(x).reshape(len(x), x.shape[1] // taps, taps, blocks)
        return self.narrow(self.scatter(columns, where, sizes(axes)))
