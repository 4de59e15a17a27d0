"""Backends that take ONNX models: what they share, and those that need no code of their own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod
from typing import Any

from ..oracle.case import Case
from ..oracle.judge import Outcome
from ..oracle.onnx_model import Inexpressible, to_onnx
from ..oracle.onnx_schema import NEWEST_OPSET, input_dtypes
from ..oracle.operators import OPERATORS
from ..oracle.problem import Problem
from .base import GUEST, KNOWN, Adapter, BackendError, Program, Unsupported
from .options import ON_OFF, Option

OPSET = Option("default", "The newest opset to offer; cases of later ones move to it", number=int)


class OnnxAdapter(Adapter):
    """The code that its driver receives is {"model": the serialised model, "large": whether threads could help}."""

    operators = tuple(op for op in OPERATORS if input_dtypes(op, NEWEST_OPSET))
    probed = exposes = True
    _newest_opset = NEWEST_OPSET

    def meet(self, description: Mapping[str, Any]) -> None:
        """The driver may say which is the newest opset that this release accepts."""
        self._newest_opset = description.get("opset", NEWEST_OPSET)

    def normalised(self, case: Case) -> Case:
        # Most cases use a recent opset, and would be lost on an older release.
        given = self.options.get("opset", "default")
        newest = self._newest_opset if given == "default" else int(given)
        return super().normalised(replace(case, opset=newest) if case.opset > newest else case)

    def translate(self, problem: Problem) -> Program:
        try:
            model, inputs = to_onnx(problem)
        except Inexpressible as error:
            raise Unsupported(str(error)) from None
        large = prod(problem.shapes[-1]) * max(problem.terms, 1) > 50_000
        return Program({"model": model.SerializeToString(), "large": large}, inputs)


class OnnxModule(OnnxAdapter):
    driver = GUEST / "onnx_driver.py"
    own_options: Mapping[str, Option] = {
        "device": Option("", "The device to pass to prepare"),
        "opset": OPSET,
        "validates": Option("on", "Whether it refuses invalid models, and is tested on them", ON_OFF),
    }

    def __init__(self, module: str, name: str = "") -> None:
        super().__init__()
        self.name = name or f"onnx:{module}"
        self.options["module"] = module
        if not all(part.isidentifier() for part in module.split(".")) or module.endswith(".py"):
            raise BackendError(f"{self.name} must name an importable module, as in onnx:my_package.backend.")

    def survey(self, description: Mapping[str, Any], ask: Callable[[Case], Outcome]) -> dict[str, Any]:
        """Its newest opset. Only refusals lower that: a crash or a hang is a fault, which the run must meet."""
        is_told = "opset" in description or self.options["opset"] != "default"
        if is_told or not self.is_probing or "listing" in self.options:
            return {}
        for opset in range(NEWEST_OPSET, 0, -1):
            for case in self.simplest_cases():
                if ask(replace(case, opset=opset)).failure not in ("refused", "unsupported"):
                    return {"opset": opset}
        return {}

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
    runs = exposes = False
    infers_shapes = True
    budget = 10

    def __init__(self) -> None:
        super().__init__("onnx.shape_inference", "onnx-shape-inference")
