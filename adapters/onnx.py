"""Backends that take ONNX models."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from math import prod
from pathlib import Path
from typing import Any, ClassVar

from ..oracle.case import Case
from ..oracle.context import Arithmetic
from ..oracle.dtypes import SMALL_INTEGERS
from ..oracle.onnx_model import Inexpressible, to_onnx
from ..oracle.onnx_schema import NEWEST_OPSET, input_dtypes
from ..oracle.operators import OPERATORS
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Adapter, BackendError, Option, Program, Unsupported

_OFF_ON = ("off", "on")
_TF32_BITS = 11
_OPSET = Option("default", "The newest opset to offer; cases of later ones move to it", numeric=True)
SATURATION = Option("auto", "Whether the CPU saturates sums of uint8 x int8", ("auto", *_OFF_ON))


class OnnxAdapter(Adapter):
    """The code that its driver receives is {"model": the serialised model, "large": whether threads could help}."""

    operators = tuple(op for op in OPERATORS if input_dtypes(op, NEWEST_OPSET))
    probed = True
    _newest_opset = NEWEST_OPSET

    def meet(self, description: Mapping[str, Any]) -> None:
        """The driver may say which is the newest opset that this release accepts."""
        self._newest_opset = description.get("opset", NEWEST_OPSET)

    def normalised(self, case: Case) -> Case:
        # Most cases use a recent opset, and would be lost on an older release.
        given = self.options.get("opset", "default")
        newest = self._newest_opset if given == "default" else int(float(given))
        return super().normalised(replace(case, opset=newest) if case.opset > newest else case)

    def translate(self, problem: Problem) -> Program:
        try:
            model, inputs = to_onnx(problem)
        except Inexpressible as error:
            raise Unsupported(str(error)) from None
        large = prod(problem.shapes[-1]) * max(problem.terms, 1) > 50_000
        return Program({"model": model.SerializeToString(), "large": large}, inputs)


class OnnxRuntime(OnnxAdapter):
    name = "onnxruntime"
    driver = GUEST / "onnxruntime_driver.py"
    install = "pip install onnxruntime"
    known_issues: Path | None = KNOWN / "onnxruntime.toml"
    infers_shapes = True
    own_options: ClassVar[Mapping[str, Option]] = {
        "provider": Option("CPUExecutionProvider", "The execution provider"),
        "optimization": Option("all", "The graph optimisation level", ("all", "extended", "basic", "off")),
        "threads": Option("default", "Threads within an operator", numeric=True),
        "opset": _OPSET,
        "saturation": SATURATION,
    }
    switches: ClassVar[Mapping[str, Mapping[str, str]]] = {"the optimiser on": {"optimization": "off"}}

    def translate(self, problem: Problem) -> Program:
        if problem.case.dtype in (*SMALL_INTEGERS, "float4_e2m1fn"):
            raise Unsupported("its Python API takes no arrays of elements below a byte")
        program = super().translate(problem)
        if self.options["provider"] == "CPUExecutionProvider":
            require_no_saturation(problem, self.options["saturation"])
        return program


class OnnxRuntimeCuda(OnnxRuntime):
    name = "onnxruntime-cuda"
    install = "pip install 'onnxruntime-gpu[cuda,cudnn]', in place of onnxruntime"
    known_issues = None  # the CPU provider's would hide faults of these kernels
    budget = 0.25
    time_limit = 60.0  # the first use of a library loads its kernels
    own_options: ClassVar[Mapping[str, Option]] = {
        **{name: OnnxRuntime.own_options[name] for name in ("optimization", "threads", "opset")},
        "tf32": Option("off", "Whether float32 convolutions may use TF32, and are judged as such", _OFF_ON),
        "algorithm_search": Option("exhaustive", "How cuDNN chooses a kernel", ("exhaustive", "heuristic", "default")),
        "nhwc": Option("off", "Whether channels-last kernels are preferred", _OFF_ON),
        "transform": Option("on", "Whether convolutions may use Winograd or FFT, as cuDNN's search may", _OFF_ON),
        "memory_limit": Option("0", "The worker's memory cap in GiB; 0 for none, as CUDA maps a lot", numeric=True),
    }

    def __init__(self) -> None:
        super().__init__()
        self.options["provider"] = "CUDAExecutionProvider"

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, case = super().arithmetic(problem), problem.case
        if self.options["tf32"] == "on" and case.dtype == "float32" and any("Conv" in op for op in case.ops):
            return replace(declared, input_bits=declared.input_bits or _TF32_BITS)
        return declared


class OnnxModule(OnnxAdapter):
    driver = GUEST / "onnx_driver.py"
    own_options: ClassVar[Mapping[str, Option]] = {
        "device": Option("", "The device to pass to prepare"),
        "opset": _OPSET,
        "validates": Option("on", "Whether it refuses invalid models, and is tested on them", _OFF_ON),
    }

    def __init__(self, module: str, name: str = "") -> None:
        super().__init__()
        self.name = name or f"onnx:{module}"
        self.options["module"] = module
        if not all(part.isidentifier() for part in module.split(".")) or module.endswith(".py"):
            raise BackendError(f"{self.name} must name an importable module, as in onnx:my_package.backend.")

    def translate(self, problem: Problem) -> Program:
        if problem.invalid and self.options["validates"] == "off":
            raise Unsupported("it is declared not to validate models")
        return super().translate(problem)


class OnnxReference(OnnxModule):
    known_issues = KNOWN / "onnx-reference.toml"
    budget = 0.3  # its pools are Python loops
    time_limit = 60.0

    def __init__(self) -> None:
        super().__init__("onnx.reference", "onnx-reference")


class OnnxShapeInference(OnnxModule):
    known_issues = KNOWN / "onnx-shape-inference.toml"
    runs = False
    infers_shapes = True
    budget = 10

    def __init__(self) -> None:
        super().__init__("onnx.shape_inference", "onnx-shape-inference")


def require_no_saturation(problem: Problem, saturation: str) -> None:
    """Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits. Runtimes document this limit."""
    factors = {problem.case.dtype, *(getattr(node, "weight_dtype", None) for node in problem.case.nodes)}
    if not {"uint8", "int8"} <= factors or not (_lacks_vnni() if saturation == "auto" else saturation == "on"):
        return
    signed = [array for array in problem.arrays.named().values() if array.dtype == "int8"]
    if any(((array < -64) | (array > 64)).any() for array in signed):
        raise Unsupported("it documents that uint8 x int8 saturates on x86 without VNNI, unless the int8 fits 7 bits")


@cache
def _lacks_vnni() -> bool:
    with suppress(OSError):
        if "_vnni" in Path("/proc/cpuinfo").read_text():
            return False
    return platform.machine().lower() in ("x86_64", "amd64")
