"""The coordinates of a column's trend charts, on a canvas of 100 by 100."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..history import Column
from ..standing import percent
from ..stored import Stored, is_full


@dataclass(frozen=True)
class Trend:
    name: str
    points: list[tuple[float, float]]
    releases: list[tuple[float, str]]  # where the version changes
    first: str
    last: str
    low: str
    high: str
    runs: Sequence[Stored]


def trends(column: Column) -> list[Trend]:
    """Only full runs count; a single one is no trend."""
    runs = [stored for stored in column.lineage if is_full(stored.run)]
    if len(runs) < 2:
        return []
    span = (runs[-1].started - runs[0].started).total_seconds() or 1
    times = [round(100 * (stored.started - runs[0].started).total_seconds() / span, 2) for stored in runs]
    releases = [
        (x, new.version) for x, (old, new) in zip(times[1:], pairwise(runs), strict=True) if old.version != new.version
    ]

    def points(values: Sequence[float], low: float, high: float) -> list[tuple[float, float]]:
        return [(x, round(100 * (high - value) / (high - low), 1)) for x, value in zip(times, values, strict=True)]

    shares = [stored.standing.get("passed", 0) for stored in runs if stored.standing]
    # Whole tenths, so that the luck of a seed does not look like a cliff.
    low = min(int(min(shares) * 10), 9) / 10
    high = min(int(max(shares) * 10) + 1, 10) / 10
    counts = [len(stored.run.findings) for stored in runs]
    most = max(*counts, 1)
    return [
        Trend(
            "Standing",
            points(shares, low, high),
            releases,
            percent(shares[0]),
            percent(shares[-1]),
            f"{low:.0%}",
            f"{high:.0%}",
            runs,
        ),
        Trend("Findings", points(counts, 0, most), releases, str(counts[0]), str(counts[-1]), "0", str(most), runs),
    ]
