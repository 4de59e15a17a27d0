"""Many small choices in one draw. A draw costs Hypothesis more than the judge needs for a whole small case."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

from hypothesis import strategies as st

Choice = TypeVar("Choice")


ANY = range(256)
_BLOCK = 112  # enough for most cases
_BYTES = st.binary(min_size=_BLOCK, max_size=_BLOCK)

Knobs = tuple[tuple[str, list[Any]], ...]


def knobs(**choices: Sequence[Any]) -> Knobs:
    """Named choices. Repeat a choice to weight it; each shrinks toward its first."""
    return tuple((name, [options[byte % len(options)] for byte in ANY]) for name, options in choices.items())


class Dice:
    """Turns knobs, with a byte from Hypothesis for each."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw, self._unused = draw, b""

    def __call__(self, turned: Knobs) -> SimpleNamespace:
        if len(self._unused) < len(turned):
            self._unused = self._draw(_BYTES)
        drawn, self._unused = self._unused, self._unused[len(turned) :]
        return SimpleNamespace(**{name: options[byte] for (name, options), byte in zip(turned, drawn, strict=False)})

    def choice(self, options: Sequence[Choice]) -> Choice:
        return pick(options, self(_ONE).number)


def weighted(weights: dict[Choice, int]) -> list[Choice]:
    return [choice for choice, weight in weights.items() for _ in range(weight)]


def one_in(chances: int) -> list[bool]:
    return [False] * (chances - 1) + [True]


def pick(options: Sequence[Choice], number: int) -> Choice:
    """For choices that are not known until other knobs are: `number` is a knob over ANY."""
    return options[number % len(options)]


_ONE = knobs(number=ANY)
