"""Why an output is wrong: a misreading that reproduces it, or failing that, where the errors lie."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ...adapters.base import convolves
from ...adapters.options import INPUT_BITS
from ...oracle.case import Case
from ...oracle.compare import numbers, wrong_elements
from ...oracle.expectation import Alternative, Expectation, alternative
from ...oracle.judge import first_mismatch, judge
from ...oracle.problem import Problem
from .misreadings import misreadings
from .trial import Trial

_TOLERANT = {"kernel-exceeds-input": "empty"}  # a backend that misreads a window seldom notices the result
_ALTERNATIVES = 4  # of the legal ones, that a misreading is tried with


def misreading(trials: Sequence[Trial]) -> str:
    """One that reproduces the first trial's output, and most of the others'. A tiny case alone agrees by chance."""
    first, *others = trials
    candidates = list(dict.fromkeys(_reproducing(first)))
    if not candidates:
        return ""
    others += [trial for trial in _tried(first, _enlarged(first.case)) if trial.verdict.failed]
    support = {description: sum(explains(description, other) for other in others) for description in candidates}
    best = [description for description in candidates if support[description] == max(support.values())]
    if support[best[0]] < 0.75 * len(others):
        return ""
    # Of equals, take the one that also foretells what other data gives, be that right or wrong.
    recipes = ("dense", "negative") if best[1:] else ()
    more = _tried(first, [replace(first.case, recipe=recipe, seed=1) for recipe in recipes])
    return max(best, key=lambda description: sum(description in _reproducing(trial, description) for trial in more))


def _enlarged(case: Case) -> list[Case]:
    return [replace(case, shape=(*case.shape[:-1], case.shape[-1] + 2))] if case.shape else []


def _tried(first: Trial, cases: Sequence[Case]) -> list[Trial]:
    problems = (Problem(case, first.problem.dialect) for case in cases)
    trials = first.referee.safe_trials(problem for problem in problems if not problem.invalid)
    return [trial for trial in trials if trial.outcome.results]


def declaration(trial: Trial) -> str:
    """Names the option under which the output would be right, if the backend is meant to compute so."""
    declared, kind = trial.expectation.arithmetic, trial.verdict.kind
    options = {"flush_subnormals=on": replace(declared, flush_subnormals=True)}
    if kind == "precision" and convolves(trial.case):
        for name in ("tf32", "bfloat16"):
            options[f"input_precision={name}"] = replace(declared, input_bits=INPUT_BITS[name])
        options["transform=on"] = replace(declared, transform=True)
    for option, arithmetic in options.items() if kind in ("value", "precision") else ():
        expectation = Expectation(trial.problem, arithmetic, one_reading=trial.referee.one_reading)
        verdict = judge(expectation, trial.outcome)
        # A flush may leave only zeros, of which nothing can be concluded.
        if verdict.kind == "pass" or (option.startswith("flush") and not verdict.failed):
            return f"if the backend is meant to compute so, declare it with --backend-option={option}"
    return ""


def explains(description: str, trial: Trial) -> bool:
    """Whether this misreading gives the backend's output or, if the backend raised, makes the case invalid."""
    if trial.verdict.kind == "refused":
        return any(misread.refusal for _, misread in _misread(trial, description, {}))
    return description in _reproducing(trial, description)


def _reproducing(trial: Trial, only: str = "") -> Iterator[str]:
    results = trial.outcome.repeat or trial.outcome.results
    nearest = trial.verdict.alternative
    if nearest is None or len(results) != len(trial.problem.outputs):
        return
    # A wrong output can lie nearest to a reading that the backend does not take.
    others = [item for item in islice(trial.expectation, _ALTERNATIVES) if item.expected and item is not nearest]
    for legal in (nearest, *others):
        for description, misread in _misread(trial, only, _TOLERANT | legal.readings):
            if misread.expected and first_mismatch(misread.expected, results) is None:
                yield description


def _misread(trial: Trial, only: str, usual: dict[str, str]) -> Iterator[tuple[str, Alternative]]:
    """What the oracle answers under each misreading, or under the one described by `only`."""
    rules = trial.verdict.alternative.readings if trial.verdict.alternative else ()
    for description, arrays, readings in () if trial.problem.invalid else misreadings(trial.problem, rules):
        keeps_outputs = not trial.case.exposed or len(arrays.steps) == len(trial.case.nodes)
        if only in ("", description) and keeps_outputs:
            problem = Problem(trial.case, trial.problem.dialect)
            problem.arrays = arrays
            with np.errstate(all="ignore"):
                misread = alternative(problem, trial.expectation.arithmetic, usual | readings)
            yield description, misread


def location(trial: Trial) -> str:
    """Where the wrong elements lie in the first wrong result."""
    verdict = trial.verdict
    if verdict.kind not in ("value", "precision") or verdict.alternative is None:
        return ""
    position = list(trial.problem.outputs).index(verdict.output)
    got = trial.outcome.results[position]
    wrong = wrong_elements(verdict.alternative.expected[position], got)
    names = ["batch item", "channel"] if wrong.ndim > 2 and verdict.output != "dw" else []
    places = []
    for axis, size in enumerate(wrong.shape):
        hit = np.flatnonzero(wrong.any(axis=tuple(other for other in range(wrong.ndim) if other != axis)))
        if 0 < len(hit) < size:
            places.append(_place(hit.tolist(), size, names[axis] if axis < len(names) else f"axis {axis} position"))
    values = set(map(str, np.unique(numbers(got)[wrong])[:2])) if got.dtype.kind != "O" else set()
    alike = f", each {values.pop()}" if len(values) == 1 and wrong.sum() > 1 else ""
    count = f"{wrong.sum()} of {wrong.size} elements of {verdict.output} wrong{alike}"
    return f"{count}: {'; '.join(places)}" if places else count


def _place(hit: list[int], size: int, name: str) -> str:
    if len(hit) == 1:
        return f"only {name} {hit[0]}" + " (the last)" * (hit[0] == size - 1)
    if hit == list(range(hit[0], size)):
        return f"{name}s from {hit[0]} up"
    return f"{name}s {', '.join(map(str, hit[:6]))}" + ", ..." * (len(hit) > 6)
