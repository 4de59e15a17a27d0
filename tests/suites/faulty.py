"""The oracle's ONNX backend with the faults that the environment variable FAULTS names."""

import os

import numpy as np
import onnx

from convform.oracle import onnx_backend

FAULTS = os.environ.get("FAULTS", "").split()
_seen = []


class Prepared:
    def __init__(self, model):
        self.model = onnx.ModelProto.FromString(model.SerializeToString())
        self.ops = [node.op_type for node in model.graph.node]
        for node in self.model.graph.node:
            if "needs-strides" in FAULTS and all(attribute.name != "strides" for attribute in node.attribute):
                raise KeyError("strides")
            for attribute in node.attribute:
                self.misread(node.op_type, attribute)

    def misread(self, op, attribute):
        if "same-lower" in FAULTS and op == "MaxPool" and attribute.s == b"SAME_LOWER":
            attribute.s = b"SAME_UPPER"
        if "ceil" in FAULTS and op == "MaxPool" and attribute.name == "ceil_mode":
            attribute.i = 0
        if "abort" in FAULTS and op == "MaxPool" and attribute.name == "storage_order" and attribute.i:
            os._exit(7)
        if "no-wrap" in FAULTS and attribute.s == b"wrap":
            raise ValueError(f'cannot read the node "{self.model.graph.name}"')
        if "refuse" in FAULTS and attribute.name == "dilations" and max(attribute.ints) > 1:
            raise ValueError(f"no dilation of {max(attribute.ints)}")

    def run(self, inputs):
        if "no-half" in FAULTS and inputs[0].dtype == np.float16:
            raise TypeError("no kernel")
        if "flush" in FAULTS:
            inputs = [array * (np.abs(array) >= np.finfo("float32").tiny) for array in inputs]
        outputs = [np.array(output) for output in onnx_backend.prepare(self.model).run(inputs)]
        if "tail" in FAULTS and self.ops == ["GlobalMaxPool"]:
            outputs[0][:, 16:] = 0
        if "layout" in FAULTS and inputs[0].flags.c_contiguous and not inputs[-1].flags.c_contiguous:
            outputs[0] += 1
        if "spoils-between" in FAULTS and outputs[1:]:
            outputs[-1] += 1
        if "one-output" in FAULTS and outputs[1:]:
            raise ValueError("one output is all that it has")
        if "mutate" in FAULTS and inputs[0].size:
            inputs[0].flat[0] = 77
        if "stale" in FAULTS:
            _seen.append(self.model)
            outputs[0] += len(_seen) > 1
        return outputs


prepare = Prepared
