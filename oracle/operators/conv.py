"""Convolution and its transpose: three sums over one table of taps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, ClassVar, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument, require_length, require_positive
from ..dtypes import FLOATS, Array, Shape
from ..geometry import Axis
from ..recipes import Data
from ..sums import summed
from ..taps import Taps
from .base import Call, Features, Operands, Operator, WindowOperator, WindowOptions, require_shape
from .pad import Pad, flat_pads


def correlate(taps: Taps, group: int, x: Array, w: Array) -> Array:
    """`y[n, m, i] = sum over c, j of x[n, c, tap j of window i] * w[m, c, j]`, `c` within `m`'s group."""
    planes, kernels = taps.planes(x), _by_group(w, group)
    y = np.empty((len(x), len(w), taps.index.shape[1]), np.result_type(x, w))
    for items, windows in taps.blocks(*x.shape[:2]):
        columns = planes[items].take(taps.index[:, windows], axis=2)
        products = kernels @ columns.reshape(len(columns), group, kernels.shape[2], -1)
        y[items, :, windows] = products.reshape(len(columns), len(w), -1)
    return taps.unflatten_output(y)


def spread(taps: Taps, group: int, y: Array, w: Array) -> Array:
    """The adjoint of `correlate` in `x`."""
    rows, kernels = taps.flatten_output(y), _by_group(w, group).swapaxes(1, 2)
    planes = np.zeros((len(y), group * w.shape[1], prod(taps.sizes) + 1), np.result_type(y, w))
    for items, windows in taps.blocks(*planes.shape[:2]):
        block = rows[items, :, windows]
        columns = kernels @ block.reshape(len(block), group, -1, block.shape[2])
        taps.add_into(planes[items], columns.reshape(len(block), planes.shape[1], -1, block.shape[2]), windows)
    return taps.unflatten(planes)


def pair_up(taps: Taps, group: int, kernel: Shape, y: Array, x: Array) -> Array:
    """The adjoint of `correlate` in `w`."""
    planes, rows = taps.planes(x), taps.flatten_output(y)
    w = np.zeros((y.shape[1], x.shape[1] // group, *kernel), np.result_type(x, y))
    kernels = _by_group(w, group)
    for items, windows in taps.blocks(*x.shape[:2]):
        columns, block = planes[items].take(taps.index[:, windows], axis=2), rows[items, :, windows]
        grouped = (len(block), group, -1, block.shape[2])
        kernels += (block.reshape(grouped) @ columns.reshape(grouped).swapaxes(2, 3)).sum(axis=0)
    return w


def _by_group(w: Array, group: int) -> Array:
    return w.reshape(group, len(w) // group, prod(w.shape[1:]))


def by_channel(vector: Array, rank: int) -> Array:
    """A value per channel, shaped to broadcast over a tensor of `rank` axes."""
    return vector.reshape(-1, *(1,) * (rank - 2))


@dataclass(frozen=True, kw_only=True)
class Convolution(WindowOperator):
    """What all convolutions share: `filters` output channels in `group` groups, and perhaps a bias."""

    filters: int = 1
    group: int = 1
    bias: bool = False

    differentiable: ClassVar[tuple[str, ...]] = ("x", "w", "b")

    def weight_shape(self, shape: Shape) -> Shape:
        return (self.filters, prod(shape[1:2]) // max(self.group, 1), *self.kernel)

    def require_groups(self, shape: Shape, context: Context) -> None:
        require_positive("group", [self.group])
        if len(shape) > 1 and (shape[1] % self.group or self.filters % self.group):
            values = f"{shape[1]} input and {self.filters} output channels in {self.group} groups"
            raise InvalidArgument("groups-divide-channels", values)
        if self.filters == 0:
            context.reading("empty-axis", "no filters")

    def require_operands(self, shape: Shape, operands: Operands) -> None:
        require_shape("w", operands["w"], self.weight_shape(shape))
        if "b" in operands:
            require_shape("b", operands["b"], (self.filters,))

    def axes(self, shape: Shape, context: Context) -> tuple[Axis, ...]:
        self.require_groups(shape, context)
        return self.slide(shape, context)

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        lengths = [axis.length for axis in self.axes(shape, context)]
        return (shape[0], self.filters, *lengths)

    def operands(self, shape: Shape, data: Data) -> Operands:
        w = data.weights(self.weight_shape(shape))
        return {"w": w, "b": data.bias(self.filters)} if self.bias else {"w": w}

    def gradients(self) -> tuple[str, ...]:
        return tuple(name for name in self.differentiable if name != "b" or self.bias)

    def terms(self, shape: Shape) -> int:
        return prod(self.kernel) * prod(shape[1:2]) // max(self.group, 1)

    def features(self, shape: Shape, context: Context) -> Features:
        return super().features(shape, context) | {
            "filters": self.filters,
            "group": self.group,
            "depthwise": self.group == shape[1] > 1,
            "filters_per_group": self.filters // self.group,
            "channels_per_group": shape[1] // self.group,
            "bias": self.bias,
        }

    def _convolved(
        self,
        add_up: Callable[[Array, Array], Array],
        per_filter: Callable[[Array], Array],
        implicit_zero_rule: str,
        x: Answer,
        operands: Operands,
        context: Context,
    ) -> Answer:
        w, rank = operands["w"], x.value.ndim
        self.require_operands(x.value.shape, operands)

        def per_channel(array: Array) -> Array:
            return by_channel(per_filter(array), rank)

        bias = by_channel(operands["b"], rank) if "b" in operands else None
        y = summed(context, add_up, x, w, bias=bias, per_channel=per_channel)
        if context.dtype in FLOATS and not (finite := np.isfinite(w)).all():
            nonfinite = 1.0 * ~finite
            exposed = add_up(np.ones(x.value.shape), nonfinite) < per_channel(nonfinite)
            if exposed.any() and (reading := context.reading(implicit_zero_rule)) != "skip":
                if reading == "nan":
                    y.replace(exposed, np.nan)
                else:
                    y.allow(exposed, np.nan)
        return y


def _bias_gradient(dy: Answer, context: Context) -> Answer:
    return summed(context, partial(np.sum, axis=(0, *range(2, dy.value.ndim))), dy)


@dataclass(frozen=True, kw_only=True)
class Conv(Convolution):
    pad_mode: str = "constant"  # torch's padding_mode, in Pad's names
    input_dilations: Shape = ()  # XLA's lhs_dilation

    per_axis: ClassVar[tuple[str, ...]] = (*Convolution.per_axis, "input_dilations")

    def parts(self, shape: Shape, context: Context) -> Sequence[Operator]:
        if self.pad_mode == "constant" and not self.input_dilations:
            return (self,)
        before: list[Operator] = []
        conv = replace(self, pad_mode="constant", input_dilations=())
        if self.input_dilations:
            require_length("input_dilations", self.input_dilations, len(shape) - 2)
            require_positive("input_dilations", self.input_dilations)
            interior = (0, 0, *(dilation - 1 for dilation in self.input_dilations))
            before.append(Pad(pads=(0, 0) * len(shape), interior=interior))
            shape = before[0].output_shape_of(shape, context)
        if self.pad_mode != "constant":
            pads = flat_pads([(0, 0), (0, 0), *((axis.begin, axis.end) for axis in conv.axes(shape, context))])
            before.append(Pad(pads=pads, mode=self.pad_mode))
            conv = replace(conv, pads=(), auto_pad="NOTSET")
        return (*before, conv)

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        plain = self.pad_mode == "constant" and not self.input_dilations
        return (Convolution if plain else Operator).output_shape_of(self, shape, context)

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        def per_filter(w: Array) -> Array:
            return np.asarray(w.reshape(len(w), -1).sum(axis=1))

        add_up = partial(correlate, self.taps(x.value.shape, context), self.group)
        return {"y": self._convolved(add_up, per_filter, "nonfinite-weight-padding", x, operands, context)}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        if wrt == "b":
            return _bias_gradient(dy, context)
        taps = self.taps(x.value.shape, context)
        if wrt == "w":
            return summed(context, partial(pair_up, taps, self.group, self.kernel), dy, x.exact())
        return summed(context, partial(spread, taps, self.group), dy, operands["w"])

    def features(self, shape: Shape, context: Context) -> Features:
        if self.input_dilations:
            shape = self.parts(shape, context)[0].output_shape_of(shape, context)
        own = {"pad_mode": self.pad_mode, "input_dilation": max(self.input_dilations, default=1)}
        return super().features(shape, context) | own


@dataclass(frozen=True, kw_only=True)
class ConvTranspose(Convolution):
    output_padding: Shape = ()
    output_shape: Shape = ()  # spatial axes only

    per_axis: ClassVar[tuple[str, ...]] = (*Convolution.per_axis, "output_padding", "output_shape")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output_padding == (0,) * len(self.kernel):
            object.__setattr__(self, "output_padding", ())

    def weight_shape(self, shape: Shape) -> Shape:
        return (prod(shape[1:2]), self.filters // max(self.group, 1), *self.kernel)

    def axes(self, shape: Shape, context: Context) -> tuple[Axis, ...]:
        self.require_groups(shape, context)
        return self.transpose(shape, context, output_padding=self.output_padding, output_shape=self.output_shape)

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        sizes = [axis.size for axis in self.axes(shape, context)]
        return (shape[0], self.filters, *sizes)

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        def per_filter(w: Array) -> Array:
            return np.asarray(w.reshape(self.group, len(w) // self.group, w.shape[1], -1).sum(axis=(1, 3)))

        add_up = partial(spread, self.taps(x.value.shape, context), self.group)
        return {"y": self._convolved(add_up, per_filter, "nonfinite-weight-holes", x, operands, context)}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        if wrt == "b":
            return _bias_gradient(dy, context)
        taps = self.taps(x.value.shape, context)
        if wrt == "w":
            return summed(context, lambda y, x: pair_up(taps, self.group, self.kernel, x, y), dy, x.exact())
        return summed(context, partial(correlate, taps, self.group), dy, operands["w"])

    def features(self, shape: Shape, context: Context) -> Features:
        return super().features(shape, context) | {
            "output_padding": max(self.output_padding, default=0),
            "output_shape": bool(self.output_shape),
            "output_below_input": any(axis.size < axis.length for axis in self.axes(shape, context)),
        }


class ConvOptions(WindowOptions, total=False):
    group: int
    pad_mode: str
    input_dilations: Sequence[int]


class ConvTransposeOptions(WindowOptions, total=False):
    group: int
    output_padding: Sequence[int]
    output_shape: Sequence[int]


def conv_attributes(operator: type[Operator], operands: Mapping[str, Any], group: int) -> dict[str, Any]:
    """The attributes that a convolution's operands tell."""
    shape = np.shape(operands["w"])
    if len(shape) < 3:
        raise InvalidArgument("operand-shape", f"w of shape {list(shape)}, which has no spatial axis")
    filters = shape[1] * group if operator is ConvTranspose else shape[0]
    return {"kernel": shape[2:], "filters": filters, "bias": operands.get("b") is not None}


def conv_call(operator: type[Convolution], x: Array, operands: Mapping[str, Any], options: Mapping[str, Any]) -> Call:
    return Call(operator, x, operands, **conv_attributes(operator, operands, options.get("group", 1)), **options)


def conv(x: Array, w: Array, b: Array | None = None, **options: Unpack[ConvOptions]) -> Array:
    """`y[n, m, i] = b[m] + sum over c, j of x[n, c, i * stride - begin + j * dilation] * w[m, c, j]`.

    `w` is [filters, channels / group, *kernel], and `c` runs over the channels of `m`'s group.
    """
    return conv_call(Conv, x, {"w": w, "b": b}, options).output()


def conv_grad(
    dy: Array, x: Array, w: Array, b: Array | None = None, **options: Unpack[ConvOptions]
) -> dict[str, Array]:
    """The gradients of `sum(dy * conv(...))`: "x", "w", and "b" if there is a bias."""
    return conv_call(Conv, x, {"w": w, "b": b}, options).gradients(dy)


def conv_transpose(x: Array, w: Array, b: Array | None = None, **options: Unpack[ConvTransposeOptions]) -> Array:
    """`x[n, c, i] * w[c, m, j]` adds into `y[n, m, i * stride - begin + j * dilation]`, which starts at `b[m]`.

    `w` is [channels, filters / group, *kernel].
    """
    return conv_call(ConvTranspose, x, {"w": w, "b": b}, options).output()


def conv_transpose_grad(
    dy: Array, x: Array, w: Array, b: Array | None = None, **options: Unpack[ConvTransposeOptions]
) -> dict[str, Array]:
    """The gradients of `sum(dy * conv_transpose(...))`: "x", "w", and "b" if there is a bias."""
    return conv_call(ConvTranspose, x, {"w": w, "b": b}, options).gradients(dy)
