"""JAX, through jax.lax and jax.numpy under jit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from ..oracle.context import Arithmetic
from ..oracle.dtypes import FLOATS
from ..oracle.problem import Problem
from .base import COMMON_OPTIONS, GUEST, KNOWN, Adapter, Option, Program, Unsupported
from .jax_calls import WRITERS
from .jax_tf_script import TracedScript

_TF32_BITS = 11


class Jax(Adapter):
    name = "jax"
    dialect = "xla"
    driver = GUEST / "jax_driver.py"
    operators = tuple(WRITERS)
    install = "pip install jax"
    known_issues = KNOWN / "jax.toml"
    gradients = True
    infers_shapes = True
    ignores = ("opset", "explicit")
    budget = 0.02
    time_limit = 30.0
    own_options: ClassVar[Mapping[str, Option]] = {
        "device": Option("cpu", "The platform that it runs on", ("cpu",)),
        "jit": Option("on", "Whether a case is compiled as a whole, or operator by operator", ("on", "off")),
    }
    switches: ClassVar[Mapping[str, Mapping[str, str]]] = {"jit on": {"jit": "off"}}

    def translate(self, problem: Problem) -> Program:
        if problem.case.dtype == "string":
            raise Unsupported("it has no string tensors")
        script = TracedScript(problem, "jnp", channels_last=problem.case.layout == "channels-last")
        return script.traced_program(WRITERS)

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        if case.dtype not in FLOATS or all(node.moves_only for node in case.nodes):
            return declared
        if "AveragePool" in case.ops and declared.accumulator is None:
            # reduce_window is defined by the function that it is given, and lax.add rounds to the tensor's type.
            declared = replace(declared, accumulator=case.dtype)
        # float16 is computed in float32, where its subnormals are normal.
        return declared if case.dtype == "float16" else replace(declared, flush_subnormals=True)


class JaxCuda(Jax):
    name = "jax-cuda"
    install = 'pip install "jax[cuda13]"'
    known_issues = KNOWN / "jax-cuda.toml"
    time_limit = 60.0  # a convolution is autotuned as it is compiled
    environment: ClassVar[Mapping[str, str]] = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    own_options: ClassVar[Mapping[str, Option]] = {
        **Jax.own_options,
        "device": Option("cuda", "The platform that it runs on", ("cuda",)),
        "tf32": Option("off", "Whether float32 convolutions may use TF32", ("off", "on")),
        # The CUDA driver maps far more memory than it uses.
        "memory_limit": COMMON_OPTIONS["memory_limit"]._replace(default="0"),
    }

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        if case.dtype not in ("float32", "float64") or not any("Conv" in op for op in case.ops):
            return declared
        if case.dtype == "float32" and self.options["tf32"] == "on":
            declared = replace(declared, input_bits=declared.input_bits or _TF32_BITS)
        # The autotuner may pick any of cuDNN's algorithms, Winograd and FFT among them.
        return replace(declared, transform=True)
