"""The unit of work: one backend, one suite, one subject, and a stable seed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from hypothesis import strategies as st

from ...adapters.base import Adapter, Unsupported
from ...oracle.case import Case
from ...oracle.features import features
from ...oracle.problem import Problem
from ...reports.coverage import covering, levels
from ..strategies import cases
from .provider import generate, stable_hash

DEPTHS = {"smoke": 0.12, "standard": 1.0, "nightly": 20.0}
_CHUNK = 1000
_SLOW = 0.25  # below this budget, cases are dear enough to be worth choosing
_CANDIDATES = 8


@dataclass(frozen=True)
class Chunk:
    adapter: Adapter
    suite: str
    subject: str  # an operator, or a chain such as Pad+Conv
    depth: str
    run_seed: int
    start: int  # among the subject's cases
    count: int
    only: tuple[str, ...] = ()  # if there are any, it keeps only the cases with one of these operators

    @property
    def id(self) -> str:
        return f"{self.adapter.name}-{self.subject}-{self.start // _CHUNK}" if self.subject else self.adapter.name

    @property
    def ops(self) -> tuple[str, ...]:
        return tuple(self.subject.split("+"))

    @property
    def dialect(self) -> str:
        return self.adapter.dialect

    @property
    def extra_dtypes(self) -> tuple[str, ...]:
        """The types beyond the dialect's that the backend has for every operator of the subject."""
        more = [self.adapter.extra_dtypes.get(op, ()) for op in self.ops]
        return tuple(name for name in more[0] if all(name in names for names in more))

    def cases(self, *, scale: str = "small", gradients: bool = False) -> list[Case]:
        """This chunk's share of `strategies.cases`."""
        extra = self.extra_dtypes
        return self.draw(cases(*self.ops, dialect=self.dialect, scale=scale, gradients=gradients, extra_dtypes=extra))

    def draw(self, strategy: st.SearchStrategy[Case]) -> list[Case]:
        """This chunk's cases. They depend on the seed and on the chunk's name, never on outcomes or time."""
        return [case for case in self._drawn(strategy) if not self.only or any(op in self.only for op in case.ops)]

    def _drawn(self, strategy: st.SearchStrategy[Case]) -> list[Case]:
        seed = stable_hash(self.run_seed, self.suite, self.subject, self.start)
        if self.adapter.budget >= _SLOW:
            return generate(strategy, self.count, seed)
        candidates = map(self.adapter.normalised, generate(strategy, self.count * _CANDIDATES, seed))
        problems = [Problem(case, self.dialect) for case in candidates]
        problems = [problem for problem in problems if self._translates(problem)] or problems
        return [problems[i].case for i in covering([levels(features(problem)) for problem in problems], self.count)]

    def _translates(self, problem: Problem) -> bool:
        try:
            self.adapter.translate(problem)
        except Unsupported:
            return False
        return True


@dataclass(frozen=True)
class Suite:
    """A test function, with the arguments of its `chunks` marker."""

    name: str
    budgets: Mapping[str, int]  # each subject's number of cases at standard depth on a fast backend
    needs: str = "runs"  # the attribute that an adapter must have set
    dialect: str | None = None  # the only one that it is for
    limit: Callable[[str], int] | None = None  # the number of cases that exist; a fast backend runs them all nightly
    adds: tuple[str, ...] = ()  # operators that its cases have beside the subject's
    least: int = 0  # cases of each subject, however small the budget

    def chunks(self, adapter: Adapter, depth: str, seed: int) -> Iterator[Chunk]:
        if not getattr(adapter, self.needs) or self.dialect not in (None, adapter.dialect):
            return
        for subject, budget in self.budgets.items():
            if all(op in adapter.operators for op in subject.split("+")):
                # A fraction of a case is a chance of one, so a tiny budget is not spent on rare subjects alone.
                chance = stable_hash(seed, self.name, subject) % 1000 / 1000
                total = max(int(budget * DEPTHS[depth] * adapter.budget + chance), self.least)
                if self.limit is not None:
                    every = depth == "nightly" and adapter.budget >= _SLOW
                    total = self.limit(subject) if every else min(total, self.limit(subject))
                for start in range(0, total, _CHUNK):
                    yield Chunk(adapter, self.name, subject, depth, seed, start, min(_CHUNK, total - start))
