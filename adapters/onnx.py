"""Backends that take ONNX models."""

from collections.abc import Mapping
from math import prod
from typing import ClassVar

from ..oracle.dtypes import SMALL_INTEGERS
from ..oracle.onnx_model import Inexpressible, to_onnx
from ..oracle.onnx_schema import NEWEST_OPSET, input_dtypes
from ..oracle.operators import OPERATORS
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Adapter, Option, Program, Unsupported


class OnnxAdapter(Adapter):
    """The code that its driver receives is {"model": the serialised model, "large": whether threads could help}."""

    operators = tuple(op for op in OPERATORS if input_dtypes(op, NEWEST_OPSET))
    probed = True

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
    known_issues = KNOWN / "onnxruntime.toml"
    infers_shapes = True
    own_options: ClassVar[Mapping[str, Option]] = {
        "provider": Option("CPUExecutionProvider", "The execution provider"),
        "optimization": Option("all", "The graph optimisation level", ("all", "extended", "basic", "off")),
        "threads": Option("default", "Threads within an operator", numeric=True),
    }
    switches: ClassVar[Mapping[str, Mapping[str, str]]] = {"the optimiser on": {"optimization": "off"}}

    def translate(self, problem: Problem) -> Program:
        if problem.case.dtype in (*SMALL_INTEGERS, "float4_e2m1fn"):
            raise Unsupported("its Python API takes no arrays of elements below a byte")
        return super().translate(problem)


class OnnxModule(OnnxAdapter):
    driver = GUEST / "onnx_driver.py"
    own_options: ClassVar[Mapping[str, Option]] = {"device": Option("", "The device to pass to prepare")}

    def __init__(self, module: str, name: str = "") -> None:
        super().__init__()
        self.name = name or f"onnx:{module}"
        self.options["module"] = module


class OnnxReference(OnnxModule):
    known_issues = KNOWN / "onnx-reference.toml"
    budget = 0.5  # its pools are Python loops

    def __init__(self) -> None:
        super().__init__("onnx.reference", "onnx-reference")


class OnnxShapeInference(OnnxModule):
    known_issues = KNOWN / "onnx-shape-inference.toml"
    runs = False
    infers_shapes = True
    budget = 10

    def __init__(self) -> None:
        super().__init__("onnx.shape_inference", "onnx-shape-inference")
