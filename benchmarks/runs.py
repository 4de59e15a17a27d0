"""Runs convform as a user does, in a process of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from convform.reports.records import Run, latest_runs


def run_convform(*arguments: str, **environment: str) -> Run:
    """The results folder is fresh, so no earlier finding is replayed."""
    with tempfile.TemporaryDirectory() as results:
        return _run(Path(results), arguments, environment)


def _run(results: Path, arguments: tuple[str, ...], environment: dict[str, str]) -> Run:
    command = [str(Path(sys.executable).with_name("convform")), "run", f"--results={results}", *arguments]
    finished = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    if finished.returncode > 1:
        output = finished.stdout[-3000:] + finished.stderr
        raise RuntimeError(f"{' '.join(command)} exited with {finished.returncode}:\n{output}")
    return latest_runs(results)[0]
