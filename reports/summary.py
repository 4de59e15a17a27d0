"""Runs and findings as text for a terminal, a comment or a bug report."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..oracle.judge import FATAL
from ..oracle.rules import RULES
from .records import OUTCOMES, RUN_FILE, Evidence, Finding, Run, judged

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SHOWN_VALUES = 12
_SHOWN_REASONS = 8
_LAST_WORDS = 1500  # room for all that is kept of a dead worker's log
_FAULTS = {
    **{kind: f"returns a wrong {kind}" for kind in ("shape", "dtype", "value")},
    "precision": "is not precise enough",
    "refused": "refuses a valid case",
    "accepted-invalid": "accepts an invalid case",
    "mutated-input": "changes its input",
    "nondeterministic": "gives different answers",
    "crash": "crashes",
    "hang": "hangs",
}


def one_line(text: str, limit: int = 300) -> str:
    """A backend's text with no line breaks or terminal escapes. A long message keeps both its ends."""
    line = " ".join(_COLOUR.sub("", text).split())
    if not line.isprintable():
        line = "".join(character if character.isprintable() else "?" for character in line)
    return line if len(line) <= limit else f"{line[: limit // 3]} ... {line[-2 * limit // 3 :]}"


def title(finding: Finding) -> str:
    """The best single line about a finding."""
    subject = "+".join(finding.ops)
    if finding.summary or finding.misreading:
        return one_line(finding.summary or f"{subject} equals the oracle with {finding.misreading}")
    condition = f" ({', '.join(finding.only_with)})" if finding.only_with else ""
    return one_line(f"{subject} {_FAULTS.get(finding.kind, finding.kind)}{condition}", 200)


def finding_lines(finding: Finding) -> Iterator[str]:
    def labelled(label: str, text: str) -> Iterator[str]:
        if text:
            yield f"{label:<10}{text}"

    yield from labelled("case", finding.case)
    yield from labelled("summary", one_line(finding.summary))
    yield from labelled("diagnosis", finding.diagnosis or "")
    yield from labelled("only with", ", ".join(finding.only_with))
    yield from labelled("rule", f"{finding.rule}: {RULES[finding.rule].text}" if finding.rule in RULES else "")
    if finding.evidence:
        expected, got = _side_by_side(finding.evidence)
        yield from labelled("expected", expected)
        yield from labelled("got", got)
    yield from labelled("detail", one_line(finding.detail, _LAST_WORDS if finding.kind in FATAL else 300))
    yield from labelled("note", "the adapter composed several of the backend's operators" * finding.composed)
    yield from labelled("upstream", one_line(finding.link))


def _side_by_side(evidence: Evidence) -> tuple[str, str]:
    """The values around the first wrong one, in aligned columns. Wrong ones are starred."""
    first = max(min(evidence.wrong, default=0) - _SHOWN_VALUES // 2, 0)
    got = [f"*{value}" if position in evidence.wrong else value for position, value in enumerate(evidence.got)]
    rows = [
        [one_line(value, 40) for value in values[first : first + _SHOWN_VALUES]] for values in (evidence.expected, got)
    ]
    widths = [max(len(row[column]) for row in rows if column < len(row)) for column in range(max(map(len, rows)))]
    types = [one_line(text) for text in (evidence.expected_type, evidence.got_type)]
    lead = f"from element {evidence.start + first}: " if evidence.start + first else ""

    def line(tensor: str, row: list[str], total: int) -> str:
        values = " ".join(value.rjust(width) for value, width in zip(row, widths, strict=False))
        more = " ..." if total > first + _SHOWN_VALUES else ""
        return (
            f"{evidence.output} {tensor.ljust(max(map(len, types)))}  {lead}{values}{more}".rstrip() if tensor else ""
        )

    return line(types[0], rows[0], len(evidence.expected)), line(types[1], rows[1], len(got))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _headline(run: Run) -> str:
    new, known = len(run.new_findings), len(run.findings) - len(run.new_findings)
    rate = f" ({run.cases / run.seconds:,.0f} a second)" if run.seconds else ""
    return (
        f"{one_line(run.backend['name'])} {one_line(run.backend['version'])}: {counted(run.cases, 'case')} judged in "
        f"{run.seconds:.0f} s{rate}, {counted(new, 'new finding')}, {known} known"
        + ("" if run.complete else " (incomplete)")
    )


def unsupported_reasons(run: Run) -> list[tuple[str, int]]:
    """Reasons that differ only in opset, rank or a message's tail are counted under the commonest of them."""
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for reason, count in Counter(run.unsupported).most_common():
        counts[examples.setdefault(reason.partition(", opset ")[0][:100], reason)] += count
    return counts.most_common()


def unjudged_operators(run: Run) -> list[str]:
    """The selected operators that the run asked for in vain. Without --op, those that an adapter omits are no news."""
    chosen, counts = run.selection.get("op"), Counter[str]()
    for subject, levels in run.outcomes.items():
        counts.update(dict.fromkeys(subject.split("+"), judged(levels["all"])))
    unjudged = {op for op, count in counts.items() if not count}
    missing = set(run.missing_operators)
    return sorted((unjudged | missing) & set(chosen) if chosen else unjudged - missing)


def run_lines(run: Run, folder: Path) -> Iterator[str]:
    """The closing summary. What needs action comes last, where the eye is."""
    if reasons := unsupported_reasons(run):
        yield "unsupported, with one example of each reason:"
        yield from (f"  {count:>6,}  {one_line(reason, 190)}" for reason, count in reasons[:_SHOWN_REASONS])
    if more := reasons[_SHOWN_REASONS:]:
        yield f"          and {counted(len(more), 'more reason')}, in {RUN_FILE}"
    if known := [finding for finding in run.findings if finding.known]:
        yield "known issues seen:"
        yield from (f"  {finding.count:>6,}  {one_line(finding.id)}" for finding in known)
    for name in run.fixed:
        yield f"fixed: the witness of the known issue {one_line(name)} now passes"
    for finding in run.new_findings:
        yield ""
        yield f"NEW {finding.kind}: {finding.id}, {counted(finding.count, 'failing case')}"
        yield from (f"  {line}" for line in finding_lines(finding))
        if finding.files:
            yield f"  {'repro':<10}python {folder / finding.files / 'repro.py'}"
    yield ""
    yield _headline(run)
    yield ", ".join(f"{run.total(outcome):,} {outcome}" for outcome in OUTCOMES if run.total(outcome)) or "nothing ran"
    if unjudged := unjudged_operators(run):
        yield f"NOT TESTED: no case of {one_line(', '.join(unjudged), 500)} was judged"
    if run.error:
        yield f"error: {one_line(run.error)}"
    yield f"results: {folder / RUN_FILE}"
    if run.new_findings:
        yield f"to record these as known issues: convform accept {folder}"
