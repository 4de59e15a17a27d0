import hashlib
from math import prod

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from convform import oracle
from convform.oracle import Problem, format_case, parse_case
from convform.oracle.onnx_model import to_onnx
from convform.oracle.rules import DIALECTS
from convform.suites import strategies
from convform.suites.search.provider import generate
from convform.suites.search.sweep import sweep, sweep_size
from convform.suites.strategies.frames import SCALES
from convform.suites.strategies.nodes import NODES

QUICK = settings(max_examples=40, derandomize=True, database=None, deadline=None)
ONNX_OPS = [op for op in NODES if op != "Unfold" and not op.startswith("Adaptive")]


@QUICK
@given(strategies.cases("Pad", "Conv"))
def test_cases_work_under_a_plain_given(case):
    assert Problem(case).arrays.x.shape == case.shape


@QUICK
@given(st.data(), strategies.shapes(rank=2), strategies.dtypes("Pad"))
def test_shapes_types_and_pads_fit_together(data, shape, dtype):
    pad = data.draw(strategies.pad_specs(shape, dtype=dtype))
    assert len(shape) == 4
    assert len(pad.pads) == 2 * len(pad.axes or shape)


def test_a_seed_gives_the_same_cases_in_every_release_of_hypothesis():
    cases = [case for op in ("Pad", "Conv", "MaxPool") for case in generate(strategies.cases(op), 50, seed=7)]
    assert hashlib.sha256("".join(map(format_case, cases)).encode()).hexdigest()[:16] == "1c1aa66a31355140"


@pytest.mark.parametrize("op", ONNX_OPS)
def test_onnx_cases_are_varied_valid_and_pass_the_checker(op):
    cases = generate(strategies.cases(op), 60, seed=2)
    valid = [problem for problem in map(Problem, cases) if not problem.invalid]
    assert len({format_case(problem.case) for problem in valid}) >= 54
    for problem in valid:
        onnx.checker.check_model(to_onnx(problem)[0])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("scale", SCALES)
def test_every_case_is_affordable_and_survives_the_notation(dialect, scale):
    for op in ONNX_OPS if dialect == "onnx" else ("Pad", "Conv", "ConvTranspose", "AveragePool", "AdaptiveMaxPool"):
        for case in generate(strategies.cases(op, dialect=dialect, scale=scale), 10, seed=3):
            assert format_case(parse_case(format_case(case))) == format_case(case)
            assert max(map(prod, Problem(case, dialect).shapes)) < 10**6


@pytest.mark.parametrize("op", ["Pad", "Conv", "ConvTranspose", "MaxPool"])
def test_invalid_cases_break_a_rule(op):
    rules = {Problem(case).invalid.rule for case in generate(strategies.invalid_cases(op), 60, seed=4)}
    assert len(rules) >= 4
    assert rules <= oracle.RULES.keys()


def test_the_sweep_visits_every_point_once_however_it_is_cut():
    size = sweep_size("Pad")
    parts = [*sweep("Pad", 5, 0, 1000), *sweep("Pad", 5, 1000, size + 50)]
    assert len(parts) == size
    assert len({(case.shape, case.nodes) for case in parts}) > 0.99 * size  # zero pads look alike on every axis


def test_an_unknown_operator_is_named_with_its_nearest():
    with pytest.raises(ValueError, match="did you mean MaxPool"):
        strategies.cases("MaxPol")
