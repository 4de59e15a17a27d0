"""What a device returned for a corpus, judged as in any run. The device cannot be asked again, so nothing shrinks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..adapters.device import Device, read_returned
from ..adapters.process import Worker
from ..oracle.case import Case
from ..oracle.judge import Verdict, judge
from ..oracle.notation import format_case
from ..oracle.problem import Problem
from ..reports.records import Finding
from .corpus import Entry, stored_problem
from .search.causes import Causes
from .search.findings import unshrunk_finding
from .search.hunt import Hunt
from .search.referee import Referee
from .search.trial import Trial
from .standalone import Sitting


@dataclass
class Roll:
    """The cases that need the user's eye, by name."""

    failed: dict[str, str] = field(default_factory=dict)  # -> the kind of finding, and the case
    missing: list[str] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)  # -> why


class FileReferee(Referee):
    """Knows one answer: that of the case in hand."""

    def __init__(self, device: Device, version: str, *, one_reading: bool) -> None:
        super().__init__(device, one_reading=one_reading)
        self.device, self.worker = device, _Absent(device, version)
        self.current: Trial | None = None

    def trial(self, case: Case, **_: Any) -> Trial:
        return self.current if self.current and self.current.case == case else Trial(Problem(case), self)

    def trials(self, cases: Iterable[Case]) -> Iterator[Trial]:
        for case in cases:
            trial = self.trial(case)
            trial.problem.case = case  # an equal one; a hunt knows its cases by identity
            yield trial


class _Absent(Worker):
    def __init__(self, device: Device, version: str) -> None:
        super().__init__(device)
        self._version = version

    def describe(self) -> dict[str, Any]:
        return {"version": self._version}


class _Unshrunk(Causes):
    def investigate(self, trial: Trial) -> Finding:
        return unshrunk_finding(trial)


def judge_corpus(sitting: Sitting, folder: Path, entries: Iterable[Entry], outputs: Path) -> Roll:
    referee, roll = sitting.referee, Roll()
    assert isinstance(referee, FileReferee)
    with sitting.running() as add:
        for entry in entries:
            trial = referee.current = _tried(referee, folder, entry, outputs, roll)
            if trial is not None:
                hunt = Hunt(referee, sitting.known, _Unshrunk)  # one for each case, so that no failure hides another
                hunt.search([trial.case])
                add(hunt)
                if hunt.new:
                    roll.failed[entry.name] = f"{trial.verdict.kind}: {entry.case}"
    if roll.missing or roll.damaged:
        sitting.ledger.run.complete = False
        sitting.ledger.save()
    return roll


def _tried(referee: FileReferee, folder: Path, entry: Entry, outputs: Path, roll: Roll) -> Trial | None:
    """None if the corpus itself is damaged here. Without a whole answer, the trial is not run."""
    trial = None
    try:
        trial = Trial(stored_problem(folder, entry), referee)
        returned = read_returned(outputs, entry.name, trial.problem)
    except ValueError as error:
        roll.damaged[entry.name] = str(error)
        return trial
    if returned is None:
        roll.missing.append(entry.name)
        return trial
    outcome = trial.outcome = returned.outcome
    if outcome.failure == "unsupported":
        trial.verdict = Verdict("unsupported", outcome.message or "the device gave no reason")
    else:
        trial.verdict = judge(trial.expectation, outcome)
    if trial.verdict.failed:
        referee.device.returned[format_case(trial.case)] = returned
    return trial
