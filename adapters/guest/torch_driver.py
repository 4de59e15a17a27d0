"""Runs programs that are calls of torch, eagerly, on the CPU or a GPU."""

from typing import Any, Dict, List

from .harness import Failure
from .torch_runtime import Run, classify, forward_of, runner, start_torch, to_tensor

__all__ = ["classify", "describe", "infer", "prepare"]

NO_META_KERNEL = ("with arguments from the 'Meta' backend", "convolution_overrideable not implemented")


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    return start_torch(options)


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Run:
    return runner(forward_of(code, options), code["gradients"], options["device"])


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    tensors = {name: to_tensor(array).to("meta") for name, array in inputs.items()}
    try:
        return [list(result.shape) for result in forward_of(code, options)(**tensors)]
    except NotImplementedError as error:
        if any(words in str(error) for words in NO_META_KERNEL):
            raise Failure("unsupported", "it has no meta kernel: " + str(error).partition(". ")[0]) from None
        raise
