"""The main program of a repro script. It exits with 1 while the fault is there, 0 once it is gone, and 2 if the
backend cannot be loaded or the script itself fails."""

import contextlib
import os
import resource
import select
import signal
import subprocess
import sys
import traceback
from typing import Any, Dict, List, Optional

from ...oracle.compare import mismatch, numbers
from .harness import execute

LOAD_SECONDS = 300


def fault(reply: Dict[str, Any], accepted: List[Any], may_refuse: bool) -> Optional[str]:
    if "failure" in reply:
        allowed = reply["failure"] == "unsupported" or (may_refuse and reply["failure"] == "refused")
        return None if allowed else "it raised " + reply["message"]
    if reply.get("mutated"):
        return "it changed its input " + ", ".join(reply["mutated"])
    if not accepted:
        return "it returned a result for an invalid case"
    for results in (reply["results"], reply.get("repeat", reply["results"])):
        if not any(expected is None or not _differences(expected, results) for expected in accepted):
            return "\n".join(_differences(accepted[0], results))
    return None


def _differences(expected: List[Any], results: List[Any]) -> List[str]:
    if len(expected) != len(results):
        return ["it returned {} results, not {}".format(len(results), len(expected))]
    kinds = ["dtype" if isinstance(got, str) else mismatch(right, got) for right, got in zip(expected, results)]
    return [
        "wrong {}\nexpected {}\ngot      {}".format(kind, _shown(right["value"]), _shown(got))
        for kind, right, got in zip(kinds, expected, results)
        if kind
    ]


def _shown(tensor: Any) -> str:
    if not hasattr(tensor, "shape"):
        return str(tensor)
    return "shape {}: {}".format(list(tensor.shape), numbers(tensor).ravel()[:200].tolist())


def reproduce(request: Dict[str, Any], accepted: List[Any], may_refuse: bool, seconds: float) -> int:
    """Runs the case in a child process, so that a crash or a hang is reported like any other fault.

    With --in-process it runs here, for a debugger.
    """
    if "--in-process" in sys.argv:
        pipe = int(sys.argv[-1]) if sys.argv[-1].isdigit() else os.open(os.devnull, os.O_WRONLY)
        try:
            status = _attempt(sys.modules["__main__"], request, accepted, may_refuse, pipe)
        except Exception:  # the script's own, since the backend's are replies
            traceback.print_exc()
            status = 2
        os.write(pipe, str(status).encode())
        return status
    # A dying backend may exit with any status, so the child reports through a pipe: a dot, then its verdict.
    reports, pipe = os.pipe()
    command = [sys.executable, sys.argv[0], "--in-process", str(pipe)]
    child = subprocess.Popen(command, pass_fds=[pipe], start_new_session=True)
    try:
        loaded = _report(child, reports, LOAD_SECONDS) == "."
        verdict = _report(child, reports, seconds) if loaded else "2"
        ended = child.poll()
    finally:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    if not loaded:
        print("Cannot load the backend.")
    elif not verdict:
        hang, crash = "no answer after {:g} seconds".format(seconds), "the process died with status {}".format(ended)
        print("FAULT: " + (hang if ended is None else crash))
    return int(verdict or 1)


def _report(child: Any, reports: int, seconds: float) -> str:
    """The child's next character, or none if it dies or stalls first."""
    for _ in range(int(seconds * 20) + 1):
        dead = child.poll() is not None
        if select.select([reports], [], [], 0.05)[0]:
            return os.read(reports, 1).decode()
        if dead:
            break
    return ""


def _attempt(driver: Any, request: Dict[str, Any], accepted: List[Any], may_refuse: bool, pipe: int) -> int:
    sys.path.append(os.getcwd())
    gibibytes = float(request["options"].get("memory_limit", 0))
    if gibibytes:
        with contextlib.suppress(OSError, ValueError):  # the hard limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (int(gibibytes * 2**30), int(gibibytes * 2**30)))
    try:
        print("backend:", driver.describe(request["options"]), flush=True)
    except Exception as error:
        print(repr(error), flush=True)
        return 2
    os.write(pipe, b".")
    reply = execute(driver, request)
    if reply.get("failure") == "adapter":
        print("Cannot run the case: " + reply["message"], flush=True)
        return 2
    found = fault(reply, accepted, may_refuse)
    print("FAULT: " + found if found else "OK: " + reply.get("message", "the backend's answer is right"), flush=True)
    return 1 if found else 0
