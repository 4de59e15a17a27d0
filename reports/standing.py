"""A backend's standing. Its parts are fixed and a missing one scores 0, so declaring less never raises it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from ..oracle.operators import OPERATORS
from .records import OUTCOMES, Run

GRADIENT, STATIC = "gradient=true", "static=true"  # asked only of backends that offer them
ALONE = tuple(op for op in OPERATORS if op != "Mul")  # Mul appears only in a chain
_FOLLOWERS = {
    "Pad": "Pad Slice Conv ConvTranspose ConvInteger QLinearConv MaxPool AveragePool LpPool AveragePool+Mul "
    "GlobalMaxPool GlobalAveragePool GlobalLpPool",
    "Slice": "Conv MaxPool AveragePool",
    "Mul": "Conv MaxPool AveragePool",
    "Conv": "Pad Slice Mul Conv MaxPool AveragePool GlobalAveragePool",
    "ConvTranspose": "Pad Slice Mul",
    "MaxPool": "Pad Slice Mul Conv MaxPool",
    "AveragePool": "Pad Slice Mul Conv AveragePool",
    "LpPool": "Slice",
}
CHAINS = tuple(f"{first}+{rest}" for first, followers in _FOLLOWERS.items() for rest in followers.split())
Shares = dict[str, float]  # by outcome; they add up to 1
_LACKING: Shares = {"unsupported": 1.0}


def lacks(run: Run, subject: str) -> bool:
    return any(op in run.missing_operators for op in subject.split("+"))


def shares(counts: Mapping[str, float]) -> Shares:
    total = sum(counts.values())
    return {outcome: counts[outcome] / total for outcome in OUTCOMES if counts.get(outcome)}


def standing(run: Run) -> Shares:
    """The mean of the outcomes of each operator, of the chains, of the gradients and of the inferred shapes."""
    subjects = (*ALONE, *CHAINS)

    def part(subject: str, level: str) -> Shares:
        levels = run.outcomes.get(subject, {})
        counts = Counter(levels.get(level))
        if level == "all":
            counts -= Counter(levels.get(GRADIENT)) + Counter(levels.get(STATIC))
        return _LACKING if lacks(run, subject) else shares(counts)

    operators = [part(op, "all") or {"not-run": 1.0} for op in ALONE]
    groups = ((CHAINS, "all"), (subjects, GRADIENT), (ALONE, STATIC))
    return _mean([*operators, *(_mean(part(subject, level) for subject in group) for group, level in groups)])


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
