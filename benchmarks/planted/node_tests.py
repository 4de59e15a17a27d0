"""Which faults ONNX's own node tests notice: `python -m benchmarks.planted.node_tests`."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

from .correct import Correct
from .correct.graph import Array, read_graph
from .correct.interpreter import METHODS
from .registry import all_faults, defused

SUBJECTS = METHODS.keys() - {"Mul", "Slice"}  # Those two are here only to form chains.


def family_tests() -> list[TestCase]:
    """The node tests that use a padding, convolution or pooling operator, and only known operators."""
    with warnings.catch_warnings(action="ignore"):  # Other operators' tests overflow on purpose.
        tests = load_model_tests(kind="node")
    used = [(test, {node.op_type for node in test.model.graph.node}) for test in tests if test.model]
    return [test for test, ops in used if ops & SUBJECTS and ops <= METHODS.keys()]


def passes(implementation: type[Correct], test: TestCase) -> bool:
    assert test.model
    assert test.data_sets
    try:
        prepared = implementation(read_graph(test.model))
        for inputs, outputs in test.data_sets:
            for got, wanted in zip(prepared.run(_arrays(inputs)), _arrays(outputs), strict=True):
                np.testing.assert_allclose(got, wanted, rtol=test.rtol, atol=test.atol, strict=True)
    except (AssertionError, ValueError):  # A wrong answer, or a refusal.
        return False
    return True


def noticed(tests: Sequence[TestCase] | None = None) -> dict[str, list[str]]:
    """For each fault, the names of the tests that it fails and the correct backend passes."""
    fair = [test for test in (family_tests() if tests is None else tests) if passes(Correct, test)]
    with defused():
        return {name: [test.name for test in fair if not passes(fault, test)] for name, fault in all_faults().items()}


def _arrays(values: Sequence[Any]) -> list[Array]:
    """Copies, because a fault may write to its inputs."""
    return [np.array(numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v) for v in values]


def main() -> None:
    tests = family_tests()
    failures = noticed(tests)
    for name, failed in failures.items():
        print(f"{name}: {', '.join(failed) or 'not noticed'}")
    left_out = [test.name for test in tests if not passes(Correct, test)]
    print(f"Left out, since the correct backend fails them: {', '.join(left_out) or 'none'}")
    fair, caught = len(tests) - len(left_out), sum(map(bool, failures.values()))
    print(f"{fair} node tests of onnx {onnx.__version__} notice {caught} of {len(failures)} faults")


if __name__ == "__main__":
    main()
