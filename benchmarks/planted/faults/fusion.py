"""Faults of an optimiser that merges two nodes when it should not. Each node alone is right."""

from dataclasses import replace

import numpy as np

from ..correct.convolution import along
from ..correct.graph import Array, Node
from ..correct.movement import Padding
from ..fusion import Fusing
from ..registry import Fault, fault
from ..witness import case, ints, ones, ramp, row

BOTH_ENDS = ints(0, 0, 1, 0, 0, 1)


@fault("fusion", "Pad MaxPool", case("Pad", row(-1, -2), BOTH_ENDS).then("MaxPool", kernel_shape=[2]))
class ZeroPadFoldedIntoMaxPool(Fault, Fusing):
    """Zeros become MaxPool's own padding, which never wins."""

    def neutral(self, padding: Padding, user: Node) -> bool:
        if user.op != "MaxPool" or len(user.outputs) > 1:
            return False
        pads = np.array(self.folded(padding, user)["pads"])
        return bool(padding.fill == 0 and pads.max() < min(user.attrs["kernel_shape"]))


@fault(
    "fusion",
    "Pad AveragePool",
    case("Pad", ramp(1, 1, 3), BOTH_ENDS).then("AveragePool", kernel_shape=[3], pads=[1, 1]),
)
class FoldCountsThePoolsOwnPads(Fault, Fusing):
    """Folding switches `count_include_pad` on, also for pads that the pool already had."""

    def neutral(self, padding: Padding, user: Node) -> bool:
        return user.op == "AveragePool" and bool(padding.fill == 0) and self.graph.opset >= 7


@fault("fusion", "Pad Conv", case("Pad", ramp(1, 1, 4), ints(0, 0, -1, 0, 0, 1)).then("Conv", row(1, 10)))
class FoldForgetsTheCrop(Fault, Fusing):
    """A Pad that both crops and pads is folded into Conv with its negative widths taken as zero."""

    def fits(self, padding: Padding, user: Node) -> bool:
        grows = any(max(pair) > 0 for pair in padding.widths)
        return user.op == "Conv" and grows and super().fits(self.uncropped(padding), user)

    def folded(self, padding: Padding, user: Node) -> dict[str, object]:
        return super().folded(self.uncropped(padding), user)

    def uncropped(self, padding: Padding) -> Padding:
        inner = [(max(begin, 0), max(end, 0)) for begin, end in padding.widths[2:]]
        return replace(padding, widths=padding.widths[:2] + inner)


@fault(
    "fusion",
    "Pad ConvInteger QLinearConv",
    case("Pad", row(11, 12, dtype="u1"), BOTH_ENDS).then("ConvInteger", row(1, 1, dtype="u1"), np.uint8(10)),
)
class FoldIgnoresZeroPoint(Fault, Fusing):
    """A fill of 0 becomes a quantised convolution's own padding, which is the zero point."""

    def neutral(self, padding: Padding, user: Node) -> bool:
        return user.op in self.ops[1:] and bool(padding.fill == 0)


@fault("fusion", "Conv Mul", case("Conv", row(1, 2), ones(2, 1, 1), ones(2)).then("Mul", ramp(2, 1)))
class FoldedScaleSkipsBias(Fault, Fusing):
    """A constant per-channel Mul is folded into Conv's weights but not into its bias."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if (node.op, user.op) != ("Conv", "Mul"):
            return None
        w, scale = self.graph.constants.get(node.inputs[1]), self.graph.constants.get(user.inputs[1])
        if w is None or scale is None:
            return None
        per_channel = (len(w),) + (1,) * (w.ndim - 2)
        if scale.shape not in (per_channel, (1, *per_channel)):
            return None
        name = f"{user.outputs[0]} scaled weights"
        values[name] = w * along(scale, 0, w)
        return replace(node, inputs=(node.inputs[0], name, *node.inputs[2:]), outputs=user.outputs)
