"""torch, through torch.nn.functional and autograd."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from ..oracle.context import Arithmetic
from ..oracle.dtypes import SMALL_INTEGERS
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Adapter, Option, Program, Unsupported
from .script import Script
from .torch_calls import WRITERS


class Torch(Adapter):
    name = "torch"
    dialect = "torch"
    driver = GUEST / "torch_driver.py"
    operators = tuple(WRITERS)
    install = 'pip install ".[torch]" in convform\'s folder, or pip install torch'
    known_issues = KNOWN / "torch.toml"
    gradients = True
    infers_shapes = True
    ignores = ("opset", "runtime", "computed", "explicit")
    own_options: ClassVar[Mapping[str, Option]] = {
        "onednn": Option("on", "Whether oneDNN's kernels may be used", ("on", "off")),
        "threads": Option("default", "Threads within an operator", numeric=True),
    }
    switches: ClassVar[Mapping[str, Mapping[str, str]]] = {"oneDNN on": {"onednn": "off"}}

    def translate(self, problem: Problem) -> Program:
        if problem.case.dtype in ("string", "float4_e2m1fn", *SMALL_INTEGERS):
            raise Unsupported(f"it has no {problem.case.dtype} tensors")
        return Script(problem).program(WRITERS, literals=("value",))

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        if not any("Conv" in op for op in case.ops):
            return declared
        if self.options["onednn"] == "on":
            # The processor's bfloat16 dot products treat subnormals as zero.
            return replace(declared, flush_subnormals=True) if case.dtype == "bfloat16" else declared
        # Without oneDNN, large float32 batches go to NNPACK's Winograd and FFT kernels.
        return replace(declared, transform=True) if case.dtype == "float32" and case.shape[0] >= 16 else declared
