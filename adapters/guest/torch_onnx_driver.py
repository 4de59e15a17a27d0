"""Exports programs that are calls of torch with torch.onnx.export, and runs the models on onnxruntime."""

import importlib
import logging
from typing import Any, Dict, List, Optional

import onnxruntime
import torch

from .torch_runtime import NO_KERNEL, Run, forward_of, runner, start_torch


class NoKernel(Exception):
    """The exporter, ONNX or onnxruntime lacks the operator for this type."""


class Model(torch.nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.function(*tensors)


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    onnxscript = importlib.import_module("onnxscript")  # torch would miss it only at the first export
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(4)
    onnxruntime.disable_telemetry_events()
    return dict(start_torch(options), onnxscript=onnxscript.__version__, onnxruntime=onnxruntime.__version__)


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Run:
    model = Model(forward_of(code, options)).eval()
    opset = None if options["opset"] == "default" else int(options["opset"])

    def session(serialised: Any) -> Any:
        settings = onnxruntime.SessionOptions()
        # The runtime's own rewrites are not the converter's.
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        settings.intra_op_num_threads = 1 if options["threads"] == "default" else int(options["threads"])
        return onnxruntime.InferenceSession(serialised, settings, providers=["CPUExecutionProvider"])

    def exported(**tensors: torch.Tensor) -> List[torch.Tensor]:
        arguments = tuple(tensors.values())
        program: Any = torch.onnx.export(
            model, arguments, dynamo=True, opset_version=opset, optimize=options["optimize"] == "on", verbose=False
        )
        program.initialize_inference_session(session)
        results = program(*arguments)
        # ONNX models hold a complex number as a pair of reals.
        return [torch.view_as_complex(y) if tensors["x"].is_complex() else y for y in results]

    def forward(**tensors: torch.Tensor) -> List[torch.Tensor]:
        try:
            return exported(**tensors)
        except Exception as error:
            raise _explained(error, tensors["x"].dtype) from None

    return runner(forward, (), "cpu")


def _explained(error: BaseException, dtype: torch.dtype) -> BaseException:
    """The first cause, which the exporter wraps in pages of advice; NoKernel if that is what it means."""
    while error.__cause__ is not None:
        error = error.__cause__
    text = str(error)
    if "NOT_IMPLEMENTED" in text:
        return NoKernel("onnxruntime has no kernel for the exported {} model".format(dtype))
    if "is invalid" in text and "Type Error" in text and dtype != torch.float32:
        return NoKernel("ONNX does not define the exported operator for {}".format(dtype))
    if "No ONNX function found" in text:
        return NoKernel(text.partition(". Failure")[0])
    return error


def classify(error: Exception) -> Optional[str]:
    return "unsupported" if isinstance(error, NoKernel) or NO_KERNEL in str(error) else None
