"""Scaling by a constant, which optimisers fold into a neighbour and lowerings use to correct a divisor."""

from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Self

import numpy as np

from ..answer import Answer
from ..context import Context
from ..dtypes import Array, Shape, numpy_dtype
from ..recipes import Data
from ..sums import summed
from .base import Operands, Operator, require_shape


@dataclass(frozen=True, kw_only=True)
class Mul(Operator):
    """Multiplication by a constant: the outer product of a list of factors per spatial axis, or a factor a channel."""

    factors: tuple[tuple[float, ...], ...] = ()
    by_channel: tuple[float, ...] = ()  # repeated as often as there are channels; one alone is a scalar

    per_axis: ClassVar[tuple[str, ...]] = ("factors",)

    def output_shape_of(self, shape: Shape, context: Context) -> Shape:
        require_shape("factors", self._product(shape), shape[2:], (*shape[1:2], *(1,) * len(shape[2:])), ())
        return shape

    def operands(self, shape: Shape, data: Data) -> Operands:
        return {"factors": self._product(shape).astype(numpy_dtype(data.dtype))}

    def _product(self, shape: Shape) -> Array:
        if len(self.by_channel) == 1:
            return np.array(self.by_channel[0])
        if self.by_channel:
            return np.resize(self.by_channel, (*shape[1:2], *(1,) * len(shape[2:])))
        return reduce(np.multiply.outer, map(np.array, self.factors), np.ones(()))

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        self.output_shape_of(x.value.shape, context)
        return {"y": self.backward(x, x, operands, "x", context)}

    def backward(self, dy: Answer, x: Answer, operands: Operands, wrt: str, context: Context) -> Answer:
        return summed(context, np.multiply, dy, operands["factors"], elementwise=True)

    @classmethod
    def simplest(cls, rank: int) -> tuple[Shape, Self]:
        return (1, 1) + (2,) * rank, cls(factors=((1.0, 2.0),) * rank)
