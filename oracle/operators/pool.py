"""The three ways in which a pool places its windows: sliding, global and adaptive."""

from dataclasses import dataclass
from math import prod
from typing import ClassVar, Self

from ..context import Context, require_length, require_positive
from ..dtypes import Array, Shape
from ..geometry import Axis, ceil_div
from ..taps import Taps, unchecked_windows
from .base import Features, Operator, WindowOperator, WindowOptions, require_spatial


class PoolOptions(WindowOptions, total=False):
    ceil_mode: bool


@dataclass(frozen=True, kw_only=True)
class Pool(Operator):
    def taps(self, shape: Shape, context: Context) -> Taps:
        raise NotImplementedError

    def unchecked(self, shape: Shape, context: Context) -> Array | None:
        """The windows to which the reading in force gives no value."""
        return None


@dataclass(frozen=True, kw_only=True)
class SlidingPool(WindowOperator, Pool):
    ceil_mode: bool = False

    # Whether the operator has the rules that MaxPool and AveragePool have and LpPool lacks.
    classic: ClassVar[bool] = True

    def axes(self, shape: Shape, context: Context) -> tuple[Axis, ...]:
        axes = self.slide(shape, context, ceil_mode=self.ceil_mode, must_drop=self.classic and context.opset >= 22)
        even = self.classic and self.pads and self.pads[: len(axes)] == self.pads[len(axes) :]
        if even and any(2 * axis.begin > axis.kernel for axis in axes):
            context.reading("pool-pad-over-half-kernel", f"pads={list(self.pads)} with kernel {list(self.kernel)}")
        return axes

    def unchecked(self, shape: Shape, context: Context) -> Array | None:
        return unchecked_windows(self.axes(shape, context)) if self.ceil_mode else None

    def features(self, shape: Shape, context: Context) -> Features:
        overhang = self.ceil_mode and any(axis.overhang > 0 for axis in self.axes(shape, context))
        return super().features(shape, context) | {"ceil_mode": self.ceil_mode, "overhang": overhang}


@dataclass(frozen=True, kw_only=True)
class GlobalPool(Pool):
    def taps(self, shape: Shape, context: Context) -> Taps:
        return Taps.sliding([Axis(size, size, 1, 1, 0, 0, 1) for size in require_spatial(shape, context)])

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        return shape[:2] + (1,) * len(require_spatial(shape, context))

    def terms(self, shape: Shape) -> int:
        return prod(shape[2:])


@dataclass(frozen=True, kw_only=True)
class AdaptivePool(Pool):
    output_size: Shape

    per_axis: ClassVar[tuple[str, ...]] = ("output_size",)

    def taps(self, shape: Shape, context: Context) -> Taps:
        return Taps.adaptive(shape[2:], self.output_shape_of(shape, context)[2:])

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        require_length("output_size", self.output_size, len(require_spatial(shape, context)))
        require_positive("output_size", self.output_size)
        return shape[:2] + self.output_size

    def terms(self, shape: Shape) -> int:
        pairs = zip(shape[2:], self.output_size, strict=False)
        return prod(ceil_div(size, max(length, 1)) + bool(size % max(length, 1)) for size, length in pairs)

    def features(self, shape: Shape, context: Context) -> Features:
        pairs = list(zip(shape[2:], self.output_size, strict=True))
        return {
            "output_size": max(self.output_size),
            "ragged_windows": any(size % length for size, length in pairs),
            "upsamples": any(length > size for size, length in pairs),
        }

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        return (1, 1) + (4,) * rank, cls(output_size=(2,) * rank)
