"""The worker process: loads a driver, then answers requests from standard input until it closes."""

import importlib
import importlib.util
import os
import signal
import sys
import threading
import time
from typing import IO, Any

from . import wire
from .harness import execute


def main(driver_path: str) -> None:
    # Whatever the backend prints or reads must not touch the wire.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_die_with_parent, args=(os.getppid(),), daemon=True).start()
    options = wire.decode(*wire.read_frame(requests))["describe"]
    try:
        driver = _load(driver_path)
        _send(replies, dict(driver.describe(options), python=sys.version.split()[0]))
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        _send(replies, {"error": "{}: {}".format(type(error).__name__, error), "missing": missing})
        return
    while True:
        try:
            batch = wire.decode(*wire.read_frame(requests))
        except EOFError:
            return
        for request in batch["requests"]:
            _send(replies, execute(driver, request))


def _load(path: str) -> Any:
    folder, name = os.path.split(os.path.splitext(path)[0])
    if os.path.samefile(folder, os.path.dirname(__file__)):
        return importlib.import_module("." + name, __package__)
    sys.path.append(folder)
    spec: Any = importlib.util.spec_from_file_location("convform_driver", path)
    driver = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(driver)
    return driver


def _send(stream: IO[bytes], message: Any) -> None:
    stream.write(wire.encode(message))
    stream.flush()


def _die_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os.killpg(0, signal.SIGKILL)
