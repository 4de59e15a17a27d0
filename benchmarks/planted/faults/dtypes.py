"""Faults in the handling of one element type."""

from typing import Any

import numpy as np

from ..correct.graph import Array, Node
from ..registry import Fault, fault
from ..witness import case, ints, ramp, row


@fault("dtypes", "CenterCropPad", case("CenterCropPad", ints(2**53 + 1), ints(3)))
class LongIntegersDetourThroughDouble(Fault):
    """64-bit integers pass through float64 when the tensor grows."""

    def center_crop_pad(self, x: Array, shape: Array) -> Array:
        y = super().center_crop_pad(x, shape)
        detour = x.dtype.name in ("int64", "uint64") and y.size > x.size
        return self.narrow(y.astype(np.float64)) if detour else y


@fault(
    "dtypes",
    "MaxPool",
    case("MaxPool", row(-1, -2, -3, dtype="i1"), kernel_shape=[2], strides=[2], ceil_mode=1),
)
class SignedBytesOverhangWithZero(Fault):
    """Under `ceil_mode`, int8 takes uint8's identity, 0, for what lies outside the input."""

    def lowest(self) -> float:
        return 0 if self.dtype == np.int8 and self.rounds_up() else super().lowest()

    def maxima(self, taps: Array, real: Array) -> Array:
        return super().maxima(taps, real | (self.dtype == np.int8 and self.rounds_up()))


@fault("dtypes", "Pad", case("Pad", ramp(2, dtype="f2"), pads=[1, 0], value=3.0).using(opset=10))
class OldHalfPadIgnoresValue(Fault):
    """Before opset 11, the `value` attribute does not reach the float16 kernel."""

    def fill(self, value: Array | None) -> Array:
        return super().fill(None if self.graph.opset < 11 and self.dtype == np.float16 else value)


@fault("dtypes", "Pad", case("Pad", ramp(2, dtype="c8"), ints(1, 0), np.complex64(1 + 2j)))
class ComplexFillTurnsReal(Fault):
    """A complex fill loses its imaginary part."""

    def fill(self, value: Array | None) -> Array:
        fill = super().fill(value)
        return self.narrow(fill.real) if self.dtype.kind == "c" else fill


@fault(
    "dtypes",
    "ConvInteger QLinearConv",
    case("ConvInteger", row(1, dtype="u1"), row(1, dtype="i1"), None, np.int8(-1)),
)
class WeightZeroPointTakesInputType(Fault):
    """With uint8 inputs and int8 weights, the weights' zero point is read as unsigned."""

    def execute(self, node: Node, args: list[Any]) -> tuple[Array, ...]:
        slot = {"ConvInteger": 3, "QLinearConv": 5}.get(node.op, len(args))
        if slot < len(args) and args[slot] is not None and args[0].dtype == np.uint8:
            args[slot] = args[slot].view(np.uint8)
        return super().execute(node, args)
