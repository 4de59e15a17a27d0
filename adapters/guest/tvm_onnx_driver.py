"""Runs ONNX models through TVM's front end."""

from typing import Any, Callable, Dict, List

import onnx
from tvm.relax.frontend.onnx import from_onnx

from .tvm_build import classify, declared_shapes, describe, runner

__all__ = ["classify", "describe", "infer", "prepare"]


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    return runner(from_onnx(onnx.load_from_string(code["model"])), options)


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    return declared_shapes(from_onnx(onnx.load_from_string(code["model"])))
