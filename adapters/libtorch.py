"""libtorch, through a C++ worker on torch::nn::functional."""

from collections.abc import Iterator
from pathlib import Path
from string import Template
from textwrap import indent
from typing import Any

import numpy as np

from ..oracle.dtypes import Array, dtype_name, from_bits, widen
from ..oracle.expectation import Expectation, Expected
from ..oracle.notation import format_case
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Program
from .libtorch_calls import DTYPES, cpp_literal, libtorch_program, libtorch_source
from .repro import accepted_readings
from .torch import Torch

_TEMPLATE = Path(__file__).parent / "templates" / "repro.cpp"


class Libtorch(Torch):
    name = "libtorch"
    driver = GUEST / "libtorch_driver.py"
    install = "pip install torch, and install g++"
    known_issues = KNOWN / "libtorch.toml"
    infers_shapes = False

    def translate(self, problem: Problem) -> Program:
        return libtorch_program(problem)

    def extra_files(self, expectation: Expectation) -> dict[str, str]:
        readings, may_refuse = accepted_readings(expectation)
        accepted = dict.fromkeys("{" + ", ".join(map(_bounds, expected)) + "}," for expected in readings)
        source = Template(_TEMPLATE.read_text()).substitute(
            case=format_case(expectation.problem.case),
            layouts=(GUEST / "libtorch_layouts.hpp").read_text(),
            body=indent("\n".join(self._statements(expectation.problem)), "  "),
            accepted=indent("\n".join(accepted), "      "),
            may_refuse=cpp_literal(may_refuse),
        )
        return {"repro.cpp": source}

    def _statements(self, problem: Problem) -> Iterator[str]:
        case = problem.case
        if self.options["onednn"] == "off":
            yield "at::globalContext().setUserEnabledMkldnn(false);"
        for name, array in self.translate(problem).inputs.items():
            tensor = f"torch::view_as_complex({_tensor(array)})" if array.dtype.kind == "c" else _tensor(array)
            tensor += f".to(torch::k{DTYPES[dtype_name(array.dtype)]})"
            if case.layout != "contiguous" and name in case.tensors_laid_out:
                tensor = f'laid_out({tensor}, "{case.layout}")'
            yield f"Tensor {name} = {tensor}{'.requires_grad_()' * (name in case.gradients)};"
        yield libtorch_source(problem)
        results = list(case.nodes[-1].outputs())
        if case.gradients:
            yield f"auto gradients = torch::autograd::grad({{y}}, {{{', '.join(case.gradients)}}}, {{fitted(dy, y)}});"
            results += [f"gradients[{position}]" for position in range(len(case.gradients))]
        yield f"return {{{', '.join(results)}}};"


def _bounds(expected: Expected) -> str:
    value = from_bits(expected["value"])
    is_open: Any = np.broadcast_to(expected.get("unchecked", False), value.shape)
    for other in expected.get("others", ()):
        is_open = is_open | ((other != value) & (other == other)) | ((other != other) & (value == value))
    is_open = np.stack([is_open] * 2, -1) if value.dtype.kind == "c" else is_open
    low, high = (np.where(value == value, expected.get(side, value), value) for side in ("low", "high"))
    return f"{{{_tensor(low)}, {_tensor(high)}, {_tensor(is_open if is_open.any() else np.array(0))}}}"


def _tensor(array: Array) -> str:
    """As doubles or 64-bit integers, which hold every value. Complex numbers get an axis for their two parts."""
    wide = widen(array)
    wide = np.stack([wide.real, wide.imag], -1) if wide.dtype.kind == "c" else wide
    kind, values = ("double", wide) if wide.dtype.kind == "f" else ("int64_t", wide.astype(np.int64))
    return f"tensor<{kind}>({cpp_literal(values.ravel().tolist())}, {cpp_literal(values.shape)})"
