"""The oracle against the naive loops, and its gradients against its own forward pass."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from convform.oracle import Problem
from convform.oracle.operators import OPERATORS
from tests.oracle import naive
from tests.oracle.cases import SUBJECTS, problems, quick, values, with_arrays

# On integer data these leave the integers, so float64 rounds where the loops' fractions do not.
ROUNDING = ("Average", "Lp", "Causal")
DIFFERENTIABLE = [name for name in SUBJECTS if all(OPERATORS[op].differentiable for op in name.split("+"))]
CURVED = [name for name in DIFFERENTIABLE if "MaxPool" in name or "Lp" in name]


def by_loops(problem):
    arrays = problem.arrays
    steps = [(step.node, step.operands) for step in arrays.steps]
    return naive.solve(arrays.x, steps, arrays.dy, problem.case.gradients)


def forward(problem, **arrays):
    return values(with_arrays(problem, **arrays), **{"average-empty-window": "zero"})["y"]


def without_repeats(problem):
    indices = problem.arrays.named().get("i", np.zeros(0))
    return len(np.unique(indices)) == indices.size


def test_every_operator_has_loops():
    assert naive.LOOPS.keys() == OPERATORS.keys()


@pytest.mark.parametrize("subject", SUBJECTS)
@quick(30)
@given(data=st.data())
def test_outputs_and_gradients_equal_the_loops(subject, data):
    recipe = data.draw(st.sampled_from(("exact", "exact", "ties", "negative")))
    problem = data.draw(problems(subject, dtype="float64", recipe=recipe, gradients=True))
    if not without_repeats(problem):
        problem = Problem(replace(problem.case, gradients=()))
    got, right = values(problem), by_loops(problem)
    assert got.keys() == right.keys()
    assert got["y"].shape == problem.shapes[-1]
    for name, array in got.items():
        assert array.shape == right[name].shape, (name, problem.case)
        if any(word in subject for word in ROUNDING):
            np.testing.assert_allclose(array, right[name].astype(float), 1e-13, 1e-11, err_msg=str(problem.case))
        else:
            assert array.tolist() == right[name].tolist(), (name, problem.case)


@pytest.mark.parametrize("subject", ["AveragePool", "GlobalAveragePool", "AdaptiveAveragePool"])
@quick(20)
@given(data=st.data())
def test_an_average_of_integers_is_the_rounded_fraction(subject, data):
    problem = data.draw(problems(subject, dtype="float64", recipe="exact"))
    np.testing.assert_array_equal(values(problem)["y"], by_loops(problem)["y"].astype(float))


@pytest.mark.parametrize("subject", [name for name in DIFFERENTIABLE if name not in CURVED])
@quick(20)
@given(data=st.data())
def test_a_linear_gradient_is_the_adjoint(subject, data):
    """<dy, f(v) - f(0)> = <gradient, v>, for each argument in turn."""
    problem = data.draw(problems(subject, dtype="float64", recipe="exact", gradients=True))
    assume(without_repeats(problem))
    gradients, arrays = values(problem), problem.arrays.named()
    for name in problem.case.gradients:
        probe = np.random.default_rng(problem.case.seed).integers(-9, 10, arrays[name].shape).astype(float)
        at_probe, at_zero = (forward(problem, **{name: v}) for v in (probe, 0 * probe))
        assert gradients[f"d{name}"].shape == probe.shape
        change = np.sum(arrays["dy"] * (at_probe - at_zero))
        assert np.sum(gradients[f"d{name}"] * probe) == pytest.approx(change, rel=1e-12, abs=1e-9), problem.case


@pytest.mark.parametrize("subject", CURVED)
@quick(15)
@given(data=st.data())
def test_max_and_norm_gradients_match_finite_differences(subject, data):
    problem = data.draw(problems(subject, dtype="float64", recipe="dense", gradients=True))
    x, dy = problem.arrays.x, problem.arrays.dy
    step = 1e-7 * np.random.default_rng(problem.case.seed).uniform(-1, 1, x.shape)
    above, below = (forward(problem, x=x + sign * step) for sign in (1, -1))
    real = np.isfinite(above)
    change = np.sum(dy[real] * (above[real] - below[real])) / 2
    assert np.sum(values(problem)["dx"] * step) == pytest.approx(change, rel=1e-5, abs=1e-12)


@pytest.mark.parametrize("subject", ["Conv", "ConvTranspose", "MaxPool", "AveragePool", "Col2Im"])
@quick(8)
@given(data=st.data())
def test_working_in_blocks_changes_nothing(subject, data):
    problem = data.draw(problems(subject, dtype="float64", recipe="exact", gradients=True))
    whole = values(problem)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("convform.oracle.taps._BLOCK", 1)
        patch.setattr("convform.oracle.taps._LEAST_WINDOWS", data.draw(st.integers(1, 12)))
        for name, array in values(problem).items():
            np.testing.assert_allclose(array, whole[name], atol=1e-12)
