"""Distinct cases judged per second: convform's standard run beside a plain Hypothesis test, in one sitting.

python -m benchmarks.throughput [BACKEND ...]
"""

import os
import sys
import time
from typing import Any

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from .runs import run_convform

EXAMPLES = 5000


@st.composite
def plain_cases(draw: st.DrawFn) -> tuple[str, dict[str, Any], dict[str, Any]]:
    def tensor(*shape: int) -> Any:
        return draw(arrays(np.float32, shape, elements=st.floats(-8, 8, width=32)))

    op, rank = draw(st.sampled_from(["Conv", "MaxPool", "AveragePool"])), draw(st.integers(1, 2))
    kernel = [draw(st.integers(1, 3)) for _ in range(rank)]
    attributes = {
        "kernel_shape": kernel,
        "strides": [draw(st.integers(1, 3)) for _ in kernel],
        "pads": [draw(st.integers(0, size - 1)) for size in kernel * 2],
    }
    channels = draw(st.integers(1, 3))
    inputs = {"x": tensor(draw(st.integers(1, 2)), channels, *(size + draw(st.integers(0, 5)) for size in kernel))}
    return op, attributes, inputs | ({"w": tensor(draw(st.integers(1, 3)), channels, *kernel)} if op == "Conv" else {})


def plain_rate() -> float:
    """Hypothesis arrays, onnx.reference and assert_allclose, on onnxruntime. Every example counts as distinct."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options, judged = onnxruntime.SessionOptions(), []
    options.intra_op_num_threads = 1

    @settings(max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(plain_cases())
    def test(case: tuple[str, dict[str, Any], dict[str, Any]]) -> None:
        op, attributes, inputs = case
        declared = [helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name, x in inputs.items()]
        output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
        graph = helper.make_graph([helper.make_node(op, list(inputs), ["y"], **attributes)], op, declared, [output])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
        got = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)[0]
        try:
            np.testing.assert_allclose(got, ReferenceEvaluator(model).run(None, inputs)[0], rtol=1e-3, atol=1e-4)  # type: ignore[index]
        except Exception:  # onnx.reference's own faults must not stop the clock
            judged.append(False)
        else:
            judged.append(True)

    started = time.perf_counter()
    test()
    return len(judged) / (time.perf_counter() - started)


def main(backends: list[str]) -> None:
    before = plain_rate()
    for backend in backends:
        started = time.perf_counter()
        run = run_convform(f"--backend={backend}")
        seconds, after = time.perf_counter() - started, plain_rate()
        # The plain test runs on both sides of the run, because a shared machine's speed drifts.
        rate, plain, before = run.cases / seconds, (before + after) / 2, after
        print(f"{backend}: {run.cases:,} cases in {seconds:.0f} s, {rate:,.0f} a second", end="; ")
        print(f"the plain test {plain:,.0f} a second; {rate / plain:.1f}x")


if __name__ == "__main__":
    main(sys.argv[1:] or ["onnxruntime", "torch"])
