"""A crop that goes wrong, in the way that the file `fault` in $FAULT_FOLDER names, on inputs of width 5."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ["FAULT_FOLDER"])


def fault():
    return (FOLDER / "fault").read_text()


def record(pid):
    with (FOLDER / "pids").open("a") as pids:
        print(pid, file=pids)


def leave_child():
    """It holds every pipe of the worker open."""
    if (pid := os.fork()) == 0:
        time.sleep(600)
        os._exit(0)
    record(pid)


def write_to_wire(data):
    for descriptor in range(3, 6):
        with contextlib.suppress(OSError):
            os.write(descriptor, data)


def flood():
    print("x" * 2**22)
    os.write(1, b"CVF1" * 2**22)
    subprocess.run(["echo", "from a child"], check=True)
    sys.stdin.read()


def panic():
    """In small pieces, as Rust does."""
    for piece in ["panicked at ", "/long/path" * 15, ": the cause\n", *["a frame\n"] * 200, "the end"]:
        os.write(2, piece.encode())
        time.sleep(0.001)
    os.abort()


STEPS = {
    "panic": panic,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "segfault": lambda: ctypes.string_at(0),
    "exit": lambda: (print("last words", flush=True), os._exit(0)),
    "hang": lambda: time.sleep(600),
    "stop": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "child": leave_child,
    "memory": lambda: np.empty(2**32, np.uint8),
    "flood": flood,
    "torn": lambda: write_to_wire(b"CVF1\x40\0\0\0" + bytes(8) + b'{"resu'),
    "garbage": lambda: write_to_wire(b"this is no message at all"),
}
RESULTS = {
    "value": lambda y: y + 1,
    "none": lambda y: None,
    "shape-as-list": lambda y: list(y.shape),
    "dates": lambda y: y.astype("datetime64[s]"),
    "objects": lambda y: y.astype(object),
    "two": lambda y: (y, y),
    "big-endian": lambda y: y.astype(">f4"),
}

record(os.getpid())
if fault() == "import":
    ctypes.string_at(0)


def crop(x, crops):
    y = x[(..., *(slice(begin, -end or None) for begin, end in zip(crops, crops[x.ndim - 2 :], strict=False)))]
    for name in fault().split() if x.shape[-1] == 5 else ():
        STEPS.get(name, lambda: None)()
        y = RESULTS.get(name, lambda y: y)(y)
    return y
