"""Which findings of an earlier run a later run's findings continue."""

from collections.abc import Sequence
from dataclasses import replace

from .grouping import grouped
from .records import Finding, Run


def replays(run: Run) -> dict[str, str]:
    """The outcome of each replayed case."""
    return {replay["case"]: replay["outcome"] for replay in run.replayed.values()}


def pass_shows_fix(finding: Finding, seen_in: Run, passed_in: Run) -> bool:
    """A case that fails only sometimes can pass by luck, so it takes another release as well."""
    return finding.kind != "nondeterministic" or seen_in.backend["version"] != passed_in.backend["version"]


def ancestors(earlier: Sequence[Finding], run: Run) -> list[list[int]]:
    """For each of the run's findings, the positions in `earlier` of the same fault."""
    by_id: dict[str, list[int]] = {}
    by_case: dict[str, list[int]] = {}
    for position, old in enumerate(earlier):
        by_id.setdefault(old.id, []).append(position)
        by_case.setdefault(old.case, []).append(position)
    found = [by_id.get(new.id, []) + by_case.get(new.case, []) for new in run.findings]
    continued = {position for positions in found for position in positions}
    replayed, dialect = replays(run), run.dialect

    for new, positions in zip(run.findings, found, strict=True):
        if not positions:
            positions += [
                position
                for position, old in enumerate(earlier)
                # A known issue that is still there has just declined this failure, and a passing case is no match.
                if not (old.known and position in continued)
                and not (new.known and replayed.get(old.case) == "passed")
                and _same_cause(old, new, dialect)
            ]
    continued = {position for positions in found for position in positions}
    for position, old in enumerate(earlier):  # those that this run grouped with another
        if position not in continued and replayed.get(old.case) != "passed":
            outcome = replayed.get(old.case)
            for new, positions in zip(run.findings, found, strict=True):
                if outcome in (None, "known" if new.known else "failed") and _same_cause(old, new, dialect):
                    positions.append(position)
                    break
    return [sorted(set(positions)) for positions in found]


def _same_cause(first: Finding, second: Finding, dialect: str) -> bool:
    if (first.known and second.known) or set(first.ops).isdisjoint(second.ops):
        return False
    if first.known or second.known:
        # A known issue has no `needs`, so its case is held against the other's: a witness sorts first.
        known, other = (first, second) if first.known else (second, first)
        first, second = replace(other, witness=True), replace(known, known=None, witness=False)
    try:
        return len(grouped([first, second], dialect)) == 1
    except (ValueError, TypeError, KeyError, AttributeError):  # a case or a feature from another release of convform
        return False
