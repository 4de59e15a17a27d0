"""Runs programs that are calls of torch."""

import warnings
from typing import Any, Callable, Dict, List, Optional

import numpy as np
import torch

from .harness import define

NAMESPACE = {"torch": torch, "F": torch.nn.functional}


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    warnings.simplefilter("ignore")
    if options["threads"] != "default":
        torch.set_num_threads(int(options["threads"]))
    return {"version": str(torch.__version__).split("+")[0], "cpu": torch.backends.cpu.get_cpu_capability()}


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    torch.backends.mkldnn.enabled = options["onednn"] == "on"  # type: ignore[assignment]
    forward = define(code["source"], NAMESPACE)

    def run(inputs: Dict[str, Any]) -> List[Any]:
        tensors = {name: to_tensor(array) for name, array in inputs.items() if name != "dy"}
        leaves = [tensors[name].requires_grad_() for name in code["gradients"]]
        results = list(forward(**tensors))
        if leaves:
            shape = tuple(results[0].shape)
            dy = inputs["dy"] if inputs["dy"].shape == shape else np.resize(inputs["dy"], shape)
            results += torch.autograd.grad(results[0], leaves, to_tensor(dy))
        return [to_array(result) for result in results]

    return run


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    tensors = {name: to_tensor(array).to("meta") for name, array in inputs.items()}
    return [list(result.shape) for result in define(code["source"], NAMESPACE)(**tensors)]


def classify(error: Exception) -> Optional[str]:
    return "unsupported" if "not implemented for '" in str(error) else None


def to_tensor(array: Any) -> torch.Tensor:
    """A tensor on the array's own memory, so that its layout counts and a change to it shows."""
    if not array.dtype.names:
        return torch.from_numpy(array)
    name = array.dtype.names[0]
    return torch.from_numpy(array[name].view("i{}".format(array.itemsize))).view(getattr(torch, name))


def to_array(tensor: torch.Tensor) -> Any:
    tensor, name = tensor.detach().cpu(), str(tensor.dtype).split(".")[1]
    if not name.startswith(("bfloat", "float8")):
        return tensor.numpy()
    bits = tensor.view(torch.int16 if name == "bfloat16" else torch.int8).numpy()
    return bits.view([(name, "u{}".format(bits.itemsize))])
