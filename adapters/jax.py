"""JAX, through jax.lax and jax.numpy under jit."""

from collections.abc import Mapping
from dataclasses import replace

from ..oracle.context import Arithmetic
from ..oracle.dtypes import FLOATS
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Adapter, Program, Unsupported, convolves
from .cuda import CUDNN_OPTIONS, OnCudnn
from .jax_calls import WRITERS
from .options import ON_OFF, Option
from .traced import TracedScript


class Jax(Adapter):
    name = "jax"
    dialect = "xla"
    driver = GUEST / "jax_driver.py"
    operators = tuple(WRITERS)
    install = "pip install jax"
    known_issues = KNOWN / "jax.toml"
    gradients = True
    infers_shapes = True
    ignores = ("opset", "explicit", "laid_out")
    budget = 0.02
    time_limit = 30.0
    own_options: Mapping[str, Option] = {
        "jit": Option("on", "Whether a case is compiled as a whole, or operator by operator", ON_OFF),
    }
    fixed_options: Mapping[str, str] = {"device": "cpu"}
    switches: Mapping[str, Mapping[str, str]] = {"jit on": {"jit": "off"}}

    def translate(self, problem: Problem) -> Program:
        if problem.case.dtype == "string":
            raise Unsupported("it has no string tensors")
        return TracedScript(problem, "jnp", channels_last=problem.case.layout == "channels-last").program(WRITERS)

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        if case.dtype not in FLOATS or all(node.moves_only for node in case.nodes):
            return declared
        if "AveragePool" in case.ops and declared.accumulator is None:
            # reduce_window is defined by the function that it is given, and lax.add rounds to the tensor's type.
            declared = replace(declared, accumulator=case.dtype)
        # float16 is computed in float32, where its subnormals are normal.
        return declared if case.dtype == "float16" else replace(declared, flush_subnormals=True)


class JaxCuda(OnCudnn, Jax):
    name = "jax-cuda"
    install = 'pip install "jax[cuda13]"'
    known_issues = KNOWN / "jax-cuda.toml"
    environment: Mapping[str, str] = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    own_options: Mapping[str, Option] = {**Jax.own_options, **CUDNN_OPTIONS}
    fixed_options: Mapping[str, str] = {"device": "cuda"}

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        # The autotuner may pick any of cuDNN's algorithms, Winograd and FFT among them.
        return (
            replace(declared, transform=True) if case.dtype in ("float32", "float64") and convolves(case) else declared
        )
