"""What a passing trial shows besides that it passed: the readings taken, and how precise the backend is."""

from collections.abc import Iterator

import numpy as np

from ...oracle.compare import numbers
from ...oracle.dtypes import FLOATS, float_format
from ...oracle.judge import readings_shown
from ...oracle.rules import RULES
from ...reports.tally import ChunkRecord
from .trial import Trial

_SAMPLE = 4  # comparing with every reading is slow, so a default reading is confirmed on one case in so many


def measure(trial: Trial, record: ChunkRecord) -> None:
    case, matched = trial.case, trial.verdict.alternative
    if matched is None or len(case.nodes) > 1:
        return
    subject, dialect = f"{case.ops[0]} {case.dtype}", trial.problem.dialect
    open_rules = any(RULES[rule].allowed[dialect][1:] for rule in matched.readings)
    if open_rules and (case.seed % _SAMPLE == 0 or matched is not next(iter(trial.expectation))):
        shown = readings_shown(trial.expectation, trial.outcome)
        record.readings += [(rule, subject, "|".join(readings)) for rule, readings in shown.items()]
    if case.recipe in ("dense", "sparse", "width", "long") and case.dtype in FLOATS and not case.static:
        record.precision += [(subject, name, value) for name, value in _precision(trial)]


def _precision(trial: Trial) -> Iterator[tuple[str, float]]:
    assert trial.verdict.alternative is not None
    case, expected = trial.case, next(iter(trial.verdict.alternative.expected), {})
    if "low" not in expected or "unchecked" in expected:
        return
    got, value = numbers(trial.outcome.results[0]).astype(np.float64), expected["value"]
    usable = np.isfinite(got) & np.isfinite(value) & (expected["high"] > value)
    if not usable.any():
        return
    error = np.abs(got[usable] - value[usable])
    yield "error_over_bound", round(float((error / (expected["high"] - value)[usable]).max()), 4)
    # Only a plain sum of products shows how its factors were read and how it was kept.
    if case.ops[0] not in ("Conv", "ConvTranspose") or "b" in trial.problem.arrays.named():
        return
    if trial.expectation.arithmetic.transform:
        return
    if case.recipe == "sparse" and case.ops[0] == "Conv":
        # One product, of which the output's own rounding costs up to a bit.
        relative = float((error / np.maximum(np.abs(value[usable]), 1)).max())
        yield "input_bits", min(float_format(case.dtype).bits, int(-np.log2(relative)) + 1 if relative else 64)
    if case.recipe == "width" and trial.problem.terms >= 16:
        rounded_once = np.array_equal(got, value.astype(case.dtype).astype(np.float64))
        yield "wide_sums" if rounded_once else "narrow_sums", 1
