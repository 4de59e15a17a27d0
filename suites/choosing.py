"""The cases of a corpus: drawn by the suites themselves, in their own proportions, and chosen to cover pairs."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from math import ceil, prod
from pathlib import Path

from ..adapters.device import Device
from ..oracle.case import Case
from ..oracle.context import Unspecified
from ..oracle.features import features
from ..oracle.onnx_model import Inexpressible, require_expressible
from ..oracle.onnx_schema import NEWEST_OPSET, input_dtypes
from ..oracle.problem import Problem, TooLarge
from ..reports.coverage import Levels, covering, levels
from .search.chunks import Suite
from .search.hunt import identity
from .search.provider import stable_hash

COUNTS = {"smoke": 200, "standard": 2000, "nightly": 20000}
_CANDIDATES = 4  # for each case kept
_ROUNDS = 8  # of drawing, when the limits turn most candidates away


@dataclass(frozen=True)
class Limits:
    ops: Collection[str] = ()
    dtypes: Collection[str] = ()
    opsets: tuple[int, int] = (1, NEWEST_OPSET)
    max_elements: int = 2**16  # in any tensor
    valid_only: bool = False

    def allow(self, subject: str) -> bool:
        ops, opsets = subject.split("+"), range(self.opsets[0], self.opsets[1] + 1)
        shared = (set.intersection(*(set(input_dtypes(op, opset)) for op in ops)) for opset in opsets)
        has_type = any(names & set(self.dtypes or names) for names in shared)
        return has_type and (not self.ops or any(op in self.ops for op in ops))

    def fitted(self, case: Case) -> Problem | None:
        """The case at the nearest allowed opset, if it is within the limits and has an answer that can be judged."""
        if (self.dtypes and case.dtype not in self.dtypes) or (self.ops and not set(case.ops) & set(self.ops)):
            return None
        opset = min(max(case.opset, self.opsets[0]), self.opsets[1])
        runtime = [name for name in case.runtime if opset >= 11 or name not in ("pads", "value")]  # else attributes
        problem = Problem(replace(case, opset=opset, runtime=tuple(runtime)))
        try:
            require_expressible(problem)
            problem.require_affordable()
        except (Inexpressible, TooLarge):
            return None
        weights = (
            node.weight_shape(shape)
            for node, shape in zip(case.nodes, problem.shapes, strict=False)
            if hasattr(node, "weight_shape")
        )
        if max(map(prod, (*problem.shapes, *weights))) > self.max_elements:
            return None
        return None if isinstance(problem.invalid, Unspecified) or (problem.invalid and self.valid_only) else problem


def choose_cases(count: int, seed: int, limits: Limits) -> list[Case]:
    """At most `count`, grouped by subject. Every subject gets one case before any gets two."""
    suites = [(test, suite) for test, suite in _suites() if any(suite.chunks(Device(), "standard", seed))]
    budgets = (Counter(suite.budgets) for _, suite in suites)
    shares = Counter({key: share for key, share in sum(budgets, Counter[str]()).items() if limits.allow(key)})
    wanted = {subject: ceil(_CANDIDATES * count * share / shares.total()) for subject, share in shares.items()}
    pools: dict[str, dict[int, tuple[Case, Levels]]] = defaultdict(dict)
    for turn in range(_ROUNDS):
        short = {subject for subject in shares if len(pools[subject]) < wanted[subject] * 0.7}
        for test, suite in suites:
            scaled = {key: ceil(wanted[key] * own / shares[key]) for key, own in suite.budgets.items() if key in short}
            for chunk in replace(suite, budgets=scaled).chunks(Device(), "standard", stable_hash(seed, turn)):
                test(chunk, drawn := _Drawn())
                for problem in filter(None, (limits.fitted(chunk.adapter.normalised(case)) for case in drawn.cases)):
                    row = (*levels(features(problem)), f"suite={suite.name}")
                    pools[chunk.subject].setdefault(identity(problem.case), (problem.case, row))
    places = sorted((place / shares[subject], subject) for subject, pool in pools.items() for place in range(len(pool)))
    chosen: dict[int, Case] = {}
    for subject, quota in sorted(Counter(subject for _, subject in places[:count]).items()):
        keys, rows = list(pools[subject]), [row for _, row in pools[subject].values()]
        chosen |= {keys[position]: pools[subject][keys[position]][0] for position in covering(rows, quota)}
    return list(chosen.values())


def _suites() -> Iterator[tuple[Callable[..., None], Suite]]:
    for path in sorted(Path(__file__).parent.glob("test_*.py")):
        for name, test in inspect.getmembers(import_module(f".{path.stem}", __package__), inspect.isfunction):
            for mark in getattr(test, "pytestmark", ()):
                yield test, Suite(name, *mark.args, **mark.kwargs)


class _Drawn:
    """Takes a suite's cases in place of the hunt that would run them."""

    def __init__(self) -> None:
        self.cases: list[Case] = []

    def search(self, cases: Iterable[Case]) -> None:
        self.cases += cases

    def swept(self, *_: object) -> None:
        pass
