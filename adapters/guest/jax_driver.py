"""Runs programs that are calls of JAX."""

import itertools
import warnings
from typing import Any, Callable, Dict, List, Optional

import jax
import numpy as np

from .bits import from_bits
from .harness import define
from .nvidia import nvidia_smi

NAMESPACE = {"np": np, "jnp": jax.numpy, "lax": jax.lax}
PROGRAMS_KEPT = 200  # JAX's caches hold thousands of executables, and no program comes twice
DEVICE_ERRORS = ("CUDA_ERROR", "CUDA error", "CUDNN_STATUS", "CUBLAS_STATUS", "RESOURCE_EXHAUSTED")

prepared = itertools.count(1)


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    warnings.simplefilter("ignore")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_platforms", options["device"])  # the only one, so that there is none to fall back to
    about = {"version": jax.__version__, "jaxlib": jax.lib.__version__}
    return dict(about, **describe_gpu()) if options["device"] == "cuda" else about


def describe_gpu() -> Dict[str, Any]:
    try:
        device = jax.devices("cuda")[0]
    except Exception:  # a RuntimeError without the plug-in, but a bare AssertionError without a GPU
        raise RuntimeError("JAX finds no CUDA GPU. It needs one, its driver, and JAX's CUDA plug-in.") from None
    versions = getattr(jax._src.lib, "cuda_versions", None)  # JAX has no public way to ask
    return {
        "gpu": device.device_kind,
        "cuda": " ".join(device.client.platform_version.split()),
        "driver": nvidia_smi("driver_version"),
        "cudnn": str(versions.cudnn_get_version()) if versions else "unknown",
    }


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    jax.config.update("jax_default_matmul_precision", precision(options))
    function = with_gradients(code)
    compiled = jax.jit(function) if options["jit"] == "on" else function

    def run(inputs: Dict[str, Any]) -> List[Any]:
        results = compiled({name: jax.device_put(from_bits(array)) for name, array in inputs.items()})
        return [np.asarray(result) for result in jax.block_until_ready(results)]

    return run


def precision(options: Dict[str, str]) -> Optional[str]:
    """None is JAX's default, which on a GPU is TF32."""
    return "highest" if options.get("tf32") == "off" else None


def with_gradients(code: Dict[str, Any]) -> Callable[[Dict[str, Any]], List[Any]]:
    """The program, as a function from its run-time inputs to its outputs and then its gradients."""
    if next(prepared) % PROGRAMS_KEPT == 0:
        jax.clear_caches()
    forward, wanted = define(code["source"], NAMESPACE), code["gradients"]

    def function(inputs: Dict[str, Any]) -> List[Any]:
        tensors = {name: jax.numpy.asarray(from_bits(array)) for name, array in code["constants"].items()}
        tensors.update(inputs)
        dy = tensors.pop("dy", None)
        if not wanted:
            return list(forward(**tensors))
        y, backward = jax.vjp(
            lambda *leaves: forward(**dict(tensors, **dict(zip(wanted, leaves))))[0], *map(tensors.get, wanted)
        )
        return [y, *backward(dy if dy.shape == y.shape else jax.numpy.resize(dy, y.shape))]

    return function


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    results = jax.eval_shape(with_gradients(code), {name: from_bits(array) for name, array in inputs.items()})
    return [list(result.shape) for result in results]


def classify(error: Exception) -> Optional[str]:
    if any(word in str(error) for word in DEVICE_ERRORS):
        return "crash"
    return "unsupported" if str(error).startswith("UNIMPLEMENTED") else None
