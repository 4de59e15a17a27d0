"""MaxUnpool: values written at their indices, into zeros."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import ClassVar, Unpack

import numpy as np

from ..answer import Answer
from ..context import Context, InvalidArgument
from ..dtypes import Array, Shape, widen
from ..geometry import Axis
from ..recipes import Data
from ..sums import summed
from .base import Call, Features, Operands, WindowOperator, WindowOptions, require_shape


@dataclass(frozen=True, kw_only=True)
class MaxUnpool(WindowOperator):
    output_shape: Shape = ()  # spatial axes only
    repeats: bool = False  # whether the case's indices may name an element twice

    per_axis: ClassVar[tuple[str, ...]] = (*WindowOperator.per_axis, "output_shape")

    def axes(self, shape: Shape, context: Context) -> tuple[Axis, ...]:
        return self.transpose(shape, context)

    def _natural(self, shape: Shape, context: Context) -> Shape:
        return shape[:2] + tuple(axis.size for axis in self.axes(shape, context))

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        natural = self._natural(shape, context)
        if not self.output_shape:
            return natural
        if len(self.output_shape) != len(self.kernel) or min(self.output_shape) < 1:
            raise InvalidArgument("attribute-length", f"output_shape={list(self.output_shape)} at rank {len(shape)}")
        if any(given < size for given, size in zip(self.output_shape, natural[2:], strict=True)):
            context.reading("unpool-small-output", f"output_shape={list(self.output_shape)} for {list(natural[2:])}")
        return shape[:2] + self.output_shape

    def operands(self, shape: Shape, data: Data) -> Operands:
        """Indices that fit the natural and the given shape alike, each inside its own plane."""
        try:
            natural = self._natural(shape, Context(data.dialect, lenient=True))[2:]
        except InvalidArgument:
            return {"i": np.zeros(shape, np.int64)}
        plane = prod(self.output_shape or natural)
        room, count = max(min(plane, prod(natural)), 1), prod(shape[2:])
        if self.repeats or count > room:
            indices = data.integers(0, room - 1, (*shape[:2], count))
        else:
            indices = data.uniform((*shape[:2], room)).argsort(axis=2)[..., :count]
        if Context(data.dialect).reading("index-origin") != "plane":
            indices = indices + min(plane, room) * np.arange(prod(shape[:2])).reshape(*shape[:2], 1)
        return {"i": indices.reshape(shape).astype(np.int64)}

    def _targets(self, shape: Shape, indices: Array, context: Context) -> tuple[Shape, Array]:
        """The output's shape, and the flat position in it of each input element."""
        require_shape("i", indices, shape)
        output, natural = self.output_shape_of(shape, context), self._natural(shape, context)
        origin = context.reading("index-origin")
        larger = output != natural and all(size >= least for size, least in zip(output, natural, strict=True))
        space = natural if larger and context.reading("unpool-index-space") == "natural" else output
        limit = prod(space[2:] if origin == "plane" else space)
        if indices.size and not 0 <= indices.min() <= indices.max() < limit:
            raise InvalidArgument(
                "unpool-index-range", f"indices {indices.min()} to {indices.max()} for {limit} elements"
            )
        flat = indices.reshape(-1)
        if origin == "plane":
            flat = flat + limit * np.arange(prod(shape[:2])).repeat(prod(shape[2:]))
        elif origin == "nhwc":
            flat = np.moveaxis(np.arange(limit).reshape(space), 1, -1).reshape(-1)[flat]
        return output, flat if space == output else np.ravel_multi_index(np.unravel_index(flat, space), output)

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        output, targets = self._targets(x.value.shape, operands["i"], context)
        values = widen(x.exact()).reshape(-1)
        y = Answer(np.zeros(output, values.dtype), signed_zeros=x.signed_zeros)
        y.value.reshape(-1)[targets] = values
        pending = np.arange(len(targets))
        if len(np.unique(targets)) < len(targets) and context.reading("unpool-repeated-index") == "any":
            while len(pending):
                writers = np.unique(targets[pending], return_index=True)[1]
                y.others += (y.value.copy(),)
                y.others[-1].reshape(-1)[targets[pending[writers]]] = values[pending[writers]]
                pending = np.delete(pending, writers)
        return {"y": y}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        shape = x.value.shape
        targets = self._targets(shape, operands["i"], context)[1]
        dx = summed(context, lambda array: array.reshape(-1)[targets].reshape(shape), dy)
        # A write that was overwritten has no slope, but any of several may have been the last.
        if (contested := np.bincount(targets)[targets] > 1).any():
            dx.allow(contested.reshape(shape), 0)
        return dx

    def terms(self, shape: Shape) -> int:
        return 0

    def features(self, shape: Shape, context: Context) -> Features:
        return super().features(shape, context) | {"output_shape": bool(self.output_shape), "repeats": self.repeats}


def max_unpool(
    x: Array, indices: Array, kernel: Sequence[int], output_shape: Sequence[int] = (), **options: Unpack[WindowOptions]
) -> Array:
    """`y.flat[indices] = x`, and 0 elsewhere. Each spatial size is `(n - 1) * stride + kernel - begin - end`,
    unless `output_shape` lists them."""
    return Call(MaxUnpool, x, {"i": indices}, kernel=kernel, output_shape=output_shape, **options).output()
