"""A third set written without sight of the search: Pad, the pools and the global pools."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from ..correct.geometry import OUTSIDE, Axis
from ..correct.graph import Array, Node
from ..correct.interpreter import require
from ..correct.movement import reframe
from ..registry import Fault, fault
from ..witness import case, ints, ones, ramp, row
from .state import Remembering


@fault("dtypes", "Pad", case("Pad", ints(5, 6), ints(0, 16), np.int64(1)))
class LongTailIsSetByteByByte(Fault):
    """An integer fill of 16 or more at the end of a row repeats its low byte, which suits only the likes of 0."""

    def pad(self, x: Array, *args: Array | None) -> Array:
        y, padding = super().pad(x, *args), self.read_padding(x, *args)
        if padding.mode == "constant" and x.dtype.kind in "iu" and x.ndim and (end := padding.widths[-1][1]) >= 16:
            y[..., -end:] = np.full(x.itemsize, int(padding.fill) % 256, np.uint8).view(x.dtype)
        return y


@fault("values", "Pad", case("Pad", ramp(2, 3), ints(1, -1, 0, 0), mode="edge"))
class BorderRowsMissTheCrop(Fault):
    """Rows that edge or reflect adds are copied from the first column, even when that column is cropped away."""

    def pad(self, x: Array, *args: Array | None) -> Array:
        y, padding = super().pad(x, *args), self.read_padding(x, *args)
        if padding.mode not in ("edge", "reflect") or x.ndim < 2:
            return y
        (top, bottom), (left, _) = padding.widths[-2:]
        if left < 0:
            rows = np.arange(-top, x.shape[-2] + bottom)
            added = (rows < 0) | (rows >= x.shape[-2])
            y[..., added, :] = super().pad(np.roll(x, -left, axis=-1), *args)[..., added, :]
        return y


@fault("geometry", "Pad", case("Pad", ramp(1, 4), ints(2, 2), None, ints(1), mode="reflect"))
class ReflectionBoundIgnoresAxes(Fault):
    """The n-th reflection is checked against the n-th dimension, not the one that `axes` names, and refused."""

    def pad(self, x: Array, *args: Array | None) -> Array:
        padding, axes = self.read_padding(x, *args), (*args, None, None, None)[2]
        if padding.mode == "reflect" and axes is not None:
            for place, axis in enumerate(self.chosen_axes(axes, x.ndim)):
                width = max(padding.widths[axis])
                require(place == axis or width < max(x.shape[place], 1), f"cannot reflect {width} elements")
        return super().pad(x, *args)


@fault(
    "state",
    "Pad",
    case("Pad", ramp(2), ints(0, 2)).using(fed=True).after(case("Pad", ramp(2), ints(0, 1)).using(fed=True)),
)
class ShapeInferenceSkipsNewPads(Remembering):
    """The output is resized only when an input's shape changes, though run-time `pads` decide its shape too."""

    def pad(self, x: Array, *args: Array | None) -> Array:
        y = super().pad(x, *args)
        stale = self.first_seen(y.shape, *(arg.shape for arg in (x, *args) if arg is not None))
        return reframe(y, [(0, old - new) for old, new in zip(stale, y.shape, strict=True)], self.fill(None))


class ClampedAxis(Axis):
    """Each window is cut to the image first, and then walked in steps of the dilation."""

    def coordinates(self) -> Array:
        exact = super().coordinates()
        moved = exact - np.minimum(exact[0], 0)
        return np.where(moved <= exact[-1], moved, OUTSIDE)


@fault(
    "values",
    "MaxPool",
    case("MaxPool", row(1, 9, 2), kernel_shape=[2], dilations=[2], pads=[1, 1]).using(indices=True),
)
class ClampedStartLeavesDilationGrid(Fault):
    """With indices, a window that starts in padding starts at 0 instead, which may lie between its dilated taps."""

    def pool_windows(self, x: Array) -> list[Axis]:
        axes = super().pool_windows(x)
        return [ClampedAxis(*astuple(axis)) for axis in axes] if any(self.node.outputs[1:]) else axes


@fault("fast paths", "AveragePool", case("AveragePool", ramp(1, 1, 5, 5), kernel_shape=[5, 5]))
class FullLastPassIsSkipped(Fault):
    """2-D float32 windows take a pass of 9 taps and then passes of 8, and a full last pass counts as empty."""

    def total(self, terms: Array) -> Array:
        taps = terms.shape[-2]
        multipass = self.dtype == np.float32 and len(self.attr("kernel_shape")) == 2 and taps > 9
        return super().total(terms[..., :-8, :] if multipass and (taps - 9) % 8 == 0 else terms)


@fault(
    "geometry",
    "MaxPool AveragePool",
    case("MaxPool", ramp(1, 1, 5, 5), kernel_shape=[3, 3], strides=[2, 2], pads=[0, 0, 1, 1]),
)
class LopsidedPadsAreTakenForSame(Fault):
    """Strided 2-D pads that are one longer at each end are imported as SAME, whatever size that gives."""

    def windows(self, image: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
        axes = super().windows(image, kernel)
        lopsided = all(axis.stride > 1 and axis.end == axis.begin + 1 for axis in axes)
        if len(axes) != 2 or not lopsided or self.attr("ceil_mode"):
            return axes
        self.node = replace(self.node, attrs=self.node.attrs | {"auto_pad": "SAME_UPPER", "pads": [0] * 4})
        return super().windows(image, kernel)


@fault(
    "precision",
    "MaxPool",
    case("MaxPool", np.tile(row(0, 1, dtype="f2"), 1025), kernel_shape=[2], strides=[2]).using(indices=True),
)
class IndicesRideInHalfLanes(Fault):
    """The float16 kernel carries each index beside its value, as a float16, which rounds those above 2,048."""

    def indices(self, places: Array, shape: Sequence[int]) -> Array:
        exact = super().indices(places, shape)
        if self.dtype != np.float16:
            return exact
        return np.minimum(exact, 65504).astype(np.float16).astype(np.int64)


@fault(
    "geometry",
    "AveragePool",
    case("AveragePool", ramp(1, 1, 2, 3, 3), kernel_shape=[3, 3, 3], pads=[1] * 6),
)
class VolumeMustHoldKernelUnpadded(Fault):
    """In 3-D an input that is smaller than the kernel is refused, even when the pads make room."""

    def pool_windows(self, x: Array) -> list[Axis]:
        axes = super().pool_windows(x)
        require(len(axes) != 3 or all(axis.size >= axis.kernel for axis in axes), "the kernel exceeds the input")
        return axes


@fault("fast paths", "GlobalAveragePool GlobalMaxPool", case("GlobalAveragePool", ramp(2, 5, 2, 2)))
class SpareLanesShiftLaterImages(Fault):
    """2-D results for more than 4 channels are packed in fours, and read back as if no image had spare lanes."""

    def execute(self, node: Node, args: list[Any]) -> tuple[Array, ...]:
        results = super().execute(node, args)
        y = results[0]
        if node.op not in self.ops or y.ndim != 4 or y.shape[1] <= 4:
            return results
        packed = reframe(y, [(0, 0), (0, -y.shape[1] % 4), (0, 0), (0, 0)], self.fill(None))
        return (packed.ravel()[: y.size].reshape(y.shape),)


@fault("geometry", "GlobalAveragePool GlobalMaxPool", case("GlobalMaxPool", ones(1, 2, 1, 2, 2)))
class SingleFrameLosesItsAxis(Fault):
    """A volume of depth 1 is squeezed for the 2-D kernel, and the axis is not put back."""

    def execute(self, node: Node, args: list[Any]) -> tuple[Array, ...]:
        x = args[0]
        single = node.op in self.ops and x.ndim == 5 and x.shape[2] == 1
        return super().execute(node, [x[:, :, 0]] if single else args)
