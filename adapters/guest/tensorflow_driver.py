"""Runs programs that are calls of TensorFlow."""

import itertools
import os
import re
import warnings
from typing import Any, Callable, Dict, List, Optional

import numpy as np
import tensorflow as tf

from .bits import from_bits
from .harness import define

NAMESPACE = {"tf": tf}
# TensorFlow's ways of saying that it has no kernel for a type, or for an attribute on this device.
NO_KERNEL = re.compile(
    "Could not find device for node|No OpKernel was registered|attr 'T' of .* is not in the list of allowed values"
    "|has DataType .* not in list of allowed values|CPU implementations? .*(not yet support|only supports) dilat"
)
PROGRAMS_KEPT = 500  # the eager runtime keeps a kernel for every set of attributes that it has met

prepared = itertools.count(1)


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    warnings.simplefilter("ignore")
    tf.get_logger().setLevel("ERROR")
    tf.config.set_visible_devices([], "GPU")
    return {"version": tf.__version__, "onednn": os.environ.get("TF_ENABLE_ONEDNN_OPTS", "default")}


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], List[Any]]:
    if next(prepared) % PROGRAMS_KEPT == 0:
        tf.random.set_seed(0)  # the one public call that empties the kernel cache
    function = with_gradients(code)
    if options["execution"] == "graph" or (options["execution"] == "mixed" and code["graph"]):
        # After a run on other shapes, it is traced again with those sizes unknown.
        function = tf.function(function, autograph=False, reduce_retracing=True)

    def run(inputs: Dict[str, Any]) -> List[Any]:
        results = function({name: to_tensor(array) for name, array in inputs.items()})
        return [np.asarray(result.numpy()) for result in results]

    return run


def with_gradients(code: Dict[str, Any]) -> Callable[[Dict[str, Any]], List[Any]]:
    """The program, as a function from its run-time inputs to its outputs and then its gradients."""
    forward = define(code["source"], NAMESPACE)

    def function(inputs: Dict[str, Any]) -> List[Any]:
        tensors = {name: to_tensor(array) for name, array in code["constants"].items()}
        tensors.update(inputs)
        dy = tensors.pop("dy", None)
        if not code["gradients"]:
            return list(forward(**tensors))
        leaves = [tensors[name] for name in code["gradients"]]
        with tf.GradientTape() as tape:
            tape.watch(leaves)
            results = list(forward(**tensors))
        if not dy.shape.is_compatible_with(results[0].shape):
            dy = resized(dy, results[0])
        return results + list(tape.gradient(results[0], leaves, dy))

    return function


def resized(dy: Any, y: Any) -> Any:
    """As np.resize does."""
    flat = tf.reshape(dy, [-1]) if dy.shape.num_elements() else tf.zeros([1], dy.dtype)
    return tf.reshape(tf.gather(flat, tf.range(tf.size(y)) % tf.size(flat)), tf.shape(y))


def infer(code: Dict[str, Any], inputs: Dict[str, Any], options: Dict[str, str]) -> List[Any]:
    specs = {name: tf.TensorSpec.from_tensor(to_tensor(array)) for name, array in inputs.items()}
    traced = tf.function(with_gradients(code), autograph=False).get_concrete_function(specs)
    return [None if shape.rank is None else shape.as_list() for shape in traced.output_shapes]


def classify(error: Exception) -> Optional[str]:
    if isinstance(error, tf.errors.ResourceExhaustedError):
        return "crash"
    lacks = isinstance(error, tf.errors.UnimplementedError) or NO_KERNEL.search(str(error))
    return "unsupported" if lacks else None


def to_tensor(array: Any) -> Any:
    return tf.constant(from_bits(array))
