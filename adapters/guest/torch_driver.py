"""Runs programs that are calls of torch, eagerly, on the CPU or a GPU."""

from typing import Any, Dict, List

from .torch_runtime import Run, classify, forward_of, runner, start_torch, to_tensor

__all__ = ["classify", "describe", "infer", "prepare"]


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    return start_torch(options)


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Run:
    return runner(forward_of(code, options), code["gradients"], options["device"])


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    tensors = {name: to_tensor(array).to("meta") for name, array in inputs.items()}
    return [list(result.shape) for result in forward_of(code, options)(**tensors)]
