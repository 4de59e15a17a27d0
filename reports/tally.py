"""What chunks found, added up into a run. One merge serves serial, distributed and sharded runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from ..oracle.dtypes import Array
from .coverage import Coverage, Levels
from .grouping import grouped
from .records import JUDGED, Run, finding_from

_PRECISION_MERGE = {"error_over_bound": max, "input_bits": min, "wide_sums": sum, "narrow_sums": sum}


@dataclass
class ChunkRecord:
    """Plain data throughout, so that it can travel inside a pytest report."""

    backend: str
    description: dict[str, Any]
    cases: list[tuple[str, str, int, Levels]] = field(default_factory=list)  # subject, outcome, identity, levels
    findings: list[dict[str, Any]] = field(default_factory=list)
    unsupported: dict[str, int] = field(default_factory=dict)
    composed: int = 0
    readings: list[tuple[str, str, str]] = field(default_factory=list)  # rule, "Op dtype", readings joined by |
    precision: list[tuple[str, str, float]] = field(default_factory=list)  # "Op dtype", measure, value
    swept: tuple[str, str, int, int] | None = None  # operator, bounds, cases here, cases in all
    replayed: dict[str, dict[str, str]] = field(default_factory=dict)
    witnesses: list[tuple[str, str, int]] = field(default_factory=list)  # subject, outcome, identity
    fixed: list[str] = field(default_factory=list)


class Tally:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._findings = list(run.findings)
        self._identities: dict[str, Array] = {}  # by subject; a set of a nightly run's would take 100 MB
        self._coverage: dict[str, Coverage] = defaultdict(Coverage)
        self._swept: Counter[str] = Counter()

    def add(self, record: ChunkRecord, seconds: float) -> None:
        run = self._run
        run.backend |= record.description
        for stored in record.findings:
            finding = finding_from(stored)
            before = finding.first_seen_after
            finding.first_seen_after = {
                "cases": run.cases + before["cases"],
                "seconds": round(seconds + before["seconds"], 2),
            }
            self._findings.append(finding)
        # Nearly every chunk meets known issues, so they are folded as they come.
        known = grouped((finding for finding in self._findings if finding.known), run.backend["dialect"])
        self._findings = known + [finding for finding in self._findings if not finding.known]
        self._count_distinct([*record.witnesses, *(case[:3] for case in record.cases)])
        self._add_cases(record.cases)
        run.unsupported = dict(Counter(run.unsupported) + Counter(record.unsupported))
        run.composed += record.composed
        for rule, subject, readings in record.readings:
            _count(run.readings.setdefault(rule, {}).setdefault(subject, {}), readings, 1)
        for subject, measure, value in record.precision:
            measures = run.precision.setdefault(subject, {})
            merge: Any = _PRECISION_MERGE[measure]
            measures[measure] = merge((measures[measure], value)) if measure in measures else value
        if record.swept:
            op, bounds, done, total = record.swept
            self._swept[op] += done
            if self._swept[op] == total:
                run.swept[op] = bounds
        run.replayed |= record.replayed
        run.fixed = sorted({*run.fixed, *record.fixed})

    def _count_distinct(self, cases: Iterable[tuple[str, str, int]]) -> None:
        decided: dict[str, list[int]] = defaultdict(list)
        for subject, outcome, identity in cases:
            if outcome in JUDGED:
                decided[subject].append(identity)
        for subject, new in decided.items():
            merged = np.sort(np.concatenate([self._identities.get(subject, new), new]), kind="stable")
            self._identities[subject] = merged[np.diff(merged, prepend=-1) > 0]  # np.union1d would sort it all anew
        self._run.cases = sum(map(len, self._identities.values()))

    def _add_cases(self, cases: Iterable[tuple[str, str, int, Levels]]) -> None:
        rows: dict[tuple[str, str], list[Levels]] = defaultdict(list)
        for subject, outcome, _, levels in cases:
            rows[subject, outcome].append(levels)
        for (subject, outcome), group in rows.items():
            by_level = self._run.outcomes.setdefault(subject, {})
            for level, count in Counter(chain(["all"] * len(group), *group)).items():
                _count(by_level.setdefault(level, {}), outcome, count)
            if outcome in JUDGED:
                self._coverage[subject].add(group)

    def run(self) -> Run:
        """The run so far."""
        self._run.findings = grouped(self._findings, self._run.backend["dialect"])
        # A witness that reads stray memory can pass by luck, so other cases of its issue have a say.
        self._run.fixed = [name for name in self._run.fixed if all(item.known != name for item in self._findings)]
        self._run.coverage = {subject: coverage.counts() for subject, coverage in sorted(self._coverage.items())}
        return self._run


def _count(counts: dict[str, int], key: str, amount: int) -> None:
    counts[key] = counts.get(key, 0) + amount
