"""What the adapters for CUDA devices share."""

from dataclasses import replace

from ..oracle.context import Arithmetic
from ..oracle.problem import Problem
from .base import Adapter, convolves
from .options import COMMON_OPTIONS, INPUT_BITS, ON_OFF, Option

# CUDA maps far more memory than it uses.
NO_MEMORY_LIMIT = {"memory_limit": COMMON_OPTIONS["memory_limit"]._replace(default="0")}
CUDNN_OPTIONS = {
    "tf32": Option("off", "Whether float32 convolutions may use TF32, and are judged as such", ON_OFF),
    **NO_MEMORY_LIMIT,
}


class OnCudnn(Adapter):
    """A backend whose convolutions are cuDNN's. Its options include CUDNN_OPTIONS."""

    time_limit = 60.0  # the first use of a library loads its kernels, and a convolution may be autotuned

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        if self.options["tf32"] == "on" and case.dtype == "float32" and convolves(case):
            return replace(declared, input_bits=declared.input_bits or INPUT_BITS["tf32"])
        return declared
