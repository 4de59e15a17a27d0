"""Known issues as TOML, and drafts of them for a run's new findings."""

import json
from typing import Any

from ..oracle.notation import format_case, parse_case
from .known import KnownIssue
from .records import Finding
from .summary import one_line, title

_TOO_WIDE = "# This names only the operator, so it hides every failure of these kinds there. Narrow it to the cause."


def draft(finding: Finding) -> KnownIssue:
    """An issue whose predicate covers every failure that the finding counted."""
    summary = finding.misreading or one_line(finding.detail.strip().partition("\n")[0], 120) or title(finding)
    return KnownIssue(
        finding.id, tuple(finding.kinds), parse_case(finding.case), (finding.when,), summary, finding.rule
    )


def draft_toml(finding: Finding, backend: str) -> str:
    names_no_cause = finding.when.keys() <= {"op", "chain"}
    return as_toml(draft(finding), backend) + f"{_TOO_WIDE}\n" * names_no_cause


def as_toml(issue: KnownIssue, backend: str) -> str:
    entry = {
        "id": issue.id,
        "backend": backend,
        "summary": issue.summary,
        "rule": issue.rule,
        "kind": list(issue.kinds),
    }
    entry |= {"versions": issue.versions, "link": issue.link, "witness": format_case(issue.witness)}
    lines = ["[[issue]]", *_assignments({key: value for key, value in entry.items() if value})]
    for conditions in issue.when:
        lines += ["[[issue.when]]", *_assignments(conditions)]
    return "\n".join(lines) + "\n"


def _assignments(table: dict[str, Any]) -> list[str]:
    return [f"{key} = {_toml(value)}" for key, value in table.items()]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_assignments(value)) + " }"
    return json.dumps(value[0] if isinstance(value, list) and len(value) == 1 else value, ensure_ascii=False)
