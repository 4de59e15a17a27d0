"""Programs that are Python source: a function `forward` of calls with literal arguments.

The worker runs the same text that a repro script shows.
"""

from collections.abc import Callable, Mapping
from math import isfinite
from typing import Any

from ..oracle.context import InvalidArgument
from ..oracle.problem import Problem, Step
from .base import Program, Unsupported


class Name(str):
    """Source text, as opposed to a string literal."""


def literal(value: Any) -> str:
    if isinstance(value, Name):
        return value
    if isinstance(value, float) and not isfinite(value):
        return f'float("{value}")'
    if isinstance(value, tuple | list):
        items = ", ".join(map(literal, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    return repr(value)


def call(function: str, *arguments: Any, **keywords: Any) -> Name:
    """The source of a call. A keyword that is None or empty is left out."""
    given = [f"{name}={literal(value)}" for name, value in keywords.items() if value is not None and value != ()]
    return Name(f"{function}({', '.join([*map(literal, arguments), *given])})")


class Script:
    """The body of `forward`, which each node extends. `y` is the tensor so far, and `shape` its shape."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.context = problem, problem.context()
        self.y, self.shape = Name("x"), problem.case.shape
        self.composed = False
        self._lines: list[str] = []
        self._step: Step | None = None

    def operand(self, name: str) -> Name | None:
        """The argument that holds an operand of the current node, if it has that operand."""
        assert self._step is not None
        return Name(self._step.names[name]) if name in self._step.names else None

    def value_of(self, name: str) -> Any:
        """A one-element operand as a Python number, if the node has it."""
        assert self._step is not None
        return self._step.operands[name].item() if name in self._step.operands else None

    def line(self, text: str) -> None:
        self._lines.append(text)

    def assign(self, expression: str, *, also: str = "") -> None:
        """Make `expression` the tensor so far. `also` names a second value that it returns."""
        self.line(f"y{also and ', ' + also} = {expression}")
        self.y = Name("y")

    def program(
        self, writers: Mapping[str, Callable[[Any, "Script"], None]], *, literals: tuple[str, ...] = ()
    ) -> Program:
        """Write each node with the function for its operator. `literals` are operands that became part of the text."""
        problem = self.problem
        for step in problem.arrays.steps:
            if step.node.op not in writers:
                raise Unsupported(f"it has no {step.node.op}")
            self._step, self.shape = step, step.shape
            try:
                writers[step.node.op](step.node, self)
            except InvalidArgument:
                raise Unsupported("its API cannot state this invalid case") from None
        inputs = {
            name: array for name, array in problem.arrays.named().items() if name.rstrip("0123456789") not in literals
        }
        if missing := set(problem.case.gradients) - inputs.keys():
            raise Unsupported(f"it has no gradient for {min(missing)}")
        parameters = ", ".join(name for name in inputs if name != "dy")
        body = [*self._lines, f"return [{', '.join([self.y, *problem.case.nodes[-1].outputs()[1:]])}]"]
        source = f"def forward({parameters}):\n" + "".join(f"    {line}\n" for line in body)
        return Program({"source": source, "gradients": problem.case.gradients}, inputs, self.composed)
