"""Runs ONNX models on a module with the standard `prepare(model).run(inputs)`, or on onnx.reference."""

import importlib
import sys
import warnings
from typing import Any, Callable, Dict, List

import numpy as np
import onnx

REFERENCE = "onnx.reference"


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    warnings.simplefilter("ignore")
    module = importlib.import_module(options["module"])
    if options["module"] not in (REFERENCE, "onnx.shape_inference") and not hasattr(module, "prepare"):
        raise ValueError("{} has no prepare(model) function".format(options["module"]))
    package = sys.modules[options["module"].split(".")[0]]
    return {
        "version": str(getattr(module, "__version__", getattr(package, "__version__", "0"))),
        "onnx": onnx.__version__,
    }


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], Any]:
    model, module = onnx.load_from_string(code["model"]), sys.modules[options["module"]]
    if options["module"] == REFERENCE:
        evaluator = module.ReferenceEvaluator(model)
        return lambda inputs: _as_bits(evaluator.run(None, _from_bits(inputs)))
    prepared = module.prepare(model, options["device"]) if options.get("device") else module.prepare(model)

    def run(inputs: Dict[str, Any]) -> Any:
        results = prepared.run(list(_from_bits(inputs).values()))
        return _as_bits(
            [results[output.name] for output in model.graph.output] if isinstance(results, dict) else results
        )

    return run


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(code["model"]), strict_mode=True, data_prop=True)
    shapes = [output.type.tensor_type.shape.dim for output in model.graph.output]
    return [[dim.dim_value if dim.HasField("dim_value") else None for dim in shape] for shape in shapes]


def _from_bits(inputs: Dict[str, Any]) -> Dict[str, Any]:
    # Importing onnx registers ml_dtypes' types with NumPy, by name.
    return {name: array.view(array.dtype.names[0]) if array.dtype.names else array for name, array in inputs.items()}


def _as_bits(results: Any) -> Any:
    def convert(result: Any) -> Any:
        if not isinstance(result, np.ndarray) or result.dtype.type.__module__ != "ml_dtypes":
            return result
        return result.view([(result.dtype.name, "u{}".format(result.itemsize))])

    if isinstance(results, np.ndarray):
        results = [results]
    return [convert(result) for result in results] if isinstance(results, (list, tuple)) else results
