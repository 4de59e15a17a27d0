"""Each operator as calls of torch.nn.functional."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..oracle import operators as ops
from ..oracle.dtypes import Shape
from ..oracle.lowering import NoLowering, pad_odd_part_first
from .base import Unsupported
from .script import Name, Script, call

_MODES = {"edge": "replicate", "wrap": "circular"}


def _function(name: str, rank: int) -> str:
    if not 1 <= rank <= 3:
        raise Unsupported("it has kernels for 1 to 3 spatial axes")
    return f"F.{name}{rank}d"


def _even_pads(node: ops.WindowOperator, script: Script) -> Shape | None:
    """The one pad per axis that torch takes, if the node's pads are alike on both sides."""
    rank = len(node.kernel)
    if node.auto_pad == "NOTSET":
        if len(node.pads) % 2 or (rank > 1 and 1 in (len(node.strides), len(node.dilations), len(node.pads) // 2)):
            raise Unsupported("its API cannot state this invalid case")
        half = len(node.pads) // 2
        return node.pads[:half] if node.pads[:half] == node.pads[half:] else None
    axes = node.axes(script.shape, script.context)
    return tuple(axis.begin for axis in axes) if all(axis.begin == axis.end for axis in axes) else None


def _pad_pairs(script: Script, pairs: Sequence[tuple[int, int]], mode: str, value: Any = None) -> None:
    flat = tuple(side for pair in reversed(pairs) for side in pair)
    script.assign(
        call("F.pad", script.y, flat, mode=None if mode == "constant" else _MODES.get(mode, mode), value=value)
    )


def _pad(node: ops.Pad, script: Script) -> None:
    rank, value = len(script.shape), script.value_of("value") if node.mode == "constant" else None
    if node.interior or node.mode == "symmetric" or node.value_shape or isinstance(value, complex):
        raise Unsupported("F.pad has no interior or symmetric padding, and takes one real value")
    if len(node.pads) % 2:
        script.assign(call("F.pad", script.y, node.pads))
        return
    pairs = node.pairs(rank, script.context)
    count = rank - next((axis for axis, pair in enumerate(pairs) if any(pair)), rank - 1)
    if node.mode != "constant":
        count = max(count, rank - 2)
        if count > min(3, rank - 1):
            raise Unsupported("F.pad copies along the last 1 to 3 axes, after one or two others")
    _pad_pairs(script, pairs[rank - count :], node.mode, value)


def _slice(node: ops.Slice, script: Script) -> None:
    node.output_shape_of(script.shape, script.context)  # indexing would forgive an invalid crop
    _index(script, node.crops)


def _mul(node: ops.Mul, script: Script) -> None:
    script.assign(f"{script.y} * {script.operand('factors')}")


def _conv(node: ops.Conv, script: Script) -> None:
    rank, function = len(node.kernel), _function("conv", len(node.kernel))
    if node.input_dilations:
        raise Unsupported("it has no input dilation")
    padding: Shape | str | None
    if node.auto_pad == "VALID" or (node.auto_pad == "SAME_UPPER" and not node.strides):
        padding = "valid" if node.auto_pad == "VALID" else "same"
    elif (padding := _even_pads(node, script)) is None:
        _pad_pairs(script, [(axis.begin, axis.end) for axis in node.axes(script.shape, script.context)], node.pad_mode)
        script.composed, node = True, replace(node, pad_mode="constant")
    w, b = script.operand("w"), script.operand("b")
    keywords = {"stride": node.strides, "padding": padding, "dilation": node.dilations}
    if node.pad_mode == "constant":
        script.assign(call(function, script.y, w, b, **keywords, groups=node.group))
        return
    sizes = (script.shape[1], node.filters, node.kernel)
    mode = _MODES.get(node.pad_mode, node.pad_mode)
    layer = call(f"torch.nn.Conv{rank}d", *sizes, **keywords, groups=node.group, bias=node.bias, padding_mode=mode)
    script.line(f"layer = {layer}")
    parameters = Name(f'{{"weight": {w}' + (f', "bias": {b}}}' if b else "}"))
    script.assign(call("torch.func.functional_call", Name("layer"), parameters, script.y))


def _conv_transpose(node: ops.ConvTranspose, script: Script) -> None:
    function = _function("conv_transpose", len(node.kernel))
    padding, extra, crops = None, node.output_padding, None
    if node.auto_pad == "NOTSET" and not node.output_shape:
        padding = _even_pads(node, script)
    if padding is None:
        axes = node.axes(script.shape, script.context)
        ends = [max(axis.end, 0) for axis in axes]
        extra = tuple(old + end - axis.end for old, end, axis in zip(extra or [0] * len(axes), ends, axes, strict=True))
        if any(
            axis.begin < 0 or more >= max(axis.stride, axis.dilation) for axis, more in zip(axes, extra, strict=True)
        ):
            raise Unsupported("output_padding cannot extend the output this far")
        padding = tuple(min(axis.begin, end) for axis, end in zip(axes, ends, strict=True))
        crops = tuple(side - pad for side, pad in zip([axis.begin for axis in axes] + ends, padding * 2, strict=True))
        if any(axis.size == 0 for axis in axes):
            raise Unsupported("its API cannot state this invalid case")
    keywords = {"stride": node.strides, "padding": padding, "output_padding": extra, "dilation": node.dilations}
    script.assign(call(function, script.y, script.operand("w"), script.operand("b"), **keywords, groups=node.group))
    if crops and any(crops):
        script.composed = True
        _index(script, crops)


def _index(script: Script, crops: Shape) -> None:
    cuts = [f"{begin or ''}:{-end or ''}" for begin, end in zip(crops, crops[len(crops) // 2 :], strict=False)]
    script.assign(f"{script.y}[:, :, {', '.join(cuts)}]")


def _sliding_pool(node: ops.SlidingPool, script: Script) -> None:
    """Direct where the pads allow, else with the odd part padded first, as a converter would."""
    padding = _even_pads(node, script)
    if padding is not None and (node.auto_pad == "NOTSET" or _within_half(padding, node.kernel)):
        _pool_call(replace(node, ceil_mode=node.ceil_mode and node.auto_pad == "NOTSET"), padding, script)
        return
    try:
        parts = pad_odd_part_first(node, script.shape, script.context)
    except NoLowering:
        raise Unsupported("its pools pad both sides alike") from None
    script.composed = True
    for part in parts:
        if isinstance(part, ops.Pad):
            _pad_pairs(script, part.pairs(len(script.shape), script.context)[2:], "constant", part.value)
        elif isinstance(part, ops.Slice):
            _index(script, part.crops)
        elif isinstance(part, ops.SlidingPool) and _within_half(part.pads, part.kernel):
            _pool_call(part, part.pads[: len(part.kernel)], script)
        else:
            raise Unsupported("its pools pad both sides alike, by at most half the kernel")


def _within_half(pads: Shape, kernel: Shape) -> bool:
    return all(2 * pad <= size for pad, size in zip(pads, kernel, strict=False))


def _pool_call(node: ops.SlidingPool, padding: Shape, script: Script) -> None:
    rank = len(node.kernel)
    # torch's default stride is the kernel, so that case is the one that leaves it out.
    stride = node.strides or (1,) * rank
    keywords: dict[str, Any] = {
        "stride": None if stride == node.kernel else stride,
        "ceil_mode": node.ceil_mode or None,
    }
    if isinstance(node, ops.MaxPool):
        keywords |= {"padding": padding, "dilation": node.dilations}
        _max_call(_function("max_pool", rank), node, script, node.kernel, **keywords)
    elif node.dilations:
        raise Unsupported("only its max pools dilate")
    elif isinstance(node, ops.AveragePool):
        if rank == 1 and node.divisor_override is not None:
            raise Unsupported("avg_pool1d has no divisor_override")
        keywords |= {"count_include_pad": node.count_include_pad, "divisor_override": node.divisor_override}
        script.assign(call(_function("avg_pool", rank), script.y, node.kernel, padding=padding, **keywords))
    elif isinstance(node, ops.LpPool) and not any(padding):
        kernel = node.kernel[0] if rank == 1 else node.kernel
        script.assign(call(_function("lp_pool", rank), script.y, node.p, kernel, **keywords))
    else:
        raise Unsupported("its Lp pools do not pad")


def _max_call(
    function: str, node: ops.MaxPool | ops.AdaptiveMaxPool, script: Script, size: Shape, **keywords: Any
) -> None:
    if node.storage_order:
        raise Unsupported("it has no storage_order")
    pooled = call(function, script.y, size, **keywords, return_indices=node.indices or None)
    script.assign(pooled, also="indices" if node.indices else "")


def _adaptive(node: ops.AdaptiveMaxPool | ops.AdaptiveAveragePool, script: Script) -> None:
    rank = len(script.shape) - 2
    if isinstance(node, ops.AdaptiveMaxPool):
        _max_call(_function("adaptive_max_pool", rank), node, script, node.output_size)
    else:
        script.assign(call(_function("adaptive_avg_pool", rank), script.y, node.output_size))


def _global(node: ops.Operator, script: Script) -> None:
    sizes = script.shape[2:]
    if isinstance(node, ops.GlobalLpPool):
        _pool_call(ops.LpPool(kernel=sizes, strides=sizes, p=node.p), (), script)
    else:
        adaptive = ops.AdaptiveMaxPool if isinstance(node, ops.GlobalMaxPool) else ops.AdaptiveAveragePool
        _adaptive(adaptive(output_size=(1,) * len(sizes)), script)


def _max_unpool(node: ops.MaxUnpool, script: Script) -> None:
    padding, stride = _even_pads(node, script), node.strides or (1,) * len(node.kernel)
    natural = [axis.size for axis in node.axes(script.shape, script.context)]
    if padding is None or any(
        abs(a - b) >= step for a, b, step in zip(node.output_shape, natural, stride, strict=False)
    ):
        raise Unsupported("its unpooling pads both sides alike, and stays within a stride of the natural size")
    keywords = {"stride": stride, "padding": padding, "output_size": node.output_shape}
    script.assign(call(_function("max_unpool", len(stride)), script.y, script.operand("i"), node.kernel, **keywords))


def _columns(node: ops.Unfold | ops.Col2Im, script: Script) -> None:
    padding = _even_pads(node, script)
    if padding is None or len(node.kernel) != 2:
        raise Unsupported("fold and unfold take two spatial axes, and pad both sides alike")
    arguments = ("F.fold", script.y, node.image) if isinstance(node, ops.Col2Im) else ("F.unfold", script.y)
    script.assign(call(*arguments, node.kernel, dilation=node.dilations, padding=padding, stride=node.strides))


WRITERS: dict[str, Callable[[Any, Script], None]] = {
    "Pad": _pad,
    "Slice": _slice,
    "Mul": _mul,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxUnpool": _max_unpool,
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _sliding_pool),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"), _global),
    **dict.fromkeys(("AdaptiveMaxPool", "AdaptiveAveragePool"), _adaptive),
    **dict.fromkeys(("Unfold", "Col2Im"), _columns),
}
