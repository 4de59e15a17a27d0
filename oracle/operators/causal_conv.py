"""Causal depthwise convolution that carries its history from one call to the next."""

from dataclasses import dataclass
from math import prod
from typing import ClassVar, Self, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument, Undecidable, require_name, require_positive
from ..dtypes import FLOATS, Array, Shape, float_format
from ..recipes import Data
from ..sums import ROUGH
from .base import Call, Conventions, Features, Operands, Operator, require_shape
from .conv import Conv

ACTIVATIONS = ("none", "silu", "swish")
_STEEPEST_SILU = 1.1


@dataclass(frozen=True, kw_only=True)
class CausalConvWithState(Operator):
    kernel: int = 1
    dilation: int = 1
    bias: bool = False
    past_state: bool = False
    activation: str = "none"

    differentiable: ClassVar[tuple[str, ...]] = ()
    dtypes: ClassVar[tuple[str, ...]] = FLOATS
    value_rule: ClassVar[str] = "conv-value"

    def _state_shape(self, shape: Shape) -> Shape:
        return (*shape[:2], max((self.kernel - 1) * self.dilation, 0))

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        if len(shape) != 3:
            raise InvalidArgument("input-rank", f"shape {list(shape)} where [batch, channels, length] is needed")
        require_positive("kernel and dilation", [self.kernel, self.dilation])
        require_name("activation", self.activation, ACTIVATIONS)
        if shape[1] == 0:
            context.reading("empty-axis", f"shape {list(shape)}")
        return shape

    def outputs(self) -> tuple[str, ...]:
        return ("y", "present_state")

    def operands(self, shape: Shape, data: Data) -> Operands:
        channels = prod(shape[1:2])
        operands = {"w": data.weights((channels, 1, max(self.kernel, 0)))}
        if self.bias:
            operands["b"] = data.bias(channels)
        if self.past_state:
            operands["past_state"] = data.values(self._state_shape(shape))
        return operands

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        shape = self.output_shape_of(x.value.shape, context)
        past = operands.get("past_state", np.zeros(self._state_shape(shape), x.value.dtype))
        require_shape("past_state", past, self._state_shape(shape))
        history = np.concatenate([past, x.exact()], axis=2)
        state = Answer(history[:, :, shape[2] :], signed_zeros=x.signed_zeros)
        if shape[2] == 0:
            return {"y": x, "present_state": state}
        conv = Conv(kernel=(self.kernel,), dilations=(self.dilation,), filters=shape[1], group=shape[1])
        z = conv.forward(Answer(history), operands, context)["y"]
        return {"y": z if self.activation == "none" else _silu(z, context), "present_state": state}

    def terms(self, shape: Shape) -> int:
        return self.kernel

    def features(self, shape: Shape, context: Context) -> Features:
        return {name: getattr(self, name) for name in ("kernel", "dilation", "bias", "past_state", "activation")}

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        return (1, 1, 3), cls(kernel=2)


def _silu(z: Answer, context: Context) -> Answer:
    with np.errstate(all="ignore"):
        y = Answer(z.value / (1 + np.exp(-z.value)))
    if context.arithmetic is not None:
        if z.others or not np.isfinite(z.value).all():
            raise Undecidable("SiLU of a sum that is infinite or may overflow")
        low, high = z.bounds or (z.value, z.value)
        output = float_format(context.dtype)
        # Fast sigmoids promise a few roundoffs of absolute error, not of relative error.
        radius = _STEEPEST_SILU * np.maximum(high - z.value, z.value - low) + 8 * output.roundoff * np.abs(z.value)
        y.bounds = y.value - radius - output.smallest_normal, y.value + radius + output.smallest_normal
        y.rough = ROUGH * np.abs(z.value) + (0 if z.rough is None else z.rough)
    return y


def causal_conv_with_state(
    x: Array,
    w: Array,
    b: Array | None = None,
    past_state: Array | None = None,
    *,
    dilation: int = 1,
    activation: str = "none",
    **conventions: Unpack[Conventions],
) -> tuple[Array, Array]:
    """`y[n, c, t] = b[c] + sum over j of w[c, 0, j] * h[n, c, t + j * dilation]`, and the tail of `h`.

    `h` is `past_state`, or zeros, followed by `x`. The tail has `(kernel - 1) * dilation` elements.
    """
    operands = {"w": w, "b": b, "past_state": past_state}
    attributes = {"kernel": np.shape(w)[-1], "dilation": dilation, "activation": activation}
    call = Call(CausalConvWithState, x, operands, **attributes, **conventions)
    return call.output(), call.output("present_state")
