"""Operators in a row, as optimisers fuse them and converters emit them."""

import pytest

from convform.suites import strategies
from convform.suites.search.chunks import Chunk
from convform.suites.search.hunt import Hunt


@pytest.mark.chunks(
    dict.fromkeys(("Pad+Conv", "Pad+MaxPool", "Pad+AveragePool"), 1500)
    | {"Pad+ConvTranspose": 500, "Pad+LpPool": 300, "Pad+Pad": 300, "Slice+Conv": 250, "Conv+Slice": 250}
    | dict.fromkeys(("Pad+GlobalMaxPool", "Pad+GlobalAveragePool", "Pad+GlobalLpPool", "ConvTranspose+Slice"), 100)
    | dict.fromkeys(("Pad+ConvInteger", "Pad+QLinearConv", "Pad+Slice"), 150)
)
def test_chain(chunk: Chunk, hunt: Hunt) -> None:
    hunt.search(chunk.cases())


@pytest.mark.chunks({"Conv+Mul": 200, "ConvTranspose+Mul": 100}, dialect="onnx")
def test_folded_scale(chunk: Chunk, hunt: Hunt) -> None:
    """A scale per channel, as batch normalisation leaves behind and graph optimisers fold into the weights."""
    hunt.search(chunk.cases())


@pytest.mark.chunks(dict.fromkeys(("Pad+Conv", "Pad+MaxPool", "Pad+AveragePool"), 200))
def test_chain_fast_paths(chunk: Chunk, hunt: Hunt) -> None:
    hunt.search(chunk.cases(scale="large"))


@pytest.mark.chunks(dict.fromkeys(("Conv", "MaxPool", "AveragePool", "LpPool"), 200))
def test_lowering(chunk: Chunk, hunt: Hunt) -> None:
    """The two standard lowerings of uneven pads, whose answer is the direct operator's."""
    hunt.search(chunk.draw(strategies.lowered_cases(chunk.subject, dialect=chunk.dialect)))
