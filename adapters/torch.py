"""torch, through torch.nn.functional and autograd: eager on the CPU or a GPU, compiled, or exported to ONNX."""

from collections.abc import Mapping
from dataclasses import replace

from ..oracle.context import Arithmetic
from ..oracle.dtypes import SMALL_INTEGERS
from ..oracle.operators import Convolution
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Adapter, Program, Unsupported, convolves
from .cuda import CUDNN_OPTIONS, OnCudnn
from .options import ON_OFF, THREADS, Option
from .torch_calls import WRITERS, torch_program


class _TorchCalls(Adapter):
    dialect = "torch"
    driver = GUEST / "torch_driver.py"
    operators = tuple(WRITERS)
    install = 'pip install ".[torch]" in convform\'s folder, or pip install torch'
    gradients = True
    ignores: tuple[str, ...] = ("opset", "runtime", "computed", "explicit")
    fixed_options: Mapping[str, str] = {"device": "cpu"}

    def translate(self, problem: Problem) -> Program:
        if problem.case.dtype in ("string", "float4_e2m1fn", *SMALL_INTEGERS):
            raise Unsupported(f"it has no {problem.case.dtype} tensors")
        return torch_program(problem)


class Torch(_TorchCalls):
    name = "torch"
    known_issues = KNOWN / "torch.toml"
    infers_shapes = True
    own_options: Mapping[str, Option] = {
        "onednn": Option("on", "Whether oneDNN's kernels may be used", ON_OFF),
        "threads": THREADS,
    }
    switches: Mapping[str, Mapping[str, str]] = {"oneDNN on": {"onednn": "off"}}

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        if not convolves(case):
            return declared
        if self.options["onednn"] == "on":
            # The processor's bfloat16 dot products treat subnormals as zero.
            return replace(declared, flush_subnormals=True) if case.dtype == "bfloat16" else declared
        # Without oneDNN, large float32 batches go to NNPACK's Winograd and FFT kernels.
        batch = max(shape[0] for shape in problem.shapes)
        return replace(declared, transform=True) if case.dtype == "float32" and batch >= 16 else declared


class TorchCuda(OnCudnn, _TorchCalls):
    name = "torch-cuda"
    known_issues = KNOWN / "torch-cuda.toml"
    install = "pip install torch, in a build for CUDA"
    own_options: Mapping[str, Option] = {
        "cudnn": Option("on", "Whether cuDNN's kernels may be used", ON_OFF),
        "benchmark": Option("off", "Whether cuDNN times its algorithms and takes the fastest", ON_OFF),
        **CUDNN_OPTIONS,
        "threads": THREADS,
    }
    fixed_options: Mapping[str, str] = {"device": "cuda"}
    switches: Mapping[str, Mapping[str, str]] = {"cuDNN on": {"cudnn": "off"}}

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        # cuDNN may choose Winograd or FFT, which it has for windows without strides or dilations.
        plain = any(isinstance(node, Convolution) and not (node.strides or node.dilations) for node in case.nodes)
        transform = plain and case.dtype == "float32" and self.options["cudnn"] == "on"
        return replace(declared, transform=True) if transform else declared


class TorchCompile(Torch):
    name = "torch-compile"
    driver = GUEST / "torch_compile_driver.py"
    infers_shapes = False
    budget = 0.0025
    time_limit = 120.0
    # The C++ compiler is then the worker's own child, and ends with it; a pool of compile workers need not.
    environment: Mapping[str, str] = {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
    own_options: Mapping[str, Option] = {
        "dynamic": Option("off", "Whether sizes are symbolic from the first call, not only once they change", ON_OFF),
        **Torch.own_options,
    }


class TorchOnnx(_TorchCalls):
    name = "torch-onnx"
    driver = GUEST / "torch_onnx_driver.py"
    install = "pip install torch onnxscript"
    known_issues = KNOWN / "torch-onnx.toml"
    gradients = False
    ignores = (*_TorchCalls.ignores, "layout", "rerun")
    budget = 0.0045
    time_limit = 60.0
    own_options: Mapping[str, Option] = {
        "opset": Option("default", "The opset to export to", number=int),
        "optimize": Option("on", "Whether the exporter optimises its graph", ON_OFF),
        "threads": THREADS,
    }
    switches: Mapping[str, Mapping[str, str]] = {"the exporter's optimiser on": {"optimize": "off"}}
