"""Old runs cut down on disk to what history needs."""

import shutil
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from .history import History
from .records import ResultsError, load_run, save_run
from .stored import Stored, thinned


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
                _thin(stored.folder, quoted[stored])
            except ResultsError as error:
                problems.append(str(error))
    return problems


def _thin(folder: Path, quoted: Collection[str]) -> None:
    run = load_run(folder)
    thin = thinned(run, quoted)
    if thin != run:
        save_run(thin, folder)
    kept = {Path(finding.files).name for finding in thin.findings if finding.files}
    if not (folder / "findings").is_symlink():
        for path in (folder / "findings").glob("*"):
            if path.name not in kept:
                shutil.rmtree(path, ignore_errors=True)
