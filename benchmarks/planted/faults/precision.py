"""Faults that keep the structure and lose more accuracy than rounding explains."""

from collections.abc import Sequence

import numpy as np
from ml_dtypes import bfloat16

from ..correct.geometry import Axis
from ..correct.graph import Array
from ..registry import Fault, fault
from ..witness import case, ones, row


def tensor_float(x: Array) -> Array:
    """float32 rounded to 11 significant bits."""
    fraction, exponent = np.frexp(x)
    return np.asarray(np.ldexp(np.rint(fraction * 2048) / 2048, exponent))


@fault("precision", "Conv", case("Conv", ones(1, 32, 1) + 2**-12, ones(8, 32, 1)))
class SilentTensorFloat(Fault):
    """From 32 input and 8 output channels a group, float32 operands keep 11 bits."""

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        if self.dtype == np.float32 and w.shape[1] >= 32 and len(w) >= 8 * self.group:
            x, w = tensor_float(x), tensor_float(w)
        return super().correlate(x, w, axes)


@fault("precision", "ConvTranspose", case("ConvTranspose", row(0, dtype="f8"), row(1, dtype="f8"), [1 + 2**-30]))
class DoubleBiasStoredSingle(Fault):
    """A float64 bias is stored as float32."""

    def add_bias(self, y: Array, bias: Array | None) -> Array:
        return super().add_bias(y, None if bias is None else bias.astype(np.float32))


@fault(
    "precision",
    "AveragePool GlobalAveragePool",
    case("GlobalAveragePool", ones(1, 1, 64, 64, dtype="f2") / 4),
)
class HalfDivisorSticks(Fault):
    """The float16 divisor is counted up in float16, where it stops at 2,048."""

    def divisors(self, axes: Sequence[Axis]) -> Array:
        divisors = super().divisors(axes)
        return np.minimum(divisors, 2048) if self.dtype == np.float16 else divisors


@fault(
    "precision",
    "ConvTranspose Col2Im",
    case("ConvTranspose", ones(1, 1, 320, dtype=bfloat16), ones(1, 1, 320, dtype=bfloat16)),
)
class OverlapsStallInBfloat(Fault):
    """Overlapping windows are added straight into a bfloat16 output, so a long sum stalls."""

    def scatter(self, taps: Array, where: Array, image: Sequence[int]) -> Array:
        return self.widen(super().scatter(self.narrow(taps) if self.dtype == bfloat16 else taps, where, image))


ONE, ZERO = np.float32(1), np.uint8(0)
SCALES = np.array([1, 0.5021], np.float32)  # 200 times the second is 100.42, but 100.78 in bfloat16.


@fault(
    "precision",
    "QLinearConv",
    case("QLinearConv", row(200, dtype="u1"), ONE, ZERO, ones(2, 1, 1, dtype="u1"), SCALES, ZERO, ONE, ZERO),
)
class ChannelMultipliersInBfloat(Fault):
    """Per-channel multipliers are kept in a bfloat16 table."""

    def multiplier(self, x_scale: Array, w_scale: Array, y_scale: Array) -> Array:
        exact = super().multiplier(x_scale, w_scale, y_scale)
        return exact.astype(bfloat16).astype(np.float64) if exact.size > 1 else exact
