"""How many planted faults convform catches, how soon, and how well it explains them.

Each fault runs with --op set to the operators that it touches. Those are the same cases as in a full run.

python -m benchmarks.planted_faults [--seed N] [--depth DEPTH ...] [--first] [FAULT ...]
"""

import argparse
import re
from collections import defaultdict
from statistics import mean, median

from convform.reports.records import Run

from .planted import node_tests
from .planted.registry import Fault, all_faults
from .runs import run_convform

MODULE = "onnx:benchmarks.planted.backend"
GRADIENT_ADAPTER = "benchmarks/planted/gradient_adapter.py"


def hunt(name: str, fault: type[Fault], depth: str, seed: int, first: bool) -> Run:
    backend = GRADIENT_ADAPTER if fault.category == "gradients" else MODULE
    ops = [f"--op={op}" for op in fault.ops] + ["--exitfirst"] * first
    return run_convform(f"--backend={backend}", f"--depth={depth}", f"--seed={seed}", *ops, PLANTED=name)


def describe(name: str, fault: type[Fault], depth: str, run: Run) -> None:
    failing = sum(finding.count for finding in run.findings)
    print(f"{name} at {depth} depth: {f'caught by {failing} cases' if failing else 'MISSED'}. {fault.__doc__}")
    for finding in run.findings:
        print(
            f"    {finding.kind}: {finding.case}\n        {finding.diagnosis}; only with {', '.join(finding.only_with)}"
        )


def summarise(label: str, runs: list[Run]) -> None:
    caught = [run for run in runs if run.findings]
    print(f"{label}: caught {len(caught)} of {len(runs)}")
    if caught:
        for unit in ("cases", "seconds"):
            firsts = [min(finding.first_seen_after[unit] for finding in run.findings) for run in caught]
            print(f"    {unit} to first detection: median {median(firsts):,.1f}, most {max(firsts):,.1f}")
    if caught and all(run.complete for run in caught):
        per_operator = [len(run.findings) / len({finding.ops[-1] for finding in run.findings}) for run in caught]
        print(f"    findings an operator: one for {per_operator.count(1)} faults, mean {mean(per_operator):.2f}")
        print(f"    with a misreading: {sum(any(finding.misreading for finding in run.findings) for run in caught)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "faults", nargs="*", help="names, or the files in planted/faults that hold them; all by default"
    )
    parser.add_argument("--depth", action="append")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", action="store_true", help="end each run after the first chunk with a finding")
    given = parser.parse_args()
    groups: dict[str, list[Run]] = defaultdict(list)
    faults = {
        name: fault
        for name, fault in all_faults().items()
        if not given.faults or {name, fault.__module__.rpartition(".")[2]} & set(given.faults)
    }
    for depth in given.depth or ("smoke", "standard"):
        for name, fault in faults.items():
            run = hunt(name, fault, depth, given.seed, given.first)
            describe(name, fault, depth, run)
            blind = re.search(r"(\w+)_try", fault.__module__)
            groups[f"{f'{blind[1]} blind' if blind else 'development'} set, {depth}"].append(run)
    for label, runs in groups.items():
        summarise(label, runs)
    noticed = node_tests.noticed()
    print(f"ONNX's node tests: caught {sum(bool(noticed.get(name)) for name in faults)} of {len(faults)}")


if __name__ == "__main__":
    main()
