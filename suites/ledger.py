"""One backend's run as the controlling process keeps it: chunk records in, run.json and finding files out."""

import shutil
import time
from importlib.metadata import version
from typing import Any

from ..adapters.base import Adapter
from ..oracle.operators import OPERATORS
from ..reports.records import Run, new_run_folder, save_run, slug
from ..reports.tally import ChunkRecord, Tally
from .artifacts import write_finding
from .options import Options

_SAVE_EVERY_SECONDS = 10


class Ledger:
    def __init__(
        self, adapter: Adapter, description: dict[str, Any], options: Options, selection: dict[str, Any]
    ) -> None:
        self._adapter, self._one_reading = adapter, options.one_reading
        backend = {"name": adapter.name, "dialect": adapter.dialect, "options": adapter.options} | description
        self.run = Run(
            backend, convform=version("convform"), seed=options.seed, depth=options.depth, selection=selection
        )
        self.run.missing_operators = [op for op in OPERATORS if op not in adapter.operators]
        self.folder = new_run_folder(options.results, adapter.name)
        self.has_news = False
        self._tally = Tally(self.run)
        self._written: dict[str, str] = {}  # folder -> the case in it
        self._saved_at = time.monotonic()
        save_run(self.run, self.folder)

    def add(self, record: ChunkRecord, seconds: float) -> None:
        """`seconds` is the wall time that this backend took since its last record."""
        self._tally.add(record, self.run.seconds)
        self.run.seconds += seconds
        had_news = self.has_news
        self.has_news |= any(finding["known"] is None for finding in record.findings)
        if self.has_news != had_news or time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        run, current = self._tally.run(), {}
        for finding in run.findings:
            finding.files = f"findings/{slug(finding.id)}"
            current[finding.files] = finding.case
            if self._written.get(finding.files) != finding.case:
                shutil.rmtree(self.folder / finding.files, ignore_errors=True)
                write_finding(finding, self._adapter, self.folder / finding.files, one_reading=self._one_reading)
        run.seconds = round(run.seconds, 2)
        save_run(run, self.folder)
        for stale in self._written.keys() - current.keys():  # since grouped with a simpler finding
            shutil.rmtree(self.folder / stale)
        self._written, self._saved_at = current, time.monotonic()
