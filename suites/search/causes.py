"""The causes of a chunk's new failures: each is put down to an earlier finding, or shrunk into one of its own."""

from collections.abc import Callable
from dataclasses import replace

from ...oracle.case import Case
from ...oracle.judge import FATAL
from ...oracle.notation import parse_case
from ...reports.conditions import matches
from ...reports.grouping import core, family, gist
from ...reports.records import Finding
from .diagnosis import explains
from .findings import new_finding, stateful, unshrunk_finding
from .reducer import Reduction, reduce
from .referee import Referee
from .trial import Trial

_RESULT_KINDS = ("shape", "dtype", "value", "precision", "refused")
_REDUCTIONS = 10  # in a chunk; later failures are counted under the nearest finding


class Causes:
    def __init__(self, referee: Referee, is_known: Callable[[Trial], object]) -> None:
        self._referee, self._is_known = referee, is_known
        self._first_cases: dict[int, Case] = {}  # by the identity of a finding, before shrinking
        self.findings: list[Finding] = []

    def count(self, trial: Trial, progress: dict[str, float]) -> Finding:
        """The finding that now counts this failure."""
        if finding := self._earlier(trial):
            finding.count += 1
            return finding
        try:
            finding = self.investigate(trial)
        finally:  # an interruption must not lose the failure, and leaves no worker to diagnose it with
            finding = replace(finding or unshrunk_finding(trial, diagnosed=False), first_seen_after=progress)
            self.findings.append(finding)
        self._first_cases[id(finding)] = trial.case
        if finding.kind in FATAL and finding.stands_alone:
            self._referee.avoided.append(finding.when)
        return finding

    def _earlier(self, trial: Trial) -> Finding | None:
        finding = next((finding for finding in self.findings if _accounts_for(finding, trial)), None)
        if finding is None and len(self.findings) >= _REDUCTIONS and trial.verdict.kind not in FATAL:
            return next((finding for finding in reversed(self.findings) if _resembles(finding, trial)), None)
        return finding

    def investigate(self, trial: Trial) -> Finding:
        referee, kind = self._referee, trial.verdict.kind
        recurs = kind == "hang" and not referee.stalls  # seen twice already, and dear to see again
        if not recurs and referee.trial(trial.case).verdict.kind == "pass":
            detail = (
                f"it failed once ({kind}: {trial.verdict.detail or 'a wrong result'}), then passed on the same data"
            )
            trial.verdict = replace(trial.verdict, kind=kind if kind in FATAL else "nondeterministic", detail=detail)
            return replace(new_finding(trial, Reduction(trial, {})), stands_alone=False)

        def is_same_fault(other: Trial) -> bool:
            same_words = kind != "refused" or gist(other.verdict.detail) == gist(trial.verdict.detail)
            if other.verdict.kind != kind or not same_words or self._is_known(other):
                return False
            return not any(explains(finding.misreading, other) for finding in self.findings if finding.misreading)

        reduction = reduce(trial, is_same_fault)
        if kind == "hang":  # shrinking is hasty, and may have taken a slow case for a hung one
            patient = referee.trial(reduction.trial.case)
            reduction = replace(reduction, trial=patient) if patient.verdict.kind == kind else Reduction(trial, {})
        finding = new_finding(trial, reduction)
        for description, options in referee.adapter.switches.items():
            if referee.trial(reduction.trial.case, options=options).verdict.kind == "pass":
                finding.only_with.append(description)
        return finding

    def confirm(self) -> None:
        """A repro script starts afresh, so check that each finding does not rest on what ran before it."""
        referee = self._referee
        doubtful = [item for item in self.findings if item.kind in _RESULT_KINDS and item.id not in referee.confirmed]
        if doubtful:
            referee.worker.restart()
        for finding in doubtful:
            if referee.trial(parse_case(finding.case)).verdict.kind != "pass":
                referee.confirmed.add(finding.id)
            else:
                self.findings[self.findings.index(finding)] = stateful(finding, self._after_twins(finding))

    def _after_twins(self, finding: Finding) -> Trial | None:
        """A trial that fails in a fresh worker because of the twins that run before it, if there is one."""
        for case in (replace(parse_case(finding.case), seed=0), self._first_cases[id(finding)]):
            self._referee.worker.restart()
            if (trial := self._referee.trial(replace(case, rerun="twins"))).verdict.failed:
                return trial
        return None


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
