"""The geometry of padding: what happens to each axis, the copy that follows from it, and its adjoint."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .context import Context, InvalidArgument
from .dtypes import Array, Shape

Index = tuple[slice, ...]


class Margin(NamedTuple):
    """What happens to one axis. A negative begin or end crops."""

    size: int
    begin: int
    end: int
    interior: int
    crop_first: bool

    @property
    def dilated(self) -> int:
        return self.size + max(self.size - 1, 0) * self.interior

    @property
    def length(self) -> int:
        return self.begin + self.dilated + self.end


def resolve_margin(size: int, begin: int, end: int, interior: int, mode: str, context: Context) -> Margin:
    """Checks the pads of one axis, and takes a reading where cropping and copying interfere."""
    margin = Margin(size, begin, end, interior, True)
    if not begin and not end:
        return margin
    values = f"{mode} pads {begin}, {end} on {size} elements"
    kept, extension = margin.dilated + min(begin, 0) + min(end, 0), max(begin, end)
    if margin.length < 0:
        raise InvalidArgument("pad-negative-size", values)
    if mode == "constant":
        if kept < 0:
            context.reading("constant-over-crop", values)
        return margin
    if size == 0:
        raise InvalidArgument("pad-empty-axis", values)
    if extension <= 0:
        if kept == 0 and mode != "wrap":
            context.reading("crop-to-nothing", values)
        return margin
    # Reflection skips the edge element, so it runs out one element sooner.
    shortfall = int(mode == "reflect")
    if mode != "edge" and extension > size - shortfall:
        context.reading(f"{mode}-beyond-axis", values)
    if kept <= 0:
        reading = context.reading("crop-all-then-extend", values)
    elif mode != "edge" and kept < size and extension > kept - shortfall:
        reading = context.reading("wrap-beyond-crop" if mode == "wrap" else "reflect-into-crop", values)
    else:
        return margin
    return margin._replace(crop_first=reading != "pad-first")


def apply_margins(x: Array, margins: Sequence[Margin], mode: str, fill: object) -> Array:
    grown, trim = _stages(margins)
    sources, targets = _survivors(grown)
    y = np.empty([margin.length for margin in grown], x.dtype)
    if mode == "constant":
        y[...] = fill
    y[targets] = x[sources]
    for lead, border, originals in _borders(grown, targets, mode):
        y[(*lead, border)] = y.take(originals, axis=len(lead))
    return y[trim] if margins else y


def margins_adjoint(dy: Array, shape: Shape, margins: Sequence[Margin], mode: str, fill: object = 0) -> Array:
    """Each element of the input collects `dy` over its copies. One that was cropped gets `fill`."""
    grown, trim = _stages(margins)
    sources, targets = _survivors(grown)
    borders, lengths = list(_borders(grown, targets, mode)), tuple([margin.length for margin in grown])
    if lengths != dy.shape:
        given, dy = dy, np.zeros(lengths, dy.dtype)
        dy[trim] = given
    elif borders:
        dy = dy.copy()
    for lead, border, originals in reversed(borders):
        for position, original in enumerate(originals, border.start):
            dy[(*lead, original)] += dy[(*lead, position)]
    if borders and dy[targets].shape == shape:
        return dy[targets]
    dx = np.full(shape, fill, dy.dtype)
    dx[sources] = dy[targets]
    return dx


def _stages(margins: Sequence[Margin]) -> tuple[list[Margin], Index]:
    """The margins with each crop that comes after the padding taken out, and the index that then applies it."""
    grown = [m if m.crop_first else m._replace(begin=max(m.begin, 0), end=max(m.end, 0)) for m in margins]
    starts = [before.begin - after.begin for before, after in zip(grown, margins, strict=True)]
    return grown, tuple([slice(start, start + margin.length) for start, margin in zip(starts, margins, strict=True)])


def _survivors(margins: Sequence[Margin]) -> tuple[Index, Index]:
    """Where the elements that are not cropped lie in the input, and in the output."""
    sources, targets = [], []
    for size, begin, end, interior, _ in margins:
        step = interior + 1
        first = max(-(begin // step), 0)
        count = max(size + min(end // step, 0) - first, 0)
        sources.append(slice(first, first + count))
        targets.append(slice(begin + first * step, begin + (first + count) * step, step))
    return tuple(sources), tuple(targets)


def _borders(margins: Sequence[Margin], targets: Index, mode: str) -> Iterator[tuple[Index, slice, Array]]:
    """For each side that copies: the index of the axes before it, its positions, and the positions that they copy."""
    for axis, (margin, kept) in enumerate(zip(margins, targets, strict=True) if mode != "constant" else ()):
        for start, stop in ((0, kept.start), (kept.stop, margin.length)):
            if start < stop:
                originals = kept.start + _folded(np.arange(start, stop) - kept.start, kept.stop - kept.start, mode)
                yield (slice(None),) * axis, slice(start, stop), originals


def _folded(positions: Array, size: int, mode: str) -> Array:
    """The element of `size` that each position, inside or outside, copies."""
    if mode == "wrap":
        return positions % size
    if mode == "edge" or size == 1:
        return np.minimum(np.maximum(positions, 0), size - 1)
    repeats_edge = int(mode == "symmetric")
    period = 2 * (size - 1 + repeats_edge)
    return np.asarray(np.minimum(positions % period, period - repeats_edge - positions % period))
