"""How nodes are spelt in ONNX, and at which opsets."""

from collections.abc import Iterator
from functools import cache, lru_cache
from math import inf
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, defs, helper

from .dtypes import DTYPES, Array, Shape, numpy_dtype
from .notation import defaults, stated
from .operators import OPERATORS, CenterCropPad, Col2Im, MaxUnpool, Operator, Pad, Slice, WindowOperator

NEWEST_OPSET = defs.onnx_opset_version()

# The names, in order, of each operator's inputs after the first. Fields of a node that ONNX takes as an input
# keep the field's name.
INPUTS = {
    "Pad": ("pads", "value", "axes"),
    "Slice": ("starts", "ends", "axes"),
    "CenterCropPad": ("target",),
    "Mul": ("factors",),
    "Conv": ("w", "b"),
    "ConvTranspose": ("w", "b"),
    "ConvInteger": ("w", "x_zero_point", "w_zero_point"),
    "QLinearConv": ("x_scale", "x_zero_point", "w", "w_scale", "w_zero_point", "y_scale", "y_zero_point", "b"),
    "DeformConv": ("w", "offset", "b", "mask"),
    "CausalConvWithState": ("w", "b", "past_state"),
    "MaxUnpool": ("i", "output_shape"),
    "Col2Im": ("image", "kernel"),
}
_BEYOND_ONNX = ("pad_mode", "input_dilations", "divisor_override", "interior")


@cache
def element_type(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(numpy_dtype(dtype))


@cache
def attribute_names(op: str, opset: int) -> frozenset[str]:
    """Empty if the opset lacks the operator."""
    return frozenset(defs.get_schema(op, opset).attributes if _exists(op, opset) else ())


@cache
def input_dtypes(op: str, opset: int) -> tuple[str, ...]:
    if not _exists(op, opset):
        return ()
    allowed = defs.get_schema(op, opset).inputs[0].types
    return tuple(
        name for name in DTYPES if f"tensor({TensorProto.DataType.Name(element_type(name)).lower()})" in allowed
    )


def _exists(op: str, opset: int) -> bool:
    return opset <= NEWEST_OPSET and defs.has(op, opset, "")


@cache
def _attribute_fields(op: str) -> dict[str, str]:
    """The ONNX name of each field that is an attribute."""
    names = {field: "kernel_shape" if field == "kernel" else field for field in defaults(OPERATORS[op])}
    return {field: name for field, name in names.items() if name in attribute_names(op, NEWEST_OPSET)}


def attributes(node: Operator, opset: int, *, explicit: bool = False) -> dict[str, Any]:
    """The node's ONNX attributes. `explicit` writes out each default that the opset has."""
    given, names, known = stated(node), _attribute_fields(node.op), attribute_names(node.op, opset)
    if hasattr(node, "filters") and not explicit:
        del given["kernel"]  # the weights tell it
    written = {
        names[field]: value
        for field, value in (_written_defaults(node) | given if explicit else given).items()
        if field in names and (field in given or names[field] in known)
    }
    if opset == 1 and "p" in written:
        written["p"] = float(written["p"])
    if isinstance(node, Pad) and opset < 11:
        written["paddings" if opset == 1 else "pads"] = node.pads
        written |= {} if node.value is None else {"value": float(node.value)}  # type: ignore[arg-type]
    if isinstance(node, Slice) and opset < 10:
        written |= _slice_bounds(node)
    return written


def _written_defaults(node: Operator) -> dict[str, Any]:
    values = {field: value for field, value in vars(node).items() if value != ()}
    if isinstance(node, WindowOperator):
        rank = len(node.kernel)
        values = {"strides": (1,) * rank, "dilations": (1,) * rank} | values
        if node.auto_pad == "NOTSET":
            values = {"pads": (0, 0) * rank} | values
        if hasattr(node, "output_padding"):
            values = {"output_padding": (0,) * rank} | values
    return values


def integer_inputs(node: Operator, shape: Shape, opset: int) -> Iterator[tuple[str, Array]]:
    """The fields that ONNX takes as inputs."""
    values: dict[str, Shape] = {}
    if isinstance(node, Pad) and opset >= 11:
        values = {"pads": node.pads} | ({"axes": node.axes} if node.axes else {})
    elif isinstance(node, Slice) and opset >= 10:
        values = _slice_bounds(node)
    elif isinstance(node, CenterCropPad):
        values = {"target": node.target}
    elif isinstance(node, Col2Im):
        values = {"image": node.image, "kernel": node.kernel}
    elif isinstance(node, MaxUnpool) and node.output_shape:
        values = {"output_shape": shape[:2] + node.output_shape}
    for name, entries in values.items():
        yield name, np.array(entries, getattr(node, f"{name}_dtype", "int64"))


def _slice_bounds(node: Slice) -> dict[str, Shape]:
    rank = len(node.crops) // 2
    ends = tuple(-crop or np.iinfo(np.int64).max for crop in node.crops[rank:])
    return {"starts": node.crops[:rank], "ends": ends, "axes": tuple(range(2, 2 + rank))}


class Demands(NamedTuple):
    """What a node asks of an opset. Few nodes differ in it, so the answers are cached."""

    op: str
    dtype: str
    fields: tuple[str, ...]  # those that are stated
    late_arrivals: tuple[tuple[str, float], ...]
    fractional_p: bool


def demands(node: Operator, dtype: str) -> Demands:
    values = stated(node)
    late = tuple(_late_arrivals(node, dtype))
    return Demands(node.op, dtype, tuple(values), late, not isinstance(values.get("p", 2), int))


@lru_cache(maxsize=8192)
def why_unmet(wanted: Demands, opset: int) -> str:
    """What keeps the opset from stating the node; empty if nothing does."""
    op, names = wanted.op, _attribute_fields(wanted.op)
    if wanted.dtype not in input_dtypes(op, opset):
        return f"ONNX opset {opset} has no {op}" + (f" for {wanted.dtype}" if _exists(op, opset) else "")
    missing = [field for field in wanted.fields if field in _BEYOND_ONNX]
    missing += [field for field in wanted.fields if field in names and names[field] not in attribute_names(op, opset)]
    missing += [what for what, first_opset in wanted.late_arrivals if opset < first_opset]
    if issubclass(OPERATORS[op], WindowOperator) and {"dilations", "auto_pad"} & {*wanted.fields} - {*names}:
        missing.append("dilations or auto_pad")
    if wanted.fractional_p and opset > 1:
        missing.append("p that is not an integer")
    return f"ONNX opset {opset} has no {op} with {missing[0]}" if missing else ""


def _late_arrivals(node: Operator, dtype: str) -> Iterator[tuple[str, float]]:
    """What the node uses that schemas do not list as an attribute, with the first opset that has it."""
    if getattr(node, "indices", False):
        yield "indices", 8
    if node.op == "Mul":
        yield "broadcasting", 7
    if isinstance(node, Pad):
        yield f"mode {node.mode}", {"wrap": 19, "symmetric": inf}.get(node.mode, 1)
        if node.axes:
            yield "axes", 18
        if min(node.pads, default=0) < 0:
            yield "negative pads", 2
        if node.value_shape or (dtype == "float64" and node.value is not None and not _is_float32(node.value)):
            yield "this pad value", 11


def _is_float32(value: Any) -> bool:
    with np.errstate(over="ignore"):
        return bool(value != value or float(np.float32(value)) == value)
