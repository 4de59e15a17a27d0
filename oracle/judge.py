"""Is this output a right answer? There is no tolerance to set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .compare import mismatch, numbers, wrong_elements
from .dtypes import Array
from .expectation import Alternative, Expectation, Expected
from .rules import RULES

KINDS = (
    *("shape", "dtype", "value", "precision", "refused", "accepted-invalid"),
    *("mutated-input", "nondeterministic", "crash", "hang"),
)
FATAL = ("crash", "hang")


@dataclass(frozen=True)
class Outcome:
    """What a backend did with a case. A result is an array, a declared shape, or the name of a wrong type."""

    results: Sequence[Any] = ()
    repeat: Sequence[Any] | None = None  # the results of running again on the same data
    mutated: Sequence[str] = ()
    failure: str = ""  # "refused", "unsupported", "crash" or "hang"
    message: str = ""


@dataclass(frozen=True)
class Verdict:
    kind: str  # "pass", "unsupported", "inconclusive", or one of KINDS
    detail: str = ""
    output: str = ""  # the first result that is wrong
    alternative: Alternative | None = field(default=None, repr=False)  # the one that matched, or came nearest

    @property
    def failed(self) -> bool:
        return self.kind in KINDS


def judge(expectation: Expectation, outcome: Outcome) -> Verdict:
    if outcome.failure == "refused":
        allowing = next((alternative for alternative in expectation if alternative.refusal), None)
        return Verdict("refused", outcome.message) if allowing is None else _passed(allowing)
    if outcome.failure:
        return Verdict(outcome.failure, outcome.message)
    if outcome.mutated:
        return Verdict("mutated-input", f"it changed {', '.join(outcome.mutated)}")
    verdict = _judge_results(expectation, outcome.results)
    if outcome.repeat is not None and (again := _judge_results(expectation, outcome.repeat)).failed != verdict.failed:
        which, wrong = ("second", again) if again.failed else ("first", verdict)
        return Verdict(
            "nondeterministic", f"only the {which} of two equal runs was wrong", wrong.output, wrong.alternative
        )
    return verdict


def readings_shown(expectation: Expectation, outcome: Outcome) -> dict[str, tuple[str, ...]]:
    """For each rule that the dialect leaves open here, the readings that would explain the outcome."""
    shown: dict[str, set[str]] = defaultdict(set)
    for alternative in expectation:
        if alternative.refusal if outcome.failure else _accepts(alternative, outcome.results):
            for rule, reading in alternative.readings.items():
                shown[rule].add(reading)
    allowed = {rule: RULES[rule].allowed[expectation.problem.dialect] for rule in shown}
    return {rule: tuple(name for name in names if name in shown[rule]) for rule, names in allowed.items() if names[1:]}


def first_mismatch(expected: Sequence[Expected], results: Sequence[Any]) -> tuple[int, str] | None:
    """The position of the first wrong result, and whether its dtype, shape or value is wrong."""
    for position, (tensor, got) in enumerate(zip(expected, results, strict=True)):
        if kind := "dtype" if isinstance(got, str) else mismatch(tensor, got):
            return position, kind
    return None


def _accepts(alternative: Alternative, results: Sequence[Any]) -> bool:
    return bool(alternative.expected) and first_mismatch(alternative.expected, results) is None


def _passed(alternative: Alternative) -> Verdict:
    return Verdict("inconclusive" if alternative.unspecified else "pass", alternative.undecided, "", alternative)


def _judge_results(expectation: Expectation, results: Sequence[Any]) -> Verdict:
    names = list(expectation.problem.outputs)
    if len(results) != len(names):
        return Verdict("shape", f"it returned {len(results)} results for {', '.join(names)}")
    misses = []
    for alternative in expectation:
        if alternative.undecided:
            return Verdict("inconclusive", alternative.undecided)
        if not alternative.expected:
            continue
        if (miss := first_mismatch(alternative.expected, results)) is not None:
            misses.append((alternative, *miss))
        elif not expectation.problem.case.static and any(map(_accepts_zeros, alternative.expected)):
            return Verdict("inconclusive", "the bound is so wide that it would accept all zeros")
        else:
            return _passed(alternative)
    if not misses:
        return Verdict("accepted-invalid", str(next(iter(expectation)).refusal))

    def distance(miss: tuple[Alternative, int, str]) -> tuple[int, float]:
        alternative, position, kind = miss
        wrong = wrong_elements(alternative.expected[position], results[position]).mean() if kind == "value" else 2
        return -position, float(wrong)

    alternative, position, kind = min(misses, key=distance)
    rough = alternative.answers[names[position]].rough
    if kind == "value" and rough is not None and _is_near(alternative.expected[position], results[position], rough):
        kind = "precision"
    return Verdict(kind, "", names[position], alternative)


def _accepts_zeros(expected: Expected) -> bool:
    if "low" not in expected or "total_low" in expected:
        return False
    return bool(expected["low"].max(initial=0) <= 0 <= expected["high"].min(initial=0) and expected["value"].any())


def _is_near(expected: Expected, got: Array, rough: Array) -> bool:
    with np.errstate(all="ignore"):
        return bool((np.abs(numbers(got) - expected["value"]) <= rough)[wrong_elements(expected, got)].all())
