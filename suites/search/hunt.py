"""One chunk's search. A failure is recorded, never raised, so that one bug does not hide the next."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from ...oracle.case import Case
from ...oracle.judge import FATAL
from ...oracle.notation import format_case
from ...reports.conditions import joined, widened
from ...reports.coverage import levels
from ...reports.grouping import family
from ...reports.known import KnownIssue
from ...reports.records import Finding
from ...reports.tally import ChunkRecord
from .causes import Causes
from .findings import known_finding, where
from .measures import measure
from .provider import stable_hash
from .referee import Referee
from .trial import Trial


class Settled(NamedTuple):
    trial: Trial
    outcome: str  # one of records.OUTCOMES
    issue: KnownIssue | None = None  # the one under which it was counted


def identity(case: Case) -> int:
    """Equal for cases that differ only in their data seed."""
    return stable_hash(format_case(case).partition(" seed=")[0])


class Hunt:
    def __init__(self, referee: Referee, known: Sequence[KnownIssue], causes: type[Causes] = Causes) -> None:
        self.referee, self.known = referee, known
        self._record = ChunkRecord(referee.adapter.name, referee.worker.describe())
        self._causes = causes(referee, self._issue_for)
        self._unsupported: Counter[str] = Counter()
        self._by_issue: dict[str, Finding] = {}
        self._started = time.monotonic()
        # A fault that corrupts memory may kill the worker many cases later, so a known one meets only its witness.
        fatal = [conditions for issue in known if issue.is_fatal for conditions in issue.when]
        referee.avoided += [conditions for conditions in fatal if conditions not in referee.avoided]

    @property
    def new(self) -> list[Finding]:
        return self._causes.findings

    def record(self) -> ChunkRecord:
        findings = [asdict(finding) for finding in (*self.new, *self._by_issue.values())]
        return replace(self._record, findings=findings, unsupported=dict(self._unsupported))

    def search(self, cases: Iterable[Case]) -> None:
        for _ in self.settle(cases):
            pass

    def settle(self, cases: Iterable[Case]) -> Iterator[Settled]:
        """`search`, for a caller that wants to see each distinct case's outcome."""
        distinct = {identity(case): case for case in map(self.referee.adapter.normalised, cases)}
        identities = {id(case): key for key, case in distinct.items()}
        for trial in self.referee.trials(distinct.values()):
            settled, subject = self._settled(trial), "+".join(trial.case.ops)
            self._record.cases.append((subject, settled.outcome, identities[id(trial.case)], levels(trial.features)))
            self._record.composed += trial.composed
            yield settled
        self._causes.confirm()

    def swept(self, op: str, bounds: str, done: int, total: int) -> None:
        """The cases so far were `done` of a sweep's `total`. They count only if the backend ran them all."""
        if all(outcome not in ("unsupported", "not-run") for _, outcome, _, _ in self._record.cases):
            self._record.swept = op, bounds, done, total

    def replay(self, finding: Finding, case: Case) -> None:
        """Run an earlier finding's case. Only a pass here shows that it is fixed."""
        outcome = self._settled(self.referee.trial(case)).outcome
        self._record.replayed[finding.id] = {"case": finding.case, "outcome": outcome}

    def check_witness(self, issue: KnownIssue) -> None:
        trial = self.referee.trial(issue.witness)
        if issue.is_fatal:
            self.referee.worker.restart()
        if trial.verdict.failed and issue.covers(trial.verdict.kind, trial.features):
            finding = known_finding(trial, issue, diagnosed=True)
            self._by_issue[issue.id], outcome = replace(finding, first_seen_after=self._progress()), "known"
        else:
            outcome = self._settled(trial).outcome
        self._record.replayed[issue.id] = {"case": format_case(issue.witness), "outcome": outcome}
        self._record.witnesses.append(("+".join(issue.witness.ops), outcome, identity(issue.witness)))
        if outcome == "passed":
            self._record.fixed.append(issue.id)

    def _settled(self, trial: Trial) -> Settled:
        if trial.verdict.kind == "hang" and not self._issue_for(trial):
            again = self.referee.trial(trial.case)
            self.referee.stalls += again.verdict.kind != "hang"
            if again.verdict.kind == "hang" or self.referee.stalls == 1:  # a busy machine can stall once
                trial = again
        kind = trial.verdict.kind
        if trial.verdict.failed:
            issue = self._count_failure(trial)
            return Settled(trial, "known" if issue else "failed", issue)
        if kind == "unsupported":
            self._unsupported[trial.verdict.detail] += 1
        elif kind == "pass":
            measure(trial, self._record)
        return Settled(trial, "passed" if kind == "pass" else kind)

    def _issue_for(self, trial: Trial) -> KnownIssue | None:
        return next((issue for issue in self.known if issue.covers(trial.verdict.kind, trial.features)), None)

    def _count_failure(self, trial: Trial) -> KnownIssue | None:
        """Count a failure under its cause, and return that if it is a known issue."""
        trial = root = self._node_at_fault(trial)
        if trial.verdict.kind == "precision" and not self._issue_for(trial):
            # One tap among hundreds looks like rounding error. Exact data tells the two apart.
            exact = self.referee.trial(replace(trial.case, recipe="exact"))
            root = exact if exact.verdict.kind == "value" else trial
        if issue := self._issue_for(root):
            self._count_known(issue, root)
            return issue
        finding = self._causes.count(root, self._progress())
        finding.when = widened(finding.when, trial.features)
        finding.kinds = sorted({*finding.kinds, trial.verdict.kind})
        return None

    def _node_at_fault(self, trial: Trial) -> Trial:
        """A node of the chain that fails alone in the same way, or else the whole."""
        if trial.verdict.kind in FATAL or self._issue_for(trial):
            return trial
        for alone in self.referee.safe_trials(trial.problem.apart()):
            if alone.verdict.kind in FATAL:
                self._count_failure(alone)
            elif family(alone.verdict.kind) in (
                "shape",
                family(trial.verdict.kind),
            ):  # a wrong shape can cause anything
                return alone
        return trial

    def _count_known(self, issue: KnownIssue, trial: Trial) -> None:
        if finding := self._by_issue.get(issue.id):
            finding.count += 1
            finding.when = joined(finding.when, where(trial))
        else:
            self._by_issue[issue.id] = replace(known_finding(trial, issue), first_seen_after=self._progress())

    def _progress(self) -> dict[str, float]:
        return {"cases": len(self._record.cases), "seconds": time.monotonic() - self._started}
