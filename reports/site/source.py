"""Which elements of a case's input lie behind each element of an output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from ...oracle.answer import Answer
from ...oracle.context import Context
from ...oracle.dtypes import Array, Shape
from ...oracle.geometry import Axis
from ...oracle.operators import Col2Im, Convolution, ConvTranspose, DeformConv, MaxUnpool, Mul, Operator, Pad, Unfold
from ...oracle.operators.base import Operands, WindowOperator
from ...oracle.operators.pool import Pool
from ...oracle.problem import Problem

_MOST_ELEMENTS = 2**18
Index = tuple[int, ...]


@dataclass(frozen=True)
class Source:
    """What the last operator reads."""

    name: str
    values: Array
    extent: Sequence[range]  # of each axis, with the operator's own padding
    real: Sequence[range]  # the positions that no earlier Pad made
    reads: Callable[[Index], list[Sequence[int]]]  # an output's index -> the positions that it reads on each axis


def unravel(position: int, shape: Shape) -> Index:
    return tuple(position // max(prod(shape[axis + 1 :]), 1) % max(size, 1) for axis, size in enumerate(shape))


def source_of(problem: Problem, output: str, shape: Shape) -> Source | None:
    """None where the default reading gives another shape, or where no window explains the output."""
    problem.require_affordable()
    if problem.invalid or max(map(prod, problem.shapes)) > _MOST_ELEMENTS or not problem.case.shape:
        return None
    context, arrays = problem.context(), problem.arrays
    parts: list[tuple[Operator, Operands]] = [
        (part, step.operands) for step in arrays.steps for part in step.node.parts(step.shape, context)
    ]
    if output == "dx" and len(parts) == 1 and arrays.dy is not None and shape == problem.case.shape:
        return _windowed(parts[0][0], "dy", arrays.dy, shape, context, backward=True)
    if output not in ("y", "indices") or shape != problem.shapes[-1]:
        return None

    main = next((i for i, (part, _) in enumerate(parts) if not isinstance(part, Pad | Mul)), len(parts) - 1)
    x, real = arrays.x, [range(size) for size in arrays.x.shape]
    for part, operands in parts[:main]:
        if not isinstance(part, Pad):
            return None
        real = [
            range(m.begin + own.start * (m.interior + 1), m.begin + own.stop * (m.interior + 1), m.interior + 1)
            for m, own in zip(part.margins(x.shape, context), real, strict=True)
        ]
        x = part.forward(Answer(x), operands, context)["y"].value
    node, name = parts[main][0], "padded x" if main else "x"
    source = _padded(node, name, x, context) if isinstance(node, Pad) else _windowed(node, name, x, x.shape, context)
    if source is None:
        return None
    shift = np.zeros(len(shape), int)  # by the crops that follow
    for part, _ in parts[main + 1 :]:
        if isinstance(part, Pad) and max(part.pads, default=0) <= 0:
            shift -= [begin for begin, _ in part.pairs(len(shape), context)]
        elif not isinstance(part, Mul):
            return None
    real = [range(own.start % own.step if own.start < 0 else own.start, min(own.stop, size), own.step)
            for own, size in zip(real, x.shape, strict=True)]  # fmt: skip
    return Source(name, x, source.extent, real, lambda index: source.reads(tuple((index + shift).tolist())))


def _padded(node: Pad, name: str, x: Array, context: Context) -> Source:
    """Padding the positions themselves shows where each output is copied from."""
    origins = node.forward(Answer(np.arange(x.size).reshape(x.shape)), {"value": np.array(-1)}, context)["y"].value
    margins = node.margins(x.shape, context)

    def reads(index: Index) -> list[Sequence[int]]:
        if all(0 <= i < size for i, size in zip(index, origins.shape, strict=True)) and origins[index] >= 0:
            return [[i] for i in unravel(int(origins[index]), x.shape)]
        return [[] if m.interior else [i - m.begin] for i, m in zip(index, margins, strict=True)]

    extent = [range(min(-m.begin, 0), m.size + max(m.end, 0)) for m in margins]
    return Source(name, x, extent, [range(size) for size in x.shape], reads)


def _windowed(
    node: Operator, name: str, values: Array, shape: Shape, context: Context, *, backward: bool = False
) -> Source | None:
    """`shape` is that of the node's input. A gradient goes through the windows the other way."""
    along: list[Callable[[int], Sequence[int]]]
    real = extent = [range(size) for size in values.shape]
    if isinstance(node, WindowOperator) and not isinstance(node, Unfold | Col2Im | DeformConv):
        axes = node.axes(shape, context)
        spreads = isinstance(node, ConvTranspose | MaxUnpool) != backward
        along = [_covering(axis) if spreads else _window(axis) for axis in axes]
        if not spreads:
            extent = [*real[:2], *(range(min(-a.begin, 0), a.size + max(a.end + max(a.overhang, 0), 0)) for a in axes)]
    elif isinstance(node, Pool) and not backward:
        along = [_unpadded_window(node, shape, axis, context) for axis in range(len(shape) - 2)]
    else:
        return None

    def channels(own: int) -> Sequence[int]:
        if not isinstance(node, Convolution):
            return [own]
        read, made = values.shape[1] // node.group, (shape[1] if backward else node.filters) // node.group
        return range(own // max(made, 1) * read, (own // max(made, 1) + 1) * read)

    def reads(index: Index) -> list[Sequence[int]]:
        return [index[:1], channels(index[1]), *(taps(i) for taps, i in zip(along, index[2:], strict=True))]

    return Source(name, values, extent, real, reads)


def _window(axis: Axis) -> Callable[[int], Sequence[int]]:
    return lambda i: range(i * axis.stride - axis.begin, i * axis.stride - axis.begin + axis.reach, axis.dilation)


def _covering(axis: Axis) -> Callable[[int], Sequence[int]]:
    window = _window(axis)
    return lambda position: [i for i in range(axis.length) if position in window(i)]


def _unpadded_window(node: Pool, shape: Shape, axis: int, context: Context) -> Callable[[int], Sequence[int]]:
    """Of a global or an adaptive pool, whose windows only its taps know."""
    taps = node.taps(shape, context)

    def window(i: int) -> list[int]:
        flat = taps.index[:, i * prod(taps.lengths[axis + 1 :])]
        return sorted(set(np.unravel_index(flat[flat >= 0], taps.sizes)[axis].tolist()))

    return window
