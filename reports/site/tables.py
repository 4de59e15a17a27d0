"""The rows of the site's tables. Each has one cell for every column."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...oracle.dtypes import DTYPES, FLOATS, float_format
from ...oracle.rules import RULES
from ..history import Column
from ..readings import camps, overall
from ..records import Counts, Finding, Run
from ..standing import ALONE, lacks
from ..tracks import Track


@dataclass(frozen=True)
class Cell:
    counts: Counts
    lacking: bool  # the backend has no such operator
    tracks: list[Track] = field(default_factory=list)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def failures(self) -> int:
        return self.counts.get("failed", 0) + self.counts.get("known", 0)


@dataclass(frozen=True)
class Reading:
    agreed: list[str]  # empty if the backend disagrees with itself
    camps: dict[str, list[str]]
    cases: int
    fixed: tuple[str, ...]  # the one reading that its dialect allows, if there is no choice

    @property
    def vague(self) -> list[str]:
        """The camps that a sharper one already accounts for."""
        sets = {camp: set(camp.split(" or ")) for camp in self.camps}
        return [camp for camp, own in sets.items() if any(other < own for other in sets.values())]


def subjects(columns: Sequence[Column]) -> list[str]:
    """Operators in the oracle's order, then chains."""
    seen = {subject for column in columns for subject in column.shown.run.outcomes}
    seen |= {"+".join(track.finding.ops) for column in columns for track in column.tracks if track.is_open}
    has_standing = any(column.standing for column in columns)
    return [op for op in ALONE if op in seen or has_standing] + sorted(seen - set(ALONE))


def tracks_of(column: Column, subject: str) -> list[Track]:
    """The open findings that can explain a failure of the subject. A chain fails with any of its operators."""
    ops = Counter(subject.split("+"))

    def explains(finding: Finding) -> bool:
        also = finding.when.get("op") if finding.known else None  # one known issue may span operators
        return Counter(finding.ops) <= ops or (isinstance(also, list) and any(op in also for op in ops))

    return by_urgency(track for track in column.tracks if track.is_open and explains(track.finding))


def by_urgency(tracks: Iterable[Track]) -> list[Track]:
    order = ("new", "known", "unconfirmed", "fixed")
    return sorted(tracks, key=lambda track: (order.index(track.state), -track.finding.count, track.finding.id))


def row(columns: Sequence[Column], subject: str, level: str = "all") -> list[Cell]:
    return [
        Cell(
            column.shown.run.outcomes.get(subject, {}).get(level, {}),
            lacks(column.shown.run, subject),
            tracks_of(column, subject) if level == "all" else [],
        )
        for column in columns
    ]


def features(columns: Sequence[Column], subject: str) -> dict[str, dict[str, list[Cell]]]:
    """Feature -> level -> row, with dtype first. A feature with one level says nothing that the total does not."""
    levels = {level for column in columns for level in column.shown.run.outcomes.get(subject, {})} - {"all"}
    found: dict[str, dict[str, list[Cell]]] = {}
    for level in sorted(levels, key=_level_order):
        name, _, value = level.partition("=")
        found.setdefault(name, {})[value] = row(columns, subject, level)
    return {name: rows for name, rows in found.items() if len(rows) > 1 or name == "dtype"}


def _level_order(level: str) -> tuple[bool, str, int, str]:
    name, _, value = level.partition("=")
    number = re.match(r"[0-9]{1,9}", value)
    return name != "dtype", name, DTYPES.index(value) if value in DTYPES else int(number[0]) if number else 0, value


def readings(columns: Sequence[Column]) -> dict[str, list[Reading]]:
    seen = {rule for column in columns for rule in column.shown.run.readings}
    open_rules = [name for name, rule in RULES.items() if any(allowed[1:] for allowed in rule.allowed.values())]
    return {
        rule: [_reading(column.shown.run, rule) for column in columns]
        for rule in [*open_rules, *sorted(seen - set(open_rules))]
    }


def _reading(run: Run, rule: str) -> Reading:
    by_subject = run.readings.get(rule, {})
    allowed = RULES[rule].allowed.get(run.dialect, ()) if rule in RULES else ()
    cases = sum(count for seen in by_subject.values() for count in seen.values())
    return Reading(overall(by_subject), camps(by_subject), cases, () if allowed[1:] else allowed)


def precision(columns: Sequence[Column], *measures: str) -> dict[str, list[dict[str, float]]]:
    """By "Op dtype", where any backend has one of the measures."""
    tables = [column.shown.run.precision for column in columns]
    measured = {subject for table in tables for subject, own in table.items() if own.keys() & set(measures)}
    return {subject: [table.get(subject, {}) for table in tables] for subject in sorted(measured)}


def significand_bits(subject: str) -> int:
    dtype = subject.rpartition(" ")[2]
    return float_format(dtype).bits if dtype in FLOATS else 0
