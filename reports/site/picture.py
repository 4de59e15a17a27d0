"""A finding as grids: the padded input with one output's window, and expected beside got."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from operator import ge

from ...oracle.context import Undecidable
from ...oracle.dtypes import Shape
from ...oracle.notation import parse_case
from ...oracle.problem import Problem
from ..records import Evidence, Finding
from .source import Index, Source, source_of, unravel

_ROWS, _COLUMNS = 8, 16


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


def picture(finding: Finding, dialect: str) -> Picture:
    evidence = finding.evidence
    if evidence is None or (shape := _shape(evidence.expected_type)) is None:
        return Picture()
    got_shape = _shape(evidence.got_type) if evidence.got else None
    last = len(evidence.expected) - 1
    focus = unravel(evidence.start + min(evidence.wrong, default=last if finding.kind == "shape" else 0), shape)
    try:
        source = source_of(Problem(parse_case(finding.case), dialect), evidence.output, shape)
    except (ValueError, Undecidable):  # an invalid case, or one in another release's notation
        source = None
    found = Picture()
    for name, texts, own in (("Expected", evidence.expected, shape), ("Got", evidence.got, got_shape)):
        if texts and own is not None and 0 not in own:
            marked = evidence.wrong if name == "Got" else []
            if got_shape is not None and len(got_shape) == len(shape) and got_shape != shape:
                common = list(map(min, shape, got_shape))  # what lies beyond it is missing, or one too many
                marked = [i for i in range(len(texts)) if any(map(ge, unravel(evidence.start + i, own), common))]
            centre = focus if len(own) == len(focus) else unravel(evidence.start, own)
            found.outputs[name] = _output(evidence, texts, own, centre, marked, source if own == shape else None)
    if source and prod(shape):
        found.source = _input(source, focus)
    return found


def _shape(tensor_type: str) -> Shape | None:
    match = re.fullmatch(r"\w+\[((?:\d{1,9},){0,15}\d{1,9})?\]", tensor_type, re.ASCII)
    return tuple(map(int, re.findall(r"\d+", match[1] or ""))) if match else None


def _output(
    evidence: Evidence, texts: list[str], shape: Shape, focus: Index, wrong: list[int], source: Source | None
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


def _input(source: Source, focus: Index) -> Grid | None:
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


def _plane(window: Sequence[Sequence[int]], source: Source) -> Index:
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
