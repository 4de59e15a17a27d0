"""Gradients, judged by the same bounds as outputs."""

import pytest

from convform.suites import strategies
from convform.suites.search.chunks import Chunk
from convform.suites.search.hunt import Hunt


@pytest.mark.chunks(
    dict.fromkeys(("Conv", "ConvTranspose", "MaxPool", "AveragePool", "Pad"), 1000)
    | dict.fromkeys(("LpPool", "AdaptiveMaxPool", "AdaptiveAveragePool", "Pad+Conv", "Pad+MaxPool"), 300)
    | dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool", "MaxUnpool", "Col2Im", "Unfold"), 100)
    | dict.fromkeys(("Slice", "Pad+AveragePool", "Pad+ConvTranspose", "Slice+Conv", "Conv+Slice"), 100),
    needs="gradients",
)
def test_gradient(chunk: Chunk, hunt: Hunt) -> None:
    hunt.search(chunk.cases(gradients=True))


@pytest.mark.chunks({"Conv": 400} | dict.fromkeys(("ConvTranspose", "MaxPool", "AveragePool"), 120), needs="gradients")
def test_gradient_usual_layers(chunk: Chunk, hunt: Hunt) -> None:
    hunt.search(chunk.cases(scale="usual", gradients=True))


@pytest.mark.chunks(
    {"Conv": 400, "ConvTranspose": 250}
    | dict.fromkeys(("MaxPool", "AveragePool", "Pad", "AdaptiveMaxPool", "AdaptiveAveragePool"), 120),
    needs="gradients",
)
def test_gradient_fast_paths(chunk: Chunk, hunt: Hunt) -> None:
    hunt.search(chunk.cases(scale="large", gradients=True))


@pytest.mark.chunks(
    dict.fromkeys(("Conv", "MaxPool", "AveragePool"), 150), needs="gradients", adds=("Pad", "Slice", "Mul")
)
def test_lowering_gradient(chunk: Chunk, hunt: Hunt) -> None:
    hunt.search(chunk.draw(strategies.lowered_cases(chunk.subject, dialect=chunk.dialect, gradients=True)))
