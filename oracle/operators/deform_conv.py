"""Deformable convolution: each tap reads an interpolated sample at its own offset."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import ClassVar, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument, Undecidable, require_positive
from ..dtypes import FLOATS, Array, Shape, numpy_dtype, widen
from ..geometry import Axis
from ..recipes import Data
from ..sums import summed
from .base import Features, Operands, WindowOptions, require_shape
from .conv import Convolution, by_channel, conv_call


@dataclass(frozen=True, kw_only=True)
class DeformConv(Convolution):
    offset_group: int = 1
    mask: bool = False

    differentiable: ClassVar[tuple[str, ...]] = ()
    dtypes: ClassVar[tuple[str, ...]] = FLOATS

    def axes(self, shape: Shape, context: Context) -> tuple[Axis, ...]:
        axes = super().axes(shape, context)
        require_positive("offset_group", [self.offset_group])
        if shape[1] % self.offset_group:
            raise InvalidArgument("groups-divide-channels", f"{shape[1]} channels in {self.offset_group} offset groups")
        return axes

    def _per_tap_shape(self, shape: Shape, entries: int, context: Context) -> Shape:
        lengths = self.output_shape_of(shape, context)[2:]
        return (shape[0], self.offset_group * prod(self.kernel) * entries, *lengths)

    def operands(self, shape: Shape, data: Data) -> Operands:
        def quarters(least: int, most: int, entries: int) -> Array:
            try:
                size = self._per_tap_shape(shape, entries, Context(data.dialect, lenient=True))
            except InvalidArgument:
                size = shape
            return (data.integers(least, most, size) / 4).astype(numpy_dtype(data.dtype))

        # Quarters keep the sampling positions exact on all but long 16-bit axes, so that only the sum rounds.
        operands = {**super().operands(shape, data), "offset": quarters(-7, 7, len(self.kernel))}
        return {**operands, "mask": quarters(1, 6, 1)} if self.mask else operands

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        shape, rank, taps = x.value.shape, len(self.kernel), prod(self.kernel)
        axes, output = self.axes(shape, context), self.output_shape_of(shape, context)
        self.require_operands(shape, operands)
        require_shape("offset", operands["offset"], self._per_tap_shape(shape, rank, context))
        per_tap = (shape[0], self.offset_group, 1, taps, prod(output[2:]))
        mask = np.ones(per_tap)
        if "mask" in operands:
            require_shape("mask", operands["mask"], self._per_tap_shape(shape, 1, context))
            mask = widen(operands["mask"]).reshape(per_tap)
        offsets = widen(operands["offset"]).reshape(*per_tap[:4], rank, per_tap[4])
        corners = _corners(axes, np.moveaxis(offsets, 4, 0), context)
        shares = np.stack([share * mask for _, share in corners])
        live = np.stack([share != 0 for _, share in corners])

        def add_up(image: Array, w: Array, shares: Array, corners_read: Array = live) -> Array:
            planes = image.reshape(*per_tap[:2], shape[1] // self.offset_group, 1, prod(shape[2:]))
            pairs = zip(corners, shares * corners_read, strict=True)
            samples = sum(np.take_along_axis(planes, index, axis=4) * share for (index, _), share in pairs)
            columns = np.reshape(samples, (shape[0], self.group, prod(w.shape[1:]), per_tap[4]))
            return np.asarray(w.reshape(self.group, -1, columns.shape[2]) @ columns).reshape(output)

        w = operands["w"]
        if context.arithmetic is not None and not np.isfinite(w).all():
            raise Undecidable("a weight that is not finite may multiply a sample, or each of its corners")
        bias = by_channel(operands["b"], len(shape)) if "b" in operands else None
        y = summed(context, add_up, x, w, shares, bias=bias, roundings=rank + 3, elementwise=True)
        if (nonfinite := ~np.isfinite(x.value)).any():
            # A corner without a share is skipped, or multiplied by zero.
            y.allow(add_up(1.0 * nonfinite, np.ones(w.shape), np.ones(shares.shape), ~live) > 0, np.nan)
        return {"y": y}

    def terms(self, shape: Shape) -> int:
        return super().terms(shape) << len(self.kernel)

    def features(self, shape: Shape, context: Context) -> Features:
        return super().features(shape, context) | {"offset_group": self.offset_group, "mask": self.mask}


def _corners(axes: tuple[Axis, ...], offsets: Array, context: Context) -> list[tuple[Array, Array]]:
    """For each corner of the cell around each sample: its flat position in the plane, and its share."""
    taps = np.indices([axis.kernel for axis in axes]).reshape(len(axes), -1, 1)
    windows = np.indices([axis.length for axis in axes]).reshape(len(axes), 1, -1)
    places = [
        window * axis.stride - axis.begin + tap * axis.dilation + offset
        for axis, tap, window, offset in zip(axes, taps, windows, offsets, strict=True)
    ]
    if context.arithmetic is not None:
        held = numpy_dtype(context.arithmetic.accumulator or context.dtype)
        if any((place.astype(held) != place).any() for place in places):
            raise Undecidable("the type cannot hold a sampling position, and ONNX names no wider one for it")
    outside = np.logical_or.reduce(
        [(place < -axis.begin) | (place > axis.size - 1 + axis.end) for axis, place in zip(axes, places, strict=True)]
    )
    corners = []
    for sides in product((0, 1), repeat=len(axes)):
        index, share = np.zeros((), np.intp), np.ones(())
        for axis, place, side in zip(axes, places, sides, strict=True):
            position = np.floor(place).astype(np.intp) + side
            share = share * (1 - np.abs(place - position)) * ((position >= 0) & (position < axis.size))
            index = index * axis.size + np.clip(position, 0, axis.size - 1)
        corners.append((index, share))
    if any(share[outside].any() for _, share in corners) and context.reading("deform-border") == "zero":
        return [(index, share * ~outside) for index, share in corners]
    return corners


class DeformConvOptions(WindowOptions, total=False):
    group: int
    offset_group: int


def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    b: Array | None = None,
    mask: Array | None = None,
    **options: Unpack[DeformConvOptions],
) -> Array:
    """`conv`, with tap `j` of window `i` moved by `offset[n, j, :, i]`, interpolated and scaled by `mask[n, j, i]`."""
    return conv_call(DeformConv, x, {"w": w, "b": b, "offset": offset, "mask": mask}, options).output()
