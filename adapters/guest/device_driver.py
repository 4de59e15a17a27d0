"""Reads what a device wrote for model.onnx into the folder `outputs` beside the script. Run it again to try a fix."""

import os
from typing import Any, Callable, Dict, List

import onnx

from .bits import as_bits

OUTPUTS = "outputs"
FAILURES = ("refused", "unsupported", "crash", "hang")  # a device says so in a file such as refused.txt


def _stored(name: str) -> str:
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), OUTPUTS, name)


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    if not any(os.path.exists(_stored(name)) for name in ["output_0.pb"] + [kind + ".txt" for kind in FAILURES]):
        raise FileNotFoundError(_stored("output_0.pb"))
    return {"outputs": _stored("")}


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    for kind in FAILURES:
        if os.path.exists(_stored(kind + ".txt")):
            raise RuntimeError(kind)
    results: List[Any] = []
    while os.path.exists(_stored("output_{}.pb".format(len(results)))):
        with open(_stored("output_{}.pb".format(len(results))), "rb") as file:
            results.append(decode_tensor(file.read()))
    return lambda inputs: results


def classify(error: Exception) -> Any:
    return None if str(error) == "refused" else "crash"


def decode_tensor(data: bytes) -> Any:
    """A serialised TensorProto as an array; a type that NumPy lacks, as its bits."""
    tensor = onnx.TensorProto.FromString(data)
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise ValueError("it points to another file")
    if not tensor.data_type or min(tensor.dims, default=0) < 0:
        raise ValueError("it has no element type, or a negative size")
    return as_bits(onnx.numpy_helper.to_array(tensor))
