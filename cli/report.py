"""Build a static site from the runs in a results folder.

The site works offline, from a file. It holds summary.md for CI and a badge for each backend.
The last line printed is the path of its index.html.
"""

import gc
from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence

from ..reports.history import load_history
from ..reports.records import ResultsError
from ..reports.site.build import build_site
from ..reports.thinning import thin_old_runs
from ._shared import Parser, user_path, warn


def main(arguments: Sequence[str]) -> int:
    parser = Parser("report", __doc__)
    parser.add_argument("results", nargs="?", default="results", help="a results folder (default: results)")
    add_site_options(parser)
    publish(parser.parse_args(arguments))
    return 0


def add_site_options(parser: Parser) -> None:
    parser.add_argument("--site", type=user_path, metavar="DIR", help="default: site, in the results folder")
    parser.add_argument(
        "--keep",
        type=_positive,
        metavar="N",
        help="thin all but each backend's newest N runs to what history needs (default: keep all whole)",
    )


def publish(given: Namespace) -> None:
    results = user_path(given.results)
    if not results.exists():
        raise ResultsError(f"There is no {results}; make a run with convform run, or name the results folder.")
    gc.disable()  # a long history is millions of objects without a cycle, and looking for one doubles the time
    try:
        history = load_history(results)
    finally:
        gc.freeze()
        gc.enable()
    warn(history.problems)
    if not history.columns:
        raise ResultsError(f"No run in {results} can be read.")
    beside = (results if results.is_dir() else results.parent) / "site"
    index = build_site(history, given.site or beside)
    if given.keep:
        warn(thin_old_runs(history, given.keep))
    print(index)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)
