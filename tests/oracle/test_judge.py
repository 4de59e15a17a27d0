"""From an outcome to a verdict."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from convform.oracle import Arithmetic, Problem, compare, parse_case
from convform.oracle.dtypes import as_bits
from convform.oracle.expectation import Expectation
from convform.oracle.judge import Outcome, judge, readings_shown
from tests.oracle.cases import values, verdict, with_arrays

POOL = "float32[1,1,3] MaxPool(kernel=[2])"
RIGHT = np.array([[[2, 3]]], np.float32)
OPEN = "float32[1,1,5] MaxPool(kernel=[2],strides=[2],auto_pad=VALID,ceil_mode=1)"


def expect(text, dialect="onnx", **options):
    return Expectation(Problem(parse_case(text), dialect), Arithmetic(), **options)


@pytest.mark.parametrize(
    ("kind", "outcome"),
    [
        ("pass", Outcome([RIGHT])),
        ("pass", Outcome([RIGHT], repeat=[RIGHT])),
        ("pass", Outcome([[1, None, 2]])),
        ("shape", Outcome([[1, 1, 3]])),
        ("shape", Outcome([[1, 2]])),
        ("shape", Outcome([RIGHT[0]])),
        ("shape", Outcome([RIGHT, RIGHT])),
        ("dtype", Outcome([RIGHT.astype(np.float64)[0]])),
        ("dtype", Outcome(["list"])),
        ("value", Outcome([np.nextafter(RIGHT, 9)])),
        ("value", Outcome([RIGHT + 1], repeat=[RIGHT + 1])),
        ("nondeterministic", Outcome([RIGHT], repeat=[RIGHT + 1])),
        ("nondeterministic", Outcome([RIGHT + 1], repeat=[RIGHT])),
        ("mutated-input", Outcome([RIGHT], mutated=["x"])),
        *((failure, Outcome(failure=failure)) for failure in ("refused", "unsupported", "crash", "hang")),
    ],
)
def test_each_outcome_has_its_kind(kind, outcome):
    found = judge(expect(POOL), outcome)
    assert (found.kind, found.failed) == (kind, kind not in ("pass", "unsupported"))


def test_an_invalid_case_must_be_refused_cleanly():
    expectation = expect("float32[1,1,3] MaxPool(kernel=[2],strides=[0])")
    assert judge(expectation, Outcome(failure="refused")).kind == "pass"
    assert judge(expectation, Outcome(failure="crash")).kind == "crash"
    found = judge(expectation, Outcome([RIGHT]))
    assert found.kind == "accepted-invalid"
    assert "positive-attribute" in found.detail


def test_a_pass_names_its_reading():
    outcome = Outcome([np.array([[[2, 4, 5]]], np.float32)])
    assert judge(expect(OPEN), outcome).alternative.readings == {"valid-ceil-mode": "ceil"}
    assert readings_shown(expect(OPEN), outcome) == {"valid-ceil-mode": ("ceil",)}
    assert judge(expect(OPEN, one_reading=True), outcome).kind == "shape"


def test_a_miss_is_measured_against_the_nearest_reading():
    found = judge(expect(OPEN), Outcome([np.array([[[2, 4, 0]]], np.float32)]))
    assert (found.kind, found.alternative.readings) == ("value", {"valid-ceil-mode": "ceil"})


def test_readings_that_open_further_corners_are_followed():
    text = "float32[1,1,5] AveragePool(kernel=[2],strides=[2],auto_pad=VALID,ceil_mode=1,count_include_pad=1)"
    readings = [tuple(alternative.readings.values()) for alternative in expect(text)]
    assert readings == [("floor",), ("ceil", "clipped"), ("ceil", "full-kernel")]


def test_a_bound_that_admits_all_zeros_decides_nothing():
    problem = Problem(parse_case("bfloat16[1,512,9] Conv(kernel=[9]) recipe=dense"))
    assert verdict(problem, values(problem).values()).kind == "inconclusive"


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_a_tied_gradient_may_split_but_not_leak(dtype):
    problem = Problem(parse_case(f"{dtype}[1,1,5] MaxPool(kernel=[3],strides=[2]) gradients=[x]"))
    problem = with_arrays(problem, x=[7, 7, 7, 1, 9], dy=[1, 2])
    for dx, kind in [
        ([1, 0, 0, 0, 2], "pass"),
        ([1 / 3, 1 / 3, 1 / 3, 0, 2], "pass"),
        ([1 / 3, 1 / 3, 0, 0, 2], "value"),
        ([1, 1, 1, 0, 2], "value"),
        ([0.5, 0, 0, 0.5, 2], "value"),
        ([1, 1, 0, 0, 1], "value"),
    ]:
        found = verdict(problem, [[[[7, 9]]], [[dx]]])
        assert (found.kind, found.output) == (kind, "dx" if kind == "value" else ""), dx


def test_a_share_lost_behind_a_pad_is_seen():
    problem = Problem(parse_case("float32[1,1,3] Pad(pads=[0,0,0,0,0,1],value=-9) MaxPool(kernel=[4]) gradients=[x]"))
    problem = with_arrays(problem, x=7, dy=3)
    assert verdict(problem, [[[[7]]], [[[1, 1, 1]]]]).kind == "pass"
    assert verdict(problem, [[[[7]]], [[[1, 1, 0]]]]).kind == "value"


def test_a_wrong_index_is_named():
    problem = with_arrays(Problem(parse_case("int8[1,1,4] MaxPool(kernel=[2],strides=[2],indices=1)")), x=[5, 5, 5, 1])
    assert verdict(problem, [[[[5, 5]]], [[[1, 2]]]]).kind == "pass"
    found = verdict(problem, [[[[5, 5]]], [[[2, 2]]]])
    assert (found.kind, found.output) == ("value", "indices")


def test_foreign_types_are_compared_as_their_bits():
    (alternative,) = expect("bfloat16[2] Pad(pads=[0,1],value=-0.0)")
    (expected,) = alternative.expected
    assert compare.mismatch(expected, as_bits(np.array([1, 2, -0.0], ml_dtypes.bfloat16))) is None
    assert compare.mismatch(expected, np.array([1, 2, -0.0], np.float32)) == "dtype"
    wrong = compare.wrong_elements(expected, as_bits(np.array([1, 2, 0.0], ml_dtypes.bfloat16)))
    assert wrong.tolist() == [False, False, True]


def test_the_comparison_needs_only_numpy():
    script = "import runpy, sys; runpy.run_path(sys.argv[1]); print({'convform', 'ml_dtypes'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script, compare.__file__], text=True).strip() == "set()"
