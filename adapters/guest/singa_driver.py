"""Runs programs that are calls of SINGA's layers."""

from typing import Any, Callable, Dict, List

import numpy as np
import singa
from singa import autograd, layer, tensor

from .harness import define
from .singa_bindings import supply_missing_bindings


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    found = {"version": str(singa.__version__)}
    if supply_missing_bindings():
        found["note"] = "this build lacks its NumPy bindings: values move one at a time, and NumPy concatenates"
    return found


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    forward, wanted = define(code["source"], {"autograd": autograd, "layer": layer}), code["gradients"]

    def run(inputs: Dict[str, Any]) -> List[Any]:
        autograd.training = bool(wanted)
        tensors = {name: _to_tensor(array, name in wanted) for name, array in inputs.items() if name != "dy"}
        results = forward(**tensors)
        if wanted:
            gradients = _gradients(results[0], inputs["dy"])
            results += [gradients[id(tensors[name])] for name in wanted]
        arrays = [tensor.to_numpy(result) for result in results]
        for name, given in tensors.items():
            inputs[name][...] = tensor.to_numpy(given)  # SINGA worked on a copy, and a change to it must show
        return arrays

    return run


def _to_tensor(array: Any, differentiated: bool = False) -> Any:
    return tensor.Tensor(data=np.ascontiguousarray(array), requires_grad=differentiated, stores_grad=differentiated)


def _gradients(y: Any, dy: Any) -> Dict[int, Any]:
    """By each leaf's id. SINGA differentiates scalars alone, so the loss is the dot product of `y` and `dy`."""
    loss = autograd.matmul(autograd.reshape(y, [1, y.size()]), _to_tensor(np.resize(dy, (y.size(), 1))))
    return {id(leaf): gradient for leaf, gradient in autograd.backward(loss, _to_tensor(np.ones((1, 1), np.float32)))}
