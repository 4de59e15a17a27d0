"""Convolution and its transpose: three sums over one table of taps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, ClassVar, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument, Undecidable, require_length, require_positive
from ..dtypes import FLOATS, Array, Shape
from ..geometry import Axis
from ..recipes import Data
from ..sums import all_finite, summed
from ..taps import Taps, add_into
from .base import Call, Features, Operands, Operator, WindowOperator, WindowOptions, at_least_empty, require_shape
from .pad import Pad, flat_pads

_PADDING, _HOLES = "nonfinite-weight-padding", "nonfinite-weight-holes"


def correlate(taps: Taps, group: int, x: Array, w: Array) -> Array:
    """`y[n, m, i] = sum over c, j of x[n, c, tap j of window i] * w[m, c, j]`, `c` within `m`'s group."""
    kernels = _by_group(w, group)
    y = np.empty((len(x), *kernels.shape[:2], taps.windows), np.result_type(x, w))
    for items, windows, columns in taps.gather_blocks(x):
        np.matmul(kernels, columns.reshape(len(columns), group, kernels.shape[2], -1), out=y[items, :, :, windows])
    return y.reshape(len(x), len(w), *taps.lengths)


def spread(taps: Taps, group: int, y: Array, w: Array) -> Array:
    """The adjoint of `correlate` in `x`."""
    rows, kernels = taps.flatten_output(y), _by_group(w, group).swapaxes(1, 2)
    planes = taps.blank_planes((len(y), group * w.shape[1]), np.result_type(y, w))
    for items, windows, index in taps.blocks(*planes.shape[:2]):
        block = rows[items, :, windows]
        columns = kernels @ block.reshape(len(block), group, -1, block.shape[2])
        add_into(planes[items], index, columns.reshape(len(block), planes.shape[1], *index.shape))
    return taps.unflatten(planes)


def pair_up(taps: Taps, group: int, y: Array, x: Array) -> Array:
    """The adjoint of `correlate` in `w`."""
    w = np.zeros((y.shape[1], x.shape[1] // group, *taps.kernel), np.result_type(x, y))
    rows, kernels = taps.flatten_output(y), _by_group(w, group)

    def side_by_side(block: Array) -> Array:
        """[group, row, window], with the windows of all batch items."""
        return np.moveaxis(block, 0, -2).reshape(group, -1, len(block) * block.shape[-1])

    for items, windows, columns in taps.gather_blocks(x):
        kernels += side_by_side(rows[items, :, windows]) @ side_by_side(columns).swapaxes(1, 2)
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
    value_rule: ClassVar[str] = "conv-value"

    def weight_shape(self, shape: Shape) -> Shape:
        return at_least_empty((self.filters, prod(shape[1:2]) // max(self.group, 1), *self.kernel))

    def require_groups(self, shape: Shape, context: Context) -> None:
        require_positive("group", [self.group])
        if len(shape) > 1 and (shape[1] % self.group or self.filters % self.group):
            values = f"{shape[1]} input and {self.filters} output channels in {self.group} groups"
            raise InvalidArgument("groups-divide-channels", values)
        if self.filters == 0:
            context.reading("empty-axis", "no filters")
        require_positive("filters", [self.filters])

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
        return {"w": w, "b": data.bias(max(self.filters, 0))} if self.bias else {"w": w}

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
            "odd_channels_per_group": shape[1] > self.group and shape[1] // self.group % 2 == 1,
            "bias": self.bias,
        }

    def _weighted(
        self, transposed: bool, taps: Taps, rule: str, x: Answer, w: Array, b: Array | None, context: Context
    ) -> Answer:
        """`correlate`, or `spread` if transposed. `rule` decides what a weight that is not finite makes of no input."""
        add_up, rank = partial(spread if transposed else correlate, taps, self.group), x.value.ndim

        def per_channel(array: Array) -> Array:
            grouped = array.reshape(self.group, len(array) // self.group, array.shape[1], -1)
            return by_channel(grouped.sum(axis=(1 if transposed else 2, 3)), rank)

        y = summed(context, add_up, x, w, bias=None if b is None else by_channel(b, rank), per_channel=per_channel)
        if context.dtype in FLOATS and not all_finite(w):
            nonfinite = 1.0 * ~np.isfinite(w)
            exposed = add_up(np.ones(x.value.shape), nonfinite) < per_channel(nonfinite)
            if exposed.any() and (reading := context.reading(rule)) != "skip":
                (y.replace if reading == "nan" else y.allow)(exposed, np.nan)
        return y


def _finite(x: Answer, context: Context) -> Array:
    """The input, for a weight's gradient."""
    if context.arithmetic is not None and not np.isfinite(x.value).all():
        raise Undecidable("nothing says whether a non-finite input meets the zeros of cropped or skipped outputs")
    return x.exact()


def _bias_gradient(dy: Answer, context: Context) -> Answer:
    return summed(context, partial(np.sum, axis=(0, *range(2, dy.value.ndim))), dy)


@dataclass(frozen=True, kw_only=True)
class Conv(Convolution):
    pad_mode: str = "constant"  # torch's padding_mode, in Pad's names
    input_dilations: Shape = ()  # XLA's lhs_dilation

    per_axis: ClassVar[tuple[str, ...]] = (*Convolution.per_axis, "input_dilations")
    gap_rule: ClassVar[str] = _PADDING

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
        if self.pad_mode == "constant":
            return (*before, _OverHoles(**vars(conv), steps=self.input_dilations))
        pads = flat_pads([(axis.begin, axis.end) for axis in conv.axes(shape, context)])
        pad = Pad(pads=pads, axes=tuple(range(2, len(shape))), mode=self.pad_mode)
        return (*before, pad, replace(conv, pads=(), auto_pad="NOTSET"))

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        plain = self.pad_mode == "constant" and not self.input_dilations
        return (Convolution if plain else Operator).output_shape_of(self, shape, context)

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        taps = self.taps(x.value.shape, context)
        self.require_operands(x.value.shape, operands)
        return {"y": self._weighted(False, taps, self.gap_rule, x, operands["w"], operands.get("b"), context)}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        if wrt == "b":
            return _bias_gradient(dy, context)
        taps = self.taps(x.value.shape, context)
        if wrt == "w":
            return summed(context, partial(pair_up, taps, self.group), dy, _finite(x, context))
        return self._weighted(True, taps, _HOLES, dy, operands["w"], None, context)

    def features(self, shape: Shape, context: Context) -> Features:
        if self.input_dilations:
            shape = self.parts(shape, context)[0].output_shape_of(shape, context)
        own = {"pad_mode": self.pad_mode, "input_dilation": max(self.input_dilations, default=1)}
        return super().features(shape, context) | own


@dataclass(frozen=True, kw_only=True)
class _OverHoles(Conv):
    """The convolution of an input that has been dilated by `steps`. Its holes, like padding, are not data."""

    steps: Shape

    gap_rule: ClassVar[str] = _HOLES

    def taps(self, shape: Shape, context: Context) -> Taps:
        return super().taps(shape, context).every(self.steps)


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
        return at_least_empty((prod(shape[1:2]), self.filters // max(self.group, 1), *self.kernel))

    def axes(self, shape: Shape, context: Context) -> tuple[Axis, ...]:
        self.require_groups(shape, context)
        return self.transpose(shape, context, output_padding=self.output_padding, output_shape=self.output_shape)

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        sizes = [axis.size for axis in self.axes(shape, context)]
        return (shape[0], self.filters, *sizes)

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        taps = self.taps(x.value.shape, context)
        self.require_operands(x.value.shape, operands)
        return {"y": self._weighted(True, taps, _HOLES, x, operands["w"], operands.get("b"), context)}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        if wrt == "b":
            return _bias_gradient(dy, context)
        taps = self.taps(x.value.shape, context)
        if wrt == "w":
            return summed(context, lambda y, x: pair_up(taps, self.group, x, y), dy, _finite(x, context))
        return self._weighted(False, taps, _PADDING, dy, operands["w"], None, context)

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
