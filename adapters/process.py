"""The host's side of a worker: started on demand, fed in batches, and replaced when it dies or hangs."""

import os
import re
import resource
import select
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import IO, Any, Self

from ..oracle.judge import FATAL, Outcome
from .base import Adapter, BackendError
from .guest import wire

QUIET = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    # Idle threads that spin would starve the oracle.
    "OMP_WAIT_POLICY": "PASSIVE",
    "OPENBLAS_THREAD_TIMEOUT": "4",
}
_STARTUP_SECONDS = 300
_LIFETIME_SECONDS = 180
_FAILURES = ("", "refused", "unsupported", "crash")


class AdapterFault(Exception):
    """The adapter's own translation is wrong. That is no finding."""


class NotInstalled(BackendError):
    """A module that the driver imports is missing."""


class _Gone(Exception):
    def __init__(self, kind: str, message: str) -> None:
        self.outcome = Outcome(failure=kind, message=message)


@dataclass
class Batch:
    limits: Sequence[float]
    outcomes: list[Outcome] = field(default_factory=list)  # after a crash or a hang, shorter than the batch


class Worker:
    def __init__(self, adapter: Adapter, python: str | None = None) -> None:
        self.adapter, self._python = adapter, python
        self._process: _Process | None = None
        self._in_flight: Batch | None = None
        self._description: dict[str, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def describe(self) -> dict[str, Any]:
        """The backend's version, and whatever else its driver records. Raises BackendError if it cannot start."""
        if not self._description:
            self._started()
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
            except _Gone as gone:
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

    def _started(self) -> "_Process":
        if self._process is None:
            adapter = self.adapter
            command = adapter.command(self._python)
            try:
                self._process = _Process(
                    command, {**QUIET, **adapter.environment}, float(adapter.options["memory_limit"])
                )
                self._process.send(wire.encode({"describe": adapter.options}), _STARTUP_SECONDS)
                reply = self._process.receive(_STARTUP_SECONDS)
            except OSError as error:
                raise BackendError(f"Cannot start {command[0]}: {error.strerror}. Check its path.") from None
            except _Gone as gone:
                reply = {"error": gone.outcome.message}
            if "error" in reply:
                self.stop()
                raise (NotInstalled if reply.get("missing") else BackendError)(self._why_unusable(reply))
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
        raise _Gone("crash", f"it sent a malformed reply with the keys {', '.join(reply)}")
    return Outcome(reply.get("results", ()), reply.get("repeat"), reply.get("mutated", ()), failure, message)


class _Process:
    """A child in its own process group. Threads drain its pipes, so that it never blocks on them."""

    def __init__(self, command: Sequence[str], environment: dict[str, str], memory_gib: float) -> None:
        self.born, pipe = time.monotonic(), subprocess.PIPE
        self._child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment | dict(os.environ), start_new_session=True
        )
        if memory_gib and hasattr(resource, "prlimit"):
            with suppress(OSError):  # it has died already, or its hard limit is lower
                resource.prlimit(self._child.pid, resource.RLIMIT_DATA, (int(memory_gib * 2**30),) * 2)
        self._frames: SimpleQueue[tuple[bytes, bytes] | Exception] = SimpleQueue()
        self._log: deque[bytes] = deque(maxlen=16)
        self._logger = threading.Thread(target=self._keep_log, args=(self._child.stderr,), daemon=True)
        self._logger.start()
        threading.Thread(target=self._read_frames, args=(self._child.stdout,), daemon=True).start()

    def send(self, message: bytes, seconds: float) -> None:
        """Gives up on a child that has died or does not read. `receive` then reports which."""
        assert self._child.stdin is not None
        self._log.clear()
        pipe, rest, deadline = self._child.stdin.fileno(), memoryview(message), time.monotonic() + seconds
        os.set_blocking(pipe, False)
        writable = select.poll()
        writable.register(pipe, select.POLLOUT)
        with suppress(BrokenPipeError):
            while rest:
                if writable.poll(200):
                    rest = rest[os.write(pipe, rest) :]
                elif self._child.poll() is not None or time.monotonic() > deadline:
                    return

    def receive(self, seconds: float) -> dict[str, Any]:
        frame = self._next_frame(seconds)
        if isinstance(frame, EOFError):
            raise _Gone("crash", self._last_words())
        try:
            if isinstance(frame, Exception):
                raise frame
            return dict(wire.decode(*frame))
        except (ValueError, TypeError, KeyError, MemoryError, OverflowError) as error:
            raise _Gone("crash", f"it sent a malformed message: {error}") from None

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        with suppress(OSError):
            assert self._child.stdin is not None
            self._child.stdin.close()

    def _next_frame(self, seconds: float) -> tuple[bytes, bytes] | Exception:
        deadline = time.monotonic() + seconds
        while True:
            # A child of the worker may hold the pipe open after the worker has died.
            dead = self._frames.empty() and self._child.poll() is not None
            with suppress(Empty):
                return self._frames.get(timeout=0.2)
            if dead:
                return EOFError()
            if time.monotonic() > deadline:
                raise _Gone("hang", f"no answer after {seconds:.0f} seconds")

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(1)
        self.kill()
        self._logger.join(1)
        status = self._child.returncode
        ending = f"died of {signal.strsignal(-status)} (signal {-status})" if status < 0 else f"exited with {status}"
        log = b"".join(self._log).decode(errors="replace").strip()
        log = log if len(log) < 900 else f"{log[:450]} ... {log[-450:]}"  # the cause may precede a long stack dump
        return f"the worker {ending}" + (f": {log}" if log else "")

    def _read_frames(self, stream: IO[bytes]) -> None:
        with stream:
            try:
                while True:
                    self._frames.put(wire.read_frame(stream))
            except Exception as error:
                self._frames.put(error)

    def _keep_log(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 65536):
                self._log.append(chunk)
