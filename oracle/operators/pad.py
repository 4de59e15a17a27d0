"""Padding and cropping: operators that only move values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument, require_length, require_name
from ..dtypes import DTYPES, Array, Scalar, Shape, dtype_name, scalar
from ..margins import Margin, apply_margins, margins_adjoint, resolve_margin
from ..recipes import Data
from ..sums import by_plane, rounding_error, summed
from .base import Call, Conventions, Features, Operands, Operator, at_least_empty

MODES = ("constant", "reflect", "edge", "wrap", "symmetric")

Interval = tuple[Array, Array]


@dataclass(frozen=True, kw_only=True)
class Pad(Operator):
    pads: Shape  # all begins, then all ends, of `axes` or of every axis
    mode: str = "constant"
    value: Scalar | None = None
    axes: Shape = ()
    interior: Shape = ()  # elements between neighbours, by axis
    value_shape: Shape = ()
    axes_dtype: str = "int64"

    differentiable: ClassVar[tuple[str, ...]] = ("x", "value")
    moves_only: ClassVar[bool] = True
    dtypes: ClassVar[tuple[str, ...]] = DTYPES

    def margins(self, shape: Shape, context: Context) -> list[Margin]:
        require_name("mode", self.mode, MODES)
        if not shape:
            context.reading("pad-rank-0", "shape []")
        if self.value is None and self.mode == "constant" and context.dtype == "float8_e8m0fnu":
            context.reading("pad-default-value", "no value")
        if self.value_shape:
            if set(self.value_shape) != {1}:
                raise InvalidArgument("operand-shape", f"a pad value of shape {list(self.value_shape)}")
            context.reading("pad-value-shape", f"shape {list(self.value_shape)}")
        interior = self.interior or (0,) * len(shape)
        require_length("interior", interior, len(shape))
        if self.interior and (min(interior) < 0 or self.mode != "constant"):
            raise InvalidArgument("known-name", f"interior={list(interior)} with mode={self.mode!r}")
        return [
            resolve_margin(size, begin, end, between, self.mode, context)
            for size, (begin, end), between in zip(shape, self.pairs(len(shape), context), interior, strict=True)
        ]

    def pairs(self, rank: int, context: Context) -> list[tuple[int, int]]:
        """The begin and end pad of every axis."""
        axes, pads = normalised_axes(self.axes, rank, context), self.pads
        require_length("pads", pads, 2 * len(axes))
        if context.opset == 1 and rank > 1 and not self.axes and context.reading("pad-1-layout") == "pairs":
            pads = pads[::2] + pads[1::2]
        given = dict(zip(axes, zip(pads, pads[len(axes) :], strict=False), strict=True))
        return [given.get(axis, (0, 0)) for axis in range(rank)]

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        return tuple(margin.length for margin in self.margins(shape, context))

    def operands(self, shape: Shape, data: Data) -> Operands:
        if self.value is None:
            return {}
        return {"value": np.full(at_least_empty(self.value_shape), scalar(self.value, data.dtype))}

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        margins = self.margins(x.value.shape, context)
        value = operands["value"].reshape(()) if "value" in operands else scalar(None, dtype_name(x.value.dtype))
        return {"y": x.moved(lambda array, fill: apply_margins(array, margins, self.mode, fill), value[()])}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        """Each element of the input, or the pad value, collects the gradient of all its copies."""
        shape, margins = x.value.shape, self.margins(x.value.shape, context)

        def filled() -> Array:
            return apply_margins(np.zeros(shape, bool), margins, self.mode, True)

        def collect(array: Array, fill: object = 0) -> Array:
            return margins_adjoint(array, shape, margins, self.mode, fill)

        if wrt == "value":
            mask = filled()
            return summed(context, lambda array: np.sum(array[mask]).reshape(self.value_shape), dy)
        copies = self.mode != "constant" and max(self.pads) > 0
        dx = summed(context, collect, dy) if copies else dy.moved(collect)
        if dy.bounds and dy.totals and not (self.interior or any(map(any, self.pairs(len(shape), context)[:2]))):
            _keep_totals(dx, dy.bounds, dy.totals, collect, filled(), context)
        return dx

    def gradients(self) -> tuple[str, ...]:
        return ("x",) if self.value is None or self.mode != "constant" else self.differentiable

    def features(self, shape: Shape, context: Context) -> Features:
        pairs = self.pairs(len(shape), context)
        number = self.value if isinstance(self.value, int | float) and self.value == self.value else 0
        with np.errstate(over="ignore"):
            beyond_float32 = context.dtype in ("float64", "int32", "int64", "uint32", "uint64") and (
                float(np.float32(number)) != number
            )
        return {
            "mode": self.mode,
            "extend": max((*self.pads, 0)),
            "crop": -min((*self.pads, 0)),
            "uneven_extend": any(begin != end for begin, end in pairs),
            "leading_axes": len(shape) > 2 and any(map(any, pairs[:2])),
            "value": "default" if self.value is None else "nonzero" if self.value else "zero",
            "value_beyond_float32": beyond_float32,
            "value_infinite": abs(number) == np.inf,
            "value_nan": self.value != self.value,
            "value_negative_zero": str(self.value) == "-0.0",
            "value_beyond_float64": float(number) != number,
            "axes": "all" if not self.axes else "negative" if min(self.axes) < 0 else "listed",
            "axes_dtype": self.axes_dtype,
            "interior": max(self.interior, default=0),
        }

    def without_axis(self, axis: int, rank: int) -> Self:
        pairs = self.pairs(rank, Context())
        del pairs[axis]
        interior = self.interior[:axis] + self.interior[axis + 1 :]
        return replace(self, pads=flat_pads(pairs), axes=(), axes_dtype="int64", interior=interior)

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        shape = (2,) * (rank + 2)
        return shape, cls(pads=(0,) * (2 * len(shape) - 1) + (1,))


def flat_pads(pairs: Sequence[tuple[int, int]]) -> Shape:
    """Begin and end pairs in ONNX's order: all begins, then all ends."""
    return tuple(pair[side] for side in (0, 1) for pair in pairs)


def swapped_pads(pads: Shape) -> Shape:
    """Begins for ends."""
    return pads[len(pads) // 2 :] + pads[: len(pads) // 2]


def normalised_axes(axes: Shape, rank: int, context: Context) -> Sequence[int]:
    if not axes:
        return range(rank)
    if not all(-rank <= axis < rank for axis in axes):
        raise InvalidArgument("axis-range", f"axes={list(axes)} at rank {rank}")
    positive = [axis % rank for axis in axes]
    if len(set(positive)) < len(positive):
        context.reading("repeated-axis", f"axes={list(axes)}")
    return positive


def _keep_totals(
    dx: Answer, bounds: Interval, totals: Interval, collect: Callable[[Array], Array], filled: Array, context: Context
) -> None:
    """Behind a max pool whose ties split freely, each plane keeps its sum, less whatever the fill may have taken."""
    low, high = bounds
    error = rounding_error(context, collect, np.maximum(-low, high))
    dx.bounds = collect(low) - error, collect(high) + error
    dx.totals = (
        totals[0] - by_plane(high * filled) - by_plane(error),
        totals[1] - by_plane(low * filled) + by_plane(error),
    )


class PadOptions(Conventions, total=False):
    mode: str
    axes: Sequence[int]
    interior: Sequence[int]


def _pad_call(x: Array, pads: Sequence[int], value: Any, options: PadOptions) -> Call:
    x = np.asarray(x)
    x = x.astype(object) if x.dtype.kind == "U" else x  # a fixed width would cut the value short
    fill = None if value is None else np.asarray(value, x.dtype)
    described = {} if fill is None else {"value": fill.flat[0] if fill.size else 0, "value_shape": fill.shape}
    return Call(Pad, x, {"value": fill}, pads=pads, **described, **options)


def pad(x: Array, pads: Sequence[int], value: Any = None, **options: Unpack[PadOptions]) -> Array:
    """`y[i] = x[i - begin]` along each axis. `pads` lists all begins, then all ends; negative ones crop.

    Outside the input, `mode` gives `value` (constant), the nearest element (edge), the mirror image without the
    edge element (reflect) or with it (symmetric), or the other end (wrap). `interior` puts `value` between elements.
    """
    return _pad_call(x, pads, value, options).output()


def pad_grad(
    dy: Array, x: Array, pads: Sequence[int], value: Any = None, **options: Unpack[PadOptions]
) -> dict[str, Array]:
    """The gradients of `sum(dy * pad(...))`: "x", and "value" if one is given. Each sums `dy` over its copies."""
    return _pad_call(x, pads, value, options).gradients(dy)
