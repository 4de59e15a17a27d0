"""A node as a call with named arguments, written out in full, for a callee that takes only some of them."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

from ..oracle import operators as ops
from ..oracle.context import InvalidArgument
from ..oracle.notation import defaults, stated
from ..oracle.operators.pad import flat_pads, normalised_axes
from ..oracle.problem import Problem, Step
from ..oracle.rules import ERROR, RULES
from .base import Unsupported
from .windows import lengthening, unsigned_pads

FUNCTIONS = {op: re.sub(r"(?<=[a-z])(?=[A-Z])", "_", op).lower() for op in ops.OPERATORS}
FUNCTIONS |= {"Slice": "crop", "Col2Im": "col2im"}
ZERO = "zero"  # the input that holds the pad value of a case that leaves it out

_TENSORS = {
    "Pad": ("value",),
    "Mul": ("factors",),
    "Conv": ("w", "b"),
    "ConvTranspose": ("w", "b"),
    "ConvInteger": ("w", "x_zero_point", "w_zero_point"),
    "QLinearConv": ("w", "b", *(f"{tensor}_{part}" for tensor in "xwy" for part in ("scale", "zero_point"))),
    "DeformConv": ("w", "offset", "b", "mask"),
    "CausalConvWithState": ("w", "b", "past_state"),
    "MaxUnpool": ("indices",),
}
# Fields that only say which tensors a case has.
_NO_ARGUMENTS = (
    *("filters", "bias", "weight_dtype", "result_dtype", "per_channel"),
    *("repeats", "indices", "value_shape", "axes_dtype"),
)


@cache
def tensors_of(op: str) -> tuple[str, ...]:
    """The operator's array arguments after `x`."""
    return _TENSORS.get(op, ())


@cache
def attributes_of(op: str) -> tuple[str, ...]:
    fields = defaults(ops.OPERATORS[op])
    return (*(name for name in fields if name not in (*_NO_ARGUMENTS, *tensors_of(op))), "y_shape")


def bind(problem: Problem, position: int, takes: Collection[str], callee: str) -> dict[str, Any]:
    """The `tensors`, by the names of their inputs, and the `attributes` for a callee that `takes` these.

    Raises Unsupported if the node needs an argument that it does not take.
    """
    step = problem.arrays.steps[position]
    if getattr(step.node, "value_shape", ()):
        raise Unsupported("its pad value is a scalar")
    try:
        node = _resolved(step, problem, takes)
    except InvalidArgument:
        raise Unsupported("its API cannot state this case") from None
    given = {"indices" if name == "i" else name: source for name, source in step.names.items()}
    needs = {*given, *stated(node)} - _implied(node, callee)
    if missing := [name for name in (*tensors_of(node.op), *attributes_of(node.op)) if name in needs - {*takes}]:
        raise Unsupported(f"{callee} does not take {missing[0]}")
    tensors = {name: given.get(name, ZERO if name == "value" else None) for name in tensors_of(node.op)}
    values = _in_full(node, len(step.shape)) | {"y_shape": problem.shapes[position + 1]}
    if "y_shape" in takes and problem.invalid:
        values["y_shape"] = None
    return {
        "tensors": {name: source for name, source in tensors.items() if name in takes},
        "attributes": {name: values[name] for name in attributes_of(node.op) if name in takes},
    }


def _implied(node: ops.Operator, callee: str) -> set[str]:
    """The arguments that a callee can do without."""
    implied = {"b", "value", "output_size"} if callee.endswith("_grad") else set()
    if isinstance(node, ops.Pad) and node.mode != "constant":
        implied.add("value")
    return implied | {"kernel"} if "w" in tensors_of(node.op) else implied


def _in_full(node: ops.Operator, rank: int) -> dict[str, Any]:
    values = vars(node)
    if isinstance(node, ops.WindowOperator):
        ones, zeros = (1,) * len(node.kernel), (0,) * len(node.kernel)
        blanks: dict[str, Any] = dict.fromkeys(("strides", "dilations", "input_dilations"), ones)
        blanks |= {"pads": zeros * 2, "output_padding": zeros, "output_shape": None}
    else:
        blanks = {"axes": tuple(range(rank)), "interior": (0,) * rank}
    return values | {name: blank for name, blank in blanks.items() if values.get(name) == ()}


def _resolved(step: Step, problem: Problem, takes: Collection[str]) -> ops.Operator:
    """An equal node without the shorthands that the callee lacks: axes, auto_pad and a transpose's output_shape."""
    node, shape, context = step.node, step.shape, problem.context()
    lacks = {"axes", "auto_pad", "output_shape"}.intersection(stated(node)).difference(takes)
    if isinstance(node, ops.MaxUnpool):
        lacks.discard("output_shape")
    if not lacks:
        return node
    if problem.invalid:  # resolving it might mend it
        raise problem.invalid
    if isinstance(node, ops.Pad):
        return replace(node, pads=flat_pads(node.pairs(len(shape), context)), axes=())
    if isinstance(node, ops.CenterCropPad):
        target = dict(zip(normalised_axes(node.axes, len(shape), context), node.target, strict=True))
        return replace(node, target=tuple(target.get(axis, size) for axis, size in enumerate(shape)), axes=())
    assert isinstance(node, ops.WindowOperator)
    plain = _with_explicit_pads(node, step, problem)
    plain.output_shape_of(shape, context)
    for rule in context.taken:
        if rule not in problem.rules and ERROR in RULES[rule].allowed[problem.dialect]:
            raise InvalidArgument(rule, "it from resolved pads")  # a refusal would be right, and judged wrong
    return plain


def _with_explicit_pads(node: ops.WindowOperator, step: Step, problem: Problem) -> ops.Operator:
    shape, context = step.shape, problem.context()
    if isinstance(node, ops.Conv) and node.input_dilations:
        shape = node.parts(shape, context)[0].output_shape_of(shape, context)
    axes = node.axes(shape, context)
    plain = replace(node, auto_pad="NOTSET", pads=unsigned_pads(axes))
    if isinstance(plain, ops.SlidingPool):
        return replace(plain, ceil_mode=False)
    if isinstance(plain, ops.ConvTranspose):
        return replace(plain, output_shape=(), output_padding=lengthening(plain, axes))
    return plain
