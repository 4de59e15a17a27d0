"""Each operator as calls of jax.lax and jax.numpy."""

from collections.abc import Callable
from math import prod
from typing import Any

from ..oracle import operators as ops
from .base import Unstatable, Unsupported
from .script import Name, Writers, call
from .traced import TracedScript, common_writers, pad_and_crop, require_plain, window_padding
from .windows import Pairs, steps

_PADDINGS = {"SAME_UPPER": "SAME", "SAME_LOWER": "SAME_LOWER"}
_SPATIAL = "UVDHW"


def _pad(node: ops.Pad, script: TracedScript) -> None:
    if node.mode != "constant":
        if node.interior:
            raise Unstatable
        pad_and_crop(node, script, lambda pairs: script.assign(call("jnp.pad", script.y, pairs, mode=node.mode)))
        return
    rank = len(script.shape)
    pairs = node.pairs(rank, script.context)
    config = [(*pair, between) for pair, between in zip(pairs, node.interior or (0,) * rank, strict=False)]
    value = script.pad_value() or Name("jnp.zeros((), x.dtype)")
    script.assign(call("lax.pad", script.y, value, script.ordered(config)))


def _layouts(node: ops.WindowOperator, script: TracedScript) -> tuple[str, str, str]:
    if not 1 <= len(node.kernel) <= len(_SPATIAL):
        raise Unsupported(f"the adapter names 1 to {len(_SPATIAL)} spatial axes")
    spatial = _SPATIAL[-len(node.kernel) :]
    image = "".join(script.ordered(f"NC{spatial}"))
    return image, f"OI{spatial}", image


def _add_bias(script: TracedScript) -> None:
    if b := script.operand("b"):
        shape = script.ordered([1, -1, *[1] * (len(script.shape) - 2)])
        script.assign(f"{script.y} + {b}.reshape({shape})")


def _conv(node: ops.Conv, script: TracedScript) -> None:
    require_plain(node)
    # String padding is documented not to go with input dilation.
    if node.input_dilations and node.auto_pad != "NOTSET":
        raise Unsupported("it takes no string padding with input dilation")
    strides, dilations = steps(node)
    padding = window_padding(node, script, _PADDINGS)
    keywords = {"lhs_dilation": node.input_dilations, "rhs_dilation": dilations, "feature_group_count": node.group}
    arguments = (script.y, script.operand("w"), strides, padding)
    script.assign(call("lax.conv_general_dilated", *arguments, **keywords, dimension_numbers=_layouts(node, script)))
    _add_bias(script)


def _forward_padding(node: ops.ConvTranspose, script: TracedScript) -> str | Pairs:
    """The padding of the convolution that the node is the transpose of."""
    strides, dilations = steps(node)
    # JAX's VALID rounds the output up to a whole stride, which is the same thing unless the kernel is shorter.
    short = any((k - 1) * d + 1 < s for k, s, d in zip(node.kernel, strides, dilations, strict=False))
    derived = node.auto_pad == "SAME_LOWER" or (node.auto_pad == "VALID" and short)
    if node.group == 1 and not (derived or node.output_padding or node.output_shape):
        return window_padding(node, script, _PADDINGS)
    return [(axis.begin, axis.end + axis.overhang) for axis in script.axes(node)]


def _conv_transpose(node: ops.ConvTranspose, script: TracedScript) -> None:
    (strides, dilations), padding, w = steps(node), _forward_padding(node, script), script.operand("w")
    keywords: dict[str, Any] = {"rhs_dilation": dilations, "dimension_numbers": _layouts(node, script)}
    if node.group == 1:
        keywords |= {"transpose_kernel": True, "use_consistent_padding": isinstance(padding, list) or None}
        script.assign(call("lax.conv_transpose", script.y, w, strides, padding, **keywords))
    else:
        # conv_transpose has no groups, so this is what it does inside: a flipped kernel over a dilated input.
        assert isinstance(padding, list)
        script.composed, axes = True, script.axes(node)
        grouped = (node.group, script.shape[1] // node.group, node.filters // node.group, *node.kernel)
        swapped = Name(f"{w}.reshape({grouped}).swapaxes(1, 2).reshape({(node.filters, grouped[1], *node.kernel)})")
        script.line(f"kernel = {call('jnp.flip', swapped, tuple(range(2, len(script.shape))))}")
        pads = [
            (axis.reach - 1 - begin, axis.reach - 1 - end) for axis, (begin, end) in zip(axes, padding, strict=True)
        ]
        keywords |= {"lhs_dilation": strides, "feature_group_count": node.group}
        script.assign(call("lax.conv_general_dilated", script.y, Name("kernel"), [1] * len(axes), pads, **keywords))
    _add_bias(script)


def _reducer(node: ops.SlidingPool, script: TracedScript) -> Callable[[Any, Any, str], Name]:
    require_plain(node)
    (strides, dilations), padding = steps(node), window_padding(node, script, _PADDINGS)
    window = (
        tuple(script.every_axis(node.kernel, 1)),
        tuple(script.every_axis(strides, 1)),
        padding if isinstance(padding, str) else script.every_axis(padding, (0, 0)),
    )
    dilation = tuple(script.every_axis(dilations, 1)) if node.dilations else None
    return lambda tensor, start, function: call(
        "lax.reduce_window", tensor, start, Name(function), *window, window_dilation=dilation
    )


def _max_pool(node: ops.MaxPool, script: TracedScript) -> None:
    if node.indices:
        raise Unsupported("reduce_window gives no indices")
    if node.dilations and script.problem.case.gradients:
        raise Unsupported("it has no gradient for a dilated maximum")
    script.assign(_reducer(node, script)(script.y, call("np.array", script.lowest(), Name("x.dtype")), "lax.max"))


def _average_pool(node: ops.AveragePool, script: TracedScript) -> None:
    """A windowed sum over a windowed count, as Flax and Keras write it."""
    reduced, script.composed = _reducer(node, script), True
    if node.count_include_pad:
        script.line(f"count = jnp.int32({prod(node.kernel)})")
    else:
        ones = Name(f"jnp.ones({script.y}.shape, jnp.int32)")
        script.line(f"count = jnp.maximum({reduced(ones, Name('np.int32(0)'), 'lax.add')}, 1)")
    total = reduced(script.y, Name("np.zeros((), x.dtype)"), "lax.add")
    script.assign(call("lax.div", total, Name("count.astype(x.dtype)")))


def _unfold(node: ops.Unfold, script: TracedScript) -> None:
    (strides, dilations), padding = steps(node), window_padding(node, script, _PADDINGS)
    keywords: dict[str, Any] = {"rhs_dilation": dilations, "dimension_numbers": _layouts(node, script)}
    keywords["precision"] = Name("lax.Precision.HIGHEST")  # it is a convolution, which a GPU would round to TF32
    script.assign(call("lax.conv_general_dilated_patches", script.y, node.kernel, strides, padding, **keywords))
    axes = script.spatial_axes()
    script.assign(call("lax.collapse", script.y, axes[0], axes[-1] + 1))


WRITERS: Writers = {
    **common_writers("jnp.max", "jnp.mean"),
    "Pad": _pad,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "Unfold": _unfold,
}
