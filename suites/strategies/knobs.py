"""Many small choices in one draw. A draw costs Hypothesis more than the judge needs for a whole small case."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

from hypothesis import strategies as st

Choice = TypeVar("Choice")


def knobs(**choices: Sequence[Any]) -> st.SearchStrategy[SimpleNamespace]:
    """One choice from each sequence, by name. Repeat a choice to weight it; each shrinks toward its first."""

    def chosen(drawn: bytes) -> SimpleNamespace:
        pairs = zip(choices.items(), drawn, strict=True)
        return SimpleNamespace(**{name: options[byte % len(options)] for (name, options), byte in pairs})

    return st.binary(min_size=len(choices), max_size=len(choices)).map(chosen)


def weighted(weights: dict[Choice, int]) -> list[Choice]:
    return [choice for choice, weight in weights.items() for _ in range(weight)]


def one_in(chances: int) -> list[bool]:
    return [False] * (chances - 1) + [True]


def pick(options: Sequence[Choice], number: int) -> Choice:
    """For choices that are not known until other knobs are: `number` is a knob over ANY."""
    return options[number % len(options)]


ANY = range(256)
