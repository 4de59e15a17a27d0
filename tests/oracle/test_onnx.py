"""The oracle as an ONNX backend, and cases as ONNX models."""

import random
import warnings
from dataclasses import replace
from itertools import islice

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

from convform.oracle import InvalidArgument, Problem, format_case, onnx_backend, parse_case
from convform.oracle.dtypes import numpy_dtype
from convform.oracle.notation import NotationError
from convform.oracle.onnx_model import Inexpressible, to_onnx
from convform.oracle.onnx_schema import NEWEST_OPSET, input_dtypes
from convform.oracle.operators import OPERATORS
from tests.oracle.cases import CHAINS, valid_case, values, verdict

ONNX_OPS = [op for op in OPERATORS if onnx.defs.has(op)]
OTHER_READINGS = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": {"overhang-divisor": "full-kernel"},
}


@pytest.fixture(scope="module")
def node_tests():
    with warnings.catch_warnings(action="ignore"):
        return [test for test in load_model_tests(kind="node") if len(test.model.graph.node) == 1]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


@pytest.mark.parametrize("op", [op for op in ONNX_OPS if op != "Mul"])
def test_the_official_node_tests_pass(op, node_tests):
    tests = [test for test in node_tests if test.model.graph.node[0].op_type == op]
    assert tests
    for test in tests:
        prepared = onnx_backend.prepare(test.model, readings=OTHER_READINGS.get(test.name))
        for inputs, outputs in test.data_sets:
            for got, right in zip(prepared.run(list(map(as_array, inputs))), map(as_array, outputs), strict=True):
                assert (got.dtype, got.shape) == (right.dtype, right.shape), test.name
                np.testing.assert_allclose(got, right, test.rtol, test.atol, err_msg=test.name)


def expressible(generator, subject, opset):
    """Problems that the opset can state, with their models and inputs."""
    dtypes = sorted(set.intersection(*({*input_dtypes(op, opset)} for op in subject.split("+"))))
    dtypes = dtypes if subject in ("Pad", "Slice", "CenterCropPad", "MaxPool") else [d for d in dtypes if "float" in d]
    for _ in range(400):
        case = valid_case(generator, subject, opset=opset, recipe="exact", explicit=generator.random() < 0.5)
        if dtypes:
            case = replace(case, dtype=generator.choice(dtypes))
        runtime = tuple(generator.sample(("weights", "bias", "pads", "value"), generator.randint(0, 2)))
        case = replace(case, runtime=runtime, computed=subject == "Pad" and generator.random() < 0.2)
        try:
            problem = Problem(parse_case(format_case(case)))  # parsing rejects a pad value that the type cannot hold
            yield problem, values(problem), *to_onnx(problem)
        except (Inexpressible, InvalidArgument, NotationError):
            continue


def versions(op):
    return sorted({schema.since_version for schema in onnx.defs.get_all_schemas_with_history() if schema.name == op})


@pytest.mark.parametrize(
    ("subject", "opset"),
    [(op, opset) for op in ONNX_OPS for opset in versions(op) if op != "Mul" or opset >= 7]
    + [(chain, opset) for chain in CHAINS for opset in (10, NEWEST_OPSET)],
)
def test_a_model_is_valid_and_gives_the_answer_of_its_case(subject, opset):
    found = list(islice(expressible(random.Random(f"{subject}{opset}"), subject, opset), 6))
    assert found
    for problem, right, model, feeds in found:
        onnx.checker.check_model(model)
        results = onnx_backend.prepare(model).run(feeds)
        for got, (name, dtype) in zip(results, problem.outputs.items(), strict=True):
            assert (got.dtype, got.shape) == (numpy_dtype(dtype), right[name].shape), format_case(problem.case)
            if "+" in subject:  # a graph rounds between its nodes
                assert not verdict(problem, results).failed, format_case(problem.case)
            else:
                np.testing.assert_equal(got.tolist(), right[name].astype(got.dtype).tolist(), format_case(problem.case))


X = np.arange(1, 6, dtype=np.float32).reshape(1, 1, 5)


def test_a_node_runs_alone_under_any_reading():
    node = helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[2], strides=[2], auto_pad="VALID", ceil_mode=1)
    assert onnx_backend.run_node(node, [X])[0].tolist() == [[[2, 4]]]
    assert onnx_backend.run_node(node, [X], readings={"valid-ceil-mode": "ceil"})[0].tolist() == [[[2, 4, 5]]]


def test_pads_may_come_from_a_constant_node():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 18]> g (float[2] x) => (float[3] y) {
        pads = Constant<value_ints = [1, 0]>()
        y = Pad(x, pads)
    }""")
    assert onnx_backend.run_model(model, X[0, 0, :2])[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "opset", "message"),
    [
        ("MaxPool", [X], {"kernel_shape": [2], "ceil_mode": 1}, 8, "known-name.*ceil_mode.*opset 8"),
        ("MaxPool", [X], {}, 22, "attribute-length.*without kernel"),
        ("Pad", [X, np.zeros(6, np.int64)], {"mode": "symmetric"}, 22, "known-name.*symmetric"),
        ("Conv", [X, X], {"kernel_shape": [2]}, 22, r"operand-shape.*\[1, 1, 5\]"),
        ("MaxUnpool", [X, X.astype(int), np.array([2, 1, 6])], {"kernel_shape": [2]}, 22, r"operand-shape.*\[2, 1, 6"),
    ],
)
def test_an_invalid_node_names_its_rule(op, inputs, attributes, opset, message):
    node = helper.make_node(op, [f"input{i}" for i in range(len(inputs))], ["y"], **attributes)
    with pytest.raises(InvalidArgument, match=message):
        onnx_backend.run_node(node, inputs, opset_version=opset)


def test_other_operators_and_missing_inputs_are_refused():
    with pytest.raises(NotImplementedError, match="Relu"):
        onnx_backend.run_node(helper.make_node("Relu", ["x"], ["y"]), [X])
    prepared = onnx_backend.prepare(to_onnx(Problem(parse_case("float32[1,1,5] GlobalMaxPool()")))[0])
    with pytest.raises(ValueError, match="but got 2"):
        prepared.run([X, X])
    with pytest.raises(ValueError, match="no 'x'"):
        prepared.run({"input": X})
