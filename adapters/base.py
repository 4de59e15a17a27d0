"""What an adapter is: a translation of cases into plain data, and a driver that runs that data on the backend."""

import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

from ..oracle.case import Case
from ..oracle.context import Arithmetic
from ..oracle.dtypes import FLOATS, Array, as_bits, float_format
from ..oracle.errors import UserError
from ..oracle.expectation import Expectation
from ..oracle.judge import Outcome
from ..oracle.notation import defaults
from ..oracle.operators import OPERATORS
from ..oracle.problem import Problem
from .options import COMMON_OPTIONS, INPUT_BITS, PROBE, Option

GUEST = Path(__file__).parent / "guest"
KNOWN = Path(__file__).parent / "known"
_LARGEST_BUDGET = 1000

# The worker's package is loaded by path, because the backend's interpreter need not have convform.
# The current folder goes last on its path, so that a source checkout there cannot hide the installed backend.
_BOOTSTRAP = """
import importlib.util, sys
sys.path = [entry for entry in sys.path if entry] + [""]
spec = importlib.util.spec_from_file_location("convform_guest", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module("convform_guest.worker").main(sys.argv[2])
"""


class Unsupported(Exception):
    """The backend documents that it cannot do this, or has no such kernel. The message is the reason."""


class Unstatable(Unsupported):
    """The case is invalid in a way that the backend's API has no words for, or would read as a valid call."""

    def __str__(self) -> str:
        return "its API cannot state this invalid case"


class BackendError(UserError):
    """The backend cannot be used. The message is one line that says what to do."""


@dataclass(frozen=True)
class Program:
    code: Any  # for the driver: JSON values, bytes and arrays
    inputs: Mapping[str, Array]
    composed: bool = False  # several of the backend's operators stand in for one node


class Adapter:
    """Subclass this, set `name`, `driver` and `operators`, and write `translate`."""

    name: str
    driver: Path  # a module for the backend's interpreter; guest/harness.py lists its functions
    operators: Collection[str]
    dialect = "onnx"
    install = ""  # the command that installs the backend
    known_issues: Path | None = None
    runs = True  # False for one that only infers shapes
    gradients = False
    infers_shapes = False
    exposes = False  # whether it returns the results between a chain's nodes, when a case asks for them
    probed = False  # whether a refusal of an operator's simplest case means that the backend lacks it
    ignores: tuple[str, ...] = ()  # the fields of Case that mean nothing to this backend
    budget = 1.0  # its share of the usual number of cases
    time_limit = 10.0
    chosen: tuple[str, ...] = ()  # the options that the user set
    extra_dtypes: Mapping[str, tuple[str, ...]] = {}  # by operator: types that it has beyond its dialect's
    environment: Mapping[str, str] = {}
    own_options: Mapping[str, Option] = {}
    fixed_options: Mapping[str, str] = {}  # what its driver is told, and a user cannot change
    # Options that switch something off, by the phrase for a fault that then goes away.
    switches: Mapping[str, Mapping[str, str]] = {}

    def __init__(self) -> None:
        self.options = {name: option.default for name, option in self.all_options().items()}
        self.options.update(self.fixed_options)

    def translate(self, problem: Problem) -> Program:
        """The case as plain data for the driver. Raises Unsupported."""
        raise NotImplementedError

    def arithmetic(self, problem: Problem) -> Arithmetic:
        """How the backend computes this case. The default is what the user declared."""
        dtype, accumulator = problem.case.dtype, self.options["accumulator"]
        applies = (
            accumulator in FLOATS and dtype in FLOATS and float_format(accumulator).bits >= float_format(dtype).bits
        )
        return Arithmetic(
            INPUT_BITS[self.options["input_precision"]] if convolves(problem.case) else None,
            accumulator if applies and problem.case.windows < 2 else None,  # swapped, two windows round elsewhere
            convolves(problem.case) and self.options["transform"] == "on",
            self.options["flush_subnormals"] == "on",
        )

    def extra_files(self, expectation: Expectation) -> dict[str, str]:
        """Texts to put beside a finding's repro.py, by file name."""
        return {}

    def meet(self, description: Mapping[str, Any]) -> None:
        """Called with what the driver's `describe` returned, before any case is translated."""

    def survey(self, description: Mapping[str, Any], ask: Callable[[Case], Outcome]) -> dict[str, Any]:
        """Facts to add to the driver's description, which only running cases can tell."""
        return {}

    def simplest_cases(self) -> list[Case]:
        """Those that any working backend runs, if it has their operators."""
        simplest = [OPERATORS[op].simplest(2) for op in ("MaxPool", "Conv", "Pad") if op in self.operators]
        return [Case(shape=shape, nodes=(node,)) for shape, node in simplest]

    @property
    def is_probing(self) -> bool:
        return self.probed and self.options["probe"] == "on"

    def normalised(self, case: Case) -> Case:
        """The case without the settings that mean nothing to this backend."""
        return replace(case, **{name: defaults(Case)[name] for name in self.ignores}) if self.ignores else case

    def command(self, python: str | None) -> list[str]:
        """The command that starts a worker."""
        return [python or sys.executable, "-c", _BOOTSTRAP, str(GUEST / "__init__.py"), str(self.driver.resolve())]

    def all_options(self) -> dict[str, Option]:
        return {**COMMON_OPTIONS, **({"probe": PROBE} if self.probed else {}), **self.own_options}

    def set_option(self, name: str, value: str) -> None:
        try:
            self.options[name] = self.all_options()[name].checked(value)
        except ValueError as error:
            raise BackendError(f"The backend option {name} {error}") from None
        if name == "budget" and value != "default":
            if not 0 < float(value) <= _LARGEST_BUDGET:
                raise BackendError(f"The backend option budget must be above 0 and at most {_LARGEST_BUDGET}.")
            self.budget = float(value)

    def seconds_for(self, problem: Problem) -> float:
        """The time limit. Its slope is a Python loop's, so that a slow backend is never taken for a hung one."""
        base = self.time_limit if self.options["time_limit"] == "default" else float(self.options["time_limit"])
        runs = {"none": 1, "twins": 5}.get(problem.case.rerun, 3)
        # A plain DeformConv, such as onnx.reference's, interpolates anew for every product.
        slope = 1e-3 if "DeformConv" in problem.case.ops else 5e-6
        return base + runs * prod(problem.shapes[-1]) * (problem.terms + 100) * slope

    def request(self, problem: Problem, program: Program) -> dict[str, Any]:
        """The message that asks the worker to run the case."""
        case = problem.case
        request: dict[str, Any] = {"code": program.code, "inputs": _portable(program.inputs), "options": self.options}
        if case.layout != "contiguous":
            request["layouts"] = dict.fromkeys(case.tensors_laid_out, case.layout)
        if case.static:
            request["static"] = True
        elif case.rerun == "same":
            request["repeat"] = True
        for other in () if case.static else problem.before():
            with suppress(Unsupported):
                earlier = self.translate(other)
                if case.rerun == "twins":
                    request.setdefault("before", []).append(self.request(other, earlier))
                else:
                    request["warm_up"] = _portable(earlier.inputs)
        return request


def convolves(case: Case) -> bool:
    return any("Conv" in op for op in case.ops)


def _portable(inputs: Mapping[str, Array]) -> dict[str, Array]:
    return {name: as_bits(array) for name, array in inputs.items()}
