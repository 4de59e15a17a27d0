"""One corner as one row: a case, its data, the answers that the judge accepts and some that it rejects."""

from math import prod

import numpy as np
import pytest

from convform.oracle import RULES, Problem, parse_case
from tests.oracle.cases import verdict, with_arrays

ERROR = "error"


def row(rule, case, right, wrong, dialect="onnx", **arrays):
    """`case` is in the notation, float32 unless it says otherwise, and `x` is 1, 2, 3, ... unless it is given.

    `right` and `wrong` list answers, separated by ";". An answer is "error", or the elements of each result with "|"
    between results. The first right answer is the default reading's.
    """
    assert rule in RULES
    return pytest.param((case, right, wrong, dialect, arrays), id=f"{rule}-{dialect}")


def numbers(text):
    return [int(word) if word.lstrip("-").isdigit() and word != "-0" else float(word) for word in text.split()]


def results(problem, answer):
    if answer.strip() == ERROR:
        return None
    arrays = []
    for name, text in zip(problem.outputs, answer.split("|"), strict=True):
        elements = np.array(numbers(text))
        lead = (problem.arrays.named()[name[1:]].shape if name[0] == "d" else problem.shapes[-1])[:-1]
        arrays.append(elements.reshape(*lead, len(elements) // prod(lead) if prod(lead) else problem.shapes[-1][-1]))
    return arrays


def check(case, right, wrong, dialect, arrays):
    problem = Problem(parse_case(f"float32{case}" if case[0] == "[" else case), dialect)
    given = {name: numbers(text) for name, text in arrays.items()}
    problem = with_arrays(problem, **{"x": range(1, prod(problem.case.shape) + 1)} | given)
    for position, answer in enumerate(right.split(";")):
        assert verdict(problem, results(problem, answer), one_reading=position == 0).kind == "pass", answer
    for answer in wrong.split(";"):
        assert verdict(problem, results(problem, answer)).failed, answer
