"""What JAX's and TensorFlow's programs share: an order of axes, constants, slicing, and pads in pairs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from ..oracle import operators as ops
from ..oracle.context import require_length
from ..oracle.problem import Problem
from .base import Program, Unsupported
from .script import Name, Script, Writers, call, with_constants, write_mul
from .windows import Pairs, pad_pairs

Entry = TypeVar("Entry")

_ARGUMENTS = {"w": "weights", "b": "bias", "value": "value"}


class TracedScript(Script):
    """`library` is the name of jnp or tf. With `channels_last`, the nodes run between two transpositions."""

    def __init__(self, problem: Problem, library: str, *, channels_last: bool) -> None:
        super().__init__(problem)
        self.library, self.channels_last = library, channels_last and len(self.shape) > 2
        if self.channels_last:
            self.assign(self.transposed(self.y, self.ordered(range(len(self.shape)))))

    def transposed(self, tensor: Any, order: Sequence[int]) -> Name:
        return call(f"{self.library}.transpose", tensor, list(order))

    def ordered(self, entries: Sequence[Entry]) -> list[Entry]:
        """An entry for each axis, from the case's order into the program's."""
        return [entries[0], *entries[2:], entries[1]] if self.channels_last else list(entries)

    def every_axis(self, spatial: Sequence[Entry], other: Entry) -> list[Entry]:
        return self.ordered([other, other, *spatial])

    def spatial_axes(self) -> tuple[int, ...]:
        return tuple(axis - self.channels_last for axis in range(2, len(self.shape)))

    def pad_value(self) -> Name | None:
        value = self.operand("value")
        return Name(f"{self.library}.stack([{value}, {value}])[1]") if value and self.problem.case.computed else value

    def factors(self) -> Name | None:
        factors = super().factors()
        if not self.channels_last:
            return factors
        if getattr(self.node, "by_channel", ()):
            return call(f"{self.library}.reshape", factors, [-1])
        return Name(f"{factors}[..., None]")

    def apply_negative_pads(self, pairs: Pairs) -> None:
        """`pairs` are the pads of every axis, in the program's order."""
        if any(min(pair) < 0 for pair in pairs):
            self.index([(max(-begin, 0), max(-end, 0)) for begin, end in pairs])

    def finish(self) -> None:
        rank = len(self.problem.shapes[-1])
        for name in self.node.outputs() if self.channels_last else ():
            self.line(f"{name} = {self.transposed(Name(name), [0, rank - 1, *range(1, rank - 1)])}")

    def program(self, writers: Writers, *, literals: tuple[str, ...] = ()) -> Program:
        case = self.problem.case
        runtime = (*case.runtime, *["value"] * case.computed)
        program = super().program(writers, literals=literals)
        return with_constants(program, lambda role: role in ("x", "dy") or _ARGUMENTS.get(role) in runtime)


def window_padding(node: ops.WindowOperator, script: TracedScript, names: Mapping[str, str]) -> str | Pairs:
    """The backend's own name for the node's auto_pad if `names` has one, and otherwise the pads.

    An invalid node goes through as it is, for the backend to refuse.
    """
    if getattr(node, "ceil_mode", False) and not script.problem.invalid:
        axes = script.axes(node)
        floored = node.slide(script.shape, script.context)
        if [axis.length for axis in axes] != [axis.length for axis in floored]:
            script.composed = True
            return [(axis.begin, max(axis.end + axis.overhang, min(axis.end, 0))) for axis in axes]
    if node.auto_pad == "NOTSET":
        rank = len(node.kernel)
        pads = node.pads or (0, 0) * rank
        require_length("pads", pads, 2 * rank)
        return list(zip(pads[:rank], pads[rank:], strict=True))
    if node.auto_pad.startswith("SAME") and node.auto_pad not in names:
        return pad_pairs(script.axes(node))
    return names.get(node.auto_pad, node.auto_pad)


def pad_and_crop(node: ops.Pad, script: TracedScript, pad: Callable[[Pairs], None]) -> None:
    """For a function `pad` that takes no negative pads: indexing does their part, as in a converter."""
    pairs = script.ordered(node.pairs(len(script.shape), script.context))
    if script.problem.invalid or min(node.pads, default=0) >= 0:
        pad(pairs)
        return
    script.composed = True
    extensions = [(max(begin, 0), max(end, 0)) for begin, end in pairs]
    if node.mode == "wrap":
        script.apply_negative_pads(pairs)
        pad(extensions)
    else:
        pad(extensions)
        script.apply_negative_pads(pairs)


def require_plain(node: ops.Operator) -> None:
    """Rule out what only torch and ONNX have."""
    for name, plain in (("pad_mode", "constant"), ("divisor_override", None), ("storage_order", 0)):
        if getattr(node, name, plain) != plain:
            raise Unsupported(f"it has no {name}")


def common_writers(maximum: str, mean: str) -> Writers:
    """Those that differ only in the names of the library's reductions."""
    return {
        "Slice": _slice,
        "Mul": write_mul,
        "GlobalMaxPool": partial(_global_pool, maximum),
        "GlobalAveragePool": partial(_global_pool, mean),
    }


def _slice(node: ops.Slice, script: TracedScript) -> None:
    (crop,) = node.parts(script.shape, script.context)
    assert isinstance(crop, ops.Pad)
    crop.output_shape_of(script.shape, script.context)  # indexing would forgive an invalid crop
    script.apply_negative_pads(script.ordered(crop.pairs(len(script.shape), script.context)))


def _global_pool(function: str, node: ops.Operator, script: TracedScript) -> None:
    node.output_shape_of(script.shape, script.context)  # a reduction would forgive an invalid input
    script.assign(call(function, script.y, script.spatial_axes(), keepdims=True))
