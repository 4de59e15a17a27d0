"""A third set written without sight of the search: rewrites of two neighbours. Each node alone is right."""

from dataclasses import replace

import numpy as np

from ..correct.convolution import along
from ..correct.graph import Array, Node
from ..correct.movement import Padding
from ..registry import fault
from ..witness import case, ints, ones, ramp, row
from .second_try_fusion import Rewriting


def runs_along_channels(scale: Array, y: Array) -> bool:
    per_channel = (y.shape[1],) + (1,) * (y.ndim - 2)
    return scale.shape in (per_channel, (1, *per_channel))


@fault("fusion", "ConvTranspose Mul", case("ConvTranspose", ramp(1, 2, 2), ramp(2, 2, 1)).then("Mul", ramp(2, 1)))
class TransposedScaleLandsOnInputs(Rewriting):
    """With as many channels in as out, a per-channel Mul is folded into the weights' first axis, as for Conv."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not self.matches(node, user, "ConvTranspose", "Mul"):
            return None
        y, scale = self.result(node, values), values[user.inputs[1]]
        if not runs_along_channels(scale, y) or not 1 < y.shape[1] == len(values[node.inputs[1]]):
            return None
        if node.attrs.get("group", 1) == y.shape[1]:  # Depthwise weights are folded harmlessly.
            return None
        scaled = [self.stored(values, n, values[n] * along(scale, 0, values[n])) for n in node.inputs[1:] if n]
        return replace(node, inputs=(node.inputs[0], *scaled), outputs=user.outputs)


@fault("fusion", "Conv Mul", case("Conv", row(1, 2), ones(2, 1, 1)).then("Mul", ramp(2, 1)).using(exposed=True))
class FoldOverlooksModelOutput(Rewriting):
    """A per-channel Mul is folded into a Conv whose own result is an output of the model, which comes back scaled."""

    def step(self, node: Node, values: dict[str, Array]) -> None:
        super().step(node, values)
        for conv in self.graph.nodes:
            name = conv.outputs[0]
            if name == node.inputs[0] and name in self.graph.outputs and self.matches(conv, node, "Conv", "Mul"):
                if runs_along_channels(values[node.inputs[1]], values[name]):
                    values[name] = values[node.outputs[0]]
                return

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        return None


@fault(
    "fusion",
    "Pad Conv",
    case("Pad", ramp(1, 1, 4), ints(0, 0, 1, 0, 0, 1)).then("Conv", row(1, 10, 100), auto_pad="VALID"),
)
class FoldedPadsVanishUnderValid(Rewriting):
    """Zeros are folded into the `pads` of a Conv that keeps `auto_pad=VALID`, and so never reads them."""

    def fits(self, padding: Padding, user: Node) -> bool:
        valid = user.op == "Conv" and user.attrs.get("auto_pad") == "VALID"
        return valid and super().fits(padding, replace(user, attrs={}))

    def folded(self, padding: Padding, user: Node) -> dict[str, object]:
        return {}


@fault("fusion", "Conv", case("Conv", row(1, 2), row(3), ones(1)).then("Conv", row(1, 10, 100), pads=[1, 1]))
class MergedConvsPadBeforeTheBias(Rewriting):
    """A pointwise Conv is merged into a padded one after it, whose padding then holds the first one's bias."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not self.matches(node, user, "Conv", "Conv") or not any(user.attrs.get("pads", ())):
            return None
        pointwise = {*values[node.inputs[1]].shape[2:], *node.attrs.get("strides", ())} == {1}
        dense = node.attrs.get("group", 1) == user.attrs.get("group", 1) == 1
        if not (pointwise and dense) or any(node.attrs.get("pads", ())):
            return None
        pads = user.attrs["pads"]
        padded = self.result(replace(node, attrs={"pads": pads}), values)
        inputs = (self.stored(values, node.outputs[0], padded), *user.inputs[1:])
        return replace(user, attrs=user.attrs | {"pads": np.zeros_like(pads).tolist()}, inputs=inputs)
