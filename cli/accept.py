"""Draft known issues for a run's new findings.

The drafts go to standard output:  convform accept results >> known-issues.toml
Later runs take them with --known=known-issues.toml. That replaces the issues shipped with the adapter, so if the
run used those, they are printed too.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from ..adapters.base import KNOWN
from ..reports.accept import drafts
from ..reports.records import latest_runs, slug
from ._shared import Parser


def main(arguments: Sequence[str]) -> int:
    parser = Parser("accept", __doc__)
    parser.add_argument("run", type=Path, help="a run's folder or run.json, or a results folder for its latest runs")
    for run in latest_runs(parser.parse_args(arguments).run):
        shipped = KNOWN / f"{slug(run.backend['name'])}.toml"
        if "known" not in run.selection and shipped.exists():
            text = shipped.read_text(encoding="utf-8")
            print(text[text.find("[[issue]]") :] if "[[issue]]" in text else "")
        print(drafts(run))
        print(f"{run.backend['name']}: drafted {len(run.new_findings)} known issues.", file=sys.stderr)
    return 0
