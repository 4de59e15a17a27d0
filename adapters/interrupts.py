"""Ctrl-C, put off until a point where nothing is half done.

Raised just anywhere, it can tear a record, and inside a finaliser or a collector callback Python drops it.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_USUAL: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
_pressed = threading.Event()


@contextmanager
def deferred() -> Iterator[None]:
    """Inside, the first Ctrl-C or SIGTERM waits for `check`. A second takes effect at once."""
    in_main = threading.current_thread() is threading.main_thread()
    ours = [number for number, usual in _USUAL.items() if in_main and signal.getsignal(number) is usual]

    def restore() -> None:
        for number in ours:
            signal.signal(number, _USUAL[number])

    def remember(*_: object) -> None:
        _pressed.set()
        restore()

    for number in ours:
        signal.signal(number, remember)
    try:
        yield
    finally:
        restore()
        _pressed.clear()


def check() -> None:
    if _pressed.is_set():
        raise KeyboardInterrupt
