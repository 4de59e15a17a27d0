"""A backend's standing. Its parts are fixed and a missing one scores 0, so declaring less never raises it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..oracle.operators import OPERATORS
from .records import OUTCOMES, Counts, Run

GRADIENT = "gradient=true"
ALONE = tuple(op for op in OPERATORS if op != "Mul")  # Mul appears only in a chain
CHAINS = (
    *(f"Pad+{op}" for op in ("Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "Pad", "Slice")),
    *(f"Pad+{scope}{op}Pool" for scope in ("", "Global") for op in ("Max", "Average", "Lp")),
    *(f"{op}+Slice" for op in ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool")),
    *("Slice+Conv", "Pad+AveragePool+Mul", "Conv+Mul", "ConvTranspose+Mul"),
)
Shares = dict[str, float]  # by outcome; they add up to 1
_LACKING: Shares = {"unsupported": 1.0}


def lacks(run: Run, subject: str) -> bool:
    return any(op in run.missing_operators for op in subject.split("+"))


def shares(counts: Mapping[str, float]) -> Shares:
    total = sum(counts.values())
    return {outcome: counts[outcome] / total for outcome in OUTCOMES if counts.get(outcome)}


def standing(run: Run) -> Shares:
    """The mean, over each operator, the chains together and the gradients together, of its cases' outcomes."""
    forward: dict[str, Shares] = {}
    backward: list[Shares] = []
    for subject in (*ALONE, *CHAINS):
        levels = run.outcomes.get(subject, {})
        gradients: Counts = levels.get(GRADIENT, {})
        own = {outcome: max(count - gradients.get(outcome, 0), 0) for outcome, count in levels.get("all", {}).items()}
        missing = lacks(run, subject)
        forward[subject] = _LACKING if missing else shares(own)
        backward.append(_LACKING if missing else shares(gradients))
    operators = [forward[op] or {"not-run": 1.0} for op in ALONE]
    return _mean([*operators, _mean(forward[chain] for chain in CHAINS), _mean(backward)])


def _mean(parts: Iterable[Shares]) -> Shares:
    """A part with no case, which a small budget can cause, is left out."""
    total: Shares = defaultdict(float)
    for part in parts:
        for outcome, share in part.items():
            total[outcome] += share
    return shares(total) or _LACKING


def percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return "100%" if share > 1 - 1e-9 else f"{int(share * 1000 + 1e-6) / 10:.1f}%"
