"""A case made concrete under a dialect: its shapes, its arrays, and its answer under given readings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import prod

import numpy as np

from .answer import Answer
from .case import Case
from .context import Arithmetic, Context, InvalidArgument
from .dtypes import Array, Shape
from .errors import UserError
from .operators import Operator
from .operators.base import Operands, Tape
from .recipes import LARGEST_WEIGHT, Data
from .reruns import twins, warm_ups

MAX_ELEMENTS = 2**27  # in a tensor, or in one plane's table of taps
MAX_WORK = 2**37  # multiplications


class TooLarge(UserError):
    pass


@dataclass(frozen=True)
class Step:
    node: Operator
    shape: Shape  # of its input
    operands: Operands
    names: Mapping[str, str]  # each operand's name in the case: the second node to have a "w" calls it "w2"


@dataclass(frozen=True)
class Arrays:
    x: Array
    steps: tuple[Step, ...]
    dy: Array | None

    def named(self) -> dict[str, Array]:
        operands = {step.names[name]: array for step in self.steps for name, array in step.operands.items()}
        return {"x": self.x, **operands} | ({} if self.dy is None else {"dy": self.dy})


class Problem:
    def __init__(self, case: Case, dialect: str = "onnx") -> None:
        self.case, self.dialect = case, dialect
        self.shapes = [case.shape]  # each node's input, then the output
        self.invalid: InvalidArgument | None = None  # set when no reading gives a result
        context = self.context()
        for node in case.nodes:
            try:
                self.shapes.append(node.output_shape_of(self.shapes[-1], context))
            except InvalidArgument as error:
                self.invalid = self.invalid or error
                self.shapes.append(self.shapes[-1])
        self.rules = tuple(context.taken)  # the corners that the shapes alone put in play
        self._terms = list(map(lambda node, shape: node.terms(shape), case.nodes, self.shapes))
        self.terms = max(self._terms)

    def context(self) -> Context:
        """A context in which to resolve shapes and pads."""
        return Context(self.dialect, opset=self.case.opset, dtype=self.case.dtype, lenient=True)

    def require_affordable(self) -> None:
        """Refuse a case that would exhaust memory or patience, before anything is allocated."""
        elements = max(*map(prod, self.shapes), self.terms * prod(self.shapes[-1][1:2]))
        for node, before, after in zip(self.case.nodes, self.shapes, self.shapes[1:], strict=False):
            windows = prod((before if node.op in ("ConvTranspose", "MaxUnpool", "Col2Im") else after)[2:])
            elements = max(elements, windows * prod(np.atleast_1d(getattr(node, "kernel", 1)).tolist()))
        work = prod(self.shapes[-1]) * self.terms
        if elements > MAX_ELEMENTS or work > MAX_WORK:
            limits = f"the limits are {MAX_ELEMENTS:,} and {MAX_WORK:,}"
            raise TooLarge(f"The case needs an array of {elements:,} elements and {work:,} multiplications; {limits}.")

    @cached_property
    def outputs(self) -> dict[str, str]:
        """The type of each result, by name, in the order in which a backend returns them."""
        case, last = self.case, self.case.nodes[-1]
        results = {name: last.output_dtype(name, case.dtype) for name in last.outputs()}
        results |= {f"t{position}": case.dtype for position in range(1, len(case.nodes)) if case.exposed}
        return results | {f"d{name}": case.dtype for name in case.gradients}

    @cached_property
    def arrays(self) -> Arrays:
        case = self.case
        weighted = sum(hasattr(node, "bias") for node in case.nodes)
        # A sum of sums is as long as their product, and each further weight makes its terms larger.
        lengths = [terms for terms in self._terms if terms]
        terms = prod(lengths) * LARGEST_WEIGHT ** max(weighted - 1, 0) if lengths[1:] else self.terms
        data = Data(case.recipe, case.seed, case.dtype, self.dialect, terms, weighted > 0)
        x, steps, seen = case.main.input(case.shape, data), [], set[str]()
        for position, (node, shape) in enumerate(zip(case.nodes, self.shapes, strict=False), 1):
            operands = node.operands(shape, data)
            names = {name: f"{name}{position}" if name in seen else name for name in operands}
            seen.update(operands)
            steps.append(Step(node, shape, operands, names))
        return Arrays(x, tuple(steps), data.gradient(self.shapes[-1]) if case.gradients else None)

    def solve(self, context: Context) -> dict[str, Answer]:
        arrays = self.arrays
        tape = Tape(arrays.x, context)
        between: dict[str, Answer] = {}
        for position, step in enumerate(arrays.steps):
            between |= {f"t{position}": tape.outputs["y"]} if position and self.case.exposed else {}
            tape.run(step.node, step.operands)
        answers = tape.outputs | between
        if arrays.dy is not None:
            # Under another reading the output may have another shape. Backends are told to resize alike.
            dy = np.resize(arrays.dy, answers["y"].value.shape)
            for name in self.case.gradients:
                owner = next((step.operands for step in arrays.steps if name in step.operands), None)
                answers[f"d{name}"] = tape.gradient(dy, name, owner)
        return answers

    def solving_context(self, readings: Mapping[str, str], arithmetic: Arithmetic | None) -> Context:
        return Context(self.dialect, readings, self.case.opset, self.case.dtype, arithmetic)

    def before(self) -> list["Problem"]:
        """What runs first: other inputs for the same model, or twins that a cache could take for this case."""
        if self.case.rerun in ("values", "shapes"):
            return list(islice(self._valid(warm_ups(self.case)), 1))
        others = self._valid(twins(self.case)) if self.case.rerun == "twins" else ()
        return list(islice((twin for twin in others if (twin.shapes, twin.rules) == (self.shapes, self.rules)), 4))

    def apart(self) -> list["Problem"]:
        """Each node of a chain alone, on an input of the shape that it has there."""
        pairs = zip(self.case.nodes, self.shapes, strict=False) if self.case.nodes[1:] else ()
        return [Problem(self.case.with_nodes((node,), shape), self.dialect) for node, shape in pairs]

    def _valid(self, cases: Iterable[Case]) -> Iterator["Problem"]:
        problems = (Problem(case, self.dialect) for case in cases)
        return (problem for problem in problems if not problem.invalid)
