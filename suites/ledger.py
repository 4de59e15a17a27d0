"""One backend's run as the controlling process keeps it: chunk records in, run.json and finding files out."""

import shutil
import time
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import pytest

from ..adapters.base import Adapter
from ..oracle.errors import UserError
from ..oracle.operators import OPERATORS
from ..reports.records import NOTHING_JUDGED, Run, file_name, new_run_folder, save_run
from ..reports.tally import ChunkRecord, Tally
from .artifacts import write_finding
from .options import Options

_SAVE_EVERY_SECONDS = 10


class Ledger:
    def __init__(
        self, adapter: Adapter, description: dict[str, Any], options: Options, selection: dict[str, Any]
    ) -> None:
        self._adapter, self._one_reading = adapter, options.one_reading
        selection = selection | {"op": options.ops, "one_reading": options.one_reading}
        selection = {name: value for name, value in selection.items() if value}
        backend: dict[str, Any] = {"name": adapter.name, "dialect": adapter.dialect, "options": adapter.options}
        backend |= {"chosen": list(adapter.chosen)} | description
        self.run = Run(
            backend, convform=version("convform"), seed=options.seed, depth=options.depth, selection=selection
        )
        self.run.missing_operators = [op for op in OPERATORS if op not in adapter.operators]
        self.has_news = False
        self._tally = Tally(self.run)
        self._written: dict[str, str] = {}  # folder -> the case in it
        self._saved_at = time.monotonic()
        try:
            self.folder = new_run_folder(options.results, adapter.name)
            save_run(self.run, self.folder)
        except OSError as error:
            raise UserError(f"Cannot write to {options.results}: {error.strerror}. Pass another --results.") from None

    def add(self, record: ChunkRecord, seconds: float) -> None:
        """`seconds` is the wall time that this backend took since its last record."""
        self._tally.add(record, self.run.seconds)
        self.run.seconds += seconds
        had_news = self.has_news
        self.has_news |= any(finding["known"] is None for finding in record.findings)
        if self.has_news != had_news or time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
            self.save()

    def close(self, *, ran_through: bool) -> None:
        run = self.run
        if ran_through and not (run.cases or run.error or self.has_news):
            run.error = NOTHING_JUDGED
        run.complete = ran_through and run.error is None
        try:
            self.save()
        except OSError as error:
            self.cannot_store(error)

    def cannot_store(self, error: OSError) -> None:
        """Give up the files that were not written whole. Without them run.json may still fit."""
        run = self.run
        run.complete, run.error = False, f"Cannot store the results: {error.strerror}. Pass another --results."
        for finding in run.findings:
            if finding.files and self._written.get(finding.files) != finding.case:
                shutil.rmtree(self.folder / finding.files, ignore_errors=True)
                finding.files = None
        with suppress(OSError):
            save_run(run, self.folder)

    def save(self) -> None:
        run, current = self._tally.run(), {}
        for finding in run.findings:
            finding.files = f"findings/{file_name(finding.id)}"
            current[finding.files] = finding.case
            if self._written.get(finding.files) != finding.case:
                shutil.rmtree(self.folder / finding.files, ignore_errors=True)
                write_finding(finding, self._adapter, self.folder / finding.files, one_reading=self._one_reading)
        run.seconds = round(run.seconds, 2)
        save_run(run, self.folder)
        for stale in self._written.keys() - current.keys():  # since grouped with a simpler finding
            shutil.rmtree(self.folder / stale)
        self._written, self._saved_at = current, time.monotonic()


def exit_status(runs: list[Run]) -> pytest.ExitCode:
    if errors := {run.error for run in runs} - {None}:
        return pytest.ExitCode.NO_TESTS_COLLECTED if errors == {NOTHING_JUDGED} else pytest.ExitCode.INTERNAL_ERROR
    if any(run.new_findings for run in runs):
        return pytest.ExitCode.TESTS_FAILED
    return pytest.ExitCode.OK if all(run.complete for run in runs) else pytest.ExitCode.INTERRUPTED
