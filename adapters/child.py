"""A child process that exchanges messages, and may die, hang or flood its pipes at any moment."""

import fcntl
import io
import os
import resource
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from ..oracle.judge import Outcome
from . import interrupts
from .guest import wire

_PIPE_BYTES = 2**20  # room for a batch of replies, so that the child works on while we do
_LOG_END_BYTES = 450


class Gone(Exception):
    """The child has crashed or hung."""

    def __init__(self, kind: str, message: str) -> None:
        self.outcome = Outcome(failure=kind, message=message)


class Child:
    """It has its own process group, so that killing it kills whatever it started."""

    def __init__(self, command: Sequence[str], environment: dict[str, str], memory_gib: float) -> None:
        self.born, pipe = time.monotonic(), subprocess.PIPE
        self._child = child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment | dict(os.environ), start_new_session=True
        )
        assert child.stdin is not None
        assert child.stdout is not None
        self._stdin, self._stdout = child.stdin, child.stdout
        os.set_blocking(self._stdin.fileno(), False)
        with suppress(OSError, AttributeError):  # the limits are lower, or this is not Linux
            for stream in (self._stdin, self._stdout):
                fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        if memory_gib:
            with suppress(OSError, AttributeError):
                resource.prlimit(child.pid, resource.RLIMIT_DATA, (int(memory_gib * 2**30),) * 2)
        self._replies = io.BufferedReader(_Reader(self._read_into), 2**16)
        self._deadline = 0.0
        self._log = _Log()
        self._logger = threading.Thread(target=self._keep_log, args=(child.stderr,), daemon=True)
        self._logger.start()

    def send(self, message: bytes, seconds: float) -> None:
        """Gives up on a child that has died or does not read. `receive` then reports which."""
        self._log.clear()
        rest, self._deadline = memoryview(message), time.monotonic() + seconds
        with suppress(BrokenPipeError, TimeoutError):
            while rest and self._is_ready(self._stdin, select.POLLOUT):
                rest = rest[os.write(self._stdin.fileno(), rest) :]

    def receive(self, seconds: float) -> dict[str, Any]:
        """The next message. Raises Gone."""
        self._deadline = time.monotonic() + seconds
        try:
            return dict(wire.decode(*wire.read_frame(self._replies)))
        except EOFError:
            raise Gone("crash", self._last_words()) from None
        except TimeoutError:
            raise Gone("hang", f"no answer after {seconds:.0f} seconds") from None
        except (ValueError, TypeError, KeyError, MemoryError, OverflowError) as error:
            raise Gone("crash", f"it sent a malformed message: {error}") from None

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        self._stdin.close()
        self._stdout.close()

    def _read_into(self, buffer: Any) -> int:
        return os.readv(self._stdout.fileno(), [buffer]) if self._is_ready(self._stdout, select.POLLIN) else 0

    def _is_ready(self, stream: IO[bytes], event: int) -> bool:
        """Waits for the pipe. False if the child has died, though a child of its own may hold the pipe open."""
        pipe = select.poll()
        pipe.register(stream, event)
        interrupts.check()
        while not pipe.poll(200):
            interrupts.check()
            if self._child.poll() is not None:
                return bool(pipe.poll(0))
            if time.monotonic() > self._deadline:
                raise TimeoutError
        return True

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(1)
        self.kill()
        self._logger.join(1)
        status = self._child.returncode
        ending = f"died of {signal.strsignal(-status)} (signal {-status})" if status < 0 else f"exited with {status}"
        log = self._log.text()
        return f"the worker {ending}" + (f": {log}" if log else "")

    def _keep_log(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 65536):
                self._log.append(chunk)


class _Log:
    """Both ends of what the child has printed, because the cause may come before a long stack dump or after it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        with self._lock:
            self._head, self._rest = b"", b""

    def append(self, chunk: bytes) -> None:
        with self._lock:
            room = _LOG_END_BYTES - len(self._head)
            self._head += chunk[:room]
            self._rest += chunk[room:]
            if len(self._rest) > _LOG_END_BYTES:
                self._rest = b" ... " + self._rest[-_LOG_END_BYTES:]

    def text(self) -> str:
        with self._lock:
            return (self._head + self._rest).decode(errors="replace").strip()


class _Reader(io.RawIOBase):
    def __init__(self, read_into: Callable[[Any], int]) -> None:
        self._read_into = read_into

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._read_into(buffer)
