"""Time `convform report` on a year of nightly history for ten backends.

    python -m benchmarks.site_build [--run RUN] [--days 365] [--backends 10]

The history is copies of one real run, by default a fresh smoke run of onnxruntime with known issues off. Each backend
gets a release a month, and each night some findings are missed or fixed. It is timed with every run whole, which
takes a few GB of disk, and again after --keep has thinned it.
"""

import argparse
import json
import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from convform.reports.records import RUN_FILE
from convform.reports.stored import Stored, read

_LIMIT_SECONDS = 30
_CONVFORM = str(Path(sys.executable).with_name("convform"))


def write_history(model: Stored, results: Path, days: int, backends: int) -> None:
    stored, rng = asdict(model.run), random.Random(0)
    bulk = {name: stored.pop(name) for name in ("outcomes", "unsupported", "readings", "precision", "coverage")}
    tail = json.dumps(bulk, indent=1).removeprefix("{")  # encoded once: it is most of a file
    for backend in range(backends):
        fixed_on = {finding["id"]: rng.randrange(1, 4 * days) for finding in stored["findings"]}
        for day in range(days):
            present = [finding for finding in stored["findings"] if day < fixed_on[finding["id"]]]
            run = stored | {
                "backend": stored["backend"] | {"name": f"backend{backend}", "version": f"1.{day // 30}"},
                "started": (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=day)).isoformat(),
                "seed": day,
                "findings": [finding for finding in present if rng.random() < 0.97],
                "replayed": {
                    finding["id"]: {"case": finding["case"], "outcome": "failed" if finding in present else "passed"}
                    for finding in stored["findings"]
                },
            }
            folder = results / f"backend{backend}-{day:04}"
            folder.mkdir(parents=True)
            (folder / RUN_FILE).write_text(f"{json.dumps(run)[:-1]},{tail}", encoding="utf-8")
            if day == days - 1:
                for finding in model.run.findings:
                    for name, path in model.files_of(finding).items():
                        (target := folder / f"{finding.files}/{name}").parent.mkdir(parents=True, exist_ok=True)
                        target.write_bytes(path.read_bytes())


def timed(*arguments: object, until: str = "") -> tuple[float, float]:
    """A command's seconds of wall time and of CPU. It is interrupted at the first line that matches `until`."""
    command, lines = [_CONVFORM, *map(str, arguments)], []
    started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or ():
            lines.append(line)
            if reached := bool(until and re.search(until, line)):
                process.send_signal(signal.SIGINT)
                break
        wall = time.monotonic() - started
        process.communicate()
    if not lines or not (reached if until else process.returncode in (0, 1)) or "Traceback (most" in "".join(lines):
        raise RuntimeError(f"{' '.join(command)} exited with {process.returncode}:\n{''.join(lines[-30:])}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--run", type=Path, help="the run to copy")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--backends", type=int, default=10)
    given, slowest = parser.parse_args(), 0.0
    with tempfile.TemporaryDirectory() as scratch:
        if given.run is None:
            timed("run", "--depth=smoke", "--known=none", f"--results={scratch}/model")
            given.run = next(Path(scratch, "model").iterdir())
        results = Path(scratch, "results")
        write_history(read(given.run), results, given.days, given.backends)
        for state in ("whole", "thinned"):
            if state == "thinned":
                timed("report", results, "--keep=7")
            sizes = [path.stat().st_size for path in results.glob(f"*/{RUN_FILE}")]
            wall, cpu = timed("report", results)
            slowest = max(slowest, wall)
            runs = f"{len(sizes):,} runs of {sum(sizes) / len(sizes) / 1e3:.0f} kB"
            print(f"{state}: {runs}: {wall:.1f} s ({cpu:.1f} s of CPU)", flush=True)
    return int(slowest > _LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
