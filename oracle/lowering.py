"""The two standard ways to run uneven padding on a backend whose windows pad both sides alike.

Each takes a convolution or pool and its input's shape, and returns nodes that together equal it, forward and
backward.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from .context import Context, InvalidArgument
from .dtypes import FLOATS, Shape, integer_range
from .geometry import Axis
from .operators import AveragePool, Conv, MaxPool, Mul, Operator, Pad, Slice, SlidingPool
from .operators.pad import flat_pads
from .taps import Taps, has_empty_window, padded_counts


class NoLowering(ValueError):
    """The lowering cannot express this node. The message says why."""


def split_pads(pads: Sequence[int]) -> tuple[Shape, Shape]:
    """Pads (all begins, then all ends) as a symmetric part and an odd remainder."""
    rank = len(pads) // 2
    even = tuple(map(min, pads[:rank], pads[rank:])) * 2
    return even, tuple(pad - part for pad, part in zip(pads, even, strict=True))


def pad_odd_part_first(node: Conv | SlidingPool, shape: Shape, context: Context | None = None) -> tuple[Operator, ...]:
    """Pad the odd remainder explicitly, and leave the symmetric part to the operator.

    Going backward, the remainder is cropped from the gradient. MaxPool is filled with -inf, and an average that
    does not count padding has its divisor corrected.
    """
    context = context or Context()
    axes = _axes(node, shape, context)
    even, odd = split_pads(flat_pads([(axis.begin, axis.end) for axis in axes]))
    lowest = -inf if context.dtype in FLOATS else integer_range(context.dtype)[0]
    fill = lowest if isinstance(node, MaxPool) else None
    pad = Pad(pads=(0, 0, *odd[: len(axes)], 0, 0, *odd[len(axes) :]), value=fill)
    lowered = _with_pads(node, even)
    finish = _finish(node, axes, lowered, pad.output_shape_of(shape, context), [0] * len(axes), context)
    return (pad, lowered, *finish) if any(odd) else (lowered, *finish)


def overpad_then_trim(node: Conv | SlidingPool, shape: Shape, context: Context | None = None) -> tuple[Operator, ...]:
    """Pad both sides by the larger pad, and trim the outputs that this adds.

    Raises NoLowering when a begin pad would grow by other than a multiple of the stride: that moves every window.
    """
    context = context or Context()
    axes = _axes(node, shape, context)
    pads = [max(axis.begin, axis.end) for axis in axes]
    for axis, pad in zip(axes, pads, strict=True):
        if (pad - axis.begin) % axis.stride:
            raise NoLowering(f"Growing a begin pad from {axis.begin} to {pad} moves windows of stride {axis.stride}.")
    lowered = _with_pads(node, tuple(pads * 2))
    added = [(pad - axis.begin) // axis.stride for axis, pad in zip(axes, pads, strict=True)]
    return (lowered, *_finish(node, axes, lowered, shape, added, context))


def _axes(node: Conv | SlidingPool, shape: Shape, context: Context) -> tuple[Axis, ...]:
    if getattr(node, "indices", False) or len(node.parts(shape, context)) > 1:
        raise NoLowering("Indices, padding modes and input dilation do not survive a change of padding.")
    axes = node.axes(shape, context)
    if any(min(axis.begin, axis.end) < 0 for axis in axes):
        raise NoLowering("Negative pads are a crop; apply it first.")
    if isinstance(node, AveragePool | MaxPool) and any(map(has_empty_window, axes)):
        raise NoLowering("A window of padding alone has no value to keep.")
    return axes


def _with_pads(node: Conv | SlidingPool, pads: Shape) -> Conv | SlidingPool:
    if isinstance(node, SlidingPool) and node.auto_pad != "NOTSET":
        node = replace(node, ceil_mode=False)
    return replace(node, pads=pads, auto_pad="NOTSET")


def _finish(
    node: Operator, axes: Sequence[Axis], lowered: Conv | SlidingPool, shape: Shape, added: list[int], context: Context
) -> list[Operator]:
    """The nodes that drop the lowered operator's extra outputs, `added` of them in front, and correct its divisor."""
    try:
        triples = list(zip(axes, lowered.axes(shape, context), added, strict=True))
    except InvalidArgument as error:
        raise NoLowering(f"The {context.dialect} dialect forbids the lowered node: {error}") from None
    crops = flat_pads([(front, after.length - front - before.length) for before, after, front in triples])
    nodes: list[Operator] = [Slice(crops=crops)] if any(crops) else []
    if isinstance(node, AveragePool) and node.divisor_override is None:
        count = padded_counts if node.count_include_pad else lambda axis: Taps.sliding(axis).counts
        ratios = [count([after])[front:][: before.length] / count([before]) for before, after, front in triples]
        if any((ratio != 1).any() for ratio in ratios):
            nodes.append(Mul(factors=tuple(tuple(ratio.tolist()) for ratio in ratios)))
    return nodes
