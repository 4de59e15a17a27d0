"""Runs ONNX models on OpenVINO."""

import functools
import sys
from typing import Any, Callable, Dict, List, Optional

from .bits import named_bits

# openvino imports its model converter if it can, and that sends telemetry as it loads.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

FOREIGN_TYPES = {
    "bfloat16": openvino.Type.bf16,
    "float8_e4m3fn": openvino.Type.f8e4m3,
    "float8_e5m2": openvino.Type.f8e5m2,
    "float8_e8m0fnu": openvino.Type.f8e8m0,
}


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    device, available = options["device"], _core().available_devices
    if not any(device in (name, name.partition(".")[0]) for name in available):
        raise ValueError("it has no device {}, only {}".format(device, ", ".join(available)))
    version, _, build = openvino.get_version().partition("-")
    return {"version": version, "build": build, "device": _core().get_property(device, "FULL_DEVICE_NAME")}


def classify(error: Exception) -> Optional[str]:
    return "unsupported" if "Unsupported padding mode: [wrap]" in str(error) else None  # its Pad has no such mode


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    # Left alone, it computes float32 models in bfloat16 or float16 wherever the device has them.
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    if options["threads"] != "default":
        settings["INFERENCE_NUM_THREADS"] = options["threads"]
    compiled = _core().compile_model(_core().read_model(code["model"]), options["device"], settings)
    request = compiled.create_infer_request()

    def run(inputs: Dict[str, Any]) -> List[Any]:
        request.infer({name: _to_tensor(array) for name, array in inputs.items()})
        return [_to_array(tensor) for tensor in request.output_tensors]

    return run


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    shapes = [output.partial_shape for output in _core().read_model(code["model"]).outputs]
    return [
        [size.get_length() if size.is_static else None for size in shape] if shape.rank.is_static else None
        for shape in shapes
    ]


@functools.lru_cache(maxsize=None)
def _core() -> Any:
    return openvino.Core()


def _to_tensor(array: Any) -> Any:
    if not array.dtype.names:
        return array
    tensor = openvino.Tensor(FOREIGN_TYPES[array.dtype.names[0]], list(array.shape))
    tensor.data[...] = array.view(tensor.data.dtype)
    return tensor


def _to_array(tensor: Any) -> Any:
    for name, element_type in FOREIGN_TYPES.items():
        if tensor.element_type == element_type:
            return named_bits(tensor.data, name)
    return tensor.data
