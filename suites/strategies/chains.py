"""Chains that optimisers fuse and converters emit."""

from dataclasses import replace

from ...oracle import operators as ops
from ...oracle.context import Context, InvalidArgument
from ...oracle.dtypes import Shape
from ...oracle.operators.pad import flat_pads
from .knobs import Dice, knobs, one_in
from .nodes import NODES, Setting, draw_slice
from .padding import draw_pad

_CHAIN = knobs(own_padding=(False, True), needs_pad=one_in(3))


def draw_chain(dice: Dice, names: tuple[str, ...], setting: Setting) -> tuple[Shape, tuple[ops.Operator, ...]]:
    """An operator alone, after a Pad or a Slice, or before a Slice or a Mul."""
    if len(names) == 1:
        shape, node = NODES[names[0]](dice, setting)
        return shape, (node,)
    if len(names) != 2 or (names[0] not in ("Pad", "Slice") and names[1] not in ("Slice", "Mul")):
        raise ValueError(
            f"A chain is Pad or Slice then an operator, or an operator then Slice or Mul; not {'+'.join(names)}."
        )
    if names[0] not in ("Pad", "Slice"):
        shape, node = NODES[names[0]](dice, replace(setting, op=names[0]))
        if names[1] == "Mul":  # powers of two, so that folding them into the weights changes no rounding
            return shape, (node, ops.Mul(by_channel=dice.choice(((2.0,), (2.0, -1.0, 4.0), (0.5, 2.0)))))
        try:
            return shape, (node, draw_slice(dice, node.output_shape_of(shape, Context(setting.dialect, lenient=True))))
        except InvalidArgument:
            return shape, (node,)
    shape, node = NODES[names[1]](dice, replace(setting, op=names[1]))
    if len(shape) < 3:  # only a Pad can be so flat, and it has no batch and channels to keep
        return shape, (node,)
    if names[0] == "Slice":
        crop = draw_slice(dice, tuple(size + 4 for size in shape))
        margins = zip(shape[2:], crop.crops, crop.crops[len(shape) - 2 :], strict=False)
        return (*shape[:2], *map(sum, margins)), (crop, node)
    return _after_pad(dice, shape, node, setting)


def _after_pad(
    dice: Dice, shape: Shape, node: ops.Operator, setting: Setting
) -> tuple[Shape, tuple[ops.Operator, ...]]:
    k, pad = dice(_CHAIN), draw_pad(dice, shape, setting.dtype, setting.dialect, in_chain=True)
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
