"""Markdown for a CI summary and for an upstream bug report. Text from a backend only ever appears as code."""

import re
from collections.abc import Iterator

from .diff import Change, by_heading
from .history import Column, History
from .standing import percent
from .stored import scope
from .summary import finding_lines, one_line, title
from .tracks import Track

_LISTED = 15  # a CI summary has a size limit, and a reader has less patience


def code(text: str) -> str:
    text = one_line(text)
    ticks = "`" * (_longest_ticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def block(text: str, language: str = "text") -> str:
    fence = "`" * max(_longest_ticks(text) + 1, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _row(*cells: object) -> str:
    # A table is split at pipes before code is recognised, and a backslash before one could undo its escape.
    return "| " + " | ".join(re.sub(r"(\\*)\|", r"\1\1\\|", str(cell)) for cell in cells) + " |"


def summary(history: History) -> str:
    lines = [
        "## convform",
        "",
        _row("Backend", "Standing", "Passed", "Failed", "Known", "Unsupported", "Not run", "New findings", "Run"),
        _row("---", *["---:"] * 7, "---"),
    ]
    for column in history.columns:
        run = column.shown.run
        totals = (f"{run.total(outcome):,}" for outcome in ("passed", "failed", "known", "unsupported", "not-run"))
        standing = percent(column.standing.get("passed", 0)) if column.standing else "none"
        about = code(f"{column.shown.started:%Y-%m-%d}, {scope(run) or run.depth}, seed {run.seed}")
        status = "**broken**" if column.broken else standing
        lines.append(_row(code(column.label), status, *totals, column.count("new"), about))
    for column in history.columns:
        if news := list(_news(column)):
            lines += ["", f"### {code(column.label)}", *news]
    if history.problems:
        lines += _listed("Runs that could not be read", [code(problem) for problem in history.problems])
    return "\n".join(lines) + "\n"


def _news(column: Column) -> Iterator[str]:
    if column.broken:
        yield from ("", f"**Broken:** {code(column.broken.run.error or '')}")
    yield from change_lines(column.changes)
    told = {change.subject for change in column.changes}
    if untold := [track.finding for track in column.tracks if track.state == "new" and track.finding.id not in told]:
        yield from _listed("Findings that are not known issues", [f"{code(title(f))}: {code(f.case)}" for f in untold])


def change_lines(changes: list[Change]) -> Iterator[str]:
    for heading, group in by_heading(changes).items():
        yield from _listed(heading, [f"{code(change.subject)}: {code(change.note)}" for change in group])


def _listed(heading: str, items: list[str]) -> list[str]:
    more = [f"- and {len(items) - _LISTED} more"] if items[_LISTED:] else []
    return ["", f"**{heading}** ({len(items)})", "", *(f"- {item}" for item in items[:_LISTED]), *more]


def bug_report(track: Track, repro: str) -> str:
    finding, backend = track.finding, track.source.run.backend
    facts = {name: value for name, value in backend.items() if name not in ("name", "version", "dialect", "options")}
    facts |= backend.get("options", {})
    parts = [
        f"### {code(title(finding))}",
        f"Seen on {code(track.source.name)} {', '.join(map(code, track.versions))}. The smallest case found:",
        block("\n".join(one_line(line, 2000) if not line.isprintable() else line for line in finding_lines(finding))),
        "Environment: " + code(", ".join(f"{name}={value}" for name, value in facts.items())) if facts else "",
    ]
    if repro:
        parts += [
            "This script needs only NumPy and the backend. It exits with 1 while the fault is there.",
            "<details><summary>repro.py</summary>",
            block(repro, "python"),
            "</details>",
        ]
    return "\n\n".join(filter(None, [*parts, f"Found by convform {code(track.source.run.convform)}."])) + "\n"
