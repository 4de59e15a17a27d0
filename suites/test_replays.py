"""Particular cases: the user's, earlier findings', and known issues' witnesses. They run before the search."""

from itertools import islice

from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from convform.reports.records import earlier_runs
from convform.suites.options import Options
from convform.suites.search.chunks import Chunk
from convform.suites.search.hunt import Hunt

RUNS_REMEMBERED = 10


def test_given_cases(chunk: Chunk, hunt: Hunt, options: Options) -> None:
    hunt.search(options.cases)


def test_earlier_findings(chunk: Chunk, hunt: Hunt, options: Options) -> None:
    runs = list(
        islice((run for run in earlier_runs(options.results, chunk.adapter.name) if run.findings), RUNS_REMEMBERED)
    )
    witnessed = {issue.id for issue in hunt.known}
    newest = {finding.id: finding for run in reversed(runs) for finding in run.findings if finding.id not in witnessed}
    for finding in newest.values():
        try:
            case = parse_case(finding.case)
            Problem(case, chunk.dialect).require_affordable()
        except ValueError:
            continue  # a damaged record must not stop today's run
        if options.selects(case.ops):
            hunt.replay(finding, case)


def test_known_issues(chunk: Chunk, hunt: Hunt, options: Options) -> None:
    for issue in hunt.known:
        if options.selects(issue.witness.ops):
            hunt.check_witness(issue)
