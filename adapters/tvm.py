"""Apache TVM: its own Relax operators, on the CPU or on CUDA, and its ONNX front end."""

from collections.abc import Mapping
from dataclasses import replace

from ..oracle.case import Case
from ..oracle.context import Arithmetic
from ..oracle.dtypes import COMPLEX, FLOATS, SMALL_INTEGERS, Array, dtype_name
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Adapter, Program, Unsupported
from .cuda import NO_MEMORY_LIMIT
from .onnx import OnnxAdapter
from .options import Option
from .script import Script, with_constants
from .tvm_calls import WRITERS, has_runtime_value


class _TvmAdapter(Adapter):
    install = "pip install apache-tvm"
    known_issues = KNOWN / "tvm.toml"
    infers_shapes = True
    budget = 0.03  # it compiles every case
    time_limit = 30.0
    own_options: Mapping[str, Option] = {
        "target": Option("llvm", 'The target: a name, or JSON such as {"kind": "llvm", "mcpu": "znver3"}'),
        "pipeline": Option("default", "The passes: tvm.compile's, or the target's, which fuse", ("default", "target")),
    }


def _require_supported(case: Case) -> None:
    if case.dtype in ("string", *COMPLEX):
        raise Unsupported(f"it has no {case.dtype} tensors")
    if case.dtype in (*SMALL_INTEGERS, "float4_e2m1fn"):
        raise Unsupported("it has no kernels for elements below a byte")
    if any(getattr(node, "indices", False) for node in case.nodes):
        raise Unsupported("its max pools give no indices")


class Tvm(_TvmAdapter):
    name = "tvm"
    driver = GUEST / "tvm_driver.py"
    operators = tuple(WRITERS)
    ignores = ("opset", "explicit", "laid_out")
    extra_dtypes: Mapping[str, tuple[str, ...]] = {
        "Conv": ("int8",),
        "ConvTranspose": ("int8",),
        "AdaptiveAveragePool": FLOATS,
    }

    def normalised(self, case: Case) -> Case:
        # Pads are attributes. Tensors are dense, so the only other layout is the one that operators take by name.
        runtime = tuple(name for name in case.runtime if name != "pads")
        layout = case.layout if case.layout == "channels-last" else "contiguous"
        return super().normalised(replace(case, runtime=runtime, layout=layout))

    def translate(self, problem: Problem) -> Program:
        case = problem.case
        _require_supported(case)
        program = Script(problem).program(WRITERS, literals=() if has_runtime_value(case) else ("value",))
        program = with_constants(program, lambda role: role in ("x", "value") or _argument(role) in case.runtime)
        parameters = [
            (name, dtype_name(array.dtype), _sizes(name, array, case)) for name, array in program.inputs.items()
        ]
        return replace(program, code=program.code | {"parameters": parameters})


def _argument(role: str) -> str:
    return "bias" if role == "b" else "weights"


def _sizes(name: str, array: Array, case: Case) -> list[int | str]:
    """A module that is rerun on other shapes has symbolic sizes, but for those that its constants fix."""
    symbolic = name == "x" and case.rerun == "shapes" and array.ndim > 2
    fixed = range(1, array.ndim if any(getattr(node, "factors", ()) for node in case.nodes) else 2)
    return [f"n{axis}" if symbolic and axis not in fixed else size for axis, size in enumerate(array.shape)]


class TvmCuda(Tvm):
    name = "tvm-cuda"
    install = "pip install apache-tvm cuda-bindings"
    budget = 0.005
    time_limit = 120.0
    own_options: Mapping[str, Option] = {
        "compiler": Option("nvrtc", "What compiles the CUDA code", ("nvrtc", "nvcc")),
        **NO_MEMORY_LIMIT,
    }
    fixed_options: Mapping[str, str] = {"target": "cuda", "pipeline": "target"}

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared = super().arithmetic(problem)
        # TVM compiles CUDA with fast-math, which flushes float32's subnormals. bfloat16 shares its exponent.
        return replace(declared, flush_subnormals=True) if problem.case.dtype in ("float32", "bfloat16") else declared


class TvmOnnx(_TvmAdapter, OnnxAdapter):
    name = "tvm-onnx"
    driver = GUEST / "tvm_onnx_driver.py"
    operators = (
        *("Pad", "Slice", "Mul", "Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool", "MaxUnpool"),
        *("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"),
    )
    ignores = ("layout",)

    def translate(self, problem: Problem) -> Program:
        _require_supported(problem.case)
        if "pads" in problem.case.runtime and "Pad" in problem.case.ops:
            raise Unsupported("it says that it does not support dynamic pads")
        return super().translate(problem)
