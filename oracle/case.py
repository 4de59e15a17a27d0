"""A case: everything about one question to a backend, and no arrays."""

from dataclasses import dataclass, replace

from .dtypes import Shape
from .operators import Mul, Operator

LAYOUTS = ("contiguous", "channels-last", "strided", "offset")
LAID_OUT = ("all", "x", "w", "dy")
ARGUMENTS = ("weights", "bias", "pads", "value")
RERUNS = ("none", "same", "values", "shapes", "twins")


@dataclass(frozen=True, kw_only=True)
class Case:
    dtype: str = "float32"
    shape: Shape
    nodes: tuple[Operator, ...]
    opset: int = 22
    layout: str = "contiguous"  # in memory
    laid_out: str = "all"  # which of the input, the weights and the incoming gradient have it
    runtime: tuple[str, ...] = ()  # the ARGUMENTS that arrive as inputs; the others are constants
    computed: bool = False  # the pad value is an expression in the graph
    explicit: bool = False  # default attributes are written out
    exposed: bool = False  # the results between the nodes are outputs too
    rerun: str = "none"  # what runs first: the same data, other values or shapes, or models that nearly equal this one
    gradients: tuple[str, ...] = ()  # "x" and operand names
    static: bool = False  # only the shapes that the backend infers are asked for
    recipe: str = "ramp"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.layout == "contiguous":  # one spelling, so that equal cases compare equal
            object.__setattr__(self, "laid_out", "all")

    @property
    def ops(self) -> tuple[str, ...]:
        return tuple(node.op for node in self.nodes)

    @property
    def main(self) -> Operator:
        """The first node that computes, or else the first."""
        return next((node for node in self.nodes if not node.moves_only), self.nodes[0])

    @property
    def windows(self) -> int:
        """The number of nodes that convolve or pool."""
        return sum(not node.moves_only and not isinstance(node, Mul) for node in self.nodes)

    @property
    def tensors_laid_out(self) -> tuple[str, ...]:
        return LAID_OUT[1:] if self.laid_out == "all" else (self.laid_out,)

    def with_nodes(self, nodes: tuple[Operator, ...], shape: Shape) -> "Case":
        """Other nodes on another input, without the requests for arguments that they lack."""
        possible = {name for node in nodes for name in node.gradients()}
        computed = self.computed and any(getattr(node, "value", None) is not None for node in nodes)
        gradients = tuple(name for name in self.gradients if name in possible)
        exposed = self.exposed and len(nodes) > 1
        return replace(self, nodes=nodes, shape=shape, gradients=gradients, computed=computed, exposed=exposed)
