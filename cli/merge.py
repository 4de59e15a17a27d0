"""Join the runs of --shard=I/N into one run for each backend.

The exit status is the whole run's: 0 if nothing new was found, 1 if something was, and 3 if a shard is missing,
incomplete or broken. What was found is stored in any case.
"""

from collections.abc import Sequence
from pathlib import Path

from ..reports.merge import merge, shard_sets
from ..reports.records import ResultsError
from ..reports.stored import read_all
from ..reports.summary import run_lines
from ._shared import Parser
from .report import warn

BROKEN = 3  # as in pytest


def main(arguments: Sequence[str]) -> int:
    parser = Parser("merge", __doc__)
    parser.add_argument("shards", nargs="+", type=Path, help="runs, or results folders that hold them")
    parser.add_argument("--results", type=Path, default="results", metavar="DIR", help="for the merged runs")
    given = parser.parse_args(arguments)
    runs = []
    for path in given.shards:
        try:
            found, problems = read_all(path.expanduser())
        except ResultsError as error:
            found, problems = [], [str(error)]
        warn(problems)
        runs += found
    if not (sets := shard_sets(runs)):
        raise ResultsError("None of these is a shard; make shards with convform run --shard=I/N.")
    status = 0
    for shards in sets:
        merged = merge(shards, given.results.expanduser())
        print(*run_lines(merged.run, merged.folder), sep="\n")
        status = max(status, int(bool(merged.run.new_findings)) if merged.run.complete and merged.run.cases else BROKEN)
    return status
