"""The host's side of a worker: started on demand, fed a stream of requests, and replaced when it dies or hangs."""

import re
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ..oracle.case import Case
from ..oracle.judge import FATAL, Outcome
from ..oracle.problem import Problem
from .base import Adapter, BackendError, Unsupported
from .child import Child, Gone
from .guest import wire

ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    # Idle threads that spin would starve the oracle.
    "OMP_WAIT_POLICY": "PASSIVE",
    "OPENBLAS_THREAD_TIMEOUT": "4",
    # glibc fills new memory with junk, so that an element that is never written cannot be right by luck.
    # It is read at start-up, so a repro script has it unless it runs with --in-process.
    "MALLOC_PERTURB_": "1",
}
_STARTUP_SECONDS = 300
_LIFETIME_SECONDS = 180
_FAILURES = ("", "refused", "unsupported", "crash")


class AdapterFault(Exception):
    """The adapter's own translation is wrong. That is no finding."""


class NotInstalled(BackendError):
    """A module that the driver imports is missing."""


@dataclass
class Ticket:
    """A request that has been sent."""

    limit: float  # seconds, from when its turn comes
    outcome: Outcome | None = None
    lost: bool = False  # the worker ended before its turn


class Worker:
    def __init__(self, adapter: Adapter, python: str | None = None) -> None:
        self.adapter, self._python = adapter, python
        self._process: Child | None = None
        self._pending: deque[Ticket] = deque()
        self._description: dict[str, Any] = {}
        self._is_surveyed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def describe(self) -> dict[str, Any]:
        """The backend's version, and whatever else its driver records. Raises BackendError if it cannot start."""
        if not self._description:
            self._started()
        if not self._is_surveyed:
            facts = self.adapter.survey(self._description, self.ask_case)
            self._description, self._is_surveyed = self._description | facts, True
            self.adapter.meet(self._description)
        return self._description

    def submit(self, requests: Sequence[dict[str, Any]], limits: Sequence[float]) -> list[Ticket]:
        """Queue the requests behind any others, and return at once. `wait` fills in the tickets."""
        if not requests:
            return []
        process = self._started()
        if not self._pending:
            process.forget_log()
        process.send(wire.encode({"requests": requests}))
        self._pending.extend(tickets := [Ticket(limit) for limit in limits])
        return tickets

    def wait(self, wanted: Ticket | None = None) -> None:
        """Until this ticket is answered or lost, or all are."""
        while self._pending and self._process and (wanted is None or not (wanted.outcome or wanted.lost)):
            try:
                outcome = _outcome(self._process.receive(self._pending[0].limit))
            except Gone as gone:
                outcome = gone.outcome
            except AdapterFault:
                self.stop()  # nobody will ask for the other replies
                raise
            self._pending.popleft().outcome = outcome
            if outcome.failure in FATAL:
                self.stop()

    def submit_case(self, case: Case) -> Ticket:
        """For a question about the backend, whose answer is not judged. One that cannot be asked meets no failure."""
        adapter = self.adapter
        problem = Problem(replace(case, static=not adapter.runs), adapter.dialect)
        try:
            request = adapter.request(problem, adapter.translate(problem))
        except Unsupported:
            return Ticket(0, Outcome())
        return self.submit([request], [adapter.seconds_for(problem)])[0]

    def ask(self, request: dict[str, Any], limit: float) -> Outcome:
        self.wait()
        return self._answer(*self.submit([request], [limit]))

    def ask_case(self, case: Case) -> Outcome:
        self.wait()
        return self._answer(self.submit_case(case))

    def _answer(self, only: Ticket) -> Outcome:
        self.wait(only)
        assert only.outcome is not None
        return only.outcome

    def restart(self) -> None:
        """Have the next request meet a fresh process."""
        self.wait()
        self.stop()

    def retire_if_old(self) -> None:
        """Backends leak, and keep what they compile. A fresh process now and then keeps a long run's memory flat."""
        if self._process is not None and time.monotonic() - self._process.born > _LIFETIME_SECONDS:
            self.restart()

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
        self._process = None
        while self._pending:
            self._pending.pop().lost = True

    def _started(self) -> Child:
        if self._process is None:
            adapter = self.adapter
            command = adapter.command(self._python)
            try:
                self._process = Child(
                    command, {**ENVIRONMENT, **adapter.environment}, float(adapter.options["memory_limit"])
                )
                self._process.send(wire.encode({"describe": adapter.options}))
                reply = self._process.receive(_STARTUP_SECONDS)
            except OSError as error:
                raise BackendError(f"Cannot start {command[0]}: {error.strerror}. Check its path.") from None
            except Gone as gone:
                reply = {"error": gone.outcome.message}
            if "error" in reply:
                self.stop()
                raise (NotInstalled if reply.get("missing") else BackendError)(self._why_unusable(reply))
            if not self._description:
                self._description = reply
                adapter.meet(reply)
        assert self._process is not None
        return self._process

    def _why_unusable(self, reply: dict[str, Any]) -> str:
        name, missing = self.adapter.name, reply.get("missing")
        if not missing:
            cause = " ".join(re.sub("^(RuntimeError|ValueError|Failure): ", "", str(reply["error"])).split())
            return f"The backend {name} cannot start: {cause[-400:]}"
        if self._python:
            return f"The backend {name} needs {missing}; install it in the environment of {self._python}."
        remedy = self.adapter.install or "install it, put it on PYTHONPATH, or pass --python"
        return f"The backend {name} needs {missing}, which is not installed: {remedy}"


def _outcome(reply: dict[str, Any]) -> Outcome:
    failure, message = reply.get("failure", ""), str(reply.get("message", ""))
    if failure == "adapter":
        raise AdapterFault(message)
    if failure not in _FAILURES or not (failure or isinstance(reply.get("results"), list)):
        raise Gone("crash", f"it sent a malformed reply with the keys {', '.join(reply)}")
    return Outcome(reply.get("results", ()), reply.get("repeat"), reply.get("mutated", ()), failure, message)
