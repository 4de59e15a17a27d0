"""The limit of integer convolutions on older x86 processors, which onnxruntime and OpenVINO document."""

import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..oracle.problem import Problem
from .base import Unsupported
from .options import ON_OFF, Option

SATURATION = Option("auto", "Whether the CPU saturates sums of uint8 x int8", ("auto", *ON_OFF))


def require_no_saturation(problem: Problem, saturation: str) -> None:
    """Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits."""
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
