"""Draft known issues for a run's new findings.

The drafts go to standard output:  convform accept results >> known-issues.toml
Later runs take them with --known=known-issues.toml. That replaces the issues shipped with the adapter, so if the
run used those, they are printed too.
"""

import sys
from collections.abc import Sequence

from ..adapters.registry import backend_names, load_adapter
from ..reports.accept import as_toml, draft_toml
from ..reports.known import KnownIssue, load_known_issues
from ..reports.records import Run, load_run
from ..reports.summary import one_line
from ._shared import RUN_HELP, Parser, readable_runs, user_path


def main(arguments: Sequence[str]) -> int:
    parser = Parser("accept", __doc__)
    parser.add_argument("run", type=user_path, help=RUN_HELP)
    latest = {stored.name: stored for stored in readable_runs(parser.parse_args(arguments).run, thin=True)}
    for name, stored in latest.items():
        run = load_run(stored.file)
        for issue in _shipped(run):
            print(as_toml(issue, name))
        for finding in run.new_findings:
            print(draft_toml(finding, name))
        print(f"{one_line(name)}: drafts written: {len(run.new_findings)}", file=sys.stderr)
    return 0


def _shipped(run: Run) -> list[KnownIssue]:
    """The shipped issues that the run used."""
    name = run.backend["name"]
    path = load_adapter(name).known_issues if name in backend_names() and "known" not in run.selection else None
    return (
        [issue for issue in load_known_issues(path) if issue.applies_to(name, run.backend["version"])] if path else []
    )
