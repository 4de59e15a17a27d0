"""One function per operator, which draws a valid node and the shape of its input."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import inf
from typing import Any

from ...oracle import operators as ops
from ...oracle.context import Context
from ...oracle.dtypes import Shape
from .frames import Frame, Needs, draw_frame
from .knobs import ANY, Dice, knobs, one_in, pick, weighted
from .padding import draw_pad

Drawn = tuple[Shape, ops.Operator]

_EXPLICIT = tuple(weighted({"none": 2, "half": 2, "even": 1, "uneven": 4, "wide": 1}))
_EVEN = tuple(weighted({"none": 3, "half": 5, "even": 1}))
# Most draws are ones that torch's API can state directly; the adapter composes the rest.
_MOSTLY_EVEN = (*_EVEN, *_EVEN, "uneven", "uneven", "SAME_UPPER", "SAME_UPPER", "SAME_LOWER", "VALID")

_OPTIONS = knobs(
    bias=(False, True),
    ceil_mode=(False, True),
    flag=(False, True),
    other_flag=(False, True),
    seldom=one_in(4),
    rarely=one_in(24),
    first=ANY,
    second=ANY,
    third=ANY,
)


@dataclass(frozen=True)
class Setting:
    op: str
    dtype: str
    dialect: str
    scale: str


@cache
def _needs(op: str, dialect: str) -> Needs:
    needs = Needs(weighted="Conv" in op, pool="Pool" in op, transposed=op in ("ConvTranspose", "MaxUnpool"))
    if op in ("DeformConv", "MaxUnpool", "Col2Im", "Unfold"):
        ranks = (2, 3) if op == "Col2Im" else (1, 2, 3)  # Col2Im's text asks for two axes or more
        needs = replace(needs, paddings=_EXPLICIT, dilates=op != "MaxUnpool", ranks=ranks)
    if dialect != "torch":
        return needs
    if op in ("Col2Im", "Unfold", "MaxUnpool"):
        return replace(needs, paddings=_EVEN, ranks=(1, 2, 3) if op == "MaxUnpool" else (2,))
    paddings = ("none",) * 7 + ("uneven",) if op == "LpPool" else _MOSTLY_EVEN
    return replace(needs, paddings=paddings, ranks=(1, 2, 3), dilates=op not in ("AveragePool", "LpPool"))


def _frame(dice: Dice, setting: Setting) -> tuple[Frame, Any]:
    return draw_frame(dice, _needs(setting.op, setting.dialect), setting.scale), dice(_OPTIONS)


def _conv_attributes(frame: Frame, k: Any) -> dict[str, Any]:
    return frame.window() | {"filters": frame.filters * frame.group, "group": frame.group, "bias": k.bias}


def _resized(shape: Shape, number: int, change: int) -> Shape:
    axis = 2 + number % (len(shape) - 2)
    return (*shape[:axis], max(shape[axis] + change, 1), *shape[axis + 1 :])


def _conv(dice: Dice, setting: Setting) -> Drawn:
    frame, k = _frame(dice, setting)
    node, shape = ops.Conv(**_conv_attributes(frame, k)), frame.shape
    if setting.dialect == "torch" and k.seldom:
        node = replace(node, pad_mode=pick(("reflect", "edge", "wrap"), k.first))
    elif setting.dialect == "xla" and k.seldom and node.auto_pad == "NOTSET":
        node = replace(node, input_dilations=tuple(1 + (k.first >> 2 * axis) % 3 for axis in range(len(node.kernel))))
    if setting.dialect == "xla" and k.second % 3 == 1 and node.auto_pad == "NOTSET":
        shape, node = _cropping(shape, node, k.third, other_side=k.second // 3 % 3)
    return (_resized(shape, k.first, -1) if k.rarely else shape), node


def _cropping(shape: Shape, node: ops.Conv, number: int, other_side: int) -> tuple[Shape, ops.Conv]:
    """The convolution with one negative pad, and at least `other_side` at the other end of that axis."""
    rank = len(node.kernel)
    pads, side, crop = list(node.pads or (0, 0) * rank), number % (2 * rank), 1 + number // 16 % 3
    shape = _resized(shape, side, pads[side] + crop)
    pads[side], pads[side - rank] = -crop, max(pads[side - rank], other_side)
    return shape, replace(node, pads=tuple(pads))


def _conv_transpose(dice: Dice, setting: Setting) -> Drawn:
    frame, k = _frame(dice, setting)
    node = ops.ConvTranspose(**_conv_attributes(frame, k))
    if k.flag:
        bounds = [max(axis.stride, axis.dilation if k.other_flag else 1) for axis in frame.axes]
        node = replace(node, output_padding=tuple((1 + (k.first >> 2 * i)) % bound for i, bound in enumerate(bounds)))
    if k.seldom:
        node = replace(node, pads=node.pads if k.third % 4 == 0 else ())
        natural = replace(node, pads=(), auto_pad="NOTSET").output_shape_of(frame.shape, Context(lenient=True))[2:]
        changes = (-1, 0, -1, -2, -3, 1, 0, 2 if k.rarely else -4)
        sizes = tuple(max(size + pick(changes, k.second >> 2 * i), 1) for i, size in enumerate(natural))
        node = replace(node, output_shape=sizes)
    return frame.shape, node


def _integer_conv(dice: Dice, setting: Setting) -> Drawn:
    frame, k = _frame(dice, setting)
    attributes: dict[str, Any] = _conv_attributes(frame, k) | {"weight_dtype": pick(("uint8", "int8"), k.first)}
    if setting.op == "QLinearConv":
        result = pick(("int8", "uint8"), k.second) if k.third % 8 == 1 else setting.dtype
        return frame.shape, ops.QLinearConv(**attributes, per_channel=k.flag, result_dtype=result)
    attributes |= {"x_zero_point": k.second % 4 > 0, "w_zero_point": k.flag, "bias": False}
    return frame.shape, ops.ConvInteger(**attributes, per_channel=k.flag and k.other_flag)


def _deform_conv(dice: Dice, setting: Setting) -> Drawn:
    frame, k = _frame(dice, setting)
    divisors = [count for count in (1, 2, 3, 4) if frame.shape[1] % count == 0]
    return frame.shape, ops.DeformConv(**_conv_attributes(frame, k), offset_group=pick(divisors, k.first), mask=k.flag)


def _causal_conv(dice: Dice, setting: Setting) -> Drawn:
    frame, k = draw_frame(dice, Needs(ranks=(1,), paddings=("SAME_UPPER",)), setting.scale), dice(_OPTIONS)
    axis, activation = frame.axes[0], pick(("none", "none", "none", "silu", "swish"), k.first)
    node = ops.CausalConvWithState(
        kernel=axis.kernel, dilation=axis.dilation, bias=k.bias, past_state=k.flag, activation=activation
    )
    return (*frame.shape[:2], 0 if k.rarely else axis.spare + 1), node


def _power(setting: Setting, number: int) -> float:
    # ONNX has fractional powers at opset 1 alone, which lacks bfloat16 and most of LpPool's attributes.
    in_onnx = setting.op == "GlobalLpPool" and setting.dtype != "bfloat16"
    unusual = (1.5, inf) if setting.dialect == "torch" else (1.5,) * in_onnx
    return pick((2, 2, 2, 1, 1, 3, 3, 4, 5, 2, *unusual), number)


def _sliding_pool(dice: Dice, setting: Setting) -> Drawn:
    frame, k = _frame(dice, setting)
    attributes = frame.window() | {"ceil_mode": k.ceil_mode}
    if setting.op == "MaxPool":
        column_major = setting.dialect == "onnx" and k.first % (3 if k.flag else 12) == 1
        # Vectorised kernels seldom track indices, so large cases ask for them less often.
        indices = k.flag and setting.dialect != "xla" and (setting.scale == "small" or k.other_flag)
        attributes |= {"indices": indices, "storage_order": int(column_major)}
    elif setting.op == "LpPool":
        attributes["p"] = _power(setting, k.first)
    else:
        overrides = setting.dialect == "torch" and k.seldom and len(frame.axes) > 1
        attributes |= {
            "count_include_pad": k.flag,
            "divisor_override": pick((3, 1, 2, 7, -2), k.first) if overrides else None,
        }
    # Under ceil_mode a kernel may be larger than the padded input.
    short = k.rarely or (k.ceil_mode and k.second % 8 == 1 and bool(attributes["strides"]))
    return (_resized(frame.shape, k.second // 8, -1) if short else frame.shape), ops.OPERATORS[setting.op](**attributes)


def _whole_input_pool(dice: Dice, setting: Setting) -> Drawn:
    frame, k = _frame(dice, setting)
    attributes: dict[str, Any] = {"p": _power(setting, k.first)} if setting.op == "GlobalLpPool" else {}
    if setting.op.startswith("Adaptive"):
        lengths = [1, 2, 3, 1, 2, 4, 5, 7] if setting.scale != "long" else [1, 1, 2]
        attributes["output_size"] = tuple(pick(lengths, k.second >> 2 * axis) for axis in range(len(frame.axes)))
        attributes |= {"indices": k.flag} if setting.op == "AdaptiveMaxPool" else {}
    return frame.shape, ops.OPERATORS[setting.op](**attributes)


def _max_unpool(dice: Dice, setting: Setting) -> Drawn:
    frame, k = _frame(dice, setting)
    node = ops.MaxUnpool(**frame.window(), repeats=k.rarely)
    if k.flag:
        natural = node.output_shape_of(frame.shape, Context(lenient=True))[2:]
        changes = [(k.first >> 2 * i) % axis.stride * (-1 if k.seldom else 1) for i, axis in enumerate(frame.axes)]
        node = replace(
            node, output_shape=tuple(max(size + change, 1) for size, change in zip(natural, changes, strict=True))
        )
    return frame.shape, node


def _columns(dice: Dice, setting: Setting) -> Drawn:
    frame = _frame(dice, setting)[0]
    if setting.scale == "long":  # many windows overlap
        for axis in frame.axes:
            axis.kernel, axis.stride, axis.begin, axis.end = round(340 ** (1 / len(frame.axes))), 1, 0, 0
            axis.size = 2 * axis.kernel - 1
        frame.batch = 1
    if setting.op == "Unfold":
        return frame.shape, ops.Unfold(**frame.window())
    node = ops.Col2Im(**frame.window(), image=frame.shape[2:])
    return node.columns_shape(frame.batch, frame.channels, Context()), node


def draw_tensor_shape(dice: Dice, scale: str) -> Shape:
    """A shape of any rank from 1 to 6, now and then with an empty axis."""
    frame, k = draw_frame(dice, Needs(paddings=("SAME_UPPER",), dilates=False), scale), dice(_OPTIONS)
    if scale == "long":  # one axis past what a 16-bit index holds
        long_axis = pick(frame.axes, k.first)
        return (1, 1, *(pick((32_769, 65_537, 66_000), k.second) if axis is long_axis else 1 for axis in frame.axes))
    shape = (*frame.shape[:2], *(1 + axis.spare for axis in frame.axes))
    shape = shape[-1 - k.first % 2 :] if k.second % 5 == 1 else shape
    emptied = k.third % len(shape)
    return (*shape[:emptied], 0, *shape[emptied + 1 :]) if k.rarely else shape


def _pad(dice: Dice, setting: Setting) -> Drawn:
    shape = draw_tensor_shape(dice, setting.scale)
    return shape, draw_pad(dice, shape, setting.dtype, setting.dialect)


def draw_slice(dice: Dice, shape: Shape) -> ops.Slice:
    k, sizes = dice(_OPTIONS), shape[2:]
    begins = [min((1 + (k.first >> 2 * axis)) % 3, max(size - 1, 0)) for axis, size in enumerate(sizes)]
    ends = [min((k.second >> 2 * axis) % 3, max(size - 1 - begins[axis], 0)) for axis, size in enumerate(sizes)]
    return ops.Slice(crops=(*begins, *ends))


def _slice(dice: Dice, setting: Setting) -> Drawn:
    shape = _frame(dice, setting)[0].shape
    return shape, draw_slice(dice, shape)


def _center_crop_pad(dice: Dice, setting: Setting) -> Drawn:
    shape, k = draw_tensor_shape(dice, setting.scale), dice(_OPTIONS)
    rank = len(shape)
    axes = [axis - rank * k.other_flag for axis in range(rank) if k.third >> axis & 1][:: -1 if k.bias else 1] * k.flag
    numbers = k.first * 256 + k.second
    target = [
        max(shape[axis] + pick((1, -1, 0, 2, -2, 3, -3), numbers // 7**i), 1)
        for i, axis in enumerate(axes or range(rank))
    ]
    return shape, ops.CenterCropPad(target=tuple(target), axes=tuple(axes))


NODES: dict[str, Callable[[Dice, Setting], Drawn]] = {
    "Pad": _pad,
    "Slice": _slice,
    "CenterCropPad": _center_crop_pad,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "DeformConv": _deform_conv,
    "CausalConvWithState": _causal_conv,
    "MaxUnpool": _max_unpool,
    **dict.fromkeys(("ConvInteger", "QLinearConv"), _integer_conv),
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _sliding_pool),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"), _whole_input_pool),
    **dict.fromkeys(("AdaptiveMaxPool", "AdaptiveAveragePool"), _whole_input_pool),
    **dict.fromkeys(("Col2Im", "Unfold"), _columns),
}
