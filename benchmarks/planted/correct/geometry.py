"""Where windows lie, and how to read and write through them at any rank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from .graph import Array
from .interpreter import Interpreter, require, zero

OUTSIDE = -1


@dataclass(frozen=True)
class Axis:
    """Tap `j` of window `i < count` lies at `i * stride + j * dilation - begin` in an image of `size`.

    The image is the input of a convolution or a pool, and the output of their transposes.
    """

    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    begin: int = 0
    end: int = 0
    count: int = 0

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def slack(self) -> int:
        """How far the first window can slide before it leaves the padded image."""
        return self.size + self.begin + self.end - self.reach

    def span(self, count: int) -> int:
        """The length that `count` windows cover."""
        return (count - 1) * self.stride + self.reach

    def starts_past_image(self, window: int) -> bool:
        return window * self.stride - self.begin >= self.size

    def coordinates(self) -> Array:
        """Shaped (kernel, count)."""
        taps = np.arange(self.kernel)[:, None] * self.dilation
        return taps + np.arange(self.count) * self.stride - self.begin


def counts(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.count for axis in axes)


def sizes(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.size for axis in axes)


def spatial(x: Array) -> tuple[int, ...]:
    require(x.ndim >= 3, f"shape {x.shape} has no spatial axis")
    return tuple(x.shape[2:])


def planes(x: Array) -> Array:
    """`x` with its spatial axes flattened into one."""
    return x.reshape(*x.shape[:2], prod(x.shape[2:]))


class Geometry(Interpreter):
    def integers(self, name: str, length: int, least: int) -> list[int]:
        """A per-axis attribute. Each one's default is also its smallest valid value."""
        values = list(self.attr(name, [least] * length))
        require(len(values) == length, f"{name} {values} should have {length} entries")
        require(min(values) >= least, f"{name} {values} should be at least {least}")
        return values

    def auto_pad(self) -> str:
        mode: str = self.attr("auto_pad", "NOTSET")
        require(mode in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"unknown auto_pad {mode!r}")
        require(mode == "NOTSET" or not any(self.attr("pads", ())), f"pads given with auto_pad {mode}")
        return mode

    def declared_axes(self, image: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
        """The axes as the attributes state them, with no windows counted yet."""
        rank = len(image)
        require(len(kernel) == rank and min(kernel) > 0, f"kernel {kernel} does not suit an image of {image}")
        strides, dilations = self.integers("strides", rank, 1), self.integers("dilations", rank, 1)
        pads = self.integers("pads", 2 * rank, 0)
        return list(map(Axis, image, kernel, strides, dilations, pads[:rank], pads[rank:]))

    def windows(self, image: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
        return [self.place(axis) for axis in self.declared_axes(image, kernel)]

    def place(self, axis: Axis) -> Axis:
        if self.auto_pad().startswith("SAME"):
            count = -(-axis.size // axis.stride)
            total = self.same_total(axis, count)
            begin = self.same_begin(total)
            return replace(axis, begin=begin, end=total - begin, count=count)
        count = self.ceil_count(axis) if self.rounds_up() else axis.slack // axis.stride + 1
        return replace(axis, count=count if count > 0 else self.oversized_count(axis))

    def same_total(self, axis: Axis, count: int) -> int:
        return max(axis.span(count) - axis.size, 0)

    def same_begin(self, total: int) -> int:
        """The share of automatic padding that goes first."""
        return total // 2 if self.auto_pad() == "SAME_UPPER" else total - total // 2

    def rounds_up(self) -> bool:
        return bool(self.attr("ceil_mode")) and self.auto_pad() == "NOTSET"

    def ceil_count(self, axis: Axis) -> int:
        count = -(-axis.slack // axis.stride) + 1
        return count - self.dropped_windows(axis, count)

    def dropped_windows(self, axis: Axis, count: int) -> int:
        return int(axis.starts_past_image(count - 1))

    def oversized_count(self, axis: Axis) -> int:
        """The number of windows when not even one fits."""
        raise ValueError(f"a window of {axis.reach} does not fit a padded image of {axis.slack + axis.reach}")

    def positions(self, axes: Sequence[Axis]) -> Array:
        """Shaped (taps, windows): the row-major place of each tap in its plane, or OUTSIDE."""
        flat = np.zeros((1, 1), np.int64)
        for axis in axes:
            outer, inner = flat[:, None, :, None], axis.coordinates()[None, :, None, :]
            inside = (outer != OUTSIDE) & (inner >= 0) & (inner < axis.size)
            shape = (flat.shape[0] * axis.kernel, flat.shape[1] * axis.count)
            flat = np.where(inside, outer * axis.size + inner, OUTSIDE).reshape(shape)
        return flat

    def gather(self, x: Array, where: Array, fill: float = 0) -> Array:
        """Shaped (batch, channels, taps, windows)."""
        spare = np.full((*x.shape[:2], 1), fill, x.dtype)  # OUTSIDE indexes this last slot.
        return np.concatenate([planes(x), spare], axis=2).take(where, axis=2)

    def scatter(self, taps: Array, where: Array, image: Sequence[int]) -> Array:
        """The adjoint of `gather`: taps that share a place are added."""
        batch, channels = taps.shape[:2]
        y = np.full((batch, channels, 1 + prod(image)), zero(taps.dtype))  # OUTSIDE lands in slot 0.
        starts = np.arange(batch * channels)[:, None] * y.shape[2] + 1
        np.add.at(y.reshape(-1), (starts + where.ravel()).ravel(), taps.ravel())
        return y[..., 1:].reshape(batch, channels, *image)
