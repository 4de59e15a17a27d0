"""Programs that are Python source: a function `forward` of calls with literal arguments.

The worker runs the same text that a repro script shows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import inf, isfinite
from typing import Any

from ..oracle import operators as ops
from ..oracle.context import InvalidArgument
from ..oracle.dtypes import FLOATS, Shape, as_bits, integer_range
from ..oracle.geometry import Axis
from ..oracle.problem import Problem
from .base import Program, Unstatable, Unsupported

Writers = Mapping[str, Callable[[Any, Any], None]]  # by operator, the function that writes a node into a script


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
        self._step = problem.arrays.steps[0]

    @property
    def node(self) -> ops.Operator:
        """The one being written."""
        return self._step.node

    def operand(self, name: str) -> Name | None:
        """The argument that holds an operand of the current node, if it has that operand."""
        return Name(self._step.names[name]) if name in self._step.names else None

    def value_of(self, name: str) -> Any:
        """A one-element operand as a Python number, if the node has it."""
        return self._step.operands[name].item() if name in self._step.operands else None

    def factors(self) -> Name | None:
        """Mul's operand, in a shape that broadcasts against the tensor so far."""
        return self.operand("factors")

    def axes(self, node: ops.WindowOperator) -> tuple[Axis, ...]:
        return node.axes(self.shape, self.context)

    def lowest(self) -> float:
        """The value that never wins a maximum."""
        dtype = self.problem.case.dtype
        return -inf if dtype in FLOATS else integer_range(dtype)[0]

    def line(self, text: str) -> None:
        self._lines.append(text)

    def assign(self, expression: str, *, also: str = "") -> None:
        """Make `expression` the tensor so far. `also` names a second value that it returns."""
        self.line(f"y{also and ', ' + also} = {expression}")
        self.y = Name("y")

    def index(self, cuts: Sequence[tuple[int, int]]) -> None:
        """Drop so many elements from the begin and the end of each axis."""
        slices = [f"{begin or ''}:{-end or ''}" for begin, end in cuts]
        self.assign(f"{self.y}[{', '.join(slices)}]")

    def crop(self, crops: Shape) -> None:
        """The same for the spatial axes, given all begins and then all ends."""
        self.index([(0, 0), (0, 0), *zip(crops, crops[len(crops) // 2 :], strict=False)])

    def finish(self) -> None:
        """Write whatever follows the last node."""

    def program(self, writers: Writers, *, literals: tuple[str, ...] = ()) -> Program:
        """Write each node with the function for its operator. `literals` are operands that became part of the text."""
        problem = self.problem
        for step in problem.arrays.steps:
            if step.node.op not in writers:
                raise Unsupported(f"it has no {step.node.op}")
            self._step, self.shape = step, step.shape
            try:
                writers[step.node.op](step.node, self)
            except InvalidArgument:
                raise Unstatable from None
        self.finish()
        inputs = {name: array for name, array in problem.arrays.named().items() if role(name) not in literals}
        if missing := set(problem.case.gradients) - inputs.keys():
            raise Unsupported(f"it has no gradient for {min(missing)}")
        parameters = ", ".join(name for name in inputs if name != "dy")
        body = [*self._lines, f"return [{', '.join([self.y, *problem.case.nodes[-1].outputs()[1:]])}]"]
        source = f"def forward({parameters}):\n" + "".join(f"    {line}\n" for line in body)
        return Program({"source": source, "gradients": problem.case.gradients}, inputs, self.composed)


def role(name: str) -> str:
    """The operand that an input is: "w2" is a second node's "w"."""
    return name.rstrip("0123456789")


def with_constants(program: Program, is_input: Callable[[str], bool]) -> Program:
    """Move the arrays whose role is no run-time input to the code's `constants`."""
    inputs = {name: array for name, array in program.inputs.items() if is_input(role(name))}
    constants = {name: as_bits(array) for name, array in program.inputs.items() if name not in inputs}
    return replace(program, code=program.code | {"constants": constants}, inputs=inputs)


def write_mul(node: ops.Mul, script: Script) -> None:
    script.assign(f"{script.y} * {script.factors()}")
