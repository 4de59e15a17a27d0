"""Join the runs of --shard=I/N into one run for each backend.

The exit status is the whole run's: 0 if nothing new was found, 1 if something was, and 3 if a shard is missing,
incomplete or broken. What was found is stored in any case.
"""

from collections.abc import Sequence

from ..reports.merge import merge, shard_sets
from ..reports.records import ResultsError
from ..reports.summary import run_lines
from . import BROKEN
from ._shared import Parser, readable_runs, user_path, warn


def main(arguments: Sequence[str]) -> int:
    parser = Parser("merge", __doc__)
    parser.add_argument("shards", nargs="+", type=user_path, help="runs, or results folders that hold them")
    parser.add_argument("--results", type=user_path, default="results", metavar="DIR", help="for the merged runs")
    given = parser.parse_args(arguments)
    runs = []
    for path in given.shards:
        try:
            runs += readable_runs(path)
        except ResultsError as error:
            warn([str(error)])
    if not (sets := shard_sets(runs)):
        raise ResultsError("None of these is a shard; make shards with convform run --shard=I/N.")
    status = 0
    for shards in sets:
        merged = merge(shards, given.results)
        print(*run_lines(merged.run, merged.folder), sep="\n")
        status = max(status, int(bool(merged.run.new_findings)) if merged.run.complete and merged.run.cases else BROKEN)
    return status
