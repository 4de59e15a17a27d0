"""Which element each tap of each window reads. Gathering by it is every forward pass; scattering, every adjoint."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from math import prod

import numpy as np

from .dtypes import Array, Shape
from .geometry import Axis, ceil_div

_OUTSIDE = -(2**31)  # stays negative when the other axes' offsets are added
_BLOCK = 2**18  # gathered elements held at once


@dataclass(frozen=True)
class Taps:
    index: Array  # [tap, window]: a flat position in one input plane, or -1 where there is no real element
    sizes: Shape  # of an input plane
    lengths: Shape  # of an output plane

    @classmethod
    def sliding(cls, axes: Sequence[Axis]) -> "Taps":
        return cls._crossed([_sliding_positions(axis) for axis in axes], tuple(axis.size for axis in axes))

    @classmethod
    def adaptive(cls, sizes: Shape, lengths: Shape) -> "Taps":
        """Window `i` of `m` over `n` elements covers `[floor(i * n / m), ceil((i + 1) * n / m))`."""
        return cls._crossed(list(map(_adaptive_positions, sizes, lengths)), sizes)

    @classmethod
    def _crossed(cls, tables: Sequence[Array], sizes: Shape) -> "Taps":
        index = tables[0]
        for table, size in zip(tables[1:], sizes[1:], strict=True):
            crossed = index[:, None, :, None] * size + table[:, None, :]
            index = crossed.reshape(len(index) * len(table), index.shape[1] * table.shape[1])
        return cls(np.maximum(index, -1), sizes, tuple(table.shape[1] for table in tables))

    @property
    def counts(self) -> Array:
        """The number of real elements in each window."""
        return np.asarray((self.index >= 0).sum(axis=0)).reshape(self.lengths)

    def only(self, real: Array) -> "Taps":
        """These taps, without those that read where the plane-shaped mask `real` is false."""
        return replace(self, index=np.where(np.append(real, False)[self.index], self.index, -1))

    def planes(self, x: Array, fill: object = 0) -> Array:
        """`x` as [batch, channel, position], with `fill` at position -1."""
        planes = np.empty((*x.shape[:2], prod(self.sizes) + 1), x.dtype)
        planes[..., :-1] = x.reshape(*x.shape[:2], planes.shape[2] - 1)
        planes[..., -1] = fill
        return planes

    def unflatten(self, planes: Array) -> Array:
        """The inverse of `planes`."""
        return planes[..., :-1].reshape(planes.shape[:2] + self.sizes)

    def flatten_output(self, y: Array) -> Array:
        return y.reshape(*y.shape[:2], self.index.shape[1])

    def unflatten_output(self, y: Array) -> Array:
        return y.reshape(y.shape[:2] + self.lengths)

    def gather(self, x: Array, fill: object = 0) -> Array:
        """Every window, as [batch, channel, tap, window]."""
        return self.planes(x, fill).take(self.index, axis=2)

    def reduce(self, ufunc: np.ufunc, x: Array, fill: object = 0) -> Array:
        planes = self.planes(x, fill)
        y = np.empty((*x.shape[:2], self.index.shape[1]), x.dtype)
        for items, windows in self.blocks(*x.shape[:2]):
            ufunc.reduce(planes[items].take(self.index[:, windows], axis=2), axis=2, out=y[items, :, windows])
        return self.unflatten_output(y)

    def scatter(self, columns: Array) -> Array:
        """The adjoint of `gather`. A tap axis of length 1 stands for every tap."""
        planes = np.zeros((*columns.shape[:2], prod(self.sizes) + 1), columns.dtype)
        for items, windows in self.blocks(*columns.shape[:2]):
            self.add_into(planes[items], columns[items, :, :, windows], windows)
        return self.unflatten(planes)

    def hand_out(self, shares: Array | float, y: Array) -> Array:
        """Each window's value in `y`, times each tap's share, added to the element that the tap reads."""
        return self.scatter(shares * self.flatten_output(y)[:, :, None])

    def add_into(self, planes: Array, columns: Array, windows: slice) -> None:
        # Position -1 of a plane is the spare slot of the plane before it.
        starts = np.arange(0, planes.size, planes.shape[2]).reshape(*planes.shape[:2], 1, 1)
        targets = starts + self.index[:, windows]
        if columns.shape != targets.shape:
            columns = columns.repeat(len(self.index), axis=2)
        np.add.at(planes.reshape(-1), targets.reshape(-1), columns.reshape(-1))

    def blocks(self, batch: int, channels: int) -> Iterator[tuple[slice, slice]]:
        """Batch items and windows to take together, so that memory stays bounded however large the input."""
        taps, windows = self.index.shape
        width = max(_BLOCK // max(channels * taps, 1), 256)
        items = max(width // max(windows, 1), 1)
        for item in range(0, batch, items):
            for window in range(0, windows, width):
                yield slice(item, item + items), slice(window, window + width)


def padded_counts(axes: Sequence[Axis]) -> Array:
    """The number of taps of each window that fall on the input or on its declared pads."""
    widened = (Axis(axis.begin + axis.size + axis.end, *axis[1:4], 0, 0, axis.length) for axis in axes)
    return np.asarray(reduce(np.multiply.outer, [(_sliding_positions(axis) >= 0).sum(axis=0) for axis in widened]))


def unchecked_windows(axes: Sequence[Axis]) -> Array | None:
    if not any(axis.unchecked for axis in axes):
        return None
    return reduce(np.logical_or.outer, [np.arange(axis.length) >= axis.length - axis.unchecked for axis in axes])


@lru_cache(maxsize=2048)
def has_empty_window(axis: Axis) -> bool:
    return bool(axis.begin or axis.end) and bool((_sliding_positions(axis).max(axis=0) < 0).any())


@lru_cache(maxsize=2048)
def has_idle_tap(axis: Axis) -> bool:
    return bool((_sliding_positions(axis).max(axis=1, initial=-1) < 0).any())


@lru_cache(maxsize=2048)
def _sliding_positions(axis: Axis) -> Array:
    positions = np.add.outer(np.arange(axis.kernel) * axis.dilation - axis.begin, np.arange(axis.length) * axis.stride)
    return np.where((positions >= 0) & (positions < axis.size), positions, _OUTSIDE)


def _adaptive_positions(size: int, length: int) -> Array:
    starts = np.array([i * size // length for i in range(length)])
    stops = np.array([ceil_div((i + 1) * size, length) for i in range(length)])
    positions = np.add.outer(np.arange((stops - starts).max()), starts)
    return np.where(positions < stops, positions, _OUTSIDE)
