"""Runs cases on one backend and judges what comes back."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap

from ...adapters.base import Adapter, BackendError, Unsupported
from ...adapters.process import Worker
from ...oracle.case import Case
from ...oracle.features import features
from ...oracle.judge import FATAL, Outcome, Verdict, judge
from ...oracle.operators.base import Features
from ...oracle.problem import Problem
from ...reports.conditions import Conditions, describes
from .probes import Probes
from .stream import answers, load
from .trial import Trial

_PROBE_LEAD = 64  # small cases that are judged while a refusal's probes run


class Referee:
    def __init__(self, adapter: Adapter, python: str | None = None, *, one_reading: bool = False) -> None:
        self.adapter, self.worker, self.one_reading = adapter, Worker(adapter, python), one_reading
        self.avoided: list[Conditions] = []  # cases that match are not run; each fatality costs a restart
        self.confirmed: set[str] = set()  # findings that were seen to fail in a fresh worker
        self.stalls = 0  # hangs that did not recur in a fresh worker
        self._probes = Probes(self.worker)
        self._has_answered = False

    def trial(self, case: Case, *, options: Mapping[str, str] | None = None, haste: float = 1) -> Trial:
        """One case, now. `options` override the adapter's, and `haste` divides the time limit."""
        trial = self.prepared(case)
        if trial.request is not None:
            request = trial.request | {"options": self.adapter.options | dict(options or {})}
            self._judge(trial, self.worker.ask(request, self.adapter.seconds_for(trial.problem) / haste))
        return trial

    def trials(self, cases: Iterable[Case]) -> Iterator[Trial]:
        """Many cases, in order."""
        answered, held = deque[tuple[Trial, Outcome | None]](), 0
        for trial, outcome in answers(self.worker, map(self.prepared, cases), self._is_safe):
            answered.append((trial, outcome))
            held += load(trial)
            if outcome and outcome.failure == "refused" and self.adapter.is_probing:
                self._probes.start(trial.problem)
            # The caller may learn from a fatality what to avoid, so it sees one before the lost cases go again.
            while held > (0 if outcome and outcome.failure in FATAL else _PROBE_LEAD):
                held -= load(answered[0][0])
                yield self._judge(*answered.popleft())
        yield from starmap(self._judge, answered)

    def safe_trials(self, problems: Iterable[Problem]) -> Iterator[Trial]:
        """One at a time, without those that are avoided."""
        return (self.trial(problem.case) for problem in problems if not self.avoids(problem))

    def _is_safe(self, trial: Trial) -> bool:
        return not self.avoids(trial.problem, trial.features)

    def avoids(self, problem: Problem, own: Features | None = None) -> bool:
        """Whether the case, or what runs with it, is like one that took the worker down. `own` are its features."""
        if not self.avoided:
            return False
        hidden = [] if problem.case.nodes[0].moves_only else problem.apart()  # by a later node's features
        asked = [own or features(problem), *map(features, (*problem.before(), *hidden))]
        return any(describes(conditions, found) for conditions in self.avoided for found in asked)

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

    def _judge(self, trial: Trial, outcome: Outcome | None) -> Trial:
        if outcome is None:
            return trial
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
        """What the adapter declares that the backend lacks for this case."""
        case, adapter = problem.case, self.adapter
        if missing := [op for op in case.ops if op not in adapter.operators]:
            return f"it has no {missing[0]}"
        if case.gradients and not adapter.gradients:
            return "it has no gradients"
        if case.exposed and not adapter.exposes:
            return "it returns only the last node's results"
        if not (adapter.infers_shapes if case.static else adapter.runs):
            return "it infers no shapes" if case.static else "it only infers shapes"
        return ""

    def _require_life(self, fatal: Outcome) -> None:
        """A backend that dies whatever it is asked is broken, which is not a finding about each operator."""
        others = [self.adapter.normalised(case) for case in self.adapter.simplest_cases()]
        if len(others) > 1 and all(self.worker.ask_case(case).failure in FATAL for case in others):
            raise BackendError(
                f"The backend {self.adapter.name} fails on every case: {' '.join(fatal.message.split())}"
            )
        self._has_answered = True
