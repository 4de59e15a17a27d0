"""Crops, defined as padding by negative amounts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self, Unpack

from ..context import Context, InvalidArgument, require_length, require_positive
from ..dtypes import DTYPES, Array, Shape
from .base import Call, Conventions, Features, Operator
from .pad import Pad, flat_pads, normalised_axes


@dataclass(frozen=True, kw_only=True)
class Slice(Operator):
    """Index selection on the spatial axes: `x[:, :, begin : size - end, ...]`."""

    crops: Shape  # all begins, then all ends

    per_axis: ClassVar[tuple[str, ...]] = ("crops",)
    moves_only: ClassVar[bool] = True
    dtypes: ClassVar[tuple[str, ...]] = DTYPES

    def parts(self, shape: Shape, context: Context) -> Sequence[Operator]:
        require_length("crops", self.crops, 2 * (len(shape) - 2))
        if min(self.crops, default=-1) < 0:
            raise InvalidArgument("positive-attribute", f"crops={list(self.crops)}")
        # Indexing clamps, so a crop may take the whole axis and no more.
        sizes = shape[2:]
        begins = list(map(min, self.crops, sizes))
        ends = [
            min(end, size - begin) for end, size, begin in zip(self.crops[len(sizes) :], sizes, begins, strict=True)
        ]
        # A copying mode, so that a type without a zero can be cropped too.
        return (Pad(pads=tuple(-crop for crop in (*begins, *ends)), axes=tuple(range(2, len(shape))), mode="wrap"),)

    def features(self, shape: Shape, context: Context) -> Features:
        return {"crop": max(self.crops)}

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        return (1, 1) + (3,) * rank, cls(crops=(1,) * rank + (0,) * rank)


@dataclass(frozen=True, kw_only=True)
class CenterCropPad(Operator):
    target: Shape
    axes: Shape = ()

    moves_only: ClassVar[bool] = True
    dtypes: ClassVar[tuple[str, ...]] = DTYPES

    def parts(self, shape: Shape, context: Context) -> Sequence[Operator]:
        axes = normalised_axes(self.axes, len(shape), context)
        require_length("target", self.target, len(axes))
        require_positive("target", self.target)
        changes = [size - shape[axis] for axis, size in zip(axes, self.target, strict=True)]
        # The begin's share rounds toward zero, whether it pads or crops.
        begins = [change // 2 if change > 0 else -(-change // 2) for change in changes]
        pairs = [(begin, change - begin) for begin, change in zip(begins, changes, strict=True)]
        return (Pad(pads=flat_pads(pairs), axes=self.axes),)

    def features(self, shape: Shape, context: Context) -> Features:
        return self.parts(shape, context)[0].features(shape, context)

    def without_axis(self, axis: int, rank: int) -> Self:
        return self if self.axes else type(self)(target=self.target[:axis] + self.target[axis + 1 :])

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        return (2,) * (rank + 2), cls(target=(2,) * (rank + 1) + (3,))


def crop(x: Array, crops: Sequence[int], **conventions: Unpack[Conventions]) -> Array:
    """`x[:, :, begin : size - end, ...]`. `crops` lists all begins, then all ends, of the spatial axes."""
    return Call(Slice, x, {}, crops=crops, **conventions).output()


def crop_grad(dy: Array, x: Array, crops: Sequence[int], **conventions: Unpack[Conventions]) -> dict[str, Array]:
    """The gradient "x" of `sum(dy * crop(...))`: `dy` in place, and 0 where `x` was cropped."""
    return Call(Slice, x, {}, crops=crops, **conventions).gradients(dy)


def center_crop_pad(
    x: Array, target: Sequence[int], axes: Sequence[int] = (), **conventions: Unpack[Conventions]
) -> Array:
    """`x`, centred, cropped or zero-padded to `target`. An odd element is cropped or added at the end."""
    return Call(CenterCropPad, x, {}, target=target, axes=axes, **conventions).output()
