"""Valid cases with one rule broken."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...oracle import operators as ops
from ...oracle.case import Case
from ...oracle.context import Unspecified
from ...oracle.dtypes import Shape
from ...oracle.problem import Problem


def broken(case: Case, dialect: str, number: int) -> Case | None:
    """The case with one rule broken, chosen by `number`; None if that leaves something that the dialect allows."""
    node = case.nodes[0]
    breaches = list(_breaches(node, case.shape, number // 16))
    if not breaches or 0 in case.shape:
        return None
    changes = breaches[number % len(breaches)]
    shape = changes.pop("shape", case.shape)
    changed = replace(case, shape=shape, nodes=(replace(node, **changes),), rerun="none", recipe="exact")
    error = Problem(changed, dialect).invalid
    return None if error is None or isinstance(error, Unspecified) else changed


def _breaches(node: ops.Operator, shape: Shape, number: int) -> Iterator[dict[str, Any]]:
    def one_set(values: Shape, value: int) -> Shape:
        position = number % len(values)
        return (*values[:position], value, *values[position + 1 :])

    if isinstance(node, ops.Pad):
        yield {"pads": node.pads[:-1]}
        yield {"pads": (*node.pads, 0, 1)}
        yield {"mode": "mirror"}
        yield {"pads": (0,) * (2 * len(shape) - 1) + (-shape[-1] - 1,), "axes": ()}
        yield {"pads": (1, 1), "axes": (len(shape) if number % 2 else -len(shape) - 1,)}
        yield {"pads": (0,) * (2 * len(shape) - 1) + (1,), "axes": (), "shape": (*shape[:-1], 0)}
        yield {"pads": (0,) * (2 * len(shape) - 1) + (shape[-1] + 1,), "axes": ()}
    if isinstance(node, ops.WindowOperator) and getattr(node, "pad_mode", "constant") == "constant":
        ones, zeros = (1,) * len(node.kernel), (0, 0) * len(node.kernel)
        yield {"strides": one_set(node.strides or ones, -(number % 2))}
        yield {"strides": (*(node.strides or ones), 2)}
        yield {"pads": (*zeros, 1), "auto_pad": "NOTSET"}
        yield {
            "pads": tuple(-1 for _ in zeros),
            "auto_pad": "NOTSET",
            "shape": (*shape[:2], *(n + 2 for n in shape[2:])),
        }
        yield {"kernel": tuple(size + 1 + sum(node.pads) for size in shape[2:]) or node.kernel, "strides": ()}
        if not isinstance(node, ops.MaxUnpool):
            yield {"dilations": one_set(node.dilations or ones, 0)}
    if isinstance(node, ops.SlidingPool):
        yield {"kernel": one_set(node.kernel, 0)}
        yield {"kernel": (*node.kernel, 1), "strides": (), "dilations": (), "pads": ()}
        yield {"pads": node.kernel * 2, "auto_pad": "NOTSET"}
    if isinstance(node, ops.SlidingPool | ops.Conv | ops.ConvTranspose):
        yield {"auto_pad": "BOTH", "pads": ()}
    if isinstance(node, ops.AveragePool) and node.divisor_override:
        yield {"divisor_override": 0}
    if isinstance(node, ops.Convolution):
        yield {"group": 0}
        yield {"group": 2, "filters": 2, "shape": (shape[0], 3, *shape[2:])}
        if not isinstance(node, ops.ConvTranspose):
            yield {"group": 2, "filters": 3, "shape": (shape[0], 2, *shape[2:])}
    if isinstance(node, ops.ConvTranspose):
        yield {"output_padding": (max(*node.strides, *node.dilations, 1, 1),) * len(node.kernel), "output_shape": ()}
    if isinstance(node, ops.Col2Im):
        yield {"shape": (*shape[:2], shape[2] + 1)}
    if isinstance(node, ops.AdaptiveMaxPool | ops.AdaptiveAveragePool):
        yield {"output_size": (*node.output_size, 2)}
