"""A right ONNX runtime, but for the limits that the environment sets."""

import os

from convform.oracle import onnx_backend


def prepare(model):
    ops = {node.op_type for node in model.graph.node}
    if model.opset_import[0].version > int(os.environ.get("NEWEST", "99")) or os.environ.get("REFUSES") in ops:
        raise KeyError("no kernel")
    if os.environ.get("DIES_ON") in ops:
        os.abort()
    return onnx_backend.prepare(model)
