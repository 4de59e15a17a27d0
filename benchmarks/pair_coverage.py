"""The share of valid feature pairs that a standard run's single-operator suites draw.

A pair counts as valid if any of ten times as many cases has it.

python -m benchmarks.pair_coverage [BACKEND [SEED]]
"""

import sys
from collections import defaultdict

from convform.adapters.base import Adapter
from convform.adapters.registry import load_adapter
from convform.oracle.features import features
from convform.oracle.problem import Problem
from convform.reports.coverage import Coverage, levels
from convform.suites.search.chunks import Suite
from convform.suites.test_operators import ATTRIBUTE_BUDGETS, FAST_PATH_BUDGETS

SUITES = (("test_attributes", ATTRIBUTE_BUDGETS, "small"), ("test_fast_paths", FAST_PATH_BUDGETS, "large"))


def add_run(coverage: dict[str, Coverage], adapter: Adapter, seed: int) -> None:
    for suite, budgets, scale in SUITES:
        for chunk in Suite(suite, budgets).chunks(adapter, "standard", seed):
            problems = (Problem(adapter.normalised(case), chunk.dialect) for case in chunk.cases(scale=scale))
            coverage[chunk.subject].add([levels(features(problem)) for problem in problems if not problem.invalid])


def main(backend: str = "onnxruntime", seed: str = "0") -> None:
    adapter, coverage = load_adapter(backend), defaultdict[str, Coverage](Coverage)
    add_run(coverage, adapter, int(seed))
    drawn = {op: (covered.pairs(), covered.counts()["triples"]) for op, covered in coverage.items()}
    for other in range(1, 10):
        add_run(coverage, adapter, int(seed) + other)
    for op, covered in coverage.items():
        (pairs, triples), valid = drawn[op], covered.pairs()
        missed = "; ".join(" with ".join(pair) for pair in sorted(valid - pairs)[:6])
        print(f"{op:<20} pairs {len(pairs)}/{len(valid)}  triples {triples}/{covered.counts()['triples']}  {missed}")
    pairs_drawn, triples_drawn = sum(len(pairs) for pairs, _ in drawn.values()), sum(n for _, n in drawn.values())
    totals = {name: sum(covered.counts()[name] for covered in coverage.values()) for name in ("pairs", "triples")}
    print(f"pairs {pairs_drawn:,} of {totals['pairs']:,}; triples {triples_drawn:,} of {totals['triples']:,}")


if __name__ == "__main__":
    main(*sys.argv[1:])
