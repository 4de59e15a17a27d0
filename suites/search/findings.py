"""From a failed trial to a finding that a person can act on."""

from dataclasses import replace

from ...oracle.features import FEATURES
from ...oracle.judge import FATAL
from ...oracle.notation import format_case
from ...reports.conditions import Conditions, condition_for, phrase, widened
from ...reports.evidence import evidence
from ...reports.grouping import core, finding_id, telling
from ...reports.known import KnownIssue
from ...reports.records import Finding
from .diagnosis import declaration, location, misreading
from .reducer import Reduction
from .trial import Trial

_NOT_CAUSES = ("op", "chain", "rule", "opset", "recipe")


def where(trial: Trial) -> Conditions:
    """The condition that a case has this one's operator, or its chain."""
    chain = trial.features["chain"]
    return {"op": [trial.case.main.op]} | ({"chain": [chain]} if chain else {})


def known_finding(trial: Trial, issue: KnownIssue, *, diagnosed: bool = False) -> Finding:
    finding = _described(trial, issue.id, where(trial))
    if diagnosed:
        finding.misreading = misreading([trial])
        finding.diagnosis = _diagnosis(finding.misreading, trial)
    return replace(
        finding,
        known=issue.id,
        summary=issue.summary,
        link=issue.link,
        rule=issue.rule or finding.rule,
        witness=diagnosed,
    )


def new_finding(original: Trial, reduction: Reduction, *, diagnosed: bool = True) -> Finding:
    trial, case = reduction.trial, reduction.trial.case
    needs = {name: condition_for(name, value) for name, value in reduction.needs.items()}
    if trial.features["invalid"]:
        needs["invalid"] = [trial.features["invalid"]]
    finding = _described(
        trial, finding_id(case.ops, trial.verdict.kind, needs), widened(where(trial) | core(needs), original.features)
    )
    finding.needs = needs
    finding.only_with = [phrase(name, condition) for name, condition in telling(needs).items()]
    if diagnosed and trial.verdict.kind not in FATAL:
        finding.misreading = misreading([trial, *reduction.trail[:: len(reduction.trail) // 5 + 1]])
        finding.diagnosis = _diagnosis(finding.misreading, trial)
        finding.detail = finding.detail or declaration(trial)
    return finding


def unshrunk_finding(trial: Trial, *, diagnosed: bool = True) -> Finding:
    """Nothing tells what the fault needs, so its conditions start narrow, and widen as failures are grouped."""
    finding = new_finding(trial, Reduction(trial, {}), diagnosed=diagnosed)
    own = {
        name: condition_for(name, value)
        for name, value in trial.features.items()
        if name not in _NOT_CAUSES and value != FEATURES[name].plain
    }
    return replace(finding, when=finding.when | own)


def stateful(finding: Finding, after_twins: Trial | None) -> Finding:
    """The finding for a case that failed in a worker that had run others, and passed in a fresh one."""
    detail = "it passes in a fresh process, so it reads stale state or uninitialised memory"
    kind = "nondeterministic"
    finding = replace(finding, stands_alone=after_twins is not None)
    if after_twins is not None:
        shown = _described(after_twins, finding.id, finding.when)
        finding = replace(finding, case=shown.case, evidence=shown.evidence, diagnosis=None, misreading="")
        detail = f"{detail}; it fails after models that differ from it in one attribute"
    name, kinds = finding_id(finding.ops, kind, {}), sorted({kind, *finding.kinds})
    return replace(
        finding, id=name, kind=kind, kinds=kinds, detail=detail, needs={}, only_with=[], rule="valid-case-runs"
    )


def _diagnosis(description: str, trial: Trial) -> str | None:
    return f"equals the oracle with {description}" if description else location(trial) or None


def _described(trial: Trial, name: str, when: Conditions) -> Finding:
    verdict, case, names = trial.verdict, trial.case, list(trial.problem.outputs)
    finding = Finding(name, list(case.ops), verdict.kind, format_case(case), when=when, kinds=[verdict.kind])
    finding.detail, finding.composed, finding.rule = verdict.detail, trial.composed, _rule(trial)
    nearest = verdict.alternative or next((item for item in trial.expectation if item.expected), None)
    if nearest is not None and nearest.expected:
        position = names.index(verdict.output) if verdict.output else 0
        second_run = verdict.kind == "nondeterministic" and "second" in verdict.detail
        results = trial.outcome.repeat if second_run else trial.outcome.results
        got = results[position] if results and verdict.output else None
        finding.evidence = evidence(names[position], nearest.expected[position], got)
    return finding


def _rule(trial: Trial) -> str:
    """The most general rule that the failure breaks. A known issue may name a sharper one."""
    verdict = trial.verdict
    if trial.problem.invalid or verdict.kind == "accepted-invalid":
        refusal = trial.problem.invalid or next(iter(trial.expectation)).refusal
        return refusal.rule if refusal else ""
    if verdict.kind not in ("shape", "dtype", "value"):
        return "accuracy" if verdict.kind == "precision" else "valid-case-runs"
    if verdict.output.startswith("d"):
        return "gradient"
    if verdict.kind != "value":
        return "output-shape"
    return "max-index" if verdict.output == "indices" else trial.case.main.value_rule
