"""A tensor's right value, together with everything else that a correct backend may return for it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .context import Undecidable
from .dtypes import Array


@dataclass(slots=True)
class Answer:
    """All arrays have the value's shape, apart from `totals`."""

    value: Array
    bounds: tuple[Array, Array] | None = None  # None demands equality
    signed_zeros: bool = False  # whether -0.0 differs from 0.0
    others: tuple[Array, ...] = ()  # further accepted values, NaN and infinities among them
    unchecked: Array | None = None
    totals: tuple[Array, Array] | None = None  # bounds on each plane's sum, where ties may split freely
    rough: Array | None = None  # a miss no larger than this has the right structure, and lacks only precision

    def allow(self, where: Array, other: Array | float) -> None:
        self.others += (np.where(where, other, self.value),)

    def replace(self, where: Array, value: Array | float) -> None:
        """Make `value` the right one in some places. A NaN that was allowed there stays allowed."""

        def put(array: Array) -> Array:
            return np.where(where, value, array)

        self.others = tuple(np.where(np.isnan(other), other, put(other)) for other in self.others)
        self.bounds = self.bounds and (put(self.bounds[0]), put(self.bounds[1]))
        self.value = put(self.value)

    def ignore(self, where: Array | None) -> None:
        if where is not None and where.any():
            mask = np.broadcast_to(where, self.value.shape)
            self.unchecked = mask if self.unchecked is None else mask | self.unchecked

    def exact(self) -> Array:
        """The value, for an operator that cannot carry its input's error."""
        if self.bounds or self.others or self.unchecked is not None:
            raise Undecidable("an operator needs an exact input, and the one before it rounds")
        return self.value

    def moved(self, move: Callable[[Array, object], Array], fill: object = 0) -> "Answer":
        """The answer after `move(array, fill)`, which copies elements and computes nothing."""
        return Answer(
            move(self.value, fill),
            self.bounds and (move(self.bounds[0], fill), move(self.bounds[1], fill)),
            self.signed_zeros,
            tuple(move(other, fill) for other in self.others),
            None if self.unchecked is None else move(self.unchecked, False),
            rough=None if self.rough is None else move(self.rough, 0),
        )
