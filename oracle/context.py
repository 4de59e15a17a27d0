"""What an evaluation needs besides its arguments: the readings to take, and the arithmetic to allow for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from .rules import DIALECTS, ERROR, RULES, UNSPECIFIED

LATEST_OPSET = 29


class InvalidArgument(ValueError):
    """The arguments break `rule`, or fall in a corner whose reading is an error."""

    def __init__(self, rule: str, values: str) -> None:
        super().__init__(f"[{rule}] {RULES[rule].text} Got {values}.")
        self.rule = rule


class Unspecified(InvalidArgument):
    """No specification says what these arguments give."""


class Undecidable(Exception):
    """The answer exists, but no useful bound on a backend's error does."""


@dataclass(frozen=True)
class Arithmetic:
    """How a backend says that it computes. The defaults promise no more than the tensor's own type."""

    input_bits: int | None = None  # significand bits read of each factor: 11 for TF32, 8 for bfloat16
    accumulator: str | None = None
    transform: bool = False  # Winograd or FFT
    flush_subnormals: bool = False


@dataclass
class Context:
    dialect: str = "onnx"
    readings: Mapping[str, str] = field(default_factory=dict)  # rules not listed take the dialect's default
    opset: int = LATEST_OPSET
    dtype: str = "float64"
    arithmetic: Arithmetic | None = None  # None asks for the answer alone, without bounds
    lenient: bool = False  # prefer any reading that gives a result to a default that is an error
    taken: dict[str, str] = field(default_factory=dict)  # the corners met so far, in order

    def __post_init__(self) -> None:
        if self.dialect not in DIALECTS:
            raise ValueError(f"Unknown dialect {self.dialect!r}; choose from {', '.join(DIALECTS)}.")
        for rule, reading in self.readings.items():
            if rule not in RULES or reading not in (*RULES[rule].readings, ERROR, UNSPECIFIED):
                raise ValueError(f"{reading!r} is not a reading of a rule named {rule!r}.")

    def reading(self, rule: str, values: str = "") -> str:
        """The reading to take in a corner. Call it only when the corner is in play: each call forks the judge."""
        reading = self.readings.get(rule)
        if reading is None:
            allowed = RULES[rule].allowed[self.dialect]
            reading = allowed[1] if self.lenient and allowed[0] == ERROR and allowed[1:] else allowed[0]
        self.taken[rule] = reading
        if reading == ERROR:
            raise InvalidArgument(rule, values)
        if reading == UNSPECIFIED:
            raise Unspecified(rule, values)
        return reading


def require_name(attribute: str, name: str, names: Collection[str]) -> None:
    if name not in names:
        raise InvalidArgument("known-name", f"{attribute}={name!r}, not one of {', '.join(names)}")


def require_length(attribute: str, values: Collection[int], length: int) -> None:
    if len(values) != length:
        raise InvalidArgument("attribute-length", f"{attribute}={list(values)} where {length} entries are needed")


def require_positive(attribute: str, values: Collection[int]) -> None:
    if min(values, default=1) < 1:
        raise InvalidArgument("positive-attribute", f"{attribute}={list(values)}")
