"""The part of the plug-in that runs wherever tests do: it turns budgets into chunks, and chunks into records."""

import gc
from collections.abc import Generator, Iterator
from dataclasses import replace

import pytest
from threadpoolctl import threadpool_limits

from ..adapters import interrupts
from ..adapters.base import BackendError
from .options import Options
from .search.chunks import Chunk, Suite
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
            name, marker = metafunc.function.__name__, metafunc.definition.get_closest_marker("chunks")
            chunks = list(self._chunks(name, marker and Suite(name, *marker.args, **marker.kwargs)))
            metafunc.parametrize("chunk", chunks, ids=lambda chunk: chunk.id)

    def _chunks(self, name: str, suite: Suite | None) -> Iterator[Chunk]:
        """Those that the options select. A test without budgets has particular cases, and one chunk."""
        options = self.options
        index, count = options.shard
        for adapter in options.adapters if (name == "test_given_cases") == bool(options.cases) else ():
            whole = [Chunk(adapter, name, "", options.depth, options.seed, 0, 0)]
            for chunk in suite.chunks(adapter, options.depth, options.seed) if suite else whole:
                # A subject stays in one shard, so that no case is counted in two.
                in_shard = stable_hash(chunk.subject) % count == index - 1
                if in_shard and (suite is None or options.selects(chunk.ops + suite.adds)):
                    yield replace(chunk, only=tuple(options.ops))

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
        gc.set_threshold(50_000)  # and a chunk's cases, which are all alive until it ends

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
            item.session.shouldstop = "by a signal"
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
