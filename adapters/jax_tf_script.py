"""What JAX's and TensorFlow's programs share: an order of axes, constants, slicing, and pads in pairs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ..oracle import operators as ops
from ..oracle.context import require_length
from ..oracle.dtypes import as_bits
from ..oracle.problem import Problem
from .base import Program, Unsupported
from .script import Name, Script, call

Entry = TypeVar("Entry")
Pairs = list[tuple[int, int]]

_ARGUMENTS = {"w": "weights", "b": "bias", "value": "value"}


class TracedScript(Script):
    """`library` has `transpose` and `stack`. With `channels_last`, the nodes run between two transpositions."""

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

    def crop(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Index away the negative ones among the pads of every axis."""
        if any(min(pair) < 0 for pair in pairs):
            cuts = [f"{max(-begin, 0) or ''}:{min(end, 0) or ''}" for begin, end in pairs]
            self.assign(f"{self.y}[{', '.join(cuts)}]")

    def traced_program(self, writers: Mapping[str, Callable[[Any, Any], None]]) -> Program:
        """Operands that the case does not give at run time move from the inputs to the code's `constants`."""
        case, remaining = self.problem.case, list(self.problem.case.nodes)

        def write(node: ops.Operator, _: Script) -> None:
            writers[node.op](node, self)
            remaining.pop()
            if self.channels_last and not remaining:
                rank = len(self.problem.shapes[-1])
                for name in node.outputs():
                    self.line(f"{name} = {self.transposed(Name(name), [0, rank - 1, *range(1, rank - 1)])}")

        program = self.program(dict.fromkeys(writers, write))
        runtime = (*case.runtime, *["value"] * case.computed)
        inputs = {
            name: array
            for name, array in program.inputs.items()
            if name in ("x", "dy") or _ARGUMENTS.get(name.rstrip("0123456789")) in runtime
        }
        constants = {name: as_bits(array) for name, array in program.inputs.items() if name not in inputs}
        return replace(program, code=program.code | {"constants": constants}, inputs=inputs)


def window_padding(node: ops.WindowOperator, script: TracedScript, names: Mapping[str, str]) -> str | Pairs:
    """The backend's own name for the node's auto_pad if `names` has one, and otherwise the pads.

    An invalid node goes through as it is, for the backend to refuse.
    """
    if getattr(node, "ceil_mode", False) and not script.problem.invalid:
        axes = node.axes(script.shape, script.context)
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
        return resolved_pads(node, script)
    return names.get(node.auto_pad, node.auto_pad)


def resolved_pads(node: ops.WindowOperator, script: TracedScript) -> Pairs:
    return [(axis.begin, axis.end) for axis in node.axes(script.shape, script.context)]


def steps(node: ops.WindowOperator) -> tuple[list[int], list[int]]:
    """Strides and dilations, written out."""
    ones = [1] * len(node.kernel)
    return list(node.strides or ones), list(node.dilations or ones)


def pad_and_crop(node: ops.Pad, script: TracedScript, pad: Callable[[Pairs], None]) -> None:
    """For a function `pad` that takes no negative pads: indexing does their part, as in a converter."""
    pairs = script.ordered(node.pairs(len(script.shape), script.context))
    if script.problem.invalid or min(node.pads, default=0) >= 0:
        pad(pairs)
        return
    script.composed = True
    extensions = [(max(begin, 0), max(end, 0)) for begin, end in pairs]
    if node.mode == "wrap":
        script.crop(pairs)
        pad(extensions)
    else:
        pad(extensions)
        script.crop(pairs)


def require_plain(node: ops.Operator) -> None:
    """Rule out what only torch and ONNX have."""
    for name, plain in (("pad_mode", "constant"), ("divisor_override", None), ("storage_order", 0)):
        if getattr(node, name, plain) != plain:
            raise Unsupported(f"it has no {name}")


def write_slice(node: ops.Slice, script: TracedScript) -> None:
    (crop,) = node.parts(script.shape, script.context)
    assert isinstance(crop, ops.Pad)
    crop.output_shape_of(script.shape, script.context)  # indexing would forgive an invalid crop
    script.crop(script.ordered(crop.pairs(len(script.shape), script.context)))


def write_mul(node: ops.Mul, script: TracedScript) -> None:
    script.assign(f"{script.y} * {script.operand('factors')}{'[..., None]' * script.channels_last}")
