"""Chains that optimisers fuse and converters emit."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from ...oracle import operators as ops
from ...oracle.context import Context, InvalidArgument
from ...oracle.dtypes import Shape
from ...oracle.operators.pad import flat_pads
from .knobs import ANY, Dice, knobs, one_in, pick
from .nodes import NODES, Setting, draw_slice
from .padding import draw_pad

_CHAIN = knobs(own_padding=(False, True), needs_pad=one_in(3))
_FOLLOWER = knobs(
    kernel=(1, 1, 2, 2, 3, 3),
    stride=(1, 1, 2, 2, 0),
    padded=(False, True),
    bias=(False, True),
    filters=(0, 0, -1, 1, 2, 3),
)
_SCALE = knobs(along=("channels", "channels", "all", "space", "space"), first=ANY, filters=(None, 1, -1))
_FACTORS = (2.0, -1.0, 4.0, -2.0)  # whole powers of two, so that folding them into a neighbour changes no rounding
_BEFORE = ("Pad", "Slice", "Mul")
_AFTER = (*_BEFORE, "Conv", "MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool")

Chain = tuple[Shape, tuple[ops.Operator, ...]]


def draw_chain(dice: Dice, names: tuple[str, ...], setting: Setting) -> Chain:
    """An operator alone, or with a neighbour that is fitted to it."""
    if len(names) > 2 or (names[1:] and names[0] not in _BEFORE and names[1] not in _AFTER):
        allowed = f"{', '.join(_BEFORE)} then an operator, or an operator then {', '.join(_AFTER)}"
        raise ValueError(f"A chain is {allowed}; not {'+'.join(names)}.")
    main = names[-1] if names[0] in _BEFORE else names[0]
    shape, node = NODES[main](dice, replace(setting, op=main) if names[1:] else setting)
    if len(names) == 1 or len(shape) < 3:  # only a Pad can be so flat, and it has no batch and channels to keep
        return shape, (node,)
    if names[0] == "Pad":
        return _after_pad(dice, shape, node, setting)
    if names[0] == "Mul":
        return shape, (_scale(dice(_SCALE), shape), node)
    if names[0] == "Slice":
        crop = draw_slice(dice, tuple(size + 4 for size in shape))
        margins = zip(shape[2:], crop.crops, crop.crops[len(shape) - 2 :], strict=False)
        return (*shape[:2], *map(sum, margins)), (crop, node)
    try:
        return shape, _followed(dice, shape, node, names[1], setting)
    except InvalidArgument:
        return shape, (node,)


def _followed(dice: Dice, shape: Shape, node: ops.Operator, op: str, setting: Setting) -> tuple[ops.Operator, ...]:
    if isinstance(node, ops.MaxPool):
        node = replace(node, indices=False, storage_order=0)
    if isinstance(node, ops.Conv | ops.SlidingPool):
        node = _plainer(node, shape, dice.choice(("as drawn", "as drawn", "unpadded", "unpadded", "pointwise")))
    context = Context(setting.dialect, lenient=True)
    output = node.output_shape_of(shape, context)
    if op == "Slice":
        return node, draw_slice(dice, output)
    if context.taken or 0 in output[1:]:  # the neighbour is fitted to one shape, and readings may give several
        return (node,)
    if op == "Pad":
        return node, draw_pad(dice, output, setting.dtype, setting.dialect, in_chain=True)
    if op != "Mul":
        return node, _plain_window(dice(_FOLLOWER), op, output)
    k = dice(_SCALE)
    if k.filters and isinstance(node, ops.Convolution) and (k.filters == 1 or node.group == 1):
        # As many as the input has channels, or the output columns, so that sizes cannot tell axes apart.
        node = replace(node, filters=shape[1] if k.filters == 1 else output[-1])
    return node, _scale(k, output)


def _plainer(node: ops.Conv | ops.SlidingPool, shape: Shape, form: str) -> ops.Operator:
    """Most rewrites apply to plain nodes alone."""
    if form == "as drawn":
        return node
    node = replace(node, kernel=tuple(map(min, node.kernel, shape[2:])), dilations=(), pads=(), auto_pad="NOTSET")
    if isinstance(node, ops.SlidingPool):
        return replace(node, ceil_mode=False)
    return replace(node, kernel=(1,) * len(node.kernel), strides=()) if form == "pointwise" else node


def _plain_window(k: SimpleNamespace, op: str, shape: Shape) -> ops.Operator:
    """It meets no corner, so the two operators need not read one alike."""
    if op.startswith("Global"):
        return ops.OPERATORS[op]()
    kernel = tuple(min(k.kernel, size) for size in shape[2:])
    pads = tuple(size // 2 * k.padded for size in kernel * 2)
    window: dict[str, Any] = {"kernel": kernel, "strides": tuple(k.stride or size for size in kernel), "pads": pads}
    if op == "Conv":
        depthwise = k.filters < 0
        return ops.Conv(
            **window, filters=max(k.filters, 0) or shape[1], group=shape[1] if depthwise else 1, bias=k.bias
        )
    return ops.MaxPool(**window) if op == "MaxPool" else ops.AveragePool(**window, count_include_pad=k.bias)


def _scale(k: SimpleNamespace, shape: Shape) -> ops.Mul:
    def factors(count: int, start: int) -> tuple[float, ...]:
        return tuple(pick(_FACTORS, start + place) for place in range(count))

    if k.along == "space" and 0 not in shape:
        return ops.Mul(factors=(*((1.0,) * size for size in shape[2:-1]), factors(shape[-1], k.first)))
    return ops.Mul(by_channel=factors(1 if k.along == "all" else 3, k.first))


def _after_pad(dice: Dice, shape: Shape, node: ops.Operator, setting: Setting) -> Chain:
    k = dice(_CHAIN)
    mode = node.mode if isinstance(node, ops.Pad) and not k.own_padding else ""  # optimisers merge Pads of one mode
    pad = draw_pad(dice, shape, setting.dtype, setting.dialect, in_chain=True, mode=mode)
    pairs = pad.pairs(len(shape), Context())
    if isinstance(node, ops.WindowOperator) and node.pads and not k.own_padding and min(node.pads) >= 0:
        # The explicit Pad does all the padding, as converters write it.
        own = zip(shape[2:], node.pads, node.pads[len(node.kernel) :], strict=False)
        shape, node = (*shape[:2], *map(sum, own)), replace(node, pads=())
    sizes = [size - min(begin, 0) - min(end, 0) for size, (begin, end) in zip(shape, pairs, strict=True)]
    # Some inputs are too small for the node until they are padded. Channels must come out as the node wants them.
    exact = k.needs_pad or bool(getattr(node, "output_shape", ()))
    for axis, (begin, end) in enumerate(pairs):
        if axis < 2 or (exact and pad.mode == "constant"):
            sizes[axis] = max(shape[axis] - begin - end, min(shape[axis], 1))
    if sizes[1] + sum(pairs[1]) != shape[1] or sizes[0] + sum(pairs[0]) < 0:
        pads = flat_pads([(0, 0), (0, 0), *pairs[2:]])
        sizes[:2], pad = shape[:2], replace(pad, pads=pads, axes=(), axes_dtype="int64")
    return tuple(sizes), (pad, node)
