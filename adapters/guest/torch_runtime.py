"""What torch's drivers share: settings, and tensors on a device. The CPU takes the same path as a GPU."""

import importlib
import warnings
from typing import Any, Callable, Dict, List, Optional, Sequence

import numpy as np
import torch

from .bits import named_bits
from .harness import Failure, define
from .nvidia import nvidia_smi

Run = Callable[[Dict[str, Any]], List[Any]]

NO_KERNEL = "not implemented for '"
NO_FUNCTION = "'torch.nn.functional' has no attribute 'lp_pool3d'"  # the one that old releases lack
# After one of these the device's context may be unusable, so the worker must be replaced.
DEVICE_ERRORS = ("CUDA error", "CUDA out of memory", "_STATUS_EXECUTION_FAILED", "_STATUS_INTERNAL_ERROR")


def start_torch(options: Dict[str, str]) -> Dict[str, Any]:
    """Set the process up, and say what it runs on."""
    warnings.simplefilter("ignore")
    if options["threads"] != "default":
        torch.set_num_threads(int(options["threads"]))
    facts = {"version": str(torch.__version__).split("+")[0]}
    if hasattr(torch.backends, "cpu"):
        facts["cpu"] = torch.backends.cpu.get_cpu_capability()
    return dict(facts, **_gpu_facts()) if options["device"] == "cuda" else facts


def _gpu_facts() -> Dict[str, Any]:
    if torch.version.cuda is None:
        raise RuntimeError("torch {} is built without CUDA; install a CUDA build.".format(torch.__version__))
    if not torch.cuda.is_available():
        raise RuntimeError("torch finds no CUDA GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    return {
        "gpu": torch.cuda.get_device_name(),
        "capability": "{}.{}".format(*torch.cuda.get_device_capability()),
        "driver": nvidia_smi("driver_version"),
        "cuda": torch.version.cuda,
        "cudnn": torch.backends.cudnn.version(),  # type: ignore[no-untyped-call]
    }


def forward_of(code: Dict[str, Any], options: Dict[str, str]) -> Any:
    """The program's function, with the switches set. A request may flip them, so they are set for each."""
    backends: Any = torch.backends
    if "onednn" in options:
        backends.mkldnn.enabled = options["onednn"] == "on"
    if "cudnn" in options:
        backends.cudnn.enabled = options["cudnn"] == "on"
        backends.cudnn.benchmark = options["benchmark"] == "on"
        # Without cuDNN, convolutions are matrix products.
        backends.cudnn.allow_tf32 = backends.cuda.matmul.allow_tf32 = options["tf32"] == "on"
    stateless = getattr(torch, "func", None) or importlib.import_module("torch.nn.utils.stateless")  # before 2.0
    names = {"torch": torch, "F": torch.nn.functional, "functional_call": stateless.functional_call}
    layers = {name: eval(constructor, names) for name, constructor in code.get("layers", {}).items()}
    return define(code["source"], dict(names, **layers))


def runner(forward: Any, gradients: Sequence[str], device: str) -> Run:
    def run(inputs: Dict[str, Any]) -> List[Any]:
        tensors = {name: to_device(array, device) for name, array in inputs.items()}
        leaves = [tensors[name].requires_grad_() for name in gradients]
        results = list(forward(**{name: tensor for name, tensor in tensors.items() if name != "dy"}))
        if leaves:
            dy, shape = tensors["dy"], tuple(results[0].shape)
            dy = dy if dy.shape == shape else to_device(np.resize(inputs["dy"], shape), device)
            results += torch.autograd.grad(results[0], leaves, dy)
        if device == "cuda":
            torch.cuda.synchronize()  # so that a kernel's error belongs to its own case
        for name, tensor in tensors.items():
            inputs[name][...] = to_array(tensor)  # so that a change to an input shows
        return [to_array(result) for result in results]

    return run


def classify(error: Exception) -> Optional[str]:
    if any(words in str(error) for words in DEVICE_ERRORS):
        return "crash"
    return "unsupported" if NO_KERNEL in str(error) or NO_FUNCTION in str(error) else None


def to_device(array: Any, device: str) -> torch.Tensor:
    """A copy with the array's strides, offset and gaps, all of which `Tensor.to` would tidy away."""
    whole = array if array.base is None else array.base
    memory = to_tensor(whole.ravel("K")).to(device, copy=True)
    offset = (array.ctypes.data - whole.ctypes.data) // array.itemsize
    return memory.as_strided(array.shape, [step // array.itemsize for step in array.strides], offset).detach()


def to_tensor(array: Any) -> torch.Tensor:
    name = array.dtype.names[0] if array.dtype.names else array.dtype.name
    if not hasattr(torch, name):
        raise Failure("unsupported", "it has no {} tensors".format(name))
    if not array.dtype.names:
        return torch.from_numpy(array)
    return torch.from_numpy(array[name].view("i{}".format(array.itemsize))).view(getattr(torch, name))


def to_array(tensor: torch.Tensor) -> Any:
    tensor, name = tensor.detach().cpu(), str(tensor.dtype).split(".")[1]
    if not name.startswith(("bfloat", "float8")):
        return tensor.numpy()
    return named_bits(tensor.view(torch.int16 if name == "bfloat16" else torch.int8).numpy(), name)
