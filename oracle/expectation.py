"""Everything that a correct backend may answer: one alternative for each combination of allowed readings."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .answer import Answer
from .context import Arithmetic, InvalidArgument, Undecidable, Unspecified
from .dtypes import FLOATS, as_bits, float_format, widen
from .problem import Problem
from .rules import RULES

Expected = dict[str, Any]  # one tensor, as `compare` reads it


@dataclass
class Alternative:
    readings: dict[str, str]
    answers: dict[str, Answer] = field(default_factory=dict)
    expected: list[Expected] = field(default_factory=list)
    refusal: InvalidArgument | None = None  # under these readings the backend raises
    undecided: str = ""  # or: why nothing can be asserted of its values
    unspecified: bool = False


def alternative(problem: Problem, arithmetic: Arithmetic, readings: Mapping[str, str]) -> Alternative:
    context = problem.solving_context(readings, arithmetic)
    try:
        answers = problem.solve(context)
    except Unspecified as error:
        return Alternative(context.taken, refusal=error, undecided=str(error), unspecified=True)
    except InvalidArgument as error:
        return Alternative(context.taken, refusal=error)
    except Undecidable as error:
        return Alternative(context.taken, undecided=str(error))
    expected = [_as_data(answers[name], dtype, arithmetic) for name, dtype in problem.outputs.items()]
    return Alternative(context.taken, answers, expected)


class Expectation:
    """Iterates over the alternatives, the default first. The others are computed only if they are needed."""

    def __init__(self, problem: Problem, arithmetic: Arithmetic, *, one_reading: bool = False) -> None:
        self.problem, self.arithmetic, self._one_reading = problem, arithmetic, one_reading
        self._known: list[Alternative] = []
        self._pending: deque[dict[str, str]] = deque([{}])
        self._advance()

    def __iter__(self) -> Iterator[Alternative]:
        position = 0
        while position < len(self._known) or self._advance():
            yield self._known[position]
            position += 1

    def _advance(self) -> bool:
        if not self._pending:
            return False
        fixed = self._pending.popleft()
        self._known.append(found := alternative(self.problem, self.arithmetic, fixed))
        before = dict(fixed)
        for rule, reading in found.readings.items():
            if rule not in fixed and not self._one_reading:
                self._pending.extend(before | {rule: other} for other in RULES[rule].allowed[self.problem.dialect][1:])
            before[rule] = reading
        return True


def _as_data(answer: Answer, dtype: str, arithmetic: Arithmetic) -> Expected:
    value = widen(answer.value) if dtype in FLOATS else as_bits(answer.value)
    expected: Expected = {"dtype": dtype, "value": value, "signed_zeros": answer.signed_zeros}
    others = list(answer.others)
    if answer.bounds:
        expected["low"], expected["high"] = answer.bounds
    elif arithmetic.flush_subnormals and dtype in FLOATS:
        subnormal = (value != 0) & (np.abs(value) < float_format(dtype).smallest_normal)
        others += [np.where(subnormal, 0, value)] if subnormal.any() else []
    if others:
        expected["others"] = others
    if answer.unchecked is not None:
        expected["unchecked"] = answer.unchecked
    if answer.totals:
        expected["total_low"], expected["total_high"] = answer.totals
    return expected
