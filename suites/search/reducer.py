"""Shrinks a failing case, and learns from the steps that fail to what the fault needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...oracle.case import Case
from ...oracle.features import FEATURES
from ...oracle.notation import format_case
from ...oracle.problem import Problem
from ...reports.conditions import condition_for, matches
from .simpler import simpler_cases
from .trial import Trial

_STEPS = {"crash": 150, "hang": 80}
_USUAL_STEPS = 600
_HASTE_ON_HANGS = 20
_OTHER_SEEDS = 3
_ORDINARY_DATA = ("exact", "dense", "negative", "sparse", "width", "long", "spread")  # a fault on one shows on others
_LUCK_FREE = ("ramp", "long")


@dataclass(frozen=True)
class Reduction:
    trial: Trial
    needs: dict[str, Any]  # the features whose loss made the smallest case pass, with their values
    trail: Sequence[Trial] = ()  # the larger cases that failed on the way


def reduce(trial: Trial, is_same_fault: Callable[[Trial], bool]) -> Reduction:
    """Keep each step after which the case breaks the same rule, if any, and `is_same_fault` holds."""
    referee, kind = trial.referee, trial.verdict.kind
    steps = _STEPS.get(kind, _USUAL_STEPS) * min(max(referee.adapter.budget * 4, 0.15), 1)
    tried: dict[str, Trial | None] = {format_case(trial.case): None}
    breaks = trial.features["invalid"]

    def attempt(case: Case) -> Trial | None:
        nonlocal steps
        key = format_case(case)
        if key not in tried and steps > 0:
            invalid = Problem(case, referee.adapter.dialect).invalid
            tried[key] = None
            if (invalid.rule if invalid else "") == breaks:
                tried[key] = referee.trial(case, haste=_HASTE_ON_HANGS if kind == "hang" else 1)
                steps -= 1
        return tried.get(key)

    def still_failing(case: Case, luck: bool) -> Trial | None:
        # A fault that needs particular data can hide when a new shape deals other data.
        for seed in (case.seed, *range(1, 1 + _OTHER_SEEDS * luck)):
            other = attempt(replace(case, seed=seed))
            if other is None or other.verdict.failed:
                return other if other is not None and is_same_fault(other) else None
        return None

    position, stalled, trail = 0, 0, list[Trial]()
    candidates = list(simpler_cases(trial.problem))
    while stalled < len(candidates):
        candidate = candidates[position % len(candidates)]
        luck = candidate.recipe not in _LUCK_FREE and candidate.seed == trial.case.seed and kind not in _STEPS
        smaller = still_failing(candidate, luck and trial.features["elements"] < 300)
        if smaller and _corners(smaller) <= _corners(trial):
            tried[format_case(smaller.case)] = None
            trail.append(trial)
            trial, stalled, candidates = smaller, 0, list(simpler_cases(smaller.problem))
        else:
            position, stalled = position + 1, stalled + 1
    stepped = filter(None, (tried.get(format_case(case)) for case in candidates))
    passing = [other for other in stepped if other.verdict.kind == "pass"]
    # In a longer chain, another node's features stood in for this one's.
    return Reduction(
        trial, _needs(trial, passing, [other for other in trail if other.case.ops == trial.case.ops]), trail
    )


def _corners(trial: Trial) -> set[str]:
    """What makes a case odd. Shrinking must not add to it: the fault would look like a matter of opinion."""
    return {*trial.problem.rules, *(name for name in ("empty_window", "empty_output") if trial.features.get(name))}


def _needs(trial: Trial, passing: list[Trial], failing: list[Trial]) -> dict[str, Any]:
    def is_lost(name: str, value: Any, other: Trial) -> bool:
        return not matches({name: condition_for(name, value)}, other.features)

    return {
        name: value
        for name, value in trial.features.items()
        if name not in ("op", "rule", "chain")
        and not (name == "recipe" and value in _ORDINARY_DATA)
        and value != FEATURES[name].plain
        and any(is_lost(name, value, other) for other in passing)
        # A feature that came about only on the way down is no part of the fault.
        and not any(is_lost(name, value, other) for other in failing)
    }
