"""Text pictures of where a node's windows lie and what its padding holds, one axis at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..oracle.context import Context
from ..oracle.dtypes import Shape
from ..oracle.geometry import Axis
from ..oracle.operators import CausalConvWithState, Col2Im, ConvTranspose, MaxUnpool, Operator, Pad, WindowOperator
from ..oracle.operators.pad import pad
from ..oracle.operators.pool import AdaptivePool, GlobalPool
from ..oracle.taps import Taps

LEGEND = "numbers are positions; . is padding, > lies past it; x is a tap on an element, o one on none"
_COLUMNS = 24
_ROWS = 8


def node_lines(node: Operator, shape: Shape, context: Context) -> Iterator[str]:
    for part in node.parts(shape, context):
        if isinstance(part, Pad):
            yield from _pad_lines(part, shape, context)
        elif isinstance(part, GlobalPool):
            yield f"one window covers all {' x '.join(map(str, shape[2:]))} elements of each plane"
        elif isinstance(part, AdaptivePool):
            for number, (size, length) in enumerate(zip(shape[2:], part.output_size, strict=True), 2):
                yield f"axis {number}: {size} elements in {length} windows"
                index = Taps.adaptive((size,), (length,)).index
                rows = {i: range(index[0, i], index[:, i].max() + 1) for i in _ends(range(length), _ROWS) if i >= 0}
                yield from _picture(Axis(size, 1, 1, 1, 0, 0, length), rows, "input", "window")
        elif isinstance(part, WindowOperator):
            yield from _window_lines(part.axes(shape, context), isinstance(part, ConvTranspose | MaxUnpool | Col2Im))
        elif isinstance(part, CausalConvWithState):
            history = (part.kernel - 1) * part.dilation
            yield from _window_lines([Axis(shape[2], part.kernel, 1, part.dilation, history, 0, shape[2])], False)
        shape = part.output_shape_of(shape, context)


def _window_lines(axes: Sequence[Axis], transposed: bool) -> Iterator[str]:
    for number, axis in enumerate(axes, 2):
        window = f"kernel {axis.kernel}, stride {axis.stride}, dilation {axis.dilation}"
        sizes = (axis.length, axis.size) if transposed else (axis.size, axis.length)
        pads = f"pads {axis.begin} and {axis.end}" + " (cut from the output)" * transposed
        yield f"axis {number}: {sizes[0]} -> {sizes[1]}; {window}, {pads}"
        if number > 2 and axis == axes[number - 3]:
            continue  # the same picture
        starts = {i: i * axis.stride - axis.begin for i in _ends(range(axis.length), _ROWS) if i >= 0}
        rows = {i: range(start, start + axis.reach, axis.dilation) for i, start in starts.items()}
        yield from _picture(axis, rows, *(("output", "input") if transposed else ("input", "window")))


def _picture(axis: Axis, rows: dict[int, range], heading: str, label: str) -> Iterator[str]:
    first = min(-axis.begin, 0)
    span = range(first, max([axis.size + max(axis.end, 0), *(taps.stop for taps in rows.values())]))
    columns = [None if place < 0 else span[place] for place in _ends(range(len(span)), _COLUMNS)]

    def name(position: int) -> str:
        return str(position) if 0 <= position < axis.size else ">" if position >= axis.size + axis.end else "."

    table = [[heading, *("..." if position is None else name(position) for position in columns)]]
    for i in _ends(range(axis.length), _ROWS):
        marks = [
            "" if i < 0 or position is None or position not in rows[i] else "x" if 0 <= position < axis.size else "o"
            for position in columns
        ]
        if any(marks):
            table.append([f"{label} {i}", *marks])
        elif table[-1][0] != "...":  # the gap, or a window that lies in the columns left out
            table.append(["...", *marks])
    yield from _aligned(table)


def _pad_lines(node: Pad, shape: Shape, context: Context) -> Iterator[str]:
    for number, margin in enumerate(node.margins(shape, context)):
        if margin.begin or margin.end or margin.interior:
            mode = f", {node.mode}" * (max(margin.begin, margin.end) > 0)
            between = f", {margin.interior} between elements" * bool(margin.interior)
            pads = f"pads {margin.begin} and {margin.end}"
            yield f"axis {number}: {margin.size} -> {margin.length}; {pads}{mode}{between}"
            sources = pad(
                np.arange(margin.size),
                (margin.begin, margin.end),
                -1,
                mode=node.mode,
                interior=(margin.interior,) if margin.interior else (),
                dialect=context.dialect,
                readings=context.taken,
            )
            places = _ends(range(margin.length), _COLUMNS)
            yield from _aligned([["output", *("..." if i < 0 else str(sources[i]).replace("-1", ".") for i in places)]])


def _ends(places: range, most: int) -> list[int]:
    """All the places, or the first and last few with -1 for the gap."""
    return list(places) if len(places) <= most + 1 else [*places[: most // 2], -1, *places[-most // 2 :]]


def _aligned(table: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for label, *cells in table:
        yield f"  {label:<{widths[0]}}  {' '.join(map(str.rjust, cells, widths[1:]))}".rstrip()
