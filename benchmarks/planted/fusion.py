"""An optimiser that folds a Pad into the node after it: correct here, and a base for faults."""

from dataclasses import replace

import numpy as np

from .correct import Correct
from .correct.graph import Array, Graph, Node
from .correct.movement import Padding


class Fusing(Correct):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.rewritten: dict[tuple[str, ...], Node] = {}
        """Nodes to run in place of those with these outputs."""

    def step(self, node: Node, values: dict[str, Array]) -> None:
        node = self.rewritten.pop(node.outputs, node)
        user = self.sole_user(node)
        if user and (fused := self.fuse(node, user, values)):
            self.rewritten[user.outputs] = fused
        else:
            super().step(node, values)

    def sole_user(self, node: Node) -> Node | None:
        """The node that takes this one's output as its first input, if nothing else needs that output."""
        name = node.outputs[0]
        users = [user for user in self.graph.nodes for given in user.inputs if given == name]
        alone = len(users) == 1 and users[0].inputs[0] == name and name not in self.graph.outputs
        return users[0] if alone else None

    def fuse(self, node: Node, user: Node, values: dict[str, Array]) -> Node | None:
        """One node that does the work of both, if there is one."""
        if node.op != "Pad" or any(name and name not in self.graph.constants for name in node.inputs[1:]):
            return None
        x = values[node.inputs[0]]
        self.node, self.dtype = node, x.dtype
        padding = self.read_padding(x, *(values[name] if name else None for name in node.inputs[1:]))
        if not (self.fits(padding, user) and self.neutral(padding, user)):
            return None
        return replace(user, attrs=user.attrs | self.folded(padding, user), inputs=(node.inputs[0], *user.inputs[1:]))

    def fits(self, padding: Padding, user: Node) -> bool:
        """Whether the widths can be added to the user's `pads` without moving a window."""
        widths = padding.widths[2:]
        own = user.attrs.get("pads", [0, 0] * len(widths))
        return (
            padding.mode == "constant"
            and padding.widths[:2] == [(0, 0), (0, 0)]
            and len(own) == 2 * len(widths) > 0
            and min(*own, *map(min, widths)) >= 0
            and user.attrs.get("auto_pad", "NOTSET") == "NOTSET"
            and not user.attrs.get("ceil_mode")
        )

    def neutral(self, padding: Padding, user: Node) -> bool:
        """Whether the user's own padding has the same effect as the fill."""
        if user.op == "MaxPool":
            return bool(padding.fill == -np.inf) and len(user.outputs) == 1
        if user.op == "AveragePool":
            counted = user.attrs.get("count_include_pad") or not any(user.attrs.get("pads", ()))
            return bool(padding.fill == 0 and counted) and self.graph.opset >= 7
        return user.op in ("Conv", "LpPool") and bool(padding.fill == 0)

    def folded(self, padding: Padding, user: Node) -> dict[str, object]:
        """The attributes of the user that change."""
        pads = (np.transpose(padding.widths[2:]).ravel() + user.attrs.get("pads", 0)).tolist()
        return {"pads": pads, "count_include_pad": 1} if user.op == "AveragePool" else {"pads": pads}
