"""Compiles a Relax module for the chosen target, and runs it on that target's device."""

import os
import warnings
from typing import Any, Callable, Dict, List, Optional

import tvm
from tvm import relax

from .bits import as_bits, from_bits
from .nvidia import nvidia_smi

Inputs = Dict[str, Any]
_DEVICE_ERRORS = ("CUDA Runtime Error", "CUDALaunch Error", "CUDAError", "CUDA_ERROR_")


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    warnings.simplefilter("ignore")
    found = {"version": str(tvm.__version__), "llvm": str(tvm.target.codegen.llvm_version_major())}
    if "cuda" in options["target"]:
        found.update(_describe_gpu(options))
    return dict(found, target=str(_target(options)))


def _describe_gpu(options: Dict[str, str]) -> Dict[str, str]:
    gpu = tvm.cuda()
    if not gpu.exist:
        raise RuntimeError("TVM finds no CUDA device; run on a machine with an NVIDIA GPU, or use --backend=tvm.")
    if "compiler" in options:
        os.environ["TVM_CUDA_COMPILE_MODE"] = options["compiler"]
    # A compiler that is missing must stop the run here, and not pass for a refusal of every case.
    with _target(options):
        tvm.get_global_func("tvm_callback_cuda_compile")('extern "C" __global__ void nothing() {}')
    return {
        "gpu": str(gpu.device_name),
        "capability": str(gpu.compute_version),
        "cuda": str(gpu.api_version),
        "driver": nvidia_smi("driver_version"),  # TVM's own is empty for CUDA
    }


def classify(error: Exception) -> Optional[str]:
    # After a device error the CUDA context is unusable.
    return "crash" if any(mark in str(error) for mark in _DEVICE_ERRORS) else None


def _target(options: Dict[str, str]) -> Any:
    if options["target"] == "cuda":
        return tvm.target.Target.from_device(tvm.cuda())
    return tvm.target.Target(options["target"])


def compiled(module: Any, options: Dict[str, str]) -> Any:
    target = _target(options)
    pipeline = relax.get_default_pipeline(target) if options["pipeline"] == "target" else "default"
    return tvm.compile(module, target, relax_pipeline=pipeline)


def runner(module: Any, options: Dict[str, str]) -> Callable[[Inputs], List[Any]]:
    device = tvm.device(_target(options).get_target_device_type(), 0)
    main = relax.VirtualMachine(compiled(module, options), device)["main"]

    def run(inputs: Inputs) -> List[Any]:
        tensors = [to_tensor(array, device) for array in inputs.values()]
        result = main(*tensors)
        device.sync()
        for array, tensor in zip(inputs.values(), tensors):
            array[...] = as_bits(tensor.numpy())  # TVM worked on a copy, and a change to it must show
        return [output.numpy() for output in ([result] if hasattr(result, "numpy") else result)]

    return run


def declared_shapes(module: Any) -> List[Any]:
    shape = module["main"].ret_ty.shape
    return [None if shape is None else [getattr(size, "value", None) for size in shape.values]]


def to_tensor(array: Any, device: Any) -> Any:
    return tvm.runtime.tensor(from_bits(array), device)
