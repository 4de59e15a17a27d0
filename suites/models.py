"""The nodes of a user's model, each asked of each backend with the recipes that suit it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..oracle.case import Case
from ..oracle.dtypes import FLOATS
from ..oracle.expectation import Alternative
from ..oracle.judge import readings_shown
from ..oracle.notation import format_case
from ..oracle.onnx_import import Survey
from ..oracle.problem import Problem
from ..oracle.readings import agree, by_reading, meaning
from ..reports.known import KnownIssue
from ..reports.nodes import NodeResult, Site
from .search.hunt import Hunt, Settled
from .standalone import Sitting


def recipes_for(case: Case) -> tuple[str, ...]:
    """Exact data shows structure; the others show precision, and padding that leaks into a result."""
    if case.dtype not in FLOATS or not any(word in op for op in case.ops for word in ("Conv", "Average", "Lp")):
        return ("exact", "dense", "negative") if case.dtype[0] != "u" else ("exact", "dense")
    return "exact", "dense", "sparse" if any("Conv" in op for op in case.ops) else "long"


def sites_of(survey: Survey, dialects: Collection[str], seed: int) -> dict[Case, Site]:
    return {
        case: Site(names, format_case(case), _corners(replace(case, recipe="exact", seed=seed), dialects))
        for case, names in survey.cases.items()
    }


def _corners(case: Case, dialects: Collection[str]) -> dict[str, dict[str, str]]:
    problem = Problem(case)
    if not problem.rules and any("Conv" in op for op in case.ops):
        return {}  # on finite data only a convolution's shapes put rules in play, and solving it is dear
    corners = {}
    for rule, answers in by_reading(problem, dialects).items():
        first = next(iter(answers.values()))
        if first.unspecified or not all(agree(first, other) for other in answers.values()):
            corners[rule] = {reading: _in_words(rule, reading, answer) for reading, answer in answers.items()}
    return corners


def _in_words(rule: str, reading: str, answer: Alternative) -> str:
    shape = f"; output shape {list(answer.expected[0]['value'].shape)}" if answer.expected else ""
    return meaning(rule, reading) + shape


def check(sitting: Sitting, sites: dict[Case, Site], recipes: Sequence[str], seed: int, dynamic: bool) -> None:
    """Fill in the backend's result for each site. Failures are shrunk and stored as in any run."""
    adapter = sitting.referee.adapter
    hunt, witnesses = Hunt(sitting.referee, sitting.known), Hunt(sitting.referee, sitting.known)
    with sitting.running() as add:
        try:
            met: set[str | None] = set()
            for case, site in sites.items():  # each apart, so that only its arrays are in memory
                variants = _variants(case, recipes or recipes_for(case), seed, dynamic)
                settled = hunt.settle(variants if adapter.runs else [replace(case, static=True)])
                results = [_result(site, each, sitting.known) for each in settled]
                met.update(result.known for result in results)
                readings = next((result.readings for result in results if result.readings), {})
                site.results[adapter.name] = replace(min(results, key=NodeResult.rank), readings=readings)
            for issue in sitting.known:  # so that a known issue's files hold its small case, not a whole layer
                if issue.id in met:
                    witnesses.check_witness(issue)
        finally:
            add(witnesses)
            add(hunt)


def _variants(case: Case, recipes: Sequence[str], seed: int, dynamic: bool) -> Iterator[Case]:
    for position, recipe in enumerate(dict.fromkeys(recipes)):
        # A model that leaves sizes open is compiled without them, which may select other kernels.
        yield replace(case, recipe=recipe, seed=seed, rerun="shapes" if dynamic and position == 1 else "none")


def _result(site: Site, settled: Settled, known: Sequence[KnownIssue]) -> NodeResult:
    trial, outcome, issue = settled
    verdict = trial.verdict
    result = NodeResult(site.names, format_case(trial.case), outcome, detail=verdict.detail)
    if verdict.failed:
        result.kind = verdict.kind
    elif outcome == "not-run":
        issue = next((issue for issue in known if issue.is_fatal and issue.holds_for(trial.features)), None)
    if issue is not None:
        kind = result.kind or f"{' or '.join(issue.kinds)} (not run)"
        return replace(result, outcome="known", kind=kind, known=issue.id, detail=issue.summary)
    if verdict.kind == "pass" and verdict.alternative and site.corners:
        shown, taken = readings_shown(trial.expectation, trial.outcome), verdict.alternative.readings
        result.readings = {rule: "|".join(shown.get(rule) or [taken[rule]]) for rule in taken}
    return result
