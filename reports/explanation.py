"""What a case means: its shapes, pads and windows, and each reading's result; or why it is invalid."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from math import prod

import numpy as np

from ..oracle.context import InvalidArgument
from ..oracle.dtypes import Array, dtype_name
from ..oracle.expectation import Alternative
from ..oracle.notation import format_case
from ..oracle.problem import Problem
from ..oracle.readings import by_reading, meaning, usual_answer
from ..oracle.rules import DIALECTS, RULES
from .evidence import evidence, tensor_type, value_texts
from .summary import one_line
from .windows import LEGEND, node_lines

_SHOWN_VALUES = 16
_WORTH_SOLVING = 10**6  # multiplications; past this only shapes are shown


def explanation_lines(problem: Problem) -> Iterator[str]:
    case = problem.case
    yield f"case      {one_line(format_case(case), 2000)}"
    yield f"dialect   {problem.dialect}"
    if problem.invalid:
        yield f"invalid   {one_line(str(problem.invalid), 500)}"
        if others := [dialect for dialect in DIALECTS if not Problem(case, dialect).invalid]:
            yield f"valid in  {', '.join(others)}; try --dialect={others[0]}"
        return
    yield f"output    {tensor_type(problem.outputs['y'], problem.shapes[-1])}"
    yield from _geometry_lines(problem)
    solved = max(prod(problem.shapes[-1]) * problem.terms, *map(prod, problem.shapes)) < _WORTH_SOLVING
    if solved:
        yield from _value_lines(problem)
    yield from _rule_lines(problem, solved=solved)


def _geometry_lines(problem: Problem) -> Iterator[str]:
    context, pictured = problem.context(), False
    for node, shape, after in zip(problem.case.nodes, problem.shapes, problem.shapes[1:], strict=False):
        yield from ("", f"{node.op}: {tensor_type('', shape)} -> {tensor_type('', after)}")
        for line in node_lines(node, shape, context):
            pictured |= line.startswith(" ")
            yield f"  {line}"
    yield from [f"  ({LEGEND})"] * pictured


def _value_lines(problem: Problem) -> Iterator[str]:
    yield from ("", f"Values, with the recipe {problem.case.recipe}")
    for name, array in problem.arrays.named().items():
        yield f"  {name} {_given(array)}"
    yield from (f"  {line}" for line in _result_lines(problem, usual_answer(problem)))


def _rule_lines(problem: Problem, *, solved: bool) -> Iterator[str]:
    answers = by_reading(problem) if solved else {}
    rules = list(answers) if solved else problem.rules
    if not rules:
        yield from ("", "No ambiguous rule is in play." if solved else "The shapes put no ambiguous rule in play.")
    for rule in rules:
        allowed = RULES[rule].allowed
        yield from ("", f"Rule {rule}: {RULES[rule].text}")
        for reading in dict.fromkeys(chain(allowed[problem.dialect], *allowed.values())):
            dialects = [
                dialect + " (default)" * (its[0] == reading and len(its) > 1)
                for dialect, its in allowed.items()
                if reading in its
            ]
            yield f"  {reading}: {meaning(rule, reading)}. Allowed in {', '.join(dialects)}"
            if reading in RULES[rule].readings and solved:
                yield from (f"    {line}" for line in _result_lines(problem, answers[rule][reading]))
            elif reading in RULES[rule].readings:
                yield f"    {_shape_line(problem, rule, reading)}"


def _shape_line(problem: Problem, rule: str, reading: str) -> str:
    context, shape = replace(problem.context(), readings={rule: reading}), problem.case.shape
    try:
        for node in problem.case.nodes:
            shape = node.output_shape_of(shape, context)
    except InvalidArgument as error:
        return one_line(f"error: {error}")
    return f"y {tensor_type(problem.outputs['y'], shape)}"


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
    dtype = dtype_name(array.dtype)
    return f"{tensor_type(dtype, array.shape)}  {_first(value_texts(array, dtype))}"


def _first(values: list[str]) -> str:
    return one_line(" ".join(values[:_SHOWN_VALUES])) + " ..." * (len(values) > _SHOWN_VALUES)
