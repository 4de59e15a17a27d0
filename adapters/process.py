"""The host's side of a worker: started on demand, fed in batches, and replaced when it dies or hangs."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..oracle.case import Case
from ..oracle.judge import FATAL, Outcome
from ..oracle.problem import Problem
from .base import Adapter, BackendError
from .child import Child, Gone
from .guest import wire

ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    # Idle threads that spin would starve the oracle.
    "OMP_WAIT_POLICY": "PASSIVE",
    "OPENBLAS_THREAD_TIMEOUT": "4",
    # glibc fills new memory with junk, so that an element that is never written cannot be right by luck.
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
class Batch:
    limits: Sequence[float]
    outcomes: list[Outcome] = field(default_factory=list)  # after a crash or a hang, shorter than the batch


class Worker:
    def __init__(self, adapter: Adapter, python: str | None = None) -> None:
        self.adapter, self._python = adapter, python
        self._process: Child | None = None
        self._in_flight: Batch | None = None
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

    def submit(self, requests: Sequence[dict[str, Any]], limits: Sequence[float]) -> Batch:
        """Start on the requests, and return at once. `wait` fills in the batch."""
        message = wire.encode({"requests": requests})
        self.wait()
        self._started().send(message, max(limits, default=0))
        self._in_flight = Batch(limits)
        return self._in_flight

    def wait(self) -> None:
        batch, self._in_flight = self._in_flight, None
        if batch is None or self._process is None:
            return
        for limit in batch.limits:
            try:
                outcome = _outcome(self._process.receive(limit))
            except Gone as gone:
                outcome = gone.outcome
            except AdapterFault:
                self.stop()  # or the rest of this batch's replies would be taken for the next one's
                raise
            batch.outcomes.append(outcome)
            if outcome.failure in FATAL:
                self.stop()
                return

    def ask(self, request: dict[str, Any], limit: float) -> Outcome:
        batch = self.submit([request], [limit])
        self.wait()
        return batch.outcomes[0]

    def ask_case(self, case: Case) -> Outcome:
        """For a question about the backend, whose answer is not judged. Raises Unsupported."""
        adapter = self.adapter
        problem = Problem(replace(case, static=not adapter.runs), adapter.dialect)
        return self.ask(adapter.request(problem, adapter.translate(problem)), adapter.seconds_for(problem))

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
        self._process = self._in_flight = None

    def _started(self) -> Child:
        if self._process is None:
            adapter = self.adapter
            command = adapter.command(self._python)
            try:
                self._process = Child(
                    command, {**ENVIRONMENT, **adapter.environment}, float(adapter.options["memory_limit"])
                )
                self._process.send(wire.encode({"describe": adapter.options}), _STARTUP_SECONDS)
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
