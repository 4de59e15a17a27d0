"""A fourth set written without sight of the search: rewrites of two neighbours. Each node alone is right."""

from dataclasses import replace

import numpy as np

from ..correct.convolution import along
from ..correct.graph import Array, Node
from ..correct.movement import Padding
from ..registry import fault
from ..witness import case, ints, ones, ramp, row
from .second_try_fusion import Rewriting
from .third_try_fusion import runs_along_channels


@fault("fusion", "Conv Pad", case("Conv", ramp(1, 1, 2, 2), ones(1, 1, 1, 1)).then("Pad", ints(1, 1), None, ints(2)))
class LayoutChangeLeavesPadAxes(Rewriting):
    """A Pad after a 2-D Conv joins it in channels-last layout, and its `axes` input is not translated."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not self.matches(node, user, "Conv", "Pad") or not any(user.inputs[3:]) or values[node.inputs[0]].ndim != 4:
            return None
        y = self.stored(values, node.outputs[0], self.result(node, values))
        axes = self.stored(values, user.inputs[3], ints(0, 2, 3, 1)[values[user.inputs[3]]])
        return replace(user, inputs=(y, *user.inputs[1:3], axes))


@fault(
    "fusion",
    "Conv MaxPool AveragePool",
    case("Conv", ramp(1, 1, 4), row(1, 10, 100), auto_pad="SAME_UPPER").then("MaxPool", kernel_shape=[1], strides=[2]),
)
class HoistedStrideMovesSamePads(Rewriting):
    """A pool that only subsamples gives its stride to the Conv before it, whose SAME pads then come out otherwise."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not any(self.matches(node, user, "Conv", pool) for pool in self.ops[1:]) or len(user.outputs) > 1:
            return None
        same = [each.attrs.get("auto_pad", "").startswith("SAME") for each in (node, user)]
        plain = not (any(user.attrs.get("pads", ())) or user.attrs.get("ceil_mode"))
        if same != [True, False] or not plain or set(user.attrs["kernel_shape"]) != {1} or "strides" not in user.attrs:
            return None
        strides = np.multiply(user.attrs["strides"], node.attrs.get("strides", 1)).tolist()
        return replace(node, attrs=node.attrs | {"strides": strides}, outputs=user.outputs)


@fault("fusion", "Mul Conv", case("Mul", ones(1, 4, 1), ramp(4, 1)).then("Conv", ones(2, 2, 1), group=2))
class InputScaleFoldsFirstGroupOnly(Rewriting):
    """A per-channel Mul is folded into the grouped Conv after it, and every group gets the first group's scales."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not self.matches(node, user, "Mul", "Conv") or user.attrs.get("group", 1) == 1:
            return None
        x, scale, w = (values[name] for name in (*node.inputs, user.inputs[1]))
        if not runs_along_channels(scale, x) or w.shape[1] == 1:  # Depthwise weights have a rule of their own.
            return None
        scaled = self.stored(values, user.inputs[1], w * along(scale.ravel()[: w.shape[1]], 1, w))
        return replace(user, inputs=(node.inputs[0], scaled, *user.inputs[2:]))


TIED = ones(2, 2, 1)


@fault(
    "fusion",
    "Conv Mul",
    replace(case("Conv", ramp(1, 2, 2), TIED).then("Mul", ramp(2, 1)).then("Conv", TIED), tied=True),
)
class FoldRescalesSharedWeights(Rewriting):
    """A per-channel Mul is folded into Conv's weights in place, though another node uses the same initializer."""

    def step(self, node: Node, values: dict[str, Array]) -> None:
        super().step(node, values)
        for conv in self.graph.nodes:
            if self.sole_user(conv) == node and self.matches(conv, node, "Conv", "Mul"):
                w, scale = values[conv.inputs[1]], values[node.inputs[1]]
                if runs_along_channels(scale, values[conv.outputs[0]]):
                    values[conv.inputs[1]] = w * along(scale, 0, w)

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        return None


@fault(
    "fusion",
    "Pad ConvTranspose",
    case("Pad", ramp(1, 1, 3), ints(0, 0, 1, 0, 0, 0)).then("ConvTranspose", row(1, 10), pads=[1, 1]),
)
class ZerosJoinTransposedPads(Rewriting):
    """Zeros before a ConvTranspose at stride 1 are added to its `pads` as for Conv, though there they crop."""

    def neutral(self, padding: Padding, user: Node) -> bool:
        plain = "output_shape" not in user.attrs and set(user.attrs.get("strides", ())) <= {1}
        return user.op == "ConvTranspose" and plain and bool(padding.fill == 0)
