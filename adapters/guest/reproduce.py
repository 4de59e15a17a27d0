"""The main program of a repro script. It exits with 1 while the fault is there, 0 once it is gone, and 2 if the
backend cannot be loaded."""

import contextlib
import os
import signal
import subprocess
import sys
from typing import Any, Dict, List, Optional

from ...oracle.compare import mismatch, numbers
from .harness import execute

GONE, PRESENT, UNAVAILABLE = 10, 11, 12  # not 0 or 1, which a dying backend may exit with


def fault(reply: Dict[str, Any], accepted: List[Any], may_refuse: bool) -> Optional[str]:
    if "failure" in reply:
        return None if may_refuse and reply["failure"] == "refused" else "it raised " + reply["message"]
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
    """Runs the case in a child process, so that a crash or a hang is reported like any other fault."""
    if "--in-process" in sys.argv:
        return _attempt(sys.modules["__main__"], request, accepted, may_refuse)
    child = subprocess.Popen([sys.executable, sys.argv[0], "--in-process"], start_new_session=True)
    try:
        status = child.wait(seconds)
    except subprocess.TimeoutExpired:
        print("FAULT: no answer after {:g} seconds".format(seconds))
        return 1
    finally:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    if status not in (GONE, PRESENT, UNAVAILABLE):
        print("FAULT: the process died with status {}".format(status))
    return {GONE: 0, UNAVAILABLE: 2}.get(status, 1)


def _attempt(driver: Any, request: Dict[str, Any], accepted: List[Any], may_refuse: bool) -> int:
    sys.path.append(os.getcwd())
    try:
        print("backend:", driver.describe(request["options"]), flush=True)
    except Exception as error:
        print("Cannot load the backend: {!r}".format(error))
        return UNAVAILABLE
    found = fault(execute(driver, request), accepted, may_refuse)
    print("FAULT: " + found if found else "OK: the backend's answer is right")
    return PRESENT if found else GONE
