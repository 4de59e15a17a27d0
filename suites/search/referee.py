"""Runs cases on one backend and judges what comes back."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from ...adapters.base import Adapter, BackendError, Unsupported
from ...adapters.process import Batch, Worker
from ...oracle.case import Case
from ...oracle.expectation import Expectation
from ...oracle.features import features
from ...oracle.judge import FATAL, Outcome, Verdict, judge
from ...oracle.operators.base import Features
from ...oracle.problem import Problem
from ...reports.conditions import Conditions, matches
from .probes import Probes

_BATCH = 32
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


class Referee:
    def __init__(self, adapter: Adapter, python: str | None = None, *, one_reading: bool = False) -> None:
        self.adapter, self.worker, self.one_reading = adapter, Worker(adapter, python), one_reading
        self.avoided: list[Conditions] = []  # cases that match are not run; each fatality costs a restart
        self.confirmed: set[str] = set()  # findings that were seen to fail in a fresh worker
        self.stalls = 0  # hangs that did not recur in a fresh worker
        self._probes = Probes(self._asked)
        self._has_answered = False

    def trial(self, case: Case, *, options: Mapping[str, str] | None = None, haste: float = 1) -> Trial:
        """One case, now. `options` override the adapter's, and `haste` divides the time limit."""
        trial = self.prepared(case)
        if trial.request is not None:
            request = trial.request | {"options": self.adapter.options | dict(options or {})}
            self._judge(trial, self.worker.ask(request, self.adapter.seconds_for(trial.problem) / haste))
        return trial

    def trials(self, cases: Iterable[Case]) -> Iterator[Trial]:
        """Many cases. The worker runs one batch while the oracle judges the one before and prepares the next."""
        source, waiting = map(self.prepared, cases), deque[Trial]()
        sent: list[Trial] = []
        batch = Batch(())
        while True:
            waiting.extend(islice(source, max(_BATCH - len(waiting), 0)))
            self.worker.wait()
            answered = list(zip(sent, batch.outcomes, strict=False))
            waiting.extendleft(reversed(sent[len(answered) :]))
            if not waiting and not answered:
                return
            if answered and answered[-1][1].failure in FATAL:
                # The caller may learn from these what to avoid, so they go before anything else is sent.
                yield from (self._judge(trial, outcome) for trial, outcome in answered)
                answered = []
            sent, unasked = [], list[Trial]()
            for trial in waiting:
                (unasked if trial.request is None or self.avoids(trial.problem, trial.features) else sent).append(trial)
            waiting.clear()
            batch = self._submitted(sent)
            yield from (self._judge(trial, outcome) for trial, outcome in answered)
            yield from unasked

    def _submitted(self, trials: Sequence[Trial]) -> Batch:
        requests = [trial.request for trial in trials if trial.request is not None]
        limits = [self.adapter.seconds_for(trial.problem) for trial in trials]
        return self.worker.submit(requests, limits) if requests else Batch(())

    def avoids(self, problem: Problem, own: Features | None = None) -> bool:
        """Whether the case, or what runs with it, is like one that took the worker down. `own` are its features."""
        if not self.avoided:
            return False
        hidden = [] if problem.case.nodes[0].moves_only else problem.apart()  # by a later node's features
        asked = [own or features(problem), *map(features, (*problem.before(), *hidden))]
        return any(matches(conditions, found) for conditions in self.avoided for found in asked)

    def prepared(self, case: Case) -> Trial:
        trial = Trial(Problem(case, self.adapter.dialect), self)
        try:
            if reason := self._missing(trial.problem):
                raise Unsupported(reason)
            program = self.adapter.translate(trial.problem)
        except Unsupported as reason:
            trial.verdict = Verdict("unsupported", str(reason))
        else:
            trial.request, trial.composed = self.adapter.request(trial.problem, program), program.composed
        return trial

    def _judge(self, trial: Trial, outcome: Outcome) -> Trial:
        if outcome.failure not in FATAL:
            self._has_answered = True
        elif not self._has_answered:
            self._require_life(outcome)
        if outcome.failure == "refused" and self.adapter.is_probing and (reason := self._probes.lack(trial.problem)):
            outcome = Outcome(failure="unsupported", message=reason)
        trial.outcome = outcome
        unsupported = outcome.failure == "unsupported"
        trial.verdict = Verdict("unsupported", outcome.message) if unsupported else judge(trial.expectation, outcome)
        return trial

    def _missing(self, problem: Problem) -> str:
        """What the backend is known to lack for this case."""
        case, adapter = problem.case, self.adapter
        if missing := [op for op in case.ops if op not in adapter.operators]:
            return f"it has no {missing[0]}"
        if case.gradients and not adapter.gradients:
            return "it has no gradients"
        if case.exposed and not adapter.exposes:
            return "it returns only the last node's results"
        if not (adapter.infers_shapes if case.static else adapter.runs):
            return "it infers no shapes" if case.static else "it only infers shapes"
        return self._probes.known_lack(problem)

    def _asked(self, case: Case) -> Outcome:
        try:
            return self.worker.ask_case(case)
        except Unsupported:
            return Outcome()

    def _require_life(self, fatal: Outcome) -> None:
        """A backend that dies whatever it is asked is broken, which is not a finding about each operator."""
        others = [self.adapter.normalised(case) for case in self.adapter.simplest_cases()]
        if len(others) > 1 and all(self._asked(case).failure in FATAL for case in others):
            raise BackendError(
                f"The backend {self.adapter.name} fails on every case: {' '.join(fatal.message.split())}"
            )
        self._has_answered = True
