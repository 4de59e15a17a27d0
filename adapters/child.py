"""A child process that exchanges messages, and may die, hang or flood its pipes at any moment."""

import fcntl
import os
import resource
import select
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from ..oracle.judge import Outcome
from . import interrupts
from .guest import wire

_PIPE_BYTES = 2**20  # so that the child works on while we do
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
        self._unsent, self._unread, self._has_ended = bytearray(), bytearray(), False
        self._deadline = 0.0
        self._log = _Log()
        self._logger = threading.Thread(target=self._keep_log, args=(child.stderr,), daemon=True)
        self._logger.start()

    def send(self, message: bytes) -> None:
        """Returns at once. What the pipe cannot take yet goes while we wait for a reply."""
        self._unsent += message
        self._exchange(0)

    def forget_log(self) -> None:
        self._log.clear()

    def receive(self, seconds: float) -> dict[str, Any]:
        """The next message. Raises Gone."""
        self._deadline = time.monotonic() + seconds
        try:
            return dict(wire.decode(*wire.read_frame(self)))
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

    def read(self, size: int) -> bytes:
        """Fewer bytes only if the child has ended. Raises TimeoutError."""
        interrupts.check()
        while len(self._unread) < size and not self._has_ended:
            is_dead = self._child.poll() is not None  # though a child of its own may hold the pipe open
            if not self._exchange(0 if is_dead else 200):
                self._has_ended = is_dead
                interrupts.check()
                if not is_dead and time.monotonic() > self._deadline:
                    raise TimeoutError
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def _exchange(self, milliseconds: int) -> bool:
        """Move what the pipes take and give. Doing both at once, neither side can block the other."""
        pipes = select.poll()
        pipes.register(self._stdout, select.POLLIN)
        if self._unsent:
            pipes.register(self._stdin, select.POLLOUT)
        ready = dict(pipes.poll(milliseconds))
        if self._stdin.fileno() in ready:
            try:
                del self._unsent[: os.write(self._stdin.fileno(), self._unsent)]
            except BrokenPipeError:  # reading tells why
                self._unsent.clear()
        if self._stdout.fileno() in ready:
            chunk = os.read(self._stdout.fileno(), _PIPE_BYTES)
            self._unread += chunk
            self._has_ended = not chunk
        return bool(ready)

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
