"""Each operator alone. Budgets are cases at standard depth on a fast backend."""

from dataclasses import replace

import pytest

from convform.oracle.problem import Problem
from convform.suites import strategies
from convform.suites.search.chunks import Chunk
from convform.suites.search.hunt import Hunt
from convform.suites.search.sweep import SWEEPS, sweep, sweep_size

GLOBAL_POOLS = ("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
ADAPTIVE_POOLS = ("AdaptiveMaxPool", "AdaptiveAveragePool")
ATTRIBUTE_BUDGETS = (
    {"Pad": 7000, "Conv": 4000, "ConvTranspose": 4000, "MaxPool": 4000, "AveragePool": 4000, "LpPool": 2000}
    | dict.fromkeys(("ConvInteger", "QLinearConv", *GLOBAL_POOLS, *ADAPTIVE_POOLS), 1000)
    | dict.fromkeys(("MaxUnpool", "Col2Im", "Unfold", "CenterCropPad", "CausalConvWithState"), 1000)
    | {"DeformConv": 600, "Slice": 600}
)
FAST_PATH_BUDGETS = (
    {"Conv": 2500, "ConvTranspose": 1200, "MaxPool": 1800, "AveragePool": 1000, "Pad": 800, "LpPool": 400}
    | dict.fromkeys(("ConvInteger", "QLinearConv"), 400)
    | dict.fromkeys((*GLOBAL_POOLS, *ADAPTIVE_POOLS), 250)
    | dict.fromkeys(("MaxUnpool", "Col2Im", "Unfold", "CenterCropPad", "CausalConvWithState"), 100)
    | {"DeformConv": 50}
)


@pytest.mark.chunks(ATTRIBUTE_BUDGETS, least=1)
def test_attributes(chunk: Chunk, hunt: Hunt) -> None:
    """Attributes, types, opsets, data and delivery, crossed on small shapes."""
    hunt.search(chunk.cases())


@pytest.mark.chunks(
    {"Conv": 2500, "ConvTranspose": 800, "MaxPool": 700, "AveragePool": 700, "LpPool": 100}
    | {"QLinearConv": 400, "ConvInteger": 300, "Pad+Conv": 300, "Conv+Conv": 300}
    | dict.fromkeys(("Pad+MaxPool", "Pad+AveragePool", "Conv+Pad"), 150)
)
def test_usual_layers(chunk: Chunk, hunt: Hunt) -> None:
    """The kernels, strides, pads and channel counts of real models, crossed with each other on small images."""
    hunt.search(chunk.cases(scale="usual"))


@pytest.mark.chunks(FAST_PATH_BUDGETS)
def test_fast_paths(chunk: Chunk, hunt: Hunt) -> None:
    """The same, with sizes on both sides of vector and tile widths."""
    hunt.search(chunk.cases(scale="large"))


@pytest.mark.chunks(
    dict.fromkeys(("Conv", "AveragePool", "GlobalAveragePool", "AdaptiveAveragePool"), 300)
    | dict.fromkeys(("ConvTranspose", "LpPool", "GlobalLpPool", "MaxPool", "GlobalMaxPool"), 100)
    | {"ConvInteger": 60, "QLinearConv": 60, "Col2Im": 60, "Pad": 80}
)
def test_long_windows(chunk: Chunk, hunt: Hunt) -> None:
    """Sums of thousands of terms, and very long axes, where accumulators stall and counters overflow."""
    hunt.search(chunk.cases(scale="long"))


@pytest.mark.chunks(
    dict.fromkeys(("Conv", "ConvTranspose", "MaxPool", "AveragePool", "Pad"), 200)
    | dict.fromkeys(("LpPool", "ConvInteger", "QLinearConv", "Col2Im", "GlobalLpPool"), 60)
)
def test_twins(chunk: Chunk, hunt: Hunt) -> None:
    """Each case after others that nearly equal it, so that a cache of plans or kernels with a short key shows."""
    hunt.search(replace(case, rerun="twins") for case in chunk.cases())


@pytest.mark.chunks(dict.fromkeys(SWEEPS, 700), limit=sweep_size)
def test_sweep(chunk: Chunk, hunt: Hunt) -> None:
    """Small geometry, exhaustively: all of it nightly, and otherwise a share that the seed picks."""
    cases = list(sweep(chunk.subject, chunk.run_seed, chunk.start, chunk.start + chunk.count))
    hunt.search(cases)
    hunt.swept(chunk.subject, SWEEPS[chunk.subject][1], len(cases), sweep_size(chunk.subject))


@pytest.mark.chunks(
    {"Conv": 60, "ConvTranspose": 25, "Pad+Conv": 12, "Conv+Slice": 3, "QLinearConv": 8}
    | {"MaxPool": 8, "AveragePool": 10, "GlobalAveragePool": 4}
)
def test_real_layers(chunk: Chunk, hunt: Hunt) -> None:
    """Layers of real networks: full size nightly, and otherwise on smaller images."""
    max_work = 10**9 if chunk.depth == "nightly" else 10**7
    hunt.search(chunk.draw(strategies.layer_cases(*chunk.ops, dialect=chunk.dialect, max_work=max_work)))


@pytest.mark.chunks(
    dict.fromkeys(("Pad", "Conv", "ConvTranspose", "MaxPool", "AveragePool"), 200)
    | dict.fromkeys(("LpPool", "ConvInteger", "QLinearConv", "DeformConv", "MaxUnpool", "Col2Im", "Unfold"), 60)
    | dict.fromkeys(ADAPTIVE_POOLS, 10)
)
def test_invalid(chunk: Chunk, hunt: Hunt) -> None:
    """One rule broken at a time. An error passes; a result or a crash does not."""
    broken = strategies.invalid_cases(chunk.subject, dialect=chunk.dialect, extra_dtypes=chunk.extra_dtypes)
    hunt.search(chunk.draw(broken))


@pytest.mark.chunks(
    dict.fromkeys(("Pad", "Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool"), 300)
    | dict.fromkeys((*GLOBAL_POOLS, *ADAPTIVE_POOLS, "ConvInteger", "QLinearConv", "DeformConv", "MaxUnpool"), 30)
    | dict.fromkeys(("Col2Im", "Unfold", "CenterCropPad", "CausalConvWithState"), 30),
    needs="infers_shapes",
)
def test_inferred_shapes(chunk: Chunk, hunt: Hunt) -> None:
    """The shapes that a backend declares without running."""
    cases = chunk.cases()
    valid = (case for case in cases if not Problem(case, chunk.dialect).invalid)
    hunt.search(replace(case, static=True, rerun="none", layout="contiguous", recipe="ramp") for case in valid)
