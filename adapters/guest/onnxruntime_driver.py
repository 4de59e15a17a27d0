"""Runs ONNX models on onnxruntime."""

import ctypes
from typing import Any, Callable, Dict, List

import numpy as np
import onnxruntime

LEVELS = {
    "all": "ORT_ENABLE_ALL",
    "extended": "ORT_ENABLE_EXTENDED",
    "basic": "ORT_ENABLE_BASIC",
    "off": "ORT_DISABLE_ALL",
}
FOREIGN_TYPES = {
    "bfloat16": 16,
    "float8_e4m3fn": 17,
    "float8_e4m3fnuz": 18,
    "float8_e5m2": 19,
    "float8_e5m2fnuz": 20,
    "float8_e8m0fnu": 24,
}


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    onnxruntime.set_default_logger_severity(4)
    onnxruntime.disable_telemetry_events()
    available = onnxruntime.get_available_providers()
    if options["provider"] not in available:
        raise ValueError("it has no provider {}, only {}".format(options["provider"], ", ".join(available)))
    return {"version": onnxruntime.__version__, "provider": options["provider"]}


def open_session(code: Dict[str, Any], options: Dict[str, str]) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, LEVELS[options["optimization"]])
    # Starting a thread pool takes longer than a small case, which would not use it.
    by_size = 0 if code["large"] else 1
    settings.intra_op_num_threads = by_size if options["threads"] == "default" else int(options["threads"])
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    settings.log_severity_level = 4
    session = onnxruntime.InferenceSession(code["model"], settings, providers=[options["provider"]])
    session.disable_fallback()
    return session


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    session = open_session(code, options)

    def run(inputs: Dict[str, Any]) -> List[Any]:
        if not inputs["x"].dtype.names:
            return list(session.run(None, inputs))
        arrays = {name: np.require(array, requirements="C") for name, array in inputs.items()}
        results = session.run_with_ort_values(None, {name: _to_value(array) for name, array in arrays.items()})
        return [_to_array(result) for result in results]

    return run


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    outputs = open_session(code, options).get_outputs()
    return [[size if isinstance(size, int) else None for size in output.shape] or None for output in outputs]


def _to_value(array: Any) -> Any:
    if not array.dtype.names:
        return onnxruntime.OrtValue.ortvalue_from_numpy(array)
    name = array.dtype.names[0]
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array[name], FOREIGN_TYPES[name])


def _to_array(value: Any) -> Any:
    for name, number in FOREIGN_TYPES.items():
        if value.element_type() == number:
            array = np.empty(value.shape(), [(name, "u2" if name == "bfloat16" else "u1")])
            ctypes.memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
            return array
    return value.numpy()
