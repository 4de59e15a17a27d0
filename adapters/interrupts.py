"""Ctrl-C, put off until a point where nothing is half done.

Raised just anywhere, it can tear a record, and inside a finaliser or a collector callback Python drops it.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_pressed = threading.Event()


@contextmanager
def deferred() -> Iterator[None]:
    """Inside, the first Ctrl-C waits for `check`. A second is raised at once."""

    def remember(*_: object) -> None:
        _pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, remember)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _pressed.clear()


def check() -> None:
    if _pressed.is_set():
        raise KeyboardInterrupt
