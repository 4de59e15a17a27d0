"""Operators in a row, as optimisers fuse them and converters emit them."""

from dataclasses import replace

import pytest

from convform.suites import strategies
from convform.suites.search.chunks import Chunk
from convform.suites.search.hunt import Hunt


@pytest.mark.chunks(
    dict.fromkeys(("Pad+Conv", "Pad+MaxPool", "Pad+AveragePool"), 1500)
    | {"Pad+ConvTranspose": 500, "Pad+LpPool": 300, "Pad+Pad": 500, "Slice+Conv": 250, "Conv+Slice": 250}
    | dict.fromkeys(("Pad+GlobalMaxPool", "Pad+GlobalAveragePool", "Pad+GlobalLpPool", "ConvTranspose+Slice"), 100)
    | dict.fromkeys(("Pad+ConvInteger", "Pad+QLinearConv", "Pad+Slice"), 150)
)
def test_chain(chunk: Chunk, hunt: Hunt) -> None:
    hunt.search(chunk.cases())


@pytest.mark.chunks(
    dict.fromkeys(("Conv+Pad", "Conv+Conv", "Conv+MaxPool", "Conv+AveragePool"), 300)
    | dict.fromkeys(("MaxPool+MaxPool", "AveragePool+AveragePool", "MaxPool+Conv", "AveragePool+Conv"), 150)
    | dict.fromkeys(("ConvTranspose+Pad", "MaxPool+Pad", "AveragePool+Pad", "Conv+GlobalAveragePool"), 80)
    | dict.fromkeys(("Slice+MaxPool", "Slice+AveragePool", "MaxPool+Slice", "AveragePool+Slice"), 80)
)
def test_neighbours(chunk: Chunk, hunt: Hunt) -> None:
    """Other pairs that an optimiser may merge, swap, or keep in a layout of its own."""
    hunt.search(chunk.cases())


@pytest.mark.chunks(
    {"Conv+Mul": 500, "ConvTranspose+Mul": 300}
    | dict.fromkeys(("Mul+Conv", "Mul+MaxPool", "Mul+AveragePool", "MaxPool+Mul", "AveragePool+Mul"), 100),
    dialect="onnx",
)
def test_folded_scale(chunk: Chunk, hunt: Hunt) -> None:
    """A constant scale, as batch normalisation leaves behind and optimisers fold into weights or move past pools."""
    hunt.search(chunk.cases())


@pytest.mark.chunks(
    dict.fromkeys(("Pad+Conv", "Pad+MaxPool", "Pad+AveragePool", "Conv+Mul", "Conv+Conv", "Pad+Pad"), 80),
    needs="exposes",
)
def test_exposed_result(chunk: Chunk, hunt: Hunt) -> None:
    """The result between two nodes is an output too, which a fusion must leave as it is."""
    hunt.search(replace(case, exposed=len(case.nodes) > 1) for case in chunk.cases())


@pytest.mark.chunks(
    dict.fromkeys(("Pad+Conv", "Pad+MaxPool", "Pad+AveragePool"), 200)
    | dict.fromkeys(("Conv+Conv", "Conv+MaxPool", "Conv+AveragePool", "Conv+GlobalAveragePool", "Conv+Pad"), 50)
)
def test_chain_fast_paths(chunk: Chunk, hunt: Hunt) -> None:
    hunt.search(chunk.cases(scale="large"))


@pytest.mark.chunks(dict.fromkeys(("Conv", "MaxPool", "AveragePool", "LpPool"), 200), adds=("Pad", "Slice", "Mul"))
def test_lowering(chunk: Chunk, hunt: Hunt) -> None:
    """The two standard lowerings of uneven pads, whose answer is the direct operator's."""
    hunt.search(chunk.draw(strategies.lowered_cases(chunk.subject, dialect=chunk.dialect)))
