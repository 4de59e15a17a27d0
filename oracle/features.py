"""The features of a case: the one vocabulary of coverage, known issues, grouping and reports."""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

from .case import ARGUMENTS
from .operators.base import Features
from .problem import Problem


class Feature(NamedTuple):
    plain: Any  # its value in a case that does not use it
    meaning: str


FEATURES = {
    "op": Feature((), "The operators. A condition holds if it names any of them"),
    "chain": Feature("", "The operators joined by +, if there are several"),
    "nodes": Feature(1, "The number of nodes"),
    "windows": Feature(1, "The number of nodes that convolve or pool, or 1 if none does"),
    "rule": Feature((), "The corners that shapes and attributes put in play. A condition holds if it names any"),
    "invalid": Feature("", "The rule that the case breaks"),
    "dtype": Feature("float32", "The input's type"),
    "opset": Feature(22, "The ONNX opset"),
    "recipe": Feature("ramp", "The data recipe"),
    "rank": Feature(1, "Spatial axes: the input's axes beyond the first two"),
    "batch": Feature(1, "The input's first axis"),
    "channels": Feature(1, "The input's second axis"),
    "size": Feature(1, "The longest spatial axis"),
    "shortest": Feature(1, "The shortest spatial axis"),
    "width": Feature(1, "The last axis"),
    "output_width": Feature(1, "The output's last axis"),
    "elements": Feature(1, "Elements in the input"),
    "terms": Feature(1, "The most terms, or candidates, behind one output"),
    "empty_input": Feature(False, "The input has no elements"),
    "empty_output": Feature(False, "The output has no elements"),
    "layout": Feature("contiguous", "The layout in memory"),
    "laid_out": Feature("all", "The tensor that has that layout: x, w, dy or all of them"),
    **{f"runtime_{name}": Feature(False, f"Given as a run-time input: {name}") for name in ARGUMENTS},
    "computed": Feature(False, "The pad value is computed in the graph"),
    "explicit": Feature(False, "Default attributes are written out"),
    "exposed": Feature(False, "The results between a chain's nodes are outputs too"),
    "rerun": Feature("none", "What runs before the case: none, same, values, shapes or twins"),
    "static": Feature(False, "Only inferred shapes are asked for"),
    "gradient": Feature(False, "A gradient is asked for"),
    **{
        f"gradient_{name}": Feature(False, f"The gradient for {name} is asked for") for name in ("x", "w", "b", "value")
    },
    "kernel": Feature(1, "The largest kernel size"),
    "stride": Feature(1, "The largest stride"),
    "dilation": Feature(1, "The largest dilation"),
    "auto_pad": Feature("NOTSET", "auto_pad"),
    "pads": Feature(0, "The largest pad that the window's attributes state"),
    "padded": Feature(False, "The window has a pad, stated or derived"),
    "uneven_pads": Feature(False, "A window's begin and end pads differ"),
    "axes_differ": Feature(False, "The spatial axes differ in kernel, stride, dilation or pads"),
    "pad_reaches_kernel": Feature(False, "A pad is at least as large as the kernel"),
    "stride_over_kernel": Feature(False, "A stride exceeds the dilated kernel"),
    "kernel_over_input": Feature(False, "A dilated kernel exceeds the unpadded input"),
    "idle_tap": Feature(False, "A tap of the kernel meets no real element in any window"),
    "empty_window": Feature(False, "A window holds no real element"),
    "skipped_tail": Feature(0, "The most elements at an axis's end that SAME padding leaves unread"),
    "ceil_mode": Feature(False, "ceil_mode"),
    "overhang": Feature(False, "A window reaches past the end padding"),
    "indices": Feature(False, "Max-pool indices are asked for"),
    "storage_order": Feature(0, "storage_order"),
    "count_include_pad": Feature(False, "count_include_pad"),
    "divisor_override": Feature(False, "A divisor is given"),
    "p": Feature("2", "Lp pooling's p, as text"),
    "output_size": Feature(1, "An adaptive pool's largest output size"),
    "ragged_windows": Feature(False, "An adaptive pool's output size does not divide the input's"),
    "upsamples": Feature(False, "An adaptive pool's output is longer than its input"),
    "repeats": Feature(False, "Unpooling indices may repeat"),
    "filters": Feature(1, "Output channels"),
    "group": Feature(1, "Groups"),
    "depthwise": Feature(False, "Each of several input channels is its own group"),
    "filters_per_group": Feature(1, "Output channels in a group"),
    "channels_per_group": Feature(1, "Input channels in a group"),
    "odd_channels_per_group": Feature(False, "A group has an odd number of input channels, above one"),
    "bias": Feature(False, "There is a bias"),
    "pad_mode": Feature("constant", "A convolution's own padding mode"),
    "input_dilation": Feature(1, "The largest dilation of a convolution's input"),
    "output_padding": Feature(0, "The largest output_padding"),
    "output_shape": Feature(False, "output_shape is given"),
    "output_below_input": Feature(False, "A transposed convolution's output is shorter than its input"),
    "weight_dtype": Feature("uint8", "The type of quantised weights"),
    "result_dtype": Feature("uint8", "The type of a quantised result"),
    "per_channel": Feature(False, "Each filter has its own zero point and scale"),
    "x_zero_point": Feature(False, "The input has a zero point"),
    "w_zero_point": Feature(False, "The weights have a zero point"),
    "offset_group": Feature(1, "Offset groups"),
    "mask": Feature(False, "A deformable convolution has a mask"),
    "past_state": Feature(False, "A causal convolution is given its history"),
    "activation": Feature("none", "A causal convolution's activation"),
    "mode": Feature("constant", "Pad's mode"),
    "extend": Feature(0, "The most elements that Pad adds to a side"),
    "crop": Feature(0, "The most elements that Pad or Slice removes from a side"),
    "uneven_extend": Feature(False, "Pad's begin and end differ"),
    "leading_axes": Feature(False, "Pad changes the batch or channel axis"),
    "value": Feature("default", "The pad value: default, zero or nonzero"),
    "value_infinite": Feature(False, "The pad value is infinite"),
    "value_nan": Feature(False, "The pad value is NaN"),
    "value_negative_zero": Feature(False, "The pad value is -0.0"),
    "value_beyond_float32": Feature(False, "float32 cannot hold the pad value"),
    "value_beyond_float64": Feature(False, "float64 cannot hold the pad value"),
    "axes": Feature("all", "Pad's axes: all, listed or negative"),
    "axes_dtype": Feature("int64", "The type of Pad's axes"),
    "interior": Feature(0, "The most elements that Pad puts between neighbours"),
}

_AS_STATED = ("group", "filters", "bias", "ceil_mode", "indices", "count_include_pad", "mode")


def features(problem: Problem) -> Features:
    """Those that apply to the case; any other has its plain value. In a chain, the last node to use one sets it."""
    case, shape = problem.case, problem.case.shape
    found: Features = {
        "op": case.ops,
        "chain": "+".join(case.ops) if len(case.nodes) > 1 else "",
        "nodes": len(case.nodes),
        "windows": max(case.windows, 1),
        "rule": problem.rules,
        "invalid": problem.invalid.rule if problem.invalid else "",
        "dtype": case.dtype,
        "opset": case.opset,
        "recipe": case.recipe,
        "rank": max(case.nodes[0].spatial_rank(shape), 0),
        "batch": prod(shape[:1]),
        "channels": prod(shape[1:2]),
        "size": max(shape[2:] or shape or (1,)),
        "shortest": min(shape[2:] or shape or (1,)),
        "width": prod(shape[-1:]),
        "output_width": prod(problem.shapes[-1][-1:]),
        "elements": prod(shape),
        "terms": max(problem.terms, 1),
        "empty_input": 0 in shape,
        "empty_output": 0 in problem.shapes[-1],
        "layout": case.layout,
        "laid_out": case.laid_out,
        "computed": case.computed,
        "explicit": case.explicit,
        "exposed": case.exposed,
        "rerun": case.rerun,
        "static": case.static,
        "gradient": bool(case.gradients),
    }
    found |= {f"runtime_{name}": True for name in case.runtime} | {f"gradient_{name}": True for name in case.gradients}
    if problem.invalid:  # there is no geometry, so only the attributes that are features as they stand
        return found | {name: value for node in case.nodes for name, value in vars(node).items() if name in _AS_STATED}
    context = problem.context()
    for node, node_shape in zip(case.nodes, problem.shapes, strict=False):
        own = node.features(node_shape, context)
        found |= {name: value for name, value in own.items() if name not in found or value != FEATURES[name].plain}
    return found


def feature(found: Mapping[str, Any], name: str) -> Any:
    return found.get(name, FEATURES[name].plain)
