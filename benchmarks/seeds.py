"""Standard runs on several seeds: do they stay green, and does the search find each known issue without its witness?

python -m benchmarks.seeds BACKEND SEED ...
"""

import sys
from collections import Counter

from .runs import run_convform


def main(backend: str, *seeds: str) -> None:
    found: Counter[str] = Counter()
    green = 0
    for seed in seeds:
        run = run_convform(f"--backend={backend}", f"--seed={seed}")
        found.update(dict.fromkeys(run.replayed, 0))
        found.update(finding.id for finding in run.findings if finding.known and finding.count > finding.witness)
        green += not run.new_findings
        print(f"{backend}, seed {seed}: {run.cases:,} cases, {len(run.new_findings)} new findings", flush=True)
        for finding in run.new_findings:
            print(f"  {finding.kind}: {finding.case}\n    {finding.diagnosis or finding.detail[:200]}", flush=True)
    always = list(found.values()).count(len(seeds))
    print(f"green on {green} of {len(seeds)} seeds; {always} known issues were found on every seed")
    for issue, count in found.items():
        if count < len(seeds):
            print(f"  {issue}: on {count}")


if __name__ == "__main__":
    main(*sys.argv[1:])
