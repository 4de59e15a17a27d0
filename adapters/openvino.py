"""OpenVINO, through its ONNX front end."""

from collections.abc import Mapping
from dataclasses import replace

from ..oracle.context import Arithmetic
from ..oracle.dtypes import COMPLEX, SMALL_INTEGERS
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Program, Unsupported
from .onnx import OnnxAdapter
from .options import THREADS, Option
from .saturation import SATURATION, require_no_saturation

_NO_ARRAYS = (*SMALL_INTEGERS, *COMPLEX, "float4_e2m1fn", "float8_e4m3fnuz", "float8_e5m2fnuz")


class OpenVino(OnnxAdapter):
    name = "openvino"
    driver = GUEST / "openvino_driver.py"
    install = "pip install openvino"
    known_issues = KNOWN / "openvino.toml"
    infers_shapes = True
    budget = 0.1  # it compiles each case
    own_options: Mapping[str, Option] = {
        "device": Option("CPU", "The device to compile for"),
        "threads": THREADS,
        "saturation": SATURATION,
    }

    def translate(self, problem: Problem) -> Program:
        dtype = problem.case.dtype
        if dtype in _NO_ARRAYS:
            raise Unsupported(f"it takes no arrays of {dtype}")
        if dtype == "float64":
            raise Unsupported("it documents float32 as its widest float")
        program = super().translate(problem)
        if dtype in ("int64", "uint64", "uint32") and not _fits_int32(problem):
            raise Unsupported("it documents int32 as its widest integer")
        if self.options["device"] == "CPU":
            require_no_saturation(problem, self.options["saturation"])
        return program

    def arithmetic(self, problem: Problem) -> Arithmetic:
        declared, dtype = super().arithmetic(problem), problem.case.dtype
        if dtype == "float16":  # under the float32 hint it converts such a model
            return replace(declared, accumulator=declared.accumulator or "float32")
        # The instructions that round to bfloat16 flush.
        return replace(declared, flush_subnormals=True) if dtype == "bfloat16" else declared


def _fits_int32(problem: Problem) -> bool:
    return all((array.astype("int32") == array).all() for array in problem.arrays.named().values())
