"""Each operator as calls of Relax's operators, `R`."""

from typing import Any

from ..oracle import operators as ops
from ..oracle.case import Case
from ..oracle.dtypes import Shape
from ..oracle.operators.pad import flat_pads
from .base import Unstatable, Unsupported
from .script import Name, Script, Writers, call
from .windows import lengthening, pad_pairs, require_rank, unsigned_pads

_MODES = {"edge": "replicate", "wrap": "circular"}


def has_runtime_value(case: Case) -> bool:
    return case.computed or "value" in case.runtime


def _function(name: str, rank: int) -> str:
    require_rank(rank)
    return f"R.nn.{name.format(rank)}"


def _window(node: ops.WindowOperator, script: Script) -> dict[str, Any]:
    """Relax has no auto_pad, so the pads are written out, as its front ends do."""
    rank, pads = len(node.kernel), node.pads
    if (rank > 1 and 1 in (len(node.strides), len(node.dilations))) or len(pads) in (1, rank):
        raise Unstatable  # it repeats a short list
    if node.auto_pad != "NOTSET" or (isinstance(node, ops.ConvTranspose) and node.output_shape):
        pads = flat_pads(pad_pairs(script.axes(node)))
    return {"strides": node.strides, "padding": pads, "dilation": node.dilations}


def _in_layout(script: Script, keyword: str, function: str, *arguments: Any, **keywords: Any) -> None:
    """Call an operator that takes a data layout. A channels-last case gets the kernel for that layout."""
    rank = len(script.shape) - 2
    if script.problem.case.layout != "channels-last" or not 1 <= rank <= 3:
        script.assign(call(function, script.y, *arguments, **keywords))
        return
    script.assign(call("R.permute_dims", script.y, (0, *range(2, rank + 2), 1)))
    script.assign(call(function, script.y, *arguments, **keywords, **{keyword: f"N{'DHW'[-rank:]}C"}))
    script.assign(call("R.permute_dims", script.y, (0, rank + 1, *range(1, rank + 1))))


def _pad(node: ops.Pad, script: Script) -> None:
    if node.interior or node.mode == "symmetric" or node.value_shape:
        raise Unsupported("nn.pad has no interior or symmetric padding, and takes a scalar value")
    case, pairs, value = script.problem.case, node.pairs(len(script.shape), script.context), script.operand("value")
    if value is None or node.mode != "constant" or not has_runtime_value(case):
        widths, mode = [side for pair in pairs for side in pair], _MODES.get(node.mode, node.mode)
        script.assign(call("R.nn.pad", script.y, widths, mode, pad_value=script.value_of("value")))
        return
    if case.computed:
        script.line(f"{value} = builder.emit({call('R.multiply', value, call('R.ones', (), case.dtype))})")
    # Relax's own pad keeps its value in an attribute. TOPI's takes an expression.
    begins, ends = zip(*pairs, strict=True)
    compute = Name(f"lambda data, fill: {call('topi.nn.pad', Name('data'), begins, ends, Name('fill()'))}")
    data = call("builder.normalize", script.y)
    script.assign(call("builder.emit_te", compute, data, value, primfunc_name_hint="pad"))


def _slice(node: ops.Slice, script: Script) -> None:
    node.output_shape_of(script.shape, script.context)  # slicing would forgive an invalid crop
    rank = len(script.shape) - 2
    ends = [size - crop for size, crop in zip(script.shape[2:], node.crops[rank:], strict=True)]
    script.assign(call("R.strided_slice", script.y, list(range(2, rank + 2)), list(node.crops[:rank]), ends))


def _mul(node: ops.Mul, script: Script) -> None:
    script.assign(call("R.multiply", script.y, script.factors()))


def _add_bias(node: ops.Conv | ops.ConvTranspose, script: Script) -> None:
    if node.bias:
        script.composed = True
        script.assign(call("R.add", script.y, call("R.reshape", script.operand("b"), (-1, *(1,) * len(node.kernel)))))


def _conv(node: ops.Conv, script: Script) -> None:
    if node.input_dilations or node.pad_mode != "constant":
        raise Unsupported("its convolutions have no input dilation or padding mode")
    function = _function("conv{}d", len(node.kernel))
    _in_layout(script, "data_layout", function, script.operand("w"), **_window(node, script), groups=node.group)
    _add_bias(node, script)


def _conv_transpose(node: ops.ConvTranspose, script: Script) -> None:
    rank = len(node.kernel)
    function, window, extra = _function("conv{}d_transpose", rank), _window(node, script), node.output_padding
    if rank > 1 and len(extra) == 1:
        raise Unstatable
    if window["padding"] != node.pads and min(window["padding"]) < 0:
        window["padding"], extra = _extended(node, script)
    # Its transposed convolutions compile for channels-first alone.
    script.assign(call(function, script.y, script.operand("w"), **window, output_padding=extra, groups=node.group))
    _add_bias(node, script)


def _extended(node: ops.ConvTranspose, script: Script) -> tuple[Shape, Shape]:
    """The pads and output_padding for an output that is longer than the natural one."""
    axes = script.axes(node)
    extra = lengthening(node, axes)
    if any(axis.begin < 0 or more >= axis.stride for axis, more in zip(axes, extra, strict=True)):
        raise Unsupported("output_padding cannot extend the output this far")
    return unsigned_pads(axes), extra


def _sliding_pool(node: ops.MaxPool | ops.AveragePool, script: Script) -> None:
    keywords = _window(node, script) | {"ceil_mode": node.ceil_mode and node.auto_pad == "NOTSET"}
    if isinstance(node, ops.AveragePool):
        if node.divisor_override is not None:
            raise Unsupported("it has no divisor_override")
        keywords["count_include_pad"] = node.count_include_pad
    function = _function("max_pool{}d" if isinstance(node, ops.MaxPool) else "avg_pool{}d", len(node.kernel))
    _in_layout(script, "layout", function, node.kernel, **keywords)


def _adaptive_average(node: ops.AdaptiveAveragePool | ops.GlobalAveragePool, script: Script) -> None:
    rank = len(script.shape) - 2
    sizes = node.output_size if isinstance(node, ops.AdaptiveAveragePool) else (1,) * rank
    if rank > 1 and len(sizes) == 1:
        raise Unstatable
    _in_layout(script, "layout", _function("adaptive_avg_pool{}d", rank), sizes)


def _global_max(node: ops.GlobalMaxPool, script: Script) -> None:
    script.assign(call("R.max", script.y, list(range(2, len(script.shape))), keepdims=True))


WRITERS: Writers = {
    "Pad": _pad,
    "Slice": _slice,
    "Mul": _mul,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "GlobalMaxPool": _global_max,
    **dict.fromkeys(("MaxPool", "AveragePool"), _sliding_pool),
    **dict.fromkeys(("AdaptiveAveragePool", "GlobalAveragePool"), _adaptive_average),
}
