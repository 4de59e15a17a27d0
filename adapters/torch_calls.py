"""Each operator as calls of torch.nn.functional."""

from dataclasses import replace
from typing import Any

from ..oracle import operators as ops
from ..oracle.dtypes import Shape
from ..oracle.lowering import NoLowering, pad_odd_part_first, split_pads
from ..oracle.operators.pad import flat_pads
from ..oracle.problem import Problem
from ..oracle.taps import has_empty_window
from .base import Program, Unstatable, Unsupported
from .script import Name, Script, Writers, call, write_mul
from .windows import Pairs, lengthening, pad_pairs, reached_pairs, require_rank, unsigned_pads

_MODES = {"edge": "replicate", "wrap": "circular"}
_POOL_PADS = "its pools pad both sides alike, by at most half the kernel"


class _Script(Script):
    """A script that can build a layer ahead of `forward`, where compilers and exporters expect it."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.layers: dict[str, str] = {}

    def layer(self, constructor: str) -> Name:
        name = Name(f"layer{len(self.layers) or ''}")
        self.layers[name] = constructor
        return name


def torch_program(problem: Problem) -> Program:
    script = _Script(problem)
    program = script.program(WRITERS, literals=("value",))
    return replace(program, code=program.code | {"layers": script.layers})


def _function(name: str, rank: int, script: Script) -> str:
    require_rank(rank)
    if len(script.shape) == rank + 1:  # a valid call, without a batch axis
        raise Unstatable
    return f"F.{name}{rank}d"


def _even_pads(node: ops.WindowOperator, script: Script) -> Shape | None:
    """The one pad per axis that torch takes, if the node's pads are alike on both sides."""
    pads = node.pads
    if node.auto_pad != "NOTSET":
        pads = flat_pads(pad_pairs(script.axes(node)))
    half, odd = divmod(len(pads), 2)
    # torch repeats a single entry for every axis.
    if odd or (len(node.kernel) > 1 and 1 in (len(node.strides), len(node.dilations), half)):
        raise Unstatable
    return pads[:half] if pads[:half] == pads[half:] else None


def _pad_call(script: Script, pairs: Pairs, mode: str, value: Any = None) -> None:
    flat = tuple(side for pair in reversed(pairs) for side in pair)
    name = None if mode == "constant" else _MODES.get(mode, mode)
    script.assign(call("F.pad", script.y, flat, mode=name, value=value))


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
    _pad_call(script, pairs[rank - count :], node.mode, value)


def _slice(node: ops.Slice, script: Script) -> None:
    node.output_shape_of(script.shape, script.context)  # indexing would forgive an invalid crop
    script.crop(node.crops)


def _conv(node: ops.Conv, script: _Script) -> None:
    rank, mode = len(node.kernel), node.pad_mode
    function = _function("conv", rank, script)
    if node.input_dilations:
        raise Unsupported("it has no input dilation")
    padding: Shape | str | None
    if node.auto_pad == "VALID":
        padding = "valid"
    elif node.auto_pad == "SAME_UPPER" and not node.strides:
        padding = "same"
    elif (padding := _even_pads(node, script)) is None:
        _pad_call(script, pad_pairs(script.axes(node)), mode)
        script.composed, mode = True, "constant"
    w, b = script.operand("w"), script.operand("b")
    keywords = {"stride": node.strides, "padding": padding, "dilation": node.dilations, "groups": node.group}
    if mode == "constant":
        script.assign(call(function, script.y, w, b, **keywords))
        return
    # Only the layer has padding modes.
    keywords |= {"bias": node.bias, "padding_mode": _MODES.get(mode, mode)}
    layer = script.layer(call(f"torch.nn.Conv{rank}d", script.shape[1], node.filters, node.kernel, **keywords))
    parameters = Name(f'{{"weight": {w}' + (f', "bias": {b}}}' if b else "}"))
    script.assign(call("functional_call", layer, parameters, script.y))


def _conv_transpose(node: ops.ConvTranspose, script: Script) -> None:
    """Direct where the pads allow, else with their even part, and the odd part cropped from the result."""
    function = _function("conv_transpose", len(node.kernel), script)
    stated = node.auto_pad == "NOTSET" and not node.output_shape
    padding, extra = _even_pads(node, script) if stated else None, node.output_padding
    crops: Shape = ()
    if padding is None:
        axes = script.axes(node)
        extra = lengthening(node, axes)
        for axis, more in zip(axes, extra, strict=True):
            if axis.begin < 0 or more >= max(axis.stride, axis.dilation):
                raise Unsupported("output_padding cannot extend the output this far")
            if axis.size == 0:
                raise Unstatable
        even, crops = split_pads(unsigned_pads(axes))
        padding = even[: len(axes)]
    keywords = {"stride": node.strides, "padding": padding, "output_padding": extra, "dilation": node.dilations}
    script.assign(call(function, script.y, script.operand("w"), script.operand("b"), **keywords, groups=node.group))
    if any(crops):
        script.composed = True
        script.crop(crops)


def _sliding_pool(node: ops.SlidingPool, script: Script) -> None:
    """Direct where the pads allow, else with the odd part padded first, as a converter would."""
    padding = _even_pads(node, script)
    if padding is not None and (node.auto_pad == "NOTSET" or _within_half(padding, node.kernel)):
        _pool_call(replace(node, ceil_mode=node.ceil_mode and node.auto_pad == "NOTSET"), padding, script)
        return
    try:
        parts = pad_odd_part_first(node, script.shape, script.context)
    except NoLowering:
        _max_pool_after_pad(node, script)
        return
    script.composed = True
    for part in parts:
        if isinstance(part, ops.Pad):
            _pad_call(script, part.pairs(len(script.shape), script.context)[2:], "constant", part.value)
        elif isinstance(part, ops.Slice):
            script.crop(part.crops)
        elif isinstance(part, ops.SlidingPool) and _within_half(part.pads, part.kernel):
            _pool_call(part, part.pads[: len(part.kernel)], script)
        else:
            raise Unsupported(_POOL_PADS)


def _max_pool_after_pad(node: ops.SlidingPool, script: Script) -> None:
    """For pads whose even part exceeds half the kernel, as SAME's does under a dilation. F.pad does all of them."""
    axes = script.axes(node)
    fits = all(min(axis.begin, axis.end) >= 0 and not has_empty_window(axis) for axis in axes)
    if not (isinstance(node, ops.MaxPool) and not node.indices and fits):
        raise Unsupported(_POOL_PADS)
    script.composed = True
    _pad_call(script, reached_pairs(axes), "constant", script.lowest())
    _pool_call(replace(node, ceil_mode=False), (), script)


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
        _max_call(_function("max_pool", rank, script), node, script, node.kernel, **keywords)
    elif node.dilations:
        raise Unsupported("only its max pools dilate")
    elif isinstance(node, ops.AveragePool):
        if rank == 1 and node.divisor_override is not None:
            raise Unsupported("avg_pool1d has no divisor_override")
        keywords |= {"count_include_pad": node.count_include_pad, "divisor_override": node.divisor_override}
        script.assign(call(_function("avg_pool", rank, script), script.y, node.kernel, padding=padding, **keywords))
    elif isinstance(node, ops.LpPool) and not any(padding):
        kernel = node.kernel[0] if rank == 1 else node.kernel
        script.assign(call(_function("lp_pool", rank, script), script.y, node.p, kernel, **keywords))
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
        _max_call(_function("adaptive_max_pool", rank, script), node, script, node.output_size)
    else:
        script.assign(call(_function("adaptive_avg_pool", rank, script), script.y, node.output_size))


def _global(node: ops.Operator, script: Script) -> None:
    sizes = script.shape[2:]
    if isinstance(node, ops.GlobalLpPool):
        _pool_call(ops.LpPool(kernel=sizes, strides=sizes, p=node.p), (), script)
    else:
        adaptive = ops.AdaptiveMaxPool if isinstance(node, ops.GlobalMaxPool) else ops.AdaptiveAveragePool
        _adaptive(adaptive(output_size=(1,) * len(sizes)), script)


def _max_unpool(node: ops.MaxUnpool, script: Script) -> None:
    padding, stride = _even_pads(node, script), node.strides or (1,) * len(node.kernel)
    natural = [axis.size for axis in script.axes(node)]
    far = any(abs(a - b) >= step for a, b, step in zip(node.output_shape, natural, stride, strict=False))
    if padding is None or far:
        raise Unsupported("its unpooling pads both sides alike, and stays within a stride of the natural size")
    keywords = {"stride": stride, "padding": padding, "output_size": node.output_shape}
    function = _function("max_unpool", len(stride), script)
    script.assign(call(function, script.y, script.operand("i"), node.kernel, **keywords))


def _columns(node: ops.Unfold | ops.Col2Im, script: Script) -> None:
    padding = _even_pads(node, script)
    if padding is None or len(node.kernel) != 2:
        raise Unsupported("fold and unfold take two spatial axes, and pad both sides alike")
    arguments = ("F.fold", script.y, node.image) if isinstance(node, ops.Col2Im) else ("F.unfold", script.y)
    script.assign(call(*arguments, node.kernel, dilation=node.dilations, padding=padding, stride=node.strides))


WRITERS: Writers = {
    "Pad": _pad,
    "Slice": _slice,
    "Mul": write_mul,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxUnpool": _max_unpool,
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _sliding_pool),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"), _global),
    **dict.fromkeys(("AdaptiveMaxPool", "AdaptiveAveragePool"), _adaptive),
    **dict.fromkeys(("Unfold", "Col2Im"), _columns),
}
