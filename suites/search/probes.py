"""What a backend that declares no limits lacks. Its exception types cannot be trusted to say so, so it is asked."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ...oracle.case import Case
from ...oracle.judge import Outcome
from ...oracle.operators import Operator, Pad
from ...oracle.problem import Problem


class Ability(NamedTuple):
    operator: type[Operator]
    rank: int
    dtype: str
    opset: int
    other_dtypes: tuple[tuple[str, str], ...]  # by the node's field
    computed: bool

    def simplest(self) -> Case:
        shape, node = self.operator.simplest(self.rank)
        changes: dict[str, Any] = dict(self.other_dtypes)
        if self.operator is Pad and (self.computed or self.dtype == "float8_e8m0fnu"):  # that type has no zero
            changes["value"] = 1
        nodes = (replace(node, **changes),)
        return Case(dtype=self.dtype, shape=shape, nodes=nodes, opset=self.opset, computed=self.computed)

    def __str__(self) -> str:
        types = " and ".join([self.dtype, *dict(self.other_dtypes).values()])
        what = self.operator.__name__ + " with a computed value" * self.computed
        return f"{what} for {types}, opset {self.opset}, rank {self.rank}"


class Probes:
    def __init__(self, ask: Callable[[Case], Outcome]) -> None:
        self._ask = ask
        self._lacks: dict[Ability, str] = {}

    def known_lack(self, problem: Problem) -> str:
        """Why the case is unsupported, if an earlier probe has shown that it is."""
        return next(filter(None, map(self._lacks.get, _abilities(problem))), "") if self._lacks else ""

    def lack(self, problem: Problem) -> str:
        """Why a case that was refused is unsupported; empty if the backend has all that it needs."""
        for ability in _abilities(problem):
            if ability not in self._lacks:
                self._lacks[ability] = self._probe(ability)
        if reason := self.known_lack(problem):
            return reason
        runs_whole = problem.case.exposed and not self._ask(replace(problem.case, exposed=False)).failure
        return "it refuses to return the result between two nodes" if runs_whole else ""

    def _probe(self, ability: Ability) -> str:
        # With defaults omitted and written out, so that a fault in either does not hide the whole operator.
        for explicit in (False, True):
            outcome = self._ask(replace(ability.simplest(), explicit=explicit))
            if outcome.failure not in ("refused", "unsupported"):
                return ""
        return f"it refuses the simplest {ability}: {' '.join(outcome.message.split())[:200]}"


def _abilities(problem: Problem) -> Iterator[Ability]:
    case = problem.case
    for node, shape in zip(case.nodes, problem.shapes, strict=False):
        others = tuple([item for item in vars(node).items() if item[0] in ("weight_dtype", "result_dtype")])
        computed = case.computed and isinstance(node, Pad)
        yield Ability(type(node), node.spatial_rank(shape), case.dtype, case.opset, others, computed)
