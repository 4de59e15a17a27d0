"""TensorFlow, through tf.nn and GradientTape, with channels last."""

from collections.abc import Mapping
from dataclasses import replace

from ..oracle.context import Arithmetic
from ..oracle.dtypes import SMALL_FLOATS, SMALL_INTEGERS
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Adapter, Program, Unsupported
from .options import ON_OFF, Option
from .tensorflow_calls import WRITERS
from .traced import TracedScript


class TensorFlow(Adapter):
    name = "tensorflow"
    dialect = "tensorflow"
    driver = GUEST / "tensorflow_driver.py"
    operators = tuple(WRITERS)
    install = "pip install tensorflow-cpu"
    known_issues = KNOWN / "tensorflow.toml"
    gradients = True
    infers_shapes = True
    ignores = ("opset", "layout")
    budget = 0.1
    environment: Mapping[str, str] = {"TF_CPP_MIN_LOG_LEVEL": "2"}
    own_options: Mapping[str, Option] = {
        "onednn": Option("default", "Whether oneDNN's kernels may be used", ("default", *ON_OFF)),
        "execution": Option(
            "mixed",
            "How cases run; mixed makes a tf.function of chains and of cases that run twice",
            ("mixed", "eager", "graph"),
        ),
    }
    switches: Mapping[str, Mapping[str, str]] = {"tf.function": {"execution": "eager"}}

    def set_option(self, name: str, value: str) -> None:
        super().set_option(name, value)
        if name == "onednn" and self.options[name] != "default":
            # TensorFlow reads this once, as it is imported.
            flag = {"TF_ENABLE_ONEDNN_OPTS": str(int(self.options[name] == "on"))}
            self.environment = {**self.environment, **flag}

    def translate(self, problem: Problem) -> Program:
        case = problem.case
        if case.dtype in ("string", *SMALL_FLOATS, *SMALL_INTEGERS):
            raise Unsupported(f"the adapter has no {case.dtype} tensors")
        script = TracedScript(problem, "tf", channels_last=not all(node.moves_only for node in case.nodes))
        program = script.program(WRITERS)
        # A graph costs many eager cases, so it is kept for what an optimiser could fuse or a cache could confuse.
        return replace(program, code=program.code | {"graph": len(case.nodes) > 1 or case.rerun != "none"})

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        # float16 is computed in float32, where its subnormals are normal.
        flushes = case.dtype != "float16" and not all(node.moves_only for node in case.nodes)
        return replace(declared, flush_subnormals=True) if flushes else declared
