"""The planted backward passes match finite differences, and each gradient fault departs from them."""

import numpy as np
import pytest

from benchmarks.planted.correct.graph import Array, read_graph
from benchmarks.planted.gradients import Differentiable, Gradients
from benchmarks.planted.registry import all_faults
from benchmarks.planted.witness import Witness, case, ints, ramp

FAULTS = {name: fault for name, fault in all_faults().items() if fault.category == "gradients"}
X, W = np.sin(ramp(2, 4, 5, dtype="f8")), np.cos(ramp(4, 2, 3, dtype="f8"))
SLOTS = {"x": 0, "w": 1, "b": 2, "value": 2}

SMOOTH = [
    *(case("Pad", X, ints(0, -1, 3, 1, 2, -1), 0.5, mode=mode) for mode in ("constant", "edge", "reflect", "wrap")),
    case("Conv", X, W, np.ones(4), group=2, strides=[2], dilations=[2], pads=[3, 1]),
    case("ConvTranspose", X, W, np.ones(4), group=2, strides=[2], pads=[1, 0], output_padding=[1]),
    case("MaxPool", X, kernel_shape=[2], auto_pad="SAME_LOWER"),
    case("AveragePool", X, kernel_shape=[3], strides=[2], pads=[1, 0], ceil_mode=1),
    case("LpPool", X, kernel_shape=[3], pads=[0, 1], p=3),
]


def arguments(witness: Witness) -> list[Array]:
    return [np.array(arg) for arg in (witness.x, *witness.chain[0].args)]


def differentiate(implementation: type[Differentiable], witness: Witness, args: list[Array]) -> tuple[float, Gradients]:
    """`sum(dy * y)` for a ramp `dy`, and its gradients."""
    graph = read_graph(witness.build()[0])
    backend, (node,) = implementation(graph), graph.nodes
    (y,) = backend.execute(node, args)
    dy = ramp(*y.shape, dtype=y.dtype)
    return float((dy * y).sum()), backend.backward(node, dy, args)


@pytest.mark.parametrize("witness", SMOOTH)
def test_gradient_matches_finite_difference(witness: Witness) -> None:
    loss, gradients = differentiate(Differentiable, witness, arguments(witness))
    for name, gradient in gradients.items():
        moved = arguments(witness)
        step = 1e-7 * np.random.default_rng(0).normal(size=gradient.shape)
        moved[SLOTS[name]] += step
        change = differentiate(Differentiable, witness, moved)[0] - loss
        assert change == pytest.approx((gradient * step).sum(), rel=1e-4), name


@pytest.mark.parametrize("name", FAULTS)
def test_fault_shows_in_the_gradient_alone(name: str) -> None:
    fault, witness = FAULTS[name], FAULTS[name].witness
    assert issubclass(fault, Differentiable)
    assert fault.__doc__
    assert fault.ops == (witness.chain[0].op,)
    loss, right = differentiate(Differentiable, witness, arguments(witness))
    same_loss, wrong = differentiate(fault, witness, arguments(witness))
    assert same_loss == loss
    # Sums, because no legal split between ties changes them.
    assert any(wrong[key].sum() != pytest.approx(right[key].sum()) for key in right)
