"""What became of each node of a model, on one backend and across several."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..oracle.rules import RULES
from .summary import one_line

NODES_FILE = "nodes.json"
_WORST_FIRST = ("failed", "known", "not-run", "passed", "inconclusive", "unsupported")


@dataclass
class NodeResult:
    """The nodes and chains that share a case, on one backend."""

    names: list[str]
    case: str  # with the recipe that gave the outcome
    outcome: str
    kind: str = ""
    known: str | None = None
    detail: str = ""
    readings: dict[str, str] = field(default_factory=dict)  # rule -> those that explain the answer, joined by |

    def rank(self) -> int:
        return _WORST_FIRST.index(self.outcome)


@dataclass
class Site:
    names: list[str]
    case: str
    corners: dict[str, dict[str, str]]  # the rules whose readings differ here -> reading -> its result, in words
    results: dict[str, NodeResult] = field(default_factory=dict)  # by backend


def save_nodes(sites: Sequence[Site], unchecked: Mapping[str, list[str]], backend: str, folder: Path) -> None:
    checked = [asdict(site.results[backend]) | {"corners": site.corners} for site in sites if backend in site.results]
    text = json.dumps({"format": 1, "checked": checked, "unchecked": unchecked}, indent=1)
    (folder / NODES_FILE).write_text(text, encoding="utf-8")


def model_lines(sites: Sequence[Site], unchecked: Mapping[str, list[str]], backends: Sequence[str]) -> Iterator[str]:
    """What needs action comes last, where the eye is."""
    reasons: dict[str, list[str]] = defaultdict(list, {reason: list(names) for reason, names in unchecked.items()})
    for site in sites:
        for backend, result in site.results.items():
            if result.outcome in ("unsupported", "inconclusive", "not-run"):
                reasons[f"{result.outcome} on {backend}: {result.detail}"] += site.names
    for reason, names in reasons.items():
        yield from ("", f"NOT CHECKED: {one_line(reason, 500)}", *_named(names))
    for site in sites:
        if site.corners:
            yield from ("", "DIFFERS BETWEEN READINGS", *_named(site.names), *_corner_lines(site))
    for outcome, label in (("known", "KNOWN ISSUE"), ("failed", "NEW FAILURE")):
        for site in sites:
            for backend, result in site.results.items():
                if result.outcome == outcome:
                    yield from ("", f"{label} on {one_line(backend)}: {result.kind}", *_failure_lines(result))
    yield ""
    for backend in backends:
        counts: Counter[str] = Counter()
        for site in sites:
            counts[site.results[backend].outcome if backend in site.results else "not-run"] += len(site.names)
        counts["not checked"] = sum(map(len, unchecked.values()))
        totals = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
        yield f"{one_line(backend)}, by node or chain: {totals}"


def _named(names: Sequence[str]) -> Iterator[str]:
    return (f"  {'node':<10}{one_line(name)}" for name in names)


def _failure_lines(result: NodeResult) -> Iterator[str]:
    yield from _named(result.names)
    for label, text in (("case", result.case), ("issue", result.known), ("detail", result.detail)):
        if text:
            yield f"  {label:<10}{one_line(text, 1000)}"


def _corner_lines(site: Site) -> Iterator[str]:
    yield f"  {'case':<10}{one_line(site.case, 1000)}"
    for rule, results in site.corners.items():
        yield f"  {'rule':<10}{rule}: {RULES[rule].text}"
        yield from (f"  {'reading':<10}{reading}: {result}" for reading, result in results.items())
        for backend, result in site.results.items():
            taken = result.readings.get(rule, "").replace("|", " or ") or f"no reading shown ({result.outcome})"
            yield f"  {'taken':<10}by {one_line(backend)}: {taken}"
