"""onnxruntime, on any of its execution providers."""

from collections.abc import Mapping
from pathlib import Path

from ..oracle.dtypes import SMALL_INTEGERS
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Program, Unsupported
from .cuda import CUDNN_OPTIONS, OnCudnn
from .onnx import OPSET, OnnxAdapter
from .options import ON_OFF, THREADS, Option
from .saturation import SATURATION, require_no_saturation


class OnnxRuntime(OnnxAdapter):
    name = "onnxruntime"
    driver = GUEST / "onnxruntime_driver.py"
    install = "pip install onnxruntime"
    known_issues: Path | None = KNOWN / "onnxruntime.toml"
    infers_shapes = True
    own_options: Mapping[str, Option] = {
        "provider": Option("CPUExecutionProvider", "The execution provider"),
        "optimization": Option("all", "The graph optimisation level", ("all", "extended", "basic", "off")),
        "threads": THREADS,
        "opset": OPSET,
        "saturation": SATURATION,
    }
    switches: Mapping[str, Mapping[str, str]] = {"the optimiser on": {"optimization": "off"}}

    def translate(self, problem: Problem) -> Program:
        if problem.case.dtype in (*SMALL_INTEGERS, "float4_e2m1fn"):
            raise Unsupported("its Python API takes no arrays of elements below a byte")
        program = super().translate(problem)
        if self.options["provider"] == "CPUExecutionProvider":
            require_no_saturation(problem, self.options["saturation"])
        return program


class OnnxRuntimeCuda(OnCudnn, OnnxRuntime):
    name = "onnxruntime-cuda"
    install = "pip install 'onnxruntime-gpu[cuda,cudnn]', in place of onnxruntime"
    known_issues = None  # the CPU provider's would hide faults of these kernels
    budget = 0.25
    own_options: Mapping[str, Option] = {
        **{name: OnnxRuntime.own_options[name] for name in ("optimization", "threads", "opset")},
        **CUDNN_OPTIONS,
        "algorithm_search": Option("exhaustive", "How cuDNN chooses a kernel", ("exhaustive", "heuristic", "default")),
        "nhwc": Option("off", "Whether channels-last kernels are preferred", ON_OFF),
        "transform": Option("on", "Whether convolutions may use Winograd or FFT, as cuDNN's search may", ON_OFF),
    }
    fixed_options: Mapping[str, str] = {"provider": "CUDAExecutionProvider"}
