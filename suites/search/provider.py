"""Seeded generation. Hypothesis's own provider also draws on constants that it finds in imported modules, so its
cases change with whatever else the process has loaded. This one depends on the seed alone."""

import hashlib
from collections.abc import Sequence
from contextvars import ContextVar
from random import Random
from typing import Any, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

Example = TypeVar("Example")

_RANDOM: ContextVar[Random] = ContextVar("random")
_PER_TEST_CASE = 20  # Hypothesis spends longer on starting a test case than on drawing one example


class SeededProvider(PrimitiveProvider):
    """Uniform choices. The strategies weight their own boundaries, and draw no floats or text."""

    def draw_boolean(self, p: float = 0.5) -> bool:
        return _RANDOM.get().random() < p

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **_: Any) -> int:
        if min_value is None or max_value is None:
            raise NotImplementedError("The seeded provider draws only bounded integers.")
        return _RANDOM.get().randint(min_value, max_value)

    def draw_bytes(self, min_size: int = 0, max_size: int = 0) -> bytes:
        return _RANDOM.get().randbytes(min_size)

    def draw_float(self, **_: Any) -> float:
        raise NotImplementedError("The seeded provider draws no floats.")

    def draw_string(self, *_: Any, **__: Any) -> str:
        raise NotImplementedError("The seeded provider draws no text.")


AVAILABLE_PROVIDERS["convform"] = SeededProvider


def stable_hash(*parts: object) -> int:
    """The same in every process, unlike `hash`. It has 53 bits, which JSON keeps."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 11


def generate(strategy: st.SearchStrategy[Example], count: int, seed: int) -> list[Example]:
    """`count` examples, after the strategy's simplest one."""
    batches: list[Sequence[Example]] = []
    size = min(count, _PER_TEST_CASE)

    @settings(
        backend="convform",
        max_examples=1 + -(-count // size),  # the first test case makes every simplest choice
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
        derandomize=True,
        database=None,
        deadline=None,
    )
    @given(st.tuples(*[strategy] * size))
    def collect(batch: Sequence[Example]) -> None:
        batches.append(batch)

    _RANDOM.set(Random(seed))
    collect()
    return [example for batch in batches for example in batch][size - 1 :][:count]
