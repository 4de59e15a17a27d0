"""Runs ONNX models on onnxruntime."""

import contextlib
import ctypes
import functools
import os
from typing import Any, Callable, Dict, List, Optional

import numpy as np
import onnxruntime

from .bits import named_bits
from .nvidia import nvidia_smi

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
NO_FALLBACK = "fallback to CPU EP has been explicitly disabled"
PROVIDER_LOST = "the provider did not start"
# After one of these the device's context cannot be trusted.
DEVICE_ERRORS = ("CUDA failure", "CUDA error", "_STATUS_EXECUTION_FAILED", "_STATUS_INTERNAL_ERROR", PROVIDER_LOST)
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
    provider, available = options["provider"], onnxruntime.get_available_providers()
    if provider not in available:
        remedy = "; install onnxruntime-gpu in place of onnxruntime" if provider == CUDA else ""
        raise ValueError("it has no provider {}, only {}{}".format(provider, ", ".join(available), remedy))
    facts = {"version": onnxruntime.__version__, "provider": provider, "opset": _newest_opset()}
    if provider == CUDA:
        facts.update(_start_cuda(options))
    return facts


def classify(error: Exception) -> Optional[str]:
    if any(mark in str(error) for mark in DEVICE_ERRORS):
        return "crash"
    return "unsupported" if NO_FALLBACK in str(error) else None


def open_session(code: Dict[str, Any], options: Dict[str, str]) -> Any:
    provider = options["provider"]
    # Starting a thread pool takes longer than a small case, which would not use it.
    by_size = 0 if code["large"] else 1
    threads = by_size if options["threads"] == "default" else int(options["threads"])
    settings = _settings(options["optimization"], threads, provider)
    choice = (provider, _cuda_options(options)) if provider == CUDA else provider
    session = onnxruntime.InferenceSession(code["model"], settings, providers=[choice], enable_fallback=0)
    session.disable_fallback()  # older releases ignore the keyword
    if provider != CPU and provider not in session.get_providers():
        raise RuntimeError("{}: {}".format(PROVIDER_LOST, provider))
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


@functools.lru_cache(maxsize=None)
def _settings(optimization: str, threads: int, provider: str) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, LEVELS[optimization])
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if provider != CPU:  # what the CPU computes is no pass for another provider
        settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings.log_severity_level = 4
    return settings


def _relu_model(opset: int) -> bytes:
    """A serialised model of one Relu on float32, since onnx may not be installed."""
    node = b"\n\x0c\n\x01x\x12\x01y\x22\x04Relu"
    x, y = b"Z\t\n\x01x\x12\x04\n\x02\x08\x01", b"b\t\n\x01y\x12\x04\n\x02\x08\x01"
    graph = node + b"\x12\x01g" + x + y
    return b"\x08\x04:" + bytes([len(graph)]) + graph + b"B\x02\x10" + bytes([opset])


def _newest_opset() -> int:
    opset = 7  # the oldest that onnxruntime promises to run
    with contextlib.suppress(Exception):
        while opset < 127:
            onnxruntime.InferenceSession(_relu_model(opset + 1), _settings("off", 1, CPU), providers=[CPU])
            opset += 1
    return opset


def _cuda_options(options: Dict[str, str]) -> Dict[str, str]:
    chosen = {
        "use_tf32": "1" if options.get("tf32") == "on" else "0",
        "cudnn_conv_algo_search": options.get("algorithm_search", "exhaustive").upper(),
    }
    return dict(chosen, prefer_nhwc="1") if options.get("nhwc") == "on" else chosen


def _start_cuda(options: Dict[str, str]) -> Dict[str, Any]:
    """Runs a model, so that a missing GPU or library stops the run and does not pass for a refusal of every case."""
    if hasattr(onnxruntime, "preload_dlls"):
        onnxruntime.preload_dlls()  # finds CUDA libraries that pip installed
    try:
        open_session({"model": _relu_model(14), "large": False}, options).run(None, {"x": np.ones(1, np.float32)})
    except Exception as error:
        raise RuntimeError(
            "onnxruntime cannot use a CUDA GPU; check nvidia-smi, and that CUDA and cuDNN are installed ({})".format(
                " ".join(str(error).split())[-200:]
            )
        ) from None
    facts: Dict[str, Any] = {
        "gpu": nvidia_smi("name"),
        "capability": nvidia_smi("compute_cap"),
        "driver": nvidia_smi("driver_version"),
        "cuda": getattr(onnxruntime, "cuda_version", "unknown"),
    }
    for major in (8, 9):
        with contextlib.suppress(OSError):  # only the library that the provider has loaded
            facts["cudnn"] = ctypes.CDLL("libcudnn.so.{}".format(major), os.RTLD_NOLOAD).cudnnGetVersion()
    return facts


def _to_value(array: Any) -> Any:
    if not array.dtype.names:
        return onnxruntime.OrtValue.ortvalue_from_numpy(array)
    name = array.dtype.names[0]
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array[name], FOREIGN_TYPES[name])


def _to_array(value: Any) -> Any:
    for name, number in FOREIGN_TYPES.items():
        if value.element_type() == number:
            array = np.empty(value.shape(), "u2" if name == "bfloat16" else "u1")
            ctypes.memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
            return named_bits(array, name)
    return value.numpy()
