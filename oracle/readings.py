"""The corners that a case falls in, and what each of their readings makes of it."""

from collections.abc import Collection

import numpy as np

from .compare import numbers
from .context import Arithmetic
from .expectation import Alternative, Expected, alternative
from .problem import Problem
from .rules import DIALECTS, ERROR, RULES, UNSPECIFIED


def by_reading(problem: Problem, dialects: Collection[str] = DIALECTS) -> dict[str, dict[str, Alternative]]:
    """For each rule in play, the answer under each reading that one of the dialects allows. Other rules keep theirs."""
    usual = usual_answer(problem)
    return {
        rule: {
            reading: usual if reading == taken else alternative(problem, Arithmetic(), usual.readings | {rule: reading})
            for reading in dict.fromkeys(
                name for each in (problem.dialect, *dialects) for name in RULES[rule].allowed[each]
            )
        }
        for rule, taken in usual.readings.items()
    }


def usual_answer(problem: Problem) -> Alternative:
    """The default readings; or, where those are an error, the first that give a result."""
    context = problem.context()
    for node, shape in zip(() if problem.invalid else problem.case.nodes, problem.shapes, strict=False):
        node.output_shape_of(shape, context)
    return alternative(problem, Arithmetic(), context.taken)


def meaning(rule: str, reading: str) -> str:
    return {ERROR: "the backend refuses", UNSPECIFIED: "any result or error, but no crash", **RULES[rule].readings}[
        reading
    ]


def agree(first: Alternative, second: Alternative) -> bool:
    """Whether the two readings leave a backend the same answers."""
    return (
        (bool(first.refusal), bool(first.undecided)) == (bool(second.refusal), bool(second.undecided))
        and len(first.expected) == len(second.expected)
        and all(map(_same, first.expected, second.expected))
    )


def _same(first: Expected, second: Expected) -> bool:
    one, other = numbers(first["value"]), numbers(second["value"])
    return first.keys() == second.keys() and np.array_equal(one, other, equal_nan=one.dtype.kind in "fc")
