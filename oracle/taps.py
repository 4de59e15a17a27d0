"""Which element each tap of each window reads. Gathering by it is every forward pass; scattering, every adjoint."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from math import prod
from typing import Any

import numpy as np

from .dtypes import Array, Shape
from .geometry import Axis, ceil_div

_OUTSIDE = -(2**31)  # stays negative when the other axes' offsets are added
_BLOCK = 2**17  # gathered elements held at once
_LEAST_WINDOWS = 256  # in a block, so that matrix products stay efficient


class Taps:
    def __init__(self, tables: Sequence[Array], sizes: Shape) -> None:
        """Each axis has a table [tap, window] of positions, which are negative where there is no real element."""
        self._tables, self.sizes = tables, sizes  # of an input plane
        self.kernel, self.lengths = zip(*[table.shape for table in tables], strict=True)  # of an output plane
        self.per_window, self.windows = prod(self.kernel), prod(self.lengths)

    @classmethod
    def sliding(cls, axes: Sequence[Axis]) -> "Taps":
        kind = _InOrder if _reads_in_order(axes) else Taps
        return kind([_sliding_positions(axis) for axis in axes], tuple([axis.size for axis in axes]))

    @classmethod
    def adaptive(cls, sizes: Shape, lengths: Shape) -> "Taps":
        """Window `i` of `m` over `n` elements covers `[floor(i * n / m), ceil((i + 1) * n / m))`."""
        return cls(list(map(_adaptive_positions, sizes, lengths)), sizes)

    def every(self, steps: Shape) -> "Taps":
        """These taps, without those that fall between the multiples of each axis's step."""
        tables = [np.where(table % step, _OUTSIDE, table) for table, step in zip(self._tables, steps, strict=True)]
        return Taps(tables, self.sizes)

    @cached_property
    def index(self) -> Array:
        """[tap, window]: a flat position in one input plane, or -1 where there is no real element."""
        return self._index_of_rows(slice(None))

    def _index_of_rows(self, rows: slice) -> Array:
        """The same, for the windows at some positions of the first axis."""
        index = self._tables[0][:, rows]
        for table, size in zip(self._tables[1:], self.sizes[1:], strict=True):
            crossed = index[:, None, :, None] * size + table[:, None, :]
            index = crossed.reshape(len(index) * len(table), index.shape[1] * table.shape[1])
        return np.maximum(index, -1)

    @cached_property
    def counts(self) -> Array:
        """The number of real elements in each window."""
        return np.asarray(reduce(np.multiply.outer, [np.add.reduce(table >= 0) for table in self._tables]))

    @property
    def has_empty(self) -> bool:
        """Whether a window holds no real element."""
        return bool(np.count_nonzero(self.counts) < self.windows)

    def planes(self, x: Array, fill: object = 0) -> Array:
        """`x` as [batch, channel, position], with `fill` at position -1."""
        planes = np.empty((*x.shape[:2], prod(self.sizes) + 1), x.dtype)
        planes[..., :-1] = x.reshape(*x.shape[:2], planes.shape[2] - 1)
        planes[..., -1] = fill
        return planes

    def blank_planes(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        """Zeros for as many batch items and channels as `shape` has."""
        return np.zeros((*shape[:2], prod(self.sizes) + 1), dtype)

    def unflatten(self, planes: Array) -> Array:
        """The inverse of `planes`."""
        return planes[..., :-1].reshape(planes.shape[:2] + self.sizes)

    def flatten_output(self, y: Array) -> Array:
        return y.reshape(*y.shape[:2], self.windows)

    def unflatten_output(self, y: Array) -> Array:
        return y.reshape(y.shape[:2] + self.lengths)

    def gather(self, x: Array, fill: object = 0) -> Array:
        """Every window, as [batch, channel, tap, window]."""
        return self.planes(x, fill).take(self.index, axis=2)

    def gather_blocks(self, x: Array, fill: object = 0) -> Iterator[tuple[slice, slice, Array]]:
        """The same, in blocks, each after the batch items and the windows that it holds."""
        planes = self.planes(x, fill)
        for items, windows, index in self.blocks(*x.shape[:2]):
            yield items, windows, planes[items].take(index, axis=2)

    def reduce(self, ufunc: np.ufunc, x: Array, fill: object = 0) -> Array:
        y = np.empty((*x.shape[:2], self.windows), x.dtype)
        for items, windows, columns in self.gather_blocks(x, fill):
            ufunc.reduce(columns, axis=2, out=y[items, :, windows])
        return self.unflatten_output(y)

    def scatter(self, columns: Array) -> Array:
        """The adjoint of `gather`. A tap axis of length 1 stands for every tap."""
        planes = self.blank_planes(columns.shape, columns.dtype)
        for items, windows, index in self.blocks(*columns.shape[:2]):
            add_into(planes[items], index, columns[items, :, :, windows])
        return self.unflatten(planes)

    def hand_out(self, shares: Array | float, y: Array) -> Array:
        """Each window's value in `y`, times each tap's share, added to the element that the tap reads."""
        return self.scatter(shares * self.flatten_output(y)[:, :, None])

    def first(self, chosen: Array) -> Array:
        """The position that each window's first chosen tap reads, or -1. Both are [batch, channel, tap, window]."""
        countdown = np.arange(self.per_window, 0, -1, dtype=np.min_scalar_type(self.per_window))[:, None]
        left = (chosen * countdown).max(axis=2, keepdims=True)  # several times as fast as argmax
        by_countdown = np.concatenate([np.full((1, self.windows), -1), self.index[::-1]])
        return np.asarray(by_countdown.take(left * np.intp(self.windows) + np.arange(self.windows)))

    def hand_to(self, positions: Array, y: Array) -> Array:
        """Each window's value in `y`, added to the element at its one position."""
        planes = self.blank_planes(y.shape, y.dtype)
        add_into(planes, positions, self.flatten_output(y)[:, :, None])
        return self.unflatten(planes)

    def blocks(self, batch: int, channels: int) -> Iterator[tuple[slice, slice, Array]]:
        """Batch items and windows to take together, with their index, so that memory stays bounded."""
        width = max(_BLOCK // max(channels * self.per_window, 1), _LEAST_WINDOWS)
        if 0 < batch * self.windows <= width:
            yield slice(None), slice(None), self.index
            return
        row, items = max(prod(self.lengths[1:]), 1), max(width // max(self.windows, 1), 1)
        rows = max(width // row, 1)
        for top in range(0, self.lengths[0], rows):
            index = self.index if rows >= self.lengths[0] else self._index_of_rows(slice(top, top + rows))
            for start in range(0, index.shape[1], width):
                part = index[:, start : start + width]
                windows = slice(top * row + start, top * row + start + part.shape[1])
                for item in range(0, batch, items):
                    yield slice(item, item + items), windows, part


class _InOrder(Taps):
    """Taps that read each element once, as it lies in memory, so that gathering copies nothing."""

    @cached_property
    def counts(self) -> Array:
        return np.full(self.lengths, self.per_window)

    def gather(self, x: Array, fill: object = 0) -> Array:
        return x.reshape(*x.shape[:2], self.per_window, self.windows)

    def gather_blocks(self, x: Array, fill: object = 0) -> Iterator[tuple[slice, slice, Array]]:
        if x.size:
            yield slice(None), slice(None), self.gather(x)


def _reads_in_order(axes: Sequence[Axis]) -> bool:
    """Whether the window is the whole plane, or the windows are the plane's elements."""
    whole = pointwise = True
    for size, kernel, stride, dilation, begin, end, length, _ in axes:
        if begin or end or dilation > 1 or kernel * length != size or (stride != kernel and length > 1):
            return False
        whole, pointwise = whole and length == 1, pointwise and kernel == 1
    return whole or pointwise


def add_into(planes: Array, index: Array, columns: Array) -> None:
    """Add [batch, channel, tap, window] at the positions in `index`."""
    # Position -1 of a plane is the spare slot of the plane before it.
    targets = np.arange(0, planes.size, planes.shape[2]).reshape(*planes.shape[:2], 1, 1) + index
    if columns.shape != targets.shape:
        columns = columns.repeat(targets.shape[2], axis=2)
    np.add.at(planes.reshape(-1), targets.reshape(-1), columns.reshape(-1))


def padded_counts(axes: Sequence[Axis]) -> Array:
    """The number of taps of each window that fall on the input or on its declared pads."""
    return Taps.sliding(
        [Axis(axis.begin + axis.size + axis.end, *axis[1:4], 0, 0, axis.length) for axis in axes]
    ).counts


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
