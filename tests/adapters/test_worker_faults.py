"""Whatever a backend does to its process: the right verdict, no stray process, and the run goes on."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from convform.adapters.base import BackendError
from convform.adapters.process import Worker
from convform.adapters.registry import load_adapter
from convform.oracle.notation import format_case
from tests.adapters.rig import BAD, FUNCTIONS, GOOD, PROGRAM, convform, trials


@pytest.mark.parametrize(
    ("backend", "fault", "kind", "words"),
    [
        (FUNCTIONS, "kill", "crash", "signal 9"),
        (FUNCTIONS, "segfault", "crash", "signal 11"),
        (FUNCTIONS, "exit", "crash", "exited with 0: last words"),
        (FUNCTIONS, "hang", "hang", "no answer"),
        (FUNCTIONS, "child", "pass", ""),
        (FUNCTIONS, "child kill", "crash", "signal 9"),
        (FUNCTIONS, "child stop", "hang", "no answer"),
        (FUNCTIONS, "memory", "crash", "MemoryError"),
        (FUNCTIONS, "flood", "pass", ""),
        (FUNCTIONS, "torn kill", "crash", "signal 9"),
        (FUNCTIONS, "torn", "crash", "malformed"),
        (FUNCTIONS, "garbage", "crash", "malformed"),
        (FUNCTIONS, "none", "dtype", ""),
        (FUNCTIONS, "shape-as-list", "dtype", ""),
        (FUNCTIONS, "dates", "dtype", ""),
        (FUNCTIONS, "objects", "dtype", ""),
        (FUNCTIONS, "two", "shape", "2 results"),
        (FUNCTIONS, "big-endian", "pass", ""),
        (PROGRAM, "segfault", "crash", "signal 11"),
        (PROGRAM, "child kill", "crash", "signal 9"),
        (PROGRAM, "child hang", "hang", "no answer"),
        (PROGRAM, "memory", "crash", "MemoryError"),
        (PROGRAM, "print", "crash", "a stray line"),
        (PROGRAM, "past-body", "crash", "malformed"),
        (PROGRAM, "keyless", "crash", "keys answer"),
        (PROGRAM, "null", "dtype", ""),
        (PROGRAM, "mutate", "mutated-input", "x"),
        (PROGRAM, "refuse", "refused", "no"),
        (PROGRAM, "decline", "unsupported", "not today"),
    ],
    ids=lambda value: {FUNCTIONS: "functions", PROGRAM: "exec"}.get(value, value),
)
def test_a_fault_costs_one_case(faults, backend, fault, kind, words):
    faults.set(fault)
    limit = 2 if kind == "hang" else 60
    before, during, after = trials(backend, [GOOD, BAD, GOOD], f"time_limit={limit}", "memory_limit=2")
    assert [trial.verdict.kind for trial in (before, during, after)] == ["pass", kind, "pass"]
    assert words in during.verdict.detail
    assert not faults.strays()


def test_a_worker_that_does_not_read_cannot_block_the_host(faults):
    with Worker(load_adapter(FUNCTIONS)) as worker:
        worker.describe()
        os.kill(int(faults.pids()[0]), signal.SIGSTOP)
        assert worker.ask({"inputs": {"x": np.zeros(2**20)}}, 0.3).failure == "hang"
    assert not faults.strays()


def test_a_crash_on_import_is_no_finding(faults):
    faults.set("import")
    with pytest.raises(BackendError, match=r"cannot start: .*signal 11"):
        trials(FUNCTIONS, [GOOD])


def test_a_hung_worker_ends_when_the_host_is_killed(faults):
    faults.set("child hang")
    script = f"from tests.adapters.rig import *; trials({FUNCTIONS!r}, [BAD], 'time_limit=600')"
    host = subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    while host.poll() is None and not ((faults.folder / "pids").exists() and len(faults.pids()) == 2):
        time.sleep(0.05)
    host.kill()
    assert host.wait() == -signal.SIGKILL
    assert not faults.strays()


def test_a_run_reports_a_crash_and_goes_on(faults):
    faults.set("segfault")
    done = convform("run", f"--backend={FUNCTIONS}", "--depth=smoke", "-k", "attributes", "--results", faults.folder)
    run = json.loads(next(faults.folder.glob("*/run.json")).read_text())
    assert (done.returncode, run["complete"]) == (1, True)
    assert {finding["kind"] for finding in run["findings"]} == {"crash"}
    assert run["cases"] > sum(finding["count"] for finding in run["findings"])
    assert not faults.strays()


def test_a_backend_that_always_crashes_ends_with_one_message(tmp_path):
    body = "    open(__file__ + '.calls', 'a', 1).write('call\\n')\n    os.abort()\n"
    source = "import os\n" + "".join(f"def {name}(x, **rest):\n{body}" for name in ("conv", "pad", "max_pool"))
    (tmp_path / "broken.py").write_text(source)
    done = convform("run", "--backend=broken.py", "-qq", cwd=tmp_path)
    assert done.returncode > 1
    assert "error: The backend broken fails on every case: the worker died of Abort" in done.stdout
    assert len((tmp_path / "broken.py.calls").read_text().split()) < 10


def test_both_ends_of_a_long_log_are_shown(faults):
    faults.set("panic")
    done = convform("replay", format_case(BAD), f"--backend={FUNCTIONS}", "--results", faults.folder)
    [detail] = [line for line in done.stdout.splitlines() if line.startswith("  detail")]
    assert ("the cause" in detail, detail.endswith("the end"), len(detail) < 1100) == (True, True, True)
