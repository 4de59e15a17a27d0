"""Backends that say in plain data what they can do: a file of functions, or a program's first reply."""

from collections.abc import Collection, Mapping
from typing import Any

from ..oracle.dtypes import DTYPES, Array, scalar
from ..oracle.problem import Problem
from ..oracle.rules import DIALECTS
from ..oracle.spelling import choose
from .arguments import FUNCTIONS, ZERO
from .base import Adapter, BackendError, Program, Unsupported

DECLARATIONS: dict[str, tuple[type, ...]] = {
    "dialect": (str,),
    "dtypes": (list, tuple, dict),
    "ranks": (list, tuple),
    "validates": (bool,),
    "any_layout": (bool,),
    "budget": (float, int),
    "options": (dict,),
}
_ONLY_ONNX = ("opset", "runtime", "computed", "explicit")
_QUANTISED = {"ConvInteger": ("uint8", "int8"), "QLinearConv": ("uint8", "int8")}


class Declared(Adapter):
    """Until it declares more, it gets only what any kernel takes: valid cases, in contiguous float32."""

    def declare(self, declarations: Mapping[str, Any], source: str) -> None:
        """Take on the DECLARATIONS among these. `source` names their place in a message."""
        try:
            self._declare({name: value for name, value in declarations.items() if name in DECLARATIONS})
        except ValueError as error:
            raise BackendError(f"{source}: {error}") from None

    def _declare(self, given: dict[str, Any]) -> None:
        for name, value in given.items():
            if not isinstance(value, DECLARATIONS[name]):
                raise ValueError(f"{name} must be a {DECLARATIONS[name][0].__name__}, not {value!r}.")
        if any(type(rank) is not int for rank in given.get("ranks", ())):
            raise ValueError(f"ranks must be a list of whole numbers, not {given['ranks']!r}.")
        self.dialect = choose(given.get("dialect", "onnx"), DIALECTS, "dialect")
        self.budget = given.get("budget", 1.0)
        self.ignores = _ONLY_ONNX if given.get("any_layout") else (*_ONLY_ONNX, "layout")
        self._validates, self._ranks = given.get("validates", False), given.get("ranks")
        self._dtypes = _dtypes_by_operator(given.get("dtypes", ("float32",)))
        if isinstance(given.get("dtypes"), dict):  # types listed by operator are drawn even if the dialect lacks them
            self.extra_dtypes = {op: tuple(names) for op, names in self._dtypes.items()}
        for name, value in given.get("options", {}).items():
            self.set_option(choose(name, self.all_options(), "option"), str(value))

    def require_declared(self, problem: Problem) -> None:
        if problem.invalid and not self._validates:
            raise Unsupported("it does not declare that it validates its arguments")
        for node, shape in zip(problem.case.nodes, problem.shapes, strict=False):
            if problem.case.dtype not in self._dtypes[node.op]:
                raise Unsupported(f"its declared dtypes lack {problem.case.dtype}")
            if self._ranks and (rank := node.spatial_rank(shape)) not in self._ranks:
                raise Unsupported(f"its declared ranks lack {rank}")

    def inputs(self, problem: Problem, calls: Collection[Mapping[str, Any]]) -> dict[str, Array]:
        pads_with_zero = any(ZERO in call["tensors"].values() for call in calls)
        return problem.arrays.named() | ({ZERO: scalar(None, problem.case.dtype)} if pads_with_zero else {})

    def request(self, problem: Problem, program: Program) -> dict[str, Any]:
        request = super().request(problem, program)
        if problem.case.rerun == "shapes":  # resolved pads hold for one shape
            request.pop("warm_up", None)
        return request


def _dtypes_by_operator(given: Any) -> dict[str, Collection[str]]:
    def checked(names: Any) -> list[str]:
        return [choose(str(name), DTYPES, "type") for name in (names if isinstance(names, list | tuple) else [names])]

    if not isinstance(given, dict):
        return {**dict.fromkeys(FUNCTIONS, checked(given)), **_QUANTISED}
    spellings = {name: op for op, function in FUNCTIONS.items() for name in (op, function)}
    listed = {spellings[choose(str(name), spellings, "operator")]: checked(names) for name, names in given.items()}
    return _dtypes_by_operator(("float32",)) | listed
