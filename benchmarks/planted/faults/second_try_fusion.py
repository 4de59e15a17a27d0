"""A second set written without sight of the search: rewrites of two neighbours. Each node alone is right."""

from dataclasses import replace

import numpy as np

from ..correct.convolution import along
from ..correct.graph import Array, Node
from ..correct.movement import Padding
from ..fusion import Fusing
from ..registry import Fault, fault
from ..witness import case, ints, ones, ramp, row


class Rewriting(Fault, Fusing):
    def matches(self, node: Node, user: Node, *ops: str) -> bool:
        """Whether these are the two operators, and all their arguments are constants."""
        names = (*node.inputs[1:], *user.inputs[1:])
        return (node.op, user.op) == ops and all(name in self.graph.constants for name in names if name)

    def result(self, node: Node, values: dict[str, Array]) -> Array:
        return self.execute(node, list(map(values.get, node.inputs)))[0]

    def padding_of(self, pad: Node, x: Array) -> Padding:
        self.node, self.dtype = pad, x.dtype
        return self.read_padding(x, *map(self.graph.constants.get, pad.inputs[1:]))

    def stored(self, values: dict[str, Array], name: str, value: Array) -> str:
        """The name of a new tensor that stands in for `name`."""
        name = f"{name} rewritten {len(values)}"
        values[name] = value
        return name


@fault(
    "fusion",
    "Pad",
    case("Pad", ramp(4), ints(1, 0), mode="reflect").then("Pad", ints(1, 0), mode="reflect"),
)
class SecondReflectionJoinsTheFirst(Rewriting):
    """Two Pads of one mode are merged by adding widths, which holds for edge but not for reflect or wrap."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not self.matches(node, user, "Pad", "Pad") or self.graph.opset < 11:
            return None
        first = self.padding_of(node, values[node.inputs[0]])
        second = self.padding_of(user, self.result(node, values))
        widths = np.array([first.widths, second.widths], np.int64)
        if first.mode != second.mode or first.mode == "constant" or (widths < 0).any():
            return None
        pads = self.stored(values, user.inputs[1], widths.sum(axis=0).T.ravel())
        return replace(user, inputs=(node.inputs[0], pads))


@fault("fusion", "Conv Pad", case("Conv", row(1, 2), row(3), ones(1)).then("Pad", ints(0, 0, 1, 0, 0, 1)))
class TrailingPadGetsTheBias(Rewriting):
    """Zeros after a pointwise Conv at stride 1 become its own pads, so the border holds the bias."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not self.matches(node, user, "Conv", "Pad"):
            return None
        if {*values[node.inputs[1]].shape[2:], *node.attrs.get("strides", ())} != {1}:
            return None
        padding = self.padding_of(user, self.result(node, values))
        if not (self.fits(padding, node) and self.neutral(padding, node)):
            return None
        return replace(node, attrs=node.attrs | self.folded(padding, node), outputs=user.outputs)


@fault(
    "fusion",
    "AveragePool",
    case("AveragePool", row(1, 10, 100), kernel_shape=[2]).then("AveragePool", kernel_shape=[2]),
)
class StackedAveragesBecomeOneBox(Rewriting):
    """Two plain averages become one over their joint reach, which is right only if the first tiles its input."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not (self.matches(node, user, "AveragePool", "AveragePool") and self.plain(node) and self.plain(user)):
            return None
        strides = np.array(node.attrs.get("strides", [1] * len(node.attrs["kernel_shape"])))
        attrs = {
            "kernel_shape": (
                strides * np.subtract(user.attrs["kernel_shape"], 1) + node.attrs["kernel_shape"]
            ).tolist(),
            "strides": (strides * user.attrs.get("strides", 1)).tolist(),
        }
        return replace(user, attrs=attrs, inputs=node.inputs)

    def plain(self, pool: Node) -> bool:
        padded = any(pool.attrs.get("pads", ())) or pool.attrs.get("auto_pad", "").startswith("SAME")
        return not (padded or pool.attrs.get("ceil_mode")) and set(pool.attrs.get("dilations", ())) <= {1}


@fault("fusion", "Mul MaxPool GlobalMaxPool", case("Mul", row(1, 2), np.float32(-1)).then("MaxPool", kernel_shape=[2]))
class ScaleSinksBelowMaximum(Rewriting):
    """A constant scalar Mul is moved after a max pool to save work, without a look at its sign."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not any(self.matches(node, user, "Mul", pool) for pool in self.ops[1:]) or len(user.outputs) > 1:
            return None
        x, scale = (values[name] for name in node.inputs)
        if scale.size != 1 or scale.ndim > x.ndim or not scale.item() < 0:  # Other scales are moved harmlessly.
            return None
        pooled = self.stored(values, node.inputs[0], self.result(replace(user, inputs=node.inputs[:1]), values))
        return replace(node, inputs=(pooled, node.inputs[1]), outputs=user.outputs)


@fault("fusion", "Conv Mul", case("Conv", row(1, 2), ones(2, 1, 1)).then("Mul", ramp(2)))
class RowScaleTakenForChannelScale(Rewriting):
    """A constant Mul with one element for each channel is folded into Conv, whichever axis it runs along."""

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        if not self.matches(node, user, "Conv", "Mul") or user.attrs.get("broadcast"):
            return None
        y, scale = self.result(node, values), values[user.inputs[1]]
        vector = scale.size == y.shape[1] and scale.size in scale.shape
        if not vector or np.broadcast_shapes(y.shape, scale.shape) != y.shape:
            return None
        channel_scale = self.stored(values, user.inputs[1], along(scale, 1, y))
        return replace(user, inputs=(self.stored(values, node.outputs[0], y), channel_scale))
