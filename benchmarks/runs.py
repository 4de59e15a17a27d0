"""Runs convform as a user does, in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

from convform.reports.records import Run, latest_runs


def run_convform(results: Path, *arguments: str, **environment: str) -> Run:
    command = [str(Path(sys.executable).with_name("convform")), "run", f"--results={results}", *arguments]
    finished = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    if finished.returncode > 1:
        raise RuntimeError(
            f"{' '.join(command)} exited with {finished.returncode}:\n{finished.stdout[-3000:]}{finished.stderr}"
        )
    return latest_runs(results)[0]
