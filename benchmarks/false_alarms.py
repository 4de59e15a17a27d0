"""Findings against legal implementations, of which there should be none.

python -m benchmarks.false_alarms [CASES [FIRST_SEED]]
"""

import sys
from itertools import count

from convform.reports.records import Run

from .planted.registry import all_variants
from .runs import run_convform

DECLARATIONS = {"fft": "transform=on", "flushed subnormals": "flush_subnormals=on"}


def report(label: str, run: Run) -> None:
    print(f"{label}: {run.cases:,} cases, {len(run.findings)} findings", flush=True)
    for finding in run.findings:
        print(f"  {finding.kind}: {finding.case}", flush=True)


def main(wanted: int = 1_000_000, first_seed: int = 0) -> None:
    runs = []
    for name, variant in all_variants().items():
        if variant.declares:
            option = f"--backend-option={DECLARATIONS[variant.declares]}"
            runs.append(run_convform("--backend=onnx:benchmarks.planted.backend", option, PLANTED=name))
            report(name, runs[-1])
    for seed in count(first_seed):
        if sum(run.cases for run in runs) >= wanted:
            break
        runs.append(run_convform("--backend=onnx:benchmarks.planted.any_legal", f"--seed={seed}"))
        report(f"every other variant, seed {seed}", runs[-1])
    print(f"{sum(len(run.findings) for run in runs)} findings in {sum(run.cases for run in runs):,} cases")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
