"""A finding as grids: the padded input with one output's window, and expected beside got."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from operator import ge

import numpy as np

from ...oracle.answer import Answer
from ...oracle.context import Context, Undecidable
from ...oracle.dtypes import Array, Shape
from ...oracle.geometry import Axis
from ...oracle.notation import parse_case
from ...oracle.operators import Col2Im, Convolution, ConvTranspose, DeformConv, MaxUnpool, Mul, Operator, Pad, Unfold
from ...oracle.operators.base import Operands, WindowOperator
from ...oracle.operators.pool import Pool
from ...oracle.problem import Problem
from ..records import Evidence, Finding

_ROWS, _COLUMNS = 8, 16
_MOST_ELEMENTS = 2**18
Index = tuple[int, ...]


@dataclass(frozen=True)
class Cell:
    text: str
    place: str  # its row and column
    padding: bool = False
    wrong: bool = False
    chosen: bool = False  # the output that the picture is about, or an input that it reads
    reads: str = ""  # the places of the inputs behind an output


@dataclass(frozen=True)
class Grid:
    caption: str
    columns: range
    rows: dict[int, list[Cell]]


@dataclass
class Picture:
    outputs: dict[str, Grid] = field(default_factory=dict)  # "Expected" and "Got"
    source: Grid | None = None


@dataclass(frozen=True)
class _Source:
    """What the last operator reads."""

    name: str
    values: Array
    extent: Sequence[range]  # of each axis, with the operator's own padding
    real: Sequence[range]  # the positions that no earlier Pad made
    reads: Callable[[Index], list[Sequence[int]]]  # an output's index -> the positions that it reads on each axis


def picture(finding: Finding, dialect: str) -> Picture:
    evidence = finding.evidence
    if evidence is None or (shape := _shape(evidence.expected_type)) is None:
        return Picture()
    got_shape = _shape(evidence.got_type) if evidence.got else None
    last = len(evidence.expected) - 1
    focus = _unravel(evidence.start + min(evidence.wrong, default=last if finding.kind == "shape" else 0), shape)
    try:
        source = _source(Problem(parse_case(finding.case), dialect), evidence.output, shape)
    except (ValueError, Undecidable):  # an invalid case, or one in another release's notation
        source = None
    found = Picture()
    for name, texts, own in (("Expected", evidence.expected, shape), ("Got", evidence.got, got_shape)):
        if texts and own is not None and 0 not in own:
            marked = evidence.wrong if name == "Got" else []
            if got_shape is not None and len(got_shape) == len(shape) and got_shape != shape:
                common = list(map(min, shape, got_shape))  # what lies beyond it is missing, or one too many
                marked = [i for i in range(len(texts)) if any(map(ge, _unravel(evidence.start + i, own), common))]
            centre = focus if len(own) == len(focus) else _unravel(evidence.start, own)
            found.outputs[name] = _output(evidence, texts, own, centre, marked, source if own == shape else None)
    if source and prod(shape):
        found.source = _input(source, focus)
    return found


def _shape(tensor_type: str) -> Shape | None:
    match = re.fullmatch(r"\w+\[((?:\d{1,9},){0,15}\d{1,9})?\]", tensor_type, re.ASCII)
    return tuple(map(int, re.findall(r"\d+", match[1] or ""))) if match else None


def _unravel(position: int, shape: Shape) -> Index:
    return tuple(position // max(prod(shape[axis + 1 :]), 1) % max(size, 1) for axis, size in enumerate(shape))


def _output(
    evidence: Evidence, texts: list[str], shape: Shape, focus: Index, wrong: list[int], source: _Source | None
) -> Grid:
    def cell(index: Index) -> Cell:
        position = sum(i * prod(shape[axis + 1 :]) for axis, i in enumerate(index)) - evidence.start
        text = texts[position] if 0 <= position < len(texts) else "…"
        # Only one plane of the input is drawn: the one that the chosen output reads.
        window = source.reads(index) if source else []
        in_view = source and _plane(window, source) == _plane(source.reads(focus), source)
        reads = " ".join(map(_place, product(*window[-2:]))) if in_view and prod(map(len, window[-2:])) < 200 else ""
        return Cell(text, _place(index), wrong=position in wrong, chosen=index == focus, reads=reads)

    centre = tuple(min(i, size - 1) for i, size in zip(focus, shape, strict=True))
    return _grid(evidence.output, [range(size) for size in shape], centre, cell)


def _input(source: _Source, focus: Index) -> Grid | None:
    window = source.reads(focus)
    if not all(source.extent):
        return None

    def cell(index: Index) -> Cell:
        stored = all(0 <= i < size for i, size in zip(index, source.values.shape, strict=True))
        return Cell(
            str(source.values[index]).removesuffix(".0") if stored else "",
            _place(index),
            padding=not all(i in real for i, real in zip(index, source.real, strict=True)),
            chosen=all(i in positions for i, positions in zip(index, window, strict=True)),
        )

    middle = [positions[min(len(positions) // 2, 2)] if positions else 0 for positions in window[-2:]]
    return _grid(source.name, source.extent, (*_plane(window, source), *middle), cell)


def _plane(window: Sequence[Sequence[int]], source: _Source) -> Index:
    return tuple(
        next((i for i in positions if i in real), real.start)
        for positions, real in zip(window[:-2], source.real, strict=False)
    )


def _place(index: Iterable[int]) -> str:
    return "_".join(map(str, tuple(index)[-2:]))


def _grid(name: str, extent: Sequence[range], centre: Index, cell: Callable[[Index], Cell]) -> Grid:
    """The last two axes, cut down to the part around `centre`."""
    limits = (_ROWS, _COLUMNS)[-len(extent) :]
    shown = list(map(_around, extent[-2:], centre[-2:], limits))
    cuts = [
        ":" if part == whole else f"{part.start}:{part.stop}" for part, whole in zip(shown, extent[-2:], strict=True)
    ]
    rows, columns = [range(1), range(1), *shown][-2:]
    cells = {i: [cell((*centre[:-2], *(i, j)[2 - len(shown) :])) for j in columns] for i in rows}
    return Grid(f"{name}[{', '.join([*map(str, centre[:-2]), *cuts])}]", columns, cells)


def _around(whole: range, centre: int, limit: int) -> range:
    start = max(min(centre - limit // 2, whole.stop - limit), whole.start)
    return range(start, min(start + limit, whole.stop))


def _source(problem: Problem, output: str, shape: Shape) -> _Source | None:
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
        if isinstance(part, Pad):
            shift -= [begin for begin, _ in part.pairs(len(shape), context)]
        elif not isinstance(part, Mul):
            return None
    real = [range(own.start % own.step if own.start < 0 else own.start, min(own.stop, size), own.step)
            for own, size in zip(real, x.shape, strict=True)]  # fmt: skip
    return _Source(name, x, source.extent, real, lambda index: source.reads(tuple((index + shift).tolist())))


def _padded(node: Pad, name: str, x: Array, context: Context) -> _Source:
    """Padding the positions themselves shows where each output is copied from."""
    origins = node.forward(Answer(np.arange(x.size).reshape(x.shape)), {"value": np.array(-1)}, context)["y"].value
    margins = node.margins(x.shape, context)

    def reads(index: Index) -> list[Sequence[int]]:
        if all(0 <= i < size for i, size in zip(index, origins.shape, strict=True)) and origins[index] >= 0:
            return [[i] for i in _unravel(int(origins[index]), x.shape)]
        return [[] if m.interior else [i - m.begin] for i, m in zip(index, margins, strict=True)]

    extent = [range(min(-m.begin, 0), m.size + max(m.end, 0)) for m in margins]
    return _Source(name, x, extent, [range(size) for size in x.shape], reads)


def _windowed(
    node: Operator, name: str, values: Array, shape: Shape, context: Context, *, backward: bool = False
) -> _Source | None:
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

    return _Source(name, values, extent, real, reads)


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
