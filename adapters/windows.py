"""A window's attributes in the forms that backends take."""

from collections.abc import Sequence

from ..oracle import operators as ops
from ..oracle.dtypes import Shape
from ..oracle.geometry import Axis
from ..oracle.operators.pad import flat_pads
from .base import Unsupported

Pairs = list[tuple[int, int]]  # each axis's begin and end


def require_rank(rank: int) -> None:
    if not 1 <= rank <= 3:
        raise Unsupported("it has kernels for 1 to 3 spatial axes")


def steps(node: ops.WindowOperator) -> tuple[list[int], list[int]]:
    """Strides and dilations, written out."""
    ones = [1] * len(node.kernel)
    return list(node.strides or ones), list(node.dilations or ones)


def pad_pairs(axes: Sequence[Axis]) -> Pairs:
    return [(axis.begin, axis.end) for axis in axes]


def reached_pairs(axes: Sequence[Axis]) -> Pairs:
    """The pads that the windows reach, so that rounding down gives as many windows."""
    return [(axis.begin, max(axis.end + axis.overhang, 0)) for axis in axes]


def unsigned_pads(axes: Sequence[Axis]) -> Shape:
    """All begins, then all ends, with 0 for a negative end."""
    return flat_pads([(axis.begin, max(axis.end, 0)) for axis in axes])


def lengthening(node: ops.ConvTranspose, axes: Sequence[Axis]) -> Shape:
    """The output_padding that goes with `unsigned_pads`: a negative end pad lengthens the output too."""
    given = node.output_padding or (0,) * len(axes)
    return tuple(extra - min(axis.end, 0) for extra, axis in zip(given, axes, strict=True))
