"""The life of each fault, from run to run: when it was found, last seen and fixed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .identity import ancestors, pass_shows_fix, replays
from .records import Finding
from .stored import Stored, is_full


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


def advanced(before: Sequence[Track], stored: Stored) -> tuple[list[Track], list[Event]]:
    """The tracks after one more run, and what that run changed."""
    run, full = stored.run, is_full(stored.run)
    lineage = ancestors([track.finding for track in before], run)
    continued = {position for positions in lineage for position in positions}
    tracks: dict[str, Track] = {}
    events = []
    for finding, positions in zip(run.findings, lineage, strict=True):
        earlier = [before[position] for position in positions]
        if all(track.fixed_in for track in earlier):
            events.append(Event(stored, "back" if earlier else "found", finding))
        first = min((track.first for track in earlier), key=lambda old: old.started, default=stored)
        versions = tuple(dict.fromkeys([*(version for track in earlier for version in track.versions), stored.version]))
        # A replay, which has known issues off, must not rewrite what a full run said.
        described = [] if full else [track for track in earlier if track.is_open and is_full(track.source.run)]
        for description, source in [(track.finding, track.source) for track in described] or [(finding, stored)]:
            tracks[description.id] = Track(description, source, first, stored, versions)
    replayed = replays(run)
    for position, track in enumerate(before):
        outcome = replayed.get(track.finding.case)
        if position in continued or (outcome == "known" and not track.finding.known):
            continue  # a known issue stands for it now
        if outcome == "passed" and not track.fixed_in and pass_shows_fix(track.finding, track.last.run, run):
            events.append(Event(stored, "fixed", track.finding))
            track = replace(track, fixed_in=stored)
        elif outcome == "failed":
            versions = tuple(dict.fromkeys([*track.versions, stored.version]))
            track = replace(track, last=stored, versions=versions, fixed_in=None, unconfirmed=False)
        elif full and track.is_open:
            track = replace(track, unconfirmed=True)
        tracks.setdefault(track.finding.id, track)
    return list(tracks.values()), events
