"""A results folder as columns, one for each release of each backend."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from packaging.version import InvalidVersion, Version

from .diff import Change, compare
from .records import Finding, ResultsError, load_run, slug
from .standing import Shares
from .stored import Stored, is_full, narrowing, read_all
from .tracks import Event, Track, advanced

UNKNOWN_VERSION = "unknown"  # of a backend that could not start
_RELEASES_SHOWN = 4
_RETIRED_AFTER = timedelta(days=30)  # without a run, while other releases of the backend have had one
_ONE_NIGHT = timedelta(hours=12)


@dataclass(eq=False)
class Column:
    name: str
    version: str
    settings: tuple[str, ...]  # NAME=VALUE, of those in which it differs from other runs of the backend
    runs: list[Stored] = field(default_factory=list)
    inherited: list[Stored] = field(default_factory=list)  # the runs that older releases had before its first
    tracks: list[Track] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def add(self, stored: Stored) -> None:
        self.tracks, events = advanced(self.tracks, stored)
        if any(old.run.outcomes for old in self.lineage):  # what the first run finds is no news
            self.events += events
        self.runs.append(stored)

    @property
    def variant(self) -> str:
        return ", ".join(self.settings)

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.name, self.version, self.variant and f"({self.variant})")))

    @cached_property
    def key(self) -> str:
        """A file name. Labels that differ only in case or punctuation still get different ones."""
        return f"{slug(self.label).lower()}-{sha256(ascii(self.label).encode()).hexdigest()[:4]}"

    @property
    def lineage(self) -> list[Stored]:
        return self.inherited + self.runs

    @cached_property
    def shown(self) -> Stored:
        """The newest full run, or failing that the best there is."""
        return max(reversed(self.runs), key=lambda stored: (is_full(stored.run), bool(stored.run.outcomes)))

    @cached_property
    def previous(self) -> Stored | None:
        earlier = self.lineage[: self.lineage.index(self.shown)]
        alike = (old for old in reversed(earlier) if narrowing(old.run) == narrowing(self.shown.run))
        return next((old for old in alike if old.run.complete and not old.run.error), None)

    @cached_property
    def broken(self) -> Stored | None:
        """A run that could not be made, unless one as broad has been made since."""
        since = self.runs[self.runs.index(self.shown) :]
        return next((stored for stored in reversed(since) if stored.run.error), None)

    @property
    def standing(self) -> Shares | None:
        return self.shown.standing

    def options_of(self, stored: Stored) -> list[str]:
        """What makes a command ask as that run of this column did."""
        backend = stored.run.backend
        own = {name: f"{name}={value}" for name, value in backend.get("options", {}).items()}
        given = [text for name, text in own.items() if name in backend.get("chosen", ()) or text in self.settings]
        return [f"--backend-option={text}" for text in given] + ["--one-reading"] * stored.run.has_one_reading

    @cached_property
    def changes(self) -> list[Change]:
        return compare(self.previous.run, self.shown.run) if self.previous else []

    def count(self, state: str) -> int:
        return sum(track.state == state for track in self.tracks)

    def needed_whole(self) -> set[Stored]:
        return {self.shown, self.previous or self.shown, *(track.source for track in self.tracks)}


@dataclass
class History:
    columns: list[Column]
    runs: list[Stored]
    problems: list[str]  # one line for each run that cannot be read


def load_history(results: Path) -> History:
    """Old runs are held thin. The few that pages quote are read again, whole."""
    runs, problems = read_all(results, thin=True)
    while True:
        columns = _columns(runs)
        damaged = set()
        for stored in {stored for column in columns for stored in column.needed_whole()}:
            try:
                stored.run = load_run(stored.file)
            except ResultsError as error:
                damaged.add(stored)
                problems.append(str(error))
        if not damaged:
            break
        runs = [stored for stored in runs if stored not in damaged]
    for column in columns:
        column.tracks = [replace(track, finding=_whole(track)) for track in column.tracks]
    return History(columns, runs, sorted(problems))


def _whole(track: Track) -> Finding:
    return next((finding for finding in track.source.run.findings if finding.id == track.finding.id), track.finding)


def _columns(runs: list[Stored]) -> list[Column]:
    by_name: dict[str, list[Stored]] = defaultdict(list)
    for stored in runs:
        by_name[stored.name].append(stored)
    columns = [column for name in by_name for column in _current(_releases(by_name[name]))]
    return sorted(columns, key=lambda column: (column.name, column.variant, _ordinal(column.version)))


def _releases(runs: list[Stored]) -> list[Column]:
    """The columns of one backend."""
    seen = {setting for stored in runs if stored.version != UNKNOWN_VERSION for setting in stored.settings.items()}
    varying = sorted(name for name, values in Counter(name for name, _ in seen).items() if values > 1)
    keys = {
        stored: (stored.version, tuple(f"{name}={stored.settings.get(name, 'default')}" for name in varying))
        for stored in runs
    }
    columns: dict[tuple[str, tuple[str, ...]], Column] = {}
    for stored in runs:
        version, settings = key = keys[stored]
        recent = sorted(columns.items(), key=lambda item: item[1].runs[-1].started, reverse=True)
        if version == UNKNOWN_VERSION and stored.run.error:
            # It could not say which release it is, so it is the one that is missing from that night.
            present = {keys[other] for other in runs if other.version != version and _same_night(stored, other)}
            key = next((key for key, _ in recent if key not in present), (version, ()))
        if key not in columns:
            columns[key] = column = Column(stored.name, *key)
            older = (old for _, old in recent if old.settings == settings and _precedes(old.version, version))
            if parent := next(older, None):
                column.inherited, column.events = parent.lineage, list(parent.events)
                column.tracks = [replace(track, unconfirmed=True) for track in parent.tracks]
        columns[key].add(stored)
    return list(columns.values())


def _same_night(first: Stored, second: Stored) -> bool:
    return first.run.seed == second.run.seed and abs(first.started - second.started) < _ONE_NIGHT


def _ordinal(version: str) -> Version:
    try:
        return Version(version)
    except InvalidVersion:
        return Version("0")  # such as commit hashes, which follow each other in the order of their runs


def _precedes(old: str, new: str) -> bool:
    return UNKNOWN_VERSION not in (old, new) and _ordinal(old) <= _ordinal(new)


def _current(columns: list[Column]) -> Iterator[Column]:
    columns = sorted(columns, key=lambda column: column.runs[-1].started, reverse=True)
    newest = columns[0].runs[-1]
    releases: Counter[str] = Counter()
    for column in columns:
        last = column.runs[-1]
        has_started_since = column.version == UNKNOWN_VERSION and last.run.error and not _same_night(last, newest)
        releases[column.variant] += 1
        is_recent = newest.started - last.started < _RETIRED_AFTER and releases[column.variant] <= _RELEASES_SHOWN
        if is_recent and not has_started_since:
            yield column
