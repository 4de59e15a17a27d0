"""Each operator as calls of tf.pad and tf.nn, on tensors whose channels come last."""

from typing import Any

from ..oracle import operators as ops
from ..oracle.dtypes import FLOATS
from ..oracle.geometry import Window
from .base import Unsupported
from .script import Name, Writers, call
from .traced import TracedScript, common_writers, pad_and_crop, require_plain, window_padding
from .windows import Pairs, pad_pairs, reached_pairs, require_rank, steps


def _pad(node: ops.Pad, script: TracedScript) -> None:
    if node.interior or node.mode in ("edge", "wrap"):
        raise Unsupported("tf.pad has no interior, edge or wrap padding")
    if node.mode == "reflect" and 0 in script.shape and not script.problem.invalid:
        raise Unsupported("tf.pad needs every reflect pad, even one of 0, to be shorter than its axis")
    if "value" in script.problem.case.gradients:
        raise Unsupported("tf.pad has no gradient for its value")
    value = script.pad_value() if node.mode == "constant" else None
    pad_and_crop(node, script, lambda pairs: _pad_call(script, pairs, node.mode.upper(), value))


def _pad_call(script: TracedScript, pairs: Pairs, mode: str | None = None, value: Any = None) -> None:
    script.assign(call("tf.pad", script.y, pairs, mode=mode, constant_values=value))


def _checked_rank(node: ops.WindowOperator, script: TracedScript) -> int:
    require_plain(node)
    rank, dtype = len(node.kernel), script.problem.case.dtype
    require_rank(rank)
    takes_integer = isinstance(node, ops.MaxPool) or (isinstance(node, ops.Convolution) and dtype == "int32")
    if dtype not in FLOATS and (rank == 3 or not takes_integer):
        raise Unsupported(f"its {rank}-D {node.op} does not take this integer type")
    return rank


def _padding(node: ops.WindowOperator, script: TracedScript) -> str | Pairs:
    padding = window_padding(node, script, {"SAME_UPPER": "SAME"})
    return padding if isinstance(padding, str) or any(map(any, padding)) else "VALID"


def _explicit(padding: str | Pairs, script: TracedScript) -> Any:
    return padding if isinstance(padding, str) else [list(pair) for pair in script.every_axis(padding, (0, 0))]


def _pad_first(pairs: Pairs, script: TracedScript, value: Any = None) -> str:
    """For an operator that takes no pads. Returns the padding that is left to it."""
    _pad_call(script, script.every_axis(pairs, (0, 0)), value=value)
    script.composed = True
    return "VALID"


def _steps(node: ops.WindowOperator, script: TracedScript) -> tuple[list[int], list[int]]:
    strides, dilations = steps(node)
    return script.every_axis(strides, 1), script.every_axis(dilations, 1)


def _filters(script: TracedScript) -> Name:
    """The weights with their spatial axes first, and their two channel axes swapped."""
    return script.transposed(script.operand("w"), [*range(2, len(script.shape)), 1, 0])


def _add_bias(script: TracedScript) -> None:
    if b := script.operand("b"):
        script.assign(call("tf.nn.bias_add", script.y, b))


def _conv(node: ops.Conv, script: TracedScript) -> None:
    rank, padding, (strides, dilations) = _checked_rank(node, script), _padding(node, script), _steps(node, script)
    if node.input_dilations:
        raise Unsupported("it has no input dilation")
    node.require_groups(script.shape, script.context)  # the filters' shape is all that states the groups
    if node.group > 1 and rank == 3:
        raise Unsupported("conv3d has no groups")
    if rank != 2 and not isinstance(padding, str):
        padding = _pad_first(padding, script)
    padding = _explicit(padding, script)
    # depthwise_conv2d documents that it does not both stride and dilate, and has kernels for equal strides.
    fits_depthwise = rank == 2 and strides[1] == strides[2] and not (node.strides and node.dilations)
    if node.group == script.shape[1] > 1 and fits_depthwise:
        filters = call("tf.reshape", _filters(script), [*node.kernel, node.group, node.filters // node.group])
        script.assign(call("tf.nn.depthwise_conv2d", script.y, filters, strides, padding, dilations=node.dilations))
    elif node.group > 1 and {"x", "w"} & set(script.problem.case.gradients):
        raise Unsupported("its grouped convolutions have no gradients on a CPU")
    else:
        script.assign(call(f"tf.nn.conv{rank}d", script.y, _filters(script), strides, padding, dilations=dilations))
    _add_bias(script)


def _conv_transpose(node: ops.ConvTranspose, script: TracedScript) -> None:
    """The caller names the output's shape, and the padding of a convolution that takes it to the input's."""
    rank, axes = _checked_rank(node, script), script.axes(node)
    if node.group > 1:
        raise Unsupported("its transposed convolutions have no groups")
    if any(axis.begin < 0 or axis.end + axis.overhang <= -axis.stride for axis in axes):
        raise Unsupported("its output cannot be a whole stride longer than the natural one")
    sizes = [axis.size for axis in axes]
    pairs = reached_pairs(axes)
    padding: str | Pairs = pairs if any(map(any, pairs)) else "VALID"
    if node.auto_pad == "SAME_UPPER" and 0 not in sizes:
        same = Window(kernel=node.kernel, strides=node.strides, dilations=node.dilations, auto_pad="SAME_UPPER")
        forward = same.slide((1, 1, *sizes), script.context)
        if all((a.begin, a.length) == (b.begin, b.length) for a, b in zip(axes, forward, strict=True)):
            padding = "SAME"
    crops = rank != 2 and not isinstance(padding, str)
    if crops:
        sizes, padding = [size + sum(pair) for size, pair in zip(sizes, pairs, strict=True)], "VALID"
    shape, (strides, dilations) = script.ordered([script.shape[0], node.filters, *sizes]), _steps(node, script)
    arguments = (script.y, _filters(script), shape, strides, _explicit(padding, script))
    script.assign(call(f"tf.nn.conv{rank}d_transpose", *arguments, dilations=dilations))
    if crops:
        script.composed = True
        script.apply_negative_pads(script.every_axis([(-begin, -end) for begin, end in pairs], (0, 0)))
    _add_bias(script)


def _named(padding: str | Pairs, node: ops.SlidingPool, script: TracedScript) -> str | Pairs:
    """SAME for pads that equal it, since some pools take nothing but names."""
    if isinstance(padding, str) or script.problem.invalid or node.dilations:
        return padding
    same = Window(kernel=node.kernel, strides=node.strides, auto_pad="SAME_UPPER").slide(script.shape, script.context)
    return "SAME" if padding == pad_pairs(same) else padding


def _pool_call(kind: str, node: ops.SlidingPool, padding: str | Pairs, script: TracedScript) -> None:
    strides, dilations = steps(node)
    layout = f"N{'DHW'[-len(node.kernel) :]}C" if script.problem.case.explicit else None
    if not node.dilations:
        window = (script.every_axis(node.kernel, 1), script.every_axis(strides, 1), _explicit(padding, script))
        script.assign(call(f"tf.nn.{kind}_pool", script.y, *window, data_format=layout))
    elif node.strides or padding == "SAME":
        raise Unsupported("tf.nn.pool dilates only with strides of 1 and no padding")
    else:
        keywords = {"padding": padding, "dilations": dilations, "data_format": layout}
        script.assign(call("tf.nn.pool", script.y, node.kernel, kind.upper(), **keywords))


def _max_pool(node: ops.MaxPool, script: TracedScript) -> None:
    rank, padding = _checked_rank(node, script), _padding(node, script)
    if node.indices:
        padding = _named(padding, node, script)
        if rank != 2 or node.dilations or not isinstance(padding, str):
            raise Unsupported("max_pool_with_argmax takes two spatial axes, SAME or VALID, and no dilation")
        window = (script.every_axis(node.kernel, 1), _steps(node, script)[0], padding)
        pooled = call("tf.nn.max_pool_with_argmax", script.y, *window, include_batch_in_index=True)
        script.assign(pooled, also="indices")
        return
    if not isinstance(padding, str):
        fills_window = any(max(pair) >= size for pair, size in zip(padding, node.kernel, strict=True))
        if rank == 3 or node.dilations or fills_window:
            padding = _pad_first(padding, script, call("tf.constant", script.lowest(), Name("x.dtype")))
    _pool_call("max", node, padding, script)


def _average_pool(node: ops.AveragePool, script: TracedScript) -> None:
    _checked_rank(node, script)
    padding = _padding(node, script)
    if not node.count_include_pad:
        padding = _named(padding, node, script)
        if not isinstance(padding, str):
            raise Unsupported("its averages pad only as SAME")
    elif padding == "SAME" or not isinstance(padding, str):
        padding = _pad_first(pad_pairs(script.axes(node)) if isinstance(padding, str) else padding, script)
    _pool_call("avg", node, padding, script)


WRITERS: Writers = {
    **common_writers("tf.reduce_max", "tf.reduce_mean"),
    "Pad": _pad,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
}
