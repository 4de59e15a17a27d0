"""What a case means: its shapes, pads and windows, and each reading's result; or why it is invalid."""

from collections.abc import Iterator
from math import prod

import numpy as np

from ..oracle.dtypes import Array, dtype_name
from ..oracle.expectation import Alternative
from ..oracle.notation import format_case
from ..oracle.problem import Problem
from ..oracle.readings import by_reading, meaning, usual_answer
from ..oracle.rules import DIALECTS, RULES
from .evidence import evidence
from .summary import one_line
from .windows import LEGEND, node_lines

_SHOWN_VALUES = 16
_WORTH_SOLVING = 10**6  # multiplications; past this only a corner makes the values interesting


def explanation_lines(problem: Problem) -> Iterator[str]:
    case = problem.case
    yield f"case      {one_line(format_case(case), 2000)}"
    yield f"dialect   {problem.dialect}"
    if problem.invalid:
        yield f"invalid   {one_line(str(problem.invalid), 500)}"
        if others := [dialect for dialect in DIALECTS if not Problem(case, dialect).invalid]:
            yield f"valid in  {', '.join(others)}; try --dialect={others[0]}"
        return
    yield f"output    {problem.outputs['y']}{_shape(problem.shapes[-1])}"
    yield from _geometry_lines(problem)
    if problem.rules or max(prod(problem.shapes[-1]) * problem.terms, *map(prod, problem.shapes)) < _WORTH_SOLVING:
        yield from _value_lines(problem)
        yield from _rule_lines(problem)


def _geometry_lines(problem: Problem) -> Iterator[str]:
    context, pictured = problem.context(), False
    for node, shape, after in zip(problem.case.nodes, problem.shapes, problem.shapes[1:], strict=False):
        yield from ("", f"{node.op}: {_shape(shape)} -> {_shape(after)}")
        for line in node_lines(node, shape, context):
            pictured |= line.startswith(" ")
            yield f"  {line}"
    yield from [f"  ({LEGEND})"] * pictured


def _value_lines(problem: Problem) -> Iterator[str]:
    yield from ("", f"Values, with the recipe {problem.case.recipe}")
    for name, array in problem.arrays.named().items():
        yield f"  {name} {_given(array)}"
    yield from (f"  {line}" for line in _result_lines(problem, usual_answer(problem)))


def _rule_lines(problem: Problem) -> Iterator[str]:
    rules = by_reading(problem)
    yield from [] if rules else ["", "No ambiguous rule is in play."]
    for rule, answers in rules.items():
        yield from ("", f"Rule {rule}: {RULES[rule].text}")
        for reading, answer in answers.items():
            dialects = [
                dialect + " (default)" * (allowed[0] == reading and len(allowed) > 1)
                for dialect, allowed in RULES[rule].allowed.items()
                if reading in allowed
            ]
            yield f"  {reading}: {meaning(rule, reading)}. Allowed in {', '.join(dialects)}"
            if reading in RULES[rule].readings:
                yield from (f"    {line}" for line in _result_lines(problem, answer))


def _result_lines(problem: Problem, answer: Alternative) -> Iterator[str]:
    if not answer.expected:
        yield one_line(f"no answer is asserted: {answer.undecided}" if answer.undecided else f"error: {answer.refusal}")
    for name, expected in zip(problem.outputs, answer.expected, strict=False):
        shown = evidence(name, expected, None)
        free = np.ravel(expected.get("unchecked", np.zeros(len(shown.expected), bool)))
        values = ["any" if is_free else value for value, is_free in zip(shown.expected, free, strict=False)]
        others = "; some elements have other right values too" * ("others" in expected)
        yield f"{name} {shown.expected_type}  {_first(values)}{others}"


def _given(array: Array) -> str:
    head = np.ravel(array)[: _SHOWN_VALUES + 1]
    values = evidence("", {"dtype": dtype_name(array.dtype), "value": head}, None).expected
    return f"{dtype_name(array.dtype)}{_shape(array.shape)}  {_first(values)}"


def _first(values: list[str]) -> str:
    return one_line(" ".join(values[:_SHOWN_VALUES])) + " ..." * (len(values) > _SHOWN_VALUES)


def _shape(shape: tuple[int, ...]) -> str:
    return f"[{','.join(map(str, shape))}]"
