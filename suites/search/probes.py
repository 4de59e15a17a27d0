"""What a backend that declares no limits lacks. Its exception types cannot be trusted to say so, so it is asked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...adapters.process import Ticket, Worker
from ...oracle.case import Case
from ...oracle.operators import Operator, Pad
from ...oracle.problem import Problem


class Ability(NamedTuple):
    operator: type[Operator]
    rank: int
    dtype: str
    opset: int
    other_dtypes: tuple[tuple[str, str], ...]  # by the node's field
    computed: bool

    def simplest(self) -> list[Case]:
        """With defaults omitted and written out, so that a fault in either does not hide the whole operator."""
        shape, node = self.operator.simplest(self.rank)
        changes: dict[str, Any] = dict(self.other_dtypes)
        if self.operator is Pad and (self.computed or self.dtype == "float8_e8m0fnu"):  # that type has no zero
            changes["value"] = 1
        nodes = (replace(node, **changes),)
        case = Case(dtype=self.dtype, shape=shape, nodes=nodes, opset=self.opset, computed=self.computed)
        return [case, replace(case, explicit=True)]

    def __str__(self) -> str:
        types = " and ".join([self.dtype, *dict(self.other_dtypes).values()])
        what = self.operator.__name__ + " with a computed value" * self.computed
        return f"{what} for {types}, opset {self.opset}, rank {self.rank}"


class Probes:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._sent: dict[Ability, list[Ticket]] = {}
        self._lacks: dict[Ability, str] = {}

    def start(self, problem: Problem) -> None:
        """Have the worker begin on what `lack` will need to know of this case."""
        for ability in _abilities(problem):
            if ability not in self._lacks and ability not in self._sent:
                self._sent[ability] = [self._worker.submit_case(case) for case in ability.simplest()]

    def lack(self, problem: Problem) -> str:
        """Why a case that was refused is unsupported; empty if the backend has all that it needs."""
        self.start(problem)
        for ability in _abilities(problem):
            if ability not in self._lacks:
                self._lacks[ability] = self._reason(ability, self._sent.pop(ability))
            if self._lacks[ability]:
                return self._lacks[ability]
        return ""

    def _reason(self, ability: Ability, tickets: Sequence[Ticket]) -> str:
        for position, ticket in enumerate(tickets):
            self._worker.wait(ticket)
            outcome = ticket.outcome or self._worker.ask_case(ability.simplest()[position])  # the ticket was lost
            if outcome.failure not in ("refused", "unsupported"):
                return ""
        return f"it refuses the simplest {ability}: {' '.join(outcome.message.split())[:200]}"


def _abilities(problem: Problem) -> Iterator[Ability]:
    case = problem.case
    for node, shape in zip(case.nodes, problem.shapes, strict=False):
        others = tuple([item for item in vars(node).items() if item[0] in ("weight_dtype", "result_dtype")])
        computed = case.computed and isinstance(node, Pad)
        yield Ability(type(node), node.spatial_rank(shape), case.dtype, case.opset, others, computed)
