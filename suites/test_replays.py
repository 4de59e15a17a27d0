"""Particular cases: the user's, earlier findings', and known issues' witnesses. They run before the search."""

from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from convform.suites.options import Options
from convform.suites.search.chunks import Chunk
from convform.suites.search.hunt import Hunt


def test_given_cases(chunk: Chunk, hunt: Hunt, options: Options) -> None:
    hunt.search(options.cases)


def test_earlier_findings(chunk: Chunk, hunt: Hunt, options: Options) -> None:
    witnessed = {issue.id for issue in hunt.known}
    for finding in options.earlier[chunk.adapter.name]:
        if finding.id in witnessed:
            continue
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
