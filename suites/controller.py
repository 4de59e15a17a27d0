"""The part of the plug-in that runs once: it merges records, stores runs, and decides the exit status."""

import pickle
import time
from collections.abc import Generator
from typing import Any

import pytest

from ..oracle.errors import UserError
from ..reports.summary import run_lines
from ..reports.tally import ChunkRecord
from .ledger import Ledger, exit_status
from .runner import Runner


class Controller:
    def __init__(self, runner: Runner, config: pytest.Config) -> None:
        self._runner, self._config = runner, config
        self._ledgers: dict[str, Ledger] = {}
        self._announced: set[tuple[str, ...]] = set()
        self._clock = time.monotonic()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        options, given = self._runner.options, self._config.option
        shard = given.shard if options.shard[1] > 1 else None
        selection = {"case": given.case, "keyword": given.keyword, "known": given.known, "shard": shard}
        try:
            described = [(referee, referee.worker.describe()) for referee in self._runner.referees.values()]
            for referee, description in described:
                self._ledgers[referee.adapter.name] = Ledger(referee.adapter, description, options, selection)
        except UserError as error:
            raise pytest.UsageError(str(error)) from None
        if self._config.getoption("dist", "no") != "no":
            self._runner.close()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        options = self._runner.options
        node.workerinput["convform"] = pickle.dumps({"known": options.known, "earlier": options.earlier})

    def pytest_report_header(self) -> list[str]:
        options = self._runner.options
        backends = ", ".join(f"{name} {ledger.run.backend['version']}" for name, ledger in self._ledgers.items())
        return [f"convform: {backends}; depth {options.depth}, seed {options.seed}"]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if stored := getattr(report, "convform_record", None):
            record, now = ChunkRecord(**stored), time.monotonic()
            try:
                self._ledgers[record.backend].add(record, now - self._clock)
            except OSError as error:
                self._ledgers[record.backend].cannot_store(error)
                pytest.exit("the results cannot be stored")  # as an interruption, so that the summary is still shown
            self._clock = now
            self._announce(record)
            del vars(report)["convform_record"]  # pytest keeps every report until the end
        if failure := getattr(report, "convform_error", None):
            run = self._ledgers[failure[0]].run
            run.error = run.error or failure[1]

    def _announce(self, record: ChunkRecord) -> None:
        """Show each kind of failure as soon as it is seen; a long run need not end before someone can start."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal is None or self._config.option.verbose < 0:
            return
        for finding in record.findings:
            news = (record.backend, finding["kind"], *finding["ops"])
            if finding["known"] is None and news not in self._announced:
                self._announced.add(news)
                terminal.write(f"\n  {record.backend} {finding['kind']}: {finding['case']}\n", red=True)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        codes = pytest.ExitCode
        ran_through = session.exitstatus in (codes.OK, codes.TESTS_FAILED) and not (
            session.shouldfail or session.shouldstop
        )
        for ledger in self._ledgers.values():
            ledger.close(ran_through=ran_through)
        broken = any(ledger.run.error for ledger in self._ledgers.values())
        if session.exitstatus in (codes.OK, codes.TESTS_FAILED) or broken:
            status = exit_status([ledger.run for ledger in self._ledgers.values()])
            # A test that failed without a finding or an error to show for it must not end in success.
            session.exitstatus = codes.INTERNAL_ERROR if session.testsfailed and status == codes.OK else status

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None, None, None]:
        # Chunks fail for the same few causes over and over. The findings below say it once.
        if not any(ledger.run.error for ledger in self._ledgers.values()) and not self._config.option.verbose > 0:
            self._config.option.tbstyle, terminalreporter.reportchars = "no", "Ew"
        yield
        for name, ledger in self._ledgers.items():
            terminalreporter.write_sep("=", f"convform: {name}")
            for line in run_lines(ledger.run, ledger.folder):
                terminalreporter.write_line(
                    line, red=line.startswith(("NEW", "error")), bold=line.startswith(("NEW", "NOT"))
                )
