"""List regressions, fixes and changed readings between two runs.

Exits with 1 on a regression. A finding is fixed only if NEW replayed its case and that passed; a run replays the
findings of the earlier runs in its own results folder.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..reports.diff import Change, by_heading, compare
from ..reports.markdown import change_lines, code
from ..reports.records import ResultsError
from ..reports.stored import Stored, narrowing, read, scope
from ..reports.summary import counted, one_line
from ._shared import RUN_HELP, Parser, readable_runs, user_path


def main(arguments: Sequence[str]) -> int:
    parser = Parser("diff", __doc__)
    for name in ("old", "new"):
        parser.add_argument(name, type=user_path, help=RUN_HELP)
    parser.add_argument("--markdown", action="store_true", help="write Markdown, for a CI summary or a comment")
    given = parser.parse_args(arguments)
    olds, news = _latest(given.old), _latest(given.new)
    pairs = [(olds[0], news[0])] if len(olds) == len(news) == 1 else list(_paired(olds, news))
    if not pairs:
        raise ResultsError(f"{given.old} and {given.new} have no backend in common; name two runs instead.")
    regressions = 0
    for old, new in pairs:
        changes = compare(old.run, new.run)
        regressions += sum(change.kind == "regression" for change in changes)
        heading = f"{_described(old)} -> {_described(new)}"
        lines = list(change_lines(changes) if given.markdown else _lines(changes)) or ["No change."]
        print(f"### {code(heading)}" if given.markdown else heading, *lines, "", sep="\n")
    if alone := {stored.name for stored in olds + news} - {stored.name for pair in pairs for stored in pair}:
        names = ", ".join(map(code if given.markdown else one_line, sorted(alone)))
        print(f"Run on one side only, so not compared: {names}\n")
    print(f"{counted(regressions, 'regression')}.")
    return int(regressions > 0)


def _latest(path: Path) -> list[Stored]:
    """The newest run of each release, oldest first. A narrowed run does not displace one that asked everything."""
    runs = readable_runs(path, thin=True)
    broad = {stored.name for stored in runs if not narrowing(stored.run)}
    newest = {stored.release: stored for stored in runs if stored.name not in broad or not narrowing(stored.run)}
    return [read(stored.file) for stored in sorted(newest.values(), key=runs.index)]


def _paired(olds: list[Stored], news: list[Stored]) -> Iterator[tuple[Stored, Stored]]:
    """Each backend's latest run against the same release, or else against the latest of any."""
    newest = {stored.name: stored for stored in news}
    for new in news:
        same_name = [old for old in olds if old.name == new.name]
        same_release = [old for old in same_name if old.release == new.release]
        if candidates := same_release or (same_name if new is newest[new.name] else []):
            yield max(reversed(candidates), key=lambda old: not old.run.error), new


def _described(stored: Stored) -> str:
    about = ", ".join(filter(None, (f"seed {stored.run.seed}", stored.run.depth, scope(stored.run))))
    return one_line(f"{stored.name} {stored.version} ({about})")


def _lines(changes: list[Change]) -> Iterator[str]:
    for heading, group in by_heading(changes).items():
        yield f"\n{heading} ({len(group)}):"
        for change in group:
            yield f"  {one_line(change.subject)}: {one_line(change.note)}"
            if change.finding:
                yield f"    {one_line(change.finding.case, 2000)}"
