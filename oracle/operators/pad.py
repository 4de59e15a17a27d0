"""Padding and cropping: operators that only move values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument, require_length, require_name
from ..dtypes import Array, Scalar, Shape, dtype_name, scalar
from ..recipes import Data
from ..sums import by_plane, rounding_error, summed
from .base import Call, Conventions, Features, Operands, Operator, at_least_empty

MODES = ("constant", "reflect", "edge", "wrap", "symmetric")

Interval = tuple[Array, Array]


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
            _margin(size, begin, end, between, self.mode, context)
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
        move = self._mover(x.value.shape, context)
        fill = operands["value"].reshape(()) if "value" in operands else scalar(None, dtype_name(x.value.dtype))
        return {"y": x.moved(move, fill[()])}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        """Each element of the input, or the pad value, collects the gradient of all its copies."""
        shape, count = x.value.shape, x.value.size
        sources = self._mover(shape, context)(np.arange(count).reshape(shape), count).reshape(-1)

        def collect(array: Array) -> Array:
            totals = np.bincount(sources, array.reshape(-1), count + 1).astype(np.float64, copy=False)
            return totals[:-1].reshape(shape) if wrt == "x" else totals[-1:].reshape(self.value_shape)

        gradient = summed(context, collect, dy)
        moves_planes = any(map(any, self.pairs(len(shape), context)[:2]))
        if dy.bounds and dy.totals and wrt == "x" and not (moves_planes or self.interior):
            filled = (sources == count).reshape(dy.value.shape)
            _keep_totals(gradient, dy.bounds, dy.totals, collect, filled, context)
        return gradient

    def gradients(self) -> tuple[str, ...]:
        return ("x",) if self.value is None or self.mode != "constant" else self.differentiable

    def _mover(self, shape: Shape, context: Context) -> Callable[[Array, object], Array]:
        margins = self.margins(shape, context)
        if self.mode == "constant":
            return lambda array, fill: _embed(array, margins, fill)
        return lambda array, fill: _extend(array, margins, self.mode)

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


def _margin(size: int, begin: int, end: int, interior: int, mode: str, context: Context) -> Margin:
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


def _embed(x: Array, margins: Sequence[Margin], fill: object) -> Array:
    """Constant padding: the surviving elements, written into a tensor of fill."""
    y = np.empty([margin.length for margin in margins], x.dtype)
    y[...] = fill
    sources, targets = [], []
    for size, begin, end, interior, _ in margins:
        step = interior + 1
        first = max(-(begin // step), 0)
        count = max(size + min(end // step, 0) - first, 0)
        sources.append(slice(first, first + count))
        targets.append(slice(begin + first * step, begin + (first + count) * step, step))
    y[tuple(targets)] = x[tuple(sources)]
    return y


def _extend(x: Array, margins: Sequence[Margin], mode: str) -> Array:
    changed = [(axis, margin) for axis, margin in enumerate(margins) if margin.begin or margin.end]
    # The last axis first: it is the slowest to gather along, and the tensor only grows.
    for axis, (size, begin, end, _, crop_first) in reversed(changed):
        first = max(-begin, 0) if crop_first else 0
        count = size - first - max(-end, 0) if crop_first else size
        x = x.take(first + _folded(np.arange(-begin, size + end) - first, max(count, 1), mode), axis)
    return x if changed else x.copy()


def _folded(positions: Array, size: int, mode: str) -> Array:
    """The element of `size` that each position, inside or outside, copies."""
    if mode == "wrap":
        return positions % size
    if mode == "edge" or size == 1:
        return np.minimum(np.maximum(positions, 0), size - 1)
    repeats_edge = int(mode == "symmetric")
    period = 2 * (size - 1 + repeats_edge)
    return np.asarray(np.minimum(positions % period, period - repeats_edge - positions % period))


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
