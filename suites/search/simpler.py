"""The steps by which a case can become simpler, boldest first. They need not leave it valid."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import MISSING, replace
from math import prod
from typing import Any

from ...oracle import operators as ops
from ...oracle.case import Case
from ...oracle.context import InvalidArgument
from ...oracle.dtypes import Shape, holds
from ...oracle.notation import defaults, require_well_formed, stated
from ...oracle.operators.pad import flat_pads
from ...oracle.problem import Problem

_AT_LEAST_ONE = ("kernel", "strides", "dilations", "input_dilations", "image", "target", "output_size", "output_shape")
_NOT_SIZES = ("axes", "factors", "by_channel", "value_shape", "group", "filters")


def simpler_cases(problem: Problem) -> Iterator[Case]:
    for case in _steps(problem):
        with suppress(ValueError):
            require_well_formed(case)
            yield _with_fitting_factors(case, problem.dialect)


def _with_fitting_factors(case: Case, dialect: str) -> Case:
    """A Mul has a factor for each position, so it shrinks with its input."""
    for position, node in enumerate(case.nodes):
        if isinstance(node, ops.Mul) and node.factors:
            sizes = Problem(case, dialect).shapes[position][2:]
            factors = tuple(each[:size] for each, size in zip(node.factors, sizes, strict=False))
            case = _with_node(case, position, replace(node, factors=factors))
    return case


def _steps(problem: Problem) -> Iterator[Case]:
    case = problem.case
    yield from _fewer_nodes(problem)
    yield from _plainer_settings(case)
    yield from _fewer_axes(case)
    yield from _fewer_channels(case)
    for position, node in enumerate(case.nodes):
        for other in _simpler_nodes(node, problem.shapes[position], problem):
            with suppress(InvalidArgument):
                yield _with_node(case, position, other)
    yield from _smaller_sizes(problem)
    yield from _plainer_windows(problem)


def _with_node(case: Case, position: int, node: ops.Operator, shape: Shape | None = None) -> Case:
    nodes = (*case.nodes[:position], node, *case.nodes[position + 1 :])
    return case.with_nodes(nodes, shape or nodes[0].refitted(case.shape, case.nodes[0]))


def _fewer_nodes(problem: Problem) -> Iterator[Case]:
    case = problem.case
    if len(case.nodes) > 1:
        yield case.with_nodes(case.nodes[1:], problem.shapes[1])
        yield case.with_nodes(case.nodes[:-1], case.shape)


def _plainer_settings(case: Case) -> Iterator[Case]:
    for name, value in stated(case).items():
        if name in ("runtime", "gradients") and len(value) > 1:
            yield replace(case, **{name: ()})  # type: ignore[arg-type]
            yield from (replace(case, **{name: (*value[:i], *value[i + 1 :])}) for i in range(len(value)))  # type: ignore[arg-type]
        elif name == "dtype":
            yield replace(case, dtype="uint8" if "float32" not in case.nodes[-1].dtypes else "float32")
        elif name not in ("shape", "nodes"):
            yield replace(case, **{name: defaults(Case)[name]})
    if case.recipe not in ("ramp", "negative"):
        yield from (replace(case, recipe=recipe) for recipe in ("negative", "exact") if recipe != case.recipe)


def _fewer_axes(case: Case) -> Iterator[Case]:
    first, rank = case.nodes[0], len(case.shape)
    if isinstance(first, ops.Col2Im):
        for axis in range(len(first.image)) if len(first.image) > 2 else ():
            with suppress(InvalidArgument):
                yield _with_node(case, 0, first.without_axis(axis + 2, len(first.image) + 2))
        return
    any_axis = case.ops in (("Pad",), ("CenterCropPad",))
    for axis in range(0 if any_axis else 2, rank) if rank > (1 if any_axis else 3) else ():
        with suppress(InvalidArgument):
            nodes = tuple(node.without_axis(axis, rank) for node in case.nodes)
            yield replace(case, shape=case.shape[:axis] + case.shape[axis + 1 :], nodes=nodes)


def _fewer_channels(case: Case) -> Iterator[Case]:
    """Channels, filters and groups shrink together, so that groups still divide them."""
    for position, node in enumerate(case.nodes):
        if isinstance(node, ops.Convolution) and any(hasattr(other, "filters") for other in case.nodes[:position]):
            for filters in (*_toward(node.filters, 1), *[node.filters] * (node.group > 1)):
                yield _with_node(case, position, replace(node, group=1, filters=filters))
        elif isinstance(node, ops.Convolution) and node.group > 0 and len(case.shape) > 1:
            now = (node.group, case.shape[1] // node.group, node.filters // node.group)
            steps = [(*now[:i], value, *now[i + 1 :]) for i in range(3) for value in _toward(now[i], 1)]
            for group, channels, filters in [(1, 1, 1), (1, case.shape[1], node.filters), *steps]:
                shape = (case.shape[0], group * channels, *case.shape[2:])
                if (group, channels, filters) != now:
                    yield _with_node(case, position, replace(node, group=group, filters=group * filters), shape)


def _simpler_nodes(node: ops.Operator, shape: Shape, problem: Problem) -> Iterator[ops.Operator]:
    values, plain = stated(node), defaults(type(node))
    if isinstance(node, ops.Pad) and node.axes and not problem.invalid:
        yield replace(node, pads=flat_pads(node.pairs(len(shape), problem.context())), axes=(), axes_dtype="int64")
    for name in values:
        if plain[name] is not MISSING and name not in ("axes", "group", "filters", "factors", "by_channel"):
            yield replace(node, **{name: plain[name]})
    derives_pads = "auto_pad" in values or (isinstance(node, ops.ConvTranspose) and node.output_shape)
    if isinstance(node, ops.WindowOperator) and derives_pads and not problem.invalid:
        written = replace(node, auto_pad="NOTSET", pads=flat_pads(node.pad_pairs(shape, problem.context())))
        yield replace(written, output_shape=()) if isinstance(written, ops.ConvTranspose) else written
    if isinstance(node, ops.Pad) and node.value not in (None, 0, 1) and holds(problem.case.dtype, 1):
        yield replace(node, value=1)
    for name, value in values.items():
        if name not in _NOT_SIZES:
            yield from (replace(node, **{name: smaller}) for smaller in _smaller_values(name, value))


def _smaller_values(name: str, value: Any) -> Iterator[Any]:
    least = int(name in (*_AT_LEAST_ONE, "dilation", "offset_group"))
    if isinstance(value, tuple):
        for i, entry in enumerate(value):
            yield from ((*value[:i], smaller, *value[i + 1 :]) for smaller in _toward(entry, least))
        if name == "pads":  # both sides of an axis together, so that even pads stay even
            half = len(value) // 2
            for i in range(half):
                if value[i] == value[i + half]:
                    for smaller in _toward(value[i], 0):
                        yield tuple(smaller if j % half == i else entry for j, entry in enumerate(value))
    elif name in ("kernel", "dilation", "offset_group"):
        yield from _toward(value, least)


def _smaller_sizes(problem: Problem) -> Iterator[Case]:
    case, shape, first = problem.case, problem.case.shape, problem.case.nodes[0]
    for axis, size in enumerate(shape):
        unit = problem.terms if isinstance(first, ops.Col2Im) and axis == 1 and not problem.invalid else 1
        for smaller in _toward(size // unit, 1):
            resized = (*shape[:axis], smaller * unit, *shape[axis + 1 :])
            yield replace(case, shape=resized)
            # A window or an output that is tied to the size has to shrink with it.
            for position, node in enumerate(case.nodes if axis >= 2 and not problem.invalid else ()):
                for name in ("kernel", "output_shape"):
                    values = getattr(node, name, ())
                    if isinstance(values, tuple) and len(values) == len(shape) - 2:
                        step = (size - smaller) * (node.strides[axis - 2] if name != "kernel" and node.strides else 1)  # type: ignore[attr-defined]
                        tied = (*values[: axis - 2], max(values[axis - 2] - step, 1), *values[axis - 1 :])
                        yield _with_node(case, position, replace(node, **{name: tied}), resized)


def _plainer_windows(problem: Problem) -> Iterator[Case]:
    """Steps that keep a count on which a threshold may lie: pads become input, and a kernel's axes become one."""
    case, node = problem.case, problem.case.nodes[0]
    if problem.invalid or not isinstance(node, ops.SlidingPool | ops.Convolution):
        return
    if node.pads and not isinstance(node, ops.ConvTranspose):
        sizes = map(sum, zip(case.shape[2:], node.pads, node.pads[len(node.kernel) :], strict=False))
        yield _with_node(case, 0, replace(node, pads=()), (*case.shape[:2], *sizes))
    if len(case.nodes) == 1 and len(node.kernel) > 1 and not stated(node).keys() & {*node.per_axis} - {"kernel"}:
        yield _with_node(case, 0, replace(node, kernel=(prod(node.kernel),)), (*case.shape[:2], prod(case.shape[2:])))


def _toward(value: int, target: int) -> list[int]:
    """Values between, the nearest to the target first. Powers of two are there because thresholds are."""
    sign, gap = (1 if value > target else -1), abs(value - target)
    power = 1 << max(abs(value) - 1, 1).bit_length() - 1
    candidates = {
        target,
        target + sign,
        target + sign * (gap // 2),
        sign * power,
        value - sign * (gap // 8),
        value - sign * 2,
        value - sign,
    }
    return sorted((c for c in candidates if 0 <= sign * (c - target) < gap), key=lambda c: abs(c - target))
