"""One case on one backend: what was asked, what came back, and the verdict."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...oracle.case import Case
from ...oracle.expectation import Expectation
from ...oracle.features import features
from ...oracle.judge import Outcome, Verdict
from ...oracle.problem import Problem

if TYPE_CHECKING:
    from .referee import Referee

_NOT_RUN = Verdict("not-run", "like a case that took the worker down")


@dataclass
class Trial:
    problem: Problem
    referee: "Referee" = field(repr=False)
    verdict: Verdict = _NOT_RUN
    outcome: Outcome = field(default_factory=Outcome)
    request: dict[str, Any] | None = None  # None if the backend is not asked
    composed: bool = False

    @property
    def case(self) -> Case:
        return self.problem.case

    @cached_property
    def features(self) -> dict[str, Any]:
        return features(self.problem)

    @cached_property
    def expectation(self) -> Expectation:
        arithmetic = self.referee.adapter.arithmetic(self.problem)
        return Expectation(self.problem, arithmetic, one_reading=self.referee.one_reading)
