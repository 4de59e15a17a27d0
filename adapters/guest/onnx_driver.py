"""Runs ONNX models on a module with the standard `prepare(model).run(inputs)`, or on onnx.reference."""

import importlib
import sys
import warnings
from typing import Any, Callable, Dict, List

import numpy as np
import onnx

from .bits import from_bits

REFERENCE = "onnx.reference"


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    warnings.simplefilter("ignore")
    module = importlib.import_module(options["module"])
    is_onnx = options["module"] in (REFERENCE, "onnx.shape_inference")
    if not is_onnx and not hasattr(module, "prepare"):
        raise ValueError("{} has no prepare(model) function".format(options["module"]))
    package = sys.modules[options["module"].split(".")[0]]
    facts: Dict[str, Any] = {
        "version": str(getattr(module, "__version__", getattr(package, "__version__", "0"))),
        "onnx": onnx.__version__,
    }
    return dict(facts, opset=onnx.defs.onnx_opset_version()) if is_onnx else facts


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], Any]:
    model, module = onnx.load_from_string(code["model"]), sys.modules[options["module"]]
    if options["module"] == REFERENCE:
        evaluator = module.ReferenceEvaluator(model)
        return lambda inputs: evaluator.run(None, {name: from_bits(array) for name, array in inputs.items()})
    prepared = module.prepare(model, options["device"]) if options.get("device") else module.prepare(model)

    def run(inputs: Dict[str, Any]) -> Any:
        results = prepared.run([from_bits(array) for array in inputs.values()])
        if isinstance(results, dict):
            return [results[output.name] for output in model.graph.output]
        return [results] if isinstance(results, np.ndarray) else results

    return run


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(code["model"]), strict_mode=True, data_prop=True)
    shapes = [output.type.tensor_type.shape.dim for output in model.graph.output]
    return [[dim.dim_value if dim.HasField("dim_value") else None for dim in shape] for shape in shapes]
