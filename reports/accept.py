"""Drafts of known issues for a run's new findings."""

import json
from typing import Any

from .records import Finding, Run
from .summary import one_line


def drafts(run: Run) -> str:
    return "\n".join(_draft(finding, run) for finding in run.new_findings)


def _draft(finding: Finding, run: Run) -> str:
    """A TOML entry whose predicate covers every failure that the finding counted."""
    summary = finding.misreading or one_line(finding.detail, 120) or finding.diagnosis or ""
    entry = {
        "id": finding.id,
        "backend": run.backend["name"],
        "summary": summary,
        "rule": finding.rule,
        "kind": finding.kinds,
        "witness": finding.case,
    }
    lines = ["[[issue]]", *_assignments(entry), "[issue.when]", *_assignments(finding.when)]
    return "\n".join(lines) + "\n"


def _assignments(table: dict[str, Any]) -> list[str]:
    return [f"{key} = {_toml(value)}" for key, value in table.items() if value != ""]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_assignments(value)) + " }"
    return json.dumps(value[0] if isinstance(value, list) and len(value) == 1 else value, ensure_ascii=False)
