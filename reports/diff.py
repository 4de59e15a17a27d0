"""What changed between two runs. Nothing is claimed about what either of them did not run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .identity import ancestors, pass_shows_fix, replays
from .readings import Seen, explaining
from .records import Counts, Finding, Run, judged
from .standing import lacks
from .stored import is_full, narrowing
from .summary import one_line, title

HEADINGS = {
    "regression": "Regressions",
    "fixed": "Fixed",
    "reading": "Changed readings",
    "known": "Now known issues",
    "first-seen": "First seen, but not shown to be regressions",
    "unconfirmed": "Not seen again, but not shown to be fixed",
}
_ENOUGH = 10  # cases, before what they show is more than the luck of a seed
_TOO_RARE = 0.001  # a chance that is not put down to luck


@dataclass(frozen=True)
class Change:
    kind: str  # a key of HEADINGS
    subject: str
    note: str
    finding: Finding | None = None


def compare(old: Run, new: Run) -> list[Change]:
    changes = [*_lost(old, new), *_findings(old, new), *_readings(old, new)]
    return sorted(changes, key=lambda change: list(HEADINGS).index(change.kind))


def by_heading(changes: list[Change]) -> dict[str, list[Change]]:
    groups = {heading: [change for change in changes if change.kind == kind] for kind, heading in HEADINGS.items()}
    return {heading: group for heading, group in groups.items() if group}


def _findings(old: Run, new: Run) -> Iterator[Change]:
    lineage, before, after = ancestors(old.findings, new), replays(old), replays(new)
    for finding, positions in zip(new.findings, lineage, strict=True):
        if positions:
            if finding.known and not all(old.findings[position].known for position in positions):
                yield Change("known", finding.id, title(finding), finding)
        elif before.get(finding.case) == "passed":
            yield Change("regression", finding.id, f"{title(finding)} (this case passed before)", finding)
        else:
            # On one release, a known issue that appears was only written down since.
            is_news = not finding.known or old.backend["version"] != new.backend["version"]
            failed_before = before.get(finding.case) in ("failed", "known")
            regressed = is_news and not failed_before and _searched(old, new, finding)
            yield Change("regression" if regressed else "first-seen", finding.id, title(finding), finding)
    continued = {position for positions in lineage for position in positions}
    for position, finding in enumerate(old.findings):
        outcome = after.get(finding.case)
        if position in continued or outcome == "failed":
            continue
        if outcome == "passed" and not pass_shows_fix(finding, old, new):
            yield Change("unconfirmed", finding.id, f"{title(finding)} (it passed once, on the same release)", finding)
        elif outcome in ("passed", "known"):
            yield Change("fixed" if outcome == "passed" else "known", finding.id, title(finding), finding)
        elif outcome or _searched(new, old, finding):
            why = f"its case is now {outcome}" if outcome else "its case was not replayed"
            yield Change("unconfirmed", finding.id, f"{title(finding)} ({why})", finding)


def _searched(run: Run, other: Run, finding: Finding) -> bool:
    """Whether `run` looked where `other` found the finding."""
    subject = "+".join(finding.ops)
    counts = run.outcomes.get(subject, {}).get("all", {})
    none_judged = bool(counts) and counts.keys() <= {"not-run", "unsupported"}
    if not run.complete or run.error or lacks(run, subject) or none_judged:
        return False
    if other.has_one_reading and not run.has_one_reading:
        return False
    if is_full(run) or narrowing(run) == narrowing(other):
        return True
    return narrowing(run).keys() <= {"op", "shard"} and subject in run.outcomes


def _lost(old: Run, new: Run) -> Iterator[Change]:
    if new.error and not old.error:
        yield Change("regression", "the run", f"broke: {one_line(new.error)}")
    was, newest = (run.backend.get("opset") for run in (old, new))
    if isinstance(was, int) and isinstance(newest, int) and newest < was:
        yield Change("regression", "the newest opset", f"was {was}, and is now {newest}")
    same_seed = (old.seed, old.depth, narrowing(old)) == (new.seed, new.depth, narrowing(new))
    for subject, levels in old.outcomes.items():
        if "+" in subject or not judged(levels["all"]):
            continue
        now = new.outcomes.get(subject, {})
        if lacks(new, subject) or _withdrawn(levels["all"], now.get("all", {}), same_seed):
            yield Change("regression", subject, "was judged before, and is now unsupported")
        elif types := [
            level.removeprefix("dtype=")
            for level, counts in levels.items()
            if level.startswith("dtype=") and _withdrawn(counts, now.get(level, {}), same_seed)
        ]:
            yield Change("regression", subject, f"was judged before in {', '.join(types)}, and is now unsupported")


def _withdrawn(before: Counts, after: Counts, same_seed: bool) -> bool:
    """Whether every case is now unsupported, and not because other cases happened to be drawn."""
    earlier, asked = sum(before.values()), sum(after.values())
    if not judged(before) or after.get("unsupported", 0) < asked:
        return False
    return (same_seed and asked == earlier) or (1 - judged(before) / (earlier + 1)) ** asked < _TOO_RARE


def _readings(old: Run, new: Run) -> Iterator[Change]:
    for rule, subjects in sorted(new.readings.items()):
        moved: dict[str, list[str]] = {}
        earlier = old.readings.get(rule, {})
        for subject, seen in sorted(subjects.items()):
            before, after = explaining(earlier.get(subject, {})), explaining(seen)
            if not (before and after and set(before).isdisjoint(after)):
                continue
            # A few cases of an operator that takes both readings, say by opset, show one or the other by luck.
            is_luck = _takes(earlier, subject, after) or _takes(subjects, subject, before)
            if not is_luck or min(sum(earlier[subject].values()), sum(seen.values())) >= _ENOUGH:
                moved.setdefault(f"was {' or '.join(before)}, is {' or '.join(after)}", []).append(subject)
        yield from (Change("reading", rule, f"{move}, on {', '.join(where)}") for move, where in moved.items())


def _takes(by_subject: Mapping[str, Seen], subject: str, readings: list[str]) -> bool:
    """Whether the subject's operator, in any type, showed a result that only these readings explain."""
    alike = (seen for other, seen in by_subject.items() if other.partition(" ")[0] == subject.partition(" ")[0])
    return any(set(observed.split("|")) <= set(readings) for seen in alike for observed in seen)
