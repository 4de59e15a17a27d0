"""What the tests of adapters share."""

import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from convform.adapters.registry import load_adapters
from convform.adapters.repro import repro_script
from convform.oracle.notation import parse_case
from convform.suites.search.referee import Referee

BACKENDS = Path(__file__).parent / "backends"
FUNCTIONS = str(BACKENDS / "faulty.py")
PROGRAM = "exec:" + shlex.join([sys.executable, str(BACKENDS / "program.py")])
GOOD, BAD = (parse_case(f"float32[1,1,{width}] Slice(crops=[1,0])") for width in (4, 5))


@contextmanager
def started(backend, *options, python=None):
    referee = Referee(load_adapters([backend], options)[0], python)
    with referee.worker:
        yield referee


def trials(backend, cases, *options):
    with started(backend, *options) as referee:
        return list(referee.trials(cases))


def reproduced(trial, folder, python=sys.executable):
    """The finished run of the trial's repro script."""
    script = folder / "repro.py"
    script.write_text(repro_script(trial.referee.adapter, trial.expectation, ""))
    return subprocess.run([python, script], capture_output=True, text=True)


def convform(*arguments, **settings):
    command = [
        sys.executable,
        "-c",
        "import sys; from convform.cli import main; sys.exit(main())",
        *map(str, arguments),
    ]
    return subprocess.run(command, capture_output=True, text=True, **settings)


class Faults:
    """The switch of backends/faulty.py, and the processes that it started."""

    def __init__(self, folder):
        self.folder = folder
        self.set("")

    def set(self, fault):
        (self.folder / "fault").write_text(fault)

    def pids(self):
        return (self.folder / "pids").read_text().split()

    def strays(self):
        for _ in range(100):  # a signal takes a moment to arrive
            listing = subprocess.run(["ps", "-o", "stat=,pid=", "-p", ",".join(self.pids())], capture_output=True)
            if not (alive := [line for line in listing.stdout.splitlines() if not line.strip().startswith(b"Z")]):
                break
            time.sleep(0.1)
        return alive


def interpreter_with(base, folder, *pip_arguments):
    """The Python of a new environment, made by `base`, into which pip has installed these."""
    subprocess.run([base, "-m", "venv", folder], check=True)
    python = str(folder / "bin" / "python")
    subprocess.run([python, "-m", "pip", "install", *pip_arguments], check=True)
    return python
