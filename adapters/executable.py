"""`exec:COMMAND`: a backend in any language that speaks the protocol of docs/wire-protocol.md."""

import os
import shlex
from collections.abc import Collection
from math import isfinite
from typing import Any

from ..oracle.notation import case_json
from ..oracle.problem import Problem
from ..oracle.spelling import choose
from .arguments import FUNCTIONS, attributes_of, bind, tensors_of
from .base import GUEST, BackendError, Program, Unsupported
from .declared import DECLARATIONS, Declared
from .options import COMMON_OPTIONS, Option
from .process import Worker


class Exec(Declared):
    driver = GUEST / "exec_driver.py"

    def __init__(self, command: str) -> None:
        super().__init__()
        self.name = f"exec:{command}"
        self.options |= {"command": _checked(command), "folder": os.getcwd()}
        with Worker(self) as worker:
            declared: Any = worker.describe().get("declares")
        source = f"The first reply of {command}"
        try:
            self._takes = _signatures(declared)
        except ValueError as error:
            raise BackendError(f"{source}: {error}") from None
        if isinstance(options := declared.get("options"), dict):
            self.own_options = {key: Option(str(options[key]), "") for key in options if key not in COMMON_OPTIONS}
        self.declare(declared, source)
        self.name, self.gradients = str(declared.get("name", self.name)), bool(declared.get("gradients"))
        self.operators = tuple(self._takes)

    def translate(self, problem: Problem) -> Program:
        self.require_declared(problem)
        calls = [self._call(problem, position) for position in range(len(problem.case.nodes))]
        results = [{"name": name, "dtype": dtype} for name, dtype in problem.outputs.items()]
        code = {"case": case_json(problem.case), "calls": calls, "results": results}
        return Program(_standard_json(code), self.inputs(problem, calls))

    def _call(self, problem: Problem, position: int) -> dict[str, Any]:
        node = problem.case.nodes[position]
        if node.op not in self._takes:
            raise Unsupported(f"it has no {node.op}")
        if "indices" in node.outputs() and "indices" not in self._takes[node.op]:
            raise Unsupported(f"{node.op} gives no indices")
        return {"op": node.op} | bind(problem, position, self._takes[node.op], node.op)


def _checked(command: str) -> str:
    try:
        if not shlex.split(command):
            raise ValueError("it is empty")
    except ValueError as error:
        raise BackendError(f"Cannot read the command after exec: ({error}). Write exec:./program ARGUMENTS.") from None
    return command


def _signatures(declared: Any) -> dict[str, Collection[str]]:
    """The arguments that the program takes, by operator."""
    operators = declared.get("operators") if isinstance(declared, dict) else None
    if not (operators and isinstance(operators, dict) and all(type(names) is list for names in operators.values())):
        raise ValueError('it needs "declares": {"operators": {"Conv": ["w", "strides", ...], ...}}.')
    for key in list(declared):
        declared[choose(key, (*DECLARATIONS, "operators", "gradients", "name"), "declaration")] = declared.pop(key)
    signatures: dict[str, Collection[str]] = {}
    for spelling, names in operators.items():
        op = choose(spelling, FUNCTIONS, "operator")
        offered = (*tensors_of(op), *attributes_of(op), *["indices"] * (op in ("MaxPool", "AdaptiveMaxPool")))
        signatures[op] = {"y_shape", *(choose(str(name), offered, f"argument of {op}") for name in names)}
    return signatures


def _standard_json(value: Any) -> Any:
    """With the numbers that JSON lacks as text."""
    if isinstance(value, dict):
        return {key: _standard_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_standard_json(item) for item in value]
    return str(value) if isinstance(value, complex) or (isinstance(value, float) and not isfinite(value)) else value
