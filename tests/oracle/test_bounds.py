"""The judge passes all legal arithmetic, and names the fault in the rest."""

import random
from dataclasses import replace

import numpy as np
import pytest

from convform import oracle
from convform.oracle import Arithmetic, Problem, format_case, parse_case
from convform.oracle.dtypes import FLOATS, float_format
from convform.oracle.recipes import RECIPES
from tests.oracle.cases import valid_case, values, verdict, with_arrays
from tests.oracle.kernels import Kernel, shortened

SUMS = (
    *("Conv", "ConvTranspose", "AveragePool", "AdaptiveAveragePool", "LpPool", "GlobalLpPool", "Col2Im"),
    *("Pad", "Pad+Conv", "Conv+Slice", "Conv+AveragePool", "AveragePool+Mul"),
)
ROUNDS = 3
NARROWER_BITS = {"float64": 24, "float32": 11, "float16": 8, "bfloat16": 4}
CONV = "[1,16,9] Conv(kernel=[3],filters=4,pads=[1,1])"


def problem_of(dtype, text, dialect="onnx"):
    return Problem(parse_case(dtype + text), dialect)


def legal_kernel(generator, dtype):
    """A kernel, and all that it needs to declare or may."""
    kernel = Kernel(
        dtype,
        generator.choice(("", "", "float64" if dtype == "float64" else "float32")),
        generator.choice(("forward", "reversed", "pairwise")),
        generator.choice(("divide", "reciprocal", "scale-first")),
        flush=generator.random() < 0.3,
    )
    declared = generator.choice((None, kernel.accumulator or dtype))
    return kernel, Arithmetic(accumulator=declared, flush_subnormals=kernel.flush)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("dtype", FLOATS)
def test_legal_arithmetic_is_never_blamed(dtype, recipe):
    generator, kinds = random.Random(dtype + recipe), []
    for subject in SUMS * ROUNDS:
        problem = Problem(valid_case(generator, subject, dtype=dtype, recipe=recipe, gradients="Lp" not in subject))
        kernel, arithmetic = legal_kernel(generator, dtype)
        found = verdict(problem, kernel.run(problem), arithmetic)
        assert not found.failed, (format_case(problem.case), kernel, arithmetic, found)
        kinds.append(found.kind)
    assert kinds.count("pass") >= len(kinds) / 3


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_rounded_answer_is_never_blamed(dtype, recipe):
    generator = random.Random(dtype + recipe)
    for subject in ("MaxPool", "Pad+MaxPool", "LpPool", "MaxUnpool", "DeformConv", "CausalConvWithState") * ROUNDS:
        problem = Problem(valid_case(generator, subject, dtype=dtype, recipe=recipe, gradients=True))
        assert not verdict(problem, values(problem).values()).failed, format_case(problem.case)


@pytest.mark.parametrize("order", ["forward", "reversed", "pairwise"])
@pytest.mark.parametrize("recipe", ["exact", "dense", "sparse", "width", "long"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_sum_of_some_length_passes_in_any_order(dtype, recipe, order):
    problem = problem_of(dtype, f"[1,16,5] Conv(kernel=[3],bias=1) recipe={recipe}")
    assert verdict(problem, Kernel(dtype, order=order).run(problem)).kind in ("pass", "inconclusive")


@pytest.mark.parametrize("channels", [1, 16, 512])
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_dropped_tap_is_a_wrong_value(dtype, channels):
    problem = problem_of(dtype, f"[4,{channels},130] Conv(kernel=[3]) recipe=exact")
    w = problem.arrays.named()["w"].copy()
    w[0, -1, -1] = 0
    assert verdict(problem, values(problem).values()).kind == "pass"
    assert verdict(problem, values(with_arrays(problem, w=w)).values()).kind == "value"


@pytest.mark.parametrize("node", ["AveragePool(kernel=[4])", "LpPool(kernel=[4])", "GlobalAveragePool()"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_pool_that_misses_an_element_is_a_wrong_value(dtype, node):
    problem = problem_of(dtype, f"[2,4,4] {node} recipe=exact")
    assert verdict(problem, values(with_arrays(problem, x=problem.arrays.x * [1, 1, 1, 0])).values()).kind == "value"


@pytest.mark.parametrize("name", ["x", "w"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_inputs_rounded_one_format_down_fail_at_any_size(dtype, name):
    problem, bits = problem_of(dtype, "[1,512,9] Conv(kernel=[9],filters=8) recipe=sparse"), NARROWER_BITS[dtype]
    results = values(with_arrays(problem, **{name: shortened(problem.arrays.named()[name], bits)})).values()
    # Four bits are too few to tell a rounding from a wrong term.
    assert verdict(problem, results).kind == ("value" if bits == 4 else "precision")
    assert verdict(problem, results, Arithmetic(input_bits=bits)).kind == "pass"


def test_declared_input_bits_allow_no_fewer():
    problem = problem_of("float32", f"{CONV} recipe=dense")
    assert verdict(problem, Kernel("float32", input_bits=11).run(problem), Arithmetic(input_bits=11)).kind == "pass"
    assert verdict(problem, Kernel("float32", input_bits=6).run(problem), Arithmetic(input_bits=11)).failed


@pytest.mark.parametrize(
    ("dtype", "accumulator", "text"),
    [
        ("float16", "float16", "[1,1,6000] Conv(kernel=[6000])"),
        ("float32", "float16", "[1,1,6000] Conv(kernel=[6000])"),
        ("bfloat16", "bfloat16", "[1,1,1000] GlobalAveragePool()"),
        ("bfloat16", "bfloat16", "[1,1,1000] GlobalLpPool()"),
        ("bfloat16", "bfloat16", "[1,1000,1000] Col2Im(kernel=[1000],image=[1999])"),
    ],
)
def test_a_stalled_sum_lacks_precision_unless_its_accumulator_is_declared(dtype, accumulator, text):
    problem = with_arrays(problem := problem_of(dtype, text), **dict.fromkeys(problem.arrays.named(), 1))
    stuck, right = 2.0 ** float_format(accumulator).bits, values(problem)["y"]
    stalled = np.minimum(right, stuck / 1000 if "Average" in text else stuck**0.5 if "Lp" in text else stuck)
    assert verdict(problem, [right]).kind == "pass"
    assert verdict(problem, [stalled]).kind == ("precision" if dtype == accumulator else "value")
    assert not verdict(problem, [stalled], Arithmetic(accumulator=accumulator)).failed


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_declared_wide_accumulator_is_held_to(dtype):
    problem, wide = problem_of(dtype, f"{CONV} recipe=width"), Arithmetic(accumulator="float32")
    narrow = Kernel(dtype).run(problem)
    assert verdict(problem, Kernel(dtype, "float32").run(problem), wide).kind == "pass"
    assert verdict(problem, narrow, wide).kind == "precision"
    assert not verdict(problem, narrow).failed


@pytest.mark.parametrize("node", ["Conv(kernel=[2])", "AveragePool(kernel=[2])", "Conv(kernel=[2]) gradients=[w]"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_flush_must_be_declared(dtype, node):
    problem = problem_of(dtype, f"[2,2,9] {node} recipe=tiny")
    flushed = Kernel(dtype, flush=True).run(problem)
    assert verdict(problem, flushed).kind == "precision"
    assert not verdict(problem, flushed, Arithmetic(flush_subnormals=True)).failed


def test_a_flushed_input_may_cost_its_weight_times_over():
    case = problem_of("float32", "[1,1,1] Conv(kernel=[1]) gradients=[w]")
    problem = with_arrays(case, x=1e-38, w=1, dy=1000)
    assert not verdict(problem, [[[[0]]], [[[0]]]], Arithmetic(flush_subnormals=True)).failed


def test_a_flushing_backend_may_zero_what_it_only_moves():
    problem = problem_of("float32", "[1,1,4] Slice(crops=[1,0]) recipe=tiny")
    assert verdict(problem, [np.zeros((1, 1, 3))]).kind == "value"
    assert verdict(problem, [np.zeros((1, 1, 3))], Arithmetic(flush_subnormals=True)).kind == "pass"


def test_subnormals_tie_in_the_maximum_of_a_flushing_backend():
    problem = with_arrays(problem_of("float32", "[1,1,3] MaxPool(kernel=[2])"), x=[2.0**-140, 2.0**-130, 1])
    assert verdict(problem, [[[[2.0**-140, 1]]]]).kind == "value"
    for least in (0, 2.0**-140):
        assert verdict(problem, [[[[least, 1]]]], Arithmetic(flush_subnormals=True)).kind == "pass"
    assert verdict(problem, [[[[0, 0]]]], Arithmetic(flush_subnormals=True)).kind == "value"


def test_an_interpolated_subnormal_is_rounded_before_its_weight_applies():
    step, case = 2.0**-24, problem_of("float16", "[1,1,2] DeformConv(kernel=[1])")
    problem = with_arrays(case, x=[step, 200 * step], w=8, offset=[-0.5, 0])
    assert verdict(problem, [[[[0, 1600 * step]]]]).kind == "pass"
    assert verdict(problem, [[[[0, 1500 * step]]]]).failed


def test_a_declared_transform_gets_its_own_bound():
    problem, transform = problem_of("float32", f"{CONV} recipe=exact"), Arithmetic(transform=True)
    y = values(problem)["y"]
    assert verdict(problem, [y + 0.01]).kind == "precision"
    assert verdict(problem, [y + 0.01], transform).kind == "pass"
    assert verdict(problem, [y + 100], transform).kind == "value"
    poisoned = Problem(replace(problem.case, recipe="nan"))
    assert verdict(poisoned, [y * np.nan], transform).kind == "inconclusive"


@pytest.mark.parametrize(
    ("x", "right", "wrong"),
    [
        ([6e4, 6e4, -6e4, 0], (6e4, np.inf), (-np.inf, np.nan)),
        ([6e4, 6e4, -6e4, -6e4], (0, np.inf, -np.inf, np.nan), (6e4,)),
        ([3e4, 3e4, -6e4, 0], (0,), (np.inf, np.nan)),
        ([np.inf, 1, 1, 1], (np.inf,), (np.nan, 65504)),
        ([np.inf, -6e4, -6e4, 0], (np.inf, np.nan), (-np.inf,)),
        ([np.inf, -np.inf, 1, 1], (np.nan,), (np.inf, 2)),
    ],
)
def test_a_sum_may_overflow_only_where_some_order_does(x, right, wrong):
    problem = with_arrays(problem_of("float16", "[1,1,4] Conv(kernel=[4])"), x=x, w=1)
    assert [verdict(problem, [[[[y]]]]).kind for y in right] == ["pass"] * len(right)
    assert [verdict(problem, [[[[y]]]]).kind for y in wrong] == ["value"] * len(wrong)


def test_norms_survive_powers_that_float64_cannot_hold():
    for scale in (1e200, 1e-200):
        x = np.array([[[3.0, -4.0]]]) * scale
        np.testing.assert_allclose(oracle.lp_pool(x, [2]), 5 * scale)
        np.testing.assert_allclose(oracle.lp_pool_grad(np.ones((1, 1, 1)), x, [2])["x"], [[[0.6, -0.8]]])


def test_a_norm_gradient_is_not_judged_beside_an_infinity_that_no_window_reads():
    problem = with_arrays(problem_of("float32", "[1,1,2] LpPool(kernel=[1],strides=[2]) gradients=[x]"), x=[1, np.inf])
    assert verdict(problem, [[[[1]]], [[[1, np.nan]]]]).kind == "inconclusive"


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_norm_gradient_in_the_tensors_own_type_passes(dtype, p):
    problem = problem_of(dtype, f"[2,2,4] GlobalLpPool(p={p}) gradients=[x] recipe=dense")
    kernel, x, dy = Kernel(dtype), problem.arrays.x, problem.arrays.dy
    y = kernel.forward(problem.case.nodes[0], x.astype(np.float64), {}).astype(x.dtype)
    dx = np.sign(x) * np.abs(x) ** (p - 1) * (dy / y ** (p - 1))
    assert verdict(problem, [y, dx]).kind == "pass"
    assert verdict(problem, [y, np.abs(dx)]).kind == "value"
