"""One chunk's search. A failure is recorded, never raised, so that one bug does not hide the next."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

from ...oracle.case import Case
from ...oracle.judge import FATAL
from ...oracle.notation import format_case, parse_case
from ...reports.conditions import joined, matches, widened
from ...reports.coverage import levels
from ...reports.grouping import core, family, gist
from ...reports.known import KnownIssue
from ...reports.records import Finding
from ...reports.tally import ChunkRecord
from .diagnosis import explains
from .findings import known_finding, new_finding, stateful, where
from .measures import measure
from .provider import stable_hash
from .reducer import Reduction, reduce
from .referee import Referee, Trial

_RESULT_KINDS = ("shape", "dtype", "value", "precision", "refused")
_REDUCTIONS = 10  # in a chunk; later failures are counted under the nearest finding


def identity(case: Case) -> int:
    """Equal for cases that differ only in their data seed."""
    return stable_hash(format_case(case).partition(" seed=")[0])


def _resembles(finding: Finding, trial: Trial) -> bool:
    return family(finding.kind) == family(trial.verdict.kind) and set(finding.ops) <= set(trial.case.ops)


def _accounts_for(finding: Finding, trial: Trial) -> bool:
    if finding.misreading:
        return set(finding.ops) <= set(trial.case.ops) and explains(finding.misreading, trial)
    if not _resembles(finding, trial) or not finding.stands_alone:
        return False
    if finding.kind == "refused":
        return gist(finding.detail) == gist(trial.verdict.detail)
    return matches(core(finding.needs), trial.features)


class Hunt:
    def __init__(self, referee: Referee, known: Sequence[KnownIssue]) -> None:
        self.referee, self.known = referee, known
        self._record = ChunkRecord(referee.adapter.name, referee.worker.describe())
        self._unsupported: Counter[str] = Counter()
        self._by_issue: dict[str, Finding] = {}
        self._first_cases: dict[int, Case] = {}  # by the identity of a new finding, before shrinking
        self._started = time.monotonic()
        self.new: list[Finding] = []
        # A fault that corrupts memory may kill the worker many cases later, so a known one meets only its witness.
        fatal = [conditions for issue in known if issue.is_fatal for conditions in issue.when]
        referee.avoided += [conditions for conditions in fatal if conditions not in referee.avoided]

    def record(self) -> ChunkRecord:
        findings = [asdict(finding) for finding in (*self.new, *self._by_issue.values())]
        return replace(self._record, findings=findings, unsupported=dict(self._unsupported))

    def search(self, cases: Iterable[Case]) -> None:
        distinct = {identity(case): case for case in map(self.referee.adapter.normalised, cases)}
        identities = {id(case): key for key, case in distinct.items()}
        for trial in self.referee.trials(distinct.values()):
            outcome = self._settle(trial)
            self._record.cases.append(
                ("+".join(trial.case.ops), outcome, identities[id(trial.case)], levels(trial.features))
            )
            self._record.composed += trial.composed
        self._confirm()

    def swept(self, op: str, bounds: str, done: int, total: int) -> None:
        self._record.swept = op, bounds, done, total

    def replay(self, finding: Finding, case: Case) -> None:
        """Run an earlier finding's case. Only a pass here shows that it is fixed."""
        self._record.replayed[finding.id] = {"case": finding.case, "outcome": self._settle(self.referee.trial(case))}

    def check_witness(self, issue: KnownIssue) -> None:
        trial = self.referee.trial(issue.witness)
        if issue.is_fatal:
            self.referee.worker.restart()
        if trial.verdict.failed and issue.covers(trial.verdict.kind, trial.features):
            self._by_issue[issue.id] = self._stamped(known_finding(trial, issue, diagnosed=True))
            outcome = "known"
        else:
            outcome = self._settle(trial)
        self._record.replayed[issue.id] = {"case": format_case(issue.witness), "outcome": outcome}
        if outcome == "passed":
            self._record.fixed.append(issue.id)

    def _settle(self, trial: Trial) -> str:
        """Account for the trial, and return its outcome."""
        if trial.verdict.kind == "hang" and not self._issue_for(trial):
            again = self.referee.trial(trial.case)
            self.referee.stalls += again.verdict.kind != "hang"
            if again.verdict.kind == "hang" or self.referee.stalls == 1:  # a busy machine can stall once
                trial = again
        kind = trial.verdict.kind
        if trial.verdict.failed:
            return "known" if self._failed(trial) else "failed"
        if kind == "unsupported":
            self._unsupported[trial.verdict.detail] += 1
        elif kind == "pass":
            measure(trial, self._record)
        return "passed" if kind == "pass" else kind

    def _issue_for(self, trial: Trial) -> KnownIssue | None:
        return next((issue for issue in self.known if issue.covers(trial.verdict.kind, trial.features)), None)

    def _failed(self, trial: Trial) -> bool:
        """Count a failure under its cause, and return whether that is a known issue."""
        issue, root = self._issue_for(trial), trial
        if issue is None and trial.verdict.kind == "precision":
            # One tap among hundreds looks like rounding error. Exact data tells the two apart.
            exact = self.referee.trial(replace(trial.case, recipe="exact"))
            if exact.verdict.kind == "value":
                issue, root = self._issue_for(exact), exact
        if issue is not None:
            self._count_known(issue, root)
            return True
        finding = self._finding_for(root)
        finding.when = widened(finding.when, trial.features)
        finding.kinds = sorted({*finding.kinds, trial.verdict.kind})
        return False

    def _count_known(self, issue: KnownIssue, trial: Trial) -> None:
        if finding := self._by_issue.get(issue.id):
            finding.count += 1
            finding.when = joined(finding.when, where(trial))
        else:
            self._by_issue[issue.id] = self._stamped(known_finding(trial, issue))

    def _finding_for(self, trial: Trial) -> Finding:
        finding = next((finding for finding in self.new if _accounts_for(finding, trial)), None)
        if finding is None and len(self.new) >= _REDUCTIONS and trial.verdict.kind not in FATAL:
            finding = next((finding for finding in reversed(self.new) if _resembles(finding, trial)), None)
        if finding is not None:
            finding.count += 1
            return finding
        before = self._progress()
        self.new.append(finding := replace(self._investigate(trial), first_seen_after=before))
        self._first_cases[id(finding)] = trial.case
        if finding.kind in FATAL and finding.stands_alone:
            self.referee.avoided.append(finding.when)
        return finding

    def _investigate(self, trial: Trial) -> Finding:
        kind = trial.verdict.kind
        recurs = kind == "hang" and not self.referee.stalls  # seen twice already, and dear to see again
        if not recurs and self.referee.trial(trial.case).verdict.kind == "pass":
            detail = (
                f"it failed once ({kind}: {trial.verdict.detail or 'a wrong result'}), then passed on the same data"
            )
            trial.verdict = replace(trial.verdict, kind=kind if kind in FATAL else "nondeterministic", detail=detail)
            return replace(new_finding(trial, Reduction(trial, {})), stands_alone=False)

        def is_same_fault(other: Trial) -> bool:
            same_words = kind != "refused" or gist(other.verdict.detail) == gist(trial.verdict.detail)
            if other.verdict.kind != kind or not same_words or self._issue_for(other):
                return False
            return not any(explains(finding.misreading, other) for finding in self.new if finding.misreading)

        reduction = reduce(trial, is_same_fault)
        if kind == "hang" and self.referee.trial(reduction.trial.case).verdict.kind != "hang":
            reduction = Reduction(trial, {})  # shrinking is hasty, and took a slow case for a hung one
        return new_finding(trial, reduction)

    def _confirm(self) -> None:
        """A repro script starts afresh, so check that each new finding does not rest on what ran before it."""
        referee = self.referee
        doubtful = [
            finding for finding in self.new if finding.kind in _RESULT_KINDS and finding.id not in referee.confirmed
        ]
        if doubtful:
            referee.worker.restart()
        for finding in doubtful:
            if referee.trial(parse_case(finding.case)).verdict.kind != "pass":
                referee.confirmed.add(finding.id)
            else:
                self.new[self.new.index(finding)] = stateful(finding, self._after_twins(finding))

    def _after_twins(self, finding: Finding) -> Trial | None:
        """A trial that fails in a fresh worker because of the twins that run before it, if there is one."""
        for case in (replace(parse_case(finding.case), seed=0), self._first_cases[id(finding)]):
            self.referee.worker.restart()
            if (trial := self.referee.trial(replace(case, rerun="twins"))).verdict.failed:
                return trial
        return None

    def _progress(self) -> dict[str, float]:
        return {"cases": len(self._record.cases), "seconds": time.monotonic() - self._started}

    def _stamped(self, finding: Finding) -> Finding:
        return replace(finding, first_seen_after=self._progress())
