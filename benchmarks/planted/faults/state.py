"""Faults in what is kept between runs or models, and in how arguments arrive and are left."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..correct.geometry import Axis
from ..correct.graph import Array
from ..registry import Fault, fault
from ..witness import case, ints, ramp, row


class Remembering(Fault):
    @cached_property
    def memory(self) -> dict[object, Any]:
        return {}

    def first_seen(self, value: Any, *key: object) -> Any:
        """The value that this node of this prepared model first had under `key`."""
        return self.memory.setdefault((self.node.outputs, *key), value)


@fault(
    "state",
    "ConvTranspose",
    case("ConvTranspose", row(1), row(2)).using(fed=True).after(case("ConvTranspose", row(1), row(3)).using(fed=True)),
)
class WeightsPackedOnce(Remembering):
    """Weights are repacked on the first run only, even when they are a run-time input."""

    def spread(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        return super().spread(x, self.first_seen(w.copy(), w.shape), axes)


STRIDED_SAME = case("MaxPool", ramp(1, 1, 4), kernel_shape=[3], strides=[2], auto_pad="SAME_UPPER")


@fault("state", "MaxPool AveragePool", STRIDED_SAME.after(replace(STRIDED_SAME, x=ramp(1, 1, 5))))
class SamePadsOutliveTheirShape(Remembering):
    """SAME pads are worked out on the first run, and kept when a symbolic dimension changes."""

    def windows(self, image: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
        axes = super().windows(image, kernel)
        pairs = zip(axes, self.first_seen(axes), strict=True)
        return [replace(axis, begin=old.begin, end=old.end) for axis, old in pairs]


@fault(
    "state",
    "MaxUnpool",
    case("MaxUnpool", row(5), row(0, dtype="i8"), kernel_shape=[2])
    .using(fed=True)
    .after(case("MaxUnpool", row(6), row(1, dtype="i8"), kernel_shape=[2]).using(fed=True)),
)
class UnpoolBufferStaysDirty(Remembering):
    """The output buffer is cleared when it is allocated, not when it is used again."""

    def blank(self, shape: tuple[int, ...]) -> Array:
        return np.asarray(self.first_seen(super().blank(shape), shape))


@fault(
    "state",
    "Conv",
    case("Conv", ramp(1, 1, 3, 3), ramp(1, 1, 2, 2), pads=[1, 0, 0, 0]).after(
        case("Conv", ramp(1, 1, 3, 3), ramp(1, 1, 2, 2), pads=[0, 0, 1, 0])
    ),
)
class PlanCacheKeyOmitsPads(Fault):
    """A process-wide cache of 2-D plans is keyed by input and output shape, but not by the pads."""

    plans: ClassVar[dict[object, Sequence[Axis]]] = {}

    def correlate(self, x: Array, w: Array, axes: Sequence[Axis]) -> Array:
        if len(axes) == 2:
            key = (self.dtype, x.shape, w.shape, *(replace(axis, begin=0, end=0) for axis in axes))
            axes = self.plans.setdefault(key, axes)
        return super().correlate(x, w, axes)


@fault("state", "LpPool GlobalLpPool", case("GlobalLpPool", row(-3, 4), p=1))
class AbsoluteValueInPlace(Fault):
    """For p = 1, absolute values are written over the caller's input."""

    def powers(self, x: Array, p: float) -> Array:
        return np.abs(x, out=x) if p == 1 else super().powers(x, p)


@fault("state", "Pad", case("Pad", ramp(2, 2), ints(1, 0), np.float32(7), ints(1)).using(fed=True))
class RunTimeFillLostWithAxes(Fault):
    """When `axes` is given, only a fill that is an initializer is read."""

    def fill(self, value: Array | None) -> Array:
        _, _, name, axes = (*self.node.inputs, "", "", "")[:4]
        return super().fill(None if axes and name not in self.graph.constants else value)
