"""Why an output is wrong: a misreading that reproduces it, or failing that, where the errors lie."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np

from ...oracle import operators as ops
from ...oracle.compare import numbers, wrong_elements
from ...oracle.context import InvalidArgument
from ...oracle.dtypes import FLOATS, Array, dtype_name, float_format, widen
from ...oracle.expectation import Alternative, alternative
from ...oracle.judge import first_mismatch
from ...oracle.operators.pad import MODES, flat_pads
from ...oracle.problem import Arrays, Problem, Step
from ...oracle.rules import RULES
from .referee import Trial

Misreading = tuple[str, Arrays, dict[str, str]]  # its description, and the arrays and readings that it amounts to

_TOLERANT = {"kernel-exceeds-input": "empty"}  # a backend that misreads a window seldom notices the result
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


def misreading(trials: Sequence[Trial]) -> str:
    """One that reproduces the first trial's output, and most of the others'. A tiny case alone agrees by chance."""
    first, *others = trials
    support = {
        description: sum(explains(description, other) for other in others) for description in _reproducing(first)
    }
    best = max(support, key=support.__getitem__, default="")
    return best if best and support[best] >= 0.75 * len(others) else ""


def explains(description: str, trial: Trial) -> bool:
    """Whether this misreading gives the backend's output or, if the backend raised, makes the case invalid."""
    if trial.verdict.kind == "refused":
        return any(misread.refusal for _, misread in _misread(trial, description, {}))
    return description in _reproducing(trial, description)


def _reproducing(trial: Trial, only: str = "") -> Iterator[str]:
    results = trial.outcome.repeat or trial.outcome.results
    if trial.verdict.alternative and len(results) == len(trial.problem.outputs):
        for description, misread in _misread(trial, only, _TOLERANT | trial.verdict.alternative.readings):
            if misread.expected and first_mismatch(misread.expected, results) is None:
                yield description


def _misread(trial: Trial, only: str, usual: dict[str, str]) -> Iterator[tuple[str, Alternative]]:
    """What the oracle answers under each misreading, or under the one described by `only`."""
    for description, arrays, readings in () if trial.problem.invalid else _misreadings(trial):
        if only in ("", description):
            problem = Problem(trial.case, trial.problem.dialect)
            problem.arrays = arrays
            with np.errstate(all="ignore"):
                misread = alternative(problem, trial.expectation.arithmetic, usual | readings)
            yield description, misread


def _misreadings(trial: Trial) -> Iterator[Misreading]:
    problem, arrays = trial.problem, trial.problem.arrays
    for description, steps in _misfolded(arrays.steps, problem):
        yield description, replace(arrays, steps=steps), {}
    for position, step in enumerate(arrays.steps):
        for description, steps in _misread_steps(step, problem):
            yield (
                description,
                replace(arrays, steps=(*arrays.steps[:position], *steps, *arrays.steps[position + 1 :])),
                {},
            )
    for rule in trial.verdict.alternative.readings if trial.verdict.alternative else ():
        for reading, meaning in RULES[rule].readings.items():
            yield f"{rule} read as '{meaning}'", arrays, {rule: reading}
    if problem.case.dtype != "string":
        for description, change in _detours(problem.case.dtype):
            if arrays.named().get("value") is not None:
                yield f"the pad value {description}", _changed(arrays, change, ("value",)), {}
            yield f"the input {description}", _changed(arrays, change, ("x",)), {}
            yield f"the weights {description}", _changed(arrays, change, ("w",)), {}
            yield f"the bias {description}", _changed(arrays, change, ("b",)), {}
            yield f"input and weights {description}", _changed(arrays, change, ("x", "w")), {}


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
        half = len(node.pads) // 2
        yield from ((f"mode {node.mode} read as {mode}", changed(mode=mode)) for mode in MODES)
        yield "begin and end pads swapped", changed(pads=node.pads[half:] + node.pads[:half])
        yield "pads read as begin and end pairs", changed(pads=node.pads[::2] + node.pads[1::2])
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
        return [(max(axis.begin, 0), max(axis.end, 0)) for axis in window.axes(step.shape, problem.context())]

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
    yield "the axes' pads in reverse order", padded(pairs[::-1])
    yield "pads read as begin and end pairs", changed(pads=node.pads[::2] + node.pads[1::2])
    yield "the axes' strides in reverse order", changed(strides=node.strides[::-1])
    yield "the axes' dilations in reverse order", changed(dilations=node.dilations[::-1])
    yield "strides that default to the kernel", changed(strides=node.strides or node.kernel)
    if not isinstance(node, ops.ConvTranspose | ops.MaxUnpool | ops.Col2Im):
        for mode, what in (("constant", "zeros that count as data"), ("edge", "the edge value")):
            pad = Step(ops.Pad(pads=flat_pads([(0, 0), (0, 0), *pairs]), mode=mode), step.shape, {}, {})
            yield f"padding filled with {what}", (pad, *changed(pads=(), auto_pad="NOTSET"))


def _operand_slips(node: ops.Operator) -> Iterator[tuple[str, str, Callable[[Array], Array]]]:
    def first_group(array: Array) -> Array:
        return np.resize(array.flat[: max(array.size // getattr(node, "group", 1), 1)], array.shape)

    yield "the kernel flipped", "w", lambda w: np.flip(w, tuple(range(2, w.ndim)))
    yield "the first group's bias in every group", "b", first_group
    yield "the first group's w_zero_point in every group", "w_zero_point", first_group
    yield "the first group's w_scale in every group", "w_scale", first_group
    yield "the bias added twice", "b", lambda b: b + b
    for name in ("w_zero_point", "w_scale"):
        yield f"the first {name} for every filter", name, lambda array: np.full_like(array, array.flat[0])


def _detours(dtype: str) -> Iterator[tuple[str, Callable[[Array], Array]]]:
    for narrower in ("float64", "float32", "float16", "bfloat16", "int32"):
        if narrower != dtype:
            yield f"passed through {narrower}", lambda array, via=narrower: array.astype(via)  # type: ignore[misc]
    if dtype in FLOATS:
        own = float_format(dtype)
        yield (
            "with subnormals flushed to zero",
            lambda array: np.where(abs(widen(array)) < own.smallest_normal, 0, array),
        )
        yield "with infinities clamped", lambda array: np.clip(widen(array), -own.largest, own.largest)
        yield "with NaN read as 0", lambda array: np.where(np.isnan(array), 0, array)
        yield "with -0.0 read as 0.0", lambda array: array + np.zeros_like(array)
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


def location(trial: Trial) -> str:
    """Where the wrong elements lie in the first wrong result."""
    verdict = trial.verdict
    if verdict.kind not in ("value", "precision") or verdict.alternative is None:
        return ""
    position = list(trial.problem.outputs).index(verdict.output)
    got = trial.outcome.results[position]
    wrong = wrong_elements(verdict.alternative.expected[position], got)
    names = ["batch item", "channel"] if wrong.ndim > 2 and verdict.output != "dw" else []
    places = []
    for axis, size in enumerate(wrong.shape):
        hit = np.flatnonzero(wrong.any(axis=tuple(other for other in range(wrong.ndim) if other != axis)))
        if 0 < len(hit) < size:
            places.append(_place(hit.tolist(), size, names[axis] if axis < len(names) else f"axis {axis} position"))
    values = set(map(str, np.unique(numbers(got)[wrong])[:2])) if got.dtype.kind != "O" else set()
    alike = f", each {values.pop()}" if len(values) == 1 and wrong.sum() > 1 else ""
    count = f"{wrong.sum()} of {wrong.size} elements of {verdict.output} wrong{alike}"
    return f"{count}: {'; '.join(places)}" if places else count


def _place(hit: list[int], size: int, name: str) -> str:
    if len(hit) == 1:
        return f"only {name} {hit[0]}" + " (the last)" * (hit[0] == size - 1)
    if hit == list(range(hit[0], size)):
        return f"{name}s from {hit[0]} up"
    return f"{name}s {', '.join(map(str, hit[:6]))}" + ", ..." * (len(hit) > 6)
