"""A results folder as columns, one for each release of each backend, with the life of every finding."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from packaging.version import InvalidVersion, Version

from .diff import Change, compare
from .identity import ancestors, pass_shows_fix, replays
from .records import Finding, ResultsError, slug
from .standing import Shares
from .stored import Stored, is_full, narrowing, read, read_all, thin_on_disk

UNKNOWN_VERSION = "unknown"  # of a backend that could not start
_RELEASES_SHOWN = 4
_RETIRED_AFTER = timedelta(days=30)  # without a run, while other releases of the backend have had one
_ONE_NIGHT = timedelta(hours=12)


@dataclass(frozen=True)
class Track:
    """One fault, through the runs of one column and of the releases before it."""

    finding: Finding  # as last described
    source: Stored  # the run that so described it
    first: Stored
    last: Stored
    versions: tuple[str, ...]
    fixed_in: Stored | None = None
    unconfirmed: bool = False  # a later full run neither met it nor saw its case pass

    @property
    def state(self) -> str:
        if self.fixed_in or self.unconfirmed:
            return "fixed" if self.fixed_in else "unconfirmed"
        return "known" if self.finding.known else "new"

    @property
    def is_open(self) -> bool:
        return self.state in ("new", "known")


@dataclass(frozen=True)
class Event:
    stored: Stored
    what: str  # found, back or fixed
    finding: Finding


@dataclass(eq=False)
class Column:
    name: str
    version: str
    variant: str  # the options in which it differs from other runs of the backend
    runs: list[Stored] = field(default_factory=list)
    inherited: list[Stored] = field(default_factory=list)  # the runs that older releases had before its first
    tracks: list[Track] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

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

    @property
    def options(self) -> list[str]:
        """The variant, as options of a command."""
        settings = [setting for setting in self.variant.split(", ") if setting and setting != "one_reading=false"]
        return ["--one-reading" if each == "one_reading=true" else f"--backend-option={each}" for each in settings]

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
                stored.run = read(stored.folder).run
            except ResultsError as error:
                damaged.add(stored)
                problems.append(str(error))
        if not damaged:
            break
        runs = [stored for stored in runs if stored not in damaged]
    for column in columns:
        column.tracks = [replace(track, finding=_whole(track)) for track in column.tracks]
    return History(columns, runs, sorted(problems))


def thin_old_runs(history: History, keep: int) -> list[str]:
    """Thin all but each column's newest `keep` runs, sparing what the site shows. Returns the problems met."""
    spared = {stored for column in history.columns for stored in (*column.runs[-keep:], column.shown, column.previous)}
    quoted: dict[Stored, set[str]] = defaultdict(set)
    for track in (track for column in history.columns for track in column.tracks):
        quoted[track.source].add(track.finding.id)
    problems = []
    for stored in history.runs:
        if stored not in spared and not stored.is_thin_on_disk:
            try:
                thin_on_disk(stored.folder, quoted[stored])
            except ResultsError as error:
                problems.append(str(error))
    return problems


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
    settings = {setting for stored in runs if stored.version != UNKNOWN_VERSION for setting in stored.settings.items()}
    varying = sorted({name for name, value in settings for other, its in settings if name == other and value != its})
    keys = {
        stored: (stored.version, ", ".join(f"{name}={stored.settings.get(name, 'default')}" for name in varying))
        for stored in runs
    }
    columns: dict[tuple[str, str], Column] = {}
    for stored in runs:
        version, variant = key = keys[stored]
        recent = sorted(columns.items(), key=lambda item: item[1].runs[-1].started, reverse=True)
        if version == UNKNOWN_VERSION and stored.run.error:
            # It could not say which release it is, so it is the one that is missing from that night.
            present = {keys[other] for other in runs if other.version != version and _same_night(stored, other)}
            key = next((key for key, _ in recent if key not in present), (version, ""))
        if key not in columns:
            columns[key] = column = Column(stored.name, *key)
            older = (old for _, old in recent if old.variant == variant and _precedes(old.version, version))
            if parent := next(older, None):
                column.inherited, column.events = parent.lineage, list(parent.events)
                column.tracks = [replace(track, unconfirmed=True) for track in parent.tracks]
        _advance(columns[key], stored)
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
    releases: dict[str, int] = defaultdict(int)
    for column in columns:
        last = column.runs[-1]
        has_started_since = column.version == UNKNOWN_VERSION and last.run.error and not _same_night(last, newest)
        releases[column.variant] += 1
        is_recent = newest.started - last.started < _RETIRED_AFTER and releases[column.variant] <= _RELEASES_SHOWN
        if is_recent and not has_started_since:
            yield column


def _advance(column: Column, stored: Stored) -> None:
    run, before, full = stored.run, column.tracks, is_full(stored.run)
    lineage = ancestors([track.finding for track in before], run)
    has_past = any(old.run.outcomes for old in column.lineage)
    continued = {position for positions in lineage for position in positions}
    tracks: dict[str, Track] = {}
    for finding, positions in zip(run.findings, lineage, strict=True):
        earlier = [before[position] for position in positions]
        if has_past and all(track.fixed_in for track in earlier):
            column.events.append(Event(stored, "back" if earlier else "found", finding))
        first = min((track.first for track in earlier), key=lambda old: old.started, default=stored)
        versions = tuple(dict.fromkeys([*(version for track in earlier for version in track.versions), stored.version]))
        # A replay, which has known issues off, must not rewrite what a full run said.
        described = [] if full else [t for t in earlier if t.is_open and is_full(t.source.run)]
        for description, source in [(track.finding, track.source) for track in described] or [(finding, stored)]:
            tracks[description.id] = Track(description, source, first, stored, versions)
    replayed = replays(run)
    for position, track in enumerate(before):
        outcome = replayed.get(track.finding.case)
        if position in continued or (outcome == "known" and not track.finding.known):
            continue  # a known issue stands for it now
        if outcome == "passed" and not track.fixed_in and pass_shows_fix(track.finding, track.last.run, run):
            column.events.append(Event(stored, "fixed", track.finding))
            track = replace(track, fixed_in=stored)
        elif outcome == "failed":
            versions = tuple(dict.fromkeys([*track.versions, stored.version]))
            track = replace(track, last=stored, versions=versions, fixed_in=None, unconfirmed=False)
        elif full and track.is_open:
            track = replace(track, unconfirmed=True)
        tracks.setdefault(track.finding.id, track)
    column.tracks = list(tracks.values())
    column.runs.append(stored)
