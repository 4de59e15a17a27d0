"""A run that pytest does not drive: the same ledger, known issues and exit status, for cases that a command brings."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, cast

import pytest

from ..adapters.base import BackendError
from ..oracle.errors import UserError
from ..reports.known import KnownIssue
from ..reports.records import Run
from .ledger import Ledger
from .options import OPTIONS, Options, read_options
from .search.hunt import Hunt
from .search.referee import Referee

NOTHING_JUDGED = pytest.ExitCode.NO_TESTS_COLLECTED
_NO_CASE = "No case was judged."


def options_from(**given: Any) -> Options:
    """The options of a run, from those that a command has parsed. The others keep their defaults."""
    usual = {name[2:].replace("-", "_"): settings.get("default") for name, settings in OPTIONS.items()}
    try:
        return read_options(cast(pytest.Config, SimpleNamespace(option=SimpleNamespace(**usual | given))))
    except pytest.UsageError as error:
        raise UserError(str(error)) from None


class Sitting:
    """One backend's run."""

    def __init__(self, referee: Referee, options: Options, selection: dict[str, Any]) -> None:
        adapter, description = referee.adapter, referee.worker.describe()
        self.referee = referee
        self.known: list[KnownIssue] = [
            issue
            for issue in options.known[adapter.name]
            if issue.applies_to(adapter.name, str(description["version"]))
        ]
        selection = selection | {"op": options.ops, "one_reading": options.one_reading}
        try:
            self.ledger = Ledger(adapter, description, options, {key: item for key, item in selection.items() if item})
        except OSError as error:
            raise UserError(f"Cannot write to {options.results}: {error.strerror}. Pass another --results.") from None
        self._clock = time.monotonic()

    def add(self, hunt: Hunt) -> None:
        before, self._clock = self._clock, time.monotonic()
        self.ledger.add(hunt.record(), self._clock - before)

    @contextmanager
    def running(self) -> Iterator[Callable[[Hunt], None]]:
        """Gives `add`. However the block ends, what was found is stored, and the worker is stopped."""
        run, self._clock = self.ledger.run, time.monotonic()
        try:
            yield self.add
            run.error = None if run.cases else _NO_CASE
            run.complete = run.error is None
        except BackendError as error:
            run.error = str(error)
        except Exception as error:
            run.error = f"convform or its adapter failed: {error!r}"
            raise
        finally:
            self.referee.worker.stop()
            self.ledger.save()


def exit_status(runs: list[Run]) -> int:
    codes = pytest.ExitCode
    if errors := {run.error for run in runs} - {None}:
        return NOTHING_JUDGED if errors == {_NO_CASE} else codes.INTERNAL_ERROR
    if any(run.new_findings for run in runs):
        return codes.TESTS_FAILED
    return codes.OK if all(run.complete for run in runs) else codes.INTERRUPTED
