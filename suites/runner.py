"""The part of the plug-in that runs wherever tests do: it turns budgets into chunks, and chunks into records."""

import gc
from collections.abc import Generator, Iterator
from dataclasses import replace

import pytest
from threadpoolctl import threadpool_limits

from ..adapters import interrupts
from ..adapters.base import Adapter, BackendError
from .options import Options
from .search.chunks import Chunk, plan
from .search.hunt import Hunt
from .search.provider import stable_hash
from .search.referee import Referee

_HUNT = pytest.StashKey[Hunt]()


class Runner:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.referees = {
            adapter.name: Referee(adapter, options.python, one_reading=options.one_reading)
            for adapter in options.adapters
        }
        self._broken: dict[str, str] = {}
        threadpool_limits(1)  # the other cores are the backend's

    def close(self) -> None:
        for referee in self.referees.values():
            referee.worker.stop()

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "chunk" in metafunc.fixturenames:
            suite, marker = metafunc.function.__name__, metafunc.definition.get_closest_marker("chunks")
            chunks = [chunk for adapter in self.options.adapters for chunk in self._chunks(adapter, suite, marker)]
            added = (
                marker.kwargs.get("adds", ()) if marker else ()
            )  # operators that its cases have beside the subject's
            selected = [replace(chunk, only=tuple(self.options.ops)) for chunk in chunks if self._selects(chunk, added)]
            metafunc.parametrize("chunk", selected, ids=lambda chunk: chunk.id)

    def _chunks(self, adapter: Adapter, suite: str, marker: pytest.Mark | None) -> Iterator[Chunk]:
        depth, seed = self.options.depth, self.options.seed
        if marker is None:  # a suite of particular cases
            yield Chunk(adapter, suite, "", depth, seed, 0, 0)
            return
        needs, dialect = marker.kwargs.get("needs", "runs"), marker.kwargs.get("dialect", adapter.dialect)
        if getattr(adapter, needs) and dialect == adapter.dialect:
            yield from plan(adapter, suite, marker.args[0], depth, seed, marker.kwargs.get("limit"))

    def _selects(self, chunk: Chunk, added: tuple[str, ...]) -> bool:
        index, count = self.options.shard
        # A subject stays in one shard, so that no case is counted in two.
        in_shard = stable_hash(chunk.subject) % count == index - 1
        given = (chunk.suite == "test_given_cases") == bool(self.options.cases)
        return in_shard and given and (not chunk.subject or self.options.selects(chunk.ops + added))

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Drop the placeholders of suites without chunks. Run backend by backend, earlier findings first."""
        names = list(self.referees)

        def order(item: pytest.Item) -> tuple[int, bool, int]:
            chunk = _chunk_of(item)
            return (names.index(chunk.adapter.name), bool(chunk.subject), chunk.start) if chunk else (-1, False, 0)

        items[:] = sorted(
            (item for item in items if _chunk_of(item) or "chunk" not in getattr(item, "fixturenames", ())), key=order
        )

    def pytest_collection_finish(self) -> None:
        gc.freeze()  # or the collector walks all of pytest, onnx and Hypothesis again and again

    @pytest.fixture(name="options")
    def options_fixture(self) -> Options:
        return self.options

    @pytest.fixture
    def hunt(self, chunk: Chunk, request: pytest.FixtureRequest) -> Hunt:
        if reason := self._broken.get(chunk.adapter.name):
            pytest.skip(reason)
        referee = self.referees[chunk.adapter.name]
        referee.worker.retire_if_old()
        hunt = Hunt(referee, self.options.known_for(chunk.adapter.name, referee.worker.describe()))
        request.node.stash[_HUNT] = hunt
        return hunt

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if session.config.getoption("dist", "no") != "no":  # this process only hands tests out
            return (yield)
        with interrupts.deferred():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            yield
        except BackendError as error:
            self._broken[item.stash[_HUNT].referee.adapter.name] = str(error)
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        except KeyboardInterrupt:
            item.session.shouldstop = "Ctrl-C"
            pytest.skip("interrupted")  # and not raised on, so that the chunk's record is still reported
        if _HUNT in item.stash and (findings := item.stash[_HUNT].new):
            pytest.fail("\n".join(f"{finding.kind}: {finding.case}" for finding in findings), pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """The record rides on the report, which reaches the controller from any worker on any machine."""
        report = yield
        chunk = _chunk_of(item)
        if chunk and call.when == "call" and _HUNT in item.stash:
            vars(report)["convform_record"] = vars(item.stash[_HUNT].record())
            del item.stash[_HUNT]
        if chunk and report.failed and call.excinfo:
            name = chunk.adapter.name
            if not call.excinfo.errisinstance(pytest.fail.Exception):
                vars(report)["convform_error"] = (
                    name,
                    f"convform or its adapter failed in {item.name}: {call.excinfo.value!r}",
                )
            elif name in self._broken:
                vars(report)["convform_error"] = name, self._broken[name]
        return report


def _chunk_of(item: pytest.Item) -> Chunk | None:
    chunk = item.callspec.params.get("chunk") if hasattr(item, "callspec") else None
    return chunk if isinstance(chunk, Chunk) else None
