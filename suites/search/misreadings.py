"""The ways in which a backend may misread a case, each as the arrays and readings that it amounts to."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np

from ...oracle import operators as ops
from ...oracle.answer import Answer
from ...oracle.context import Context, InvalidArgument
from ...oracle.dtypes import FLOATS, INTEGERS, Array, dtype_name, float_format, widen
from ...oracle.operators.base import Operands
from ...oracle.operators.pad import MODES, flat_pads, swapped_pads
from ...oracle.problem import Arrays, Problem, Step
from ...oracle.rules import RULES

Misreading = tuple[str, Arrays, dict[str, str]]  # its description, and the arrays and readings that it amounts to

_FLIPS = ("ceil_mode", "count_include_pad", "storage_order")
_IGNORED = (
    "strides",
    "dilations",
    "pads",
    "output_padding",
    "output_shape",
    "pad_mode",
    "divisor_override",
    "activation",
    "p",
)


def misreadings(problem: Problem, rules: Iterable[str]) -> Iterator[Misreading]:
    """The likeliest first. `rules` are the corners that the case meets."""
    arrays = problem.arrays
    for description, steps in _misfolded(arrays.steps, problem):
        yield description, replace(arrays, steps=steps), {}
    if problem.case.layout == "channels-last" and "x" in problem.case.tensors_laid_out and arrays.x.ndim > 2:
        in_memory = np.moveaxis(arrays.x, 1, -1).reshape(arrays.x.shape)
        yield "a channels-last input read as contiguous", replace(arrays, x=in_memory), {}
    for position, step in enumerate(arrays.steps):
        for description, steps in _misread_steps(step, problem):
            yield (
                description,
                replace(arrays, steps=(*arrays.steps[:position], *steps, *arrays.steps[position + 1 :])),
                {},
            )
    for rule in rules:
        for reading, meaning in RULES[rule].readings.items():
            yield f"{rule} read as '{meaning}'", arrays, {rule: reading}
    if problem.case.dtype in (*FLOATS, *INTEGERS):
        for description, change in _detours(problem.case.dtype):
            if arrays.named().get("value") is not None:
                yield f"the pad value {description}", _changed(arrays, change, ("value",)), {}
            yield f"the input {description}", _changed(arrays, change, ("x",)), {}
            yield f"the weights {description}", _changed(arrays, change, ("w",)), {}
            yield f"the bias {description}", _changed(arrays, change, ("b",)), {}
            yield f"input and weights {description}", _changed(arrays, change, ("x", "w")), {}
            if list(problem.outputs.items()) == [("y", problem.case.dtype)]:
                after = Step(_Detour(change=change), problem.shapes[-1], {}, {})
                yield f"the output {description}", replace(arrays, steps=(*arrays.steps, after)), {}


@dataclass(frozen=True, kw_only=True)
class _Detour(ops.Operator):
    change: Callable[[Array], Array]

    def forward(self, x: Answer, operands: Operands, context: Context) -> dict[str, Answer]:
        def changed(array: Array) -> Array:
            return np.asarray(self.change(array)).astype(array.dtype)

        return {"y": Answer(changed(x.value), x.bounds and (changed(x.bounds[0]), changed(x.bounds[1])))}


def _misfolded(steps: Sequence[Step], problem: Problem) -> Iterator[tuple[str, tuple[Step, ...]]]:
    pad, window = steps[0].node, steps[-1].node
    if len(steps) == 2 and isinstance(pad, ops.Pad) and isinstance(window, ops.WindowOperator):
        added = flat_pads(pad.pairs(len(steps[0].shape), problem.context())[2:])
        pads = tuple(map(add, added, window.pads or (0,) * len(added)))
        yield f"the Pad folded into {window.op}'s own pads", (replace(steps[1], node=replace(window, pads=pads)),)


def _misread_steps(step: Step, problem: Problem) -> Iterator[tuple[str, tuple[Step, ...]]]:
    node, operands = step.node, step.operands

    def changed(**changes: Any) -> tuple[Step]:
        return (replace(step, node=replace(node, **changes)),)

    for name in filter(vars(node).__contains__, _FLIPS):
        yield f"{name} {'ignored' if getattr(node, name) else 'set'}", changed(**{name: not getattr(node, name)})
    if isinstance(node, ops.WindowOperator):
        with suppress(InvalidArgument):
            yield from _misread_windows(node, step, problem, changed)
    for name in _IGNORED:
        if name in vars(node) and hasattr(type(node), name):
            yield f"{name} ignored", changed(**{name: getattr(type(node), name)})
    if isinstance(node, ops.Pad):
        yield from ((f"mode {node.mode} read as {mode}", changed(mode=mode)) for mode in MODES)
        yield "begin and end pads swapped", changed(pads=swapped_pads(node.pads))
        yield "pads read as begin and end pairs", changed(pads=node.pads[::2] + node.pads[1::2])
        yield "pads ignored", changed(pads=(0,) * len(node.pads))
        yield "negative pads ignored", changed(pads=tuple(max(pad, 0) for pad in node.pads))
        yield (
            "axes sorted without their pads",
            changed(axes=tuple(sorted(axis % len(step.shape) for axis in node.axes))),
        )
    for name in sorted(operands.keys() & {"b", "value", "mask", "past_state", "x_zero_point", "w_zero_point"}):
        label = {"b": "the bias", "value": "the pad value"}.get(name, name)
        yield (
            f"{label} ignored",
            (replace(step, operands={key: array for key, array in operands.items() if key != name}),),
        )
    for description, name, change in _operand_slips(node):
        if name in operands and operands[name].size:
            yield description, (replace(step, operands={**operands, name: change(operands[name])}),)


def _misread_windows(
    node: ops.WindowOperator, step: Step, problem: Problem, changed: Callable[..., tuple[Step]]
) -> Iterator[tuple[str, tuple[Step, ...]]]:
    def pairs_of(window: ops.WindowOperator) -> list[tuple[int, int]]:
        return window.pad_pairs(step.shape, problem.context())

    def padded(pairs: Sequence[tuple[int, int]]) -> tuple[Step]:
        return changed(pads=flat_pads(pairs), auto_pad="NOTSET")

    pairs = pairs_of(node)
    if node.auto_pad.startswith("SAME"):
        other = "SAME_LOWER" if node.auto_pad == "SAME_UPPER" else "SAME_UPPER"
        yield f"{node.auto_pad} read as {other}", changed(auto_pad=other)
        yield "SAME pads computed without the dilation", padded(pairs_of(replace(node, dilations=())))
        yield "SAME pads computed without the stride", padded(pairs_of(replace(node, strides=())))
        yield "auto_pad ignored", changed(auto_pad="NOTSET")
    yield "begin and end pads swapped", padded([(end, begin) for begin, end in pairs])
    yield "the begin pads used on both sides", padded([(begin, begin) for begin, _ in pairs])
    yield "the end pads used on both sides", padded([(end, end) for _, end in pairs])
    yield "the larger pad used on both sides", padded([(max(pair),) * 2 for pair in pairs])
    yield "the smaller pad used on both sides", padded([(min(pair),) * 2 for pair in pairs])
    yield "the axes' pads in reverse order", padded(pairs[::-1])
    yield "pads read as begin and end pairs", changed(pads=node.pads[::2] + node.pads[1::2])
    yield "the axes' strides in reverse order", changed(strides=node.strides[::-1])
    yield "the axes' dilations in reverse order", changed(dilations=node.dilations[::-1])
    for name in ("strides", "dilations"):
        values = getattr(node, name)
        if len(values) > 1:
            yield f"the first axis's {name[:-1]} on every axis", changed(**{name: values[:1] * len(values)})
            yield f"the last axis's {name[:-1]} on every axis", changed(**{name: values[-1:] * len(values)})
            yield f"the first axis's {name[:-1]} ignored", changed(**{name: (1, *values[1:])})
    yield "strides that default to the kernel", changed(strides=node.strides or node.kernel)
    if not isinstance(node, ops.ConvTranspose | ops.MaxUnpool | ops.Col2Im):
        for mode, what in (("constant", "zeros that count as data"), ("edge", "the edge value")):
            pad = Step(ops.Pad(pads=flat_pads([(0, 0), (0, 0), *pairs]), mode=mode), step.shape, {}, {})
            yield f"padding filled with {what}", (pad, *changed(pads=(), auto_pad="NOTSET"))


def _operand_slips(node: ops.Operator) -> Iterator[tuple[str, str, Callable[[Array], Array]]]:
    def first_group(array: Array) -> Array:
        return np.resize(array.flat[: max(array.size // getattr(node, "group", 1), 1)], array.shape)

    yield "the kernel flipped", "w", lambda w: np.flip(w, tuple(range(2, w.ndim)))
    yield "the kernel transposed", "w", lambda w: w.transpose(0, 1, *range(w.ndim - 1, 1, -1)).reshape(w.shape)
    yield "the weights' channel axes swapped", "w", lambda w: w.swapaxes(0, 1).reshape(w.shape)
    yield "the first group's weights in every group", "w", first_group
    yield "the first group's bias in every group", "b", first_group
    yield "the first group's w_zero_point in every group", "w_zero_point", first_group
    yield "the first group's w_scale in every group", "w_scale", first_group
    yield "the bias added twice", "b", lambda b: b + b
    for name in ("w_zero_point", "w_scale"):
        yield f"the first {name} for every filter", name, lambda array: np.full_like(array, array.flat[0])


def _detours(dtype: str) -> Iterator[tuple[str, Callable[[Array], Array]]]:
    if dtype in FLOATS:
        own = float_format(dtype)
        yield (
            "with subnormals flushed to zero",
            lambda array: np.where(abs(widen(array)) < own.smallest_normal, 0, array),
        )
        yield "with infinities clamped", lambda array: np.clip(widen(array), -own.largest, own.largest)
        yield "with NaN read as 0", lambda array: np.where(np.isnan(array), 0, array)
        yield "with -0.0 read as 0.0", lambda array: array + np.zeros_like(array)
    for narrower in ("float64", "float32", "float16", "bfloat16", "int32"):
        if narrower != dtype:
            yield f"passed through {narrower}", lambda array, via=narrower: array.astype(via)  # type: ignore[misc]
    yield "with negative values read as 0", lambda array: np.maximum(widen(array), 0)


def _changed(arrays: Arrays, change: Callable[[Array], Array], names: Sequence[str]) -> Arrays:
    def apply(name: str, array: Array) -> Array:
        if name not in names or (array.dtype.kind not in "fiu" and dtype_name(array.dtype) != "bfloat16"):
            return array
        with np.errstate(all="ignore"):
            return np.asarray(change(array)).astype(array.dtype)

    steps = tuple(
        replace(step, operands={name: apply(name, array) for name, array in step.operands.items()})
        for step in arrays.steps
    )
    return replace(arrays, x=apply("x", arrays.x), steps=steps)
