"""Integer convolutions. Padding holds the zero point, so it adds nothing."""

from dataclasses import dataclass
from math import sqrt
from typing import ClassVar, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context
from ..dtypes import Array, Shape, dtype_name, integer_range
from ..recipes import Data
from .base import Features, Operands, WindowOptions, require_shape
from .conv import Convolution, by_channel, conv_call, correlate


@dataclass(frozen=True, kw_only=True)
class IntegerConvolution(Convolution):
    weight_dtype: str = "uint8"
    per_channel: bool = False  # a weight zero point, and scale, for each filter

    differentiable: ClassVar[tuple[str, ...]] = ()
    dtypes: ClassVar[tuple[str, ...]] = ("uint8", "int8")
    value_rule: ClassVar[str] = "quantized-value"

    def input(self, shape: Shape, data: Data) -> Array:
        return data.codes(shape, data.dtype)

    def _per_filter(self) -> Shape:
        return (max(self.filters, 0),) if self.per_channel else ()

    def _accumulate(self, x: Array, operands: Operands, context: Context) -> tuple[Array, Array]:
        """The exact sums, and where their terms' magnitudes pass 32 bits, so that a backend may overflow."""
        taps = self.taps(x.shape, context)
        self.require_operands(x.shape, operands)
        for name, array in operands.items():
            if name.endswith(("zero_point", "scale")):
                require_shape(name, array, (), (1,), (self.filters,) if name.startswith("w") else ())
        x = x - operands.get("x_zero_point", np.zeros(())).astype(np.float64)
        w = operands["w"] - by_channel(operands.get("w_zero_point", np.zeros(())).astype(np.float64), x.ndim + 1)
        total = correlate(taps, self.group, x, w)
        if self.terms(x.shape) * 255 * 255 < 2**31:
            return total, np.zeros((), bool)
        return total, correlate(taps, self.group, np.abs(x), np.abs(w)) >= 2**31

    def features(self, shape: Shape, context: Context) -> Features:
        return super().features(shape, context) | {"weight_dtype": self.weight_dtype, "per_channel": self.per_channel}


@dataclass(frozen=True, kw_only=True)
class ConvInteger(IntegerConvolution):
    x_zero_point: bool = False
    w_zero_point: bool = False

    def operands(self, shape: Shape, data: Data) -> Operands:
        operands = {"w": data.codes(self.weight_shape(shape), self.weight_dtype)}
        if self.x_zero_point:
            operands["x_zero_point"] = data.zero_points((), data.dtype)
        if self.w_zero_point:
            operands["w_zero_point"] = data.zero_points(self._per_filter(), self.weight_dtype)
        return operands

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        total, overflows = self._accumulate(x.exact(), operands, context)
        y = Answer(total.astype(np.int64))
        y.ignore(overflows)
        return {"y": y}

    def output_dtype(self, output: str, dtype: str) -> str:
        return "int32"

    def features(self, shape: Shape, context: Context) -> Features:
        return super().features(shape, context) | {"x_zero_point": self.x_zero_point, "w_zero_point": self.w_zero_point}


@dataclass(frozen=True, kw_only=True)
class QLinearConv(IntegerConvolution):
    result_dtype: str = "uint8"

    def operands(self, shape: Shape, data: Data) -> Operands:
        w = data.codes(self.weight_shape(shape), self.weight_dtype)
        # A typical sum becomes a few dozen steps, so that most outputs are in range and some saturate.
        typical = data.typical_code**2 * sqrt(max(self.terms(shape), 1))
        operands = {
            "x_scale": data.scales((), 0.25),
            "x_zero_point": data.zero_points((), data.dtype),
            "w": w,
            "w_scale": data.scales(self._per_filter(), 0.125),
            "w_zero_point": data.zero_points(self._per_filter(), self.weight_dtype),
            "y_scale": data.scales((), typical / 32 / 48),
            "y_zero_point": data.zero_points((), self.result_dtype),
        }
        if self.bias:
            operands["b"] = data.integers(-int(typical), int(typical), w.shape[:1]).astype(np.int32)
        return operands

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        total, overflows = self._accumulate(x.exact(), operands, context)
        x_scale, w_scale, y_scale, zero_point, bias = (
            by_channel(operands.get(name, np.zeros(())).astype(np.float64), total.ndim)
            for name in ("x_scale", "w_scale", "y_scale", "y_zero_point", "b")
        )
        multiplier = x_scale * w_scale / y_scale
        steps = multiplier * (total + bias)

        def code(rounded: Array) -> Array:
            return np.asarray(np.clip(rounded + zero_point, *integer_range(self.result_dtype)), np.int64)

        # No rounding rule is specified, and the multiplier is a float32: near a tie either neighbour is right.
        margin = 0.5 + 2.0**-22 * (np.abs(steps) + multiplier * np.abs(bias) + 255)
        y = Answer(code(np.rint(steps)), (code(np.ceil(steps - margin)), code(np.floor(steps + margin))))
        y.ignore(overflows)
        return {"y": y}

    def output_dtype(self, output: str, dtype: str) -> str:
        return self.result_dtype

    def features(self, shape: Shape, context: Context) -> Features:
        return super().features(shape, context) | {"result_dtype": self.result_dtype}


class IntegerConvOptions(WindowOptions, total=False):
    group: int


def conv_integer(
    x: Array,
    w: Array,
    x_zero_point: Array | None = None,
    w_zero_point: Array | None = None,
    **options: Unpack[IntegerConvOptions],
) -> Array:
    """`conv(x - x_zero_point, w - w_zero_point)` as int32. `w_zero_point` may have one entry per filter."""
    operands = {"w": w, "b": None, "x_zero_point": x_zero_point, "w_zero_point": w_zero_point}
    return conv_call(ConvInteger, x, operands, options).output()


def qlinear_conv(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    scales: tuple[Array, Array, Array],
    zero_points: tuple[Array, Array, Array],
    **options: Unpack[IntegerConvOptions],
) -> Array:
    """`saturate(round((conv_integer(x, w) + b) * x_scale * w_scale / y_scale) + y_zero_point)`, ties to even.

    `scales` and `zero_points` are those of x, w and y. The result has the type of y's zero point.
    """
    operands = {"w": w, "b": b}
    for tensor, scale, zero_point in zip("xwy", scales, zero_points, strict=True):
        operands |= {f"{tensor}_scale": scale, f"{tensor}_zero_point": zero_point}
    result_dtype = dtype_name(np.asarray(zero_points[2]).dtype)
    return conv_call(QLinearConv, x, operands, {**options, "result_dtype": result_dtype}).output()
