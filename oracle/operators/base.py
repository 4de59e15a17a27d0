"""What every operator provides."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from math import prod
from typing import Any, ClassVar, Self, TypedDict, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument
from ..dtypes import FLOATS, INTEGERS, Array, Shape, dtype_name
from ..geometry import Axis, Window
from ..recipes import Data
from ..taps import Taps, has_empty_window, has_idle_tap

Operands = Mapping[str, Array]
Features = dict[str, Any]


class Conventions(TypedDict, total=False):
    """Keywords that every oracle function takes."""

    dialect: str  # onnx (the default), torch, xla or tensorflow
    readings: Mapping[str, str]  # rule -> reading, in place of the dialect's default
    opset: int


_CONVENTIONS = tuple(Conventions.__annotations__)


class WindowOptions(Conventions, total=False):
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Sequence[int]  # all begins, then all ends
    auto_pad: str


@dataclass(frozen=True, kw_only=True)
class Operator:
    """One node of a case: an operator's attributes, and no arrays."""

    differentiable: ClassVar[tuple[str, ...]] = ("x",)
    per_axis: ClassVar[tuple[str, ...]] = ()  # the fields with an entry, or a begin and an end, per spatial axis
    moves_only: ClassVar[bool] = False
    value_rule: ClassVar[str] = "exact-copy"  # the rule that a wrong value breaks
    dtypes: ClassVar[tuple[str, ...]] = (*FLOATS, *INTEGERS)  # those of the input on which it is defined

    @property
    def op(self) -> str:
        return type(self).__name__

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        """The first output's shape. Raises InvalidArgument, as the other methods may."""
        for part in self.parts(shape, context):
            shape = part.output_shape_of(shape, context)
        return shape

    def parts(self, shape: Shape, context: Context) -> Sequence["Operator"]:
        """The simpler operators that this one is defined as. They share its operands."""
        return (self,)

    def input(self, shape: Shape, data: Data) -> Array:
        """The input, when this is the first node that computes."""
        return data.values(shape)

    def operands(self, shape: Shape, data: Data) -> Operands:
        """Every array argument but the input. This must work on invalid attributes too."""
        return {}

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        """The outputs by name, "y" first."""
        raise NotImplementedError

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        """The gradient of `sum(dy * y)` with respect to "x" or an operand."""
        raise NotImplementedError

    def gradients(self) -> tuple[str, ...]:
        """The `differentiable` arguments that this node has."""
        return self.differentiable

    def outputs(self) -> tuple[str, ...]:
        return ("y",)

    def output_dtype(self, output: str, dtype: str) -> str:
        return dtype

    def terms(self, shape: Shape) -> int:
        """The most terms in one output's sum; 0 where nothing is summed."""
        return 0

    def features(self, shape: Shape, context: Context) -> Features:
        return {}

    def spatial_rank(self, shape: Shape) -> int:
        return len(shape) - 2

    def refitted(self, shape: Shape, before: Self) -> Shape:
        """The input for this node, given the one for a node `before` with other attributes."""
        return shape

    def without_axis(self, axis: int, rank: int) -> Self:
        """This node for an input of `rank` axes that loses `axis`."""
        changes: dict[str, Any] = {
            name: tuple(entry for i, entry in enumerate(getattr(self, name)) if i % (rank - 2) != axis - 2)
            for name in self.per_axis
        }
        return replace(self, **changes)

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        """The plainest use on `rank` spatial axes, with its input's shape."""
        return (1, 1) + (3,) * rank, cls()


@dataclass(frozen=True, kw_only=True)
class WindowOperator(Window, Operator):
    per_axis: ClassVar[tuple[str, ...]] = ("kernel", "strides", "dilations", "pads")

    def axes(self, shape: Shape, context: Context) -> tuple[Axis, ...]:
        return self.slide(shape, context)

    def pad_pairs(self, shape: Shape, context: Context) -> list[tuple[int, int]]:
        """The begin and end pad of each spatial axis, stated or derived. One that would crop is 0."""
        return [(max(axis.begin, 0), max(axis.end, 0)) for axis in self.axes(shape, context)]

    def taps(self, shape: Shape, context: Context) -> Taps:
        return Taps.sliding(self.axes(shape, context))

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        return shape[:2] + tuple(axis.length for axis in self.axes(shape, context))

    def terms(self, shape: Shape) -> int:
        return prod(self.kernel)

    def features(self, shape: Shape, context: Context) -> Features:
        axes = self.axes(shape, context)
        _, kernels, strides, dilations, begins, ends, *_ = zip(*axes, strict=True)
        return {
            "kernel": max(kernels),
            "stride": max(strides),
            "dilation": max(dilations),
            "auto_pad": self.auto_pad,
            "pads": max(self.pads, default=0),
            "padded": max(begins + ends) > 0,
            "uneven_pads": begins != ends,
            "axes_differ": len({axis[1:6] for axis in axes}) > 1,
            "pad_reaches_kernel": any(max(axis.begin, axis.end) >= axis.kernel for axis in axes),
            "stride_over_kernel": any(axis.stride > axis.reach for axis in axes),
            "kernel_over_input": any(axis.reach > axis.size for axis in axes),
            "skipped_tail": max(0, *[-axis.overhang for axis in axes]) if self.auto_pad.startswith("SAME") else 0,
            "idle_tap": any(map(has_idle_tap, axes)),
            "empty_window": any(map(has_empty_window, axes)),
        }

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        return (1, 1) + (3,) * rank, cls(kernel=(2,) * rank)


def output_shape(node: Operator, shape: Sequence[int], **conventions: Unpack[Conventions]) -> Shape:
    """The shape of the node's result on an input of `shape`, without any data."""
    return node.output_shape_of(tuple(shape), Context(**conventions))


def at_least_empty(shape: Shape) -> Shape:
    """A shape that can be allocated, although invalid attributes may have made its sizes negative."""
    return shape if min(shape, default=0) >= 0 else tuple(max(size, 0) for size in shape)


def require_shape(name: str, array: Array, *shapes: Shape) -> None:
    if array.shape not in shapes:
        raise InvalidArgument("operand-shape", f"{name} of shape {list(array.shape)}, not {list(shapes[0])}")


def require_spatial(shape: Shape, context: Context) -> Shape:
    if len(shape) < 3:
        raise InvalidArgument("input-rank", f"shape {list(shape)}, which has no spatial axis")
    if 0 in shape[1:]:
        context.reading("empty-axis", f"shape {list(shape)}")
    return shape[2:]


class Tape:
    """Nodes run in turn, remembered so that a gradient can flow back through them."""

    def __init__(self, x: Array, context: Context) -> None:
        self.context = context
        self.outputs = {"y": Answer(x, signed_zeros=True)}
        self._entries: list[tuple[Operator, Answer, Operands]] = []

    def run(self, node: Operator, operands: Operands) -> None:
        for part in node.parts(self.outputs["y"].value.shape, self.context):
            self._entries.append((part, self.outputs["y"], operands))
            self.outputs = part.forward(self.outputs["y"], operands, self.context)

    def gradient(self, dy: Array, wrt: str, owner: Operands | None = None) -> Answer:
        """The gradient for the input "x", or for the operand `wrt` of the node that was run on `owner`."""
        flowing = Answer(dy)
        for part, x, operands in reversed(self._entries):
            if wrt != "x" and operands is owner and wrt in part.differentiable:
                return part.backward(flowing, x, operands, wrt, self.context)
            flowing = part.backward(flowing, x, operands, "x", self.context)
        return flowing


class Call:
    """A plain function's call of an operator: arrays and keywords in, arrays of the input's type out."""

    def __init__(
        self, operator: type[Operator], x: Array, operands: Mapping[str, Array | None], /, **keywords: Any
    ) -> None:
        x = np.asarray(x)
        conventions = {name: keywords.pop(name) for name in _CONVENTIONS if name in keywords}
        attributes = {name: _plain(value) for name, value in keywords.items() if value is not None}
        try:
            self.node, self.dtype = operator(**attributes), x.dtype
        except TypeError:
            _explain_attributes(operator, attributes)
            raise
        self.operands = {name: np.asarray(array) for name, array in operands.items() if array is not None}
        self.tape = Tape(x, Context(dtype=dtype_name(x.dtype), **conventions))
        self.tape.run(self.node, self.operands)

    def output(self, name: str = "y") -> Array:
        own = dtype_name(self.dtype)
        dtype = self.node.output_dtype(name, own)
        with np.errstate(over="ignore"):
            return self.tape.outputs[name].value.astype(self.dtype if dtype == own else dtype, copy=False)

    def gradients(self, dy: Array) -> dict[str, Array]:
        dy = np.asarray(dy)
        require_shape("dy", dy, self.tape.outputs["y"].value.shape)
        names = [name for name in self.node.differentiable if name == "x" or name in self.operands]
        with np.errstate(over="ignore"):
            return {name: self.tape.gradient(dy, name, self.operands).value.astype(self.dtype) for name in names}


def _explain_attributes(operator: type[Operator], given: Collection[str]) -> None:
    defaults = {field.name: field.default for field in fields(operator)}
    if unknown := set(given) - defaults.keys():
        raise TypeError(f"{operator.__name__} has no attribute {min(unknown)!r}; it has {', '.join(defaults)}.")
    if missing := [name for name, default in defaults.items() if default is MISSING and name not in given]:
        raise InvalidArgument("attribute-length", f"{operator.__name__} without {missing[0]}")


def _plain(value: Any) -> Any:
    """Lists and arrays as tuples of Python numbers, so that nodes hash and print alike however they were made."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if not isinstance(value, (list, tuple, range)):
        return value
    return tuple([entry if type(entry) is int else _plain(entry) for entry in value])
